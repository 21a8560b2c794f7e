"""Deleting the rows of `live_positions` that `positions` holds, and writing them back before they are needed.

Whatever rebuilds a lake assumes that an input still has the rows that were loaded from it. So before `live_positions`
is read in full again, or taken out of the lake, it gets its pruned rows back from `positions`.
"""

from collections.abc import Collection
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING

from aisnav_spark.core.arrow import get_array
from aisnav_spark.geo.sphere import is_in_box
from aisnav_spark.ingest.file_record import FileRecord, decode_file_records
from aisnav_spark.ingest.sources.delta_log import find_new_files
from aisnav_spark.lake.backend import METADATA_DIRECTORY, Condition
from aisnav_spark.lake.damage import DamagedTableError
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.schemas import LIVE_TABLES
from aisnav_spark.lake.table_log import LoggedFile, TableLog

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_TABLE = "live_positions"
_PRUNED_MARKER = "has-pruned-live-positions"  # a file in `METADATA_DIRECTORY`, written before the first deletion
_KEY_COLUMNS = ["vessel_id", "time", "lon", "lat"]


def get_live_file(lake: Lake) -> str:
    """Return the name of `live_positions` in the table `files`."""
    return f"{lake.location}/{_TABLE}"


def prune_live_positions(lake: Lake, retention_days: int) -> int:
    """Delete the loaded rows of the UTC days that ended `retention_days` ago, or all for 0, and return their count."""
    lake.require_results()
    with lake.open_transaction("maintain"):
        if reasons := lake.list_damaged_tables():  # its repair may need the rows
            raise DamagedTableError(lake.location, reasons)
        record = decode_file_records(lake.collect_table("files")).get(get_live_file(lake))
        if not record or lake.get_version(_TABLE) is None:
            return 0
        today = datetime.now(UTC).date()
        # Outside the record's time range, live rows were rejected as `stray_date`, so `positions` lacks them.
        loaded_days = record.select_covered_days(lake.count_rows_by_day("positions"))
        old_days = {day for day in loaded_days if not retention_days or (today - day).days > retention_days}
        with lake.lock_live_tables():
            log = TableLog(lake.backend.store, _TABLE)
            files = [file for file in _list_loaded_files(log, record) if file.day in old_days]
            incomplete_days = {day for day in {file.day for file in files} if _has_outside_rows(lake, record, day)}
            files = [file for file in files if file.day not in incomplete_days]
            if files:
                lake.backend.store.write_file(f"{METADATA_DIRECTORY}/{_PRUNED_MARKER}")
                log.commit_removal(files)
    return sum(file.row_count or 0 for file in files)


def _list_loaded_files(log: TableLog, record: FileRecord) -> list[LoggedFile]:
    """List the data files that hold no row added since the version in `record`, if the log shows that."""
    assert log.latest_version is not None
    snapshot = log.read_snapshot(log.latest_version)
    table_id, _, loaded_version = record.fingerprint.rpartition("@")
    if table_id != snapshot.table_id:
        return []
    new_versions = range(int(loaded_version) + 1, log.latest_version + 1)
    if not log.commit_paths.keys() >= set(new_versions):
        return []
    new_paths = find_new_files(log.read_file(log.commit_paths[version]) for version in new_versions)
    return [file for file in snapshot.files if file.path not in new_paths]


def _has_outside_rows(lake: Lake, record: FileRecord, day: date | None) -> bool:
    """Whether `day` has a live row outside `region.bbox`, which `positions` therefore lacks."""
    bbox = record.read_options.region.bbox
    if not bbox or not record.rows_outside:
        return False
    is_day: Condition = ("day", "==", day)
    batches = lake.scan_table(_TABLE, ["lon", "lat"], [is_day])
    return not all(is_in_box(get_array(rows, "lon"), get_array(rows, "lat"), bbox).all() for rows in batches)


def restore_live_positions(lake: Lake, spark: SparkSession, records: Collection[FileRecord]) -> bool:
    """Append the rows that `positions` has from `live_positions`, and that has lost. False if it was never pruned.

    `records` are all the lake's. In a copied lake, another name in them is of the same table. A repeated call appends
    nothing, so the append need not commit with the job.
    """
    from pyspark.sql import functions as F

    live_record = next((record for record in records if record.file == get_live_file(lake)), None)
    is_pruned = _PRUNED_MARKER in lake.backend.list_names(METADATA_DIRECTORY)
    if not live_record or not is_pruned or lake.get_version(_TABLE) is None:
        return False
    live_records = (record for record in records if record.content_hash == live_record.content_hash)
    is_live = F.col("file_id").isin([file_id for record in live_records for file_id in record.version_ids])
    schema = LIVE_TABLES[_TABLE]
    positions = lake.read_frame(spark, "positions")
    copies = positions.select(*_KEY_COLUMNS, "day", F.inline("copies"))
    loaded_rows = positions.drop("copies").unionByName(copies).where(is_live).select(schema.names)
    with lake.lock_live_tables():
        pruned_rows = loaded_rows.join(lake.read_frame(spark, _TABLE), _KEY_COLUMNS, "left_anti")
        lake.backend.replace_where(
            _TABLE, schema, None, pruned_rows.repartition("day").sortWithinPartitions("day").select(schema.names)
        )
    return True
