"""The time of a feed, which no record with a wrong date can move for the others.

The recent reports are divided into periods at gaps of `RETENTION_S`. Each period has its own current time, and retains
its own state. Records dated a year ahead thus form a period of their own, and so does a feed that resumes after a week.
Reports that are only hours ahead lie in the others' period, and are recognised because earlier times keep arriving.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa

from aisnav_spark.anomalies.clock import estimate_current_time_us
from aisnav_spark.anomalies.fixes import MAX_LOOKBACK_S
from aisnav_spark.core.arrow import get_array, rank_values
from aisnav_spark.core.timestamps import SECOND_US

RETENTION_S = MAX_LOOKBACK_S + 3600
REPORT_SCHEMA = pa.schema({"vessel_id": pa.string(), "time": pa.int64(), "batch_number": pa.int64()})

# A report is recent until this many later micro-batches, and this many reports of later micro-batches, have arrived.
_RECENT_BATCH_COUNT = 3
_RECENT_REPORT_COUNT = 1000
_MIN_CLOCK_ERROR_S = 1200  # above the lateness of a feed, and below the error of any wrong time zone
_MIN_FRONTIER_SHARE = 0.25  # of the latest reports; fewer are only late
_MINUTE_US = 60 * SECOND_US
_HOUR_US = 60 * _MINUTE_US
_HOUR_BITS = 21  # holds the hours from 1970 to 2100


def summarise_reports(positions: pa.Table) -> pa.Table:
    """Reduce `positions` to rows of `REPORT_SCHEMA`. A summary of summaries equals the summary of all their rows."""
    columns = [positions["vessel_id"], get_array(positions, "time"), np.zeros(len(positions), np.int64)]
    return _select_last_reports(pa.table(columns, schema=REPORT_SCHEMA))


def _select_last_reports(reports: pa.Table) -> pa.Table:
    """Keep each vessel's last report in each hour, and the last report of any vessel in each minute, sorted by time."""
    vessel_rank, _ = rank_values(reports["vessel_id"])
    time_us = get_array(reports, "time")
    latest_first = np.lexsort((get_array(reports, "batch_number"), vessel_rank, time_us))[::-1]
    is_kept = np.zeros(len(reports), bool)
    for keys in (vessel_rank << _HOUR_BITS | time_us // _HOUR_US, time_us // _MINUTE_US):
        is_kept[np.unique(keys[latest_first], return_index=True)[1]] = True
    return reports.take(latest_first[is_kept][::-1])


@dataclass(frozen=True)
class FeedClock:
    reports: pa.Table = field(default_factory=REPORT_SCHEMA.empty_table)  # the recent ones, sorted by time

    def add_reports(self, summary: pa.Table) -> FeedClock:
        """Return the clock after a micro-batch, given the results of `summarise_reports` for all its positions."""
        if not len(summary):
            return self
        batch_number = get_array(self.reports, "batch_number").max(initial=0) + 1
        new_reports = summary.set_column(2, "batch_number", pa.repeat(batch_number, len(summary)))
        reports = _select_last_reports(pa.concat_tables([self.reports, new_reports]))
        ages = batch_number - get_array(reports, "batch_number")
        later_report_counts = np.searchsorted(np.sort(ages), ages)
        return FeedClock(reports.filter((ages < _RECENT_BATCH_COUNT) | (later_report_counts < _RECENT_REPORT_COUNT)))

    def mark_retained(self, start_s: np.ndarray, end_s: np.ndarray) -> np.ndarray:
        """Whether each span lies within `RETENTION_S` of a recent report."""
        first_indexes = np.searchsorted(self._report_times_s, start_s - RETENTION_S, "right")
        return np.searchsorted(self._report_times_s, end_s + RETENTION_S) > first_indexes

    def get_current_time_s(self, time_s: np.ndarray) -> np.ndarray:
        """Return the current time of the period of each `time_s`, or the next frontier if that is earlier.

        Before the first period, it is `time_s` itself.
        """
        period_starts_s = self._report_times_s[self._period_bounds[:-1]] - RETENTION_S
        period_indexes = np.searchsorted(period_starts_s, time_s) - 1
        period_time_s = np.where(period_indexes < 0, time_s, np.append(self._period_times_s, np.nan)[period_indexes])
        return np.minimum(period_time_s, self.get_next_frontier_s(time_s))

    def get_next_frontier_s(self, time_s: np.ndarray) -> np.ndarray:
        """Return the first frontier from each `time_s` on, or infinity. Reports beyond one are a fast clock's."""
        return np.append(self._frontiers_s, np.inf)[np.searchsorted(self._frontiers_s, time_s)]

    def list_current_times_s(self) -> np.ndarray:
        return np.concatenate([self._period_times_s, self._frontiers_s])

    @cached_property
    def _period_times_s(self) -> np.ndarray:
        times_us = [estimate_current_time_us(self.reports[start:end]) for start, end in pairwise(self._period_bounds)]
        return np.array(times_us) / SECOND_US

    @cached_property
    def _frontiers_s(self) -> np.ndarray:
        """The end of each large group of the latest reports that arrived after a report with a much later time."""
        batch_numbers = get_array(self.reports, "batch_number")
        latest = np.flatnonzero(batch_numbers > batch_numbers.max(initial=0) - _RECENT_BATCH_COUNT)
        group_ends = np.flatnonzero(np.diff(self._report_times_s[latest], append=np.inf) > _MIN_CLOCK_ERROR_S)
        is_large = np.diff(group_ends, prepend=-1) >= _MIN_FRONTIER_SHARE * len(latest)
        ends = latest[group_ends[is_large]]
        end_times_s = self._report_times_s[ends]
        first_batch_from = np.append(np.minimum.accumulate(batch_numbers[::-1])[::-1], np.inf)  # by report index
        first_later_batch = first_batch_from[np.searchsorted(self._report_times_s, end_times_s + _MIN_CLOCK_ERROR_S)]
        return end_times_s[first_later_batch < batch_numbers[ends]]

    @cached_property
    def _report_times_s(self) -> np.ndarray:
        return get_array(self.reports, "time") / SECOND_US

    @cached_property
    def _period_bounds(self) -> np.ndarray:
        """The index of each period's first report, followed by the report count."""
        is_period_start = np.diff(self._report_times_s, prepend=-np.inf) > RETENTION_S
        return np.append(np.flatnonzero(is_period_start), len(self.reports))
