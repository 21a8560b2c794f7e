"""What the stages `encounters` and `zone_entries` share: each stores spans by day, and owns one kind in `anomalies`."""

from collections.abc import Callable, Collection
from datetime import date
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import functions as F

from aisnav_spark.anomalies.fixes import FIX_SCHEMA, Fixes, thin_adjacent_positions
from aisnav_spark.anomalies.kinds import KINDS
from aisnav_spark.anomalies.spans import merge_spans
from aisnav_spark.core.timestamps import add_adjacent_days, to_day_number
from aisnav_spark.lake.scans import group_by_day, group_by_vessel
from aisnav_spark.lake.schemas import ANOMALIES
from aisnav_spark.pipeline.job import Job
from aisnav_spark.queries.vessel_names import read_vessels
from aisnav_spark.spark.frames import to_frame
from aisnav_spark.spark.streams import TaskStream

_VESSEL_COLUMNS = ["vessel_id", "name", "type", "length_m"]


def count_positions_by_day(job: Job, days: Collection[date] | None) -> dict[date, int]:
    """Return the row count of each of `days` that has positions, or of every day if `days` is None."""
    return {day: count for day, count in job.lake.count_rows_by_day("positions").items() if days is None or day in days}


def stream_daily_fixes(job: Job, position_counts: dict[date, int], margin_us: int) -> TaskStream[tuple[int, Fixes]]:
    """Stream each day's number and fixes by bucket of vessels, with `margin_us` of the adjacent days."""
    settings = job.settings.sails
    positions = job.open_scan("positions", FIX_SCHEMA.names, add_adjacent_days(position_counts))
    schema = positions.schema
    positions = job.filter_time_range(positions)
    positions = positions.filter_rows(lambda rows: thin_adjacent_positions(rows).cast(schema))
    rows_by_day = {to_day_number(day): count for day, count in position_counts.items()}
    groups = group_by_day(positions, rows_by_day, margin_us)
    return groups.map_items(lambda group: (group[0], Fixes.from_positions(group[1].cast(FIX_SCHEMA), settings)))


def replace_events(
    job: Job, kind: int, spans_table: str, build_events: Callable[[pa.Table, pa.Table], pa.Table]
) -> None:
    """Replace the rows of `kind` in `anomalies`. `build_events` takes merged spans and rows of `vessels`."""
    lake = job.lake
    has_old_rows = lake.count_rows("anomalies", [("kind", "==", KINDS[kind])]) > 0
    condition = F.col("kind") == KINDS[kind] if has_old_rows else None
    if lake.count_rows(spans_table):
        vessels = job.spark.sparkContext.broadcast(read_vessels(lake, _VESSEL_COLUMNS))
        events = group_by_vessel(job.open_scan(spans_table)).map_items(
            lambda tables: build_events(merge_spans(tables[0]), vessels.value)
        )
        events = events.map_items(partial(_select_vessels, vessel_ids=job.selection.vessel_ids))
        lake.replace_where("anomalies", condition, events.to_frame(ANOMALIES))
    elif has_old_rows:
        lake.replace_where("anomalies", condition, to_frame(job.spark, ANOMALIES.empty_table()))


def _select_vessels(events: pa.Table, vessel_ids: pa.Array | None) -> pa.Table:
    """Keep the events in which either vessel is one of `vessel_ids`. None is any vessel."""
    if vessel_ids is None:
        return events
    return events.filter(pc.field("vessel_id").isin(vessel_ids) | pc.field("other_vessel_id").isin(vessel_ids))
