"""The compiled anomaly rules. Each reads fixes sorted by vessel and time, and returns an array of `MARK`.

`lookback_start[i]` is the index of the earliest fix that a rule may read for fix `i`. The other arrays with one entry
for each fix are the fields of `Fixes`.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from aisnav_spark.routes.segments import Vector, compute_dot_product, project_onto_segment
from aisnav_spark.sails.cleaning import JUMP_SLACK_M, compute_chord_m

SUSTAINED_FIX_COUNT = 3  # one or two fixes may be position spikes
MIN_SILENCE_S = 600
SILENCE_INTERVAL_COUNT = 3  # a silence also outlasts this many of the vessel's report intervals
_RECENT_INTERVAL_COUNT = 5  # the report interval is the median of this many
MIN_STOP_S = 600
_STOP_RADIUS_M = 150.0  # half a knot for `MIN_STOP_S`
_MIN_RETURN_COUNT = 5  # a position spike makes two jumps, of which only one is a return
_MIN_ALIGNMENT_COSINE = 0.3  # between a vessel's heading and a route's direction
_SECTION_SEGMENT_COUNT = 8  # one distance rules out this many consecutive segments of a route
_ROUNDING_SLACK_M = 1.0  # exceeds the rounding error of a distance from a segment

# A point of a route's centreline. The fences are distances from it, and both are positive.
STATION = np.dtype(
    [("xyz", float, 3), ("starboard_normal", float, 3), ("port_fence_m", float), ("starboard_fence_m", float)]
)
ROUTE_EXTENT = np.dtype(
    [
        ("centre", float, 3),  # of a sphere that holds the route's fences
        ("radius_m", float),
        ("start_radius_m", float),  # the route starts within this distance of its first station
        ("max_fence_m", float),
        ("max_segment_m", float),  # the greatest distance between consecutive stations
    ]
)


class _Mark(NamedTuple):
    """A stretch of one vessel's fixes that violates a rule."""

    first_fix: int
    last_fix: int
    peak_fix: int  # the fix that the anomaly's position and explanation describe
    magnitude: float  # compared with the kind's threshold
    value: float  # a second measurement, which each rule defines


MARK = np.dtype(list(_Mark.__annotations__.items()))
# The first item of each list of marks. It gives numba the item type, and overlaps no fix.
_SENTINEL = _Mark(first_fix=0, last_fix=-1, peak_fix=0, magnitude=0.0, value=0.0)


def build_marks(
    *,
    first_fix: np.ndarray,
    last_fix: np.ndarray,
    peak_fix: np.ndarray,
    magnitude: np.ndarray | float = 1.0,
    value: np.ndarray | float = 0.0,
) -> np.ndarray:
    marks = np.empty(len(first_fix), MARK)
    marks["first_fix"] = first_fix
    marks["last_fix"] = last_fix
    marks["peak_fix"] = peak_fix
    marks["magnitude"] = magnitude
    marks["value"] = value
    return marks


@njit(cache=True)
def _to_mark_array(marks: list[_Mark]) -> np.ndarray:
    records = np.empty(len(marks) - 1, MARK)
    for index in range(len(records)):
        record = records[index]
        mark = marks[index + 1]  # skips `_SENTINEL`
        record["first_fix"] = mark.first_fix
        record["last_fix"] = mark.last_fix
        record["peak_fix"] = mark.peak_fix
        record["magnitude"] = mark.magnitude
        record["value"] = mark.value
    return records


@njit(cache=True)
def mark_stops(
    lookback_start: np.ndarray, is_evaluated: np.ndarray, time_s: np.ndarray, xyz: np.ndarray, is_steady: np.ndarray
) -> np.ndarray:
    """Mark steady fixes that stay within `_STOP_RADIUS_M` of the last of them for `MIN_STOP_S`.

    Overlapping stretches form one mark, of magnitude 1.
    """
    marks = [_SENTINEL]
    for last in range(len(time_s)):
        if not is_evaluated[last]:
            continue
        first = last
        while (
            first > lookback_start[last]
            and time_s[last] - time_s[first] < MIN_STOP_S
            and is_steady[first]
            and compute_chord_m(xyz, last, first - 1) < _STOP_RADIUS_M
        ):
            first -= 1
        if time_s[last] - time_s[first] >= MIN_STOP_S:
            if first <= marks[-1].last_fix:
                first = marks.pop().first_fix
            marks.append(_Mark(first_fix=first, last_fix=last, peak_fix=first, magnitude=1.0, value=0.0))
    return _to_mark_array(marks)


