"""The ingest stage: select the files to load, scan and validate them, then plan the load and write it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from functools import partial

from pyspark.sql import DataFrame

from aisnav_spark.config import Settings
from aisnav_spark.core.blocks import BLOCK_SCHEMA, choose_bucket_count
from aisnav_spark.core.errors import UserError
from aisnav_spark.ingest import transforms
from aisnav_spark.ingest.file_record import FileRecord
from aisnav_spark.ingest.remembered_options import (
    OptionMemory,
    describe_unapplied_layouts,
    record_inferred_layouts,
    record_layouts,
)
from aisnav_spark.ingest.revisions import VersionComparison
from aisnav_spark.ingest.sources.inspection import estimate_row_count, hash_content_prefix, restrict_to_new_files
from aisnav_spark.ingest.sources.scan import Scan
from aisnav_spark.ingest.sources.source import ReadOptions, Source
from aisnav_spark.ingest.sources.storage import InputStorage
from aisnav_spark.ingest.split_statistics import ScannedFile
from aisnav_spark.ingest.task_output import OutputKind
from aisnav_spark.lake.schemas import LIVE_INPUTS
from aisnav_spark.pipeline.job import Job
from aisnav_spark.pipeline.launch_plan import list_output_directories
from aisnav_spark.pipeline.layout_memory import (
    open_memory,
    read_inferred_layouts,
    scan_sources,
    write_inferred_layouts,
    write_layouts,
)
from aisnav_spark.pipeline.live_retention import get_live_file, restore_live_positions
from aisnav_spark.pipeline.load_plan import (
    AMBIGUOUS_REVISION_REASON,
    StoredInputs,
    get_time_ranges_us,
    is_revision_ambiguous,
    plan_load,
    select_changed_records,
)
from aisnav_spark.pipeline.load_writer import read_stored_inputs, write_load
from aisnav_spark.pipeline.moves import find_changed_moves, find_moves
from aisnav_spark.pipeline.source_plan import rename_records, select_sources_to_read

# These keep an error message short when there are many inputs.
_MAX_LISTED_ERRORS = 10
_MAX_LISTED_EMPTY_FILES = 3
_HASH_THREAD_COUNT = 16  # hides the latency of object storage


def ingest_inputs(
    job: Job,
    inputs: Sequence[str],
    frames: Mapping[str, DataFrame],
    overridden_keys: Collection[str],
    reread_files: Collection[str] = (),
) -> set[date]:
    """Load the files that are new or changed, and return the days whose positions may have changed.

    A file that was loaded before is read with its stored options, except for the settings in `overridden_keys`. The
    recorded files in `reread_files` are read even if they are unchanged, and need not be among `inputs`.
    """
    storage = InputStorage(job.spark, frames, excluded_directories=list_output_directories(job.lake))
    stored = read_stored_inputs(job)
    listed_sources = _add_content_hashes(storage, _list_sources(job, storage, [*inputs, *frames]), stored.records)
    moves = find_moves(listed_sources, stored.records, storage.has_file, partial(hash_content_prefix, storage))
    return _load_sources(job, storage, listed_sources, _apply_moves(stored, moves), overridden_keys, reread_files)


def _apply_moves(stored: StoredInputs, moves: Mapping[str, str]) -> StoredInputs:
    return replace(stored, records=rename_records(stored.records, moves), moves={**stored.moves, **moves})


def _load_sources(
    job: Job,
    storage: InputStorage,
    listed_sources: Sequence[Source],
    stored: StoredInputs,
    overridden_keys: Collection[str],
    reread_files: Collection[str],
) -> set[date]:
    _check_region_change(job, stored)
    reread_files = {stored.moves.get(file, file) for file in reread_files}
    sources = select_sources_to_read(listed_sources, stored.records, overridden_keys, reread_files)
    sources = _restrict_delta_tables(storage, sources, stored.records, reread_files)
    has_unchanged_files = len(sources) < len(listed_sources)
    sources += _list_unnamed_sources(job, storage, stored.records, listed_sources, reread_files)
    sources = [_restore_pruned_rows(job, storage, source, stored) for source in sources]
    stored = _mark_unread_files(stored, reread_files - {source.file for source in sources})

    has_stored_changes = bool(stored.moves or reread_files) or _has_region_changed(job)
    if not sources and not has_stored_changes:
        return set()

    memory = open_memory(job, storage, stored.records, overridden_keys)
    live_tables = {f"{job.lake.location}/{name}" for name in LIVE_INPUTS}
    new_files = {source.file for source in sources} - stored.records.keys() - live_tables
    new_row_count = sum(map(estimate_row_count, sources)) + sum(frame.count() for frame in storage.frames.values())
    scan = Scan(storage, choose_bucket_count(new_row_count + max(stored.row_counts_by_day.values(), default=0)))
    try:
        scan_sources(scan, sources, new_files, memory)
        if moves := find_changed_moves(scan.accepted_files, stored.records, storage.has_file):
            # These must be read again under their records' IDs and options.
            return _load_sources(
                job, storage, listed_sources, _apply_moves(stored, moves), overridden_keys, reread_files
            )
        comparisons = _compare_changed_files(job, scan, stored)
        # These checks fail the whole command, before the first write.
        if not has_unchanged_files:
            _check_any_file_loads(scan, len(sources))
        _check_column_mapping(job, scan.accepted_files)
        _check_has_positions(job, scan.accepted_files)
        _report_skipped_files(job, scan)
        if not scan.accepted_files and not has_stored_changes:
            return set()
        plan = plan_load(scan.accepted_files, comparisons, stored, job.settings.region)
        write_load(job, scan, plan)
        _update_layouts(
            job, memory, [file for file in scan.accepted_files if file.source.file not in live_tables], new_files
        )
        return plan.changed_days
    finally:
        scan.release()


def _restore_pruned_rows(job: Job, storage: InputStorage, source: Source, stored: StoredInputs) -> Source:
    """Return `source`, or if it is a pruned `live_positions` to be read in full, its version with all rows."""
    is_full_read = source.file == get_live_file(job.lake) and not source.is_incremental
    if not is_full_read or not restore_live_positions(job.lake, job.spark, stored.records.values()):
        return source
    (restored_source,) = storage.list_sources([source.file], source.read_options).sources
    return replace(source, fingerprint=restored_source.fingerprint, size_bytes=restored_source.size_bytes)


def _update_layouts(job: Job, memory: OptionMemory, files: Sequence[ScannedFile], new_files: Collection[str]) -> None:
    """Remember this command's settings for the layouts of `files`, and say if a new file had none of the lake's."""
    write_inferred_layouts(job.lake, record_inferred_layouts(read_inferred_layouts(job.lake), files))
    if any(key.startswith(("columns.", "input.")) for key in memory.overridden_keys):
        write_layouts(job.lake, record_layouts(memory.layouts, files))
    else:
        write_layouts(job.lake, memory.layouts)  # an older lake's settings have just been bound
        for message in describe_unapplied_layouts(memory.layouts, [f for f in files if f.source.file in new_files]):
            job.log_message(message)


def _has_region_changed(job: Job) -> bool:
    return job.settings.region != job.stored_settings.region


def _check_region_change(job: Job, stored: StoredInputs) -> None:
    """Raise `UserError` if a new region would delete positions that no file can give again."""
    earlier_count = sum(stored.row_counts_by_day.values()) - sum(record.rows_kept for record in stored.records.values())
    if _has_region_changed(job) and job.settings.region.bbox and earlier_count > 0:
        raise UserError(
            f"A change of region.bbox deletes the positions outside it, and {earlier_count:,} come from earlier "
            "versions of files that have since been overwritten. Load the new region into a new lake."
        )


def _mark_unread_files(stored: StoredInputs, files: Collection[str]) -> StoredInputs:
    """Clear the fingerprints of `files`, which could not be read again, so that they load when they reappear."""
    records = {name: replace(record, fingerprint="") for name, record in stored.records.items() if name in files}
    return replace(stored, records={**stored.records, **records})


def _list_sources(job: Job, storage: InputStorage, inputs: Sequence[str]) -> list[Source]:
    listing = storage.list_sources(inputs, ReadOptions.from_settings(job.settings))
    lake_prefix = f"{job.lake.location}/"
    for file in listing.ignored_files:
        if not (file.startswith(lake_prefix) and file.endswith(".html")):  # the lake's own pages
            job.log_message(f"Skipped {file}: not a data file.")
    sources = []
    for source in listing.sources:
        if source.file.removeprefix(lake_prefix) in LIVE_INPUTS:  # has the standard columns and units
            source = replace(source, read_options=ReadOptions.from_settings(Settings(region=job.settings.region)))
        sources.append(source)
    if listing.errors_by_file and not sources:
        raise UserError(_format_errors(listing.errors_by_file))
    job.lake.skipped_files |= listing.errors_by_file
    if inputs and not sources:
        raise UserError(f"There is no data file in {', '.join(inputs)}. Check the path.")
    return sources


def _add_content_hashes(
    storage: InputStorage, sources: Sequence[Source], records: Mapping[str, FileRecord]
) -> list[Source]:
    """Hash the sources whose name, size or fingerprint is new."""

    def add_content_hash(source: Source) -> Source:
        if source.file in records and records[source.file].has_same_content(source):
            return source
        return replace(source, content_hash=hash_content_prefix(storage, source, source.size_bytes))

    with ThreadPoolExecutor(_HASH_THREAD_COUNT) as executor:
        return list(executor.map(add_content_hash, sources))


def _restrict_delta_tables(
    storage: InputStorage, sources: Sequence[Source], records: Mapping[str, FileRecord], reread_files: Collection[str]
) -> list[Source]:
    """Restrict each Delta table that has only grown to its new data files, and omit one that has none."""
    restricted_sources = []
    for source in sources:
        record = records.get(source.file)
        if record and source.read_options == record.read_options and source.file not in reread_files:
            source = restrict_to_new_files(storage, source, record.fingerprint)
        if source.new_files != ():
            restricted_sources.append(source)
    return restricted_sources


def _list_unnamed_sources(
    job: Job,
    storage: InputStorage,
    records: Mapping[str, FileRecord],
    listed_sources: Sequence[Source],
    reread_files: Collection[str],
) -> list[Source]:
    """List the recorded files beyond `listed_sources` that are in `reread_files`, or have another `region.bbox`."""
    requested_options = ReadOptions.from_settings(job.settings)
    listed_files = {source.file for source in listed_sources}
    sources = []
    for file, record in records.items():
        is_outdated = file in reread_files or record.read_options.region != requested_options.region
        if file in listed_files or not is_outdated:
            continue
        try:
            sources += storage.list_sources([file], requested_options).sources
        except UserError:
            if _has_region_changed(job):
                raise UserError(
                    f"A change of region.bbox reloads every file, and {file} is gone. Give its new location as an "
                    "input, take it out with `aisnav remove`, or load the new region into a new lake."
                ) from None
            if file in reread_files:
                job.lake.skipped_files[file] = "it is needed to repair the lake, but is gone. Load it when it is back"
    sources = _add_content_hashes(storage, sources, records)
    return select_sources_to_read(sources, records, overridden_keys=(), reread_files=reread_files)


def _compare_changed_files(job: Job, scan: Scan, stored: StoredInputs) -> dict[int, VersionComparison]:
    """Compare each changed file with its stored version, and refuse those whose revision is ambiguous."""
    records = select_changed_records(scan.accepted_files, stored.records)
    days = {day for record in records for day in record.select_covered_days(stored.row_counts_by_day)}
    if not days:
        return {}
    files_by_id = {file.source.file_id: file for file in scan.accepted_files}
    blocks = scan.select_output(OutputKind.POSITIONS)
    comparisons = transforms.compare_with_stored_versions(
        blocks.where(blocks.file_id.isin([record.file_id for record in records])).select(BLOCK_SCHEMA.names),
        positions=job.open_scan("positions", days=days),
        time_ranges_us=get_time_ranges_us(records),
        bbox=job.settings.region.bbox,
        bucket_count=scan.bucket_count,
        row_count=sum(
            record.rows_read + files_by_id[record.file_id].count_row_statuses()["position"] for record in records
        ),
    )
    ambiguous_sources = [
        files_by_id[record.file_id].source
        for record in records
        if record.file_id in comparisons and is_revision_ambiguous(record, comparisons[record.file_id])
    ]
    scan.withdraw_files(ambiguous_sources)
    scan.errors_by_file |= {source.file: AMBIGUOUS_REVISION_REASON for source in ambiguous_sources}
    return comparisons


def _check_any_file_loads(scan: Scan, source_count: int) -> None:
    """Raise `UserError` if every source is invalid."""
    if scan.errors_by_file and len(scan.errors_by_file) == source_count:
        raise UserError(_format_errors(scan.errors_by_file))


def _format_errors(errors_by_file: Mapping[str, str]) -> str:
    errors = list(errors_by_file.items())[:_MAX_LISTED_ERRORS]
    return "\n".join(f"Cannot load {file}: {reason}." for file, reason in errors)


def _check_column_mapping(job: Job, files: Sequence[ScannedFile]) -> None:
    """Raise `UserError` if this command sets `columns.*`, and they match no file's header."""
    column_mapping = job.settings.columns.model_dump(exclude_none=True)
    has_new_mapping = bool(column_mapping) and job.settings.columns != job.stored_settings.columns
    splits = [split for file in files for split in file.splits]
    if has_new_mapping and splits and not any(split.is_mapped for split in splits):
        assignments = ", ".join(f"columns.{name}={column}" for name, column in column_mapping.items())
        raise UserError(f"No file has the columns that are set ({assignments}). Check them against the header.")


