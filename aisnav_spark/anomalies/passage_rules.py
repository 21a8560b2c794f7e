"""The rules that look back for hours: loitering, course reversals and zigzags. Each returns an array of `MARK`.

They read a vessel's first fix in each `WAYPOINT_INTERVAL_S`, which the live job retains for `MAX_LOOKBACK_S`. It
omits those inside a stay, so no result here depends on them.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aisnav_spark.anomalies.fixes import MAX_LOOKBACK_S, MIN_UNDER_WAY_KN, STAY_STEP_M, WAYPOINT_INTERVAL_S, Fixes
from aisnav_spark.anomalies.open_sea import mask_open_sea
from aisnav_spark.anomalies.rules import build_marks
from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.runs import mark_run_starts
from aisnav_spark.core.timestamps import HOUR_S
from aisnav_spark.geo import sphere

_DRIFT_RANGE_KN = (0.2, 2.5)  # above the noise of a stay, and below steerage way in a seaway
_MIN_DRIFT_S = HOUR_S
_MAX_DRIFT_STEP_S = 3 * HOUR_S  # spans satellite passes; in a longer step the vessel may have sailed and returned
_MAX_COUNTED_STEP_S = _MIN_DRIFT_S / 3  # so that a drift has several fixes
_MIN_DRIFT_M = 1000  # further than a ship swings at anchor

_PASSAGE_S = 2 * HOUR_S
_MIN_PASSAGE_KN = 5
_MIN_PASSAGE_STRAIGHTNESS = 0.9  # the distance made good, over the distance sailed
_MAX_REVERSAL_DELAY_S = HOUR_S  # after the vessel was last on passage
_MAX_REVERSAL_STEP_S = 1800
_MAX_HALT_KN = 1  # a vessel that halts and then turns back has reached its destination
_MAX_TURNED_COSINE = 0  # a right angle
_MAX_REVERSED_COSINE = math.cos(math.radians(120))  # a turn into another lane is less
_MAX_REVERSED_PROGRESS = 0.5  # of the passage's speed; at more, the positions contradict the reported course
_TURN_WAYPOINT_COUNT = 18  # a reversal's turning point is among this many waypoints before it

ZIGZAG_MAGNITUDE = 0.75  # below any reversal's, so it identifies an episode that has none
_MIN_AGREEMENT_COSINE = 0.95  # 18°; the steps around a misdated fix disagree by more
_MAX_LEG_STEP_S = HOUR_S
_MIN_TURN_S = 900  # a turn may span several waypoints
_MAX_ZIGZAG_COSINE = math.cos(math.radians(45))  # a give-way manoeuvre is usually less
_MAX_ZIGZAG_S = MAX_LOOKBACK_S - 2 * _MAX_LEG_STEP_S  # the first leg's course needs two earlier waypoints


@dataclass(frozen=True, kw_only=True)
class Waypoints:
    """Each vessel's first fix in each `WAYPOINT_INTERVAL_S`. Each array has one entry for each."""

    fix_index: np.ndarray
    elapsed_key_s: np.ndarray  # as `Fixes.elapsed_key_s`
    xyz: np.ndarray
    step_s: np.ndarray  # from the previous waypoint; more than `MAX_LOOKBACK_S` for a vessel's first
    step_xyz: np.ndarray
    step_m: np.ndarray

    @classmethod
    def from_fixes(cls, fixes: Fixes) -> Waypoints:
        fix_index = np.flatnonzero(mark_run_starts(fixes.vessel_start, fixes.time_s // WAYPOINT_INTERVAL_S))
        elapsed_key_s = fixes.elapsed_key_s[fix_index]
        xyz = fixes.xyz.take(fix_index, axis=0)
        step_xyz = np.diff(xyz, axis=0, prepend=xyz[:1])
        return cls(
            fix_index=fix_index,
            elapsed_key_s=elapsed_key_s,
            xyz=xyz,
            step_s=np.diff(elapsed_key_s, prepend=-np.inf).clip(1),
            step_xyz=step_xyz,
            step_m=sphere.compute_norm(step_xyz),
        )

    @cached_property
    def step_kn(self) -> np.ndarray:
        """0 for a step of a stay, however brief."""
        return np.where(self.step_m < STAY_STEP_M, 0, self.step_m / self.step_s / sphere.KNOT_M_S)


def mark_loitering(waypoints: Waypoints) -> np.ndarray:
    """Mark where a vessel has drifted for `_MIN_DRIFT_S` and `_MIN_DRIFT_M` since it was last faster than a drift.

    The peak is the first fix. The magnitude is 1.
    """
    min_drift_kn, max_drift_kn = _DRIFT_RANGE_KN
    step_kn = waypoints.step_kn
    is_fast = step_kn >= max_drift_kn
    step_ends = np.flatnonzero(~is_fast & (step_kn > min_drift_kn) & (waypoints.step_s <= _MAX_DRIFT_STEP_S))

    # These have one entry for each drifting step.
    run_numbers = np.cumsum(is_fast)[step_ends]
    start_keys_s = waypoints.elapsed_key_s[step_ends - 1]
    first_steps = np.maximum(
        np.searchsorted(run_numbers, run_numbers),
        np.searchsorted(start_keys_s, waypoints.elapsed_key_s[step_ends] - MAX_LOOKBACK_S),
    )
    total_drift_s = np.append(0, np.cumsum(waypoints.step_s[step_ends].clip(max=_MAX_COUNTED_STEP_S)))
    drift_s = total_drift_s[1:] - total_drift_s[first_steps]
    run_starts = step_ends[first_steps] - 1
    drift_m = sphere.compute_norm(waypoints.xyz[step_ends] - waypoints.xyz[run_starts])

    is_loitering = (drift_s >= _MIN_DRIFT_S) & (drift_m >= _MIN_DRIFT_M)
    first_fix = waypoints.fix_index[run_starts[is_loitering]]
    return build_marks(first_fix=first_fix, last_fix=waypoints.fix_index[step_ends[is_loitering]], peak_fix=first_fix)


def mark_reversals(fixes: Fixes, waypoints: Waypoints) -> np.ndarray:
    """Mark each step that ends under way against the direction of a passage that the vessel was just on.

    The peak is the turning point: the fix furthest along that direction. The magnitude is 1 plus the kilometres that
    the vessel is back from it, and the value is the passage's course in degrees. A turn that is sharp but
    no reversal has magnitude 0: it is never reported, and shows the baseline where vessels turn.
    """
    candidates, velocities_m_s = _find_steps_after_passages(fixes, waypoints)
    steps = waypoints.step_xyz.take(candidates, axis=0)
    expected_steps = velocities_m_s * waypoints.step_s[candidates, None]
    progress = np.vecdot(steps, expected_steps) / np.vecdot(expected_steps, expected_steps)
    has_lost_progress = progress < _MAX_REVERSED_PROGRESS
    candidates = candidates[has_lost_progress]
    directions = sphere.to_unit_vector(velocities_m_s[has_lost_progress])

    headings = sphere.to_direction(waypoints.xyz[candidates], fixes.course_deg[waypoints.fix_index[candidates]])
    cosines = np.vecdot(headings, directions)
    is_turned = (cosines < _MAX_TURNED_COSINE) & _is_course_confirmed(
        fixes, waypoints.fix_index[candidates], directions
    )
    marks = _build_reversal_marks(waypoints, candidates[is_turned], directions[is_turned])
    marks["magnitude"] *= cosines[is_turned] < _MAX_REVERSED_COSINE
    return marks


def mark_zigzags(fixes: Fixes, waypoints: Waypoints) -> np.ndarray:
    """Mark the third of three sharp turns at passage speed, to alternate sides, in `_MAX_ZIGZAG_S` with no halt.

    It must be in the open sea. The magnitude is `ZIGZAG_MAGNITUDE`, and the value is the seconds that the turns span.
    """
    step_ends, directions = _find_confirmed_steps(fixes, waypoints)
    keys_s = waypoints.elapsed_key_s[step_ends]
    earlier_steps = (np.searchsorted(keys_s, keys_s - _MIN_TURN_S, "right") - 1).clip(0)
    cosines = np.vecdot(directions.take(earlier_steps, axis=0), directions)
    is_sharp = (cosines < _MAX_ZIGZAG_COSINE) & (cosines > _MAX_REVERSED_COSINE)
    turns = np.flatnonzero(is_sharp & (keys_s - keys_s[earlier_steps] >= _MIN_TURN_S))

    # These have one entry for each turn. Consecutive turns to one side form a run.
    ends = step_ends[turns]
    is_to_port = np.vecdot(np.cross(directions[earlier_steps[turns]], directions[turns]), waypoints.xyz[ends]) > 0
    is_run_start = mark_run_starts(is_to_port)
    second_turns = np.flatnonzero(is_run_start)[np.cumsum(is_run_start) - 1] - 1
    first_turns = second_turns[second_turns.clip(0)]
    starts = step_ends[earlier_steps[turns[first_turns]]]
    duration_s = waypoints.elapsed_key_s[ends] - waypoints.elapsed_key_s[starts]
    halts = np.flatnonzero(waypoints.step_kn < _MAX_HALT_KN)
    has_halted = np.searchsorted(halts, ends) > np.searchsorted(halts, starts)

    is_zigzag = (first_turns >= 0) & (duration_s <= _MAX_ZIGZAG_S) & ~has_halted
    is_zigzag[is_zigzag] = mask_open_sea(waypoints.xyz[ends[is_zigzag]])  # coastal channels zigzag too
    last_fix = waypoints.fix_index[ends[is_zigzag]]
    return build_marks(
        first_fix=waypoints.fix_index[ends[is_zigzag] - 1],
        last_fix=last_fix,
        peak_fix=last_fix,
        magnitude=ZIGZAG_MAGNITUDE,
        value=duration_s[is_zigzag],
    )


def _find_confirmed_steps(fixes: Fixes, waypoints: Waypoints) -> tuple[np.ndarray, np.ndarray]:
    """Return the waypoints that end a step at passage speed, and each step's direction as a unit vector.

    The direction must agree with the previous step's, or with the reported course.
    """
    is_fast = (waypoints.step_kn > _MIN_PASSAGE_KN) & (waypoints.step_s <= _MAX_LEG_STEP_S)
    ends = np.flatnonzero(is_fast)
    directions = waypoints.step_xyz.take(ends, axis=0) / waypoints.step_m[ends, None]
    is_confirmed = is_fast[ends - 1] & (np.vecdot(directions, np.roll(directions, 1, axis=0)) > _MIN_AGREEMENT_COSINE)
    doubtful = np.flatnonzero(~is_confirmed)
    reported_deg = get_array(fixes.table, "cog_deg")[waypoints.fix_index[ends[doubtful]]]
    headings = sphere.to_direction(waypoints.xyz[ends[doubtful]], reported_deg)
    is_confirmed[doubtful] = np.vecdot(directions[doubtful], headings) > _MIN_AGREEMENT_COSINE
    return ends[is_confirmed], directions.compress(is_confirmed, axis=0)


def _find_steps_after_passages(fixes: Fixes, waypoints: Waypoints) -> tuple[np.ndarray, np.ndarray]:
    """Return the waypoints under way with a passage, and no halt or gap, in the last `_MAX_REVERSAL_DELAY_S`.

    The second array has the velocity of each one's latest passage.
    """
    candidates = np.flatnonzero((fixes.is_under_way & fixes.is_evaluated)[waypoints.fix_index])
    earliest_keys_s = waypoints.elapsed_key_s[candidates] - _MAX_REVERSAL_DELAY_S

    is_interrupted = (waypoints.step_kn < _MAX_HALT_KN) | (waypoints.step_s > _MAX_REVERSAL_STEP_S)
    interruption_keys_s = np.maximum.accumulate(np.where(is_interrupted, waypoints.elapsed_key_s, -np.inf))
    is_uninterrupted = interruption_keys_s[candidates] < earliest_keys_s

    passage_ends, velocities_m_s = _find_passages(waypoints)
    passages = np.searchsorted(passage_ends, candidates) - 1
    has_passage = np.append(waypoints.elapsed_key_s[passage_ends], -np.inf)[passages] >= earliest_keys_s
    is_selected = has_passage & is_uninterrupted
    return candidates[is_selected], velocities_m_s.take(passages[is_selected], axis=0)


def _find_passages(waypoints: Waypoints) -> tuple[np.ndarray, np.ndarray]:
    """Return the waypoints that end a fast and straight run of `_PASSAGE_S`, and each run's mean velocity."""
    ends = np.flatnonzero(waypoints.step_kn > MIN_UNDER_WAY_KN)
    end_keys_s = waypoints.elapsed_key_s[ends]
    # A run starts with a step under way, since the waypoints before that may be inside a stay.
    first_steps = np.searchsorted(waypoints.elapsed_key_s[ends - 1], end_keys_s - _PASSAGE_S, "right") - 1
    starts = ends[first_steps.clip(0)] - 1
    duration_s = end_keys_s - waypoints.elapsed_key_s[starts]
    displacements = waypoints.xyz.take(ends, axis=0) - waypoints.xyz.take(starts, axis=0)
    made_good_m = sphere.compute_norm(displacements)
    total_m = np.cumsum(waypoints.step_m)

    is_long = (duration_s >= _PASSAGE_S) & (duration_s <= MAX_LOOKBACK_S - _MAX_REVERSAL_DELAY_S)
    is_fast = made_good_m > _MIN_PASSAGE_KN * sphere.KNOT_M_S * duration_s
    is_straight = made_good_m > _MIN_PASSAGE_STRAIGHTNESS * (total_m[ends] - total_m[starts])
    is_onward = np.vecdot(waypoints.step_xyz.take(ends, axis=0), displacements) > 0
    is_passage = is_long & is_fast & is_straight & is_onward
    return ends[is_passage], displacements.compress(is_passage, axis=0) / duration_s[is_passage, None]


def _is_course_confirmed(fixes: Fixes, fix_indexes: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """A course that is derived from one step may be a misdated fix's, so the step before must run backwards too."""
    is_reported = fixes.table["cog_deg"].take(fix_indexes).is_valid().to_numpy()
    previous_steps = fixes.xyz[fix_indexes - 1] - fixes.xyz[fix_indexes - 2]
    return is_reported | (np.vecdot(previous_steps, directions) < 0)


def _build_reversal_marks(waypoints: Waypoints, ends: np.ndarray, directions: np.ndarray) -> np.ndarray:
    window_starts = np.searchsorted(
        waypoints.elapsed_key_s, waypoints.elapsed_key_s[ends] - _TURN_WAYPOINT_COUNT * WAYPOINT_INTERVAL_S
    )
    windows = np.maximum(ends[:, None] - np.arange(_TURN_WAYPOINT_COUNT), window_starts[:, None])
    ahead_m = np.vecdot(waypoints.xyz[windows] - waypoints.xyz[ends, None], directions[:, None])
    turning_points = windows[np.arange(len(ends)), ahead_m.argmax(axis=1)]
    return build_marks(
        first_fix=waypoints.fix_index[ends - 1],
        last_fix=waypoints.fix_index[ends],
        peak_fix=waypoints.fix_index[turning_points],
        magnitude=1 + ahead_m.max(axis=1) / 1000,
        value=sphere.to_course_deg(waypoints.xyz[ends], directions),
    )
