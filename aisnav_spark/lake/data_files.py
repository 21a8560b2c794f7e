"""A table's Parquet files, as Python workers read and write them.

A file's name records the bucket that all its vessels fall in, so that a task for some vessels can skip other files.
"""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.fs
import pyarrow.parquet as pq

from aisnav_spark.core.arrow import get_array, split_groups
from aisnav_spark.core.blocks import Bucket, find_common_bucket
from aisnav_spark.core.timestamps import DAY_US
from aisnav_spark.lake.backend import get_partition_columns

WRITTEN_FILES_SCHEMA = pa.schema(
    {"table": pa.string(), "path": pa.string(), "day": pa.date32(), "size_bytes": pa.int64(), "statistics": pa.string()}
)
SCAN_OPTIONS = pyarrow.dataset.ParquetFragmentScanOptions(page_checksum_verification=True)
_BUCKET_IN_NAME = re.compile(r"bucket-(\d+)-of-(\d+)-[^/]*$")
_FILE_BYTES = 2**27  # in memory, of a file in a table without partitions
_ROW_GROUP_BYTES = 2**24  # in memory, so that a reader of wide rows holds little at once
_READ_BATCH_ROWS = 2**18
# A large day is written as one row group for each three hours, so that the adjacent days' tasks read only its ends.
_TIME_SLICES_PER_DAY = 8
_MIN_SLICED_ROWS = 100_000
_MAX_STATISTIC_CHARS = 256  # longer bounds would bloat the Delta log
_HIGH_CARDINALITY_COLUMNS = ("time", "lon", "lat")  # a dictionary for these costs time and saves no space


def parse_bucket(path: str) -> Bucket:
    """A file that another writer made, or that was compacted, may hold any vessel."""
    match = _BUCKET_IN_NAME.search(path)
    return Bucket(int(match[1]), int(match[2])) if match else Bucket(0, 1)


@dataclass(frozen=True)
class DataFile:
    file_system: pyarrow.fs.FileSystem
    path: str
    size_bytes: int
    row_count: int
    day: date | None

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def bucket(self) -> Bucket:
        return parse_bucket(self.path)

    def read_tables(self, schema: pa.Schema, predicate: pc.Expression | None = None) -> Iterator[pa.Table]:
        partition = None if self.day is None else pc.field("day") == self.day
        fragment = pyarrow.dataset.ParquetFileFormat().make_fragment(
            self.path, self.file_system, partition, file_size=self.size_bytes
        )
        try:
            batches = fragment.to_batches(
                schema,
                filter=predicate,
                batch_size=_READ_BATCH_ROWS,
                batch_readahead=1,
                use_threads=False,
                fragment_scan_options=SCAN_OPTIONS,
            )
            yield from (pa.Table.from_batches([batch]) for batch in batches if len(batch))
        except (OSError, pa.ArrowException) as error:  # the driver checks the table that the message names
            raise OSError(f"Cannot read {self.path}: {error}") from error


def is_wide_column(field: pa.Field) -> bool:
    return field.type.num_fields > 0 or pa.types.is_binary(field.type)


def write_data_files(
    outputs: Iterable[Mapping[str, pa.Table]],
    file_system: pyarrow.fs.FileSystem,
    lake_path: str,
    schemas: Mapping[str, pa.Schema],
) -> Iterator[pa.Table]:
    """Write one task's `outputs`, which map table names to rows, and yield a row for each file.

    Each file has a new name, and belongs to its table only once the driver commits it. So a failed or repeated task
    duplicates nothing. In a partitioned table, each output is written at once, as one file for each run of days.
    """
    pending: dict[str, list[pa.Table]] = defaultdict(list)

    def write_file(name: str, rows: pa.Table) -> pa.Table:
        return _write_file(rows, name, file_system, f"{lake_path}/{name}")

    for output in outputs:
        for name, table in output.items():
            if not len(table):
                continue
            rows = table.select(schemas[name].names).cast(schemas[name])
            if partition_columns := get_partition_columns(rows.schema):
                yield from (write_file(name, day_rows) for day_rows in split_groups(rows, partition_columns))
                continue
            pending[name].append(rows)
            if sum(table.nbytes for table in pending[name]) >= _FILE_BYTES:
                yield write_file(name, pa.concat_tables(pending.pop(name)))
    for name, tables in pending.items():
        yield write_file(name, pa.concat_tables(tables))


