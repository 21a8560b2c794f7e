"""Ports' outlines, for maps and exports. Visits are found by the sites, which reach a little further."""

import numpy as np
import shapely

from aisnav_spark.geo import sphere
from aisnav_spark.geo.clusters import bin_points
from aisnav_spark.geo.geometry import split_area_at_antimeridian, unwrap_longitudes

_ARC_SEGMENT_COUNT = 3  # in a quarter circle
_GRID_DEG = 1e-6


def build_outline(xyz: np.ndarray, margin_m: float, max_gap_m: float) -> bytes:
    """Return the area within `margin_m` of the points `xyz`, with its gaps of up to `max_gap_m` closed, as WKB."""
    points = bin_points(xyz, margin_m).xyz
    origin = sphere.project_to_surface(points.mean(axis=0))
    axes = np.array(sphere.compute_east_north(origin))
    dilated = shapely.union_all(
        shapely.buffer(
            shapely.points((points - origin) @ axes.T), margin_m + max_gap_m / 2, quad_segs=_ARC_SEGMENT_COUNT
        )
    )
    closed = shapely.buffer(dilated, -max_gap_m / 2, quad_segs=_ARC_SEGMENT_COUNT)
    origin_lon, _ = sphere.to_lonlat(origin)

    def to_lonlat(coordinates_m: np.ndarray) -> np.ndarray:
        lon, lat = sphere.to_lonlat(origin + coordinates_m @ axes)
        return np.column_stack([unwrap_longitudes(lon, float(origin_lon)), lat])

    area = shapely.make_valid(shapely.transform(closed.simplify(margin_m / 10), to_lonlat))
    return shapely.set_precision(split_area_at_antimeridian(area), _GRID_DEG).wkb


def subtract_outlines(outline: bytes, other_outlines: list[bytes]) -> bytes:
    area = shapely.from_wkb(outline)
    others = shapely.from_wkb(np.array(other_outlines, object))
    return area.difference(shapely.union_all(others[shapely.intersects(others, area)])).wkb
