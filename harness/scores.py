"""A whole lake's results against a simulation's ground truth."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, TypedDict

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.spatial import KDTree

from aisnav_spark.geo import sphere
from aisnav_spark.routes.curves import resample_line
from aisnav_spark.routes.route import decode_line
from aisnav_spark.sails.points import unpack_points
from aisnav_spark.simulate.scoring import (
    Truth,
    compute_distance_to_line_m,
    match_true_ports,
    match_true_trips,
    to_epoch_s,
)

SCORED_TABLES = ("ports", "legs", "routes", "sails", "fragments")
_MAX_LANE_DISTANCE_M = 300  # a centreline or a point that is nearer than this is on the lane
_MIN_DETOUR_M = 1000  # a trip with a smaller detour counts as neither a detour nor normal
_CENTRELINE_POINT_COUNT = 500


class FlagCount(NamedTuple):
    flagged: int
    total: int


@dataclass(frozen=True)
class AnomalyScores:
    planted_by_kind: dict[str, FlagCount]  # flagged by an event of the same kind
    normal_sails: FlagCount  # flagged by any event


class RouteScores(TypedDict):
    ports_missed: int
    ports_false: int
    routes_missed: int
    routes_false: int
    trips: int
    trips_recovered: int  # as exactly one leg
    centreline_mean_m: float
    centreline_worst_m: float
    detours: int
    detours_flagged: int
    normal_legs: int
    normal_flagged: int
    mixed_sails: int


def _count_flagged(intervals: pd.DataFrame, anomalies: pd.DataFrame, join_columns: list[str]) -> FlagCount:
    """Count the intervals (`start_s` to `end_s`) that overlap an anomaly with the same `join_columns`."""
    events = anomalies.rename(columns={"start_time": "event_start", "end_time": "event_end"})
    pairs = intervals.reset_index().merge(events, on=join_columns)
    starts_before_end = to_epoch_s(pairs["event_start"]) <= pairs["end_s"]
    ends_after_start = to_epoch_s(pairs["event_end"]) >= pairs["start_s"]
    return FlagCount(flagged=pairs["index"][starts_before_end & ends_after_start].nunique(), total=len(intervals))


def score_anomalies(
    anomalies: pd.DataFrame, sails: pd.DataFrame, truth: Truth, evaluation_start: datetime
) -> AnomalyScores:
    """Count the planted anomalies that were detected, and the false alarms.

    A sail is normal if it starts at or after `evaluation_start`, and its vessel has no planted anomaly or detour.
    """
    trips = truth.trips.rename(columns={"mmsi": "vessel_id", "planted": "kind"})
    is_planted = trips["kind"] != ""
    anomalous_vessel_ids = trips["vessel_id"][is_planted | (trips["detour_m"] > 0)]
    sails = sails.assign(start_s=to_epoch_s(sails["start_time"]), end_s=to_epoch_s(sails["end_time"]))
    is_normal = (sails["start_s"] >= evaluation_start.timestamp()) & ~sails["vessel_id"].isin(anomalous_vessel_ids)
    return AnomalyScores(
        planted_by_kind={
            kind: _count_flagged(planted_trips, anomalies, ["vessel_id", "kind"])
            for kind, planted_trips in trips[is_planted].groupby("kind")
        },
        normal_sails=_count_flagged(sails[is_normal], anomalies, ["vessel_id"]),
    )


def _compute_centreline_errors_m(routes: pd.DataFrame, truth: Truth, port_names: Mapping[str, str]) -> list[float]:
    """Return the centreline's mean distance from the lane, for each true lane and direction that has a route."""
    errors_m = {}
    for route in routes.itertuples():
        centreline = resample_line(decode_line(route.centreline), _CENTRELINE_POINT_COUNT)
        origin = port_names.get(route.origin_id, "")
        destination = port_names.get(route.destination_id, "")
        for lane_name, (lane_origin, lane_destination, lane_xyz) in truth.lanes.items():
            if {lane_origin, lane_destination} != {origin, destination}:
                continue
            error_m = compute_distance_to_line_m(centreline, lane_xyz).mean()
            if error_m < _MAX_LANE_DISTANCE_M:
                errors_m[lane_name, origin] = float(error_m)
    return list(errors_m.values())


def _has_point_on_lane(xyz: np.ndarray, truth: Truth, lane_name: str) -> bool:
    _, _, lane_xyz = truth.lanes[lane_name]
    distances_m, _ = KDTree(lane_xyz).query(xyz)
    return bool(distances_m.min() < _MAX_LANE_DISTANCE_M)


def _count_mixed_sails(sails: pa.Table, fragments: pa.Table, truth: Truth) -> int:
    """Count the sails of a shared MMSI that have points on the lanes of both its vessels."""
    lane_names_by_mmsi = truth.trips.groupby("mmsi")["lane"].unique()
    index_by_fragment_id = {
        fragment_id: index for index, fragment_id in enumerate(fragments["fragment_id"].to_pylist())
    }
    mixed_count = 0
    for sail in sails.select(["vessel_id", "fragment_ids"]).to_pylist():
        lane_names = lane_names_by_mmsi[sail["vessel_id"]]
        if len(lane_names) > 1:
            indexes = [index_by_fragment_id[fragment_id] for fragment_id in sail["fragment_ids"]]
            points = unpack_points(fragments["points"].take(indexes))[0]
            xyz = sphere.to_xyz(points["lon"], points["lat"])
            mixed_count += sum(_has_point_on_lane(xyz, truth, lane_name) for lane_name in lane_names) > 1
    return mixed_count


def score_against_truth(tables: Mapping[str, pa.Table], truth: Truth) -> RouteScores:
    """Score the ports, routes, legs and sails in `tables`, which holds each of `SCORED_TABLES`."""
    ports = tables["ports"].to_pandas()
    routes = tables["routes"].to_pandas()
    port_names = match_true_ports(ports, truth)
    errors_m = _compute_centreline_errors_m(routes, truth, port_names)
    recovered_trips = match_true_trips(tables["legs"].to_pandas(), truth, port_names)
    lane_trips = recovered_trips[recovered_trips["lane"] != ""]
    detours = lane_trips[lane_trips["detour_m"] >= _MIN_DETOUR_M]
    normal_trips = lane_trips[lane_trips["detour_m"] == 0]
    return RouteScores(
        ports_missed=len(truth.ports) - len(port_names),
        ports_false=len(ports) - len(port_names),
        routes_missed=2 * len(truth.lanes) - len(errors_m),  # a lane has a route in each direction
        routes_false=len(routes) - len(errors_m),
        trips=len(truth.trips),
        trips_recovered=len(recovered_trips),
        centreline_mean_m=float(np.mean(errors_m)),
        centreline_worst_m=max(errors_m, default=np.nan),
        detours=len(detours),
        detours_flagged=int(detours["is_outlier"].sum()),
        normal_legs=len(normal_trips),
        normal_flagged=int(normal_trips["is_outlier"].sum()),
        mixed_sails=_count_mixed_sails(tables["sails"], tables["fragments"], truth),
    )
