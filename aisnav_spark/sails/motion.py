"""Speed, direction and state (moving, pause or still) from the fixes of clean tracks.

`xyz` holds Cartesian positions in metres. A gap and the start of a track are equivalent: no window, stop or dip spans
either.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from aisnav_spark.config import Sails
from aisnav_spark.geo.sphere import KNOT_M_S
from aisnav_spark.sails.cleaning import compute_chord_m
from aisnav_spark.sails.points import MOVING, PAUSE, STILL

_SHORT_WINDOW_S = 30.0  # on each side of a fix; over less, a few metres of GPS noise amount to knots
_LONG_WINDOW_S = 150.0  # on each side of a fix; shows that a vessel with a jittering speed makes no progress
_MIN_DURATION_S = 1e-3  # avoids division by zero

# Stops have hysteresis, because a moored vessel's speed jitters above 0.
_STOP_SPEED_M_S = 0.5 * KNOT_M_S  # a stop begins below this
_DEPARTURE_SPEED_M_S = 2 * KNOT_M_S  # it ends above this speed, at more than the next distance from where it began
_DEPARTURE_DISTANCE_M = 50.0
_MAX_DRIFT_M = 500.0  # beyond this distance it ends at any speed
_FALSE_SPEED_FACTOR = 4  # a vessel that arrives or departs reports less than this multiple of its mean speed

# A ferry's call may fall between two fixes, and show only as a dip in speed.
_DIP_SPEED_M_S = 3.5 * KNOT_M_S  # a dip begins below this
_RECOVERY_SPEED_M_S = 5 * KNOT_M_S  # and ends above this
_MAX_DENSE_WINDOW_S = 400.0  # the positions in a longer window are no evidence of a dip


class Motion(NamedTuple):
    """Arrays with one entry for each fix."""

    speed_m_s: np.ndarray  # reported, or else derived from positions
    displacement_m: np.ndarray  # the Cartesian vector across the fix's short window
    state: np.ndarray  # an index into `STATES`


class _Windows(NamedTuple):
    """For each fix, the indexes of the first and last fixes of a window around it."""

    first: np.ndarray
    last: np.ndarray


def compute_motion(
    tracks: np.ndarray, time_s: np.ndarray, xyz: np.ndarray, sog_m_s: np.ndarray, settings: Sails
) -> Motion:
    """Compute the motion at fixes that are sorted by track and time.

    Args:
        tracks: Each fix's track number.
        sog_m_s: The reported speed over ground, or NaN.
    """
    is_gap = (np.diff(tracks) != 0) | (np.diff(time_s) > settings.max_gap_s)
    windows = _Windows(*_find_windows(time_s, is_gap, _SHORT_WINDOW_S))
    long_windows = _Windows(*_find_windows(time_s, is_gap, _LONG_WINDOW_S))
    if settings.method == "clean":
        sog_m_s = _discard_false_speeds(time_s, xyz, sog_m_s, long_windows)
    speed_m_s, stop_speed_m_s, dip_speed_m_s = _estimate_speeds(time_s, xyz, sog_m_s, windows)
    state = _detect_stops(time_s, xyz, stop_speed_m_s, long_windows)
    _mark_pauses(state, time_s, xyz, stop_speed_m_s, dip_speed_m_s, windows)
    displacement_m = xyz.take(windows.last, axis=0) - xyz.take(windows.first, axis=0)
    return Motion(speed_m_s=speed_m_s, displacement_m=displacement_m, state=state)


@njit(cache=True)
def _find_windows(time_s: np.ndarray, is_gap: np.ndarray, duration_s: float) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each fix, the nearest fixes at least `duration_s` before and after it, without crossing a gap."""
    fix_count = len(time_s)
    first = np.arange(fix_count)
    last = np.arange(fix_count)
    for fix in range(1, fix_count):
        if not is_gap[fix - 1]:
            earlier = first[fix - 1]
            while time_s[fix] - time_s[earlier + 1] >= duration_s:
                earlier += 1
            first[fix] = earlier
    for fix in range(fix_count - 2, -1, -1):
        if not is_gap[fix]:
            later = last[fix + 1]
            while time_s[later - 1] - time_s[fix] >= duration_s:
                later -= 1
            last[fix] = later
    return first, last


