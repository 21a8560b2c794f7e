"""`ports.mode=merge`, on found ports in mid-ocean."""

import json

import pytest
import shapely

from aisnav_spark.ports.merging import merge_ports
from aisnav_spark.ports.names import complete_ports
from aisnav_spark.ports.port_file import read_ports
from tests.ports.builders import make_port

FOUND_PORTS = [
    make_port(-30, 40.1, "north"),
    make_port(-30, 40, "south"),
    make_port(-30.05, 40.05, "roads", "anchorage"),
    make_port(-30.05, 40, "gate", "gate"),
]
AROUND_ALL = shapely.box(-30.1, 39.9, -29.9, 40.2)
AROUND_SOUTH = shapely.box(-30.01, 39.99, -29.99, 40.01)


@pytest.fixture
def merge_features(tmp_path):
    """Return a function from (geometry, properties) pairs to the completed ports by ID."""

    def merge_features(*features):
        rows = [{"geometry": geometry.__geo_interface__, "properties": properties} for geometry, properties in features]
        path = tmp_path / "ports.geojson"
        path.write_text(json.dumps({"features": rows}))
        return {port.port_id: port for port in complete_ports(merge_ports(FOUND_PORTS, read_ports(path)))}

    return merge_features


def test_feature_that_covers_nothing_is_added_and_keeps_its_id(merge_features):
    ports = merge_features((shapely.Point(-31, 41), {"name": "New", "id": "north"}))
    assert len(ports) == len(FOUND_PORTS) + 1
    assert (ports["north"].name, ports["north"].harbour_name) == ("New", "New")


def test_polygon_renames_and_regroups_all_but_gates(merge_features):
    ports = merge_features((AROUND_ALL, {"name": "Atlantis", "locode": "XXATL"}))
    gate = ports.pop("gate")
    assert [port.name for port in ports.values()] == ["Atlantis", "Atlantis (2)", "Atlantis anchorage"]
    assert len({port.harbour_id for port in ports.values()}) == 1
    assert {(port.harbour_name, port.locode, port.area) for port in ports.values()} == {("Atlantis", "XXATL", None)}
    assert (gate.name, gate.harbour_id) == ("40.00°N 30.05°W gate", None)


def test_polygon_around_one_port_gives_it_its_name_harbour_and_area(merge_features):
    south = merge_features((AROUND_SOUTH, {"name": "Pier 1", "harbour": "Atlantis"}))["south"]
    assert (south.name, south.harbour_name) == ("Pier 1", "Atlantis")
    assert shapely.from_wkb(south.area).equals(AROUND_SOUTH)


def test_nested_features_give_names_and_join_the_enclosing_harbour(merge_features):
    ports = merge_features(
        (shapely.Point(-30, 40), {"name": "Pier 1"}),
        (AROUND_ALL, {"name": "Atlantis"}),
        (shapely.Point(-29.95, 40.15), {"name": "Pier 2", "id": "added"}),
    )
    berths = [ports[port_id] for port_id in ("north", "south", "added")]
    assert [port.name for port in berths] == ["Atlantis", "Pier 1", "Pier 2"]
    assert {(port.harbour_id, port.harbour_name) for port in berths} == {(ports["north"].harbour_id, "Atlantis")}
