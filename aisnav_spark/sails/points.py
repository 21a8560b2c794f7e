"""The points of a fragment, packed as bytes so that Spark moves them without decoding them."""

import numpy as np
import pyarrow as pa

from aisnav_spark.core.arrow import get_buffers
from aisnav_spark.core.timestamps import SECOND_US

MIN_DISTANCE_M = 100  # a shorter sail is a moored vessel's jitter
POINT = np.dtype(
    [
        ("time_us", "<i8"),
        ("lon", "<f8"),
        ("lat", "<f8"),
        ("speed_kn", "<f4"),
        ("course_deg", "<f4"),
        ("heading_deg", "<f4"),
    ]
)
STATES = ("moving", "pause", "still")
MOVING, PAUSE, STILL = range(len(STATES))

# Negative codes that take the place of a dropped fix's track number.
SPIKE = -1
SAME_TIME = -2
COARSE = -3
DELAYED_COPY = -4
PLACEHOLDER_ID = -5
DROP_REASONS = {
    SPIKE: "spike",
    SAME_TIME: "same_time",
    COARSE: "coarse",
    DELAYED_COPY: "delayed_copy",
    PLACEHOLDER_ID: "placeholder_id",
}

_MIN_HOLE_S = 400  # class B reports every 3 minutes when slow, and one report may be lost
_HOLE_INTERVAL_COUNT = 4  # a hole is longer than this many of the vessel's reporting intervals


def pack_points(points: np.ndarray, bounds: np.ndarray) -> pa.Array:
    """Return a binary array whose element `i` holds `points[bounds[i] : bounds[i + 1]]`."""
    offsets = pa.py_buffer((bounds * POINT.itemsize).astype(np.int32))
    return pa.Array.from_buffers(pa.binary(), len(bounds) - 1, [None, offsets, pa.py_buffer(points.view(np.uint8))])


def unpack_points(column: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """Return the `points` and `bounds` that `pack_points` packed into `column`."""
    data, offsets = get_buffers(column)
    return data.view(POINT), offsets // POINT.itemsize


def find_holes(steps_s: np.ndarray, max_gap_s: float, interval_s: np.ndarray | None = None) -> np.ndarray:
    """Return a mask of the steps that are too long for the vessel's reporting interval. No line crosses them.

    Args:
        steps_s: The durations between consecutive fixes.
        max_gap_s: A longer step is always a hole.
        interval_s: The reporting interval, for each step or for all. The default is the upper median of `steps_s`.
    """
    if interval_s is None:
        middle = len(steps_s) // 2
        interval_s = np.sort(steps_s)[middle : middle + 1]  # a slice, because there may be no steps
    threshold_s = np.maximum(_HOLE_INTERVAL_COUNT * interval_s, _MIN_HOLE_S)
    return steps_s > np.minimum(threshold_s, max_gap_s)


def compute_steps_s(points: np.ndarray) -> np.ndarray:
    return np.diff(points["time_us"]) / SECOND_US
