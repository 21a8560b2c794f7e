"""Parsing of times in all common formats to UTC microseconds since 1970."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.config import Input
from aisnav_spark.core.arrow import TIMESTAMP
from aisnav_spark.core.timestamps import DAY_US, SECOND_US
from aisnav_spark.ingest.inference.cells import (
    encode_dictionary,
    extract_groups,
    matches_pattern,
    normalise_full_width,
    parse_numbers,
    to_strings,
    try_cast,
)
from aisnav_spark.ingest.inference.serial_times import convert_serials, count_serial_evidence, is_serial

# Sentinels, which sort before every valid time.
NO_TIME = np.iinfo(np.int64).min
UNCLEAR_TIME = NO_TIME + 1  # a local time that a daylight saving transition skips or repeats

_MIN_TIME_US = 365 * DAY_US  # 1971, because an unset clock reads 1970
_MAX_TIME_US = 4_102_444_800 * SECOND_US  # 2100
_MIN_INFERRED_EPOCH_US = 631_152_000 * SECOND_US  # 1990: from then to 2100, an epoch's magnitude determines its unit
_EPOCH_UNITS_US = {"epoch_s": 1e6, "epoch_ms": 1e3, "epoch_us": 1.0, "epoch_ns": 1e-3}
_MONTH_NAMES = pa.array(["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"])
_TIME_PADDING = " \t\u00a0'\""
_ROUNDED_EPOCH_PATTERN = r"^\d([.,]\d{1,6})?E\+\d\d$"  # as a spreadsheet displays it, which can be over an hour off
_ISO_COLON_INDEX = len("2023-01-13T15")

# (pattern, replacement) pairs that convert other formats to one that _DATETIME_PATTERN matches.
_REWRITE_RULES = (
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)[t_ -]?(\d\d):?(\d\d):?(\d\d)", r"\1-\2-\3 \4:\5:\6"),  # 20230113_150405
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +", ""),  # a leading weekday
    (r"^([a-z]{3})[a-z]*\.? +(\d\d?),? +(\d{4})", r"\2 \1 \3"),  # january 13, 2023
    (r"(utc|gmt) ?([+-])(\d)(:\d\d)?$", r"\1\20\3\4"),  # gmt-5
)
_EAST_ASIAN_REWRITE_RULES = (
    (r"^(\d{4})[年년.] ?(\d\d?)[月월.] ?(\d\d?)[日일.] *", r"\1-\2-\3 "),
    (r"(\d\d?)[时時시] ?(\d\d)[分분] ?(\d\d)[秒초]$", r"\1:\2:\3"),
    (r"(\d\d?)[时時시] ?(\d\d)[分분]$", r"\1:\2"),
    (r"(?:오전|上午|午前) ?([\d:]+)$", r"\1 am"),
    (r"(?:오후|下午|午後) ?([\d:]+)$", r"\1 pm"),
)
_DATETIME_PATTERN = (
    r"^(?P<date_left>\d{4}|\d\d?)(?P<separator>[-/. ]) ?"
    r"(?P<date_middle>\d\d?|[a-z]{3})[a-z]*[-/., ]+"
    r"(?P<date_right>\d{4}|\d\d?)"
    r"(?:(?:[t_,. ]+|, at | at )(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?P<fraction>[.,]\d+)?)?)?"
    r"[ \x{a0}\x{202f}]*(?P<am_pm>[ap]m)? ?(?P<utc>z|utc|gmt)?"
    r"(?:(?P<offset_sign>[+-])(?P<offset_hour>\d\d):?(?P<offset_minute>\d\d)?)?(?: utc)?$"
)


@dataclass(frozen=True, kw_only=True)
class ParsedTimes:
    """Times parsed in both date orders, because only the whole file determines which is correct."""

    day_first_us: np.ndarray
    month_first_us: np.ndarray  # the same object as `day_first_us` if the order makes no difference
    serial_evidence: Counter[str] = field(default_factory=Counter)

    @classmethod
    def from_unambiguous(cls, time_us: np.ndarray) -> ParsedTimes:
        return cls(day_first_us=time_us, month_first_us=time_us)

    def get_time_us(self, is_day_first: bool) -> np.ndarray:
        return self.day_first_us if is_day_first else self.month_first_us

    def count_evidence(self) -> Counter[str]:
        """Count the evidence of the date order, and of spreadsheet serials."""
        valid_count = np.count_nonzero(np.maximum(self.day_first_us, self.month_first_us) != NO_TIME)
        return self._count_date_orders() + self.serial_evidence + Counter(time_valid=int(valid_count))

    def _count_date_orders(self) -> Counter[str]:
        """Count the dates that are valid in only one order, and those that are valid in both but differ."""
        if self.day_first_us is self.month_first_us:
            return Counter()
        is_valid_day_first = self.day_first_us != NO_TIME
        is_valid_month_first = self.month_first_us != NO_TIME
        is_order_dependent = self.day_first_us != self.month_first_us
        return Counter(
            date_day_first=int((is_valid_day_first & ~is_valid_month_first).sum()),
            date_month_first=int((is_valid_month_first & ~is_valid_day_first).sum()),
            date_ambiguous=int((is_valid_day_first & is_valid_month_first & is_order_dependent).sum()),
        )


def parse_times(column: pa.Array, input_options: Input) -> ParsedTimes:
    """Parse a column of timestamps, dates, epochs, serials or text. An implausible time becomes `NO_TIME`.

    `input_options.time_format` is ignored if it matches no value: a lake stores it, so it may not fit a later file.
    `input_options.timezone` applies to the times that have no zone.
    """
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return ParsedTimes.from_unambiguous(_convert_timestamps(column, input_options.timezone))

    distinct_values, value_indices = encode_dictionary(column)
    text = pc.utf8_trim(to_strings(distinct_values), _TIME_PADDING).fill_null("")
    declared_us = _parse_declared_format(text, input_options)
    if (declared_us != NO_TIME).any():
        return ParsedTimes.from_unambiguous(declared_us[value_indices])

    times, numbers = _parse_any_format(text, input_options.timezone)
    day_first_us = times.day_first_us[value_indices]
    is_unambiguous = np.array_equal(times.day_first_us, times.month_first_us)
    return ParsedTimes(
        day_first_us=day_first_us,
        month_first_us=day_first_us if is_unambiguous else times.month_first_us[value_indices],
        serial_evidence=Counter() if np.isnan(numbers).all() else count_serial_evidence(numbers[value_indices]),
    )


def convert_epochs(epochs: np.ndarray) -> np.ndarray:
    """Convert each epoch by the unit (s, ms, µs or ns) that puts it between 1990 and 2100, or else to `NO_TIME`."""
    time_us = np.full(len(epochs), NO_TIME)
    for unit_us in _EPOCH_UNITS_US.values():
        is_in_range = (epochs >= _MIN_INFERRED_EPOCH_US / unit_us) & (epochs < _MAX_TIME_US / unit_us)
        time_us[is_in_range] = np.round(epochs[is_in_range] * unit_us)
    return time_us


def _convert_timestamps(column: pa.Array, default_timezone: str) -> np.ndarray:
    column_timezone = getattr(column.type, "tz", None)
    timestamps = column.cast(pa.timestamp("us", column_timezone), safe=False)
    time_us = timestamps.cast(pa.int64()).fill_null(NO_TIME).to_numpy()
    return _mask_implausible(time_us if column_timezone else _convert_to_utc(time_us, default_timezone))


def _parse_declared_format(text: pa.Array, input_options: Input) -> np.ndarray:
    """Parse by `time_format`. All results are `NO_TIME` unless that is an epoch unit or a `strptime` pattern."""
    time_format = input_options.time_format or ""
    if time_format in _EPOCH_UNITS_US:
        time_us = np.round(parse_numbers(text) * _EPOCH_UNITS_US[time_format])
        return np.where((time_us >= 0) & (time_us < _MAX_TIME_US), time_us, NO_TIME).astype(np.int64)
    if "%" in time_format:
        time_us = pd.to_datetime(text.to_pylist(), format=time_format, errors="coerce", utc=True).as_unit("us").asi8
        has_zone = "%z" in time_format.lower()
        return _mask_implausible(time_us if has_zone else _convert_to_utc(time_us, input_options.timezone))
    return np.full(len(text), NO_TIME)


def _parse_any_format(text: pa.Array, timezone: str) -> tuple[ParsedTimes, np.ndarray]:
    """Apply the parsers from the fastest to the slowest, each to the values that the previous ones left.

    Returns:
        The times, and the value of each cell that is a number but no epoch, with NaN for the others.
    """
    time_us = _parse_iso_times(text, timezone)
    rows = np.flatnonzero(time_us == NO_TIME)
    numbers = np.full(len(text), np.nan)
    numbers[rows] = parse_numbers(text.take(rows))
    time_us[rows] = convert_epochs(numbers[rows])
    numbers[time_us != NO_TIME] = np.nan
    if pc.any(pc.match_substring(text, "E+")).as_py():
        time_us[matches_pattern(text, _ROUNDED_EPOCH_PATTERN)] = NO_TIME
    if len(rows := np.flatnonzero(is_serial(numbers))):
        time_us[rows] = _convert_to_utc(convert_serials(numbers[rows]), timezone)
    rows = np.flatnonzero(time_us == NO_TIME)
    if not len(rows):
        return ParsedTimes.from_unambiguous(time_us), numbers
    datetimes = _parse_datetimes(text.take(rows), timezone)
    times = ParsedTimes(day_first_us=time_us, month_first_us=time_us.copy())
    times.day_first_us[rows] = datetimes.day_first_us
    times.month_first_us[rows] = datetimes.month_first_us
    return times, numbers


def _parse_iso_times(text: pa.Array, timezone: str) -> np.ndarray:
    """Parse ISO 8601 with Arrow's cast. The result is `NO_TIME` for other values, and may be for valid ones too."""
    local_times = try_cast(text, pa.timestamp("us"))
    if not local_times.null_count:
        return _convert_timestamps(local_times, timezone)
    # The cast accepts an hour without minutes. Among other formats or invalid values, that is a truncated time.
    has_minutes = pc.find_substring(text, ":").to_numpy() == _ISO_COLON_INDEX
    time_us = np.where(has_minutes, _convert_timestamps(local_times, timezone), NO_TIME)
    rows = np.flatnonzero(has_minutes & (time_us == NO_TIME))
    time_us[rows] = _convert_timestamps(try_cast(text.take(rows), TIMESTAMP), timezone)
    return time_us


