"""Paths over traffic and open water."""

import numpy as np
import pyarrow as pa
import pytest

from aisnav_spark.geo import coastline, sphere
from aisnav_spark.lake.schemas import PATH_EDGES
from aisnav_spark.paths.finder import PathFinder
from harness.kernels import cut_fragments, make_positions
from harness.path_scores import build_edges, measure_mean_distance_m

# Through the Cape Cod Canal, which the coastline shows as water in part at most.
CANAL = [(-70.68, 41.68), (-70.625, 41.737), (-70.58, 41.752), (-70.55, 41.776), (-70.49, 41.777), (-70.45, 41.80)]
# From the North Sea to a point in Holland, 20 km inland.
RIVER = [(4.30, 52.35), (4.60, 52.30), (4.85, 52.22)]
BESIDE_RIVER = (4.60, 52.302)  # 220 m from its bend


def to_xyz(coordinates):
    return sphere.to_xyz(*np.array(coordinates, float).T)


def make_tracks(waypoints, vessel_count, speed_kn=10, first_id=219_000_001, interval_s=60):
    """Return the positions of `vessel_count` vessels that each sail the `waypoints` once."""
    xyz = to_xyz(waypoints)
    time_s = sphere.accumulate_distance_m(xyz) / (speed_kn * sphere.KNOT_M_S)
    seconds = np.append(np.arange(0, time_s[-1] - 1, interval_s), time_s[-1])
    lon, lat = sphere.to_lonlat(sphere.interpolate_line(seconds, time_s, xyz))
    return [make_positions(seconds, lon, lat, str(first_id + index)) for index in range(vessel_count)]


def fit_edges(*position_tables, types=None):
    return build_edges(cut_fragments(*position_tables)[0], types or {})


def measure_length_on_land_m(path):
    along_m = sphere.accumulate_distance_m(path.xyz)
    samples = sphere.interpolate_line(np.arange(0, along_m[-1], 100), along_m, path.xyz)
    return 100 * coastline.mask_on_land(*sphere.to_lonlat(samples)).sum()


@pytest.fixture(scope="module")
def water_finder():
    return PathFinder(PATH_EDGES.empty_table())


@pytest.mark.parametrize(
    "ends",
    [
        [(-40, 45), (-15, 48)],
        [(170, 35), (-150, 30)],
        [(180, -30), (-179.9, -30)],
        [(-30, 0), (-30, 0.001)],
        [(0, 89), (180, 89)],
    ],
)
def test_open_water_is_a_great_circle(water_finder, ends):
    path = water_finder.find_path(*ends)
    assert path.length_m == pytest.approx(sphere.compute_distance_m(*to_xyz(ends)), rel=1e-6)
    np.testing.assert_allclose(path.xyz[[0, -1]], to_xyz(ends), atol=0.1)
    assert np.diff(sphere.accumulate_distance_m(path.xyz)).max() <= 20_000
    assert path.duration.median_s == pytest.approx(path.length_m / (12 * sphere.KNOT_M_S))


@pytest.mark.parametrize("point", [(-30, 0), RIVER[-1], BESIDE_RIVER])
def test_equal_endpoints_give_no_length(point):
    path = PathFinder(fit_edges(*make_tracks(RIVER, 1))).find_path(point, point)
    assert len(path.xyz) >= 2
    assert path.length_m == pytest.approx(0, abs=0.01)
    assert path.duration == pytest.approx((0, 0, 0), abs=0.01)


def test_adjacent_endpoints_make_no_detour_to_the_water():
    ends = [BESIDE_RIVER, (BESIDE_RIVER[0] + 0.0005, BESIDE_RIVER[1])]
    path = PathFinder(fit_edges(*make_tracks(RIVER, 1))).find_path(*ends)
    np.testing.assert_allclose(path.xyz, to_xyz(ends), atol=0.1)


@pytest.mark.parametrize("ends", [[(-30, 0), (150, 0)], [(-30, 10), (150, -10)]])
def test_antipodal_endpoints_are_joined_by_water(water_finder, ends):
    path = water_finder.find_path(*ends)
    assert 20_000 < path.length_m / 1000 < 26_000
    along_m = sphere.accumulate_distance_m(path.xyz)
    samples = sphere.interpolate_line(np.arange(0, along_m[-1], 10_000), along_m, path.xyz)
    assert not coastline.mask_on_land(*sphere.to_lonlat(samples)).any()


def test_slow_traffic_at_one_end_does_not_set_the_speed_across_an_ocean():
    finder = PathFinder(fit_edges(*make_tracks([(-40, -30), (-39.5, -30)], 10, speed_kn=5)))
    path = finder.find_path((-40, -30), (0, -30))
    assert path.length_m / path.duration.median_s / sphere.KNOT_M_S == pytest.approx(12, rel=0.05)
    assert path.duration.high_s > 1.4 * path.duration.median_s


@pytest.mark.parametrize(
    ("ends", "expected_km"),
    [([(-70.3, 41.85), (-69.8, 41.8)], 77), ([(-7, 36.5), (-3, 36.5)], 385), ([(178, -17), (-179.5, -16)], 290)],
)
def test_path_goes_round_land(water_finder, ends, expected_km):
    path = water_finder.find_path(*ends)
    assert path.length_m / 1000 == pytest.approx(expected_km, rel=0.08)
    assert measure_length_on_land_m(path) == 0


@pytest.mark.parametrize(
    ("ends", "expected_km"), [([(4, 52), (103.8, 1.2)], 21_500), ([(23.6, 37.9), (30.8, 46.5)], 1280)]
)
def test_path_rounds_a_continent_and_passes_the_bosporus(water_finder, ends, expected_km):
    assert water_finder.find_path(*ends).length_m / 1000 == pytest.approx(expected_km, rel=0.05)


