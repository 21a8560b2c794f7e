"""Ingest of JSON, archives, workbooks and GeoPackages against plain CSV, for a small and a large file of each."""

from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from aisnav_spark.lake.lake import Lake
from benchmarks import conversions
from benchmarks.commands import measure_load
from benchmarks.inputs import simulate_week_csv
from benchmarks.measure import Rows, format_millions, measure_disk_mb

_SMALL_ROW_COUNT = 1000
_LARGE_ROW_COUNT = 2_000_000
_SIMULATED_ROW_COUNT = 4_600_000  # the cached file of the benchmark `formats`
_WRITERS_AND_SUFFIXES_BY_LABEL = {
    "JSON Lines": (conversions.write_json_lines, ".jsonl"),
    "Server-sent events": (conversions.write_server_sent_events, ".txt"),
    "Pretty-printed JSON array": (conversions.write_json_array, ".json"),
    "GeoJSON": (conversions.write_geojson, ".geojson"),
    "CSV in UTF-16": (conversions.write_utf16, ".utf16.csv"),
    "CSV in xz": (conversions.write_xz, ".csv.xz"),
    "CSV in tar.gz": (conversions.write_tar_gz, ".tar.gz"),
    "GeoPackage": (conversions.write_geopackage, ".gpkg"),
    "Workbook": (conversions.write_workbook, ".xlsx"),
}


def _write_inputs(directory: Path, row_count: int) -> dict[str, Path]:
    """Write the same rows in each format. The writers' processes end, and free their memory, before any timing."""
    csv_file = directory / f"{row_count}.csv"
    conversions.write_first_rows(simulate_week_csv(_SIMULATED_ROW_COUNT), csv_file, row_count)
    with ProcessPoolExecutor(max_workers=2) as executor:
        futures = {
            label: executor.submit(write_file, csv_file, csv_file.with_suffix(suffix))
            for label, (write_file, suffix) in _WRITERS_AND_SUFFIXES_BY_LABEL.items()
        }
    return {"CSV": csv_file} | {label: future.result() for label, future in futures.items()}


def generate_rows(directory: Path) -> Rows:
    small_files = _write_inputs(directory, _SMALL_ROW_COUNT)
    large_files = _write_inputs(directory, _LARGE_ROW_COUNT)
    large_label = f"{format_millions(_LARGE_ROW_COUNT)} rows"

    yield "Ingest", f"{_SMALL_ROW_COUNT:,} rows", large_label, "Size", "Positions", "Over the CSV's time"
    csv_s = measure_load("ingest", large_files["CSV"]).measurement.seconds
    for label, large_file in large_files.items():
        ingest, lake_path = measure_load("ingest", large_file)
        yield (
            label,
            measure_load("ingest", small_files[label]).measurement,
            ingest,
            f"{measure_disk_mb(large_file):,.0f} MB",
            f"{Lake(lake_path).count_rows('positions'):,}",
            f"{ingest.seconds / csv_s:.2f}",
        )
