"""Read the printed report's traffic figures. Those of harbours are the ones that `aisnav stats` gives."""

import numpy as np
import pandas as pd

from aisnav_spark.core.timestamps import DAY_US, to_date
from aisnav_spark.queries.density import read_density_grid, sum_density
from aisnav_spark.queries.stats import compute_statistics
from aisnav_spark.queries.stats_periods import read_periods
from aisnav_spark.queries.view import LakeView
from aisnav_spark.report.traffic import DensityFigures, HarbourDetail, HarbourFigures, TrafficFigures

_DETAILED_HARBOUR_COUNT = 4
_MAX_BAR_COUNT = 70  # in a time series; more are too narrow to read
_UNKNOWN_TYPE = "unknown"


def read_traffic_figures(view: LakeView) -> TrafficFigures:
    days = [to_date(day) for day in read_periods(view, "fragments", period_name=None).data_days.tolist()]
    span_days = (days[-1] - days[0]).days + 1 if days else 0
    period_name = "day" if span_days <= _MAX_BAR_COUNT else "week" if span_days <= 7 * _MAX_BAR_COUNT else "month"
    return TrafficFigures(
        days=days,
        period_name=period_name,
        density=_read_density(view, period_name) if view.lake.count_rows("density") else None,
        harbours=_read_harbours(view, period_name) if view.lake.count_rows("port_calls") else None,
    )


def _read_density(view: LakeView, period_name: str) -> DensityFigures | None:
    cells = sum_density(view)
    if not len(cells):
        return None
    daily_sums = (
        sum_density(view, ["vessel_id", "day", "vessel_type"]).to_pandas().fillna({"vessel_type": _UNKNOWN_TYPE})
    )
    type_totals = daily_sums.groupby("vessel_type").agg(vessels=("vessel_id", "nunique"), hours=("hours", "sum"))
    return DensityFigures(
        grid=read_density_grid(view.lake),
        cells=cells,
        type_totals=type_totals.sort_values("hours", ascending=False),
        hours_series=_average_by_period(view, daily_sums, period_name),
    )


def _average_by_period(view: LakeView, daily_sums: pd.DataFrame, period_name: str) -> pd.DataFrame:
    periods = read_periods(view, "density", period_name)
    hours = daily_sums.pivot_table("hours", "day", "vessel_type", "sum")
    hours = hours.reindex([to_date(day) for day in periods.data_days.tolist()]).fillna(0)
    means = hours.groupby(periods.locate_times(periods.data_days * DAY_US)).mean()
    return means.reindex(np.arange(len(periods.first_days))).set_axis(list(map(to_date, periods.first_days.tolist())))


def _read_harbours(view: LakeView, period_name: str) -> HarbourFigures | None:
    statistics = compute_statistics(view, "harbours").to_pandas().query("calls > 0")
    if statistics.empty:
        return None
    busiest = statistics[:_DETAILED_HARBOUR_COUNT]
    by_type, by_period_and_type = (
        compute_statistics(view, "harbours", groupings, busiest["harbour_id"].tolist())
        .to_pandas()
        .groupby("harbour_id")
        for groupings in (["type"], [period_name, "type"])
    )
    details = [
        HarbourDetail(
            name=harbour.harbour_name,
            calls_series=by_period_and_type.get_group(harbour.harbour_id).pivot(
                index=period_name, columns="type", values="calls_per_day"
            ),
            type_statistics=by_type.get_group(harbour.harbour_id).set_index("type"),
        )
        for harbour in busiest.itertuples()
    ]
    return HarbourFigures(statistics=statistics, details=details)
