"""Episodes: stretches of a vessel's fixes that violate a rule. The baseline decides which of them are reported.

Episodes are rows of a pandas DataFrame. Stream checkpoints store them under these column names:

    vessel_id, kind      `kind` is an index into `KINDS`
    row                  the index of the first fix, in the `Fixes` that the episode was detected in
    route_id             of an `off_route` episode, and otherwise empty
    start_s, end_s       Unix times
    magnitude, value     as the rule defines them, from the mark with the highest magnitude
    START_XYZ_COLUMNS    the position of the first fix
    PEAK_FEATURE_COLUMNS the feature vector of that mark's peak fix
"""

import numpy as np
import pandas as pd

from aisnav_spark.anomalies import passage_rules, rules
from aisnav_spark.anomalies.fixes import MAX_LOOKBACK_S, Fixes
from aisnav_spark.anomalies.kinds import (
    COURSE_REVERSAL,
    KIND_DEFINITIONS,
    LOITERING,
    OFF_ROUTE,
    SHARED_ID,
    SILENCE,
    STATUS_ALERT,
    STOPPED_AT_SEA,
    UNUSUAL_MOVEMENT,
)
from aisnav_spark.anomalies.ports_and_routes import PortsAndRoutes
from aisnav_spark.anomalies.status_rule import mark_status_alerts
from aisnav_spark.anomalies.surprise import MAX_NORMAL_SURPRISE, CodeStatistics
from aisnav_spark.anomalies.traffic import SailCounter
from aisnav_spark.geo import sphere
from aisnav_spark.patterns.codebook import build_feature_vectors

START_XYZ_COLUMNS = ["x0", "y0", "z0"]
PEAK_FEATURE_COLUMNS = ["x", "y", "z", "east", "north", "speed_kn"]
_MAX_MERGE_GAPS_S = np.array([kind.max_merge_gap_s for kind in KIND_DEFINITIONS])

_NEXT_FIX_SHARES = np.array([0, 0.5, 1, 1.5, 2])  # of the report interval; two reports may be lost on arrival
_USED_WATER_RADIUS_RANGE_M = (250, 2000)
_USED_WATER_RADIUS_SHARE = 0.25  # of the distance from the fence, since traffic spreads in open water
_MIN_USED_WATER_SAIL_COUNT = 4  # the vessel's own way in and out are two
_MIN_OTHER_WAY_DISTANCE_M = 500  # from a route's fence; nearer, the traffic may be the route's own
_MIN_STOP_PORT_DISTANCE_M = 1200  # nearer, vessels wait for a berth, or use the edge of an anchorage
_MIN_TURN_PORT_DISTANCE_M = 2000  # nearer, vessels turn to berth, to anchor or to deliver
_MIN_LOITERING_PORT_DISTANCE_M = 10_000  # nearer, they wait for a berth or a pilot


def compute_silence_s(fixes: Fixes, end_of_data_s: np.ndarray | float) -> np.ndarray:
    """Return the time from each fix to its vessel's next, or else to `end_of_data_s`, up to `MAX_LOOKBACK_S`.

    A next fix beyond that limit counts as none, so a stray date does not prolong a silence past the end of the data.
    """
    next_time_s = np.roll(fixes.time_s, -1)
    has_next_fix = ~fixes.is_vessel_end & (next_time_s - fixes.time_s <= MAX_LOOKBACK_S)
    next_time_s = np.where(has_next_fix, next_time_s, end_of_data_s)
    return np.minimum(next_time_s - fixes.time_s, MAX_LOOKBACK_S)


def detect_silences(fixes: Fixes, ports_and_routes: PortsAndRoutes, silence_s: np.ndarray) -> pd.DataFrame:
    """Detect silences that start under way, unless the vessel would have been near a port by its next reports.

    The caller must still apply `filter_by_receiver_coverage`.
    """
    is_evaluated = fixes.is_under_way & fixes.is_evaluated
    marks = rules.mark_silences(fixes.lookback_start, is_evaluated, fixes.time_s, silence_s, float(MAX_LOOKBACK_S))
    last_fixes = marks["last_fix"]
    xyz = fixes.xyz[last_fixes]
    step_m = fixes.speed_kn[last_fixes] * sphere.KNOT_M_S * marks["value"]
    steps = sphere.to_direction(xyz, fixes.course_deg[last_fixes]) * step_m[:, None]
    expected_xyz = xyz + _NEXT_FIX_SHARES[:, None, None] * steps
    is_arriving = ports_and_routes.is_near_port(expected_xyz.reshape(-1, 3)).reshape(expected_xyz.shape[:2]).any(axis=0)
    silences = _to_episodes(fixes, SILENCE, marks[~is_arriving])
    silences["end_s"] += silence_s[silences["row"]]
    return silences


