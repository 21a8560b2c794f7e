"""Compiling numba's kernels once, on all cores, so that Spark's workers only load them from the cache."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from aisnav_spark.core.jit import PACKAGE_DIRECTORY, get_compilation_marker_path
from aisnav_spark.core.progress import Progress
from aisnav_spark.spark.launcher import read_resource_limits


def _clear_outdated_cache(marker_path: Path) -> None:
    """Delete the kernels of earlier sources. Numba would keep one whose own file is unchanged, with its old callees."""
    if outdated_markers := list(marker_path.parent.glob(f"*{marker_path.suffix}")):
        with suppress(OSError):
            for path in [*PACKAGE_DIRECTORY.rglob("*.nb[ci]"), *outdated_markers]:
                path.unlink(missing_ok=True)


def compile_kernels_once(progress: Progress) -> None:
    """Run each chain of kernels in its own process, unless that has been done for the present sources.

    A chain that fails only costs speed, since a stage compiles what is missing, and reports its own errors.
    """
    marker_path = get_compilation_marker_path()
    if marker_path.exists():
        return
    from aisnav_spark.pipeline import kernel_chains

    def run_chain(name: str) -> None:
        subprocess.run([sys.executable, "-P", "-m", kernel_chains.__name__, name], capture_output=True, check=False)

    _clear_outdated_cache(marker_path)
    progress.log_message("Compiling the kernels. This takes a minute or two, once.")
    with progress.track_stage("compile"), ThreadPoolExecutor(read_resource_limits().core_count) as executor:
        list(executor.map(run_chain, kernel_chains.CHAINS))
    with suppress(OSError):
        marker_path.touch()
