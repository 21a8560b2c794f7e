"""The input of anomaly detection: each vessel's first fix in each minute, with its speed and course.

No value depends on a later fix, so a batch and a stream give the same results.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numba import njit

from aisnav_spark.config import Sails
from aisnav_spark.core.arrow import find_group_bounds, get_array, rank_values
from aisnav_spark.core.runs import mark_run_starts
from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.geo import compiled_sphere, sphere
from aisnav_spark.sails.cleaning import compute_chord_m, compute_max_step_m
from aisnav_spark.sails.coarse import find_outranked_fixes
from aisnav_spark.sails.delayed import FixArrays, find_delayed_copies
from aisnav_spark.sails.motion import is_stationary

FIX_SCHEMA = pa.schema(
    {"vessel_id": pa.string(), "time": pa.int64()}
    | dict.fromkeys(("lon", "lat", "sog_kn", "cog_deg"), pa.float64())
    | {"status": pa.int32()}
)
# No rule reads further back than `MAX_LOOKBACK_S`. Only those that read waypoints exceed `MAX_LOOKBACK_FIXES`.
MAX_LOOKBACK_FIXES = 40
MAX_LOOKBACK_S = 12 * 3600

MIN_UNDER_WAY_KN = 3
WAYPOINT_INTERVAL_S = 300
STAY_STEP_M = 20  # GPS noise
_MIN_DERIVATION_STEP_S = 20  # after a shorter step, a missing speed or course is derived from two steps
_THINNING_CELL_DEG = 0.05  # a fix in another cell in the same minute is kept too: it may be a second vessel's
_AXIS_BITS = 13  # holds the 7,200 cell indices of 360°
_CELL_BITS = 2 * _AXIS_BITS
_MINUTE_BITS = 33  # holds the difference between any two minutes of the years 1 to 9999
_MAX_ELAPSED_STEP_S = 100 * MAX_LOOKBACK_S  # in `Fixes.elapsed_key_s`, between two vessels, or after a wrong date


@dataclass(frozen=True)
class Fixes:
    """Thinned fixes, sorted by vessel and time. Each array has one entry for each row of `table`."""

    table: pa.Table
    vessel_start: np.ndarray  # the index of the first fix of the same vessel
    time_s: np.ndarray
    xyz: np.ndarray
    speed_kn: np.ndarray
    course_deg: np.ndarray
    is_jump: np.ndarray  # too far from the previous fix for `sails.max_speed_kn`
    is_steady: np.ndarray  # no gap precedes it, and neither it nor the previous fix is a jump
    is_evaluated: np.ndarray  # a mark may end here; the other fixes are only context

    @classmethod
    def from_positions(cls, positions: pa.Table, settings: Sails) -> Fixes:
        """Thin `positions`, which have at least the columns of `FIX_SCHEMA`, drop stale ones, and classify steps."""
        return cls.from_table(*drop_stale_fixes(thin_positions(positions), settings), settings)

    @classmethod
    def from_table(cls, table: pa.Table, xyz: np.ndarray, settings: Sails) -> Fixes:
        """Classify each step of `table` and `xyz`, which are rows of the results of `drop_stale_fixes`."""
        index = np.arange(len(table))
        vessel_bounds = find_group_bounds(table, ["vessel_id"])
        vessel_start = np.repeat(vessel_bounds[:-1], np.diff(vessel_bounds))
        time_s = get_array(table, "time") / SECOND_US

        previous = np.maximum(index - 1, vessel_start)
        step_s = time_s - time_s[previous]
        is_jump = sphere.compute_norm(xyz - xyz[previous]) > compute_max_step_m(settings.max_speed_kn, step_s)
        is_continuous = (previous < index) & (step_s <= min(settings.max_gap_s, MAX_LOOKBACK_S))
        reference = np.where(step_s < _MIN_DERIVATION_STEP_S, previous[previous], previous)
        sog_kn = _get_plausible_speeds_kn(table, settings)
        if settings.method == "clean":
            _discard_false_speeds(sog_kn, time_s, xyz, reference)
        speed_kn, course_deg = _fill_missing_motion(table, sog_kn, time_s, xyz, reference)
        return cls(
            table=table,
            vessel_start=vessel_start,
            time_s=time_s,
            xyz=xyz,
            speed_kn=speed_kn,
            course_deg=course_deg,
            is_jump=is_jump,
            is_steady=is_continuous & ~is_jump & ~is_jump[previous],
            is_evaluated=np.ones(len(table), bool),
        )

    def __len__(self) -> int:
        return len(self.table)

    @property
    def is_under_way(self) -> np.ndarray:
        return self.is_steady & (self.speed_kn > MIN_UNDER_WAY_KN)

    @property
    def is_vessel_end(self) -> np.ndarray:
        """Whether each fix is its vessel's last."""
        return np.diff(self.vessel_start, append=-1) != 0

    @cached_property
    def elapsed_key_s(self) -> np.ndarray:
        """Sorted times in whole seconds, in which each vessel starts long after the previous one has ended."""
        step_s = np.diff(np.floor(self.time_s), prepend=0).clip(max=_MAX_ELAPSED_STEP_S)
        return np.cumsum(np.where(self.vessel_start == np.arange(len(self)), _MAX_ELAPSED_STEP_S, step_s))

    @cached_property
    def lookback_start(self) -> np.ndarray:
        """For each fix, the index of its vessel's earliest one within `MAX_LOOKBACK_S` and `MAX_LOOKBACK_FIXES`."""
        keys = self.elapsed_key_s
        starts = (np.arange(len(self)) - MAX_LOOKBACK_FIXES).clip(0)
        is_limited_by_time = keys[starts] < keys - MAX_LOOKBACK_S
        starts[is_limited_by_time] = np.searchsorted(keys, keys[is_limited_by_time] - MAX_LOOKBACK_S)
        return starts


