"""Tables as streams on the executors, grouped by vessel or by day and vessel.

If workers can open a table's files, and the files' buckets suit the grouping, each task reads its own group with no
shuffle. Otherwise the rows are packed into blocks and shuffled. Both give the same groups.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from aisnav_spark.core.arrow import get_array, iter_whole_groups, split_groups
from aisnav_spark.core.blocks import (
    BLOCK_SCHEMA,
    GROUP_ROWS,
    Bucket,
    choose_bucket_count,
    deserialise_tables,
    hash_vessel_ids,
    pack_blocks,
    pack_with_margins,
    round_up_to_power_of_two,
    select_bucket,
)
from aisnav_spark.core.timestamps import DAY_US, to_datetime, to_day_number
from aisnav_spark.lake.data_files import DataFile
from aisnav_spark.spark.streams import TaskStream, distribute_tasks, shuffle_blocks, stream_frame

_MAX_READ_AMPLIFICATION = 2.5  # reading each byte more often than this costs more than a shuffle
_VESSEL_GROUP_BYTES = 2**26  # stored bytes in a group of vessels: about two million points of `fragments`
_MIN_GROUPS_PER_CORE = 2
_MIN_FRAME_GROUP_COUNT = 32  # for a DataFrame of unknown size, so that few shuffle partitions do not make groups large
_MAX_ASSIGNED_BUCKET_COUNT = 32  # more buckets spread evenly by hash, and Spark can then merge small partitions

RowFilter = Callable[[pa.Table], pa.Table]


def _keep_all_rows(rows: pa.Table) -> pa.Table:
    return rows


@dataclass(frozen=True)
class TableScan:
    """Some columns of a table. `source` is its files if workers can open them, and otherwise a DataFrame."""

    spark: SparkSession
    schema: pa.Schema
    source: Sequence[DataFile] | DataFrame
    size_bytes: int  # an estimate of the stored size of these columns
    row_filter: RowFilter = _keep_all_rows

    def filter_rows(self, row_filter: RowFilter) -> TableScan:
        previous_filter = self.row_filter
        return replace(self, row_filter=lambda rows: row_filter(previous_filter(rows)))

    def stream_tables(self) -> TaskStream[pa.Table]:
        """Stream the rows in any order and partitioning."""
        schema = self.schema
        if isinstance(self.source, DataFrame):
            tables = stream_frame(self.source.select(schema.names)).map_items(lambda rows: rows.cast(schema))
        else:
            files = distribute_tasks(self.spark, self.source, self.size_bytes)
            tables = files.expand_items(lambda file: file.read_tables(schema))
        return tables.map_items(self.row_filter)

    def to_frame(self) -> DataFrame:
        return self.stream_tables().to_frame(self.schema)


def scan_frame(frame: DataFrame, schema: pa.Schema) -> TableScan:
    """Scan a DataFrame of unknown size, which is taken to fill a group for each of Spark's shuffle partitions."""
    group_count = max(_get_shuffle_partition_count(frame.sparkSession), _MIN_FRAME_GROUP_COUNT)
    return TableScan(frame.sparkSession, schema, frame, size_bytes=group_count * _VESSEL_GROUP_BYTES)


def _get_shuffle_partition_count(spark: SparkSession) -> int:
    return int(spark.conf.get("spark.sql.shuffle.partitions") or 1)


def _select_files(files: Iterable[DataFile], bucket_count: int) -> dict[int, list[DataFile]]:
    """List the files that may hold rows of each bucket."""
    files_by_bucket = defaultdict(list)
    for file in files:
        for number in range(file.bucket.number % bucket_count, bucket_count, file.bucket.total):
            files_by_bucket[number].append(file)
    return files_by_bucket


