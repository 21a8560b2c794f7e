"""The trip that a pattern's own sails make through it, and the share of them that make it."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from aisnav_spark.geo import sphere

# A sail passes an end of a trip if it comes within the greater of these.
_MIN_TOLERANCE_M = 1000
_TOLERANCE_SHARE = 0.2  # of the distance between the ends
_MAX_COMPARED_SAILS = 32  # every pair is compared
_MIN_FINAL_DISTANCE_SHARE = 0.8  # of the greatest distance from its start; a path that ends nearer has turned back


class Trip(NamedTuple):
    start_xyz: np.ndarray
    end_xyz: np.ndarray
    share: float  # of the sails, which pass the start and then the end
    reverse_share: float  # which pass the end and then the start


def _compute_tolerances_m(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    return np.maximum(_TOLERANCE_SHARE * sphere.compute_norm(ends - starts), _MIN_TOLERANCE_M)


def _compute_passing_shares(paths: list[np.ndarray], starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return the share of `paths` that pass each of `starts` and later its end, having moved towards it."""
    xyz = np.vstack(paths)
    path_offsets = np.cumsum([0, *map(len, paths[:-1])])
    start_distances_m = cdist(xyz, starts)
    end_distances_m = cdist(xyz, ends)
    tolerances_m = _compute_tolerances_m(starts, ends)
    is_near_start = start_distances_m < np.minimum(tolerances_m, end_distances_m)
    is_near_end = end_distances_m < np.minimum(tolerances_m, start_distances_m)
    indexes = np.arange(len(xyz), dtype=np.int32)[:, None]
    first_near_start = np.minimum.reduceat(np.where(is_near_start, indexes, len(xyz)), path_offsets)
    last_near_end = np.maximum.reduceat(np.where(is_near_end, indexes, -1), path_offsets)
    return (first_near_start < last_near_end).mean(axis=0)


def _find_passage_ends(path: np.ndarray) -> np.ndarray:
    """Return the first and last point of `path`. If it turns back, its furthest point is the end."""
    distances_m = sphere.compute_norm(path - path[0])
    does_return = distances_m[-1] < _MIN_FINAL_DISTANCE_SHARE * distances_m.max()
    return path[[0, int(distances_m.argmax()) if does_return else -1]]


def find_main_trip(paths: list[np.ndarray], masks: list[np.ndarray]) -> Trip:
    """Find the trip that accounts for the most distance: its length times the share of sails that make it.

    Each sail proposes the ends of its part in the pattern. The best proposal tends to be longer than is typical, so
    the result is the medoid of the proposals that agree with it.

    Args:
        paths: The xyz along each of the pattern's sails, in an order that is unrelated to where they go.
        masks: Which points of each path are in the pattern. Each has at least one.
    """
    compared_paths = paths[:_MAX_COMPARED_SAILS]
    proposals = np.array([_find_passage_ends(path[mask]) for path, mask in zip(compared_paths, masks, strict=False)])
    starts = proposals[:, 0]
    ends = proposals[:, 1]
    passing_shares = _compute_passing_shares(compared_paths, starts, ends)
    best_index = np.argmax(passing_shares * sphere.compute_norm(ends - starts))
    differences_m = np.maximum(cdist(starts, starts), cdist(ends, ends))
    agreeing = np.flatnonzero(differences_m[best_index] < _compute_tolerances_m(starts, ends)[best_index])
    medoid_index = agreeing[differences_m[np.ix_(agreeing, agreeing)].sum(axis=1).argmin()]
    trip_ends = proposals[medoid_index]
    share, reverse_share = _compute_passing_shares(paths, trip_ends, trip_ends[::-1]).tolist()
    return Trip(start_xyz=trip_ends[0], end_xyz=trip_ends[1], share=share, reverse_share=reverse_share)
