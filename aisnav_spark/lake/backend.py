"""The interface of a lake's storage back end, and the properties of every table."""

import operator
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any, Literal, Protocol

import pyarrow as pa

from aisnav_spark.lake.file_store import FileStore

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame, SparkSession

    from aisnav_spark.lake.scans import TableScan
    from aisnav_spark.spark.streams import TaskStream

# A column, a comparison and a value. Several must all hold. `==` and `!=` take None for null.
Condition = tuple[str, Literal["==", "!=", "<", ">=", "in"], Any]
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">=": operator.ge,
}
METADATA_DIRECTORY = "_aisnav"
HAS_RUNS_FILE = "has-runs"  # touched there at each commit; tells a lake that has lost `runs` from a killed first job's
# Delta's own clean-up could erase the last finished version while a killed job is ahead of it.
TABLE_PROPERTIES = {"delta.enableExpiredLogCleanup": "false"}


def get_partition_columns(schema: pa.Schema) -> list[str]:
    return [name for name in schema.names if name == "day"]


class Lock(Protocol):
    is_held: bool

    def acquire(self, timeout_s: float = 0) -> None:
        """Raise `UserError` if the lock is still busy after `timeout_s`, or at once if it cannot be written."""

    def check_held(self) -> None:
        """Raise `RuntimeError` if the lock has been lost."""

    def release(self) -> None: ...


class TableBackend(Protocol):
    """`name` is a table's name, and other paths are relative to `location`.

    A column of `schema` that the stored table lacks is read as null, and a write adds it.
    """

    location: str
    store: FileStore

    def create_lock(self, name: str) -> Lock: ...

    def list_names(self, directory: str = "") -> list[str]: ...

    def list_operations(self, name: str, count: int) -> dict[int, str]:
        """Return the operation of each of the latest `count` commits, by version."""

    def get_latest_version(self, name: str) -> int | None: ...

    def scan_table(
        self, name: str, version: int, schema: pa.Schema, where: Sequence[Condition]
    ) -> Iterator[pa.Table]: ...

    def count_rows(self, name: str, version: int, where: Sequence[Condition]) -> int: ...

    def count_rows_by_day(self, name: str, version: int) -> dict[date, int]: ...

    def write_table(self, name: str, rows: pa.Table, mode: Literal["append", "overwrite"]) -> None: ...

    def read_frame(self, spark: SparkSession, name: str, version: int, schema: pa.Schema) -> DataFrame: ...

    def open_scan(
        self, spark: SparkSession, name: str, version: int, schema: pa.Schema, days: Collection[date] | None
    ) -> TableScan: ...

    def write_stream(
        self,
        outputs: TaskStream[Mapping[str, pa.Table]],
        schemas: Mapping[str, pa.Schema],
        days: Collection[date] | None,
    ) -> None:
        """Overwrite the tables in `schemas`, or only their partitions `days`, in one pass over `outputs`."""

    def merge_changes(self, name: str, schema: pa.Schema, changes: DataFrame, keys: Sequence[str]) -> None:
        """Apply `changes`, which have the `keys` and a struct `new`: the row to store, or null to delete it."""

    def replace_where(self, name: str, schema: pa.Schema, condition: Column | None, new_rows: DataFrame) -> None:
        """Delete the rows that meet `condition` from an existing table, and append `new_rows`."""

    def restore_table(self, name: str, version: int) -> None:
        """Make `version` the latest again, even if some of its files are missing."""

    def compact_table(self, name: str) -> None:
        """Merge small files, and see that the log has a recent checkpoint."""
