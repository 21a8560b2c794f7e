"""A lake's ports and routes, with its lanes, indexed for the anomaly rules and for arrival prediction."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from aisnav_spark.anomalies.rules import ROUTE_EXTENT, STATION
from aisnav_spark.config import Sails
from aisnav_spark.geo import sphere
from aisnav_spark.lake.schemas import LANES
from aisnav_spark.lanes.box_tree import AXIS_COUNT, BoxTree
from aisnav_spark.lanes.matching import LaneIndex
from aisnav_spark.ports.port import Port, PortIndex
from aisnav_spark.routes.curves import compute_starboard_normals
from aisnav_spark.routes.endpoints import Endpoints
from aisnav_spark.routes.route import Route

_PORT_MARGIN_M = 500  # this far outside a port, vessels still manoeuvre, wait and switch off
_DETECTED_ANCHORAGE_RADIUS_FACTOR = 0.4  # the full site radius may include a lane
# The boundary of a user's port area is sampled at this step, or at a longer one that gives this many points.
_BOUNDARY_STEP_DEG = 0.002
_MAX_BOUNDARY_POINTS = 2000
_ROUTE_CELL_M = 4000  # positions in one cube of this size share a search for routes
_CELL_KEY_STRIDES = np.array([2.0**26, 2.0**13, 1])  # 13 bits hold the Earth's diameter in cells


class PackedRoutes(NamedTuple):
    """All routes, in arrays that the compiled rules can read."""

    stations: np.ndarray  # of `STATION`
    offsets: np.ndarray  # route `r` has `stations[offsets[r] : offsets[r + 1]]`
    extents: np.ndarray  # of `ROUTE_EXTENT`, one for each route


@dataclass(frozen=True)
class PortsAndRoutes:
    ports: Sequence[Port]
    route_rows: Sequence[dict[str, Any]]  # of the table `routes`
    settings: Sails
    lanes: LaneIndex = field(default_factory=lambda: LaneIndex(LANES.empty_table()))

    @cached_property
    def routes(self) -> dict[str, Route]:
        return {row["route_id"]: Route.from_row(row) for row in self.route_rows}

    @cached_property
    def route_names(self) -> dict[str, str]:
        """`Brest to Camaret`, by route ID. An end that serves a whole harbour has the harbour's name."""
        ports = {port.port_id: port for port in self.ports}
        names = {}
        for row in self.route_rows:
            ends = zip((row["origin_id"], row["destination_id"]), Endpoints.from_row(row).is_harbour, strict=True)
            names[row["route_id"]] = " to ".join(
                (is_harbour and ports[port_id].harbour_name) or ports[port_id].name for port_id, is_harbour in ends
            )
        return names

    @cached_property
    def packed_routes(self) -> PackedRoutes:
        """The routes in the order of `route_rows`."""
        stations_by_route = [_build_stations(route) for route in self.routes.values()]
        extents = np.empty(len(self.routes), ROUTE_EXTENT)
        for extent, route, stations in zip(extents, self.routes.values(), stations_by_route, strict=True):
            centre = stations["xyz"].mean(axis=0)
            extent["centre"] = centre
            extent["max_fence_m"] = np.abs(route.fence_m).max()
            extent["max_segment_m"] = sphere.compute_norm(np.diff(route.line, axis=0)).max()
            extent["radius_m"] = sphere.compute_norm(stations["xyz"] - centre).max() + extent["max_fence_m"]
            extent["start_radius_m"] = route.end_zones_m[0] + _PORT_MARGIN_M
        return PackedRoutes(
            stations=np.concatenate([np.empty(0, STATION), *stations_by_route]),
            offsets=np.cumsum([0, *map(len, stations_by_route)]),
            extents=extents,
        )

    def find_nearby_routes(self, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return `nearby_routes` and `nearby_ranges` for `mark_route_departures`. Distant routes cost no time."""
        cells = np.floor(xyz / _ROUTE_CELL_M)
        cell_indexes, cell_keys = pd.factorize(cells @ _CELL_KEY_STRIDES)
        cell_fixes = np.empty(len(cell_keys), np.int64)
        cell_fixes[cell_indexes] = np.arange(len(xyz))
        low = cells[cell_fixes] * _ROUTE_CELL_M
        tree, box_routes = self._route_tree
        pair_cells, pair_boxes = tree.find_overlaps(_pad_corners(low), _pad_corners(low + _ROUTE_CELL_M)).T
        pair_routes = box_routes[pair_boxes]
        bounds = np.searchsorted(pair_cells, np.arange(len(cell_keys) + 1))
        cell_ranges = np.column_stack([bounds[:-1], bounds[1:]])
        return pair_routes[np.lexsort((pair_routes, pair_cells))], cell_ranges.take(cell_indexes, axis=0)

    @cached_property
    def _route_tree(self) -> tuple[BoxTree, np.ndarray]:
        """A tree of boxes that hold the routes' fences, and the index of each box's route."""
        stations, offsets, extents = self.packed_routes
        order = KDTree(extents["centre"], leafsize=1).indices  # nearby routes become neighbours in the tree
        margins_m = extents["max_fence_m"][:, None]
        low = np.minimum.reduceat(stations["xyz"], offsets[:-1]) - margins_m
        high = np.maximum.reduceat(stations["xyz"], offsets[:-1]) + margins_m
        return BoxTree(_pad_corners(low[order]), _pad_corners(high[order])), order

    def is_near_port(
        self, xyz: np.ndarray, port_kind: str | None = None, margin_m: float = _PORT_MARGIN_M
    ) -> np.ndarray:
        """Whether each point is in a port or within `margin_m` of one. `port_kind` restricts the ports."""
        is_near = np.zeros(len(xyz), bool)
        point_indices, port_indices = self._port_index.query_areas(xyz)
        if port_kind:
            point_indices = point_indices[self._port_index.kinds[port_indices] == port_kind]
        is_near[point_indices] = True
        for (site_kind, radius_m), tree in self._site_trees.items():
            if port_kind in (None, site_kind):
                distance_m, _ = tree.query(xyz, distance_upper_bound=radius_m + margin_m)
                is_near |= distance_m < np.inf
        return is_near

    def is_near_berth_or_anchorage(self, xyz: np.ndarray, margin_m: float) -> np.ndarray:
        return self.is_near_port(xyz, "berth", margin_m) | self.is_near_port(xyz, "anchorage", margin_m)

    @cached_property
    def _port_index(self) -> PortIndex:
        return PortIndex(self.ports)

    @cached_property
    def _site_trees(self) -> dict[tuple[str, float], KDTree]:
        """One tree for each port kind and site radius. An area's boundary points are sites of radius 0."""
        sites_by_key = defaultdict(list)
        for port in self.ports:
            if port.area:
                sites_by_key[port.kind, 0.0].append(_sample_boundary(port.area))
            else:
                sites_by_key[port.kind, _choose_site_radius_m(port)].append(port.sites)
        return {key: KDTree(np.vstack(sites)) for key, sites in sites_by_key.items()}


def _pad_corners(xyz: np.ndarray) -> np.ndarray:
    """A `BoxTree` has axes for a direction too, on which all these boxes overlap."""
    return np.pad(xyz, ((0, 0), (0, AXIS_COUNT - xyz.shape[1])))


def _build_stations(route: Route) -> np.ndarray:
    stations = np.empty(len(route.line), STATION)
    stations["xyz"] = route.line
    stations["starboard_normal"] = compute_starboard_normals(route.line)
    stations["port_fence_m"], stations["starboard_fence_m"] = np.abs(route.fence_m)
    return stations


def _sample_boundary(area_wkb: bytes) -> np.ndarray:
    boundary = shapely.from_wkb(area_wkb).boundary
    step_deg = max(_BOUNDARY_STEP_DEG, boundary.length / _MAX_BOUNDARY_POINTS)
    return sphere.to_xyz(*shapely.get_coordinates(boundary.segmentize(step_deg)).T)


def _choose_site_radius_m(port: Port) -> float:
    """Two significant digits keep the trees few, although each of a user's ports may have a different radius."""
    is_detected_anchorage = port.kind == "anchorage" and len(port.sites) > 1
    radius_m = port.site_radius_m * (_DETECTED_ANCHORAGE_RADIUS_FACTOR if is_detected_anchorage else 1)
    return float(f"{radius_m:.2g}")
