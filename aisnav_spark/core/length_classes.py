"""The classes of vessel length that statistics are grouped by."""

from itertools import pairwise

import numpy as np

_LOWER_BOUNDS_M = (0, 25, 50, 100, 150, 200, 250, 300)
LENGTH_CLASSES = (
    *(f"{lower_m}-{upper_m} m" for lower_m, upper_m in pairwise(_LOWER_BOUNDS_M)),
    f"{_LOWER_BOUNDS_M[-1]} m or more",
    "unknown",
)


def classify_lengths(length_m: np.ndarray) -> np.ndarray:
    """Return indexes into `LENGTH_CLASSES`. A class includes its lower bound. NaN and 0 are unknown."""
    indexes = np.searchsorted(_LOWER_BOUNDS_M, length_m, side="right") - 1
    return np.where(length_m > 0, indexes, LENGTH_CLASSES.index("unknown"))
