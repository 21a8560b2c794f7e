"""The conversion of stored rows to a layer's rows."""

from dataclasses import replace

import pyarrow as pa
import pytest
import shapely

from aisnav_spark.core.arrow import TIMESTAMP
from aisnav_spark.export.layers import LAYERS, NameTables, add_names_and_geometry
from aisnav_spark.lake.schemas import ROUTES
from aisnav_spark.ports.port import build_ports_table
from tests.ports.builders import make_port


def test_a_leg_gets_names_and_is_split_at_the_antimeridian():
    line = shapely.LineString([(179, 0), (-179, 2), (179, 4)])
    legs = pa.table({"vessel_id": ["1"], "origin_id": ["b"], "destination_id": ["a"], "geometry": [line.wkb]})
    legs = legs.append_column("start_time", pa.array([0], TIMESTAMP))
    legs = legs.append_column("end_time", pa.array([90_500_000], TIMESTAMP))
    name_tables = NameTables(
        lanes=None,
        topics=None,
        vessels=pa.table({"vessel_id": ["1"], "name": ["ALICE"], "type": ["tanker"], "length_m": [183.0]}),
        ports=pa.table({"port_id": ["a", "b"], "name": ["North", "South"]}),
    )
    (leg,) = add_names_and_geometry(legs, LAYERS["legs"], name_tables).to_pylist()
    assert (leg["vessel_name"], leg["vessel_type"]) == ("ALICE", "tanker")
    assert (leg["vessel_length_m"], leg["duration_s"]) == (183, 90.5)
    assert (leg["origin"], leg["destination"]) == ("South", "North")
    expected_wkt = "MULTILINESTRING ((179 0, 180 1), (-180 1, -179 2, -180 3), (180 3, 179 4))"
    assert shapely.from_wkb(leg["geometry"]).wkt == expected_wkt


def test_a_route_is_named_by_its_harbour_only_at_an_end_that_is_one():
    berths = [
        replace(make_port(5, 0, "a"), name="Quay 1", harbour_id="h", harbour_name="Westport"),
        replace(make_port(6, 0, "b"), name="Quay 2", harbour_id="i", harbour_name="Eastport"),
        replace(make_port(7, 0, "c", "gate"), name="Gate"),
    ]
    route = {
        "origin_id": "a",
        "origin_harbour_id": "h",
        "destination_id": "b",
        "centreline": shapely.LineString([(5, 0), (6, 0)]).wkb,
    }
    routes = pa.Table.from_pylist([route], ROUTES).select(LAYERS["routes"].columns)
    name_tables = NameTables(vessels=None, ports=build_ports_table(berths), lanes=None, topics=None)
    (row,) = add_names_and_geometry(routes, LAYERS["routes"], name_tables).to_pylist()
    assert (row["origin"], row["destination"]) == ("Westport", "Quay 2")


def test_a_pattern_has_its_topics_description():
    patterns = pa.table({"topic": [1, 0], "lon": [5.0, 6.0], "lat": [0.0, 0.0]})
    topics = pa.table({"topic": [0, 1], "description": ["north", "south"]})
    rows = add_names_and_geometry(
        patterns, LAYERS["patterns"], NameTables(vessels=None, ports=None, lanes=None, topics=topics)
    )
    assert rows["description"].to_pylist() == ["south", "north"]


def test_ports_keep_a_polygon_and_all_have_outlines():
    area = shapely.box(4.9, -0.1, 5.1, 0.1)
    outline = shapely.box(5.999, -0.001, 6.001, 0.001)
    ports = build_ports_table(
        [replace(make_port(5, 0), area=area.wkb), replace(make_port(6, 0), outline=outline.wkb), make_port(7, 0)]
    )

    def export_geometries(layer_name):
        layer = LAYERS[layer_name]
        rows = add_names_and_geometry(
            ports.select(layer.columns), layer, NameTables(vessels=None, ports=ports, lanes=None, topics=None)
        )
        assert [field.name for field in rows.schema if field.type == pa.binary()] == ["geometry"]
        return shapely.from_wkb(rows["geometry"].to_numpy()).tolist()

    assert export_geometries("ports") == [area, shapely.Point(6, 0), shapely.Point(7, 0)]
    *stored_outlines, circle = export_geometries("port_outlines")
    assert stored_outlines == [shapely.MultiPolygon([area]), shapely.MultiPolygon([outline])]
    assert circle.bounds == pytest.approx((6.99775, -0.00225, 7.00225, 0.00225), abs=1e-4)
