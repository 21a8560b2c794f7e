"""The true positions and times of a simulated vessel. A range is the bounds of a uniform distribution."""

from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np
from scipy.spatial import KDTree

from aisnav_spark.core.timestamps import HOUR_S
from aisnav_spark.geo import sphere
from aisnav_spark.simulate.sea import (
    ANCHORAGE,
    ANCHORAGE_RADIUS_KM,
    FISH_DOCK,
    KM_M,
    PORTS,
    TERMINAL,
    TERMINAL_BERTH_OFFSETS_KM,
    Lane,
    accumulate_plane_distance,
)

_ACCELERATION_DISTANCE_M = 300  # from rest to full speed
_SWING_WAYPOINT_COUNT = 24

# Trips along a lane.
_SPEED_FACTOR_RANGE = (0.9, 1.1)  # on the lane's speed
_SLOW_ZONE_SPEED_KN = 2.5
_SLOW_ZONE_RAMP_M_PER_KN = 60  # outside the zone, the speed limit rises by a knot in this distance
_MOORED_MARGIN_S = 1800  # at the berth before the first trip, and at least this after the last
_WANDER_M = 80  # the standard deviation of the cross-track offset
_WANDER_HARMONIC_COUNT = 4
_WANDER_TAPER_M = 600  # the offset falls to 0 over this distance from a berth
_BERTH_APPROACH_M = 2000  # a path leaves the lane for its berth over this distance

_DETOUR_PROBABILITY = 0.06
_DETOUR_OFFSET_RANGE_M = (1100, 2500)
_DETOUR_CENTRE_RANGE = (0.3, 0.7)  # as fractions of the lane
_DETOUR_ASPECT_RANGE = (1, 2)  # the half-width over the offset
_DETOUR_REPORT_INTERVALS = 1.5  # the minimum over half of a detour's half-width, so that a report falls on it
MAX_DETOUR_HALF_WIDTH_FRACTION = 0.28  # of the length, which keeps a detour clear of the ports

_ANCHORING_PROBABILITY = 0.3  # for a trip from a gate
_ANCHORING_RANGE_H = (2, 6)
_ANCHORAGE_APPROACH_M = 2500  # a path leaves the lane for its anchor position over this distance
_ANCHOR_SWING_RADIUS_M = 90

_FISHING_TRIP_COUNT = 2
_FISHING_SITES_PER_TRIP = 3
_FISHING_GROUND_CORNERS_M = ((-12_000, 3000), (12_000, 18_000))  # south-west and north-east, relative to the dock
_FISHING_SPEED_KN = 9
_FISHING_RANGE_S = (1200, 3600)  # at each fishing site
_FISHING_DRIFT_RADIUS_M = 20
_FISHING_REST_RANGE_H = (8, 12)  # at the dock, after each trip
_FISHING_PATH_POINT_COUNT = 200


class Trip(TypedDict):
    """The ground truth for one leg, as in the columns of `trips.csv`."""

    lane: str  # empty for a fishing trip
    origin: str
    destination: str
    start_s: int
    end_s: int
    detour_m: int  # a detour's greatest distance from the lane, or 0
    wait_s: int  # at anchor
    planted: str  # the kind of the planted anomaly, or empty


@dataclass
class Voyage:
    """Waypoints on the plane in order of time, as one array for each segment: a passage or a wait."""

    times_s: list[np.ndarray]
    points_m: list[np.ndarray]
    trips: list[Trip] = field(default_factory=list)

    @classmethod
    def from_waypoint(cls, time_s: float, point_m: np.ndarray) -> Voyage:
        return cls(times_s=[np.array([time_s])], points_m=[point_m[None]])

    @property
    def end_time_s(self) -> float:
        return float(self.times_s[-1][-1])

    @property
    def end_point_m(self) -> np.ndarray:
        return self.points_m[-1][-1]

    def add_passage(
        self, path_m: np.ndarray, speed_kn: np.ndarray | float, is_from_rest: bool = True, is_to_rest: bool = True
    ) -> None:
        """Sail `path_m`, which starts at `end_point_m`, with a constant acceleration near an end that is at rest."""
        along_m = accumulate_plane_distance(path_m)
        midpoint_along_m = (along_m[1:] + along_m[:-1]) / 2
        from_rest_m = midpoint_along_m if is_from_rest else np.inf
        to_rest_m = along_m[-1] - midpoint_along_m if is_to_rest else np.inf
        speed_fraction = np.sqrt(np.minimum(np.minimum(from_rest_m, to_rest_m) / _ACCELERATION_DISTANCE_M, 1))
        speed_m_s = np.broadcast_to(speed_kn, len(path_m))[1:] * sphere.KNOT_M_S * speed_fraction
        self.times_s.append(self.end_time_s + np.cumsum(np.diff(along_m) / speed_m_s))
        self.points_m.append(path_m[1:])

    def add_wait(self, duration_s: float, swing_radius_m: float = 0) -> None:
        """Stay at `end_point_m`, or swing through one full circle that returns to it."""
        angle = np.linspace(0, 2 * np.pi, _SWING_WAYPOINT_COUNT + 1)[1:]
        self.times_s.append(self.end_time_s + duration_s * angle / angle[-1])
        self.points_m.append(self.end_point_m + swing_radius_m * np.column_stack([np.cos(angle) - 1, np.sin(angle)]))

    def record_trip(
        self, *, lane: str, origin: str, destination: str, start_s: float, detour_m: float = 0, wait_s: float = 0
    ) -> None:
        """Record a trip that ends at `end_time_s`."""
        trip = Trip(
            lane=lane,
            origin=origin,
            destination=destination,
            start_s=round(start_s),
            end_s=round(self.end_time_s),
            detour_m=round(detour_m),
            wait_s=round(wait_s),
            planted="",
        )
        self.trips.append(trip)


