"""Lanes' names, such as `Zeebrugge 12 km NW to Vlissingen, eastbound`."""

from collections import Counter
from functools import cache

import numpy as np
import pyarrow as pa

from aisnav_spark.geo import sphere
from aisnav_spark.lanes.matching import locate_ends
from aisnav_spark.ports.locality import describe_position
from aisnav_spark.routes.route import decode_line

_MAX_LOOP_GAP_SHARE = 0.1  # of a lane's length. The course between ends that are nearer does not describe it.


def name_lanes(lanes: pa.Table) -> list[str]:
    """Return a distinct name for each row, from its `centreline`. A repeated one gets a number, from north to south."""

    @cache
    def describe_end(*xyz: float) -> str:
        return describe_position(np.array(xyz), "gate")

    centrelines = lanes["centreline"].to_pylist()
    ends_xyz = locate_ends(lanes)
    names = [""] * len(lanes)
    name_counts = Counter[str]()
    for index in np.lexsort(-ends_xyz.mean(axis=1).T):
        origin, destination = (describe_end(*xyz) for xyz in ends_xyz[index].round())
        extent = origin if origin == destination else f"{origin} to {destination}"
        name = f"{extent}, {_describe_direction(decode_line(centrelines[index]))}"
        name_counts[name] += 1
        names[index] = name if name_counts[name] == 1 else f"{name} ({name_counts[name]})"
    return names


def _describe_direction(xyz: np.ndarray) -> str:
    """Return `eastbound` and so on, or the sense of rotation of a loop."""
    chord = xyz[-1] - xyz[0]
    if sphere.compute_norm(chord) > _MAX_LOOP_GAP_SHARE * sphere.accumulate_distance_m(xyz)[-1]:
        return f"{sphere.to_compass_point(float(sphere.to_course_deg(xyz[0] + chord / 2, chord)))}bound"
    offsets = xyz - xyz[0]
    signed_area = np.cross(offsets[:-1], offsets[1:]).sum(axis=0) @ xyz[0]
    return "anticlockwise" if signed_area > 0 else "clockwise"
