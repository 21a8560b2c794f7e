"""The Spark transform from fragments to `path_edges`."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from aisnav_spark.config import Sails
from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.blocks import serialise_table
from aisnav_spark.lake.scans import TableScan
from aisnav_spark.paths.edges import build_edge_table, merge_edge_sums, sum_edges
from aisnav_spark.sails.transforms import group_track_fragments
from aisnav_spark.spark.streams import TaskStream, stream_payloads

_BLOCK_SCHEMA = pa.schema({"partition": pa.int32(), "payload": pa.binary()})
_PARTITION_BYTES = 2**30  # of stored fragments, whose sums are far smaller
_BLOCK_ROWS = 2**13  # the JVM copies large values slowly
_TILE_KEY_BITS = 27  # the nodes of a tile of 156 km go to one file, so the table is read as long sorted runs


def aggregate_path_edges(fragments: TableScan, vessels: pa.Table, settings: Sails) -> TaskStream[pa.Table]:
    """Stream the rows of `path_edges`. Each task adds up its own vessels' moves, and only those sums are shuffled."""
    context = fragments.spark.sparkContext
    broadcast_types = context.broadcast({row["vessel_id"]: row["type"] for row in vessels.to_pylist()})
    partition_count = context.defaultParallelism + fragments.size_bytes // _PARTITION_BYTES

    def sum_partition(groups: Iterable[pa.Table]) -> Iterator[pa.Table]:
        sums = merge_edge_sums(table for group in groups for table in sum_edges(group, broadcast_types.value, settings))
        partitions = (get_array(sums, "node") >> _TILE_KEY_BITS) % partition_count
        for partition in range(partition_count):
            rows = sums.filter(partitions == partition)
            for start in range(0, len(rows), _BLOCK_ROWS):
                payload = serialise_table(rows[start : start + _BLOCK_ROWS])
                yield pa.table([[partition], [payload]], schema=_BLOCK_SCHEMA)

    def merge_partition(sums: Iterable[pa.Table]) -> Iterator[pa.Table]:
        yield build_edge_table(merge_edge_sums(sums))

    blocks = group_track_fragments(fragments).map_partitions(sum_partition).to_frame(_BLOCK_SCHEMA)
    return stream_payloads(blocks.repartitionById(partition_count, "partition")).map_partitions(merge_partition)
