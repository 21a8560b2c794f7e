"""Links between traces: the way that many vessels take from one to another, such as through a lock or round a buoy.

With `sign` 1, a function follows the vessels forward from where they leave a trace. With -1 it follows them back from
where they join one.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aisnav_spark.core.runs import mark_run_starts
from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.geo import sphere
from aisnav_spark.geo.clusters import group_indexes
from aisnav_spark.lanes.sections import Traffic
from aisnav_spark.lanes.tracing import CORE_SPREADS, compute_step_m, find_members
from aisnav_spark.routes.curves import resample_line, resample_lines

type Station = tuple[int, int]  # the indexes of a trace and of its station

# A vessel's crossing of a station. `segment` is an index into the segments in order of vessel and time.
_VISIT = np.dtype(
    [
        ("vessel", "i8"),
        ("time_s", "f8"),
        ("segment", "i8"),
        ("fraction", "f8"),
        ("trace", "i8"),
        ("station", "i8"),
        ("evidence", "f8"),
    ]
)

_END_STATION_COUNT = 4  # vessels that leave within this many stations of an end leave at the end
_STATION_STRIDE = 4  # between the other stations at which vessels are followed
_TURN_STATION_COUNT = 8  # vessels that leave within this many stations of their median leave together
# The least evidence of the vessels that make a link, and its share of the trace's, at an end and elsewhere.
_MIN_END_EVIDENCE = 2
_MIN_END_SHARE = 0.2
_MIN_TURN_EVIDENCE = 5
_MIN_TURN_SHARE = 0.3
_MAX_WAIT_S = 4 * 3600  # for a lock
_MIN_SPEED_M_S = 5 * sphere.KNOT_M_S  # along a link, apart from that wait
_MAX_VOTER_COUNT = 15  # whose tracks shape a link
_TRACK_POINT_COUNT = 32
_MAX_LINK_STEPS = 15
_MAX_LOCK_M = 4_000  # a lock and its approaches, which vessels pass too slowly to be traced
_MAX_DETOUR_RATIO = 1.3  # a longer way leads to a berth and back
_MAX_TURN_DEG = 70
_SEARCH_STATIONS = np.arange(-4, 13)  # around the station that the vessels reach first
_TURN_DEG_PER_STEP = 6  # a link is longer by one step if that saves this much turn


@dataclass(frozen=True, kw_only=True)
class Link:
    source: Station
    via: np.ndarray  # the points between the two
    target: Station


@dataclass(frozen=True, kw_only=True)
class _Vote:
    """Some vessels' last visits of one trace, near `station`, and their next visits, of another."""

    departures: np.ndarray
    arrivals: np.ndarray
    station: int
    is_at_end: bool


def _find_sparse_members(traffic: Traffic, trace: np.ndarray) -> np.ndarray:
    """Return the members at the ends of `trace`, and at every few stations between them."""
    indexes = np.arange(len(trace))
    is_near_end = np.minimum(indexes, indexes[::-1]) < _END_STATION_COUNT
    indexes = indexes[is_near_end | (indexes % _STATION_STRIDE == 0)]
    members = find_members(traffic, trace[indexes], CORE_SPREADS)
    members["station"] = indexes[members["station"]]
    return members


def _list_visits(segments: np.ndarray, traffic: Traffic, traces: Sequence[np.ndarray], ranks: np.ndarray) -> np.ndarray:
    """Return `_VISIT` records in order of vessel and time. `ranks` gives each segment's index in that order."""
    members_by_trace = [_find_sparse_members(traffic, trace) for trace in traces]
    members = np.concatenate(members_by_trace)
    indexes = members["segment"]
    visits = np.zeros(len(members), _VISIT)
    visits["vessel"] = traffic.vessel[indexes]
    visits["time_s"] = segments["time_us"][indexes] / SECOND_US + members["fraction"] * segments["duration_s"][indexes]
    visits["segment"] = ranks[indexes]
    visits["trace"] = np.repeat(np.arange(len(traces)), [len(members) for members in members_by_trace])
    for name in ("fraction", "station", "evidence"):
        visits[name] = members[name]
    return visits[np.argsort(visits["segment"] + visits["fraction"], kind="stable")]


