"""240M rows from files to report, with each stage's metrics from Spark's event log."""

import json
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.stages import INGEST, STAGES
from benchmarks.commands import Load
from benchmarks.inputs import LARGE_ROW_COUNT, simulate_week_csv
from benchmarks.measure import HEAP_4_GB, Rows, create_scratch_directory, measure_aisnav, measure_disk_mb

_WEEK_COUNT = 10
_ROWS_PER_FILE = 4_000_000
_IDLE_RESOLUTION_S = 0.1
# Any other stage's table has the stage's name.
_RESULT_TABLES = {"ingest": "positions", "calls": "port_calls", "patterns": "topics", "encounters": "encounter_spans"}
_SKIPPED_STAGES = ("zones", "zone_entries")  # no zones are given

# start_s and end_s are Unix times.
_JOB = np.dtype([("start_s", float), ("end_s", float)])
_TASK = np.dtype([("start_s", float), ("duration_s", float), ("shuffle_bytes", float)])


@dataclass(frozen=True)
class _EventLog:
    jobs: np.ndarray  # of _JOB
    tasks: np.ndarray  # of _TASK

    def compute_idle_s(self, start_s: float, end_s: float) -> float:
        """Return the time in the interval during which no Spark job ran."""
        times_s = np.arange(start_s, end_s, _IDLE_RESOLUTION_S)[:, None]
        is_busy = ((times_s >= self.jobs["start_s"]) & (times_s < self.jobs["end_s"])).any(axis=1)
        return _IDLE_RESOLUTION_S * np.sum(~is_busy)

    def select_tasks(self, start_s: float, end_s: float) -> np.ndarray:
        return self.tasks[(self.tasks["start_s"] >= start_s) & (self.tasks["start_s"] < end_s)]


def _write_repeated_weeks(directory: Path) -> None:
    """Repeat one week with shifted times, since simulating takes as long as loading."""
    directory.mkdir()
    week = pyarrow.csv.read_csv(simulate_week_csv(LARGE_ROW_COUNT))
    time_index = week.schema.get_field_index("BaseDateTime")
    for week_index, offset in product(range(_WEEK_COUNT), range(0, len(week), _ROWS_PER_FILE)):
        reports = week.slice(offset, _ROWS_PER_FILE)
        shifted_times = pc.add(reports["BaseDateTime"], timedelta(weeks=week_index))
        reports = reports.set_column(time_index, "BaseDateTime", shifted_times)
        pyarrow.parquet.write_table(reports, directory / f"{week_index}-{offset}.parquet")


def _read_event_log(directory: Path) -> _EventLog:
    job_starts_s = {}
    jobs = []
    tasks = []
    with next(directory.glob("local-*")).open() as log:
        for event in (json.loads(line) for line in log if line.startswith('{"Event":"SparkListener')):
            match event["Event"]:
                case "SparkListenerJobStart":
                    job_starts_s[event["Job ID"]] = event["Submission Time"] / 1e3
                case "SparkListenerJobEnd":
                    jobs.append((job_starts_s[event["Job ID"]], event["Completion Time"] / 1e3))
                case "SparkListenerTaskEnd" if metrics := event.get("Task Metrics"):
                    start_s = event["Task Info"]["Launch Time"] / 1e3
                    duration_s = metrics["Executor Run Time"] / 1e3
                    tasks.append((start_s, duration_s, metrics["Shuffle Write Metrics"]["Shuffle Bytes Written"]))
    return _EventLog(jobs=np.array(jobs, _JOB), tasks=np.array(tasks, _TASK))


def _format_tasks(tasks: np.ndarray) -> tuple[str, str]:
    """Return the cells "Shuffled" and "Longest task"."""
    return f"{tasks['shuffle_bytes'].sum() / 1e9:.2f} GB", f"{tasks['duration_s'].max(initial=0):.0f} s"


def _describe_stages(lake: Lake, event_log: _EventLog) -> Rows:
    start_s = lake.runs[-1]["start_time"].timestamp()
    for name in (INGEST, *(stage.name for stage in STAGES if stage.name not in _SKIPPED_STAGES)):
        state = lake.stage_states[name]
        end_s = start_s + state["seconds"]
        table_name = _RESULT_TABLES.get(name, name)
        yield (
            name,
            f"{state['seconds']:.0f} s",
            f"{event_log.compute_idle_s(start_s, end_s):.0f} s",
            *_format_tasks(event_log.select_tasks(start_s, end_s)),
            f"{lake.count_rows(table_name):,} {table_name}",
        )
        start_s = end_s


@cache
def measure_large_run() -> Load:
    """The input, as `sea`, and the event log are beside the lake."""
    directory = create_scratch_directory()
    sea_directory = directory / "sea"
    lake_path = directory / "lake"
    _write_repeated_weeks(sea_directory)
    spark_properties = HEAP_4_GB | {
        "spark.eventLog.enabled": "true",
        "spark.eventLog.dir": directory,
        "spark.eventLog.compress": "false",
        "spark.eventLog.rolling.enabled": "false",
    }
    run = measure_aisnav("run", sea_directory, "--lake", lake_path, spark_properties=spark_properties)
    return Load(measurement=run, lake_path=lake_path)


def generate_rows(directory: Path) -> Rows:
    run, lake_path = measure_large_run()
    sea_directory = lake_path.with_name("sea")
    event_log = _read_event_log(lake_path.parent)

    yield "Step", "Time", "Driver alone", "Shuffled", "Longest task", "Result"
    yield from _describe_stages(Lake(lake_path), event_log)
    summary = (
        f"{measure_disk_mb(sea_directory):,.0f} MB of Parquet give a lake of {measure_disk_mb(lake_path):,.0f} MB; "
        f"the driver's Python took {run.driver_gb:.1f} GB, and the largest worker {run.worker_gb:.1f} GB"
    )
    yield "`run`", run, "", *_format_tasks(event_log.tasks), summary
