"""Vessel details (name, type, dimensions and so on), reduced to one row for each vessel, day and set of values."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.core.arrow import build_table, get_array
from aisnav_spark.core.ship_types import MAX_TYPE_CODE_DIGITS, classify_ship_type
from aisnav_spark.core.text import truncate_details
from aisnav_spark.core.timestamps import DAY_US
from aisnav_spark.ingest.inference.cells import (
    encode_dictionary,
    map_distinct_values,
    mask_null_strings,
    parse_numbers,
    to_strings,
)
from aisnav_spark.ingest.reports import Reports
from aisnav_spark.lake.schemas import VESSEL_HISTORY

DETAIL_FIELDS = (
    "name",
    "type",
    "call_sign",
    "imo",
    "length_m",
    "width_m",
    "to_bow",
    "to_stern",
    "to_port",
    "to_starboard",
    "draught_m",
    "destination",
)
_TEXT_FIELDS = ("name", "call_sign", "destination")
_TEXT_PADDING = "@ \x00"  # AIS pads text with @
_NO_BREAK_SPACE = "\u00a0"
_ANTENNA_OFFSETS_BY_DIMENSION = {
    "length_m": ("to_bow", "to_stern"),
    "width_m": ("to_port", "to_starboard"),
    "draught_m": (),
}
_MAX_DIMENSION_M = 1022  # the sum of AIS's two largest antenna offsets
_MAX_CACHED_SHIP_TYPES = 10_000  # every code of up to four digits


class _ShipType(NamedTuple):
    category: str | None  # one of `ship_types.TYPE_NAMES`
    code: int | None


def build_vessel_history(reports: Reports, is_selected: np.ndarray, file_id: int) -> pa.Table:
    """Build `VESSEL_HISTORY` rows: the first and last time of each distinct set of details, by vessel and day.

    Args:
        reports: Rows whose `details` are unparsed. They are parsed after grouping, once for each group.
        is_selected: A mask of the rows to include, at least one.
        file_id: The file that the rows come from.
    """
    spans = _find_time_spans(reports, is_selected)
    details = {name: spans[name].combine_chunks() for name in reports.details if name in spans.column_names}
    columns = {
        "vessel_id": reports.vessel_ids.dictionary.take(get_array(spans, "vessel_index")),
        "start_time": spans["time_min"],
        "end_time": spans["time_max"],
        **_parse_details(details),
        "file_id": file_id,
    }
    return build_table(VESSEL_HISTORY, columns)


def _find_time_spans(reports: Reports, is_selected: np.ndarray) -> pa.Table:
    """Group the selected rows by `vessel_index`, `day` and all details, with `time_min` and `time_max`."""
    columns = {"vessel_index": reports.vessel_ids.indices, "day": reports.time_us // DAY_US, "time": reports.time_us}
    has_details = np.zeros(len(is_selected), bool)
    for column in reports.details.values():
        has_details |= column.is_valid().to_numpy(zero_copy_only=False)
    # A null key costs as much to group by as a value, and most rows of NMEA have no details.
    spans = [
        _aggregate_times(pa.table(columns | details), mask)
        for details, mask in ((reports.details, is_selected & has_details), ({}, is_selected & ~has_details))
        if mask.any()
    ]
    return pa.concat_tables(spans, promote_options="default")


def _aggregate_times(rows: pa.Table, mask: np.ndarray) -> pa.Table:
    """Return the range of `time` among the rows in `mask`, for each combination of the other columns."""
    keys = [name for name in rows.column_names if name != "time"]
    selected_rows = rows if mask.all() else rows.filter(mask)
    return selected_rows.group_by(keys, use_threads=False).aggregate([("time", "min"), ("time", "max")])


def _parse_details(details: Mapping[str, pa.Array]) -> dict[str, pa.Array | np.ndarray]:
    """Return those columns of `VESSEL_HISTORY` for which `details` has a field."""
    columns = {name: _clean_text(details[name]) for name in _TEXT_FIELDS if name in details}
    if "type" in details:
        columns |= _parse_ship_types(details["type"])
    if "imo" in details:
        columns["imo"] = map_distinct_values(details["imo"], _parse_imo_number, pa.string())
    for name, offset_names in _ANTENNA_OFFSETS_BY_DIMENSION.items():
        has_offsets = bool(offset_names) and all(offset_name in details for offset_name in offset_names)
        if name in details or has_offsets:
            antenna_offsets = [details[offset_name] for offset_name in offset_names] if has_offsets else []
            columns[name] = _parse_dimension_m(details.get(name), antenna_offsets)
    return columns


def _clean_text(column: pa.Array) -> pa.Array:
    text = pc.replace_substring(to_strings(column), _NO_BREAK_SPACE, " ")
    unpadded_text = pc.utf8_trim_whitespace(pc.utf8_rtrim(text, _TEXT_PADDING))
    return mask_null_strings(truncate_details(unpadded_text))


def _parse_ship_types(column: pa.Array) -> dict[str, pa.Array]:
    """Return the columns `type` and `type_code`, from codes or descriptions."""
    distinct_values, value_indices = encode_dictionary(column)
    ship_types = [_parse_ship_type(text or "") for text in to_strings(distinct_values).to_pylist()]
    return {
        "type": pa.array([ship_type.category for ship_type in ship_types], pa.string()).take(value_indices),
        "type_code": pa.array([ship_type.code for ship_type in ship_types], pa.int32()).take(value_indices),
    }


@lru_cache(maxsize=_MAX_CACHED_SHIP_TYPES)
def _parse_ship_type(text: str) -> _ShipType:
    """Parse a code or a description. "70.0" is the code 70, and 0 means "not available"."""
    text = re.sub(r"^0$", "", re.sub(r"[.,]0+$", "", text.strip()))
    declared_type = _clean_text(pa.array([text]))[0].as_py()
    if declared_type is None:
        return _ShipType(category=None, code=None)
    return _ShipType(category=classify_ship_type(declared_type), code=_parse_type_code(declared_type))


def _parse_type_code(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) <= MAX_TYPE_CODE_DIGITS else None


def _parse_imo_number(text: str) -> str | None:
    match = re.fullmatch(r"(?:IMO ?)?([1-9]\d{6})(?:[.,]0+)?", text.strip().upper())
    return match[1] if match else None


def _parse_dimension_m(dimension: pa.Array | None, antenna_offsets: Sequence[pa.Array]) -> np.ndarray:
    """Return `dimension` where it is positive, else the sum of `antenna_offsets` where that is, else NaN."""
    declared_m = np.nan if dimension is None else _parse_distances_m(dimension)
    size_m = np.where(declared_m > 0, declared_m, sum(_parse_distances_m(offset) for offset in antenna_offsets))
    return np.where(size_m > 0, np.round(size_m, 2), np.nan)


def _parse_distances_m(column: pa.Array) -> np.ndarray:
    distances_m = parse_numbers(column)
    return np.where((distances_m >= 0) & (distances_m <= _MAX_DIMENSION_M), distances_m, np.nan)