def _compute_max_link_m(spread_m: float) -> float:
    return max(_MAX_LINK_STEPS * compute_step_m(spread_m), _MAX_LOCK_M)


def _find_passages(visits: np.ndarray, sign: int) -> tuple[np.ndarray, np.ndarray]:
    """Group `visits`, which are reversed if `sign` is -1, into passages along one trace.

    Returns:
        For each visit, the index of its passage's first visit; and for each passage, the index of its last visit.
    """
    order = np.argsort(visits["trace"], kind="stable")
    is_first = mark_run_starts(visits["trace"][order], visits["vessel"][order])
    is_first[1:] |= sign * np.diff(visits["station"][order]) <= 0
    first_indexes = np.empty_like(order)
    first_indexes[order] = order[is_first][np.cumsum(is_first) - 1]
    return first_indexes, order[np.roll(is_first, -1)]


def _list_votes(visits: np.ndarray, traces: Sequence[np.ndarray], sign: int) -> list[_Vote]:
    """Return each transfer between two traces that enough vessels make, in order of evidence."""
    visits = visits[::sign]
    first_indexes, indexes = _find_passages(visits, sign)
    indexes = indexes[indexes < len(visits) - 1]
    indexes = indexes[visits["vessel"][indexes + 1] == visits["vessel"][indexes]]
    pair_keys = visits["trace"][indexes] * len(traces) + visits["trace"][indexes + 1]
    votes = []
    for group in group_indexes(np.unique(pair_keys, return_inverse=True)[1]):
        departures = visits[indexes[group]]
        arrivals = visits[indexes[group] + 1]
        trace = traces[departures["trace"][0]]
        max_elapsed_s = _MAX_WAIT_S + _compute_max_link_m(trace["spread_m"].max()) / _MIN_SPEED_M_S
        evidence = departures["evidence"] * (np.abs(arrivals["time_s"] - departures["time_s"]) <= max_elapsed_s)
        end = len(trace) - 1 if sign > 0 else 0
        is_at_end = (np.abs(departures["station"] - end) < _END_STATION_COUNT) & (evidence > 0)
        if evidence[is_at_end].sum() >= max(_MIN_END_EVIDENCE, _MIN_END_SHARE * trace["evidence"][end]):
            votes.append(
                _Vote(departures=departures[is_at_end], arrivals=arrivals[is_at_end], station=end, is_at_end=True)
            )
        elif sign > 0 and departures["trace"][0] != arrivals["trace"][0]:
            # A vessel that was on the other trace first has only crossed this one.
            evidence *= first_indexes[indexes[group]] < first_indexes[indexes[group] + 1]
            turn = int(np.median(departures["station"]))
            is_at_turn = (np.abs(departures["station"] - turn) <= _TURN_STATION_COUNT) & (evidence > 0)
            if evidence[is_at_turn].sum() >= max(_MIN_TURN_EVIDENCE, _MIN_TURN_SHARE * trace["evidence"][turn]):
                votes.append(
                    _Vote(
                        departures=departures[is_at_turn], arrivals=arrivals[is_at_turn], station=turn, is_at_end=False
                    )
                )
    return sorted(votes, key=lambda vote: -vote.departures["evidence"].sum())


def _extract_track(corners: np.ndarray, first: np.void, last: np.void) -> np.ndarray:
    """Return a vessel's line between two visits. `corners` holds the start and the end of each segment."""
    line = corners[first["segment"] : last["segment"] + 1].reshape(-1, 3).copy()
    for index, visit in ((0, first), (-1, last)):
        start, end = corners[visit["segment"]]
        line[index] = start + visit["fraction"] * (end - start)
    return line


