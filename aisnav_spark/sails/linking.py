"""Link day tracks across days, for the vessels that share an ID. A day track is one track's fragments on one day."""

import numpy as np
import pyarrow as pa

from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.timestamps import DAY_US, SECOND_US
from aisnav_spark.geo import sphere
from aisnav_spark.sails.cleaning import MAX_OPEN_TRACKS, compute_max_step_m

_MAX_CANDIDATE_TRACKS = (
    2 * MAX_OPEN_TRACKS
)  # the most recently extended; bounds the cost for an ID that many vessels use


def link_tracks(fragments: pa.Table, max_speed_kn: float) -> np.ndarray:
    """Return a track number for each fragment of one vessel ID. `fragments` is sorted by start time.

    Day by day, day tracks are matched one to one with earlier tracks from whose ends they can be reached at
    `max_speed_kn`, the nearest pair first. An unmatched day track starts a new track.
    """
    day_track = get_array(fragments, "day_track")
    if not day_track.any():
        return np.zeros(len(fragments), np.int32)
    start_us = get_array(fragments, "start_time")
    end_us = get_array(fragments, "end_time")
    start_xyz = sphere.to_xyz(get_array(fragments, "start_lon"), get_array(fragments, "start_lat"))
    end_xyz = sphere.to_xyz(get_array(fragments, "end_lon"), get_array(fragments, "end_lat"))
    day = start_us // DAY_US
    group_of_fragment, first_fragment, last_fragment = _group_by_day_track(day, day_track)
    groups_by_day = np.split(np.arange(len(first_fragment)), np.flatnonzero(np.diff(day[first_fragment])) + 1)

    track_of_group = np.full(len(first_fragment), -1, np.int32)
    last_fragment_by_track: dict[int, int] = {}  # the least recently extended track first
    for groups in groups_by_day:
        candidates = list(last_fragment_by_track)[-_MAX_CANDIDATE_TRACKS:]
        ends = np.array([last_fragment_by_track[track] for track in candidates], np.int64)
        starts = first_fragment[groups]
        distance_m = sphere.compute_distance_m(end_xyz[ends, None], start_xyz[None, starts])
        gap_s = (start_us[None, starts] - end_us[ends, None]) / SECOND_US
        is_reachable = distance_m <= compute_max_step_m(max_speed_kn, gap_s)
        matches = _match_nearest_pairs(distance_m, is_reachable)
        for column, group in enumerate(groups):
            track = candidates[matches[column]] if column in matches else len(last_fragment_by_track)
            track_of_group[group] = track
            last_fragment_by_track.pop(track, None)
            last_fragment_by_track[track] = last_fragment[group]
    return track_of_group[group_of_fragment]


def _group_by_day_track(day: np.ndarray, day_track: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each fragment's group, in order of day, and the indexes of each group's first and last fragments."""
    keys = day * (day_track.max() + 1) + day_track
    _, first_fragment, group_of_fragment = np.unique(keys, return_index=True, return_inverse=True)
    last_fragment = np.zeros_like(first_fragment)
    np.maximum.at(last_fragment, group_of_fragment, np.arange(len(keys)))
    return group_of_fragment, first_fragment, last_fragment


def _match_nearest_pairs(distance_m: np.ndarray, is_allowed: np.ndarray) -> dict[int, int]:
    """Match rows and columns one to one, greedily by ascending distance, and return each matched column's row."""
    row_by_column: dict[int, int] = {}
    matched_rows = set()
    for row, column in np.argwhere(is_allowed)[np.argsort(distance_m[is_allowed], kind="stable")].tolist():
        if row not in matched_rows and column not in row_by_column:
            matched_rows.add(row)
            row_by_column[column] = row
    return row_by_column
