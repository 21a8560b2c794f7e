"""Counts of the distinct labels of the points within a sphere, such as the sails that pass a position."""

import numpy as np
from numba import njit


@njit(cache=True)
def _count_labels_in_ranges(
    xyz: np.ndarray,
    labels: np.ndarray,
    centres: np.ndarray,
    radii_m: np.ndarray,
    ranges: np.ndarray,
    last_sphere_by_label: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add to `counts[i]` the distinct labels within sphere `i`, among rows `ranges[i, 0]` up to `ranges[i, 1]`."""
    for sphere in range(len(centres)):
        for row in range(ranges[sphere, 0], ranges[sphere, 1]):
            if last_sphere_by_label[labels[row]] == sphere:
                continue
            squared_distance_m2 = 0.0
            for axis in range(3):
                squared_distance_m2 += (xyz[row, axis] - centres[sphere, axis]) ** 2
            if squared_distance_m2 <= radii_m[sphere] ** 2:
                last_sphere_by_label[labels[row]] = sphere
                counts[sphere] += 1


class LabelCounter:
    """Points sorted along their widest axis, so that only a range of them can be within a sphere.

    SciPy's k-d tree would return each sphere's points as a Python list, which is slower than scanning that range.

    Args:
        xyz: The points, in metres.
        labels: A non-negative index for each point.
    """

    def __init__(self, xyz: np.ndarray, labels: np.ndarray) -> None:
        self._axis = np.ptp(xyz, axis=0).argmax() if len(xyz) else 0
        order = np.argsort(xyz[:, self._axis])
        self._xyz = xyz[order]
        self._labels = labels[order]

    def count_labels(self, centres: np.ndarray, radii_m: np.ndarray) -> np.ndarray:
        """Return the number of distinct labels within each radius of its centre, inclusive."""
        sorted_m = self._xyz[:, self._axis]
        starts = np.searchsorted(sorted_m, centres[:, self._axis] - radii_m, "left")
        ends = np.searchsorted(sorted_m, centres[:, self._axis] + radii_m, "right")
        last_sphere_by_label = np.full(self._labels.max(initial=0) + 1, -1)
        counts = np.zeros(len(centres), np.int64)
        _count_labels_in_ranges(
            self._xyz,
            self._labels,
            np.ascontiguousarray(centres),
            radii_m,
            np.column_stack([starts, ends]),
            last_sphere_by_label,
            counts,
        )
        return counts
