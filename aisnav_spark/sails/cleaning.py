"""Track cleaning: separate the vessels that share an ID, and find position spikes.

`xyz` holds Cartesian positions in metres. `sog_m_s` is the reported speed over ground, and 0 where it is unknown.
"""

from typing import Any

import numpy as np
from numba import njit

from aisnav_spark.geo import sphere
from aisnav_spark.sails.points import PLACEHOLDER_ID, SAME_TIME, SPIKE

JUMP_SLACK_M = 2000.0  # receivers' clocks disagree, so a shorter jump is no evidence of a second vessel
_POSITION_NOISE_M = 100.0  # a displacement up to this is measurement error

# Assignment of fixes to tracks.
MAX_OPEN_TRACKS = 1024  # for one ID; keeps the cost linear for placeholder IDs, such as 123456789
_MIN_PLACEHOLDER_TRACKS = 48  # an ID with this many, none of which has half its fixes, is a placeholder
_CRUISING_SPEED_M_S = 4.0  # a vessel that reports more at both ends of a step has not gone far faster in between
_MAX_CRUISING_STEP_S = 3600  # the longest step for which that holds
_CRUISING_SPEED_FACTOR = 1.5  # on the higher reported speed, for the speed limit of such a step
_MAX_EXTRAPOLATION_S = 3600.0  # a velocity predicts no further ahead
_VELOCITY_WINDOW_S = 30  # a track's velocity is an average over about this duration
_MIN_ESTABLISHED_FIXES = 3  # a track with fewer may be a spike
_NEW_TRACK_COST_FACTOR = 4  # makes a fix prefer an established track
_RETENTION_PER_FIX_S = 600.0  # delays a track's eviction, so that spikes are evicted before vessels
_MAX_RETENTION_FIXES = 6  # caps that delay at an hour

# Smoothness, which distinguishes a second vessel from a set of spikes.
_MIN_SMOOTH_FIXES = 3
_MIN_SMOOTH_FRACTION = 0.5  # of the fixes that have two neighbours
_SMOOTH_TOLERANCE_M = 3 * _POSITION_NOISE_M  # from the position interpolated between the neighbours
_SMOOTH_TOLERANCE_FRACTION = 0.2  # of the distance between the neighbours, where that gives more
_MIN_INTERPOLATION_SPAN_S = 1e-3  # avoids division by zero

# Spikes.
_MAX_SPIKE_FIXES = 3  # consecutive
_SPIKE_SPEED_FACTOR = 1.4  # a step is too fast above this multiple of the local speed, plus the margin
_SPIKE_SPEED_MARGIN_M_S = 3
_MINUTE_S = 60.0  # the timestamp error where a source truncates times to the minute
_TIMESTAMP_ERROR_S = 2.0  # the timestamp error otherwise
_MIN_STEP_S = 1.0  # avoids division by zero
_GAP_RATIO = 3  # a fix is an endpoint if one adjacent step exceeds this multiple of the other, plus a minute
_MIN_ENDPOINT_SPEED_M_S = 2.0  # the floor of the local speed at an endpoint
_MIN_UNREPORTED_ENDPOINT_SPEED_M_S = 10.0  # the same where no speed is reported


def compute_max_step_m(max_speed_kn: float, duration_s: Any) -> Any:
    """Return the distance above which a step is a jump. `duration_s` is an array or a Spark column."""
    return max_speed_kn * sphere.KNOT_M_S * duration_s + JUMP_SLACK_M


@njit(cache=True, inline="always")
def compute_chord_m(xyz: np.ndarray, a: int, b: int) -> float:
    """Return the straight-line distance between rows `a` and `b`."""
    return np.sqrt((xyz[a, 0] - xyz[b, 0]) ** 2 + (xyz[a, 1] - xyz[b, 1]) ** 2 + (xyz[a, 2] - xyz[b, 2]) ** 2)


@njit(cache=True)
def _compute_speed_limit_m_s(sog_a_m_s: float, sog_b_m_s: float, step_s: float, max_speed_m_s: float) -> float:
    """Return the highest plausible speed over a step, given the speeds reported at its ends."""
    is_cruising = min(sog_a_m_s, sog_b_m_s) > _CRUISING_SPEED_M_S and step_s <= _MAX_CRUISING_STEP_S
    if not is_cruising:
        return max_speed_m_s
    return min(max_speed_m_s, _CRUISING_SPEED_FACTOR * max(sog_a_m_s, sog_b_m_s) + _CRUISING_SPEED_M_S)


