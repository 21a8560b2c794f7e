"""A zone: a line whose crossings are counted, or an area whose stays are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import shapely

from aisnav_spark.geo.geometry import split_area_at_antimeridian, unwrap_longitudes
from aisnav_spark.lake.schemas import ZONES


@dataclass(frozen=True, kw_only=True)
class Zone:
    zone_id: str
    name: str
    kind: Literal["line", "area"]
    geometry: shapely.Geometry  # as `normalise_lines` or `normalise_area` returns it
    alert: bool = False
    max_speed_kn: float | None = None


def build_zones_table(zones: Sequence[Zone]) -> pa.Table:
    return pa.Table.from_pylist([vars(zone) | {"geometry": zone.geometry.wkb} for zone in zones], ZONES)


def parse_zones_table(table: pa.Table) -> list[Zone]:
    return [Zone(**row | {"geometry": shapely.from_wkb(row["geometry"])}) for row in table.to_pylist()]


def unwrap_coordinates(line: shapely.Geometry) -> np.ndarray:
    """Return the vertices, shifted by multiples of 360° so that each edge spans at most 180° of longitude."""
    lon, lat = shapely.get_coordinates(line).T
    turn_counts = np.cumsum(np.round(np.diff(lon, prepend=lon[0]) / 360))
    return np.column_stack([lon - 360 * turn_counts, lat])


def normalise_lines(lines: Sequence[shapely.LineString]) -> shapely.MultiLineString:
    """Join the parts that meet end to end, and give longitudes within ±180°. An edge may cross the antimeridian."""

    def wrap_coordinates(coordinates: np.ndarray) -> np.ndarray:
        lon, lat = coordinates.T
        return np.column_stack([np.where(np.abs(lon) >= 180, unwrap_longitudes(lon, 0), lon), lat])

    wrapped = shapely.transform(shapely.MultiLineString(lines), wrap_coordinates)
    merged = shapely.line_merge(wrapped, directed=True)
    return shapely.MultiLineString(list(shapely.get_parts(merged)))


def normalise_area(polygons: Sequence[shapely.Polygon]) -> shapely.Geometry:
    """Return the valid union of `polygons`, split at the antimeridian."""
    return shapely.union_all(
        [
            _fill_ring(polygon.exterior).difference(shapely.union_all([_fill_ring(ring) for ring in polygon.interiors]))
            for polygon in polygons
        ]
    )


def _fill_ring(ring: shapely.LinearRing) -> shapely.Geometry:
    """Each edge takes the shorter way round the Earth, unless the ring would then be open or have no width."""
    coordinates = unwrap_coordinates(ring)
    lon = coordinates[:, 0]
    is_open = abs(lon[-1] - lon[0]) > 180
    if is_open or not np.ptp(lon):
        coordinates = shapely.get_coordinates(ring)
    area = shapely.make_valid(shapely.Polygon(coordinates), method="structure", keep_collapsed=False)
    if area.is_empty:
        return area
    parts = shapely.get_parts(split_area_at_antimeridian(area))
    return shapely.multipolygons(parts[shapely.get_dimensions(parts) == 2])
