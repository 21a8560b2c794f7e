"""The density of the traffic that matches a filter, summed by cell without Spark."""

import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import shapely

from aisnav_spark import config
from aisnav_spark.core.arrow import encode_fields, get_array, select_fields, sum_batches
from aisnav_spark.core.blocks import GROUP_ROWS
from aisnav_spark.core.errors import UserError
from aisnav_spark.core.runs import mark_run_starts
from aisnav_spark.core.timestamps import add_adjacent_days, to_midnight, to_us
from aisnav_spark.lake.backend import Condition
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.schemas import DENSITY
from aisnav_spark.lake.stages import DENSITY_STAGE
from aisnav_spark.queries.vessel_types import VesselTypes, read_vessel_types
from aisnav_spark.queries.view import LakeView
from aisnav_spark.sails.selection import Selection
from aisnav_spark.traffic.density import compute_density
from aisnav_spark.traffic.density_grid import DensityGrid

_CELL_COLUMNS = ("cell_y", "cell_x")
_VALUE_COLUMNS = ["hours", "transits"]
_RUN_COLUMNS = ["vessel_id", "day"]
_ENCODED_COLUMNS = ["vessel_id"]
_BATCH_ROWS = 65_536  # bounds the memory of polygons


def read_density_grid(lake: Lake) -> DensityGrid:
    if "density" not in lake.versions:
        raise UserError("The lake has no density yet. Make it with `aisnav density`.")
    lake.require_results("density")
    cell_m = DENSITY_STAGE.read_state(lake).cell_m
    assert cell_m
    return DensityGrid(cell_m)


def sum_density(view: LakeView, keys: Sequence[str] = _CELL_COLUMNS) -> pa.Table:
    """Return `keys`, `hours` and `transits`, sorted.

    The keys are any of `day` and the present `vessel_type`, with either `cell_x` and `cell_y` or `vessel_id`.
    """
    return _sum_days(view, view.list_days("density"), keys, read_vessel_types(view.lake))


def iter_cell_batches(view: LakeView, by_day_and_type: bool) -> Iterator[pa.Table]:
    """Return the sums with their cells' centres and polygons, in batches. The first is empty and gives the schema."""
    grid = read_density_grid(view.lake)
    tables = _iter_daily_sums(view) if by_day_and_type else [sum_density(view)]
    return (_add_geometry(batch, grid) for batch in _split_into_batches(tables))


