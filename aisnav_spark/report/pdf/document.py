"""The pages in order. A page whose table is missing or empty is left out."""

from collections.abc import Iterator
from pathlib import Path

import matplotlib
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from aisnav_spark.report import figures
from aisnav_spark.report.figures import GREY, TEXT_COLOUR
from aisnav_spark.report.pdf.harbours import draw_harbours
from aisnav_spark.report.pdf.lanes import draw_lanes
from aisnav_spark.report.pdf.layout import LEFT_EDGE, RIGHT_EDGE, create_page
from aisnav_spark.report.pdf.maps import load_regions
from aisnav_spark.report.pdf.overview import draw_overview
from aisnav_spark.report.pdf.routes import draw_routes
from aisnav_spark.report.pdf.text import register_font_families
from aisnav_spark.report.tables import LakeSummary, ReportTables
from aisnav_spark.report.traffic import TrafficFigures

_DPI = 200
_FOOTER_Y = 0.025
_CREDITS = "aisnav. Coast © OpenStreetMap contributors (ODbL), lakes GSHHG, names GeoNames (CC BY)."


def _iter_pages(
    tables: ReportTables, summary: LakeSummary, traffic: TrafficFigures, max_gap_s: float
) -> Iterator[Figure]:
    period = " to ".join(map(str, dict.fromkeys(traffic.days[:1] + traffic.days[-1:])))
    subtitle = f"{period}, UTC" if period else "No days with data"
    if summary.filter_description:
        subtitle += f". Only: {summary.filter_description}"
    positions = tables.sample_positions()
    if traffic.density and not len(positions):  # no vessel sailed
        positions = traffic.density.locate_cells()
    regions = load_regions(positions)

    page = create_page("Vessel traffic", subtitle)
    draw_overview(page, regions, tables, summary, traffic, max_gap_s)
    yield page
    if traffic.harbours:
        page = create_page("Port calls and waiting times", subtitle)
        draw_harbours(page, traffic.harbours, traffic.period_name)
        yield page
    if len(tables.lanes):
        page = create_page("Busiest lanes", subtitle)
        draw_lanes(page, tables.lanes, len(traffic.days))
        yield page
    if len(tables.routes) or len(tables.topics):
        # Routes and patterns belong to no vessel or time.
        filter_note = ". Legs and patterns are of all traffic" if summary.filter_description else ""
        page = create_page("Routes and patterns", subtitle + filter_note)
        draw_routes(page, regions, tables, max_gap_s)
        yield page


def _add_footer(page: Figure, page_number: int) -> Figure:
    page.text(LEFT_EDGE, _FOOTER_Y, _CREDITS, size=6.5, color=GREY)
    page.text(RIGHT_EDGE, _FOOTER_Y, str(page_number), size=6.5, color=GREY, ha="right")
    return page


def save_document(
    path: Path, tables: ReportTables, summary: LakeSummary, traffic: TrafficFigures, max_gap_s: float
) -> None:
    """Write all the pages as a PDF, or the first as a PNG, by the suffix of `path`."""
    text_parameters = {"font.family": register_font_families(), "text.color": TEXT_COLOUR}
    with matplotlib.rc_context(figures.RC_PARAMS | text_parameters):
        numbered_pages = enumerate(_iter_pages(tables, summary, traffic, max_gap_s), start=1)
        pages = (_add_footer(page, number) for number, page in numbered_pages)
        if path.suffix.lower() == ".png":
            next(pages).savefig(path, dpi=_DPI)
            return
        with PdfPages(path, metadata={"Title": "Vessel traffic"}) as document:
            for page in pages:
                document.savefig(page, dpi=_DPI)
