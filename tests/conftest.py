import fcntl
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from aisnav_spark.cli import execute_command
from aisnav_spark.simulate.traffic import simulate_traffic
from harness.lakes import SPARSE_ENGINE_ARGUMENTS

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

SEA_ZONES_CSV = """name,WKT
Meridian,"LINESTRING (180 -20.4, 180 -19.7)"
Roads,"POLYGON ((179.95 -20.25, -179.85 -20.25, -179.85 -20.1, 179.95 -20.1, 179.95 -20.25))"
"""
# These compile the kernels, or use Spark without them.
FIRST_MODULES = {"test_compilation", "test_backends", "test_file_changes", "test_ingest", "test_lease", "test_scan"}


def is_xdist_worker():
    return "PYTEST_XDIST_WORKER" in os.environ


def has_shared_lake(item):
    return not {"demo", "sea"}.isdisjoint(item.fixturenames)


def get_test_priority(item):
    """One process compiles the kernels before the other builds the shared lakes, and reads those last."""
    if has_shared_lake(item):
        return 1 if "spark" in item.fixturenames else 3
    return 0 if item.path.stem in FIRST_MODULES else 2


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The tests that request `spark` run in one process. If there is no other, it builds every shared lake."""
    items.sort(key=get_test_priority)
    for item in items:
        if has_shared_lake(item) and not is_xdist_worker() and "spark" not in item.fixturenames:
            item.fixturenames.insert(0, "spark")
        if "spark" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("spark"))


@pytest.fixture(scope="session")
def shared():
    """Real files that may not be redistributed. Their tests skip where the directory is absent."""
    directory = Path(__file__).parents[2] / "shared"
    if not directory.is_dir():
        pytest.skip("no directory of real AIS files beside the checkout")
    return directory


@pytest.fixture(scope="session")
def spark():
    """Planned for small data, but with Java's optimising compiler, which pays off in a session this long."""
    from aisnav_spark.lake.stages import INGEST, STAGES
    from aisnav_spark.spark.launcher import JobSize, LaunchOptions
    from aisnav_spark.spark.session import clone_session, get_user_session

    worker_modules = [f"aisnav_spark.{INGEST}.transforms", *(stage.transforms_module for stage in STAGES)]
    return clone_session(get_user_session(LaunchOptions(size=JobSize.SMALL, worker_modules=worker_modules)))


@dataclass
class CommandResult:
    status: int
    out: str
    err: str


@pytest.fixture
def aisnav(capsys):
    """The command line, in this process. Request `spark` too where the command needs it, so that all share one."""

    def run_command(*arguments):
        capsys.readouterr()
        status = execute_command([str(argument) for argument in arguments])
        return CommandResult(status, *capsys.readouterr())

    return run_command


@pytest.fixture(scope="session")
def build_once(request, tmp_path_factory):
    """A function that has the first process to call it fill a directory, with Spark, and returns that directory."""
    base_directory = tmp_path_factory.getbasetemp()
    root = base_directory.parent if is_xdist_worker() else base_directory

    def build_directory(name, write_files):
        directory = root / name
        marker_file = root / f"{name}.built"
        with (root / f"{name}.lock").open("w") as lock_file:
            fcntl.flock(lock_file, fcntl.LOCK_EX)
            if not marker_file.exists():
                request.getfixturevalue("spark")
                shutil.rmtree(directory, ignore_errors=True)  # what a failed build left
                directory.mkdir()
                write_files(directory)
                marker_file.touch()
        return directory

    return build_directory


def copy_lake(directory, tmp_path_factory):
    """Give each process its own copy, since a command takes the lake's lock even if it changes nothing."""
    return shutil.copytree(directory / "lake", tmp_path_factory.mktemp(directory.name) / "lake")


@pytest.fixture(scope="session")
def demo(build_once, tmp_path_factory):
    """The demo's lake. Tests that change it take a copy."""

    def run_demo(directory):
        assert execute_command(["demo", "--lake", str(directory / "lake")]) == 0

    return copy_lake(build_once("demo", run_demo), tmp_path_factory)


@dataclass
class SimulatedSea:
    """Simulated traffic across 180°, with anomalies planted after the days that `fitted_lake` holds."""

    directory: Path
    early_files: list[Path]
    late_files: list[Path]
    fitted_lake: Path


@pytest.fixture(scope="session")
def sea(build_once, tmp_path_factory):
    early_day_count = 4

    def simulate_and_fit(directory):
        simulate_traffic(directory / "days", "csv", 190_000, 6, (180, -20), 1, plant_from=early_day_count)
        early_files = sorted(directory.glob("days/*.csv"))[:early_day_count]
        (directory / "zones.csv").write_text(SEA_ZONES_CSV)
        settings = [*SPARSE_ENGINE_ARGUMENTS, "--set", f"zones.file={directory / 'zones.csv'}"]
        assert execute_command(["update", *map(str, early_files), "--lake", str(directory / "lake"), *settings]) == 0

    directory = build_once("sea", simulate_and_fit)
    files = sorted(directory.glob("days/*.csv"))
    return SimulatedSea(
        directory=directory / "days",
        early_files=files[:early_day_count],
        late_files=files[early_day_count:],
        fitted_lake=copy_lake(directory, tmp_path_factory),
    )


@pytest.fixture(scope="session")
def updated(sea, build_once, tmp_path_factory):
    """The same lake after all the later days, in one update."""

    def run_update(directory):
        lake = shutil.copytree(sea.fitted_lake, directory / "lake")
        assert execute_command(["update", str(sea.directory), "--lake", str(lake)]) == 0

    return copy_lake(build_once("updated", run_update), tmp_path_factory)
