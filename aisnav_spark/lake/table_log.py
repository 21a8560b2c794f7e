"""A table's directory and its Delta log, read and written as plain files.

Delta's libraries stop at the first fault of a table, and delta-spark runs a job for each snapshot. This needs one
listing and a few small files, on either back end.
"""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from typing import Any
from urllib.parse import unquote
from uuid import uuid4

import orjson
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import Schema

from aisnav_spark.lake.backend import TABLE_PROPERTIES, get_partition_columns
from aisnav_spark.lake.file_store import FileStore

LOG_DIRECTORY = "_delta_log"
_LAST_CHECKPOINT = f"{LOG_DIRECTORY}/_last_checkpoint"
# Commits, checkpoints and checksums, and their hidden temporary files.
_LOG_FILE = re.compile(rf"{LOG_DIRECTORY}/\.*(\d{{20}})\.(?:json|crc|checkpoint|\d{{20}}\.compacted)[^/]*")
_COMMIT_FILE = re.compile(rf"{LOG_DIRECTORY}/(\d{{20}})\.json")
_CHECKPOINT_FILE = re.compile(rf"{LOG_DIRECTORY}/(\d{{20}})\.checkpoint(?:\.\d+\.\d+)?\.parquet")
_PARTITION = re.compile(r"day=(\d{4}-\d\d-\d\d)/")
_CHECKPOINT_COLUMNS = [
    "add.path",
    "add.size",
    "add.stats",
    "metaData.id",
    "metaData.schemaString",
    "metaData.configuration",
]
_READ_THREAD_COUNT = 8  # hides the latency of object storage

type Action = dict[str, Any]


class DamagedLogError(Exception):
    """The message completes a sentence about the table."""


@dataclass(frozen=True)
class LoggedFile:
    path: str  # relative to the table
    size_bytes: int
    row_count: int | None  # None if the log has no statistics

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def day(self) -> date | None:
        match = _PARTITION.match(self.path)
        return date.fromisoformat(match[1]) if match else None


@dataclass(frozen=True)
class Snapshot:
    table_id: str
    columns: list[str]
    properties: dict[str, str]
    files: list[LoggedFile]

    @property
    def row_count(self) -> int | None:
        row_counts = [file.row_count for file in self.files if file.row_count is not None]
        return sum(row_counts) if len(row_counts) == len(self.files) else None


def _format_commit_path(version: int) -> str:
    return f"{LOG_DIRECTORY}/{version:020}.json"