def _check_has_positions(job: Job, files: Sequence[ScannedFile]) -> None:
    """Raise `UserError` if the load would leave the lake without positions, unless it is of vessel details alone."""
    status_counts = sum((file.count_row_statuses() for file in files), Counter[str]())
    is_reloading_region = _has_region_changed(job) and any(file.splits for file in files)
    keeps_stored_positions = job.lake.count_rows("positions") > 0 and not is_reloading_region
    if status_counts["position"] or keeps_stored_positions or not files:
        return
    if outside_count := status_counts["outside"]:
        raise UserError(
            f"All {outside_count:,} positions lie outside region.bbox. Its order is west, south, east, north."
        )
    if not status_counts["details"]:
        names = ", ".join(file.source.file for file in files[:_MAX_LISTED_EMPTY_FILES])
        raise UserError(f"There are no positions: {names} has no rows. Give a file that has some.")


def _report_skipped_files(job: Job, scan: Scan) -> None:
    job.lake.skipped_files |= scan.errors_by_file
    for file in scan.accepted_files:
        for split in file.splits:
            if not split.is_data:
                job.log_message(f"Skipped {split.member} in {file.source.file}: not a data file.")
    names_by_message = defaultdict(list)
    for file in scan.accepted_files:
        if message := file.describe_unused_columns():
            names_by_message[message].append(file.source.file)
    for message, (first_name, *other_names) in names_by_message.items():
        others = f" and {len(other_names):,} more" if other_names else ""
        job.log_message(f"{first_name}{others}: {message}")
