"""The life cycles of `scripts/cluster` and `scripts/store`. These run with `scripts/test -m cluster`."""

import os
import shutil
import signal
import subprocess

import pytest

from harness.kills import kill_process_tree, wait_until
from harness.store import start_store
from tests.deploy.cluster import Cluster, list_cluster_processes
from tests.deploy.lakes import DeployedLake

pytestmark = [pytest.mark.cluster, pytest.mark.xdist_group("spark")]
MASTER_PORT = 17177
S3_PORT = 18433
PORTABLE_COMMANDS = ("grep", "mkdir", "rm", "sleep", "touch", "weed")
BLOCKING_JOB = """
import pathlib, sys, time
from pyspark import SparkContext
SparkContext().parallelize([sys.argv[1]], 1).foreach(lambda file: (pathlib.Path(file).touch(), time.sleep(600)))
"""


def test_stop_ends_all_that_start_began(tmp_path):
    """One worker is dead and the other unresponsive, a task is running, and `ps` truncates commands to COLUMNS."""
    cluster = Cluster(tmp_path / "cluster", MASTER_PORT, {"COLUMNS": "80"})
    job_file = tmp_path / "job.py"
    job_file.write_text(BLOCKING_JOB)
    task_marker = tmp_path / "running"
    cluster.start_processes()
    job = cluster.submit_job(tmp_path / "job.log", DeployedLake.from_path(tmp_path), job_file, task_marker)
    try:
        wait_until(task_marker.exists, job)
        assert task_marker.exists(), (tmp_path / "job.log").read_text()[-3000:]
        with pytest.raises(subprocess.CalledProcessError):
            cluster.start_processes()
        cluster.workers[0].kill()
        cluster.workers[1].send_signal(signal.SIGSTOP)
    finally:
        kill_process_tree(job)
        cluster.stop_processes()
    assert list_cluster_processes(cluster.directory) == []


def test_store_starts_without_gnu_commands(tmp_path, monkeypatch):
    command_directory = tmp_path / "bin"
    command_directory.mkdir()
    for command in PORTABLE_COMMANDS:
        (command_directory / command).symlink_to(shutil.which(command))
    monkeypatch.setenv("PATH", os.fspath(command_directory))
    with start_store(tmp_path / "data", S3_PORT) as store:
        file_system = store.open_file_system()
        with file_system.open_output_stream("key") as stream:
            stream.write(b"value")
        assert file_system.open_input_file("key").read() == b"value"
