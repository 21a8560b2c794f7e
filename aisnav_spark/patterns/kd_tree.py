"""Exact nearest-centre search on a k-d tree, for many points at once.

Neighbouring points take nearly the same path through the tree, so they traverse it as a packet, and each step is one
vector operation. That is several times faster than SciPy's tree, which takes one point at a time.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numba import njit

from aisnav_spark.core.jit import njit_vectorised

_CENTRES_PER_LEAF = 16
_POINTS_PER_PACKET = 32
_PACKETS_PER_TASK = 512
_STACK_SIZE = 128  # the traversal holds at most one node for each level, and one more
_ROOT = 1


class PackedTree(NamedTuple):
    """A complete binary tree in arrays. Node n has children 2n and 2n + 1; the second half of the nodes are leaves."""

    points: np.ndarray  # in tree order, so that each node's are contiguous
    order: np.ndarray  # the index in the input of each row of `points`
    starts: np.ndarray  # node n has `points[starts[n] : ends[n]]`
    ends: np.ndarray
    lower: np.ndarray  # the corners of each node's bounding box (nodes × axes)
    upper: np.ndarray


@njit(cache=True, nogil=True)
def _partition_rows(points: np.ndarray, order: np.ndarray, axis: int, low: int, high: int, rank: int) -> None:
    """Hoare's quickselect: reorder rows `low` to `high` inclusive so that row `rank` divides them along `axis`."""
    while low < high:
        pivot = points[(low + high) // 2, axis]
        left = low
        right = high
        while left <= right:
            while points[left, axis] < pivot:
                left += 1
            while points[right, axis] > pivot:
                right -= 1
            if left <= right:
                order[left], order[right] = order[right], order[left]
                for column in range(points.shape[1]):
                    points[left, column], points[right, column] = points[right, column], points[left, column]
                left += 1
                right -= 1
        if right < rank:
            low = left
        if rank < left:
            high = right


@njit(cache=True, nogil=True)
def _fill_nodes(tree: PackedTree, leaf_size: int) -> None:
    """Compute each node's bounding box, and split its points near the median of the box's widest axis."""
    points, order, starts, ends, lower, upper = tree
    first_leaf = len(starts) // 2
    ends[_ROOT] = len(points)
    for node in range(_ROOT, len(starts)):
        start = starts[node]
        end = ends[node]
        widest_axis = 0
        for axis in range(points.shape[1]):
            low = np.inf
            high = -np.inf
            for row in range(start, end):
                low = min(low, points[row, axis])
                high = max(high, points[row, axis])
            lower[node, axis] = low
            upper[node, axis] = high
            if high - low > upper[node, widest_axis] - lower[node, widest_axis]:
                widest_axis = axis
        if node < first_leaf:
            left_leaf_count = (end - start + 2 * leaf_size - 1) // (2 * leaf_size)  # half, rounded up to full leaves
            middle = min(start + left_leaf_count * leaf_size, end)
            _partition_rows(points, order, widest_axis, start, end - 1, middle)
            starts[2 * node] = start
            ends[2 * node] = middle
            starts[2 * node + 1] = middle
            ends[2 * node + 1] = end


def _build_tree(points: np.ndarray, leaf_size: int) -> PackedTree:
    leaf_count = 1
    while leaf_count * leaf_size < len(points):
        leaf_count *= 2
    node_count = 2 * leaf_count
    tree = PackedTree(
        points=np.array(points, float, order="C"),
        order=np.arange(len(points)),
        starts=np.zeros(node_count, np.int64),
        ends=np.zeros(node_count, np.int64),
        lower=np.empty((node_count, points.shape[1])),
        upper=np.empty((node_count, points.shape[1])),
    )
    _fill_nodes(tree, leaf_size)
    return tree


@njit_vectorised
def _search_packets(packets: np.ndarray, tree: PackedTree, nearest_rows: np.ndarray) -> None:
    """Search depth first, skipping a node unless its box is nearer to some point than that point's best centre so far.

    Args:
        packets: The query points (packets × axes × points).
        tree: The centres.
        nearest_rows: Receives the row of `tree.points` that is nearest to each point (packets × points).
    """
    centres, _, starts, ends, lower, upper = tree
    packet_count, axis_count, point_count = packets.shape
    first_leaf = len(starts) // 2
    stack = np.empty(_STACK_SIZE, np.int64)
    best_squared = np.empty(point_count)  # squared distances, one for each point of the packet
    squared = np.empty(point_count)
    for packet_index in range(packet_count):
        packet = packets[packet_index]
        best_rows = nearest_rows[packet_index]
        best_squared[:] = np.inf
        stack[0] = _ROOT
        depth = 1
        while depth:
            depth -= 1
            node = stack[depth]
            squared[:] = 0
            for axis in range(axis_count):
                low = lower[node, axis]
                high = upper[node, axis]
                for i in range(point_count):
                    squared[i] += max(low - packet[axis, i], packet[axis, i] - high, 0.0) ** 2
            improvable_count = 0
            for i in range(point_count):
                improvable_count += squared[i] < best_squared[i]
            if not improvable_count:
                continue

            if node < first_leaf:
                # Push last, and so visit first, the child that is nearer to the packet's middle point.
                left_minus_right = 0.0
                for axis in range(axis_count):
                    middle = packet[axis, point_count // 2]
                    for child, sign in ((2 * node, 1), (2 * node + 1, -1)):
                        gap = max(lower[child, axis] - middle, middle - upper[child, axis], 0.0)
                        left_minus_right += sign * gap**2
                stack[depth] = 2 * node + (left_minus_right <= 0)
                stack[depth + 1] = 2 * node + (left_minus_right > 0)
                depth += 2
                continue

            for row in range(starts[node], ends[node]):
                squared[:] = 0
                for axis in range(axis_count):
                    coordinate = centres[row, axis]
                    for i in range(point_count):
                        squared[i] += (packet[axis, i] - coordinate) ** 2
                for i in range(point_count):
                    best_rows[i] = row if squared[i] < best_squared[i] else best_rows[i]
                    best_squared[i] = min(squared[i], best_squared[i])


def compute_spatial_order(points: np.ndarray) -> np.ndarray:
    """Return the permutation that sorts `points` by k-d tree leaf, so that each packet of them is compact."""
    return _build_tree(points, _POINTS_PER_PACKET).order


class PointPackets:
    """Query points, packed once for repeated searches. A search is fast if they are in `compute_spatial_order`."""

    def __init__(self, points: np.ndarray) -> None:
        self._point_count, axis_count = points.shape
        padding_count = -len(points) % _POINTS_PER_PACKET
        padded = np.pad(points.astype(float), ((0, padding_count), (0, 0)), "edge")
        self._packets = padded.reshape(-1, _POINTS_PER_PACKET, axis_count).swapaxes(1, 2).copy()

    def find_nearest_centres(self, centres: np.ndarray) -> np.ndarray:
        """Return, for each point, the index of its nearest centre."""
        tree = _build_tree(centres, _CENTRES_PER_LEAF)
        nearest_rows = np.zeros((len(self._packets), _POINTS_PER_PACKET), np.int64)

        def search_chunk(start: int) -> None:
            chunk = slice(start, start + _PACKETS_PER_TASK)
            _search_packets(self._packets[chunk], tree, nearest_rows[chunk])

        with ThreadPoolExecutor(os.process_cpu_count()) as pool:
            list(pool.map(search_chunk, range(0, len(self._packets), _PACKETS_PER_TASK)))
        return tree.order[nearest_rows.ravel()[: self._point_count]]
