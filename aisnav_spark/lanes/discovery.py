"""Lanes by spatial tile. Adjacent tiles trace their common margin alike, and each keeps its own side of the border."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import shapely
from scipy.spatial import KDTree

from aisnav_spark.config import Sails
from aisnav_spark.core.ids import hash_content
from aisnav_spark.geo import sphere
from aisnav_spark.geo.tiles import TileGrid, merge_samples
from aisnav_spark.lake.schemas import LANES
from aisnav_spark.lanes.fitting import fit_lane
from aisnav_spark.lanes.network import build_edges
from aisnav_spark.lanes.sample import extract_segments, thin_segments, weigh_segments
from aisnav_spark.lanes.sections import index_traffic
from aisnav_spark.lanes.tracing import trace_streams
from aisnav_spark.routes.route import decode_line
from aisnav_spark.sails.track import iter_track_batches

_SHAPE_FIELDS = [
    LANES.field(name) for name in LANES.names[LANES.names.index("centreline") : LANES.names.index("passage_count")]
]
TILE_LANE_SCHEMA = pa.schema([*_SHAPE_FIELDS, ("starts_at_border", pa.bool_()), ("ends_at_border", pa.bool_())])

_TILES = TileGrid(size_m=3_000_000, margin_m=500_000, shift_m=1_500_000)  # the margin holds an ocean lane's width
_MAX_BORDER_GAP_WIDTHS = 2
_MIN_BORDER_COSINE = np.cos(np.radians(30))


def sample_tiles(fragment_tables: Iterable[pa.Table], settings: Sails) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each tile's key and `SEGMENT` records, from tables of whole vessels' sorted fragments."""
    chunks = (
        extract_segments(tracks) for fragments in fragment_tables for tracks in iter_track_batches(fragments, settings)
    )
    if (first_chunk := next(chunks, None)) is not None:
        segments = merge_samples(chain([first_chunk], chunks), thin_segments)
        yield from _TILES.split_records(segments, segments["start"])


def discover_tile_lanes(tile_key: int, chunks: Iterable[np.ndarray]) -> list[dict[str, Any]]:
    """Return rows of `TILE_LANE_SCHEMA`, from the segments that `sample_tiles` gives the tile, in any order."""
    segments, weights = weigh_segments(merge_samples(chunks, thin_segments))
    if not (_TILES.compute_keys(segments["start"]) == tile_key).any():
        return []
    traffic = index_traffic(segments, weights)
    rows = []
    for stations in build_edges(segments, traffic, trace_streams(segments, traffic)):
        # A step between stations belongs to the tile of its start.
        is_inside = _TILES.compute_keys(stations["centre"][:-1]) == tile_key
        for first, last in np.flatnonzero(np.diff(is_inside, prepend=False, append=False)).reshape(-1, 2).tolist():
            if row := fit_lane(traffic, stations[first : last + 1]):
                ends_at_border = _TILES.compute_keys(stations["centre"][[last]])[0] != tile_key
                rows.append(row | {"starts_at_border": first > 0, "ends_at_border": bool(ends_at_border)})
    return rows


def _make_node_id(xyz: np.ndarray) -> str:
    return hash_content(*np.round(xyz).astype(int).tolist())


def join_tiles(tile_lanes: pa.Table) -> pa.Table:
    """Join the lanes that cross a border, and give all their nodes IDs. The order depends only on the content.

    Args:
        tile_lanes: Rows of `TILE_LANE_SCHEMA`.

    Returns:
        The columns of `lanes` from `from_node_id` to `fence_right_m`.
    """
    tile_lanes = tile_lanes.sort_by("centreline")
    centrelines = tile_lanes["centreline"].to_pylist()
    lines = [decode_line(centreline) for centreline in centrelines]
    starts = np.reshape([line[0] for line in lines], (-1, 3))
    directions = sphere.to_unit_vector(np.reshape([line[1] - line[0] for line in lines], (-1, 3)))
    start_tree = KDTree(starts)
    starts_at_border = tile_lanes["starts_at_border"].to_numpy()
    for index in np.flatnonzero(tile_lanes["ends_at_border"].to_numpy()).tolist():
        line = lines[index]
        width_m = tile_lanes["right_90_m"][index][-1].as_py() + tile_lanes["left_90_m"][index][-1].as_py()
        nearby = np.array(start_tree.query_ball_point(line[-1], _MAX_BORDER_GAP_WIDTHS * width_m), int)
        is_aligned = directions[nearby] @ sphere.to_unit_vector(line[-1] - line[-2]) >= _MIN_BORDER_COSINE
        gaps_m = sphere.compute_norm(starts[nearby] - line[-1])
        candidates = np.flatnonzero((gaps_m < 1) | (is_aligned & starts_at_border[nearby] & (nearby != index)))
        if len(candidates):
            line[-1] = starts[nearby[candidates[gaps_m[candidates].argmin()]]]
            centrelines[index] = shapely.linestrings(*sphere.to_lonlat(line)).wkb
    columns = {field.name: tile_lanes[field.name] for field in _SHAPE_FIELDS} | {
        "centreline": pa.array(centrelines, pa.binary()),
        "length_m": pa.array([round(sphere.accumulate_distance_m(line)[-1], 1) for line in lines], pa.float64()),
    }
    nodes = {
        "from_node_id": pa.array([_make_node_id(line[0]) for line in lines], pa.string()),
        "to_node_id": pa.array([_make_node_id(line[-1]) for line in lines], pa.string()),
    }
    return pa.table(nodes | columns)


def discover_lanes(fragments: pa.Table, settings: Sails) -> pa.Table:
    """Return the result of `join_tiles` for sorted `fragments`, computed in this process."""
    tiles = sample_tiles([fragments], settings)
    rows = [row for key, segments in tiles for row in discover_tile_lanes(key, [segments])]
    return join_tiles(pa.Table.from_pylist(rows, TILE_LANE_SCHEMA))
