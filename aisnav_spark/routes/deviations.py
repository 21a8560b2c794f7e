"""How curves deviate from a line: which of their points are tested, and which of those make a curve an outlier."""

from dataclasses import dataclass

import numpy as np

from aisnav_spark.geo import sphere
from aisnav_spark.routes.curves import CurveProjection

# The values of `legs.deviation_kind`.
OFF_SIDE = "off_side"  # outside the fence, beside the line
OVERSHOT = "overshot"  # beyond an end of the line
DOUBLED_BACK = "doubled_back"  # inside the fence, but against the line's direction for more than the fence's width

_MAX_APPROACH_RATIO = 1.5  # a curve that starts at distance d from the line's start may join the line within this × d


@dataclass(frozen=True, kw_only=True)
class Deviations:
    """Arrays by point of a `CurveProjection`, except the last. An untested point has distances of 0."""

    distance_m: np.ndarray  # from the nearest point of the line, positive to starboard
    backtrack_m: np.ndarray  # along the line, behind the curve's furthest progress so far
    is_tested: np.ndarray
    is_inside: np.ndarray  # of the fence
    is_outside: np.ndarray  # and tested

    is_outlier: np.ndarray  # by curve: it has a point outside the fence, or doubles back by more than the fence's width


def mask_end_zones(xyz: np.ndarray, line: np.ndarray, end_zones_m: np.ndarray) -> np.ndarray:
    start_zone_m, end_zone_m = end_zones_m
    return (sphere.compute_norm(xyz - line[0]) < start_zone_m) | (sphere.compute_norm(xyz - line[-1]) < end_zone_m)


def mask_tested_points(
    projection: CurveProjection, line: np.ndarray, end_zones_m: np.ndarray, is_inside: np.ndarray
) -> np.ndarray:
    """Mask the points that are in neither an end zone nor one of their curve's approaches.

    An approach joins a curve's end to its nearest point in sequence that `is_inside` the corridor. It is long where
    the curve ends at a harbour's remote berth, or where reception happens to reach further than usual.
    """
    first_indexes = projection.repeat_per_point(projection.curve_bounds[:-1])
    last_indexes = projection.repeat_per_point(projection.curve_bounds[1:] - 1)
    inside_counts = np.append(0, np.cumsum(is_inside))  # before each point
    has_joined = inside_counts[1:] > inside_counts[first_indexes]
    has_left = inside_counts[:-1] == inside_counts[last_indexes + 1]

    from_start_m = sphere.compute_norm(projection.xyz - line[0])
    to_end_m = sphere.compute_norm(projection.xyz - line[-1])
    is_joining = ~has_joined & (from_start_m <= _MAX_APPROACH_RATIO * from_start_m[first_indexes])
    is_leaving = has_left & (to_end_m <= _MAX_APPROACH_RATIO * to_end_m[last_indexes])
    start_zone_m, end_zone_m = end_zones_m
    return ~(is_joining | is_leaving | (from_start_m < start_zone_m) | (to_end_m < end_zone_m))


def _interpolate_fence_m(projection: CurveProjection, fence_m: np.ndarray) -> np.ndarray:
    """Return the left and the right offset of the fence at the station that is nearest to each point."""
    stations = np.arange(fence_m.shape[1])
    return np.array([np.interp(projection.nearest_station, stations, edge_m) for edge_m in fence_m])


def measure_deviations(
    projection: CurveProjection, line: np.ndarray, end_zones_m: np.ndarray, fence_m: np.ndarray
) -> Deviations:
    left_m, right_m = _interpolate_fence_m(projection, fence_m)
    is_inside = (left_m <= projection.nearest_m) & (projection.nearest_m <= right_m)
    is_tested = mask_tested_points(projection, line, end_zones_m, is_inside)
    backtrack_m = _compute_backtrack_m(projection, line, is_tested & is_inside)
    is_outside = is_tested & ~is_inside
    is_doubled_back = backtrack_m > right_m - left_m
    return Deviations(
        distance_m=np.where(is_tested, projection.nearest_m, 0),
        backtrack_m=backtrack_m,
        is_tested=is_tested,
        is_inside=is_inside,
        is_outside=is_outside,
        is_outlier=projection.reduce_per_curve(np.logical_or, is_outside | is_doubled_back),
    )


def compute_reaches_m(projection: CurveProjection, deviations: Deviations) -> np.ndarray:
    """Return the greatest distance outside the fence, to the left and to the right, as sides × curves × stations."""
    distance_m = np.where(deviations.is_outside, deviations.distance_m, 0)
    reaches_m = np.zeros((2, *projection.offsets_m.shape))
    sides = (distance_m > 0).astype(int)
    stations = projection.nearest_station.round().astype(int)
    np.maximum.at(reaches_m, (sides, projection.curve_indexes, stations), np.abs(distance_m))
    return reaches_m


def _compute_backtrack_m(projection: CurveProjection, line: np.ndarray, is_counted: np.ndarray) -> np.ndarray:
    """Return how far each counted point lies behind the furthest earlier one of its curve."""
    progress_m = projection.tangent_station * sphere.compute_norm(line[1] - line[0])
    # Shift each curve ahead of the previous one, so that a single running maximum serves them all.
    progress_m = np.round(progress_m) + projection.curve_indexes * np.ceil(
        np.ptp(progress_m) + 1
    )  # whole metres add exactly
    furthest_m = np.maximum.accumulate(np.where(is_counted, progress_m, -np.inf))
    return np.where(is_counted, furthest_m - progress_m, 0)