def test_town_moves_to_the_water_and_inland_point_has_no_path(water_finder):
    the_hague = (4.30, 52.08)
    path = water_finder.find_path(the_hague, (3.5, 52.3))
    assert 2000 < sphere.compute_distance_m(path.xyz[0], to_xyz(the_hague)) < 6000
    assert measure_length_on_land_m(path) == 0
    assert water_finder.find_path((2.35, 48.85), (3.5, 52.3)) is None
    assert water_finder.find_path((3.5, 52.3), (2.35, 48.85)) is None


def test_lake_has_no_path_to_the_sea(water_finder):
    lake_geneva = (6.55, 46.45)
    assert water_finder.find_path(lake_geneva, (5, 43)) is None
    assert water_finder.find_path((5, 43), lake_geneva) is None
    assert water_finder.find_path(lake_geneva, (6.7, 46.45)).length_m == pytest.approx(11_500, rel=0.01)


def test_land_is_passable_both_ways_where_a_ship_went(water_finder):
    finder = PathFinder(fit_edges(*make_tracks(RIVER, 1)))
    assert water_finder.find_path(RIVER[0], RIVER[-1]) is None
    for ends in ([RIVER[0], RIVER[-1]], [RIVER[-1], RIVER[0]]):
        path = finder.find_path(*ends)
        assert path.length_m == pytest.approx(sphere.accumulate_distance_m(to_xyz(RIVER))[-1], rel=0.02)


def test_endpoint_beside_a_short_inland_track_moves_to_it():
    finder = PathFinder(fit_edges(*make_tracks([(2.30, 48.85), (2.40, 48.85)], 1)))
    assert finder.find_path((2.31, 48.86), (2.39, 48.84)).length_m == pytest.approx(5850, rel=0.05)


def test_isolated_harbour_does_not_move_overland_to_the_sea():
    finder = PathFinder(fit_edges(*make_tracks([(4.30, 52.05), (4.32, 52.05)], 3)))
    assert finder.find_path((4.31, 52.05), (3.5, 52.3)) is None
    assert finder.find_path((3.5, 52.3), (4.31, 52.05)) is None
    assert finder.find_path((4.31, 52.06), (3.5, 52.3)) is not None  # a town beside it


def test_canal_with_traffic_is_a_shortcut():
    path = PathFinder(fit_edges(*make_tracks(CANAL, 3))).find_path((-70.8, 41.55), (-70.4, 41.9))
    assert path.length_m < 60_000


def test_long_step_over_land_is_no_waterway(water_finder):
    across_cape = [(-70.4, 41.85), (-69.6, 41.85)]
    edges = fit_edges(*make_tracks(across_cape, 10, interval_s=1500))
    assert len(edges)
    assert measure_length_on_land_m(PathFinder(edges).find_path(*across_cape)) == 0


@pytest.mark.parametrize("lon", [-31, 179])
def test_path_follows_a_bend_in_its_direction_only(lon):
    bend = [(lon, -30), (lon + 1, -29.5), (lon + 2 - 360 * (lon > 0), -30)]
    finder = PathFinder(fit_edges(*make_tracks(bend, 10, speed_kn=15, interval_s=300)))
    path = finder.find_path(bend[0], bend[-1])
    assert measure_mean_distance_m(path.xyz, to_xyz(bend)) < 3000
    assert path.duration.median_s == pytest.approx(path.length_m / (15 * sphere.KNOT_M_S), rel=0.02)
    assert path.duration.low_s < path.duration.median_s < path.duration.high_s < 1.2 * path.duration.median_s
    reverse_path = finder.find_path(bend[-1], bend[0])
    assert reverse_path.length_m == pytest.approx(sphere.compute_distance_m(*to_xyz(bend)[[0, -1]]))


def test_type_selects_traffic_and_speed():
    north = [(-31, -30), (-30, -29.5), (-29, -30)]
    south = [(-31, -30), (-30, -30.5), (-29, -30)]
    types = {str(100_000_000 * group + index): name for group, name in ((2, "cargo"), (3, "tug")) for index in range(9)}
    cargo_ships = make_tracks(north, 9, speed_kn=16, first_id=200_000_000, interval_s=300)
    edges = fit_edges(
        *cargo_ships, *make_tracks(south, 9, speed_kn=8, first_id=300_000_000, interval_s=300), types=types
    )
    for finder, line, speed_kn in ((PathFinder(edges), north, 16), (PathFinder(edges, ["tug"]), south, 8)):
        path = finder.find_path(line[0], line[-1])
        assert measure_mean_distance_m(path.xyz, to_xyz(line)) < 3000
        assert path.length_m / path.duration.median_s / sphere.KNOT_M_S == pytest.approx(speed_kn, rel=0.03)


def test_edges_follow_the_area_and_ignore_other_regions():
    edges = fit_edges(*make_tracks(RIVER, 1))
    busy_edges = fit_edges(*make_tracks(RIVER, 5))
    assert busy_edges.drop_columns(["passage_count", "fix_count"]) == edges.drop_columns(["passage_count", "fix_count"])
    both_regions = fit_edges(*make_tracks(RIVER, 1), *make_tracks(CANAL, 2, first_id=100_000_001))
    assert both_regions.filter(pa.array(both_regions["lon"].to_numpy() > 0)) == edges


@pytest.mark.parametrize("fix_count", [1, 100])
def test_moored_vessel_makes_no_edges(fix_count):
    assert fit_edges(make_positions(60 * np.arange(fix_count), 3.0, 52.0)) == PATH_EDGES.empty_table()
