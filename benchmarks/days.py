"""Thirty days loaded one at a time, against one backfill, with the same ports."""

import json
import random
from pathlib import Path
from typing import Any

from aisnav_spark.core.progress import Progress
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.stages import ROUTES_STAGE
from aisnav_spark.pipeline.run import run_pipeline
from aisnav_spark.simulate.traffic import TRUTH_DIRECTORY
from benchmarks.inputs import SEED, simulate_sea
from benchmarks.measure import Rows
from harness.lakes import read_sorted_rows

_DAY_COUNT = 30
# These depend on the fitted routes, and so on the days of the first load.
_LEG_SCORE_COLUMNS = (
    "route_id",
    "is_outlier",
    "depth",
    "deviation_m",
    "deviation_lon",
    "deviation_lat",
    "deviation_kind",
    "backtrack_m",
)
_IGNORED_COLUMNS_BY_TABLE = {"positions": (), "sails": (), "visits": (), "legs": _LEG_SCORE_COLUMNS}


def _write_true_ports(sea_directory: Path, ports_file: Path) -> None:
    chart = json.loads((sea_directory / TRUTH_DIRECTORY / "chart.geojson").read_text())
    chart["features"] = [feature for feature in chart["features"] if "kind" in feature["properties"]]  # lanes have none
    ports_file.write_text(json.dumps(chart))


def _load_batches(lake_path: Path, batches: list[list[str]], ports_file: Path) -> dict[str, list[dict[str, Any]]]:
    """Run one update for each batch of files, and return the rows of the compared tables."""
    for files in batches:
        run_pipeline(Lake(lake_path), "update", files, [ROUTES_STAGE], {"ports.file": str(ports_file)}, Progress())
    return {name: read_sorted_rows(lake_path, name, *ignored) for name, ignored in _IGNORED_COLUMNS_BY_TABLE.items()}


def generate_rows(directory: Path) -> Rows:
    simulated_files = simulate_sea(directory / "sea", row_count=250_000, day_count=_DAY_COUNT)
    day_files = [str(file) for file in simulated_files[:_DAY_COUNT]]
    ports_file = directory / "ports.geojson"
    _write_true_ports(directory / "sea", ports_file)

    expected = _load_batches(directory / "backfill", [day_files], ports_file)
    yield "Order", *(f"`{name}`" for name in expected)
    load_orders = {"Shuffled": random.Random(SEED).sample(day_files, len(day_files)), "In order": day_files}
    for label, files in load_orders.items():
        actual = _load_batches(directory / label, [[file] for file in files], ports_file)
        cells = [
            f"{len(rows):,}, {'identical' if rows == expected[name] else 'different'}" for name, rows in actual.items()
        ]
        yield label, *cells
