"""The zones stage: `zones.file` and `fragments` to `zones`, `zone_contacts` and `zone_events`."""

from collections.abc import Collection, Sequence
from datetime import date
from pathlib import Path

from aisnav_spark.core.timestamps import to_day_number
from aisnav_spark.lake.stages import StageState
from aisnav_spark.pipeline.job import Job
from aisnav_spark.pipeline.stages import StageImplementation
from aisnav_spark.sails.transforms import TRACK_COLUMNS
from aisnav_spark.traffic.transforms import find_zone_contacts, join_zone_contacts
from aisnav_spark.traffic.zone import Zone, build_zones_table, parse_zones_table
from aisnav_spark.traffic.zone_file import read_zones
from aisnav_spark.traffic.zone_steps import count_lookahead_days, extend_days


def build_tables(job: Job, changed_days: set[date]) -> StageState:
    """Store the zones of `zones.file`, and find their events on all days."""
    if not job.settings.zones.file:
        job.lake.clear_tables("zones", "zone_contacts", "zone_events")
        return StageState()
    zones = read_zones(Path(job.settings.zones.file), job.log_message)
    job.lake.write_table("zones", build_zones_table(zones))
    _write_events(job, zones, days=None)
    return StageState()


def repair_tables(job: Job, changed_days: set[date]) -> StageState:
    """Replace the contacts of the days whose steps can have changed. No other day's fragments are needed."""
    if job.settings.zones.file:
        days = extend_days(changed_days, -count_lookahead_days(job.settings.sails))
        _write_events(job, parse_zones_table(job.lake.collect_table("zones")), days)
    return StageState()


def _write_events(job: Job, zones: Sequence[Zone], days: Collection[date] | None) -> None:
    """Replace `days`, or all days if it is None, in `zone_contacts`, and join all the contacts into `zone_events`."""
    lake = job.lake
    if not lake.count_rows("fragments"):
        lake.clear_tables("zone_contacts", "zone_events")
        return
    written_days = lake.count_rows_by_day("fragments").keys() if days is None else days
    read_days = extend_days(written_days, count_lookahead_days(job.settings.sails))
    fragments = job.open_scan("fragments", TRACK_COLUMNS, read_days).filter_rows(job.selection.filter_rows)
    contacts = find_zone_contacts(fragments, list(map(to_day_number, written_days)), zones, job.settings.sails)
    lake.write_stream("zone_contacts", contacts, days)
    lake.write_stream("zone_events", join_zone_contacts(job.open_scan("zone_contacts"), zones))


IMPLEMENTATION = StageImplementation(build=build_tables, repair=repair_tables)
