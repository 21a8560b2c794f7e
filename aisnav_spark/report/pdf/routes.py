"""The page of routes and patterns."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from aisnav_spark.anomalies.explanations import format_duration
from aisnav_spark.core.arrow import get_array
from aisnav_spark.report import figures
from aisnav_spark.report.figures import BLUE, GREY, TEXT_COLOUR
from aisnav_spark.report.pattern_arrows import build_pattern_arrows
from aisnav_spark.report.pdf import layout
from aisnav_spark.report.pdf.layout import CONTENT_WIDTH, LEFT_EDGE, PAGE_WIDTH_PT, Column
from aisnav_spark.report.pdf.maps import Region, create_panels, draw_ranked_lines, draw_sails
from aisnav_spark.report.pdf.text import draw_sentence, wrap_text
from aisnav_spark.report.tables import ReportTables, Row, decode_geometries

_MAP_RECTANGLE = (LEFT_EDGE, 0.435, CONTENT_WIDTH, 0.49)
_LISTED_ROUTE_COUNT = 8
_TABLE_Y = 0.41
_COLUMNS = (
    Column("", 0.025, "name"),
    Column("From", 0.255, "name"),
    Column("", 0.025, "name"),
    Column("To", 0.255, "name"),
    Column("Legs", 0.06),
    Column("Outliers", 0.075),
    Column("Length", 0.09),
    Column("Usual time", 0.095),
)

_PATTERN_COUNT = 4
_PATTERN_HEADING_Y = 0.252
_PATTERN_SPACING = 0.2233
_PATTERN_MAP_Y = 0.115
_PATTERN_MAP_WIDTH = 0.21
_PATTERN_MAP_HEIGHT = 0.13
_MAX_PATTERN_SHORELINE_VERTICES = 10_000
_CAPTION_Y = 0.104
_CAPTION_SIZE_PT = 6.3
_CAPTION_LINE_HEIGHT = 0.009
_MAX_CAPTION_LINES = 7
_COLOUR_BAR_RECTANGLE = (0.79, 0.259, 0.15, 0.005)
_COLOUR_BAR_LABEL_POSITION = (0.78, 0.258)


def draw_routes(figure: Figure, regions: Sequence[Region], tables: ReportTables, max_gap_s: float) -> None:
    centrelines = decode_geometries(tables.routes, "centreline")
    panels = create_panels(figure, _MAP_RECTANGLE, regions)
    for panel in panels:
        draw_sails(panel, tables, max_gap_s)
        draw_ranked_lines(panel, centrelines, get_array(tables.routes, "n_legs"), _LISTED_ROUTE_COUNT)
        lon, lat = panel.extent.unwrap_points(tables.port_positions).T
        panel.axes.scatter(lon, lat, s=9, c=TEXT_COLOUR, edgecolors="white", linewidths=0.4, zorder=4)
    handles = [
        Line2D([], [], label="Route", color=BLUE),
        Line2D([], [], label="Sampled sail", color=GREY, linewidth=0.5),
        Line2D([], [], label="Port", color=TEXT_COLOUR, marker=".", linewidth=0),
    ]
    panels[0].axes.legend(handles=handles, loc="upper right", fontsize=7)
    if len(tables.routes):
        layout.draw_table(figure, _TABLE_Y, _COLUMNS, _format_routes(tables))
    _draw_patterns(figure, regions[0], tables)


def _format_routes(tables: ReportTables) -> list[tuple[str, ...]]:
    ports = {port["port_id"]: port for port in tables.ports}

    def name_end(route: Row, end: str) -> str:
        """A route that uses any berth of a harbour has a harbour ID, and its port is only where its line ends."""
        port = ports[route[f"{end}_id"]]
        return port["harbour_name"] if route[f"{end}_harbour_id"] else port["name"]

    return [
        (
            str(rank),
            name_end(route, "origin"),
            "→",
            name_end(route, "destination"),
            f"{route['n_legs']:,}",
            f"{route['n_outliers']:,}",
            f"{route['length_m'] / 1000:,.1f} km",
            format_duration(route["transit_p50_s"] or 0),
        )
        for rank, route in enumerate(tables.routes[:_LISTED_ROUTE_COUNT].to_pylist(), start=1)
    ]


def _draw_patterns(figure: Figure, main_region: Region, tables: ReportTables) -> None:
    arrows_by_topic = build_pattern_arrows(tables.patterns, main_region.extent)[:_PATTERN_COUNT]
    if not arrows_by_topic:
        return
    layout.draw_heading(figure, _PATTERN_HEADING_Y, "Main patterns")
    *_, speeds_kn = np.vstack(arrows_by_topic).T
    descriptions = tables.topics["description"].to_pylist()
    for index, (arrows, description) in enumerate(zip(arrows_by_topic, descriptions, strict=False)):
        x = LEFT_EDGE + _PATTERN_SPACING * index
        axes = figure.add_axes((x, _PATTERN_MAP_Y, _PATTERN_MAP_WIDTH, _PATTERN_MAP_HEIGHT))
        extent = main_region.extent.crop_to_points(arrows)
        figures.draw_base_map(axes, extent, shoreline=extent.load_shoreline(_MAX_PATTERN_SHORELINE_VERTICES))
        quiver = figures.draw_arrows(axes, arrows, speeds_kn.max())
        lines = wrap_text(description, _PATTERN_MAP_WIDTH * PAGE_WIDTH_PT, _CAPTION_SIZE_PT, _MAX_CAPTION_LINES)
        for line_index, line in enumerate(lines):
            draw_sentence(figure, x, _CAPTION_Y - line_index * _CAPTION_LINE_HEIGHT, line, _CAPTION_SIZE_PT)
    # The patterns share one colour scale, so any of their quivers gives the colour bar.
    colour_bar = figure.colorbar(quiver, figure.add_axes(_COLOUR_BAR_RECTANGLE), orientation="horizontal")
    colour_bar.ax.tick_params(labelsize=6, length=0, pad=1)
    figure.text(*_COLOUR_BAR_LABEL_POSITION, "knots", size=6.5, ha="right")
