import numpy as np
import pyarrow as pa
import pytest
import shapely

from aisnav_spark.config import Sails
from aisnav_spark.geo import sphere
from aisnav_spark.lanes.discovery import TILE_LANE_SCHEMA, discover_lanes, discover_tile_lanes, join_tiles, sample_tiles
from aisnav_spark.routes.route import decode_line
from aisnav_spark.sails.track import sort_fragments
from aisnav_spark.simulate.scoring import Truth
from aisnav_spark.simulate.traffic import simulate_traffic
from harness.kernels import cut_fragments, make_positions
from harness.lane_scores import has_unbroken_chain, score_against_simulation
from harness.seas import read_fragments

DEGREE_M = np.radians(sphere.EARTH_RADIUS_M)
SPEED_M_S = 7
NORMAL_90_SPREADS = 3.29


def make_fleet(waypoints, spread_m, vessel_count=30, seed=0, step_m=400):
    """Return positions of vessels that each follow `waypoints`, in degrees near the equator, at their own offset."""
    rng = np.random.default_rng(seed)
    waypoints = np.array(waypoints, float)
    waypoint_m = np.append(0, np.cumsum(np.hypot(*np.diff(waypoints, axis=0).T))) * DEGREE_M
    along_m = np.arange(0, waypoint_m[-1], step_m)
    shifts_deg = rng.normal(0, spread_m / DEGREE_M, (vessel_count, 2))
    return [
        make_positions(
            along_m / SPEED_M_S,
            np.interp(along_m, waypoint_m, waypoints[:, 0]) + lon_shift,
            np.interp(along_m, waypoint_m, waypoints[:, 1]) + lat_shift,
            vessel=f"{219_000_000 + 1000 * seed + index}",
        )
        for index, (lon_shift, lat_shift) in enumerate(shifts_deg)
    ]


def find_lanes(*fleets):
    fragments, _ = cut_fragments(*(positions for fleet in fleets for positions in fleet))
    return discover_lanes(sort_fragments(fragments), Sails())


def count_nodes(lanes):
    return len({*lanes["from_node_id"].to_pylist(), *lanes["to_node_id"].to_pylist()})


@pytest.mark.parametrize(("spread_m", "length_deg", "step_m"), [(30, 0.1, 200), (1000, 1, 1000), (30_000, 12, 10_000)])
def test_one_stream_is_one_lane_of_its_own_width_at_any_scale(spread_m, length_deg, step_m):
    (lane,) = find_lanes(make_fleet([(0, 0), (length_deg, 0)], spread_m, 60, step_m=step_m)).to_pylist()
    assert lane["width_90_m"] == pytest.approx(NORMAL_90_SPREADS * spread_m, rel=0.25)
    assert lane["length_m"] == pytest.approx(length_deg * DEGREE_M, rel=0.15)
    lon, lat = sphere.to_lonlat(decode_line(lane["centreline"]))
    assert (np.diff(lon) > 0).all()
    assert np.abs(lat).max() * DEGREE_M < spread_m
    corridor_50, corridor_90 = shapely.from_wkb([lane["corridor_50"], lane["corridor_90"]])
    assert 0.3 < corridor_50.area / corridor_90.area < 0.7


def test_each_direction_and_each_parallel_stream_has_a_lane():
    eastbound = make_fleet([(0, 0), (0.3, 0)], 100, seed=1)
    westbound = make_fleet([(0.3, 0), (0, 0)], 100, seed=2)
    parallel = make_fleet([(0, 0.01), (0.3, 0.01)], 100, seed=3)
    lanes = find_lanes(eastbound, westbound, parallel)
    assert len(lanes) == 3
    assert count_nodes(lanes) == 6


@pytest.mark.parametrize("half_rise_deg", [0.15, 0.07], ids=["at 45°", "at 25°"])
def test_lanes_that_cross_make_no_junction(half_rise_deg):
    crossing = make_fleet([(0, -half_rise_deg), (0.3, half_rise_deg)], 100, seed=2)
    lanes = find_lanes(make_fleet([(0, 0), (0.3, 0)], 100, seed=1), crossing)
    assert len(lanes) == 2
    assert count_nodes(lanes) == 4


def test_streams_that_merge_share_a_node():
    north = [(0, 0.08), (0.15, 0), (0.3, 0)]
    south = [(0, -0.08), (0.15, 0), (0.3, 0)]
    lanes = find_lanes(make_fleet(north, 100, seed=1), make_fleet(south, 100, seed=2))
    assert len(lanes) == 3
    assert has_unbroken_chain(lanes, north)
    assert has_unbroken_chain(lanes, south)


def test_vessels_that_turn_from_the_middle_of_one_lane_into_another_link_them():
    eastbound = make_fleet([(0, 0), (0.3, 0)], 100, seed=1)
    oblique = make_fleet([(0, -0.15), (0.3, 0.15)], 100, seed=2)
    turn = [(0, -0.15), (0.15, 0), (0.3, 0)]
    assert has_unbroken_chain(find_lanes(eastbound, oblique, make_fleet(turn, 100, 20, seed=3)), turn)


@pytest.mark.parametrize("origin_spread_deg", [0, 0.1], ids=["from one harbour", "from anywhere"])
def test_diffuse_traffic_makes_no_lane(origin_spread_deg):
    rng = np.random.default_rng(0)
    origins = rng.uniform(-origin_spread_deg, origin_spread_deg, (300, 2))
    angles = rng.uniform(0, np.pi, len(origins))
    destinations = origins + 0.15 * np.column_stack([np.cos(angles), np.sin(angles)])
    trips = enumerate(zip(origins, destinations, strict=True))
    assert not len(find_lanes(*(make_fleet(trip, 0, vessel_count=1, seed=index) for index, trip in trips)))


def test_a_lane_across_the_border_of_two_tiles_is_unbroken():
    waypoints = [(13.4, 0), (13.6, 0), (13.8, 0)]
    lanes = find_lanes(make_fleet(waypoints, 100))
    assert len(lanes) == 2
    assert has_unbroken_chain(lanes, waypoints)


def test_a_quiet_lane_does_not_depend_on_a_busy_one_or_on_the_partitioning():
    quiet = make_fleet([(0, 0), (0.2, 0)], 100, 12, seed=1)
    fleet = quiet + make_fleet([(0, 0.3), (0.1, 0.3)], 100, 250, seed=2)
    lanes = find_lanes(fleet)
    assert find_lanes(quiet).to_pylist()[0] in lanes.to_pylist()

    parts = [sort_fragments(cut_fragments(*fleet[start::2])[0]) for start in (1, 0)]
    (key, first_sample), (_, second_sample) = (tile for part in parts for tile in sample_tiles([part], Sails()))
    rows = discover_tile_lanes(key, [first_sample, second_sample])
    assert join_tiles(pa.Table.from_pylist(rows, TILE_LANE_SCHEMA)) == lanes


def test_moored_vessels_make_no_lane():
    assert not len(find_lanes([make_positions(np.arange(0, 7200, 60), 0.0)]))


def test_a_simulated_sea_across_180_gives_its_true_lanes(tmp_path):
    simulate_traffic(tmp_path, "parquet", None, 7, (180, -20), 1)
    lanes = discover_lanes(sort_fragments(read_fragments(tmp_path, with_motion=False)), Sails())
    scores = score_against_simulation(lanes, Truth.from_directory(tmp_path))
    assert scores.worst_found_share > 0.95
    assert scores.false_share < 0.01
    assert scores.length_ratio == pytest.approx(1, abs=0.05)
    assert shapely.area(shapely.from_wkb(lanes["corridor_90"].to_pylist())).max() < 1
