"""Track events that can indicate a port: a vessel halts, appears in the data, or vanishes from it."""

import zlib
from functools import partial

import numpy as np

from aisnav_spark.core import timestamps
from aisnav_spark.geo import sphere
from aisnav_spark.geo.clusters import find_first_entries
from aisnav_spark.sails.points import MOVING, STILL
from aisnav_spark.sails.track import TrackBatch, compute_group_quantiles

# The values of an event's `kind`.
HALT = 0
APPEAR = 1
VANISH = 2
FIX = 3  # a point under way; these show which vessels pass where

EVENT = np.dtype(
    [
        ("kind", "i1"),
        ("first_index", "i8"),  # into the points of the event's `TrackBatch`
        ("last_index", "i8"),  # inclusive
        ("time_us", "i8"),
        ("xyz", "f8", 3),
        ("duration_s", "f4"),
        ("swing_m", "f4"),  # the median distance of a halt's still points from `xyz`; NaN if it has too few
        ("status", "i1"),  # the navigational status in the middle of a halt, or -1
        ("is_through", "?"),  # the vessel left a halt in the direction in which it arrived
        ("is_confirmed", "?"),  # a halt is more than a deceleration; an absence is more than a hole in reception
        ("speed_kn", "f4"),  # for a halt, its minimum
        ("course_deg", "f4"),
        ("step_m", "f4"),  # the distance covered in one reporting interval
        ("vessel_hash", "i8"),
    ]
)

_MAX_HALT_STEP_M = 500  # two resting points further apart belong to different halts
# A halt is located by its points in this first period, so the port of a longer stay does not change as the lake grows.
HALT_LOCATION_WINDOW_US = 2 * timestamps.DAY_US

# Many vessels switch AIS off alongside, and next report as they leave. Such a silence is a halt if it is
_MIN_SILENCE_S = 1800  # longer than this,
MAX_SILENT_HALT_STEP_M = 1500  # ends within this distance of its start,
_MAX_SILENT_HALT_SPEED_KN = 5  # and starts or ends below this harbour speed.

_REST_SPEED_OFFSET_KN = 0.1  # keeps the inverse-square speed weights of a halt's points finite
_MOVING_POINT_WEIGHT = 1e-3  # a point under way locates a halt only if the halt has no resting point
_MAX_CONFIRMED_SPEED_KN = 1.5  # a halt of one faster point may be a mere deceleration
_MAX_REVERSAL_COSINE = -0.5  # a turn of more than 120° confirms a halt at any speed
_REVERSAL_BASELINE_S = 60  # that turn is measured between points this long before and after the halt
_MIN_THROUGH_COSINE = 0.5  # a vessel that turns by less than 60° goes on its way,
_THROUGH_BASELINE_M = 400  # as measured over this distance, which takes it out of a lock
_MIN_SWING_POINT_COUNT = 3

# Of the distance that its speed predicts across a gap. A vessel that covers more stayed under way, out of reception.
_MIN_PROGRESS_SHARE = 0.3

CELL_SIZE_M = 1500  # the resolution of the traffic around ports

# Odd 64-bit multipliers from SplitMix64.
_FIRST_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SECOND_HASH_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)


def find_events(tracks: TrackBatch) -> np.ndarray:
    """Return the halts, appearances and disappearances as `EVENT` records, in order of track and time.

    A vessel under way vanishes before each hole or jump and at the end of the track, and appears after each and at
    the start. The absence is confirmed at the track's ends, at a jump, and at a long silence without progress.
    """
    halts = _find_halts(tracks)
    is_under_way = ~mask_ranges(halts["first_index"], halts["last_index"] + 1, len(tracks.points))

    speed_m_s = tracks.points["speed_kn"] * sphere.KNOT_M_S
    has_progressed = tracks.step_m > _MIN_PROGRESS_SHARE * np.fmax(speed_m_s[1:], speed_m_s[:-1]) * tracks.step_s
    is_confirmed_absence = tracks.is_jump | ((tracks.step_s > _MIN_SILENCE_S) & ~has_progressed)
    is_break = tracks.is_hole | tracks.is_jump

    appearances = _make_point_events(tracks, APPEAR, np.flatnonzero(np.append(True, is_break) & is_under_way))
    appearances["is_confirmed"] = np.append(True, is_confirmed_absence)[appearances["first_index"]]
    disappearances = _make_point_events(tracks, VANISH, np.flatnonzero(np.append(is_break, True) & is_under_way))
    disappearances["is_confirmed"] = np.append(is_confirmed_absence, True)[disappearances["first_index"]]

    events = np.concatenate([halts, appearances, disappearances])
    return events[np.argsort(events["first_index"], kind="stable")]


