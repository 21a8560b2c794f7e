"""Find delayed copies: a vessel's own reports that a feed stamps minutes or hours late.

Feeds are thinned, so a copy's original is often missing. A copy is therefore matched against the vessel's earlier path,
not against an equal report. No result depends on a later fix, so a stream can use the same kernel.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from aisnav_spark.sails.cleaning import compute_chord_m, compute_min_speed_m_s, is_slow_step, is_too_fast

MAX_DELAY_S = 12 * 3600.0

_MAX_PARENT_CANDIDATES = 8  # the latest kept fixes, among which those of a spike or a second vessel may be
_MAX_INTRUDING_FIXES = 3  # consecutive undetected copies that do not displace the vessel's own fixes
_SHORT_DELAY_S = 900.0  # a vessel does not repeat its path in the same direction within this time
_MIN_WAYPOINT_INTERVAL_S = 30.0  # bounds the cost of a search, whatever the report rate
_MIN_UNDER_WAY_M_S = 1.0  # below this, a course is noise
_UNREPORTED_SPEED_M_S = 10.0  # a ferry that reports no speed may reach this within one step from its berth
_MIN_DURATION_S = 1.0  # avoids division by zero

# Tolerances of a match with a step of the earlier path.
_PATH_TOLERANCE_M = 30.0  # GPS noise
_CURVATURE_PER_S = 1 / 2000  # the offset allowed, as a fraction of the step's length, for each second that it lasts
_MAX_CURVATURE = 0.25
_SPEED_TOLERANCE_M_S = 0.75
_SPEED_TOLERANCE_FRACTION = 0.15


class FixArrays(NamedTuple):
    """Fixes sorted by ID and time. `sog_m_s` and `cog_deg` are NaN where unknown."""

    time_s: np.ndarray
    xyz: np.ndarray
    sog_m_s: np.ndarray
    cog_deg: np.ndarray


@njit(cache=True, inline="always")
def _compute_step_speed_m_s(fixes: FixArrays, a: int, b: int) -> float:
    return compute_chord_m(fixes.xyz, a, b) / max(fixes.time_s[b] - fixes.time_s[a], _MIN_DURATION_S)


@njit(cache=True)
def _can_follow(fixes: FixArrays, parents: np.ndarray, earlier: int, fix: int, known_speed_m_s: float) -> bool:
    """Whether `fix` is within reach of `earlier` at the highest of their speeds and `known_speed_m_s`."""
    speed_m_s = np.fmax(np.fmax(fixes.sog_m_s[earlier], fixes.sog_m_s[fix]), known_speed_m_s)
    if np.isnan(fixes.sog_m_s[earlier]):
        if parents[earlier] >= 0:
            speed_m_s = max(speed_m_s, _compute_step_speed_m_s(fixes, parents[earlier], earlier))
        if np.isnan(fixes.sog_m_s[fix]):
            speed_m_s = max(speed_m_s, _UNREPORTED_SPEED_M_S)
    return not is_too_fast(compute_min_speed_m_s(fixes.time_s, fixes.xyz, earlier, fix), speed_m_s)


@njit(cache=True, inline="always")
def _is_opposite_course(course_a_deg: float, course_b_deg: float) -> bool:
    """Whether two courses differ by more than 90°. False if either is NaN."""
    return 90 < abs(course_a_deg - course_b_deg) < 270


@njit(cache=True)
def _matches_step(fixes: FixArrays, start: int, end: int, fix: int) -> bool:
    """Whether the vessel could have reported the position, speed and course of `fix` between `start` and `end`."""
    length_m = compute_chord_m(fixes.xyz, start, end)
    duration_s = fixes.time_s[end] - fixes.time_s[start]
    tolerance_m = _PATH_TOLERANCE_M + length_m * min(duration_s * _CURVATURE_PER_S, _MAX_CURVATURE)
    detour_m = compute_chord_m(fixes.xyz, start, fix) + compute_chord_m(fixes.xyz, fix, end)
    if detour_m**2 > length_m**2 + 4 * tolerance_m**2:  # outside the ellipse whose semi-minor axis is the tolerance
        return False

    sog_m_s = fixes.sog_m_s[fix]
    speeds_m_s = (fixes.sog_m_s[start], fixes.sog_m_s[end], _compute_step_speed_m_s(fixes, start, end))
    slack_m_s = _SPEED_TOLERANCE_M_S + _SPEED_TOLERANCE_FRACTION * sog_m_s
    is_slower = sog_m_s + slack_m_s < np.fmin(np.fmin(speeds_m_s[0], speeds_m_s[1]), speeds_m_s[2])
    is_faster = sog_m_s - slack_m_s > np.fmax(np.fmax(speeds_m_s[0], speeds_m_s[1]), speeds_m_s[2])
    is_opposed = (
        sog_m_s > _MIN_UNDER_WAY_M_S
        and _is_opposite_course(fixes.cog_deg[fix], fixes.cog_deg[start])
        and _is_opposite_course(fixes.cog_deg[fix], fixes.cog_deg[end])
    )
    is_gap = duration_s > _SHORT_DELAY_S  # the vessel may have had any speed in it
    return not is_opposed and (is_gap or not (is_slower or is_faster))


@njit(cache=True)
def _find_matching_step(fixes: FixArrays, waypoints: np.ndarray, last: int, fix: int, min_delay_s: float) -> int:
    """Return the end of the latest step that `fix` matches on the path to `last`, or -1."""
    end = last
    while waypoints[end] >= 0 and fixes.time_s[fix] - fixes.time_s[end] <= MAX_DELAY_S:
        if fixes.time_s[fix] - fixes.time_s[end] >= min_delay_s and _matches_step(fixes, waypoints[end], end, fix):
            return end
        end = waypoints[end]
    return -1


@njit(cache=True)
def _is_repeat_under_way(fixes: FixArrays, waypoints: np.ndarray, last: int, fix: int) -> bool:
    """Whether `fix` has exactly the position of a fix under way on the path to `last`, as a second pass rarely has."""
    if fixes.sog_m_s[fix] <= _MIN_UNDER_WAY_M_S:
        return False
    end = waypoints[last]
    while end >= 0 and waypoints[end] >= 0 and fixes.time_s[fix] - fixes.time_s[end] <= MAX_DELAY_S:
        start = waypoints[end]
        if compute_chord_m(fixes.xyz, end, fix) == 0:
            return np.fmax(fixes.sog_m_s[end], _compute_step_speed_m_s(fixes, start, end)) > _MIN_UNDER_WAY_M_S
        end = start
    return False


@njit(cache=True)
def _is_continuation(fixes: FixArrays, parents: np.ndarray, earlier: int, fix: int) -> bool:
    """Whether `fix` can follow `earlier` with no start, stop or reversal."""
    is_under_way = fixes.sog_m_s[fix] > _MIN_UNDER_WAY_M_S
    is_same_state = np.isnan(fixes.sog_m_s[fix]) or is_under_way == (fixes.sog_m_s[earlier] > _MIN_UNDER_WAY_M_S)
    is_reversal = is_under_way and _is_opposite_course(fixes.cog_deg[fix], fixes.cog_deg[earlier])
    return is_same_state and not is_reversal and _can_follow(fixes, parents, earlier, fix, 0.0)


@njit(cache=True)
def _can_continue_ancestor(fixes: FixArrays, parents: np.ndarray, last: int, fix: int) -> bool:
    """Whether `fix` continues the path from shortly before `last`, so that `last` may be the one at fault."""
    ancestor = last
    for _ in range(_MAX_INTRUDING_FIXES):
        ancestor = parents[ancestor]
        if ancestor < 0:
            return False
        if _is_continuation(fixes, parents, ancestor, fix):
            return True
    return False


@njit(cache=True)
def _is_ambiguous(fixes: FixArrays, parents: np.ndarray, waypoints: np.ndarray, recent: np.ndarray, fix: int) -> bool:
    """Whether `fix` continues a `recent` one elsewhere, while the last is on the earlier path and may be a copy."""
    last = recent[-1]
    is_continuation = False
    for earlier in recent[:-1]:
        is_elsewhere = compute_chord_m(fixes.xyz, earlier, fix) < compute_chord_m(fixes.xyz, earlier, last)
        is_continuation |= is_elsewhere and _is_continuation(fixes, parents, earlier, fix)
    return is_continuation and _find_matching_step(fixes, waypoints, last, last, _SHORT_DELAY_S) >= 0


@njit(cache=True)
def _find_top_speed_m_s(fixes: FixArrays, waypoints: np.ndarray, last: int) -> float:
    """Return the highest speed on the path to `last`. A pilot boat reaches it between two slow fixes."""
    top_speed_m_s = 0.0
    end = last
    while waypoints[end] >= 0 and fixes.time_s[last] - fixes.time_s[end] <= MAX_DELAY_S:
        start = waypoints[end]
        step_m_s = compute_min_speed_m_s(fixes.time_s, fixes.xyz, start, end)
        top_speed_m_s = np.fmax(max(top_speed_m_s, step_m_s), fixes.sog_m_s[end])
        end = start
    return top_speed_m_s


@njit(cache=True)
def _is_delayed_copy(
    fixes: FixArrays, parents: np.ndarray, waypoints: np.ndarray, recent: np.ndarray, fix: int
) -> bool:
    """Whether `fix` is on the path to the last of the `recent` kept fixes, but out of its reach. In doubt it is not."""
    last = recent[-1]
    end = _find_matching_step(fixes, waypoints, last, fix, 0.0)
    if end < 0 or _can_follow(fixes, parents, last, fix, _find_top_speed_m_s(fixes, waypoints, last)):
        return False
    start = waypoints[end]
    is_under_way = _compute_step_speed_m_s(fixes, start, end) > _MIN_UNDER_WAY_M_S
    is_just_passed = is_under_way and end != last and fixes.time_s[fix] - fixes.time_s[end] < _SHORT_DELAY_S
    if is_just_passed:
        return True
    is_exact_under_way = _is_repeat_under_way(fixes, waypoints, last, fix)
    is_new_under_way = is_under_way and not is_exact_under_way and not fixes.sog_m_s[fix] <= _MIN_UNDER_WAY_M_S
    if is_new_under_way and _is_repeat_under_way(fixes, waypoints, last, last):  # `last` is the copy
        return False
    if is_exact_under_way and fixes.sog_m_s[last] <= _MIN_UNDER_WAY_M_S:  # a copy of the departure from this berth
        return True
    if _can_continue_ancestor(fixes, parents, last, fix):
        return False
    return is_exact_under_way or not _is_ambiguous(fixes, parents, waypoints, recent, fix)


@njit(cache=True)
def _find_parent(fixes: FixArrays, parents: np.ndarray, candidates: np.ndarray, fix: int) -> int:
    """Return the nearest of `candidates` that `fix` can follow, or -1. `candidates` ascend, and the later win ties."""
    parent = -1
    nearest_m = np.inf
    for candidate in candidates:
        distance_m = compute_chord_m(fixes.xyz, candidate, fix)
        if distance_m <= nearest_m + _PATH_TOLERANCE_M and _can_follow(fixes, parents, candidate, fix, 0.0):
            parent = candidate
            nearest_m = min(nearest_m, distance_m)
    return parent


@njit(cache=True)
def _has_fast_step(time_s: np.ndarray, xyz: np.ndarray, sog_m_s: np.ndarray) -> bool:
    """Whether `_can_follow` may be false for any consecutive fixes. This cheap test rules out most IDs."""
    for fix in range(1, len(time_s)):
        reported_m_s = np.fmax(sog_m_s[fix - 1], sog_m_s[fix])
        speed_m_s = _UNREPORTED_SPEED_M_S if np.isnan(reported_m_s) else reported_m_s
        if not is_slow_step(time_s, xyz, fix - 1, fix, speed_m_s):
            return True
    return False


@njit(cache=True)
def find_delayed_copies(bounds: np.ndarray, fixes: FixArrays, is_ignored: np.ndarray) -> np.ndarray:
    """Return a mask of the fixes that lie on their vessel's path of the last `MAX_DELAY_S`, but out of its reach now.

    A ferry that returns and a moored vessel are within reach of their last fix. A second vessel on the ID is not on
    the path that led to the first one's last fix.

    Args:
        bounds: The index of each ID's first fix, and then the number of fixes.
        is_ignored: The fixes that are dropped already.
    """
    time_s, xyz, sog_m_s, _ = fixes
    fix_count = len(time_s)
    is_copy = np.zeros(fix_count, np.bool_)
    parents = np.empty(fix_count, np.int64)  # the previous fix of the same vessel
    # The latest ancestor in an earlier interval of `_MIN_WAYPOINT_INTERVAL_S`.
    waypoints = np.empty(fix_count, np.int64)
    kept = np.empty(fix_count, np.int64)
    for vessel in range(len(bounds) - 1):
        rows = slice(bounds[vessel], bounds[vessel + 1])
        if not (is_ignored[rows].any() or _has_fast_step(time_s[rows], xyz[rows], sog_m_s[rows])):
            continue
        parents[rows] = -1
        waypoints[rows] = -1
        kept_count = 0
        chain_length = _MAX_PARENT_CANDIDATES  # the number of latest kept fixes that each follow the one before
        for fix in range(bounds[vessel], bounds[vessel + 1]):
            if is_ignored[fix]:
                continue
            if kept_count:
                last = kept[kept_count - 1]
                first_recent = max(kept_count - _MAX_PARENT_CANDIDATES, 0)
                is_slow = is_slow_step(time_s, xyz, last, fix, np.fmax(sog_m_s[fix], 0.0))
                is_reachable = is_slow or _can_follow(fixes, parents, last, fix, 0.0)
                if not is_reachable and _is_delayed_copy(fixes, parents, waypoints, kept[first_recent:kept_count], fix):
                    is_copy[fix] = True
                    continue
                parent = last
                if not is_reachable or chain_length < _MAX_PARENT_CANDIDATES:
                    parent = _find_parent(fixes, parents, kept[first_recent:kept_count], fix)
                chain_length = chain_length + 1 if parent == last else 0
                if parent >= 0 and time_s[fix] - time_s[parent] <= MAX_DELAY_S:  # a longer step shows no path
                    parents[fix] = parent
                    interval_start_s = np.floor(time_s[fix] / _MIN_WAYPOINT_INTERVAL_S) * _MIN_WAYPOINT_INTERVAL_S
                    waypoints[fix] = parent if time_s[parent] < interval_start_s else waypoints[parent]
            kept[kept_count] = fix
            kept_count += 1
    return is_copy
