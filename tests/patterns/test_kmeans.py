import numpy as np
import pytest
from scipy.spatial.distance import cdist

from aisnav_spark.patterns.kmeans import ProductQuantiser, fit_kmeans, fit_pqkmeans


def run_reference_pqkmeans(codes, codewords, centre_codes, iterations):
    """Matsui et al.'s equations: assign by the symmetric distance, and vote for the best codeword of each subspace."""
    distance_tables = [cdist(subcodebook, subcodebook, "sqeuclidean") for subcodebook in codewords]
    for _ in range(iterations):
        distances = sum(
            table[np.ix_(codes[:, subspace], centre_codes[:, subspace])]
            for subspace, table in enumerate(distance_tables)
        )
        labels = distances.argmin(axis=1)
        for label in np.unique(labels):
            for subspace, table in enumerate(distance_tables):
                centre_codes[label, subspace] = table[codes[labels == label, subspace]].sum(axis=0).argmin()
    return centre_codes


@pytest.mark.parametrize("seed", range(3))
def test_pqkmeans_equals_the_reference_implementation(seed):
    rng = np.random.default_rng(seed)
    quantiser = ProductQuantiser([rng.normal(size=(30, column_count)) for column_count in (2, 1, 1)])
    codes = quantiser.encode_points(rng.normal(size=(3000, 4)))
    initial_centres = fit_pqkmeans(codes, quantiser, 25, np.random.default_rng(seed), iterations=0)
    final_centres = fit_pqkmeans(codes, quantiser, 25, np.random.default_rng(seed), iterations=5)
    expected = run_reference_pqkmeans(codes, quantiser.codewords, quantiser.encode_points(initial_centres), 5)
    assert np.array_equal(quantiser.encode_points(final_centres), expected)


def test_kmeans_returns_no_more_centres_than_distinct_points():
    points = np.repeat([[0.0, 0], [5, 5]], 10, axis=0)
    assert sorted(fit_kmeans(points, 8, np.random.default_rng(0)).tolist()) == [[0, 0], [5, 5]]
