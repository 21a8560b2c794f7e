"""Legs: the stretches of track between consecutive visits."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import shapely
from numba import njit

from aisnav_spark.config import Sails
from aisnav_spark.core import timestamps
from aisnav_spark.core.arrow import build_table
from aisnav_spark.core.ids import make_fix_id
from aisnav_spark.geo import sphere
from aisnav_spark.geo.geometry import build_line_with_holes
from aisnav_spark.lake.schemas import LEGS, VISITS
from aisnav_spark.ports.events import HALT, find_events
from aisnav_spark.ports.port import PortIndex
from aisnav_spark.ports.visits import Visits, find_visits
from aisnav_spark.routes.curves import CURVE, serialise_curves
from aisnav_spark.routes.route import MIN_EXTENT_M
from aisnav_spark.routes.scores import LegScores
from aisnav_spark.sails.track import TrackBatch, iter_track_batches

_MAX_LEG_POINTS = 256  # bounds the size of a leg's row, and the cost of projecting it
_MIN_WAIT_S = 300  # a shorter halt does not count towards `wait_s`
_MIN_HOLE_M = 500  # a shorter hole does not break a leg's line
_ISOLATED_FIX_LENGTH_M = 100  # a valid line needs two distinct vertices
_ANCHORAGE_DETOUR_M = 3000  # the track this near a wait at anchor is not part of the route

# A shift along a quay is not a leg.
_MAX_SHIFT_M = 1000
_MAX_SHIFT_SPEED_KN = 4  # a ferry is faster, even on a short crossing

# A wait is a call at a location that is no port if it is long, and the vessel went out of its way for it.
_MIN_UNLISTED_CALL_S = 1800
_MIN_CALL_DETOUR_RATIO = 1.5  # of the distance by way of the wait, to that between the leg's ends
_MIN_CALL_DETOUR_M = 2000  # the same as a difference; less is a wait beside a port

# The columns of `legs` that do not depend on routes, and the `CURVE` records for fitting and scoring.
UNSCORED_LEG_SCHEMA = pa.schema(
    [
        *(field for field in LEGS if field.name not in LegScores.__annotations__),
        pa.field("curve", pa.binary()),
        pa.field("has_unlisted_call", pa.bool_()),  # such a leg is two passages, and follows no route
    ]
)


@dataclass(frozen=True, kw_only=True)
class _LegSample:
    """The points that represent the legs, concatenated."""

    leg_bounds: np.ndarray  # the index of each leg's first sampled point, followed by their number
    point_indexes: np.ndarray  # into the points of the `TrackBatch`
    follows_hole: np.ndarray  # the step from the leg's previous sampled point was not observed
    lengths_m: np.ndarray  # by leg, along all its points


def find_visits_and_legs(fragments: pa.Table, port_index: PortIndex, settings: Sails) -> dict[str, pa.Table]:
    """Return rows of `visits`, and as `legs` rows of `UNSCORED_LEG_SCHEMA`. `fragments` is as for `iter_tracks`."""
    visit_tables = [VISITS.empty_table()]
    leg_tables = [UNSCORED_LEG_SCHEMA.empty_table()]
    for tracks in iter_track_batches(fragments, settings):
        events = find_events(tracks)
        visits = find_visits(tracks, events, port_index)
        visit_tables.append(visits.to_table(tracks, port_index))
        leg_tables.append(_build_legs(tracks, events, visits, port_index))
    return {
        "visits": pa.concat_tables(visit_tables).combine_chunks(),
        "legs": pa.concat_tables(leg_tables).combine_chunks(),
    }


def _build_legs(tracks: TrackBatch, events: np.ndarray, visits: Visits, port_index: PortIndex) -> pa.Table:
    origins, destinations = _find_endpoint_visits(visits, port_index)
    is_shift = _mask_shifts(
        tracks.xyz, tracks.points["speed_kn"], visits.departure_indexes[origins], visits.arrival_indexes[destinations]
    )
    origins = origins[~is_shift]
    destinations = destinations[~is_shift]
    if not len(origins):
        return UNSCORED_LEG_SCHEMA.empty_table()
    first_indexes = visits.departure_indexes[origins]
    last_indexes = visits.arrival_indexes[destinations]
    sample = _sample_legs(tracks, first_indexes, last_indexes)
    is_detour = _mask_anchorage_detours(tracks, sample, visits, origins, destinations, port_index)
    curve_points, curve_bounds = _replace_with_holes(_build_curve_points(tracks, sample), sample.leg_bounds, is_detour)

    vessel_ids = tracks.find_vessel_ids(first_indexes)
    start_fixes = tracks.points[first_indexes][["time_us", "lon", "lat"]].tolist()
    columns = {
        "leg_id": [make_fix_id(vessel_id, *fix) for vessel_id, fix in zip(vessel_ids, start_fixes, strict=True)],
        "vessel_id": vessel_ids,
        "origin_id": port_index.port_ids.take(visits.port_indexes[origins]),
        "destination_id": port_index.port_ids.take(visits.port_indexes[destinations]),
        "start_time": tracks.points["time_us"][first_indexes],
        "end_time": tracks.points["time_us"][last_indexes],
        "distance_m": [round(length_m, 1) for length_m in sample.lengths_m.tolist()],
        "wait_s": _sum_waits_s(events, first_indexes, last_indexes),
        "geometry": shapely.to_wkb(_build_lines(tracks, sample)),
        "curve": serialise_curves(curve_points, curve_bounds),
        "has_unlisted_call": _mask_unlisted_calls(tracks, events, first_indexes, last_indexes),
    }
    return build_table(UNSCORED_LEG_SCHEMA, columns)


def _find_endpoint_visits(visits: Visits, port_index: PortIndex) -> tuple[np.ndarray, np.ndarray]:
    """Return the indexes in `visits` of each leg's origin and destination.

    Legs join the consecutive visits of a passage. An anchorage ends a leg only as a passage's first or last visit.
    """
    is_first_of_passage = np.diff(visits.passage_numbers, prepend=-1) != 0
    is_last_of_passage = np.diff(visits.passage_numbers, append=-1) != 0
    is_anchorage = port_index.kinds[visits.port_indexes] == "anchorage"
    endpoints = np.flatnonzero(~is_anchorage | is_first_of_passage | is_last_of_passage)
    origins = endpoints[:-1]
    destinations = endpoints[1:]
    has_steps = visits.arrival_indexes[destinations] > visits.departure_indexes[origins]
    is_leg = has_steps & ~is_last_of_passage[origins]
    return origins[is_leg], destinations[is_leg]


@njit(cache=True)
def _mask_shifts(
    xyz: np.ndarray, speed_kn: np.ndarray, first_indexes: np.ndarray, last_indexes: np.ndarray
) -> np.ndarray:
    """Mask the movements that stay within `MIN_EXTENT_M` of their start, or within `_MAX_SHIFT_M` at low speed."""
    is_shift = np.ones(len(first_indexes), np.bool_)
    for index, first in enumerate(first_indexes):
        max_extent_m = _MAX_SHIFT_M
        extent_m = 0.0
        for point in range(first, last_indexes[index] + 1):
            extent_m = max(extent_m, np.sqrt(((xyz[point] - xyz[first]) ** 2).sum()))
            if speed_kn[point] > _MAX_SHIFT_SPEED_KN:
                max_extent_m = MIN_EXTENT_M
            if extent_m >= max_extent_m:
                is_shift[index] = False
                break
    return is_shift


def _sample_legs(tracks: TrackBatch, first_indexes: np.ndarray, last_indexes: np.ndarray) -> _LegSample:
    point_indexes, leg_bounds, lengths_m = _sample_by_distance(tracks.step_m, first_indexes, last_indexes)
    hole_counts = np.append(0, np.cumsum(tracks.is_hole & (tracks.step_m > _MIN_HOLE_M)))
    follows_hole = np.diff(hole_counts[point_indexes], prepend=0) > 0
    follows_hole[leg_bounds[:-1]] = False
    return _LegSample(
        leg_bounds=leg_bounds, point_indexes=point_indexes, follows_hole=follows_hole, lengths_m=lengths_m
    )


@njit(cache=True)
def _sample_by_distance(
    step_m: np.ndarray, first_indexes: np.ndarray, last_indexes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Select both ends of each leg, and all its other points or, above `_MAX_LEG_POINTS`, evenly spaced ones.

    Of a long leg, a point is selected if it is the first to reach a target distance. The targets divide the leg's
    length evenly. Returns the selected points' indexes, each leg's bounds among them, and each leg's length.
    """
    leg_count = len(first_indexes)
    point_indexes = np.empty(len(step_m) + leg_count, np.int64)  # legs share points, but never steps
    leg_bounds = np.empty(leg_count + 1, np.int64)
    lengths_m = np.empty(leg_count)
    last_target = _MAX_LEG_POINTS - 2  # targets count from 0, and the leg's last point may be an additional one
    sample_size = 0
    for leg in range(leg_count):
        first = first_indexes[leg]
        last = last_indexes[leg]
        length_m = 0.0
        for point in range(first, last):
            length_m += step_m[point]
        lengths_m[leg] = length_m
        leg_bounds[leg] = sample_size

        spacing_m = length_m / last_target
        along_m = 0.0
        target = 0
        for point in range(first, last + 1):
            is_selected = last - first < _MAX_LEG_POINTS or point == last
            while target <= last_target and along_m >= (length_m if target == last_target else target * spacing_m):
                is_selected = True
                target += 1
            if is_selected:
                point_indexes[sample_size] = point
                sample_size += 1
            if point < last:
                along_m += step_m[point]
    leg_bounds[leg_count] = sample_size
    return point_indexes[:sample_size], leg_bounds, lengths_m


