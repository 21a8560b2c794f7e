"""The current time of a lake or a stream, as the bulk of its vessels report it.

The functions take fixes with `vessel_id`, and `time` as a timestamp or in microseconds. There must be at least one.
"""

import math

import numpy as np
import pyarrow as pa

from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.timestamps import SECOND_US

_MAX_FAST_CLOCK_SHARE = 0.05  # of the vessels; a receiver with a wrong clock affects all that it hears
_MAX_JITTER_US = 120 * SECOND_US  # last fixes this near each other are simultaneous
_MAX_REPORT_INTERVAL_US = 400 * SECOND_US  # class B reports every 3 minutes when slow, and one report may be lost
_MIN_MAJORITY_RATIO = 2  # of the vessels that end together to those that outlast them


def find_bulk_end_us(fixes: pa.Table) -> int:
    """Return the last fix's time without the latest `_MAX_FAST_CLOCK_SHARE` of the vessels. Later fixes are suspect."""
    last_times_us = _sort_last_times_us(fixes)
    return int(last_times_us[-1 - _count_suspects(last_times_us)])


def estimate_current_time_us(fixes: pa.Table) -> int:
    """Return the time of the last fix that is not a fast clock's. Where all clocks agree, that is the last fix.

    A suspect fix is a fast clock's if no report interval connects it to an earlier fix, or if its vessel outlasts a
    majority whose fixes end together. Before `find_bulk_end_us`, `fixes` need only have each vessel's last.
    """
    time_us = get_array(fixes, "time")
    bulk_end_us = find_bulk_end_us(fixes)
    suspect_times_us = np.unique(time_us[time_us > bulk_end_us])
    is_isolated = np.diff(suspect_times_us, prepend=bulk_end_us) > _MAX_REPORT_INTERVAL_US
    last_times_us = _sort_last_times_us(fixes.filter(~np.isin(time_us, suspect_times_us[is_isolated])))

    later_counts = np.arange(_count_suspects(last_times_us), 0, -1)
    candidates_us = last_times_us[-1 - later_counts]
    is_before_gap = last_times_us[-later_counts] - candidates_us > _MAX_JITTER_US
    ending_counts = len(last_times_us) - later_counts - np.searchsorted(last_times_us, candidates_us - _MAX_JITTER_US)
    has_majority = ending_counts >= _MIN_MAJORITY_RATIO * later_counts
    return int(candidates_us[is_before_gap & has_majority].min(initial=last_times_us[-1]))


def _sort_last_times_us(fixes: pa.Table) -> np.ndarray:
    return np.sort(get_array(fixes.group_by("vessel_id").aggregate([("time", "max")]), "time_max"))


def _count_suspects(last_times_us: np.ndarray) -> int:
    return min(math.ceil(_MAX_FAST_CLOCK_SHARE * len(last_times_us)), len(last_times_us) - 1)
