"""The first page: the totals, the density map, and the traffic by vessel type."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from aisnav_spark.report.figures import GREY, TEXT_COLOUR
from aisnav_spark.report.pdf import layout
from aisnav_spark.report.pdf.density_map import draw_density
from aisnav_spark.report.pdf.layout import CONTENT_WIDTH, LEFT_EDGE, RIGHT_EDGE, Column
from aisnav_spark.report.pdf.maps import Panel, Region, create_panels, draw_sails
from aisnav_spark.report.pdf.series import draw_series, draw_type_legend, format_series_title, format_type
from aisnav_spark.report.pdf.text import measure_width_pt, truncate_text
from aisnav_spark.report.tables import LakeSummary, ReportTables
from aisnav_spark.report.traffic import DensityFigures, TrafficFigures

_TOTAL_Y = 0.9
_TOTAL_LABEL_Y = 0.886
_TOTAL_SPACING = CONTENT_WIDTH / 5
_MAP_RECTANGLE = (LEFT_EDGE, 0.385, CONTENT_WIDTH, 0.485)
_LEGEND_RECTANGLE = (LEFT_EDGE + 0.02, 0.366, 0.5, 0.008)
_NOTE_Y = 0.338
_HEADING_Y = 0.295
_TABLE_Y = 0.275
_TYPE_COLUMNS = (Column("Type", 0.1, "name"), Column("Vessels", 0.07), Column("Hours", 0.1), Column("Share", 0.07))
_CHART_HEADING_X = 0.44
_CHART_RECTANGLE = (0.49, 0.1, RIGHT_EDGE - 0.49, 0.18)
_TYPE_LEGEND_Y = 0.07

_LABELLED_HARBOUR_COUNT = 12
_LABEL_SIZE_PT = 7
_MAX_LABEL_WIDTH_PT = 110
_LABEL_OFFSET_PT = 4


def draw_overview(
    figure: Figure,
    regions: Sequence[Region],
    tables: ReportTables,
    summary: LakeSummary,
    traffic: TrafficFigures,
    max_gap_s: float,
) -> None:
    _draw_totals(figure, summary, traffic)
    panels = create_panels(figure, _MAP_RECTANGLE, regions)
    for panel in panels:
        _label_harbours(panel, tables)
    if density := traffic.density:
        draw_density(figure, panels, density, _LEGEND_RECTANGLE)
        note = (
            f"Time that vessels spent moving or stopped, in cells of {density.grid.cell_m:,g} m. "
            "Time out of reception under way is not counted."
        )
        layout.draw_note(figure, _NOTE_Y, note)
        _draw_types(figure, density, traffic.period_name)
    elif summary.has_density:
        layout.draw_note(figure, _NOTE_Y, "There is no traffic to count.")
    else:
        for panel in panels:
            draw_sails(panel, tables, max_gap_s)
        layout.draw_note(figure, _NOTE_Y, "The map shows a sample of sails. `aisnav density` adds the density.")


def _draw_totals(figure: Figure, summary: LakeSummary, traffic: TrafficFigures) -> None:
    totals = {"day with data" if len(traffic.days) == 1 else "days with data": len(traffic.days)}
    if traffic.density:
        totals["vessels"] = traffic.density.type_totals["vessels"].sum()
        totals["vessel-hours"] = traffic.density.type_totals["hours"].sum()
    totals["sails"] = summary.sail_count
    if traffic.harbours:
        totals["port calls"] = traffic.harbours.statistics["calls"].sum()
    for index, (label, value) in enumerate(totals.items()):
        x = LEFT_EDGE + index * _TOTAL_SPACING
        figure.text(x, _TOTAL_Y, f"{value:,.0f}", size=15)
        figure.text(x, _TOTAL_LABEL_Y, label, size=8, color=GREY)


def _label_harbours(panel: Panel, tables: ReportTables) -> None:
    """Name the harbours at their most visited berths, the busiest first, leaving out a label that would overlap."""
    berths = [port for port in tables.ports if port["kind"] == "berth" and port["harbour_id"]]
    berths.sort(key=lambda port: -tables.visit_counts[port["port_id"]])
    labelled_ids = set()
    label_boxes: list[Bbox] = []
    for port in berths:
        position = np.array([[port["lon"], port["lat"]]])
        if port["harbour_id"] in labelled_ids or not panel.contains_points(position)[0]:
            continue
        labelled_ids.add(port["harbour_id"])
        (position,) = panel.extent.unwrap_points(position)
        name = truncate_text(port["harbour_name"], _MAX_LABEL_WIDTH_PT, _LABEL_SIZE_PT)
        width_pt = measure_width_pt(name, _LABEL_SIZE_PT) + 2 * _LABEL_OFFSET_PT
        side = 1 if position[0] < np.mean(panel.axes.get_xlim()) else -1  # towards the middle of the map
        x_pt, y_pt = panel.to_page_points(position)
        box = Bbox.from_bounds(x_pt - width_pt * (side < 0), y_pt, width_pt, 1.5 * _LABEL_SIZE_PT)
        if box.count_overlaps(label_boxes):
            continue
        label_boxes.append(box)
        panel.axes.plot(*position, "o", markersize=3, color="white", markeredgecolor=TEXT_COLOUR, markeredgewidth=0.6)
        panel.axes.annotate(
            name,
            position,
            (side * _LABEL_OFFSET_PT, _LABEL_OFFSET_PT),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            size=_LABEL_SIZE_PT,
            bbox={"boxstyle": "round,pad=0.15", "facecolor": "white", "alpha": 0.8, "linewidth": 0},
        )
        if len(label_boxes) == _LABELLED_HARBOUR_COUNT:
            return


def _draw_types(figure: Figure, density: DensityFigures, period_name: str) -> None:
    total_hours = density.type_totals["hours"].sum()
    rows = [
        (format_type(row.Index), f"{row.vessels:,}", f"{row.hours:,.0f}", f"{row.hours / total_hours:.1%}")
        for row in density.type_totals.itertuples()
    ]
    layout.draw_heading(figure, _HEADING_Y, "By vessel type")
    layout.draw_table(figure, _TABLE_Y, _TYPE_COLUMNS, rows)
    layout.draw_heading(figure, _HEADING_Y, format_series_title("Vessel-hours", period_name), _CHART_HEADING_X)
    draw_series(layout.create_chart(figure, _CHART_RECTANGLE), density.hours_series, period_name)
    draw_type_legend(figure, _TYPE_LEGEND_Y, [density.hours_series])