def _find_halts(tracks: TrackBatch) -> np.ndarray:
    """Return one event for each run of resting points and silent steps, centred on the run's slowest points."""
    is_resting = tracks.state != MOVING
    speed_kn = np.nan_to_num(tracks.points["speed_kn"])
    is_halt_step = _mask_halt_steps(tracks, is_resting, speed_kn)
    is_joined_to_previous = np.append(False, is_halt_step)
    is_joined_to_next = np.append(is_halt_step, False)

    # The points of all halts, concatenated, and the offset of each halt among them.
    point_indexes = np.flatnonzero(is_resting | is_joined_to_previous | is_joined_to_next)
    offsets = np.flatnonzero(~is_joined_to_previous[point_indexes])
    halts = np.zeros(len(offsets), EVENT)
    if not len(halts):
        return halts
    first_indexes = point_indexes[offsets]
    last_indexes = point_indexes[~is_joined_to_next[point_indexes]]
    point_counts = last_indexes - first_indexes + 1

    xyz = tracks.xyz.take(point_indexes, axis=0)
    point_speed_kn = speed_kn[point_indexes]
    weights = np.where(is_resting[point_indexes], 1, _MOVING_POINT_WEIGHT)
    weights = weights / (_REST_SPEED_OFFSET_KN + point_speed_kn) ** 2
    time_us = tracks.points["time_us"]
    elapsed_us = time_us[point_indexes] - np.repeat(time_us[first_indexes], point_counts)
    is_in_window = elapsed_us < HALT_LOCATION_WINDOW_US
    weights[~is_in_window] = 0
    centres = sphere.project_to_surface(np.add.reduceat(xyz * weights[:, None], offsets))

    halt_of_point = np.repeat(np.arange(len(halts)), point_counts)
    is_still = tracks.state[point_indexes] == STILL
    still_counts = np.bincount(halt_of_point[is_still & is_in_window], minlength=len(halts))
    is_measurable = still_counts >= _MIN_SWING_POINT_COUNT
    swing_m = np.full(len(halts), np.nan)
    centres[is_measurable], swing_m[is_measurable] = _measure_swing(
        xyz[is_still & is_in_window & is_measurable[halt_of_point]], still_counts[is_measurable]
    )

    min_speed_kn = np.minimum.reduceat(np.where(is_still, 0, point_speed_kn), offsets)
    is_slow = min_speed_kn < _MAX_CONFIRMED_SPEED_KN
    # Whole numbers add up exactly, so the result does not depend on the batch.
    elapsed_s = np.append(0, np.cumsum(tracks.step_s.clip(0, 2 * _REVERSAL_BASELINE_S).round()))
    travelled_m = np.append(0, np.cumsum(tracks.step_m.clip(0, 2 * _THROUGH_BASELINE_M).round()))
    compute_turn_cosines = partial(_compute_turn_cosines, tracks, first_indexes, last_indexes, centres)
    is_reversal = compute_turn_cosines(elapsed_s, _REVERSAL_BASELINE_S) < _MAX_REVERSAL_COSINE
    has_several_points = point_counts > 1

    halts["kind"] = HALT
    halts["first_index"] = first_indexes
    halts["last_index"] = last_indexes
    halts["time_us"] = time_us[first_indexes]
    halts["xyz"] = centres
    halts["duration_s"] = (time_us[last_indexes] - time_us[first_indexes]) / timestamps.SECOND_US
    halts["swing_m"] = swing_m
    halts["status"] = tracks.status[(first_indexes + last_indexes) // 2]
    halts["is_through"] = compute_turn_cosines(travelled_m, _THROUGH_BASELINE_M) > _MIN_THROUGH_COSINE
    halts["is_confirmed"] = is_slow | is_reversal | has_several_points
    halts["speed_kn"] = min_speed_kn
    return halts


def _mask_halt_steps(tracks: TrackBatch, is_resting: np.ndarray, speed_kn: np.ndarray) -> np.ndarray:
    """Return, for each step, whether its two points belong to one halt."""
    is_resting_step = is_resting[1:] & is_resting[:-1] & (tracks.step_m < _MAX_HALT_STEP_M)
    is_silence = (tracks.step_s > _MIN_SILENCE_S) & tracks.is_hole
    return (is_resting_step | (is_silence & mask_possible_silent_halts(tracks, speed_kn))) & tracks.is_within_track


def mask_possible_silent_halts(tracks: TrackBatch, speed_kn: np.ndarray) -> np.ndarray:
    """Return, for each step, whether the vessel lay stopped during it, if that step is a silence."""
    is_short = tracks.step_m < MAX_SILENT_HALT_STEP_M
    has_slow_end = np.minimum(speed_kn[1:], speed_kn[:-1]) < _MAX_SILENT_HALT_SPEED_KN
    return is_short & has_slow_end


def _measure_swing(xyz: np.ndarray, point_counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the median point of each group of `xyz`, and the median distance from it.

    Medians ignore the approach to a berth, and a shift along it for less than half of the stay.
    """
    bounds = np.append(0, np.cumsum(point_counts))
    centres = sphere.project_to_surface(np.column_stack([compute_group_quantiles(axis, bounds, 0.5) for axis in xyz.T]))
    distances_m = sphere.compute_norm(xyz - np.repeat(centres, point_counts, axis=0))
    return centres, compute_group_quantiles(distances_m, bounds, 0.5)


def _compute_turn_cosines(
    tracks: TrackBatch,
    first_indexes: np.ndarray,
    last_indexes: np.ndarray,
    centres: np.ndarray,
    progress: np.ndarray,
    baseline: float,
) -> np.ndarray:
    """Return, for each halt, the cosine between the directions of arrival and departure.

    They are measured to the points at `baseline` before and after it in `progress`, which ascends through the batch.
    """
    before_indexes = np.searchsorted(progress, progress[first_indexes] - baseline) - 1
    after_indexes = np.searchsorted(progress, progress[last_indexes] + baseline)
    track_indexes = tracks.find_track_indexes(first_indexes)
    before_indexes = np.maximum(before_indexes, tracks.track_bounds[track_indexes])
    after_indexes = np.minimum(after_indexes, tracks.track_bounds[track_indexes + 1] - 1)
    arrival_directions = sphere.to_unit_vector(centres - tracks.xyz[before_indexes])
    departure_directions = sphere.to_unit_vector(tracks.xyz[after_indexes] - centres)
    return (arrival_directions * departure_directions).sum(axis=1)


def _make_point_events(tracks: TrackBatch, kind: int, point_indexes: np.ndarray) -> np.ndarray:
    events = np.zeros(len(point_indexes), EVENT)
    events["kind"] = kind
    events["first_index"] = point_indexes
    events["last_index"] = point_indexes
    events["xyz"] = tracks.xyz[point_indexes]
    for field in ("time_us", "speed_kn", "course_deg"):
        events[field] = tracks.points[field][point_indexes]
    events["step_m"] = events["speed_kn"] * sphere.KNOT_M_S * tracks.interval_s[point_indexes]
    return events


def mask_ranges(starts: np.ndarray, ends: np.ndarray, length: int) -> np.ndarray:
    """Return a mask of `length` entries that is True in each half-open range from `starts[i]` to `ends[i]`."""
    depth_changes = np.bincount(starts, minlength=length + 1) - np.bincount(ends, minlength=length + 1)
    return np.cumsum(depth_changes)[:length] > 0


def hash_keys(keys: np.ndarray, salt: int | np.ndarray) -> np.ndarray:
    hashes = (keys.astype(np.uint64) + np.asarray(salt, np.uint64)) * _FIRST_HASH_MULTIPLIER
    return (hashes ^ (hashes >> np.uint64(32))) * _SECOND_HASH_MULTIPLIER


def sample_by_hash(keys: np.ndarray, salt: int | np.ndarray, share: float) -> np.ndarray:
    """Return a mask of about `share` of the integer `keys`. It depends on values alone, not on partitioning."""
    return hash_keys(keys, salt) / 2.0**64 < share


def extract_evidence(tracks: TrackBatch) -> np.ndarray:
    """Return the events, and one `FIX` event for each cell that a track passes through under way."""
    moving_indexes = np.flatnonzero(tracks.state == MOVING)
    moving_xyz = tracks.xyz.take(moving_indexes, axis=0)
    first_entries = moving_indexes[
        find_first_entries(moving_xyz, tracks.find_track_indexes(moving_indexes), CELL_SIZE_M)
    ]
    evidence = np.concatenate([find_events(tracks), _make_point_events(tracks, FIX, first_entries)])
    track_hashes = np.array([zlib.crc32(vessel_id.encode()) for vessel_id in tracks.vessel_ids], np.uint64)
    evidence["vessel_hash"] = track_hashes[tracks.find_track_indexes(evidence["first_index"])]
    return evidence


def sort_events(events: np.ndarray) -> np.ndarray:
    """Sort events into an order that does not depend on how the tracks were batched."""
    return events.take(np.lexsort((*events["xyz"].T, events["kind"], events["time_us"], events["vessel_hash"])))
