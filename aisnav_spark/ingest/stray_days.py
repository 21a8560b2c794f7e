"""Finding the dates in a file that come of a wrong clock, such as 1970, 1980 or 2099."""

from collections.abc import Mapping

import numpy as np

_MIN_GAP_DAYS = 180  # catches a wrong year, and keeps a vessel that is heard again a few months later
_MAX_STRAY_SHARE = 0.01  # of the file's rows, in one period
_MAX_LONE_ROW_COUNT = 2  # a period this small may be stray in a file of any size


def find_stray_days(row_counts_by_day: Mapping[int, int]) -> frozenset[int]:
    """Return the day numbers that have few of a file's rows, and lie far outside the period of the rest.

    The days are divided into periods at gaps of `_MIN_GAP_DAYS`. The periods that are not small make up the file's
    period, if they hold most of the rows. A day is stray if it lies further from that period than its length.
    """
    if not row_counts_by_day:
        return frozenset()
    days, row_counts = np.array(sorted(row_counts_by_day.items())).T
    period_index = np.cumsum(np.diff(days, prepend=days[0]) > _MIN_GAP_DAYS)
    period_row_counts = np.bincount(period_index, row_counts)
    max_stray_count = max(_MAX_STRAY_SHARE * row_counts.sum(), _MAX_LONE_ROW_COUNT)
    is_in_bulk = period_row_counts[period_index] > max_stray_count
    if row_counts[is_in_bulk].sum() <= row_counts[~is_in_bulk].sum():
        return frozenset()
    first_day, last_day = days[is_in_bulk][[0, -1]]
    distance_days = np.maximum(first_day - days, days - last_day)
    return frozenset(days[distance_days > last_day - first_day].tolist())
