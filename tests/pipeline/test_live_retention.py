"""Pruning `live_positions`, and the rebuilds that read it again."""

import shutil
from datetime import UTC, datetime, timedelta

import pyarrow as pa

from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.schemas import LIVE_TABLES
from harness.lakes import read_table

NOW = datetime.now(UTC)


def append_live_rows(lake, table_name, *rows):
    Lake(lake).backend.write_table(table_name, pa.Table.from_pylist(rows, LIVE_TABLES[table_name]), "append")


def build_position(lon, age_days):
    time = NOW - timedelta(age_days)
    return {"vessel_id": str(219_000_000 + lon), "time": time, "lon": lon, "lat": 56.0, "day": time.date()}


def test_no_rebuild_loses_pruned_rows(spark, aisnav, tmp_path):
    lake = tmp_path / "lake"
    live_table = lake / "live_positions"
    # The file's first row is a duplicate of a live one, and outranks it.
    # Its second shares its day with the live row at longitude 6, which each load rejects as `stray_date`.
    file = tmp_path / "day.csv"
    file.write_text(
        "mmsi,time,lon,lat,sog\n"
        f"219000001,{(NOW - timedelta(10)).isoformat()},1,56,5.5\n"
        f"219000007,{(NOW - timedelta(1000)).isoformat()},7,56,5.5\n"
    )

    def run_command(*arguments):
        result = aisnav(*arguments, "--lake", lake)
        assert result.status == 0, result.err

    def list_longitudes(table_name):
        return sorted(read_table(lake, table_name)["lon"].to_pylist())

    def prune_rows():
        run_command("maintain", "--prune-live-days", 5, "--keep-days", 0)
        return list_longitudes("live_positions")

    run_command("ingest", file)
    append_live_rows(lake, "live_positions", *map(build_position, (1, 2, 3, 4, 6), (10, 10, 9, 1, 1000), strict=True))
    append_live_rows(lake, "live_vessels", {"vessel_id": "219000002", "time": NOW, "name": "ANNA", "ship_type": "70"})
    run_command("ingest", live_table, lake / "live_vessels")
    append_live_rows(lake, "live_positions", build_position(5, age_days=10))
    assert prune_rows() == [4, 5, 6]  # recent, not loaded, and rejected

    run_command("ingest", file, "--set", "region.bbox=[0,50,2.5,60]")
    assert list_longitudes("positions") == [1, 2]
    assert prune_rows() == [1, 2, 3, 4, 5, 6]  # each old day has a row outside the region
    run_command("ingest", file, "--set", "region.bbox=[0,50,10,60]")
    assert prune_rows() == [4, 6]

    shutil.rmtree(lake / "vessel_history")
    run_command("remove", file)
    assert list_longitudes("positions") == [1, 2, 3, 4, 5]
    vessels = read_table(lake, "vessels").sort_by("vessel_id")
    assert vessels["name"].to_pylist() == [None, "ANNA", None, None, None]
    assert vessels["type"][1].as_py() == "cargo"

    assert prune_rows() == [4, 6]
    run_command("remove", live_table)
    assert list_longitudes("live_positions") == [1, 2, 3, 4, 5, 6]
