"""Tracks to rows of `lane_passages`, and of `daily_distances`, which is the total that they are a share of.

1. Each step under way is clipped to every lane that it follows. A lane's parts join into runs across brief excursions.
2. A run that only crosses or touches its lane is discarded.
3. Where runs overlap in time, the one with the least mean misfit takes the overlap.
4. What is left of a run is a passage, if it still passes the test of step 2.

Every decision depends on a bounded time range, which `compute_context_s` gives, so a repair equals a backfill.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numba import njit

from aisnav_spark.config import Sails
from aisnav_spark.core.arrow import build_table, get_array
from aisnav_spark.core.runs import mark_run_starts
from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.geo import sphere
from aisnav_spark.geo.sphere import KNOT_M_S
from aisnav_spark.lake.schemas import DAILY_DISTANCES, LANE_PASSAGES
from aisnav_spark.lanes.matching import LaneIndex
from aisnav_spark.sails.points import MOVING
from aisnav_spark.sails.track import TrackBatch, iter_track_batches

# An excursion may last as long as it takes to sail the width between the fences, within these limits.
_EXCURSION_SPEED_M_S = 10 * KNOT_M_S
_MIN_EXCURSION_LIMIT_S = 1200  # three steps across a bend, at a fix every 6 minutes
_MAX_EXCURSION_LIMIT_S = 3 * 3600
_MAX_DETOUR_RATIO = 1.3  # of an excursion's length to its progress along the lane; more is a turn back or a call

# A hole hides no stop or detour if the vessel crossed it at the course and speed of the adjacent steps.
_MIN_HOLE_COSINE = np.cos(np.radians(15))
_MIN_HOLE_SPEED_SHARE = 0.8

# A run is a passage if it meets any of these.
_MIN_LANE_SHARE = 0.5
_MIN_FENCE_WIDTH_COUNT = 4  # a straight track that crosses at over 14° covers less of the lane
_MIN_PASSAGE_S = 12 * 3600

_RANKING_PERIOD_S = 12 * 3600  # runs are ranked separately in each period, which bounds the context
_NO_RUN = -1
_MM_PER_M = 1000
_COORDINATE_DECIMALS = 6


def compute_context_s(settings: Sails) -> float:
    """Return the time from a changed fix beyond which only a stored passage that comes within it can change."""
    return 2 * (settings.max_gap_s + _MAX_EXCURSION_LIMIT_S + _MIN_PASSAGE_S) + _RANKING_PERIOD_S


def mask_uncertain_holes(tracks: TrackBatch, max_gap_s: float) -> np.ndarray:
    """Mask the holes that could hide a stop or a detour.

    The adjacent steps decide, because a speed or course that is derived at the end of a hole includes the hole itself.
    """
    is_step = (tracks.step_s > 0) & (tracks.step_s <= max_gap_s) & ~tracks.is_jump
    holes = 1 + np.flatnonzero(tracks.is_hole[1:-1] & is_step[1:-1] & is_step[:-2] & is_step[2:])
    steps = holes + np.array([[-1], [0], [1]])
    direction_before, direction, direction_after = sphere.to_unit_vector(tracks.xyz[steps + 1] - tracks.xyz[steps])
    speed_before, speed, speed_after = tracks.step_m[steps] / tracks.step_s[steps]
    cosine = np.minimum((direction * direction_before).sum(axis=1), (direction * direction_after).sum(axis=1))
    has_kept_speed = speed >= _MIN_HOLE_SPEED_SHARE * (speed_before + speed_after) / 2
    is_uncertain = tracks.is_hole.copy()
    is_uncertain[holes[has_kept_speed & (cosine >= _MIN_HOLE_COSINE)]] = False
    return is_uncertain


class PassageFinder:
    """Finds the passages on `lanes`, which needs `lane_id` and `INDEX_COLUMNS`."""

    def __init__(self, lanes: pa.Table, settings: Sails) -> None:
        lanes = lanes.sort_by("lane_id")  # a tie goes to the first lane
        self._lane_ids = get_array(lanes, "lane_id")
        self._index = LaneIndex(lanes)
        self._settings = settings

    def find_passages(self, fragments: pa.Table) -> pa.Table:
        """Return rows of `lane_passages` for `fragments`, which is sorted by vessel and time."""
        return self.build_tables(fragments)["lane_passages"]

    def build_tables(self, fragments: pa.Table) -> dict[str, pa.Table]:
        """Return rows of `lane_passages` and `daily_distances` by name, from one pass over sorted `fragments`."""
        passages = [LANE_PASSAGES.empty_table()]
        distances = [DAILY_DISTANCES.empty_table()]
        for tracks in iter_track_batches(fragments, self._settings):
            passages.append(self._find_batch_passages(tracks))
            distances.append(_sum_daily_distances(tracks, self._settings.max_gap_s))
        return {"lane_passages": pa.concat_tables(passages), "daily_distances": pa.concat_tables(distances)}

    def _find_batch_passages(self, tracks: TrackBatch) -> pa.Table:
        timeline = _Timeline.from_tracks(tracks, self._settings.max_gap_s)
        parts = _clip_tracks(tracks, timeline, self._index)
        if not len(parts.lane_index):
            return LANE_PASSAGES.empty_table()
        runs = _Runs(parts, _mark_run_starts(parts, timeline), self._index.length_m)
        run_index, clock_us = _resolve_overlaps(runs, timeline)
        is_passage = runs.mask_passages(run_index, clock_us)
        run_index = run_index[is_passage]
        clock_us = clock_us[is_passage]

        along_m = runs.interpolate_values(parts.along_m, run_index[:, None], clock_us)
        first_steps = parts.step_index[runs.first_parts[run_index]]
        time_us = clock_us + timeline.clock_offset_us[first_steps, None]
        distance_m = np.diff(_interpolate_knots(timeline.clock_us, timeline.distance_mm, clock_us))[:, 0] / _MM_PER_M
        duration_us = clock_us[:, 1] - clock_us[:, 0]
        middle_us = clock_us[:, 0] + duration_us // 2
        middle_xyz = np.column_stack([_interpolate_knots(timeline.clock_us, axis, middle_us) for axis in tracks.xyz.T])
        lon, lat = sphere.to_lonlat(middle_xyz)
        columns = {
            "lane_id": self._lane_ids[runs.lane_index[run_index]],
            "vessel_id": tracks.find_vessel_ids(first_steps),
            "entry_time": time_us[:, 0],
            "exit_time": time_us[:, 1],
            "entry_along_m": along_m[:, 0].round(1),
            "exit_along_m": along_m[:, 1].round(1),
            "distance_m": distance_m.round(1),
            "speed_kn": (distance_m / duration_us * SECOND_US / KNOT_M_S).round(2),
            "offset_m": runs.interpolate_values(parts.offset_m, run_index, middle_us).round(1),
            "lon": lon.round(_COORDINATE_DECIMALS),
            "lat": lat.round(_COORDINATE_DECIMALS),
        }
        return build_table(LANE_PASSAGES, columns)


@dataclass(frozen=True, kw_only=True)
class _Timeline:
    """Running totals at each point of a batch. They are integers, so differences do not depend on the other tracks."""

    clock_us: np.ndarray  # increases through all the tracks
    clock_offset_us: np.ndarray  # the time minus `clock_us`, which changes only at a break
    distance_mm: np.ndarray
    break_count: np.ndarray  # of the steps that no passage spans: jumps, ends of tracks, and uncertain holes

    @classmethod
    def from_tracks(cls, tracks: TrackBatch, max_gap_s: float) -> _Timeline:
        time_us = tracks.points["time_us"]
        is_break = tracks.is_jump | mask_uncertain_holes(tracks, max_gap_s) | (tracks.step_s < 0)
        clock_us = _compute_running_total(np.where(is_break, 1, np.diff(time_us)))
        return cls(
            clock_us=clock_us,
            clock_offset_us=time_us - clock_us,
            distance_mm=_compute_running_total(np.rint(_MM_PER_M * tracks.step_m)),
            break_count=_compute_running_total(is_break),
        )


@dataclass(frozen=True, kw_only=True)
class _Parts:
    """The fields of `STEP_PART`, sorted by lane and time. A step has the index of its first point."""

    step_index: np.ndarray
    lane_index: np.ndarray
    clock_us: np.ndarray  # two columns, for the start and the end
    along_m: np.ndarray  # two columns
    offset_m: np.ndarray  # two columns
    fence_width_m: np.ndarray
    misfit: np.ndarray


def _compute_running_total(increments: np.ndarray) -> np.ndarray:
    return np.cumulative_sum(increments.astype(np.int64), include_initial=True)


def _interpolate_knots(knots: np.ndarray, values: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Interpolate linearly. Unlike `np.interp`, this is exactly invariant to a shift of integer `knots` or `values`."""
    before = np.clip(np.searchsorted(knots, queries, side="right") - 1, 0, len(knots) - 2)
    fraction = (queries - knots[before]) / np.maximum(knots[before + 1] - knots[before], 1)
    return values[before] + (fraction * (values[before + 1] - values[before])).astype(values.dtype)


