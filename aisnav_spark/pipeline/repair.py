"""The time windows of each vessel's history that changed days can affect.

Each run of consecutive changed days gives a vessel one window, so the days between two runs are not read. The
functions here are pure. `pipeline.repair_scopes` applies them to a lake.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.timestamps import DAY_US, to_day_number

# The bounds of a window that has no limit.
MIN_TIME_US = to_day_number(date.min) * DAY_US
MAX_TIME_US = to_day_number(date.max) * DAY_US
_DAY_KEY_STRIDE = 2**23  # exceeds twice the number of days from `date.min` to `date.max`
_NO_WINDOW = -1


@dataclass(frozen=True, kw_only=True)
class TimeRange:
    start_us: int
    end_us: int  # exclusive


def find_day_runs(days: Iterable[date], margin_days: int = 0) -> list[TimeRange]:
    """Return the runs of consecutive days that lie within `margin_days` of `days`, in order."""
    offsets = range(-margin_days, margin_days + 1)
    day_numbers = {to_day_number(day) + offset for day in days for offset in offsets}
    first_days = sorted(day for day in day_numbers if day - 1 not in day_numbers)
    last_days = sorted(day for day in day_numbers if day + 1 not in day_numbers)
    return [
        TimeRange(start_us=first_day * DAY_US, end_us=(last_day + 1) * DAY_US)
        for first_day, last_day in zip(first_days, last_days, strict=True)
    ]


def mask_days(rows: pa.Table, time_column: str, days: Collection[date]) -> np.ndarray:
    """Return whether each row's `time_column` is on one of `days`."""
    return np.isin(get_array(rows, time_column) // DAY_US, [to_day_number(day) for day in days])


def build_windows(
    vessel_ids: pa.Array | pa.ChunkedArray,
    *,
    since_us: np.ndarray | int,
    until_us: np.ndarray | int,
    last_end_us: np.ndarray | int,
    margin_days: int,
) -> pd.DataFrame:
    """Return one window for each of `vessel_ids`, as `RepairScope.from_windows` takes them.

    Args:
        since_us: The rows that start from this time are replaced.
        until_us: The rows that start from this time are kept.
        last_end_us: No replaced row ends after this time.
        margin_days: The days of context that a kernel needs before `since_us` and after `last_end_us`.
    """
    return pd.DataFrame(
        {
            "vessel_id": vessel_ids.to_pandas(),
            "since_us": since_us,
            "until_us": until_us,
            "first_day": since_us // DAY_US - margin_days,
            "last_day": last_end_us // DAY_US + margin_days,
        }
    )


def build_span_windows(spans: pa.Table, margin_days: int) -> pd.DataFrame:
    """Return a window from the `start_time` to the `end_time` of each of `spans`, which replaces only that span."""
    start_us = get_array(spans, "start_time")
    return build_windows(
        spans["vessel_id"],
        since_us=start_us,
        until_us=start_us + 1,
        last_end_us=get_array(spans, "end_time"),
        margin_days=margin_days,
    )


@dataclass(frozen=True, kw_only=True)
class RepairScope:
    """Windows, sorted by vessel and time. Those of one vessel share no day. Each array has one entry for each."""

    vessel_ids: pa.Array  # distinct
    vessel_index: np.ndarray  # into `vessel_ids`
    since_us: np.ndarray  # the rows that start in [since_us, until_us) are replaced
    until_us: np.ndarray
    first_day: np.ndarray  # the number of the first day to read
    last_day: np.ndarray  # inclusive

    @classmethod
    def from_windows(cls, *frames: pd.DataFrame) -> RepairScope:
        """Merge the windows of one vessel that share a day."""
        windows = pd.concat(frames).sort_values(["vessel_id", "first_day"], ignore_index=True)
        windows["vessel_index"], vessel_ids = pd.factorize(windows["vessel_id"])
        by_vessel = windows["vessel_index"]
        previous_last_day = windows["last_day"].groupby(by_vessel).cummax().groupby(by_vessel).shift()
        is_continuation = windows["first_day"] <= previous_last_day
        merged = windows.groupby((~is_continuation).cumsum()).agg(
            {"vessel_index": "first", "since_us": "min", "until_us": "max", "first_day": "min", "last_day": "max"}
        )
        arrays = {name: merged[name].to_numpy(np.int64) for name in merged.columns}
        return cls(vessel_ids=pa.array(list(vessel_ids), pa.string()), **arrays)

    def mask_inputs(self, rows: pa.Table, time_column: str = "start_time") -> np.ndarray:
        """Return whether the repair must read each of `rows`."""
        return self._find_windows(rows, time_column) != _NO_WINDOW

    def filter_inputs(self, rows: pa.Table) -> pa.Table:
        return rows.filter(self.mask_inputs(rows))

    def split_inputs(self, rows: pa.Table) -> list[pa.Table]:
        """Split into tables with at most one window of each vessel, so that no kernel joins two across unread days."""
        windows = self._find_windows(rows, "start_time")
        ranks = windows - np.searchsorted(self.vessel_index, self.vessel_index[windows])
        return [rows.filter(ranks == rank) for rank in np.unique(ranks)] if ranks.any() else [rows]

    def filter_rows(self, rows: pa.Table, time_column: str = "start_time") -> pa.Table:
        """Keep the stored rows that the repair replaces, or the new rows that replace them."""
        windows = self._find_windows(rows, time_column)
        indexes = np.flatnonzero(windows != _NO_WINDOW)
        time_us = get_array(rows, time_column)[indexes]
        is_replaced = (time_us >= self.since_us[windows[indexes]]) & (time_us < self.until_us[windows[indexes]])
        return rows.take(indexes[is_replaced])

    @cached_property
    def _start_keys(self) -> np.ndarray:
        return self.vessel_index * _DAY_KEY_STRIDE + self.first_day

    def _find_windows(self, rows: pa.Table, time_column: str) -> np.ndarray:
        """Return the index of the window that holds each row's vessel and day, or `_NO_WINDOW`."""
        if not len(self.vessel_ids):
            return np.full(len(rows), _NO_WINDOW)
        vessel_index = pc.index_in(rows["vessel_id"], self.vessel_ids).fill_null(-1).to_numpy().astype(np.int64)
        day = get_array(rows, time_column) // DAY_US
        windows = np.searchsorted(self._start_keys, vessel_index * _DAY_KEY_STRIDE + day, side="right") - 1
        is_inside = (windows >= 0) & (self.vessel_index[windows] == vessel_index) & (day <= self.last_day[windows])
        return np.where(is_inside, windows, _NO_WINDOW)
