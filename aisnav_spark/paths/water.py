"""Queries of the quadtree of water that `water_source` builds. A leaf is a largest square that is all water or not.

Points are in pixels. An x may lie outside the raster, which wraps at 180°.
"""

import math
from functools import cache

import numpy as np
from numba import njit

from aisnav_spark.geo import coastline_source
from aisnav_spark.geo.sphere import EARTH_RADIUS_M
from aisnav_spark.geo.table_cache import load_cached_table
from aisnav_spark.paths.water_source import (
    DEPTH,
    HEIGHT_PX,
    MASK_SHIFT,
    PIXEL_DEG,
    WATER,
    WIDTH_PX,
    build_quadtree_table,
)

PIXEL_RAD = math.radians(PIXEL_DEG)
PIXEL_M = EARTH_RADIUS_M * PIXEL_RAD  # north to south
MAX_CHORD_M = 20_000  # at 60°, a straight line in pixels of this length is within 15 m of the great circle
MAX_ARC_M = 0.99 * math.pi * EARTH_RADIUS_M  # antipodal points define no great circle

_MAX_LEAF_SHIFT = 10  # 156 km. Larger leaves would distort the lengths of paths through them.
_HALF_MASK = 0x33  # 2 × 2 pixels of a mask
_STEP_MARGIN_PX = 1e-6  # carries a point over the border of a leaf

type Vector = tuple[float, float, float]


@cache
def load_quadtree() -> np.ndarray:
    table = load_cached_table("water", build_quadtree_table, coastline_source.SOURCE_PACKAGES)
    return table["entry"].chunk(0).to_numpy().reshape(-1, 4)


def to_lonlat(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return points[..., 0] % WIDTH_PX * PIXEL_DEG - 180, points[..., 1] * PIXEL_DEG - 90


@njit(cache=True)
def to_vector(x: float, y: float) -> Vector:
    """Return the unit vector of a point."""
    cos_lat = math.sin(y * PIXEL_RAD)
    return -cos_lat * math.cos(x * PIXEL_RAD), -cos_lat * math.sin(x * PIXEL_RAD), -math.cos(y * PIXEL_RAD)


@njit(cache=True)
def get_vector(vectors: np.ndarray, row: int) -> Vector:
    return vectors[row, 0], vectors[row, 1], vectors[row, 2]


@njit(cache=True)
def measure_arc_m(a: Vector, b: Vector) -> float:
    chord = math.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2)
    return 2 * EARTH_RADIUS_M * math.asin(min(chord / 2, 1.0))


@njit(cache=True)
def wrap_offset(offset_px: float) -> float:
    """Return the shorter way round for a difference in x."""
    return offset_px - WIDTH_PX * math.floor(offset_px / WIDTH_PX + 0.5)


@njit(cache=True)
def find_leaf(quadtree: np.ndarray, x: int, y: int) -> tuple[int, bool]:
    """Return the shift of the leaf that holds a pixel, and whether it is water."""
    if not 0 <= y < HEIGHT_PX:
        return _MAX_LEAF_SHIFT, False
    node = 0
    for shift in range(DEPTH - 1, MASK_SHIFT, -1):
        node = quadtree[node, 2 * (y >> shift & 1) + (x >> shift & 1)]
        if node < 0:
            return min(shift, _MAX_LEAF_SHIFT), node == WATER
    mask = quadtree[node, 2 * (y >> MASK_SHIFT & 1) + (x >> MASK_SHIFT & 1)]
    if mask == 0:
        return MASK_SHIFT, True
    if mask & _HALF_MASK << (4 * (y & 2) + (x & 2)) == 0:
        return 1, True
    return 0, mask >> (4 * (y & 3) + (x & 3)) & 1 == 0


@njit(cache=True)
def find_clearance_shift(quadtree: np.ndarray, x: int, y: int) -> int:
    """Return the shift of the largest square that holds a pixel, and is water with all its 8 neighbours, or else 0.

    Its side is a third of the distance to the shore or more, and at most that distance.
    """
    leaf_shift, is_water = find_leaf(quadtree, x, y)
    for shift in range(leaf_shift if is_water else 0, 0, -1):
        for neighbour in range(9):
            neighbour_x = x + (neighbour % 3 - 1 << shift)
            neighbour_y = y + (neighbour // 3 - 1 << shift)
            neighbour_shift, is_water = find_leaf(quadtree, neighbour_x, neighbour_y)
            if not is_water or neighbour_shift < shift:
                break
        else:
            return shift
    return 0


@njit(cache=True, error_model="numpy")
def is_chord_clear(quadtree: np.ndarray, x: float, y: float, offset_x: float, offset_y: float) -> bool:
    """Whether a straight line in pixels lies in water. It is traversed leaf by leaf."""
    share = 0.0
    while share <= 1:
        pixel_x = math.floor(x + share * offset_x)
        pixel_y = math.floor(y + share * offset_y)
        shift, is_water = find_leaf(quadtree, pixel_x, pixel_y)
        if not is_water:
            return False
        # Each axis has its own margin. A line along a border would otherwise never advance past it in floating point.
        border_x = ((pixel_x >> shift) + (offset_x > 0) << shift) + math.copysign(_STEP_MARGIN_PX, offset_x)
        border_y = ((pixel_y >> shift) + (offset_y > 0) << shift) + math.copysign(_STEP_MARGIN_PX, offset_y)
        share_x = (border_x - x) / offset_x if offset_x else math.inf
        share_y = (border_y - y) / offset_y if offset_y else math.inf
        share = min(share_x, share_y)
    return True


@njit(cache=True)
def interpolate_arc(a: Vector, b: Vector, share: float) -> tuple[float, float]:
    """Return the point at `share` of the great circle from `a` to `b`."""
    angle = max(measure_arc_m(a, b) / EARTH_RADIUS_M, 1e-12)
    weight_a = math.sin((1 - share) * angle)
    weight_b = math.sin(share * angle)
    x = weight_a * a[0] + weight_b * b[0]
    y = weight_a * a[1] + weight_b * b[1]
    z = weight_a * a[2] + weight_b * b[2]
    return (math.atan2(y, x) + math.pi) / PIXEL_RAD, math.atan2(math.hypot(x, y), -z) / PIXEL_RAD


@njit(cache=True)
def is_arc_clear(quadtree: np.ndarray, a: Vector, b: Vector) -> bool:
    """Whether the great circle from `a` to `b` lies in water, and is no longer than `MAX_ARC_M`."""
    length_m = measure_arc_m(a, b)
    if length_m > MAX_ARC_M:
        return False
    chord_count = int(length_m / MAX_CHORD_M) + 1
    x, y = interpolate_arc(a, b, 0.0)
    for chord in range(chord_count):
        next_x, next_y = interpolate_arc(a, b, (chord + 1) / chord_count)
        if not is_chord_clear(quadtree, x, y, wrap_offset(next_x - x), next_y - y):
            return False
        x, y = next_x, next_y
    return True


@njit(cache=True)
def mask_water(quadtree: np.ndarray, points: np.ndarray) -> np.ndarray:
    is_water = np.zeros(len(points), np.bool_)
    for index in range(len(points)):
        is_water[index] = find_leaf(quadtree, int(points[index, 0]), int(points[index, 1]))[1]
    return is_water
