"""Spatial clustering of Cartesian points. Binning the points first makes the cost independent of their density."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from aisnav_spark.core.runs import mark_run_starts
from aisnav_spark.geo import sphere


class GridCells(NamedTuple):
    """The occupied cells of a cubic grid."""

    xyz: np.ndarray  # the mean of each cell's points
    point_counts: np.ndarray
    cell_of_point: np.ndarray  # for each input point, the index of its cell


def compute_cell_keys(xyz: np.ndarray, cell_size_m: float) -> np.ndarray:
    """Return one integer for each point's cell of a cubic grid, since integers are faster to sort than rows."""
    grid_radius = int(sphere.EARTH_RADIUS_M / cell_size_m) + 2  # in cells, with a margin for rounding
    cell_coordinates = np.floor(xyz / cell_size_m).astype(np.int64) + grid_radius
    return np.ravel_multi_index(tuple(cell_coordinates.T), [2 * grid_radius] * 3)


def bin_points(xyz: np.ndarray, cell_size_m: float) -> GridCells:
    cell_keys = compute_cell_keys(xyz, cell_size_m)
    _, cell_of_point, point_counts = np.unique(cell_keys, return_inverse=True, return_counts=True)
    sums = np.stack([np.bincount(cell_of_point, coordinates) for coordinates in xyz.T], axis=1)
    return GridCells(xyz=sums / point_counts[:, None], point_counts=point_counts, cell_of_point=cell_of_point)


def find_first_entries(xyz: np.ndarray, track_ids: np.ndarray, cell_size_m: float) -> np.ndarray:
    """Return the index of each track's first point in each cell. A track's points must be consecutive."""
    cell_keys = compute_cell_keys(xyz, cell_size_m)
    entries = np.flatnonzero(mark_run_starts(track_ids, cell_keys))
    entries = entries[np.lexsort((cell_keys[entries], track_ids[entries]))]
    return entries[mark_run_starts(track_ids[entries], cell_keys[entries])]


def count_points_within(cells: GridCells, centres: np.ndarray, radius_m: float) -> np.ndarray:
    """For each of `centres`, sum the point counts of the cells within `radius_m`."""
    pairs = KDTree(centres).sparse_distance_matrix(KDTree(cells.xyz), radius_m, output_type="ndarray")
    return np.bincount(pairs["i"], cells.point_counts[pairs["j"]], len(centres))


def find_peaks(xyz: np.ndarray, density: np.ndarray, min_separation_m: float) -> np.ndarray:
    """Non-maximum suppression: return the indexes of the points with no denser peak within `min_separation_m`."""
    tree = KDTree(xyz)
    is_suppressed = np.zeros(len(xyz), bool)
    peak_indexes = []
    for index in np.argsort(-density, kind="stable"):
        if not is_suppressed[index]:
            peak_indexes.append(index)
            is_suppressed[tree.query_ball_point(xyz[index], min_separation_m)] = True
    return np.array(peak_indexes, np.int64)


def cluster_by_linkage(xyz: np.ndarray, max_link_m: float, is_linkable: np.ndarray) -> np.ndarray:
    """Single-linkage clustering: return a label for each point. A point that is not linkable is its own cluster."""
    pairs = KDTree(xyz).query_pairs(max_link_m, output_type="ndarray")
    links = pairs[is_linkable[pairs].all(axis=1)]
    adjacency = coo_array((np.ones(len(links)), tuple(links.T)), (len(xyz), len(xyz)))
    _, labels = connected_components(adjacency, directed=False)
    return labels


def cluster_within_diameter(xyz: np.ndarray, max_link_m: float, max_diameter_m: float) -> np.ndarray:
    """Label the points by single linkage, and divide each cluster by complete linkage into parts of bounded size."""
    labels = np.zeros(len(xyz), np.int64)
    label_count = 0
    for indexes in group_indexes(cluster_by_linkage(xyz, max_link_m, np.ones(len(xyz), bool))):
        parts = np.zeros(1, np.int64)
        if len(indexes) > 1:
            parts = fcluster(linkage(xyz[indexes], "complete"), max_diameter_m, "distance") - 1
        labels[indexes] = label_count + parts
        label_count += int(parts.max()) + 1
    return labels


def group_indexes(labels: np.ndarray, min_group_count: int = 0) -> list[np.ndarray]:
    """Return the indexes of each label, from label 0 up. Indexes with label -1 are in no group."""
    order = np.argsort(labels, kind="stable")
    group_ends = np.cumsum(np.bincount(labels + 1, minlength=min_group_count + 1))
    _unlabelled, *groups = np.split(order, group_ends[:-1])
    return groups


def compute_median_point(xyz: np.ndarray) -> np.ndarray:
    return sphere.project_to_surface(np.median(xyz, axis=0))


def find_central_point(xyz: np.ndarray) -> np.ndarray:
    """Return the input point nearest the median point. Unlike the median, it is sure to be in the water."""
    return xyz[np.argmin(sphere.compute_norm(xyz - compute_median_point(xyz)))]
