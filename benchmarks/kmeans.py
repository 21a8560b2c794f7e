"""Exact k-means on a million points, against faiss, at equal iterations."""

from pathlib import Path

import faiss
import numpy as np

from aisnav_spark.patterns.kmeans import fit_kmeans
from benchmarks.clustering import HEADER, VECTOR_COUNT, compare_fits
from benchmarks.inputs import SEED, simulate_feature_vectors
from benchmarks.measure import Rows, time_call

_CODEBOOK_SIZES = (16**4, 24**4)
_ITERATIONS = 10


def _fit_with_faiss(vectors: np.ndarray, codebook_size: int) -> np.ndarray:
    model = faiss.Kmeans(vectors.shape[1], codebook_size, niter=_ITERATIONS, seed=SEED, min_points_per_centroid=1)
    model.train(vectors.astype(np.float32))
    return model.centroids.astype(float)


def generate_rows(directory: Path) -> Rows:
    vectors = simulate_feature_vectors(directory, VECTOR_COUNT)
    fit_kmeans(vectors[:100], 4, np.random.default_rng(SEED))  # loads the compiled kernels
    yield HEADER
    for codebook_size in _CODEBOOK_SIZES:
        aisnav_fit = time_call(fit_kmeans, vectors, codebook_size, np.random.default_rng(SEED), _ITERATIONS)
        peer_fit = time_call(_fit_with_faiss, vectors, codebook_size)
        label = f"k-means, {codebook_size:,} codes, {_ITERATIONS} iterations"
        yield compare_fits(label, vectors, aisnav_fit, "faiss", peer_fit)
