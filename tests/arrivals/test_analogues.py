from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest
import shapely

from aisnav_spark.arrivals.analogues import MAX_LEGS_PER_PORT_PAIR, AnalogueIndex, AnchorageWait, drop_empty_legs
from aisnav_spark.geo import sphere
from harness.kernels import START
from tests.arrivals.builders import HOUR_S, Sea

EAST = np.array([0, 1.0, 0])


def find_remaining_s(line, duration, lon, waits=()):
    legs = pa.table({"geometry": [line.wkb], "start_time": [START], "end_time": [START + duration]})
    (remaining_s,) = AnalogueIndex(legs, waits).find_analogues(sphere.to_xyz(lon, 0.0), EAST).remaining_s
    return remaining_s


def test_the_sample_has_the_latest_legs_of_each_pair_and_weights_that_restore_its_vessels():
    sea = Sea().add_legs(3 * MAX_LEGS_PER_PORT_PAIR, "South Gate").add_legs(2, "North Quay")
    legs = sea.build_legs().to_pandas()
    assert legs.groupby("destination_id").sample_weight.sum().tolist() == [2, 3 * MAX_LEGS_PER_PORT_PAIR]
    gate_vessel_ids = legs.vessel_id[legs.destination_id == "South Gate"]
    assert sorted(map(int, gate_vessel_ids)) == list(range(MAX_LEGS_PER_PORT_PAIR))


def test_a_leg_without_a_line_is_dropped():
    lines = [shapely.MultiLineString(), shapely.LineString([(0, 0), (1, 0)])]
    legs = pa.table({"leg_id": ["empty", "whole"], "geometry": shapely.to_wkb(lines)})
    assert drop_empty_legs(legs)["leg_id"].to_pylist() == ["whole"]


def test_dense_fixes_mark_where_a_leg_was_slow():
    lon = np.append(np.linspace(0, 0.1, 11), np.linspace(0.1, 0.2, 31)[1:])
    line = shapely.linestrings(lon, np.zeros_like(lon))
    assert find_remaining_s(line, timedelta(hours=4), 0.1) == pytest.approx(3 * HOUR_S, abs=1)


def test_a_wait_at_anchor_counts_only_before_the_anchorage():
    line = shapely.linestrings(np.linspace(0, 1, 101), np.zeros(101))
    wait = AnchorageWait(leg_index=0, centre=sphere.to_xyz(0.5, 0.0), radius_m=500, duration_s=10 * HOUR_S)
    before_s, after_s = (find_remaining_s(line, timedelta(hours=14), lon, [wait]) for lon in (0.25, 0.75))
    assert before_s == pytest.approx(13 * HOUR_S, rel=0.02)
    assert after_s == pytest.approx(HOUR_S, rel=0.02)
