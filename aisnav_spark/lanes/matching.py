"""`LaneIndex`, which locates positions and steps on lanes.

Each segment of a centreline owns the quadrilateral between the lane's fences and the cross-sections at its two
points. A cross-section bisects the turn at its point, so a lane's quadrilaterals leave no gap.
"""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from numba import njit
from scipy.spatial import KDTree

from aisnav_spark.core.arrow import get_array
from aisnav_spark.geo import sphere
from aisnav_spark.lanes.box_tree import BoxTree

INDEX_COLUMNS = ("centreline", "fence_left_m", "fence_right_m")  # of `lanes`
NO_LANE = -1
MAX_COURSE_DIFFERENCE_DEG = 30

_MIN_COURSE_COSINE = math.cos(math.radians(MAX_COURSE_DIFFERENCE_DEG))
_MAX_DIRECTION_CHORD = 2 * math.sin(math.radians(MAX_COURSE_DIFFERENCE_DEG) / 2)  # between unit vectors
_MISFIT_AT_LIMIT = 3.6  # z² / 2 for z = 2.7, the standard score of a boxplot's fence in a normal distribution
_MIN_FENCE_M = 1.0  # avoids division by zero
_MIN_SEGMENT_M = 0.01  # a shorter segment has no reliable direction
_MAX_MITRE_RATIO = 2.0  # of a cross-section's length to the lane's width; reached at a turn of 120°

# A field of shape 2 has the values at the segment's start and end.
_SEGMENT = np.dtype(
    [
        ("lane_index", "i8"),
        ("tangent", "f8", (2, 3)),  # the unit normal of each cross-section's plane, which holds the Earth's centre
        ("direction", "f8", 3),
        ("starboard", "f8", 3),  # the unit normal of the segment's great circle
        ("along_m", "f8", 2),
        ("left_m", "f8", 2),  # distances to the fences, both positive
        ("right_m", "f8", 2),
    ]
)
# The part of a step inside one quadrilateral. A field of shape 2 has the values at the part's start and end.
STEP_PART = np.dtype(
    [
        ("step_index", "i8"),
        ("lane_index", "i8"),
        ("fraction", "f8", 2),  # of the step
        ("along_m", "f8", 2),
        ("offset_m", "f8", 2),
        ("fence_width_m", "f8"),
        ("misfit", "f8"),
    ]
)


@dataclass(frozen=True, kw_only=True)
class LaneLocations:
    """Each array has one entry for each position. Where `lane_index` is `NO_LANE`, the distances are NaN."""

    lane_index: np.ndarray  # a row of the table that the index was built from
    along_m: np.ndarray  # from the start of the centreline
    offset_m: np.ndarray  # from the centreline, positive to starboard

    @property
    def is_inside(self) -> np.ndarray:
        return self.lane_index != NO_LANE


