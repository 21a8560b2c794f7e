"""Each kind's sentence, which an operator can check against the raw fixes, and the size that its score grows with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aisnav_spark.anomalies import kinds
from aisnav_spark.anomalies.fixes import MAX_LOOKBACK_S
from aisnav_spark.anomalies.passage_rules import ZIGZAG_MAGNITUDE
from aisnav_spark.anomalies.ports_and_routes import PortsAndRoutes
from aisnav_spark.anomalies.status_rule import ALERT_STATUSES
from aisnav_spark.anomalies.surprise import MAX_NORMAL_SURPRISE, CodeStatistics
from aisnav_spark.core.timestamps import HOUR_S
from aisnav_spark.geo import gazetteer, sphere
from aisnav_spark.patterns.codebook import POSITION

_MIN_DURATION_IN_HOURS_S = 90 * 60
_MIN_DISTANCE_IN_KILOMETRES_M = 995  # would round to 1000 m
_MIN_DISTANCE_IN_WHOLE_KILOMETRES_M = 20_000
_MAX_TOWN_DISTANCE_M = 50_000  # further out, only seaports are landmarks
_SEAPORT_PREFERENCE = 2  # mariners know seaports better than villages, so a town must be this many times as near
_MIN_BEARING_DISTANCE_M = 500  # a landmark's position is no more exact

# The measures that have size 1.
_MODEST_DEVIATION_M = 1000
_MODEST_STOP_S = HOUR_S / 2
_MODEST_UNHEARD_DISTANCE_M = 10_000
_MODEST_ID_SEPARATION_M = 10_000
_MODEST_LOITERING_S = 2 * HOUR_S
_MODEST_STATUS_S = HOUR_S / 2
_MAX_DEVIATION_SIZE = 2  # a vessel that is further from its route is bound elsewhere
_OPEN_SILENCE_SIZE = 0.5  # a vessel that is not heard again may have left the receivers' range
_MAX_STOP_SIZE = 4  # a vessel that stays for longer has anchored
_MAX_SILENCE_SIZE = 5
_MAX_ID_SEPARATION_SIZE = 10
_MAX_REVERSAL_SIZE = 4  # further back, the distance only reflects the vessel's speed


@dataclass(frozen=True, kw_only=True)
class Event:
    """An episode with its context. The arrays have the vessel's fixes from its start to its end, if any are left."""

    episode: Any  # a row of the DataFrame, as a named tuple
    peak_sample: np.ndarray
    time_s: np.ndarray
    xyz: np.ndarray
    speed_kn: np.ndarray
    ports_and_routes: PortsAndRoutes
    codes: CodeStatistics

    @property
    def duration_s(self) -> float:
        return self.episode.end_s - self.episode.start_s

    @property
    def duration(self) -> str:
        return format_duration(self.duration_s)

    @property
    def place(self) -> str:
        return describe_place(self.peak_sample[POSITION])


class Explanation(NamedTuple):
    sentence: str
    size: float  # for `compute_score`


def format_duration(seconds: float) -> str:
    return f"{seconds / 60:.0f} min" if seconds < _MIN_DURATION_IN_HOURS_S else f"{seconds / 3600:.1f} h"


def format_distance(metres: float) -> str:
    if metres < _MIN_DISTANCE_IN_KILOMETRES_M:
        return f"{round(metres, -1):.0f} m"
    return f"{metres / 1000:,.{1 if metres < _MIN_DISTANCE_IN_WHOLE_KILOMETRES_M else 0}f} km"


def describe_place(xyz: np.ndarray) -> str:
    """Return `at Brest` or `4.2 km south-west of Brest`, for the nearest town or seaport."""
    [landmark] = gazetteer.find_seaports(xyz, np.inf, max_count=1)
    town_radius_m = min(float(sphere.compute_norm(landmark.xyz - xyz)) / _SEAPORT_PREFERENCE, _MAX_TOWN_DISTANCE_M)
    [landmark] = gazetteer.find_towns(xyz, town_radius_m, max_count=1) or [landmark]
    distance_m = float(sphere.compute_distance_m(landmark.xyz, xyz))
    if distance_m < _MIN_BEARING_DISTANCE_M:
        return f"at {landmark.name}"
    return f"{format_distance(distance_m)} {_describe_bearing(landmark.xyz, xyz)} of {landmark.name}"


