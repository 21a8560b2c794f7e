"""The lanes stage: `fragments` to `lanes`, `lane_passages`, `daily_distances` and `path_edges`."""

import math
from datetime import date
from functools import partial
from operator import itemgetter

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from aisnav_spark.core.arrow import build_table
from aisnav_spark.core.timestamps import DAY_US, SECOND_US, to_day_number
from aisnav_spark.lake.scans import TableScan
from aisnav_spark.lake.schemas import DAILY_DISTANCES, LANE_PASSAGES, LANES
from aisnav_spark.lake.stages import LANES_STAGE, Drift, LanesState
from aisnav_spark.lanes.identity import IDENTITY_COLUMNS, assign_ids
from aisnav_spark.lanes.names import name_lanes
from aisnav_spark.lanes.passages import compute_context_s
from aisnav_spark.lanes.statistics import SUMMARY_SCHEMA, add_statistics
from aisnav_spark.lanes.transforms import extract_passages, fit_lane_shapes, summarise_lane_passages
from aisnav_spark.paths.transforms import aggregate_path_edges
from aisnav_spark.pipeline.job import Job
from aisnav_spark.pipeline.repair import MAX_TIME_US, MIN_TIME_US, find_day_runs
from aisnav_spark.pipeline.repair_scopes import find_span_scope, scan_scope_fragments
from aisnav_spark.pipeline.repair_state import pop_removed_ids
from aisnav_spark.pipeline.stages import StageImplementation
from aisnav_spark.queries.lane_shares import compute_off_lane_share
from aisnav_spark.sails.transforms import TRACK_COLUMNS
from aisnav_spark.spark.streams import cache_outputs

_MATCHED_TABLES = ("lane_passages", "daily_distances")
# A fit reads the whole lake. After one that finds no lane, `update` waits until the positions have grown by this
# factor, so that all such fits together cost at most five times the last one.
_REFIT_GROWTH_FACTOR = 1.25


def build_tables(job: Job, changed_days: set[date]) -> LanesState:
    """Fit the lanes to all the selected fragments, and match those to them."""
    lake = job.lake
    pop_removed_ids(lake, LANES_STAGE)
    fragments = job.scan_selected_fragments(TRACK_COLUMNS)
    vessels = lake.collect_table("vessels", ["vessel_id", "type"])
    lake.write_stream("path_edges", aggregate_path_edges(fragments, vessels, job.settings.sails))
    shapes = fit_lane_shapes(fragments, job.settings.sails)
    if not len(shapes):
        lake.clear_tables("lanes", *_MATCHED_TABLES)
        return LanesState(min_fit_position_count=math.ceil(_REFIT_GROWTH_FACTOR * lake.count_rows("positions")))
    lanes = _add_ids_and_names(job, shapes)
    lake.write_outputs(_MATCHED_TABLES, extract_passages(fragments, lanes, job.settings.sails))
    _write_lanes(job, lanes)
    return LanesState(off_lane_share=compute_off_lane_share(lake, [(MIN_TIME_US, MAX_TIME_US)]))


def repair_tables(job: Job, changed_days: set[date]) -> LanesState:
    """Replace the passages that `changed_days` can affect, by the stored lanes, and update those lanes' statistics."""
    lake = job.lake
    lanes = lake.collect_table("lanes").sort_by("lane_id")
    if not len(lanes):
        pop_removed_ids(lake, LANES_STAGE)
        return LANES_STAGE.read_state(lake)
    margin_days = math.ceil(compute_context_s(job.settings.sails) * SECOND_US / DAY_US)
    scope = find_span_scope(job, LANES_STAGE, "lane_passages", changed_days, margin_days)
    filter_passages = partial(scope.filter_rows, time_column="entry_time")
    fragments = scan_scope_fragments(job, TRACK_COLUMNS, scope, changed_days)
    outputs = extract_passages(fragments, lanes, job.settings.sails, scope.split_inputs)
    with cache_outputs(outputs) as get_stream:
        old_passages = job.open_scan("lane_passages").filter_rows(filter_passages).to_frame()
        new_passages = get_stream("lane_passages").map_items(filter_passages).to_frame(LANE_PASSAGES)
        lake.replace_rows("lane_passages", old_passages, new_passages)
        day_number = F.floor(F.unix_micros("start_time") / DAY_US)
        is_changed = day_number.isin([to_day_number(day) for day in changed_days])
        new_distances = get_stream("daily_distances").to_frame(DAILY_DISTANCES).where(is_changed)
        lake.replace_where("daily_distances", is_changed, new_distances)
    _write_lanes(job, lanes)

    changed_ranges_us = [(run.start_us, run.end_us) for run in find_day_runs(changed_days)]
    state = LANES_STAGE.read_state(lake)
    state.drift = Drift(at_fit=state.off_lane_share or 0, now=compute_off_lane_share(lake, changed_ranges_us))
    return state


def apply_models(job: Job, fragments: TableScan) -> DataFrame:
    """Return the rows of `lane_passages` for `fragments`, by the stored lanes."""
    outputs = extract_passages(fragments, job.lake.collect_table("lanes"), job.settings.sails)
    return outputs.map_items(itemgetter("lane_passages")).to_frame(LANE_PASSAGES)


def _add_ids_and_names(job: Job, shapes: pa.Table) -> pa.Table:
    """Return rows of `lanes` with null statistics, in order of ID."""
    lanes = assign_ids(shapes, job.lake.collect_table("lanes", IDENTITY_COLUMNS)).sort_by("lane_id")
    return build_table(LANES, {name: lanes[name] for name in lanes.column_names} | {"name": name_lanes(lanes)})


def _write_lanes(job: Job, lanes: pa.Table) -> None:
    """Write `lanes` with statistics from the table `lane_passages`."""
    summaries = summarise_lane_passages(job.read_frame("lane_passages"), job.read_frame("vessels"), lanes)
    data_days = job.lake.count_rows_by_day("positions")
    job.lake.write_table("lanes", add_statistics(lanes, summaries.collect_table(SUMMARY_SCHEMA), data_days))


IMPLEMENTATION = StageImplementation(build=build_tables, repair=repair_tables)
