"""The town, district or seaport that a position is named after."""

from typing import NamedTuple

import numpy as np

from aisnav_spark.geo import coastline, gazetteer, sphere
from aisnav_spark.geo.gazetteer import Location

_MAX_LOCALITY_DISTANCE_M = 3000  # further from every location, a position is described by a bearing

# By port kind. A position further from every location is described by its coordinates.
_MAX_BEARING_DISTANCE_M = {"berth": 30_000, "anchorage": 50_000, "gate": 100_000}
_MAX_DECIMAL_DISTANCE_M = 10_000  # a longer distance is written in whole kilometres
_MAX_CANDIDATE_COUNT = 12
_WATER_WEIGHT = 5  # a district 2 km along the shore beats one across a river of 500 m
_SEAPORT_ERROR_M = 1000  # the World Port Index is exact to an arc-minute, and may be on the wrong bank
_POPULATION_BONUS_M = 200  # for each factor of ten, since a larger town extends further from its centre
_POPULATION_RANGE = (1000, 50_000)
_MIN_METROPOLIS_POPULATION = 1_000_000
_METROPOLIS_PENALTY_M = 1000  # its districts are the better names
_MIN_CROSSING_M = 400  # less water may be the length of a pier
_MIN_CROSSING_SHARE = 0.4  # of the distance; less may be a bay between two points of one shore


class Locality(NamedTuple):
    location: Location
    is_across_water: bool


def find_locality(xyz: np.ndarray, within_m: float = _MAX_LOCALITY_DISTANCE_M) -> Locality | None:
    """Choose among the locations `within_m` of `xyz`, by distance, by the water in between, and by population."""
    towns = gazetteer.find_towns(xyz, within_m, _MAX_CANDIDATE_COUNT)
    locations = towns + gazetteer.find_seaports(xyz, within_m, _MAX_CANDIDATE_COUNT)
    if not locations:
        return None
    location_xyz = np.array([location.xyz for location in locations])
    distances_m = sphere.compute_distance_m(xyz, location_xyz)
    water_m = coastline.measure_water_m(xyz, location_xyz)
    populations = np.array([location.population for location in locations])
    errors_m = _SEAPORT_ERROR_M * (np.arange(len(locations)) >= len(towns))
    costs_m = distances_m + errors_m + (_WATER_WEIGHT - 1) * water_m
    costs_m -= _POPULATION_BONUS_M * np.log10(populations.clip(*_POPULATION_RANGE))
    costs_m += _METROPOLIS_PENALTY_M * (populations >= _MIN_METROPOLIS_POPULATION)
    best = costs_m.argmin()
    is_across_water = water_m[best] - errors_m[best] > max(_MIN_CROSSING_M, _MIN_CROSSING_SHARE * distances_m[best])
    return Locality(location=locations[best], is_across_water=bool(is_across_water))


def describe_position(xyz: np.ndarray, port_kind: str) -> str:
    """Return `Brest`, `Off Brest` for a berth on another shore, `Brest 4.2 km SW`, or `40.00°N 30.00°W`."""
    if locality := find_locality(xyz):
        prefix = "Off " if locality.is_across_water and port_kind == "berth" else ""
        return prefix + locality.location.qualified_name
    within_m = _MAX_BEARING_DISTANCE_M[port_kind]
    if port_kind == "berth" and (locality := find_locality(xyz, within_m)):
        return _format_bearing(locality.location, xyz)
    landmarks = gazetteer.find_seaports(xyz, within_m, 1) + gazetteer.find_towns(xyz, within_m, 1)
    if not landmarks:
        lon, lat = sphere.to_lonlat(xyz)
        return f"{abs(lat):.2f}°{'N' if lat >= 0 else 'S'} {abs(lon):.2f}°{'E' if lon >= 0 else 'W'}"
    return _format_bearing(min(landmarks, key=lambda landmark: _compute_landmark_cost_m(landmark, xyz)), xyz)


def _compute_landmark_cost_m(landmark: Location, xyz: np.ndarray) -> float:
    """Mariners know seaports better than villages, so a town must be twice as near."""
    return float(sphere.compute_distance_m(landmark.xyz, xyz)) * (1 if landmark.harbour_size else 2)


def _format_bearing(landmark: Location, xyz: np.ndarray) -> str:
    distance_m = sphere.compute_distance_m(landmark.xyz, xyz)
    compass_point = sphere.to_compass_point(float(sphere.to_course_deg(landmark.xyz, xyz - landmark.xyz)))
    abbreviation = "".join(word[0].upper() for word in compass_point.split("-"))
    decimals = 0 if distance_m > _MAX_DECIMAL_DISTANCE_M else 1
    return f"{landmark.qualified_name} {distance_m / 1000:.{decimals}f} km {abbreviation}"
