"""docker-compose.yml and the build of its image, without a Docker engine."""

import json
import os
import shlex
import shutil
import subprocess
import tarfile
from importlib.metadata import version
from pathlib import Path

import docker.utils
import pytest
import yaml

from aisnav_spark.spark.launcher import _MIN_JAVA_VERSION

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
BUILD = SERVICES["demo"]["build"]
INSTRUCTIONS = [line.split(maxsplit=1) for line in BUILD["dockerfile_inline"].splitlines() if not line.startswith("#")]


@pytest.fixture
def context(tmp_path):
    """The files that Docker sends to the builder."""
    source = ROOT / BUILD["context"]
    patterns = (source / ".dockerignore").read_text().splitlines()
    with docker.utils.tar(source, exclude=patterns) as stream, tarfile.open(fileobj=stream) as archive:
        archive.extractall(tmp_path / "context")
    return tmp_path / "context"


def test_context_has_what_the_build_and_the_services_read(context):
    result = subprocess.run(
        ["bash", "-euc", 'source scripts/setup; echo "$python_version"'], cwd=context, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert dict(INSTRUCTIONS)["FROM"].startswith(f"python:{result.stdout.strip()}.")

    command_files = [word for word in SERVICES["demo"]["command"] if (ROOT / word).is_file()]
    data_files = [file.relative_to(ROOT) for file in (ROOT / "aisnav_spark/data").iterdir() if file.is_file()]
    build_files = ["pyproject.toml", "README.md", "requirements/run.txt", "conf/spark-defaults.conf"]
    assert [file for file in (*command_files, *data_files, *build_files) if not (context / file).is_file()] == []
    assert [name for name in (".git", ".venv") if os.path.lexists(context / name)] == []


def test_image_has_java_and_what_builds_fdasrsf_on_arm():
    [install_command] = [argument for _, argument in INSTRUCTIONS if argument.startswith("apt-get")]
    assert {f"openjdk-{_MIN_JAVA_VERSION}-jre-headless", "g++", "libblas-dev"} <= set(shlex.split(install_command))


@pytest.mark.cluster
def test_build_steps_succeed_in_the_context(context, tmp_path, monkeypatch):
    """This machine's Python and Java stand for FROM and `apt-get`, which would change its system."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    image_root = tmp_path / "image"
    working_directory = image_root
    output = ""
    for keyword, argument in INSTRUCTIONS:
        match keyword:
            case "WORKDIR":
                working_directory = image_root / argument.lstrip("/")
            case "COPY":
                source, target = argument.split()
                shutil.copytree(context / source, working_directory / target)
            case "RUN" if not argument.startswith("apt-get"):
                output += subprocess.check_output(["sh", "-c", argument], cwd=working_directory, text=True)
            case _:
                assert keyword in ("FROM", "RUN"), f"The test does not implement {keyword}."
    assert version("aisnav") in output
    shutil.rmtree(image_root)


@pytest.mark.cluster
def test_compose_file_is_valid_and_publishes_on_loopback_only():
    assert shutil.which("docker-compose"), "install it: micromamba install -c conda-forge docker-compose"
    result = subprocess.run(["docker-compose", "config", "--format", "json"], cwd=ROOT, capture_output=True, check=True)
    services = json.loads(result.stdout)["services"]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    assert {name for name, service in services.items() if "healthcheck" not in service} == {"demo"}