def _mask_steps_under_way(tracks: TrackBatch) -> np.ndarray:
    is_moving = tracks.state == MOVING
    return (is_moving[:-1] | is_moving[1:]) & (tracks.step_s > 0) & ~tracks.is_jump


def _sum_daily_distances(tracks: TrackBatch, max_gap_s: float) -> pa.Table:
    """Return a row of `daily_distances` for each track and day on which a step under way starts."""
    steps = np.flatnonzero(_mask_steps_under_way(tracks) & (tracks.step_s <= max_gap_s))
    bounds = np.unique(np.searchsorted(steps, tracks.day_bounds))
    first_steps = steps[bounds[:-1]]
    distance_mm = _compute_running_total(np.rint(_MM_PER_M * tracks.step_m[steps]))
    columns = {
        "vessel_id": tracks.find_vessel_ids(first_steps),
        "start_time": tracks.points["time_us"][first_steps],
        "end_time": tracks.points["time_us"][steps[bounds[1:] - 1] + 1],
        "distance_m": np.diff(distance_mm[bounds]) / _MM_PER_M,
    }
    return build_table(DAILY_DISTANCES, columns)


def _clip_tracks(tracks: TrackBatch, timeline: _Timeline, index: LaneIndex) -> _Parts:
    steps = np.flatnonzero(_mask_steps_under_way(tracks) & (np.diff(timeline.break_count) == 0))
    parts = index.clip_steps(tracks.xyz.take(steps, axis=0), tracks.xyz.take(steps + 1, axis=0))
    sort_keys = parts["lane_index"].astype(np.min_scalar_type(len(index.length_m)))  # 16 bits are sorted by radix
    parts = parts.take(np.argsort(sort_keys, kind="stable"))
    step_index = steps[parts["step_index"]]
    start_us = timeline.clock_us[step_index, None]
    step_us = timeline.clock_us[step_index + 1, None] - start_us
    return _Parts(
        step_index=step_index,
        lane_index=parts["lane_index"],
        clock_us=start_us + np.rint(parts["fraction"] * step_us).astype(np.int64),
        along_m=np.ascontiguousarray(parts["along_m"]),
        offset_m=np.ascontiguousarray(parts["offset_m"]),
        fence_width_m=parts["fence_width_m"],
        misfit=parts["misfit"],
    )


