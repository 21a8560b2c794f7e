"""Reads of a lake's small tables that several commands share, without Spark."""

from datetime import date, datetime

import numpy as np
import pyarrow as pa

from aisnav_spark.anomalies.clock import estimate_current_time_us, find_bulk_end_us
from aisnav_spark.anomalies.ports_and_routes import PortsAndRoutes
from aisnav_spark.anomalies.zone_entries import AlertZones
from aisnav_spark.config import Settings
from aisnav_spark.core.timestamps import to_datetime
from aisnav_spark.lake.backend import Condition
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lanes.matching import INDEX_COLUMNS, LaneIndex
from aisnav_spark.ports.port import parse_ports_table
from aisnav_spark.sails.points import unpack_points
from aisnav_spark.traffic.zone import parse_zones_table

# Of the busiest day's position count. An isolated last day with a smaller share is a timestamp error.
_MIN_ISOLATED_DAY_SHARE = 0.01
_END_DAY_COUNT = 2  # the last day may hold nothing but a fast clock's rows


def load_ports_and_routes(lake: Lake, settings: Settings) -> PortsAndRoutes:
    ports = parse_ports_table(lake.collect_table("ports"))
    routes = lake.collect_table("routes").drop_columns(["corridor", "corridor_50"]).sort_by("route_id")
    lanes = LaneIndex(lake.collect_table("lanes", INDEX_COLUMNS))
    return PortsAndRoutes(ports, routes.to_pylist(), settings.sails, lanes)


def load_alert_zones(lake: Lake) -> AlertZones:
    return AlertZones(parse_zones_table(lake.collect_table("zones")))


def _drop_stray_last_days(days: list[date], position_counts: dict[date, int]) -> list[date]:
    """Drop the days at the end of the sorted `days` that are both isolated and sparse."""
    min_count = _MIN_ISOLATED_DAY_SHARE * max(position_counts.values(), default=0)
    for index in range(len(days) - 1, 0, -1):
        is_isolated = (days[index] - days[index - 1]).days > 1
        is_sparse = position_counts.get(days[index], 0) < min_count
        if not (is_isolated and is_sparse):
            return days[: index + 1]
    return days[:1]


def _list_fixes_since(fragments: pa.Table, start_us: int) -> pa.Table:
    """Return the `vessel_id` and `time` of each fragment's points from `start_us` on, and of the point before them."""
    points, bounds = unpack_points(fragments["points"])
    time_us = points["time_us"][bounds[0] : bounds[-1]]
    vessel_ids = fragments["vessel_id"].take(np.repeat(np.arange(len(fragments)), np.diff(bounds)))
    is_recent = time_us >= start_us
    return pa.table({"vessel_id": vessel_ids, "time": time_us.copy()}).filter(is_recent | np.roll(is_recent, -1))


def find_end_of_data(lake: Lake, settings: Settings) -> datetime:
    """Return the time 1 µs after the last fix with a plausible time, or `select.end` if it is earlier.

    The lake must have fragments.
    """
    days = _drop_stray_last_days(list(lake.count_rows_by_day("fragments")), lake.count_rows_by_day("positions"))
    is_last_day: Condition = ("day", "in", pa.array(days[-_END_DAY_COUNT:], pa.date32()))
    fragments = lake.collect_table("fragments", ["vessel_id", "end_time"], [is_last_day])
    last_fixes = pa.table({"vessel_id": fragments["vessel_id"], "time": fragments["end_time"].cast(pa.int64())})

    bulk_end_us = find_bulk_end_us(last_fixes)
    is_suspect: Condition = ("end_time", ">=", to_datetime(bulk_end_us + 1))
    suspect_fragments = lake.scan_table("fragments", ["vessel_id", "points"], [is_last_day, is_suspect])
    suspect_fixes = [_list_fixes_since(rows, bulk_end_us) for rows in suspect_fragments if len(rows)]
    end_time = to_datetime(estimate_current_time_us(pa.concat_tables([last_fixes, *suspect_fixes])) + 1)
    return min(end_time, settings.select.end or end_time)
