"""Tracks under way as straight segments, and a sample of them whose size follows the area sailed."""

import numpy as np
from numba import njit

from aisnav_spark.core.ids import hash_content
from aisnav_spark.core.runs import mark_run_starts
from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.geo import sphere
from aisnav_spark.lanes.passages import mask_uncertain_holes
from aisnav_spark.sails.points import MOVING
from aisnav_spark.sails.track import TrackBatch

# A run is a part of a track that is under way and has no hole that could hide a turn.
SEGMENT = np.dtype(
    [
        ("start", "<f8", 3),
        ("end", "<f8", 3),
        ("vessel_hash", "<u8"),
        ("priority", "<f8"),  # uniform in [0, 1). It is the same for all the segments of a run, and identifies it.
        ("along_m", "<f8"),  # from the start of the run
        ("time_us", "<i8"),  # at `start`
        ("duration_s", "<f8"),
        ("cell", "<i8"),  # of the midpoint and the direction
    ]
)

MAX_SEGMENT_M = 20_000  # a longer one would make the nodes of a spatial index overlap
_MIN_SPEED_KN = 2  # a slower vessel drifts or manoeuvres
_TOLERANCE_M = 20  # between a segment and the fixes that it replaces: about the error of a fix and its antenna
_TOLERANCE_SHARE = 0.005  # of the segment's length, if that is more
_MAX_HOLE_S = 12 * 3600  # between satellite passes
_CELL_M = 2_000
_LONG_SEGMENT_M = 6_000  # a longer segment spans many cells, so it is sampled in cells of this size
_SECTOR_COUNT = 8
_AXIS_CELL_COUNT = 2**18  # exceeds the Earth's diameter in cells of 50 m
_MAX_CELL_SEGMENT_COUNT = 100  # gives a width to about a tenth


@njit(cache=True, nogil=True)
def _mark_corners(xyz: np.ndarray, run_starts: np.ndarray, run_ends: np.ndarray) -> np.ndarray:
    """Simplify each run by the method of Douglas and Peucker, measuring across each chord's great circle."""
    is_corner = np.zeros(len(xyz), np.bool_)
    for run in range(len(run_starts)):
        first = run_starts[run]
        is_corner[first] = is_corner[run_ends[run]] = True
        while first < run_ends[run]:
            last = first + 1
            while not is_corner[last]:
                last += 1
            ax, ay, az = xyz[first, 0], xyz[first, 1], xyz[first, 2]
            dx, dy, dz = xyz[last, 0] - ax, xyz[last, 1] - ay, xyz[last, 2] - az
            length_m = np.sqrt(dx * dx + dy * dy + dz * dz)
            split = -1
            if length_m > MAX_SEGMENT_M or length_m < _TOLERANCE_M:
                split = (first + last) // 2
            else:
                scale = 1 / (length_m * sphere.EARTH_RADIUS_M)
                nx, ny, nz = (ay * dz - az * dy) * scale, (az * dx - ax * dz) * scale, (ax * dy - ay * dx) * scale
                max_error_m = max(_TOLERANCE_M, _TOLERANCE_SHARE * length_m)
                for index in range(first + 1, last):
                    px, py, pz = xyz[index, 0] - ax, xyz[index, 1] - ay, xyz[index, 2] - az
                    along_m = (px * dx + py * dy + pz * dz) / length_m
                    error_m = max(abs(px * nx + py * ny + pz * nz), -along_m, along_m - length_m)
                    if error_m > max_error_m:
                        max_error_m = error_m
                        split = index
            if split > first:
                is_corner[split] = True
            else:
                first = last
    return is_corner


