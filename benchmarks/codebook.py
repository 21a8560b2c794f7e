"""PQk-means on a million points, against the pqkmeans package, at equal iterations."""

from pathlib import Path

import numpy as np
from pqkmeans.clustering import PQKMeans
from pqkmeans.encoder import PQEncoder

from aisnav_spark.patterns.kmeans import ProductQuantiser, fit_pqkmeans
from benchmarks.clustering import HEADER, VECTOR_COUNT, compare_fits
from benchmarks.inputs import SEED, simulate_feature_vectors
from benchmarks.measure import Rows, Timed, time_call

_CODEBOOK_SIZE = 16**4
_ITERATIONS = 3  # the package takes minutes for each
_ENCODER_TRAINING_VECTORS = 50_000


def _fit_with_package(encoder: PQEncoder, pq_codes: np.ndarray) -> np.ndarray:
    """Return the centres as PQ codes."""
    model = PQKMeans(encoder, _CODEBOOK_SIZE, _ITERATIONS)
    model.fit(pq_codes)
    return np.array(model.cluster_centers_)


def generate_rows(directory: Path) -> Rows:
    vectors = simulate_feature_vectors(directory, VECTOR_COUNT)
    yield HEADER
    encoder = PQEncoder(num_subdim=4, Ks=256)
    encoder.fit(vectors[:_ENCODER_TRAINING_VECTORS])
    quantiser = ProductQuantiser(list(encoder.codewords))
    pq_codes = quantiser.encode_points(vectors).astype(np.uint8)
    fit_pqkmeans(pq_codes[:100], quantiser, 4, np.random.default_rng(SEED))  # loads the compiled kernels
    aisnav_fit = time_call(fit_pqkmeans, pq_codes, quantiser, _CODEBOOK_SIZE, np.random.default_rng(SEED), _ITERATIONS)
    peer_s, centre_codes = time_call(_fit_with_package, encoder, pq_codes)
    peer_fit = Timed(seconds=peer_s, result=quantiser.decode_codes(centre_codes))
    label = f"PQk-means, {_CODEBOOK_SIZE:,} codes, {_ITERATIONS} iterations"
    yield compare_fits(label, vectors, aisnav_fit, "pqkmeans", peer_fit)
