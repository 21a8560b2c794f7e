"""Spark transforms that find ports, open stays, and the destinations that vessels report."""

from collections.abc import Iterator
from itertools import groupby, starmap
from operator import itemgetter

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from aisnav_spark.config import Sails
from aisnav_spark.core.blocks import TILE_RECORDS_SCHEMA, pack_tile_records
from aisnav_spark.lake.scans import TableScan
from aisnav_spark.lake.schemas import PORTS
from aisnav_spark.ports.discovery import discover_tile_ports, split_by_tile
from aisnav_spark.ports.events import EVENT, extract_evidence
from aisnav_spark.ports.port import Port, build_ports_table, parse_ports_table
from aisnav_spark.ports.stays import STAY_SCHEMA, find_open_stays
from aisnav_spark.sails.track import iter_track_batches
from aisnav_spark.sails.transforms import group_track_fragments
from aisnav_spark.spark.streams import TaskStream


def discover_ports_by_tile(fragments: TableScan, settings: Sails) -> list[Port]:
    """Find each tile's ports on the executors, and return them in an order that is independent of partitioning."""

    def pack_tiles(vessel_fragments: pa.Table) -> pa.Table:
        events = np.concatenate([extract_evidence(tracks) for tracks in iter_track_batches(vessel_fragments, settings)])
        return pa.concat_tables([TILE_RECORDS_SCHEMA.empty_table(), *starmap(pack_tile_records, split_by_tile(events))])

    def discover_in_tiles(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
        rows = (row for batch in batches for row in batch.to_pylist())
        for key, tile_rows in groupby(rows, itemgetter("tile")):
            ports = discover_tile_ports(key, (np.frombuffer(row["records"], EVENT) for row in tile_rows))
            yield build_ports_table(ports)

    tile_events = group_track_fragments(fragments).map_items(pack_tiles).to_frame(TILE_RECORDS_SCHEMA)
    sorted_events = tile_events.repartition("tile").sortWithinPartitions("tile")
    ports = TaskStream(sorted_events, discover_in_tiles).collect_table(PORTS)
    return parse_ports_table(ports.sort_by([(name, "ascending") for name in ("kind", "lon", "lat")]))


def collect_open_stays(fragments: TableScan, settings: Sails, change_start_us: int) -> pa.Table:
    """Collect the result of `find_open_stays`, which has at most one short row for each vessel."""
    stays = group_track_fragments(fragments).map_items(lambda rows: find_open_stays(rows, settings, change_start_us))
    return stays.collect_table(STAY_SCHEMA)


def count_reported_destinations(legs: DataFrame, vessel_history: DataFrame) -> DataFrame:
    """Count the vessels by port and by the last destination that they reported before arrival, on the same UTC day.

    The columns are the fields of `destinations.DestinationCount`.
    """
    reports = vessel_history.where(F.col("destination").isNotNull()).select(
        "vessel_id",
        "destination",
        F.to_date("start_time").alias("day"),
        F.col("start_time").alias("report_time"),
    )
    arrivals = legs.select(
        "leg_id",
        "vessel_id",
        F.col("destination_id").alias("port_id"),
        F.to_date("end_time").alias("day"),
        F.col("end_time").alias("arrival_time"),
    )
    is_before_arrival = F.col("report_time") < F.col("arrival_time")
    prior_reports = arrivals.join(reports, ["vessel_id", "day"], "inner").where(is_before_arrival)
    last_report = F.max(F.struct("report_time", "destination")).alias("last_report")
    last_reports = prior_reports.groupBy("leg_id", "vessel_id", "port_id").agg(last_report)
    vessel_count = F.count_distinct("vessel_id").alias("vessel_count")
    counts = last_reports.groupBy("port_id", "last_report.destination").agg(vessel_count)
    return counts.select("port_id", "destination", "vessel_count")
