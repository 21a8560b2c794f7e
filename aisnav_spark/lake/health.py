"""What is known about the damage to a lake's tables, and the diagnosis of a failed read or job."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from aisnav_spark.core.errors import UserError, explain_full_disk, format_error_chain, summarise_error
from aisnav_spark.core.file_entry import FileEntry
from aisnav_spark.lake.backend import HAS_RUNS_FILE, METADATA_DIRECTORY, TableBackend
from aisnav_spark.lake.damage import Damage, DamagedTableError, find_table_damage
from aisnav_spark.lake.schemas import ALL_SCHEMAS, LIVE_TABLES, TABLES
from aisnav_spark.lake.table_log import TableLog

# Has an empty file for each corrupt data file that a check has found, so that later commands know of it.
_MARKER_DIRECTORY = f"{METADATA_DIRECTORY}/damaged"
_TABLE_OF_DATA_FILE = re.compile(r"/(\w+)/(?:day=[\d-]+/)?(?:bucket|part)-[\w.-]+\.parquet")
_CHECK_THREAD_COUNT = 4


class LakeHealth:
    """The results of checks, for one committed state of a lake."""

    def __init__(
        self,
        backend: TableBackend,
        get_version: Callable[[str], int | None],
        get_known_row_count: Callable[[str, int], int | None],
    ) -> None:
        self._backend = backend
        self._get_version = get_version
        self._get_known_row_count = get_known_row_count
        self._damage_by_table: dict[str, Damage | None] = {}

    def find_damage(self, names: Collection[str] = (*TABLES, *LIVE_TABLES), is_deep: bool = False) -> dict[str, Damage]:
        """Check the tables `names` by their listings, once each, or by decoding every file if `is_deep`."""
        if unchecked_names := [name for name in names if is_deep or name not in self._damage_by_table]:
            metadata_files = self._backend.store.list_files(METADATA_DIRECTORY)
            with ThreadPoolExecutor(_CHECK_THREAD_COUNT) as executor:
                results = executor.map(lambda name: self._check_table(name, metadata_files, is_deep), unchecked_names)
                self._damage_by_table.update(zip(unchecked_names, results, strict=True))
        return {name: damage for name in names if (damage := self._damage_by_table[name])}

    def _check_table(self, name: str, metadata_files: Mapping[str, FileEntry], is_deep: bool) -> Damage | None:
        if (version := self._get_version(name)) is None:
            return None
        log = TableLog(self._backend.store, name)
        last_commit = metadata_files.get(HAS_RUNS_FILE) if name in TABLES else None
        damage = find_table_damage(
            log,
            version,
            row_count=self._get_known_row_count(name, version),
            commit_time_s=last_commit.modified_s if last_commit else math.inf,
            marked_names={path.rpartition("/")[2] for path in metadata_files},
            is_deep=is_deep,
        )
        for file in damage.files if damage else ():
            if file.path in log.entries:
                with suppress(Exception):  # a reader may have no right to write
                    self._backend.store.write_file(f"{_MARKER_DIRECTORY}/{file.name}")
        return damage

    def clear_damage(self, name: str) -> None:
        """Record that the damaged files have been taken out of a table."""
        if damage := self._damage_by_table.pop(name, None):
            self._backend.store.remove_files([f"{_MARKER_DIRECTORY}/{file.name}" for file in damage.files])

    def _explain_read_error(self, names: Collection[str]) -> DamagedTableError | None:
        reasons = {name: damage.reason for name, damage in self.find_damage(names, is_deep=True).items()}
        return DamagedTableError(self._backend.location, reasons) if reasons else None

    @contextmanager
    def diagnose_read(self, name: str) -> Iterator[None]:
        """Name the table if the driver fails to read it, with `DamagedTableError` if the cause is damage."""
        try:
            yield
        except Exception as error:
            try:
                explanation = self.explain_failure(error, name)
            except OSError:
                explanation = None  # the storage fails, as it did for the read
            if explanation:
                raise explanation from error
            if isinstance(error, OSError):
                location = self._backend.location
                raise UserError(f"Cannot read the table {name} in {location}: {summarise_error(error)}") from error
            raise

    def explain_failure(self, error: BaseException, *suspect_names: str) -> UserError | None:
        """Return the error to report if the cause of `error` is a full disk, or damage to a table.

        The tables `suspect_names` are checked, and any with a data file that the message names.
        """
        if explanation := explain_full_disk(error, self._backend.location):
            return explanation
        if isinstance(error, UserError):
            return None
        named_tables = ALL_SCHEMAS.keys() & _TABLE_OF_DATA_FILE.findall(format_error_chain(error))
        return self._explain_read_error(sorted({*suspect_names, *named_tables}))
