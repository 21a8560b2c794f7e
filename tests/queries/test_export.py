"""Exports of a lake, read back with GDAL."""

import csv
import shutil

import geopandas
import numpy as np
import pyarrow as pa
import pyogrio
import pytest
import shapely

from aisnav_spark import Aisnav
from aisnav_spark.export.layers import GIS_LAYERS, LAYERS
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.schemas import LIVE_TABLES

TABLES_WITHOUT_TIMES = {"routes", "lanes", "zones", "ports", "patterns", "codebook", "topics", "vessels", "rejects"}


def test_all_writes_each_gis_layer_split_at_the_antimeridian(updated, tmp_path, aisnav):
    path = tmp_path / "all.gpkg"
    assert aisnav("export", "all", "--out", path, "--lake", updated).status == 0
    expected_types = {name: layer.geometry_type for name, layer in GIS_LAYERS.items()}
    assert dict(pyogrio.list_layers(path).tolist()) == expected_types
    for name, layer in GIS_LAYERS.items():
        rows = pyogrio.read_dataframe(path, layer=name)
        assert len(rows) == Lake(updated).count_rows(layer.table), name
        assert rows.crs.to_epsg() == 4326, name
        west, _, east, _ = shapely.bounds(shapely.get_parts(rows.geometry.to_numpy())).T
        assert np.abs([west, east]).min() > 170, name
        assert np.nanmax(east - west) < 10, name


@pytest.mark.parametrize("suffix", ["geojson", "gpkg", "parquet", "csv"])
@pytest.mark.parametrize("layer_name", ["legs", "anomalies"])
def test_each_format_preserves_geometry_and_names(updated, tmp_path, layer_name, suffix):
    path = tmp_path / f"layer.{suffix}"
    expected = Aisnav(updated).geo(layer_name)
    assert Aisnav(updated).export(layer_name, path) == len(expected) > 0
    actual = geopandas.read_parquet(path) if suffix == "parquet" else pyogrio.read_dataframe(path)
    assert actual.crs.equals("EPSG:4326", ignore_axis_order=True)
    assert shapely.equals_exact(actual.geometry.to_numpy(), expected.geometry.to_numpy(), tolerance=1e-6).all()
    assert actual["vessel_name"].str.startswith("SIMULATED").all()


@pytest.mark.parametrize("layer_name", [name for name in LAYERS if name not in LIVE_TABLES])
@pytest.mark.filterwarnings("ignore:The filter by time does not apply")
def test_an_end_before_the_data_empties_exactly_the_layers_with_times(updated, tmp_path, layer_name):
    table_name = LAYERS[layer_name].table
    expected_count = Lake(updated).count_rows(table_name) if table_name in TABLES_WITHOUT_TIMES else 0
    for suffix in ("csv", "gpkg"):
        path = tmp_path / f"{layer_name}.{suffix}"
        assert Aisnav(updated).export(layer_name, path, end="2000-01-01") == expected_count
        assert len(pyogrio.read_dataframe(path)) == expected_count


def test_csv_escapes_formulas_and_invalid_arguments_leave_the_file_intact(updated, tmp_path, aisnav):
    lake = Lake(shutil.copytree(updated, tmp_path / "lake"))
    path = tmp_path / "vessels.csv"
    with lake.open_transaction("run"):
        vessels = lake.collect_table("vessels")[:3]
        names = pa.array(["=1+1", " @A", "A-1"])
        lake.write_table("vessels", vessels.set_column(vessels.column_names.index("name"), "name", names))
    assert aisnav("export", "vessels", "--out", path, "--lake", lake.location).status == 0
    for invalid_arguments in (["sail"], ["all"], ["legs", "--vessel", "nobody"], ["legs", "--start", "soon"]):
        assert aisnav("export", *invalid_arguments, "--out", path, "--lake", lake.location).status == 2
    assert [row["name"] for row in csv.DictReader(path.read_text().splitlines())] == ["'=1+1", "' @A", "A-1"]
