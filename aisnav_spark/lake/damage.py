"""Finding the missing, truncated and corrupt files of a table, and taking them out of it.

The usual check compares one listing with the log. It decodes only suspect files: those that were modified after the
lake's last commit, and those that an earlier check marked. After a failed read, a deep check decodes all of them.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from itertools import accumulate

import pyarrow as pa
import pyarrow.parquet as pq

from aisnav_spark.core.errors import UserError
from aisnav_spark.lake.cleanup import select_table_files
from aisnav_spark.lake.table_log import DamagedLogError, LoggedFile, TableLog

# Nothing upstream records which files were loaded with which options, or which versions belong together.
IRREPLACEABLE_TABLES = ("files", "runs")
_MAX_MODIFIED_BYTES = 2**28  # decoded by the usual check: every file of a copied lake looks modified


@dataclass(frozen=True)
class Damage:
    reason: str
    files: Sequence[LoggedFile] = ()  # empty if the log itself is damaged


class DamagedTableError(UserError):
    def __init__(self, location: str, reasons_by_table: Mapping[str, str]) -> None:
        super().__init__(f"{location}: {describe_damaged_tables(reasons_by_table)}")


def describe_damaged_tables(reasons_by_table: Mapping[str, str]) -> str:
    """Name each table, its damage, and the remedy."""
    sentences = [f"The table {name} is damaged: {reason}." for name, reason in reasons_by_table.items()]
    if names := [name for name in IRREPLACEABLE_TABLES if name in reasons_by_table]:
        remedy = (
            f"`aisnav run` cannot rebuild {' or '.join(names)}. Restore the lake from a backup, "
            "or load the inputs, or this lake's directory positions, into a new lake."
        )
    else:
        remedy = "Rebuild with `aisnav run`."
    return " ".join([*sentences, remedy])


def count_readable_rows(log: TableLog, path: str) -> int | None:
    """Decode a data file, and return None if it is corrupt. An error of the storage is raised, and is no damage."""
    content = pa.BufferReader(log.read_file(path))
    try:
        return sum(map(len, pq.ParquetFile(content, page_checksum_verification=True).iter_batches()))
    except pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError, UnicodeDecodeError:
        return None


def find_table_damage(
    log: TableLog,
    version: int,
    *,
    row_count: int | None,
    commit_time_s: float,
    marked_names: Collection[str],
    is_deep: bool,
) -> Damage | None:
    """Check a version of a table.

    Args:
        log: The table.
        version: The version to check.
        row_count: What `runs` records for it, if anything. A log that lost whole lines still parses.
        commit_time_s: A file that was modified later is suspect.
        marked_names: The names of other suspect files.
        is_deep: Whether every file is suspect.
    """
    try:
        snapshot = log.read_snapshot(version)
    except DamagedLogError as error:
        return Damage(str(error))
    if row_count is not None and snapshot.row_count not in (row_count, None):
        return Damage(f"its log lists {snapshot.row_count:,} rows, and the last run stored {row_count:,}")

    modified_paths = set(_select_modified_paths(log, snapshot.files, commit_time_s))
    reasons = {}
    for file in snapshot.files:
        is_suspect = is_deep or file.path in modified_paths or file.name in marked_names
        if not (entry := log.entries.get(file.path)):
            reasons[file] = "is missing"
        elif entry.size_bytes != file.size_bytes:
            reasons[file] = f"has {entry.size_bytes:,} bytes instead of {file.size_bytes:,}"
        elif is_suspect and not _is_intact(log, file):
            reasons[file] = "is corrupt"
    if not reasons:
        return None
    first_file, *other_files = reasons
    others = f", and {len(other_files):,} more of its files cannot be read" if other_files else ""
    return Damage(f"{first_file.path} {reasons[first_file]}{others}", list(reasons))


def _is_intact(log: TableLog, file: LoggedFile) -> bool:
    row_count = count_readable_rows(log, file.path)
    return row_count is not None and file.row_count in (row_count, None)


def _select_modified_paths(log: TableLog, files: Sequence[LoggedFile], commit_time_s: float) -> Iterator[str]:
    entries = [log.entries[file.path] for file in files if file.path in log.entries]
    total_bytes = 0
    for entry in sorted(entries, key=lambda entry: entry.modified_s, reverse=True):
        total_bytes += entry.size_bytes
        if entry.modified_s <= commit_time_s or total_bytes > _MAX_MODIFIED_BYTES:
            return
        yield entry.name


def find_recoverable_files(
    log: TableLog, schema: pa.Schema, version: int, row_counts: Mapping[date | None, int] | None
) -> list[LoggedFile]:
    """Return the readable data files of `version` of a table whose log is damaged.

    If only a checkpoint is damaged, the commits list them. Otherwise the directory also holds superseded files, so a
    partition's newest files are taken if they have exactly its number of rows, and none if they do not.

    Args:
        log: The table.
        schema: Its columns.
        version: The committed version.
        row_counts: The committed rows by day, or under None without partitions. None takes every readable file.
    """
    with suppress(DamagedLogError):
        snapshot = log.read_snapshot(version, use_checkpoints=False)
        if row_counts is None or snapshot.row_count == sum(row_counts.values()):
            return [file for file in snapshot.files if file.path in log.entries and _is_intact(log, file)]

    files_by_day = defaultdict(list)
    paths = select_table_files(log, schema, log.entries)
    for path in sorted(paths, key=lambda path: log.entries[path].modified_s, reverse=True):
        if row_count := count_readable_rows(log, path):
            file = LoggedFile(path, log.entries[path].size_bytes, row_count)
            files_by_day[file.day].append(file)
    recoverable_files = []
    for day, files in files_by_day.items():
        totals = list(accumulate(file.row_count or 0 for file in files))
        if row_counts is None:
            recoverable_files += files
        elif row_counts.get(day) in totals:
            recoverable_files += files[: totals.index(row_counts[day]) + 1]
    return recoverable_files
