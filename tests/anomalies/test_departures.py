import numpy as np
import pyarrow as pa
import pytest
import shapely

from aisnav_spark.anomalies.ports_and_routes import PortsAndRoutes
from aisnav_spark.geo import sphere
from aisnav_spark.lanes.matching import LaneIndex
from aisnav_spark.ports.port import Port
from harness.kernels import SETTINGS
from tests.anomalies.test_events import EAST, build_baseline, build_track, detect_events

STATION_COUNT = 50


def build_route_row(lat):
    """A route from 20°W to 19°W with fences of 100 m, from a harbour to a single berth."""
    return {
        "route_id": f"route {lat}",
        "origin_id": "west",
        "origin_harbour_id": "harbour",
        "destination_id": "east",
        "centreline": shapely.linestrings(np.linspace(-20, -19, STATION_COUNT), np.full(STATION_COUNT, lat)).wkb,
        "fence_left_m": [100.0] * STATION_COUNT,
        "fence_right_m": [100.0] * STATION_COUNT,
        "offset_quantiles_m": [0.0] * STATION_COUNT,
        "end_zones_m": [500.0, 500.0],
        "axis_deg": None,
    }


def build_berth(port_id, lon):
    centre = sphere.to_xyz(lon, 0.0)
    return Port("berth", centre, centre[None], 100, port_id=port_id, name=f"{port_id} quay", harbour_name="Ayton")


def test_only_nearby_routes_are_candidates():
    routes = PortsAndRoutes([], [build_route_row(lat) for lat in (5, 0, 10, 0.001)], SETTINGS)
    nearby_routes, ranges = routes.find_nearby_routes(sphere.to_xyz(np.full(3, -19.5), np.array([0, 10, 20])))
    assert [nearby_routes[start:end].tolist() for start, end in ranges] == [[1, 3], [2], []]


@pytest.mark.parametrize(
    ("lane_lat", "expected_starts"), [([0.0, 0.1], []), ([0.1, 0.0], ["Left the Ayton to east quay corridor"])]
)
def test_a_vessel_may_leave_a_route_for_a_lane_in_its_direction(lane_lat, expected_starts):
    lanes = {
        "centreline": [shapely.linestrings([-19.9, -19.9], lane_lat).wkb],
        "fence_left_m": [[200.0, 200.0]],
        "fence_right_m": [[200.0, 200.0]],
    }
    ports = [build_berth("west", -20.0), build_berth("east", -19.0)]
    models = PortsAndRoutes(ports, [build_route_row(5), build_route_row(0)], SETTINGS, LaneIndex(pa.table(lanes)))
    events = detect_events(build_track((30, 12, EAST), (15, 12, 0)), build_baseline(100), models)
    assert [event["explanation"].split(" for ")[0] for event in events] == expected_starts
