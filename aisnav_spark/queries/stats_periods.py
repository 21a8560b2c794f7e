"""The days, weeks or months that statistics are grouped by, and how many days with data each has."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

import numpy as np

from aisnav_spark.core.timestamps import DAY_US, to_day_number, to_midnight, to_us
from aisnav_spark.lake.backend import Condition
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.stages import STAGES
from aisnav_spark.queries.view import LakeView

PERIOD_NAMES = ("day", "week", "month")
_MAX_LISTED_GAP_DAYS = 366  # a stray date would otherwise add decades of rows
_EPOCH_WEEKDAY = 3  # 1970-01-01 was a Thursday
# A daily file that is cut by the time of reception has a few positions from just beyond midnight.
_MAX_STRAY_SHARE = 0.01  # of the positions of an adjacent day
_MAX_STRAY_OFFSET = timedelta(hours=1)  # from midnight


@dataclass(frozen=True, kw_only=True)
class Periods:
    """Days are day numbers, in ascending order."""

    first_days: np.ndarray  # of each period
    data_days: np.ndarray
    data_day_periods: np.ndarray  # for each of `data_days`, its index into `first_days`

    def count_data_days(self) -> np.ndarray:
        return np.bincount(self.data_day_periods, minlength=len(self.first_days))

    def locate_times(self, time_us: np.ndarray) -> np.ndarray:
        """Return the period of each of `time_us`, which must be on `data_days`."""
        return self.data_day_periods[np.searchsorted(self.data_days, time_us // DAY_US)]


def read_periods(view: LakeView, table_name: str, period_name: str | None) -> Periods:
    """A day has data if it has positions of its own, the settings select it, and the table's stage has counted it."""
    lake = view.lake
    pending_days = [stage.read_state(lake).pending_days for stage in STAGES if table_name in stage.tables]
    days = _find_loaded_days(lake).difference(*pending_days)
    data_days = np.array(sorted(map(to_day_number, days)), np.int64)
    selected_days = _select_days(data_days, view.settings.select.start, view.settings.select.end)
    return build_periods(selected_days, view.start_time, view.end_time, period_name)


def _find_loaded_days(lake: Lake) -> set[date]:
    """Return the days with positions, except those that have only a few strays from an adjacent day's file."""
    position_counts = lake.count_rows_by_day("positions")

    def has_only_strays(day: date) -> bool:
        adjacent_count = max(position_counts.get(day + timedelta(offset), 0) for offset in (-1, 1))
        if position_counts[day] > _MAX_STRAY_SHARE * adjacent_count:
            return False
        is_far_from_midnight: list[Condition] = [
            ("day", "==", day),
            ("time", ">=", to_midnight(day) + _MAX_STRAY_OFFSET),
            ("time", "<", to_midnight(day + timedelta(1)) - _MAX_STRAY_OFFSET),
        ]
        return not lake.count_rows("positions", is_far_from_midnight)

    return {day for day in position_counts if not has_only_strays(day)}


def _select_days(days: np.ndarray, start: datetime | None, end: datetime | None) -> np.ndarray:
    """Keep the `days` that overlap the time from `start` to `end`."""
    if start:
        days = days[days >= to_us(start) // DAY_US]
    if end:
        days = days[days * DAY_US < to_us(end)]
    return days


def build_periods(
    data_days: np.ndarray, start: datetime | None, end: datetime | None, period_name: str | None
) -> Periods:
    """List the periods from `start` to `end`, which default to the ends of `data_days`.

    Without a `period_name`, that whole time is one period. A gap of more than `_MAX_LISTED_GAP_DAYS` is not listed.
    """
    data_days = _select_days(data_days, start, end)
    if period_name is None:
        return Periods(first_days=np.zeros(1, np.int64), data_days=data_days, data_day_periods=np.zeros_like(data_days))
    bound_days = [(to_us(time) + offset_us) // DAY_US for time, offset_us in ((start, 0), (end, -1)) if time]
    known_days = np.union1d(data_days, np.array(bound_days, np.int64))
    is_listed = np.diff(known_days) <= _MAX_LISTED_GAP_DAYS
    gaps = map(np.arange, known_days[:-1][is_listed], known_days[1:][is_listed], strict=True)
    first_days = np.unique(_find_first_days(np.concatenate([known_days, *gaps]), period_name))
    data_day_periods = np.searchsorted(first_days, data_days, side="right") - 1
    return Periods(first_days=first_days, data_days=data_days, data_day_periods=data_day_periods)


def _find_first_days(days: np.ndarray, period_name: str) -> np.ndarray:
    """Return the first day of each day's period. A week starts on Monday."""
    if period_name == "week":
        return days - (days + _EPOCH_WEEKDAY) % 7
    if period_name == "month":
        return days.astype("datetime64[D]").astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
    return days
