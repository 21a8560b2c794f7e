"""Selection of each row's time, where a table has several time columns or keeps the date in a column of its own."""

from collections.abc import Iterator, Mapping
from itertools import permutations

import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.config import Input
from aisnav_spark.ingest.inference.cells import encode_dictionary, matches_pattern, to_strings
from aisnav_spark.ingest.inference.layout import ALTERNATIVE_TIME_FIELDS
from aisnav_spark.ingest.inference.times import ParsedTimes, parse_times

# A date with a time of day: an epoch or a compact time, a spreadsheet serial, or a date followed by hours and minutes.
# It excludes the second of the minute, which AIS calls "time stamp".
_COMPLETE_TIME_PATTERN = (
    r"^\W*(\d{9}|\d{8}\D\d{6}|\d[.,]\d+[eE]\+?\d|[345]\d{4}[.,]\d)|\d.{4,}[^\d:.+-]\d\d?[:.时時시] ?\d\d"
)
_TIME_OF_DAY_PATTERN = r"^(\d\d?:\d\d|\d\d\.\d\d$|\d\d?\.\d\d\.\d\d$|\d{6}([.,]\d+)?Z?$|오[전후]|[上下]午|午[前後])"
_DATE_PATTERN = r"^(\d{8}|[^:]*\d[^\d:][^:]*\d\D*)$"
_MIDNIGHT_PATTERN = r"(?i)[ T](0?0:00(:00(\.0+)?)?Z?|12:00(:00)? AM)$"  # of a date that was stored as a timestamp
_SERIAL_WITH_FRACTION_PATTERN = r"^(\d{5}) 0(?:[.,](\d+))?$"  # a spreadsheet's date and time of day, unformatted


def parse_time_columns(columns: Mapping[str, pa.Array], input_options: Input) -> ParsedTimes:
    """Parse each row's time from `columns`, which are keyed by field."""
    candidates = [columns[name] for name in ("time", *ALTERNATIVE_TIME_FIELDS, "date") if name in columns]
    time = candidates[0]
    has_only_timestamps = pa.types.is_timestamp(time.type) and not time.null_count
    if len(candidates) > 1 and not has_only_timestamps:
        time = _select_complete_times(candidates)
    return parse_times(time, input_options)


def _select_complete_times(candidates: list[pa.Array]) -> pa.Array:
    """Return each row's first value that has a date and a time of day, or else its first value."""
    time = to_strings(candidates[0])
    is_complete = matches_pattern(time, _COMPLETE_TIME_PATTERN)
    if is_complete.all():
        return time
    for alternative in _iter_alternative_times([to_strings(column) for column in candidates]):
        is_better = ~is_complete & matches_pattern(alternative, _COMPLETE_TIME_PATTERN)
        time = pc.if_else(is_better, alternative, time)
        is_complete |= is_better
        if is_complete.all():
            break
    return time


def _iter_alternative_times(candidates: list[pa.Array]) -> Iterator[pa.Array]:
    """Yield the values to try after the first column, from the most to the least common arrangement."""
    for time, date in permutations(candidates, 2):
        yield _join_date_and_time(date, time)
    yield from candidates[1:]
    for time, date in permutations(candidates, 2):
        yield _join_serial_parts(date, time)


def _join_date_and_time(date: pa.Array, time: pa.Array) -> pa.Array:
    """Prefix `date` to each value of `time`. The result is null unless `time` is a time of day and `date` has none."""
    time = pc.utf8_trim_whitespace(time)
    is_time_of_day = matches_pattern(time, _TIME_OF_DAY_PATTERN)
    if not is_time_of_day.any():
        return pa.nulls(len(time), pa.string())
    distinct_dates, date_indices = encode_dictionary(date)
    distinct_dates = pc.replace_substring_regex(pc.utf8_trim_whitespace(distinct_dates), _MIDNIGHT_PATTERN, "")
    is_date = matches_pattern(distinct_dates, _DATE_PATTERN)[date_indices]
    joined = pc.binary_join_element_wise(distinct_dates.take(date_indices), time, " ")
    return pc.if_else(is_date & is_time_of_day, joined, None)


def _join_serial_parts(date: pa.Array, time: pa.Array) -> pa.Array:
    """Append the fraction in `time` to the serial in `date`. The result is null for other values."""
    joined = pc.binary_join_element_wise(date, time, " ")
    serials = pc.replace_substring_regex(joined, _SERIAL_WITH_FRACTION_PATTERN, r"\1.\20")
    return pc.if_else(matches_pattern(joined, _SERIAL_WITH_FRACTION_PATTERN), serials, None)
