"""Cut one day's positions into fragments: runs of one track's fixes that have one state and no gap.

A day's result depends only on that day and on a fixed margin of the adjacent days.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from aisnav_spark.config import Sails
from aisnav_spark.core.arrow import build_table, get_array, rank_values
from aisnav_spark.core.ids import make_fix_id
from aisnav_spark.core.runs import mark_run_starts
from aisnav_spark.core.timestamps import DAY_US, SECOND_US
from aisnav_spark.geo import compiled_sphere, sphere
from aisnav_spark.geo.sphere import KNOT_M_S
from aisnav_spark.lake.schemas import FRAGMENTS
from aisnav_spark.sails.cleaning import clean_tracks
from aisnav_spark.sails.coarse import find_outranked_fixes
from aisnav_spark.sails.delayed import FixArrays, find_delayed_copies
from aisnav_spark.sails.motion import compute_motion
from aisnav_spark.sails.points import COARSE, DELAYED_COPY, DROP_REASONS, POINT, STATES, STILL, pack_points

POSITION_COLUMNS = ("vessel_id", "time", "lon", "lat", "sog_kn", "cog_deg", "heading_deg", "status")

# Values of the column `omitted`: why the paper's method excludes a fix from sails. Legs still use such fixes.
NO_HEADING = "no_heading"
ZERO_SPEED = "speed_0"
_OMISSION_REASONS = (None, NO_HEADING, ZERO_SPEED)

MARGIN_US = 7500 * SECOND_US  # two hourly fixes, which suffice to classify the first fix of the day
_MAX_FRAGMENT_FIXES = 2048  # keeps rows narrow enough for Spark to read thousands at a time
# A fragment stores its endpoints and one fix in each interval of this length. `positions` has every report.
_MOVING_INTERVAL_US = 15 * SECOND_US
_STILL_INTERVAL_US = 300 * SECOND_US


@dataclass(frozen=True)
class _Reports:
    """The columns of a day's positions and margins, in input order."""

    day: int
    vessel_ids: pa.Array  # distinct and sorted
    vessel_index: np.ndarray  # into `vessel_ids`
    time_us: np.ndarray
    lon: np.ndarray
    lat: np.ndarray
    sog_kn: np.ndarray
    cog_deg: np.ndarray
    heading_deg: np.ndarray
    status: pa.ChunkedArray

    @classmethod
    def from_table(cls, day: int, positions: pa.Table) -> _Reports:
        vessel_index, vessel_ids = rank_values(positions["vessel_id"])
        return cls(
            day=day,
            vessel_ids=vessel_ids,
            vessel_index=vessel_index,
            time_us=get_array(positions, "time"),
            lon=get_array(positions, "lon"),
            lat=get_array(positions, "lat"),
            sog_kn=get_array(positions, "sog_kn"),
            cog_deg=get_array(positions, "cog_deg"),
            heading_deg=get_array(positions, "heading_deg"),
            status=positions["status"],
        )

    def get_vessel_ids(self, rows: np.ndarray) -> pa.Array:
        return self.vessel_ids.take(self.vessel_index[rows])


@dataclass(frozen=True)
class _SortedFixes:
    """All the reports, sorted by vessel ID and time, in the kernels' units."""

    rows: np.ndarray  # indexes into `_Reports`
    time_s: np.ndarray  # since the day's midnight
    lon: np.ndarray
    lat: np.ndarray
    xyz: np.ndarray
    sog_m_s: np.ndarray  # NaN where unknown or impossible
    is_in_day: np.ndarray  # false in the margins


@dataclass(frozen=True)
class _CleanFixes:
    """The day's fixes that cleaning kept, sorted by track and time."""

    rows: np.ndarray  # indexes into `_Reports`
    track: np.ndarray
    time_s: np.ndarray
    xyz: np.ndarray
    speed_m_s: np.ndarray
    displacement_m: np.ndarray
    state: np.ndarray


def cut_day(day: int, positions: pa.Table, settings: Sails, cuts_us: Sequence[int] = ()) -> pa.Table:
    """Clean one day's positions, and cut them into fragments.

    Args:
        day: The number of days since 1970.
        positions: `POSITION_COLUMNS` for that day and its margins, in any order.
        cuts_us: Ascending times that no fragment may span.

    Returns:
        Rows of `FRAGMENTS`: the fragments, and then one row for each dropped fix, with the reason as its `state`.
    """
    reports = _Reports.from_table(day, positions)
    fixes = _sort_fixes(reports, settings)
    tracks = _assign_tracks(reports, fixes, settings)
    dropped = _build_dropped_rows(reports, fixes, tracks)
    clean_fixes = _select_clean_fixes(fixes, tracks, settings)
    if not len(clean_fixes.rows):
        return dropped
    return pa.concat_tables([_build_fragment_rows(reports, clean_fixes, settings, cuts_us), dropped])


