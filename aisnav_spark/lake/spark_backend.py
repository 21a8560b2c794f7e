"""The back end for URLs that Arrow cannot open: Spark and delta-spark do all the reading and writing."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date
from typing import Literal

import pyarrow as pa
from delta import DeltaTable
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from aisnav_spark.core.errors import UserError
from aisnav_spark.lake import spark_io
from aisnav_spark.lake.backend import COMPARISONS, Condition
from aisnav_spark.lake.file_store import FileStore
from aisnav_spark.lake.hadoop_file_store import HadoopFileStore
from aisnav_spark.lake.lease import Lease
from aisnav_spark.lake.scans import TableScan
from aisnav_spark.spark.frames import stream_to_driver, to_frame
from aisnav_spark.spark.hadoop import JAVA_ERRORS, HadoopFileSystem, extract_java_cause
from aisnav_spark.spark.session import estimate_size_bytes, get_session, move_to_session
from aisnav_spark.spark.streams import TaskStream, split_outputs

_IGNORE_MISSING_FILES = "spark.sql.files.ignoreMissingFiles"


def _format_day_predicate(days: Collection[date]) -> str:
    return f"day IN ({', '.join(repr(day.isoformat()) for day in sorted(days))})" if days else "1 = 0"


class SparkBackend:
    def __init__(self, url: str) -> None:
        self.location = url
        self._spark = get_session(urls=[url])
        self._hadoop = HadoopFileSystem(self._spark)
        self.store: FileStore = HadoopFileStore(self._hadoop, url)

    def create_lock(self, name: str) -> Lease:
        return Lease(self._hadoop, self.location, name)

    def list_operations(self, name: str, count: int) -> dict[int, str]:
        return {commit["version"]: commit["operation"] for commit in self._open_table(name).history(count).collect()}

    def list_names(self, directory: str = "") -> list[str]:
        try:
            return [entry.name for entry in self._hadoop.list_directory(f"{self.location}/{directory}")]
        except JAVA_ERRORS as error:
            cause = extract_java_cause(error)
            raise UserError(f"Cannot open {self.location}: {cause}. Check the URL and Spark's settings.") from error

    def get_latest_version(self, name: str) -> int | None:
        return self._hadoop.get_delta_version(f"{self.location}/{name}")

    def _read_filtered(
        self, name: str, version: int | None, where: Sequence[Condition] = (), schema: pa.Schema | None = None
    ) -> DataFrame:
        rows = spark_io.read_delta(self._spark, f"{self.location}/{name}", version, schema)
        for column, comparison, value in where:
            if comparison == "in":
                values = (
                    to_frame(self._spark, pa.table({column: value})) if len(value) else rows.select(column).limit(0)
                )
                rows = rows.join(F.broadcast(values), column, "left_semi")
            else:
                operands = (F.isnull(column), True) if value is None else (F.col(column), F.lit(value))
                rows = rows.where(COMPARISONS[comparison](*operands))
        return rows

    def scan_table(self, name: str, version: int, schema: pa.Schema, where: Sequence[Condition]) -> Iterator[pa.Table]:
        return stream_to_driver(self._read_filtered(name, version, where, schema), schema)

    def count_rows(self, name: str, version: int, where: Sequence[Condition]) -> int:
        return self._read_filtered(name, version, where).count()

    def count_rows_by_day(self, name: str, version: int) -> dict[date, int]:
        return {row[0]: row[1] for row in self._read_filtered(name, version).groupBy("day").count().collect()}

    def write_table(self, name: str, rows: pa.Table, mode: Literal["append", "overwrite"]) -> None:
        spark_io.write_delta(to_frame(self._spark, rows).coalesce(1), f"{self.location}/{name}", rows.schema, mode)

    def read_frame(self, spark: SparkSession, name: str, version: int, schema: pa.Schema) -> DataFrame:
        """The version is resolved in aisnav's own session, where Delta allows time travel beyond seven days."""
        return move_to_session(self._read_filtered(name, version, schema=schema), spark)

    def open_scan(
        self, spark: SparkSession, name: str, version: int, schema: pa.Schema, days: Collection[date] | None
    ) -> TableScan:
        frame = self.read_frame(spark, name, version, schema)
        if days is not None:
            frame = frame.where(_format_day_predicate(days))
        return TableScan(spark, schema, frame, estimate_size_bytes(frame))

    def write_stream(
        self,
        outputs: TaskStream[Mapping[str, pa.Table]],
        schemas: Mapping[str, pa.Schema],
        days: Collection[date] | None,
    ) -> None:
        options = {} if days is None else {"replaceWhere": _format_day_predicate(days)}
        with split_outputs(outputs, schemas) as streams:
            for name, schema in schemas.items():
                rows = streams[name].to_frame(schema)
                spark_io.write_delta(rows, f"{self.location}/{name}", schema, "overwrite", **options)

    def merge_changes(self, name: str, schema: pa.Schema, changes: DataFrame, keys: Sequence[str]) -> None:
        values: dict = {column: F.col(f"change.new.{column}") for column in schema.names}
        (
            DeltaTable.forPath(changes.sparkSession, f"{self.location}/{name}")
            .alias("stored")
            .merge(changes.alias("change"), " AND ".join(f"stored.{key} = change.{key}" for key in keys))
            .whenMatchedDelete("change.new IS NULL")
            .whenMatchedUpdate(set=values)
            .whenNotMatchedInsert(values=values)
            .execute()
        )

    def replace_where(self, name: str, schema: pa.Schema, condition: Column | None, new_rows: DataFrame) -> None:
        """`new_rows` can be evaluated after the deletion, since `read_frame` reads a fixed version."""
        if condition is not None:
            self._open_table(name).delete(condition)
        spark_io.write_delta(new_rows, f"{self.location}/{name}", schema, "append")

    def _open_table(self, name: str) -> DeltaTable:
        return DeltaTable.forPath(self._spark, f"{self.location}/{name}")

    def restore_table(self, name: str, version: int) -> None:
        if set(self._read_filtered(name, None).inputFiles()) != set(self._read_filtered(name, version).inputFiles()):
            self._spark.conf.set(_IGNORE_MISSING_FILES, "true")
            try:
                self._open_table(name).restoreToVersion(version)
            finally:
                self._spark.conf.set(_IGNORE_MISSING_FILES, "false")

    def compact_table(self, name: str) -> None:
        """delta-spark writes a checkpoint at every tenth commit."""
        self._open_table(name).optimize().executeCompaction()
