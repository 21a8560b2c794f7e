"""The `Route` record, and its conversion to and from a row of `routes`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from aisnav_spark.geo import sphere
from aisnav_spark.geo.geometry import build_corridor
from aisnav_spark.routes.curves import compute_station_medians, project_curves

type RouteRow = dict[str, Any]  # some or all of the columns of `routes`

MIN_EXTENT_M = 150  # a leg or a route that stays nearer to its start than a ship's length leads nowhere

_REMAINING_TIME_QUANTILES = (0.1, 0.5, 0.9)  # the rows of `remaining_s`


def decode_line(wkb: bytes) -> np.ndarray:
    return sphere.to_xyz(*shapely.get_coordinates(shapely.from_wkb(wkb)).T)


@dataclass(frozen=True, kw_only=True)
class Route:
    """The model that legs are scored against. Offsets are from the centreline, and positive to starboard."""

    line: np.ndarray  # the centreline's stations
    fence_m: np.ndarray  # a row of left offsets, which are negative, and a row of right offsets
    quantiles_m: np.ndarray  # curves of offsets that band depth is measured against
    end_zones_m: np.ndarray  # the radii around the start and the end in which deviation is ignored
    axis_deg: float | None = None  # the compass axis, if routes.method is "anchored"
    route_id: str = ""

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Route:
        line = decode_line(row["centreline"])
        return cls(
            line=line,
            fence_m=np.array([np.negative(row["fence_left_m"]), row["fence_right_m"]]),
            quantiles_m=np.reshape(row["offset_quantiles_m"], (-1, len(line))),
            end_zones_m=np.array(row["end_zones_m"]),
            axis_deg=row["axis_deg"],
            route_id=row["route_id"],
        )

    def to_row(
        self, *, inliers: Sequence[np.ndarray], normals: np.ndarray, central_m: np.ndarray, whiskers_m: np.ndarray
    ) -> RouteRow:
        """Return the columns of `routes` that describe the shape and the profiles.

        Args:
            inliers: The curves that are not outliers, which give the profiles of speed and remaining time.
            normals: At each station, the displacement for an offset of 1 m.
            central_m: The boxplot's central band, which becomes `corridor_50`.
            whiskers_m: The envelope of `inliers`, which becomes `corridor`.
        """
        projection = project_curves(inliers, self.line)
        points = np.concatenate(inliers)
        speeds_kn = projection.interpolate_at_stations(points["speed_kn"])
        remaining_s = projection.interpolate_at_stations(points["remaining_s"])
        remaining_quantiles_s = np.quantile(remaining_s, _REMAINING_TIME_QUANTILES, axis=0, method="weibull")
        fence_left_m, fence_right_m = self.fence_m
        return {
            "length_m": round(float(sphere.accumulate_distance_m(self.line)[-1]), 1),
            "centreline": shapely.linestrings(*sphere.to_lonlat(self.line)).wkb,
            "corridor": build_corridor(self.line, normals, whiskers_m).wkb,
            "corridor_50": build_corridor(self.line, normals, np.clip(central_m, *whiskers_m)).wkb,
            "fence_left_m": -fence_left_m.round(2),
            "fence_right_m": fence_right_m.round(2),
            "offset_quantiles_m": self.quantiles_m.ravel().round(2),
            "end_zones_m": self.end_zones_m.round(1),
            "axis_deg": self.axis_deg,
            "speed_profile_kn": compute_station_medians(speeds_kn, projection.is_observed).round(2),
            "remaining_s": remaining_quantiles_s.ravel().round(),
        }