class _DatetimeGroups:
    """The capture groups of `_DATETIME_PATTERN` for each value. A group that did not match is null."""

    def __init__(self, text: pa.Array) -> None:
        text = pc.utf8_lower(normalise_full_width(text))
        east_asian_rules = _EAST_ASIAN_REWRITE_RULES if pc.string_is_ascii(text).false_count else ()
        for pattern, replacement in (*east_asian_rules, *_REWRITE_RULES):
            text = pc.replace_substring_regex(text, pattern, replacement)
        self.text_by_group = extract_groups(text, _DATETIME_PATTERN)

    def has_match(self, group: str, pattern: str = ".") -> np.ndarray:
        """Whether `group` contains `pattern`; by default, whether it is non-empty."""
        return matches_pattern(self.text_by_group[group], pattern)

    def parse_number(self, group: str) -> np.ndarray:
        """Return the value of `group`, or 0 where it is not a number."""
        return np.nan_to_num(parse_numbers(self.text_by_group[group]))


class _Dates(NamedTuple):
    """Calendar dates, not yet validated."""

    year: np.ndarray
    month: np.ndarray
    day: np.ndarray


def _parse_datetimes(text: pa.Array, timezone: str) -> ParsedTimes:
    groups = _DatetimeGroups(text)
    day_first_dates, month_first_dates = _parse_dates(groups)
    time_of_day_us, is_valid_time = _parse_time_of_day(groups)
    has_zone = groups.has_match("utc") | groups.has_match("offset_sign")

    def compute_time_us(dates: _Dates) -> np.ndarray:
        month_start = ((dates.year - 1970) * 12 + dates.month - 1).astype(np.int64).astype("datetime64[M]")
        date = month_start.astype("datetime64[D]") + (dates.day - 1).astype(np.int64)
        is_valid_month = (dates.month >= 1) & (dates.month <= 12)
        is_valid_day = date.astype("datetime64[M]") == month_start
        is_valid = is_valid_time & is_valid_month & is_valid_day
        time_us = np.where(is_valid, date.astype(np.int64) * DAY_US + time_of_day_us, NO_TIME)
        return _mask_implausible(np.where(has_zone, time_us, _convert_to_utc(time_us, timezone)))

    return ParsedTimes(day_first_us=compute_time_us(day_first_dates), month_first_us=compute_time_us(month_first_dates))


