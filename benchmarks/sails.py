"""From a CSV file to stored sails, and the whole job, in two layouts: against DuckDB and Tracktable."""

from pathlib import Path

from aisnav_spark.lake.lake import Lake
from benchmarks.commands import measure_ingest_and_sails, measure_load, measure_peer
from benchmarks.conversions import write_brest_layout, write_in_time_order
from benchmarks.inputs import LARGE_ROW_COUNT, MEDIUM_ROW_COUNT, count_csv_rows, simulate_week_csv
from benchmarks.measure import Rows, format_millions

_LARGE_LABEL = format_millions(LARGE_ROW_COUNT)
_MEDIUM_LABEL = format_millions(MEDIUM_ROW_COUNT)


def _format_sail_count(lake_path: Path) -> str:
    return f"{Lake(lake_path).count_rows('sails'):,}"


def _measure_layout(layout: str, large_file: Path, medium_file: Path, tracktable_s: float, directory: Path) -> Rows:
    """Yield the rows of one layout. `tracktable_s` is Tracktable's time, scaled to the rows of `large_file`."""
    duckdb, duckdb_sail_count = measure_peer("DuckDB", large_file, directory)
    yield "DuckDB", layout, _LARGE_LABEL, duckdb, f"{duckdb_sail_count:,}", ""

    first_stages = measure_ingest_and_sails(large_file)
    ratios = (
        f"{first_stages.seconds / duckdb.seconds:.2f} times DuckDB's time; "
        f"{tracktable_s / first_stages.seconds:.1f} times Tracktable's speed"
    )
    yield "`ingest`, then `sails`", layout, _LARGE_LABEL, first_stages, f"{first_stages.sail_count:,}", ratios

    medium_run, medium_lake = measure_load("run", medium_file)
    yield "`run`", layout, _MEDIUM_LABEL, medium_run, _format_sail_count(medium_lake), ""

    large_run, large_lake = measure_load("run", large_file)
    ratios = (
        f"{large_run.seconds / duckdb.seconds:.2f} times DuckDB's time; "
        f"{large_run.seconds / medium_run.seconds:.1f} times that of {_MEDIUM_LABEL} rows"
    )
    yield "`run`", layout, _LARGE_LABEL, large_run, _format_sail_count(large_lake), ratios


def generate_rows(directory: Path) -> Rows:
    large_file = simulate_week_csv(LARGE_ROW_COUNT)
    medium_file = simulate_week_csv(MEDIUM_ROW_COUNT)
    large_brest_file = write_brest_layout(large_file, directory / "large-brest.csv")
    medium_brest_file = write_brest_layout(medium_file, directory / "medium-brest.csv")
    sorted_file = write_in_time_order(medium_file, directory / "sorted.csv")  # as Tracktable requires

    yield "Work", "Layout", "Rows", "Time and memory", "Sails", "Ratios"
    tracktable, tracktable_sail_count = measure_peer("Tracktable", sorted_file, directory)
    yield "Tracktable", "NOAA", _MEDIUM_LABEL, tracktable, f"{tracktable_sail_count:,}", ""
    tracktable_s = tracktable.seconds * count_csv_rows(large_file) / count_csv_rows(medium_file)
    yield from _measure_layout("NOAA", large_file, medium_file, tracktable_s, directory)
    yield from _measure_layout("Brest", large_brest_file, medium_brest_file, tracktable_s, directory)