@njit(cache=True)
def mark_silences(
    lookback_start: np.ndarray, is_evaluated: np.ndarray, time_s: np.ndarray, silence_s: np.ndarray, max_span_s: float
) -> np.ndarray:
    """Mark each fix that is followed by a longer silence than the vessel's recent report interval explains.

    The magnitude is `silence_s / (MIN_SILENCE_S + SILENCE_INTERVAL_COUNT * interval_s)`, and must exceed 1.
    The value is `interval_s`. A silence counts until `max_span_s` after the fixes that give the interval, since
    the live job retains them no longer.
    """
    marks = [_SENTINEL]
    for fix in range(len(time_s)):
        has_history = fix - lookback_start[fix] >= SUSTAINED_FIX_COUNT
        if is_evaluated[fix] and has_history and silence_s[fix] > MIN_SILENCE_S:
            window_start = max(lookback_start[fix], fix - _RECENT_INTERVAL_COUNT)
            interval_s = np.median(np.diff(time_s[window_start : fix + 1]))
            counted_s = min(silence_s[fix], max_span_s - (time_s[fix] - time_s[window_start]))
            magnitude = counted_s / (MIN_SILENCE_S + SILENCE_INTERVAL_COUNT * interval_s)
            if magnitude > 1:
                marks.append(_Mark(first_fix=fix, last_fix=fix, peak_fix=fix, magnitude=magnitude, value=interval_s))
    return _to_mark_array(marks)


@njit(cache=True)
def mark_shared_ids(
    lookback_start: np.ndarray, time_s: np.ndarray, xyz: np.ndarray, is_jump: np.ndarray, max_speed_m_s: float
) -> np.ndarray:
    """Mark `_MIN_RETURN_COUNT` consecutive returns: jumps back to where the ID was before an earlier jump.

    A return ends within reach of that position at `max_speed_m_s`, and within half its own length of it.
    Any jump in the lookback counts, since three or more vessels may report in turn.
    The magnitude is 1, and the value is the length of the last jump in metres.
    """
    marks = [_SENTINEL]
    jumps = np.flatnonzero(is_jump)
    return_count = 0
    for jump_index in range(1, len(jumps)):
        fix = jumps[jump_index]
        jump_m = compute_chord_m(xyz, fix - 1, fix)
        is_return = False
        for earlier_index in range(jump_index - 1, -1, -1):
            departure = jumps[earlier_index] - 1
            if is_return or departure < lookback_start[fix]:
                break
            reach_m = min(max_speed_m_s * (time_s[fix] - time_s[departure]) + JUMP_SLACK_M, jump_m / 2)
            is_return = compute_chord_m(xyz, departure, fix) < reach_m
        return_count = return_count + 1 if is_return else 0
        if return_count >= _MIN_RETURN_COUNT:
            first = jumps[jump_index - _MIN_RETURN_COUNT]
            if first > lookback_start[fix]:
                marks.append(_Mark(first_fix=first, last_fix=fix, peak_fix=fix, magnitude=1.0, value=jump_m))
    return _to_mark_array(marks)


@njit(cache=True, inline="always")
def _get_vector(vectors: np.ndarray, row: int) -> Vector:
    """Unlike a view of the row, a tuple needs no reference counting."""
    return vectors[row, 0], vectors[row, 1], vectors[row, 2]


@njit(cache=True)
def _compute_squared_length(step: Vector) -> float:
    """The constant keeps a segment of length 0 from dividing by 0."""
    return 1e-9 + step[0] * step[0] + step[1] * step[1] + step[2] * step[2]


