"""A real standalone cluster and a real S3 server, on loopback, with both table back ends.

The cluster's drivers and executors have no Python but that of `scripts/package`.
These run with `scripts/test -m cluster`.
"""

import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil
import pytest
from deltalake import DeltaTable

from aisnav_spark.lake.schemas import TABLES
from aisnav_spark.spark.launcher import get_log_directory
from harness.kills import assert_job_is_atomic, kill_process_tree, list_uncommitted_tables, wait_until
from harness.lakes import SPARSE_ENGINE_ARGUMENTS, assert_tables_equal, list_commit_engines, read_table
from harness.spark_conf import configure_spark
from harness.store import SECRET_KEY, build_store_environment, start_store, to_s3a_url
from tests.deploy.cluster import Cluster, list_cluster_processes
from tests.deploy.lakes import ENGINES, DeployedLake
from tests.deploy.package import build_package, create_isolating_java_home, list_host_python_paths

pytestmark = pytest.mark.cluster
for_each_backend = pytest.mark.parametrize("backend", ENGINES)
RUN_JOB = Path(__file__).parents[2] / "jobs/run.py"
LOCK_AND_MAINTAIN_JOB = Path(__file__).with_name("lock_and_maintain_job.py")
ISOLATION_JOB = Path(__file__).with_name("isolation_job.py")
MASTER_PORT = 17077
S3_PORT = 18333
LOSS_REPORT_DELAY_S = 3
# These record the inputs' paths, or IDs that derive from them.
PATH_DEPENDENT_COLUMNS = {"file", "file_id"}
PATH_INDEPENDENT_TABLES = [name for name, schema in TABLES.items() if PATH_DEPENDENT_COLUMNS.isdisjoint(schema.names)]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with start_store(tmp_path_factory.mktemp("store"), S3_PORT) as running_store:
        yield running_store


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    directory = tmp_path_factory.mktemp("package")
    yield build_package(directory)
    shutil.rmtree(directory)


@pytest.fixture(scope="module")
def cluster(store, package, tmp_path_factory):
    """Jobs use the unpacked copy of the environment, unless they ship the archive."""
    variables = {
        "AISNAV_STORE": store.endpoint,
        "JAVA_HOME": str(create_isolating_java_home(tmp_path_factory.mktemp("java"))),
        "PYSPARK_PYTHON": str(package.python),
    }
    running_cluster = Cluster(tmp_path_factory.mktemp("cluster"), MASTER_PORT, variables)
    running_cluster.start_processes()
    yield running_cluster
    running_cluster.stop_processes()
    assert list_cluster_processes(running_cluster.directory) == []


@pytest.fixture
def s3_lake(backend, store, tmp_path):
    key = f"lakes/{tmp_path.name}"
    return DeployedLake(backend=backend, url=to_s3a_url(key), file_system=store.open_file_system(), path=key)


@contextmanager
def kill_on_exit(job):
    try:
        yield job
    finally:
        if job.poll() is None:
            kill_process_tree(job)


def assert_job_succeeds(job, log_file):
    with kill_on_exit(job):
        assert job.wait() == 0, log_file.read_text()[-3000:]


def assert_positions_written_by(backend, lake_path, first_version=0):
    assert list_commit_engines(DeltaTable(lake_path / "positions"), first_version) == {ENGINES[backend]}


def assert_secret_key_is_absent(lake_path, *log_directories):
    """Search the lake's files, its decompressed tables, and the logs. Executors keep large jars beside their logs."""
    directories = (lake_path, get_log_directory(), *log_directories)
    for file in (file for directory in directories for file in directory.rglob("*")):
        if file.is_file() and file.suffix != ".jar":
            assert SECRET_KEY.encode() not in file.read_bytes(), file
    for name in (*TABLES, "runs"):
        assert SECRET_KEY not in repr(read_table(lake_path, name).to_pydict()), name


@pytest.mark.xdist_group("spark")
def test_shipped_archive_is_the_only_python_of_executors(cluster, package, tmp_path):
    log_file = tmp_path / "job.log"
    lake = DeployedLake.from_path(tmp_path / "lake")
    properties = package.shipping_properties | {"spark.cores.max": 1}  # each executor unpacks the archive
    job = cluster.submit_job(log_file, lake, ISOLATION_JOB, *list_host_python_paths(), properties=properties)
    assert_job_succeeds(job, log_file)


