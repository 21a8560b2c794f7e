"""The routes stage: `fragments` to `ports`, `visits`, `legs` and `routes`."""

from collections.abc import Sequence
from datetime import date
from functools import partial
from operator import itemgetter
from pathlib import Path

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from aisnav_spark.config import Settings
from aisnav_spark.core.arrow import select_fields
from aisnav_spark.core.timestamps import to_datetime
from aisnav_spark.lake.backend import Condition
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.scans import TableScan
from aisnav_spark.lake.schemas import LEGS, ROUTES, VISITS
from aisnav_spark.lake.stages import ROUTES_STAGE, Drift, RoutesState
from aisnav_spark.pipeline.job import Job
from aisnav_spark.pipeline.open_stays import find_open_stay_visits
from aisnav_spark.pipeline.repair import find_day_runs
from aisnav_spark.pipeline.repair_scopes import find_leg_scope, scan_scope_fragments
from aisnav_spark.pipeline.repair_state import pop_removed_ids
from aisnav_spark.pipeline.stages import StageImplementation
from aisnav_spark.pipeline.stages.patterns import write_topics
from aisnav_spark.ports.destinations import DestinationCount
from aisnav_spark.ports.merging import merge_ports
from aisnav_spark.ports.names import complete_ports
from aisnav_spark.ports.port import Port, assign_port_ids, build_ports_table, parse_ports_table
from aisnav_spark.ports.port_file import read_ports
from aisnav_spark.ports.transforms import count_reported_destinations, discover_ports_by_tile
from aisnav_spark.routes.endpoints import HARBOUR_COLUMNS, PORT_PAIR_COLUMNS
from aisnav_spark.routes.identity import assign_route_ids
from aisnav_spark.routes.route import RouteRow
from aisnav_spark.routes.transforms import (
    compute_route_statistics,
    extract_visits_and_legs,
    fit_route_shapes,
    score_legs_by_route,
)
from aisnav_spark.sails.transforms import TRACK_COLUMNS
from aisnav_spark.spark.frames import to_frame
from aisnav_spark.spark.streams import TaskStream, cache_outputs


def read_user_ports(settings: Settings) -> list[Port]:
    return read_ports(Path(settings.ports.file)) if settings.ports.file else []


def build_tables(job: Job, changed_days: set[date]) -> RoutesState:
    """Fit the ports and routes to all the selected fragments, and write the stage's four tables."""
    pop_removed_ids(job.lake, ROUTES_STAGE)
    fragments = job.scan_selected_fragments(TRACK_COLUMNS)
    ports = read_user_ports(job.settings)
    if not ports or job.settings.ports.mode == "merge":
        ports = merge_ports(_discover_ports(job, fragments), ports)
    if ports:
        _write_tables(job, fragments, ports)
        state = RoutesState(unrouted_share=_compute_unrouted_share(job.lake))
    else:
        job.lake.clear_tables("ports", "visits", "legs", "routes")
        state = RoutesState()
    if job.lake.count_rows("topics"):  # their descriptions contain port names
        write_topics(job, job.lake.collect_table("topics"))
    return state


def repair_tables(job: Job, changed_days: set[date]) -> RoutesState:
    """Replace the visits and legs that `changed_days` can affect, by the stored ports and routes."""
    lake = job.lake
    ports = _read_stored_ports(lake)
    route_rows = lake.collect_table("routes").to_pylist()
    stay_ids, stay_visits = find_open_stay_visits(job, changed_days)
    scope = find_leg_scope(job, ROUTES_STAGE, _read_anchors(job, ports), changed_days, excluded_ids=stay_ids)
    filter_visits = partial(scope.filter_rows, time_column="arrival_time")
    fragments = scan_scope_fragments(job, TRACK_COLUMNS, scope, changed_days)
    outputs = extract_visits_and_legs(fragments, ports, job.settings.sails, scope.split_inputs)
    with cache_outputs(outputs) as get_stream:
        old_visits = job.open_scan("visits").filter_rows(filter_visits).to_frame()
        new_visits = get_stream("visits").map_items(filter_visits).to_frame(VISITS)
        if len(stay_visits):  # each replaces the stored row that has its key
            new_visits = new_visits.unionByName(to_frame(job.spark, stay_visits))
        lake.replace_rows("visits", old_visits, new_visits)
        old_legs = job.open_scan("legs").filter_rows(scope.filter_rows).to_frame()
        new_legs = score_legs_by_route(get_stream("legs").map_items(scope.filter_rows), route_rows, ports)
        lake.replace_rows("legs", old_legs, new_legs.to_frame(LEGS))
    _write_routes(job, route_rows)

    ends_on_changed_days: list[list[Condition]] = [
        [("end_time", ">=", to_datetime(run.start_us)), ("end_time", "<", to_datetime(run.end_us))]
        for run in find_day_runs(changed_days)
    ]
    state = ROUTES_STAGE.read_state(lake)
    state.drift = Drift(at_fit=state.unrouted_share or 0, now=_compute_unrouted_share(lake, ends_on_changed_days))
    return state