def _build_curve_points(tracks: TrackBatch, sample: _LegSample) -> np.ndarray:
    time_us = tracks.points["time_us"][sample.point_indexes]
    end_time_us = np.repeat(time_us[sample.leg_bounds[1:] - 1], np.diff(sample.leg_bounds))
    curve_points = np.zeros(len(time_us), CURVE)
    curve_points["xyz"] = tracks.xyz.take(sample.point_indexes, axis=0)
    curve_points["speed_kn"] = tracks.points["speed_kn"][sample.point_indexes]
    curve_points["remaining_s"] = (end_time_us - time_us) / timestamps.SECOND_US
    curve_points["follows_hole"] = sample.follows_hole
    return curve_points


def _mask_anchorage_detours(
    tracks: TrackBatch,
    sample: _LegSample,
    visits: Visits,
    origins: np.ndarray,
    destinations: np.ndarray,
    port_index: PortIndex,
) -> np.ndarray:
    """Mask the sampled points near the visits between a leg's origin and destination, which are waits at anchor."""
    is_detour = np.zeros(len(sample.point_indexes), bool)
    for leg in np.flatnonzero(destinations - origins > 1):
        interior = slice(sample.leg_bounds[leg] + 1, sample.leg_bounds[leg + 1] - 1)  # a leg's ends always remain
        xyz = tracks.xyz[sample.point_indexes[interior]]
        for visit in range(origins[leg] + 1, destinations[leg]):
            distances_m = sphere.compute_norm(xyz - tracks.xyz[visits.arrival_indexes[visit]])
            anchorage_radius_m = port_index.radii_m[visits.port_indexes[visit]]
            is_detour[interior] |= distances_m < _ANCHORAGE_DETOUR_M + anchorage_radius_m / 2
    return is_detour


