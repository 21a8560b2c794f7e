"""Reading one task's share of a Parquet file, with the columns and types that Spark's reader would deliver."""

from collections.abc import Iterable, Iterator

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from aisnav_spark.core.arrow import TIMESTAMP
from aisnav_spark.core.blocks import combine_batches
from aisnav_spark.ingest.formats.coordinate_systems import WGS84_CRS_CODES
from aisnav_spark.ingest.inference.layout import Layout
from aisnav_spark.ingest.limits import InvalidFileError
from aisnav_spark.ingest.sources.source import FileShare, Source, report_damage
from aisnav_spark.ingest.tasks import BATCH_ROWS, infer_table_layout, make_typed_reader

_COLUMN_BUFFER_BYTES = 2**22  # a column is streamed, since a row group may exceed the memory
_DECODED_ROWS = 8192  # at once, which bounds the memory of wide rows
_MAX_NANOSECOND_TIME_US = (2**63 - 1) // 1000  # the year 2262
_SPARK_TYPES = {
    pa.large_string(): pa.string(),
    pa.string_view(): pa.string(),
    pa.large_binary(): pa.binary(),
    pa.binary_view(): pa.binary(),
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
}


def check_coordinate_system(schema: pa.Schema) -> None:
    """Raise `InvalidFileError` if GeoParquet's metadata declares a geometry that is not in WGS84."""
    geo_metadata = orjson.loads((schema.metadata or {}).get(b"geo", b"{}"))
    for column in geo_metadata.get("columns", {}).values():
        crs = column.get("crs")
        if isinstance(crs, dict) and str(crs.get("id", {}).get("code")) not in WGS84_CRS_CODES:
            raise InvalidFileError(f"its geometry is in {crs.get('name')}. Convert it to WGS84")


def read_parquet_file(file: pa.NativeFile, source: Source, bucket_count: int, share: FileShare) -> Iterator[pa.Table]:
    """Yield the task output of the row groups whose middle row is in `share` of the file's rows."""
    with report_damage():
        parquet_file = pq.ParquetFile(
            file, buffer_size=_COLUMN_BUFFER_BYTES, pre_buffer=False, coerce_int96_timestamp_unit="us"
        )
        schema = parquet_file.schema_arrow
    check_coordinate_system(schema)
    header = [name for name, _ in _iter_leaf_columns((field.name, pa.nulls(0, field.type)) for field in schema)]
    layout = infer_table_layout(header, source)

    metadata = parquet_file.metadata
    row_counts = np.array([metadata.row_group(index).num_rows for index in range(metadata.num_row_groups)], np.int64)
    first_rows = np.cumsum(row_counts) - row_counts
    share_indexes = (first_rows + row_counts // 2) * share.count // max(row_counts.sum(), 1)
    row_groups = np.flatnonzero((share_indexes == share.index) & (row_counts > 0)).tolist()
    if row_groups:
        batches = _read_fields(parquet_file, row_groups, header, layout, first_row=first_rows[row_groups[0]])
        start_byte = 0  # the row numbers already count from the start of the file
        read_split = make_typed_reader(layout, cast_types={})
        yield from read_split(combine_batches(batches, BATCH_ROWS), source, start_byte, bucket_count)


def _read_fields(
    parquet_file: pq.ParquetFile, row_groups: list[int], header: list[str], layout: Layout, first_row: int
) -> Iterator[pa.RecordBatch]:
    """Yield batches with a column for each field of `layout`, and the 1-based row number in `line`."""
    names_by_field = {field: header[index] for field, index in layout.columns.items()}
    selected_names = sorted(set(names_by_field.values()))
    int96_names = {column.path for column in parquet_file.schema if column.physical_type == "INT96"}
    with report_damage():
        for batch in parquet_file.iter_batches(_DECODED_ROWS, row_groups, selected_names, use_threads=False):
            leaves = list(_iter_leaf_columns(zip(batch.column_names, batch.columns, strict=True)))
            columns = {
                name: _convert_column(leaf, is_int96=name in int96_names, is_nested=name not in batch.column_names)
                for name, leaf in leaves
            }
            if len(columns) < len(leaves):
                raise InvalidFileError("two of its columns have the same name. Rename one")
            fields = {field: columns[name] for field, name in names_by_field.items()}
            yield pa.record_batch(fields | {"line": first_row + 1 + np.arange(len(batch))})
            first_row += len(batch)


def _iter_leaf_columns(columns: Iterable[tuple[str, pa.Array]], prefix: str = "") -> Iterator[tuple[str, pa.Array]]:
    """Flatten nested structs to names that are joined by dots, unwrap extension types, and omit lists and maps."""
    for name, column in columns:
        if isinstance(column, pa.ExtensionArray):
            column = column.storage
        if pa.types.is_struct(column.type):
            yield from _iter_leaf_columns(zip(column.type.names, column.flatten(), strict=True), f"{prefix}{name}.")
        elif not pa.types.is_nested(column.type):
            yield prefix + name, column


def _convert_column(column: pa.Array, is_int96: bool, is_nested: bool) -> pa.Array:
    """Match `spark_readers._select_typed_rows`, which makes INT96 a time without a zone only outside structs."""
    if is_int96:
        return column.cast(TIMESTAMP) if is_nested else _convert_int96(column)
    return column.cast(_to_spark_type(column.type))


def _convert_int96(times: pa.Array) -> pa.Array:
    """Restore INT96's unit of nanoseconds. A time outside their range becomes null, where Arrow would wrap it."""
    time_us = times.cast(pa.int64())
    is_in_range = pc.less_equal(pc.abs(time_us), _MAX_NANOSECOND_TIME_US)
    return pc.if_else(is_in_range, times, None).cast(pa.timestamp("ns"))


def _to_spark_type(data_type: pa.DataType) -> pa.DataType:
    """Spark ignores the Arrow schema that a writer stores in the file, and has fewer types."""
    if pa.types.is_dictionary(data_type):
        return _to_spark_type(data_type.value_type)
    if pa.types.is_timestamp(data_type) and data_type.unit != "ns":
        return pa.timestamp("us", "UTC" if data_type.tz else None)
    if pa.types.is_decimal32(data_type) or pa.types.is_decimal64(data_type):
        return pa.decimal128(data_type.precision, data_type.scale)
    if pa.types.is_duration(data_type):
        return pa.int64()
    if pa.types.is_fixed_size_binary(data_type):
        return pa.binary()
    return _SPARK_TYPES.get(data_type, data_type)