@njit(cache=True, inline="always")
def _is_jump(time_s: np.ndarray, xyz: np.ndarray, a: int, b: int, limit_m_s: float) -> bool:
    return compute_chord_m(xyz, a, b) > limit_m_s * (time_s[b] - time_s[a]) + JUMP_SLACK_M


@njit(cache=True)
def _compute_prediction_error_m(
    time_s: np.ndarray, xyz: np.ndarray, last: int, fix: int, velocity_m_s: np.ndarray, slot: int
) -> float:
    """Return the distance of `fix` from the position that `velocity_m_s[slot]` extrapolates from `last`."""
    extrapolation_s = min(time_s[fix] - time_s[last], _MAX_EXTRAPOLATION_S)
    squared_error = 0.0
    for axis in range(3):
        squared_error += (xyz[last, axis] + velocity_m_s[slot, axis] * extrapolation_s - xyz[fix, axis]) ** 2
    return np.sqrt(squared_error)


@njit(cache=True)
def _choose_evicted_slot(last_time_s: np.ndarray, fix_count: np.ndarray, now_s: float) -> int:
    """Return the slot of the track that expired first, or -1 if none has. A longer track expires later."""
    evicted_slot = -1
    earliest_expiry_s = now_s
    for slot in range(MAX_OPEN_TRACKS):
        expiry_s = last_time_s[slot] + _RETENTION_PER_FIX_S * min(fix_count[slot], _MAX_RETENTION_FIXES)
        if expiry_s < earliest_expiry_s:
            evicted_slot = slot
            earliest_expiry_s = expiry_s
    return evicted_slot


@njit(cache=True)
def _assign_tracks(time_s: np.ndarray, xyz: np.ndarray, sog_m_s: np.ndarray, max_speed_m_s: float) -> np.ndarray:
    """Return a track label for each fix of one ID, by greedy nearest-neighbour association in order of time.

    A fix extends the open track that could have reached it and that predicts it best, or else opens a track.
    A track's last fix may be a spike, so both tests accept its previous fix instead.
    The label is -1 where `MAX_OPEN_TRACKS` tracks are open and none has expired.
    """
    labels = np.empty(len(time_s), np.int64)
    track_count = 0
    # The state of the open tracks, indexed by slot.
    slot_count = min(MAX_OPEN_TRACKS, len(time_s))
    last_fix = np.empty(slot_count, np.int64)
    previous_fix = np.empty(slot_count, np.int64)
    fix_count = np.empty(slot_count, np.int64)
    velocity_m_s = np.empty((slot_count, 3))
    last_time_s = np.empty(slot_count)
    # A contiguous copy of each previous fix, which rules out most slots cheaply.
    previous_xyz = np.empty((slot_count, 3))
    reach_origin_s = np.empty(slot_count)  # a sphere that grows at `max_speed_m_s` from then holds both fixes' reach

    for fix in range(len(time_s)):
        best_slot = -1
        best_cost = np.inf
        for slot in range(min(track_count, MAX_OPEN_TRACKS)):
            squared_distance = 0.0
            for axis in range(3):
                squared_distance += (previous_xyz[slot, axis] - xyz[fix, axis]) ** 2
            if squared_distance > (max_speed_m_s * (time_s[fix] - reach_origin_s[slot]) + JUMP_SLACK_M) ** 2:
                continue
            last = last_fix[slot]
            previous = previous_fix[slot]
            limit_m_s = _compute_speed_limit_m_s(sog_m_s[last], sog_m_s[fix], time_s[fix] - time_s[last], max_speed_m_s)
            if _is_jump(time_s, xyz, last, fix, limit_m_s) and _is_jump(time_s, xyz, previous, fix, limit_m_s):
                continue
            error_m = _compute_prediction_error_m(time_s, xyz, last, fix, velocity_m_s, slot)
            cost = min(error_m, compute_chord_m(xyz, previous, fix)) + _POSITION_NOISE_M
            if fix_count[slot] < _MIN_ESTABLISHED_FIXES:
                cost *= _NEW_TRACK_COST_FACTOR
            if cost < best_cost:
                best_slot = slot
                best_cost = cost

        if best_slot < 0:
            has_free_slot = track_count < MAX_OPEN_TRACKS
            best_slot = track_count if has_free_slot else _choose_evicted_slot(last_time_s, fix_count, time_s[fix])
            if best_slot < 0:
                labels[fix] = -1
                continue
            labels[fix] = track_count
            previous_fix[best_slot] = fix
            fix_count[best_slot] = 0
            velocity_m_s[best_slot] = 0
            track_count += 1
        else:
            last = last_fix[best_slot]
            labels[fix] = labels[last]
            previous_fix[best_slot] = last
            window_s = _VELOCITY_WINDOW_S + (time_s[fix] - time_s[last])
            for axis in range(3):
                displacement_m = _VELOCITY_WINDOW_S * velocity_m_s[best_slot, axis] + xyz[fix, axis] - xyz[last, axis]
                velocity_m_s[best_slot, axis] = displacement_m / window_s
        last_fix[best_slot] = fix
        fix_count[best_slot] += 1
        last_time_s[best_slot] = time_s[fix]
        previous = previous_fix[best_slot]
        for axis in range(3):
            previous_xyz[best_slot, axis] = xyz[previous, axis]
        step_at_max_speed_s = compute_chord_m(xyz, previous, fix) / max_speed_m_s
        reach_origin_s[best_slot] = min(time_s[previous], time_s[fix] - step_at_max_speed_s)
    return labels


