"""Running Arrow kernels on DataFrames."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from aisnav_spark.core.blocks import deserialise_tables, serialise_table
from aisnav_spark.geo.sphere import EARTH_RADIUS_M

BatchKernel = Callable[[Iterator[pa.RecordBatch]], Iterable[pa.Table]]
_OUTPUT_BATCH_ROWS = 65_536
PAYLOAD_SCHEMA = pa.schema({"payload": pa.binary()})


def to_frame(spark: SparkSession, table: pa.Table) -> DataFrame:
    return spark.createDataFrame(table, from_arrow_schema(table.schema))


def read_parquet_files(spark: SparkSession, table_url: str, file_urls: Sequence[str], schema: pa.Schema) -> DataFrame:
    """Read some of a table's files as plain Parquet. Partition values come from their paths under `table_url`."""
    reader = spark.read.schema(from_arrow_schema(schema)).option("__globPaths__", "false")
    if file_urls:
        reader = reader.option("basePath", table_url)
    return reader.parquet(*file_urls).select(schema.names)


def map_batches(frame: DataFrame, kernel: BatchKernel, schema: pa.Schema) -> DataFrame:
    """Run `kernel` on each partition's batches, and cast its tables to `schema`."""

    def run_kernel(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for table in kernel(iter(batches)):
            yield from table.select(schema.names).cast(schema).to_batches(_OUTPUT_BATCH_ROWS)

    return frame.mapInArrow(run_kernel, from_arrow_schema(schema))


def deserialise_payloads(frame: DataFrame, schema: pa.Schema) -> DataFrame:
    """Return the rows of the tables that are serialised in the column `payload`."""

    def deserialise_batches(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
        return (deserialise_tables(batch["payload"]) for batch in batches)

    return map_batches(frame.select("payload"), deserialise_batches, schema)


def stream_to_driver(frame: DataFrame, schema: pa.Schema) -> Iterator[pa.Table]:
    """Yield the rows of `frame` on the driver, which holds one partition at a time."""

    def serialise_batches(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
        for batch in batches:
            yield pa.table([[serialise_table(pa.Table.from_batches([batch]))]], schema=PAYLOAD_SCHEMA)

    for row in map_batches(frame.select(schema.names), serialise_batches, PAYLOAD_SCHEMA).toLocalIterator():
        yield deserialise_tables(pa.array([bytes(row["payload"])])).cast(schema)


def compute_distance_m(lon_a: Column, lat_a: Column, lon_b: Column, lat_b: Column) -> Column:
    """Return the great-circle distance, by the haversine formula."""
    lat_sine = F.sin(F.radians(lat_b - lat_a) / 2)
    lon_sine = F.sin(F.radians(lon_b - lon_a) / 2)
    haversine = lat_sine * lat_sine + F.cos(F.radians(lat_a)) * F.cos(F.radians(lat_b)) * lon_sine * lon_sine
    return 2 * EARTH_RADIUS_M * F.asin(F.sqrt(F.when(haversine > 1, 1.0).otherwise(haversine)))
