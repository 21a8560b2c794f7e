import json

import pytest
import shapely

from aisnav_spark.core.errors import UserError
from aisnav_spark.ports.port_file import read_ports
from harness.kernels import find_legs
from tests.ports.builders import make_crossing

PORTS_CSV = "name,lon,lat\nWest,5.0,0.5\nEast,5.3,0.5\n"
SPREADSHEET_CSV = "\ufeffMy ports\n\nName;Longitude;Latitude\r\nWest;5,0;0,5\r\n;;\r\nEast;5,3;0,5\r\n"


def read_ports_text(directory, text):
    path = directory / "ports"
    path.write_text(text)
    return read_ports(path)


@pytest.mark.parametrize("text", [PORTS_CSV, SPREADSHEET_CSV], ids=["clean", "from a spreadsheet"])
def test_csv_points_are_the_ends_of_a_leg(tmp_path, text):
    west, east = read_ports_text(tmp_path, text)
    (leg,) = find_legs(make_crossing(), [west, east])
    assert (west.name, east.name) == ("West", "East")
    assert (leg["origin_id"], leg["destination_id"]) == (west.port_id, east.port_id)
    assert leg["distance_m"] == pytest.approx(33_357, abs=10)


def test_geojson_polygons_are_the_ends_of_a_leg(tmp_path):
    areas = {"W": shapely.box(4.99, 0.49, 5.01, 0.51), "E": shapely.box(5.29, 0.49, 5.31, 0.51)}
    features = [{"type": "Feature", "id": key, "geometry": area.__geo_interface__} for key, area in areas.items()]
    ports = read_ports_text(tmp_path, json.dumps({"type": "FeatureCollection", "features": features}))
    (leg,) = find_legs(make_crossing(), ports)
    assert (leg["origin_id"], leg["destination_id"]) == ("W", "E")


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        pytest.param("name,a,b\nx,1,2", "no header", id="no coordinate columns"),
        pytest.param(PORTS_CSV + "Far,500,0", "line 4", id="longitude out of range"),
        pytest.param(PORTS_CSV + "West,5,0.5", "same name and position", id="duplicate port"),
        pytest.param("{", "line 1", id="invalid JSON"),
    ],
)
def test_an_invalid_file_raises_an_error_with_the_cause(tmp_path, text, expected_message):
    with pytest.raises(UserError, match=expected_message):
        read_ports_text(tmp_path, text)


@pytest.mark.parametrize(
    "geometry",
    [
        shapely.LineString([(5, 0), (6, 0)]),
        shapely.GeometryCollection([shapely.box(5, 0, 6, 1), shapely.MultiLineString([[(5, 0), (6, 0)]])]),
        shapely.Polygon([(5, 0), (6, 0), (7, 0)]),
    ],
    ids=["line", "in a collection", "polygon without area"],
)
def test_a_line_is_refused_by_name(tmp_path, geometry):
    feature = {"type": "Feature", "properties": {"name": "North quay"}, "geometry": geometry.__geo_interface__}
    with pytest.raises(UserError, match=r"feature 1 \('North quay'\) is a line"):
        read_ports_text(tmp_path, json.dumps(feature))


def test_a_port_can_name_its_harbour(tmp_path):
    (port,) = read_ports_text(tmp_path, "name,lon,lat,Harbor,UN/LOCODE\nPier 1,5,0.5,Westport,xx wes")
    assert (port.harbour_name, port.locode) == ("Westport", "XXWES")
