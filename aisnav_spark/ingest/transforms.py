"""From a scan's task output and the lake's stored rows to the tables that ingest writes."""

from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from aisnav_spark.core.arrow import TIMESTAMP, get_array
from aisnav_spark.core.blocks import BLOCK_SCHEMA, pack_blocks
from aisnav_spark.core.timestamps import DAY_US
from aisnav_spark.ingest.duplicates import (
    PurgeFilter,
    mark_records_in_ranges,
    resolve_duplicates,
    to_earlier_version_id,
    to_position_records,
)
from aisnav_spark.ingest.revisions import COMPARISON_SCHEMA, VersionComparison, compare_versions, sum_comparisons
from aisnav_spark.ingest.task_output import SPLIT_REJECTS_SCHEMA
from aisnav_spark.ingest.vessel_summary import summarise_vessels
from aisnav_spark.lake.scans import TableScan, group_by_vessel
from aisnav_spark.lake.schemas import REJECTS, VESSEL_HISTORY
from aisnav_spark.spark.frames import deserialise_payloads
from aisnav_spark.spark.streams import TaskStream, shuffle_blocks

# The closed range of times in a file.
TIME_RANGE_SCHEMA = pa.schema({"file_id": pa.int64(), "first_time": TIMESTAMP, "last_time": TIMESTAMP})
_KEPT_COUNT_SCHEMA = pa.schema({"file_id": pa.int64(), "day": pa.date32(), "row_count": pa.int64()})