def compute_hann_window(along_m: np.ndarray, centre_m: float, half_width_m: float) -> np.ndarray:
    """Return a column of weights that fall as cos² from 1 at `centre_m` to 0 at `half_width_m` from it."""
    return np.cos(np.pi / 2 * np.clip((along_m - centre_m) / half_width_m, -1, 1))[:, None] ** 2


def simulate_lane_voyage(lane: Lane, start_s: float, rng: np.random.Generator, allow_detours: bool = True) -> Voyage:
    """Simulate `lane.trips_per_vessel` trips in alternate directions, from the lane's origin and back to it.

    A vessel passes a gate at full speed, and may anchor on its way in.
    """
    has_gate = PORTS[lane.origin].kind == "gate"
    berth_offset_m = KM_M * rng.choice(TERMINAL_BERTH_OFFSETS_KM) if lane.destination == TERMINAL else 0
    along_m = accumulate_plane_distance(lane.line_m)
    voyage = Voyage.from_waypoint(start_s, lane.line_m[0])
    for trip_index in range(lane.trips_per_vessel):
        is_outward = trip_index % 2 == 0
        is_from_gate = has_gate and is_outward
        is_to_gate = has_gate and not is_outward
        is_anchoring = is_from_gate and rng.random() < _ANCHORING_PROBABILITY
        path_m, detour_m = _draw_path(lane, along_m, berth_offset_m, allow_detours and not is_anchoring, rng)
        speed_kn = _draw_speeds_kn(lane, along_m, rng)
        if not is_outward:
            path_m = path_m[::-1]
            speed_kn = speed_kn[::-1]

        if is_from_gate:
            voyage = Voyage.from_waypoint(start_s, path_m[0])
        else:
            voyage.add_wait(rng.uniform(*lane.dwell_range_s) + (_MOORED_MARGIN_S if trip_index == 0 else 0))
        departure_s = voyage.end_time_s
        if is_anchoring:
            wait_s = _add_passage_via_anchorage(voyage, path_m, along_m, speed_kn, rng)
        else:
            wait_s = 0
            voyage.add_passage(path_m, speed_kn, is_from_rest=not is_from_gate, is_to_rest=not is_to_gate)
        voyage.record_trip(
            lane=lane.name,
            origin=lane.origin if is_outward else lane.destination,
            destination=lane.destination if is_outward else lane.origin,
            start_s=departure_s,
            detour_m=detour_m,
            wait_s=wait_s,
        )
    if not has_gate:
        voyage.add_wait(max(*lane.dwell_range_s, _MOORED_MARGIN_S))
    return voyage