@njit(cache=True)
def _compute_difference(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@njit(cache=True)
def _compute_squared_distance(point: Vector, other: np.ndarray) -> float:
    offset = _compute_difference(point, other)
    return compute_dot_product(offset, offset)


@njit(cache=True)
def _is_moving(heading: Vector) -> bool:
    return heading[0] != 0 or heading[1] != 0 or heading[2] != 0


@njit(cache=True, error_model="numpy")
def _measure_against_route(
    stations: np.ndarray, extent: np.void, point: Vector, heading: Vector, search_radius_m: float
) -> tuple[float, bool, int]:
    """Project `point` onto the nearest segment between `stations`.

    If none is within `search_radius_m`, the result may describe a further segment, or have an infinite distance.

    Returns:
        The distance beyond the fence in metres, negative inside it; whether `heading` is aligned with the segment;
        and the segment's index.
    """
    min_distance_squared = np.inf
    nearest = 0
    segment_count = len(stations) - 1
    half_section_m = _SECTION_SEGMENT_COUNT / 2 * extent["max_segment_m"]
    max_middle_distance_m = search_radius_m + half_section_m + _ROUNDING_SLACK_M
    for section_start in range(0, segment_count, _SECTION_SEGMENT_COUNT):
        section_end = min(section_start + _SECTION_SEGMENT_COUNT, segment_count)
        middle = stations[(section_start + section_end) // 2]["xyz"]
        if _compute_squared_distance(point, middle) > max_middle_distance_m**2:
            continue
        for segment in range(section_start, section_end):
            start = stations[segment]["xyz"]
            step = _compute_difference(stations[segment + 1]["xyz"], start)
            offset = _compute_difference(point, start)
            length_squared = _compute_squared_length(step)
            fraction = project_onto_segment(offset, step, 1 / length_squared)
            distance_squared = compute_dot_product(offset, offset)
            distance_squared += fraction * (fraction * length_squared - 2 * compute_dot_product(offset, step))
            if distance_squared < min_distance_squared:
                min_distance_squared = distance_squared
                nearest = segment

    station = stations[nearest]
    step = _compute_difference(stations[nearest + 1]["xyz"], station["xyz"])
    cosine = compute_dot_product(step, heading) / np.sqrt(_compute_squared_length(step))
    starboard_offset_m = compute_dot_product(_compute_difference(point, station["xyz"]), station["starboard_normal"])
    fence_m = station["starboard_fence_m"] if starboard_offset_m > 0 else station["port_fence_m"]
    return np.sqrt(max(min_distance_squared, 0.0)) - fence_m, cosine > _MIN_ALIGNMENT_COSINE, nearest


@njit(cache=True)
def _is_within_extent(extent: np.void, point: Vector) -> bool:
    return _compute_squared_distance(point, extent["centre"]) <= extent["radius_m"] ** 2


@njit(cache=True)
def _is_on_route(stations: np.ndarray, extent: np.void, point: Vector, heading: Vector) -> bool:
    if not _is_within_extent(extent, point):
        return False
    beyond_fence_m, is_aligned, _ = _measure_against_route(stations, extent, point, heading, extent["max_fence_m"])
    return beyond_fence_m <= 0 and (is_aligned or not _is_moving(heading))


@njit(cache=True)
def _has_followed_route(
    stations: np.ndarray, extent: np.void, is_steady: np.ndarray, xyz: np.ndarray, heading: np.ndarray
) -> bool:
    """Whether the fixes follow the route up to the last of them, from its start or from the first of them.

    Up to `SUSTAINED_FIX_COUNT` consecutive fixes may be off the route, since they may be position spikes.
    """
    last = len(xyz) - 1
    earliest = last
    moving_count = 0
    for fix in range(last, 0, -1):
        fix_heading = _get_vector(heading, fix)
        if is_steady[fix] and _is_on_route(stations, extent, _get_vector(xyz, fix), fix_heading):
            earliest = fix
            moving_count += int(_is_moving(fix_heading))
        elif fix == last or earliest - fix > SUSTAINED_FIX_COUNT:
            break
    start_distance_m = np.sqrt(_compute_squared_distance(_get_vector(xyz, earliest), stations[0]["xyz"]))
    is_from_route_start = start_distance_m < extent["start_radius_m"] + compute_chord_m(xyz, earliest - 1, earliest)
    is_from_first_fix = earliest == 1 and is_steady[0] and 2 * moving_count > len(xyz)
    return moving_count >= SUSTAINED_FIX_COUNT and (is_from_route_start or is_from_first_fix)


@njit(cache=True)
def mark_route_departures(
    lookback_start: np.ndarray,
    is_steady: np.ndarray,
    xyz: np.ndarray,
    heading: np.ndarray,
    stations: np.ndarray,
    offsets: np.ndarray,
    extents: np.ndarray,
    nearby_routes: np.ndarray,
    nearby_ranges: np.ndarray,
) -> np.ndarray:
    """Mark where a vessel that followed a route from its start is outside its fence, and on no other route.

    The magnitude is the median distance beyond the fence of the last `SUSTAINED_FIX_COUNT` fixes, in metres.
    The value is the route's index.

    Args:
        heading: A unit vector for each fix. That of a slow vessel is 0, and is aligned with any route.
        stations: The `STATION` records of all routes.
        offsets: Route `r` has `stations[offsets[r] : offsets[r + 1]]`.
        extents: A `ROUTE_EXTENT` for each route.
        nearby_routes: Indexes of routes.
        nearby_ranges: Fix `i` can be only on `nearby_routes[nearby_ranges[i, 0] : nearby_ranges[i, 1]]`, which are
            in increasing order.
    """
    marks = [_SENTINEL]
    beyond_fence_m = np.zeros(len(xyz))
    latest_route = 0  # tried first, since consecutive fixes are usually on the same route
    followed_route = -1
    last_on_route = -1
    last_steady = -1
    last_moving = -1
    for fix in range(len(xyz)):
        if not is_steady[fix]:
            continue
        point = _get_vector(xyz, fix)
        fix_heading = _get_vector(heading, fix)
        if _is_moving(fix_heading):
            last_moving = fix
        # A mark starts within one lookback of its end, and the vessel moved within one lookback of that start.
        if last_moving <= lookback_start[lookback_start[fix]]:
            last_on_route = -1
            last_steady = fix
            continue

        if last_steady < fix - 1:
            is_spike = 2 * compute_chord_m(xyz, last_steady, fix) < compute_chord_m(xyz, last_steady, last_steady + 1)
            if not is_spike:  # the skipped fixes are a gap or another vessel
                last_on_route = -1
        first_nearby = nearby_ranges[fix, 0]
        nearby_count = nearby_ranges[fix, 1] - first_nearby
        for attempt in range(nearby_count + (nearby_count > 0)):
            route = nearby_routes[first_nearby + attempt - 1] if attempt else latest_route
            if not _is_within_extent(extents[route], point):  # saves slicing `stations`
                continue
            if _is_on_route(stations[offsets[route] : offsets[route + 1]], extents[route], point, fix_heading):
                latest_route = route
                last_on_route = fix
                break
        has_just_left = last_on_route == last_steady
        last_steady = fix
        if last_on_route == fix or last_on_route <= lookback_start[fix]:
            continue

        if has_just_left:  # a vessel that only shares a stretch of a route has not followed it
            followed_route = -1
            history = slice(lookback_start[fix], last_on_route + 1)
            for route in nearby_routes[nearby_ranges[last_on_route, 0] : nearby_ranges[last_on_route, 1]]:
                route_stations = stations[offsets[route] : offsets[route + 1]]
                if _has_followed_route(
                    route_stations, extents[route], is_steady[history], xyz[history], heading[history]
                ):
                    followed_route = route
                    break
        if followed_route < 0:
            continue

        route_stations = stations[offsets[followed_route] : offsets[followed_route + 1]]
        beyond_fence_m[fix], _, segment = _measure_against_route(
            route_stations, extents[followed_route], point, fix_heading, np.inf
        )
        if segment == len(route_stations) - 2:  # overrunning the route's end is not a departure
            followed_route = -1
        elif fix - last_on_route >= SUSTAINED_FIX_COUNT:
            window_start = fix + 1 - SUSTAINED_FIX_COUNT
            window_m = beyond_fence_m[window_start : fix + 1]
            if window_m.min() > 0:
                median_fix = window_start + np.argsort(window_m)[SUSTAINED_FIX_COUNT // 2]
                marks.append(
                    _Mark(
                        first_fix=last_on_route,
                        last_fix=fix,
                        peak_fix=median_fix,
                        magnitude=beyond_fence_m[median_fix],
                        value=float(followed_route),
                    )
                )
    return _to_mark_array(marks)
