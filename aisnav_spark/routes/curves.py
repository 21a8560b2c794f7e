"""Legs as curves, projected along and across a reference line.

A line is an array of Cartesian points, which are its stations. The projection preserves the order of a curve's
points, so it works on a line that turns back on itself.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import shapely
from numba import njit

from aisnav_spark.core.jit import njit_vectorised
from aisnav_spark.geo import sphere
from aisnav_spark.routes.segments import project_onto_segment

CURVE = np.dtype(
    [
        ("xyz", "f8", 3),
        ("speed_kn", "f4"),
        ("remaining_s", "f4"),  # until the end of the leg
        ("follows_hole", "?"),  # the step to this point was not observed
    ],
    align=True,
)
# The fields of `CurveProjection` that matching gives a point.
_MATCH = np.dtype([(name, "f8") for name in ("station", "tangent_station", "cross_m", "nearest_station", "nearest_m")])

_STATION_SPACING_M = 80  # by default, within the limits on the number of stations
_MIN_STATION_COUNT = 16  # gives a short line enough stations to smooth
_MAX_STATION_COUNT = 200  # bounds the cost of a projection, and the size of a route's row
_MIN_OBSERVED_CURVE_COUNT = 3  # at a station with fewer, the values interpolated across holes count too
_EPSILON = 1e-9  # avoids division by zero on a segment of zero length


def resample_line(xyz: np.ndarray, station_count: int | None = None) -> np.ndarray:
    """Return evenly spaced stations along `xyz`. By default their number depends on the length."""
    if station_count is None:
        length_m = sphere.accumulate_distance_m(xyz)[-1]
        station_count = int(np.clip(length_m / _STATION_SPACING_M, _MIN_STATION_COUNT, _MAX_STATION_COUNT))
    return resample_lines([xyz], station_count)[0]


def resample_lines(lines: Sequence[np.ndarray], station_count: int) -> np.ndarray:
    """Return `station_count` evenly spaced stations along each line, as lines × stations × 3."""
    xyz = np.concatenate(lines)
    step_m = np.append(0, sphere.compute_distance_m(xyz[1:], xyz[:-1]))  # from the previous point
    bounds = np.append(0, np.cumsum([len(line) for line in lines]))
    step_m[bounds[:-1]] = 0
    station_numbers = np.arange(station_count)
    stations = np.empty((len(lines), station_count, 3))
    for line_index, (start, end) in enumerate(pairwise(bounds.tolist())):
        along_m = step_m[start:end].cumsum()
        stations_m = station_numbers * (along_m[-1] / (station_count - 1))
        stations_m[-1] = along_m[-1]  # free of rounding error
        for axis in range(3):
            stations[line_index, :, axis] = np.interp(stations_m, along_m, xyz[start:end, axis])
    return sphere.project_to_surface(stations)


def decode_curve(wkb: bytes) -> np.ndarray:
    """Convert a stored leg's geometry to a curve, whose speeds and times are 0."""
    linestrings = shapely.get_parts(shapely.from_wkb(wkb))
    coordinates, linestring_indexes = shapely.get_coordinates(linestrings, return_index=True)
    curve = np.zeros(len(coordinates), CURVE)
    curve["xyz"] = sphere.to_xyz(*coordinates.T)
    curve["follows_hole"] = np.diff(linestring_indexes, prepend=0) > 0
    return curve


def serialise_curves(points: np.ndarray, bounds: np.ndarray) -> pa.Array:
    """Return a binary array whose element `i` holds the `CURVE` records `points[bounds[i] : bounds[i + 1]]`."""
    buffers = [None, pa.py_buffer(bounds * CURVE.itemsize), pa.py_buffer(points.view(np.uint8))]
    return pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers)


def deserialise_curves(payloads: Iterable[bytes]) -> list[np.ndarray]:
    return [np.frombuffer(payload, CURVE) for payload in payloads]


def compute_starboard_normals(line: np.ndarray) -> np.ndarray:
    """Return the unit vector to starboard at each station."""
    return sphere.to_unit_vector(np.cross(np.gradient(line, axis=0), line))


@njit(cache=True, inline="always")
def _measure_against_segment(point: np.ndarray, line: np.ndarray, s: int) -> tuple[float, float, float]:
    """Return the position of `point` along segment `s` as a fraction, the segment's length, and the offset across it.

    The segment runs from a to a + d, p is the point relative to a, and r = d × a points to starboard.
    """
    ax, ay, az = line[s, 0], line[s, 1], line[s, 2]
    dx, dy, dz = line[s + 1, 0] - ax, line[s + 1, 1] - ay, line[s + 1, 2] - az
    px, py, pz = point[0] - ax, point[1] - ay, point[2] - az
    rx, ry, rz = dy * az - dz * ay, dz * ax - dx * az, dx * ay - dy * ax
    square_length_m2 = dx * dx + dy * dy + dz * dz + _EPSILON
    across_m = (px * rx + py * ry + pz * rz) / np.sqrt(rx * rx + ry * ry + rz * rz + _EPSILON)
    return (px * dx + py * dy + pz * dz) / square_length_m2, np.sqrt(square_length_m2), across_m


