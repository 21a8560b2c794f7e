"""One day's steps between consecutive fixes, in the form that the zones' kernels take."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from math import ceil

import numpy as np
import pyarrow as pa

from aisnav_spark.config import Sails
from aisnav_spark.core.arrow import get_array, rank_values
from aisnav_spark.core.timestamps import DAY_US, SECOND_US
from aisnav_spark.ports.events import mask_possible_silent_halts
from aisnav_spark.sails.points import MOVING
from aisnav_spark.sails.track import TrackBatch, iter_track_batches, sort_fragments

# A vessel that is next heard near where it stopped has stayed there, if it was silent no longer than this.
_MAX_MOORED_SILENCE_S = 86_400


@dataclass(frozen=True, kw_only=True)
class Steps:
    """Steps between consecutive fixes. Where no line joins two fixes, a step starts and ends at the same fix."""

    vessel_ids: pa.Array  # one for each step, as are all the arrays
    start: np.ndarray  # (lon, lat)
    end: np.ndarray
    start_us: np.ndarray
    end_us: np.ndarray
    start_speed_kn: np.ndarray
    end_speed_kn: np.ndarray
    is_start_moving: np.ndarray
    is_under_way: np.ndarray  # at either end
    is_continued: np.ndarray  # the next step starts at this one's end

    def select_steps(self, is_selected: np.ndarray) -> Steps:
        is_continued = self.is_continued & np.append(is_selected[1:], False)
        indexes = np.flatnonzero(is_selected)
        arrays = vars(self) | {"is_continued": is_continued}
        return Steps(
            **{
                name: values.take(indexes) if name == "vessel_ids" else values[indexes]
                for name, values in arrays.items()
            }
        )


def count_lookahead_days(settings: Sails) -> int:
    """Return the number of days after its start within which a step ends."""
    return ceil(max(settings.max_gap_s, _MAX_MOORED_SILENCE_S) * SECOND_US / DAY_US)


def extend_days(days: Collection[date], day_count: int) -> set[date]:
    """Add the `day_count` days after each of `days`, or before it if that is negative."""
    offsets = range(min(day_count, 0), max(day_count, 0) + 1)
    return {day + timedelta(offset) for day in days for offset in offsets}


def iter_daily_steps(fragments: pa.Table, day_numbers: Collection[int], settings: Sails) -> Iterator[tuple[int, Steps]]:
    """Yield the steps that start on each of `day_numbers`, in batches.

    A day's tracks are assembled from that day and its lookahead alone, so no other day can change them.

    Args:
        fragments: Of whole vessels, on those days and the `count_lookahead_days` after them.
    """
    fragments = sort_fragments(fragments)
    days = get_array(fragments, "start_time") // DAY_US
    vessel_indexes, _ = rank_values(fragments["vessel_id"])
    track_keys = np.column_stack([days, vessel_indexes, get_array(fragments, "day_track")])
    first_rows = np.unique(track_keys, axis=0, return_index=True)[1]  # of each track on each day, in order of day
    first_row_days = days[first_rows]
    rows_by_day = np.argsort(days, kind="stable")
    sorted_days = days[rows_by_day]
    for day in np.intersect1d(days, list(day_numbers)).tolist():
        day_rows = rows_by_day[slice(*np.searchsorted(sorted_days, [day, day + 1]))]
        lookahead_days = [day + 1, day + 1 + count_lookahead_days(settings)]
        lookahead_rows = first_rows[slice(*np.searchsorted(first_row_days, lookahead_days))]
        for tracks in iter_track_batches(fragments.take(np.union1d(day_rows, lookahead_rows)), settings):
            if len(fixes := np.flatnonzero(tracks.points["time_us"] // DAY_US == day)):
                yield day, _build_steps(tracks, fixes, settings.max_gap_s)


def _build_steps(tracks: TrackBatch, fixes: np.ndarray, max_gap_s: float) -> Steps:
    """Build the steps that start at the indexes `fixes`."""
    speed_kn = tracks.points["speed_kn"].astype(float)
    is_within_max_gap = tracks.step_s <= max_gap_s
    is_stopped = mask_possible_silent_halts(tracks, np.nan_to_num(speed_kn))
    is_moored_silence = is_stopped & (tracks.step_s <= _MAX_MOORED_SILENCE_S)
    is_joined = np.append((is_within_max_gap | is_moored_silence) & ~tracks.is_jump, False)[fixes]
    next_fixes = fixes + is_joined
    coordinates = np.column_stack([tracks.points["lon"], tracks.points["lat"]])
    time_us = tracks.points["time_us"]
    is_moving = tracks.state == MOVING
    return Steps(
        vessel_ids=pa.array(tracks.vessel_ids).take(tracks.find_track_indexes(fixes)),
        start=coordinates.take(fixes, axis=0),
        end=coordinates.take(next_fixes, axis=0),
        start_us=time_us[fixes],
        end_us=time_us[next_fixes],
        start_speed_kn=speed_kn[fixes],
        end_speed_kn=speed_kn[next_fixes],
        is_start_moving=is_moving[fixes],
        is_under_way=is_moving[fixes] | is_moving[next_fixes],
        is_continued=is_joined & (next_fixes == np.append(fixes[1:], -1)),
    )