@for_each_backend
def test_job_that_loses_workers_gives_the_tables_of_local_mode(spark, backend, cluster, s3_lake, sea, tmp_path):
    """The Arrow back end's lake is local here, since the other tests have it on S3."""
    lake = DeployedLake.from_path(tmp_path / "lake") if backend == "arrow" else s3_lake
    log_file = tmp_path / "job.log"
    job = cluster.submit_job(log_file, lake, RUN_JOB, *sea.early_files, "--lake", lake.url, *SPARSE_ENGINE_ARGUMENTS)
    with kill_on_exit(job):
        wait_until(cluster.replace_busy_worker, job)  # during its first task, while Python imports
        for table_name in ("positions", "fragments"):
            wait_until(partial(lake.count_files, table_name, ".parquet"), job)  # the table is partly written
            wait_until(cluster.replace_busy_worker, job)
        while "Lost task" not in log_file.read_text():  # every kill so far came between two tasks
            wait_until(cluster.replace_busy_worker, job)
            time.sleep(LOSS_REPORT_DELAY_S)
        assert_job_succeeds(job, log_file)

    assert "Lost executor" in log_file.read_text()
    lake_copy = lake.copy_into(tmp_path)
    assert_tables_equal(lake_copy, sea.fitted_lake)  # so no row is duplicated
    assert_positions_written_by(backend, lake_copy)
    assert_secret_key_is_absent(lake_copy, tmp_path, cluster.directory)


@for_each_backend
def test_input_lake_and_report_on_s3(spark, backend, cluster, store, s3_lake, sea, tmp_path):
    for file in sea.early_files:
        store.upload_path(file, f"inputs/{file.name}")
    log_file = tmp_path / "job.log"
    arguments = [to_s3a_url("inputs"), "--lake", s3_lake.url, *SPARSE_ENGINE_ARGUMENTS]
    assert_job_succeeds(cluster.submit_job(log_file, s3_lake, RUN_JOB, *arguments), log_file)
    assert_job_succeeds(cluster.submit_job(log_file, s3_lake, LOCK_AND_MAINTAIN_JOB, s3_lake.url), log_file)

    lake_copy = s3_lake.copy_into(tmp_path)
    assert_tables_equal(lake_copy, sea.fitted_lake, PATH_INDEPENDENT_TABLES)
    assert_positions_written_by(backend, lake_copy)
    assert (lake_copy / "report.html").stat().st_size > 1_000_000
    assert_secret_key_is_absent(lake_copy, tmp_path, cluster.directory)


@for_each_backend
def test_killed_update_on_s3_changes_nothing_and_can_be_repeated(
    backend, store, s3_lake, sea, updated, tmp_path, tmp_path_factory
):
    """The job has its own local Spark, with the keys in spark-defaults.conf."""
    log_file = tmp_path / "job.log"
    properties = store.spark_properties | s3_lake.extra_properties
    environment = configure_spark(tmp_path_factory.mktemp("conf"), properties, build_store_environment())

    def start_update():
        s3_lake.remove_lock()  # rather than wait for a lease to expire
        command = [sys.executable, "-m", "aisnav_spark", "update", sea.directory, "--lake", s3_lake.url]
        with log_file.open("a") as log:
            return psutil.Popen(command, env=environment, stdout=log, stderr=subprocess.STDOUT)

    store.upload_path(sea.fitted_lake, s3_lake.path)
    count_commits = partial(s3_lake.count_files, "positions/_delta_log", ".json")
    initial_commit_count = count_commits()
    with kill_on_exit(start_update()) as job:
        wait_until(lambda: count_commits() > initial_commit_count, job)
    killed_copy = s3_lake.copy_into(tmp_path)
    assert "positions" in list_uncommitted_tables(killed_copy), log_file.read_text()[-3000:]
    assert_job_is_atomic(killed_copy, initial_lake=sea.fitted_lake, expected_lake=updated)

    assert_job_succeeds(start_update(), log_file)
    lake_copy = s3_lake.copy_into(tmp_path)
    assert_tables_equal(lake_copy, updated)
    assert_positions_written_by(backend, lake_copy, first_version=initial_commit_count)
    assert_secret_key_is_absent(lake_copy, tmp_path)
