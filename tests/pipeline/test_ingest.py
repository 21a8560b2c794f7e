"""Loading files into a lake, through the command line and Spark."""

import bz2
import gzip
import json
import os
import re
import time
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from deltalake import write_deltalake

from aisnav_spark.lake.lake import Lake
from harness.lakes import read_table
from tests.ingest.reader import make_zip
from tests.ingest.test_nmea import NMEA_LOG_LINES

pytestmark = pytest.mark.usefixtures("spark")
NOON_S = 1673611200  # 2023-01-13 12:00 UTC


class RowCounts(NamedTuple):
    kept: int = 0
    duplicate: int = 0
    rejected: int = 0
    outside: int = 0
    other: int = 0


def read_row_counts(lake):
    """Return each file's counts by base name, after checking that they account for every row and every position."""
    counts_by_name = {}
    for row in read_table(lake, "files").to_pylist():
        counts = RowCounts(**{status: row[f"rows_{status}"] for status in RowCounts._fields})
        assert row["rows_read"] == sum(counts)
        counts_by_name[row["file"].rpartition("/")[2]] = counts
    assert sum(counts.kept for counts in counts_by_name.values()) == len(read_table(lake, "positions"))
    return counts_by_name


def make_csv(vessel, row_count=3, lon=5.5):
    rows = (f"2190000{vessel:02},{NOON_S + offset_s},{lon},50.5\n" for offset_s in range(row_count))
    return "mmsi,time,lon,lat\n" + "".join(rows)


def make_table(vessel, time_unit="us"):
    times = pa.array([NOON_S, NOON_S + 1, NOON_S + 2], pa.timestamp("s")).cast(pa.timestamp(time_unit))
    return pa.table({"MMSI": [219000000 + vessel] * 3, "Timestamp": times, "lon": [5.5] * 3, "lat": [50.5] * 3})


def test_every_file_type_loads_in_one_command_in_a_non_utc_time_zone(tmp_path, aisnav, monkeypatch):
    input_directory = tmp_path / "in [1]"
    input_directory.mkdir()
    lake = tmp_path / "lake é #1 100%20"
    records = ({"mmsi": 219000006, "time": NOON_S + offset_s, "lon": 5.5, "lat": 50.5} for offset_s in range(3))
    contents = {
        "12:00 log.csv": make_csv(1).encode(),
        "b.csv.gz": gzip.compress(make_csv(2).encode()),
        "c.csv.bz2": bz2.compress(make_csv(3).encode()),
        "d.tsv.zst": pa.compress(make_csv(4).replace(",", "\t").encode(), "zstd", asbytes=True),
        "e.zip": make_zip({"a.csv": make_csv(5, row_count=2), "b.csv": make_csv(15, row_count=1), "README.md": "Hi"}),
        "f.jsonl": "\n".join(map(json.dumps, records)).encode(),
        "README.md": b"Notes",
    }
    for name, content in contents.items():
        (input_directory / name).write_bytes(content)
    pq.write_table(make_table(7, time_unit="ns"), tmp_path / "g.parquet")
    geometry = [shapely.Point(5.5, 50.5).wkb] * 3
    geometry_table = make_table(8).drop_columns(["lon", "lat"]).append_column("geometry", [geometry])
    pq.write_table(geometry_table, tmp_path / "h.parquet")
    write_deltalake(tmp_path / "delta", make_table(9))

    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Singapore")
        time.tzset()
        result = aisnav("ingest", input_directory, tmp_path / "*.parquet", tmp_path / "delta", "--lake", lake)
    time.tzset()
    assert result.status == 0, result.err
    assert "README.md: not a data file" in result.err
    assert list(read_row_counts(lake).values()) == [RowCounts(kept=3)] * 9
    positions = {(row["time"].timestamp(), row["lon"], row["lat"]) for row in read_table(lake, "positions").to_pylist()}
    assert positions == {(NOON_S + offset_s, 5.5, 50.5) for offset_s in range(3)}


