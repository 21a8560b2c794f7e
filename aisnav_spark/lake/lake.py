"""A lake: Delta tables that commit together.

Delta commits one table at a time. A writer takes the lock, rolls back the writes of any unfinished job, writes its
tables, and then appends every table's version to `runs`. That append is the lake's commit (`Lake._commit_run`), and
readers use the versions in it.
"""

import json
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from datetime import UTC, date, datetime
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from aisnav_spark.core.arrow import encode_fields, select_fields
from aisnav_spark.core.errors import UserError, summarise_error
from aisnav_spark.core.locations import to_hadoop_url, to_local_path
from aisnav_spark.lake.arrow_backend import ArrowBackend
from aisnav_spark.lake.backend import HAS_RUNS_FILE, METADATA_DIRECTORY, Condition, TableBackend
from aisnav_spark.lake.cleanup import vacuum_table
from aisnav_spark.lake.damage import Damage, DamagedTableError, find_recoverable_files
from aisnav_spark.lake.health import LakeHealth
from aisnav_spark.lake.ownership import (
    check_table_directories,
    check_table_owner,
    remove_uncommitted_tables,
    reserve_directory,
)
from aisnav_spark.lake.schemas import ALL_SCHEMAS, LIVE_TABLES, PRIMARY_KEYS, RUNS, TABLES
from aisnav_spark.lake.table_log import TableLog

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame, SparkSession

    from aisnav_spark.lake.scans import TableScan
    from aisnav_spark.spark.streams import TaskStream

FORMAT_VERSION = 1
RECOVERY_STATE = "recovery"  # in `stage_states`, while tables that were damaged await their rebuild
_LIVE_LOCK_TIMEOUT_S = 3600  # longer than compacting the live tables takes
_RECENT_RUN_COUNT = 20  # the runs that `status` reports failures from


def open_backend(location: str | Path) -> TableBackend:
    if path := to_local_path(location):
        return ArrowBackend.from_path(path)
    from aisnav_spark.lake.lease import Lease
    from aisnav_spark.lake.spark_backend import SparkBackend
    from aisnav_spark.spark.hadoop import HadoopFileSystem
    from aisnav_spark.spark.session import get_session

    url = to_hadoop_url(location)
    hadoop = HadoopFileSystem(get_session(urls=[url]))
    if storage := hadoop.find_arrow_storage(url):
        return ArrowBackend(url, storage, partial(Lease, hadoop, url))
    return SparkBackend(url)


def _select_schema(name: str, columns: Sequence[str]) -> pa.Schema:
    return select_fields(ALL_SCHEMAS[name], columns or ALL_SCHEMAS[name].names)