def _can_read_directly(
    scans: Sequence[TableScan], bucket_count: int, max_amplification: float = _MAX_READ_AMPLIFICATION
) -> bool:
    if any(isinstance(scan.source, DataFrame) for scan in scans):
        return False
    files = [file for scan in scans for file in _get_files(scan)]
    read_bytes = sum(file.size_bytes * max(bucket_count // file.bucket.total, 1) for file in files)
    return read_bytes <= max_amplification * sum(file.size_bytes for file in files)


def _get_files(scan: TableScan) -> Sequence[DataFile]:
    assert not isinstance(scan.source, DataFrame)
    return scan.source


def _make_bucket_reader(scan: TableScan) -> Callable[[Sequence[DataFile], Bucket, pc.Expression | None], pa.Table]:
    schema = scan.schema
    row_filter = scan.row_filter

    def read_bucket(files: Sequence[DataFile], bucket: Bucket, predicate: pc.Expression | None) -> pa.Table:
        tables = [schema.empty_table()]
        for file in files:
            for rows in file.read_tables(schema, predicate):
                has_other_buckets = file.bucket.total < bucket.total
                tables.append(row_filter(select_bucket(rows, bucket) if has_other_buckets else rows))
        return pa.concat_tables(tables)

    return read_bucket


def _choose_vessel_bucket_count(scans: Sequence[TableScan], size_bytes: int, core_count: int) -> int:
    """Groups may have twice their usual size if no file is then read twice, and each core still has several."""
    bucket_count = round_up_to_power_of_two(max(size_bytes / _VESSEL_GROUP_BYTES, min(core_count, 2)))
    if bucket_count // 2 < _MIN_GROUPS_PER_CORE * core_count:
        return bucket_count
    rereads_files, rereads_if_halved = (
        not _can_read_directly(scans, count, max_amplification=1) for count in (bucket_count, bucket_count // 2)
    )
    return bucket_count // 2 if rereads_files and not rereads_if_halved else bucket_count


def group_by_vessel(*scans: TableScan) -> TaskStream[list[pa.Table]]:
    """Stream groups of whole vessels, each as one table for each of `scans`. A group's first table is never empty."""
    spark = scans[0].spark
    size_bytes = sum(scan.size_bytes for scan in scans)
    bucket_count = _choose_vessel_bucket_count(scans, size_bytes, spark.sparkContext.defaultParallelism)
    if _can_read_directly(scans, bucket_count):
        files_by_scan = [_select_files(_get_files(scan), bucket_count) for scan in scans]
        tasks = [(Bucket(n, bucket_count), [files[n] for files in files_by_scan]) for n in sorted(files_by_scan[0])]
        readers = [_make_bucket_reader(scan) for scan in scans]

        def read_group(task: tuple[Bucket, list[list[DataFile]]]) -> list[pa.Table]:
            bucket, file_lists = task
            return [read(files, bucket, None) for read, files in zip(readers, file_lists, strict=True)]

        groups = distribute_tasks(spark, tasks, size_bytes).map_items(read_group)
    else:
        groups = _shuffle_by_vessel(scans, bucket_count)
    return groups.expand_items(lambda tables: _split_large_group(tables, bucket_count))


def _split_large_group(tables: list[pa.Table], bucket_count: int) -> Iterator[list[pa.Table]]:
    """Split into groups of about `GROUP_ROWS`, since narrow rows that are small on disk are large in a kernel."""
    subgroup_count = math.ceil(len(tables[0]) / GROUP_ROWS)
    if subgroup_count == 0:
        return
    if subgroup_count == 1:
        yield tables
        return
    subgroups = [hash_vessel_ids(table) // bucket_count % subgroup_count for table in tables]
    for subgroup in np.flatnonzero(np.bincount(subgroups[0])):
        yield [table.filter(numbers == subgroup) for table, numbers in zip(tables, subgroups, strict=True)]


def _shuffle_by_vessel(scans: Sequence[TableScan], bucket_count: int) -> TaskStream[list[pa.Table]]:
    """A block's `day` holds the index of its scan."""
    schemas = [scan.schema for scan in scans]

    def pack_scan(scan_index: int) -> DataFrame:
        tables = scans[scan_index].stream_tables()
        blocks = tables.map_items(lambda rows: pack_blocks(rows, np.full(len(rows), scan_index), bucket_count))
        return blocks.to_frame(BLOCK_SCHEMA)

    def unpack_groups(batches: Iterator[pa.RecordBatch]) -> Iterator[list[pa.Table]]:
        for table in iter_whole_groups(batches, ["bucket"]):
            for group in split_groups(table, ["bucket"]):
                payloads = (group.filter(pc.field("day") == index)["payload"] for index in range(len(schemas)))
                yield [
                    deserialise_tables(column) if len(column) else schema.empty_table()
                    for column, schema in zip(payloads, schemas, strict=True)
                ]

    blocks = reduce(DataFrame.union, map(pack_scan, range(len(scans))))
    if bucket_count > _MAX_ASSIGNED_BUCKET_COUNT:
        blocks = blocks.repartition("bucket")
    else:
        task_count = min(bucket_count, _get_shuffle_partition_count(blocks.sparkSession))
        blocks = blocks.repartitionById(task_count, F.col("bucket") % task_count)
    sorted_blocks = blocks.sortWithinPartitions("bucket")
    return TaskStream(sorted_blocks, unpack_groups)


def group_by_day(scan: TableScan, rows_by_day: Mapping[int, int], margin_us: int) -> TaskStream[tuple[int, pa.Table]]:
    """Stream each day's rows by bucket of vessels, with the rows whose `time` is within `margin_us` of that day.

    Args:
        scan: Has `vessel_id` and `time`, and includes the adjacent days.
        rows_by_day: The row count of each day to stream, by day number.
        margin_us: At most half a day.
    """
    days = set(rows_by_day)
    bucket_count = choose_bucket_count(max(rows_by_day.values(), default=0))
    if not _can_read_directly([scan], bucket_count):
        blocks = scan.stream_tables().map_items(lambda rows: pack_with_margins(rows, days, bucket_count, margin_us))
        return shuffle_blocks(blocks.to_frame(BLOCK_SCHEMA), list(rows_by_day.values()))

    def build_predicate(day: int) -> pc.Expression:
        is_after_start = pc.field("time") >= to_datetime(day * DAY_US - margin_us)
        is_before_end = pc.field("time") < to_datetime((day + 1) * DAY_US + margin_us)
        return is_after_start & is_before_end

    return _read_day_groups(scan, days, bucket_count, build_predicate)


def group_with_adjacent_days(scan: TableScan, rows_by_day: Mapping[int, int]) -> TaskStream[tuple[int, pa.Table]]:
    """As `group_by_day`, with all the rows of the adjacent days. A row belongs to the day of its `start_time`."""
    days = list(rows_by_day)
    bucket_count = choose_bucket_count(max(rows_by_day.values(), default=0))
    if _can_read_directly([scan], bucket_count):
        return _read_day_groups(scan, days, bucket_count, lambda day: None)

    def pack_for_each_day(rows: pa.Table) -> Iterator[pa.Table]:
        for offset in (-1, 0, 1):
            block_days = get_array(rows, "start_time") // DAY_US + offset
            is_requested = np.isin(block_days, days)
            yield pack_blocks(rows.filter(is_requested), block_days[is_requested], bucket_count)

    blocks = scan.stream_tables().expand_items(pack_for_each_day)
    return shuffle_blocks(blocks.to_frame(BLOCK_SCHEMA), list(rows_by_day.values()))


def _read_day_groups(
    scan: TableScan, days: Iterable[int], bucket_count: int, build_predicate: Callable[[int], pc.Expression | None]
) -> TaskStream[tuple[int, pa.Table]]:
    """Read each day and bucket from the files of that day and of the adjacent days, with no shuffle."""
    files_by_day = defaultdict(list)
    for file in _get_files(scan):
        assert file.day
        files_by_day[to_day_number(file.day)].append(file)
    tasks = []
    for day in sorted(days):
        nearby_files = (file for offset in (-1, 0, 1) for file in files_by_day[day + offset])
        for number, files in sorted(_select_files(nearby_files, bucket_count).items()):
            tasks.append((day, Bucket(number, bucket_count), files))
    read_bucket = _make_bucket_reader(scan)

    def read_group(task: tuple[int, Bucket, list[DataFile]]) -> Iterator[tuple[int, pa.Table]]:
        day, bucket, files = task
        if len(rows := read_bucket(files, bucket, build_predicate(day))):
            yield day, rows

    return distribute_tasks(scan.spark, tasks, scan.size_bytes).expand_items(read_group)
