"""Counts of the values that support each reading of a file. They are additive, so splits can be summed."""

from collections import Counter

import numpy as np

MAX_OUTLIER_SHARE = 0.01  # contrary values up to this share are treated as bad rows


def count_true_values(**masks: np.ndarray) -> Counter[str]:
    return Counter({name: int(np.count_nonzero(mask)) for name, mask in masks.items()})


def exceeds_share(count: int, reference_count: int, share: float = MAX_OUTLIER_SHARE) -> bool:
    return count > share * reference_count
