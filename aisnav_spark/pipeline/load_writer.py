"""Executing a `LoadPlan`: the writes to `positions`, `files`, `rejects`, `vessel_history` and `vessels`."""

from collections import Counter
from collections.abc import Iterable
from datetime import date

import pyarrow as pa
from pyspark.sql import functions as F

from aisnav_spark.core.blocks import BLOCK_SCHEMA
from aisnav_spark.core.timestamps import to_midnight
from aisnav_spark.ingest import transforms
from aisnav_spark.ingest.file_record import FileRecord, decode_file_records, encode_file_records
from aisnav_spark.ingest.sources.scan import Scan
from aisnav_spark.ingest.task_output import OutputKind
from aisnav_spark.ingest.vessel_summary import HISTORY_COLUMNS
from aisnav_spark.lake.stages import invalidate_stages
from aisnav_spark.pipeline.job import Job
from aisnav_spark.pipeline.load_plan import LoadPlan, StoredInputs
from aisnav_spark.spark.frames import to_frame

_SPLIT_OFFSET_SCHEMA = pa.schema(
    {"file_id": pa.int64(), "file": pa.string(), "start_byte": pa.int64(), "preceding_line_count": pa.int64()}
)


def read_stored_inputs(job: Job) -> StoredInputs:
    return StoredInputs(
        records=decode_file_records(job.lake.collect_table("files")),
        row_counts_by_day=job.lake.count_rows_by_day("positions"),
        region=job.stored_settings.region,
    )


def write_load(job: Job, scan: Scan, plan: LoadPlan) -> None:
    """Write the output of `scan` within the lake's open transaction."""
    for message in plan.messages:
        job.log_message(message)
    if plan.invalidates_stages:
        invalidate_stages(job.lake)
    file_records = plan.file_records
    if plan.changed_days:
        _write_positions(job, scan, plan)
        file_records = _update_kept_counts(job, file_records, plan.changed_days)
    job.lake.write_table("files", encode_file_records(file_records))
    _write_rejects(job, scan, plan)
    _write_vessel_history(job, scan, plan)
    job.lake.write_stream("vessels", transforms.summarise_history(job.open_scan("vessel_history", HISTORY_COLUMNS)))


def _write_positions(job: Job, scan: Scan, plan: LoadPlan) -> None:
    blocks = scan.select_output(OutputKind.POSITIONS).select(BLOCK_SCHEMA.names)
    if plan.merged_days:
        stored_positions = job.open_scan("positions", days=plan.merged_days)
        blocks = blocks.union(transforms.pack_stored_positions(stored_positions, plan.purge, scan.bucket_count))
    positions = transforms.merge_positions(blocks, list(plan.row_counts_by_day.values()), plan.file_ranks)
    job.lake.write_stream("positions", positions, plan.changed_days)


def _update_kept_counts(job: Job, records: list[FileRecord], changed_days: set[date]) -> list[FileRecord]:
    """Recount every file that overlaps `changed_days`, since a new file's duplicates can displace an earlier one's."""
    affected_records = [record for record in records if record.select_covered_days(changed_days)]
    kept_counts: dict[int, Counter[date]] = {record.file_id: Counter() for record in affected_records}
    positions = job.open_scan("positions", ["file_id", "time", "day"], changed_days)
    for row in transforms.count_kept_rows(positions, _build_time_ranges(affected_records)).to_pylist():
        kept_counts[row["file_id"]][row["day"]] += row["row_count"]
    return [
        record.update_kept_counts(changed_days, kept_counts[record.file_id])
        if record.file_id in kept_counts
        else record
        for record in records
    ]


def _write_rejects(job: Job, scan: Scan, plan: LoadPlan) -> None:
    if not plan.has_rejects and not plan.renamed_rejects:
        if "rejects" not in job.lake.versions:
            job.lake.clear_tables("rejects")  # creates the empty table
        return
    split_offsets = to_frame(job.spark, pa.Table.from_pylist(plan.split_offsets, _SPLIT_OFFSET_SCHEMA))
    rejects = transforms.build_rejects(scan.select_output(OutputKind.REJECTS), split_offsets)
    if new_names := {file: new_file for file, new_file in plan.renamed_rejects.items() if new_file}:
        names = to_frame(job.spark, pa.table({"file": list(new_names), "new_file": list(new_names.values())}))
        renamed_rejects = job.read_frame("rejects").join(F.broadcast(names), "file", "inner")
        rejects = rejects.union(renamed_rejects.withColumn("file", F.col("new_file")).select(rejects.columns))
    is_outdated = F.col("file").isin(list(plan.renamed_rejects)) if plan.renamed_rejects else None
    job.lake.replace_where("rejects", is_outdated, rejects)


def _write_vessel_history(job: Job, scan: Scan, plan: LoadPlan) -> None:
    """Append the new files' rows. Only the stored rows of reloaded or removed files are written again."""
    history_output = scan.select_output(OutputKind.HISTORY)
    is_affected = retained_history = None
    if plan.history_file_ids:
        is_affected = F.col("file_id").isin(list(plan.history_file_ids))
        if plan.history_start:
            is_affected &= F.col("end_time") >= F.lit(to_midnight(plan.history_start.date()))
        history = job.read_frame("vessel_history").where(is_affected)
        history = history.where(~F.col("file_id").isin(list(plan.removed_file_ids)))
        replaced_ranges = to_frame(job.spark, _build_time_ranges(plan.replaced_history))
        succeeded_ranges = to_frame(job.spark, _build_time_ranges(plan.succeeded_history))
        history = transforms.exclude_time_ranges(history, replaced_ranges)
        retained_history = transforms.retire_history(history, history_output, succeeded_ranges)
    new_history = transforms.merge_vessel_history(history_output, retained_history)
    job.lake.replace_where("vessel_history", is_affected, new_history)


def _build_time_ranges(records: Iterable[FileRecord]) -> pa.Table:
    rows = [
        {"file_id": record.file_id, "first_time": record.start_time, "last_time": record.end_time} for record in records
    ]
    return pa.Table.from_pylist(rows, transforms.TIME_RANGE_SCHEMA)
