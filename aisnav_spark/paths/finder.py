"""The path between two points, with its length and duration."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from aisnav_spark.geo import sphere
from aisnav_spark.paths import search, water
from aisnav_spark.paths.cells import DIRECTION_BITS, SHIFT_MASK
from aisnav_spark.paths.durations import Duration, estimate_duration
from aisnav_spark.paths.endpoints import LonLat
from aisnav_spark.paths.graph import build_graph
from aisnav_spark.paths.simplification import simplify_line, split_arcs
from aisnav_spark.paths.straightening import select_turns
from aisnav_spark.paths.water_source import HEIGHT_PX, WIDTH_PX, to_pixels

DEFAULT_TYPES = ("cargo", "tanker", None)  # None is an undeclared type
MAX_SNAP_M = 10_000  # an endpoint on land moves this far at most, which reaches the water from a port town's centre

_MAX_KEPT_SNAP_M = 300  # about two pixels: an endpoint this near navigable water may be in it
_MAX_HARBOUR_SNAP_M = 2000  # for an endpoint with traffic: past a lock or bridge at which its tracks are broken
_FIRST_SNAP_RADIUS_M = 500
_MIN_X_SCALE = 0.1  # bounds the pixels to search near a pole
_MAX_POND_COUNT = 30
_POND_RADIUS_PX = 4  # the points this near one in a pond are skipped
_TOLERANCE_CELLS = 0.35  # how far a simplified line may pass from a node


class _SearchLimits(NamedTuple):
    state_count: int
    deferral_growth: float


_POND_LIMITS = _SearchLimits(state_count=300, deferral_growth=1.0)  # an endpoint moves out of smaller enclosed water
_DIRECT_LIMITS = _SearchLimits(state_count=50_000, deferral_growth=1.15)
# These take narrow water without traffic only where there is no other way.
_DETOUR_LIMITS = _SearchLimits(state_count=200_000, deferral_growth=8.0)
_REVERSE_LIMITS = _SearchLimits(state_count=600_000, deferral_growth=8.0)
_FINAL_LIMITS = _SearchLimits(state_count=4_000_000, deferral_growth=8.0)  # about 6 s
_NO_LEAVES = np.zeros(0, np.int64)


@dataclass(frozen=True, kw_only=True)
class Path:
    xyz: np.ndarray
    length_m: float
    duration: Duration


class PathFinder:
    """Searches the rows of `path_edges`, which may be none. It follows the traffic of `vessel_types` most."""

    def __init__(self, edges: pa.Table, vessel_types: Collection[str | None] = DEFAULT_TYPES) -> None:
        self._quadtree = water.load_quadtree()
        self._graph, self._speeds = build_graph(edges, vessel_types)

    def find_path(self, origin: LonLat, destination: LonLat) -> Path | None:
        """Return None if an endpoint is over `MAX_SNAP_M` from navigable water, or if none connects the two."""
        requested = to_pixels(*np.array([origin, destination], float).T)
        requested = np.column_stack([requested[:, 0] % WIDTH_PX, np.minimum(requested[:, 1], HEIGHT_PX - 1e-6)])
        endpoints = self._snap_endpoints(requested)
        if endpoints is None:
            return None
        states = self._search_states(endpoints)
        if states is None:
            return None
        points, nodes = search.trace_path(self._graph, states)
        xyz = simplify_line(self._quadtree, points, self._compute_tolerances_m(nodes))
        xyz = split_arcs(xyz[select_turns(self._quadtree, self._graph, xyz / sphere.EARTH_RADIUS_M)])
        xyz = _restore_endpoints(xyz, _to_xyz(requested), _to_xyz(endpoints))
        length_m = float(sphere.accumulate_distance_m(xyz)[-1])
        duration = estimate_duration(self._speeds, nodes, _to_xyz(points), length_m)
        return Path(xyz=xyz, length_m=length_m, duration=duration)

    def _run_search(
        self, endpoints: np.ndarray, limits: _SearchLimits, exempt_leaves: np.ndarray = _NO_LEAVES
    ) -> tuple[int, search.States]:
        states = search.allocate_states(self._graph, limits.state_count)
        return search.search_states(self._quadtree, self._graph, states, endpoints, *limits, exempt_leaves), states

    def _search_states(self, endpoints: np.ndarray) -> search.States | None:
        """Return the states of a successful search.

        It is far quicker to find the way out of an enclosed sea than the way in. So if a search from the origin is
        abandoned, one from the destination finds the straits, or shows that there are none.
        """
        status, states = self._run_search(endpoints, _DIRECT_LIMITS)
        if status == search.ABANDONED:
            status, states = self._run_search(endpoints, _DETOUR_LIMITS)
        if status == search.ABANDONED:
            status, states = self._run_search(endpoints[::-1].copy(), _REVERSE_LIMITS)
            if status != search.EXHAUSTED:
                points, _ = search.trace_path(self._graph, states)
                exempt_leaves = np.unique(search.find_leaf_keys(self._quadtree, points))
                status, states = self._run_search(endpoints, _FINAL_LIMITS, exempt_leaves)
        return states if status == search.FOUND else None

    def _compute_tolerances_m(self, nodes: np.ndarray) -> np.ndarray:
        tolerances_m = np.full(len(nodes), np.inf)
        is_node = nodes != search.NO_NODE
        shifts = self._graph.keys[nodes[is_node]] >> DIRECTION_BITS & SHIFT_MASK
        tolerances_m[is_node] = _TOLERANCE_CELLS * water.PIXEL_M * 2.0**shifts
        return tolerances_m

    def _snap_endpoints(self, points: np.ndarray) -> np.ndarray | None:
        """Move two points to the nearest navigable ones outside ponds: small waters with no path to the other."""
        origin, destination = points
        nearest_destination = next(self._iter_navigable_points(destination), None)
        if nearest_destination is None:
            return None
        start = self._find_point_outside_ponds(origin, nearest_destination)
        if start is None:
            return None
        end = self._find_point_outside_ponds(destination, start)
        return None if end is None else np.array([start, end])

    def _find_point_outside_ponds(self, point: np.ndarray, other_point: np.ndarray) -> np.ndarray | None:
        for candidate in islice(self._iter_navigable_points(point), _MAX_POND_COUNT):
            status, _ = self._run_search(np.array([candidate, other_point]), _POND_LIMITS)
            if status != search.EXHAUSTED:
                return None if self._is_isolated_harbour(point, candidate) else candidate
        return None

    def _is_isolated_harbour(self, point: np.ndarray, snapped_point: np.ndarray) -> bool:
        """Whether `point` has traffic of its own, so that a distant `snapped_point` is on a different waterway."""
        xyz = _to_xyz(point)
        if sphere.compute_distance_m(xyz, _to_xyz(snapped_point)) <= _MAX_HARBOUR_SNAP_M:
            return False
        distances_m = sphere.compute_norm(sphere.EARTH_RADIUS_M * self._graph.vectors - xyz)
        return bool((distances_m < _MAX_KEPT_SNAP_M).any())

    def _iter_navigable_points(self, point: np.ndarray) -> Iterator[np.ndarray]:
        """Yield navigable points within `MAX_SNAP_M`, nearest first, and skip the neighbours of each."""
        for radius_m in (0, _FIRST_SNAP_RADIUS_M, MAX_SNAP_M):
            candidates = self._list_navigable_points(point, radius_m)
            while len(candidates):
                yield candidates[0]
                candidates = candidates[np.abs(candidates - candidates[0]).max(axis=1) > _POND_RADIUS_PX]

    def _list_navigable_points(self, point: np.ndarray, radius_m: float) -> np.ndarray:
        """Return `point` shifted by whole pixels, where that is navigable and within `radius_m`, nearest first."""
        pixel_m = water.PIXEL_M * np.array([max(np.sin(point[1] * water.PIXEL_RAD), _MIN_X_SCALE), 1])
        reach = (radius_m / pixel_m).astype(int)
        offsets = np.indices(2 * reach + 1).reshape(2, -1).T - reach
        distances_m = sphere.compute_norm(offsets * pixel_m)
        points = point + offsets
        points[:, 0] %= WIDTH_PX
        is_navigable = search.mask_navigable(self._quadtree, self._graph.keys, points.astype(np.int64, order="C"))
        indexes = np.flatnonzero(is_navigable & (distances_m <= radius_m))
        return points[indexes[np.argsort(distances_m[indexes], kind="stable")]]


def _restore_endpoints(xyz: np.ndarray, requested_xyz: np.ndarray, snapped_xyz: np.ndarray) -> np.ndarray:
    """Extend the line `xyz` to each requested endpoint that moved less than `_MAX_KEPT_SNAP_M`."""
    snap_m = sphere.compute_distance_m(requested_xyz, snapped_xyz)
    is_restored = (snap_m > 0) & (snap_m < _MAX_KEPT_SNAP_M)
    is_mostly_snap = sphere.accumulate_distance_m(xyz)[-1] < snap_m[is_restored].sum()
    xyz = np.concatenate([requested_xyz[: int(is_restored[0])], xyz, requested_xyz[2 - int(is_restored[1]) :]])
    return xyz[[0, -1]] if is_mostly_snap else xyz  # two points of one dock need no detour to a navigable pixel


def _to_xyz(points: np.ndarray) -> np.ndarray:
    return sphere.to_xyz(*water.to_lonlat(points))
