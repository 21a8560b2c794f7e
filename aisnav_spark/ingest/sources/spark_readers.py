"""Task output for the sources that Arrow cannot open. Spark reads them, and the kernels in `tasks` parse the rows."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import Column, DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, GeographyType, GeometryType, MapType, StructType

from aisnav_spark.ingest.formats.archive import read_container_split
from aisnav_spark.ingest.formats.lines import TRUNCATED_LINE_BYTES
from aisnav_spark.ingest.sources.source import Source
from aisnav_spark.ingest.sources.storage import InputStorage
from aisnav_spark.ingest.task_output import TASK_OUTPUT_SCHEMA
from aisnav_spark.ingest.tasks import (
    SplitReader,
    infer_table_layout,
    make_typed_reader,
    read_splits,
    read_text_split,
)
from aisnav_spark.spark.frames import map_batches, to_frame
from aisnav_spark.spark.session import clone_session, get_max_unsplit_bytes

_UNSPLIT_BYTES = 2**44  # above MAX_FILE_BYTES, so that Spark gives each file whole to one task
_UNSPLIT_FILE_SETTINGS = {
    "spark.sql.files.maxPartitionBytes": str(_UNSPLIT_BYTES),
    "spark.sql.files.openCostInBytes": str(_UNSPLIT_BYTES),
}


class ReaderInput(NamedTuple):
    """Rows, and the kernel that parses one split of them."""

    rows: DataFrame
    read_split: SplitReader


class _LeafColumn(NamedTuple):
    name: str  # the path through nested structs, joined by dots
    column: Column


def build_task_output(
    storage: InputStorage, sources: Sequence[Source], parquet_schema: pa.Schema | None, bucket_count: int
) -> DataFrame:
    """Plan one scan of `sources`: text files, containers, Parquet files of one schema, or a single table."""
    rows, read_split = _open_sources(storage, sources, parquet_schema)
    sources_by_hash = storage.spark.sparkContext.broadcast(_index_by_uri_hash(storage.spark, sources))
    return map_batches(
        rows, lambda batches: read_splits(batches, sources_by_hash.value, bucket_count, read_split), TASK_OUTPUT_SCHEMA
    )


def _index_by_uri_hash(spark: SparkSession, sources: Sequence[Source]) -> dict[int, Source]:
    """Hash each URI as the readers do. The hash is cheaper than the URI to pass to Python with every line."""
    uris = to_frame(spark, pa.table({"uri": [source.uri for source in sources]}))
    hashes_by_uri = {row[0]: row[1] for row in uris.select("uri", F.xxhash64("uri")).collect()}
    return {hashes_by_uri[source.uri]: source for source in sources}


def _get_line_columns() -> tuple[Column, Column]:
    """Return `line` and `length` for `read_text_split`, from the column `value`."""
    line = F.col("value").cast("binary")
    return F.substring(line, 1, TRUNCATED_LINE_BYTES).alias("line"), F.length(line).alias("length")


def _select_typed_rows(
    table: DataFrame,
    source: Source,
    uri_hash: Column,
    row_number: Column,
    parquet_schema: pa.Schema | None = None,
) -> ReaderInput:
    """Select the AIS fields of `table` under their standard names. Raise `InvalidFileError` if one is missing."""
    leaves = list(iter_leaf_columns(table.schema))
    header = [leaf.name for leaf in leaves]
    layout = infer_table_layout(header, source)
    # Spark reads Parquet's nanosecond times as integers.
    nanosecond_types = {
        field.name: field.type for field in parquet_schema or () if getattr(field.type, "unit", "") == "ns"
    }
    cast_types = {
        name: nanosecond_types[header[index]]
        for name, index in layout.columns.items()
        if header[index] in nanosecond_types
    }
    rows = table.select(
        *(leaves[index].column.alias(name) for name, index in layout.columns.items()),
        uri_hash.cast("long").alias("uri_hash"),
        F.lit(0).alias("start_byte"),
        row_number.cast("long").alias("line"),
    )
    return ReaderInput(rows, make_typed_reader(layout, cast_types))


def _open_sources(storage: InputStorage, sources: Sequence[Source], parquet_schema: pa.Schema | None) -> ReaderInput:
    spark = storage.spark
    source = sources[0]
    urls = [source.url for source in sources]
    uri_hash = F.xxhash64("_metadata.file_path").alias("uri_hash")
    start_byte = F.col("_metadata.file_block_start").alias("start_byte")
    match source.source_type:
        case "text":
            is_last_split = start_byte + F.col("_metadata.file_block_length") >= F.col("_metadata.file_size")
            is_splittable = all(source.is_splittable for source in sources)
            session = spark if is_splittable else clone_session(spark, _UNSPLIT_FILE_SETTINGS)
            lines = _make_file_reader(session).text(urls)
            rows = lines.select(uri_hash, start_byte, is_last_split.alias("is_last_split"), *_get_line_columns())
            return ReaderInput(rows, read_text_split)
        case "container":
            may_be_split = max(source.size_bytes for source in sources) > get_max_unsplit_bytes(spark)
            session = clone_session(spark, _UNSPLIT_FILE_SETTINGS) if may_be_split else spark
            lines = _make_file_reader(session).text(urls, lineSep="\n")
            rows = lines.select(uri_hash, start_byte, F.col("value").cast("binary").alias("line"))
            return ReaderInput(rows, read_container_split)
        case "parquet":
            table = _make_file_reader(spark).parquet(*urls)
            row_number = F.col("_metadata.row_index") + 1
            return _select_typed_rows(table, source, uri_hash, row_number, parquet_schema)
        case "delta" | "frame":
            table = storage.frames[source.url] if source.source_type == "frame" else _read_delta_rows(spark, source)
            return _select_typed_rows(table, source, uri_hash=F.xxhash64(F.lit(source.uri)), row_number=F.lit(None))


def _make_file_reader(spark: SparkSession) -> DataFrameReader:
    """Return a reader that expands no globs, since a listed path may contain brackets, and infers no partitions."""
    return spark.read.option("__globPaths__", "false").option("recursiveFileLookup", "true")


def _read_delta_rows(spark: SparkSession, source: Source) -> DataFrame:
    table = spark.read.format("delta").option("versionAsOf", source.delta_version).load(source.url)
    if source.new_files is None:
        return table
    return table.where(F.col("_metadata.file_name").isin([PurePosixPath(path).name for path in source.new_files]))


def iter_leaf_columns(struct: StructType, parent_path: tuple[str, ...] = ()) -> Iterator[_LeafColumn]:
    """Flatten nested structs, convert geometries to WKB, and omit arrays and maps."""
    for field in struct:
        path = (*parent_path, field.name)
        column = F.col(".".join("`" + name.replace("`", "``") + "`" for name in path))
        if isinstance(field.dataType, StructType):
            yield from iter_leaf_columns(field.dataType, path)
        elif isinstance(field.dataType, GeometryType | GeographyType):
            yield _LeafColumn(".".join(path), F.st_asbinary(column))
        elif not isinstance(field.dataType, ArrayType | MapType):
            yield _LeafColumn(".".join(path), column)
