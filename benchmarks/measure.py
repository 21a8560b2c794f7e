"""The time of calls, and the time and memory of whole processes."""

import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil

from aisnav_spark.cli import execute_command
from aisnav_spark.spark.launcher import JobSize
from aisnav_spark.spark.session import get_session
from harness.spark_conf import SparkProperties, configure_spark

type Row = tuple[object, ...]
type Rows = Iterator[Row]

HEAP_2_GB: dict[str, object] = {"spark.driver.memory": "2g"}
HEAP_4_GB: dict[str, object] = {"spark.driver.memory": "4g"}
_MEMORY_POLL_INTERVAL_S = 0.2
_ERROR_OUTPUT_CHARACTERS = 3000
_SCRATCH_DIRECTORY = tempfile.TemporaryDirectory(prefix="aisnav-bench-")  # deleted when the process exits


class Timed[Result](NamedTuple):
    seconds: float
    result: Result


def time_call[Result](function: Callable[..., Result], *arguments: object, **options: object) -> Timed[Result]:
    start_s = time.perf_counter()
    result = function(*arguments, **options)
    return Timed(seconds=time.perf_counter() - start_s, result=result)


class ProcessMemory(NamedTuple):
    name: str
    resident_gb: float


def sample_memory(root: psutil.Process) -> list[ProcessMemory]:
    """Sample `root` and then its descendants, omitting those that exit meanwhile."""
    samples = []
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.Error):
            samples.append(ProcessMemory(name=process.name(), resident_gb=process.memory_info().rss / 1e9))
    return samples


@dataclass
class Measurement:
    """A process tree's wall time, peak resident sizes and output."""

    seconds: float = 0
    total_gb: float = 0  # all processes together
    driver_gb: float = 0  # the root process
    worker_gb: float = 0  # the largest Python descendant
    output: str = ""  # stdout and stderr

    def update_peaks(self, samples: list[ProcessMemory]) -> None:
        if not samples:
            return
        driver, *descendants = samples
        worker_sizes_gb = [process.resident_gb for process in descendants if "python" in process.name]
        self.total_gb = max(self.total_gb, sum(process.resident_gb for process in samples))
        self.driver_gb = max(self.driver_gb, driver.resident_gb)
        self.worker_gb = max([self.worker_gb, *worker_sizes_gb])

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.total_gb:.1f} GB"


def format_millions(count: int) -> str:
    return f"{count / 1e6:.3g}M"


def measure_disk_mb(path: Path) -> float:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file()) / 1e6


def measure_python(
    *arguments: object, spark_properties: SparkProperties | None = None, environment: Mapping[str, str] = os.environ
) -> Measurement:
    """Run a Python process to completion. Raises RuntimeError if it fails."""
    measurement = Measurement()
    command = [sys.executable, *map(str, arguments)]
    with tempfile.TemporaryDirectory() as directory, Path(directory, "output").open("w+") as output_file:
        spark_environment = configure_spark(Path(directory), spark_properties or {}, environment)
        start_s = time.perf_counter()
        process = psutil.Popen(command, stdout=output_file, stderr=output_file, env=spark_environment)
        while process.poll() is None:
            with suppress(psutil.Error, subprocess.TimeoutExpired):
                measurement.update_peaks(sample_memory(process))
                process.wait(_MEMORY_POLL_INTERVAL_S)
        measurement.seconds = time.perf_counter() - start_s
        output_file.seek(0)
        measurement.output = output_file.read()
    if process.returncode:
        raise RuntimeError(f"{command} failed:\n{measurement.output[-_ERROR_OUTPUT_CHARACTERS:]}")
    return measurement


def create_scratch_directory() -> Path:
    """Return a new directory that lasts until this process exits, for results that benchmarks share."""
    return Path(tempfile.mkdtemp(dir=_SCRATCH_DIRECTORY.name))


@cache
def run_warm_up_demo() -> Path:
    """Run the demo untimed, since a first run compiles the kernels and archives Java's classes. Return its lake."""
    lake_path = create_scratch_directory()
    measure_python("-m", "aisnav_spark", "demo", "--lake", lake_path)
    return lake_path


def measure_aisnav(
    *arguments: object, spark_properties: SparkProperties | None = None, environment: Mapping[str, str] = os.environ
) -> Measurement:
    run_warm_up_demo()
    return measure_python("-m", "aisnav_spark", *arguments, spark_properties=spark_properties, environment=environment)


def run_in_process(*arguments: object) -> None:
    """Run an aisnav command, untimed, in this process's shared Spark session."""
    get_session(JobSize.SMALL)
    with redirect_stdout(io.StringIO()):
        if status := execute_command(list(map(str, arguments))):
            raise RuntimeError(f"{arguments} exited with status {status}")
