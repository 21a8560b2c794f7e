"""Spark's readers and Hadoop's listing against those that bypass the JVM."""

import gzip
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

from aisnav_spark.config import resolve_settings
from aisnav_spark.core.blocks import deserialise_tables
from aisnav_spark.ingest.sources.scan import Scan
from aisnav_spark.ingest.sources.source import ReadOptions
from aisnav_spark.ingest.sources.storage import InputStorage
from aisnav_spark.ingest.task_output import OutputKind
from aisnav_spark.spark.session import get_max_unsplit_bytes
from tests.ingest.formats.test_containers import CONTENTS_BY_NAME, write_geopackage
from tests.ingest.formats.test_json import DOCUMENTS
from tests.ingest.reader import make_source
from tests.ingest.test_tables import make_zip_archive

CSV_TEXT = (
    "\ufeffmmsi,time,lon,lat\r\n219000001,2023-01-13 12:00,5.5,50.5\rinvalid\n\n219000001,2023-01-13 12:01,5.5,50.5"
)
READ_OPTIONS = ReadOptions.from_settings(resolve_settings({"input.timezone": "Europe/Oslo"}))


def write_parquet_files(directory):
    """Each file has one position and one reject, whose text shows the type of every column."""
    times = [datetime.fromisoformat("2023-01-13 12:00")] * 2
    columns = {
        "tags": [[1], [2]],
        "mmsi": pa.array([219000001] * 2, pa.uint64()),
        "time": pa.array(times, pa.timestamp("ms", "Asia/Singapore")),
        "position": [{"lon": 5.5, "lat": 50.5}, None],
        "sog": pa.array([Decimal("8.8")] * 2, pa.decimal32(4, 1)),
        "cog": pa.array([8.8] * 2, pa.float32()),
        "heading": pa.array([90] * 2, pa.uint16()),
        "name": pa.array(["ANNA"] * 2).dictionary_encode(),
        "callsign": pa.array(["OXAB"] * 2, pa.large_string()),
        "destination": pa.array(["OSLO"] * 2, pa.string_view()),
    }
    pq.write_table(pa.table(columns), directory / "types.parquet", row_group_size=1)
    pq.write_table(pa.table(columns), directory / "int96.parquet", use_deprecated_int96_timestamps=True)


def scan_directory(storage, directory):
    """Return the errors, and the sorted rows of each kind of output."""
    scan = Scan(storage, bucket_count=1)
    scan.read_sources(storage.list_sources([str(directory)], READ_OPTIONS).sources)
    rows = {}
    for kind in (OutputKind.POSITIONS, OutputKind.REJECTS):
        payloads = scan.select_output(kind).toArrow()["payload"]
        rows[kind] = sorted(map(str, deserialise_tables(payloads).to_pylist()))
    scan.release()
    return scan.errors_by_file, rows


def test_spark_and_arrow_read_the_same_rows(tmp_path, spark, monkeypatch):
    (tmp_path / "a.csv").write_text(CSV_TEXT)
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(CSV_TEXT.encode()))
    (tmp_path / "d.zip").write_bytes(make_zip_archive(a_csv=CSV_TEXT))
    (tmp_path / "e.csv").write_text("a,b\n1,2")
    write_parquet_files(tmp_path)
    storage = InputStorage(spark, frames={})
    errors, rows = scan_directory(storage, tmp_path)
    assert list(errors) == [str(tmp_path / "e.csv")]
    assert (len(rows[OutputKind.POSITIONS]), len(rows[OutputKind.REJECTS])) == (8, 5)

    monkeypatch.setattr(storage, "find_arrow_storage", lambda url: None)
    assert scan_directory(storage, tmp_path) == (errors, rows)


def test_spark_and_arrow_read_the_same_containers(tmp_path, spark, monkeypatch):
    utf16_content = CONTENTS_BY_NAME["big-endian.csv"]
    contents_by_name = CONTENTS_BY_NAME | {
        "utf16.csv.gz": gzip.compress(utf16_content),
        "a.geojson": DOCUMENTS["feature collection"].encode(),
        "large.json": DOCUMENTS["indented array"].encode() + b" " * get_max_unsplit_bytes(spark),
    }
    for name, content in contents_by_name.items():
        (tmp_path / name).write_bytes(content)
    write_geopackage(tmp_path / "a.gpkg")
    (tmp_path / "large.csv").write_text(CSV_TEXT + ("\n" + " " * 1000) * (get_max_unsplit_bytes(spark) // 1000))
    storage = InputStorage(spark, frames={})
    errors, rows = scan_directory(storage, tmp_path)
    assert errors == {}
    assert (len(rows[OutputKind.POSITIONS]), len(rows[OutputKind.REJECTS])) == (14 * 4 + 2 * 40 + 2, 1)

    monkeypatch.setattr(storage, "find_arrow_storage", lambda url: None)
    assert scan_directory(storage, tmp_path) == (errors, rows)


def test_a_file_in_one_of_hadoops_codecs_is_left_to_spark(spark):
    storage = InputStorage(spark, frames={})
    names = ["a.csv", "a.csv.gz", "a.csv.zst", "a.log.1", "a.csv.bz2", "a.csv.deflate", "a.csv.lz4"]
    spark_names = [name for name in names if not storage.find_input_storage(make_source(f"/{name}"))]
    assert spark_names == ["a.csv.bz2", "a.csv.deflate", "a.csv.lz4"]


def test_a_local_listing_equals_hadoops(tmp_path, spark):
    for name in ("day=1+2,3.csv", "é #1 100%20 [2].csv", ".a.csv.crc", "README.md"):
        (tmp_path / name).write_text(CSV_TEXT)
    storage = InputStorage(spark, frames={})
    listing = storage.list_sources([str(tmp_path)], READ_OPTIONS)
    assert listing == storage.list_sources([f"{tmp_path}/*"], READ_OPTIONS)  # Hadoop expands a glob
    assert [source.uri for source in listing.sources] == [
        storage.path(source.url).toUri().toString() for source in listing.sources
    ]
