"""A bounding volume hierarchy of boxes in position and direction, which may differ in size by any factor."""

import numpy as np
from numba import njit

from aisnav_spark.core.blocks import round_up_to_power_of_two

AXIS_COUNT = 6  # a constant, so that the comparison of two boxes compiles to a few vector instructions
_BUFFER_PAIR_COUNT = 2**16  # beyond the room for one query that overlaps every box


class BoxTree:
    """A complete binary tree, in which node `i` bounds nodes `2i` and `2i + 1`.

    Coordinates are rounded to 32 bits. Rounding is monotonic, so it can add an overlap but never lose one.

    Args:
        low: The minimum corner of each box. A search is fastest if consecutive boxes are near each other.
        high: The maximum corner of each box.
    """

    def __init__(self, low: np.ndarray, high: np.ndarray) -> None:
        leaf_count = round_up_to_power_of_two(len(low))
        # A row is (low, -high), so a parent is the minimum of its children, and a row of infinities is empty.
        self._nodes = np.full((2 * leaf_count, 2 * AXIS_COUNT), np.inf, np.float32)
        self._nodes[leaf_count : leaf_count + len(low)] = np.hstack([low, -high])
        first_node = leaf_count
        while first_node > 1:
            children = self._nodes[first_node : 2 * first_node]
            first_node //= 2
            self._nodes[first_node : 2 * first_node] = np.minimum(children[::2], children[1::2])

    def find_overlaps(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Return a sorted row (query index, box index) for each box that overlaps a query box from `low` to `high`."""
        queries = np.hstack([high, -low], dtype=np.float32)
        chunks = [np.empty((0, 2), np.int32)]
        next_query = 0
        while next_query < len(queries):
            pairs = np.empty((_BUFFER_PAIR_COUNT + len(self._nodes), 2), np.int32)
            next_query, pair_count = _search_tree(self._nodes, queries, next_query, pairs)
            chunks.append(pairs[:pair_count])
        return np.concatenate(chunks)


@njit(cache=True, nogil=True)
def _search_tree(nodes: np.ndarray, queries: np.ndarray, query: int, pairs: np.ndarray) -> tuple[int, int]:
    """Search depth first, from `query` until `pairs` could overflow. Return the next query and the pair count."""
    leaf_count = len(nodes) // 2
    pair_count = 0
    while query < len(queries) and pair_count + leaf_count <= len(pairs):
        node = 1
        while node:
            overlaps = True
            for column in range(2 * AXIS_COUNT):
                overlaps &= nodes[np.uint64(node), column] <= queries[np.uint64(query), column]
            if overlaps and node < leaf_count:
                node *= 2
                continue
            if overlaps:
                pairs[pair_count, 0] = query
                pairs[pair_count, 1] = node - leaf_count
                pair_count += 1
            while node & 1:  # ascend from right children; past the root, `node` is 0
                node >>= 1
            node += node > 0
        query += 1
    return query, pair_count
