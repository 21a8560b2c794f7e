"""A* over the nodes of traffic and the leaves of water together.

A state is a node's index, or an index after those for the origin, the destination and each leaf that is reached. A
leaf's point is where the best path enters it.
"""

import heapq
import math
from typing import NamedTuple

import numpy as np
from numba import njit

from aisnav_spark.paths.cells import (
    CLEARANCE_TO_CELL_SHIFT,
    DIRECTION_BITS,
    DIRECTION_COUNT,
    get_key_range,
    make_cell_key,
)
from aisnav_spark.paths.graph import LAND_COST, OPEN_WATER_COST, Graph
from aisnav_spark.paths.water import (
    PIXEL_M,
    find_clearance_shift,
    find_leaf,
    get_vector,
    is_arc_clear,
    measure_arc_m,
    to_vector,
)
from aisnav_spark.paths.water_source import HEIGHT_PX, PIXEL_DEG, WIDTH_PX

FOUND, EXHAUSTED, ABANDONED = range(3)
NO_NODE = -1

# The weight of the heuristic grows while a search lasts, so a short search is near exact and a long one is quick.
_WORK_PER_WEIGHT = 5000
_WEIGHT_GROWTH = 1.2
_MAX_WEIGHT = 1.1 * OPEN_WATER_COST
_LEAF_EXPANSION_WORK = 4  # in expansions of a node
# A leaf is deferred if it is small, and also this many times smaller than its distance from the nearer endpoint.
# Otherwise a search around a continent would enter every creek.
_MAX_DISTANCE_TO_LEAF_RATIO = 30
_MIN_UNDEFERRED_SHIFT = 6  # 10 km, which passes the Strait of Dover
_MAX_SHORTCUT_LEAVES = 4  # a line straight to the destination is tried from this many times the size of a leaf
_ICE_COST = 20 * OPEN_WATER_COST
_ICE_FREE_ROWS = ((90 - 62) / PIXEL_DEG, (90 + 68) / PIXEL_DEG)  # from 62°S to 68°N, which is the Arctic's coast
_ICE_MARGIN_PX = 4 / PIXEL_DEG  # an endpoint near or beyond those rows moves them
_INSET_PX = 0.01

type Move = tuple[int, float]  # the next state, and the cost of the move


class States(NamedTuple):
    """One entry for each state. Only the first two arrays are initialised."""

    costs: np.ndarray  # 0 until the state is reached
    is_closed: np.ndarray
    parents: np.ndarray
    points: np.ndarray
    remaining_m: np.ndarray
    deferrals: np.ndarray  # factors of the priority


def allocate_states(graph: Graph, max_leaf_count: int) -> States:
    count = len(graph.keys) + 2 + max_leaf_count
    return States(
        costs=np.zeros(count),
        is_closed=np.zeros(count, bool),
        parents=np.empty(count, np.int64),
        points=np.empty((count, 2)),
        remaining_m=np.empty(count),
        deferrals=np.empty(count),
    )


@njit(cache=True)
def find_node_range(keys: np.ndarray, x: int, y: int, shift: int) -> tuple[int, int]:
    """Return the range of the nodes whose cells start in the square of `shift` that holds a pixel."""
    first_key, end_key = get_key_range(x, min(max(y, 0), HEIGHT_PX - 1), shift)
    return int(np.searchsorted(keys, first_key)), int(np.searchsorted(keys, end_key))


