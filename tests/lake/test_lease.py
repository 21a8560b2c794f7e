"""The lease, through Hadoop's local file system. tests/deploy repeats the race on S3."""

import time

import pytest

from aisnav_spark.core.errors import UserError
from aisnav_spark.lake.lease import Lease
from aisnav_spark.spark.hadoop import HadoopFileSystem


def test_lease_is_renewed_and_expires_when_renewal_stops(spark, tmp_path):
    first, second = (Lease(HadoopFileSystem(spark), f"file:{tmp_path}", "lock", duration_s=1.5) for _ in range(2))
    first.acquire()
    time.sleep(2)
    with pytest.raises(UserError, match="Another aisnav job"):
        second.acquire()
    first._stop_renewal.set()
    time.sleep(2)
    second.acquire()
    with pytest.raises(RuntimeError, match="taken over"):
        first.check_held()
    second.check_held()
    second.release()
    first.acquire()
    first.release()


def test_a_lease_that_cannot_be_written_is_not_reported_as_busy(spark, tmp_path):
    (tmp_path / "_aisnav").write_text("not a directory")
    with pytest.raises(UserError, match="Cannot write"):
        Lease(HadoopFileSystem(spark), f"file:{tmp_path}", "lock").acquire(timeout_s=3600)
