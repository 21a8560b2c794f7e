"""The contract of `TableBackend`, on both back ends."""

import os
import time
from datetime import date
from pathlib import Path

import pyarrow as pa
import pytest
from pyspark.sql import functions as F

from aisnav_spark.core.arrow import encode_fields
from aisnav_spark.core.errors import UserError
from aisnav_spark.lake.arrow_backend import ArrowBackend
from aisnav_spark.lake.cleanup import vacuum_table
from aisnav_spark.lake.spark_backend import SparkBackend
from aisnav_spark.lake.spark_io import find_changes
from aisnav_spark.lake.table_log import TableLog
from aisnav_spark.spark.frames import to_frame
from aisnav_spark.spark.streams import stream_frame

FIRST_DAY = date(2024, 3, 1)
SECOND_DAY = date(2024, 3, 2)
SCHEMA = pa.schema({"id": pa.int64(), "name": pa.string(), "day": pa.date32()})


def make_rows(*rows):
    return pa.Table.from_pylist([dict(zip(SCHEMA.names, row, strict=True)) for row in rows], SCHEMA)


def read_ids(backend, version, *where):
    batches = backend.scan_table("rows", version, SCHEMA, where)
    return sorted(row_id for batch in batches for row_id in batch["id"].to_pylist())


@pytest.fixture(params=["arrow", "spark"])
def backend(request, spark, tmp_path):
    return ArrowBackend.from_path(tmp_path) if request.param == "arrow" else SparkBackend(f"file:{tmp_path}")


def test_versions_are_written_filtered_restored_and_maintained(backend, tmp_path):
    assert backend.get_latest_version("rows") is None
    backend.write_table("rows", make_rows((1, "a", FIRST_DAY), (2, None, SECOND_DAY)), "overwrite")
    backend.write_table("rows", make_rows((3, "c", SECOND_DAY)), "append")
    backend.write_table("rows", make_rows((4, "d", FIRST_DAY)), "overwrite")
    assert backend.get_latest_version("rows") == 2
    assert read_ids(backend, 2) == [4]
    assert read_ids(backend, 1, ("name", "==", None)) == [2]
    assert read_ids(backend, 1, ("id", "in", pa.array([1, 3])), ("day", ">=", SECOND_DAY)) == [3]
    assert read_ids(backend, 1, ("id", "in", pa.array([], pa.int64()))) == []
    assert backend.count_rows("rows", 1, [("name", "!=", None), ("id", "<", 3)]) == 1
    assert backend.count_rows_by_day("rows", 1) == {FIRST_DAY: 1, SECOND_DAY: 2}
    encoded_schema = encode_fields(SCHEMA, ["name"])
    rows = pa.concat_tables(backend.scan_table("rows", 1, encoded_schema, [("name", "in", pa.array(["c", "x"]))]))
    assert (rows.schema, rows["name"].to_pylist()) == (encoded_schema, ["c"])

    backend.restore_table("rows", 1)
    backend.compact_table("rows")
    assert backend.list_operations("rows", 2) == {3: "RESTORE", 4: "OPTIMIZE"}
    log = TableLog(backend.store, "rows")
    user_files = ["day=2024-03-01/mine.parquet", "notes/a b.txt"]
    for path in user_files:
        backend.store.write_file(f"rows/{path}", b"mine")
    vacuum_table(TableLog(backend.store, "rows"), SCHEMA, 4, 4, cutoff_s=time.time())
    assert read_ids(backend, 4) == [1, 2, 3]
    assert len(list(tmp_path.glob("rows/day=*/part-*.parquet"))) == 2
    assert [backend.store.read_file(f"rows/{path}") for path in user_files] == [b"mine", b"mine"]

    first_file, second_file = sorted(log.read_snapshot(4).files, key=lambda file: file.path)
    (tmp_path / "rows" / first_file.path).unlink()
    log.commit_removal([first_file])
    assert read_ids(backend, 5) == [2, 3]
    backend.restore_table("rows", 4)
    TableLog(backend.store, "rows").recreate_log(SCHEMA, [second_file])
    assert read_ids(backend, 0, ("day", "==", SECOND_DAY)) == [2, 3]

    log = TableLog(backend.store, "rows")
    log.remove_files(log.entries)
    backend.store.remove_empty_directories("rows")
    assert backend.list_names() == []


def test_a_users_session_reads_a_version_older_than_deltas_time_travel_limit(spark, tmp_path):
    for row_id in (1, 2):
        ArrowBackend.from_path(tmp_path).write_table("rows", make_rows((row_id, "a", FIRST_DAY)), "overwrite")
    for file in tmp_path.rglob("*"):
        os.utime(file, (time.time() - 60 * 86_400,) * 2)
    user_session = spark.newSession()
    user_session.range(1).collect()  # Delta sets two Parquet options at the first query of a session
    settings = user_session.conf.getAll
    rows = SparkBackend(f"file:{tmp_path}").read_frame(user_session, "rows", 0, SCHEMA)
    assert rows.sparkSession is user_session
    assert [row["id"] for row in rows.collect()] == [1]
    assert user_session.conf.getAll == settings


