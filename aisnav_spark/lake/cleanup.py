"""Deleting the files that aisnav wrote and no reader needs. Any other file in a table's directory is the user's."""

import re
import time
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from aisnav_spark.lake.backend import get_partition_columns
from aisnav_spark.lake.table_log import DamagedLogError, TableLog

_MIN_LOG_RETENTION_S = 30 * 86_400
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_PARTITION = r"(?:day=\d{4}-\d\d-\d\d/)?"
_WORKER_FILE = re.compile(rf"{_PARTITION}bucket-\d+-of-\d+-{_UUID}\.parquet")
# What Spark and `deltalake` call a data file, also in a user's own output. `#1` marks an unfinished one.
_LIBRARY_FILE = re.compile(rf"{_PARTITION}part-\d+-{_UUID}[-.]c\d+(?:\.\w+)?\.parquet(?:#\d+)?")


def select_table_files(log: TableLog, schema: pa.Schema, paths: Iterable[str]) -> list[str]:
    """Return those of `paths` that are data files of the table's writers, whether or not they were committed.

    A worker's file has a name that only aisnav gives. One with a library's name must be in the log, have the table's
    columns, or lack a footer, as a killed writer leaves it.
    """
    paths = list(paths)
    library_paths = list(filter(_LIBRARY_FILE.fullmatch, paths))
    logged_paths = _list_logged_paths(log) if library_paths else set()
    table_library_paths = [
        path for path in library_paths if path in logged_paths or _has_table_columns(log, path, schema)
    ]
    return [*filter(_WORKER_FILE.fullmatch, paths), *table_library_paths]


def _list_logged_paths(log: TableLog) -> set[str]:
    paths = set()
    with suppress(DamagedLogError):  # the other files are then told by their columns
        for action in log.read_commits(sorted(log.commit_paths, reverse=True)):
            if file_action := action.get("add") or action.get("remove"):
                paths.add(unquote(file_action["path"]))
    return paths


def _has_table_columns(log: TableLog, path: str, schema: pa.Schema) -> bool:
    content = pa.BufferReader(log.read_file(path))
    try:
        columns = pq.read_schema(content).names
    except pa.ArrowInvalid, OSError:
        return True  # it has no footer
    return {*columns, *get_partition_columns(schema)} == set(schema.names)


def vacuum_table(log: TableLog, schema: pa.Schema, version: int, oldest_run_version: int, cutoff_s: float) -> None:
    """Delete the data files and log entries that only readers from before `cutoff_s` could need. It writes nothing.

    Args:
        log: The table.
        schema: Its columns.
        version: The committed version. Any later one is an unfinished job's.
        oldest_run_version: The oldest version that a reader can have got from `runs` since `cutoff_s`.
        cutoff_s: The start of the retention time.
    """
    commit_times_s = {number: log.entries[path].modified_s for number, path in log.commit_paths.items()}
    version_at_cutoff = max((number for number, time_s in commit_times_s.items() if time_s <= cutoff_s), default=0)
    oldest_version = min(version_at_cutoff, oldest_run_version, version)

    needed_paths = {file.path for file in log.read_snapshot(version).files}
    retained_actions = log.read_commits(number for number in log.commit_paths if oldest_version < number <= version)
    needed_paths |= {unquote(action["remove"]["path"]) for action in retained_actions if action.get("remove")}
    old_paths = (path for path, entry in log.entries.items() if entry.modified_s <= cutoff_s)
    log.remove_files(select_table_files(log, schema, (path for path in old_paths if path not in needed_paths)))

    log_expiry_s = time.time() - _MIN_LOG_RETENTION_S
    expired_checkpoints = (
        number
        for number in log.checkpoint_versions.values()
        if number <= oldest_version and commit_times_s.get(number, 0) < log_expiry_s
    )
    log.remove_files(log.list_log_files(range(max(expired_checkpoints, default=0))))
