from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest

from aisnav_spark.core.arrow import get_array
from aisnav_spark.lanes.passages import PassageFinder
from harness.kernels import SETTINGS, START, cut_fragments, make_positions
from tests.lanes.builders import DEGREE_M, build_lanes, make_lane, make_voyage

EASTBOUND = make_lane("east", [(0, 0), (4000, 0), (30_000, 0)])


def find_passages(lanes, *voyages):
    fragments, _ = cut_fragments(*voyages)
    passages = PassageFinder(build_lanes(*lanes), SETTINGS).find_passages(fragments)
    return passages.sort_by([("vessel_id", "ascending"), ("entry_time", "ascending")]).to_pylist()


def list_ranges_km(passages):
    return [(row["lane_id"], round(row["entry_along_m"] / 1000), round(row["exit_along_m"] / 1000)) for row in passages]


@pytest.mark.parametrize("origin_lon", [0, 179.9])
def test_passage_has_interpolated_times_across_midnight(origin_lon):
    lane = make_lane("east", [(0, 0), (4000, 0), (30_000, 0)], origin_lon=origin_lon)
    voyage = make_voyage([(-1000, -40), (31_000, -40)], start_s=84_000, origin_lon=origin_lon)
    (passage,) = find_passages([lane], voyage)
    assert (passage.pop("entry_time") - START).total_seconds() == pytest.approx(84_200, abs=0.01)
    assert (passage.pop("exit_time") - START).total_seconds() == pytest.approx(90_200, abs=0.01)
    assert passage == {
        "lane_id": "east",
        "vessel_id": "219000001",
        "entry_along_m": 0,
        "exit_along_m": 30_000,
        "distance_m": 30_000,
        "speed_kn": 9.72,
        "offset_m": 40,
        "lon": pytest.approx((origin_lon + 15_000 / DEGREE_M + 180) % 360 - 180, abs=1e-6),
        "lat": pytest.approx(-40 / DEGREE_M, abs=1e-6),
    }


def test_lanes_shorter_than_a_step_are_passed_in_order():
    lanes = [make_lane(str(index), [(300 * index, 0), (300 * index + 300, 0)]) for index in range(3)]
    passages = find_passages(lanes, make_voyage([(-4100, 0), (6000, 0)], interval_s=400))
    assert [(row["lane_id"], row["distance_m"]) for row in passages] == [("0", 300), ("1", 300), ("2", 300)]


@pytest.mark.parametrize(
    "waypoints_m",
    [
        pytest.param([(31_000, 0), (-1000, 0)], id="opposite"),
        pytest.param([(5000, -3000), (5000, 3000)], id="perpendicular"),
        pytest.param([(0, -2000), (10_000, 2000)], id="oblique"),
        pytest.param([(0, 1000), (5000, 50), (10_000, 1000)], id="touching"),
        pytest.param([(0, 150), (30_000, 150)], id="outside"),
    ],
)
def test_vessel_that_does_not_follow_the_lane_makes_no_passage(waypoints_m):
    assert find_passages([EASTBOUND], make_voyage(waypoints_m)) == []


def test_only_a_long_excursion_splits_a_passage():
    brief = make_voyage([(0, 0), (9000, 0), (10_000, 400), (11_000, 0), (31_000, 0)])
    long = make_voyage([(0, 0), (9000, 0), (10_000, 900), (20_000, 900), (21_000, 0), (31_000, 0)])
    assert list_ranges_km(find_passages([EASTBOUND], brief)) == [("east", 0, 30)]
    assert list_ranges_km(find_passages([EASTBOUND], long)) == [("east", 0, 9), ("east", 21, 30)]


def test_each_trip_of_a_ferry_is_a_passage():
    lane = make_lane("east", [(0, 0), (900, 0)])
    passages = find_passages([lane], make_voyage([(0, 0), (900, 0)] * 3, interval_s=20))
    assert list_ranges_km(passages) == [("east", 0, 1)] * 3


@pytest.mark.parametrize(("delay_s", "expected_count"), [(0, 1), (600, 2), (20_000, 2)])
def test_hole_is_spanned_only_if_the_vessel_kept_its_speed(delay_s, expected_count):
    before = make_voyage([(0, 0), (9000, 0)])
    after = make_voyage([(15_000, 0), (30_000, 0)], start_s=3000 + delay_s)
    assert len(find_passages([EASTBOUND], before, after)) == expected_count


def test_branch_that_a_vessel_takes_gets_the_overlap_at_a_fork():
    lanes = [
        make_lane("trunk", [(-10_000, 0), (0, 0)], 300.0),
        make_lane("left", [(0, 0), (20_000, 3000)], 300.0),
        make_lane("right", [(0, 0), (20_000, -3000)], 300.0),
    ]
    voyage = make_voyage([(-11_000, 150), (0, 150), (21_000, -3000)])
    assert list_ranges_km(find_passages(lanes, voyage)) == [("trunk", 0, 10), ("right", 0, 20)]


def test_narrow_lane_takes_its_vessels_from_a_wide_lane_around_it():
    lanes = [make_lane("wide", [(0, 0), (90_000, 0)], 2000.0), make_lane("narrow", [(30_000, 0), (60_000, 0)])]
    passages = find_passages(lanes, make_voyage([(0, 20), (90_000, 20)]))
    assert list_ranges_km(passages) == [("wide", 0, 30), ("narrow", 0, 30), ("wide", 60, 90)]


def test_ocean_passage_of_several_days_is_one_row():
    lane = make_lane("ocean", [(50_000 * index, 0) for index in range(41)], 60_000.0)
    (passage,) = find_passages([lane], make_voyage([(-9000, 20_000), (2_010_000, -20_000)], interval_s=3600))
    assert passage["exit_time"] - passage["entry_time"] > timedelta(days=4)
    assert passage["exit_along_m"] == 2_000_000


def test_passages_are_disjoint_and_independent_of_other_vessels_and_lanes():
    generator = np.random.default_rng(1)
    east_m = np.arange(0, 60_000, 3000)
    lanes = [
        make_lane(str(index), np.column_stack([east_m, generator.normal(0, 300, len(east_m))])[index:], 500.0)
        for index in range(4)
    ]
    voyages = [
        make_voyage(np.column_stack([east_m, generator.normal(0, 400, len(east_m))]), start_s=40_000, vessel=vessel)
        for vessel in "abcdef"
    ]
    together = find_passages([make_lane("far", [(0, 1e6), (1e6, 1e6)], 1e5), *lanes[::-1]], *voyages)
    separate = [find_passages(lanes, voyage) for voyage in voyages]
    assert together == [row for rows in separate for row in rows]
    assert len(together) > len(voyages)
    for passages in map(pa.Table.from_pylist, separate):
        assert (get_array(passages, "entry_time")[1:] >= get_array(passages, "exit_time")[:-1]).all()


def test_no_lanes_give_no_passages():
    assert find_passages([], make_voyage([(0, 0), (9000, 0)])) == []


def test_daily_distances_count_each_step_under_way_once():
    overnight = make_voyage([(0, 0), (30_000, 0)], start_s=84_000)
    after_gap = make_voyage([(60_000, 0), (63_000, 0)], start_s=120_000)
    moored = make_positions(np.arange(0, 3600, 60), 1.0, vessel="219000002")
    fragments, _ = cut_fragments(overnight, after_gap, moored)
    distances = PassageFinder(build_lanes(EASTBOUND), SETTINGS).build_tables(fragments)["daily_distances"]
    assert distances["distance_m"].to_pylist() == [12_000, 18_000 + 3000]