def thin_positions(positions: pa.Table) -> pa.Table:
    """Keep each vessel's first position in each minute and grid cell, sorted by vessel and time.

    The choice does not depend on the row order, so thinning subsets first gives the same result.
    """
    vessel_rank, _ = rank_values(positions["vessel_id"])
    keys = _compute_minute_cell_keys(positions)
    vessel_minute = (vessel_rank << _MINUTE_BITS) + (keys >> _CELL_BITS)
    order = np.argsort(vessel_minute, kind="stable")  # merges the runs that are in order already
    is_kept = np.ones(len(order), bool)
    is_kept[1:] = np.diff(vessel_minute[order]) != 0

    # Only the rows that share their vessel and minute need the slower sort on several columns.
    shared = np.flatnonzero(~(is_kept & np.roll(is_kept, -1)))
    minute_index = np.cumsum(is_kept[shared])
    shared_rows = order[shared]
    tie_breakers = [get_array(positions, name)[shared_rows] for name in ("lat", "lon", "time")]
    order[shared] = shared_rows[np.lexsort((*tie_breakers, minute_index))]
    cells = keys[order[shared]] % 2**_CELL_BITS
    _, first_indices = np.unique(minute_index << _CELL_BITS | cells, return_index=True)
    is_kept[shared[first_indices]] = True
    return positions.take(order[is_kept]).combine_chunks()


def drop_stale_fixes(table: pa.Table, settings: Sails) -> tuple[pa.Table, np.ndarray]:
    """Drop delayed copies and outranked coarse fixes from a result of `thin_positions`, unless the method is `paper`.

    Returns:
        The remaining rows, and their Cartesian positions.
    """
    lon = get_array(table, "lon")
    lat = get_array(table, "lat")
    xyz = compiled_sphere.to_xyz(lon, lat)
    if settings.method == "paper":
        return table, xyz
    bounds = find_group_bounds(table, ["vessel_id"])
    arrays = FixArrays(
        time_s=get_array(table, "time") / SECOND_US,
        xyz=xyz,
        sog_m_s=_get_plausible_speeds_kn(table, settings) * sphere.KNOT_M_S,
        cog_deg=get_array(table, "cog_deg").copy(),  # writable, or numba would compile the kernels again
    )
    is_coarse = find_outranked_fixes(bounds, arrays, lon.copy(), lat.copy(), use_later_fixes=False)
    is_stale = is_coarse | find_delayed_copies(bounds, arrays, is_coarse)
    return (table.filter(~is_stale), xyz.compress(~is_stale, axis=0)) if is_stale.any() else (table, xyz)


