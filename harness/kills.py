"""Killing a job part-way, and checking the lake that it leaves and the result of running it again."""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow as pa

from aisnav_spark.cli import execute_command
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.schemas import TABLES
from harness.lakes import assert_tables_equal, count_delta_commits, sort_rows

_POLL_INTERVAL_S = 0.1


def kill_process_tree(root: psutil.Process) -> None:
    for process in (*root.children(recursive=True), root):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    root.wait()


def wait_until(condition: Callable[[], object], job: psutil.Popen) -> None:
    """Return when `condition` holds, or `job` has exited."""
    while job.poll() is None and not condition():
        time.sleep(_POLL_INTERVAL_S)


def _read_committed_tables(lake_path: Path) -> dict[str, pa.Table]:
    """Read each table as aisnav does: at the version that the last finished run recorded."""
    lake = Lake(lake_path)
    return {name: sort_rows(lake.collect_table(name)) for name in TABLES}


def list_uncommitted_tables(lake_path: Path) -> list[str]:
    """Return the tables whose latest version is not the one that `runs` records."""
    lake = Lake(lake_path)
    return [name for name in TABLES if lake.backend.get_latest_version(name) != lake.versions.get(name)]


def assert_job_is_atomic(lake_path: Path, *, initial_lake: Path, expected_lake: Path) -> None:
    """Assert that aisnav reads the tables of before the job or those of after it."""
    tables = _read_committed_tables(lake_path)
    assert any(tables == _read_committed_tables(path) for path in (initial_lake, expected_lake))


def kill_and_recover(
    arguments: Sequence[object],
    *,
    initial_lake: Path,
    expected_lake: Path,
    lake_path: Path,
    commit_count: int,
    delay_s: float,
) -> list[str]:
    """Kill a job, assert that aisnav reads all of its changes or none, and assert that running it again completes it.

    Args:
        arguments: The aisnav command, without `--lake`.
        initial_lake: The lake before the job.
        expected_lake: The same lake after an uninterrupted job.
        lake_path: Where to copy `initial_lake` for the job that is killed.
        commit_count: The number of Delta commits that the job makes before the delay starts.
        delay_s: The time from then to the kill.

    Returns:
        The tables that the killed job had written to but not committed in `runs`.
    """
    shutil.copytree(initial_lake, lake_path)
    initial_commit_count = count_delta_commits(lake_path)
    job_arguments = [*map(str, arguments), "--lake", str(lake_path)]
    command = [sys.executable, "-m", "aisnav_spark", *job_arguments]
    job = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    wait_until(lambda: count_delta_commits(lake_path) >= initial_commit_count + commit_count, job)
    time.sleep(delay_s)
    if job.poll() is None:
        kill_process_tree(job)

    uncommitted_tables = list_uncommitted_tables(lake_path)
    assert_job_is_atomic(lake_path, initial_lake=initial_lake, expected_lake=expected_lake)
    assert execute_command(job_arguments) == 0
    assert_tables_equal(lake_path, expected_lake)
    return uncommitted_tables
