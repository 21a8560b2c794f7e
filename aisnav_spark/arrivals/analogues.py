"""Analogues: the earlier legs that passed near a position on a similar course, and the time that they had left."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import shapely
from scipy.spatial import KDTree

from aisnav_spark.core.arrow import get_array, rank_values
from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.geo import sphere

MAX_LEGS_PER_PORT_PAIR = 60  # bounds the geometry that is read, whatever the volume of traffic
_MAX_SEGMENTS_PER_LEG = 48
_NEIGHBOUR_COUNT = 400  # segments; a leg usually has two or three of them
_DIRECTION_SCALE_M = 1000  # a course 60° off counts as this distance

# A leg is no analogue if it passed further off than a share of its remaining distance, within these limits.
_MAX_OFFSET_SHARE = 0.5
_OFFSET_LIMITS_M = (2000, 50_000)


class AnchorageWait(NamedTuple):
    """A visit to an anchorage within a leg."""

    leg_index: int
    centre: np.ndarray
    radius_m: float
    duration_s: float


class Analogues(NamedTuple):
    """Each array has one entry for each leg, at its closest approach to the position."""

    leg_indexes: np.ndarray
    offset_m: np.ndarray
    course_error_deg: np.ndarray
    speed_m_s: np.ndarray
    remaining_m: np.ndarray
    remaining_s: np.ndarray


def sample_legs(legs: pa.Table) -> pa.Table:
    """Keep the latest `MAX_LEGS_PER_PORT_PAIR` legs of each port pair.

    The added column `sample_weight` is the pair's number of vessels over that in its sample. It counts vessels and not
    legs, since a ferry's further crossings say little about other vessels.
    """
    origin_ranks, _ = rank_values(legs["origin_id"])
    destination_ranks, destination_ids = rank_values(legs["destination_id"])
    vessel_ranks, vessel_ids = rank_values(legs["vessel_id"])
    _, pairs, leg_counts = np.unique(
        origin_ranks * len(destination_ids) + destination_ranks, return_inverse=True, return_counts=True
    )
    order = np.lexsort((vessel_ranks, -get_array(legs, "end_time"), pairs))
    pair_starts = np.cumsum(leg_counts) - leg_counts
    sample = order[np.arange(len(legs)) - pair_starts[pairs[order]] < MAX_LEGS_PER_PORT_PAIR]

    def count_vessels_by_pair(indexes: np.ndarray) -> np.ndarray:
        return np.bincount(np.unique(pairs[indexes] * len(vessel_ids) + vessel_ranks[indexes]) // len(vessel_ids))

    weights = count_vessels_by_pair(order) / count_vessels_by_pair(sample)
    return legs.take(sample).append_column("sample_weight", pa.array(weights[pairs[sample]]))


def drop_empty_legs(legs: pa.Table) -> pa.Table:
    """Release 0.1.0 stored an empty `geometry` for a leg whose steps were all holes."""
    return legs.filter(shapely.get_num_coordinates(shapely.from_wkb(legs["geometry"].to_numpy())) > 0)


def _estimate_steps_s(
    xyz: np.ndarray, bounds: np.ndarray, durations_s: np.ndarray, waits: Sequence[AnchorageWait]
) -> np.ndarray:
    """Estimate the time from each vertex to the next one of its leg, since `legs.geometry` has no times.

    Vertices are fixes, so each step gets an equal share of the leg's duration. A long leg's fixes are thinned by
    distance, which hides its waits, so the steps that start in a visited anchorage share the visit's duration instead.
    """
    vertex_counts = np.diff(bounds)
    waits_s = np.zeros(len(xyz))
    for wait in waits:
        steps = slice(bounds[wait.leg_index], bounds[wait.leg_index + 1] - 1)
        distances_m = sphere.compute_norm(xyz[steps] - wait.centre)
        is_inside = distances_m <= max(wait.radius_m, distances_m.min())
        waits_s[steps] += is_inside * wait.duration_s / is_inside.sum()
    is_under_way = waits_s == 0
    is_under_way[bounds[1:] - 1] = False
    under_way_s = durations_s - np.add.reduceat(waits_s, bounds[:-1])
    mean_step_s = under_way_s / np.maximum(np.add.reduceat(is_under_way, bounds[:-1], dtype=int), 1)
    return np.where(is_under_way, np.repeat(mean_step_s, vertex_counts), waits_s)


def _sum_to_leg_end(steps: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Return, for each vertex, the sum of its leg's `steps` from there. A leg's last vertex starts no step."""
    totals = np.cumsum(steps) - steps
    return np.repeat(totals[bounds[1:] - 1], np.diff(bounds)) - totals


