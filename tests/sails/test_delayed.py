import numpy as np
import pyarrow as pa
import pytest

from aisnav_spark.anomalies.fixes import Fixes
from aisnav_spark.config import Sails
from aisnav_spark.core.arrow import get_array
from harness.kernels import SETTINGS, cut_fragments, make_positions

DEG_PER_S = 0.003 / 60  # 10.8 knots
TIMES_S = np.arange(7, 10 * 3600, 60)


def make_voyage(times_s, delay_s=0, lat=0.10001, has_motion=True):
    motion = {"sog_kn": 10.8, "cog_deg": 90.1} if has_motion else {}
    return make_positions(times_s + delay_s, 5.00001 + DEG_PER_S * times_s, lat, **motion)


def make_ferry(times_s, delay_s=0):
    """A ferry that repeats exactly the same reports each hour: 20 minutes each way, and 10 at each pier."""
    phase_s = times_s % 3600
    lon = 5.00001 + DEG_PER_S * np.interp(phase_s, [0, 1200, 1800, 3000], [0, 1200, 1200, 0])
    sog_kn = np.where(phase_s % 1800 < 1200, 10.8, 0)
    return make_positions(times_s + delay_s, lon, 0.10001, sog_kn=sog_kn, cog_deg=np.where(phase_s < 1800, 90.1, 270.1))


@pytest.mark.parametrize("has_motion", [True, False], ids=["reported_speed", "no_speed"])
@pytest.mark.parametrize("offset_s", [0, 25], ids=["exact", "between_reports"])
@pytest.mark.parametrize("delay_s", [317, 1817, 7 * 3600 + 17])
def test_delayed_copies_are_dropped_with_their_own_reason(delay_s, offset_s, has_motion):
    voyage = make_voyage(TIMES_S, has_motion=has_motion)
    copies = make_voyage(TIMES_S[10:70] + offset_s, delay_s, has_motion=has_motion)
    fragments, dropped = cut_fragments(voyage, copies)
    assert dropped["state"].to_pylist() == ["delayed_copy"] * len(copies)
    assert fragments == cut_fragments(voyage)[0]
    assert Fixes.from_positions(pa.concat_tables([voyage, copies]), SETTINGS).table["time"] == voyage["time"]


def test_late_reports_that_fill_a_gap_are_dropped():
    is_late = (TIMES_S > 3600) & (TIMES_S < 7200)
    _, dropped = cut_fragments(make_voyage(TIMES_S[~is_late]), make_voyage(TIMES_S[is_late], 20_000))
    assert dropped["state"].to_pylist() == ["delayed_copy"] * is_late.sum()


def test_copies_of_a_departure_do_not_displace_the_moored_vessel():
    trip = make_ferry(TIMES_S[:60])
    moored = make_positions(TIMES_S[60:], 5.00001, 0.10001, sog_kn=0.0, cog_deg=270.1)
    _, dropped = cut_fragments(trip, moored, make_ferry(TIMES_S[:50], 7217))
    assert not np.isin(get_array(dropped, "start_time"), get_array(moored, "time")).any()
    assert dropped["state"].to_pylist().count("delayed_copy") > 40


def test_a_ferry_that_repeats_its_coordinates_loses_nothing():
    _, dropped = cut_fragments(make_ferry(TIMES_S))
    assert len(dropped) == 0


def test_a_spike_does_not_make_a_ferry_a_copy_of_itself():
    _, dropped = cut_fragments(make_ferry(TIMES_S), make_positions([7500], 6.00001, 0.10001, sog_kn=10.8))
    assert dropped["state"].to_pylist() == ["spike"]


@pytest.mark.parametrize(
    "vessels",
    [
        [make_ferry(TIMES_S), make_positions(TIMES_S + 20, 6.00001, 0.10001, sog_kn=0.0)],
        [make_voyage(TIMES_S), make_voyage(TIMES_S, 3617, lat=0.10101)],
    ],
    ids=["ferry_and_moored", "same_lane"],
)
def test_a_second_vessel_on_the_id_is_not_a_copy(vessels):
    fragments, dropped = cut_fragments(*vessels)
    assert len(dropped) == 0
    assert set(fragments["day_track"].to_pylist()) == {0, 1}


def test_the_paper_method_keeps_copies():
    _, dropped = cut_fragments(make_voyage(TIMES_S), make_voyage(TIMES_S[:60], 1817), settings=Sails(method="paper"))
    assert len(dropped) == 0
