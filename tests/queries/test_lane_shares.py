"""The share of distance on lanes, and the statistics of a lake that grew by updates."""

from datetime import timedelta

import pyarrow as pa
import pytest

from aisnav_spark.core.timestamps import DAY_US, to_us
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.schemas import TABLES
from aisnav_spark.queries.lane_shares import compute_lane_shares, compute_off_lane_share
from harness.kernels import START


def test_shares_by_type_and_by_time(tmp_path):
    times = [START + timedelta(day) for day in range(3)]
    rows_by_table = {
        "vessels": [{"vessel_id": "1", "type": "cargo"}, {"vessel_id": "2"}],
        "daily_distances": [
            {"vessel_id": "1", "start_time": times[0], "end_time": times[1], "distance_m": 500},
            {"vessel_id": "1", "start_time": times[1], "end_time": times[2], "distance_m": 300},
            {"vessel_id": "2", "start_time": times[1], "end_time": times[2], "distance_m": 200},
        ],
        "lane_passages": [{"vessel_id": "1", "entry_time": times[0], "exit_time": times[2], "distance_m": 600}],
    }
    lake = Lake(tmp_path)
    with lake.open_transaction("run"):
        for name, rows in rows_by_table.items():
            lake.write_table(name, pa.Table.from_pylist(rows, TABLES[name]))
    assert list(compute_lane_shares(lake).items()) == [("all", 0.6), ("cargo", 0.75), ("unknown", 0)]
    assert compute_off_lane_share(lake, [(to_us(times[1]), to_us(times[1]) + DAY_US)]) == 0.4
    assert compute_off_lane_share(lake, [(0, DAY_US)]) == 0


def test_update_keeps_the_lanes_and_counts_the_new_passages(sea, updated):
    fitted_lanes, lanes = (
        Lake(path).collect_table("lanes").to_pandas().set_index("lane_id") for path in (sea.fitted_lake, updated)
    )
    assert lanes["centreline"].equals(fitted_lanes["centreline"])
    assert lanes["name"].is_unique
    assert lanes["passage_count"].sum() > 1.2 * fitted_lanes["passage_count"].sum()
    passages = Lake(updated).collect_table("lane_passages").to_pandas()
    covered_m = passages.eval("exit_along_m - entry_along_m").groupby(passages["lane_id"]).sum()
    expected_counts = covered_m.reindex(lanes.index, fill_value=0) / lanes["length_m"]
    assert lanes["passage_count"].tolist() == pytest.approx(expected_counts.tolist(), abs=1)
    assert compute_lane_shares(Lake(updated))["all"] > 0.7
