"""The map's size, and the time to make it and to draw it, for real traffic and for 240M rows."""

from pathlib import Path

from playwright.sync_api import Browser

from aisnav_spark.cli import SAMPLE_FILE
from aisnav_spark.lake.lake import Lake
from benchmarks.commands import measure_load
from benchmarks.inputs import DATA_DIRECTORY, LOS_ANGELES_DIRECTORY, NEW_ENGLAND_DIRECTORY
from benchmarks.large import measure_large_run
from benchmarks.measure import Row, Rows, measure_aisnav, measure_disk_mb, time_call
from harness.browser import DRAWN_MAP_SELECTOR, launch_browser

_SOURCES = {
    "New York": SAMPLE_FILE,
    "Los Angeles": LOS_ANGELES_DIRECTORY,
    "Ocean voyages": DATA_DIRECTORY / "commercial/ocean-2024",
    "Antwerp": DATA_DIRECTORY / "commercial/antwerp-2026",
    "New England": NEW_ENGLAND_DIRECTORY,
}
_READ_CONTENT_SCRIPT = """async () => {
  const { sails, vessels, summary: { totals }, tracks } = (await import("data.js")).data;
  return [sails.length, totals.sails, vessels.length, totals.vessels, tracks.tolerance_m];
}"""


def _measure_page(browser: Browser, lake_path: Path) -> Row:
    report = measure_aisnav("report", "--lake", lake_path)
    page_file = lake_path / "report.html"
    with browser.new_page(viewport={"width": 1440, "height": 900}) as page:
        load_s, _ = time_call(page.goto, page_file.as_uri())
        draw_s, _ = time_call(page.wait_for_selector, DRAWN_MAP_SELECTOR)
        sail_count, total_sail_count, vessel_count, total_vessel_count, tolerance_m = page.evaluate(
            _READ_CONTENT_SCRIPT
        )
    return (
        report,
        f"{measure_disk_mb(page_file):.1f} MB",
        f"{load_s + draw_s:.1f} s",
        f"{sail_count:,} of {total_sail_count:,}",
        f"{vessel_count:,} of {total_vessel_count:,}",
        f"{tolerance_m:.0f} m",
    )


def generate_rows(directory: Path) -> Rows:
    loads = {label: measure_load("run", source) for label, source in _SOURCES.items()}
    large_lake_path = measure_large_run().lake_path
    yield "Lake", "Positions", "`run`", "`report`", "Size", "Drawn in", "Sails", "Vessels", "Tracks' tolerance"
    with launch_browser() as browser:
        for label, (run, lake_path) in [*loads.items(), ("Simulated", ("Above", large_lake_path))]:
            yield label, f"{Lake(lake_path).count_rows('positions'):,}", run, *_measure_page(browser, lake_path)