@njit_vectorised
def _match_points_to_line(points: np.ndarray, line: np.ndarray, matches: np.ndarray) -> None:
    """Assign each point to a segment, in non-decreasing order, so that the sum of the distances is minimal.

    By dynamic programming: cost[i, s] = distance(point i, segment s) + min(cost[i - 1, r] for r <= s).
    Segment s runs from a[s] to a[s] + d[s], and p is a point relative to a[s].

    Args:
        points: One curve's Cartesian points.
        line: The reference line.
        matches: Output: a `_MATCH` record for each point.
    """
    segment_count = len(line) - 1
    ax, ay, az = line[:-1, 0].copy(), line[:-1, 1].copy(), line[:-1, 2].copy()
    dx, dy, dz = line[1:, 0] - ax, line[1:, 1] - ay, line[1:, 2] - az
    inverse_square_length = 1 / (dx * dx + dy * dy + dz * dz + _EPSILON)
    min_cost_m = np.empty((len(points) + 1, segment_count))  # [i + 1, s] is min(cost[i, r] for r <= s)
    min_cost_m[0] = 0
    distances_m = np.empty(segment_count)
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        for s in range(segment_count):
            px, py, pz = x - ax[s], y - ay[s], z - az[s]
            t = project_onto_segment((px, py, pz), (dx[s], dy[s], dz[s]), inverse_square_length[s])
            distances_m[s] = np.sqrt((px - t * dx[s]) ** 2 + (py - t * dy[s]) ** 2 + (pz - t * dz[s]) ** 2)
        running_min_m = np.inf
        nearest_m = np.inf
        nearest = 0
        for s in range(segment_count):
            running_min_m = min_cost_m[i + 1, s] = min(running_min_m, min_cost_m[i, s] + distances_m[s])
            if distances_m[s] < nearest_m:
                nearest_m = distances_m[s]
                nearest = s
        t, length_m, across_m = _measure_against_segment(points[i], line, nearest)
        clamped_t = min(max(t, 0.0), 1.0)
        matches[i]["nearest_station"] = nearest + clamped_t
        matches[i]["nearest_m"] = np.copysign(np.hypot(across_m, (t - clamped_t) * length_m), across_m)

    # Backtrack from the last point. Of equal costs, the earliest segment wins.
    s = segment_count - 1
    for i in range(len(points) - 1, -1, -1):
        while s > 0 and min_cost_m[i + 1, s - 1] == min_cost_m[i + 1, s]:
            s -= 1
        t, length_m, across_m = _measure_against_segment(points[i], line, s)
        is_beyond_line = (s == 0 and t < 0) or (s == segment_count - 1 and t > 1)
        clamped_t = t if is_beyond_line else min(max(t, 0.0), 1.0)
        matches[i]["station"] = s + clamped_t
        matches[i]["tangent_station"] = s + t
        matches[i]["cross_m"] = np.copysign(np.hypot(across_m, (t - clamped_t) * length_m), across_m)


