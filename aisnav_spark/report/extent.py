"""The area that a map shows. Longitudes are unwrapped around its centre, so that they are continuous across 180°.

A path is an array whose rows are longitude and latitude. In `points`, any further columns are ignored.
"""

from dataclasses import dataclass

import numpy as np
import shapely

from aisnav_spark.geo import coastline, sphere
from aisnav_spark.geo.geometry import unwrap_longitudes

_DEFAULT_CORNERS = ((-60.0, -40.0), (60.0, 60.0))  # of a map with no data
_DEFAULT_TRIM_SHARE = 0.005  # so that a few distant points do not widen the map

# The size of an extent is its longer side.
_MIN_SIZE_DEG = 0.1  # a single point still gets its surroundings
_SHORELINE_MARGINS = (-1.5, -1, 1.5, 1)  # west, south, east and north, in sizes: room to pan and zoom out
_MAX_SHORELINE_MARGIN_DEG = 180  # to the west and to the east
MAX_LATITUDE_DEG = 85  # the limit of Web Mercator
_MIN_ISLAND_RESOLUTIONS = 3  # a smaller island or lake is about a pixel, and is omitted
_RESOLUTION_DIVISOR = 5000  # detail below the size over this would not survive the simplification
_MIN_RING_POINTS = 4

_INITIAL_TOLERANCE_DEG = 2e-5  # about 2 m
_MAX_TOLERANCE_DEG = 1  # ends the simplification if the vertex limit cannot be met


@dataclass(frozen=True)
class MapExtent:
    middle: float  # the longitude that others are unwrapped around
    box: np.ndarray  # west, south, east, north

    @classmethod
    def from_points(cls, points: np.ndarray, trim_share: float = _DEFAULT_TRIM_SHARE) -> MapExtent:
        """Return the extent from the `trim_share` to the `1 - trim_share` quantile of longitudes and of latitudes."""
        if not len(points):
            points = np.array(_DEFAULT_CORNERS)
        centre_lon, _ = sphere.to_lonlat(sphere.to_xyz(*points.T).mean(axis=0))
        unwrapped_points = _unwrap_points(points, float(centre_lon))
        corners = np.quantile(unwrapped_points, [trim_share, 1 - trim_share], axis=0)
        return cls(middle=float(centre_lon), box=corners.ravel())

    @property
    def longitude_scale(self) -> float:
        """The length of a degree of longitude relative to one of latitude, at the centre."""
        _, south, _, north = self.box
        return np.cos(np.radians((south + north) / 2))

    def crop_to_points(self, unwrapped_points: np.ndarray) -> MapExtent:
        """Return the bounding box of points that this extent has unwrapped."""
        positions = unwrapped_points[:, :2]
        return MapExtent(middle=self.middle, box=np.append(positions.min(axis=0), positions.max(axis=0)))

    def unwrap_points(self, points: np.ndarray) -> np.ndarray:
        return _unwrap_points(points, self.middle)

    def simplify_lines(self, geometries: np.ndarray, max_vertices: int) -> list[list[np.ndarray]]:
        """Return each geometry's lines or rings as unwrapped paths, simplified to `max_vertices` in all."""
        unwrapped_geometries = shapely.transform(geometries, self.unwrap_points)
        return _extract_paths(_simplify_geometries(unwrapped_geometries, max_vertices))

    def load_shoreline(self, max_vertices: int) -> list[np.ndarray]:
        """Return the rings of the land and lakes in and around the extent, simplified to `max_vertices` in all."""
        west, south, east, north = self.box
        size_deg = max(east - west, north - south, _MIN_SIZE_DEG)
        outer_west, outer_south, outer_east, outer_north = self.box + size_deg * np.array(_SHORELINE_MARGINS)
        outer_box = (
            max(outer_west, west - _MAX_SHORELINE_MARGIN_DEG),
            max(outer_south, -MAX_LATITUDE_DEG),
            min(outer_east, east + _MAX_SHORELINE_MARGIN_DEG),
            min(outer_north, MAX_LATITUDE_DEG),
        )
        return load_shore_rings(outer_box, resolution_deg=size_deg / _RESOLUTION_DIVISOR, max_vertices=max_vertices)


def load_shore_rings(box: coastline.Box, *, resolution_deg: float, max_vertices: int) -> list[np.ndarray]:
    """Return the rings of the land and lakes in `box`. Land is where an odd number of them overlap."""
    polygons = coastline.load_polygons(box, _MIN_ISLAND_RESOLUTIONS * resolution_deg, resolution_deg)
    # GEOS spends most of its time on repairing simplified polygons, and needs none for lines.
    shores = _simplify_geometries(shapely.boundary(polygons), max_vertices, resolution_deg)
    coordinates, ring_indexes = shapely.get_coordinates(shapely.get_parts(shores), return_index=True)
    rings = np.split(coordinates, np.flatnonzero(np.diff(ring_indexes)) + 1)
    return [ring for ring in rings if len(ring) >= _MIN_RING_POINTS]


def _unwrap_points(points: np.ndarray, centre_lon: float) -> np.ndarray:
    return np.column_stack([unwrap_longitudes(points[:, 0], centre_lon), points[:, 1]])


def _simplify_geometries(
    geometries: np.ndarray, max_vertices: int, tolerance_deg: float = _INITIAL_TOLERANCE_DEG
) -> np.ndarray:
    """Apply Douglas–Peucker with a doubling tolerance until at most `max_vertices` remain in all."""
    while shapely.get_num_coordinates(geometries).sum() > max_vertices and tolerance_deg < _MAX_TOLERANCE_DEG:
        geometries = shapely.simplify(geometries, tolerance_deg, preserve_topology=False)
        tolerance_deg *= 2
    return geometries


def _split_at_longitude_jumps(path: np.ndarray) -> list[np.ndarray]:
    """Split a path where it crosses the meridian opposite the map's centre, as only worldwide traffic does."""
    return np.split(path, np.flatnonzero(np.abs(np.diff(path[:, 0])) > 180) + 1)


def _extract_paths(geometries: np.ndarray) -> list[list[np.ndarray]]:
    """Return the non-empty lines of each geometry, or the rings of a polygon."""
    is_polygon = shapely.get_dimensions(geometries) == 2
    outlines = np.where(is_polygon, shapely.boundary(geometries), geometries)
    lines, geometry_indices = shapely.get_parts(outlines, return_index=True)
    coordinates = shapely.get_coordinates(lines)
    offsets = np.cumulative_sum(shapely.get_num_coordinates(lines), include_initial=True)
    west, _, east, _ = shapely.bounds(lines).T
    may_jump = east - west > 180
    paths_by_geometry: list[list[np.ndarray]] = [[] for _ in geometries]
    for line_index in np.flatnonzero(np.diff(offsets)):
        path = coordinates[offsets[line_index] : offsets[line_index + 1]]
        paths = _split_at_longitude_jumps(path) if may_jump[line_index] else [path]
        paths_by_geometry[geometry_indices[line_index]] += paths
    return paths_by_geometry
