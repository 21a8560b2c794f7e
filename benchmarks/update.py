"""One day's update of a lake of 10 days and of a lake of 100, against a bare Spark session."""

from pathlib import Path

from benchmarks.commands import measure_bare_session
from benchmarks.inputs import simulate_sea
from benchmarks.measure import Rows, measure_aisnav
from harness.lakes import SPARSE_ENGINE_ARGUMENTS

_SHORT_LAKE_DAYS = 10
_LONG_LAKE_DAYS = 100


def generate_rows(directory: Path) -> Rows:
    day_files = simulate_sea(directory / "sea", row_count=2_500_000, day_count=104)
    new_file = day_files[_LONG_LAKE_DAYS]
    bare_session = measure_bare_session()
    yield "One more day of about 24,000 rows", "Time and memory", "Over the bare session's time"
    yield "The bare session", bare_session, ""
    for day_count in (_SHORT_LAKE_DAYS, _LONG_LAKE_DAYS):
        lake_path = directory / f"lake-{day_count}"
        earlier_files = day_files[_LONG_LAKE_DAYS - day_count : _LONG_LAKE_DAYS]
        measure_aisnav("update", *earlier_files, "--lake", lake_path, *SPARSE_ENGINE_ARGUMENTS)
        update = measure_aisnav("update", *earlier_files, new_file, "--lake", lake_path)
        yield f"On a lake of {day_count} days", update, f"{update.seconds / bare_session.seconds:.2f}"
