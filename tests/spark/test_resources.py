"""The size of a local Spark, from the limits that the JVM reports."""

import os
import subprocess

import psutil
import pytest

from aisnav_spark.core.errors import UserError
from aisnav_spark.spark.launcher import LaunchOptions, _build_local_settings, find_java, read_resource_limits
from aisnav_spark.spark.resources import RESOURCE_LOG_OPTION, ResourceLimits


@pytest.mark.parametrize(
    ("memory", "available_count", "expected_heap", "expected_core_count"),
    [
        ("256G", 64, "65536m", 64),  # the host
        ("8192M", 4, "2048m", 4),
        ("24576M", 2, "4096m", 2),
        ("4096M", 64, "2048m", 4),  # only memory is limited
        ("256G", 1, "3072m", 1),  # only processors are limited
        ("2048M", 2, "1024m", 2),
        ("800M", 2, "512m", 1),
    ],
)
def test_spark_is_sized_to_the_container(memory, available_count, expected_heap, expected_core_count):
    log = f"[info][gc,init] CPUs: 64 total, {available_count} available\n[info][gc,init] Memory: {memory}\n"
    settings = _build_local_settings(LaunchOptions(), ResourceLimits.from_java_log(log))
    assert settings["spark.driver.memory"] == expected_heap
    assert settings["spark.master"] == f"local[{expected_core_count}]"
    assert settings["spark.sql.shuffle.partitions"] == str(16 * expected_core_count)


def test_installed_java_reports_limits_within_the_host():
    limits = read_resource_limits()
    assert 0 < limits.memory_mb <= psutil.virtual_memory().total / 2**20
    assert 0 < limits.processor_count <= os.process_cpu_count()


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="no CPU affinity on this platform")
def test_affinity_limits_the_core_count():
    processor_id = min(os.sched_getaffinity(0))
    command = ["taskset", "-c", str(processor_id), find_java(), RESOURCE_LOG_OPTION, "-version"]
    assert ResourceLimits.from_java_log(subprocess.check_output(command, text=True)).core_count == 1


def test_java_without_the_log_is_refused_by_name():
    with pytest.raises(UserError, match="HotSpot"):
        ResourceLimits.from_java_log('openjdk version "25"')
