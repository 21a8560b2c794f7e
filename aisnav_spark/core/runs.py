"""Runs of equal values in sorted arrays."""

import numpy as np


def mark_run_starts(*keys: np.ndarray) -> np.ndarray:
    """Flag the first row, and each row that differs from the previous one in any of `keys`."""
    is_start = np.zeros(len(keys[0]), bool)
    is_start[:1] = True
    for key in keys:
        is_start[1:] |= key[1:] != key[:-1]
    return is_start
