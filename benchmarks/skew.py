"""From a CSV file to stored sails, with half of the rows on one MMSI."""

from pathlib import Path

from benchmarks.commands import measure_ingest_and_sails
from benchmarks.conversions import write_with_shared_mmsi
from benchmarks.inputs import LARGE_ROW_COUNT, simulate_week_csv
from benchmarks.measure import Rows, format_millions


def generate_rows(directory: Path) -> Rows:
    csv_file = simulate_week_csv(LARGE_ROW_COUNT)
    rows_label = format_millions(LARGE_ROW_COUNT)
    yield "Work", "Rows", "Time and memory", "Sails", "Ratio"
    baseline = measure_ingest_and_sails(csv_file)
    yield "`ingest`, then `sails`", rows_label, baseline, f"{baseline.sail_count:,}", ""
    skewed = measure_ingest_and_sails(write_with_shared_mmsi(csv_file, directory / "skewed.csv"))
    ratio = f"{skewed.seconds / baseline.seconds:.2f}"
    yield "The same, with half of the rows on one MMSI", rows_label, skewed, f"{skewed.sail_count:,}", ratio
