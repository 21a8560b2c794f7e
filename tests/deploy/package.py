"""The environment that `scripts/package` builds, and JVMs from which every other Python of its version is hidden."""

import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from aisnav_spark.spark.launcher import find_java

_PACKAGE_SCRIPT = Path(__file__).parents[2] / "scripts/package"
_PYTHON_NAME = f"python{sys.version_info.major}.{sys.version_info.minor}"
_PRINT_PYTHON_PATHS = "import sys, sysconfig; print(sys.executable, sysconfig.get_path('stdlib'), sep='\\n')"


@dataclass(frozen=True, kw_only=True)
class Package:
    archive: Path
    python: Path  # in an unpacked copy of `archive`

    @property
    def shipping_properties(self):
        """The properties that conf/spark-defaults.conf gives for client mode."""
        return {
            "spark.archives": f"{self.archive}#environment",
            "spark.pyspark.python": "./environment/bin/python",
            "spark.pyspark.driver.python": self.python,
        }


def build_package(directory):
    subprocess.run([_PACKAGE_SCRIPT, directory / "dist"], check=True)
    archive = directory / "dist/environment.tar.gz"
    subprocess.run(["tar", "-xzf", archive, "-C", directory], check=True)
    return Package(archive=archive, python=directory / "bin/python")


def list_host_python_paths():
    """Return the executable and the standard library of this Python, and of each one of its version on PATH."""
    pythons = {sys.executable, *(shutil.which(_PYTHON_NAME, path=entry) for entry in os.get_exec_path())} - {None}
    results = [
        subprocess.run([python, "-c", _PRINT_PYTHON_PATHS], capture_output=True, text=True) for python in pythons
    ]
    return sorted({Path(line).resolve() for result in results for line in result.stdout.splitlines()})


def create_isolating_java_home(directory):
    """Return a JAVA_HOME whose `java` runs in a private mount namespace, where `list_host_python_paths` are empty."""
    assert shutil.which("unshare"), "The cluster's tests need Linux's `unshare`."
    mounts = [
        ["mount", "-t", "tmpfs", "none", str(path)] if path.is_dir() else ["mount", "--bind", os.devnull, str(path)]
        for path in list_host_python_paths()
    ]
    script = " && ".join([*map(shlex.join, mounts), 'exec "$0" "$@"'])
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(find_java())]
    java = directory / "bin/java"
    java.parent.mkdir()
    java.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    java.chmod(0o755)
    return directory
