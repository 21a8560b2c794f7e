"""The first paper's largest case, on simulated data: 1.15M points in 209 sails, 24⁴ codes and 80 topics."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from aisnav_spark.lake.lake import Lake
from benchmarks.inputs import simulate_long_sails
from benchmarks.measure import Rows, measure_aisnav, run_in_process


def generate_rows(directory: Path) -> Rows:
    yield "Work", "Sails", "Codes", "Time and memory"
    input_file = directory / "long.parquet"
    pyarrow.parquet.write_table(pa.concat_tables(simulate_long_sails()), input_file)
    lake_path = directory / "lake"
    run_in_process("ingest", input_file, "--lake", lake_path, "--preset", "paper")
    run_in_process("sails", "--lake", lake_path)
    patterns = measure_aisnav("patterns", "--lake", lake_path)
    lake = Lake(lake_path)
    yield "`aisnav patterns --preset paper`", lake.count_rows("sails"), f"{lake.count_rows('codebook'):,}", patterns
