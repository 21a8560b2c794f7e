"""The conversion of the coastline's rings to a quadtree of water and land.

The raster is equirectangular, with x east from 180°W and y north from the South Pole. A pixel is water only if no
shore touches it. A node has four entries, indexed by `2 * north + east`. Each is a child's index, `WATER` or `LAND`;
in the last level it is a mask of the pixels that are not water, in a square of 4 × 4.
"""

import numpy as np
import pyarrow as pa
from numba import njit

from aisnav_spark.geo import coastline

DEPTH = 18  # a pixel is 153 m high, about three times the coastline's own error
WIDTH_PX = 1 << DEPTH
HEIGHT_PX = WIDTH_PX // 2
PIXEL_DEG = 360 / WIDTH_PX
MASK_SHIFT = 2  # a `shift` is the base-2 logarithm of a square's side in pixels
WATER = -1
LAND = -2

_UNCLASSIFIED = 0  # the root is no node's child


def to_pixels(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    return np.stack([lon + 180.0, lat + 90.0], axis=-1) / PIXEL_DEG


def build_quadtree_table() -> pa.Table:
    """Return the nodes' entries as the column `entry`, with the root's first."""
    rings = coastline.load_rings()
    points = to_pixels(*rings.points.T.astype(float))
    # The rings need under half of these capacities, and pages that are never written take no memory.
    nodes = np.zeros((len(points), 4), np.int32)
    squares = np.zeros((len(points), 3), np.int32)
    crossings = np.zeros(4 * len(points), np.int64)
    node_count, crossing_count = _insert_rings(points, rings.offsets, nodes, squares, crossings)
    crossings[:crossing_count].sort()
    _classify_entries(nodes[:node_count], squares, crossings[:crossing_count])
    return pa.table({"entry": nodes[:node_count].ravel()})


@njit(cache=True, boundscheck=True)
def _insert_pixel(nodes: np.ndarray, squares: np.ndarray, node_count: int, x: int, y: int) -> int:
    """Mark a pixel of the shore, and return the new `node_count`. `squares` has each node's x, y and entries' shift."""
    node = 0
    for shift in range(DEPTH - 1, MASK_SHIFT, -1):
        quadrant = 2 * (y >> shift & 1) + (x >> shift & 1)
        if nodes[node, quadrant] == _UNCLASSIFIED:
            nodes[node, quadrant] = node_count
            squares[node_count, 0] = x >> shift << shift
            squares[node_count, 1] = y >> shift << shift
            squares[node_count, 2] = shift - 1
            node_count += 1
        node = nodes[node, quadrant]
    nodes[node, 2 * (y >> MASK_SHIFT & 1) + (x >> MASK_SHIFT & 1)] |= 1 << (4 * (y & 3) + (x & 3))
    return node_count


@njit(cache=True, boundscheck=True)
def _insert_rings(
    points: np.ndarray, offsets: np.ndarray, nodes: np.ndarray, squares: np.ndarray, crossings: np.ndarray
) -> tuple[int, int]:
    """Mark every pixel that a ring touches, and return the numbers of nodes and of crossings.

    A crossing is `2 * WIDTH_PX * y + x`, for the pixel in which a ring crosses the middle of a row.
    """
    squares[0, 2] = DEPTH - 1
    node_count = 1
    crossing_count = 0
    for ring in range(len(offsets) - 1):
        for index in range(offsets[ring], offsets[ring + 1] - 1):
            is_northward = points[index, 1] <= points[index + 1, 1]
            south_x, south_y = points[index if is_northward else index + 1]
            north_x, north_y = points[index + 1 if is_northward else index]
            slope = (north_x - south_x) / max(north_y - south_y, 1e-9)
            for y in range(int(south_y), int(north_y) + 1):
                entry_x = south_x + slope * max(y - south_y, 0)
                exit_x = north_x - slope * max(north_y - y - 1, 0)
                for x in range(int(min(entry_x, exit_x)), min(int(max(entry_x, exit_x)) + 1, WIDTH_PX)):
                    node_count = _insert_pixel(nodes, squares, node_count, x, y)
                if south_y <= y + 0.5 < north_y:
                    crossings[crossing_count] = 2 * WIDTH_PX * y + int(south_x + slope * (y + 0.5 - south_y))
                    crossing_count += 1
    return node_count, crossing_count


@njit(cache=True)
def _classify_entries(nodes: np.ndarray, squares: np.ndarray, crossings: np.ndarray) -> None:
    """Mark as land what follows an odd number of the sorted `crossings`. Each row has an even number of them."""
    row_starts = np.searchsorted(crossings, 2 * WIDTH_PX * np.arange(WIDTH_PX + 1))
    for node in range(len(nodes)):
        shift = squares[node, 2]
        for quadrant in range(4):
            is_mask = shift == MASK_SHIFT
            if not is_mask and nodes[node, quadrant] != _UNCLASSIFIED:
                continue
            west = squares[node, 0] + (quadrant % 2 << shift)
            south = squares[node, 1] + (quadrant // 2 << shift)
            for y in range(south, south + (4 if is_mask else 1)):
                row = crossings[row_starts[y] : row_starts[y + 1]]
                first_pixel = 2 * WIDTH_PX * y + west
                count = np.searchsorted(row, first_pixel)
                if not is_mask:
                    nodes[node, quadrant] = LAND if count % 2 or y >= HEIGHT_PX else WATER
                    continue
                for column in range(4):
                    while count < len(row) and row[count] < first_pixel + column:
                        count += 1
                    nodes[node, quadrant] |= count % 2 << (4 * (y - south) + column)