def _to_bounds(is_start: np.ndarray) -> np.ndarray:
    """Return the index of each start, and then the array's length."""
    return np.append(np.flatnonzero(is_start), len(is_start))


def _sort_fixes(reports: _Reports, settings: Sails) -> _SortedFixes:
    """Sort by vessel and time. Ties are broken by position, so that the input order has no effect."""
    since_midnight_us = reports.time_us - reports.day * DAY_US
    sort_key = reports.vessel_index * (2 * DAY_US) + since_midnight_us  # a day and its margins span less than two days
    rows = np.argsort(sort_key, kind="stable")
    is_same_as_next = np.diff(sort_key[rows]) == 0
    tied = np.flatnonzero(np.append(is_same_as_next, False) | np.append(False, is_same_as_next))
    tied_rows = rows[tied]
    rows[tied] = tied_rows[np.lexsort((reports.lat[tied_rows], reports.lon[tied_rows], sort_key[tied_rows]))]
    time_s = since_midnight_us[rows] / SECOND_US
    lon = reports.lon[rows]
    lat = reports.lat[rows]
    sog_kn = reports.sog_kn[rows]
    if settings.method == "clean":
        sog_kn[sog_kn > settings.max_speed_kn] = np.nan
    return _SortedFixes(
        rows=rows,
        time_s=time_s,
        lon=lon,
        lat=lat,
        xyz=compiled_sphere.to_xyz(lon, lat),
        sog_m_s=sog_kn * KNOT_M_S,
        is_in_day=(time_s >= 0) & (time_s < DAY_US / SECOND_US),
    )


def _assign_tracks(reports: _Reports, fixes: _SortedFixes, settings: Sails) -> np.ndarray:
    """Return each fix's track number, or a key of `DROP_REASONS`. In the paper's method, each ID is one track."""
    vessel_index = reports.vessel_index[fixes.rows]
    if settings.method == "paper":
        return vessel_index
    vessel_bounds = _to_bounds(mark_run_starts(vessel_index))
    max_speed_m_s = settings.max_speed_kn * KNOT_M_S
    arrays = FixArrays(time_s=fixes.time_s, xyz=fixes.xyz, sog_m_s=fixes.sog_m_s, cog_deg=reports.cog_deg[fixes.rows])
    is_coarse = find_outranked_fixes(vessel_bounds, arrays, fixes.lon, fixes.lat, use_later_fixes=True)
    drop_reasons = COARSE * is_coarse + DELAYED_COPY * find_delayed_copies(vessel_bounds, arrays, is_coarse)
    return clean_tracks(vessel_bounds, fixes.time_s, fixes.xyz, np.fmax(fixes.sog_m_s, 0), max_speed_m_s, drop_reasons)


def _build_span_columns(reports: _Reports, first_rows: np.ndarray, last_rows: np.ndarray) -> dict[str, object]:
    """Return the columns that fragments and dropped fixes share."""
    return {
        "vessel_id": reports.get_vessel_ids(first_rows),
        "start_time": reports.time_us[first_rows],
        "start_lon": reports.lon[first_rows],
        "start_lat": reports.lat[first_rows],
        "end_time": reports.time_us[last_rows],
        "end_lon": reports.lon[last_rows],
        "end_lat": reports.lat[last_rows],
        "day": reports.day,
    }


def _build_dropped_rows(reports: _Reports, fixes: _SortedFixes, tracks: np.ndarray) -> pa.Table:
    dropped = np.flatnonzero((tracks < 0) & fixes.is_in_day)
    rows = fixes.rows[dropped]
    reasons = [DROP_REASONS[code] for code in tracks[dropped].tolist()]
    return build_table(FRAGMENTS, {**_build_span_columns(reports, rows, rows), "state": reasons})


def _select_clean_fixes(fixes: _SortedFixes, tracks: np.ndarray, settings: Sails) -> _CleanFixes:
    """Compute the motion of the kept fixes, margins included, and then discard the margins."""
    kept = np.flatnonzero(tracks >= 0)
    kept = kept[np.argsort(tracks[kept], kind="stable")]
    xyz = fixes.xyz.take(kept, axis=0)
    motion = compute_motion(tracks[kept], fixes.time_s[kept], xyz, fixes.sog_m_s[kept], settings)

    in_day = np.flatnonzero(fixes.is_in_day[kept])
    selected = kept[in_day]
    return _CleanFixes(
        rows=fixes.rows[selected],
        track=tracks[selected],
        time_s=fixes.time_s[selected],
        xyz=xyz.take(in_day, axis=0),
        speed_m_s=motion.speed_m_s[in_day],
        displacement_m=motion.displacement_m.take(in_day, axis=0),
        state=motion.state[in_day],
    )


