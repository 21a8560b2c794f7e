"""The standalone cluster of `scripts/cluster`, on loopback, with workers that a test can kill."""

import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from harness.kills import kill_process_tree
from harness.store import build_store_environment

_CLUSTER_SCRIPT = Path(__file__).parents[2] / "scripts/cluster"


def _has_python_workers(worker):
    with suppress(psutil.Error):  # a process may exit during the listing
        has_started = worker.name() == "java"  # until then it is a shell script, which also runs Python
        return has_started and any("python" in process.name() for process in worker.children(recursive=True))
    return False


def list_cluster_processes(directory):
    """Return the live processes that inherited AISNAV_CLUSTER=`directory`, whatever their parents are now."""
    return [
        process
        for process in psutil.process_iter(["environ", "cmdline"])
        if (process.info["environ"] or {}).get("AISNAV_CLUSTER") == str(directory)
    ]


class Cluster:
    def __init__(self, directory, port, variables):
        self.directory = directory  # holds the logs of the master, the workers and the executors
        self._environment = build_store_environment() | {
            "AISNAV_CLUSTER": str(directory),
            "AISNAV_PORT": str(port),
            "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1",  # short-lived JVMs start faster
            "PYTHONPATH": "",
            **variables,
        }
        self.workers = []
        self._replacements = []  # which `scripts/cluster stop` does not know

    def start_processes(self):
        subprocess.run([_CLUSTER_SCRIPT, "start"], env=self._environment, check=True)
        self.workers = [psutil.Process(int(file.read_text())) for file in self.directory.glob("worker-*.pid")]

    def stop_processes(self):
        for worker in self._replacements:
            if worker.is_running():
                kill_process_tree(worker)
        subprocess.run([_CLUSTER_SCRIPT, "stop"], env=self._environment, check=True)

    def _start_script(self, log_file, *arguments, **variables):
        with log_file.open("a") as log:
            return psutil.Popen(
                [_CLUSTER_SCRIPT, *arguments], env=self._environment | variables, stdout=log, stderr=log
            )

    def submit_job(self, log_file, lake, job_file, *arguments, properties=None):
        """Start a job with the Spark settings of `lake`. A local lake's job does not load the jars for S3."""
        all_properties = lake.extra_properties | (properties or {})
        options = [option for key, value in all_properties.items() for option in ("--conf", f"{key}={value}")]
        variables = {} if lake.is_on_s3 else {"AISNAV_STORE": ""}
        return self._start_script(log_file, "submit", *options, job_file, *arguments, **variables)

    def replace_busy_worker(self):
        """Kill the oldest worker that has begun to run Python tasks, and start another. False if there is none."""
        worker = next(filter(_has_python_workers, self.workers), None)
        if worker is None:
            return False
        kill_process_tree(worker)
        self.workers.remove(worker)
        self._replacements.append(self._start_script(self.directory / "replacements.log", "worker"))
        self.workers.append(self._replacements[-1])
        return True
