"""The lake's rules, on small tables that need no Spark."""

import errno
import json
import os
import shutil
import subprocess
import sys
import time
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from aisnav_spark.core.errors import UserError
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.schemas import RUNS, VESSELS
from harness.lakes import read_table


def make_vessels(*vessel_ids):
    return pa.Table.from_pylist([{"vessel_id": vessel_id} for vessel_id in vessel_ids], VESSELS)


def get_vessel_ids(rows):
    return rows["vessel_id"].to_pylist()


@pytest.fixture
def lake(tmp_path):
    lake = Lake(tmp_path / "lake")
    with lake.open_transaction("run"):
        lake.write_table("vessels", make_vessels("a"))
    return tmp_path / "lake"


def kill_writer(lake, write_count):
    script = f"""
import os
from aisnav_spark.lake.lake import Lake
from tests.lake.test_lake import make_vessels
lake = Lake({str(lake)!r})
with lake.open_transaction("run"):
    for _ in range({write_count}):
        lake.write_table("vessels", make_vessels("unfinished"))
    lake.clear_tables("sails")
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9


def test_a_killed_job_is_not_seen_and_is_rolled_back_even_after_sixty_idle_days(lake, aisnav):
    set_file_ages(lake, 60)
    kill_writer(lake, 101)
    assert list(lake.glob("vessels/_delta_log/*.checkpoint.parquet"))
    assert get_vessel_ids(Lake(lake).collect_table("vessels")) == ["a"]
    with Lake(lake).open_transaction("run"):
        pass
    assert get_vessel_ids(read_table(lake, "vessels")) == get_vessel_ids(Lake(lake).collect_table("vessels")) == ["a"]
    assert not (lake / "sails").exists()
    assert "killed" in json.loads(aisnav("status", "--json", "--lake", lake).out)["failures"][0]["failure"]


def test_a_failure_is_rolled_back_and_recorded_and_bad_input_leaves_no_trace(lake):
    with pytest.raises(UserError), Lake(lake).open_transaction("run"):
        raise UserError("bad input")
    assert len(read_table(lake, "runs")) == 1
    writer = Lake(lake)
    with pytest.raises(OSError), writer.open_transaction("run"):
        writer.write_table("vessels", make_vessels("b"))
        raise OSError("disk full")
    assert get_vessel_ids(read_table(lake, "vessels")) == ["a"]
    assert [run["failure"] for run in Lake(lake).runs] == [None, "OSError: disk full"]


def test_a_second_writer_fails_immediately(lake):
    with (
        Lake(lake).open_transaction("run"),
        pytest.raises(UserError, match="Another aisnav job"),
        Lake(lake).open_transaction("run"),
    ):
        pass


def test_of_two_jobs_that_create_one_lake_the_slower_fails(tmp_path):
    slow, quick = Lake(tmp_path / "lake"), Lake(tmp_path / "lake")
    with pytest.raises(UserError, match="just made"), slow.open_transaction("run"):
        with quick.open_transaction("run"):
            quick.write_table("vessels", make_vessels("a"))
        slow.write_table("vessels", make_vessels("b"))
    assert get_vessel_ids(read_table(tmp_path / "lake", "vessels")) == ["a"]


def test_maintain_deletes_old_files_and_keeps_the_last_committed_results(lake, aisnav):
    kill_writer(lake, 3)
    assert aisnav("maintain", "--keep-days", 0, "--lake", lake).status == 0
    assert get_vessel_ids(read_table(lake, "vessels")) == get_vessel_ids(Lake(lake).collect_table("vessels")) == ["a"]
    assert len(list(lake.glob("vessels/*.parquet"))) == 1
    assert len(DeltaTable(lake / "runs").file_uris()) <= 2


def test_a_newer_format_is_refused_by_name(lake):
    write_deltalake(
        lake / "runs", pa.Table.from_pylist([{"format_version": 2, "aisnav_version": "9.1"}], RUNS), mode="append"
    )
    with pytest.raises(UserError, match=r"format 2, from aisnav 9\.1"):
        Lake(lake)


def test_a_directory_that_holds_something_else_is_not_modified(tmp_path):
    (tmp_path / "sails").mkdir()
    with pytest.raises(UserError, match="something other"), Lake(tmp_path).open_transaction("run"):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["sails"]


@pytest.mark.parametrize(
    "url", ["s3a://key:secret@bucket/lake", "s3a://key:sec/ret@bucket/lake", "abfss://a@b/lake?sig=secret"]
)
def test_a_credential_in_a_url_is_refused_and_not_printed(aisnav, url):
    result = aisnav("status", "--lake", url)
    assert result.status == 2 and "credential" in result.err and "sec" not in result.err


def test_external_optimize_and_vacuum_keep_the_rows_readable(lake):
    writer = Lake(lake)
    with writer.open_transaction("run"), writer._track_write("vessels"):
        for name in "bc":
            writer.backend.write_table("vessels", make_vessels(name), "append")
    DeltaTable(lake / "vessels").optimize.compact()
    DeltaTable(lake / "vessels").vacuum(0, dry_run=False, enforce_retention_duration=False)
    with Lake(lake).open_transaction("run"):
        assert sorted(get_vessel_ids(Lake(lake).collect_table("vessels"))) == ["a", "b", "c"]


def test_a_lake_that_has_lost_its_runs_is_not_emptied(lake):
    shutil.rmtree(lake / "runs")
    with pytest.raises(UserError, match="lost its table runs"), Lake(lake).open_transaction("run"):
        pass
    assert get_vessel_ids(read_table(lake, "vessels")) == ["a"]


def set_file_ages(lake, day_count):
    for file in lake.rglob("*"):
        os.utime(file, (time.time() - day_count * 86_400,) * 2)


def test_a_users_files_survive_rollback_and_maintain_and_leftovers_do_not(lake):
    kill_writer(lake, 2)
    pq.write_table(make_vessels("mine"), lake / "vessels/mine.parquet")
    pq.write_table(pa.table({"mine": [1]}), lake / f"vessels/part-00000-{uuid4()}-c000.snappy.parquet")
    (lake / "vessels/notes").mkdir()
    (lake / "vessels/notes/a.txt").write_text("mine")
    (lake / "runs/old.csv").write_text("mine")
    user_files = [*lake.glob("vessels/notes/*"), lake / "runs/old.csv", lake / "vessels/mine.parquet"]
    user_files += [file for file in lake.glob("vessels/part-*") if pq.read_schema(file).names == ["mine"]]
    (lake / f"vessels/bucket-0-of-1-{uuid4()}.parquet").write_text("PAR1")
    (lake / f"vessels/part-00000-{uuid4()}-c000.snappy.parquet").write_text("PAR1")
    pq.write_table(make_vessels("uncommitted"), lake / f"vessels/part-00000-{uuid4()}-c000.snappy.parquet")
    set_file_ages(lake, 60)
    Lake(lake).maintain_tables(0)
    assert len(user_files) == 4 and all(file.exists() for file in user_files)
    assert len(set(lake.glob("vessels/*.parquet")) - set(user_files)) == 1
    assert not (lake / "sails").exists()


def test_a_users_file_among_a_killed_jobs_new_table_survives(lake):
    kill_writer(lake, 1)
    (lake / "sails/mine.csv").write_text("mine")
    with pytest.raises(UserError, match="lake/sails holds files"), Lake(lake).open_transaction("run"):
        pass
    assert [path.name for path in (lake / "sails").iterdir()] == ["mine.csv"]


@pytest.mark.parametrize("name", ["ports", "live_positions"])
@pytest.mark.parametrize("is_delta", [False, True])
def test_a_foreign_directory_with_a_tables_name_is_refused_before_any_write(lake, name, is_delta):
    if is_delta:
        write_deltalake(lake / name, pa.table({"name": ["mine"]}))
    else:
        (lake / name).mkdir()
        (lake / name / "mine.csv").write_text("mine")
    expected_files = set(lake.rglob("*"))
    with pytest.raises(UserError, match=f"lake/{name} holds files"), Lake(lake).open_transaction("run"):
        pass
    with pytest.raises(UserError, match=f"lake/{name} holds files"):
        Lake(lake).maintain_tables(0)
    assert set(lake.rglob("*")) == expected_files


def test_a_reader_of_an_old_lake_outlasts_maintain_until_the_retention_time_ends(lake):
    writer = Lake(lake)
    with writer.open_transaction("run"), writer._track_write("vessels"):
        writer.backend.write_table("vessels", make_vessels("b"), "append")
    set_file_ages(lake, 60)
    reader = Lake(lake)
    for _ in range(2):
        Lake(lake).maintain_tables(7 * 24)
        assert Lake(lake).versions != reader.versions
        assert sorted(get_vessel_ids(reader.collect_table("vessels"))) == ["a", "b"]
    set_file_ages(lake, 60)
    Lake(lake).maintain_tables(0)
    assert len(list(lake.glob("vessels/*.parquet"))) == len(list(lake.glob("vessels/_delta_log/*.json"))) == 1
    assert sorted(get_vessel_ids(Lake(lake).collect_table("vessels"))) == ["a", "b"]


def test_a_killed_jobs_unreadable_commit_is_rolled_back(lake):
    kill_writer(lake, 2)
    max(lake.glob("vessels/_delta_log/*.json")).write_text('{"add":')
    with Lake(lake).open_transaction("run"):
        pass
    assert get_vessel_ids(read_table(lake, "vessels")) == ["a"]


def test_a_full_disk_is_named_with_its_location_and_changes_nothing(lake):
    writer = Lake(lake)
    with pytest.raises(UserError, match=f"Cannot write to {lake}: No space left"), writer.open_transaction("run"):
        writer.write_table("vessels", make_vessels("b"))
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert get_vessel_ids(read_table(lake, "vessels")) == ["a"]