def mark_waypoints(fixes: Fixes) -> np.ndarray:
    """Mark enough of `fixes` to recognise a delayed copy: one in `WAYPOINT_INTERVAL_S`, and only the ends of a stay.

    The fixes on both sides of a gap or a jump are marked too.
    """
    is_boundary = ~fixes.is_steady | (np.diff(fixes.time_s, prepend=0) > 2 * WAYPOINT_INTERVAL_S)
    is_boundary |= np.roll(is_boundary, -1)
    is_waypoint = is_boundary | mark_run_starts(fixes.time_s // WAYPOINT_INTERVAL_S)
    waypoints = np.flatnonzero(is_waypoint)
    is_short_step = sphere.compute_norm(np.diff(fixes.xyz[waypoints], axis=0)) < STAY_STEP_M
    is_same_vessel = np.diff(fixes.vessel_start[waypoints]) == 0
    is_stay = is_short_step & is_same_vessel
    is_waypoint[waypoints[1:-1][is_stay[1:] & is_stay[:-1]]] = False
    return is_waypoint


def thin_adjacent_positions(positions: pa.Table) -> pa.Table:
    """Drop most of the rows that `thin_positions` would, without a sort, if `positions` are mostly in track order."""
    table = positions.select(FIX_SCHEMA.names).cast(FIX_SCHEMA)
    if not len(table):
        return table
    is_same_vessel = pc.equal(table["vessel_id"][1:], table["vessel_id"][:-1]).to_numpy()
    is_same_minute_and_cell = np.diff(_compute_minute_cell_keys(table)) == 0
    is_later = np.diff(get_array(table, "time")) > 0
    is_redundant = is_same_vessel & is_same_minute_and_cell & is_later
    return table.filter(np.append(True, ~is_redundant))


def _compute_minute_cell_keys(positions: pa.Table) -> np.ndarray:
    """Pack each position's minute, cell column and cell row into one integer, from the high bits down."""
    cell_column, cell_row = (
        np.floor((get_array(positions, name) + 180) / _THINNING_CELL_DEG).astype(np.int64) for name in ("lon", "lat")
    )
    minute = get_array(positions, "time") // (60 * SECOND_US)
    return minute << _CELL_BITS | cell_column << _AXIS_BITS | cell_row


def _get_plausible_speeds_kn(table: pa.Table, settings: Sails) -> np.ndarray:
    sog_kn = get_array(table, "sog_kn")
    return np.where(sog_kn > settings.max_speed_kn, np.nan, sog_kn) if settings.method == "clean" else sog_kn


@njit(cache=True)
def _discard_false_speeds(sog_kn: np.ndarray, time_s: np.ndarray, xyz: np.ndarray, reference: np.ndarray) -> None:
    """Set `sog_kn` to NaN where it is under way after two stationary steps, since positions outrank it."""
    for fix in np.flatnonzero(sog_kn > MIN_UNDER_WAY_KN):
        middle = reference[fix]
        first = reference[middle]
        was_stationary = is_stationary(compute_chord_m(xyz, first, middle), time_s[middle] - time_s[first])
        if was_stationary and is_stationary(compute_chord_m(xyz, middle, fix), time_s[fix] - time_s[middle]):
            sog_kn[fix] = np.nan


def _fill_missing_motion(
    table: pa.Table, sog_kn: np.ndarray, time_s: np.ndarray, xyz: np.ndarray, reference: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `sog_kn` and `cog_deg`. A missing value of fix `i` is derived from the step from fix `reference[i]`."""
    speed_kn = sog_kn.copy()
    course_deg = get_array(table, "cog_deg").copy()
    incomplete = np.flatnonzero(np.isnan(speed_kn + course_deg))
    displacement = xyz[incomplete] - xyz[reference[incomplete]]
    elapsed_s = np.maximum(time_s[incomplete] - time_s[reference[incomplete]], 1)
    derived_speed_kn = sphere.compute_norm(displacement) / elapsed_s / sphere.KNOT_M_S
    derived_course_deg = sphere.to_course_deg(xyz[incomplete], displacement)
    for reported, derived in ((speed_kn, derived_speed_kn), (course_deg, derived_course_deg)):
        reported[incomplete] = np.where(np.isnan(reported[incomplete]), derived, reported[incomplete])
    return speed_kn, course_deg