def _mix_bits(values: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def compute_sectors(course_deg: np.ndarray) -> np.ndarray:
    return (course_deg * _SECTOR_COUNT / 360).astype(np.int64) % _SECTOR_COUNT


def compute_cells(xyz: np.ndarray, course_deg: np.ndarray, cell_m: np.ndarray | float) -> np.ndarray:
    """Return a key for each combination of a cube of side `cell_m` and a sector of `course_deg`."""
    x, y, z = (np.floor(axis / cell_m).astype(np.int64) for axis in xyz.T)
    return ((x * _AXIS_CELL_COUNT + y) * _AXIS_CELL_COUNT + z) * _SECTOR_COUNT + compute_sectors(course_deg)


def extract_segments(tracks: TrackBatch) -> np.ndarray:
    """Return the `SEGMENT` records of all the runs of `tracks`."""
    is_moving = tracks.state == MOVING
    is_under_way = is_moving[1:] & is_moving[:-1] & ~mask_uncertain_holes(tracks, _MAX_HOLE_S) & ~tracks.is_jump
    edges = np.flatnonzero(np.diff(is_under_way, prepend=False, append=False))
    run_starts = edges[::2].copy()
    corners = np.flatnonzero(_mark_corners(tracks.xyz, run_starts, edges[1::2].copy()))
    runs = np.searchsorted(run_starts, corners, side="right") - 1
    xyz = tracks.xyz[corners]
    along_m = sphere.accumulate_distance_m(xyz) if len(xyz) else np.zeros(0)
    duration_s = np.diff(tracks.points["time_us"][corners]) / SECOND_US
    is_fast = np.diff(along_m) > _MIN_SPEED_KN * sphere.KNOT_M_S * duration_s
    indexes = np.flatnonzero((runs[1:] == runs[:-1]) & is_fast)

    vessel_hashes = np.array([int(hash_content(vessel_id), 16) for vessel_id in tracks.vessel_ids], np.uint64)
    run_vessel_hashes = vessel_hashes[tracks.find_track_indexes(run_starts)]
    run_hashes = _mix_bits(run_vessel_hashes + tracks.points["time_us"][run_starts].astype(np.uint64))
    run_along_m = along_m[np.searchsorted(corners, run_starts)]
    runs = runs[indexes]
    segments = np.zeros(len(indexes), SEGMENT)
    segments["start"] = xyz[indexes]
    segments["end"] = xyz[indexes + 1]
    segments["vessel_hash"] = run_vessel_hashes[runs]
    segments["priority"] = (run_hashes[runs] >> np.uint64(11)) / 2**53
    segments["along_m"] = (along_m[indexes] - run_along_m[runs]).round()
    segments["time_us"] = tracks.points["time_us"][corners[indexes]]
    segments["duration_s"] = duration_s[indexes]
    is_long = np.diff(along_m)[indexes] > _LONG_SEGMENT_M
    cells = compute_cells(*locate_segments(segments), np.where(is_long, _LONG_SEGMENT_M, _CELL_M))
    segments["cell"] = 2 * cells + is_long
    return segments


def locate_segments(segments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each segment's midpoint and course."""
    midpoints = sphere.project_to_surface(segments["start"] + segments["end"])
    return midpoints, sphere.to_course_deg(midpoints, segments["end"] - segments["start"])


def _rank_in_cells(segments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `segments` sorted by cell and priority, and each one's rank within its cell."""
    segments = segments[np.lexsort((segments["along_m"], segments["priority"], segments["cell"]))]
    indexes = np.arange(len(segments))
    return segments, indexes - np.maximum.accumulate(indexes * mark_run_starts(segments["cell"]))


def thin_segments(segments: np.ndarray) -> np.ndarray:
    """Keep the segments of lowest priority in each cell. Thinning parts first, and then their union, gives the same."""
    segments, ranks = _rank_in_cells(segments)
    return segments[ranks <= _MAX_CELL_SEGMENT_COUNT]


def weigh_segments(segments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sample in order of run and distance, and the number of segments that each one stands for.

    A full cell holds the runs whose priority is below that of its last segment, which is thus its sampling rate.
    """
    segments, ranks = _rank_in_cells(segments)
    cell_indexes = np.cumsum(ranks == 0) - 1
    rates = np.ones(len(segments))
    is_limit = ranks == _MAX_CELL_SEGMENT_COUNT
    rates[cell_indexes[is_limit]] = segments["priority"][is_limit]
    indexes = np.flatnonzero(segments["priority"] < rates[cell_indexes])
    indexes = indexes[np.lexsort((segments["along_m"][indexes], segments["priority"][indexes]))]
    return segments[indexes], 1 / rates[cell_indexes[indexes]]
