"""Find each stage's `RepairScope` in a lake, and open only the files that hold its rows.

A scope has the vessels that have or had fragments on the changed days. That of a shared ID is its whole history, since
its tracks are linked from its first day on.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from aisnav_spark.config import Sails
from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.blocks import MAX_BUCKETS, hash_vessel_ids
from aisnav_spark.core.timestamps import DAY_S, DAY_US, to_date, to_datetime
from aisnav_spark.lake.backend import Condition
from aisnav_spark.lake.data_files import DataFile
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.scans import TableScan
from aisnav_spark.lake.schemas import get_time_range_columns
from aisnav_spark.lake.stages import Stage
from aisnav_spark.pipeline.job import Job
from aisnav_spark.pipeline.repair import (
    MAX_TIME_US,
    MIN_TIME_US,
    RepairScope,
    TimeRange,
    build_span_windows,
    build_windows,
    find_day_runs,
)
from aisnav_spark.pipeline.repair_state import list_shared_ids, list_vessel_ids, pop_removed_ids
from aisnav_spark.spark.frames import to_frame


def collect_crossing_rows(
    lake: Lake, name: str, runs: Sequence[TimeRange], extra_columns: Sequence[str] = ()
) -> pa.Table:
    """Collect `vessel_id`, `start_time` and `end_time` of the rows that cross the start or the end of a run."""
    start_column, end_column = get_time_range_columns(name)
    columns = ["vessel_id", start_column, end_column, *extra_columns]
    bounds = [to_datetime(time_us) for run in runs for time_us in (run.start_us, run.end_us)]
    tables = [
        lake.collect_table(name, columns, [(start_column, "<", time), (end_column, ">=", time)]) for time in bounds
    ]
    return pa.concat_tables(tables).rename_columns({start_column: "start_time", end_column: "end_time"})


def find_sail_scope(job: Job, stage: Stage[Any], changed_days: set[date]) -> RepairScope:
    """Cover a margin around `changed_days`, and each stored sail that extends beyond it. A stay extends nothing."""
    return find_span_scope(job, stage, "sails", changed_days, _compute_sail_margin_days(job.settings.sails))


def find_span_scope(job: Job, stage: Stage[Any], name: str, changed_days: set[date], margin_days: int) -> RepairScope:
    """Cover `margin_days` around `changed_days`, and each stored row of the table `name` that extends beyond that."""
    runs = find_day_runs(changed_days, margin_days)
    vessel_ids, shared_id_windows = find_changed_vessels(job.lake, stage, changed_days)
    run_windows = [
        build_windows(
            vessel_ids, since_us=run.start_us, until_us=run.end_us, last_end_us=run.end_us - 1, margin_days=margin_days
        )
        for run in runs
    ]
    span_windows = build_span_windows(collect_crossing_rows(job.lake, name, runs), margin_days)
    is_changed_vessel = span_windows["vessel_id"].isin(vessel_ids.to_pylist())
    return RepairScope.from_windows(shared_id_windows, span_windows[is_changed_vessel], *run_windows)


def find_leg_scope(
    job: Job, stage: Stage[Any], anchors: DataFrame, changed_days: set[date], excluded_ids: set[str]
) -> RepairScope:
    """Cover each vessel from its second anchor before each run of `changed_days` to its second anchor after it.

    A leg can extend any distance from the changed days, but not past an anchor: a visit, which is detected identically
    when reading starts or ends a margin beyond it. The nearest anchor may itself have changed.

    Args:
        anchors: Rows of `visits`.
        excluded_ids: Vessels that need no window.
    """
    settings = job.settings.sails
    margin_days = math.ceil(max(settings.max_gap_s, settings.min_stop_s) / DAY_S)
    runs = find_day_runs(changed_days, margin_days)
    vessel_ids, shared_id_windows = find_changed_vessels(job.lake, stage, changed_days, excluded_ids)
    run_table = pa.table({"start_us": [run.start_us for run in runs], "end_us": [run.end_us for run in runs]})
    arrival_us = F.unix_micros("arrival_time")
    before = _select_second_anchor(arrival_us < F.col("start_us"), ascending=False)
    after = _select_second_anchor(arrival_us >= F.col("end_us"), ascending=True)
    bounds = (
        to_frame(job.spark, pa.table({"vessel_id": vessel_ids}))
        .join(anchors, "vessel_id", "left")
        .crossJoin(to_frame(job.spark, run_table))
        .groupBy("vessel_id", "start_us")
        .agg(
            F.coalesce(F.unix_micros(before["arrival_time"]), F.lit(MIN_TIME_US)).alias("since_us"),
            F.coalesce(F.unix_micros(after["arrival_time"]), F.lit(MAX_TIME_US)).alias("until_us"),
            F.coalesce(F.unix_micros(after["departure_time"]), F.lit(MAX_TIME_US)).alias("last_end_us"),
        )
        .toArrow()  # one short row for each vessel and run
    )
    anchor_windows = build_windows(
        bounds["vessel_id"],
        since_us=get_array(bounds, "since_us"),
        until_us=get_array(bounds, "until_us"),
        last_end_us=get_array(bounds, "last_end_us"),
        margin_days=margin_days,
    )
    return RepairScope.from_windows(shared_id_windows, anchor_windows)


def open_scope_scan(
    job: Job, name: str, columns: Sequence[str], scope: RepairScope, whole_days: Collection[date]
) -> TableScan:
    """Open `whole_days` of a partitioned table and, on other days, the files that can hold a vessel in `scope`."""
    buckets_by_day = _locate_vessels(job.lake, scope)
    scan = job.open_scan(name, columns, {*whole_days, *buckets_by_day})
    if isinstance(scan.source, DataFrame):
        return scan

    def is_needed(file: DataFile) -> bool:
        assert file.day
        return file.day in whole_days or any(buckets_by_day[file.day][file.bucket.number :: file.bucket.total])

    files = list(filter(is_needed, scan.source))
    share = sum(file.size_bytes for file in files) / max(sum(file.size_bytes for file in scan.source), 1)
    return replace(scan, source=files, size_bytes=math.ceil(share * scan.size_bytes))


def scan_scope_fragments(job: Job, columns: Sequence[str], scope: RepairScope, changed_days: set[date]) -> TableScan:
    """Scan the selected fragments in `scope`. `columns` must include `vessel_id` and `start_time`."""
    fragments = open_scope_scan(job, "fragments", columns, scope, changed_days)
    return fragments.filter_rows(scope.filter_inputs).filter_rows(job.selection.filter_rows)


def _compute_sail_margin_days(settings: Sails) -> int:
    """Cover a run of fixes that is one short of a sail, and the gap or stop at each of its ends."""
    short_run_s = settings.min_points * settings.max_gap_s
    return math.ceil((short_run_s + 2 * (settings.max_gap_s + settings.min_stop_s)) / DAY_S)


def find_changed_vessels(
    lake: Lake, stage: Stage[Any], changed_days: set[date], excluded_ids: Collection[str] = ()
) -> tuple[pa.Array, pd.DataFrame]:
    """Return the IDs that have or had fragments on `changed_days`, and an unbounded window for each shared one."""
    vessel_ids = (list_vessel_ids(lake, changed_days) | pop_removed_ids(lake, stage)).difference(excluded_ids)
    shared_ids = pa.array(vessel_ids & list_shared_ids(lake), pa.string())
    shared_id_windows = build_windows(
        shared_ids, since_us=MIN_TIME_US, until_us=MAX_TIME_US, last_end_us=MAX_TIME_US, margin_days=0
    )
    return pa.array(vessel_ids, pa.string()), shared_id_windows


def _select_second_anchor(is_candidate: Column, ascending: bool) -> Column:
    candidates = F.collect_list(F.when(is_candidate, F.struct("arrival_time", "departure_time")))
    return F.get(F.sort_array(candidates, ascending), 1)


def _locate_vessels(lake: Lake, scope: RepairScope) -> dict[date, np.ndarray]:
    """For each day with inputs of `scope`, return a mask of the `MAX_BUCKETS` buckets that hold them.

    `vessel_history` is the index: it has a row for each vessel and day that has a position.
    """
    buckets_by_day: dict[date, np.ndarray] = defaultdict(lambda: np.zeros(MAX_BUCKETS, bool))
    if not len(scope.vessel_ids):
        return buckets_by_day
    start_us = max(int(scope.first_day.min()) * DAY_US, MIN_TIME_US)
    conditions: list[Condition] = [("start_time", ">=", to_datetime(start_us))] if start_us > MIN_TIME_US else []
    for history in lake.scan_table("vessel_history", ["vessel_id", "start_time"], conditions):
        if len(rows := scope.filter_inputs(history)):
            day_numbers = get_array(rows, "start_time") // DAY_US
            buckets = hash_vessel_ids(rows) % MAX_BUCKETS
            for day_number in np.unique(day_numbers).tolist():
                buckets_by_day[to_date(day_number)][buckets[day_numbers == day_number]] = True
    return buckets_by_day