@njit(cache=True)
def _project_points(
    xyz: np.ndarray, follows_hole: np.ndarray, curve_bounds: np.ndarray, line: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Match each curve to `line` and interpolate it at the stations. The results are fields of `CurveProjection`."""
    matches = np.empty(len(xyz), _MATCH)
    station = matches["station"]
    cross_m = matches["cross_m"]
    curve_count = len(curve_bounds) - 1
    offsets_m = np.empty((curve_count, len(line)))
    point_index = np.empty((curve_count, len(line)))
    is_observed = np.zeros((curve_count, len(line)), np.bool_)
    for curve_index in range(curve_count):
        start = curve_bounds[curve_index]
        end = curve_bounds[curve_index + 1]
        _match_points_to_line(xyz[start:end], line, matches[start:end])
        after = start + 1  # `before` and `after` are the indexes of the points on either side of a station
        for station_index in range(len(line)):
            while after < end - 1 and station[after] < station_index:
                after += 1
            before = after - 1
            span = station[after] - station[before]
            fraction = min(max((station_index - station[before]) / span, 0.0), 1.0) if span > 0 else 0.0
            offsets_m[curve_index, station_index] = cross_m[before] + fraction * (cross_m[after] - cross_m[before])
            point_index[curve_index, station_index] = before + fraction
            is_within_curve = station[before] - 1 <= station_index <= station[after] + 1
            is_observed[curve_index, station_index] = is_within_curve and not follows_hole[after]
    return matches, offsets_m, point_index, is_observed


@dataclass(frozen=True, kw_only=True)
class CurveProjection:
    """Curves projected on one line. Signed distances are positive to starboard."""

    # By curve.
    curve_bounds: np.ndarray  # the index of its first point; the total number of points follows
    length_ratio: np.ndarray  # its length divided by the line's

    # By point, for all curves concatenated.
    xyz: np.ndarray
    station: np.ndarray  # fractional; beyond the first or last station where the curve overshoots the line
    tangent_station: np.ndarray  # the same along the extended segment; it decreases where the curve doubles back
    cross_m: np.ndarray
    nearest_station: np.ndarray  # of the line's nearest point, regardless of order
    nearest_m: np.ndarray  # the signed distance from that point, which is the one that a map shows

    # By curve and station.
    offsets_m: np.ndarray
    point_index: np.ndarray  # fractional
    is_observed: np.ndarray  # False in a hole, and beyond the curve's ends

    @property
    def curve_indexes(self) -> np.ndarray:
        """By point, the index of its curve."""
        return self.repeat_per_point(np.arange(len(self.length_ratio)))

    def reduce_per_curve(self, ufunc: np.ufunc, point_values: np.ndarray) -> np.ndarray:
        return ufunc.reduceat(point_values, self.curve_bounds[:-1])

    def repeat_per_point(self, curve_values: np.ndarray) -> np.ndarray:
        return np.repeat(curve_values, np.diff(self.curve_bounds))

    def average_per_curve(self, point_values: np.ndarray) -> np.ndarray:
        return self.reduce_per_curve(np.add, point_values.astype(float)) / np.diff(self.curve_bounds)

    def find_argmax_per_curve(self, point_values: np.ndarray) -> np.ndarray:
        """Return the index of each curve's point with the greatest value; of equal ones, the last."""
        maxima = self.repeat_per_point(self.reduce_per_curve(np.maximum, point_values))
        maximum_indexes = np.flatnonzero(point_values == maxima)
        return maximum_indexes[np.searchsorted(maximum_indexes, self.curve_bounds[1:]) - 1]

    def interpolate_at_stations(self, point_values: np.ndarray) -> np.ndarray:
        return np.interp(self.point_index, np.arange(len(point_values)), np.nan_to_num(point_values))

    def interpolate_at_points(self, station_values: np.ndarray) -> np.ndarray:
        return np.interp(self.station, np.arange(len(station_values)), station_values)


def project_curves(curves: Sequence[np.ndarray], line: np.ndarray) -> CurveProjection:
    points = np.frombuffer(b"".join(curves), CURVE)
    xyz = points["xyz"].copy()
    curve_bounds = np.append(0, np.cumsum([len(curve) for curve in curves]))
    along_m = sphere.accumulate_distance_m(xyz)
    curve_lengths_m = along_m[curve_bounds[1:] - 1] - along_m[curve_bounds[:-1]]
    line_length_m = sphere.accumulate_distance_m(line)[-1]
    matches, offsets_m, point_index, is_observed = _project_points(
        xyz, points["follows_hole"].copy(), curve_bounds, np.ascontiguousarray(line)
    )
    return CurveProjection(
        curve_bounds=curve_bounds,
        length_ratio=(curve_lengths_m + 1) / (line_length_m + 1),  # the added metre keeps it positive and finite
        xyz=xyz,
        station=matches["station"],
        tangent_station=matches["tangent_station"],
        cross_m=matches["cross_m"],
        nearest_station=matches["nearest_station"],
        nearest_m=matches["nearest_m"],
        offsets_m=offsets_m,
        point_index=point_index,
        is_observed=is_observed,
    )


def compute_trimmed_mean(values: np.ndarray, is_observed: np.ndarray, trim_share: float) -> np.ndarray:
    """Return each station's mean of the observed `values` (curves × stations), without `trim_share` at each tail."""
    is_included = is_observed | (is_observed.sum(axis=0) < _MIN_OBSERVED_CURVE_COUNT)
    sorted_values = np.sort(np.where(is_included, values, np.inf), axis=0)
    included_counts = is_included.sum(axis=0)
    trim_counts = np.minimum((trim_share * included_counts).astype(int), (included_counts - 1) // 2)
    ranks = np.arange(len(values))[:, None]
    return sorted_values.mean(axis=0, where=(ranks >= trim_counts) & (ranks < included_counts - trim_counts))


def compute_station_medians(values: np.ndarray, is_observed: np.ndarray) -> np.ndarray:
    return compute_trimmed_mean(values, is_observed, trim_share=0.5)
