"""The share of the distance sailed that lies on lanes, from the tables `daily_distances` and `lane_passages`."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.timestamps import to_datetime
from aisnav_spark.lake.backend import Condition
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.schemas import get_time_range_columns
from aisnav_spark.queries.vessel_types import TYPE_LABELS, VesselTypes, read_vessel_types

ALL_TYPES = "all"
_DISTANCE_TABLES = ("daily_distances", "lane_passages")
LANE_SHARE_TABLES = ("vessels", *_DISTANCE_TABLES)


def compute_lane_shares(lake: Lake) -> dict[str, float]:
    """Return the share for `ALL_TYPES`, and then for each vessel type that sailed, in descending order of distance."""
    vessel_types = read_vessel_types(lake)
    sailed_m = _sum_distance_by_type(lake, "daily_distances", vessel_types)
    on_lanes_m = _sum_distance_by_type(lake, "lane_passages", vessel_types)
    distances_m = [(ALL_TYPES, sailed_m.total()), *sailed_m.most_common()]
    on_lanes_m[ALL_TYPES] = on_lanes_m.total()
    return {name: _compute_share(on_lanes_m[name], total_m) for name, total_m in distances_m if total_m}


def compute_off_lane_share(lake: Lake, time_ranges_us: Sequence[tuple[int, int]]) -> float:
    """Return the share of the distance sailed in the disjoint `time_ranges_us` that is on no lane, or 0 if none was."""
    sailed_m, on_lanes_m = (
        sum(_sum_distance_in_range(lake, table_name, *time_range) for time_range in time_ranges_us)
        for table_name in _DISTANCE_TABLES
    )
    return _compute_share(max(sailed_m - on_lanes_m, 0), sailed_m) if sailed_m else 0.0


def _compute_share(part_m: float, total_m: float) -> float:
    """A passage includes the drift during a brief stop, so `part_m` may exceed `total_m`."""
    return round(min(part_m / total_m, 1.0), 4)


def _sum_distance_by_type(lake: Lake, table_name: str, vessel_types: VesselTypes) -> Counter[str]:
    distances_m = sum(
        np.bincount(vessel_types.look_up_types(batch), get_array(batch, "distance_m"), len(TYPE_LABELS))
        for batch in lake.scan_table(table_name, ["vessel_id", "distance_m"])
    )
    return Counter(dict(zip(TYPE_LABELS, np.rint(distances_m).astype(int).tolist(), strict=True)))


def _sum_distance_in_range(lake: Lake, table_name: str, start_us: int, end_us: int) -> float:
    """Count each row in proportion to the part of its duration that is in the range."""
    start_column, end_column = get_time_range_columns(table_name)
    overlaps: list[Condition] = [(end_column, ">=", to_datetime(start_us)), (start_column, "<", to_datetime(end_us))]
    total_m = 0.0
    for batch in lake.scan_table(table_name, [start_column, end_column, "distance_m"], overlaps):
        times_us = np.array([get_array(batch, start_column), get_array(batch, end_column)])
        shares = np.ptp(times_us.clip(start_us, end_us), axis=0) / np.maximum(np.ptp(times_us, axis=0), 1)
        total_m += float(shares @ get_array(batch, "distance_m"))
    return total_m
