"""Paths between the ends of held-out passages, scored against the passages' own fixes."""

import time
from itertools import pairwise

import numpy as np
import pandas as pd
import shapely

from aisnav_spark.config import Sails
from aisnav_spark.geo import sphere
from aisnav_spark.paths.edges import build_edge_table, merge_edge_sums, sum_edges
from aisnav_spark.sails.points import MOVING
from aisnav_spark.sails.track import iter_track_batches, sort_fragments

_MIN_MEAN_SPEED_KN = 5  # along the track; a slower vessel is drifting or manoeuvring
_MIN_STRAIGHTNESS = 0.5  # the distance between a passage's ends over its length; less is a round trip
_MAX_OVERRUN = 1.2  # of the duration, up to the next fix
_MAX_CHORD_M = 20_000


def build_edges(fragments, types_by_vessel):
    """Return the rows of `path_edges`, without Spark."""
    return build_edge_table(merge_edge_sums(sum_edges(sort_fragments(fragments), types_by_vessel, Sails())))


def cut_passages(fragments, duration_s, max_count):
    """Return `POINT` arrays: a seeded sample of disjoint passages under way, with no hole, of about `duration_s`."""
    passages = []
    for tracks in iter_track_batches(sort_fragments(fragments), Sails()):
        is_moving = tracks.state == MOVING
        is_continuous = is_moving[:-1] & is_moving[1:] & ~tracks.is_hole & ~tracks.is_jump
        for start, end in pairwise([0, *np.flatnonzero(~is_continuous) + 1, len(is_moving)]):
            time_s = tracks.points["time_us"][start:end] / 1e6
            bounds = start + np.searchsorted(time_s, np.arange(time_s[0], time_s[-1], duration_s))
            for first, last in pairwise(bounds):
                elapsed_s = time_s[last - start] - time_s[first - start]
                length_m = tracks.step_m[first:last].sum()
                is_under_way = length_m > _MIN_MEAN_SPEED_KN * sphere.KNOT_M_S * duration_s
                is_direct = sphere.compute_distance_m(*tracks.xyz[[first, last]]) > _MIN_STRAIGHTNESS * length_m
                if is_under_way and is_direct and elapsed_s < _MAX_OVERRUN * duration_s:
                    passages.append(tracks.points[first : last + 1])
    return [passages[index] for index in np.random.default_rng(0).permutation(len(passages))[:max_count]]


def measure_mean_distance_m(fixes, line):
    """Return the mean distance of `fixes` from `line`, both Cartesian, in an azimuthal equidistant projection."""
    centre = fixes[len(fixes) // 2]
    axes = np.array(sphere.compute_east_north(centre)).T

    def project_points(xyz):
        return sphere.to_unit_vector(xyz @ axes) * sphere.compute_distance_m(xyz, centre)[:, None]

    along_m = sphere.accumulate_distance_m(line)
    dense_line = sphere.interpolate_line(np.union1d(along_m, np.arange(0, along_m[-1], _MAX_CHORD_M)), along_m, line)
    polyline = shapely.linestrings(project_points(np.concatenate([dense_line, line[-1:]])))
    return shapely.distance(shapely.points(project_points(fixes)), polyline).mean()


def score_passages(passages, find_path):
    """Return one row for each passage. It is scored by the straight line if `find_path` returns None.

    Args:
        passages: From `cut_passages`.
        find_path: Takes two `(lon, lat)`, and returns a dictionary like `Aisnav.find_path`'s. Durations are optional.
    """
    rows = []
    for points in passages:
        fixes = sphere.to_xyz(points["lon"], points["lat"])
        start_s = time.perf_counter()
        path = find_path(*((float(point["lon"]), float(point["lat"])) for point in points[[0, -1]]))
        latency_s = time.perf_counter() - start_s
        line = sphere.to_xyz(*np.array(path["coordinates"]).T) if path else fixes[[0, -1]]
        duration_s = (points["time_us"][-1] - points["time_us"][0]) / 1e6
        has_duration = path is not None and "duration_s" in path
        rows.append(
            {
                "is_found": path is not None,
                "error_m": measure_mean_distance_m(fixes, line),
                "straight_error_m": measure_mean_distance_m(fixes, fixes[[0, -1]]),
                "length_ratio": sphere.accumulate_distance_m(line)[-1] / sphere.accumulate_distance_m(fixes)[-1],
                "duration_ratio": path["duration_s"] / duration_s if has_duration else np.nan,
                "is_in_interval": has_duration and path["duration_low_s"] <= duration_s <= path["duration_high_s"],
                "latency_s": latency_s,
            }
        )
    return pd.DataFrame(rows)
