"""Vessel-hours and transits by grid cell, by EMODnet's method.

Each step between two fixes shares its duration among the cells that it crosses, in proportion to its length in each.
A hole under way counts for nothing, and a stationary vessel counts across silences of up to `sails.max_gap_s`.
A transit is an entry into a cell under way, so a moored vessel's jitter across a boundary adds none.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numba import njit

from aisnav_spark.config import Sails
from aisnav_spark.core.arrow import build_table
from aisnav_spark.core.timestamps import DAY_US, HOUR_US, SECOND_US
from aisnav_spark.lake.schemas import DENSITY
from aisnav_spark.sails.points import STILL
from aisnav_spark.sails.track import TrackBatch, iter_track_batches, sort_fragments
from aisnav_spark.traffic.density_grid import DensityGrid

_MAX_STEP_S = DAY_US / SECOND_US  # a day is computed from itself and the adjacent days, whatever `max_gap_s` is
_MAX_STATIONARY_STEP_M = 500.0  # the swing of a large ship at anchor

# The kinds of step.
_BREAK = 0  # a gap, a jump, or the end of a track
_HOLE = 1
_STATIONARY = 2
_UNDER_WAY = 3


class _Steps(NamedTuple):
    """Arrays with one entry for each step. Coordinates are in cells, and `end_x` is continuous across 180°."""

    kind: np.ndarray
    vessel_index: np.ndarray
    start_us: np.ndarray
    end_us: np.ndarray
    start_x: np.ndarray
    end_x: np.ndarray
    start_y: np.ndarray
    end_y: np.ndarray


def compute_density(fragments: pa.Table, start_us: int, end_us: int, grid: DensityGrid, settings: Sails) -> pa.Table:
    """Return the rows of `density` for a period within one UTC day. The rows of consecutive periods add up exactly.

    Args:
        fragments: Some vessels' fragments of that day and of the adjacent days, in any order.
        start_us: The inclusive start of the period.
        end_us: Its exclusive end.
    """
    batches = iter_track_batches(sort_fragments(fragments), settings)
    tables = (_compute_batch_density(tracks, start_us, end_us, grid, settings) for tracks in batches)
    return pa.concat_tables([DENSITY.empty_table(), *tables])


def _classify_steps(tracks: TrackBatch, max_gap_s: float) -> np.ndarray:
    is_still = tracks.state == STILL
    is_short = tracks.step_m <= _MAX_STATIONARY_STEP_M
    is_within_stop = is_still[:-1] & is_still[1:] & is_short
    is_silence_at_stop = (is_still[:-1] | is_still[1:]) & is_short
    kind = np.full(len(tracks.step_s), _UNDER_WAY, np.int8)
    kind[tracks.is_hole & ~is_silence_at_stop] = _HOLE
    kind[is_within_stop] = _STATIONARY
    kind[tracks.is_jump | (tracks.step_s > min(max_gap_s, _MAX_STEP_S))] = _BREAK
    return kind


def _build_steps(tracks: TrackBatch, vessel_index_by_track: np.ndarray, grid: DensityGrid, max_gap_s: float) -> _Steps:
    x, y = grid.project_points(tracks.points["lon"], tracks.points["lat"])
    time_us = tracks.points["time_us"].astype(float)
    wrap_count = np.rint(np.diff(x) / grid.column_count)
    return _Steps(
        kind=_classify_steps(tracks, max_gap_s),
        vessel_index=np.repeat(vessel_index_by_track, np.diff(tracks.track_bounds))[:-1],
        start_us=time_us[:-1],
        end_us=time_us[1:],
        start_x=x[:-1],
        end_x=x[1:] - wrap_count * grid.column_count,
        start_y=y[:-1],
        end_y=y[1:],
    )


def _compute_batch_density(
    tracks: TrackBatch, start_us: int, end_us: int, grid: DensityGrid, settings: Sails
) -> pa.Table:
    vessel_ids, vessel_index_by_track = np.unique(np.array(tracks.vessel_ids, object), return_inverse=True)
    steps = _build_steps(tracks, vessel_index_by_track, grid, settings.max_gap_s)
    keys, duration_us, transits = _trace_steps(steps, float(start_us), float(end_us), grid.column_count)
    key_columns = {"vessel_index": keys[0], "cell_x": keys[1], "cell_y": keys[2]}
    pieces = pa.table({**key_columns, "duration_us": duration_us, "transits": transits})
    cells = pieces.group_by(list(key_columns), use_threads=False).aggregate(
        [("duration_us", "sum"), ("transits", "sum")]
    )
    columns = {
        "vessel_id": pa.array(vessel_ids, pa.string()).take(cells["vessel_index"]),
        "cell_m": grid.cell_m,
        "cell_x": cells["cell_x"],
        "cell_y": cells["cell_y"],
        "hours": cells["duration_us_sum"].to_numpy() / HOUR_US,
        "transits": cells["transits_sum"],
        "day": start_us // DAY_US,
    }
    return build_table(DENSITY, columns)


@njit(cache=True, inline="always")
def _find_exit_fraction(cell: int, start: float, end: float) -> float:
    """Return the fraction of a step at which one coordinate leaves `cell`, or 1 if it ends there."""
    if cell == np.floor(end):
        return 1.0
    boundary = cell + 1 if end > start else cell
    return (boundary - start) / (end - start)


@njit(cache=True)
def _count_max_pieces(steps: _Steps, start_us: float, end_us: float) -> int:
    piece_count = 0
    for step in range(len(steps.kind)):
        if steps.kind[step] > _HOLE and steps.end_us[step] > start_us and steps.start_us[step] < end_us:
            x_crossing_count = abs(np.floor(steps.end_x[step]) - np.floor(steps.start_x[step]))
            y_crossing_count = abs(np.floor(steps.end_y[step]) - np.floor(steps.start_y[step]))
            piece_count += 1 + int(x_crossing_count + y_crossing_count)
    return piece_count


@njit(cache=True)
def _trace_steps(
    steps: _Steps, start_us: float, end_us: float, column_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split the steps at cell boundaries, and clip the pieces to a period. Consecutive pieces in one cell are merged.

    Returns:
        Three rows with each piece's vessel index, `cell_x` and `cell_y`; its duration; and its number of transits.
    """
    capacity = _count_max_pieces(steps, start_us, end_us)
    keys = np.empty((3, capacity), np.int32)
    duration_us = np.zeros(capacity, np.int64)
    transits = np.zeros(capacity, np.int32)
    piece_count = 0
    no_cell = (column_count, 0)
    previous_cell = no_cell  # where the track was last counted
    is_piece_open = False  # whether the last stored piece lies in `previous_cell`
    for step in range(len(steps.kind)):
        if steps.kind[step] == _BREAK:
            previous_cell = no_cell
        if steps.kind[step] <= _HOLE:
            continue
        x = int(np.floor(steps.start_x[step]))
        y = int(np.floor(steps.start_y[step]))
        entry_us = steps.start_us[step]
        step_us = steps.end_us[step] - entry_us
        while entry_us < min(steps.end_us[step], end_us):
            x_fraction = _find_exit_fraction(x, steps.start_x[step], steps.end_x[step])
            y_fraction = _find_exit_fraction(y, steps.start_y[step], steps.end_y[step])
            exit_us = steps.start_us[step] + np.rint(min(x_fraction, y_fraction) * step_us)
            if exit_us > entry_us:  # false where the step only touches the cell
                cell = ((x + column_count // 2) % column_count - column_count // 2, y)
                is_entry = cell != previous_cell
                is_piece_open &= not is_entry
                previous_cell = cell
                if exit_us > start_us:
                    if not is_piece_open:
                        keys[0, piece_count] = steps.vessel_index[step]
                        keys[1, piece_count], keys[2, piece_count] = cell
                        piece_count += 1
                        is_piece_open = True
                    duration_us[piece_count - 1] += int(min(exit_us, end_us) - max(entry_us, start_us))
                    transits[piece_count - 1] += is_entry and steps.kind[step] == _UNDER_WAY and entry_us >= start_us
            entry_us = exit_us
            if x_fraction <= y_fraction:
                x += 1 if steps.end_x[step] > steps.start_x[step] else -1
            else:
                y += 1 if steps.end_y[step] > steps.start_y[step] else -1
    return keys[:, :piece_count], duration_us[:piece_count], transits[:piece_count]
