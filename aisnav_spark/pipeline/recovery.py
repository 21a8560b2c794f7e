"""Recovering a damaged lake, in two commits.

The first takes the damaged files out of their tables, and records what must be rebuilt. The second is the command's
own, which reads input files again and builds the stages. Until it succeeds, the tables still count as damaged.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from datetime import date
from functools import wraps

from pydantic import BaseModel

from aisnav_spark.ingest.file_record import FileRecord, decode_file_records
from aisnav_spark.lake.damage import IRREPLACEABLE_TABLES, Damage, DamagedTableError
from aisnav_spark.lake.lake import RECOVERY_STATE, Lake
from aisnav_spark.lake.schemas import LIVE_TABLES
from aisnav_spark.lake.stages import SAILS_STAGE, list_executed_stages
from aisnav_spark.pipeline.job import Job

_CLEANED_TABLES = {"positions", "fragments", "dropped"}  # damage to these makes the sails stage cut every day again


class Recovery(BaseModel):
    """What remains to be rebuilt."""

    tables: dict[str, str] = {}  # the reason for each
    reread_files: list[str] = []
    position_counts: dict[date, int] = {}  # of the damaged days, before the damage

    @property
    def needs_vessels(self) -> bool:
        return "vessels" in self.tables or "vessel_history" in self.tables


def retry_after_damage[**Parameters](run_command: Callable[Parameters, None]) -> Callable[Parameters, None]:
    """Run a command again if a read meets damage that no listing shows. The second attempt begins with its recovery."""

    @wraps(run_command)
    def run_with_retry(*args: Parameters.args, **kwargs: Parameters.kwargs) -> None:
        try:
            run_command(*args, **kwargs)
        except DamagedTableError:
            run_command(*args, **kwargs)

    return run_with_retry


def take_recovery(lake: Lake) -> Recovery:
    """Return what remains to be rebuilt, and remove it from the state that the open transaction will commit."""
    return Recovery.model_validate(lake.stage_states.pop(RECOVERY_STATE, {}))


def select_files_to_reread(damage: Mapping[str, Damage], records: Collection[FileRecord]) -> set[str]:
    """Return the input files that can have given rows to the damaged data files."""
    if "vessel_history" in damage:
        return {record.file for record in records}
    names = set()
    if positions := damage.get("positions"):
        days = {file.day for file in positions.files if file.day}
        names |= {record.file for record in records if not positions.files or record.select_covered_days(days)}
    if "rejects" in damage:
        names |= {record.file for record in records if record.rows_rejected}
    return names


def start_recovery(lake: Lake, log_message: Callable[[str], None]) -> None:
    """If tables are damaged, commit them without the damaged files, and mark what depends on those as stale."""
    if not lake.health.find_damage():
        return
    with lake.open_transaction("recover"):
        damage = lake.health.find_damage()
        reasons = {name: table_damage.reason for name, table_damage in damage.items()}
        if damage.keys() & IRREPLACEABLE_TABLES:
            raise DamagedTableError(lake.location, reasons)
        records = decode_file_records(lake.collect_table("files")).values()
        position_counts = _count_damaged_days(lake, damage.get("positions"))
        for name, table_damage in damage.items():
            outcome = "Its unreadable rows are lost" if name in LIVE_TABLES else "Rebuilding it"
            log_message(f"The table {name} is damaged: {table_damage.reason}. {outcome}.")
            lake.remove_damaged_files(name, table_damage, _count_expected_rows(lake, name, records))
        _invalidate_stages(lake, damage.keys())
        recovery = take_recovery(lake)
        recovery.tables |= {name: reason for name, reason in reasons.items() if name not in LIVE_TABLES}
        recovery.reread_files = sorted({*recovery.reread_files, *select_files_to_reread(damage, records)})
        recovery.position_counts = position_counts | recovery.position_counts
        lake.stage_states[RECOVERY_STATE] = recovery.model_dump(mode="json")


def _count_damaged_days(lake: Lake, damage: Damage | None) -> dict[date, int]:
    days = {file.day for file in damage.files} if damage else set()
    return {day: count for day, count in lake.count_rows_by_day("positions").items() if day in days} if days else {}


def report_lost_positions(lake: Lake, recovery: Recovery) -> None:
    """Count as skipped each damaged day that the input files did not restore in full."""
    counts = lake.count_rows_by_day("positions") if recovery.position_counts else {}
    for day, expected_count in recovery.position_counts.items():
        if (lost_count := expected_count - counts.get(day, 0)) > 0:
            lake.skipped_files[f"{lake.location}/positions/day={day}"] = (
                f"{lost_count:,} of its positions are lost, since no input file has them now"
            )


def _count_expected_rows(lake: Lake, name: str, records: Collection[FileRecord]) -> Mapping[date | None, int] | None:
    """Return the row counts by which the files of a table that has lost its log are recognised."""
    if name in LIVE_TABLES:
        return None
    if name == "positions":
        row_counts = Counter[date | None]()
        for record in records:
            row_counts.update(record.kept_by_day)
        return row_counts
    return {None: lake.count_rows(name)}


def _invalidate_stages(lake: Lake, damaged_names: Collection[str]) -> None:
    """Force a full build of the stages that wrote the damaged tables, or of all if positions may have been lost."""
    for stage in list_executed_stages(lake):
        if "positions" in damaged_names or not stage.tables.isdisjoint(damaged_names):
            state = stage.read_state(lake)
            state.settings_hash = None
            if stage is SAILS_STAGE and not _CLEANED_TABLES.isdisjoint(damaged_names):
                state.cleaning_hash = None
            stage.write_state(lake, state)


def rebuild_vessels(job: Job) -> None:
    from aisnav_spark.ingest.transforms import summarise_history
    from aisnav_spark.ingest.vessel_summary import HISTORY_COLUMNS

    job.lake.write_stream("vessels", summarise_history(job.open_scan("vessel_history", HISTORY_COLUMNS)))