def _mark_run_starts(parts: _Parts, timeline: _Timeline) -> np.ndarray:
    """Start a run at each part that neither continues the previous one, nor follows a brief excursion."""
    is_start = mark_run_starts(parts.lane_index, timeline.break_count[parts.step_index])
    has_gap = parts.clock_us[1:, 0] > parts.clock_us[:-1, 1]
    progress_m = parts.along_m[1:, 0] - parts.along_m[:-1, 1]
    is_start[1:] |= progress_m < -parts.fence_width_m[1:]  # as on each lap of a closed lane
    before = np.flatnonzero(has_gap & ~is_start[1:])
    after = before + 1
    progress_m = progress_m[before]
    width_m = parts.fence_width_m[before]
    gap_us = np.column_stack([parts.clock_us[before, 1], parts.clock_us[after, 0]])
    gap_s = np.diff(gap_us)[:, 0] / SECOND_US
    sailed_m = np.diff(_interpolate_knots(timeline.clock_us, timeline.distance_mm, gap_us))[:, 0] / _MM_PER_M
    is_direct = sailed_m <= _MAX_DETOUR_RATIO * progress_m + width_m
    is_brief = gap_s <= np.clip(width_m / _EXCURSION_SPEED_M_S, _MIN_EXCURSION_LIMIT_S, _MAX_EXCURSION_LIMIT_S)
    is_start[after] = ~(is_direct & is_brief)
    return is_start


