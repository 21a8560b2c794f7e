"""Lanes and tracks on a plane of metres east and north of a point on the equator."""

import numpy as np
import pyarrow as pa
import shapely

from aisnav_spark.geo import sphere
from aisnav_spark.lake.schemas import LANES
from harness.kernels import make_positions

DEGREE_M = np.radians(sphere.EARTH_RADIUS_M)


def to_lonlat(points_m, origin_lon=0.0):
    east_deg, north_deg = np.transpose(points_m) / DEGREE_M
    return (east_deg + origin_lon + 180) % 360 - 180, north_deg


def make_lane(lane_id, points_m, fence_m=100.0, origin_lon=0.0, **other_columns):
    lon, lat = to_lonlat(points_m, origin_lon)
    return {
        "lane_id": lane_id,
        "centreline": shapely.linestrings(lon, lat).wkb,
        "length_m": sphere.accumulate_distance_m(sphere.to_xyz(lon, lat))[-1],
        "width_90_m": fence_m,
        "fence_left_m": [fence_m] * len(lon),
        "fence_right_m": [fence_m] * len(lon),
        **other_columns,
    }


def build_lanes(*rows):
    return pa.Table.from_pylist(list(rows), LANES)


def make_voyage(waypoints_m, interval_s=60, speed_m_s=5.0, start_s=0, origin_lon=0.0, vessel="219000001"):
    """Return the positions of a vessel that sails through `waypoints_m` at a constant speed."""
    waypoints_m = np.array(waypoints_m, float)
    waypoint_s = np.append(0, np.cumsum(np.hypot(*np.diff(waypoints_m, axis=0).T))) / speed_m_s
    seconds = np.arange(0, waypoint_s[-1] + 1, interval_s)
    points_m = np.column_stack([np.interp(seconds, waypoint_s, axis) for axis in waypoints_m.T])
    return make_positions(start_s + seconds, *to_lonlat(points_m, origin_lon), vessel=vessel)
