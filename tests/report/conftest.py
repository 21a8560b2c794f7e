import re
import shutil
from datetime import timedelta

import pyarrow as pa
import pytest

from aisnav_spark.cli import execute_command
from aisnav_spark.lake.lake import Lake
from harness.browser import CHROMIUM_PATH, launch_browser
from tests.report.pages import MISSING_DAY_COUNT, MOORED_VESSEL_ID, NAME_WITH_MARKUP


@pytest.fixture(scope="package")
def browser():
    if not CHROMIUM_PATH:
        pytest.skip("no chromium on the PATH")
    with launch_browser() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A browser page that fails the test on any script error, console error or network request."""
    errors = []

    def record_console_error(message):
        if message.type == "error":
            errors.append(message.text)

    def reject_request(route):
        errors.append(route.request.url)
        route.abort()

    with browser.new_page() as page:
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("console", record_console_error)
        page.route(re.compile("^https?:"), reject_request)
        yield page
    assert errors == []


def write_moored_day(path, day):
    """A vessel that never sails, and two rows to reject."""
    rows = [
        f"{MOORED_VESSEL_ID},{day}T{minute // 60:02}:{minute % 60:02}:00,-20.5,179.5,0" for minute in range(0, 1440, 5)
    ]
    rejected_rows = [f"{MOORED_VESSEL_ID},{day}T00:01:00,91,181,0", f"{MOORED_VESSEL_ID},never,-20.5,179.5,0"]
    path.write_text("\n".join(["MMSI,BaseDateTime,LAT,LON,SOG", *rows, *rejected_rows]))


@pytest.fixture(scope="session")
def report_lake(updated, build_once):
    """The simulated traffic across 180°, then missing days, then a moored vessel. Names are `NAME_WITH_MARKUP`."""

    def build_lake(directory):
        lake_path = shutil.copytree(updated, directory / "lake")
        last_day = max(Lake(lake_path).count_rows_by_day("positions"))
        write_moored_day(directory / "moored.csv", last_day + timedelta(MISSING_DAY_COUNT + 1))
        assert execute_command(["update", str(directory / "moored.csv"), "--lake", str(lake_path)]) == 0
        lake = Lake(lake_path)
        with lake.open_transaction("run"):
            for table_name in ("vessels", "ports", "lanes", "zones"):
                rows = lake.collect_table(table_name)
                names = pa.repeat(NAME_WITH_MARKUP, len(rows))
                lake.write_table(table_name, rows.set_column(rows.column_names.index("name"), "name", names))
        assert execute_command(["report", "--lake", str(lake_path)]) == 0

    return Lake(build_once("report", build_lake) / "lake")


@pytest.fixture
def report_url(report_lake):
    return f"file://{report_lake.location}/report.html"