def _write_file(rows: pa.Table, name: str, file_system: pyarrow.fs.FileSystem, table_path: str) -> pa.Table:
    day = rows["day"][0].as_py() if "day" in rows.column_names else None
    rows = rows.drop_columns(get_partition_columns(rows.schema))
    bucket = find_common_bucket(rows) if "vessel_id" in rows.column_names else Bucket(0, 1)
    directory = f"day={day}/" if day else ""
    path = f"{directory}bucket-{bucket.number}-of-{bucket.total}-{uuid4()}.parquet"
    if file_system.type_name == "local":  # object storage has no directories to create
        file_system.create_dir(f"{table_path}/{directory}")

    has_time = "time" in rows.column_names
    scalar_columns = [field.name for field in rows.schema if not is_wide_column(field)]
    rows_per_group = math.ceil(len(rows) * _ROW_GROUP_BYTES / rows.nbytes)
    footers: list[pq.FileMetaData] = []
    with file_system.open_output_stream(f"{table_path}/{path}") as stream:
        with pq.ParquetWriter(
            stream,
            rows.schema,
            use_dictionary=[column for column in scalar_columns if column not in _HIGH_CARDINALITY_COLUMNS],
            column_encoding={"time": "DELTA_BINARY_PACKED"} if has_time else None,
            write_statistics=scalar_columns,
            compression="lz4" if "points" in rows.column_names else "snappy",  # three times as fast to read
            store_schema=False,
            write_page_checksum=True,
            write_batch_size=min(rows_per_group, 2**14),
            metadata_collector=footers,
        ) as writer:
            for time_slice in _slice_by_time(rows) if has_time else [rows]:
                writer.write_table(time_slice, rows_per_group)
        size_bytes = stream.tell()
    row = {"table": name, "path": path, "day": day, "size_bytes": size_bytes}
    return pa.Table.from_pylist([row | {"statistics": _format_statistics(footers[0])}], WRITTEN_FILES_SCHEMA)


def _slice_by_time(rows: pa.Table) -> Iterator[pa.Table]:
    if len(rows) < _MIN_SLICED_ROWS:
        yield rows
        return
    slice_numbers = (get_array(rows, "time") % DAY_US // (DAY_US // _TIME_SLICES_PER_DAY)).astype(np.int8)
    sorted_rows = rows.take(np.argsort(slice_numbers, kind="stable"))
    bounds = np.unique(np.append(0, np.cumsum(np.bincount(slice_numbers))))
    for start, end in pairwise(bounds):
        yield sorted_rows[start:end]


def _format_statistics(metadata: pq.FileMetaData) -> str:
    """Convert a Parquet footer's statistics to those of a Delta add action."""
    minimums, maximums, null_counts = {}, {}, {}
    for index in range(metadata.num_columns):
        chunks = [metadata.row_group(group).column(index) for group in range(metadata.num_row_groups)]
        if not all(chunk.is_stats_set for chunk in chunks):
            continue
        column = chunks[0].path_in_schema
        null_counts[column] = sum(chunk.statistics.null_count for chunk in chunks)
        filled = [chunk.statistics for chunk in chunks if chunk.statistics.num_values]
        if filled and all(statistics.has_min_max for statistics in filled):
            bounds = min(statistics.min for statistics in filled), max(statistics.max for statistics in filled)
            if all(map(_is_storable_bound, bounds)):
                minimums[column], maximums[column] = bounds
    statistics = {
        "numRecords": metadata.num_rows,
        "minValues": minimums,
        "maxValues": maximums,
        "nullCount": null_counts,
    }
    return json.dumps(statistics, default=lambda timestamp: timestamp.strftime("%Y-%m-%dT%H:%M:%S.%fZ"))


def _is_storable_bound(value: object) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return not isinstance(value, str) or len(value) <= _MAX_STATISTIC_CHARS
