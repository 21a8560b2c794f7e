"""The page of port calls: the busiest harbours, their calls by type over time, and their waiting times."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aisnav_spark.anomalies.explanations import format_duration
from aisnav_spark.report.figures import GREY, TEXT_COLOUR
from aisnav_spark.report.pdf import layout
from aisnav_spark.report.pdf.layout import LEFT_EDGE, RIGHT_EDGE, Column
from aisnav_spark.report.pdf.series import TYPE_COLOURS, draw_series, draw_type_legend, format_series_title, format_type
from aisnav_spark.report.pdf.text import truncate_text
from aisnav_spark.report.traffic import HarbourFigures

_LISTED_HARBOUR_COUNT = 10
_TABLE_Y = 0.905
_COLUMNS = (
    Column("Harbour", 0.22, "name"),
    Column("Calls", 0.065),
    Column("A day", 0.065),
    Column("Vessels", 0.07),
    Column("At berth, median", 0.135),
    Column("90%", 0.07),
    Column("Waited", 0.08),
    Column("Wait, median", 0.105),
    Column("90%", 0.07),
)
_NOTE = (
    "A call is one stay in a harbour, however many berths it used. Waited is the share of calls that lay at anchor "
    "first, and the wait is of those calls; the charts give their number in brackets. Nine in ten times are at most "
    "the figure under 90%. Times at berth allow for calls that had not ended when the data did, and are a dash if too "
    "few had. A vessel that is already in harbour when its data begins is not counted."
)
_NOTE_HEIGHT = 0.05

_DETAIL_HEIGHT = 0.145  # of one harbour's name and charts
_CHART_HEIGHT = 0.098
_SERIES_LEFT = 0.1
_SERIES_WIDTH = 0.46
_WAIT_HEADING_X = 0.6
_WAIT_LEFT = 0.72
_MAX_WAIT_TYPE_COUNT = 5
_NAME_SIZE_PT = 8.5
_MAX_NAME_WIDTH_PT = 300


def _format_hours(hours: float) -> str:
    return "–" if pd.isna(hours) else format_duration(3600 * hours)


def draw_harbours(figure: Figure, harbours: HarbourFigures, period_name: str) -> None:
    rows = [
        (
            row.harbour_name,
            f"{row.calls:,.0f}",
            f"{row.calls_per_day:,.2f}",
            f"{row.vessels:,.0f}",
            _format_hours(row.berth_median_h),
            _format_hours(row.berth_p90_h),
            f"{row.anchored_calls / row.calls:.1%}",
            _format_hours(row.anchored_median_h),
            _format_hours(row.anchored_p90_h),
        )
        for row in harbours.statistics[:_LISTED_HARBOUR_COUNT].itertuples()
    ]
    y = layout.draw_table(figure, _TABLE_Y, _COLUMNS, rows)
    unlisted_count = len(harbours.statistics) - len(rows)
    layout.draw_note(figure, y, _NOTE + (f" Harbours not listed: {unlisted_count:,}." if unlisted_count else ""))
    y -= _NOTE_HEIGHT
    layout.draw_heading(figure, y, format_series_title("Calls", period_name))
    layout.draw_heading(figure, y, "Hours at anchor: median and 90%", _WAIT_HEADING_X)
    draw_type_legend(figure, y - 0.008, [detail.calls_series for detail in harbours.details])
    y -= 0.04
    for detail in harbours.details:
        figure.text(LEFT_EDGE, y, truncate_text(detail.name, _MAX_NAME_WIDTH_PT, _NAME_SIZE_PT), size=_NAME_SIZE_PT)
        bottom = y - 0.01 - _CHART_HEIGHT
        series_axes = layout.create_chart(figure, (_SERIES_LEFT, bottom, _SERIES_WIDTH, _CHART_HEIGHT))
        draw_series(series_axes, detail.calls_series, period_name)
        waits = detail.type_statistics.dropna(subset="anchored_median_h")
        if waits.empty:
            figure.text(_WAIT_HEADING_X, bottom + _CHART_HEIGHT / 2, "No measured waits at anchor", size=7, color=GREY)
        else:
            wait_rectangle = (_WAIT_LEFT, bottom, RIGHT_EDGE - _WAIT_LEFT, _CHART_HEIGHT)
            _draw_waits(layout.create_chart(figure, wait_rectangle, grid_axis="x"), waits)
        y -= _DETAIL_HEIGHT


def _draw_waits(axes: Axes, waits: pd.DataFrame) -> None:
    """Draw a bar to each type's median, and a line on to its 90th percentile. A label has the number that waited."""
    waits = waits.nlargest(_MAX_WAIT_TYPE_COUNT, "anchored_calls")
    y = np.arange(len(waits))
    axes.barh(y, waits["anchored_median_h"], 0.6, color=[TYPE_COLOURS[name] for name in waits.index])
    axes.hlines(y, waits["anchored_median_h"], waits["anchored_p90_h"], TEXT_COLOUR, linewidth=0.6)
    axes.plot(waits["anchored_p90_h"], y, "|", color=TEXT_COLOUR, markersize=5, markeredgewidth=0.6)
    axes.set_yticks(y, [f"{format_type(name)} ({count:,.0f})" for name, count in waits["anchored_calls"].items()])
    axes.set_ylim(_MAX_WAIT_TYPE_COUNT - 0.5, -0.5)
    axes.set_xlim(left=0)
