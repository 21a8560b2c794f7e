import json
import shutil
from pathlib import Path

import pyarrow.compute as pc
import pytest
import shapely

from aisnav_spark import Aisnav, UserError
from aisnav_spark.lake.lake import Lake
from aisnav_spark.queries import report
from aisnav_spark.queries.page.fragments import read_recent_fragments
from aisnav_spark.queries.page.limits import PageLimits
from aisnav_spark.queries.page.page_data import read_page_data
from aisnav_spark.queries.view import LakeView


def test_a_small_lake_has_every_sail_and_vessel_in_its_page(updated):
    lake = Lake(updated)
    data = read_page_data(LakeView(lake, {}), PageLimits())
    assert len(data["vessels"]) == lake.count_rows("vessels")
    assert len(data["sails"]) == lake.count_rows("sails")
    for vertex_column, time_column in (("first_vertex", "start_time"), ("last_vertex", "end_time")):
        expected_s = data["sails"][time_column].cast("int64").to_numpy() // 1_000_000
        assert (data["tracks"]["times"][data["sails"][vertex_column].to_numpy()] == expected_s).all()
    assert pc.sum(pc.list_flatten(data["ports"]["daily_count"])).as_py() > 0.98 * lake.count_rows("visits")


def test_a_filtered_page_has_only_the_vessels_of_its_period(demo):
    view = LakeView(Lake(demo), {}, start="2020-12-06", end="2020-12-06")
    data = read_page_data(view, PageLimits(ports=3))
    assert data["vessels"]["vessel_id"].to_pylist() == data["tracks"]["vessel_ids"]
    assert data["summary"]["totals"]["vessels"] == len(data["vessels"]) < view.lake.count_rows("vessels")
    assert len(data["summary"]["loaded_days"]) == 7 and len(data["data_days"]) == 1
    assert data["summary"]["totals"]["connections"] > len(data["connections"])
    assert data["routes"]["origin_name"].null_count == 0


def test_a_filter_by_vessel_reads_all_of_its_fragments(updated):
    lake = Lake(updated)
    fragment_counts = LakeView(lake, {}).count_values("fragments", "vessel_id")
    for vessel_id in sorted(fragment_counts)[::40]:
        recent = read_recent_fragments(LakeView(lake, {}, vessels=[vessel_id]), max_points=1_000_000)
        assert len(recent.fragments) == fragment_counts[vessel_id]


def test_only_the_latest_whole_days_of_fragments_are_read(demo):
    lake = Lake(demo)
    recent = read_recent_fragments(LakeView(lake, {}), max_points=70_000)
    assert recent.has_all_vessels and recent.first_day > min(lake.count_rows_by_day("positions"))
    assert len(recent.fragments) == lake.count_rows("fragments", [("day", ">=", recent.first_day)])
    assert read_recent_fragments(LakeView(lake, {}), max_points=1_000_000).first_day is None


def test_a_page_that_is_too_large_gets_lower_limits(demo, monkeypatch):
    max_bytes = (demo / "report.html").stat().st_size - 20_000
    monkeypatch.setattr(report, "MAX_PAGE_BYTES", max_bytes)
    monkeypatch.setattr(report, "_LIMIT_REDUCTION", 0.02)  # the demo uses a small share of each limit
    assert len(Aisnav(demo).map().html.encode()) < max_bytes


def test_a_filtered_report_does_not_replace_the_full_one(demo, tmp_path, aisnav):
    lake_path = shutil.copytree(demo, tmp_path / "lake")
    expected = (lake_path / "report.html").read_bytes()
    vessel_id = Lake(lake_path).collect_table("sails")["vessel_id"][0].as_py()
    result = aisnav("report", "--vessel", vessel_id, "--lake", lake_path)
    assert Path(result.out.strip()) == lake_path / f"report-{vessel_id}.html"
    assert (lake_path / "report.html").read_bytes() == expected


def test_each_filter_has_its_own_plain_file_name():
    descriptions = ["tanker, from 2020-12-05 00:00 UTC", "../A", "..\\A", "海", "河", "X" * 500, "X" * 501]
    names = [report._build_default_name(description) for description in descriptions]
    assert names[0] == "report-tanker-from-2020-12-05.html" and len(set(names)) == len(names)
    assert all(len(name) < 100 and name.isascii() and name == Path(name).name for name in names)


def test_a_filter_that_cannot_match_gets_a_message(demo, aisnav):
    with pytest.raises(UserError, match=r"There is no filter vessel\. Did you mean vessels\?"):
        Aisnav(demo).map(vessel="1")
    assert "is empty" in aisnav("report", "--vessel", " ", "--lake", demo).err
    result = aisnav("report", "--type", "tanker", "--lake", demo)
    assert result.status == 2 and "No vessel in the lake has a type" in result.err


def test_a_filter_that_does_not_apply_to_a_layer_says_so(demo, tmp_path, aisnav):
    result = aisnav("export", "all", "--start", "2020-12-05", "--out", tmp_path / "all.gpkg", "--lake", demo)
    assert "The filter by time does not apply to routes" in result.err and "to legs" not in result.err
    with pytest.warns(UserWarning, match="does not apply to ports"):
        Aisnav(demo).geo("ports", end="2020-12-05")


def test_geojson_follows_rfc_7946(updated, tmp_path):
    Aisnav(updated).export("corridors", tmp_path / "corridors.geojson")
    collection = json.loads((tmp_path / "corridors.geojson").read_text())
    assert "crs" not in collection
    polygons = shapely.get_parts([shapely.geometry.shape(feature["geometry"]) for feature in collection["features"]])
    west, _, east, _ = shapely.bounds(polygons).T
    assert shapely.is_ccw(shapely.get_exterior_ring(polygons)).all()
    assert (west.min(), east.max()) == (-180, 180) and (east - west < 180).all()
