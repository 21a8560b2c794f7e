"""The table `density` of a lake that grew by updates across 180°, and its exports."""

import shutil
from datetime import datetime

import pyarrow as pa
import pyproj
import pytest

from aisnav_spark import Aisnav
from aisnav_spark.core.timestamps import to_day_number
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.scans import scan_frame
from aisnav_spark.lake.schemas import DENSITY, FRAGMENTS
from aisnav_spark.queries.density import read_density_grid
from aisnav_spark.traffic.transforms import compute_daily_density
from harness.kernels import SETTINGS, compute_density_by_day
from harness.lakes import sort_rows


def sum_layer(lake_path, layer_name="density", **filters):
    return Aisnav(lake_path).geo(layer_name, **filters)[["hours", "transits"]].sum().to_numpy()


def test_updates_and_a_shuffled_scan_equal_a_backfill(spark, updated):
    lake = Lake(updated)
    grid = read_density_grid(lake)
    expected = sort_rows(compute_density_by_day(lake.collect_table("fragments"), grid))
    assert len(expected) > 1000
    assert sort_rows(lake.collect_table("density")) == expected

    rows_by_day = {to_day_number(day): count for day, count in lake.count_rows_by_day("positions").items()}
    fragments = scan_frame(lake.read_frame(spark, "fragments"), FRAGMENTS)
    assert sort_rows(compute_daily_density(fragments, rows_by_day, grid, SETTINGS).collect_table(DENSITY)) == expected


def test_vector_layers_have_the_stored_totals(updated):
    rows = Lake(updated).collect_table("density").to_pandas()
    expected = rows[["hours", "transits"]].sum().to_numpy()
    assert sum_layer(updated) == pytest.approx(expected)
    assert sum_layer(updated, "daily_density") == pytest.approx(expected)

    cells = Aisnav(updated).geo("density")
    assert cells.total_bounds[[0, 2]].tolist() == [-180, 180]
    area_m2, _ = pyproj.Geod(ellps="WGS84").geometry_area_perimeter(cells.geometry[0])
    assert area_m2 == pytest.approx(cells["cell_m"][0] ** 2, rel=1e-3)


def test_time_ranges_that_cut_days_add_up(updated):
    bounds = [None, datetime(2025, 6, 2, 7, 13), datetime(2025, 6, 2, 19), datetime(2025, 6, 4), None]
    sums = [sum_layer(updated, start=bounds[index], end=bounds[index + 1]) for index in range(4)]
    assert all(hours > 0 for hours, _ in sums)
    assert sum(sums) == pytest.approx(sum_layer(updated), rel=1e-9)


def test_filters_use_the_present_type_of_a_vessel(updated, tmp_path):
    lake = Lake(shutil.copytree(updated, tmp_path / "lake"))
    rows = lake.collect_table("density").to_pandas()
    vessel_id = rows["vessel_id"][0]
    expected = rows.loc[rows["vessel_id"] == vessel_id, ["hours", "transits"]].sum().to_numpy()
    with lake.open_transaction("run"):
        vessels = lake.collect_table("vessels").to_pandas()
        vessels.loc[vessels["vessel_id"] == vessel_id, ["type", "type_code"]] = ("military", 35)
        lake.write_table("vessels", pa.Table.from_pandas(vessels))
    for filters in ({"vessels": [vessel_id]}, {"types": ["military"]}, {"types": [35]}):
        assert sum_layer(lake.location, **filters) == pytest.approx(expected)
    daily = Aisnav(lake.location).geo("daily_density")
    assert daily.loc[daily["vessel_type"] == "military", "hours"].sum() == pytest.approx(expected[0])


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [(["density", "--end", "2000"], "No traffic matches"), (["legs"], "Only density is a raster")],
)
def test_impossible_raster_is_explained(updated, tmp_path, aisnav, arguments, expected_message):
    result = aisnav("export", *arguments, "--out", tmp_path / "a.tif", "--lake", updated)
    assert (result.status, list(tmp_path.iterdir())) == (2, [])
    assert expected_message in result.err
