"""A job that test_cluster.py submits with the paths of the host's Pythons, to test the shipped environment."""

import importlib
import sys
from pathlib import Path

from pyspark.sql import SparkSession

from aisnav_spark.pipeline.kernel_chains import CHAINS


def check_paths_are_hidden(paths):
    for path in map(Path, paths):
        is_visible = any(path.iterdir()) if path.is_dir() else path.is_file()
        assert not is_visible, path


def run_kernels_from_archive(host_python_paths):
    """Return the executor's Python prefix."""
    check_paths_are_hidden(host_python_paths)
    prefix = Path(sys.base_prefix).resolve()
    assert prefix == Path("environment").resolve()
    for name in ("aisnav_spark", "numpy", "os", "skfda"):
        assert Path(importlib.import_module(name).__file__).resolve().is_relative_to(prefix), name

    cache_times_ns = {file: file.stat().st_mtime_ns for file in prefix.rglob("*.nbi")}
    for chain in CHAINS.values():
        chain()
    assert cache_times_ns, "The archive has no compiled kernels."
    assert {file: file.stat().st_mtime_ns for file in prefix.rglob("*.nbi")} == cache_times_ns
    return str(prefix)


if __name__ == "__main__":
    check_paths_are_hidden(sys.argv[1:])
    context = SparkSession.builder.getOrCreate().sparkContext
    [executor_prefix] = context.parallelize([sys.argv[1:]], 1).map(run_kernels_from_archive).collect()
    assert executor_prefix != sys.base_prefix
