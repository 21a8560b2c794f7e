"""The calls stage: `visits`, `legs` and `vessel_history` to `port_calls`."""

from collections.abc import Callable
from datetime import date
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.timestamps import to_us
from aisnav_spark.lake.schemas import PORT_CALLS
from aisnav_spark.lake.stages import CALLS_STAGE, StageState
from aisnav_spark.pipeline.job import Job
from aisnav_spark.pipeline.repair import MAX_TIME_US, MIN_TIME_US, RepairScope, build_windows, find_day_runs
from aisnav_spark.pipeline.repair_scopes import find_changed_vessels
from aisnav_spark.pipeline.repair_state import pop_removed_ids
from aisnav_spark.pipeline.stages import StageImplementation
from aisnav_spark.ports.port import parse_ports_table
from aisnav_spark.sails.selection import Selection
from aisnav_spark.spark.streams import TaskStream
from aisnav_spark.traffic.call_context import CALL_TIME_COLUMNS
from aisnav_spark.traffic.call_reports import HISTORY_COLUMNS
from aisnav_spark.traffic.port_calls import LEG_COLUMNS
from aisnav_spark.traffic.transforms import collect_bounding_calls, extract_port_calls

_MARGIN_DAYS = 1  # a call depends on the reports of the 24 hours before it


def build_tables(job: Job, changed_days: set[date]) -> StageState:
    pop_removed_ids(job.lake, CALLS_STAGE)
    if job.lake.count_rows("visits"):
        job.lake.write_stream("port_calls", _find_calls(job, lambda rows, time_column: rows))
    else:
        job.lake.clear_tables("port_calls")
    return StageState()


def repair_tables(job: Job, changed_days: set[date]) -> StageState:
    """Replace each changed vessel's calls on `changed_days`, and two more on each side."""
    lake = job.lake
    if not lake.count_rows("visits") or not lake.count_rows("port_calls"):
        return build_tables(job, changed_days)
    vessel_ids, shared_id_windows = find_changed_vessels(lake, CALLS_STAGE, changed_days)
    changed_ranges_us = [(run.start_us, run.end_us) for run in find_day_runs(changed_days, _MARGIN_DAYS)]
    bounds = collect_bounding_calls(job.open_scan("port_calls", CALL_TIME_COLUMNS), vessel_ids, changed_ranges_us)
    scope = RepairScope.from_windows(shared_id_windows, build_call_windows(vessel_ids, bounds))

    filter_calls = partial(scope.filter_rows, time_column="arrival_time")
    old_calls = job.open_scan("port_calls").filter_rows(filter_calls)
    new_calls = _find_calls(job, lambda rows, time_column: rows.filter(scope.mask_inputs(rows, time_column)))
    lake.replace_rows("port_calls", old_calls.to_frame(), new_calls.map_items(filter_calls).to_frame(PORT_CALLS))
    return StageState()


def build_call_windows(vessel_ids: pa.Array, bounds: pa.Table) -> pd.DataFrame:
    """Return windows that read the bounding calls, and replace the calls between them.

    `bounds` is as `find_bounding_calls` returns it. A vessel that it lacks has no call yet, and an unbounded window.
    """
    bounds = pa.table({"vessel_id": vessel_ids}).join(bounds, "vessel_id", join_type="left outer")

    def get_times_us(name: str, default_us: int) -> np.ndarray:
        return bounds[name].fill_null(default_us).to_numpy()

    return build_windows(
        bounds["vessel_id"],
        since_us=get_times_us("earlier_arrival_us", MIN_TIME_US) + 1,
        until_us=get_times_us("later_arrival_us", MAX_TIME_US),
        last_end_us=get_times_us("later_departure_us", MAX_TIME_US),
        margin_days=_MARGIN_DAYS,
    )


def _find_calls(job: Job, filter_inputs: Callable[[pa.Table, str], pa.Table]) -> TaskStream[pa.Table]:
    """`filter_inputs` takes a table's rows and the name of their column of start times."""
    history = job.open_scan("vessel_history", HISTORY_COLUMNS)
    history = history.filter_rows(partial(clip_history, selection=job.selection))
    return extract_port_calls(
        visits=job.open_scan("visits").filter_rows(lambda rows: filter_inputs(rows, "arrival_time")),
        legs=job.open_scan("legs", LEG_COLUMNS).filter_rows(lambda rows: filter_inputs(rows, "start_time")),
        history=history.filter_rows(lambda rows: filter_inputs(rows, "start_time")),
        ports=parse_ports_table(job.lake.collect_table("ports")),
    )


def clip_history(history: pa.Table, selection: Selection) -> pa.Table:
    """Clip the rows to `select.start` and `select.end`, which then truncate a call as the data's own ends do."""
    for name, bound, clip in (
        ("start_time", selection.start, np.maximum),
        ("end_time", selection.end, np.minimum),
    ):
        if bound:
            clipped_times = pa.array(clip(get_array(history, name), to_us(bound)), history[name].type)
            history = history.set_column(history.column_names.index(name), name, clipped_times)
    return history.filter(pc.field("start_time") <= pc.field("end_time"))


IMPLEMENTATION = StageImplementation(build=build_tables, repair=repair_tables)