def _compute_median_track(corners: np.ndarray, departures: np.ndarray, arrivals: np.ndarray, sign: int) -> np.ndarray:
    stride = len(departures) // _MAX_VOTER_COUNT + 1
    spans = zip(departures[::stride], arrivals[::stride], strict=True)
    lines = [_extract_track(corners, *span[::sign])[::sign] for span in spans]
    return sphere.project_to_surface(np.median(resample_lines(lines, _TRACK_POINT_COUNT), axis=0))


def _choose_station(start: np.ndarray, heading: np.ndarray, other: np.ndarray, reached: int, sign: int) -> int | None:
    """Return the station of `other` that a short line from `start`, on `heading`, joins with the least turn, if any."""
    indexes = np.unique(np.clip(reached + sign * _SEARCH_STATIONS, 0, len(other) - 1))
    chords = other["centre"][indexes] - start
    directions = sphere.to_unit_vector(chords)
    cosine = np.minimum(directions @ heading, sign * (directions * other["direction"][indexes]).sum(axis=1))
    turn_deg = np.degrees(np.arccos(np.clip(cosine, -1, 1)))
    cost = turn_deg + _TURN_DEG_PER_STEP * sphere.compute_norm(chords) / compute_step_m(other["spread_m"][reached])
    is_allowed = turn_deg <= _MAX_TURN_DEG
    return int(indexes[is_allowed][cost[is_allowed].argmin()]) if is_allowed.any() else None


def _build_link_route(
    end: np.void, track: np.ndarray, other: np.ndarray, reached: int, sign: int
) -> tuple[np.ndarray, int] | None:
    """Return the points of a link along `track` from the station `end`, and the station of `other` that it joins."""
    spreads_m = np.array([end["spread_m"], other["spread_m"][reached]])
    step_m = compute_step_m(np.sqrt(spreads_m.prod()))
    length_m = sphere.accumulate_distance_m(track)[-1]
    is_direct = length_m <= _MAX_DETOUR_RATIO * sphere.compute_norm(track[-1] - track[0]) + step_m
    if not is_direct or length_m > _compute_max_link_m(np.sqrt(spreads_m.prod())):
        return None
    heading = sign * end["direction"]
    via = resample_line(track, int(length_m / step_m) + 2)[:-1]
    via = via[np.logical_or.accumulate((via - end["centre"]) @ heading > step_m)]
    line = np.vstack([end["centre"], via])
    if len(via):
        heading = sphere.to_unit_vector(line[-1] - line[-2])
    station = _choose_station(line[-1], heading, other, reached, sign)
    return None if station is None else (via, station)


def find_links(segments: np.ndarray, traffic: Traffic, traces: Sequence[np.ndarray]) -> list[Link]:
    """Return at most one link from each trace to each other one, and at most one at each end and each start."""
    order = np.lexsort((segments["time_us"], traffic.vessel))
    corners = np.stack([traffic.start[order], traffic.end[order]], axis=1)
    visits = _list_visits(segments, traffic, traces, ranks=np.argsort(order))
    signed_votes = [(sign, vote) for sign in (1, -1) for vote in _list_votes(visits, traces, sign)]
    links_by_pair = {}
    linked_stations = set()
    for sign, vote in sorted(signed_votes, key=lambda signed_vote: not signed_vote[1].is_at_end):
        trace = int(vote.departures["trace"][0])
        other_trace = int(vote.arrivals["trace"][0])
        pair = (trace, other_trace)[::sign]
        if pair in links_by_pair or (trace, vote.station) in linked_stations:
            continue
        track = _compute_median_track(corners, vote.departures, vote.arrivals, sign)
        reached = int(np.median(vote.arrivals["station"]))
        if route := _build_link_route(traces[trace][vote.station], track, traces[other_trace], reached, sign):
            via, other_station = route
            source, target = [(trace, vote.station), (other_trace, other_station)][::sign]
            links_by_pair[pair] = Link(source=source, via=via[::sign], target=target)
            linked_stations.add((trace, vote.station))
    return list(links_by_pair.values())
