"""Port discovery by spatial tile, so that no region's ports depend on what another region holds."""

from collections.abc import Iterable, Iterator

import numpy as np

from aisnav_spark.geo.clusters import compute_cell_keys
from aisnav_spark.geo.tiles import TileGrid, merge_samples
from aisnav_spark.ports.anchorages import find_anchorages
from aisnav_spark.ports.berths import find_berths
from aisnav_spark.ports.events import CELL_SIZE_M, FIX, HALT, hash_keys, sort_events
from aisnav_spark.ports.gates import find_gates
from aisnav_spark.ports.port import Port

_TILES = TileGrid(size_m=500_000, margin_m=60_000)  # the margin holds most of a gate, and the traffic around it
_MAX_CELL_EVENT_COUNT = 5000  # of each kind; more would cost memory and change no port


def split_by_tile(events: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the key of each tile, and the events within it or its margin."""
    return _TILES.split_records(events, events["xyz"])


def _limit_events(events: np.ndarray) -> np.ndarray:
    """Keep the events with the lowest hashes in each cell, so that only the busiest cells lose any."""
    group_keys = compute_cell_keys(events["xyz"], CELL_SIZE_M) * (FIX + 1) + events["kind"]
    order = np.lexsort((hash_keys(events["time_us"], events["vessel_hash"]), group_keys))
    sorted_keys = group_keys[order]
    rank = np.arange(len(order)) - np.searchsorted(sorted_keys, sorted_keys)
    return events[order[rank < _MAX_CELL_EVENT_COUNT]]


def discover_tile_ports(tile_key: int, chunks: Iterable[np.ndarray]) -> list[Port]:
    """Return a tile's ports, without IDs or names, from the events that `split_by_tile` gives it, in any order."""
    events = sort_events(merge_samples(chunks, _limit_events))
    if not (_TILES.compute_keys(events["xyz"][events["kind"] != FIX]) == tile_key).any():
        return []
    halts = events[events["kind"] == HALT]
    ports = find_berths(halts)
    ports += find_anchorages(halts, ports)
    ports += find_gates(events, ports)
    return [port for port in ports if _TILES.compute_keys(port.centre[None])[0] == tile_key]


def discover_ports(events: np.ndarray) -> list[Port]:
    """Discover the ports of all tiles in this process."""
    return [port for key, tile_events in split_by_tile(events) for port in discover_tile_ports(key, [tile_events])]
