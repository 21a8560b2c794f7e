"""Decoding of a feed's records, each by its own values alone.

A load infers units and date order from a whole file. A micro-batch is an arbitrary set of records, so here they come
from a record's keys, the settings and its own values, and otherwise are degrees and knots.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from aisnav_spark.config import Input
from aisnav_spark.core.arrow import TIMESTAMP
from aisnav_spark.ingest.formats.tabular import get_time_options
from aisnav_spark.ingest.inference import message_types, units
from aisnav_spark.ingest.inference.cells import (
    is_digits,
    map_distinct_values,
    matches_pattern,
    parse_numbers,
    to_strings,
)
from aisnav_spark.ingest.inference.encoding import (
    AIS_UNITS_PER_DEGREE,
    ValueEncoding,
    get_declared_encoding,
    mark_scaled_positions,
)
from aisnav_spark.ingest.inference.layout import ALTERNATIVE_TIME_FIELDS, Layout
from aisnav_spark.ingest.inference.motion import TENTHS
from aisnav_spark.ingest.inference.time_columns import parse_time_columns
from aisnav_spark.ingest.inference.times import NO_TIME, ParsedTimes

type Columns = Mapping[str, pa.Array]  # keyed by field

_TIME_FIELDS = ("time", *ALTERNATIVE_TIME_FIELDS, "date")
_TRUNCATED_TIME_PATTERN = r"^\W*\d{4}-\d\d-\d\d([T ]\d\d)?\W*$"  # a date, with at most an hour
_HASHED_ID_PATTERN = r"^[\w+/=-]{16,}$"  # some sources hash the MMSI; shorter text is an invalid one


def resolve_date_order(times: ParsedTimes, is_day_first: bool | None) -> np.ndarray:
    """Return each time in the only order in which it is valid, or else in the declared one, or else `NO_TIME`."""
    is_ambiguous = (times.day_first_us != times.month_first_us) & (
        np.minimum(times.day_first_us, times.month_first_us) != NO_TIME
    )
    declared_us = NO_TIME if is_day_first is None else times.get_time_us(is_day_first)
    return np.where(is_ambiguous, declared_us, np.maximum(times.day_first_us, times.month_first_us))


def parse_record_times(layout: Layout, columns: Columns, options: Input) -> dict[str, pa.Array]:
    """Return `columns`, with one column `time` of timestamps in place of the time fields."""
    options = get_time_options(layout, options)
    is_day_first = get_declared_encoding(layout, options).day_first
    time_columns = {name: columns[name] for name in _TIME_FIELDS if name in columns}
    time_us = resolve_date_order(parse_time_columns(time_columns, options), is_day_first)
    if options.time_format and (time_us == NO_TIME).any():  # one matching value disables the other formats
        other_times = parse_time_columns(time_columns, options.model_copy(update={"time_format": None}))
        time_us = np.where(time_us == NO_TIME, resolve_date_order(other_times, is_day_first), time_us)
    if len(time_columns) == 1 and pa.types.is_string(columns["time"].type):
        time_us[matches_pattern(columns["time"], _TRUNCATED_TIME_PATTERN)] = NO_TIME
    other_columns = {name: column for name, column in columns.items() if name not in _TIME_FIELDS}
    return other_columns | {"time": pa.array(time_us, TIMESTAMP)}


def group_by_encoding(layout: Layout, columns: Columns, options: Input) -> Iterator[tuple[np.ndarray, ValueEncoding]]:
    """Yield the indexes of the records that have each encoding."""
    features = _compute_features(columns)
    class_numbers = sum(flags.astype(np.int64) << bit for bit, flags in enumerate(features.values()))
    for class_number in np.unique(class_numbers):
        rows = np.flatnonzero(class_numbers == class_number)
        evidence = Counter({name: int(flags[rows[0]]) for name, flags in features.items()})
        yield rows, _choose_encoding(get_declared_encoding(layout, options), evidence + _count_header_evidence(layout))


def _count_header_evidence(layout: Layout) -> Counter[str]:
    evidence = units.count_header_evidence(layout.header)
    del evidence["source_speed_maybe_in_tenths"]  # only the range of many speeds decides that
    return evidence


def _compute_features(columns: Columns) -> dict[str, np.ndarray]:
    """Return the properties of each record that bear on its encoding, named as `units` names its evidence."""
    row_count = len(columns["vessel_id"])

    def parse_field(name: str) -> np.ndarray:
        return parse_numbers(columns[name]) if name in columns else np.full(row_count, np.nan)

    def mark_flag(value: str) -> np.ndarray:
        flags = columns.get("is_scaled", pa.nulls(row_count, pa.string()))
        return map_distinct_values(flags, lambda text: text.lower() == value, pa.bool_()).to_numpy(zero_copy_only=False)

    vessel_ids = to_strings(columns["vessel_id"])
    speed = parse_field("sog_kn")
    generic_type = parse_field("generic_type")
    is_known_type = (generic_type >= 1) & (generic_type <= message_types.MAX_MESSAGE_TYPE)
    return {
        "id_text": matches_pattern(vessel_ids, _HASHED_ID_PATTERN) & ~is_digits(vessel_ids),
        "position_scaled": mark_scaled_positions(parse_field("lon"), parse_field("lat")),
        "speed_fractional": speed % 1 > 0,
        "course_fractional": parse_field("cog_deg") % 1 > 0,
        "draught_fractional": parse_field("draught_m") % 1 > 0,
        "flag_scaled": mark_flag("true"),
        "flag_unscaled": mark_flag("false"),
        "type_present": parse_field("message_type") <= message_types.MAX_MESSAGE_TYPE,
        "generic_type_possible": is_known_type & (np.isin(generic_type, message_types.POSITION_TYPES) | ~(speed > 0)),
        "generic_type_of_ship": np.full(row_count, "generic_type" in columns),
    }


def _choose_encoding(declared: ValueEncoding, evidence: Counter[str]) -> ValueEncoding:
    """Return the encoding of one record. Scaled coordinates without a known factor stay out of range."""
    units_per_degree = declared.units_per_degree or (AIS_UNITS_PER_DEGREE if evidence["flag_unscaled"] else 1)
    is_raw = bool(evidence["position_scaled"]) and units_per_degree == AIS_UNITS_PER_DEGREE
    if is_raw and not evidence["flag_scaled"]:
        evidence = evidence + Counter(source_speed_in_tenths=1, course_high=1, course_positive=1)
    units_per_knot = units.infer_units_per_knot(declared.units_per_knot, evidence)
    is_speed_raw = units_per_knot == TENTHS
    return replace(
        declared,
        is_mmsi=declared.is_mmsi is None and not evidence["id_text"],
        units_per_degree=units_per_degree if evidence["position_scaled"] else 1,
        units_per_knot=units_per_knot,
        units_per_course_degree=units.infer_units_per_course_degree(
            declared.units_per_course_degree, evidence, is_speed_raw
        ),
        units_per_draught_metre=declared.units_per_draught_metre
        or units.infer_units_per_draught_metre(evidence, is_speed_raw),
        has_message_types=bool(evidence["type_present"]),
        generic_type_field=message_types.infer_generic_type_field(evidence),
    )
