"""Remove the turns that traffic does not explain.

A search detours to any track that goes its way, even in diffuse traffic, where a ship sails straight. So the lines
between its vertices get new costs, from the traffic on the same course in wider squares, and each turn has a cost.
"""

import math

import numpy as np
from numba import njit

from aisnav_spark.paths.cells import DIRECTION_BITS, SHIFT_MASK, to_cell_shift
from aisnav_spark.paths.graph import Graph
from aisnav_spark.paths.search import find_node_range
from aisnav_spark.paths.water import (
    PIXEL_M,
    PIXEL_RAD,
    Vector,
    find_clearance_shift,
    get_vector,
    interpolate_arc,
    is_arc_clear,
    measure_arc_m,
    wrap_offset,
)

_SPANS = (1, 2, 3, 4, 6, 9, 13, 20, 30, 45, 70)  # the numbers of steps that one line may replace
_MAX_SAMPLE_COUNT = 16  # of a line
_MIN_SAMPLE_SPACING_M = 3 * PIXEL_M
_MAX_COURSE_DIFFERENCE_RAD = math.radians(22)  # where the weight of traffic reaches 0; it is a half at 12°
# A metre costs `1 + penalty / (1 + passages) ** _PASSAGE_EXPONENT`. Near a shore, water without traffic is often a
# shoal. Further out it is not, and on an ocean a few tracks are no sign of a lane.
_COASTAL_PENALTY = 5.0
_OFFSHORE_PENALTY = 1.4
_OFFSHORE_SHIFT = 8  # a clearance of 39 km
_IGNORED_PASSAGES_PER_SHIFT = 2  # beyond `_OFFSHORE_SHIFT`
_PASSAGE_EXPONENT = 0.3
# A turn costs `_MIN_TURN_COST_M * side ** _TURN_COST_EXPONENT`, by the cells' side in pixels.
# Ships turn less often offshore.
_MIN_TURN_COST_M = 100
_TURN_COST_EXPONENT = 1.6


@njit(cache=True)
def _measure_line_cost(quadtree: np.ndarray, graph: Graph, a: Vector, b: Vector) -> float:
    """Return the cost of the great circle from `a` to `b`, and of one turn."""
    keys, courses_rad, weights = graph.keys, graph.courses_rad, graph.weights
    length_m = measure_arc_m(a, b)
    sample_count = min(int(length_m / _MIN_SAMPLE_SPACING_M) + 1, _MAX_SAMPLE_COUNT)
    cost_sum = 0.0
    cell_shift_sum = 0
    x, y = interpolate_arc(a, b, 0.0)
    for sample in range(sample_count):
        next_x, next_y = interpolate_arc(a, b, (sample + 1) / sample_count)
        offset_x, offset_y = wrap_offset(next_x - x), next_y - y
        course_rad = math.atan2(offset_x * math.sin(y * PIXEL_RAD), offset_y)
        pixel_x, pixel_y = int(x + offset_x / 2), int(y + offset_y / 2)
        clearance_shift = find_clearance_shift(quadtree, pixel_x, pixel_y)
        shift = max(min(clearance_shift, _OFFSHORE_SHIFT) - 1, 1)
        first_node, end_node = find_node_range(keys, pixel_x, pixel_y, shift)
        passage_count = 0.0
        for node in range(first_node, end_node):
            difference_rad = min(abs(courses_rad[node] - course_rad), abs(courses_rad[node] - course_rad - math.tau))
            if difference_rad < _MAX_COURSE_DIFFERENCE_RAD:
                cells_per_passage = 1 << max(shift - (keys[node] >> DIRECTION_BITS & SHIFT_MASK), 0)
                closeness = (1 - (difference_rad / _MAX_COURSE_DIFFERENCE_RAD) ** 2) ** 2
                passage_count += closeness * weights[node] / cells_per_passage
        penalty = _COASTAL_PENALTY if clearance_shift < _OFFSHORE_SHIFT else _OFFSHORE_PENALTY
        passage_count = max(passage_count - _IGNORED_PASSAGES_PER_SHIFT * max(clearance_shift - _OFFSHORE_SHIFT, 0), 0)
        cost_sum += 1 + penalty / (1 + passage_count) ** _PASSAGE_EXPONENT
        cell_shift_sum += to_cell_shift(clearance_shift)
        x, y = next_x, next_y
    turn_cost = _MIN_TURN_COST_M * 2 ** (_TURN_COST_EXPONENT * cell_shift_sum / sample_count)
    return length_m * cost_sum / sample_count + turn_cost


@njit(cache=True)
def select_turns(quadtree: np.ndarray, graph: Graph, vectors: np.ndarray) -> np.ndarray:
    """Return a mask of the vertices of the cheapest line through some of `vectors`, by dynamic programming."""
    last = len(vectors) - 1
    costs = np.zeros(len(vectors))
    parents = np.zeros(len(vectors), np.int64)
    for end in range(1, last + 1):
        b = get_vector(vectors, end)
        costs[end] = math.inf
        for start in range(end - 1, -1, -1):
            is_candidate = end - start in _SPANS or start == 0 or end == last
            a = get_vector(vectors, start)
            if not is_candidate or costs[start] + measure_arc_m(a, b) >= costs[end]:
                continue
            # The cost takes a bounded number of samples, so it is tested before the water.
            cost = costs[start] + _measure_line_cost(quadtree, graph, a, b)
            if cost < costs[end] and (end - start == 1 or is_arc_clear(quadtree, a, b)):
                costs[end] = cost
                parents[end] = start
    is_kept = np.zeros(len(vectors), np.bool_)
    index = last
    while not is_kept[0]:
        is_kept[index] = True
        index = parents[index]
    return is_kept