def _draw_path(
    lane: Lane, along_m: np.ndarray, berth_offset_m: float, allow_detour: bool, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Return one trip's path from the lane's origin to its destination, and its `detour_m`."""
    line_m = lane.line_m
    length_m = along_m[-1]
    tangent = sphere.to_unit_vector(np.gradient(line_m, axis=0))
    starboard = np.column_stack([tangent[:, 1], -tangent[:, 0]])
    berth_shift_m = compute_hann_window(along_m, length_m, _BERTH_APPROACH_M) * np.array([0, berth_offset_m])
    path_m = line_m + starboard * _draw_wander_m(lane, along_m, rng)[:, None] + berth_shift_m
    if not allow_detour or rng.random() >= _DETOUR_PROBABILITY:
        return path_m, 0

    offset_m = rng.uniform(*_DETOUR_OFFSET_RANGE_M)
    centre_index = int(len(line_m) * rng.uniform(*_DETOUR_CENTRE_RANGE))
    observable_m = _DETOUR_REPORT_INTERVALS * max(lane.report_intervals_s) * lane.speed_kn * sphere.KNOT_M_S
    half_width_m = max(offset_m * rng.uniform(*_DETOUR_ASPECT_RANGE), 2 * observable_m)
    half_width_m = min(half_width_m, MAX_DETOUR_HALF_WIDTH_FRACTION * length_m)
    weights = compute_hann_window(along_m, along_m[centre_index], half_width_m)
    path_m = path_m + weights * starboard[centre_index] * offset_m * rng.choice(lane.detour_sides)
    distance_from_lane_m, _ = KDTree(line_m).query(path_m)
    return path_m, float(distance_from_lane_m.max())


def _draw_wander_m(lane: Lane, along_m: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return cross-track offsets: a Fourier series with normal coefficients, tapered to 0 at berths."""
    length_m = along_m[-1]
    phase = np.pi * np.arange(1, _WANDER_HARMONIC_COUNT + 1)[:, None] * along_m / length_m
    sine_terms = rng.normal(size=(_WANDER_HARMONIC_COUNT, 1)) * np.sin(phase)
    cosine_terms = rng.normal(size=(_WANDER_HARMONIC_COUNT, 1)) * np.cos(phase)
    wander_m = _WANDER_M / np.sqrt(_WANDER_HARMONIC_COUNT) * (sine_terms + cosine_terms).sum(axis=0)
    from_origin_berth_m = along_m if PORTS[lane.origin].kind == "berth" else np.inf
    from_berth_m = np.minimum(from_origin_berth_m, length_m - along_m)
    return wander_m * np.minimum(from_berth_m / _WANDER_TAPER_M, 1)


def _draw_speeds_kn(lane: Lane, along_m: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    speed_kn = np.full(len(along_m), lane.speed_kn * rng.uniform(*_SPEED_FACTOR_RANGE))
    if not lane.slow_zone:
        return speed_kn
    zone_start_m, zone_end_m = np.array(lane.slow_zone) * along_m[-1]
    from_zone_m = np.maximum(zone_start_m - along_m, along_m - zone_end_m).clip(0)
    return np.minimum(speed_kn, _SLOW_ZONE_SPEED_KN + from_zone_m / _SLOW_ZONE_RAMP_M_PER_KN)


def _add_passage_via_anchorage(
    voyage: Voyage, path_m: np.ndarray, along_m: np.ndarray, speed_kn: np.ndarray, rng: np.random.Generator
) -> float:
    """Sail `path_m` from a gate, with a wait at a uniformly drawn point of the anchorage. Return the wait's seconds."""
    radius_m = KM_M * ANCHORAGE_RADIUS_KM * np.sqrt(rng.random())
    angle = rng.uniform(0, 2 * np.pi)
    wait_s = rng.uniform(*_ANCHORING_RANGE_H) * HOUR_S
    anchor_m = PORTS[ANCHORAGE].position_m + radius_m * np.array([np.cos(angle), np.sin(angle)])
    nearest = int(np.argmin(sphere.compute_norm(path_m - anchor_m)))
    weights = compute_hann_window(along_m, along_m[nearest], _ANCHORAGE_APPROACH_M)
    path_m = path_m + weights * (anchor_m - path_m[nearest])

    voyage.add_passage(path_m[: nearest + 1], speed_kn[: nearest + 1], is_from_rest=False)
    voyage.add_wait(wait_s, _ANCHOR_SWING_RADIUS_M)
    voyage.add_passage(path_m[nearest:], speed_kn[nearest:])
    return wait_s


def simulate_fishing_voyage(start_s: float, rng: np.random.Generator) -> Voyage:
    """Simulate day trips from the fish dock and back, each to new random fishing sites."""
    dock_m = PORTS[FISH_DOCK].position_m
    voyage = Voyage.from_waypoint(start_s, dock_m)
    voyage.add_wait(HOUR_S)
    for _ in range(_FISHING_TRIP_COUNT):
        departure_s = voyage.end_time_s
        for site_m in dock_m + rng.uniform(*_FISHING_GROUND_CORNERS_M, size=(_FISHING_SITES_PER_TRIP, 2)):
            voyage.add_passage(np.linspace(voyage.end_point_m, site_m, _FISHING_PATH_POINT_COUNT), _FISHING_SPEED_KN)
            voyage.add_wait(rng.uniform(*_FISHING_RANGE_S), _FISHING_DRIFT_RADIUS_M)
        voyage.add_passage(np.linspace(voyage.end_point_m, dock_m, _FISHING_PATH_POINT_COUNT), _FISHING_SPEED_KN)
        voyage.record_trip(lane="", origin=FISH_DOCK, destination=FISH_DOCK, start_s=departure_s)
        voyage.add_wait(rng.uniform(*_FISHING_REST_RANGE_H) * HOUR_S)
    return voyage