@njit(cache=True)
def _link_endpoint(quadtree: np.ndarray, graph: Graph, x: float, y: float) -> dict[int, float]:
    """Map the nodes in the 3 × 3 squares around an endpoint to the cost of the line between it and them."""
    clearance_shift = find_clearance_shift(quadtree, int(x), int(y))
    shift = max(clearance_shift, CLEARANCE_TO_CELL_SHIFT - 1)
    endpoint = to_vector(x, y)
    link_costs = {}
    for square in range(9):
        square_x = int(x) + (square % 3 - 1 << shift)
        square_y = int(y) + (square // 3 - 1 << shift)
        first_node, end_node = find_node_range(graph.keys, square_x, square_y, shift)
        for node in range(first_node, end_node):
            vector = get_vector(graph.vectors, node)
            distance_m = measure_arc_m(endpoint, vector)
            if shift == clearance_shift or is_arc_clear(quadtree, endpoint, vector):
                link_costs[node] = OPEN_WATER_COST * distance_m
            elif distance_m < math.sqrt(2) * PIXEL_M:
                link_costs[node] = LAND_COST * distance_m
    return link_costs


@njit(cache=True)
def _list_adjacent_leaves(quadtree: np.ndarray, x: int, y: int, shift: int) -> list[tuple[float, float, int]]:
    """For each leaf of water beside a leaf, return a point just across the middle of their border, and its shift."""
    size = 1 << shift
    west = x >> shift << shift
    south = y >> shift << shift
    leaves = []
    for side in range(4):
        is_meridian = side < 2
        across = (west if is_meridian else south) + (size + _INSET_PX if side % 2 else -_INSET_PX)
        start = south if is_meridian else west
        along = start
        while along < start + size:
            pixel_x, pixel_y = (math.floor(across), along) if is_meridian else (along, math.floor(across))
            leaf_shift, is_water = find_leaf(quadtree, pixel_x, pixel_y)
            border_px = min(1 << leaf_shift, size)
            middle = along + border_px / 2
            if is_water:
                leaves.append((across % WIDTH_PX, middle, leaf_shift) if is_meridian else (middle, across, leaf_shift))
            along += border_px
    return leaves


@njit(cache=True)
def _append_node_moves(graph: Graph, node: int, moves: list[Move]) -> None:
    """Append the moves along the edges of `node`, and to the other directions of its cell."""
    vector = get_vector(graph.vectors, node)
    for edge in range(graph.edge_bounds[node], graph.edge_bounds[node + 1]):
        moves.append((graph.edge_targets[edge], graph.edge_costs[edge]))
    cell = graph.keys[node] >> DIRECTION_BITS
    for target in range(max(node - DIRECTION_COUNT + 1, 0), min(node + DIRECTION_COUNT, len(graph.keys))):
        if graph.keys[target] >> DIRECTION_BITS == cell and target != node:
            moves.append((target, OPEN_WATER_COST * measure_arc_m(vector, get_vector(graph.vectors, target))))


@njit(cache=True)
def _count_deferral_steps(shift: int, endpoint_distance_m: float) -> float:
    """Return how many times a leaf's side must double for it not to be deferred."""
    ratio = endpoint_distance_m / (_MAX_DISTANCE_TO_LEAF_RATIO * PIXEL_M * (1 << shift))
    return max(min(math.log2(max(ratio, 1.0)), _MIN_UNDEFERRED_SHIFT - shift), 0.0)


@njit(cache=True)
def find_leaf_keys(quadtree: np.ndarray, points: np.ndarray) -> np.ndarray:
    keys = np.zeros(len(points), np.int64)
    for index in range(len(points)):
        x, y = int(points[index, 0]), int(points[index, 1])
        keys[index] = make_cell_key(x, y, find_leaf(quadtree, x, y)[0])
    return keys


@njit(cache=True)
def _compute_priority(cost: float, remaining_m: float, deferral: float, weight: float) -> float:
    return (cost + weight * remaining_m) * deferral


@njit(cache=True)
def search_states(
    quadtree: np.ndarray,
    graph: Graph,
    states: States,
    endpoints: np.ndarray,
    max_expansion_count: int,
    deferral_growth: float,
    exempt_leaves: np.ndarray,
) -> int:
    """Search from `endpoints[0]` to `endpoints[1]`, which are in pixels, and fill `states`.

    A deferred leaf's priority is multiplied by `deferral_growth` for each halving of its side, unless its key is among
    the sorted `exempt_leaves`.

    Returns:
        `FOUND`, `EXHAUSTED` if there is no path, or `ABANDONED` after `max_expansion_count` or if `states` is full.
    """
    costs, is_closed, parents, points, remaining_m, deferrals = states
    origin = len(graph.keys)
    destination = origin + 1
    origin_vector = to_vector(endpoints[0, 0], endpoints[0, 1])
    destination_vector = to_vector(endpoints[1, 0], endpoints[1, 1])
    destination_links = _link_endpoint(quadtree, graph, endpoints[1, 0], endpoints[1, 1])
    destination_leaf = find_leaf_keys(quadtree, endpoints)[1]
    ice_south_y = min(_ICE_FREE_ROWS[0], min(endpoints[0, 1], endpoints[1, 1]) - _ICE_MARGIN_PX)
    ice_north_y = max(_ICE_FREE_ROWS[1], max(endpoints[0, 1], endpoints[1, 1]) + _ICE_MARGIN_PX)
    states_by_leaf = {-1: destination}  # the entry only sets the types
    weight = _WEIGHT_GROWTH
    expansion_count = 0
    work = 0  # since the weight last grew
    heap = [(0.0, origin)]
    costs[origin] = 1.0
    remaining_m[destination] = 0.0
    deferrals[destination] = 1.0
    points[origin, 0], points[origin, 1] = endpoints[0, 0], endpoints[0, 1]
    points[destination, 0], points[destination, 1] = endpoints[1, 0], endpoints[1, 1]
    moves = [(node, cost) for node, cost in _link_endpoint(quadtree, graph, endpoints[0, 0], endpoints[0, 1]).items()]
    entries = [(0.0, 0.0, 0)]  # into leaves: x, y and the leaf's shift

    while heap:
        state = heapq.heappop(heap)[1]
        if state == destination:
            return FOUND
        if is_closed[state]:
            continue
        is_closed[state] = True
        is_node = state < origin
        x, y = (graph.points[state, 0], graph.points[state, 1]) if is_node else (points[state, 0], points[state, 1])
        vector = get_vector(graph.vectors, state) if is_node else to_vector(x, y)
        shift, is_water = find_leaf(quadtree, int(x), int(y))
        water_cost = OPEN_WATER_COST if ice_south_y < y < ice_north_y else _ICE_COST
        distance_m = measure_arc_m(vector, destination_vector)

        entries.clear()
        if is_water and state <= origin:
            entries.append((x, y, shift))
        if is_node:
            _append_node_moves(graph, state, moves)
            if state in destination_links:
                moves.append((destination, destination_links[state]))
        elif state != origin:
            entries = _list_adjacent_leaves(quadtree, int(x), int(y), shift)
            first_node, end_node = find_node_range(graph.keys, int(x), int(y), shift)
            for node in range(first_node, end_node):
                if not is_closed[node]:
                    moves.append((node, water_cost * measure_arc_m(vector, get_vector(graph.vectors, node))))

        is_shortcut = not costs[destination] or costs[state] + water_cost * distance_m < costs[destination]
        if is_water and is_shortcut:
            is_in_last_leaf = make_cell_key(int(x), int(y), shift) == destination_leaf
            is_near = distance_m < _MAX_SHORTCUT_LEAVES * PIXEL_M * (1 << shift)
            if is_in_last_leaf or (is_near and is_arc_clear(quadtree, vector, destination_vector)):
                moves.append((destination, water_cost * distance_m))

        for entry_x, entry_y, entry_shift in entries:
            leaf = make_cell_key(int(entry_x), int(entry_y), entry_shift)
            target = states_by_leaf.setdefault(leaf, destination + len(states_by_leaf))
            if target == len(costs):
                return ABANDONED
            if is_closed[target]:
                continue
            entry = to_vector(entry_x, entry_y)
            cost = water_cost * measure_arc_m(vector, entry)
            entry_remaining_m = measure_arc_m(entry, destination_vector)
            # Two entries to a leaf are at different points, so they are compared with the distance that remains.
            total_cost = costs[state] + cost + OPEN_WATER_COST * entry_remaining_m
            if not costs[target] or total_cost < costs[target] + OPEN_WATER_COST * remaining_m[target]:
                costs[target] = 0  # so that the move is accepted
                points[target, 0], points[target, 1] = entry_x, entry_y
                remaining_m[target] = entry_remaining_m
                endpoint_distance_m = min(entry_remaining_m, measure_arc_m(entry, origin_vector))
                is_exempt = np.searchsorted(exempt_leaves, leaf) != np.searchsorted(exempt_leaves, leaf + 1)
                step_count = 0.0 if is_exempt else _count_deferral_steps(entry_shift, endpoint_distance_m)
                deferrals[target] = deferral_growth**step_count
                moves.append((target, cost))

        for target, cost in moves:
            if not is_closed[target] and (not costs[target] or costs[state] + cost < costs[target]):
                if target < origin:
                    remaining_m[target] = measure_arc_m(get_vector(graph.vectors, target), destination_vector)
                    deferrals[target] = 1.0
                costs[target] = costs[state] + cost
                parents[target] = state
                priority = _compute_priority(costs[target], remaining_m[target], deferrals[target], weight)
                heapq.heappush(heap, (priority, target))
        moves.clear()

        expansion_count += 1
        if expansion_count == max_expansion_count:
            return ABANDONED
        work += 1 if is_node else _LEAF_EXPANSION_WORK
        if work >= _WORK_PER_WEIGHT and weight < _MAX_WEIGHT:
            work = 0
            weight *= _WEIGHT_GROWTH
            heap = [
                (_compute_priority(costs[state], remaining_m[state], deferrals[state], weight), state)
                for _, state in heap
                if not is_closed[state]
            ]
            heapq.heapify(heap)
    return EXHAUSTED


def trace_path(graph: Graph, states: States) -> tuple[np.ndarray, np.ndarray]:
    """Return the points of the path that `search_states` found, and the node of each, or `NO_NODE`.

    If that did not reach the destination, the path leads to the costliest state that it did reach.
    """
    origin = len(graph.keys)
    destination = origin + 1
    path = [destination if states.costs[destination] else int(states.costs.argmax())]
    while path[-1] != origin:
        path.append(int(states.parents[path[-1]]))
    path_states = np.array(path[::-1])
    is_node = path_states < origin
    points = states.points[path_states]
    points[is_node] = graph.points[path_states[is_node]]
    return points, np.where(is_node, path_states, NO_NODE)


@njit(cache=True)
def mask_navigable(quadtree: np.ndarray, keys: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Whether each of `pixels` is water or has traffic."""
    is_navigable = np.zeros(len(pixels), np.bool_)
    for index in range(len(pixels)):
        x, y = pixels[index, 0], pixels[index, 1]
        first_node, end_node = find_node_range(keys, x, y, np.int64(0))
        is_navigable[index] = end_node > first_node or find_leaf(quadtree, x, y)[1]
    return is_navigable
