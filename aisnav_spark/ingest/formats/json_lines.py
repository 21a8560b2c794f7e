"""JSON Lines and server-sent events: one object a line. Each line's own keys determine its layout."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.config import Columns
from aisnav_spark.ingest.formats.json_columns import RecordGroup, decode_records, flatten_object, parse_value
from aisnav_spark.ingest.inference.layout import KEY_FIELDS, Layout, infer_layout, make_missing_columns_error
from aisnav_spark.ingest.reports import ROW_STATUS_CODES, UNCLASSIFIED

_EVENT_DATA_PREFIX = "data:"
_EVENT_METADATA_PREFIXES = ("event:", "id:", "retry:", ":")  # the last starts a comment
_LINE_PADDING = " \t,\x1e"  # with the comma between an array's elements, and RFC 7464's record separator
_FLOAT_FIELDS = ("lon", "lat", "sog_kn", "cog_deg", "heading_deg")  # converting these to text and back is slow
_NUMBER_TYPES = (int, float)


class _Column(NamedTuple):
    key: str
    array_index: int | None = None  # of the element, if the key holds an array


class ObjectGroup(NamedTuple):
    """The lines that are JSON objects with the same keys."""

    rows: np.ndarray  # the indexes of the lines
    records: RecordGroup
    columns: dict[str, _Column]  # by name

    def extract_values(self, name: str) -> list[Any]:
        column = self.columns[name]
        values = map(self.records.getters_by_key[column.key], self.records.records)
        if (index := column.array_index) is None:
            return list(values)
        return [value[index] if type(value) is list and len(value) > index else None for value in values]

    def build_column(self, field_name: str, name: str) -> pa.Array:
        """Return the column `name`, in the type of the field that it holds."""
        return _convert_values(self.extract_values(name), is_float_field=field_name in _FLOAT_FIELDS)


def is_json_lines(sample_lines: Sequence[str]) -> bool:
    data_lines = [line for line in sample_lines if not line.startswith(_EVENT_METADATA_PREFIXES)]
    return sum(_strip_line(line).startswith("{") for line in data_lines) > len(data_lines) / 2


def sniff_layout(sample_lines: Sequence[str], column_mapping: Columns) -> Layout:
    """Infer a layout from all the keys in `sample_lines`. Raises `InvalidFileError` if a required field is missing."""
    values = (parse_value(_strip_line(line)) for line in sample_lines)
    keys = list(dict.fromkeys(key for value in values if type(value) is dict for key in list_keys(value)))
    layout = infer_layout(keys, column_mapping)
    if layout.missing_fields:
        raise make_missing_columns_error(layout, keys)
    # Position reports may follow a sample of static reports, so placeholder columns make `is_details_only` False.
    return replace(layout, columns={"lon": 0, "lat": 0} | layout.columns)


def list_keys(record: dict[str, Any]) -> list[str]:
    """Return the names of the columns that `record` has."""
    return list(_map_columns(flatten_object(record)))


def decode_objects(lines: pa.Array) -> tuple[np.ndarray, list[ObjectGroup]]:
    """Return each line's status, which is unclassified, `bad_json` or `blank`, and the unclassified lines' groups."""
    row_status = np.full(len(lines), ROW_STATUS_CODES["bad_json"], np.int8)
    if pc.starts_with(lines, "{").false_count:
        row_status[pc.binary_length(lines).to_numpy() == 0] = ROW_STATUS_CODES["blank"]  # one ends each event
        for prefix in _EVENT_METADATA_PREFIXES:
            row_status[pc.starts_with(lines, prefix).to_numpy(zero_copy_only=False)] = ROW_STATUS_CODES["blank"]
        is_event_data = pc.starts_with(lines, _EVENT_DATA_PREFIX)
        unprefixed_lines = pc.binary_replace_slice(lines, 0, len(_EVENT_DATA_PREFIX), "")
        lines = pc.if_else(is_event_data, unprefixed_lines, lines)
    lines = pc.ascii_trim(lines, _LINE_PADDING)
    is_object = pc.starts_with(lines, "{")
    object_rows = np.flatnonzero(is_object.to_numpy(zero_copy_only=False))

    groups = []
    for records in decode_records(lines.filter(is_object) if is_object.false_count else lines):
        rows = object_rows[records.rows]
        row_status[rows] = UNCLASSIFIED
        groups.append(ObjectGroup(rows=rows, records=records, columns=_map_columns(records.getters_by_key)))
    return row_status, groups


def parse_lines(lines: pa.Array, column_mapping: Columns) -> tuple[dict[str, pa.Array], np.ndarray]:
    """Return a column for each field that any line has, and each line's status from `decode_objects`."""
    row_status, groups = decode_objects(lines)
    parts_by_field: dict[str, list[tuple[np.ndarray, Sequence[Any]]]] = defaultdict(list, {n: [] for n in KEY_FIELDS})
    for group in groups:
        names = list(group.columns)
        for field_name, index in infer_layout(names, column_mapping).columns.items():
            parts_by_field[field_name].append((group.rows, group.extract_values(names[index])))
    return {name: _build_column(name, parts, len(lines)) for name, parts in parts_by_field.items()}, row_status


def _strip_line(line: str) -> str:
    return line.removeprefix(_EVENT_DATA_PREFIX).strip(_LINE_PADDING)


def _map_columns(keys: Collection[str]) -> dict[str, _Column]:
    """Each key is a column, except that a GeoJSON geometry gives `lon` and `lat`, and GeoJSON's `type` gives none."""
    columns = {key: _Column(key) for key in keys}
    for key in keys:
        prefix = key.removesuffix("coordinates")
        if prefix == key or f"{prefix}type" not in columns:
            continue
        del columns[key], columns[f"{prefix}type"]
        if prefix.endswith("geometry."):
            columns.pop(f"{prefix.removesuffix('geometry.')}type", None)
        columns.setdefault(f"{prefix}lon", _Column(key, array_index=0))
        columns.setdefault(f"{prefix}lat", _Column(key, array_index=1))
    return columns


def _build_column(field_name: str, parts: Sequence[tuple[np.ndarray, Sequence[Any]]], row_count: int) -> pa.Array:
    """Merge pairs of row indexes and values. A row that is in none of `parts` is null."""
    values = parts[0][1] if len(parts) == 1 else [value for _, part_values in parts for value in part_values]
    column = _convert_values(values, is_float_field=field_name in _FLOAT_FIELDS)
    if len(parts) == 1 and len(column) == row_count:
        return column
    value_indexes = np.full(row_count, -1)
    value_indexes[np.concatenate([np.empty(0, int), *(rows for rows, _ in parts)])] = np.arange(len(column))
    return column.take(pa.array(value_indexes, mask=value_indexes < 0))


def _convert_values(values: Sequence[Any], is_float_field: bool) -> pa.Array:
    """Convert JSON values to text or, if `is_float_field` and all are numbers, to floats. An array becomes null."""
    value_types = set(map(type, values)) - {NoneType}
    try:
        if value_types <= {str}:
            return pa.array(values, pa.string())
        if is_float_field and value_types.issubset(_NUMBER_TYPES):
            return pa.array(values, pa.float64())
        if value_types == {int}:
            return pa.array(values, pa.int64()).cast(pa.string())
    except OverflowError, ValueError:  # an integer that the type cannot hold, or an unpaired surrogate
        pass
    texts = [None if type(value) in (NoneType, list, dict) else str(value).encode(errors="replace") for value in values]
    return pa.array(texts, pa.string())
