"""A spatial index of zones, which finds the steps of tracks that lie near each zone, and where they cross its edges.

An edge and a step are both straight in longitude and latitude. A *shape* is an area, or one part of a line.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
from shapely.affinity import translate

from aisnav_spark.geo import sphere
from aisnav_spark.traffic.zone import Zone, unwrap_coordinates

# A vessel has left a shape once it is this far from it. Any nearer, and crossing the edge again may be jitter.
UNDER_WAY_MARGIN_M = 50.0  # exceeds GPS noise
STOPPED_MARGIN_M = 500.0  # exceeds the diameter of most ships' swing at anchor

_M_PER_DEGREE = np.radians(sphere.EARTH_RADIUS_M)
_MARGIN_TOLERANCE = 0.1  # a margin's outline may deviate by this share of its width
_CHUNK_STEP_COUNT = 16  # consecutive steps share one query of the trees
_ANTIMERIDIAN_OVERLAP_DEG = 30  # exceeds the span of a step, except near the poles


class Shape(NamedTuple):
    zone: Zone
    part: int
    geometry: shapely.Geometry  # a line's longitudes are unwrapped


class Intersections(NamedTuple):
    """One entry for each crossing of an edge by a step."""

    step: np.ndarray
    shape: np.ndarray
    fraction: np.ndarray  # of the step
    sign: np.ndarray  # 1 from the edge's left to its right, and -1 the other way
    along_m: np.ndarray  # from the zone's first vertex


def list_shapes(zones: Sequence[Zone]) -> list[Shape]:
    shapes = []
    for zone in zones:
        if zone.kind == "area":
            shapes.append(Shape(zone, 0, zone.geometry))
        else:
            lines = (shapely.LineString(unwrap_coordinates(part)) for part in zone.geometry.geoms)
            shapes.extend(Shape(zone, part, line) for part, line in enumerate(lines))
    return shapes


def _repeat_across_antimeridian(geometry: shapely.Geometry) -> list[shapely.Geometry]:
    """Return the copies of `geometry`, 360° apart, that a step which starts within ±180° can reach."""
    west, _, east, _ = geometry.bounds
    limit = 180 + _ANTIMERIDIAN_OVERLAP_DEG
    shifts = [shift for shift in (-360, 360) if west + shift <= limit and east + shift >= -limit]
    return [geometry, *(translate(geometry, shift) for shift in shifts)]


def _add_margin(geometries: np.ndarray, margin_m: float) -> np.ndarray:
    """Buffer each geometry in the equirectangular projection at its middle latitude."""
    _, south, _, north = shapely.bounds(geometries).T
    scales = _M_PER_DEGREE * np.column_stack([np.cos(np.radians((south + north) / 2)), np.ones(len(geometries))])

    def scale_geometries(inputs: np.ndarray, factors: np.ndarray) -> np.ndarray:
        vertex_factors = np.repeat(factors, shapely.get_num_coordinates(inputs), axis=0)
        return shapely.transform(inputs, lambda coordinates: coordinates * vertex_factors)

    simplified = shapely.simplify(scale_geometries(geometries, scales), _MARGIN_TOLERANCE * margin_m)
    return scale_geometries(shapely.buffer(simplified, margin_m, quad_segs=2), 1 / scales)


def _compute_cross_product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]


def _build_boxes(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    return shapely.box(*lower.T, *upper.T)


def _expand_chunks(chunks: np.ndarray, step_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the steps of `chunks`, and each one's index into `chunks`."""
    steps = (chunks[:, None] * _CHUNK_STEP_COUNT + np.arange(_CHUNK_STEP_COUNT)).ravel()
    indexes = np.flatnonzero(steps < step_count)
    return steps[indexes], indexes // _CHUNK_STEP_COUNT


