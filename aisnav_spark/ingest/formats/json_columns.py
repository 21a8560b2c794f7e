"""Decoding lines of JSON objects in bulk, to groups of records with the same keys. Nested keys are joined by dots."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import repeat
from operator import attrgetter, is_not, itemgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import UNSET, UnsetType

from aisnav_spark.core.arrow import get_buffers

_MAX_KEY_DEPTH = 8  # bounds the recursion; deeper values are ignored
_SCHEMA_SAMPLE_LINES = 64
_MAX_SCHEMA_KEYS = 256  # bounds the memory, since each record has a slot for every key
_MAX_SCHEMA_ROUNDS = 3  # each samples the lines that have not yet matched a schema
_LEAF_TYPE = str | int | float | bool | list | None | UnsetType

type KeyPath = tuple[str, ...]
type _Schema = dict[KeyPath, bool]  # whether each leaf is required


class RecordGroup(NamedTuple):
    """The lines that have the same keys."""

    rows: np.ndarray  # the indexes of the lines
    records: Sequence[Any]
    getters_by_key: Mapping[str, Callable[[Any], Any]]  # each returns a record's scalar or array


def parse_value(line: str) -> Any:
    """Return a line's JSON value, or None if it is invalid. Python's `NaN` is accepted, and a final comma ignored."""
    try:
        return json.loads(line.rstrip(", \t"))
    except ValueError, RecursionError:
        return None


def flatten_object(json_object: dict[str, Any]) -> dict[str, Any]:
    """Return the scalars and arrays by dotted path. Half of a surrogate pair in a key becomes a question mark."""
    return {".".join(path).encode(errors="replace").decode(): value for path, value in _iter_leaves(json_object)}


def decode_records(lines: pa.Array) -> Iterator[RecordGroup]:
    """Yield each line that is a JSON object in one group. All `lines` must start with a brace.

    msgspec decodes the lines that match the schema of a sample. The few others are decoded without a schema.
    """
    rows = np.arange(len(lines))
    for _ in range(_MAX_SCHEMA_ROUNDS):
        schema = _infer_schema(lines)
        if not schema:
            break
        records, is_decoded = _decode_with_schema(lines, schema)
        if records:
            yield from _group_by_present_keys(records, rows[is_decoded], schema)
        rows = rows[~is_decoded]
        lines = lines.filter(~is_decoded)
    yield from _decode_without_schema(lines, rows)


def _iter_leaves(json_object: dict[str, Any], parent_path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    for key, value in json_object.items():
        if type(value) is not dict:
            yield (*parent_path, key), value
        elif len(parent_path) + 1 < _MAX_KEY_DEPTH:
            yield from _iter_leaves(value, (*parent_path, key))


def _infer_schema(lines: pa.Array) -> _Schema:
    """Describe a sample of `lines`, without the keys that a msgspec type cannot express."""
    step = len(lines) // _SCHEMA_SAMPLE_LINES | 1  # odd, since two kinds of line may alternate
    objects = [value for value in map(parse_value, lines[::step].to_pylist()) if type(value) is dict]
    path_counts = Counter(path for value in objects for path, _ in _iter_leaves(value))
    parent_paths = {path[:length] for path in path_counts for length in range(1, len(path))}
    paths = [path for path in path_counts if path not in parent_paths and all(map(_is_plain_key, path))]
    return {path: path_counts[path] == len(objects) for path in paths[:_MAX_SCHEMA_KEYS]}


def _is_plain_key(key: str) -> bool:
    return key.isprintable() and '"' not in key and "\\" not in key


def _to_attribute_name(key: str) -> str:
    return f"key_{key.encode().hex()}"


def _build_struct_type(schema: _Schema) -> type[msgspec.Struct]:
    """Define the type of an object that has no other keys than those of `schema`. An absent leaf is `UNSET`."""
    child_schemas: dict[str, _Schema] = defaultdict(dict)
    for path, is_required in schema.items():
        child_schemas[path[0]][path[1:]] = is_required
    fields: list[tuple[str, Any, Any]] = []
    for key, child_schema in child_schemas.items():
        child_type = None if () in child_schema else _build_struct_type(child_schema)
        is_required = any(child_schema.values())
        default = msgspec.NODEFAULT if is_required else child_type() if child_type else UNSET
        fields.append((_to_attribute_name(key), child_type or _LEAF_TYPE, msgspec.field(name=key, default=default)))
    return msgspec.defstruct("Record", fields, forbid_unknown_fields=True, frozen=True, gc=False, kw_only=True)


def _decode_with_schema(lines: pa.Array, schema: _Schema) -> tuple[list[msgspec.Struct], np.ndarray]:
    """Return the records of the lines that match `schema`, and a mask of those lines."""
    decoder = msgspec.json.Decoder(_build_struct_type(schema))
    is_decoded = np.ones(len(lines), bool)
    # No value can span two lines if both have braces at their ends, so equal counts imply one record a line.
    if pc.all(pc.ends_with(lines, "}")).as_py():
        with suppress(ValueError, RecursionError):
            records = decoder.decode_lines(get_buffers(lines)[0].data)
            if len(records) == len(lines):
                return records, is_decoded
    records = []
    for row, line in enumerate(lines.to_pylist()):
        try:
            records.append(decoder.decode(line))
        except ValueError, RecursionError:
            is_decoded[row] = False
    return records, is_decoded


def _group_by_present_keys(records: list[msgspec.Struct], rows: np.ndarray, schema: _Schema) -> Iterator[RecordGroup]:
    getters = {path: attrgetter(".".join(map(_to_attribute_name, path))) for path in schema}
    presence_masks = [
        np.frombuffer(bytes(map(is_not, map(getters[path], records), repeat(UNSET))), bool)
        for path, is_required in schema.items()
        if not is_required
    ]
    groups = [(rows, records)]
    if presence_masks:
        presence_bits = np.packbits(np.column_stack(presence_masks), axis=1)
        order = np.lexsort(presence_bits.T)
        group_starts = np.flatnonzero(np.diff(presence_bits[order], axis=0).any(axis=1)) + 1
        groups = [(rows[indexes], [records[i] for i in indexes.tolist()]) for indexes in np.split(order, group_starts)]
    for group_rows, group in groups:
        present_getters = {".".join(path): getter for path, getter in getters.items() if getter(group[0]) is not UNSET}
        yield RecordGroup(rows=group_rows, records=group, getters_by_key=present_getters)


def _decode_without_schema(lines: pa.Array, rows: np.ndarray) -> Iterator[RecordGroup]:
    records_by_keys: dict[tuple[str, ...], dict[int, dict[str, Any]]] = defaultdict(dict)
    for row, value in zip(rows.tolist(), map(parse_value, lines.to_pylist()), strict=True):
        if type(value) is dict:
            record = flatten_object(value)
            records_by_keys[tuple(record)][row] = record
    for keys, records_by_row in records_by_keys.items():
        yield RecordGroup(
            rows=np.array(list(records_by_row)),
            records=list(records_by_row.values()),
            getters_by_key={key: itemgetter(key) for key in keys},
        )
