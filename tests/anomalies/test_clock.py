import pyarrow as pa
import pytest

from aisnav_spark.anomalies.clock import estimate_current_time_us
from aisnav_spark.core.timestamps import SECOND_US


def estimate_time_s(tracks):
    """Each track is one vessel's times in seconds."""
    rows = [{"vessel_id": str(i), "time": time_s * SECOND_US} for i, track in enumerate(tracks) for time_s in track]
    return estimate_current_time_us(pa.Table.from_pylist(rows)) / SECOND_US


@pytest.mark.parametrize("vessel_count", [1, 2, 3, 1000])
def test_agreeing_clocks_give_the_last_fix(vessel_count):
    assert estimate_time_s([[0, 1000 - index] for index in range(vessel_count)]) == 1000


@pytest.mark.parametrize(("vessel_count", "fast_count"), [(2, 1), (30, 1), (1000, 50)])
@pytest.mark.parametrize("lead_s", [300, 3600, 10**9])
def test_fast_clocks_do_not_move_the_time(vessel_count, fast_count, lead_s):
    assert estimate_time_s([[0, 60]] * vessel_count + [[lead_s, lead_s + 60]] * fast_count) == 60


@pytest.mark.parametrize("stray_track", [[], [9600]])
def test_vessels_that_leave_one_by_one_give_the_last_tracks_end(stray_track):
    tracks = [range(0, end_s + 1, 60) for end_s in range(600, 6001, 600)]
    assert estimate_time_s([*tracks, stray_track]) == 6000
    assert estimate_time_s([[*tracks[0], *stray_track], *tracks[1:]]) == 6000


def test_vessels_that_left_together_long_ago_do_not_delay_the_time():
    assert estimate_time_s([[0]] * 90 + [[86_400]] * 10) == 86_400
