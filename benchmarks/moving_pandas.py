"""From a CSV file to stored sails, against MovingPandas on a tenth of the rows."""

from pathlib import Path

from benchmarks.commands import measure_ingest_and_sails, measure_peer
from benchmarks.inputs import LARGE_ROW_COUNT, MEDIUM_ROW_COUNT, count_csv_rows, simulate_week_csv
from benchmarks.measure import Rows, format_millions


def generate_rows(directory: Path) -> Rows:
    large_file = simulate_week_csv(LARGE_ROW_COUNT)
    medium_file = simulate_week_csv(MEDIUM_ROW_COUNT)
    yield "Work", "Rows", "Time and memory", "Sails", "Time a row, over aisnav's"
    baseline = measure_ingest_and_sails(large_file)
    yield "`ingest`, then `sails`", format_millions(LARGE_ROW_COUNT), baseline, f"{baseline.sail_count:,}", ""
    peer, sail_count = measure_peer("MovingPandas", medium_file, directory)
    ratio = (peer.seconds / count_csv_rows(medium_file)) / (baseline.seconds / count_csv_rows(large_file))
    yield "MovingPandas", format_millions(MEDIUM_ROW_COUNT), peer, f"{sail_count:,}", f"{ratio:.2f}"
