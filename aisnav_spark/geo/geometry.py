"""Shapely geometries in longitude and latitude, and their handling at the antimeridian."""

import numpy as np
import shapely
from shapely.affinity import translate

from aisnav_spark.geo import sphere

_MIN_CORRIDOR_HALF_WIDTH_M = 10.0  # gives the corridor an area where all tracks coincide


def unwrap_longitudes(lon: np.ndarray, reference_lon: float) -> np.ndarray:
    """Shift each longitude by a multiple of 360° to within 180° of `reference_lon`."""
    return (lon - reference_lon + 180) % 360 + reference_lon - 180


def split_area_at_antimeridian(area: shapely.Geometry) -> shapely.Geometry:
    """Split an area whose longitudes run past ±180°, and shift its parts into range."""
    west, _, east, _ = area.bounds
    if west >= -180 and east <= 180:
        return area
    world = shapely.box(-180, -90, 180, 90)
    return shapely.union_all([translate(area, shift_deg).intersection(world) for shift_deg in (-360, 0, 360)])


def split_lines_at_antimeridian(geometries: np.ndarray) -> np.ndarray:
    """Split each line where it crosses ±180°. Other geometries are returned unchanged."""
    geometries = geometries.copy()
    west, _, east, _ = shapely.bounds(geometries).T
    is_line = shapely.get_dimensions(geometries) == 1
    for index in np.flatnonzero(is_line & (east - west > 180)):
        parts = shapely.get_parts(geometries[index])
        lines = [line for part in parts for line in _split_coordinates(shapely.get_coordinates(part))]
        geometries[index] = shapely.MultiLineString(lines)
    return geometries


def _split_coordinates(coordinates: np.ndarray) -> list[np.ndarray]:
    """Split at each step of over 180° of longitude, with a vertex on either side of the antimeridian.

    The package `antimeridian` does this in a Python loop, which takes milliseconds a line, and drops repeated vertices.
    """
    lon, lat = coordinates.T
    step_deg = np.abs(np.diff(lon))
    crossings = np.flatnonzero(step_deg > 180)
    edge_lon = np.copysign(180, lon[crossings])
    wrapped_step_deg = np.maximum(360 - step_deg[crossings], 1e-12)  # 0 from 180° to -180°
    edge_lat = lat[crossings] + np.diff(lat)[crossings] * np.abs(edge_lon - lon[crossings]) / wrapped_step_deg
    edge_vertices = np.column_stack([edge_lon, edge_lat, -edge_lon, edge_lat]).reshape(-1, 2)
    vertices = np.insert(coordinates, np.repeat(crossings + 1, 2), edge_vertices, axis=0)
    return np.split(vertices, crossings + 2 * np.arange(1, len(crossings) + 1))


def build_line_with_holes(lon: np.ndarray, lat: np.ndarray, is_hole: np.ndarray) -> shapely.Geometry:
    """Build a line that omits each step for which `is_hole` is true."""
    coordinates = np.column_stack([lon, lat])
    if len(is_hole) and not is_hole.any():
        return shapely.linestrings(coordinates)
    parts = np.split(coordinates, np.flatnonzero(is_hole) + 1)
    return shapely.MultiLineString([part for part in parts if len(part) > 1])


def build_corridor(line: np.ndarray, normals: np.ndarray, band_m: np.ndarray) -> shapely.Geometry:
    """Return the area that a band of offsets (left and right × stations) sweeps along `line`."""
    left_m, right_m = band_m
    edges_m = np.array(
        [np.minimum(left_m, -_MIN_CORRIDOR_HALF_WIDTH_M), np.maximum(right_m, _MIN_CORRIDOR_HALF_WIDTH_M)]
    )
    lon, lat = sphere.to_lonlat(line + normals * edges_m[..., None])
    continuous_lon = np.unwrap(lon.T.ravel(), period=360).reshape(-1, 2)
    cross_sections = np.stack([continuous_lon, lat.T], axis=-1)  # stations × sides × (lon, lat)
    outline = shapely.polygons(np.concatenate([cross_sections[:, 0], cross_sections[::-1, 1]]))
    if outline.is_valid:  # no bend is sharper than the band is wide
        return split_area_at_antimeridian(outline)
    corners = np.concatenate([cross_sections[:-1], cross_sections[1:]], axis=1)
    quadrilaterals = shapely.convex_hull(shapely.multipoints(corners))
    return split_area_at_antimeridian(shapely.union_all(quadrilaterals))