def apply_models(job: Job, fragments: TableScan) -> DataFrame:
    """Return the rows of `legs` for `fragments`, by the stored ports and routes."""
    ports = _read_stored_ports(job.lake)
    outputs = extract_visits_and_legs(fragments, ports, job.settings.sails)
    route_rows = job.lake.collect_table("routes").to_pylist()
    return score_legs_by_route(outputs.map_items(itemgetter("legs")), route_rows, ports).to_frame(LEGS)


def _read_stored_ports(lake: Lake) -> list[Port]:
    return parse_ports_table(lake.collect_table("ports"))


def _discover_ports(job: Job, fragments: TableScan) -> list[Port]:
    return assign_port_ids(discover_ports_by_tile(fragments, job.settings.sails), _read_stored_ports(job.lake))


def _write_tables(job: Job, fragments: TableScan, ports: Sequence[Port]) -> None:
    # Round the coordinates as the table stores them, so that a later repair finds the same visits.
    ports = parse_ports_table(build_ports_table(ports))
    with cache_outputs(extract_visits_and_legs(fragments, ports, job.settings.sails)) as get_stream:
        job.lake.write_stream("visits", get_stream("visits"))
        unscored_legs = get_stream("legs")
        destination_counts = _collect_destination_counts(job, unscored_legs)
        named_ports = complete_ports(ports, destination_counts, _read_stored_ports(job.lake))
        job.lake.write_table("ports", build_ports_table(named_ports))
        route_rows = _fit_routes(job, unscored_legs, named_ports)
        job.lake.write_stream("legs", score_legs_by_route(unscored_legs, route_rows, named_ports))
    _write_routes(job, route_rows)


def _collect_destination_counts(job: Job, legs: TaskStream[pa.Table]) -> list[DestinationCount]:
    if not job.lake.count_rows("vessel_history", [("destination", "!=", None)]):
        return []
    arrivals = legs.to_frame(select_fields(LEGS, ["leg_id", "vessel_id", "destination_id", "end_time"]))
    counts = count_reported_destinations(arrivals, job.read_frame("vessel_history"))
    return [DestinationCount(**row.asDict()) for row in counts.collect()]


def _fit_routes(job: Job, unscored_legs: TaskStream[pa.Table], ports: Sequence[Port]) -> list[RouteRow]:
    """Return rows of `routes` without statistics, in a deterministic order."""
    rows = fit_route_shapes(unscored_legs, ports, job.settings.routes, job.settings.seed).toArrow().to_pylist()
    rows.sort(key=lambda row: (row["origin_id"], row["destination_id"], row["centreline"]))
    identity_columns = ["route_id", *PORT_PAIR_COLUMNS, *HARBOUR_COLUMNS, "centreline"]
    previous_rows = job.lake.collect_table("routes", identity_columns).to_pylist()
    route_ids = assign_route_ids(rows, previous_rows)
    return [row | {"route_id": route_id} for row, route_id in zip(rows, route_ids, strict=True)]


def _write_routes(job: Job, route_rows: Sequence[RouteRow]) -> None:
    """Write the routes that have legs, with statistics from the table `legs`."""
    statistics = compute_route_statistics(job.read_frame("legs"), job.read_frame("vessels")).toArrow().to_pylist()
    statistics_by_id = {row["route_id"]: row for row in statistics}
    rows = [row | statistics_by_id[row["route_id"]] for row in route_rows if row["route_id"] in statistics_by_id]
    job.lake.write_table("routes", pa.Table.from_pylist(rows, ROUTES))


def _read_anchors(job: Job, ports: Sequence[Port]) -> DataFrame:
    """Return the visits to berths and gates, which bound a repair. A leg can continue through an anchorage."""
    anchorage_ids = [port.port_id for port in ports if port.kind == "anchorage"]
    return job.read_frame("visits").where(~F.col("port_id").isin(anchorage_ids))


def _compute_unrouted_share(lake: Lake, alternatives: Sequence[Sequence[Condition]] = ((),)) -> float:
    """Of the legs that meet one of the disjoint `alternatives`, return the share that have no route or are outliers."""

    def count_legs(*conditions: Condition) -> int:
        return sum(lake.count_rows("legs", [*alternative, *conditions]) for alternative in alternatives)

    routeless_count = count_legs(("route_id", "==", None))
    outlier_count = count_legs(("is_outlier", "==", True))
    leg_count = count_legs()
    return round((routeless_count + outlier_count) / max(leg_count, 1), 4)


IMPLEMENTATION = StageImplementation(build=build_tables, repair=repair_tables)