def _replace_with_holes(
    curve_points: np.ndarray, curve_bounds: np.ndarray, is_removed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the points and bounds of the curves, with a hole for each run of `is_removed`."""
    kept_indexes = np.flatnonzero(~is_removed)
    kept_points = curve_points.take(kept_indexes)
    kept_points["follows_hole"][1:] |= np.diff(kept_indexes) > 1
    return kept_points, np.searchsorted(kept_indexes, curve_bounds)


def _build_lines(tracks: TrackBatch, sample: _LegSample) -> np.ndarray:
    lon = tracks.points["lon"][sample.point_indexes]
    lat = tracks.points["lat"][sample.point_indexes]
    leg_of_point = np.repeat(np.arange(len(sample.leg_bounds) - 1), np.diff(sample.leg_bounds))
    lines = shapely.linestrings(lon, lat, indices=leg_of_point)
    for leg in np.unique(leg_of_point[sample.follows_hole]):
        start, end = sample.leg_bounds[leg : leg + 2]
        is_hole = sample.follows_hole[start + 1 : end]
        lines[leg] = _build_broken_line(lon[start:end], lat[start:end], is_hole)
    return lines


def _build_broken_line(lon: np.ndarray, lat: np.ndarray, is_hole: np.ndarray) -> shapely.Geometry:
    """Build a line that omits each step that `is_hole`, but has every fix, since each counts towards the deviation.

    A fix with no observed step is a part of `_ISOLATED_FIX_LENGTH_M`, directed at a neighbouring fix.
    """
    isolated_indexes = np.flatnonzero(np.append(True, is_hole) & np.append(is_hole, True))
    neighbour_indexes = np.abs(isolated_indexes - 1)  # the previous fix, or for the first one the second
    xyz = sphere.to_xyz(lon, lat)
    directions = sphere.to_unit_vector(xyz[neighbour_indexes] - xyz[isolated_indexes])
    end_lon, end_lat = sphere.to_lonlat(xyz[isolated_indexes] + _ISOLATED_FIX_LENGTH_M * directions)
    return build_line_with_holes(
        np.insert(lon, isolated_indexes + 1, end_lon),
        np.insert(lat, isolated_indexes + 1, end_lat),
        np.insert(is_hole, isolated_indexes, False),
    )


def _sum_waits_s(events: np.ndarray, first_indexes: np.ndarray, last_indexes: np.ndarray) -> np.ndarray:
    """Return, for each leg, the total duration of the waits that start between its ends."""
    waits = events[(events["kind"] == HALT) & (events["duration_s"] >= _MIN_WAIT_S)]
    starts, ends = np.searchsorted(waits["first_index"], [first_indexes + 1, last_indexes])
    waits_s = np.zeros(len(starts))
    for leg in np.flatnonzero(ends > starts):
        waits_s[leg] = waits["duration_s"][starts[leg] : ends[leg]].sum()
    return waits_s


def _mask_unlisted_calls(
    tracks: TrackBatch, events: np.ndarray, first_indexes: np.ndarray, last_indexes: np.ndarray
) -> np.ndarray:
    """Mask the legs that go out of their way to a long wait, and turn there. In a lock, a vessel does not turn."""
    is_long_halt = (events["kind"] == HALT) & (events["duration_s"] >= _MIN_UNLISTED_CALL_S)
    waits = events[is_long_halt & ~events["is_through"]]
    starts, ends = np.searchsorted(waits["first_index"], [first_indexes + 1, last_indexes])
    has_call = np.zeros(len(starts), bool)
    for leg in np.flatnonzero(ends > starts):
        start_xyz, end_xyz = tracks.xyz[[first_indexes[leg], last_indexes[leg]]]
        wait_xyz = waits["xyz"][starts[leg] : ends[leg]]
        indirect_m = (sphere.compute_norm(wait_xyz - start_xyz) + sphere.compute_norm(wait_xyz - end_xyz)).max()
        direct_m = sphere.compute_norm(end_xyz - start_xyz)
        has_call[leg] = indirect_m > max(_MIN_CALL_DETOUR_RATIO * direct_m, direct_m + _MIN_CALL_DETOUR_M)
    return has_call
