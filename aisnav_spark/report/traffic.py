"""The traffic figures that the printed report draws. They cover all the rows that match its filter.

A time series has a row for each period, indexed by its first day, and a column for each vessel type. Its values are
means for each day with data, and NaN in a period without any.
"""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from aisnav_spark.core.arrow import get_array
from aisnav_spark.traffic.density_grid import DensityGrid


@dataclass(frozen=True, kw_only=True)
class DensityFigures:
    grid: DensityGrid
    cells: pa.Table  # `cell_x`, `cell_y` and `hours`
    type_totals: pd.DataFrame  # `vessels` and `hours`, indexed by type, in descending order of hours
    hours_series: pd.DataFrame

    def locate_cells(self) -> np.ndarray:
        """Return rows of longitude and latitude."""
        x, y = (get_array(self.cells, name) + 0.5 for name in ("cell_x", "cell_y"))
        return np.column_stack([self.grid.to_longitudes(x), self.grid.to_latitudes(y)])


@dataclass(frozen=True, kw_only=True)
class HarbourDetail:
    name: str
    calls_series: pd.DataFrame
    type_statistics: pd.DataFrame  # the columns of `aisnav stats harbours`, indexed by type


@dataclass(frozen=True, kw_only=True)
class HarbourFigures:
    statistics: pd.DataFrame  # the rows of `aisnav stats harbours` that have calls, the busiest first
    details: list[HarbourDetail]  # of the first few


@dataclass(frozen=True, kw_only=True)
class TrafficFigures:
    """`density` and `harbours` are None if the lake lacks their table, or no row matches the filter."""

    days: list[date]  # with data
    period_name: str  # of the time series: day, week or month
    density: DensityFigures | None
    harbours: HarbourFigures | None
