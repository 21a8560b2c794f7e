"""Read what the printed report shows: samples of a lake's tables, whose sizes do not grow with the lake's."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.timestamps import to_midnight
from aisnav_spark.lake.backend import Condition
from aisnav_spark.lake.schemas import ROUTES, TOPICS
from aisnav_spark.queries.view import LakeView
from aisnav_spark.report.tables import LakeSummary, ReportTables, Row

_SAIL_SAMPLE_SIZE = 4000
_MAX_SAMPLED_POSITIONS = 10_000_000  # of the days that sails are sampled from, whose fragments are read
_MAX_ROUTES = 400
_MAX_LANES = 3000
_MAX_PORTS = 5000

_SAIL_COLUMNS = ["sail_id", "start_time", "end_time", "fragment_ids"]
_LANE_COLUMNS = ["lane_id", "name", "length_m", "width_90_m", "passage_count", "centreline"]
_TOPIC_COLUMNS = [name for name in TOPICS.names if name not in ("concentration", "weights")]


def _read_sail_points(view: LakeView) -> list[np.ndarray]:
    """Sample the sails of the latest days that have any. With a filter by vessel, few match, and all days count."""
    position_counts = view.lake.count_rows_by_day("positions")
    last_sails = view.read_top_rows("sails", ["sail_id", "start_time"], "start_time", 1)
    conditions: list[Condition] = []
    if len(last_sails) and not view.get_conditions("vessels"):
        days = [day for day in reversed(position_counts) if day <= last_sails["start_time"][0].as_py().date()]
        day_count = np.searchsorted(np.cumsum([position_counts[day] for day in days]), _MAX_SAMPLED_POSITIONS) + 1
        if day_count < len(days):
            conditions.append(("start_time", ">=", to_midnight(days[day_count - 1])))
    return view.read_sail_points(view.sample_table("sails", _SAIL_SAMPLE_SIZE, _SAIL_COLUMNS, *conditions))


def _read_routes(view: LakeView) -> pa.Table:
    """Return the busiest routes, less those that have no leg within the view's filter."""
    routes = view.read_top_rows("routes", ROUTES.names, "n_legs", _MAX_ROUTES)
    if not view.filter_description:
        return routes
    used_route_ids = pa.array(list(view.count_values("legs", "route_id")), pa.string())
    return routes.filter(pc.is_in(routes["route_id"], used_route_ids))


def _read_lanes(view: LakeView) -> pa.Table:
    """Return the busiest lanes. With a filter, `passage_count` is of the matching passages."""
    lanes = view.lake.collect_table("lanes", _LANE_COLUMNS)
    if view.filter_description:
        covered_m = np.zeros(len(lanes))
        columns = ["lane_id", "entry_along_m", "exit_along_m"]
        for batch in view.lake.scan_table("lane_passages", columns, view.get_conditions("lane_passages")):
            lane_indexes = pc.index_in(batch["lane_id"], lanes["lane_id"]).to_numpy()
            np.add.at(covered_m, lane_indexes, get_array(batch, "exit_along_m") - get_array(batch, "entry_along_m"))
        counts = np.maximum(np.rint(covered_m / get_array(lanes, "length_m")), covered_m > 0).astype(np.int64)
        lanes = lanes.drop_columns("passage_count").append_column("passage_count", [counts]).filter(counts > 0)
    return lanes.sort_by([("passage_count", "descending"), ("lane_id", "ascending")])[:_MAX_LANES]


def _read_ports(view: LakeView, routes: pa.Table, visit_counts: Counter[str]) -> list[Row]:
    """Return the endpoints of `routes` and then the other ports, each in descending order of visits."""
    endpoint_ids = {*get_array(routes, "origin_id"), *get_array(routes, "destination_id")}
    ports = view.lake.collect_table("ports").to_pylist()
    ports.sort(key=lambda port: (port["port_id"] not in endpoint_ids, -visit_counts[port["port_id"]]))
    return ports[:_MAX_PORTS]


def read_report_tables(view: LakeView) -> ReportTables:
    routes = _read_routes(view)
    visit_counts = view.count_values("visits", "port_id")
    return ReportTables(
        sail_points=_read_sail_points(view),
        ports=_read_ports(view, routes, visit_counts),
        visit_counts=visit_counts,
        routes=routes,
        lanes=_read_lanes(view),
        topics=view.lake.collect_table("topics", _TOPIC_COLUMNS).sort_by("topic"),
        patterns=view.lake.collect_table("patterns"),
    )


def summarise_lake(view: LakeView) -> LakeSummary:
    return LakeSummary(
        has_density="density" in view.lake.versions,
        sail_count=view.lake.count_rows("sails", view.get_conditions("sails")),
        filter_description=view.filter_description,
    )