def _describe_bearing(origin: np.ndarray, xyz: np.ndarray) -> str:
    return sphere.to_compass_point(float(sphere.to_course_deg(origin, xyz - origin)))


def _explain_off_route(event: Event) -> Explanation:
    route_name = event.ports_and_routes.route_names.get(event.episode.route_id)
    corridor = f"the {route_name} corridor" if route_name else "a corridor"  # a refit may remove a live event's route
    deviation_m = event.episode.magnitude
    return Explanation(
        f"Left {corridor} for {event.duration}, and was {format_distance(deviation_m)} outside it, {event.place}",
        size=min(deviation_m / _MODEST_DEVIATION_M, _MAX_DEVIATION_SIZE),
    )


def _explain_unusual_movement(event: Event) -> Explanation:
    difference = event.codes.explain_surprise(event.peak_sample)
    return Explanation(
        f"{difference}, {event.place}, and fitted no pattern for {event.duration}",
        size=event.episode.magnitude / MAX_NORMAL_SURPRISE,
    )


def _explain_stop(event: Event) -> Explanation:
    return Explanation(
        f"Stopped for {event.duration} where others pass, {event.place}",
        size=min(event.duration_s / _MODEST_STOP_S, _MAX_STOP_SIZE),
    )


def _explain_silence(event: Event) -> Explanation:
    last_fix = f"a fix at {event.episode.speed_kn:.0f} kn, {event.place}"
    coverage = "while other vessels in the area were"
    if event.episode.end_s in event.time_s:
        distance_m = float(sphere.compute_distance_m(event.peak_sample[POSITION], event.xyz[-1]))
        return Explanation(
            f"Not heard for {event.duration} after {last_fix}, {coverage}; "
            f"next heard {format_distance(distance_m)} from there",
            size=min(distance_m / _MODEST_UNHEARD_DISTANCE_M, _MAX_SILENCE_SIZE),
        )
    if event.duration_s >= MAX_LOOKBACK_S:
        return Explanation(f"Not heard for at least {event.duration} after {last_fix}, {coverage}", _OPEN_SILENCE_SIZE)
    return Explanation(
        f"Not heard since {last_fix}, {event.duration} before the end of the data, {coverage}", _OPEN_SILENCE_SIZE
    )


def _explain_shared_id(event: Event) -> Explanation:
    jump_m = event.episode.value
    return Explanation(
        f"Reported from separate places in turn for {event.duration}, with a jump of {format_distance(jump_m)} "
        f"to a position {event.place}",
        size=min(1 + jump_m / _MODEST_ID_SEPARATION_M, _MAX_ID_SEPARATION_SIZE),
    )


def _explain_reversal(event: Event) -> Explanation:
    if event.episode.magnitude == ZIGZAG_MAGNITUDE:
        return Explanation(
            f"Zigzagged, with three sharp turns in {format_duration(event.episode.value)}, the last {event.place}",
            size=ZIGZAG_MAGNITUDE,
        )
    return Explanation(
        f"Turned back from a passage {sphere.to_compass_point(event.episode.value)}, {event.place}",
        size=min(event.episode.magnitude, _MAX_REVERSAL_SIZE),
    )


def _explain_loitering(event: Event) -> Explanation:
    return Explanation(
        f"Drifted or crept for {event.duration}{_describe_median_speed(event)}, starting {event.place}",
        size=event.duration_s / _MODEST_LOITERING_S,
    )


def _explain_status(event: Event) -> Explanation:
    label = ALERT_STATUSES[int(event.episode.value)].label
    return Explanation(
        f'Broadcast "{label}" over {event.duration}{_describe_median_speed(event)}, starting {event.place}',
        size=event.duration_s / _MODEST_STATUS_S,
    )


def _describe_median_speed(event: Event) -> str:
    return f", at a median of {np.median(event.speed_kn):.1f} kn" if len(event.speed_kn) else ""


EXPLAINERS: dict[int, Callable[[Event], Explanation]] = {
    kinds.OFF_ROUTE: _explain_off_route,
    kinds.UNUSUAL_MOVEMENT: _explain_unusual_movement,
    kinds.STOPPED_AT_SEA: _explain_stop,
    kinds.SILENCE: _explain_silence,
    kinds.SHARED_ID: _explain_shared_id,
    kinds.COURSE_REVERSAL: _explain_reversal,
    kinds.LOITERING: _explain_loitering,
    kinds.STATUS_ALERT: _explain_status,
}
