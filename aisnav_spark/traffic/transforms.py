"""Spark transforms for the traffic figures."""

from collections.abc import Collection, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.config import Sails
from aisnav_spark.core.timestamps import DAY_US
from aisnav_spark.lake.scans import TableScan, group_by_vessel, group_with_adjacent_days
from aisnav_spark.ports.port import Port
from aisnav_spark.spark.streams import TaskStream
from aisnav_spark.traffic.call_context import BOUNDING_CALLS_SCHEMA, find_bounding_calls
from aisnav_spark.traffic.density import compute_density
from aisnav_spark.traffic.density_grid import DensityGrid
from aisnav_spark.traffic.port_calls import find_port_calls
from aisnav_spark.traffic.zone import Zone
from aisnav_spark.traffic.zone_contacts import find_daily_contacts
from aisnav_spark.traffic.zone_events import build_events, describe_shapes
from aisnav_spark.traffic.zone_index import ZoneIndex


def compute_daily_density(
    fragments: TableScan, rows_by_day: Mapping[int, int], grid: DensityGrid, settings: Sails
) -> TaskStream[pa.Table]:
    """Stream the rows of `density` for some days.

    Args:
        fragments: The fragments of those days and of the adjacent days.
        rows_by_day: The number of positions on each day to compute, by day number.
    """

    def compute_group(group: tuple[int, pa.Table]) -> pa.Table:
        day, rows = group
        return compute_density(rows, day * DAY_US, (day + 1) * DAY_US, grid, settings)

    return group_with_adjacent_days(fragments, rows_by_day).map_items(compute_group)


def find_zone_contacts(
    fragments: TableScan, day_numbers: Collection[int], zones: Sequence[Zone], settings: Sails
) -> TaskStream[pa.Table]:
    """Stream the rows of `zone_contacts` for `day_numbers`. `fragments` include the lookahead of each such day."""
    index = ZoneIndex(zones)
    return group_by_vessel(fragments).map_items(
        lambda tables: find_daily_contacts(tables[0], day_numbers, index, settings)
    )


def join_zone_contacts(contacts: TableScan, zones: Sequence[Zone]) -> TaskStream[pa.Table]:
    """Stream the rows of `zone_events`."""
    shapes = describe_shapes(zones)
    return group_by_vessel(contacts).map_items(lambda tables: build_events(tables[0], shapes))


def extract_port_calls(
    visits: TableScan, legs: TableScan, history: TableScan, ports: Sequence[Port]
) -> TaskStream[pa.Table]:
    """Stream the rows of `port_calls`. The arguments are as for `find_port_calls`."""
    broadcast_ports = visits.spark.sparkContext.broadcast(ports)

    def find_group_calls(tables: list[pa.Table]) -> pa.Table:
        group_visits, group_legs, group_history = tables
        return find_port_calls(group_visits, group_legs, group_history, broadcast_ports.value)

    return group_by_vessel(visits, legs, history).map_items(find_group_calls)


def collect_bounding_calls(
    calls: TableScan, vessel_ids: pa.Array, changed_ranges_us: Sequence[tuple[int, int]]
) -> pa.Table:
    """Return the result of `find_bounding_calls` for `vessel_ids`: one short row for each vessel and range."""
    groups = group_by_vessel(calls.filter_rows(lambda rows: rows.filter(pc.is_in(rows["vessel_id"], vessel_ids))))
    bounds = groups.map_items(lambda tables: find_bounding_calls(tables[0], changed_ranges_us))
    return bounds.collect_table(BOUNDING_CALLS_SCHEMA)