def detect_stops(fixes: Fixes, ports_and_routes: PortsAndRoutes) -> pd.DataFrame:
    stops = rules.mark_stops(fixes.lookback_start, fixes.is_evaluated, fixes.time_s, fixes.xyz, fixes.is_steady)
    xyz = fixes.xyz[stops["first_fix"]]
    is_waiting = ports_and_routes.is_near_berth_or_anchorage(xyz, _MIN_STOP_PORT_DISTANCE_M)
    return _to_episodes(fixes, STOPPED_AT_SEA, stops[~is_waiting & ~ports_and_routes.is_near_port(xyz, "gate")])


def detect_rule_violations(fixes: Fixes, ports_and_routes: PortsAndRoutes, traffic: SailCounter) -> pd.DataFrame:
    """Detect `off_route`, `stopped_at_sea`, `shared_id` and `status_alert`, from `MAX_LOOKBACK_FIXES` of context."""
    off_route = _to_episodes(fixes, OFF_ROUTE, _mark_departures(fixes, ports_and_routes, traffic))
    route_ids = np.array(list(ports_and_routes.routes), object)
    off_route["route_id"] = route_ids[off_route["value"].to_numpy(int)]

    max_speed_m_s = ports_and_routes.settings.max_speed_kn * sphere.KNOT_M_S
    shared_ids = rules.mark_shared_ids(fixes.lookback_start, fixes.time_s, fixes.xyz, fixes.is_jump, max_speed_m_s)
    return merge_episodes(
        off_route,
        detect_stops(fixes, ports_and_routes),
        _to_episodes(fixes, SHARED_ID, shared_ids),
        _to_episodes(fixes, STATUS_ALERT, mark_status_alerts(fixes, ports_and_routes)),
    )


def detect_passage_violations(fixes: Fixes, ports_and_routes: PortsAndRoutes) -> pd.DataFrame:
    """Detect `course_reversal` and `loitering` away from ports. The context is `MAX_LOOKBACK_S` of waypoints."""

    def select_marks(marks: np.ndarray, min_port_distance_m: float) -> np.ndarray:
        marks = marks[fixes.is_evaluated[marks["last_fix"]]]
        return marks[~ports_and_routes.is_near_berth_or_anchorage(fixes.xyz[marks["peak_fix"]], min_port_distance_m)]

    waypoints = passage_rules.Waypoints.from_fixes(fixes)
    turns = np.append(passage_rules.mark_reversals(fixes, waypoints), passage_rules.mark_zigzags(fixes, waypoints))
    reversals = select_marks(turns, _MIN_TURN_PORT_DISTANCE_M)
    drifts = select_marks(passage_rules.mark_loitering(waypoints), _MIN_LOITERING_PORT_DISTANCE_M)
    return merge_episodes(_to_episodes(fixes, COURSE_REVERSAL, reversals), _to_episodes(fixes, LOITERING, drifts))


def _mark_departures(fixes: Fixes, ports_and_routes: PortsAndRoutes, traffic: SailCounter) -> np.ndarray:
    """Mark departures from routes, except into a port, a lane, or water that other sails use.

    A vessel that has reached those well outside the fence has taken another way, and gets no further mark.
    """
    under_way = np.flatnonzero(fixes.is_under_way)
    heading = np.zeros_like(fixes.xyz)
    heading[under_way] = sphere.to_direction(fixes.xyz[under_way], fixes.course_deg[under_way])
    marks = rules.mark_route_departures(
        fixes.lookback_start,
        fixes.is_steady,
        fixes.xyz,
        heading,
        *ports_and_routes.packed_routes,
        *ports_and_routes.find_nearby_routes(fixes.xyz),
    )
    xyz = fixes.xyz[marks["peak_fix"]]
    is_normal = ports_and_routes.is_near_port(xyz)
    is_normal |= ports_and_routes.lanes.locate_positions(xyz, fixes.course_deg[marks["peak_fix"]]).is_inside
    radii_m = (_USED_WATER_RADIUS_SHARE * marks["magnitude"]).clip(*_USED_WATER_RADIUS_RANGE_M)
    is_normal |= traffic.count_sails(xyz, radii_m) >= _MIN_USED_WATER_SAIL_COUNT
    is_other_way = is_normal & (marks["magnitude"] > _MIN_OTHER_WAY_DISTANCE_M)
    latest_other_way = np.maximum.accumulate(np.where(is_other_way, marks["last_fix"], -1))
    return marks[~is_normal & (latest_other_way <= marks["first_fix"])]


