"""The limits of harbours, which tell a shift between berths from a trip to sea."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import shapely

from aisnav_spark.geo import sphere
from aisnav_spark.geo.clusters import group_indexes
from aisnav_spark.ports.port import Port

_LIMITS_MARGIN_M = 2000  # covers the locks and the river by which a ship shifts between two docks


def _get_line_points(geometries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the Cartesian vertices of WKB `geometries`, and each one's index into them. None has no vertex."""
    lonlat, line_indexes = shapely.get_coordinates(shapely.from_wkb(geometries), return_index=True)
    return sphere.to_xyz(*lonlat.T), line_indexes


def _list_extent_points(berth: Port) -> np.ndarray:
    """Return the vertices of a berth's polygon or, if it has none, of an octagon around each site."""
    if berth.area:
        return _get_line_points(np.array([berth.area], object))[0]
    offsets = [
        berth.site_radius_m * sphere.to_direction(berth.centre, np.array(course)) for course in range(0, 360, 45)
    ]
    return np.vstack([berth.sites + offset for offset in offsets])


class HarbourLimits:
    """Each harbour's limits: the convex hull of its berths, and `_LIMITS_MARGIN_M` around that."""

    def __init__(self, ports: Sequence[Port]) -> None:
        self._berths_by_harbour = defaultdict(list)
        for port in ports:
            if port.kind == "berth":
                self._berths_by_harbour[port.harbour_id].append(port)

    def mask_exits(self, geometries: np.ndarray, harbour_ids: np.ndarray) -> np.ndarray:
        """Return whether each of the WKB `geometries` has a vertex beyond the limits of its harbour."""
        is_exit = np.zeros(len(geometries), bool)
        distinct_ids, harbour_indexes = np.unique(harbour_ids, return_inverse=True)
        for harbour_id, rows in zip(distinct_ids, group_indexes(harbour_indexes, len(distinct_ids)), strict=True):
            berths = self._berths_by_harbour[harbour_id]
            tangent_plane = np.column_stack(sphere.compute_east_north(berths[0].centre))
            extent = shapely.multipoints(np.vstack([_list_extent_points(berth) for berth in berths]) @ tangent_plane)
            xyz, line_indexes = _get_line_points(geometries[rows])
            is_inside = shapely.contains_xy(extent.convex_hull.buffer(_LIMITS_MARGIN_M), xyz @ tangent_plane)
            is_exit[rows[line_indexes[~is_inside]]] = True
        return is_exit
