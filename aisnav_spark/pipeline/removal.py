"""Taking loaded files out of a lake."""

from collections.abc import Collection, Sequence
from datetime import date
from pathlib import Path, PurePosixPath

from aisnav_spark.core.blocks import choose_bucket_count
from aisnav_spark.core.errors import UserError
from aisnav_spark.core.locations import to_hadoop_url, to_local_path
from aisnav_spark.ingest import transforms
from aisnav_spark.ingest.file_record import FileRecord, decode_file_records
from aisnav_spark.ingest.sources.scan import Scan
from aisnav_spark.ingest.sources.storage import InputStorage
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.stages import invalidate_fits
from aisnav_spark.pipeline.job import Job
from aisnav_spark.pipeline.layout_memory import (
    read_inferred_layouts,
    read_layouts,
    write_inferred_layouts,
    write_layouts,
)
from aisnav_spark.pipeline.live_retention import get_live_file, restore_live_positions
from aisnav_spark.pipeline.load_plan import plan_removal
from aisnav_spark.pipeline.load_writer import read_stored_inputs, write_load


def select_loaded_files(lake: Lake, names: Sequence[str]) -> list[FileRecord]:
    """Return the records that `names` select. The files need not exist. Raise `UserError` if a name selects none."""
    records = decode_file_records(lake.collect_table("files"))
    selected_files: set[str] = set()
    for name in names:
        matched_files = match_files(name, records)
        if not matched_files:
            namesakes = [file for file in records if PurePosixPath(file).name == PurePosixPath(name).name]
            remedy = f"Did you mean {namesakes[0]}?" if namesakes else "Its table `files` has the names."
            raise UserError(f"The lake has loaded no file {name}. {remedy}")
        selected_files.update(matched_files)
    return [records[file] for file in sorted(selected_files)]


def match_files(name: str, files: Collection[str]) -> list[str]:
    """Match `name` as a recorded name, else as a path or URL, else as a directory, else as a glob."""
    location = to_hadoop_url(name).removeprefix("file:")
    exact_names = [name, location]
    if to_local_path(name):  # a link in an input directory is recorded under its own name
        exact_names.insert(1, str(Path(name).expanduser().parent.resolve() / Path(name).name))
    if exact_name := next((exact_name for exact_name in exact_names if exact_name in files), None):
        return [exact_name]
    if not name:  # an unset shell variable must not select the working directory
        return []
    contained_files = [file for file in files if file.startswith(f"{location}/")]
    return contained_files or [file for file in files if PurePosixPath(file).full_match(location)]


def remove_files(job: Job, records: Sequence[FileRecord]) -> set[date]:
    """Delete the rows of `records` from the tables that ingest writes, and return the days whose positions changed."""
    stored = read_stored_inputs(job)
    if any(record.file == get_live_file(job.lake) for record in records):
        restore_live_positions(job.lake, job.spark, stored.records.values())
    file_ids = [file_id for record in records for file_id in record.version_ids]
    days: set[date] = set()
    if stored.row_counts_by_day:
        days = transforms.find_days_of_files(job.open_scan("positions", ["file_id", "copies", "day"]), file_ids)
    plan = plan_removal(records, days, stored)
    bucket_count = choose_bucket_count(max(plan.row_counts_by_day.values(), default=0))
    write_load(job, Scan(InputStorage(job.spark, frames={}), bucket_count), plan)
    if layouts := read_layouts(job.lake):
        options = {record.read_options for record in plan.file_records}
        write_layouts(job.lake, (layout for layout in layouts if any(map(layout.has_options, options))))
    removed_files = {record.file for record in records}
    write_inferred_layouts(
        job.lake, (layout for layout in read_inferred_layouts(job.lake) if layout.file not in removed_files)
    )
    invalidate_fits(job.lake, [record.file_id for record in records])
    job.log_message(
        f"Removed {len(records):,} of the lake's files. Any that is still among the inputs will load again."
    )
    return plan.changed_days
