"""What a writing command needs from Spark, decided from its inputs before the JVM starts."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aisnav_spark.config import Settings
from aisnav_spark.core.locations import to_local_path
from aisnav_spark.ingest.sources.source import is_data_file
from aisnav_spark.lake.backend import METADATA_DIRECTORY
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.schemas import LIVE_TABLES, TABLES
from aisnav_spark.lake.stages import INGEST, PATTERNS_STAGE, Stage
from aisnav_spark.spark.launcher import JobSize, LaunchOptions
from aisnav_spark.spark.session import has_s3_url

# Kernels do the work on positions, so the JVM's optimisers pay off only when the narrow tables grow large.
_MAX_SMALL_JOB_ROWS = 1_500_000
_MAX_MEDIUM_JOB_ROWS = 50_000_000
_CSV_BYTES_PER_ROW = 80
_COMPRESSED_BYTES_PER_ROW = 15
_PLAIN_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".geojson", ".nmea", ".ais", ".log")
_UPDATE_DAY_COUNT = 3  # an update of one day also reads the two adjacent days
_DELTA_LOG_DIRECTORY = "_delta_log"


@dataclass(frozen=True)
class LaunchPlan:
    options: LaunchOptions  # apply only if no session is running
    needs_delta: bool = False  # whether to refuse a session without Delta
    input_bytes: int | None = None  # None if an input is not a local path


def plan_launch(
    lake: Lake,
    settings: Settings,
    inputs: Sequence[str],
    stages: Collection[Stage[Any]],
    is_update: bool,
    is_api_call: bool,
) -> LaunchPlan:
    """Plan the session that loads `inputs` and runs `stages`.

    Globs, URLs and catalog names count as large, and as Delta tables. The API's session outlives the call, so it
    always has Delta and the optimising compiler.
    """
    paths = [path for name in inputs if (path := to_local_path(name)) and path.exists()]
    are_all_local = len(paths) == len(inputs)
    output_directories = list_output_directories(lake)
    entries = [entry for path in paths for entry in _walk_input(path, output_directories)]
    has_delta_input = any(entry.name == _DELTA_LOG_DIRECTORY for entry in entries)
    needs_delta = has_delta_input or not are_all_local
    new_files = _list_new_files(lake, entries, is_update)
    input_bytes = sum(file.stat().st_size for file in new_files) if are_all_local else None

    daily_row_counts = list(lake.count_rows_by_day("positions").values())
    stored_rows = sum(daily_row_counts[-_UPDATE_DAY_COUNT:] if is_update else daily_row_counts)
    row_count = stored_rows + sum(map(_estimate_row_count, new_files))
    has_jvm_reader = has_delta_input or any(file.suffix.lower() == ".bz2" for file in new_files)
    if are_all_local and row_count < _MAX_SMALL_JOB_ROWS:
        size = JobSize.SMALL
    elif are_all_local and row_count < _MAX_MEDIUM_JOB_ROWS and not has_jvm_reader:
        size = JobSize.MEDIUM
    else:
        size = JobSize.LARGE
    # MLlib's BLAS uses Java's Vector API, which is very slow without the optimising compiler.
    may_use_mllib = settings.patterns.engine == "mllib" and PATTERNS_STAGE in stages
    ingest_modules = [f"aisnav_spark.{INGEST}.transforms"] if inputs else []
    options = LaunchOptions(
        size=size,
        use_quick_jit=size < JobSize.LARGE and not may_use_mllib and not is_api_call,
        with_delta=needs_delta or is_api_call,
        with_s3=has_s3_url(inputs),
        worker_modules=ingest_modules + sorted({stage.transforms_module for stage in stages}),
    )
    return LaunchPlan(options=options, needs_delta=needs_delta, input_bytes=input_bytes)


def list_output_directories(lake: Lake) -> set[str]:
    """Return the directories that aisnav writes in a lake, which may itself lie inside an input directory."""
    return {f"{lake.location}/{name}" for name in (*TABLES, *LIVE_TABLES, "runs", "sweep", METADATA_DIRECTORY)}


def _walk_input(path: Path, excluded_directories: Collection[str]) -> Iterator[Path]:
    """Yield `path`, and what the loader will find under it. A Delta log is yielded but not entered."""
    yield path
    for child in path.glob("*"):
        if child.name == _DELTA_LOG_DIRECTORY:
            yield child
        elif is_data_file(child.name) and str(child) not in excluded_directories:
            yield from _walk_input(child, excluded_directories)


def _estimate_row_count(file: Path) -> float:
    is_plain_text = file.suffix.lower() in _PLAIN_TEXT_SUFFIXES
    return file.stat().st_size / (_CSV_BYTES_PER_ROW if is_plain_text else _COMPRESSED_BYTES_PER_ROW)


def _list_new_files(lake: Lake, entries: Sequence[Path], is_update: bool) -> list[Path]:
    loaded_files = set(lake.collect_table("files", ["file"])["file"].to_pylist()) if is_update else set()
    return [entry for entry in entries if entry.is_file() and str(entry) not in loaded_files]
