"""Conversions between Arrow and NumPy, and grouping of sorted Arrow tables."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TIMESTAMP = pa.timestamp("us", "UTC")
_MIN_MERGED_ROWS = 1_000_000  # amortises the cost of an aggregation


def get_array(table: pa.Table | pa.RecordBatch, name: str) -> np.ndarray:
    """Return a column as a NumPy array, with timestamps as microseconds and null numbers as NaN."""
    column = table[name]
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.int64())
    return column.to_numpy(zero_copy_only=False)


def get_matrix(table: pa.Table, name: str) -> np.ndarray:
    """Return a column of equal-length lists as a matrix with one row for each list."""
    return pc.list_flatten(table[name]).to_numpy().reshape(len(table), -1)


def to_list_array(matrix: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])


def split_into_lists(values: pa.Array, lengths: Sequence[int] | np.ndarray) -> pa.ListArray:
    offsets = np.cumulative_sum(np.asarray(lengths, np.int32), dtype=np.int32, include_initial=True)
    return pa.ListArray.from_arrays(offsets, values)


def look_up_values(keys: pa.ChunkedArray, table: pa.Table, key_column: str, value_column: str) -> pa.ChunkedArray:
    return table[value_column].take(pc.index_in(keys, table[key_column].combine_chunks()))


def select_fields(schema: pa.Schema, names: Iterable[str]) -> pa.Schema:
    return pa.schema(schema.field(name) for name in names)


def encode_fields(schema: pa.Schema, names: Collection[str]) -> pa.Schema:
    """Give the fields `names` a dictionary type."""
    return pa.schema(
        field.with_type(pa.dictionary(pa.int32(), field.type)) if field.name in names else field for field in schema
    )


def build_table(schema: pa.Schema, columns: Mapping[str, Any], row_count: int | None = None) -> pa.Table:
    """Build a table from arrays, lists and scalars. NaN and missing columns become null.

    `row_count` is required only if every value in `columns` is a scalar.
    """
    if row_count is None:
        sized_columns = (values for values in columns.values() if hasattr(values, "__len__"))
        row_count = next(len(values) for values in sized_columns if not isinstance(values, str | bytes))

    def build_column(field: pa.Field) -> pa.Array:
        values = columns.get(field.name)
        if isinstance(values, pa.Array | pa.ChunkedArray):
            return values.cast(field.type)
        if isinstance(values, np.ndarray | list):
            return pa.array(values, field.type, from_pandas=True)
        return pa.repeat(pa.scalar(values, field.type), row_count)

    return pa.table([build_column(field) for field in schema], schema=schema)


def find_group_bounds(table: pa.Table, keys: Sequence[str]) -> np.ndarray:
    """Return the index at which each run of equal `keys` starts, followed by the row count."""
    if len(table) < 2:
        return np.arange(len(table) + 1)
    has_changed = np.zeros(len(table) - 1, bool)
    for key in keys:
        has_changed |= pc.not_equal(table[key][1:], table[key][:-1]).to_numpy(zero_copy_only=False)
    return np.concatenate([[0], np.flatnonzero(has_changed) + 1, [len(table)]])


def split_groups(table: pa.Table, keys: Sequence[str]) -> Iterator[pa.Table]:
    """Yield one slice for each run of equal `keys`."""
    for start, end in pairwise(find_group_bounds(table, keys)):
        yield table.slice(start, end - start)


def iter_whole_groups(batches: Iterable[pa.RecordBatch], keys: Sequence[str]) -> Iterator[pa.Table]:
    """Regroup `batches`, which are sorted by `keys`, into tables that never split a group."""
    pending: list[pa.Table] = []
    for batch in batches:
        table = pa.Table.from_batches([batch])
        if not len(table):
            continue
        last_group_start = find_group_bounds(table, keys)[-2]
        starts_new_group = bool(pending) and any(pending[-1][key][-1] != table[key][0] for key in keys)
        if last_group_start or starts_new_group:
            yield pa.concat_tables([*pending, table.slice(0, last_group_start)])
            pending = []
        pending.append(table.slice(last_group_start))
    if pending:
        yield pa.concat_tables(pending)


def combine_batches(batches: Iterable[pa.Table], min_row_count: int) -> Iterator[pa.Table]:
    """Concatenate consecutive `batches` into tables of at least `min_row_count` rows, except for the last."""
    pending: list[pa.Table] = []
    row_count = 0
    for batch in batches:
        pending.append(batch)
        row_count += len(batch)
        if row_count >= min_row_count:
            yield pa.concat_tables(pending)
            pending = []
            row_count = 0
    if pending:
        yield pa.concat_tables(pending)


def sum_by_keys(tables: Iterable[pa.Table], keys: Sequence[str]) -> pa.Table:
    """Return `keys`, and the sum of each other column under its own name."""
    rows = pa.concat_tables(tables, promote_options="permissive")
    value_names = [name for name in rows.column_names if name not in keys]
    sums = rows.group_by(keys, use_threads=False).aggregate([(name, "sum") for name in value_names])
    return sums.rename_columns([*keys, *value_names])


def sum_batches(batches: Iterable[pa.Table], keys: Sequence[str]) -> pa.Table:
    """Apply `sum_by_keys` to one or more `batches`, in linear time and in memory that is proportional to the result."""
    tables: list[pa.Table] = []
    unmerged_count = 0
    for batch in batches:
        tables.append(batch)
        unmerged_count += len(batch)
        if unmerged_count >= max(len(tables[0]), _MIN_MERGED_ROWS):
            tables = [sum_by_keys(tables, keys)]
            unmerged_count = 0
    return sum_by_keys(tables, keys)


def count_values(batches: Iterable[pa.Table]) -> Counter[Any]:
    """Count the rows of `batches` for each value of their first column."""
    counts = Counter[Any]()
    for batch in batches:
        values, value_counts = batch[0].value_counts().flatten()
        counts.update(dict(zip(values.to_pylist(), value_counts.to_pylist(), strict=True)))
    return counts


def get_buffers(column: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """Return the bytes of a string or binary column, and the offsets of its values in them."""
    column = column.cast(pa.large_binary())
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    _, offset_buffer, data_buffer = column.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[column.offset : column.offset + len(column) + 1]
    data = np.frombuffer(data_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    return data, offsets - offsets[0]


def rank_values(column: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Return each row's index among the sorted distinct values, and those values."""
    encoded = pc.dictionary_encode(column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column)
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    return np.argsort(order)[encoded.indices.to_numpy()], encoded.dictionary.take(order)
