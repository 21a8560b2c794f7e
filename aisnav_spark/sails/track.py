"""Tracks, reassembled from their fragments, singly or concatenated in batches.

A vessel's reporting interval and cruising speed are computed per UTC day, so a leg does not change as the lake grows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.config import Sails
from aisnav_spark.core.arrow import find_group_bounds, get_array
from aisnav_spark.core.timestamps import DAY_US
from aisnav_spark.geo import compiled_sphere, sphere
from aisnav_spark.sails.cleaning import compute_max_step_m
from aisnav_spark.sails.linking import link_tracks
from aisnav_spark.sails.points import MOVING, POINT, STATES, compute_steps_s, find_holes, unpack_points

_INTERVAL_QUANTILE = 0.5  # of a day's steps under way
_CRUISE_QUANTILE = 0.75  # of a day's speeds under way; above the median, which manoeuvres lower
_BATCH_POINT_COUNT = 100_000  # amortises NumPy's cost for each call, and keeps a batch's arrays in the CPU's cache


@dataclass(frozen=True, kw_only=True)
class Track:
    """Each array has one entry for each point."""

    vessel_id: str
    points: np.ndarray  # `POINT` records
    state: np.ndarray  # an index into `STATES`
    interval_s: np.ndarray  # the reporting interval under way, on the point's day


@dataclass(frozen=True, kw_only=True)
class TrackBatch:
    """Whole tracks, concatenated so that one array operation covers them all."""

    vessel_ids: list[str]  # one for each track
    track_bounds: np.ndarray  # the index of each track's first point, followed by the number of points
    day_bounds: np.ndarray  # the same for each UTC day of each track

    # One entry for each point, as in `Track`.
    points: np.ndarray
    xyz: np.ndarray
    state: np.ndarray
    interval_s: np.ndarray
    status: np.ndarray  # the navigational status of the point's fragment, or -1

    # One entry for each step between consecutive points.
    step_s: np.ndarray
    step_m: np.ndarray
    is_hole: np.ndarray  # too long for the reporting interval under way
    is_jump: np.ndarray  # too fast for any vessel, or between tracks
    is_within_track: np.ndarray  # False from a track's last point to the next track's first

    def find_track_indexes(self, point_indexes: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.track_bounds, point_indexes, side="right") - 1

    def find_vessel_ids(self, point_indexes: np.ndarray) -> list[str]:
        return [self.vessel_ids[index] for index in self.find_track_indexes(point_indexes).tolist()]

    def compute_cruise_kn(self) -> np.ndarray:
        """Return, for each point, the cruising speed on its day."""
        speed_kn = self.points["speed_kn"].astype(float)
        has_speed = speed_kn >= 0  # false for NaN
        return _compute_daily_quantile(speed_kn, (self.state == MOVING) & has_speed, self.day_bounds, _CRUISE_QUANTILE)

    def split_tracks(self) -> Iterator[Track]:
        for vessel_id, (start, end) in zip(self.vessel_ids, pairwise(self.track_bounds), strict=True):
            yield Track(
                vessel_id=vessel_id,
                points=self.points[start:end],
                state=self.state[start:end],
                interval_s=self.interval_s[start:end],
            )


def compute_group_quantiles(values: np.ndarray, bounds: np.ndarray, quantile: float) -> np.ndarray:
    """Return the lower `quantile` of each `values[bounds[i] : bounds[i + 1]]`, or 0 where that is empty."""
    sorted_values = np.append(values, 0)  # a copy, whose last entry is the result for an empty group
    starts = bounds[:-1]
    counts = np.diff(bounds)
    for start, count in zip(starts[counts > 1].tolist(), counts[counts > 1].tolist(), strict=True):
        sorted_values[start : start + count].sort()  # uses SIMD, unlike `np.lexsort` and numba's sort
    return sorted_values[np.where(counts > 0, starts + (quantile * (counts - 1)).astype(int), -1)]


def _compute_daily_quantile(
    values: np.ndarray, mask: np.ndarray, day_bounds: np.ndarray, quantile: float
) -> np.ndarray:
    """Return, for each point, the lower `quantile` of its day's `values[mask]`, or 0 if that is empty."""
    indexes = np.flatnonzero(mask)
    quantiles = compute_group_quantiles(values[indexes], np.searchsorted(indexes, day_bounds), quantile)
    return np.repeat(quantiles, np.diff(day_bounds))