class Lake:
    """The tables of the last committed run and, inside `open_transaction`, the writes made since."""

    def __init__(self, location: str | Path) -> None:
        self.backend = open_backend(location)
        self.location = self.backend.location
        self._lock = self.backend.create_lock("lock")
        self.reload_state()

    def reload_state(self) -> None:
        """Read the table versions, settings and stage states of the last committed run."""
        self._row_counts: dict[tuple[str, int], int] = {}
        self.health = LakeHealth(self.backend, self.get_version, lambda *key: self._row_counts.get(key))
        self.runs = self._read_recent_runs()
        last_run = self.runs[-1] if self.runs else {}
        versions = dict(last_run.get("versions", []))
        self._row_counts = {(name, versions[name]): row_count for name, row_count in last_run.get("row_counts", [])}
        self.versions = {name: self._skip_maintenance_versions(name, version) for name, version in versions.items()}
        self.settings: dict[str, Any] = json.loads(last_run.get("settings", "{}"))
        self.stage_states: dict[str, dict[str, Any]] = json.loads(last_run.get("stages", "{}"))
        self.skipped_files: dict[str, str] = {}  # the reason for each file that this job could not load

    def _read_recent_runs(self) -> list[dict[str, Any]]:
        if METADATA_DIRECTORY in self.backend.list_names() and self.backend.get_latest_version("runs") is not None:
            self._check_format_version()
            return self.collect_table("runs").sort_by("run")[-_RECENT_RUN_COUNT:].to_pylist()
        if HAS_RUNS_FILE in self.backend.list_names(METADATA_DIRECTORY):
            raise UserError(
                f"{self.location} has lost its table runs. Restore that, or load the inputs into a new lake."
            )
        return []

    def _skip_maintenance_versions(self, name: str, version: int) -> int:
        """Advance `version` past external OPTIMIZE and VACUUM commits, which keep its rows but may delete its files."""
        newer_count = (self.backend.get_latest_version(name) or 0) - version
        operations = {}
        if newer_count > 0 and self._open_log(name).can_replay(version + newer_count):
            operations = self.backend.list_operations(name, newer_count)
        while operations.get(version + 1, "").startswith(("OPTIMIZE", "VACUUM")):
            version += 1
        return version

    def _check_format_version(self) -> None:
        is_newer: Condition = ("format_version", ">=", FORMAT_VERSION + 1)
        for run in self.collect_table("runs", ["format_version", "aisnav_version"], [is_newer]).to_pylist():
            raise UserError(
                f"{self.location} has lake format {run['format_version']}, from aisnav {run['aisnav_version']}; "
                f"this release reads format {FORMAT_VERSION}. Upgrade aisnav."
            )

    def require_results(self, *names: str) -> None:
        """Raise `UserError` unless the lake has a committed run, and the tables `names` without damage."""
        if not self.versions:
            raise UserError(f"There is no lake at {self.location}. Make one with `aisnav run FILE`, or give --lake.")
        for name in names:
            if self.get_version(name) is None:
                command = "watch" if name in LIVE_TABLES else "run"
                raise UserError(f"The lake has no {name} yet. Make them with `aisnav {command}`.")
        if names and (reasons := self.list_damaged_tables(names)):
            raise DamagedTableError(self.location, reasons)

    def _open_log(self, name: str) -> TableLog:
        return TableLog(self.backend.store, name)

    def list_damaged_tables(self, names: Collection[str] = (*TABLES, *LIVE_TABLES)) -> dict[str, str]:
        """Return the reason for each of the tables `names` that is damaged, or was and has not been rebuilt."""
        reasons = self.stage_states.get(RECOVERY_STATE, {}).get("tables", {})
        reasons = reasons | {name: damage.reason for name, damage in self.health.find_damage(names).items()}
        return {name: reasons[name] for name in names if name in reasons}

    def remove_damaged_files(self, name: str, damage: Damage, row_counts: Mapping[date | None, int] | None) -> None:
        """Make a table readable again, with its intact files. `row_counts` is as for `find_recoverable_files`."""
        is_live = name in LIVE_TABLES
        with self.lock_live_tables() if is_live else self._track_write(name):
            log = self._open_log(name)
            check_table_owner(self.backend, log)
            version = self.get_version(name) or 0
            if damage.files:
                log.commit_removal(damage.files)
            else:
                log.recreate_log(ALL_SCHEMAS[name], find_recoverable_files(log, ALL_SCHEMAS[name], version, row_counts))
                self._row_counts = {key: count for key, count in self._row_counts.items() if key[0] != name}
        self.health.clear_damage(name)

    def get_table_url(self, name: str) -> str:
        return f"{to_hadoop_url(self.location)}/{name}"

    def get_version(self, name: str) -> int | None:
        """Return the version to read, or None if the table does not exist."""
        return self.versions.get(name) if name in TABLES else self.backend.get_latest_version(name)

    def scan_table(
        self,
        name: str,
        columns: Sequence[str] = (),
        where: Sequence[Condition] = (),
        encoded_columns: Collection[str] = (),
    ) -> Iterator[pa.Table]:
        """Yield an empty table with the schema, and then the rows in batches. A local lake needs no Spark for this.

        Text in `encoded_columns` is dictionary-encoded, as the files hold it, which is several times as fast to read.
        """
        schema = encode_fields(_select_schema(name, columns), encoded_columns)
        yield schema.empty_table()
        if (version := self.get_version(name)) is not None:
            with self.health.diagnose_read(name):
                yield from self.backend.scan_table(name, version, schema, where)

    def collect_table(self, name: str, columns: Sequence[str] = (), where: Sequence[Condition] = ()) -> pa.Table:
        """Read a small table, or a small selection from any table, into memory."""
        return pa.concat_tables(self.scan_table(name, columns, where))

    def count_rows(self, name: str, where: Sequence[Condition] = ()) -> int:
        if (version := self.get_version(name)) is None:
            return 0
        with self.health.diagnose_read(name):
            if where:
                return self.backend.count_rows(name, version, where)
            if (name, version) not in self._row_counts:
                self._row_counts[name, version] = self.backend.count_rows(name, version, ())
        return self._row_counts[name, version]

    def count_rows_by_day(self, name: str) -> dict[date, int]:
        """Return the row count of each partition, in order of day."""
        if not self.count_rows(name):
            return {}
        with self.health.diagnose_read(name):
            return dict(sorted(self.backend.count_rows_by_day(name, self.versions[name]).items()))

    def read_frame(self, spark: SparkSession, name: str) -> DataFrame:
        from aisnav_spark.spark.frames import to_frame

        if (version := self.get_version(name)) is None:
            return to_frame(spark, ALL_SCHEMAS[name].empty_table())
        with self.health.diagnose_read(name):
            return self.backend.read_frame(spark, name, version, ALL_SCHEMAS[name])

    def open_scan(
        self, spark: SparkSession, name: str, columns: Sequence[str] = (), days: Collection[date] | None = None
    ) -> TableScan:
        """Open a table, or its partitions `days`, for kernels on the executors."""
        with self.health.diagnose_read(name):
            return self.backend.open_scan(spark, name, self.versions[name], _select_schema(name, columns), days)

    def write_table(self, name: str, rows: pa.Table | DataFrame) -> None:
        """Overwrite a table."""
        if isinstance(rows, pa.Table):
            with self._track_write(name):
                self.backend.write_table(name, rows.select(TABLES[name].names).cast(TABLES[name]), "overwrite")
        else:
            from aisnav_spark.spark.streams import stream_frame

            self.write_stream(name, stream_frame(rows.select(TABLES[name].names)))

    def write_stream(self, name: str, tables: TaskStream[pa.Table], days: Collection[date] | None = None) -> None:
        """Overwrite a table, or only its partitions `days`."""
        self.write_outputs([name], tables.map_items(lambda rows: {name: rows}), days)

    def write_outputs(
        self, names: Sequence[str], outputs: TaskStream[Mapping[str, pa.Table]], days: Collection[date] | None = None
    ) -> None:
        """Overwrite the tables `names`, or only their partitions `days`, in one pass over `outputs`."""
        is_first_write = not self.versions.keys() >= set(names)
        with self._track_write(*names):
            self.backend.write_stream(outputs, {name: TABLES[name] for name in names}, None if is_first_write else days)

    def clear_tables(self, *names: str) -> None:
        for name in names:
            self.write_table(name, TABLES[name].empty_table())

    def replace_rows(self, name: str, old_rows: DataFrame, new_rows: DataFrame) -> None:
        """Replace `old_rows`, a subset of the table, with `new_rows`."""
        from aisnav_spark.lake import spark_io

        changes = spark_io.find_changes(old_rows, new_rows.select(TABLES[name].names), PRIMARY_KEYS[name])
        with self._track_write(name):
            self.backend.merge_changes(name, TABLES[name], changes, PRIMARY_KEYS[name])

    def replace_where(self, name: str, condition: Column | None, new_rows: DataFrame) -> None:
        """Delete the rows of an unpartitioned table that meet `condition`, if one is given, and append `new_rows`.

        `new_rows` need not meet `condition`, and may be derived from `read_frame(name)`. Only the data files that hold
        a matching row are rewritten.
        """
        if name not in self.versions:
            self.write_table(name, new_rows)
            return
        with self._track_write(name):
            self.backend.replace_where(name, TABLES[name], condition, new_rows.select(TABLES[name].names))

    def append_live_rows(self, name: str, rows: DataFrame, stream_id: str, batch_id: int) -> None:
        """Append a micro-batch exactly once: Delta ignores a `batch_id` that it already has from `stream_id`."""
        from aisnav_spark.lake import spark_io

        options = {"txnAppId": stream_id, "txnVersion": str(batch_id)}
        with self.lock_live_tables():
            spark_io.write_delta(rows, self.get_table_url(name), LIVE_TABLES[name], "append", **options)

    @contextmanager
    def lock_live_tables(self) -> Iterator[None]:
        """Serialise `watch` and `maintain`, since not every file system lets Delta order concurrent commits."""
        lock = self.backend.create_lock("live-lock")
        lock.acquire(_LIVE_LOCK_TIMEOUT_S)
        try:
            yield
        finally:
            lock.release()

    def maintain_tables(self, retention_hours: int) -> None:
        """Vacuum, compact, and vacuum again. The first step writes nothing, so it frees space on a full disk."""
        self.require_results()
        self._vacuum_tables(retention_hours)
        try:
            self._compact_tables()
        finally:  # a compaction that fills the disk must not leave it full
            self._vacuum_tables(retention_hours)

    def _compact_tables(self) -> None:
        with self.open_transaction("maintain"):
            if reasons := self.list_damaged_tables():
                raise DamagedTableError(self.location, reasons)
            for name in list(self.versions):
                with self._track_write(name), self.health.diagnose_read(name):
                    self.backend.compact_table(name)
            for name in (*LIVE_TABLES, "runs"):
                if self.get_version(name) is not None:
                    with self.lock_live_tables(), self.health.diagnose_read(name):
                        self.backend.compact_table(name)

    def _vacuum_tables(self, retention_hours: int) -> None:
        """Keep every version that a reader can have opened within `retention_hours`, and all of a damaged table."""
        self._lock.acquire()
        try:
            self.reload_state()
            check_table_directories(self.backend, self.versions)
            remove_uncommitted_tables(self.backend, self.versions)
            cutoff_s = time.time() - 3600 * retention_hours
            run_versions = self._list_run_versions(cutoff_s)
            damaged_names = self.list_damaged_tables()
            for name, schema in ALL_SCHEMAS.items():
                with nullcontext() if name in TABLES else self.lock_live_tables():
                    if name in damaged_names or (version := self.get_version(name)) is None:
                        continue
                    self._lock.check_held()
                    oldest_run_version = min(versions.get(name, version) for versions in run_versions)
                    vacuum_table(self._open_log(name), schema, version, oldest_run_version, cutoff_s)
        finally:
            self._lock.release()

    def _list_run_versions(self, cutoff_s: float) -> list[dict[str, int]]:
        """Return the table versions of each run that has been the last one at some time since `cutoff_s`."""
        runs = self.collect_table("runs", ["run", "end_time", "versions"]).sort_by("run").to_pylist()
        first_index = max(
            (index for index, run in enumerate(runs) if run["end_time"].timestamp() <= cutoff_s), default=0
        )
        return [dict(run["versions"]) for run in runs[first_index:]]

    @contextmanager
    def _track_write(self, *names: str) -> Iterator[None]:
        """Hold the lock for a write to the tables `names`, and record their new versions."""
        self._ensure_lock()
        for name in set(names) - self.versions.keys():
            reserve_directory(self.backend, name)
        yield
        for name in names:
            self.versions[name] = self.backend.get_latest_version(name) or 0

    @contextmanager
    def open_transaction(self, command: str) -> Iterator[None]:
        """Commit all the writes inside the block, or none. A new lake's directory is created at the first write."""
        start_time = datetime.now(UTC)
        names = self.backend.list_names()
        is_lake = METADATA_DIRECTORY in names
        if not is_lake and any(not name.startswith(".") for name in names):
            raise UserError(f"{self.location} holds something other than a lake. Give --lake a new or empty directory.")
        try:
            if is_lake:
                self._lock.acquire()
                self.reload_state()
                if self._roll_back():
                    self._commit_run("unknown", start_time, "A job was killed before it finished")
                check_table_directories(self.backend, self.versions)
            initial_state = self._serialise_state()
            yield
            if self._serialise_state() != initial_state or self.skipped_files:
                self._commit_run(command, start_time)
        except BaseException as error:
            explanation = None
            with suppress(Exception):  # `error` is the one to report, and the next job repeats the rollback
                explanation = self.health.explain_failure(error)
                if self._lock.is_held:
                    self._lock.check_held()
                    self.reload_state()
                    if self._roll_back() or not isinstance(error, UserError):
                        self._commit_run(command, start_time, summarise_error(explanation or error))
            if explanation:
                raise explanation from error
            raise
        finally:
            self._lock.release()

    def _serialise_state(self) -> str:
        return json.dumps([self.versions, self.settings, self.stage_states], sort_keys=True)

    def _ensure_lock(self) -> None:
        """Check that the lock is still held or, at a new lake's first write, acquire it."""
        if not self._lock.is_held:
            self._lock.acquire()
            is_empty = self.backend.list_names() == [METADATA_DIRECTORY]
            if not is_empty and any(self.backend.get_latest_version(name) is not None for name in ("runs", *TABLES)):
                self._lock.release()
                raise UserError(f"Another aisnav job has just made {self.location}. Run this one again.")
        self._lock.check_held()

    def _roll_back(self) -> bool:
        """Restore every table to its committed version, for readers of the latest one. True if any table differed."""
        has_rolled_back = remove_uncommitted_tables(self.backend, self.versions)
        for name, version in list(self.versions.items()):
            latest_version = self.backend.get_latest_version(name)
            if latest_version is None or latest_version == version:
                continue
            log = self._open_log(name)
            check_table_owner(self.backend, log)
            if not log.can_replay(version):  # it is damaged, and recovery gives it a new log
                continue
            with self._track_write(name):
                if log.can_replay(latest_version):
                    self.backend.restore_table(name, version)
                else:
                    log.truncate_log(version + 1)
            has_rolled_back = True
        return has_rolled_back

    def _commit_run(self, command: str, start_time: datetime, failure: str | None = None) -> None:
        """Commit the lake by appending a row to `runs`.

        A `failure` is recorded after the rollback, so the newest row always lists valid versions.
        """
        run = {
            "run": self.runs[-1]["run"] + 1 if self.runs else 1,
            "command": command,
            "start_time": start_time,
            "end_time": datetime.now(UTC),
            "failure": failure,
            "skipped_files": list(self.skipped_files.items()),
            "format_version": FORMAT_VERSION,
            "aisnav_version": metadata.version("aisnav"),
            "settings": json.dumps(self.settings),
            "versions": list(self.versions.items()),
            "row_counts": [(name, self.count_rows(name)) for name in self.versions],
            "stages": json.dumps(self.stage_states),
        }
        self._ensure_lock()
        self.backend.write_table("runs", pa.Table.from_pylist([run], RUNS), "append")
        self.backend.store.write_file(f"{METADATA_DIRECTORY}/{HAS_RUNS_FILE}")
        self.runs.append(run)
