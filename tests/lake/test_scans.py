"""Every layout of files gives each vessel's rows to exactly one group."""

from datetime import date

import numpy as np
import pyarrow as pa
import pytest

from aisnav_spark.core.blocks import Bucket, select_bucket
from aisnav_spark.lake import scans
from aisnav_spark.lake.data_files import DataFile
from harness.kernels import make_positions


def make_file(bucket):
    name = f"bucket-{bucket.number}-of-{bucket.total}-id.parquet" if bucket else "part-00000.parquet"
    return DataFile(None, f"lake/positions/{name}", size_bytes=1, row_count=1, day=date(2024, 3, 1))


@pytest.mark.parametrize(
    ("file_bucket", "expected_numbers"),
    [(Bucket(1, 4), [1]), (Bucket(1, 2), [1, 3]), (Bucket(6, 8), [2]), (None, [0, 1, 2, 3])],
)
def test_file_is_read_by_the_buckets_that_overlap_its_own(file_bucket, expected_numbers):
    assert sorted(scans._select_files([make_file(file_bucket)], bucket_count=4)) == expected_numbers


def test_large_group_is_split_between_vessels(monkeypatch):
    monkeypatch.setattr(scans, "GROUP_ROWS", 100)
    fleet = pa.concat_tables(make_positions(np.arange(5), 5, vessel=str(vessel)) for vessel in range(200))
    positions = select_bucket(fleet, Bucket(1, 2))
    groups = list(scans._split_large_group([positions, positions[::5]], bucket_count=2))
    assert len(groups) > 2
    assert sum(len(rows) for rows, _ in groups) == len(positions)
    for rows, first_rows in groups:
        assert rows["vessel_id"].to_pylist() == np.repeat(first_rows["vessel_id"].to_pylist(), 5).tolist()


@pytest.mark.parametrize(
    ("usual_count", "file_bucket_count", "core_count", "expected_count"),
    [(8, 4, 2, 4), (8, 8, 2, 8), (8, 2, 2, 8), (8, 4, 4, 8)],
)
def test_groups_double_only_if_each_file_is_then_read_once(usual_count, file_bucket_count, core_count, expected_count):
    files = [make_file(Bucket(number, file_bucket_count)) for number in range(file_bucket_count)]
    scan = scans.TableScan(None, None, files, usual_count * scans._VESSEL_GROUP_BYTES)
    assert scans._choose_vessel_bucket_count([scan], scan.size_bytes, core_count) == expected_count
