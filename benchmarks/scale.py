"""Every stage, on real data and at three simulated sizes, with a 4 GB heap."""

from pathlib import Path

from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.stages import INGEST, STAGES
from benchmarks.commands import measure_ingest_and_sails, measure_load
from benchmarks.inputs import LARGE_ROW_COUNT, LOS_ANGELES_DIRECTORY, MEDIUM_ROW_COUNT, simulate_week_csv
from benchmarks.measure import Rows, measure_disk_mb

_ROW_COUNTS = (200_000, MEDIUM_ROW_COUNT, LARGE_ROW_COUNT)
_STAGE_NAMES = (INGEST, *(stage.name for stage in STAGES))


def _measure_column(source: Path) -> dict[str, object]:
    """Return one input's cells, by row heading."""
    run, lake_path = measure_load("run", source)
    lake = Lake(lake_path)
    first_stages = measure_ingest_and_sails(source)
    sized_paths = (source, lake_path, lake_path / "report.html")
    return {
        "Positions": f"{lake.count_rows('positions'):,}",
        "Sails, ports, routes": ", ".join(f"{lake.count_rows(name):,}" for name in ("sails", "ports", "routes")),
        "`run`": run,
        **{f"… of which {name}": f"{lake.stage_states[name]['seconds']:.1f} s" for name in _STAGE_NAMES},
        "`ingest`": first_stages.ingest,
        "`sails`": first_stages.sails,
        "`run` over those two": f"{run.seconds / first_stages.seconds:.2f}",
        "Driver's Python, largest worker": f"{run.driver_gb:.2f} GB, {run.worker_gb:.2f} GB",
        "Input, lake, report": ", ".join(f"{measure_disk_mb(path):,.0f} MB" for path in sized_paths),
    }


def generate_rows(directory: Path) -> Rows:
    columns = [_measure_column(LOS_ANGELES_DIRECTORY)]
    columns += [_measure_column(simulate_week_csv(count)) for count in _ROW_COUNTS]
    yield "", "Los Angeles", *["Simulated CSV"] * len(_ROW_COUNTS)
    for heading in columns[0]:
        yield heading, *(column[heading] for column in columns)
