import shutil

import geopandas
import shapely

from aisnav_spark.lake.lake import Lake
from aisnav_spark.traffic.zone import parse_zones_table
from harness.lakes import read_table, sort_rows
from harness.zones import find_zone_events
from tests.traffic.zone_builders import write_geojson


def test_an_update_gives_the_events_of_a_backfill(updated, tmp_path, aisnav):
    events = read_table(updated, "zone_events")
    zones = parse_zones_table(read_table(updated, "zones"))
    expected_events = find_zone_events(read_table(updated, "fragments"), zones)
    assert sort_rows(events.cast(expected_events.schema)) == sort_rows(expected_events)
    assert set(events["direction"].to_pylist()) == {"eastbound", "westbound", None}

    for name, expected_count in (("zones", 2), ("zone_events", len(events))):
        assert aisnav("export", name, "--lake", updated, "--out", tmp_path / f"{name}.gpkg").status == 0
        layer = geopandas.read_file(tmp_path / f"{name}.gpkg")
        assert len(layer) == expected_count and layer.is_valid.all()


def test_a_new_file_rewrites_only_the_tables_of_zones(spark, updated, tmp_path, aisnav):
    lake_path = shutil.copytree(updated, tmp_path / "lake")
    path = write_geojson(tmp_path / "zones.geojson", (shapely.Point(0, 0), {}))
    result = aisnav("update", "--lake", lake_path, "--set", f"zones.file={path}")
    assert result.status == 2 and "only points" in result.err
    assert Lake(lake_path).versions == Lake(updated).versions

    write_geojson(path, (shapely.box(0, 0, 1, 1), {"name": "No traffic"}))
    assert aisnav("update", "--lake", lake_path, "--set", f"zones.file={path}").status == 0
    changed_tables = {name for name, _ in Lake(lake_path).versions.items() - Lake(updated).versions.items()}
    assert changed_tables == {"zones", "zone_contacts", "zone_events", "zone_entry_spans"}
    assert len(read_table(lake_path, "zone_events")) == 0