def pack_stored_positions(positions: TableScan, purge: PurgeFilter, bucket_count: int) -> DataFrame:
    """Convert stored positions to blocks of position records, so that they can be merged with new ones."""

    def pack_positions(rows: pa.Table) -> pa.Table:
        records = to_position_records(rows, purge)
        return pack_blocks(records, get_array(records, "time") // DAY_US, bucket_count)

    return positions.stream_tables().map_items(pack_positions).to_frame(BLOCK_SCHEMA)


def merge_positions(
    blocks: DataFrame, daily_row_counts: Sequence[int], file_ranks: Mapping[int, int]
) -> TaskStream[pa.Table]:
    """Apply `resolve_duplicates` to each day and bucket. `daily_row_counts` only sizes the shuffle."""
    return shuffle_blocks(blocks, daily_row_counts).map_items(lambda group: resolve_duplicates(*group, file_ranks))


def compare_with_stored_versions(
    blocks: DataFrame,
    positions: TableScan,
    time_ranges_us: Mapping[int, tuple[int, int]],
    bbox: tuple[float, float, float, float] | None,
    bucket_count: int,
    row_count: int,
) -> dict[int, VersionComparison]:
    """Compare the new and the stored version of each file in `time_ranges_us`, by whole vessels.

    Args:
        blocks: The new versions' position records, in `bucket_count` buckets.
        positions: Includes the stored versions' rows.
        time_ranges_us: The stored versions' ranges, by file ID.
        bbox: The region that the new versions were read with.
        bucket_count: See `blocks`.
        row_count: Of both versions together. It only sizes the shuffle.
    """

    def pack_stored_versions(rows: pa.Table) -> pa.Table:
        records = to_position_records(rows, PurgeFilter(bbox=bbox))
        records = records.filter(mark_records_in_ranges(records, time_ranges_us))
        return pack_blocks(records, np.zeros(len(records)), bucket_count)

    stored_blocks = positions.stream_tables().map_items(pack_stored_versions).to_frame(BLOCK_SCHEMA)
    groups = shuffle_blocks(blocks.withColumn("day", F.lit(0)).union(stored_blocks), [row_count])
    return sum_comparisons(groups.map_items(lambda group: compare_versions(group[1])).collect_table(COMPARISON_SCHEMA))


def find_days_of_files(positions: TableScan, file_ids: Sequence[int]) -> set[date]:
    """Return the days on which a position, or one of its `copies`, has one of `file_ids`."""

    def find_days(rows: pa.Table) -> pa.Table:
        has_file = np.isin(get_array(rows, "file_id"), file_ids)
        copies = rows["copies"].combine_chunks()
        is_file_copy = np.isin(copies.flatten().field("file_id").to_numpy(), file_ids)
        has_file[pc.list_parent_indices(copies).to_numpy()[is_file_copy]] = True
        return pa.table({"day": rows["day"].filter(has_file).unique()})

    days = positions.stream_tables().map_items(find_days).collect_table(pa.schema({"day": pa.date32()}))
    return set(days["day"].to_pylist())


def build_rejects(reject_output: DataFrame, split_offsets: DataFrame) -> DataFrame:
    """Add each reject's file name, and count its line from the start of the file.

    `split_offsets` has the `file` and the `preceding_line_count` of each `file_id` and `start_byte`.
    """
    split_rejects = deserialise_payloads(reject_output, SPLIT_REJECTS_SCHEMA)
    rejects = split_rejects.join(F.broadcast(split_offsets), ["file_id", "start_byte"], "inner")
    return rejects.withColumn("line", F.col("line") + F.col("preceding_line_count")).select(REJECTS.names)


def merge_vessel_history(history_output: DataFrame, stored_history: DataFrame | None) -> DataFrame:
    """Return one row for each file, vessel, UTC day and set of values, however the file was split into batches."""
    history = deserialise_payloads(history_output, VESSEL_HISTORY)
    if stored_history is not None:
        history = history.union(stored_history)
    key_columns = [name for name in VESSEL_HISTORY.names if name not in ("start_time", "end_time")]
    return (
        history.groupBy(*key_columns, F.to_date("start_time"))
        .agg(F.min("start_time").alias("start_time"), F.max("end_time").alias("end_time"))
        .select(VESSEL_HISTORY.names)
    )


def exclude_time_ranges(history: DataFrame, time_ranges: DataFrame) -> DataFrame:
    """Drop the rows that overlap the range of their `file_id`."""
    is_same_file = history.file_id == time_ranges.file_id
    overlaps = (history.end_time >= time_ranges.first_time) & (history.start_time <= time_ranges.last_time)
    return history.join(time_ranges, is_same_file & overlaps, "left_anti")


def retire_history(history: DataFrame, history_output: DataFrame, time_ranges: DataFrame) -> DataFrame:
    """Make way for new versions of files, whose rows are `history_output` and whose ranges are `time_ranges`.

    A stored row within its file's range is dropped if the file still reports the vessel on that day. Any other that
    overlaps the range stays, as an earlier version's, since repairs find a vessel's days through this table.
    """
    new_rows = deserialise_payloads(history_output, VESSEL_HISTORY)
    day = F.to_date("start_time")
    reported_days = new_rows.select(
        "file_id", "vessel_id", day.alias("day"), F.lit(True).alias("is_reported")
    ).distinct()
    rows = history.withColumn("day", day).join(time_ranges, "file_id", "left")
    rows = rows.join(reported_days, ["file_id", "vessel_id", "day"], "left")
    is_within = (F.col("start_time") >= F.col("first_time")) & (F.col("end_time") <= F.col("last_time"))
    overlaps = (F.col("end_time") >= F.col("first_time")) & (F.col("start_time") <= F.col("last_time"))
    file_id = F.when(overlaps, to_earlier_version_id(F.col("file_id"))).otherwise(F.col("file_id"))
    is_superseded = (is_within & F.col("is_reported")).eqNullSafe(True)
    return rows.where(~is_superseded).withColumn("file_id", file_id).select(VESSEL_HISTORY.names)


def summarise_history(history: TableScan) -> TaskStream[pa.Table]:
    return group_by_vessel(history).map_items(lambda tables: summarise_vessels(tables[0]))


def count_kept_rows(positions: TableScan, time_ranges: pa.Table) -> pa.Table:
    """Count, by `file_id` and `day`, the positions whose surviving record is the file's, within its time range.

    A pair can have several rows, whose `row_count` add up.
    """

    def count_rows(rows: pa.Table) -> pa.Table:
        ranges = time_ranges.take(pc.index_in(rows["file_id"], time_ranges["file_id"].combine_chunks()))
        is_after_start = pc.greater_equal(rows["time"], ranges["first_time"])
        is_before_end = pc.less_equal(rows["time"], ranges["last_time"])
        kept_rows = rows.select(["file_id", "day"]).filter(pc.and_(is_after_start, is_before_end))
        counts = kept_rows.group_by(["file_id", "day"], use_threads=False).aggregate([([], "count_all")])
        return counts.rename_columns({"count_all": "row_count"})

    return positions.stream_tables().map_items(count_rows).collect_table(_KEPT_COUNT_SCHEMA)
