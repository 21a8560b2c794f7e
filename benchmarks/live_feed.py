"""The feed of the benchmark `live`: a file a second, in which 10,000 vessels sail up and down one lane.

From file 10 n on, vessel n also reports from a second position, which should raise a `shared_id` alert. Vessel 0 does
not, since it has no earlier fixes.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa

from aisnav_spark.geo import sphere
from aisnav_spark.simulate.formats import ReportFileWriter
from aisnav_spark.simulate.sea import ISLAND_NORTH_LANE, accumulate_plane_distance, project_to_sphere
from benchmarks.inputs import SEA_CENTRE, SEED

FIRST_MMSI = 219_500_000
_VESSEL_COUNT = 10_000
_STEPS_PER_FILE = 4  # each vessel reports once a step
ROWS_PER_FILE = _VESSEL_COUNT * _STEPS_PER_FILE
_START_S = 1_750_000_020
_STEP_S = 3  # the feed's clock runs 12 times as fast as real time, so that every rule has the history that it needs
_LINE_M = ISLAND_NORTH_LANE.line_m
_SPEED_M_S = 6.2
_LOOK_AHEAD_M = 10  # the course points at the lane this far ahead
_CONSTANT_COLUMNS = {"sog_kn": 12.0, "heading_deg": 511.0, "name": "LOAD", "type": 70}

_FILES_BETWEEN_ALERTS = 10
_DISPLACED_FIX_COUNT = 3  # six jumps between the two positions, the last of which is the evidence for a shared ID
_STEPS_BETWEEN_DISPLACED_FIXES = 20
_DISPLACEMENT_LAT_DEG = 1
_STEPS_TO_EVIDENCE = (_DISPLACED_FIX_COUNT - 1) * _STEPS_BETWEEN_DISPLACED_FIXES


def find_evidence_file(vessel_index: int) -> int:
    """Return the index of the file that holds the vessel's last displaced fix."""
    return _FILES_BETWEEN_ALERTS * vessel_index + _STEPS_TO_EVIDENCE // _STEPS_PER_FILE


def count_expected_alerts(last_file_index: int) -> int:
    return (last_file_index - find_evidence_file(0)) // _FILES_BETWEEN_ALERTS


def _is_displaced(vessel_index: np.ndarray, step: np.ndarray) -> np.ndarray:
    elapsed_steps = step - _FILES_BETWEEN_ALERTS * _STEPS_PER_FILE * vessel_index
    is_in_episode = (vessel_index > 0) & (elapsed_steps >= 0) & (elapsed_steps <= _STEPS_TO_EVIDENCE)
    return is_in_episode & (elapsed_steps % _STEPS_BETWEEN_DISPLACED_FIXES == 0)


def _interpolate_lane(distance_m: np.ndarray, vertex_distance_m: np.ndarray) -> np.ndarray:
    plane_m = np.column_stack([np.interp(distance_m, vertex_distance_m, axis) for axis in _LINE_M.T])
    return project_to_sphere(plane_m, SEA_CENTRE)


def _simulate_file(file_index: int, vertex_distance_m: np.ndarray, start_offsets_m: np.ndarray) -> pa.Table:
    vessel_index = np.tile(np.arange(_VESSEL_COUNT), _STEPS_PER_FILE)
    step = np.repeat(_STEPS_PER_FILE * file_index + np.arange(_STEPS_PER_FILE), _VESSEL_COUNT)
    lane_length_m = vertex_distance_m[-1]
    round_trip_m = (start_offsets_m[vessel_index] + _SPEED_M_S * _STEP_S * step) % (2 * lane_length_m)
    distance_m = lane_length_m - np.abs(lane_length_m - round_trip_m)
    direction = np.sign(lane_length_m - round_trip_m)
    xyz = _interpolate_lane(distance_m, vertex_distance_m)
    ahead_xyz = _interpolate_lane(distance_m + _LOOK_AHEAD_M * direction, vertex_distance_m)
    lon, lat = sphere.to_lonlat(xyz)
    lat += _DISPLACEMENT_LAT_DEG * _is_displaced(vessel_index, step)
    return pa.table(
        {
            "mmsi": FIRST_MMSI + vessel_index,
            "time_s": _START_S + _STEP_S * step,
            "lon": lon.round(5),
            "lat": lat.round(5),
            "cog_deg": sphere.to_course_deg(xyz, ahead_xyz - xyz).round(1) % 360,
            **{name: pa.repeat(value, ROWS_PER_FILE) for name, value in _CONSTANT_COLUMNS.items()},
        }
    )


def write_feed_files(directory: Path, file_count: int) -> list[Path]:
    directory.mkdir()
    vertex_distance_m = accumulate_plane_distance(_LINE_M)
    start_offsets_m = np.random.default_rng(SEED).uniform(0, 2 * vertex_distance_m[-1], _VESSEL_COUNT)
    files = [directory / f"{index}.csv" for index in range(file_count)]
    for index, file in enumerate(files):
        ReportFileWriter(file, "csv").write(_simulate_file(index, vertex_distance_m, start_offsets_m))
    return files
