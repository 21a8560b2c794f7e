"""The ends of a route between harbours, where its legs diverge to their berths."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from aisnav_spark.geo import sphere
from aisnav_spark.routes.curves import resample_line

_BERTH_RADIUS_M = 500  # curves that start this near to each other start at the same berth


def extend_to_busiest_berths(
    line: np.ndarray, curves: Sequence[np.ndarray], end_zones_m: np.ndarray, is_harbour: tuple[bool, bool]
) -> np.ndarray:
    """Replace the part of `line` in each harbour's end zone by one curve's track to the busiest berth.

    The mean of tracks to different docks would cross land.
    """
    tracks = [curve["xyz"] for curve in curves]
    for zone_m, is_harbour_end in zip(end_zones_m, is_harbour, strict=True):
        if is_harbour_end:
            line = _replace_start(line, tracks, zone_m)
        line = line[::-1]
        tracks = [track[::-1] for track in tracks]
    return resample_line(line)


def _replace_start(line: np.ndarray, tracks: Sequence[np.ndarray], zone_m: float) -> np.ndarray:
    """Return `line`, starting with the track from the busiest berth that passes nearest to the edge of the zone."""
    junction = int(np.argmax(sphere.compute_norm(line - line[0]) >= zone_m))
    starts = np.array([track[0] for track in tracks])
    busiest_indexes = max(KDTree(starts).query_ball_point(starts, _BERTH_RADIUS_M), key=len)
    busiest_tracks = [resample_line(tracks[index]) for index in busiest_indexes]
    track = min(busiest_tracks, key=lambda track: sphere.compute_norm(track - line[junction]).min())
    return np.vstack([track[: np.argmin(sphere.compute_norm(track - line[junction]))], line[junction:]])
