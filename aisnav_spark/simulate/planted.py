"""Anomalies planted in the middle of a voyage's last trip. A range is the bounds of a uniform distribution."""

from typing import NamedTuple

import numpy as np

from aisnav_spark.geo import sphere
from aisnav_spark.simulate.sea import Lane, accumulate_plane_distance
from aisnav_spark.simulate.voyages import MAX_DETOUR_HALF_WIDTH_FRACTION, Voyage, compute_hann_window

PLANTED_KINDS = ("off_route", "unusual_movement", "stopped_at_sea", "silence", "shared_id")
_CENTRE_RANGE = (0.4, 0.55)  # as fractions of the passage's waypoints
_HALF_WIDTH_DIVISOR = 5  # an anomaly extends over a fifth of the waypoints on each side of its centre
_OFF_ROUTE_RANGE_M = (1200, 2000)
_SPEED_FACTOR_RANGE = (2.2, 2.6)
_STOP_RANGE_S = (1200, 3600)
_SILENCE_RANGE_S = (2400, 3600)
_SECOND_VESSEL_OFFSET_M = np.array([-25_000, 30_000])  # 39 km


class PlantedAnomaly(NamedTuple):
    kind: str  # one of `PLANTED_KINDS`
    start_s: int
    end_s: int


def plant_anomaly(voyage: Voyage, lane: Lane, kind: str, rng: np.random.Generator) -> PlantedAnomaly:
    """Plant an anomaly in the last passage of `voyage`, in place.

    A silence or a shared ID leaves the waypoints as they are: the caller applies it to the reports.
    """
    trip = voyage.trips[-1]
    # `end_s` is rounded, so the wait after the trip may start up to a second before it.
    segment = max(index for index, times_s in enumerate(voyage.times_s) if times_s[0] < trip["end_s"] - 1)
    time_s = voyage.times_s[segment]
    path_m = voyage.points_m[segment].copy()
    steps_s = np.diff(time_s, prepend=time_s[0])
    centre = int(len(path_m) * rng.uniform(*_CENTRE_RANGE))
    first = centre - len(path_m) // _HALF_WIDTH_DIVISOR
    last = centre + len(path_m) // _HALF_WIDTH_DIVISOR

    if kind == "off_route":
        is_outward = trip["origin"] == lane.origin
        side = rng.choice(lane.detour_sides) * (1 if is_outward else -1)
        _add_detour(path_m, steps_s, centre, side * rng.uniform(*_OFF_ROUTE_RANGE_M))
    elif kind == "unusual_movement":
        steps_s[first:last] /= rng.uniform(*_SPEED_FACTOR_RANGE)
    elif kind == "stopped_at_sea":
        first = centre - 1
        last = centre
        path_m[last] = path_m[first]
        steps_s[last] = rng.uniform(*_STOP_RANGE_S)

    delay_s = steps_s.sum() - (time_s[-1] - time_s[0])
    voyage.points_m[segment] = path_m
    voyage.times_s[segment] = time_s[0] + np.cumsum(steps_s)
    voyage.times_s[segment + 1 :] = [times_s + delay_s for times_s in voyage.times_s[segment + 1 :]]
    trip["end_s"] = round(trip["end_s"] + delay_s)
    trip["planted"] = kind

    start_s, end_s = voyage.times_s[segment][[first, last]]
    if kind == "silence":
        end_s = start_s + rng.uniform(*_SILENCE_RANGE_S)
    return PlantedAnomaly(kind=kind, start_s=round(start_s), end_s=round(end_s))


def _add_detour(path_m: np.ndarray, steps_s: np.ndarray, centre: int, starboard_offset_m: float) -> None:
    """Bend `path_m` around the index `centre`, and scale `steps_s` to keep the speeds. Both change in place."""
    along_m = accumulate_plane_distance(path_m)
    east, north = sphere.to_unit_vector(path_m[centre + 1] - path_m[centre - 1])
    starboard = np.array([north, -east])
    weights = compute_hann_window(along_m, along_m[centre], MAX_DETOUR_HALF_WIDTH_FRACTION * along_m[-1])
    path_m += weights * starboard_offset_m * starboard
    steps_s[1:] *= np.diff(accumulate_plane_distance(path_m)) / np.diff(along_m)


def make_parallel_voyage(voyage: Voyage, start_s: float, end_s: float) -> Voyage:
    """Return the voyage of a second vessel, which follows `voyage` at a fixed offset from `start_s` to `end_s`."""
    time_s = np.concatenate(voyage.times_s)
    path_m = np.vstack(voyage.points_m)
    is_in_period = (time_s >= start_s) & (time_s <= end_s)
    return Voyage(times_s=[time_s[is_in_period]], points_m=[path_m[is_in_period] + _SECOND_VESSEL_OFFSET_M])
