"""The back end for local disk and S3: Arrow reads and writes the Parquet files, and `deltalake` commits them.

Small tables need no JVM. Large ones are read and written by Spark's Python workers.
"""

import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import date
from functools import partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Literal
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.fs
from deltalake import DeltaTable, Schema, write_deltalake
from deltalake.transaction import AddAction, RemoveAction, create_table_with_add_actions

from aisnav_spark.core.blocks import MAX_BUCKETS, hash_vessel_ids
from aisnav_spark.core.errors import UserError, summarise_error
from aisnav_spark.core.locations import to_hadoop_url
from aisnav_spark.lake.backend import COMPARISONS, TABLE_PROPERTIES, Condition, Lock, get_partition_columns
from aisnav_spark.lake.data_files import (
    SCAN_OPTIONS,
    WRITTEN_FILES_SCHEMA,
    DataFile,
    is_wide_column,
    parse_bucket,
    write_data_files,
)
from aisnav_spark.lake.file_store import ArrowFileStore, FileStore
from aisnav_spark.lake.local_lock import LocalLock
from aisnav_spark.spark.arrow_storage import LOCAL_STORAGE, ArrowStorage

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame, SparkSession

    from aisnav_spark.lake.scans import TableScan
    from aisnav_spark.spark.streams import TaskStream

_SCAN_BATCH_ROWS = 2**15  # bounds the memory of rows with geometry
_ENCODED_BATCH_ROWS = 2**19  # usually a whole row group, whose dictionaries are then decoded once
_SCALAR_BYTES = 8
_COMMIT_FILE = re.compile(r"(\d{20})\.json")


def _to_expression(where: Sequence[Condition]) -> pc.Expression | None:
    def to_predicate(column: str, comparison: str, value: object) -> pc.Expression:
        field = pc.field(column)
        if comparison == "in":
            return field.isin(value) if len(value) else pc.scalar(False)  # type: ignore[arg-type]
        if value is None:
            return COMPARISONS[comparison](field.is_null(), True)
        return COMPARISONS[comparison](field, value)

    return reduce(pc.Expression.__and__, (to_predicate(*condition) for condition in where)) if where else None


def _find_allowed_values(where: Sequence[Condition], column: str) -> pa.Array | None:
    """Return the values that the first `in` or `==` condition on `column` allows, or None if it has none."""
    for name, comparison, value in where:
        if name == column and comparison in ("in", "==") and value is not None:
            return pa.array(value if comparison == "in" else [value])
    return None


def _format_day_range(where: Sequence[Condition]) -> str | None:
    days = _find_allowed_values(where, "day")
    return f"day >= '{pc.min(days)}' AND day <= '{pc.max(days)}'" if days else None


def _drop_other_buckets(
    files: Iterable[pyarrow.dataset.FileFragment], where: Sequence[Condition]
) -> list[pyarrow.dataset.FileFragment]:
    """Statistics cannot exclude a file by vessel, since a bucket has IDs from the whole range."""
    vessel_ids = _find_allowed_values(where, "vessel_id")
    if vessel_ids is None or len(vessel_ids) >= MAX_BUCKETS:
        return list(files)
    hashes = hash_vessel_ids(pa.table({"vessel_id": vessel_ids.cast(pa.string()).drop_null()}))
    buckets = [(file, parse_bucket(file.path)) for file in files]
    return [file for file, bucket in buckets if bucket.number in hashes % bucket.total]


