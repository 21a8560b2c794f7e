"""Where the sampled tracks cross a section: a line across the traffic, from metres long to an ocean's width."""

from typing import NamedTuple

import numpy as np
from numba import njit

from aisnav_spark.geo import sphere
from aisnav_spark.lanes.sample import compute_sectors, locate_segments

MAX_ANGLE_RAD = np.radians(45)  # a track that is further from a section's direction does not count as crossing it
SLOT_COUNT = 16  # a lane claims a segment in this many parts
CROSSING = np.dtype(
    [
        ("segment", "i8"),
        ("fraction", "f8"),  # of the segment's length
        ("offset_m", "f8"),  # to starboard of the section's centre
        ("angle_rad", "f8"),  # to starboard of the section's direction
        ("evidence", "f8"),  # 1 / √(the vessel's crossings), as one vessel's passages are not independent
        ("weight", "f8"),  # `evidence` times the number of segments that the sampled one stands for
    ]
)

_LEAF_SIZE = 8
_ORDER_CELL_M = 50
_ORDER_BIT_COUNT = 18  # the Earth's diameter, in cells


class Traffic(NamedTuple):
    """Segments in order of run and distance, and a binary tree of their bounding boxes in position and direction."""

    start: np.ndarray
    end: np.ndarray
    length_m: np.ndarray
    run: np.ndarray
    along_m: np.ndarray
    vessel: np.ndarray  # an index into `vessel_counts`
    weight: np.ndarray
    leaves: np.ndarray  # the indexes of each leaf's segments, padded with -1
    box_centres: np.ndarray  # node `i` has the children `2 i` and `2 i + 1`
    box_radii: np.ndarray
    # The tracer's state, and buffers for `find_crossings`.
    is_claimed: np.ndarray  # segments × slots. The last slot is the end point.
    vessel_counts: np.ndarray
    crossings: np.ndarray


def _order_segments(segments: np.ndarray) -> np.ndarray:
    """Sort by sector of course, and then along a Morton curve."""
    midpoints, course_deg = locate_segments(segments)
    cells = ((midpoints + sphere.EARTH_RADIUS_M) / _ORDER_CELL_M).astype(np.int64)
    keys = compute_sectors(course_deg)
    for bit in reversed(range(_ORDER_BIT_COUNT)):
        keys = 8 * keys + ((cells >> bit) & 1) @ [4, 2, 1]
    return np.argsort(keys, kind="stable")


