"""The pipeline's steps as functions for `DataFrame.transform`. They write nothing, and take settings as `Aisnav` does.

For example: `raw.transform(to_positions).transform(to_fragments).transform(to_sails)`.
"""

from collections.abc import Mapping, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame

from aisnav_spark import config
from aisnav_spark.core.arrow import select_fields
from aisnav_spark.core.blocks import BLOCK_SCHEMA, choose_bucket_count
from aisnav_spark.core.errors import UserError
from aisnav_spark.core.timestamps import to_day_number
from aisnav_spark.ingest import transforms as ingest
from aisnav_spark.ingest.sources.scan import Scan
from aisnav_spark.ingest.sources.source import ReadOptions
from aisnav_spark.ingest.sources.storage import InputStorage
from aisnav_spark.ingest.task_output import OutputKind
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.scans import TableScan, scan_frame
from aisnav_spark.lake.schemas import FRAGMENTS, POSITIONS, SAILS
from aisnav_spark.patterns.transforms import FRAGMENT_COLUMNS, SAIL_COLUMNS
from aisnav_spark.pipeline.job import Job
from aisnav_spark.pipeline.stages import lanes, patterns, routes
from aisnav_spark.sails import transforms as sails
from aisnav_spark.sails.fragments import POSITION_COLUMNS
from aisnav_spark.spark.session import clone_session, move_to_session

_FRAME_NAME = "DataFrame"


def to_positions(raw: DataFrame, settings: Mapping[str, Any] | None = None) -> DataFrame:
    """Return the valid, distinct positions in `raw`, whose columns are found by name or by `columns.*`.

    This is not lazy: `raw` is read and validated at once, and its parsed rows are cached.
    """
    read_options = ReadOptions.from_settings(_resolve_settings(settings))
    row_count = raw.count()
    storage = InputStorage(clone_session(raw.sparkSession), {_FRAME_NAME: raw})
    (source,) = storage.list_sources([_FRAME_NAME], read_options).sources
    scan = Scan(storage, choose_bucket_count(row_count))
    scan.read_sources([source])
    if scan.errors_by_file:
        raise UserError(f"Cannot load the DataFrame: {scan.errors_by_file[source.file]}.")
    blocks = scan.select_output(OutputKind.POSITIONS).select(BLOCK_SCHEMA.names)
    positions = ingest.merge_positions(blocks, daily_row_counts=[row_count], file_ranks={source.file_id: 0})
    return move_to_session(positions.to_frame(POSITIONS).drop("file_id", "copies"), raw.sparkSession)


def to_fragments(positions: DataFrame, settings: Mapping[str, Any] | None = None) -> DataFrame:
    """Clean each vessel's track and cut it into fragments. `positions` has the columns that `to_positions` returns."""
    row_counts_by_day = {to_day_number(day): count for day, count in positions.groupBy("day").count().collect()}
    scan = scan_frame(positions, select_fields(POSITIONS, POSITION_COLUMNS))
    outputs = sails.cut_fragments(scan, row_counts_by_day, _resolve_settings(settings).sails)
    return outputs.map_items(itemgetter("fragments")).to_frame(FRAGMENTS)


def to_sails(fragments: DataFrame, settings: Mapping[str, Any] | None = None) -> DataFrame:
    """Join the fragments that `to_fragments` returns into sails."""
    return sails.segment_sails(
        _scan_fragments(fragments, sails.SEGMENTATION_COLUMNS), _resolve_settings(settings).sails
    )


def to_sail_topics(fragments: DataFrame, lake: str | Path) -> DataFrame:
    """Infer each sail's mixture of the patterns that `lake` has fitted, with that lake's settings."""
    job = _create_job(lake, model_table="topics")
    sail_rows = sails.segment_sails(_scan_fragments(fragments, sails.SEGMENTATION_COLUMNS), job.settings.sails)
    sail_scan = scan_frame(sail_rows, select_fields(SAILS, SAIL_COLUMNS))
    return patterns.apply_models(job, sail_scan, _scan_fragments(fragments, FRAGMENT_COLUMNS))


def to_legs(fragments: DataFrame, lake: str | Path) -> DataFrame:
    """Find the legs between the ports of `lake`, and score them against its routes."""
    return routes.apply_models(_create_job(lake, model_table="ports"), _scan_fragments(fragments, sails.TRACK_COLUMNS))


def to_lane_passages(fragments: DataFrame, lake: str | Path) -> DataFrame:
    """Find the passages on the lanes of `lake`."""
    return lanes.apply_models(_create_job(lake, model_table="lanes"), _scan_fragments(fragments, sails.TRACK_COLUMNS))


def _scan_fragments(fragments: DataFrame, columns: Sequence[str]) -> TableScan:
    return scan_frame(fragments, select_fields(FRAGMENTS, columns))


def _resolve_settings(overrides: Mapping[str, Any] | None) -> config.Settings:
    settings = config.resolve_settings(config.flatten_settings(overrides or {}))
    if settings.select != config.Select():
        raise UserError("The select settings are for a lake. Filter the DataFrame instead.")
    return settings


def _create_job(location: str | Path, model_table: str) -> Job:
    """Return a job with the stored settings of the lake at `location`, which must have rows in `model_table`."""
    lake = Lake(location)
    lake.require_results(model_table)
    if not lake.count_rows(model_table):
        raise UserError(f"The lake has no {model_table}. `aisnav status` says why.")
    settings = config.resolve_settings(lake.settings)
    return Job(lake=lake, settings=settings, stored_settings=settings, log_message=print)
