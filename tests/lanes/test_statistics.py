from datetime import timedelta

import pyarrow as pa
import pytest

from aisnav_spark.lanes.statistics import SUMMARY_SCHEMA, add_statistics, summarise_passages
from harness.kernels import START
from tests.lanes.builders import build_lanes, make_lane

LANE_LENGTH_M = 1000


def make_passage(lane_id="a", day=0, **columns):
    time = START + timedelta(day)
    vessel = {"vessel_id": "1", "type": "cargo", "length_m": 120.0}
    motion = {"entry_along_m": 0.0, "exit_along_m": 1000.0, "speed_kn": 10.0, "offset_m": 0.0}
    return {"lane_id": lane_id, "entry_time": time, "exit_time": time} | vessel | motion | columns


def summarise_rows(*rows):
    return summarise_passages(pa.Table.from_pylist(list(rows)), LANE_LENGTH_M)


def test_divided_passage_counts_once_in_every_figure():
    tenths = [make_passage(entry_along_m=100.0 * index, exit_along_m=100.0 * index + 100) for index in range(10)]
    other = {"type": None, "length_m": None, "speed_kn": 20.0, "offset_m": 30.0}
    summary = summarise_rows(*tenths, make_passage(vessel_id="2", **other), make_passage(vessel_id="3", **other))
    assert (summary["passage_count"], summary["vessel_count"]) == (3, 3)
    assert summary["vessel_mix"] == [("cargo", 1), ("unknown", 2)]
    assert summary["length_mix"] == [("100-150 m", 1), ("unknown", 2)]
    assert [summary[f"speed_p{percent}_kn"] for percent in (10, 50, 90)] == [10, 20, 20]
    assert summary["offset_mean_m"] == 20
    assert summary["offset_std_m"] == pytest.approx(200**0.5, abs=0.05)
    assert summary["offset_quantiles_m"] == [0] * 7 + [30] * 14


def test_mix_sums_to_the_passage_count():
    summary = summarise_rows(*(make_passage(type=name, exit_along_m=650.0) for name in ("cargo", "tanker", "tug")))
    assert summary["passage_count"] == sum(count for _, count in summary["vessel_mix"]) == 2


def test_rate_is_over_the_days_on_which_the_region_has_data():
    lanes = build_lanes(
        make_lane("busy", [(0, 0), (1000, 0)]),
        make_lane("quiet", [(0, 5000), (1000, 5000)]),
        make_lane("unused", [(0, 9000), (1000, 9000)]),
        make_lane("distant", [(2e6, 0), (2e6, 1000)]),
    )
    days_by_lane = {"busy": [0, 0, 1, 3, 4, 4], "quiet": [1], "distant": [100, 101]}
    rows = [summarise_rows(*(make_passage(lane_id, day) for day in days)) for lane_id, days in days_by_lane.items()]
    data_days = [START.date() + timedelta(day) for day in (-9000, 0, 1, 3, 4, 100, 101)]
    lanes = add_statistics(lanes, pa.Table.from_pylist(rows, SUMMARY_SCHEMA), data_days)
    assert lanes["passages_per_day"].to_pylist() == [1.5, 0.25, 0, 1]
    unused = lanes.to_pylist()[2]
    assert (unused["passage_count"], unused["vessel_mix"], unused["speed_p50_kn"]) == (0, [], None)


def test_lanes_without_any_passage_have_counts_of_zero():
    lanes = add_statistics(build_lanes(make_lane("a", [(0, 0), (1000, 0)])), SUMMARY_SCHEMA.empty_table(), [])
    assert lanes.select(["passage_count", "passages_per_day"]).to_pylist() == [
        {"passage_count": 0, "passages_per_day": 0}
    ]