class ArrowBackend:
    def __init__(self, location: str, storage: ArrowStorage, create_lock: Callable[[str], Lock]) -> None:
        self.location = location
        self._url = to_hadoop_url(location)
        self._path = storage.to_path(self._url)
        self._storage = storage
        self._file_system = storage.file_system
        self._create_lock = create_lock
        self.store: FileStore = ArrowFileStore(storage.file_system, self._path)

    @classmethod
    def from_path(cls, path: Path) -> ArrowBackend:
        if set(str(path)) & set("[]|"):
            raise UserError(f"Delta readers cannot open {path}. Give --lake a path without [, ] or |.")
        return cls(str(path), LOCAL_STORAGE, partial(LocalLock, path))

    def create_lock(self, name: str) -> Lock:
        return self._create_lock(name)

    def list_names(self, directory: str = "") -> list[str]:
        try:
            if not directory and (root := self._file_system.get_file_info(self._path)).is_file:
                return [root.base_name]
            selector = pyarrow.fs.FileSelector(f"{self._path}/{directory}".rstrip("/"), allow_not_found=True)
            return [entry.base_name for entry in self._file_system.get_file_info(selector)]
        except NotADirectoryError:
            return []
        except OSError as error:
            cause = summarise_error(error).rstrip(".")
            raise UserError(f"Cannot open {self.location}: {cause}. Check the location and your access.") from error

    def _get_uri(self, name: str) -> str:
        return self._storage.to_delta_uri(f"{self._url}/{name}")

    def _open_table(self, name: str, version: int | None = None) -> DeltaTable:
        return DeltaTable(self._get_uri(name), version, self._storage.delta_options)

    def list_operations(self, name: str, count: int) -> dict[int, str]:
        return {commit["version"]: commit["operation"] for commit in self._open_table(name).history(count)}

    def get_latest_version(self, name: str) -> int | None:
        matches = map(_COMMIT_FILE.fullmatch, self.list_names(f"{name}/_delta_log"))
        return max((int(match[1]) for match in matches if match), default=None)

    def _open_dataset(
        self, name: str, version: int, where: Sequence[Condition], schema: Iterable[pa.Field] = ()
    ) -> pyarrow.dataset.Dataset:
        """Leave out the files of days that `where` excludes, since each file's statistics take time to convert."""
        file_system = pyarrow.fs.SubTreeFileSystem(f"{self._path}/{name}", self._file_system)
        table = self._open_table(name, version)
        encoded_names = [field.name for field in schema if pa.types.is_dictionary(field.type)]
        dataset = table.to_pyarrow_dataset(
            filesystem=file_system,
            parquet_read_options=pyarrow.dataset.ParquetReadOptions(dictionary_columns=encoded_names),
            file_pruning_predicate=_format_day_range(where),
        )
        files = _drop_other_buckets(dataset.get_fragments(), where)
        fields = {field.name: field for field in [*dataset.schema, *schema]}  # `schema` may add or encode some
        return pyarrow.dataset.FileSystemDataset(files, pa.schema(fields.values()), dataset.format, file_system)

    def scan_table(self, name: str, version: int, schema: pa.Schema, where: Sequence[Condition]) -> Iterator[pa.Table]:
        batches = self._open_dataset(name, version, where, schema).to_batches(
            schema.names,
            _to_expression(where),
            batch_size=_ENCODED_BATCH_ROWS if any(map(pa.types.is_dictionary, schema.types)) else _SCAN_BATCH_ROWS,
            fragment_readahead=1,
            batch_readahead=1,
            fragment_scan_options=SCAN_OPTIONS,
        )
        return (pa.Table.from_batches([batch]).cast(schema) for batch in batches if len(batch))

    def _list_files(self, name: str, version: int | None, days: Collection[date] | None = None) -> list[DataFile]:
        actions = pa.table(self._open_table(name, version).get_add_actions(flatten=True))
        columns = {"path", "size_bytes", "num_records", "partition.day"}.intersection(actions.column_names)
        return [
            DataFile(
                file_system=self._file_system,
                path=f"{self._path}/{name}/{unquote(action['path'])}",
                size_bytes=action["size_bytes"],
                row_count=action["num_records"],
                day=action.get("partition.day"),
            )
            for action in actions.select(sorted(columns)).sort_by("path").to_pylist()
            if days is None or action["partition.day"] in days
        ]

    def count_rows(self, name: str, version: int, where: Sequence[Condition]) -> int:
        if where:
            return self._open_dataset(name, version, where).count_rows(_to_expression(where))
        return sum(file.row_count for file in self._list_files(name, version))

    def count_rows_by_day(self, name: str, version: int) -> dict[date, int]:
        row_counts: dict[date, int] = {}
        for file in self._list_files(name, version):
            if file.day:
                row_counts[file.day] = row_counts.get(file.day, 0) + file.row_count
        return row_counts

    def write_table(self, name: str, rows: pa.Table, mode: Literal["append", "overwrite"]) -> None:
        write_deltalake(
            self._get_uri(name),
            rows,
            mode=mode,
            schema_mode="merge" if mode == "overwrite" else None,
            partition_by=get_partition_columns(rows.schema),
            configuration=TABLE_PROPERTIES,
            storage_options=self._storage.delta_options,
        )

    def _read_files(self, spark: SparkSession, name: str, files: Sequence[DataFile], schema: pa.Schema) -> DataFrame:
        from aisnav_spark.spark.frames import read_parquet_files

        urls = [self._url + file.path.removeprefix(self._path) for file in files]
        return read_parquet_files(spark, f"{self._url}/{name}", urls, schema)

    def read_frame(self, spark: SparkSession, name: str, version: int, schema: pa.Schema) -> DataFrame:
        return self._read_files(spark, name, self._list_files(name, version), schema)

    def open_scan(
        self, spark: SparkSession, name: str, version: int, schema: pa.Schema, days: Collection[date] | None
    ) -> TableScan:
        from aisnav_spark.lake.scans import TableScan

        files = self._list_files(name, version, days)
        size_bytes = sum(file.size_bytes for file in files)
        if not any(map(is_wide_column, schema)):
            size_bytes = min(size_bytes, _SCALAR_BYTES * len(schema) * sum(file.row_count for file in files))
        return TableScan(spark, schema, files, size_bytes)

    def _write_files(
        self, outputs: TaskStream[Mapping[str, pa.Table]], schemas: Mapping[str, pa.Schema]
    ) -> dict[str, list[AddAction]]:
        """Run the tasks. Spark returns the result of one attempt of each, so other attempts' files are never added."""
        write_files = partial(write_data_files, file_system=self._file_system, lake_path=self._path, schemas=schemas)
        actions: dict[str, list[AddAction]] = {name: [] for name in schemas}
        for file in outputs.map_partitions(write_files).collect_table(WRITTEN_FILES_SCHEMA).to_pylist():
            action = AddAction(
                path=file["path"],
                size=file["size_bytes"],
                partition_values={"day": file["day"].isoformat()} if file["day"] else {},
                modification_time=int(1000 * time.time()),
                data_change=True,
                stats=file["statistics"],
            )
            actions[file["table"]].append(action)
        return actions

    def _commit_files(
        self, name: str, schema: pa.Schema, added: Sequence[AddAction], removed: Sequence[DataFile]
    ) -> None:
        removals = [
            RemoveAction(
                path=file.path.removeprefix(f"{self._path}/{name}/"),
                data_change=True,
                deletion_timestamp=int(1000 * time.time()),
                size=file.size_bytes,
                partition_values={"day": file.day.isoformat()} if file.day else {},
            )
            for file in removed
        ]
        if added or removals:
            table = self._open_table(name)
            stored_columns = {field.name for field in table.schema().fields}
            if added_fields := [
                field for field in Schema.from_arrow(schema).fields if field.name not in stored_columns
            ]:
                table.alter.add_columns(added_fields)
            table.create_write_transaction([*added, *removals], "append", schema, get_partition_columns(schema))

    def write_stream(
        self,
        outputs: TaskStream[Mapping[str, pa.Table]],
        schemas: Mapping[str, pa.Schema],
        days: Collection[date] | None,
    ) -> None:
        for name, added in self._write_files(outputs, schemas).items():
            if self.get_latest_version(name) is not None:
                self._commit_files(name, schemas[name], added, self._list_files(name, None, days))
                continue
            create_table_with_add_actions(
                self._get_uri(name),
                Schema.from_arrow(schemas[name]),
                added,
                partition_by=get_partition_columns(schemas[name]),
                configuration=TABLE_PROPERTIES,
                storage_options=self._storage.delta_options,
            )

    def _replace_files(self, name: str, schema: pa.Schema, files: Sequence[DataFile], rows: DataFrame) -> None:
        from aisnav_spark.spark.streams import stream_frame

        outputs: TaskStream[Mapping[str, pa.Table]] = stream_frame(rows).map_items(lambda table: {name: table})
        self._commit_files(name, schema, self._write_files(outputs, {name: schema})[name], files)

    def merge_changes(self, name: str, schema: pa.Schema, changes: DataFrame, keys: Sequence[str]) -> None:
        """Copy on write: only the files that hold a changed row are rewritten."""
        spark = changes.sparkSession
        files = self._list_files(name, None)
        stored_keys = self._read_files(spark, name, files, schema).select(*keys, "_metadata.file_name")
        try:
            located = changes.persist().select(*keys).join(stored_keys, list(keys), "left")
            changed_names = {row["file_name"] for row in located.select("file_name").distinct().collect()}
            if changed_names:
                changed_files = [file for file in files if file.name in changed_names]
                kept_rows = self._read_files(spark, name, changed_files, schema).join(changes, list(keys), "left_anti")
                rows = kept_rows.unionByName(changes.where("new IS NOT NULL").select("new.*"))
                self._replace_files(name, schema, changed_files, rows)
        finally:
            changes.unpersist()

    def replace_where(self, name: str, schema: pa.Schema, condition: Column | None, new_rows: DataFrame) -> None:
        spark = new_rows.sparkSession
        changed_files = []
        if condition is not None and (files := self._list_files(name, None)):
            matches = self._read_files(spark, name, files, schema).where(condition).select("_metadata.file_name")
            changed_names = {row["file_name"] for row in matches.distinct().collect()}
            if changed_files := [file for file in files if file.name in changed_names]:
                kept_rows = self._read_files(spark, name, changed_files, schema).where(~condition.eqNullSafe(True))
                new_rows = kept_rows.unionByName(new_rows)
        self._replace_files(name, schema, changed_files, new_rows)

    def restore_table(self, name: str, version: int) -> None:
        table = self._open_table(name)
        if set(table.file_uris()) != set(self._open_table(name, version).file_uris()):
            table.restore(version, ignore_missing_files=True)

    def compact_table(self, name: str) -> None:
        table = self._open_table(name)
        table.optimize.compact()
        table.create_checkpoint()
