"""The simulated sea: its ports and lanes, on a plane tangent to the Earth at any centre. Axes point east and north."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from aisnav_spark.geo import sphere

KM_M = 1000
_SPLINE_SAMPLE_COUNT = 8000  # for measuring the length along a lane's spline
_LINE_SPACING_M = 25
_MIN_LINE_POINTS = 200
_MAX_LINE_POINTS = 4000


class Port(NamedTuple):
    kind: str  # as in the table `ports`
    east_km: float
    north_km: float

    @property
    def position_m(self) -> np.ndarray:
        return KM_M * np.array([self.east_km, self.north_km])


TERMINAL = "Terminal"
ANCHORAGE = "Roads"
FISH_DOCK = "Fish Dock"
PORTS = {
    "Town Pier": Port(kind="berth", east_km=-12.0, north_km=14.0),
    "Fjord Pier": Port(kind="berth", east_km=-11.6, north_km=14.0),  # 400 m from Town Pier
    "Far Pier": Port(kind="berth", east_km=-17.0, north_km=9.0),
    "Fjord Head": Port(kind="berth", east_km=-9.0, north_km=15.0),
    "West Quay": Port(kind="berth", east_km=-14.0, north_km=-2.0),
    "East Quay": Port(kind="berth", east_km=12.0, north_km=-1.0),
    TERMINAL: Port(kind="berth", east_km=10.0, north_km=-22.0),
    ANCHORAGE: Port(kind="anchorage", east_km=0.0, north_km=-20.0),
    "West Gate": Port(kind="gate", east_km=-20.0, north_km=-24.0),
    "Ocean Quay": Port(kind="berth", east_km=30.0, north_km=10.0),
    "Overseas": Port(kind="berth", east_km=420.0, north_km=60.0),
    FISH_DOCK: Port(kind="berth", east_km=14.0, north_km=24.0),
}
TERMINAL_BERTH_OFFSETS_KM = (-0.525, -0.175, 0.175, 0.525)  # north of the terminal's position
ANCHORAGE_RADIUS_KM = 0.9

# The sides of a lane, facing from its origin to its destination.
_PORT_SIDE = -1
_STARBOARD_SIDE = 1


@dataclass(frozen=True, kw_only=True)
class Lane:
    """A path between two ports, sailed in both directions."""

    name: str
    origin: str
    destination: str
    via_km: tuple[tuple[float, float], ...]
    speed_kn: float
    report_intervals_s: tuple[int, ...]  # each vessel uses one of these
    dwell_range_s: tuple[float, float]  # in port, before each trip
    trips_per_vessel: int
    ship_type: int  # the AIS code
    detour_sides: tuple[int, ...] = (_PORT_SIDE, _STARBOARD_SIDE)
    slow_zone: tuple[float, float] | None = None  # its start and end, as fractions of the length

    @cached_property
    def line_m(self) -> np.ndarray:
        """Evenly spaced points on the natural cubic spline through the ports and `via_km`."""
        via_m = KM_M * np.array(self.via_km)
        knots_m = np.vstack([PORTS[self.origin].position_m, via_m, PORTS[self.destination].position_m])
        knot_along_m = accumulate_plane_distance(knots_m)
        spline = CubicSpline(knot_along_m, knots_m, bc_type="natural")
        samples_m = spline(np.linspace(0, knot_along_m[-1], _SPLINE_SAMPLE_COUNT))

        sample_along_m = accumulate_plane_distance(samples_m)
        length_m = sample_along_m[-1]
        point_count = int(np.clip(length_m / _LINE_SPACING_M, _MIN_LINE_POINTS, _MAX_LINE_POINTS))
        return interpolate_points(np.linspace(0, length_m, point_count), sample_along_m, samples_m)


FERRY_LANE = Lane(
    name="ferry",
    origin="Town Pier",
    destination="Far Pier",
    via_km=((-13.2, 11.6), (-15.5, 10.6)),
    speed_kn=14,
    report_intervals_s=(2, 10),
    dwell_range_s=(60, 150),
    trips_per_vessel=8,
    ship_type=60,
)
HAIRPIN_LANE = Lane(
    name="hairpin",
    origin="Fjord Pier",
    destination="Fjord Head",
    via_km=((-9.5, 12), (-5, 11.2), (-1, 11.2), (0.4, 12.2), (-1, 13.3), (-5, 13.6)),
    speed_kn=12,
    report_intervals_s=(10, 30),
    dwell_range_s=(600, 1800),
    trips_per_vessel=8,
    ship_type=60,
    detour_sides=(_STARBOARD_SIDE,),
)
ISLAND_NORTH_LANE = Lane(
    name="island north",
    origin="West Quay",
    destination="East Quay",
    via_km=((-7, -0.8), (-1, 1.8), (5, 0)),
    speed_kn=12,
    report_intervals_s=(10, 30, 60),
    dwell_range_s=(1800, 7200),
    trips_per_vessel=4,
    ship_type=70,
    detour_sides=(_PORT_SIDE,),
)
ISLAND_SOUTH_LANE = Lane(
    name="island south",
    origin="West Quay",
    destination="East Quay",
    via_km=((-7, -2.6), (-1, -5), (5, -2.6)),
    speed_kn=12,
    report_intervals_s=(10, 30, 60),
    dwell_range_s=(1800, 7200),
    trips_per_vessel=4,
    ship_type=70,
    detour_sides=(_STARBOARD_SIDE,),
)
APPROACH_LANE = Lane(
    name="approach",
    origin="West Gate",
    destination=TERMINAL,
    via_km=((-10, -24), (0, -21.8), (6, -22.3)),
    speed_kn=13,
    report_intervals_s=(10, 60, 180),
    dwell_range_s=(9000, 30_000),
    trips_per_vessel=2,
    ship_type=80,
    detour_sides=(_STARBOARD_SIDE,),
    slow_zone=(0.84, 0.88),
)
OCEAN_LANE = Lane(
    name="ocean",
    origin="Ocean Quay",
    destination="Overseas",
    via_km=((150, 12), (290, 30)),
    speed_kn=16,
    report_intervals_s=(3600,),
    dwell_range_s=(18_000, 40_000),
    trips_per_vessel=2,
    ship_type=71,
)
LANES = (FERRY_LANE, HAIRPIN_LANE, ISLAND_NORTH_LANE, ISLAND_SOUTH_LANE, APPROACH_LANE, OCEAN_LANE)


def accumulate_plane_distance(points: np.ndarray) -> np.ndarray:
    """Return each point's distance along the polyline `points`."""
    return np.append(0, np.cumsum(sphere.compute_norm(np.diff(points, axis=0))))


def interpolate_points(x: np.ndarray, known_x: np.ndarray, known_points: np.ndarray) -> np.ndarray:
    """Apply `np.interp` to each coordinate of `known_points`."""
    return np.column_stack([np.interp(x, known_x, coordinate) for coordinate in known_points.T])


def project_to_sphere(points_m: np.ndarray, centre: tuple[float, float]) -> np.ndarray:
    """Return Cartesian positions for points on the plane that is tangent at `centre`, a longitude and a latitude."""
    origin = sphere.to_xyz(*np.array(centre, float))
    east, north = sphere.compute_east_north(origin)
    return sphere.project_to_surface(origin + points_m[..., :1] * east + points_m[..., 1:] * north)
