"""One writing command: load the inputs, run the stale stages, and commit once.

The stages' modules are imported only after the JVM has begun to start.
"""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame

from aisnav_spark.config import FlatSettings, Settings, flatten_settings, resolve_settings
from aisnav_spark.core.errors import UserError
from aisnav_spark.core.progress import Progress, Workload
from aisnav_spark.core.timestamps import add_adjacent_days
from aisnav_spark.ingest.file_record import FileRecord, decode_file_records
from aisnav_spark.ingest.sources.storage import check_inputs
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.schemas import LIVE_INPUTS
from aisnav_spark.lake.stages import (
    INGEST,
    ROUTES_STAGE,
    STAGES,
    ZONES_STAGE,
    Stage,
    StageState,
    compute_fit_hash,
    compute_settings_hash,
    list_executed_stages,
    needs_full_build,
    record_detail_changes,
    record_load,
)
from aisnav_spark.pipeline.job import Job
from aisnav_spark.pipeline.launch_plan import plan_launch
from aisnav_spark.pipeline.recovery import (
    rebuild_vessels,
    report_lost_positions,
    retry_after_damage,
    start_recovery,
    take_recovery,
)
from aisnav_spark.pipeline.stages import load_implementation
from aisnav_spark.queries.selection import match_selected_vessels
from aisnav_spark.spark.session import poll_running_step, start_spark_in_background


@retry_after_damage
def run_pipeline(
    lake: Lake,
    command: str,
    inputs: Sequence[str],
    stages: Collection[Stage[Any]],
    overrides: FlatSettings,
    progress: Progress,
    frames: Mapping[str, DataFrame] | None = None,
    is_api_call: bool = False,
) -> None:
    """Load `inputs` and `frames`, and bring `stages` and their dependencies up to date in one transaction.

    The command `update` applies the stored models. `remove` takes `inputs` out of the lake, and refits only the models
    that were fitted on them. Any other `command` refits those that predate a load. Each rebuilds any damaged table.
    """
    removed_names: Sequence[str] = ()
    if command == "remove":
        removed_names, inputs = inputs, ()
        stages = list_executed_stages(lake)
    check_inputs(inputs)
    if not inputs and not frames:
        lake.require_results()
        _reject_read_overrides(lake, overrides)
    if command in ("run", "update"):
        live_names = [name for name in LIVE_INPUTS if lake.get_version(name) is not None]
        inputs = [*inputs, *(f"{lake.location}/{name}" for name in live_names)]
    is_update = command in ("update", "remove")
    start_recovery(lake, progress.log_message)
    with lake.open_transaction(command):
        recovery = take_recovery(lake)
        if recovery.tables:
            stages = {*stages, *list_executed_stages(lake)}
        settings = resolve_settings(lake.settings, overrides)
        stored_settings = resolve_settings(lake.settings)
        if ROUTES_STAGE in stages or "ports.file" in overrides:
            _check_ports_file(settings)
        if ZONES_STAGE in stages or "zones.file" in overrides:
            _check_zones_file(lake, settings)
        required_stages = {*stages, *(dependency for stage in stages for dependency in stage.dependencies)}
        has_region_changed = settings.region != stored_settings.region
        reloaded_files = lake.collect_table("files", ["file"])["file"].to_pylist() if has_region_changed else []
        job = Job(
            lake=lake,
            settings=settings,
            stored_settings=stored_settings,
            log_message=progress.log_message,
            launch_plan=plan_launch(
                lake,
                settings,
                [*inputs, *reloaded_files, *recovery.reread_files],
                required_stages,
                is_update,
                is_api_call,
            ),
        )
        if inputs or frames or has_region_changed or recovery.reread_files:
            _start_spark_and_compile(job, progress)
            input_megabytes = (job.launch_plan.input_bytes or 0) // 10**6
            with progress.track_stage(INGEST, Workload(total=input_megabytes, unit="MB", poll_step=poll_running_step)):
                for stage in required_stages:
                    load_implementation(stage)
                _run_ingest(job, inputs, frames or {}, overrides.keys(), recovery.reread_files)
        report_lost_positions(lake, recovery)
        if recovery.needs_vessels:
            rebuild_vessels(job)
        if removed_names:
            _run_removal(job, removed_names, progress)
        for stage in STAGES:
            if stage in required_stages:
                _run_stage_if_stale(job, stage, progress, allow_refit=not is_update)
        lake.settings = flatten_settings(settings.model_dump(mode="json", exclude_defaults=True))


def _start_spark_and_compile(job: Job, progress: Progress) -> None:
    """Compile the kernels while a local Spark starts. A provided session's executors may have their own caches."""
    if start_spark_in_background(job.launch_plan.options):
        from aisnav_spark.pipeline.compilation import compile_kernels_once

        compile_kernels_once(progress)


def _check_ports_file(settings: Settings) -> None:
    """Raise `UserError` for an invalid `ports.file`, before any stage runs."""
    if settings.ports.file:
        from aisnav_spark.ports.port_file import read_ports

        read_ports(Path(settings.ports.file))