@njit(cache=True)
def _compute_mean_speed_m_s(time_s: np.ndarray, xyz: np.ndarray, a: int, b: int, default: float) -> float:
    """Return the mean speed from fix `a` to a later fix `b`, or `default` if they are the same fix."""
    return compute_chord_m(xyz, a, b) / max(time_s[b] - time_s[a], _MIN_DURATION_S) if b > a else default


@njit(cache=True, inline="always")
def _is_dense_window(time_s: np.ndarray, first: int, fix: int, last: int) -> bool:
    return first < fix < last and time_s[last] - time_s[first] <= _MAX_DENSE_WINDOW_S


@njit(cache=True, inline="always")
def is_stationary(distance_m: float, duration_s: float) -> bool:
    """Whether a displacement shows that a vessel stayed where it was. False for a duration of 0."""
    return distance_m < _DEPARTURE_DISTANCE_M and distance_m < _STOP_SPEED_M_S * duration_s


@njit(cache=True)
def _discard_false_speeds(
    time_s: np.ndarray, xyz: np.ndarray, sog_m_s: np.ndarray, long_windows: _Windows
) -> np.ndarray:
    """Return `sog_m_s` with NaN where one half of the window is stationary, and the other is far slower than that."""
    checked_m_s = sog_m_s.copy()
    for fix in range(len(time_s)):
        if not sog_m_s[fix] > _DEPARTURE_SPEED_M_S:
            continue
        first = long_windows.first[fix]
        last = long_windows.last[fix]
        was_stationary = is_stationary(compute_chord_m(xyz, first, fix), time_s[fix] - time_s[first])
        stays_stationary = is_stationary(compute_chord_m(xyz, fix, last), time_s[last] - time_s[fix])
        if was_stationary or stays_stationary:
            faster_half_m_s = max(
                _compute_mean_speed_m_s(time_s, xyz, first, fix, 0.0),
                _compute_mean_speed_m_s(time_s, xyz, fix, last, 0.0),
            )
            if sog_m_s[fix] > _DEPARTURE_SPEED_M_S + _FALSE_SPEED_FACTOR * faster_half_m_s:
                checked_m_s[fix] = np.nan
    return checked_m_s


