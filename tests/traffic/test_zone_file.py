import shutil
import zipfile

import geopandas
import pandas as pd
import pyogrio
import pytest
import shapely

from aisnav_spark.core.dataset_files import hash_dataset
from aisnav_spark.core.errors import UserError
from aisnav_spark.ingest import feature_file
from aisnav_spark.ports.port_file import read_ports
from aisnav_spark.traffic.zone import build_zones_table, parse_zones_table
from aisnav_spark.traffic.zone_file import read_zones
from tests.traffic.zone_builders import write_geojson

GATE = shapely.LineString([(3.5, 51.4), (3.5, 51.45)])
SITE = shapely.box(3, 51.5, 3.1, 51.6).difference(shapely.box(3.04, 51.54, 3.06, 51.56))


def make_layer(*geometries, **properties):
    return geopandas.GeoDataFrame(properties, geometry=list(geometries), crs=4326)


def read_zone(directory, **properties):
    (zone,) = read_zones(write_geojson(directory / "zones.geojson", (SITE, properties)))
    return zone


@pytest.mark.parametrize(
    ("suffix", "crs"),
    [("geojson", 32631), ("gpkg", 3035), ("shp", 28992), ("shp.zip", 4258), ("kml", 4326), ("parquet", 32631)],
)
@pytest.mark.filterwarnings("ignore:.*(truncated|laundered)")
def test_formats_and_coordinate_systems_give_the_same_zone(tmp_path, suffix, crs):
    layer = make_layer(shapely.force_3d(SITE.segmentize(0.01)), Name=["Østerbank"], ALERT=[True], Max_Speed_Kn=[7.5])
    path = tmp_path / f"zones.{suffix}"
    if suffix == "parquet":
        layer.to_crs(crs).to_parquet(path)
    else:
        layer.to_crs(crs).to_file(path, driver="LIBKML" if suffix == "kml" else None)
    (zone,) = read_zones(path)
    assert (zone.name, zone.kind, zone.alert, zone.max_speed_kn) == ("Østerbank", "area", True, 7.5)
    assert zone.geometry.symmetric_difference(SITE).area < 1e-3 * SITE.area
    assert parse_zones_table(build_zones_table([zone])) == [zone]


def test_a_straight_edge_in_a_projection_keeps_its_course(tmp_path):
    line = shapely.LineString([(400_000, 5_700_000), (600_000, 5_700_000)])
    geopandas.GeoDataFrame(geometry=[line], crs=32631).to_file(tmp_path / "line.gpkg")
    (zone,) = read_zones(tmp_path / "line.gpkg")
    (middle,) = geopandas.GeoSeries([line.centroid], crs=32631).to_crs(4326)
    assert zone.geometry.distance(middle) < 1e-6


def test_all_layers_are_read_and_points_are_left_out_with_a_message(tmp_path):
    path = tmp_path / "zones.gpkg"
    make_layer(GATE, name=["Gate"]).to_file(path, layer="gates")
    make_layer(SITE, SITE, id=pd.array([7, None], "Int64"), alert=pd.array([None, True])).to_file(path, layer="sites")
    make_layer(SITE.centroid, name=["Turbine"]).to_file(path, layer="turbines")
    pyogrio.write_dataframe(pd.DataFrame({"style": ["red"]}), path, layer="layer_styles")
    messages = []
    zones = read_zones(path, messages.append)
    assert [(zone.name, zone.alert) for zone in zones] == [("Gate", False), ("7", False), ("Area 3", True)]
    assert zones[1].zone_id == "7" and "Left out 1 of the features" in messages[0]


def test_a_zipped_directory_of_shapefiles_is_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "survey.zip", "w") as archive:
        for directory, geometry in (("", GATE), ("my sites/2026/", SITE)):
            make_layer(geometry, name=[geometry.geom_type]).to_crs(28992).to_file(tmp_path / "zones.shp")
            for file in tmp_path.glob("zones.*"):
                archive.write(file, directory + file.name)
        archive.writestr("__MACOSX/my sites/2026/._zones.shp", "metadata")
    gate, site = read_zones(tmp_path / "survey.zip")
    assert (gate.name, site.name) == ("LineString", "Polygon")
    assert site.geometry.bounds == pytest.approx(SITE.bounds, abs=1e-4)


@pytest.mark.parametrize("column", ["WKT", "geometry", "wkt_geom"])
def test_a_csv_file_may_have_any_usual_name_for_its_geometry(tmp_path, column):
    (tmp_path / "zones.csv").write_text(f'name,{column}\nGate,"{GATE.wkt}"\n')
    (zone,) = read_zones(tmp_path / "zones.csv")
    assert zone.name == "Gate" and zone.geometry.equals(GATE)


def test_text_in_another_encoding_is_refused_with_a_remedy(tmp_path):
    (tmp_path / "zones.csv").write_text(f"name;WKT\nØsterbank;{GATE.wkt}\n", encoding="cp1252")
    with pytest.raises(UserError, match="Save it as UTF-8"):
        read_zones(tmp_path / "zones.csv")


