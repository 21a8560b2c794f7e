from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from aisnav_spark.config import Settings
from aisnav_spark.core.arrow import build_table, get_array
from aisnav_spark.core.timestamps import DAY_US, to_us
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.schemas import POSITIONS
from aisnav_spark.queries.models import find_end_of_data
from aisnav_spark.sails.fragments import cut_day


@pytest.mark.parametrize("last_hour", [12, 23])
@pytest.mark.parametrize("lead", [timedelta(hours=1), timedelta(days=27_000)])
def test_one_fast_clock_does_not_move_the_end_of_the_data(tmp_path, last_hour, lead):
    last_time = datetime(2025, 6, 1, last_hour, 30, tzinfo=UTC)
    times = [last_time - timedelta(minutes=1), last_time] * 4 + [last_time + lead]
    columns = {"vessel_id": list("AABBCCDDA"), "time": list(map(to_us, times)), "lon": 0.0, "lat": 0.0}
    positions = build_table(POSITIONS, columns)
    days = get_array(positions, "time") // DAY_US
    fragments = [cut_day(day, positions.filter(days == day), Settings().sails) for day in np.unique(days).tolist()]
    lake = Lake(tmp_path)
    with lake.open_transaction("sails"):
        lake.write_table("fragments", pa.concat_tables(fragments))
    assert find_end_of_data(lake, Settings()) == last_time + timedelta(microseconds=1)