def _check_zones_file(lake: Lake, settings: Settings) -> None:
    """Raise `UserError` for an invalid `zones.file`, before any stage runs. An unchanged file is not parsed again."""
    if settings.zones.file and needs_full_build(lake, settings, ZONES_STAGE):
        from aisnav_spark.traffic.zone_file import read_zones

        read_zones(Path(settings.zones.file))


def _reject_read_overrides(lake: Lake, overrides: FlatSettings) -> None:
    """Raise `UserError` if `overrides` change `columns.*` or `input.*`, which apply only to named files."""
    stored = resolve_settings(lake.settings)
    requested = resolve_settings(lake.settings, overrides)
    if requested.columns != stored.columns or requested.input != stored.input:
        raise UserError("columns.* and input.* apply only to input files. Name the files as arguments.")


def _run_ingest(
    job: Job,
    inputs: Sequence[str],
    frames: Mapping[str, DataFrame],
    overridden_keys: Collection[str],
    reread_files: Collection[str],
) -> None:
    from aisnav_spark.pipeline.stages.ingest import ingest_inputs

    _run_load(job, lambda: ingest_inputs(job, inputs, frames, overridden_keys, reread_files))


def _run_removal(job: Job, names: Sequence[str], progress: Progress) -> None:
    from aisnav_spark.pipeline.removal import remove_files, select_loaded_files

    records = select_loaded_files(job.lake, names)
    _start_spark_and_compile(job, progress)
    with progress.track_stage("remove"):
        _run_load(job, lambda: remove_files(job, records))


def _run_load(job: Job, write_tables: Callable[[], set[date]]) -> None:
    """Call `write_tables`, and record the days whose positions it changes as pending for the later stages."""
    lake = job.lake
    start_s = time.monotonic()
    previous_versions = dict(lake.versions)
    previous_selection = match_selected_vessels(lake, job.settings.select)
    previous_file_ids = _read_file_ids(lake)
    previous_detail_files = _read_detail_files(lake)
    changed_days = write_tables()
    has_selection_changed = not previous_selection.items() <= match_selected_vessels(lake, job.settings.select).items()
    if has_selection_changed:  # a vessel's latest type applies to its whole history
        changed_days |= lake.count_rows_by_day("positions").keys()
    if lake.versions != previous_versions:
        new_file_ids = [file_id for file_id in _read_file_ids(lake) if file_id not in previous_file_ids]
        record_load(lake, changed_days, round(time.monotonic() - start_s, 1), new_file_ids)
        record_detail_changes(lake, _find_changed_detail_days(lake, previous_detail_files))


def _read_detail_files(lake: Lake) -> list[FileRecord]:
    """Return the records of the files that hold vessel details and no position."""
    records = decode_file_records(lake.collect_table("files", where=[("rows_kept", "==", 0)]))
    return [record for record in records.values() if not record.rows_duplicate]


def _find_changed_detail_days(lake: Lake, previous_records: Sequence[FileRecord]) -> set[date]:
    """Return the days with positions near the time range of a file of details that is new, changed or removed."""
    previous_by_id = {record.file_id: record for record in previous_records}
    current_by_id = {record.file_id: record for record in _read_detail_files(lake)}
    days = add_adjacent_days(lake.count_rows_by_day("positions"))
    return {
        day
        for record in (*previous_by_id.values(), *current_by_id.values())
        if previous_by_id.get(record.file_id) != current_by_id.get(record.file_id)
        for day in record.select_covered_days(days)
    }


def _read_file_ids(lake: Lake) -> Collection[int]:
    """In order of the files' names."""
    return dict.fromkeys(lake.collect_table("files", ["file_id"])["file_id"].to_pylist())


def _run_stage_if_stale[State: StageState](
    job: Job, stage: Stage[State], progress: Progress, allow_refit: bool
) -> None:
    """Build the stage in full if its model is missing or outdated, or else repair its pending days."""
    lake = job.lake
    previous_state = stage.read_state(lake)
    changed_days = add_adjacent_days(previous_state.pending_days)
    needs_build = needs_full_build(lake, job.settings, stage)
    if stage.model_table:
        needs_refit = allow_refit and previous_state.fit_hash != compute_fit_hash(lake, job.settings, stage)
        has_enough_positions = lake.count_rows("positions") >= previous_state.min_fit_position_count
        needs_first_fit = bool(changed_days) and has_enough_positions and not lake.count_rows(stage.model_table)
        needs_build = needs_build or needs_refit or needs_first_fit
    if not needs_build and not changed_days:
        return

    _start_spark_and_compile(job, progress)
    row_counts = lake.count_rows_by_day("positions")
    row_count = sum(count for day, count in row_counts.items() if needs_build or day in changed_days)
    with progress.track_stage(stage.name, Workload(total=row_count, unit="rows", poll_step=poll_running_step)):
        start_s = time.monotonic()
        implementation = load_implementation(stage)
        state = implementation.build(job, changed_days) if needs_build else implementation.repair(job, changed_days)
        stage.write_state(lake, state)  # the hashes depend on the engine that it records
        state.fit_hash = compute_fit_hash(lake, job.settings, stage) if needs_build else previous_state.fit_hash
        state.settings_hash = compute_settings_hash(lake, job.settings, stage)
        state.pending_days = []
        state.seconds = round(time.monotonic() - start_s, 1)
        stage.write_state(lake, state)
