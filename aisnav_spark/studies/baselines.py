"""The methods that the papers compare themselves with, from scikit-learn, SciPy and scikit-image."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.stats import chi2
from skimage.filters import threshold_otsu
from skimage.graph import route_through_array
from skimage.morphology import skeletonize
from sklearn.cluster import DBSCAN
from sklearn.covariance import EmpiricalCovariance
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale

from aisnav_spark.geo import sphere
from aisnav_spark.routes.anchored import Axis


class Clustering(NamedTuple):
    labels: np.ndarray  # each vector's cluster; -1 for noise
    is_plotted: np.ndarray  # whether the patterns paper's figure would show the vector


# From sections 4.3.1 and 4.3.2 of the patterns paper.
DBSCAN_EPS = 0.2
DBSCAN_MIN_SAMPLES = 5
MIN_PLOTTED_CLUSTER_SIZE = 200
MIXTURE_COMPONENT_COUNT = 20
PLOTTED_VECTORS_PER_COMPONENT = 300

_MAHALANOBIS_QUANTILE = 0.975  # the conventional cutoff

# The density method's grids, as the number of square cells along the route. The routes paper's own cells, of 119 to
# 760 m, suit only a route as long as its own.
DENSITY_CELL_COUNTS = (50, 100, 200, 400)
_MAX_GRID_CELLS = 4_000_000
_GRID_MARGIN_CELLS = 4  # the radius of the blur's kernel
_BLUR_SIGMA_CELLS = 1
_SAMPLES_PER_CELL = 3  # along a track, for each length of a cell's side
# The cost of a path through one cell.
_SKELETON_COST = 1
_DENSE_CELL_COST = 10
_SPARSE_CELL_COST = 100


def cluster_with_dbscan(vectors: np.ndarray) -> Clustering:
    """Cluster standardised `vectors`. The members of large clusters are plotted."""
    labels = DBSCAN(eps=DBSCAN_EPS, min_samples=DBSCAN_MIN_SAMPLES).fit_predict(scale(vectors))
    cluster_sizes = np.bincount(labels + 1)[labels + 1]
    return Clustering(labels=labels, is_plotted=(labels >= 0) & (cluster_sizes >= MIN_PLOTTED_CLUSTER_SIZE))


def cluster_with_gaussian_mixture(vectors: np.ndarray, seed: int) -> Clustering:
    """Cluster standardised `vectors`. Each component's most probable members are plotted."""
    standardised = scale(vectors)
    mixture = GaussianMixture(min(MIXTURE_COMPONENT_COUNT, len(vectors)), random_state=seed).fit(standardised)
    probabilities = mixture.predict_proba(standardised)
    labels = probabilities.argmax(axis=1)
    is_plotted = np.zeros(len(vectors), bool)
    for component in np.unique(labels):
        members = np.flatnonzero(labels == component)
        order = np.argsort(-probabilities[members, component], kind="stable")
        is_plotted[members[order[:PLOTTED_VECTORS_PER_COMPONENT]]] = True
    return Clustering(labels=labels, is_plotted=is_plotted)


def flag_mahalanobis_outliers(length_m: np.ndarray, duration_s: np.ndarray) -> np.ndarray:
    """Flag the legs whose squared Mahalanobis distance exceeds the `_MAHALANOBIS_QUANTILE` of chi-squared."""
    features = scale(np.column_stack([length_m, duration_s]))
    squared_distances = EmpiricalCovariance().fit(features).mahalanobis(features)
    return squared_distances > chi2.ppf(_MAHALANOBIS_QUANTILE, df=features.shape[1])


def _sample_curve(curve: np.ndarray, spacing_m: float) -> np.ndarray:
    """Return xyz at every `spacing_m` along `curve`, except inside holes."""
    along_m = sphere.accumulate_distance_m(curve["xyz"])
    sample_along_m = np.arange(0, along_m[-1], spacing_m)
    is_in_hole = curve["follows_hole"][np.searchsorted(along_m, sample_along_m)]
    return sphere.interpolate_line(sample_along_m[~is_in_hole], along_m, curve["xyz"])


def fit_density_centreline(
    curves: Sequence[np.ndarray], endpoints: np.ndarray, cell_size_m: float
) -> np.ndarray | None:
    """Find a centreline by the density method, which the routes paper compares with its median curve.

    Blur the track length in each cell of a grid, threshold it by Otsu's method, and skeletonise the dense area. The
    centreline is the least-cost path between `endpoints`, which follows the skeleton where it can.

    Args:
        curves: The route's legs.
        endpoints: The xyz of the route's start and end.
        cell_size_m: The resolution of the grid.

    Returns:
        The line as xyz, or None if the grid would have more than `_MAX_GRID_CELLS`.
    """
    axis = Axis.from_line(0, endpoints)  # due north
    samples = [_sample_curve(curve, cell_size_m / _SAMPLES_PER_CELL) for curve in curves]
    coordinates = axis.project_points(np.vstack([endpoints, *samples])) / cell_size_m
    grid_origin = np.floor(coordinates.min(axis=0)) - _GRID_MARGIN_CELLS
    cells = (coordinates - grid_origin).astype(int)
    grid_shape = cells.max(axis=0) + 1 + _GRID_MARGIN_CELLS
    if np.prod(grid_shape) > _MAX_GRID_CELLS:
        return None
    start_cell, end_cell = cells[: len(endpoints)]
    sample_cells = cells[len(endpoints) :]

    sample_counts = np.zeros(grid_shape)
    np.add.at(sample_counts, tuple(sample_cells.T), 1)
    density = gaussian_filter(sample_counts, _BLUR_SIGMA_CELLS)
    is_dense = density > threshold_otsu(density)
    costs = np.where(skeletonize(is_dense), _SKELETON_COST, np.where(is_dense, _DENSE_CELL_COST, _SPARSE_CELL_COST))
    path_cells, _ = route_through_array(costs, start_cell, end_cell)
    path_m = (np.array(path_cells) + grid_origin + 0.5) * cell_size_m
    return axis.unproject_points(*path_m.T)
