"""Read all of a view's density, in one pass and in bounded memory."""

from typing import Any

import numpy as np
import pyarrow as pa

from aisnav_spark.core.arrow import combine_batches, get_array
from aisnav_spark.queries.density import read_density_grid, scan_density_rows
from aisnav_spark.queries.vessel_types import VesselTypes
from aisnav_spark.queries.view import LakeView
from aisnav_spark.report.page.density_cells import CellSums, sum_cells

_COLUMNS = ["vessel_id", "cell_x", "cell_y", "hours", "day"]
_BATCH_ROWS = 250_000


def read_density(view: LakeView, vessel_types: VesselTypes, max_rows: int) -> dict[str, Any] | None:
    """Return the sums by day, and those of the whole period if they have finer cells. None if there is no density."""
    if not view.lake.count_rows("density"):
        return None
    daily_sums = CellSums(max_rows, is_daily=True)
    total_sums = CellSums(max_rows, is_daily=False)
    days = view.list_days("density")
    for rows in combine_batches(scan_density_rows(view, days, _COLUMNS), _BATCH_ROWS):
        sums = sum_cells(
            x=get_array(rows, "cell_x"),
            y=get_array(rows, "cell_y"),
            types=vessel_types.look_up_types(rows),
            days=rows["day"].cast(pa.int32()).to_numpy(),
            hours=get_array(rows, "hours"),
        )
        daily_sums.add_rows(sums)
        total_sums.add_rows(sums)
    grid = read_density_grid(view.lake)
    _, (pole_y,) = grid.project_points(np.zeros(1), np.array([90.0]))
    return {
        "cell_m": grid.cell_m,
        "column_count": grid.column_count,
        "pole_y": pole_y,
        "daily": daily_sums.build_arrays(),
        "total": total_sums.build_arrays() if daily_sums.level else None,
    }