@njit(cache=True)
def _is_smooth(time_s: np.ndarray, xyz: np.ndarray) -> bool:
    """Whether enough fixes lie between their neighbours, as a vessel's do and mutually reachable spikes do not."""
    smooth_count = 0
    for fix in range(1, len(time_s) - 1):
        weight = (time_s[fix] - time_s[fix - 1]) / max(time_s[fix + 1] - time_s[fix - 1], _MIN_INTERPOLATION_SPAN_S)
        squared_error = 0.0
        for axis in range(3):
            squared_error += (xyz[fix - 1, axis] * (1 - weight) + xyz[fix + 1, axis] * weight - xyz[fix, axis]) ** 2
        tolerance_m = max(_SMOOTH_TOLERANCE_M, _SMOOTH_TOLERANCE_FRACTION * compute_chord_m(xyz, fix - 1, fix + 1))
        smooth_count += np.sqrt(squared_error) < tolerance_m
    return smooth_count >= max(_MIN_SMOOTH_FIXES, _MIN_SMOOTH_FRACTION * (len(time_s) - 2))


@njit(cache=True, inline="always")
def _is_whole_minute(time_s: float) -> bool:
    return np.floor(time_s / _MINUTE_S) * _MINUTE_S == time_s  # several times faster than a floating-point remainder


@njit(cache=True, inline="always")
def compute_min_speed_m_s(time_s: np.ndarray, xyz: np.ndarray, a: int, b: int) -> float:
    """Return the lowest speed that explains a step, given the errors of positions and of timestamps."""
    is_truncated = _is_whole_minute(time_s[a]) and _is_whole_minute(time_s[b])
    time_error_s = _MINUTE_S if is_truncated else _TIMESTAMP_ERROR_S
    return max(compute_chord_m(xyz, a, b) - _POSITION_NOISE_M, 0.0) / (abs(time_s[b] - time_s[a]) + time_error_s)


@njit(cache=True)
def _compute_mean_speed_m_s(time_s: np.ndarray, xyz: np.ndarray, a: int, b: int) -> float:
    return compute_chord_m(xyz, a, b) / max(abs(time_s[b] - time_s[a]), _MIN_STEP_S)


@njit(cache=True, inline="always")
def is_too_fast(speed_m_s: float, local_speed_m_s: float) -> bool:
    return speed_m_s > _SPIKE_SPEED_FACTOR * local_speed_m_s + _SPIKE_SPEED_MARGIN_M_S


@njit(cache=True, inline="always")
def is_slow_step(time_s: np.ndarray, xyz: np.ndarray, a: int, b: int, local_speed_m_s: float) -> bool:
    """Whether the step from `a` to a later `b` is certainly not too fast. It needs no square root or division."""
    limit_m_s = _SPIKE_SPEED_FACTOR * local_speed_m_s + _SPIKE_SPEED_MARGIN_M_S
    reach_m = _POSITION_NOISE_M + limit_m_s * (time_s[b] - time_s[a])
    return (xyz[a, 0] - xyz[b, 0]) ** 2 + (xyz[a, 1] - xyz[b, 1]) ** 2 + (xyz[a, 2] - xyz[b, 2]) ** 2 <= reach_m**2


