"""Queries of the shores of the sea and of lakes. Most rivers, canals and docks behind locks count as land."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
import shapely

from aisnav_spark.geo import coastline_source, sphere
from aisnav_spark.geo.table_cache import load_cached_table

Box = tuple[float, float, float, float]  # west, south, east and north. Longitudes may run past ±180°.

_MIN_RING_POINTS = 4
_DEGREE_M = 111_195
_MAX_SCALED_LAT_DEG = 85  # keeps a local projection finite near the poles
_CELL_DEG = 2  # points are classified by cells, in each of which one projection is accurate enough
_CACHED_CELL_COUNT = 64
_CLIP_MARGIN_M = 1000  # keeps the edges that clipping creates out of a search's range
_LINE_SAMPLE_COUNT = 30
_ARC_HEIGHT_SHARE = 0.2  # of the chord


@dataclass(frozen=True, kw_only=True)
class Rings:
    """Ring `i` is `points[offsets[i]:offsets[i + 1]]`. Each other array has one entry for each ring."""

    points: np.ndarray
    offsets: np.ndarray
    west: np.ndarray
    south: np.ndarray
    east: np.ndarray
    north: np.ndarray


@cache
def load_rings() -> Rings:
    table = load_cached_table("coastline", coastline_source.build_ring_table, coastline_source.SOURCE_PACKAGES)
    coordinates = table["coordinates"].chunk(0)
    return Rings(
        points=coordinates.values.to_numpy().reshape(-1, 2),
        offsets=coordinates.offsets.to_numpy() // 2,
        **{name: table[name].to_numpy() for name in coastline_source.BOUNDS_COLUMNS},
    )


def load_polygons(box: Box, min_size_deg: float = 0, resolution_deg: float = 0) -> np.ndarray:
    """Return each shore's ring as a polygon, clipped to `box`. Land is where an odd number of them overlap.

    Args:
        box: The area to load.
        min_size_deg: Islands and lakes with a smaller extent are omitted.
        resolution_deg: Of consecutive vertices in one cell of a grid of this size, only the first is kept.
    """
    rings = load_rings()
    west, south, east, north = box
    indexes = np.flatnonzero((rings.north > south) & (rings.south < north))
    size_deg = np.maximum(rings.east[indexes] - rings.west[indexes], rings.north[indexes] - rings.south[indexes])
    indexes = indexes[size_deg >= min_size_deg]
    polygons = []
    for shift_deg in (-360, 0, 360):
        overlaps_box = (rings.east[indexes] + shift_deg > west) & (rings.west[indexes] + shift_deg < east)
        for index in indexes[overlaps_box]:
            points = rings.points[rings.offsets[index] : rings.offsets[index + 1]]
            if resolution_deg:
                points = _reduce_points(points, resolution_deg)
            if len(points) >= _MIN_RING_POINTS:
                polygons.append(shapely.polygons(points + np.array([shift_deg, 0.0])))
    clipped = shapely.clip_by_rect(np.array(polygons, object), *box)
    return clipped[~shapely.is_empty(clipped)]


def _reduce_points(points: np.ndarray, resolution_deg: float) -> np.ndarray:
    lon_step, lat_step = np.diff(np.floor(points / resolution_deg), axis=0).T
    return points[np.append(True, (lon_step != 0) | (lat_step != 0))]


def _iter_cells(lon: np.ndarray, lat: np.ndarray) -> Iterator[tuple[Box, np.ndarray]]:
    """Yield the box of each grid cell that holds points, and the mask of those points."""
    corners = (np.floor(lon / _CELL_DEG) + 1j * np.floor(lat / _CELL_DEG)) * _CELL_DEG
    for corner in np.unique(corners).tolist():
        yield (corner.real, corner.imag, corner.real + _CELL_DEG, corner.imag + _CELL_DEG), corners == corner


@lru_cache(_CACHED_CELL_COUNT)
def _index_polygons(box: Box) -> shapely.STRtree:
    polygons = load_polygons(box)
    shapely.prepare(polygons)
    return shapely.STRtree(polygons)


def mask_on_land(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    is_on_land = np.zeros(len(lon), bool)
    for box, in_cell in _iter_cells(lon, lat):
        tree = _index_polygons(box)
        points = shapely.points(lon[in_cell], lat[in_cell])
        point_indexes, polygon_indexes = tree.query(points)
        is_inside = shapely.intersects(tree.geometries[polygon_indexes], points[point_indexes])
        is_on_land[in_cell] = np.bincount(point_indexes[is_inside], minlength=len(points)) % 2 == 1
    return is_on_land


def _mask_near_shore(points: np.ndarray, cell: Box, within_m: float) -> np.ndarray:
    """Measure in an equirectangular projection of `cell`, which contains `points` (longitudes and latitudes)."""
    _, cell_south, _, cell_north = cell
    middle_lat_deg = min(abs(cell_south + cell_north) / 2, _MAX_SCALED_LAT_DEG)
    scale_m = _DEGREE_M * np.array([np.cos(np.radians(middle_lat_deg)), 1])
    margin_deg = (within_m + _CLIP_MARGIN_M) / scale_m
    west, south = points.min(axis=0) - margin_deg
    east, north = points.max(axis=0) + margin_deg
    rings = shapely.get_rings(shapely.get_parts(load_polygons((west, south, east, north))))
    vertices, ring_indexes = shapely.get_coordinates(rings, return_index=True)
    segments = np.stack([vertices[:-1], vertices[1:]], axis=1)[np.diff(ring_indexes) == 0]
    tree = shapely.STRtree(shapely.linestrings(segments * scale_m))
    point_indexes, _ = tree.query(shapely.points(points * scale_m), "dwithin", within_m)
    return np.bincount(point_indexes, minlength=len(points)) > 0


def classify_shore_proximity(lon: np.ndarray, lat: np.ndarray, within_m: float) -> tuple[np.ndarray, np.ndarray]:
    """Return which points are about `within_m` from a shoreline or nearer, and which are on land."""
    is_near_shore = np.zeros(len(lon), bool)
    for cell, in_cell in _iter_cells(lon, lat):
        is_near_shore[in_cell] = _mask_near_shore(np.column_stack([lon[in_cell], lat[in_cell]]), cell, within_m)
    return is_near_shore, mask_on_land(lon, lat)


def measure_water_m(start: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return the length of water between `start` and each of `ends`, all of them Cartesian.

    It is the least along the straight line and along an arc to either side, since a line between two points of one
    shore often runs just off it.
    """
    shares = ((np.arange(_LINE_SAMPLE_COUNT) + 0.5) / _LINE_SAMPLE_COUNT)[:, None]
    chords = (ends - start)[:, None]
    arc_offsets = (
        np.cross(sphere.to_unit_vector(start), chords) * _ARC_HEIGHT_SHARE * np.sqrt(4 * shares * (1 - shares))
    )
    samples = np.array([start + chords * shares + side * arc_offsets for side in (-1, 0, 1)])
    is_on_land = mask_on_land(*sphere.to_lonlat(samples.reshape(-1, 3))).reshape(samples.shape[:-1])
    return sphere.compute_distance_m(start, ends) * (1 - is_on_land.mean(axis=2).max(axis=0))
