"""One-line explanations of failures in the JVM and in Python workers."""

import pytest
from pyspark.errors import PythonException

from aisnav_spark.core.errors import explain_full_disk, summarise_error

JAVA_TRACE = """An error occurred while calling o91.collect.
: org.apache.spark.SparkException: Job aborted due to stage failure: Task 0 in stage 3.0 failed 1 times
\tat org.apache.spark.scheduler.DAGScheduler.abortStage(DAGScheduler.scala:2935)
Caused by: java.io.IOException: No space left on device
\tat org.apache.spark.storage.DiskBlockObjectWriter.write(DiskBlockObjectWriter.scala:335)
"""
WORKER_TRACE = """
  An exception was thrown from the Python worker. Please see the stack trace below.
Traceback (most recent call last):
  File "data_files.py", line 131, in _write_file
    writer.write_table(time_slice, rows_per_group)
OSError: [Errno 28] Error writing bytes to file. Detail: [errno 28] No space left on device
"""


@pytest.mark.parametrize(
    ("trace", "expected_summary", "expected_location"),
    [
        (JAVA_TRACE, "IOException: No space left on device", "Spark's scratch directory"),
        (WORKER_TRACE, WORKER_TRACE.splitlines()[-1], "/data/lake"),
    ],
)
def test_the_innermost_cause_and_the_full_location_are_named(trace, expected_summary, expected_location):
    error = PythonException(trace)
    assert summarise_error(error) == expected_summary
    explanation = str(explain_full_disk(error, "/data/lake"))
    assert explanation.startswith(f"Cannot write to {expected_location}: No space left on device.")
    assert "\n" not in explanation


def test_another_failure_is_not_taken_for_a_full_disk():
    assert explain_full_disk(PermissionError(13, "Permission denied"), "/data/lake") is None