@njit(cache=True)
def _count_spike_fixes(
    time_s: np.ndarray, xyz: np.ndarray, sog_m_s: np.ndarray, previous: int, last: int, fix: int
) -> int:
    """Return the length of the spike that starts at `fix`, or 0.

    A spike is entered and left much faster than the vessel moves around it. `previous` and `last` are the last two
    kept fixes, and `previous` is -1 if there is only one.
    """
    entry_m_s = compute_min_speed_m_s(time_s, xyz, last, fix)
    reported_m_s = max(sog_m_s[last], sog_m_s[fix])
    if not is_too_fast(entry_m_s, reported_m_s):
        return 0
    before_m_s = _compute_mean_speed_m_s(time_s, xyz, previous, last) if previous >= 0 else np.inf
    for end in range(fix + 1, min(fix + 1 + _MAX_SPIKE_FIXES, len(time_s))):
        after_m_s = _compute_mean_speed_m_s(time_s, xyz, end, end + 1) if end + 1 < len(time_s) else np.inf
        adjacent_m_s = min(before_m_s, after_m_s)
        bypass_m_s = _compute_mean_speed_m_s(time_s, xyz, last, end)
        local_m_s = max(reported_m_s, sog_m_s[end], bypass_m_s, adjacent_m_s if adjacent_m_s < np.inf else 0.0)
        exit_m_s = compute_min_speed_m_s(time_s, xyz, end - 1, end)
        if is_too_fast(min(entry_m_s, exit_m_s), local_m_s):
            return end - fix
    return 0


@njit(cache=True)
def _is_endpoint_spike(
    time_s: np.ndarray, xyz: np.ndarray, sog_m_s: np.ndarray, endpoint: int, near: int, far: int
) -> bool:
    """Whether the step from `endpoint` to its only close neighbour, `near`, is far faster than that on to `far`."""
    has_reported_speed = sog_m_s[endpoint] + sog_m_s[near] > 0
    floor_m_s = _MIN_ENDPOINT_SPEED_M_S if has_reported_speed else _MIN_UNREPORTED_ENDPOINT_SPEED_M_S
    local_m_s = max(sog_m_s[endpoint], sog_m_s[near], _compute_mean_speed_m_s(time_s, xyz, near, far), floor_m_s)
    return is_too_fast(compute_min_speed_m_s(time_s, xyz, endpoint, near), local_m_s)


@njit(cache=True)
def _find_drop_reasons(time_s: np.ndarray, xyz: np.ndarray, sog_m_s: np.ndarray) -> np.ndarray:
    """Return `SPIKE`, `SAME_TIME` or 0 for each fix of one track."""
    fix_count = len(time_s)
    reasons = np.zeros(fix_count, np.int64)
    # The last two kept fixes. Numba would compile each callee again for an argument that starts as a literal.
    last = previous = np.int64(-1)
    fix = np.int64(0)
    while fix < fix_count:
        step_before_s = time_s[fix] - time_s[last] if last >= 0 else np.inf
        step_after_s = time_s[fix + 1] - time_s[fix] if fix + 1 < fix_count else np.inf
        may_start_spike = last >= 0 and not is_slow_step(time_s, xyz, last, fix, sog_m_s[fix])
        spike_length = _count_spike_fixes(time_s, xyz, sog_m_s, previous, last, fix) if may_start_spike else 0
        if spike_length == 0:
            is_after_gap = step_before_s > _GAP_RATIO * step_after_s + _MINUTE_S
            is_before_gap = step_after_s > _GAP_RATIO * step_before_s + _MINUTE_S
            if is_after_gap and fix + 2 < fix_count:
                spike_length = int(_is_endpoint_spike(time_s, xyz, sog_m_s, fix, fix + 1, fix + 2))
            elif is_before_gap and previous >= 0:
                spike_length = int(_is_endpoint_spike(time_s, xyz, sog_m_s, fix, last, previous))

        if spike_length:
            reasons[fix : fix + spike_length] = SPIKE
        elif step_before_s == 0:
            reasons[fix] = SAME_TIME
        else:
            previous = last
            last = fix
        fix += max(spike_length, 1)
    return reasons


