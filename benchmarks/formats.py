"""Ingest of other formats, against a plain CSV file. Every input has as many rows as New England's Parquet files."""

from pathlib import Path

import pyarrow.dataset

from aisnav_spark.lake.lake import Lake
from benchmarks import conversions
from benchmarks.commands import measure_load
from benchmarks.inputs import DATA_DIRECTORY, NEW_ENGLAND_DIRECTORY, simulate_week_csv
from benchmarks.measure import Rows, format_millions, measure_disk_mb

_SIMULATED_ROW_COUNT = 4_600_000  # just above New England's, since the simulator's count is approximate
_SMALL_FILE_COUNT = 1000


def generate_rows(directory: Path) -> Rows:
    row_count = pyarrow.dataset.dataset(NEW_ENGLAND_DIRECTORY).count_rows()
    csv_file = conversions.write_first_rows(simulate_week_csv(_SIMULATED_ROW_COUNT), directory / "plain.csv", row_count)
    small_files = conversions.write_small_files(csv_file, directory / "small", _SMALL_FILE_COUNT)
    sources = {
        "One CSV file": csv_file,
        "The same as a zip file": conversions.write_zip(csv_file, directory / "plain.zip"),
        "The same as a zst file": conversions.write_zst(csv_file, directory / "plain.csv.zst"),
        "The same as NMEA": conversions.write_nmea(csv_file, directory / "plain.nmea"),
        f"The same as {_SMALL_FILE_COUNT:,} CSV files": small_files,
        "New England's Parquet files": NEW_ENGLAND_DIRECTORY,
    }
    measure_load("ingest", DATA_DIRECTORY / "nmea/kystverket.nmea")  # a warm-up: the demo decodes no NMEA

    yield f"Ingest of {format_millions(row_count)} rows", "Size", "Time and memory", "Positions", "Over the CSV's time"
    csv_s = measure_load("ingest", csv_file).measurement.seconds
    for label, source in sources.items():
        ingest, lake_path = measure_load("ingest", source)
        position_count = Lake(lake_path).count_rows("positions")
        yield (
            label,
            f"{measure_disk_mb(source):,.0f} MB",
            ingest,
            f"{position_count:,}",
            f"{ingest.seconds / csv_s:.2f}",
        )
