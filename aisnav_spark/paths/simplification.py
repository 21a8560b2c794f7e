"""Turn the states of a search into a line: close to them where it follows traffic, and taut in open water."""

import math

import numpy as np
from numba import njit

from aisnav_spark.geo import sphere
from aisnav_spark.paths.water import MAX_ARC_M, MAX_CHORD_M, PIXEL_M, get_vector, is_arc_clear, measure_arc_m, to_lonlat
from aisnav_spark.paths.water_source import WIDTH_PX

_MAX_UNCHECKED_TOLERANCE_M = PIXEL_M / 2  # a line this close to the traffic may cross land with it
_MAX_COLLINEAR_OFFSET_M = 0.1
_TIGHTENING_COUNT = 4
_MIN_PIECE_COUNT = 8  # of a line in open water, at whose ends the next pass may turn


def simplify_line(quadtree: np.ndarray, points: np.ndarray, tolerances_m: np.ndarray) -> np.ndarray:
    """Return the Cartesian vertices of a line of great circles, with the same ends as `points`.

    Args:
        quadtree: The water.
        points: In pixels. The straight lines in pixels between them are navigable.
        tolerances_m: How far the result may pass from each point. It is infinite for a point in open water.
    """
    points = np.column_stack([np.unwrap(points[:, 0], period=WIDTH_PX), points[:, 1]])
    xyz = sphere.to_xyz(*to_lonlat(points))
    indexes, tolerances_m = _split_steps(xyz, tolerances_m, min_piece_count=1)
    xyz = sphere.to_xyz(*to_lonlat(np.column_stack([np.interp(indexes, range(len(xyz)), axis) for axis in points.T])))
    for _ in range(_TIGHTENING_COUNT):  # an even number, since each pass reverses the line
        is_kept = _select_vertices(quadtree, xyz / sphere.EARTH_RADIUS_M, tolerances_m)
        xyz = xyz[is_kept][::-1]
        tolerances_m = np.where(np.isinf(tolerances_m), np.inf, 0)[is_kept][::-1]
        indexes, tolerances_m = _split_steps(xyz, tolerances_m, _MIN_PIECE_COUNT)
        xyz = _interpolate_arcs(xyz, indexes)
    return xyz[_select_vertices(quadtree, xyz / sphere.EARTH_RADIUS_M, tolerances_m)]


def split_arcs(xyz: np.ndarray) -> np.ndarray:
    """Add vertices, so that a map's straight lines between them follow the great circles."""
    return _interpolate_arcs(xyz, _split_steps(xyz, np.zeros(len(xyz)), min_piece_count=1)[0])


def _split_steps(xyz: np.ndarray, tolerances_m: np.ndarray, min_piece_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the fractional indexes of old and new vertices, and their tolerances, which are infinite for new ones."""
    is_open_water = np.isinf(tolerances_m[:-1]) | np.isinf(tolerances_m[1:])
    piece_counts = np.ceil(sphere.compute_distance_m(xyz[:-1], xyz[1:]) / MAX_CHORD_M).astype(int)
    piece_counts = np.maximum(piece_counts, np.where(is_open_water, min_piece_count, 1))
    bounds = np.cumulative_sum(piece_counts, include_initial=True)
    new_tolerances_m = np.full(bounds[-1] + 1, np.inf)
    new_tolerances_m[bounds] = tolerances_m
    return np.interp(np.arange(bounds[-1] + 1), bounds, np.arange(len(xyz))), new_tolerances_m


def _interpolate_arcs(xyz: np.ndarray, indexes: np.ndarray) -> np.ndarray:
    """Return the points at fractional `indexes`, evenly along the great circles between the vertices `xyz`."""
    steps = np.minimum(indexes.astype(int), len(xyz) - 2)
    shares = (indexes - steps)[:, None]
    angles = np.maximum(sphere.compute_distance_m(xyz[:-1], xyz[1:]) / sphere.EARTH_RADIUS_M, 1e-9)[steps, None]
    return sphere.project_to_surface(
        (np.sin((1 - shares) * angles) * xyz[steps] + np.sin(shares * angles) * xyz[steps + 1]) / np.sin(angles)
    )


@njit(cache=True)
def _can_bypass(quadtree: np.ndarray, vectors: np.ndarray, tolerances_m: np.ndarray, start: int, end: int) -> bool:
    """Whether the great circle from `start` to `end` can replace the vertices between them."""
    a = get_vector(vectors, start)
    b = get_vector(vectors, end)
    if measure_arc_m(a, b) > MAX_ARC_M:
        return False
    normal = a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
    sine = max(math.sqrt(normal[0] ** 2 + normal[1] ** 2 + normal[2] ** 2), 1e-15)
    needs_water = False
    for index in range(start + 1, end):
        height = normal[0] * vectors[index, 0] + normal[1] * vectors[index, 1] + normal[2] * vectors[index, 2]
        offset_m = abs(height) * sphere.EARTH_RADIUS_M / sine
        if offset_m >= tolerances_m[index]:
            return False
        needs_water |= offset_m > _MAX_COLLINEAR_OFFSET_M and tolerances_m[index] > _MAX_UNCHECKED_TOLERANCE_M
    return not needs_water or is_arc_clear(quadtree, a, b)


@njit(cache=True)
def _select_vertices(quadtree: np.ndarray, vectors: np.ndarray, tolerances_m: np.ndarray) -> np.ndarray:
    """From each kept vertex, keep next a distant one that a great circle reaches, by halving the stride."""
    is_kept = np.zeros(len(vectors), np.bool_)
    is_kept[0] = True
    start = 0
    while start < len(vectors) - 1:
        end = start + 1
        stride = len(vectors) - 1 - end
        while stride:
            if end + stride < len(vectors) and _can_bypass(quadtree, vectors, tolerances_m, start, end + stride):
                end += stride
            else:
                stride //= 2
        is_kept[end] = True
        start = end
    return is_kept