def index_traffic(segments: np.ndarray, weights: np.ndarray) -> Traffic:
    """Index the result of `weigh_segments`."""
    start = np.ascontiguousarray(segments["start"])
    end = np.ascontiguousarray(segments["end"])
    length_m = sphere.compute_norm(end - start)
    direction = sphere.to_unit_vector(end - start)
    leaf_count = 1 << (len(segments) // _LEAF_SIZE).bit_length()
    leaves = np.full((leaf_count, _LEAF_SIZE), -1)
    leaves.flat[: len(segments)] = _order_segments(segments)

    def compute_node_bounds(extreme: np.ufunc) -> np.ndarray:
        values = np.vstack([np.hstack([extreme(start, end), direction]), np.full(6, np.nan)])
        levels = [extreme.reduce(values[leaves], axis=1)]
        while len(levels[-1]) > 1:
            levels.append(extreme(levels[-1][::2], levels[-1][1::2]))
        return np.vstack([levels[-1], *reversed(levels)])  # node 0 is unused

    lower = compute_node_bounds(np.fmin)
    upper = compute_node_bounds(np.fmax)
    vessel_hashes, vessel = np.unique(segments["vessel_hash"], return_inverse=True)
    return Traffic(
        start=start,
        end=end,
        length_m=length_m,
        run=np.unique(segments["priority"], return_inverse=True)[1],
        along_m=np.ascontiguousarray(segments["along_m"]),
        vessel=vessel,
        weight=weights,
        leaves=leaves,
        box_centres=(lower + upper) / 2,
        box_radii=(upper - lower) / 2,
        is_claimed=np.zeros((len(segments), SLOT_COUNT + 1), bool),
        vessel_counts=np.zeros(len(vessel_hashes), np.int64),
        crossings=np.zeros(len(segments), CROSSING),
    )


@njit(cache=True, nogil=True)
def compute_starboard(centre: np.ndarray, direction: np.ndarray) -> np.ndarray:
    starboard = np.empty(3)
    for axis in range(3):
        second, third = (axis + 1) % 3, (axis + 2) % 3
        starboard[axis] = (
            direction[second] * centre[third] - direction[third] * centre[second]
        ) / sphere.EARTH_RADIUS_M
    return starboard


@njit(cache=True, nogil=True, error_model="numpy")
def find_crossings(traffic: Traffic, centre: np.ndarray, direction: np.ndarray, half_length_m: float) -> np.ndarray:
    """Return the `CROSSING` records of a section, in a buffer that the next call overwrites.

    Args:
        centre: A point on the surface.
        direction: A unit tangent at `centre`, at right angles to the section.
    """
    starboard = compute_starboard(centre, direction)
    min_cosine = np.cos(MAX_ANGLE_RAD)
    box_centres, box_radii, leaves, crossings = (
        traffic.box_centres,
        traffic.box_radii,
        traffic.leaves,
        traffic.crossings,
    )
    start, end, vessel, vessel_counts = traffic.start, traffic.end, traffic.vessel, traffic.vessel_counts
    count = 0
    node = 1
    while node:
        ahead_m = ahead_radius_m = across_m = across_radius_m = max_cosine = 0.0
        for axis in range(3):
            ahead_m += box_centres[node, axis] * direction[axis]
            ahead_radius_m += box_radii[node, axis] * abs(direction[axis])
            across_m += box_centres[node, axis] * starboard[axis]
            across_radius_m += box_radii[node, axis] * abs(starboard[axis])
            max_cosine += box_centres[node, 3 + axis] * direction[axis] + box_radii[node, 3 + axis] * abs(
                direction[axis]
            )
        # An empty node's box is NaN, and fails these tests.
        if (
            abs(ahead_m) <= ahead_radius_m
            and abs(across_m) <= across_radius_m + half_length_m
            and max_cosine >= min_cosine
        ):
            if node < len(leaves):
                node *= 2
                continue
            for slot in range(_LEAF_SIZE):
                segment = leaves[node - len(leaves), slot]
                if segment < 0:
                    break
                start_ahead_m = end_ahead_m = start_across_m = end_across_m = 0.0
                for axis in range(3):
                    start_ahead_m += start[segment, axis] * direction[axis]
                    end_ahead_m += end[segment, axis] * direction[axis]
                    start_across_m += start[segment, axis] * starboard[axis]
                    end_across_m += end[segment, axis] * starboard[axis]
                advance_m = end_ahead_m - start_ahead_m
                if not start_ahead_m <= 0 < end_ahead_m or advance_m < min_cosine * traffic.length_m[segment]:
                    continue
                fraction = -start_ahead_m / advance_m
                offset_m = start_across_m + fraction * (end_across_m - start_across_m)
                if abs(offset_m) <= half_length_m:
                    crossing = crossings[count]
                    crossing["segment"] = segment
                    crossing["fraction"] = fraction
                    crossing["offset_m"] = offset_m
                    crossing["angle_rad"] = np.arctan((end_across_m - start_across_m) / advance_m)
                    vessel_counts[vessel[segment]] += 1
                    count += 1
        while node & 1:  # to the next node in depth-first order, or to 0 after the last
            node >>= 1
        node += node > 0

    for crossing in crossings[:count]:
        crossing["evidence"] = 1 / np.sqrt(vessel_counts[vessel[crossing["segment"]]])
        crossing["weight"] = crossing["evidence"] * traffic.weight[crossing["segment"]]
    for crossing in crossings[:count]:
        vessel_counts[vessel[crossing["segment"]]] = 0
    return crossings[:count]
