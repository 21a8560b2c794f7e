import numpy as np
import pyarrow as pa

from aisnav_spark.anomalies.baseline import Baseline
from aisnav_spark.anomalies.kinds import COURSE_REVERSAL, MIN_THRESHOLDS, SILENCE, STATUS_ALERT
from aisnav_spark.lake.schemas import BASELINE


def test_stored_columns_map_to_named_fields_and_back():
    rows = [
        {"name": "codes", "width": 10, "values": [1, 2, 3, 0, 1, 12, 80, 0.4, 2, 0.5]},
        {"name": "passes", "width": 5, "values": [4, 5, 6, 7, 0]},
        {"name": "habits", "width": 7, "values": [8, 9, 10, SILENCE, 1000.5, 0, 3.5]},
        {"name": "bars", "width": len(MIN_THRESHOLDS), "values": (2 * MIN_THRESHOLDS).tolist()},
        {"name": "vessels", "width": 3, "values": [2**52 - 1, 84, 120.5]},
        {"name": "gaps", "width": 4, "values": [11, 12, 13, 480_000]},
        {"name": "gap_weight", "width": 1, "values": [0.25]},
    ]
    baseline = Baseline.from_table(pa.Table.from_pylist(rows, BASELINE))
    assert baseline.codes.max_speed_kn == 12
    assert baseline.codes.spreads._asdict() == {"position_m": 80, "direction": 0.4, "speed_kn": 2}
    assert baseline.codes.rarity_costs.tolist() == [0.5]
    assert baseline.traffic_points["sail_index"].tolist() == [7]
    assert baseline.training_episodes[["kind", "start_s"]].tolist() == [(SILENCE, 1000.5)]
    assert baseline.thresholds[SILENCE] == 2
    assert baseline.to_table().to_pylist() == rows


def test_a_format_1_baseline_has_no_fleet_and_reports_only_the_new_kinds_that_need_no_training():
    rows = [
        {"name": "codes", "width": 10, "values": []},
        {"name": "passes", "width": 4, "values": [4, 5, 6, 7]},
        {"name": "habits", "width": 5, "values": []},
        {"name": "bars", "width": 5, "values": [150, 5, 0.5, 1, 1]},
    ]
    baseline = Baseline.from_table(pa.Table.from_pylist(rows, BASELINE))
    assert baseline.traffic_points[["sail_index", "vessel_index"]].tolist() == [(7, -1)]
    assert baseline.thresholds[[SILENCE, COURSE_REVERSAL, STATUS_ALERT]].tolist() == [1, np.inf, 0]
    assert Baseline.from_table(baseline.to_table()).to_table() == baseline.to_table()
