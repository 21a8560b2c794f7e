"""The density stage: `fragments` to `density`."""

from datetime import date

from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.timestamps import add_adjacent_days, to_day_number
from aisnav_spark.lake.stages import DENSITY_STAGE, DensityState
from aisnav_spark.pipeline.job import Job
from aisnav_spark.pipeline.stages import StageImplementation
from aisnav_spark.queries.view import LakeView
from aisnav_spark.sails.transforms import TRACK_COLUMNS
from aisnav_spark.traffic.density_grid import DensityGrid, choose_cell_size_m
from aisnav_spark.traffic.transforms import compute_daily_density

_SAIL_SAMPLE_SIZE = 50_000


def build_tables(job: Job, changed_days: set[date]) -> DensityState:
    """Choose the cell size, and write every day."""
    cell_m = job.settings.density.cell_m or _fit_cell_size_m(job)
    _write_days(job, DensityGrid(cell_m), days=None)
    return DensityState(cell_m=cell_m)


def repair_tables(job: Job, changed_days: set[date]) -> DensityState:
    """Replace the days whose fragments have changed, and their neighbours, which share the steps across midnight."""
    state = DENSITY_STAGE.read_state(job.lake)
    assert state.cell_m
    _write_days(job, DensityGrid(state.cell_m), add_adjacent_days(changed_days))
    return state


def _fit_cell_size_m(job: Job) -> float:
    sails = LakeView(job.lake, {}).sample_table("sails", _SAIL_SAMPLE_SIZE, ["sail_id", "distance_m", "n_points"])
    return choose_cell_size_m(get_array(sails, "distance_m"), get_array(sails, "n_points"))


def _write_days(job: Job, grid: DensityGrid, days: set[date] | None) -> None:
    """Replace `days`, or all days if it is None."""
    position_counts = job.lake.count_rows_by_day("positions")
    if not position_counts:
        job.lake.clear_tables("density")
        return
    stored_days = position_counts.keys() if days is None else position_counts.keys() & days
    fragments = job.open_scan("fragments", TRACK_COLUMNS, add_adjacent_days(stored_days))
    rows_by_day = {to_day_number(day): position_counts[day] for day in stored_days}
    rows = compute_daily_density(
        fragments.filter_rows(job.selection.filter_rows), rows_by_day, grid, job.settings.sails
    )
    job.lake.write_stream("density", rows, days)


IMPLEMENTATION = StageImplementation(build=build_tables, repair=repair_tables)