def test_truncated_files_load_nothing_and_a_second_run_completes_the_load(tmp_path, aisnav):
    input_directory = tmp_path / "in"
    input_directory.mkdir()
    lake = tmp_path / "lake"
    contents = {
        "a.csv.gz": gzip.compress(make_csv(1, row_count=20_000).encode()),
        "b.csv.zst": pa.compress(make_csv(2, row_count=20_000).encode(), "zstd", asbytes=True),
        "c.zip": make_zip({"a.csv": make_csv(3, row_count=20_000)}),
        "d.csv.bz2": bz2.compress(make_csv(4, row_count=60_000).encode(), compresslevel=1),
    }
    for name, content in contents.items():
        (input_directory / name).write_bytes(content[: len(content) * 3 // 4])
    (input_directory / "good.csv").write_text(make_csv(5) + "nonsense\n")
    latin1_named_file = input_directory / os.fsdecode(b"g\xf6teborg.csv")
    latin1_named_file.write_text(make_csv(6))
    result = aisnav("ingest", input_directory, "--lake", lake)
    assert result.status == 3
    assert all(re.search(f"{name}: .*truncated", result.err) for name in contents), result.err
    assert "UTF-8" in result.err
    assert read_row_counts(lake) == {"good.csv": RowCounts(kept=3, rejected=1)}

    latin1_named_file.unlink()
    for name, content in contents.items():
        (input_directory / name).write_bytes(content)
    assert aisnav("ingest", input_directory, "--lake", lake).status == 0
    assert sum(counts.kept for counts in read_row_counts(lake).values()) == 120_003
    assert read_table(lake, "rejects").select(["line", "text"]).to_pylist() == [{"line": 5, "text": "nonsense"}]


def test_reloading_unchanged_files_then_a_corrected_file_then_a_new_region(tmp_path, aisnav):
    first_file = tmp_path / "a.csv"
    second_file = tmp_path / "b.csv"
    lake = tmp_path / "lake"

    def load_longitudes(*arguments):
        assert aisnav("ingest", first_file, second_file, "--lake", lake, *arguments).status == 0
        return sorted(read_table(lake, "positions")["lon"].to_pylist())

    first_file.write_text(make_csv(1))
    second_file.write_text(make_csv(1, row_count=1))
    assert load_longitudes() == [5.5] * 3
    assert load_longitudes() == [5.5] * 3
    assert len(read_table(lake, "runs")) == 1
    assert read_row_counts(lake) == {"a.csv": RowCounts(kept=3), "b.csv": RowCounts(duplicate=1)}

    first_file.write_text(make_csv(1, row_count=4, lon=6.5))
    assert load_longitudes() == [5.5, 6.5, 6.5, 6.5, 6.5]  # the second file's duplicate is now a position
    assert load_longitudes("--set", "region.bbox=6,50,7,51") == [6.5] * 4
    assert read_row_counts(lake) == {"a.csv": RowCounts(kept=4), "b.csv": RowCounts(outside=1)}


def test_an_input_setting_applies_only_to_the_named_files_and_loses_no_position(tmp_path, aisnav):
    lake = tmp_path / "lake"

    def write_file(name, vessel):
        (tmp_path / name).write_text(f"mmsi,time,lon,lat,name\n21900000{vessel},2023-01-13 12:00,5.5,50.5,{name}\n")

    def load_vessel_hours(*names, setting=None):
        """Return the vessel number and the UTC hour of each stored position."""
        options = ("--set", setting) if setting else ()
        assert aisnav("ingest", *(tmp_path / name for name in names), "--lake", lake, *options).status == 0
        positions = read_table(lake, "positions").to_pylist()
        return sorted((int(row["vessel_id"][-1]), row["time"].hour) for row in positions)

    write_file("utc.csv", vessel=1)
    write_file("oslo.csv", vessel=2)
    write_file("reused.csv", vessel=3)
    load_vessel_hours("utc.csv", "oslo.csv", "reused.csv")

    write_file("reused.csv", vessel=4)
    expected = [(1, 12), (2, 11), (3, 12), (4, 11)]
    assert load_vessel_hours("oslo.csv", "reused.csv", setting="input.timezone=Europe/Oslo") == expected
    assert load_vessel_hours("utc.csv") == expected

    write_file("reused.csv", vessel=5)
    assert len(load_vessel_hours("reused.csv")) == len(read_table(lake, "vessels")) == 5
    assert load_vessel_hours("utc.csv", "reused.csv", setting="input.units_per_knot=1") == [*expected, (5, 11)]

    result = aisnav("run", "--lake", lake, "--set", "input.timezone=UTC")
    assert result.status == 2
    assert "Name the files" in result.err


def test_an_nmea_log_in_several_splits_keeps_its_messages_and_line_numbers(tmp_path, aisnav, spark):
    path = tmp_path / "log.nmea"
    path.write_text("\n".join(NMEA_LOG_LINES))
    lake = tmp_path / "lake"
    user_session = spark.builder.getOrCreate()
    user_session.conf.set("spark.sql.files.maxPartitionBytes", "50000")
    try:
        assert aisnav("ingest", path, "--lake", lake).status == 0
    finally:
        user_session.conf.unset("spark.sql.files.maxPartitionBytes")
    assert read_row_counts(lake) == {"log.nmea": RowCounts(kept=700, rejected=100, other=1200)}
    rejects = read_table(lake, "rejects").to_pylist()
    assert len(rejects) == 100
    assert all(NMEA_LOG_LINES[row["line"] - 1] == row["text"] for row in rejects)
    assert read_table(lake, "vessels").select(["name", "type"]).to_pylist() == [{"name": "ANNA", "type": "tanker"}]


@pytest.mark.parametrize(
    ("text", "arguments", "expected_message"),
    [
        pytest.param(None, (), "Check the path", id="no file"),
        pytest.param(make_csv(1), ("--set", "sails.max_gap=5"), "Did you mean sails.max_gap_s?", id="unknown key"),
        pytest.param(make_csv(1, row_count=0), (), "no rows", id="no rows"),
        pytest.param(make_csv(1, lon=181), (), "no_position", id="no positions"),
        pytest.param(make_csv(1), ("--set", "region.bbox=[0,0,1,1]"), "outside region.bbox", id="wrong region"),
    ],
)
def test_invalid_input_prints_one_message_and_creates_no_lake(tmp_path, aisnav, text, arguments, expected_message):
    if text:
        (tmp_path / "a.csv").write_text(text)
    result = aisnav("run", tmp_path / "a.csv", "--lake", tmp_path / "lake", *arguments)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert expected_message in result.err
    assert not (tmp_path / "lake").exists()


@pytest.mark.parametrize("is_older_lake", [False, True])
def test_a_remembered_time_zone_applies_to_new_files_of_its_layout_alone(tmp_path, aisnav, is_older_lake):
    lake = tmp_path / "lake"
    time_columns = {"first": "time", "same": "time", "noaa": "BaseDateTime"}
    for vessel, (name, time_column) in enumerate(time_columns.items()):
        (tmp_path / f"{name}.csv").write_text(f"mmsi,{time_column},lon,lat\n21900000{vessel},2023-01-13 12:00,5.5,50.5")
    assert aisnav("ingest", tmp_path / "first.csv", "--lake", lake, "--set", "input.timezone=Europe/Oslo").status == 0
    if is_older_lake:
        older_lake = Lake(lake)
        with older_lake.open_transaction("ingest"):
            del older_lake.stage_states["ingest"]["layouts"]
    result = aisnav("ingest", tmp_path, "--lake", lake)
    assert "noaa.csv has another layout" in result.err
    assert [row["time"].hour for row in read_table(lake, "positions").sort_by("vessel_id").to_pylist()] == [11, 11, 12]
