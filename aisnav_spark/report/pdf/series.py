"""Charts by vessel type. A type has the same colour on every page."""

from collections.abc import Collection
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from aisnav_spark.report.pdf.layout import LEFT_EDGE

# Paul Tol's muted palette, which is distinct under colour blindness, and greys. Bars are stacked in this order.
TYPE_COLOURS = {
    "cargo": "#332288",
    "tanker": "#cc6677",
    "passenger": "#88ccee",
    "high_speed": "#44aa99",
    "fishing": "#117733",
    "tug": "#ddcc77",
    "service": "#999933",
    "pleasure": "#aa4499",
    "sailing": "#882255",
    "military": "#000000",
    "other": "#777777",
    "unknown": "#bbbbbb",
}
_NO_DATA_STYLE: dict[str, Any] = {"facecolor": "none", "edgecolor": "#c9d2d8", "hatch": "////", "linewidth": 0}
_BAR_WIDTHS_DAYS = {"day": 0.85, "week": 6, "month": 26}


def format_series_title(quantity: str, period_name: str) -> str:
    return f"{quantity} a day" + ("" if period_name == "day" else f", {period_name}ly mean")


def format_type(type_name: str) -> str:
    return type_name.replace("_", " ").capitalize()


def draw_series(axes: Axes, series: pd.DataFrame, period_name: str) -> None:
    """Draw a time series of `report.traffic` as stacked bars, and hatch the periods without data."""
    if not len(series):  # every day awaits an update
        return
    width_days = _BAR_WIDTHS_DAYS[period_name]
    x = dates.date2num(series.index) + (0 if period_name == "day" else width_days / 2)
    bottoms = np.zeros(len(series))
    for type_name in filter(series.columns.__contains__, TYPE_COLOURS):
        heights = series[type_name].fillna(0).to_numpy(float)
        axes.bar(x, heights, width_days, bottoms, color=TYPE_COLOURS[type_name], linewidth=0)
        bottoms = bottoms + heights
    axes.set_ylim(0, 1.05 * bottoms.max() or 1)
    is_without_data = series.isna().all(axis=1).to_numpy()
    axes.bar(x[is_without_data], axes.get_ylim()[1], width_days, **_NO_DATA_STYLE)
    axes.set_xlim(x[0] - width_days, x[-1] + width_days)
    tick_stride = -(-len(series) // 7)
    is_long = series.index[-1] - series.index[0] > timedelta(days=365)
    labels = [f"{day:%b %Y}" if is_long else f"{day.day} {day:%b}" for day in series.index[::tick_stride]]
    axes.set_xticks(x[::tick_stride], labels)
    axes.yaxis.set_major_formatter("{x:,g}")


def draw_type_legend(figure: Figure, y: float, all_series: Collection[pd.DataFrame]) -> None:
    type_names = [name for name in TYPE_COLOURS if any(name in series for series in all_series)]
    handles = [Patch(color=TYPE_COLOURS[name], label=format_type(name)) for name in type_names]
    if any(series.isna().all(axis=1).any() for series in all_series):
        handles.append(Patch(label="No data", **_NO_DATA_STYLE))
    figure.legend(
        handles=handles,
        loc="upper left",
        bbox_to_anchor=(LEFT_EDGE, y),
        ncols=len(handles),
        fontsize=6.5,
        frameon=False,
        handlelength=0.9,
        handletextpad=0.3,
        columnspacing=0.7,
        borderaxespad=0,
        borderpad=0,
    )