def _make_batch(
    vessel_ids: list[str],
    track_bounds: np.ndarray,
    points: np.ndarray,
    state: np.ndarray,
    status: np.ndarray,
    settings: Sails,
) -> TrackBatch:
    xyz = compiled_sphere.to_xyz(points["lon"], points["lat"])
    step_s = compute_steps_s(points)
    step_m = sphere.compute_distance_m(xyz[1:], xyz[:-1])
    is_within_track = np.ones(len(step_s), bool)
    is_within_track[track_bounds[1:-1] - 1] = False

    day = points["time_us"] // DAY_US
    is_within_day = is_within_track & (day[1:] == day[:-1])
    day_bounds = np.concatenate([[0], np.flatnonzero(~is_within_day) + 1, [len(points)]])
    is_moving = state == MOVING
    is_step_under_way = is_moving[1:] & is_moving[:-1] & is_within_day
    interval_s = _compute_daily_quantile(step_s, is_step_under_way, day_bounds, _INTERVAL_QUANTILE)
    return TrackBatch(
        vessel_ids=vessel_ids,
        track_bounds=track_bounds,
        day_bounds=day_bounds,
        points=points,
        xyz=xyz,
        state=state,
        status=status,
        interval_s=interval_s,
        step_s=step_s,
        step_m=step_m,
        is_hole=find_holes(step_s, settings.max_gap_s, np.maximum(interval_s[1:], interval_s[:-1])),
        is_jump=(step_m > compute_max_step_m(settings.max_speed_kn, step_s)) | ~is_within_track,
        is_within_track=is_within_track,
    )


def make_track(vessel_id: str, points: np.ndarray, state: np.ndarray, settings: Sails) -> Track:
    status = np.full(len(points), -1, np.int8)
    (track,) = _make_batch([vessel_id], np.array([0, len(points)]), points, state, status, settings).split_tracks()
    return track


def sort_fragments(fragments: pa.Table) -> pa.Table:
    """Sort rows of `fragments` as `iter_tracks` and `iter_track_batches` require."""
    return fragments.sort_by([(name, "ascending") for name in ("vessel_id", "start_time", "end_time", "day_track")])


def iter_tracks(fragments: pa.Table, settings: Sails) -> Iterator[Track]:
    """Yield the tracks of `fragments`, which is sorted by vessel ID and time. A shared ID has several."""
    for batch in iter_track_batches(fragments, settings):
        yield from batch.split_tracks()


def iter_track_batches(fragments: pa.Table, settings: Sails) -> Iterator[TrackBatch]:
    """Yield the same tracks as `iter_tracks`, in batches of whole tracks, so a placeholder ID spans several."""
    if not len(fragments):
        return
    track_numbers = _assign_track_numbers(fragments, settings.max_speed_kn)
    fragments = fragments.select(["vessel_id", "state", "status", "points"]).append_column(
        "track", pa.array(track_numbers)
    )
    if track_numbers.any():  # the fragments of tracks that share an ID are interleaved
        fragments = fragments.sort_by([("vessel_id", "ascending"), ("track", "ascending")])
    track_bounds = find_group_bounds(fragments, ["vessel_id", "track"])
    byte_offsets = np.append(0, np.cumsum(pc.binary_length(fragments["points"]).to_numpy(), dtype=np.int64))
    batch_of_track = byte_offsets[track_bounds[:-1]] // (_BATCH_POINT_COUNT * POINT.itemsize)
    _, first_tracks = np.unique(batch_of_track, return_index=True)
    for start, end in pairwise([*track_bounds[first_tracks], len(fragments)]):
        yield _assemble_batch(fragments[start:end], settings)


def _assemble_batch(fragments: pa.Table, settings: Sails) -> TrackBatch:
    fragment_bounds = find_group_bounds(fragments, ["vessel_id", "track"])
    points, point_bounds = unpack_points(fragments["points"])
    fragment_states = pc.index_in(fragments["state"], pa.array(STATES)).to_numpy()
    return _make_batch(
        vessel_ids=fragments["vessel_id"].take(fragment_bounds[:-1]).to_pylist(),
        track_bounds=point_bounds[fragment_bounds],
        points=points,
        state=np.repeat(fragment_states, np.diff(point_bounds)),
        status=np.repeat(fragments["status"].fill_null(-1).to_numpy().astype(np.int8), np.diff(point_bounds)),
        settings=settings,
    )


def _assign_track_numbers(fragments: pa.Table, max_speed_kn: float) -> np.ndarray:
    """Return each fragment's track number within its vessel ID."""
    vessel_bounds = find_group_bounds(fragments, ["vessel_id"])
    is_shared_id = np.maximum.reduceat(get_array(fragments, "day_track"), vessel_bounds[:-1]) > 0
    track_numbers = np.zeros(len(fragments), np.int32)
    for start, end in zip(vessel_bounds[:-1][is_shared_id], vessel_bounds[1:][is_shared_id], strict=True):
        track_numbers[start:end] = link_tracks(fragments[start:end], max_speed_kn)
    return track_numbers
