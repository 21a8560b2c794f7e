"""Vessels' tracks as timed vertices, simplified to a limit on their number.

The vertices of all tracks are in one sequence, by vessel, track and time. A sail is a range of it.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numba import njit

from aisnav_spark.config import Sails
from aisnav_spark.core.arrow import find_group_bounds, get_array, split_into_lists, to_list_array
from aisnav_spark.core.timestamps import HOUR_S, SECOND_US
from aisnav_spark.report.extent import MapExtent
from aisnav_spark.report.page.projection import MERCATOR_RADIUS_M, WORLD_WIDTH_M, project_points
from aisnav_spark.sails.points import POINT, STILL
from aisnav_spark.sails.track import TrackBatch, iter_track_batches, sort_fragments

_MIN_TOLERANCE_M = 5.0  # about the error of a fix
_ALONG_TRACK_WEIGHT = 0.25  # an error in timing shows only in playback
_STILL_WEIGHT = 0.1  # of an error at a berth or at anchor, where the fixes scatter
_MAX_SPAN_POINTS = 1024  # bounds the quadratic worst case of Douglas–Peucker
# A moored vessel may report rarely. It is taken to have stayed if it is found again this near, this soon.
_MAX_STAY_STEP_M = 300
_MAX_STAY_STEP_S = 12 * HOUR_S
_EVENT_MARGIN_US = 600 * SECOND_US
_MAX_EVENT_FIXES = 40


@dataclass(frozen=True, kw_only=True)
class TrackPoints:
    """All the points of some tracks. Each array has an entry for each point."""

    points: np.ndarray  # `POINT` records
    xy: np.ndarray
    is_still: np.ndarray
    follows_hole: np.ndarray  # no line joins it to the previous point
    ranges_by_vessel: dict[str, list[range]]  # one for each track

    @classmethod
    def from_fragments(cls, fragments: pa.Table, extent: MapExtent, settings: Sails) -> TrackPoints:
        point_arrays = [np.empty(0, POINT)]
        still_masks = [np.empty(0, bool)]
        hole_masks = [np.empty(0, bool)]
        ranges_by_vessel: dict[str, list[range]] = {}
        offset = 0
        for batch in iter_track_batches(sort_fragments(fragments), settings):
            bounds = (offset + batch.track_bounds).tolist()
            for index, vessel_id in enumerate(batch.vessel_ids):
                ranges_by_vessel.setdefault(vessel_id, []).append(range(bounds[index], bounds[index + 1]))
            offset += len(batch.points)
            point_arrays.append(batch.points)
            still_masks.append(batch.state == STILL)
            hole_masks.append(np.append(True, _mark_holes(batch)))
        points = np.concatenate(point_arrays)
        xy = project_points(extent.unwrap_points(np.column_stack([points["lon"], points["lat"]])))
        follows_hole = np.concatenate(hole_masks)
        follows_hole[1:] |= np.abs(np.diff(xy[:, 0])) > WORLD_WIDTH_M / 2  # at the map's edge
        return cls(
            points=points,
            xy=xy,
            is_still=np.concatenate(still_masks),
            follows_hole=follows_hole,
            ranges_by_vessel=ranges_by_vessel,
        )

    def locate_sails(self, sails: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        """Return the first and last point of each of `sails`, which are sorted by vessel. Both are 0 if it has none."""
        start_us, end_us, start_lon, end_lon = (
            get_array(sails, name) for name in ("start_time", "end_time", "start_lon", "end_lon")
        )
        first_points = np.zeros(len(sails), int)
        last_points = np.zeros(len(sails), int)
        vessel_bounds = find_group_bounds(sails, ["vessel_id"])
        for index, vessel_id in enumerate(sails["vessel_id"].take(vessel_bounds[:-1]).to_pylist()):
            rows = np.arange(vessel_bounds[index], vessel_bounds[index + 1])
            tracks = self.ranges_by_vessel.get(vessel_id, [])
            for track in tracks:
                time_us = self.points["time_us"][track.start : track.stop]
                first = track.start + np.searchsorted(time_us, start_us[rows]).clip(max=len(track) - 1)
                last = track.start + (np.searchsorted(time_us, end_us[rows], "right") - 1).clip(min=0)
                lon = self.points["lon"]
                is_on_track = (len(tracks) == 1) | (lon[first] == start_lon[rows]) | (lon[last] == end_lon[rows])
                is_found = is_on_track & (first < last)
                first_points[rows[is_found]] = first[is_found]
                last_points[rows[is_found]] = last[is_found]
        return first_points, last_points

    def build_fix_columns(self, events: pa.Table) -> dict[str, pa.Array]:
        """Return the position, time and speed of some fixes around each of `events`, in order of time."""
        start_us = get_array(events, "start_time") - _EVENT_MARGIN_US
        end_us = get_array(events, "end_time") + _EVENT_MARGIN_US
        time_us = self.points["time_us"]
        selections = []
        for vessel_id, *bounds_us in zip(events["vessel_id"].to_pylist(), start_us, end_us, strict=True):
            ranges = [
                np.arange(*(track.start + np.searchsorted(time_us[track.start : track.stop], bounds_us)))
                for track in self.ranges_by_vessel.get(vessel_id, [])
            ]
            indexes = np.concatenate([np.empty(0, int), *ranges])
            indexes = indexes[np.argsort(time_us[indexes], kind="stable")]
            ranks = np.linspace(0, len(indexes) - 1, min(len(indexes), _MAX_EVENT_FIXES))
            selections.append(indexes[ranks.round().astype(int)])
        indexes = np.concatenate([np.empty(0, int), *selections])
        columns = {
            "fix_positions": to_list_array(self.xy[indexes]),
            "fix_times": pa.array(time_us[indexes] // SECOND_US),
            "fix_speeds_kn": pa.array(self.points["speed_kn"][indexes].astype(float).round(1)),
        }
        return {name: split_into_lists(values, list(map(len, selections))) for name, values in columns.items()}

    def select_vertices(self, required_points: np.ndarray, max_vertices: int) -> tuple[np.ndarray, float]:
        """Return the indexes of the points to keep, and the tolerance in metres that they meet.

        The ends of each line, and `required_points`, are kept even if they exceed `max_vertices`.
        """
        is_anchor = self.follows_hole | np.roll(self.follows_hole, -1)
        is_anchor[required_points] = True
        is_anchor[::_MAX_SPAN_POINTS] = True
        time_s = self.points["time_us"] / SECOND_US
        errors_m = _rank_points(self.xy, time_s, self.is_still, np.flatnonzero(is_anchor))
        errors_m[is_anchor] = np.inf
        finite_errors_m = errors_m[np.isfinite(errors_m) & (errors_m > 0)]
        spare_count = max(max_vertices - int(is_anchor.sum()), 0)
        tolerance_m = _MIN_TOLERANCE_M
        if len(finite_errors_m) > spare_count:
            tolerance_m = float(np.partition(finite_errors_m, -spare_count - 1)[-spare_count - 1])
        return np.flatnonzero(errors_m > tolerance_m), tolerance_m


def _mark_holes(batch: TrackBatch) -> np.ndarray:
    is_still = batch.state == STILL
    has_stayed = (is_still[1:] | is_still[:-1]) & (batch.step_m < _MAX_STAY_STEP_M) & (batch.step_s < _MAX_STAY_STEP_S)
    return (batch.is_hole & ~has_stayed) | batch.is_jump


@njit(cache=True, nogil=True)
def _rank_points(xy: np.ndarray, time_s: np.ndarray, is_still: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """Return the largest tolerance in metres at which Douglas–Peucker keeps each point between `anchors`, or 0.

    A point's error is from the position that its span gives for its time, so a wait on a straight line is kept.
    """
    errors_m = np.zeros(len(xy))
    spans = np.empty((_MAX_SPAN_POINTS + 1, 2), np.int64)
    parent_errors_m = np.empty(_MAX_SPAN_POINTS + 1)
    for anchor_index in range(len(anchors) - 1):
        spans[0, 0] = anchors[anchor_index]
        spans[0, 1] = anchors[anchor_index + 1]
        parent_errors_m[0] = np.inf
        span_count = 1
        while span_count:
            span_count -= 1
            first = spans[span_count, 0]
            last = spans[span_count, 1]
            if last - first < 2:
                continue
            dx = xy[last, 0] - xy[first, 0]
            dy = xy[last, 1] - xy[first, 1]
            inverse_duration = 1 / max(time_s[last] - time_s[first], 1e-6)
            along_discount = (1 - _ALONG_TRACK_WEIGHT**2) / max(dx * dx + dy * dy, 1)
            worst = first
            worst_square = 0.0
            for index in range(first + 1, last):
                share = (time_s[index] - time_s[first]) * inverse_duration
                error_x = xy[index, 0] - xy[first, 0] - share * dx
                error_y = xy[index, 1] - xy[first, 1] - share * dy
                square = error_x**2 + error_y**2 - along_discount * (error_x * dx + error_y * dy) ** 2
                if is_still[index]:
                    square *= _STILL_WEIGHT**2
                if square > worst_square:
                    worst = index
                    worst_square = square
            error_m = min(
                np.sqrt(worst_square) / np.cosh(xy[worst, 1] / MERCATOR_RADIUS_M), parent_errors_m[span_count]
            )
            if error_m > _MIN_TOLERANCE_M:
                errors_m[worst] = error_m
                spans[span_count, 1] = worst
                spans[span_count + 1, 0] = worst
                spans[span_count + 1, 1] = last
                parent_errors_m[span_count] = error_m
                parent_errors_m[span_count + 1] = error_m
                span_count += 2
    return errors_m