def _build_fragment_rows(reports: _Reports, fixes: _CleanFixes, settings: Sails, cuts_us: Sequence[int]) -> pa.Table:
    is_paper = settings.method == "paper"
    time_us = reports.time_us[fixes.rows]
    omissions = _classify_omissions(reports, fixes) if is_paper else np.zeros(len(time_us), np.int8)
    periods = np.searchsorted(np.array(cuts_us, np.int64), time_us, side="right")
    is_start = _mark_fragment_starts(fixes, omissions, periods, settings.max_gap_s)
    bounds = _to_bounds(is_start)
    first = bounds[:-1]
    first_rows = fixes.rows[first]
    last_rows = fixes.rows[bounds[1:] - 1]

    step_m = np.append(0, sphere.compute_distance_m(fixes.xyz[1:], fixes.xyz[:-1]))
    step_m[first] = 0
    stored = np.arange(len(time_us)) if is_paper else _thin_fixes(time_us, fixes.state, is_start)
    columns = {
        **_build_span_columns(reports, first_rows, last_rows),
        "fragment_id": _make_fragment_ids(reports, first_rows),
        "day_track": _rank_tracks_by_vessel(fixes.track[first], reports.vessel_index[first_rows]),
        "state": pa.array(STATES).take(fixes.state[first]),
        "omitted": pa.array(_OMISSION_REASONS).take(omissions[first]),
        "status": reports.status.take(fixes.rows[(first + bounds[1:]) // 2]),  # crews set it late, so not the first
        "n_points": np.diff(bounds),
        "distance_m": np.add.reduceat(step_m, first),
        "points": pack_points(_build_points(reports, fixes, stored), np.searchsorted(stored, bounds)),
    }
    return build_table(FRAGMENTS, columns)


def _classify_omissions(reports: _Reports, fixes: _CleanFixes) -> np.ndarray:
    """Return each fix's index into `_OMISSION_REASONS`. A missing heading takes precedence over a speed of 0."""
    omissions = np.zeros(len(fixes.rows), np.int8)
    omissions[fixes.speed_m_s == 0] = _OMISSION_REASONS.index(ZERO_SPEED)
    omissions[np.isnan(reports.heading_deg[fixes.rows])] = _OMISSION_REASONS.index(NO_HEADING)
    return omissions


def _mark_fragment_starts(
    fixes: _CleanFixes, omissions: np.ndarray, periods: np.ndarray, max_gap_s: float
) -> np.ndarray:
    """Start a fragment after a gap, at a change of track, state, omission or period, and after a full fragment."""
    is_start = np.diff(fixes.time_s, prepend=0) > max_gap_s
    for values in (fixes.track, fixes.state, omissions, periods):
        is_start |= mark_run_starts(values)
    index = np.arange(len(is_start))
    index_in_run = index - np.maximum.accumulate(index * is_start)
    return is_start | (index_in_run % _MAX_FRAGMENT_FIXES == 0)


def _thin_fixes(time_us: np.ndarray, state: np.ndarray, is_start: np.ndarray) -> np.ndarray:
    """Return the indexes of each fragment's endpoints and of the first fix in each interval."""
    is_end = np.append(is_start[1:], True)
    intervals = time_us // np.where(state == STILL, _STILL_INTERVAL_US, _MOVING_INTERVAL_US)
    return np.flatnonzero(is_start | is_end | mark_run_starts(intervals))


def _build_points(reports: _Reports, fixes: _CleanFixes, stored: np.ndarray) -> np.ndarray:
    """Return `POINT` records for the fixes at the indexes `stored`, with a derived course where none is reported."""
    rows = fixes.rows[stored]
    points = np.empty(len(rows), POINT)
    points["time_us"] = reports.time_us[rows]
    points["lon"] = reports.lon[rows]
    points["lat"] = reports.lat[rows]
    points["speed_kn"] = fixes.speed_m_s[stored] / KNOT_M_S
    points["heading_deg"] = reports.heading_deg[rows]
    points["course_deg"] = reports.cog_deg[rows]
    is_course_missing = np.isnan(points["course_deg"])
    derived = stored[is_course_missing]
    points["course_deg"][is_course_missing] = sphere.to_course_deg(fixes.xyz[derived], fixes.displacement_m[derived])
    return points


def _make_fragment_ids(reports: _Reports, first_rows: np.ndarray) -> list[str]:
    """A fragment has the ID of its first fix."""
    vessel_ids = reports.get_vessel_ids(first_rows).to_pylist()
    times_us = reports.time_us[first_rows].tolist()
    lons = reports.lon[first_rows].tolist()
    lats = reports.lat[first_rows].tolist()
    return list(map(make_fix_id, vessel_ids, times_us, lons, lats, strict=True))


def _rank_tracks_by_vessel(tracks: np.ndarray, vessel_index: np.ndarray) -> np.ndarray:
    """Renumber sorted `tracks` consecutively, from 0 for each vessel ID."""
    track_ranks = np.cumsum(mark_run_starts(tracks))
    first_rank_of_vessel = np.maximum.accumulate(track_ranks * mark_run_starts(vessel_index))
    return track_ranks - first_rank_of_vessel