@njit(cache=True)
def _estimate_speeds(
    time_s: np.ndarray, xyz: np.ndarray, sog_m_s: np.ndarray, windows: _Windows
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Estimate three speeds at each fix.

    Returns:
        The speed to store: the reported one, or else the mean across the window.
        The speed that decides stops: the reported one, or else that of the window's slower half.
        The speed that decides dips: the lowest of all these in a dense window, and otherwise that for stops.
    """
    speed_m_s = np.empty(len(time_s))
    stop_speed_m_s = np.empty(len(time_s))
    dip_speed_m_s = np.empty(len(time_s))
    for fix in range(len(time_s)):
        first = windows.first[fix]
        last = windows.last[fix]
        mean_m_s = _compute_mean_speed_m_s(time_s, xyz, first, last, np.nan)
        slower_half_m_s = min(
            _compute_mean_speed_m_s(time_s, xyz, first, fix, np.inf),
            _compute_mean_speed_m_s(time_s, xyz, fix, last, np.inf),
        )
        is_missing = np.isnan(sog_m_s[fix])
        is_false_zero = sog_m_s[fix] <= 0 and _DIP_SPEED_M_S < slower_half_m_s < np.inf  # the positions show movement
        speed_m_s[fix] = mean_m_s if is_missing else sog_m_s[fix]
        stop_speed_m_s[fix] = slower_half_m_s if is_missing or is_false_zero else sog_m_s[fix]
        if _is_dense_window(time_s, first, fix, last):
            dip_speed_m_s[fix] = min(stop_speed_m_s[fix], slower_half_m_s, mean_m_s)
        else:
            dip_speed_m_s[fix] = stop_speed_m_s[fix]
    return speed_m_s, stop_speed_m_s, dip_speed_m_s


@njit(cache=True)
def _detect_stops(time_s: np.ndarray, xyz: np.ndarray, speed_m_s: np.ndarray, long_windows: _Windows) -> np.ndarray:
    """Return `STILL` or `MOVING` for each fix."""
    state = np.empty(len(time_s), np.int8)
    stop_start = -1  # the first fix of the current stop
    for fix in range(len(time_s)):
        first = long_windows.first[fix]
        last = long_windows.last[fix]
        if stop_start >= 0:
            moved_m = compute_chord_m(xyz, stop_start, fix)
            is_after_gap = first == fix
            has_departed = speed_m_s[fix] > _DEPARTURE_SPEED_M_S and moved_m > _DEPARTURE_DISTANCE_M
            if is_after_gap or has_departed or moved_m > _MAX_DRIFT_M:
                stop_start = -1
        if stop_start < 0 and speed_m_s[fix] < _DEPARTURE_SPEED_M_S:
            progress_m_s = _compute_mean_speed_m_s(time_s, xyz, first, last, np.inf)
            if speed_m_s[fix] < _STOP_SPEED_M_S or progress_m_s < _STOP_SPEED_M_S:
                stop_start = fix
        state[fix] = STILL if stop_start >= 0 else MOVING
    return state


@njit(cache=True)
def _is_reversal(xyz: np.ndarray, first: int, fix: int, last: int) -> bool:
    """Whether the course turns by more than 120° at `fix`: by the law of cosines, c² < (a + b)² - 3ab."""
    inbound_m = compute_chord_m(xyz, first, fix)
    outbound_m = compute_chord_m(xyz, fix, last)
    return compute_chord_m(xyz, first, last) ** 2 < (inbound_m + outbound_m) ** 2 - 3 * inbound_m * outbound_m


@njit(cache=True)
def _mark_pauses(
    state: np.ndarray,
    time_s: np.ndarray,
    xyz: np.ndarray,
    stop_speed_m_s: np.ndarray,
    dip_speed_m_s: np.ndarray,
    windows: _Windows,
) -> None:
    """Set `state` to `PAUSE` at the slowest fix of each dip that contains no stop.

    A dip begins at a low speed, a reversal or a stop, and ends at a gap or when the speed has recovered.
    """
    is_in_dip = False
    pause_fix = -1
    lowest_score = np.inf  # of the current dip; a fix's score is the sum of its two speeds
    for fix in range(len(time_s)):
        first = windows.first[fix]
        last = windows.last[fix]
        is_stopped = state[fix] == STILL
        if is_in_dip:
            is_after_gap = first == fix
            step_m_s = _compute_mean_speed_m_s(time_s, xyz, first, fix, 0.0) if first == fix - 1 else 0.0
            if is_after_gap or max(dip_speed_m_s[fix], step_m_s) > _RECOVERY_SPEED_M_S:
                is_in_dip = False
                if pause_fix >= 0:
                    state[pause_fix] = PAUSE
        if not is_in_dip:
            is_reversal = _is_dense_window(time_s, first, fix, last) and _is_reversal(xyz, first, fix, last)
            is_in_dip = is_stopped or is_reversal or dip_speed_m_s[fix] < _DIP_SPEED_M_S
            lowest_score = np.inf

        score = dip_speed_m_s[fix] + stop_speed_m_s[fix]
        if is_stopped:  # the stop represents the whole dip
            pause_fix = -1
            lowest_score = -1.0
        elif is_in_dip and score < lowest_score:
            pause_fix = fix
            lowest_score = score
    if is_in_dip and pause_fix >= 0:
        state[pause_fix] = PAUSE
