"""The Earth as a sphere. Points are Cartesian metres, which have no discontinuity at ±180° or at the poles."""

import numpy as np

EARTH_RADIUS_M = 6_371_008.8
KNOT_M_S = 1852 / 3600


def to_unit_components(lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`compiled_sphere` also compiles this, with `njit`."""
    lon, lat = np.radians(lon), np.radians(lat)
    cos_lat = np.cos(lat)
    return cos_lat * np.cos(lon), cos_lat * np.sin(lon), np.sin(lat)


def to_xyz(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    return EARTH_RADIUS_M * np.stack(to_unit_components(lon, lat), axis=-1)


def to_lonlat(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x, y, z = xyz[..., 0], xyz[..., 1], xyz[..., 2]
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))


def compute_norm(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def to_unit_vector(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(compute_norm(vectors), 1e-12)[..., None]


def project_to_surface(xyz: np.ndarray) -> np.ndarray:
    return EARTH_RADIUS_M * to_unit_vector(xyz)


def compute_distance_m(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Great-circle distance between Cartesian points."""
    return 2 * EARTH_RADIUS_M * np.arcsin(np.minimum(compute_norm(a - b) / (2 * EARTH_RADIUS_M), 1))


def accumulate_distance_m(xyz: np.ndarray) -> np.ndarray:
    """Distance from the start of a line to each of its points."""
    return np.concatenate([[0], np.cumsum(compute_distance_m(xyz[1:], xyz[:-1]))])


def interpolate_line(new_parameters: np.ndarray, parameters: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    """Points of a line at new values of an increasing parameter, such as distance or time."""
    return project_to_surface(np.stack([np.interp(new_parameters, parameters, axis) for axis in xyz.T], axis=-1))


def compute_east_north(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    east = to_unit_vector(np.stack([-xyz[..., 1], xyz[..., 0], np.zeros_like(xyz[..., 0])], axis=-1))
    return east, np.cross(to_unit_vector(xyz), east)


def to_course_deg(xyz: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """The compass course of a Cartesian direction at `xyz`."""
    east, north = compute_east_north(xyz)
    return np.degrees(np.arctan2((direction * east).sum(-1), (direction * north).sum(-1))) % 360


def to_direction(xyz: np.ndarray, course: np.ndarray) -> np.ndarray:
    """The Cartesian unit vector of a compass course at `xyz`."""
    east, north = compute_east_north(xyz)
    angle = np.radians(course)[..., None]
    return np.sin(angle) * east + np.cos(angle) * north


def to_compass_point(course: float) -> str:
    points = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")
    return points[round(course / 45) % 8]


def is_in_box(lon: np.ndarray, lat: np.ndarray, box: tuple[float, float, float, float]) -> np.ndarray:
    """A box whose west is greater than its east crosses 180°."""
    west, south, east, north = box
    is_in_lon_range = (lon >= west) & (lon <= east) if west <= east else (lon >= west) | (lon <= east)
    return is_in_lon_range & (lat >= south) & (lat <= north)
