"""The tasks in which a worker opens a file itself: their plan, their splits and their errors."""

import gzip
import io
import zipfile
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aisnav_spark.ingest.formats.lines import TRUNCATED_LINE_BYTES, iter_line_batches, iter_line_blocks
from aisnav_spark.ingest.limits import MAX_LINE_BYTES, InvalidFileError
from aisnav_spark.ingest.sources.arrow_readers import plan_read_tasks
from aisnav_spark.ingest.sources.source import get_source_type
from aisnav_spark.ingest.tasks import AbortError, parse_abort_message
from aisnav_spark.spark.arrow_storage import ArrowStorage
from tests.ingest.reader import load_file, make_source
from tests.ingest.test_nmea import NMEA_LOG_LINES

MEGABYTE = 2**20
NOON_S = 1673611200


def make_csv_content():
    """1,500 rows after a byte order mark, with all three line breaks, 30 invalid rows and an overlong line."""
    rows = [f"219000001,{NOON_S + index},5.5,50.5" if index % 50 else f"invalid {index}" for index in range(1500)]
    rows.insert(700, "x" * (MAX_LINE_BYTES + 10))
    line_breaks = ("\n", "\r\n", "\r")
    return (
        "\ufeffmmsi,time,lon,lat\n"
        + "".join(row + line_breaks[len(row) % 2 + index % 2] for index, row in enumerate(rows))
    ).encode()


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    csv_content = make_csv_content()
    nmea_content = "\r\n".join(NMEA_LOG_LINES).encode()
    (directory / "a.csv").write_bytes(csv_content)
    (directory / "a.csv.gz").write_bytes(gzip.compress(csv_content, compresslevel=0))
    (directory / "a.nmea").write_bytes(nmea_content)
    (directory / "a.nmea.zst").write_bytes(pa.compress(nmea_content, "zstd", asbytes=True))
    with zipfile.ZipFile(directory / "a.zip", "w") as archive:
        archive.writestr("a.nmea", nmea_content)
        archive.writestr("README.md", "Notes")
        archive.writestr("b.csv", csv_content)
        archive.writestr("c.nmea", "\n".join(NMEA_LOG_LINES[500:]))
    longitudes = [5.5 if index % 50 else 999.0 for index in range(5000)]
    columns = {
        "mmsi": [219000001] * 5000,
        "time": range(NOON_S, NOON_S + 5000),
        "lon": longitudes,
        "lat": [50.5] * 5000,
    }
    pq.write_table(pa.table(columns), directory / "a.parquet", row_group_size=700)
    return directory


def summarise_result(result):
    rejects = sorted((reject["member"], reject["line"], reject["reason"], reject["text"]) for reject in result.rejects)
    return result.positions, rejects, result.row_status_counts


@given(st.lists(st.sampled_from([b"\n", b"\r", b"\r\n", b"a", b"\xff"])).map(b"".join), st.integers(1, 9))
def test_lines_equal_those_of_splitlines_for_any_block_size(content, block_bytes):
    batches = iter_line_batches(iter_line_blocks([content], block_bytes))
    assert [line for batch in batches for line in batch.to_pylist()] == content.splitlines()


def test_an_overlong_line_is_truncated_and_keeps_a_line_break_at_the_end_of_a_block():
    block_bytes = 2 * MAX_LINE_BYTES
    batches = iter_line_batches(iter_line_blocks([b"x" * (block_bytes - 1) + b"\rnext"], block_bytes))
    assert [line for batch in batches for line in batch.to_pylist()] == [b"x" * TRUNCATED_LINE_BYTES, b"next"]


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.nmea", "a.nmea.zst", "a.zip", "a.parquet"])
@settings(max_examples=4)
@given(split_bytes=st.integers(15_000, 60_000), core_count=st.integers(2, 5))
def test_result_is_independent_of_the_split_size(input_directory, name, split_bytes, core_count):
    expected = load_file(input_directory / name)
    assert expected.rejects
    assert summarise_result(load_file(input_directory / name, split_bytes, core_count)) == summarise_result(expected)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.nmea.zst", "a.zip", "a.parquet"])
@pytest.mark.parametrize("core_count", [1, 2])
def test_a_truncated_file_is_invalid(input_directory, tmp_path, name, core_count):
    content = (input_directory / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) * 3 // 4])
    with pytest.raises(InvalidFileError, match="damaged"):
        load_file(tmp_path / name, split_bytes=30_000, core_count=core_count)


class DisconnectingFile(io.FileIO):
    """Fails each read that starts in the first 100 bytes."""

    def read(self, size=-1):
        if self.tell() < 100:
            raise OSError("connection reset")
        return super().read(size)


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.zip", "a.parquet"])
def test_an_io_error_fails_the_task_and_is_not_reported_as_damage(input_directory, name):
    storage = ArrowStorage(SimpleNamespace(open_input_file=DisconnectingFile))
    with pytest.raises(AbortError) as raised:
        load_file(input_directory / name, storage=storage)
    assert "connection reset" in parse_abort_message(str(raised.value)).reason


@pytest.mark.parametrize(
    ("sizes_mb", "core_count", "expected_task_count"),
    [
        pytest.param({"a.csv": 80}, 2, 4, id="a multiple of the cores"),
        pytest.param({"a.csv": 1, "b.csv": 0}, 8, 2, id="small files are whole"),
        pytest.param({"a.zip": 500}, 2, 2, id="one stream is shared"),
        pytest.param({"a.zip": 500}, 64, 4, id="by at most four tasks"),
        pytest.param({"a.gz": 500, "b.gz": 400}, 2, 2, id="a stream for each core"),
    ],
)
def test_task_count(sizes_mb, core_count, expected_task_count):
    sources = [
        make_source(name, source_type=get_source_type(name), size_bytes=size_mb * MEGABYTE)
        for name, size_mb in sizes_mb.items()
    ]
    assert len(plan_read_tasks(sources, core_count, max_partition_bytes=128 * MEGABYTE)) == expected_task_count