def _split_into_batches(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    for index, table in enumerate(tables):
        if index == 0:
            yield table.schema.empty_table()
        yield from (table[start : start + _BATCH_ROWS] for start in range(0, len(table), _BATCH_ROWS))


def _add_geometry(cells: pa.Table, grid: DensityGrid) -> pa.Table:
    x = get_array(cells, "cell_x").astype(float)
    y = get_array(cells, "cell_y").astype(float)
    west, centre_lon, east = (grid.to_longitudes(x + offset) for offset in (0, 0.5, 1))
    south, centre_lat, north = (grid.to_latitudes(y + offset) for offset in (0, 0.5, 1))
    cells = cells.append_column("cell_m", pa.repeat(grid.cell_m, len(cells)))
    cells = cells.append_column("lon", pa.array(centre_lon)).append_column("lat", pa.array(centre_lat))
    return cells.append_column("geometry", pa.array(shapely.to_wkb(shapely.box(west, south, east, north)), pa.binary()))


def _iter_daily_sums(view: LakeView) -> Iterator[pa.Table]:
    """Yield an empty table, and then each day's sums by cell and by the vessels' present types."""
    vessel_types = read_vessel_types(view.lake)
    for days in [[], *([day] for day in view.lake.count_rows_by_day("density"))]:
        yield _sum_days(view, days, ["day", "vessel_type", *_CELL_COLUMNS], vessel_types)


def _sum_days(view: LakeView, days: Sequence[date], keys: Sequence[str], vessel_types: VesselTypes) -> pa.Table:
    if set(keys).isdisjoint(_CELL_COLUMNS):
        batches: Iterable[pa.Table] = map(_sum_runs, scan_density_rows(view, days, [*_RUN_COLUMNS, *_VALUE_COLUMNS]))
    else:
        stored_keys = ["vessel_id" if key == "vessel_type" else key for key in keys]
        batches = scan_density_rows(view, days, [*stored_keys, *_VALUE_COLUMNS])
    if "vessel_type" in keys:
        batches = (rows.append_column("vessel_type", vessel_types.look_up_names(rows)) for rows in batches)
    sums = sum_batches((rows.select([*keys, *_VALUE_COLUMNS]) for rows in batches), keys)
    return sums.sort_by([(key, "ascending") for key in keys])


def _sum_runs(rows: pa.Table) -> pa.Table:
    """Sum each run of one vessel and day, which costs less than hashing. A vessel's rows of a day are adjacent."""
    vessel_indexes = rows["vessel_id"].combine_chunks().indices.to_numpy()
    starts = np.flatnonzero(mark_run_starts(vessel_indexes, rows["day"].cast(pa.int32()).to_numpy()))
    sums = rows.select(_RUN_COLUMNS).take(starts).cast(select_fields(DENSITY, _RUN_COLUMNS))
    for name in _VALUE_COLUMNS:
        sums = sums.append_column(name, pa.array(np.add.reduceat(get_array(rows, name), starts)))
    return sums


def scan_density_rows(view: LakeView, days: Sequence[date], columns: Sequence[str]) -> Iterator[pa.Table]:
    """Yield an empty table, and then the view's rows on `days`. A day that the time range cuts is computed again.

    `vessel_id` is dictionary-encoded.
    """
    schema = encode_fields(select_fields(DENSITY, columns), _ENCODED_COLUMNS)
    yield schema.empty_table()
    whole_days = []
    for day in days:
        day_start, day_end = to_midnight(day), to_midnight(day + timedelta(1))
        start = max(view.start_time or day_start, day_start)
        end = min(view.end_time or day_end, day_end)
        if (start, end) == (day_start, day_end):
            whole_days.append(day)
        elif start < end:
            yield from (
                rows.select(columns).cast(schema) for rows in _compute_partial_day(view, day, to_us(start), to_us(end))
            )
    if whole_days:
        is_whole_day: Condition = ("day", "in", pa.array(whole_days, pa.date32()))
        yield from view.lake.scan_table(
            "density", columns, [is_whole_day, *view.get_conditions("density")], _ENCODED_COLUMNS
        )


def _compute_partial_day(view: LakeView, day: date, start_us: int, end_us: int) -> Iterator[pa.Table]:
    """Yield rows of `density` from the fragments of the vessels that have rows on `day`, a group of them at a time."""
    lake = view.lake
    lake.require_results("fragments")
    grid = read_density_grid(lake)
    settings = config.resolve_settings(lake.settings)
    selection = Selection(start=settings.select.start, end=settings.select.end)
    batches = lake.scan_table("density", ["vessel_id"], [("day", "==", day), *view.get_conditions("density")])
    vessel_ids = sorted({vessel_id for batch in batches for vessel_id in batch["vessel_id"].unique().to_pylist()})
    group_count = math.ceil(lake.count_rows_by_day("positions").get(day, 1) / GROUP_ROWS)
    is_nearby_day: Condition = ("day", "in", pa.array(add_adjacent_days([day]), pa.date32()))
    for group_ids in np.array_split(np.array(vessel_ids, object), group_count):
        is_in_group: Condition = ("vessel_id", "in", pa.array(group_ids, pa.string()))
        fragments = selection.filter_rows(lake.collect_table("fragments", where=[is_nearby_day, is_in_group]))
        yield compute_density(fragments, start_us, end_us, grid, settings.sails)