@njit(cache=True)
def _take_fixes(
    time_s: np.ndarray, xyz: np.ndarray, sog_m_s: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the ascending `rows` of each array, without a copy if they are consecutive."""
    start = rows[0]
    end = rows[-1] + 1
    if end - start == len(rows):
        return time_s[start:end], xyz[start:end], sog_m_s[start:end]
    return time_s[rows], xyz[rows], sog_m_s[rows]


@njit(cache=True)
def _has_jump(time_s: np.ndarray, xyz: np.ndarray, sog_m_s: np.ndarray, max_speed_m_s: float) -> bool:
    """Whether any step is a jump. If none is, `_assign_tracks` would give one track."""
    for fix in range(1, len(time_s)):
        step_s = time_s[fix] - time_s[fix - 1]
        limit_m_s = _compute_speed_limit_m_s(sog_m_s[fix - 1], sog_m_s[fix], step_s, max_speed_m_s)
        if _is_jump(time_s, xyz, fix - 1, fix, limit_m_s):
            return True
    return False


@njit(cache=True)
def _clean_vessel(
    time_s: np.ndarray, xyz: np.ndarray, sog_m_s: np.ndarray, max_speed_m_s: float, next_track: int
) -> tuple[np.ndarray, int]:
    """Return the result of `clean_tracks` for one ID, numbered from `next_track`, and the next unused number."""
    if not _has_jump(time_s, xyz, sog_m_s, max_speed_m_s):
        reasons = _find_drop_reasons(time_s, xyz, sog_m_s)
        return np.where(reasons < 0, reasons, next_track), next_track + 1

    groups = _assign_tracks(time_s, xyz, sog_m_s, max_speed_m_s) + 1  # group 0 has the fixes without a track
    sizes = np.bincount(groups)
    group_ends = np.cumsum(sizes)
    order = np.argsort(groups, kind="mergesort")
    longest_group = len(sizes) - 1 - np.argmax(sizes[:0:-1])  # the later on a tie, as a first fix is less reliable
    is_placeholder = len(sizes) > _MIN_PLACEHOLDER_TRACKS and 2 * sizes[longest_group] < len(groups)

    tracks = np.full(len(groups), SPIKE)
    for group in range(1, len(sizes)):
        rows = order[group_ends[group - 1] : group_ends[group]]
        track_time_s, track_xyz, track_sog_m_s = _take_fixes(time_s, xyz, sog_m_s, rows)
        if (group == longest_group and not is_placeholder) or _is_smooth(track_time_s, track_xyz):
            reasons = _find_drop_reasons(track_time_s, track_xyz, track_sog_m_s)
            tracks[rows] = np.where(reasons < 0, reasons, next_track)
            next_track += 1
    if is_placeholder:
        tracks[tracks < 0] = PLACEHOLDER_ID
    return tracks, next_track


@njit(cache=True)
def clean_tracks(
    bounds: np.ndarray,
    time_s: np.ndarray,
    xyz: np.ndarray,
    sog_m_s: np.ndarray,
    max_speed_m_s: float,
    drop_reasons: np.ndarray,
) -> np.ndarray:
    """Assign fixes, sorted by ID and time, to tracks, and drop the spikes.

    An ID's longest track is always kept. Its other tracks are vessels if they are smooth, and otherwise spikes.
    A placeholder ID keeps only its smooth tracks, and its other fixes are dropped as `PLACEHOLDER_ID`.

    Args:
        bounds: The index of each ID's first fix, and then the number of fixes.
        max_speed_m_s: The speed that no vessel exceeds.
        drop_reasons: A key of `DROP_REASONS` for each fix that is dropped already, and otherwise 0.

    Returns:
        For each fix, a track number that increases with the ID, or a key of `DROP_REASONS`.
    """
    tracks = drop_reasons.copy()
    next_track = 0
    for vessel in range(len(bounds) - 1):
        rows = bounds[vessel] + np.flatnonzero(drop_reasons[bounds[vessel] : bounds[vessel + 1]] == 0)
        if len(rows):
            vessel_tracks, next_track = _clean_vessel(
                *_take_fixes(time_s, xyz, sog_m_s, rows), max_speed_m_s, next_track
            )
            tracks[rows] = vessel_tracks
    return tracks
