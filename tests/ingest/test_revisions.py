import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from aisnav_spark.cli import SAMPLE_FILE
from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.timestamps import DAY_US, SECOND_US
from aisnav_spark.ingest.duplicates import PurgeFilter, to_position_records
from aisnav_spark.ingest.revisions import Revision, compare_versions, sum_comparisons
from tests.ingest.reader import load_file

MINUTE_US = 60 * SECOND_US
HOUR_US = 3600 * SECOND_US


@pytest.fixture(scope="module")
def week():
    """Real traffic, with ferries that repeat their tracks and vessels that stay moored."""
    return to_position_records(load_file(SAMPLE_FILE).positions, PurgeFilter())


def select_hours(records, start_h, end_h):
    hours = (get_array(records, "time") - get_array(records, "time").min() // DAY_US * DAY_US) / HOUR_US
    return records.filter((hours >= start_h) & (hours < end_h))


def set_columns(records, **columns):
    return pa.table({name: columns.get(name, records[name]) for name in records.column_names})


def shift_times(records, hours):
    return set_columns(records, time=pc.add(records["time"], hours * HOUR_US))


def round_to_minutes(records):
    return set_columns(records, time=get_array(records, "time") // MINUTE_US * MINUTE_US)


def classify_change(stored, new):
    new = set_columns(new, is_new=np.ones(len(new), bool))
    (comparison,) = sum_comparisons(compare_versions(pa.concat_tables([stored, new]))).values()
    return comparison.classify_revision()


@pytest.mark.parametrize(
    ("change_week", "expected"),
    [
        pytest.param(lambda week: select_hours(week, 0, 60), Revision.EXTENSION, id="grown"),
        pytest.param(lambda week: select_hours(week, 30, 54), Revision.SUCCESSION, id="rolling window"),
        pytest.param(lambda week: select_hours(week, 48, 72), Revision.SUCCESSION, id="next day"),
        pytest.param(lambda week: round_to_minutes(select_hours(week, 24, 48)), Revision.CORRECTION, id="rounded"),
        pytest.param(lambda week: week[:0], Revision.SUCCESSION, id="emptied"),
        pytest.param(lambda week: shift_times(select_hours(week, 24, 48), 5), Revision.CORRECTION, id="shifted"),
        pytest.param(lambda week: shift_times(select_hours(week, 26, 99), -5), Revision.CORRECTION, id="and grown"),
        pytest.param(lambda week: shift_times(select_hours(week, 24, 30), 5), Revision.AMBIGUOUS, id="and truncated"),
        pytest.param(
            lambda week: set_columns(select_hours(week, 24, 48), lon=pc.negate(select_hours(week, 24, 48)["lon"])),
            Revision.CORRECTION,
            id="other hemisphere",
        ),
        pytest.param(
            lambda week: pa.concat_tables([select_hours(week, 24, 44), shift_times(select_hours(week, 44, 48), 1)]),
            Revision.CORRECTION,
            id="partly shifted",
        ),
    ],
)
def test_a_change_to_a_day_of_real_traffic(week, change_week, expected):
    assert classify_change(select_hours(week, 24, 48), change_week(week)) is expected


def test_no_vessels_next_day_is_taken_for_a_correction_even_at_low_precision(week):
    rounded = set_columns(
        round_to_minutes(week),
        lon=pc.round(week["lon"], 4),
        lat=pc.round(week["lat"], 4),
        file_id=week["vessel_id"].cast(pa.int64()),
    )
    next_day = select_hours(rounded, 48, 72)
    records = [select_hours(rounded, 24, 48), set_columns(next_day, is_new=np.ones(len(next_day), bool))]
    revisions = {
        value.classify_revision() for value in sum_comparisons(compare_versions(pa.concat_tables(records))).values()
    }
    assert revisions == {Revision.EXTENSION, Revision.SUCCESSION}


def test_the_same_positions_at_other_times_are_ambiguous_if_no_vessel_moves(week):
    stationary = set_columns(week[:50], lon=np.full(50, -74.0), lat=np.full(50, 40.7))
    assert classify_change(stationary, shift_times(stationary, 24)) is Revision.AMBIGUOUS


def test_one_repeated_step_does_not_decide_for_a_log_of_moored_vessels(week):
    lon = np.where(np.arange(50) < 25, -74.0, -74.01)
    lon[24] = -74.005
    vessel_ids = ["219000001"] * 50
    time_us = 60 * SECOND_US * np.arange(50)
    marina = set_columns(week[:50], vessel_id=vessel_ids, time=time_us, lon=lon, lat=np.full(50, 40.7))
    assert classify_change(marina, shift_times(marina, 24)) is Revision.AMBIGUOUS
