import numpy as np
import pyarrow as pa
import pytest

from aisnav_spark.config import Sails
from aisnav_spark.core.arrow import build_table, get_array
from aisnav_spark.core.timestamps import DAY_US
from aisnav_spark.lake.schemas import POSITIONS
from aisnav_spark.ports.events import find_events
from aisnav_spark.ports.stays import find_open_stays
from aisnav_spark.sails.fragments import cut_day
from aisnav_spark.sails.track import iter_track_batches

STEP_US = DAY_US // 144


def build_fragments(daily_longitudes):
    """A vessel that lies still on the equator, at one longitude for each day."""
    fragments = []
    for day, lon in enumerate(daily_longitudes):
        columns = {"vessel_id": "A", "time": day * DAY_US + np.arange(0, DAY_US, STEP_US), "lon": lon}
        fragments.append(cut_day(day, build_table(POSITIONS, columns | {"lat": 0.0, "sog_kn": 0.0}), Sails()))
    return pa.concat_tables(fragments)


@pytest.mark.parametrize(
    ("daily_longitudes", "change_day", "expected_end_us"),
    [
        ([0.0] * 4, 3, [4 * DAY_US - STEP_US]),
        ([0.0] * 4, 2, []),
        ([0.0, 0.0, 0.0, 0.1], 3, []),
        ([0.1] + [0.0] * 4, 4, []),
    ],
)
def test_a_stay_is_one_halt_with_two_unchanged_days(daily_longitudes, change_day, expected_end_us):
    stays = find_open_stays(build_fragments(daily_longitudes), Sails(), change_start_us=change_day * DAY_US)
    assert get_array(stays, "end_time").tolist() == expected_end_us


def test_a_drifting_halt_keeps_its_location_as_days_are_added():
    def locate_halt(day_count):
        [tracks] = iter_track_batches(build_fragments([0.002 * day for day in range(day_count)]), Sails())
        [halt] = find_events(tracks)
        return halt["xyz"]

    np.testing.assert_allclose(locate_halt(10), locate_halt(3), rtol=0, atol=1e-6)
