"""The sails stage: `positions` to `fragments`, `dropped` and `sails`."""

from datetime import date, datetime

from aisnav_spark.core.ids import hash_content
from aisnav_spark.core.timestamps import add_adjacent_days, to_day_number, to_us
from aisnav_spark.lake.scans import scan_frame
from aisnav_spark.lake.schemas import SAILS
from aisnav_spark.lake.stages import METHOD_VERSION, SAILS_STAGE, SailsState
from aisnav_spark.pipeline.job import Job
from aisnav_spark.pipeline.repair_scopes import find_sail_scope, scan_scope_fragments
from aisnav_spark.pipeline.repair_state import pop_removed_ids, record_fragment_changes
from aisnav_spark.pipeline.stages import StageImplementation
from aisnav_spark.sails import transforms
from aisnav_spark.sails.fragments import POSITION_COLUMNS, ZERO_SPEED

_SEGMENTATION_SETTINGS = {"min_points", "min_stop_s"}  # `sails` depends on these, and `fragments` does not


def build_tables(job: Job, changed_days: set[date]) -> SailsState:
    """Segment all the sails, after cutting the days whose positions, cleaning settings or cut times have changed."""
    previous_state = SAILS_STAGE.read_state(job.lake)
    cleaning_hash = hash_content(METHOD_VERSION, job.settings.sails.model_dump_json(exclude=_SEGMENTATION_SETTINGS))
    cut_times = [time.isoformat() for time in _get_cut_times(job)]
    if cleaning_hash == previous_state.cleaning_hash:
        changed_cut_times = set(cut_times) ^ set(previous_state.cut_times or [])
        _write_fragments(job, changed_days | {datetime.fromisoformat(time).date() for time in changed_cut_times})
    else:
        _write_fragments(job, days=None)
    pop_removed_ids(job.lake, SAILS_STAGE)
    fragments = job.scan_selected_fragments(transforms.SEGMENTATION_COLUMNS)
    job.lake.write_table("sails", transforms.segment_sails(fragments, job.settings.sails))
    return _add_paper_point_counts(job, SailsState(cleaning_hash=cleaning_hash, cut_times=cut_times))


def repair_tables(job: Job, changed_days: set[date]) -> SailsState:
    """Cut `changed_days` again, and replace only the sails that they can affect."""
    _write_fragments(job, changed_days)
    scope = find_sail_scope(job, SAILS_STAGE, changed_days)
    fragments = scan_scope_fragments(job, transforms.SEGMENTATION_COLUMNS, scope, changed_days)
    new_sails = scan_frame(transforms.segment_sails(fragments, job.settings.sails), SAILS)
    old_rows, new_rows = (
        scan.filter_rows(scope.filter_rows).to_frame() for scan in (job.open_scan("sails"), new_sails)
    )
    job.lake.replace_rows("sails", old_rows, new_rows)
    return _add_paper_point_counts(job, SAILS_STAGE.read_state(job.lake))


def _get_cut_times(job: Job) -> list[datetime]:
    """Return the ends of the selected time range, which no fragment may span."""
    return [time for time in (job.settings.select.start, job.settings.select.end) if time]


def _write_fragments(job: Job, days: set[date] | None) -> None:
    """Replace `days`, or all days if it is None, in the tables `fragments` and `dropped`."""
    position_counts = job.lake.count_rows_by_day("positions")
    stored_days = {*position_counts, *job.lake.count_rows_by_day("fragments"), *job.lake.count_rows_by_day("dropped")}
    days = stored_days if days is None else stored_days & days
    with record_fragment_changes(job.lake, days):
        if not position_counts:
            job.lake.clear_tables("fragments", "dropped")
        elif days:
            positions = job.open_scan("positions", POSITION_COLUMNS, add_adjacent_days(days))
            rows_by_day = {to_day_number(day): position_counts[day] for day in days & position_counts.keys()}
            cuts_us = [to_us(time) for time in _get_cut_times(job)]
            outputs = transforms.cut_fragments(positions, rows_by_day, job.settings.sails, cuts_us)
            job.lake.write_outputs(["fragments", "dropped"], outputs, days)


def _add_paper_point_counts(job: Job, state: SailsState) -> SailsState:
    """With the paper's method, record in `state` how many points remain after each of its filters."""
    if job.settings.sails.method != "paper":
        return state
    fragments = job.scan_selected_fragments(["vessel_id", "start_time", "omitted", "n_points"])
    totals = fragments.to_frame().groupBy("omitted").sum("n_points").collect()
    counts_by_reason = {row["omitted"]: row["sum(n_points)"] for row in totals}
    moving_count = counts_by_reason.get(None, 0)
    [sail_totals] = job.read_frame("sails").groupBy().sum("n_points").collect()
    state.paper_point_counts = {
        "selected": sum(counts_by_reason.values()),
        "with_heading": moving_count + counts_by_reason.get(ZERO_SPEED, 0),
        "moving": moving_count,
        "in_sails": sail_totals["sum(n_points)"] or 0,
    }
    return state


IMPLEMENTATION = StageImplementation(build=build_tables, repair=repair_tables)
