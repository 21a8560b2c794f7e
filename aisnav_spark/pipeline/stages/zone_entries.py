"""The zone entries stage: `positions` and `zones` to `zone_entry_spans` and the kind `zone_entry` in `anomalies`."""

from collections.abc import Collection
from datetime import date

from aisnav_spark.anomalies.fixes import MAX_LOOKBACK_S
from aisnav_spark.anomalies.kinds import ZONE_ENTRY
from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.lake.stages import StageState
from aisnav_spark.pipeline.job import Job
from aisnav_spark.pipeline.span_events import count_positions_by_day, replace_events, stream_daily_fixes
from aisnav_spark.pipeline.stages import StageImplementation
from aisnav_spark.queries.models import load_alert_zones


def build_tables(job: Job, changed_days: set[date]) -> StageState:
    return _write_tables(job, days=None)


def _write_tables(job: Job, days: Collection[date] | None) -> StageState:
    """Replace `days`, or all days if it is None, in `zone_entry_spans`, and merge all the spans into events."""
    lake = job.lake
    zones = load_alert_zones(lake)
    settings = job.settings.sails
    if zones and lake.count_rows("positions"):
        fixes = stream_daily_fixes(job, count_positions_by_day(job, days), MAX_LOOKBACK_S * SECOND_US)
        lake.write_stream(
            "zone_entry_spans", fixes.map_items(lambda group: zones.find_day_spans(*group, settings)), days
        )
    elif days is None or lake.count_rows("zone_entry_spans"):
        lake.clear_tables("zone_entry_spans")
    replace_events(job, ZONE_ENTRY, "zone_entry_spans", zones.build_events)
    return StageState()


IMPLEMENTATION = StageImplementation(build=build_tables, repair=_write_tables)
