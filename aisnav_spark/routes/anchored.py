"""The route method of the paper: one route for each pair of ports, with legs as functions of a compass axis.

Source: "Vessel Trajectory Reconstruction Based on Functional Data Analysis Using Automatic Identification System
Data", section 3.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aisnav_spark.geo import sphere
from aisnav_spark.geo.clusters import compute_median_point
from aisnav_spark.routes.boxplot import compute_band_depth, compute_classic_bands, compute_envelope_m
from aisnav_spark.routes.deviations import OFF_SIDE
from aisnav_spark.routes.route import Route, RouteRow
from aisnav_spark.routes.scores import LegScores, make_empty_scores, set_scores

_BIN_WIDTH_M = 500  # the paper's
_TRIM_SHARE = 0.2  # the paper's, at each tail
_MIN_BIN_COUNT = 3  # ports less than two bins apart define no axis
_FENCE_TOLERANCE_M = 0.05  # where curves meet, the band has zero width and rounding error would cross it


@dataclass(frozen=True, kw_only=True)
class Axis:
    """An equirectangular projection to metres along a compass course, and across it to starboard."""

    course_deg: float  # 0, 90, 180 or 270
    origin: np.ndarray
    reference_lat: float  # where the scale is exact

    @classmethod
    def from_line(cls, course_deg: float, line: np.ndarray) -> Axis:
        _, end_lats = sphere.to_lonlat(line[[0, -1]])
        return cls(course_deg=course_deg, origin=line[0], reference_lat=float(end_lats.mean()))

    @property
    def _degrees_to_metres(self) -> np.ndarray:
        """The matrix that maps a row (longitude, latitude) to (along, across)."""
        course_rad = np.radians(self.course_deg)
        sin, cos = np.round([np.sin(course_rad), np.cos(course_rad)])
        metres_per_degree = np.radians(sphere.EARTH_RADIUS_M) * np.array(
            [[np.cos(np.radians(self.reference_lat))], [1]]
        )
        return metres_per_degree * np.array([[sin, cos], [cos, -sin]])

    def project_points(self, xyz: np.ndarray) -> np.ndarray:
        """Return (along_m, across_m) for each point."""
        offsets_deg = np.stack(sphere.to_lonlat(xyz), axis=-1) - sphere.to_lonlat(self.origin)
        return ((offsets_deg + 180) % 360 - 180) @ self._degrees_to_metres

    def unproject_points(self, along_m: np.ndarray, across_m: np.ndarray) -> np.ndarray:
        offsets_deg = np.column_stack([along_m, across_m]) @ np.linalg.inv(self._degrees_to_metres)
        return sphere.to_xyz(*(offsets_deg + sphere.to_lonlat(self.origin)).T)


def fit_routes(curves: Sequence[np.ndarray]) -> list[RouteRow]:
    """Return the shape of the one route that `curves` follow, or no route if their ends are too close for an axis.

    The axis is the compass course nearest to the bearing between the median ends. The functional boxplot of the
    binned curves removes the outliers, and the deepest of the remaining curves is the centreline.
    """
    start = compute_median_point(np.array([curve["xyz"][0] for curve in curves]))
    end = compute_median_point(np.array([curve["xyz"][-1] for curve in curves]))
    bearing_deg = float(sphere.to_course_deg(start, end - start))
    axis = Axis.from_line(float(round(bearing_deg / 90) % 4 * 90), np.array([start, end]))
    length_m, _ = axis.project_points(end)
    bin_count = round(length_m / _BIN_WIDTH_M) + 1
    if bin_count < _MIN_BIN_COUNT:
        return []

    across_m = _bin_curves(curves, axis, bin_count)
    bands = compute_classic_bands(across_m)
    inlier_indexes = np.flatnonzero(~_mask_outliers(across_m, bands.fence_m))
    median_m = across_m[inlier_indexes[compute_band_depth(across_m[inlier_indexes]).argmax()]]

    along_m = _BIN_WIDTH_M * np.arange(bin_count)
    offsets_m = across_m - median_m
    route = Route(
        line=axis.unproject_points(along_m, median_m),
        fence_m=bands.fence_m - median_m,
        quantiles_m=offsets_m,
        end_zones_m=np.zeros(2),
        axis_deg=axis.course_deg,
    )
    row = route.to_row(
        inliers=[curves[index] for index in inlier_indexes.tolist()],
        normals=axis.unproject_points(along_m, median_m + 1) - route.line,
        central_m=bands.central_m - median_m,
        whiskers_m=compute_envelope_m(offsets_m[inlier_indexes]),
    )
    return [row]


def score_legs(curves: Sequence[np.ndarray], route: Route) -> LegScores:
    """Score every curve against `route`, by its binned offsets across the route's axis."""
    axis = Axis.from_line(route.axis_deg or 0, route.line)
    along_m, median_m = axis.project_points(route.line).T
    across_m = _bin_curves(curves, axis, len(route.line))
    offsets_m = across_m - median_m
    curve_indexes = np.arange(len(curves))
    farthest_bins = np.abs(offsets_m).argmax(axis=1)
    scores = make_empty_scores(len(curves))
    set_scores(
        scores,
        curve_indexes,
        route_id=route.route_id,
        is_outlier=_mask_outliers(offsets_m, route.fence_m),
        depth=compute_band_depth(offsets_m, route.quantiles_m),
        deviation_m=np.abs(offsets_m).max(axis=1),
        deviation_xyz=axis.unproject_points(along_m[farthest_bins], across_m[curve_indexes, farthest_bins]),
        deviation_kind=np.full(len(curves), OFF_SIDE),
        backtrack_m=np.full(len(curves), np.nan),
    )
    return scores


def _bin_curves(curves: Sequence[np.ndarray], axis: Axis, bin_count: int) -> np.ndarray:
    """Return each curve's trimmed mean across `axis` in each bin from the origin. Empty bins are interpolated."""
    binned_curves = []
    for curve in curves:
        along_m, across_m = axis.project_points(curve["xyz"]).T
        point_bins = np.floor(along_m / _BIN_WIDTH_M + 0.5).astype(int)
        order = np.lexsort((across_m, point_bins))
        occupied_bins, starts, counts = np.unique(point_bins[order], return_index=True, return_counts=True)
        prefix_sums_m = np.append(0, np.cumsum(across_m[order]))
        trim_counts = (_TRIM_SHARE * counts).astype(int)
        trimmed_sums_m = prefix_sums_m[starts + counts - trim_counts] - prefix_sums_m[starts + trim_counts]
        means_m = trimmed_sums_m / (counts - 2 * trim_counts)
        binned_curves.append(np.interp(np.arange(bin_count), occupied_bins, means_m))
    return np.array(binned_curves)


def _mask_outliers(offsets_m: np.ndarray, fence_m: np.ndarray) -> np.ndarray:
    left_m, right_m = fence_m
    is_outside = (offsets_m < left_m - _FENCE_TOLERANCE_M) | (offsets_m > right_m + _FENCE_TOLERANCE_M)
    return is_outside.any(axis=1)
