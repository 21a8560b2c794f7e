import numpy as np
import pytest

from aisnav_spark.anomalies.fixes import Fixes
from aisnav_spark.sails.points import unpack_points
from harness.kernels import SETTINGS, cut_fragments, make_positions

TIMES_S = 60 * np.arange(60)
EASTWARD_DEG = 0.003 * np.arange(60)  # 10.8 knots


def test_missing_speed_and_course_are_derived_from_positions():
    fragments, _ = cut_fragments(make_positions(TIMES_S, 5 + EASTWARD_DEG))
    points, _ = unpack_points(fragments["points"])
    assert points["speed_kn"] == pytest.approx(10.8, abs=0.05)
    assert points["course_deg"] == pytest.approx(90, abs=0.1)


def test_jitter_of_a_moored_vessel_is_still_and_is_thinned():
    rng = np.random.default_rng(0)
    times_s = np.arange(0, 86_400, 10)
    lon_noise, lat_noise = rng.normal(0, 3e-5, (2, len(times_s)))
    sog_kn = rng.choice([0, 0.1, 0.9], len(times_s))
    fragments, _ = cut_fragments(make_positions(times_s, 5 + lon_noise, lat_noise, sog_kn=sog_kn))
    points, _ = unpack_points(fragments["points"])
    assert set(fragments["state"].to_pylist()) == {"still"}
    assert len(points) < len(times_s) / 20


def test_slowest_fix_of_a_dip_in_speed_is_a_pause():
    sog_kn = np.full(len(TIMES_S), 10.8)
    sog_kn[29:32] = 3, 1, 3
    lon = 5 + np.cumsum(sog_kn) / 3600  # a knot is about 1/3600° a minute
    fragments, _ = cut_fragments(make_positions(TIMES_S, lon, sog_kn=sog_kn))
    assert fragments.select(["state", "n_points"]).to_pydict() == {
        "state": ["moving", "pause", "moving"],
        "n_points": [30, 1, 29],
    }


def test_a_stop_does_not_extend_into_the_next_track():
    moored = make_positions(TIMES_S, 5, 0, "219000001", sog_kn=0.0)
    slow = make_positions(TIMES_S + 3600, 5 + EASTWARD_DEG / 10, 0, "219000002", sog_kn=1.1)
    fragments, _ = cut_fragments(moored, slow)
    still_vessel_ids = [row["vessel_id"] for row in fragments.to_pylist() if row["state"] == "still"]
    assert still_vessel_ids == ["219000001"]


@pytest.mark.parametrize("false_speed_kn", [102.2, 51.1, 10.8, 3.0])
@pytest.mark.parametrize("interval_s", [10, 180])
def test_positions_outrank_the_false_speed_of_a_moored_vessel(false_speed_kn, interval_s):
    times_s = np.arange(0, 5400, interval_s)
    is_moored = (times_s >= 1800) & (times_s <= 3600)
    lon = 5 + 5e-5 * (times_s - np.clip(times_s - 1800, 0, 1800))
    positions = make_positions(times_s, lon, sog_kn=np.where(is_moored, false_speed_kn, 10.8))
    fragments, dropped = cut_fragments(positions)
    assert [state for state in fragments["state"].to_pylist() if state != "pause"] == ["moving", "still", "moving"]
    assert len(dropped) == 0
    fixes = Fixes.from_positions(positions, SETTINGS)
    assert not fixes.is_under_way[len(fixes) // 2]