class _Runs:
    """Consecutive `parts` of one lane and track. The arrays have one entry for each run, unless named otherwise."""

    def __init__(self, parts: _Parts, is_start: np.ndarray, lane_length_m: np.ndarray) -> None:
        self.parts = parts
        self.run_of_part = np.cumsum(is_start) - 1
        self.first_parts = np.flatnonzero(is_start)
        last_parts = np.append(self.first_parts[1:], len(is_start)) - 1
        self.lane_index = parts.lane_index[self.first_parts]
        self.clock_us = np.column_stack([parts.clock_us[self.first_parts, 0], parts.clock_us[last_parts, 1]])
        self._lane_length_m = lane_length_m[self.lane_index]
        # With these shifts the runs follow each other on one axis, so that one search serves them all.
        self._shift_us = _compute_running_total(np.diff(self.clock_us)[:, 0] + 1)[:-1] - self.clock_us[:, 0]
        self._knots_us = (parts.clock_us + self._shift_us[self.run_of_part, None]).ravel()

    def interpolate_values(self, values: np.ndarray, run_index: np.ndarray, clock_us: np.ndarray) -> np.ndarray:
        """Return `values`, which has two columns and a row for each part, at `clock_us` on the runs `run_index`."""
        return _interpolate_knots(self._knots_us, values.ravel(), clock_us + self._shift_us[run_index])

    def mask_passages(self, run_index: np.ndarray, clock_us: np.ndarray) -> np.ndarray:
        """Return whether each run follows its lane, rather than crosses or touches it, over a row of `clock_us`."""
        progress_m = np.diff(self.interpolate_values(self.parts.along_m, run_index[:, None], clock_us))[:, 0]
        widths_m = self.interpolate_values(self.parts.fence_width_m.repeat(2), run_index[:, None], clock_us)
        duration_s = np.diff(clock_us)[:, 0] / SECOND_US
        covers_lane = progress_m >= _MIN_LANE_SHARE * self._lane_length_m[run_index]
        is_long = progress_m >= _MIN_FENCE_WIDTH_COUNT * widths_m.mean(axis=1)
        return covers_lane | is_long | (duration_s >= _MIN_PASSAGE_S)


def _resolve_overlaps(runs: _Runs, timeline: _Timeline) -> tuple[np.ndarray, np.ndarray]:
    """Return disjoint time ranges, each as the index of the run that fits it best and a row of two clock times."""
    parts = runs.parts
    time_us = parts.clock_us[:, 0] + timeline.clock_offset_us[parts.step_index]
    period = time_us // (_RANKING_PERIOD_S * SECOND_US)
    first_parts = np.flatnonzero(mark_run_starts(runs.run_of_part, period))  # of each section: a run in one period
    run_index = runs.run_of_part[first_parts]
    weights = parts.clock_us[:, 1] - parts.clock_us[:, 0] + 1
    misfit = np.add.reduceat(parts.misfit * weights, first_parts) / np.add.reduceat(weights, first_parts)
    section_us = np.column_stack([parts.clock_us[first_parts, 0], runs.clock_us[run_index, 1]])
    is_continued = np.flatnonzero(np.diff(run_index) == 0)
    section_us[is_continued, 1] = section_us[is_continued + 1, 0]

    is_candidate = runs.mask_passages(np.arange(len(runs.lane_index)), runs.clock_us)[run_index]
    ranked = np.argsort(misfit, kind="stable")
    ranked = ranked[is_candidate[ranked]]
    bounds_us = np.unique(section_us[ranked])
    owners = np.full(len(bounds_us), _NO_RUN)  # of the range from each bound to the next
    _assign_ranges(owners, np.searchsorted(bounds_us, section_us[ranked]), run_index[ranked])
    changes = np.flatnonzero(mark_run_starts(owners))
    is_owned = owners[changes[:-1]] != _NO_RUN
    starts = changes[:-1][is_owned]
    return owners[starts], bounds_us[np.column_stack([starts, changes[1:][is_owned]])]


@njit(cache=True, nogil=True)
def _assign_ranges(owners: np.ndarray, ranges: np.ndarray, run_index: np.ndarray) -> None:
    """Give each entry of `owners` the `run_index` of the first row (start, stop) of `ranges` that holds it."""
    for row in range(len(ranges)):
        for index in range(ranges[row, 0], ranges[row, 1]):
            if owners[index] == _NO_RUN:
                owners[index] = run_index[row]
