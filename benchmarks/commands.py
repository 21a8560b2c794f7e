"""The measurements that several benchmarks need. Each is made once in a run of `scripts/bench`."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from aisnav_spark.lake.lake import Lake
from benchmarks.inputs import SHARED_DIRECTORY
from benchmarks.measure import (
    HEAP_4_GB,
    Measurement,
    create_scratch_directory,
    measure_aisnav,
    measure_python,
    run_warm_up_demo,
)

_FETCH_DELTA_JARS_SCRIPT = "import sys, aisnav_spark; aisnav_spark.Aisnav(sys.argv[1]).table('sails')"


class Load(NamedTuple):
    measurement: Measurement
    lake_path: Path


@cache
def measure_load(command: Literal["ingest", "run"], source: Path) -> Load:
    """Load `source` into a new lake."""
    lake_path = create_scratch_directory()
    measurement = measure_aisnav(command, source, "--lake", lake_path, spark_properties=HEAP_4_GB)
    return Load(measurement=measurement, lake_path=lake_path)


@dataclass(frozen=True)
class IngestAndSails:
    ingest: Measurement
    sails: Measurement
    sail_count: int

    @property
    def seconds(self) -> float:
        return self.ingest.seconds + self.sails.seconds

    def __str__(self) -> str:
        peak_gb = max(self.ingest.total_gb, self.sails.total_gb)
        return f"{self.ingest.seconds:.1f} + {self.sails.seconds:.1f} s, {peak_gb:.1f} GB"


@cache
def measure_ingest_and_sails(source: Path) -> IngestAndSails:
    ingest, lake_path = measure_load("ingest", source)
    sails = measure_aisnav("sails", "--lake", lake_path, spark_properties=HEAP_4_GB)
    return IngestAndSails(ingest=ingest, sails=sails, sail_count=Lake(lake_path).count_rows("sails"))


class PeerResult(NamedTuple):
    measurement: Measurement
    sail_count: int


def measure_peer(peer_name: str, csv_file: Path, directory: Path) -> PeerResult:
    """Run a peer from `benchmarks.splitters`, with its output in `directory`."""
    measurement = measure_python("-m", "benchmarks.splitters", peer_name, csv_file, directory / peer_name)
    return PeerResult(measurement=measurement, sail_count=int(measurement.output.split()[-1]))


@cache
def measure_bare_session() -> Measurement:
    """Time the reference for small jobs, after the API's session has fetched the same jars."""
    measure_python("-c", _FETCH_DELTA_JARS_SCRIPT, run_warm_up_demo())
    return measure_python(SHARED_DIRECTORY / "bare_session.py")