def test_stream_replaces_days_and_changes_merge_by_key(backend, spark):
    def write_rows(rows, days):
        outputs = stream_frame(to_frame(spark, rows).coalesce(1)).map_items(lambda table: {"rows": table})
        backend.write_stream(outputs, {"rows": SCHEMA}, days)

    write_rows(make_rows((1, "a", FIRST_DAY), (2, "b", SECOND_DAY)), None)
    write_rows(make_rows((3, "c", SECOND_DAY), (4, "d", SECOND_DAY)), {SECOND_DAY})
    second_day = backend.open_scan(spark, "rows", 1, SCHEMA, {SECOND_DAY}).to_frame()
    new_rows = make_rows((3, "changed", SECOND_DAY), (5, "e", SECOND_DAY))
    backend.merge_changes("rows", SCHEMA, find_changes(second_day, to_frame(spark, new_rows), ["id"]), ["id"])

    expected = make_rows((1, "a", FIRST_DAY)).to_pylist() + new_rows.to_pylist()
    assert backend.read_frame(spark, "rows", 2, SCHEMA).toArrow().sort_by("id").to_pylist() == expected
    # Each back end's table opens in the other's library, and its statistics skip no matching file.
    path = backend.location.removeprefix("file:")
    assert read_ids(ArrowBackend.from_path(Path(path)), 2, ("name", ">=", "changed")) == [3, 5]
    assert spark.read.format("delta").load(f"{path}/rows").where("name >= 'changed'").count() == 2


def test_a_value_that_moves_between_columns_is_a_change_and_equal_nulls_and_nans_are_not(spark):
    schema = "id long, first double, second double, left array<double>, right array<double>"
    unchanged_row = (0, float("nan"), None, [float("nan"), None], None)
    old_rows = [(1, 4.5, None, [], []), (2, 0.0, 0.0, [1.0], []), (3, 0.0, 0.0, [1.0, None], [])]
    new_rows = [(1, None, 4.5, [], []), (2, 0.0, 0.0, [], [1.0]), (3, 0.0, 0.0, [None, 1.0], [])]
    old_frame, new_frame = (spark.createDataFrame([unchanged_row, *rows], schema) for rows in (old_rows, new_rows))
    changes = find_changes(old_frame, new_frame, ["id"]).collect()
    assert sorted(tuple(change["new"]) for change in changes) == new_rows


def test_replace_where_rewrites_only_matching_files_and_added_columns_are_null(backend, spark):
    old_schema = pa.schema({"id": pa.int64(), "name": pa.string()})
    schema = old_schema.append(pa.field("sizes", pa.list_(pa.int64())))
    backend.write_table("rows", pa.table({"id": [1, 2, 3], "name": ["a", "b", None]}, old_schema), "overwrite")
    backend.write_table("rows", pa.table({"id": [4], "name": ["d"]}, old_schema), "append")
    assert pa.concat_tables(backend.scan_table("rows", 1, schema, ()))["sizes"].null_count == 4
    old_rows = backend.read_frame(spark, "rows", 1, schema)

    new_rows = old_rows.where("id = 1").withColumns({"name": F.lit("z"), "sizes": F.array("id")})
    backend.replace_where("rows", schema, F.col("name") == "a", new_rows)
    version = backend.get_latest_version("rows")
    assert pa.concat_tables(backend.scan_table("rows", version, schema, ())).sort_by("id").to_pydict() == {
        "id": [1, 2, 3, 4],
        "name": ["z", "b", None, "d"],
        "sizes": [[1], None, None, None],
    }
    kept_files = set(old_rows.inputFiles()) & set(backend.read_frame(spark, "rows", version, schema).inputFiles())
    assert len(kept_files) == 1

    wider_rows = pa.table({"id": [5], "name": ["e"], "sizes": [[5]], "is_new": [True]})
    backend.write_table("rows", wider_rows, "overwrite")
    stored = pa.concat_tables(backend.scan_table("rows", version + 1, wider_rows.schema, ()))
    assert stored.to_pylist() == wider_rows.to_pylist()


def test_lock_excludes_a_second_job_until_it_is_released(backend):
    first, second = (backend.create_lock("lock") for _ in range(2))
    first.acquire()
    with pytest.raises(UserError, match="Another aisnav job"):
        second.acquire(timeout_s=0.1)
    first.check_held()
    first.release()
    second.acquire()
    assert second.is_held and not first.is_held
    second.release()
