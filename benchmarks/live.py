"""`watch` under load: 40,000 messages a second from 10,000 vessels for ten minutes, and the delay of its alerts."""

import json
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import psutil

from aisnav_spark.lake.lake import Lake
from benchmarks import live_feed
from benchmarks.inputs import simulate_sea
from benchmarks.measure import HEAP_2_GB, Rows, run_in_process, sample_memory
from harness.kills import kill_process_tree
from harness.lakes import SPARSE_ENGINE_ARGUMENTS
from harness.spark_conf import configure_spark

_DURATION_S = 600
_FILE_COUNT = _DURATION_S + 1  # file 0 warms the job up, and is not timed
_TOTAL_ROWS = live_feed.ROWS_PER_FILE * _FILE_COUNT
_START_UP_TIMEOUT_S = 300
_CATCH_UP_TIMEOUT_S = 120
_MEMORY_WINDOW_COUNT = 5  # the table gives the peak of each


@dataclass
class _Observations:
    """Times are from `time.monotonic`. Memory is sampled once a file."""

    delivery_s_by_file: dict[int, float] = field(default_factory=dict)
    alert_s_by_vessel: dict[int, float] = field(default_factory=dict)
    java_gb: list[float] = field(default_factory=list)
    python_gb: list[float] = field(default_factory=list)

    def record_alerts(self, json_lines: Iterable[bytes]) -> None:
        for alert in map(json.loads, json_lines):
            if alert["kind"] == "shared_id":
                self.alert_s_by_vessel.setdefault(int(alert["vessel_id"]) - live_feed.FIRST_MMSI, time.monotonic())

    def record_memory(self, job: psutil.Process) -> None:
        samples = sample_memory(job)
        self.java_gb.append(sum(process.resident_gb for process in samples if "java" in process.name))
        self.python_gb.append(sum(process.resident_gb for process in samples if "python" in process.name))

    def compute_alert_delays_s(self) -> list[float]:
        return [
            alert_s - self.delivery_s_by_file[live_feed.find_evidence_file(vessel_index)]
            for vessel_index, alert_s in self.alert_s_by_vessel.items()
        ]


def _wait_for_positions(lake_path: Path, position_count: int, timeout_s: float) -> None:
    deadline_s = time.monotonic() + timeout_s
    while Lake(lake_path).count_rows("live_positions") < position_count and time.monotonic() < deadline_s:
        time.sleep(1)


def _format_peaks(samples_gb: list[float]) -> str:
    peaks_gb = np.reshape(samples_gb, (_MEMORY_WINDOW_COUNT, -1)).max(axis=1)
    return ", ".join(f"{peak_gb:.1f}" for peak_gb in peaks_gb)


def generate_rows(directory: Path) -> Rows:
    lake_path = directory / "lake"
    simulate_sea(directory / "sea")
    run_in_process("update", directory / "sea", "--lake", lake_path, *SPARSE_ENGINE_ARGUMENTS)
    warm_up_file, *timed_files = live_feed.write_feed_files(directory / "staging", _FILE_COUNT)
    feed_directory = directory / "feed"
    feed_directory.mkdir()

    command = [sys.executable, "-m", "aisnav_spark", "watch", feed_directory, "--json", "--lake", lake_path]
    job = psutil.Popen(command, stdout=subprocess.PIPE, env=configure_spark(directory, HEAP_2_GB))
    observations = _Observations()
    threading.Thread(target=observations.record_alerts, args=(job.stdout,), daemon=True).start()
    try:
        warm_up_file.rename(feed_directory / warm_up_file.name)
        _wait_for_positions(lake_path, live_feed.ROWS_PER_FILE, _START_UP_TIMEOUT_S)
        start_s = time.monotonic()
        for file_index, file in enumerate(timed_files, 1):
            time.sleep(max(start_s + file_index - time.monotonic(), 0))
            file.rename(feed_directory / file.name)
            observations.delivery_s_by_file[file_index] = time.monotonic()
            observations.record_memory(job)
        _wait_for_positions(lake_path, _TOTAL_ROWS, _CATCH_UP_TIMEOUT_S)
        catch_up_s = time.monotonic() - max(observations.delivery_s_by_file.values())
    finally:
        kill_process_tree(job)

    delays_s = observations.compute_alert_delays_s()
    cells = {
        "Positions stored": f"{Lake(lake_path).count_rows('live_positions'):,} of {_TOTAL_ROWS:,}",
        "Caught up after": f"{catch_up_s:.0f} s",
        "Java's GB": _format_peaks(observations.java_gb),
        "Python's GB": _format_peaks(observations.python_gb),
        "Alerts": f"{len(delays_s)} of {live_feed.count_expected_alerts(_FILE_COUNT - 1)}",
        "Delay: median, worst": f"{np.median(delays_s):.1f} s, {max(delays_s):.1f} s",
    }
    yield tuple(cells)
    yield tuple(cells.values())
