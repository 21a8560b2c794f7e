import numpy as np
import pytest

from aisnav_spark.geo import sphere
from aisnav_spark.lanes.box_tree import AXIS_COUNT, BoxTree
from aisnav_spark.lanes.matching import NO_LANE, LaneIndex
from tests.lanes.builders import build_lanes, make_lane, to_lonlat


def locate_points(lanes, points_m, course_deg, origin_lon=0.0):
    xyz = sphere.to_xyz(*to_lonlat(points_m, origin_lon))
    return LaneIndex(build_lanes(*lanes)).locate_positions(xyz, np.broadcast_to(course_deg, len(xyz)))


@pytest.mark.parametrize("box_count", [0, 1, 2, 37])
def test_box_tree_equals_exhaustive_search(box_count):
    generator = np.random.default_rng(0)
    low = generator.integers(0, 5, (box_count, AXIS_COUNT))
    high = low + generator.integers(0, 20, (box_count, AXIS_COUNT))
    queries = generator.integers(0, 10, (20_000, AXIS_COUNT))
    overlaps = ((low <= queries[:, None] + 3) & (high >= queries[:, None])).all(axis=-1)
    assert BoxTree(low, high).find_overlaps(queries, queries + 3).tolist() == np.argwhere(overlaps).tolist()


@pytest.mark.parametrize("origin_lon", [0, 179.99])
@pytest.mark.parametrize("scale", [1, 500])
def test_position_gets_distance_and_starboard_offset_at_any_scale(origin_lon, scale):
    lane = make_lane("a", scale * np.array([(0, 0), (100, 0), (100, 0), (2000, 0)]), 100.0 * scale, origin_lon)
    points_m = scale * np.array([(50, -30), (1500, 99), (1500, 101), (2010, 0)])
    locations = locate_points([lane], points_m, 90, origin_lon)
    assert locations.lane_index.tolist() == [0, 0, NO_LANE, NO_LANE]
    assert locations.is_inside.tolist() == [True, True, False, False]
    assert locations.along_m[:2] / scale == pytest.approx([50, 1500], abs=1)
    assert locations.offset_m[:2] / scale == pytest.approx([30, -99], abs=0.1)


def test_course_selects_the_direction_and_nan_matches_any():
    lanes = [make_lane("east", [(0, 0), (1000, 0)]), make_lane("west", [(1000, 50), (0, 50)])]
    locations = locate_points(lanes, [(500, 40)] * 4, [119, 121, 270, np.nan])
    assert locations.lane_index.tolist() == [0, NO_LANE, 1, 1]


def test_position_outside_every_fence_has_no_lane():
    lanes = [make_lane("narrow", [(0, 0), (1000, 0)]), make_lane("wide", [(0, 1100), (1000, 1100)], 950.0)]
    locations = locate_points(lanes, [(500, 160), (500, 110), (500, -90)], 90)
    assert locations.lane_index.tolist() == [1, NO_LANE, 0]
    assert locations.is_inside.tolist() == [True, False, True]


def test_outside_of_a_bend_has_no_gap():
    lane = make_lane("a", [(0, 0), (1000, 0), (2000, 1000)])
    angles = np.radians(np.arange(0, 46, 3))
    points_m = np.column_stack([1000 + 95 * np.sin(angles), -95 * np.cos(angles)])
    locations = locate_points([lane], points_m, 67)
    assert locations.is_inside.all()
    assert (np.diff(locations.along_m) > 0).all()


def test_empty_index_and_empty_query():
    assert locate_points([], [(0, 0)], 90).lane_index.tolist() == [NO_LANE]
    assert not len(locate_points([make_lane("a", [(0, 0), (1000, 0)])], np.empty((0, 2)), 90).lane_index)
