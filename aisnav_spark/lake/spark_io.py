"""Delta tables as DataFrames."""

from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_type

from aisnav_spark.lake.backend import TABLE_PROPERTIES, get_partition_columns


def read_delta(spark: SparkSession, url: str, version: int | None, schema: pa.Schema | None = None) -> DataFrame:
    """Read a version of a table, with nulls for the columns of `schema` that it lacks."""
    rows = spark.read.format("delta").options(**({} if version is None else {"versionAsOf": version})).load(url)
    stored_columns = rows.columns
    added_fields = [field for field in schema or () if field.name not in stored_columns]
    return rows.withColumns({field.name: F.lit(None).cast(from_arrow_type(field.type)) for field in added_fields})


def write_delta(rows: DataFrame, url: str, schema: pa.Schema, mode: str, **options: str) -> None:
    writer = rows.select(*schema.names).write.format("delta").partitionBy(get_partition_columns(schema))
    writer.mode(mode).options(mergeSchema=True, **TABLE_PROPERTIES, **options).save(url)


def find_changes(old_rows: DataFrame, new_rows: DataFrame, keys: Sequence[str]) -> DataFrame:
    """Return the `keys` of each row that differs, with the new row, or null, as the struct `new`.

    Whole rows are compared, since Spark's hashes skip nulls and empty arrays: (x, null) and (null, x) have one hash.
    """
    row = F.struct(*new_rows.columns)
    joined = old_rows.select(*keys, row.alias("old")).join(new_rows.select(*keys, row.alias("new")), list(keys), "full")
    return joined.where(~F.col("old").eqNullSafe(F.col("new"))).select(*keys, "new")
