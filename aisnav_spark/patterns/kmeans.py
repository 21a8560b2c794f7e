"""k-means and PQk-means, both exact, on a k-d tree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from aisnav_spark.geo.sphere import compute_norm
from aisnav_spark.patterns.kd_tree import PointPackets, compute_spatial_order

_DEFAULT_ITERATIONS = 10
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ divided by the golden ratio


def find_nearest_centres(centres: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the index of each point's nearest centre. Unlike `PointPackets`, this suits points in any order."""
    _, indexes = KDTree(centres, balanced_tree=False).query(points, workers=-1)
    return indexes


def _find_nearest_codewords(codewords: np.ndarray, points: np.ndarray) -> np.ndarray:
    if codewords.shape[1] > 1:
        return find_nearest_centres(codewords, points)
    order = np.argsort(codewords[:, 0])
    midpoints = (codewords[order[1:], 0] + codewords[order[:-1], 0]) / 2
    return order[np.searchsorted(midpoints, points[:, 0])]


@dataclass(frozen=True)
class ProductQuantiser:
    """Encodes a point as a PQ code: the index of the nearest codeword in each subspace of consecutive columns."""

    codewords: Sequence[np.ndarray]  # a sub-codebook (codewords × columns) for each subspace

    def encode_points(self, points: np.ndarray) -> np.ndarray:
        subspace_ends = np.cumsum([subcodebook.shape[1] for subcodebook in self.codewords])
        subvectors = np.split(points, subspace_ends[:-1], axis=1)
        return np.stack(list(map(_find_nearest_codewords, self.codewords, subvectors, strict=True)), axis=1)

    def decode_codes(self, codes: np.ndarray) -> np.ndarray:
        return np.hstack([subcodebook[indexes] for subcodebook, indexes in zip(self.codewords, codes.T, strict=True)])

    def quantise_points(self, points: np.ndarray) -> np.ndarray:
        return self.decode_codes(self.encode_points(points))


def _count_distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct rows, and the number of times that each occurs."""
    hashes = np.zeros(len(rows), np.uint64)  # one column sorts many times faster than several
    for column in rows.T:
        hashes = (hashes ^ column.astype(float).view(np.uint64)) * _HASH_MULTIPLIER
        hashes ^= hashes >> np.uint64(32)
    _, first_indexes, counts = np.unique(hashes, return_index=True, return_counts=True)
    return rows[first_indexes], counts.astype(float)


def _choose_initial_centres(
    points: np.ndarray, weights: np.ndarray, centre_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Select up to `centre_count` of `points`, which are in spatial order, by systematic sampling.

    A point's probability is proportional to √(weight * √gap), where gap is its distance from the previous point.
    Equal steps spread the centres better than independent draws, and the roots leave some for areas of low traffic.
    Where several steps select the same point, random points make up the number.
    """
    gaps = compute_norm(np.diff(points, axis=0, prepend=points[-1:]))
    cumulative_mass = np.cumsum(np.sqrt(weights * np.sqrt(gaps)))
    sort_keys = rng.random(len(points))
    steps = (np.arange(centre_count) + rng.random()) * cumulative_mass[-1] / centre_count
    sort_keys[np.searchsorted(cumulative_mass, steps)] = -1  # ahead of every random key
    indexes = np.argpartition(sort_keys, min(centre_count, len(points)) - 1)[:centre_count]
    return points[np.sort(indexes)]


def _run_lloyd(
    points: np.ndarray,
    weights: np.ndarray,
    centre_count: int,
    rng: np.random.Generator,
    iterations: int,
    constrain_centres: Callable[[np.ndarray], np.ndarray] | None = None,
) -> np.ndarray:
    """Lloyd's algorithm: assign each point to its nearest centre, and move each centre to its points' weighted mean.

    A centre without points does not move. `constrain_centres` maps the means to the next centres.
    """
    order = compute_spatial_order(points)
    points = points[order]
    weights = weights[order]
    centres = _choose_initial_centres(points, weights, centre_count, rng)
    packets = PointPackets(points)
    weighted_columns = points.T.copy() * weights
    for _ in range(iterations):
        labels = packets.find_nearest_centres(centres)
        cluster_weights = np.bincount(labels, weights, len(centres))[:, None]
        cluster_sums = np.stack([np.bincount(labels, column, len(centres)) for column in weighted_columns], axis=1)
        means = np.divide(cluster_sums, cluster_weights, out=centres.copy(), where=cluster_weights > 0)
        centres = constrain_centres(means) if constrain_centres else means
    return centres


def fit_kmeans(
    points: np.ndarray, centre_count: int, rng: np.random.Generator, iterations: int = _DEFAULT_ITERATIONS
) -> np.ndarray:
    """Return `centre_count` centres by Lloyd's algorithm, or one for each distinct point if those are fewer."""
    distinct_points, weights = _count_distinct_rows(points)
    return _run_lloyd(distinct_points, weights, centre_count, rng, iterations)


def fit_pqkmeans(
    codes: np.ndarray,
    quantiser: ProductQuantiser,
    centre_count: int,
    rng: np.random.Generator,
    iterations: int = _DEFAULT_ITERATIONS,
) -> np.ndarray:
    """Cluster PQ codes by PQk-means (Matsui et al., 2017; eq. 3.1 to 3.3 of the paper).

    PQk-means assigns a code to the centre, itself a PQ code, with the least symmetric distance over the subspaces m:

        d(a, b)² = Σ_m ‖codewords[m][a[m]] - codewords[m][b[m]]‖²

    That is the Euclidean distance between the decoded codes. A cluster's sum of d² is least for the centre that has, in
    each subspace, the codeword nearest to the mean. So PQk-means equals Lloyd's algorithm on the distinct decoded
    codes, weighted by their counts, with each mean quantised.

    Args:
        codes: The result of `quantiser.encode_points` (points × subspaces).
        quantiser: The sub-codebooks.
        centre_count: The number of centres, unless there are fewer distinct codes.
        rng: Selects the initial centres.
        iterations: The number of assignment and update steps. There is no test of convergence.

    Returns:
        The decoded centres (centres × columns).
    """
    distinct_codes, weights = _count_distinct_rows(codes)
    points = quantiser.decode_codes(distinct_codes)
    return _run_lloyd(points, weights, centre_count, rng, iterations, quantiser.quantise_points)
