"""Write a lake's report, as an interactive HTML page or as pages to print."""

import re
from pathlib import Path, PurePath

from aisnav_spark.config import FlatSettings
from aisnav_spark.core.errors import UserError
from aisnav_spark.core.ids import hash_content
from aisnav_spark.core.locations import to_local_path
from aisnav_spark.export.output_file import open_atomic_output
from aisnav_spark.lake.lake import Lake
from aisnav_spark.queries.page.limits import MAX_PAGE_BYTES, PageLimits
from aisnav_spark.queries.view import LakeView

_PAGE_SUFFIXES = (".html", ".htm")
_DOCUMENT_SUFFIXES = (".pdf", ".png")
_LIMIT_REDUCTION = 0.85  # beyond the excess size, since some of a page's content is fixed
_MAX_NAME_FILTER_CHARS = 60
_NAME_HASH_CHARS = 6


def render_html(view: LakeView) -> str:
    """Return the page. The default limits keep nearly every page within `MAX_PAGE_BYTES`; otherwise they shrink."""
    from aisnav_spark.queries.page.page_data import read_page_data
    from aisnav_spark.report.templates import render_page

    view.lake.require_results(*view.lake.versions)
    limits = PageLimits()
    while (size := len((html := render_page(read_page_data(view, limits))).encode())) >= MAX_PAGE_BYTES:
        limits = limits.scale_down(_LIMIT_REDUCTION * MAX_PAGE_BYTES / size)
    return html


def _write_document(view: LakeView, path: Path) -> None:
    from aisnav_spark.queries.report_tables import read_report_tables, summarise_lake
    from aisnav_spark.queries.report_traffic import read_traffic_figures
    from aisnav_spark.report.pdf.document import save_document

    view.lake.require_results(*view.lake.versions)
    tables = read_report_tables(view)
    save_document(path, tables, summarise_lake(view), read_traffic_figures(view), view.settings.sails.max_gap_s)


def _build_default_name(filter_description: str) -> str:
    """Return a file name for each filter. A hash distinguishes those that differ only in what the name leaves out."""
    if not filter_description:
        return "report.html"
    description = filter_description.replace(" 00:00", "").replace(" UTC", "")
    words = re.sub("[^a-z0-9]+", "-", description.lower()).strip("-")[:_MAX_NAME_FILTER_CHARS]
    is_exact = words == description.lower().replace(", ", "-").replace(" ", "-")
    return f"report-{words}.html" if is_exact else f"report-{words}-{hash_content(description)[:_NAME_HASH_CHARS]}.html"


def write_report(view: LakeView, output_location: str | None = None) -> str:
    """Write the report in the format that the suffix of `output_location` names, and return its path or URL."""
    output_location = output_location or f"{view.lake.location}/{_build_default_name(view.filter_description)}"
    suffix = PurePath(output_location).suffix.lower()
    if suffix not in _PAGE_SUFFIXES + _DOCUMENT_SUFFIXES:
        raise UserError(f"Cannot infer a format from the name {output_location}. End it in .html, .pdf or .png.")
    with open_atomic_output(output_location) as path:
        if suffix in _PAGE_SUFFIXES:
            path.write_text(render_html(view), "utf-8")
        else:
            _write_document(view, path)
    return str(to_local_path(output_location) or output_location)


def write_default_report(lake: Lake, overrides: FlatSettings) -> str:
    """Write the unfiltered page to `report.html` in the lake, and return its path or URL."""
    return write_report(LakeView(lake, overrides))