def test_repeated_names_and_ids_become_distinct(tmp_path):
    features = [(GATE, {"name": name, "id": 1}) for name in ("Gate", "Gate", "Gate (2)", " Gate ")]
    collection = (shapely.GeometryCollection([GATE, SITE]), {"name": "Both"})
    zones = read_zones(write_geojson(tmp_path / "zones.json", *features, collection))
    assert [zone.name for zone in zones] == ["Gate", "Gate (3)", "Gate (2)", "Gate (4)", "Both", "Both (2)"]
    assert len({zone.zone_id for zone in zones}) == len(zones)


@pytest.mark.parametrize("value", [True, 1, 1.0, "1.0", "Yes", "TRUE", " y ", "x", "ja"])
def test_values_that_set_alert(tmp_path, value):
    assert read_zone(tmp_path, Alert=value).alert


@pytest.mark.parametrize("value", [False, 0, None, "", "No", "false", "0", "-", "N/A"])
def test_values_that_clear_alert(tmp_path, value):
    assert not read_zone(tmp_path, Alert=value).alert


@pytest.mark.parametrize(
    ("value", "expected_kn"),
    [
        (10, 10),
        ("7,5", 7.5),
        ("10 kn", 10),
        ("10Kts", 10),
        ("7.5E+00", 7.5),
        ("12 knots", 12),
        ("", None),
        (0, None),
        ("none", None),
    ],
)
def test_speed_limits(tmp_path, value, expected_kn):
    assert read_zone(tmp_path, **{"Max speed (kn)": value}).max_speed_kn == expected_kn


def test_a_self_intersecting_polygon_keeps_both_lobes(tmp_path):
    bow_tie = shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)])
    (zone,) = read_zones(write_geojson(tmp_path / "zones.geojson", (bow_tie, {})))
    assert zone.geometry.area == 2


@pytest.mark.parametrize(
    ("geometry", "properties", "expected_message"),
    [
        (SITE, {"name": "Site", "alert": "maybe"}, r"feature 1 \('Site'\) has 'maybe' for alert"),
        (SITE, {"max_speed_kn": "18 km/h"}, "'18 km/h' for max_speed_kn"),
        (SITE, {"max_speed_kn": "10 m"}, "'10 m' for max_speed_kn"),
        (SITE, {"max_speed_kn": -5}, "'-5' for max_speed_kn"),
        (None, {"name": "Site"}, "has no geometry"),
        (SITE.centroid, {}, "only points"),
        (shapely.box(5e5, 5e6, 6e5, 6e6), {}, "save it with its coordinate system"),
        (shapely.LineString([(1, 1), (1, 1)]), {}, "has no length"),
        (shapely.Polygon([(5, 0), (6, 0), (7, 0)]), {}, "has no area"),
    ],
)
def test_an_invalid_feature_is_named(tmp_path, geometry, properties, expected_message):
    with pytest.raises(UserError, match=expected_message):
        read_zones(write_geojson(tmp_path / "zones.geojson", (geometry, properties)))


def test_an_unreadable_file_raises_an_error_with_the_cause(tmp_path):
    path = tmp_path / "zones.geojson"
    with pytest.raises(UserError, match=r"zones\.file .* does not exist"):
        read_zones(path)
    path.write_text("not a map")
    with pytest.raises(UserError, match="not recognized as being in a supported file format"):
        read_zones(path)
    with pytest.raises(UserError, match="no feature with a geometry"):
        read_zones(write_geojson(path))
    path.write_text(write_geojson(path, (GATE, {}), (SITE, {})).read_text().replace('"Feature"', '"feature"', 1))
    with pytest.raises(UserError, match="1 of its features lack"):
        read_zones(path)


@pytest.mark.parametrize("limit_name", ["MAX_FILE_MB", "MAX_FEATURE_COUNT", "MAX_VERTEX_COUNT"])
def test_a_file_beyond_a_limit_is_refused(tmp_path, monkeypatch, limit_name):
    monkeypatch.setattr(feature_file, limit_name, 0)
    with pytest.raises(UserError, match="the limit of 0"):
        read_zone(tmp_path)


def test_a_change_to_the_attributes_of_a_shapefile_changes_its_hash(tmp_path):
    for name in ("old", "new"):
        make_layer(SITE, name=[name]).to_file(tmp_path / f"{name}.shp")
    old_hash = hash_dataset(str(tmp_path / "old.shp"))
    shutil.copy(tmp_path / "new.dbf", tmp_path / "old.dbf")
    assert hash_dataset(str(tmp_path / "old.shp")) != old_hash


def test_ports_can_be_a_projected_geopackage(tmp_path):
    make_layer(SITE, NAME=["Quay"], Kind=["anchorage"]).to_crs(32631).to_file(tmp_path / "ports.gpkg")
    (port,) = read_ports(tmp_path / "ports.gpkg")
    assert (port.name, port.kind) == ("Quay", "anchorage")
    assert shapely.from_wkb(port.area).bounds == pytest.approx(SITE.bounds, abs=1e-4)