class ZoneIndex:
    """Its methods take steps as two arrays of (lon, lat). A step's end is within 180° of its start."""

    def __init__(self, zones: Sequence[Zone]) -> None:
        self.shapes = list_shapes(zones)
        self.is_area = np.array([shape.zone.kind == "area" for shape in self.shapes])
        copies = [_repeat_across_antimeridian(shape.geometry) for shape in self.shapes]
        self._geometries = np.array([shapely.union_all(parts) if parts[1:] else parts[0] for parts in copies])
        self._under_way_margins = _add_margin(self._geometries, UNDER_WAY_MARGIN_M)
        self._stopped_margins = _add_margin(self._geometries, STOPPED_MARGIN_M)
        self._shape_tree = shapely.STRtree(self._stopped_margins)
        self._shape_bounds = shapely.bounds(self._stopped_margins).T
        self._index_edges(copies)

    def _index_edges(self, copies: Sequence[Sequence[shapely.Geometry]]) -> None:
        """A line's edges keep their direction, and the distance along the zone to their two ends."""
        vertex_groups = []
        zone_length_m = 0.0
        for shape_index, shape in enumerate(self.shapes):
            is_area = self.is_area[shape_index]
            lines = shapely.get_parts(self._geometries[shape_index].boundary) if is_area else copies[shape_index]
            offset_m = zone_length_m if shape.part else 0.0
            for line in lines:
                coordinates = shapely.get_coordinates(line)
                along_m = offset_m + sphere.accumulate_distance_m(sphere.to_xyz(*coordinates.T))
                vertex_groups.append(np.column_stack([coordinates, along_m, np.full(len(along_m), shape_index)]))
                zone_length_m = along_m[-1]
        starts = np.concatenate([vertices[:-1] for vertices in vertex_groups])
        ends = np.concatenate([vertices[1:] for vertices in vertex_groups])
        self._edge_start = starts[:, :2]
        self._edge_end = ends[:, :2]
        self._edge_along_m = np.column_stack([starts[:, 2], ends[:, 2]])
        self._edge_shape = starts[:, 3].astype(np.int64)
        self._edge_tree = shapely.STRtree(shapely.linestrings(np.stack([self._edge_start, self._edge_end], axis=1)))

    def find_nearby_steps(self, start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return pairs of a shape and a step, sorted, that include every step within `STOPPED_MARGIN_M` of a shape."""
        lower = np.minimum(start, end)
        upper = np.maximum(start, end)
        chunk_starts = np.arange(0, len(start), _CHUNK_STEP_COUNT)
        chunk_boxes = _build_boxes(np.minimum.reduceat(lower, chunk_starts), np.maximum.reduceat(upper, chunk_starts))
        chunks, shapes = self._shape_tree.query(chunk_boxes)
        shapely.prepare(self._stopped_margins)  # not in the constructor, since pickling discards it
        is_chunk_near = shapely.intersects(self._stopped_margins[shapes], chunk_boxes[chunks])
        pairs = np.flatnonzero(is_chunk_near)
        pairs = pairs[np.lexsort((chunks[pairs], shapes[pairs]))]
        steps, pair_indexes = _expand_chunks(chunks[pairs], len(start))
        shapes = shapes[pairs][pair_indexes]
        west, south, east, north = self._shape_bounds
        is_near = (lower[steps, 0] <= east[shapes]) & (upper[steps, 0] >= west[shapes])
        is_near &= (lower[steps, 1] <= north[shapes]) & (upper[steps, 1] >= south[shapes])
        return shapes[is_near], steps[is_near]

    def find_intersections(self, start: np.ndarray, end: np.ndarray) -> Intersections:
        """A vertex that lies exactly on a step belongs to one of its two edges, so it is crossed once."""
        steps, edges = self._edge_tree.query(shapely.linestrings(np.stack([start, end], axis=1)))
        step_start = start[steps]
        step_end = end[steps]
        edge_start = self._edge_start[edges]
        edge_end = self._edge_end[edges]
        # Signed areas, which are positive for a point on the left of the other segment.
        step_start_side = _compute_cross_product(edge_end - edge_start, step_start - edge_start)
        step_end_side = _compute_cross_product(edge_end - edge_start, step_end - edge_start)
        edge_start_side = _compute_cross_product(step_end - step_start, edge_start - step_start)
        edge_end_side = _compute_cross_product(step_end - step_start, edge_end - step_start)
        spans_edge = (step_start_side > 0) != (step_end_side > 0)
        spans_step = (edge_start_side > 0) != (edge_end_side > 0)
        hits = np.flatnonzero(spans_edge & spans_step)
        edge_fraction = edge_start_side[hits] / (edge_start_side[hits] - edge_end_side[hits])
        first_m, last_m = self._edge_along_m[edges[hits]].T
        return Intersections(
            step=steps[hits],
            shape=self._edge_shape[edges[hits]],
            fraction=step_start_side[hits] / (step_start_side[hits] - step_end_side[hits]),
            sign=np.where(step_start_side[hits] > 0, 1, -1),
            along_m=first_m + edge_fraction * (last_m - first_m),
        )

    def mask_inside(self, shapes: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Return whether each of `points` is inside its shape, which only an area's can be."""
        return _mask_contained(self._geometries, shapes, points, self.is_area[shapes])

    def mask_within_margin(self, shapes: np.ndarray, points: np.ndarray, is_under_way: np.ndarray) -> np.ndarray:
        """Return whether each of `points` is within the margin of its shape."""
        is_within_narrow_margin = _mask_contained(self._under_way_margins, shapes, points, is_under_way)
        return is_within_narrow_margin | _mask_contained(self._stopped_margins, shapes, points, ~is_under_way)


def _mask_contained(areas: np.ndarray, indexes: np.ndarray, points: np.ndarray, is_tested: np.ndarray) -> np.ndarray:
    """Return whether `areas[indexes]` contain `points`, and false where `is_tested` is."""
    shapely.prepare(areas)
    is_contained = is_tested.copy()
    is_contained[is_tested] = shapely.contains_xy(areas[indexes[is_tested]], points[is_tested])
    return is_contained