class AnalogueIndex:
    """The segments of legs, indexed by position and direction."""

    def __init__(self, legs: pa.Table, waits: Sequence[AnchorageWait]) -> None:
        """Index the `geometry` of `legs`, which must have a row, and no empty line."""
        lines = shapely.from_wkb(legs["geometry"].to_numpy())
        coordinates, leg_indexes = shapely.get_coordinates(lines, return_index=True)
        xyz = sphere.to_xyz(*coordinates.T)
        bounds = np.searchsorted(leg_indexes, np.arange(len(legs) + 1))
        durations_s = (get_array(legs, "end_time") - get_array(legs, "start_time")) / SECOND_US
        remaining_s = _sum_to_leg_end(_estimate_steps_s(xyz, bounds, durations_s, waits), bounds)
        steps_m = sphere.compute_distance_m(xyz, np.roll(xyz, -1, axis=0))
        steps_m[bounds[1:] - 1] = 0
        remaining_m = _sum_to_leg_end(steps_m, bounds)

        # Keep the first vertex in each equal part of a leg, so that waits and manoeuvres do not crowd the search.
        lengths_m = np.maximum(remaining_m[bounds[:-1]], 1)
        parts = np.ceil(_MAX_SEGMENTS_PER_LEG * (remaining_m / lengths_m[leg_indexes]))
        is_kept = np.diff(parts, prepend=-1) != 0
        is_kept[bounds[:-1]] = True
        self._xyz = xyz[is_kept]
        self._leg_indexes = leg_indexes[is_kept]
        self._remaining_m = remaining_m[is_kept]
        self._remaining_s = remaining_s[is_kept]

        self._starts = np.flatnonzero(np.diff(self._leg_indexes) == 0)  # each segment's first vertex
        vectors = self._xyz[self._starts + 1] - self._xyz[self._starts]
        self._lengths_m = np.maximum(sphere.compute_norm(vectors), 1)
        self._directions = sphere.to_unit_vector(vectors)
        midpoints = self._xyz[self._starts] + vectors / 2
        self._tree = KDTree(np.hstack([midpoints, _DIRECTION_SCALE_M * self._directions]), balanced_tree=False)

    def find_analogues(self, xyz: np.ndarray, direction: np.ndarray) -> Analogues:
        """Return the legs that passed nearest to `xyz`, within 90° of the unit vector `direction`."""
        point = np.append(xyz, _DIRECTION_SCALE_M * direction)
        _, segments = self._tree.query(point, _NEIGHBOUR_COUNT, distance_upper_bound=_OFFSET_LIMITS_M[1])
        segments = segments[segments < self._tree.n]
        starts = self._starts[segments]
        directions = self._directions[segments]
        from_start = xyz - self._xyz[starts]
        along_m = np.clip(np.einsum("ij,ij->i", from_start, directions), 0, self._lengths_m[segments])
        offset_m = sphere.compute_norm(from_start - along_m[:, None] * directions)
        cosines = np.minimum(directions @ direction, 1)

        max_offset_m = np.clip(_MAX_OFFSET_SHARE * self._remaining_m[starts], *_OFFSET_LIMITS_M)
        square_distances_m2 = offset_m**2 + 2 * (1 - cosines) * _DIRECTION_SCALE_M**2
        order = np.argsort(square_distances_m2)
        order = order[((cosines > 0) & (offset_m <= max_offset_m))[order]]
        leg_indexes, first_indexes = np.unique(self._leg_indexes[starts[order]], return_index=True)
        nearest = order[first_indexes]

        starts = starts[nearest]
        lengths_m = self._lengths_m[segments[nearest]]
        steps_s = self._remaining_s[starts] - self._remaining_s[starts + 1]
        return Analogues(
            leg_indexes=leg_indexes,
            offset_m=offset_m[nearest],
            course_error_deg=np.degrees(np.arccos(cosines[nearest])),
            speed_m_s=lengths_m / np.maximum(steps_s, 1),
            remaining_m=np.maximum(self._remaining_m[starts] - along_m[nearest], 0),
            remaining_s=np.maximum(self._remaining_s[starts] - steps_s * along_m[nearest] / lengths_m, 0),
        )
