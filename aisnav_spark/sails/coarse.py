"""Find the coarse fixes that exact ones outrank.

A long-range report (type 27) has a position in tenths of a minute, up to 185 m off and possibly stale, and a whole
speed and course. Many sources omit the message type, so such a report is recognised by those values.
"""

import numpy as np
from numba import njit

from aisnav_spark.geo.sphere import KNOT_M_S
from aisnav_spark.sails.cleaning import compute_chord_m
from aisnav_spark.sails.delayed import FixArrays

# Grids of coordinates, in cells a degree.
_TENTH_MINUTE_GRID = 600.0
_ROUNDED_GRIDS = (1000.0, 3600.0)  # a source with three decimals or whole seconds has no fix that counts as exact
_FINE_GRIDS = (10_000.0, 6000.0)  # one with four decimals or hundredths of a minute hits the coarse grid by chance
_GRID_TOLERANCE_DEG = 6e-6  # exports round to five decimals
_WHOLE_TOLERANCE = 1e-4  # the rounding error of a speed or course

_EXACT_COVERAGE_S = 600.0  # an exact fix outranks the coarse ones within this time: three reports of a moored vessel
_MAX_STALE_DISTANCE_M = 100_000.0  # a coarse fix that is further from the exact one is another vessel's
_MOORED_COVERAGE_S = 7200.0  # for this long, it outranks those that only round its position
_CELL_DIAGONAL_M = 265.0
_AGREEMENT_M = 30.0  # a fix this near an exact one is harmless, and may be exact itself


@njit(cache=True, inline="always")
def _is_on_grid(lon: float, lat: float, grid: float) -> bool:
    tolerance = _GRID_TOLERANCE_DEG * grid
    return abs(lon * grid - np.rint(lon * grid)) <= tolerance and abs(lat * grid - np.rint(lat * grid)) <= tolerance


@njit(cache=True, inline="always")
def _has_fraction(value: float) -> bool:
    return abs(value - np.rint(value)) > _WHOLE_TOLERANCE  # false for NaN


@njit(cache=True)
def _is_on_any_grid(lon: float, lat: float, grids: tuple[float, float]) -> bool:
    return _is_on_grid(lon, lat, grids[0]) or _is_on_grid(lon, lat, grids[1])


@njit(cache=True)
def _is_moored(fixes: FixArrays, first: int, fix: int) -> bool:
    """Whether `fix` reports under a knot or, with no speed, agrees with one of the two fixes before it from `first`."""
    if not np.isnan(fixes.sog_m_s[fix]):
        return fixes.sog_m_s[fix] < KNOT_M_S
    is_moored = False
    for earlier in range(max(fix - 2, first), fix):
        is_moored |= compute_chord_m(fixes.xyz, earlier, fix) < _AGREEMENT_M
    return is_moored


@njit(cache=True)
def _is_outranked(fixes: FixArrays, lon: np.ndarray, lat: np.ndarray, first: int, exact: int, coarse: int) -> bool:
    """Whether fix `coarse` is outranked by fix `exact`. `first` is the first fix of their ID."""
    distance_m = compute_chord_m(fixes.xyz, exact, coarse)
    if distance_m < _AGREEMENT_M or _is_on_any_grid(lon[exact], lat[exact], _ROUNDED_GRIDS):
        return False
    has_no_motion = np.isnan(fixes.sog_m_s[coarse]) and np.isnan(fixes.cog_deg[coarse])
    may_be_chance = has_no_motion or _is_on_any_grid(lon[exact], lat[exact], _FINE_GRIDS)
    if may_be_chance and not _is_moored(fixes, first, exact):
        return False
    interval_s = abs(fixes.time_s[coarse] - fixes.time_s[exact])
    is_covered = interval_s <= _EXACT_COVERAGE_S and distance_m <= _MAX_STALE_DISTANCE_M
    return is_covered or (interval_s <= _MOORED_COVERAGE_S and distance_m <= _CELL_DIAGONAL_M)


@njit(cache=True)
def find_outranked_fixes(
    bounds: np.ndarray, fixes: FixArrays, lon: np.ndarray, lat: np.ndarray, use_later_fixes: bool
) -> np.ndarray:
    """Return a mask of the coarse fixes that their ID's previous exact fix outranks.

    Args:
        bounds: The index of each ID's first fix, and then the number of fixes.
        use_later_fixes: Whether the next exact fix outranks them too.
    """
    is_outranked = np.zeros(len(lon), np.bool_)
    for vessel in range(len(bounds) - 1):
        last_exact = bounds[vessel] - 1
        for fix in range(bounds[vessel], bounds[vessel + 1]):
            is_coarse = (
                _is_on_grid(lon[fix], lat[fix], _TENTH_MINUTE_GRID)
                and not _has_fraction(fixes.sog_m_s[fix] / KNOT_M_S)
                and not _has_fraction(fixes.cog_deg[fix])
            )
            if not is_coarse:
                if use_later_fixes:
                    for coarse in range(last_exact + 1, fix):
                        is_outranked[coarse] |= _is_outranked(fixes, lon, lat, bounds[vessel], fix, coarse)
                last_exact = fix
            elif last_exact >= bounds[vessel]:
                is_outranked[fix] = _is_outranked(fixes, lon, lat, bounds[vessel], last_exact, fix)
    return is_outranked