def _parse_dates(groups: _DatetimeGroups) -> tuple[_Dates, _Dates]:
    """Return the dates parsed day first and month first. They are equal where the format determines the order."""
    named_month = pc.index_in(groups.text_by_group["date_middle"], _MONTH_NAMES).fill_null(-1).to_numpy() + 1
    has_month_name = named_month > 0
    left = groups.parse_number("date_left")
    right = groups.parse_number("date_right")
    is_year_first = groups.has_match("date_left", r"\d{4}")
    has_short_year = ~is_year_first & ~groups.has_match("date_right", r"\d{4}")

    year = np.where(is_year_first, left, np.where(has_short_year, 2000 + right, right))
    # 20-12-01 could start with the year, the day or the month. Year 0 makes it implausible.
    is_year_ambiguous = has_short_year & groups.has_match("separator", "-") & ~has_month_name
    year[is_year_ambiguous] = 0
    month = np.maximum(groups.parse_number("date_middle"), named_month)
    day = np.where(is_year_first, right, left)

    has_dots = groups.has_match("separator", r"\.")  # dates with dots are never month first
    is_order_fixed = is_year_first | has_month_name | has_dots
    return (
        _Dates(year=year, month=month, day=day),
        _Dates(year=year, month=np.where(is_order_fixed, month, day), day=np.where(is_order_fixed, day, month)),
    )


