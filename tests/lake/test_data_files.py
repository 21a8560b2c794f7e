import json
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.fs

from aisnav_spark.core.blocks import Bucket, select_bucket
from aisnav_spark.core.timestamps import to_datetime, to_us
from aisnav_spark.lake.data_files import DataFile, write_data_files
from aisnav_spark.lake.schemas import POSITIONS
from harness.kernels import START, make_positions

FILE_SYSTEM = pyarrow.fs.LocalFileSystem()


def write_positions(directory, positions):
    tables = write_data_files([{"positions": positions}], FILE_SYSTEM, str(directory), {"positions": POSITIONS})
    (row,) = pa.concat_tables(tables).to_pylist()
    path = directory / "positions" / row["path"]
    assert row["size_bytes"] == path.stat().st_size
    file = DataFile(FILE_SYSTEM, str(path), row["size_bytes"], len(positions), row["day"])
    return file, json.loads(row["statistics"])


def test_statistics_keep_microseconds_and_count_nulls(tmp_path):
    _, statistics = write_positions(tmp_path, make_positions([0.25, 60.000_125], [5.5, 6.5]))
    assert statistics["numRecords"] == 2
    assert statistics["maxValues"]["time"].startswith("2024-03-01T00:01:00.00012")
    assert (statistics["minValues"]["lon"], statistics["maxValues"]["lon"]) == (5.5, 6.5)
    assert statistics["nullCount"]["sog_kn"] == 2
    assert "sog_kn" not in statistics["minValues"]


def test_name_records_the_bucket_and_a_repeated_task_writes_another_file(tmp_path):
    fleet = pa.concat_tables(make_positions([0], 5, vessel=str(vessel)) for vessel in range(100))
    positions = select_bucket(fleet, Bucket(3, 4))
    first, second = (write_positions(tmp_path, positions)[0] for _ in range(2))
    assert first.bucket == Bucket(3, 4)
    assert first.path != second.path
    assert write_positions(tmp_path, fleet)[0].bucket == Bucket(0, 1)


def test_large_day_is_read_back_whole_or_by_time(tmp_path):
    positions = make_positions(np.arange(0, 86_400, 0.5), 5)
    file, _ = write_positions(tmp_path, positions)
    assert file.day == date(2024, 3, 1)
    assert pa.concat_tables(file.read_tables(POSITIONS)).equals(positions)
    is_first_minute = pc.field("time") < to_datetime(to_us(START) + 60_000_000)
    assert pa.concat_tables(file.read_tables(POSITIONS, is_first_minute)).equals(positions[:120])