class TableLog:
    """The table `name` as one listing found it. Paths are relative to the table."""

    def __init__(self, store: FileStore, name: str) -> None:
        self.store = store
        self.name = name
        self.entries = store.list_files(name)
        self.commit_paths = {int(match[1]): match[0] for match in self._match_paths(_COMMIT_FILE)}
        self.checkpoint_versions = {match[0]: int(match[1]) for match in self._match_paths(_CHECKPOINT_FILE)}
        self.latest_version = max(self.commit_paths, default=None)

    def _match_paths(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        return filter(None, map(pattern.fullmatch, self.entries))

    def read_file(self, path: str) -> bytes:
        return self.store.read_file(f"{self.name}/{path}")

    def remove_files(self, paths: Iterable[str]) -> None:
        """Delete files, with the checksum files that Hadoop keeps beside them on a local disk."""
        with_checksums = (name for path in paths for name in (path, re.sub(r"([^/]+)$", r".\1.crc", path)))
        self.store.remove_files([f"{self.name}/{path}" for path in with_checksums if path in self.entries])

    def read_commit(self, version: int) -> list[Action]:
        path = _format_commit_path(version)
        if path not in self.entries:
            raise DamagedLogError(f"{path} is missing")
        try:
            actions = [orjson.loads(line) for line in self.read_file(path).splitlines() if line.strip()]
        except orjson.JSONDecodeError:
            actions = []
        if not actions or not all(isinstance(action, dict) for action in actions):
            raise DamagedLogError(f"{path} is corrupt")
        return actions

    def read_commits(self, versions: Iterable[int]) -> Iterator[Action]:
        with ThreadPoolExecutor(_READ_THREAD_COUNT) as executor:
            for actions in executor.map(self.read_commit, versions, buffersize=_READ_THREAD_COUNT):
                yield from actions

    def _read_checkpoint(self, path: str) -> list[Action]:
        content = pa.BufferReader(self.read_file(path))
        try:
            return pq.ParquetFile(content).read(_CHECKPOINT_COLUMNS).to_pylist()
        except (pa.ArrowInvalid, OSError) as error:
            raise DamagedLogError(f"{path} is corrupt") from error

    def read_snapshot(self, version: int, use_checkpoints: bool = True) -> Snapshot:
        """Replay the log up to `version`, or raise `DamagedLogError`."""
        if not self.commit_paths:
            raise DamagedLogError(f"its {LOG_DIRECTORY if self.entries else 'directory'} is missing or empty")
        checkpoints = self.checkpoint_versions if use_checkpoints else {}
        base_version = max((number for number in checkpoints.values() if number <= version), default=-1)
        base_paths = [path for path, number in checkpoints.items() if number == base_version]
        actions = [action for path in base_paths for action in self._read_checkpoint(path)]
        actions += self.read_commits(range(base_version + 1, version + 1))
        try:
            return _replay_actions(actions)
        except (KeyError, TypeError, ValueError) as error:
            raise DamagedLogError(f"its {LOG_DIRECTORY} has an invalid entry") from error

    def can_replay(self, version: int) -> bool:
        try:
            self.read_snapshot(version)
        except DamagedLogError:
            return False
        return True

    def list_log_files(self, versions: range | None = None) -> list[str]:
        """List the log's files for `versions`, or for all of them, oldest first."""
        matches = sorted(self._match_paths(_LOG_FILE), key=lambda match: match[1])
        return [match[0] for match in matches if versions is None or int(match[1]) in versions]

    def truncate_log(self, first_version: int) -> None:
        """Delete the log from `first_version` on, newest first, so that an interruption leaves an earlier version."""
        kept_paths = set(self.list_log_files(range(first_version)))
        paths = [path for path in reversed(self.list_log_files()) if path not in kept_paths]
        self.remove_files([_LAST_CHECKPOINT, *paths])

    def commit_removal(self, files: Sequence[LoggedFile]) -> None:
        """Append a version that lacks `files`, which need not exist."""
        assert self.latest_version is not None
        now_ms = int(1000 * time.time())
        removals = [{"remove": _describe_file(file) | {"deletionTimestamp": now_ms}} for file in files]
        self._write_commit(self.latest_version + 1, "DELETE", removals)

    def recreate_log(self, schema: pa.Schema, files: Sequence[LoggedFile]) -> None:
        """Replace the whole log with a version 0 that has `files`."""
        now_ms = int(1000 * time.time())
        metadata = {
            "id": str(uuid4()),
            "format": {"provider": "parquet", "options": {}},
            "schemaString": Schema.from_arrow(schema).to_json(),
            "partitionColumns": get_partition_columns(schema),
            "configuration": TABLE_PROPERTIES,
            "createdTime": now_ms,
        }
        actions: list[Action] = [{"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}, {"metaData": metadata}]
        for file in files:
            statistics = orjson.dumps({"numRecords": file.row_count}).decode()
            actions.append({"add": _describe_file(file) | {"modificationTime": now_ms, "stats": statistics}})
        self.truncate_log(0)
        self._write_commit(0, "CREATE TABLE", actions)

    def _write_commit(self, version: int, operation: str, actions: Sequence[Action]) -> None:
        commit_info = {"timestamp": int(1000 * time.time()), "operation": operation, "operationParameters": {}}
        lines = [orjson.dumps(action) for action in ({"commitInfo": commit_info}, *actions)]
        self.store.write_file(f"{self.name}/{_format_commit_path(version)}", b"\n".join(lines))


def _describe_file(file: LoggedFile) -> Action:
    partition_values = {"day": file.day.isoformat()} if file.day else {}
    return {"path": file.path, "size": file.size_bytes, "partitionValues": partition_values, "dataChange": True}


def _replay_actions(actions: Iterable[Action]) -> Snapshot:
    metadata: Action = {}
    additions: dict[str, Action] = {}
    for action in actions:
        metadata = action.get("metaData") or metadata
        if addition := action.get("add"):
            additions[unquote(addition["path"])] = addition
        elif removal := action.get("remove"):
            additions.pop(unquote(removal["path"]), None)
    return Snapshot(
        table_id=metadata["id"],
        columns=[field["name"] for field in orjson.loads(metadata["schemaString"])["fields"]],
        properties=dict(metadata.get("configuration") or {}),
        files=[
            LoggedFile(path, addition["size"], orjson.loads(addition.get("stats") or "{}").get("numRecords"))
            for path, addition in additions.items()
        ],
    )
