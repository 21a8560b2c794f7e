"""Ingest from and to an S3 server on loopback, against local disk."""

from pathlib import Path

from deltalake import DeltaTable

from benchmarks.commands import measure_load
from benchmarks.inputs import DATA_DIRECTORY, LARGE_ROW_COUNT, simulate_week_csv
from benchmarks.measure import HEAP_4_GB, Measurement, Rows, format_millions, measure_aisnav
from harness.lakes import list_commit_engines
from harness.store import Store, build_store_environment, start_store, to_s3a_url

_PORT = 18433
_WARM_UP_FILE = DATA_DIRECTORY / "brest/nari_dynamic_sample.csv"


def _measure_s3_ingest(store: Store, csv_file: Path, lake_key: str) -> Measurement:
    return measure_aisnav(
        "ingest",
        store.upload_path(csv_file, f"inputs/{csv_file.name}"),
        "--lake",
        to_s3a_url(lake_key),
        spark_properties=HEAP_4_GB | store.spark_properties,
        environment=build_store_environment(),
    )


def _describe_positions(positions: DeltaTable) -> tuple[str, str]:
    """Return the cells "Positions" and "Committed by"."""
    return f"{positions.count():,}", ", ".join(sorted(list_commit_engines(positions)))


def generate_rows(directory: Path) -> Rows:
    csv_file = simulate_week_csv(LARGE_ROW_COUNT)
    yield f"Ingest of {format_millions(LARGE_ROW_COUNT)} rows", "Time and memory", "Positions", "Committed by", "Ratio"
    local, lake_path = measure_load("ingest", csv_file)
    yield "On local disk", local, *_describe_positions(DeltaTable(lake_path / "positions")), ""
    with start_store(directory / "store", _PORT) as store:
        _measure_s3_ingest(store, _WARM_UP_FILE, "warm-up")  # the first job on S3 fetches Hadoop's jars for it
        remote = _measure_s3_ingest(store, csv_file, "lake")
        positions = store.open_table("lake/positions")
        yield "From and to S3", remote, *_describe_positions(positions), f"{remote.seconds / local.seconds:.2f}"
