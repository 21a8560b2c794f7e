"""Spatial tiles, in which models are fitted so that no region's results depend on what another region holds.

Tiles are the cells of a cubic grid in Cartesian coordinates, which has no seam at 180° or at the poles. Each sees the
records within a margin around it, and keeps the results that it contains.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from aisnav_spark.geo.clusters import compute_cell_keys, group_indexes

_MIN_MERGED_RECORD_COUNT = 1_000_000


@dataclass(frozen=True, kw_only=True)
class TileGrid:
    size_m: float
    margin_m: float  # less than half of `size_m`
    shift_m: float = 0  # of the grid's planes, from the equator and the prime meridian

    def compute_keys(self, xyz: np.ndarray) -> np.ndarray:
        return compute_cell_keys(xyz + self.shift_m, self.size_m)

    def split_records(self, records: np.ndarray, xyz: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Yield the key of each tile, and the records whose positions, `xyz`, are within it or its margin."""
        corner_offsets_m = np.array(list(product((-self.margin_m, self.margin_m), repeat=3)))
        keys = np.sort([self.compute_keys(xyz + offset_m) for offset_m in corner_offsets_m], axis=0)
        is_distinct = np.diff(keys, axis=0, prepend=-1) != 0
        _, record_indexes = np.nonzero(is_distinct)
        for key, indexes in enumerate(group_indexes(keys[is_distinct])):
            if len(indexes):
                yield key, records[record_indexes[indexes]]


def merge_samples(chunks: Iterable[np.ndarray], thin: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Concatenate `chunks`, and apply `thin` whenever the number of records has doubled, and at the end."""
    pending = []
    pending_count = 0
    max_count = _MIN_MERGED_RECORD_COUNT
    for chunk in chunks:
        pending.append(chunk)
        pending_count += len(chunk)
        if pending_count > max_count:
            pending = [thin(np.concatenate(pending))]
            pending_count = len(pending[0])
            max_count = max(max_count, 2 * pending_count)
    return thin(np.concatenate(pending))