def _parse_time_of_day(groups: _DatetimeGroups) -> tuple[np.ndarray, np.ndarray]:
    """Return the microseconds since midnight minus any UTC offset, and whether hour, minute and second are in range."""
    hour = groups.parse_number("hour")
    minute = groups.parse_number("minute")
    second = groups.parse_number("second")
    is_12_hour = groups.has_match("am_pm")
    is_valid = (hour <= np.where(is_12_hour, 12, 23)) & (minute < 60) & (second <= 60)  # 60 is a leap second

    hour = np.where(is_12_hour, hour % 12 + 12 * groups.has_match("am_pm", "p"), hour)
    offset_minutes = 60 * groups.parse_number("offset_hour") + groups.parse_number("offset_minute")
    offset_s = np.where(groups.has_match("offset_sign", "-"), -60, 60) * offset_minutes
    time_of_day_s = 3600 * hour + 60 * minute + second + groups.parse_number("fraction") - offset_s
    return np.round(time_of_day_s * SECOND_US).astype(np.int64), is_valid


def _convert_to_utc(local_us: np.ndarray, timezone: str) -> np.ndarray:
    """Convert from `timezone`, with `UNCLEAR_TIME` for a local time that is ambiguous or does not exist."""
    if timezone == "UTC":
        return local_us
    local_us = _mask_implausible(local_us)
    local_times = pd.DatetimeIndex(local_us.view("datetime64[us]"))
    utc_us = local_times.tz_localize(timezone, ambiguous="NaT", nonexistent="NaT").asi8  # NaT equals NO_TIME
    return np.where((utc_us == NO_TIME) & (local_us != NO_TIME), UNCLEAR_TIME, utc_us)


def _mask_implausible(time_us: np.ndarray) -> np.ndarray:
    is_plausible = (time_us >= _MIN_TIME_US) & (time_us < _MAX_TIME_US)
    return np.where(is_plausible | (time_us == UNCLEAR_TIME), time_us, NO_TIME)
