"""Spark transforms from fragments to lanes and their passages."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import starmap
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from aisnav_spark.config import Sails
from aisnav_spark.core.arrow import iter_whole_groups, split_groups
from aisnav_spark.core.blocks import TILE_RECORDS_SCHEMA, pack_tile_records
from aisnav_spark.lake.scans import TableScan
from aisnav_spark.lanes.discovery import TILE_LANE_SCHEMA, discover_tile_lanes, join_tiles, sample_tiles
from aisnav_spark.lanes.passages import PassageFinder
from aisnav_spark.lanes.sample import SEGMENT
from aisnav_spark.lanes.statistics import SUMMARY_SCHEMA, summarise_passages
from aisnav_spark.sails.transforms import group_track_fragments
from aisnav_spark.spark.streams import TaskStream


def fit_lane_shapes(fragments: TableScan, settings: Sails) -> pa.Table:
    """Trace and fit each tile's lanes on the executors. Return `lanes` from `from_node_id` to `fence_right_m`."""

    def pack_tiles(fragment_tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
        return starmap(pack_tile_records, sample_tiles(fragment_tables, settings))

    def fit_tile(key: tuple[Any, ...], frames: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        chunks = (np.frombuffer(payload, SEGMENT) for frame in frames for payload in frame["records"])
        if rows := discover_tile_lanes(key[0], chunks):
            yield pd.DataFrame(rows)

    segments = group_track_fragments(fragments).map_partitions(pack_tiles).to_frame(TILE_RECORDS_SCHEMA)
    # A fit costs far more than its input's size suggests, so Spark must not coalesce these partitions.
    tiles = segments.repartition(2 * fragments.spark.sparkContext.defaultParallelism, "tile").groupBy("tile")
    tile_lanes = tiles.applyInPandas(fit_tile, from_arrow_schema(TILE_LANE_SCHEMA))
    return join_tiles(tile_lanes.toArrow().cast(TILE_LANE_SCHEMA))


def extract_passages(
    fragments: TableScan,
    lanes: pa.Table,
    settings: Sails,
    split_group: Callable[[pa.Table], list[pa.Table]] = lambda rows: [rows],
) -> TaskStream[Mapping[str, pa.Table]]:
    """Stream rows of `lane_passages` and `daily_distances`, from one pass over `fragments`.

    `split_group` divides a group of vessels' sorted fragments into tables that no passage may span.
    """
    finder = fragments.spark.sparkContext.broadcast(PassageFinder(lanes, settings))
    groups = group_track_fragments(fragments).expand_items(split_group)
    return groups.map_items(lambda vessel_fragments: finder.value.build_tables(vessel_fragments))


def summarise_lane_passages(passages: DataFrame, vessels: DataFrame, lanes: pa.Table) -> TaskStream[pa.Table]:
    """Stream a row of `SUMMARY_SCHEMA` for each of `lanes` that has passages."""
    length_m_by_id = dict(zip(lanes["lane_id"].to_pylist(), lanes["length_m"].to_pylist(), strict=True))

    def summarise_batches(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
        for table in iter_whole_groups(batches, ["lane_id"]):
            groups = split_groups(table, ["lane_id"])
            rows = [summarise_passages(group, length_m_by_id[group["lane_id"][0].as_py()]) for group in groups]
            yield pa.Table.from_pylist(rows, SUMMARY_SCHEMA)

    described_passages = passages.join(vessels.select("vessel_id", "type", "length_m"), "vessel_id", "left")
    return TaskStream(described_passages.repartition("lane_id").sortWithinPartitions("lane_id"), summarise_batches)