def decode_centrelines(lanes: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """Return the Cartesian points of all the centrelines, and each point's row of `lanes`."""
    lonlat, lane_of_point = shapely.get_coordinates(shapely.from_wkb(get_array(lanes, "centreline")), return_index=True)
    return sphere.to_xyz(*lonlat.T), lane_of_point


def locate_ends(lanes: pa.Table) -> np.ndarray:
    """Return the first and last point of each centreline, as lanes × 2 × 3."""
    xyz, lane_of_point = decode_centrelines(lanes)
    bounds = np.searchsorted(lane_of_point, np.arange(len(lanes) + 1))
    return xyz[np.column_stack([bounds[:-1], bounds[1:] - 1])]


class LaneIndex:
    """A spatial index of `lanes`, which needs `INDEX_COLUMNS`. It can be pickled, and may be empty."""

    def __init__(self, lanes: pa.Table) -> None:
        xyz, lane_of_point = decode_centrelines(lanes)
        segments, ends_xyz = _build_segments(lanes, xyz, lane_of_point)
        self.length_m = np.zeros(len(lanes))  # of each centreline
        np.maximum.at(self.length_m, segments["lane_index"], segments["along_m"][:, 1])

        middle_xyz = xyz[np.searchsorted(lane_of_point, np.arange(len(lanes))) + np.bincount(lane_of_point) // 2]
        spatial_rank = np.argsort(KDTree(middle_xyz, leafsize=1).indices)
        order = np.argsort(spatial_rank[segments["lane_index"]], kind="stable")
        self._segments = segments[order]
        self._tree = BoxTree(*_compute_boxes(self._segments, ends_xyz[order]))

    def locate_positions(self, xyz: np.ndarray, course_deg: np.ndarray) -> LaneLocations:
        """Return the lane that each position fits best, of those within `MAX_COURSE_DIFFERENCE_DEG` of its course.

        Args:
            xyz: Cartesian positions. One beyond the fence or the end of a lane is not on that lane.
            course_deg: NaN matches a lane of any direction.
        """
        xyz = np.array(xyz, np.float64, order="C")  # numba compiles again for another layout, or a read-only array
        direction = sphere.to_direction(xyz, np.asarray(course_deg, np.float64))
        low = np.hstack([xyz, np.nan_to_num(direction, nan=-1.0)])
        high = np.hstack([xyz, np.nan_to_num(direction, nan=1.0)])
        pairs = self._tree.find_overlaps(low, high)
        lane_index = np.full(len(xyz), NO_LANE)
        distances_m = np.full((2, len(xyz)), np.nan)
        _locate_pairs(self._segments, pairs, xyz, direction, lane_index, distances_m)
        along_m, offset_m = distances_m
        return LaneLocations(lane_index=lane_index, along_m=along_m, offset_m=offset_m)

    def clip_steps(self, start_xyz: np.ndarray, end_xyz: np.ndarray) -> np.ndarray:
        """Return a `STEP_PART` for each part of a step that is inside a lane's fence and follows its direction.

        The parts are in order of step. Those of one lane are in order of `fraction`, and do not overlap.
        """
        sagitta_m = _compute_sagitta_m(sphere.compute_norm(end_xyz - start_xyz))[:, None]
        direction = sphere.to_unit_vector(end_xyz - start_xyz)
        low = np.hstack([np.minimum(start_xyz, end_xyz) - sagitta_m, direction])
        high = np.hstack([np.maximum(start_xyz, end_xyz) + sagitta_m, direction])
        pairs = self._tree.find_overlaps(low, high)
        parts = np.empty(len(pairs), STEP_PART)
        return parts[: _clip_pairs(self._segments, pairs, start_xyz, end_xyz, parts)]


def _compute_sagitta_m(chord_m: np.ndarray) -> np.ndarray:
    """Return the height of the Earth's surface above the middle of a chord."""
    return chord_m**2 / (8 * sphere.EARTH_RADIUS_M)


def _build_segments(lanes: pa.Table, xyz: np.ndarray, lane_of_point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `_SEGMENT` records in order of lane and distance, and the start and end point of each."""
    step_m = sphere.compute_distance_m(xyz[1:], xyz[:-1])
    starts = np.flatnonzero((np.diff(lane_of_point) == 0) & (step_m >= _MIN_SEGMENT_M))
    ends = np.column_stack([starts, starts + 1])
    segments = np.zeros(len(starts), _SEGMENT)
    lane_index = lane_of_point[starts]
    segments["lane_index"] = lane_index
    for side in ("left", "right"):
        fence_m = np.abs(pc.list_flatten(lanes[f"fence_{side}_m"]).to_numpy())
        segments[f"{side}_m"] = np.maximum(fence_m[ends], _MIN_FENCE_M)

    length_mm = np.rint(1000 * step_m[starts]).astype(np.int64)  # an integer sum does not depend on the other lanes
    start_mm = np.cumsum(length_mm) - length_mm
    start_mm -= start_mm[np.searchsorted(lane_index, lane_index)]
    segments["along_m"] = np.column_stack([start_mm, start_mm + length_mm]) / 1000

    ends_xyz = xyz[ends]
    segments["direction"] = sphere.to_unit_vector(ends_xyz[:, 1] - ends_xyz[:, 0])
    starboard = sphere.to_unit_vector(np.cross(segments["direction"], ends_xyz[:, 0]))
    segments["starboard"] = starboard
    has_next = (np.diff(lane_index) == 0)[:, None]
    mitres = np.stack([starboard, starboard], axis=1)
    mitres[1:, 0] += has_next * starboard[:-1]
    mitres[:-1, 1] += has_next * starboard[1:]
    segments["tangent"] = sphere.to_unit_vector(np.cross(ends_xyz, mitres))
    return segments, ends_xyz


def _compute_boxes(segments: np.ndarray, ends_xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the minimum and maximum corner of a box around each segment's quadrilateral and matching directions."""
    mitres = sphere.to_unit_vector(np.cross(segments["tangent"], ends_xyz))
    cosines = np.einsum("sei,si->se", mitres, segments["starboard"])
    mitres /= np.maximum(cosines, 1 / _MAX_MITRE_RATIO)[..., None]
    left_xyz = ends_xyz - mitres * segments["left_m"][..., None]
    right_xyz = ends_xyz + mitres * segments["right_m"][..., None]
    corners = sphere.project_to_surface(np.concatenate([left_xyz, right_xyz], axis=1))
    low = corners.min(axis=1)
    high = corners.max(axis=1)
    padding_m = _MIN_FENCE_M + 2 * _compute_sagitta_m(sphere.compute_norm(high - low))[:, None]
    direction = segments["direction"]
    return (
        np.hstack([low - padding_m, direction - _MAX_DIRECTION_CHORD]),
        np.hstack([high + padding_m, direction + _MAX_DIRECTION_CHORD]),
    )


@njit(cache=True)
def _compute_component(vectors: np.ndarray, row: int, axis: np.ndarray) -> float:
    return vectors[row, 0] * axis[0] + vectors[row, 1] * axis[1] + vectors[row, 2] * axis[2]


@njit(cache=True)
def _interpolate_value(start: float, end: float, fraction: float) -> float:
    return start + (end - start) * fraction


@njit(cache=True)
def _compute_misfit(fence_share: float, fence_width_m: float, course_cosine: float) -> float:
    """Return the negative log density, up to a constant, of normal offsets and courses. It favours narrow lanes."""
    squared_course_share = (1 - course_cosine) / (1 - _MIN_COURSE_COSINE)
    return _MISFIT_AT_LIMIT * (fence_share * fence_share + squared_course_share) + math.log(fence_width_m)


@njit(cache=True, nogil=True, error_model="numpy")
def _locate_pairs(
    segments: np.ndarray,
    pairs: np.ndarray,
    xyz: np.ndarray,
    direction: np.ndarray,
    lane_index: np.ndarray,
    distances_m: np.ndarray,
) -> None:
    """Write each position's best match to `lane_index`, and its distance along and offset to `distances_m`."""
    best_misfit = 0.0
    for pair in range(len(pairs)):
        position = pairs[pair, 0]
        segment = segments[pairs[pair, 1]]
        course_cosine = _compute_component(direction, position, segment["direction"])
        if math.isnan(course_cosine):
            course_cosine = 1.0
        after_start_m = _compute_component(xyz, position, segment["tangent"][0])
        before_end_m = -_compute_component(xyz, position, segment["tangent"][1])
        if course_cosine < _MIN_COURSE_COSINE or min(after_start_m, before_end_m) < -_MIN_SEGMENT_M:
            continue
        fraction = min(max(after_start_m / (after_start_m + before_end_m), 0.0), 1.0)
        left_m = _interpolate_value(segment["left_m"][0], segment["left_m"][1], fraction)
        right_m = _interpolate_value(segment["right_m"][0], segment["right_m"][1], fraction)
        offset_m = _compute_component(xyz, position, segment["starboard"])
        fence_m = right_m if offset_m > 0 else left_m
        misfit = _compute_misfit(offset_m / fence_m, left_m + right_m, course_cosine)
        if abs(offset_m) <= fence_m and (lane_index[position] == NO_LANE or misfit < best_misfit):
            best_misfit = misfit
            lane_index[position] = segment["lane_index"]
            distances_m[0, position] = _interpolate_value(segment["along_m"][0], segment["along_m"][1], fraction)
            distances_m[1, position] = offset_m


@njit(cache=True, error_model="numpy")
def _clip_range(low: float, high: float, value_at_0: float, value_at_1: float) -> tuple[float, float]:
    """Narrow the range from `low` to `high` to where a linear function is not negative. It may become empty."""
    if value_at_0 < 0 and value_at_1 < 0:
        return 1.0, 0.0
    if value_at_0 < 0:
        low = max(low, value_at_0 / (value_at_0 - value_at_1))
    elif value_at_1 < 0:
        high = min(high, value_at_0 / (value_at_0 - value_at_1))
    return low, high


@njit(cache=True, nogil=True, error_model="numpy")
def _clip_pairs(
    segments: np.ndarray, pairs: np.ndarray, start_xyz: np.ndarray, end_xyz: np.ndarray, parts: np.ndarray
) -> int:
    """Clip each pair's step to its segment's quadrilateral. Write what is left to `parts`, and return the count."""
    part_count = 0
    for pair in range(len(pairs)):
        step = pairs[pair, 0]
        segment = segments[pairs[pair, 1]]
        squared_step_m = 0.0
        for axis in range(3):
            squared_step_m += (end_xyz[step, axis] - start_xyz[step, axis]) ** 2
        progress_m = _compute_component(end_xyz, step, segment["direction"]) - _compute_component(
            start_xyz, step, segment["direction"]
        )
        course_cosine = progress_m / math.sqrt(squared_step_m)
        if not course_cosine >= _MIN_COURSE_COSINE:
            continue

        # Names that end in 0 and 1 hold the values at the start and the end of the step, or of its clipped range.
        low = 0.0
        if part_count:
            previous = parts[part_count - 1]
            if previous["step_index"] == step and previous["lane_index"] == segment["lane_index"]:
                low = previous["fraction"][1]
        after_start_0 = _compute_component(start_xyz, step, segment["tangent"][0])
        after_start_1 = _compute_component(end_xyz, step, segment["tangent"][0])
        before_end_0 = -_compute_component(start_xyz, step, segment["tangent"][1])
        before_end_1 = -_compute_component(end_xyz, step, segment["tangent"][1])
        low, high = _clip_range(low, 1.0, after_start_0, after_start_1)
        low, high = _clip_range(low, high, before_end_0, before_end_1)
        if low >= high:
            continue

        after_start_m = _interpolate_value(after_start_0, after_start_1, low)
        segment_fraction_0 = after_start_m / (after_start_m + _interpolate_value(before_end_0, before_end_1, low))
        after_start_m = _interpolate_value(after_start_0, after_start_1, high)
        segment_fraction_1 = after_start_m / (after_start_m + _interpolate_value(before_end_0, before_end_1, high))
        start_offset_m = _compute_component(start_xyz, step, segment["starboard"])
        end_offset_m = _compute_component(end_xyz, step, segment["starboard"])
        offset_0 = _interpolate_value(start_offset_m, end_offset_m, low)
        offset_1 = _interpolate_value(start_offset_m, end_offset_m, high)
        left_0 = _interpolate_value(segment["left_m"][0], segment["left_m"][1], segment_fraction_0)
        left_1 = _interpolate_value(segment["left_m"][0], segment["left_m"][1], segment_fraction_1)
        right_0 = _interpolate_value(segment["right_m"][0], segment["right_m"][1], segment_fraction_0)
        right_1 = _interpolate_value(segment["right_m"][0], segment["right_m"][1], segment_fraction_1)
        inner_low, inner_high = _clip_range(0.0, 1.0, left_0 + offset_0, left_1 + offset_1)
        inner_low, inner_high = _clip_range(inner_low, inner_high, right_0 - offset_0, right_1 - offset_1)
        if not (inner_low < inner_high and segment_fraction_0 < segment_fraction_1):
            continue

        part = parts[part_count]
        part_count += 1
        part["step_index"] = step
        part["lane_index"] = segment["lane_index"]
        for end in range(2):
            inner_fraction = inner_high if end else inner_low
            segment_fraction = _interpolate_value(segment_fraction_0, segment_fraction_1, inner_fraction)
            part["fraction"][end] = _interpolate_value(low, high, inner_fraction)
            part["along_m"][end] = _interpolate_value(segment["along_m"][0], segment["along_m"][1], segment_fraction)
            part["offset_m"][end] = _interpolate_value(offset_0, offset_1, inner_fraction)
        middle = (inner_low + inner_high) / 2
        offset_m = _interpolate_value(offset_0, offset_1, middle)
        left_m = _interpolate_value(left_0, left_1, middle)
        right_m = _interpolate_value(right_0, right_1, middle)
        fence_share = offset_m / (right_m if offset_m > 0 else left_m)
        part["fence_width_m"] = left_m + right_m
        part["misfit"] = _compute_misfit(fence_share, left_m + right_m, course_cosine)
    return part_count
