"""Which directories of a lake are aisnav's tables.

A table is aisnav's if a run lists it, or if a job reserved its empty directory with a marker file before writing to it.
"""

from collections.abc import Collection
from contextlib import suppress

from aisnav_spark.core.errors import UserError
from aisnav_spark.lake.backend import METADATA_DIRECTORY, TABLE_PROPERTIES, TableBackend
from aisnav_spark.lake.cleanup import select_table_files
from aisnav_spark.lake.schemas import ALL_SCHEMAS, LIVE_TABLES, TABLES
from aisnav_spark.lake.table_log import LOG_DIRECTORY, DamagedLogError, TableLog

_RESERVATIONS_DIRECTORY = f"{METADATA_DIRECTORY}/reserved"


class ForeignDirectoryError(UserError):
    def __init__(self, location: str, name: str) -> None:
        super().__init__(
            f"{location}/{name} holds files that aisnav did not write, and the lake needs that name for a table. "
            "Move or rename the directory."
        )


def _is_foreign_table(log: TableLog) -> bool:
    """Whether the directory holds a readable Delta table with neither aisnav's properties nor its columns."""
    if log.latest_version is not None:
        with suppress(DamagedLogError):
            snapshot = log.read_snapshot(log.latest_version)
            has_properties = TABLE_PROPERTIES.items() <= snapshot.properties.items()
            return not has_properties and snapshot.columns != ALL_SCHEMAS[log.name].names
    return False


def check_table_owner(backend: TableBackend, log: TableLog) -> None:
    """Raise `UserError` if another Delta table has replaced aisnav's."""
    if _is_foreign_table(log):
        raise ForeignDirectoryError(backend.location, log.name)


def reserve_directory(backend: TableBackend, name: str) -> None:
    """Record that a job begins to create the table `name`, or raise `UserError` if its directory has files."""
    if backend.store.list_files(name):
        raise ForeignDirectoryError(backend.location, name)
    backend.store.write_file(f"{_RESERVATIONS_DIRECTORY}/{name}")


def check_table_directories(backend: TableBackend, committed_names: Collection[str]) -> None:
    """Raise `UserError` if a directory that aisnav did not create has the name of a table that it may create."""
    reserved_names = backend.list_names(_RESERVATIONS_DIRECTORY)
    uncommitted_names = (TABLES | LIVE_TABLES).keys() - set(committed_names)
    for name in sorted(uncommitted_names.intersection(backend.list_names())):
        log = TableLog(backend.store, name)
        has_files = any(not path.startswith(LOG_DIRECTORY) for path in log.entries) or bool(log.commit_paths)
        # `watch` begins each live table with an empty commit, outside any run.
        is_reserved = bool(log.commit_paths) if name in LIVE_TABLES else name in reserved_names
        if has_files and not is_reserved:
            raise ForeignDirectoryError(backend.location, name)
        check_table_owner(backend, log)


def remove_uncommitted_tables(backend: TableBackend, committed_names: Collection[str]) -> bool:
    """Delete aisnav's files of the tables that an unfinished job reserved. True if there was such a table."""
    names = TABLES.keys() & set(backend.list_names(_RESERVATIONS_DIRECTORY)).difference(committed_names)
    for name in names:
        log = TableLog(backend.store, name)
        if not _is_foreign_table(log):
            log.remove_files(select_table_files(log, TABLES[name], log.entries))
            log.truncate_log(0)
            backend.store.remove_empty_directories(name)
        backend.store.remove_files([f"{_RESERVATIONS_DIRECTORY}/{name}"])
    return bool(names)
