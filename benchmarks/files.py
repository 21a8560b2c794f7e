"""The memory that ingest needs for one large zip file."""

from pathlib import Path

from aisnav_spark.lake.lake import Lake
from benchmarks.conversions import write_zip
from benchmarks.inputs import LARGE_ROW_COUNT, simulate_week_csv
from benchmarks.measure import HEAP_2_GB, Rows, measure_aisnav


def generate_rows(directory: Path) -> Rows:
    csv_file = simulate_week_csv(LARGE_ROW_COUNT)
    zip_file = write_zip(csv_file, directory / "large.zip")
    lake_path = directory / "lake"
    ingest = measure_aisnav("ingest", zip_file, "--lake", lake_path, spark_properties=HEAP_2_GB)
    label = f"{csv_file.stat().st_size / 1e9:.1f} GB of CSV, zipped, with a 2 GB heap"
    yield "Ingest", "Time and memory", "Largest Python worker", "Positions"
    yield label, ingest, f"{ingest.worker_gb:.2f} GB", f"{Lake(lake_path).count_rows('positions'):,}"
