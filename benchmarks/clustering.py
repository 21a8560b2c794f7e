"""The table that the benchmarks `codebook` and `kmeans` share."""

import numpy as np

from aisnav_spark.patterns.kmeans import find_nearest_centres
from benchmarks.measure import Row, Timed

HEADER = ("Work", "aisnav", "Peer", "Ratio", "RMS error over the peer's")
VECTOR_COUNT = 1_000_000


def _compute_rms_error(vectors: np.ndarray, centres: np.ndarray) -> float:
    residuals = vectors - centres[find_nearest_centres(centres, vectors)]
    return np.sqrt((residuals**2).sum(axis=1).mean())


def compare_fits(
    label: str, vectors: np.ndarray, aisnav_fit: Timed[np.ndarray], peer_name: str, peer_fit: Timed[np.ndarray]
) -> Row:
    """Compare the time and the quantisation error of two fits, whose results are centres for `vectors`."""
    error_ratio = _compute_rms_error(vectors, aisnav_fit.result) / _compute_rms_error(vectors, peer_fit.result)
    return (
        label,
        f"{aisnav_fit.seconds:.1f} s",
        f"{peer_name}: {peer_fit.seconds:.1f} s",
        f"{peer_fit.seconds / aisnav_fit.seconds:.1f} times as fast",
        f"{error_ratio:.3f}",
    )