def detect_unusual_movement(
    fixes: Fixes, ports_and_routes: PortsAndRoutes, codes: CodeStatistics, is_selected: np.ndarray | bool = True
) -> pd.DataFrame:
    """Detect `SUSTAINED_FIX_COUNT` consecutive fixes under way whose surprise exceeds `MAX_NORMAL_SURPRISE`.

    The magnitude is the lowest surprise among them. A fix counts as normal if `is_selected` is false for it, if it is
    near a port and no faster than the fastest code, or if it follows a lane and is not too fast.
    """
    surprise = _compute_sustained_surprise(fixes, codes, fixes.is_under_way & is_selected)
    surprising = np.flatnonzero(surprise > MAX_NORMAL_SURPRISE)
    is_near_port = ports_and_routes.is_near_port(fixes.xyz[surprising])
    is_manoeuvring = is_near_port & (fixes.speed_kn[surprising] <= codes.max_speed_kn)
    lanes = ports_and_routes.lanes.locate_positions(fixes.xyz[surprising], fixes.course_deg[surprising])
    is_following_lane = lanes.is_inside & ~codes.is_too_fast(_build_samples(fixes, surprising))
    surprise[surprising[is_manoeuvring | is_following_lane]] = 0

    # A vessel's first fix is never under way, so a window that spans two vessels has magnitude 0.
    windows = surprising[:, None] - np.arange(rules.SUSTAINED_FIX_COUNT)
    marks = rules.build_marks(
        first_fix=surprising - (rules.SUSTAINED_FIX_COUNT - 1),
        last_fix=surprising,
        peak_fix=surprising - rules.SUSTAINED_FIX_COUNT // 2,
        magnitude=surprise[windows.clip(0)].min(axis=1),
    )
    return merge_episodes(_to_episodes(fixes, UNUSUAL_MOVEMENT, marks[marks["magnitude"] > MAX_NORMAL_SURPRISE]))


def merge_episodes(*frames: pd.DataFrame) -> pd.DataFrame:
    """Merge the episodes of one vessel and kind that are at most its `max_merge_gap_s` apart.

    The result can be merged again with later episodes, as the live job does.
    """
    episodes = pd.concat([frame for frame in frames if len(frame)] or frames[:1])
    episodes = episodes.sort_values(["vessel_id", "kind", "start_s", "end_s"], ignore_index=True)
    vessel_and_kind = [episodes["vessel_id"], episodes["kind"]]
    previous_end_s = episodes["end_s"].groupby(vessel_and_kind).cummax().groupby(vessel_and_kind).shift()
    max_gap_s = _MAX_MERGE_GAPS_S[episodes["kind"].to_numpy(int)]
    is_continuation = episodes["start_s"] <= previous_end_s + max_gap_s
    groups = episodes.groupby((~is_continuation).cumsum())
    merged = episodes.loc[groups["magnitude"].idxmax()].reset_index(drop=True)
    for name in ("row", "start_s", *START_XYZ_COLUMNS):
        merged[name] = groups[name].first().to_numpy()
    merged["end_s"] = groups["end_s"].max().to_numpy()
    return merged


def _compute_sustained_surprise(fixes: Fixes, codes: CodeStatistics, is_scored: np.ndarray) -> np.ndarray:
    """Return the surprise of each fix for which `is_scored` is true, or 0 where it cannot be part of a mark.

    Any `SUSTAINED_FIX_COUNT` consecutive fixes include one whose index is a multiple of that count. Those are scored
    first, and the others only if they are next to a surprising one.
    """
    surprise = np.zeros(len(fixes))
    stride = rules.SUSTAINED_FIX_COUNT
    probes = stride * np.flatnonzero(is_scored[::stride])
    surprise[probes] = codes.compute_surprise(_build_samples(fixes, probes))
    windows = probes[surprise[probes] > MAX_NORMAL_SURPRISE, None] + np.arange(1 - stride, stride)
    is_neighbour = np.zeros(len(fixes), bool)
    is_neighbour[windows.clip(0, len(fixes) - 1)] = True
    is_neighbour[probes] = False
    neighbours = np.flatnonzero(is_neighbour & is_scored)
    surprise[neighbours] = codes.compute_surprise(_build_samples(fixes, neighbours))
    return surprise


def _build_samples(fixes: Fixes, indices: np.ndarray) -> np.ndarray:
    return build_feature_vectors(fixes.xyz[indices], fixes.course_deg[indices], fixes.speed_kn[indices])


def _to_episodes(fixes: Fixes, kind: int, marks: np.ndarray) -> pd.DataFrame:
    """Make one episode of each mark that ends at an evaluated fix."""
    marks = marks[fixes.is_evaluated[marks["last_fix"]]]
    first_fix = marks["first_fix"]
    return pd.DataFrame(
        {
            "vessel_id": fixes.table["vessel_id"].take(first_fix).to_numpy(),
            "kind": kind,
            "row": first_fix,
            "route_id": "",
            "start_s": fixes.time_s[first_fix],
            "end_s": fixes.time_s[marks["last_fix"]],
            "magnitude": marks["magnitude"],
            "value": marks["value"],
            **dict(zip(START_XYZ_COLUMNS, fixes.xyz[first_fix].T, strict=True)),
            **dict(zip(PEAK_FEATURE_COLUMNS, _build_samples(fixes, marks["peak_fix"]).T, strict=True)),
        }
    )
