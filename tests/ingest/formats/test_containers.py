"""Compressions, archives, workbooks, GeoPackages and text encodings."""

import bz2
import gzip
import io
import lzma
import tarfile
from compression import zstd
from datetime import date, datetime, time

import geopandas
import openpyxl
import pyarrow as pa
import pytest
import shapely

from aisnav_spark.config import resolve_settings
from aisnav_spark.core.errors import UserError
from aisnav_spark.ingest import limits
from aisnav_spark.ingest.formats.archive import read_container_split
from aisnav_spark.ingest.limits import InvalidFileError
from aisnav_spark.ingest.sources.source import ReadOptions
from aisnav_spark.ingest.task_output import collect_output, decode_statistics
from tests.ingest.reader import load_content, load_file, make_source, make_zip
from tests.ingest.samples import make_utc_time

HEADER = ["mmsi", "time", "lon", "lat", "name"]
ROWS = [[219000001, datetime.fromisoformat(f"2023-01-13 00:0{i}"), 10.25, 55 + i / 512, "ÆRØ"] for i in range(4)]
EXPECTED_ROWS = [("219000001", make_utc_time(2023, 1, 13, 0, i), 10.25, 55 + i / 512) for i in range(4)]


def format_csv(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [HEADER, *rows])


CSV_TEXT = format_csv(ROWS)
CSV_BYTES = CSV_TEXT.encode()


def get_rows(result):
    return result.get_rows("vessel_id", "time", "lon", "lat")


def make_tar(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def make_workbook(**rows_by_sheet):
    workbook = openpyxl.Workbook()
    for name, rows in rows_by_sheet.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(buffer := io.BytesIO())
    return buffer.getvalue()


def write_geopackage(path, crs="EPSG:4326", layer="ais"):
    frame = geopandas.GeoDataFrame(ROWS, columns=HEADER)
    points = geopandas.points_from_xy(frame.pop("lon"), frame.pop("lat"), crs="EPSG:4326").to_crs(crs)
    frame.assign(x=points.x, y=points.y).set_geometry(points).to_file(path, layer=layer)
    return path


TAR = make_tar({"./a.csv": format_csv(ROWS[:2]).encode(), "README": b"Notes", "b.csv": format_csv(ROWS[2:]).encode()})
WORKBOOK = make_workbook(notes=[["Source", "Test"]], first=[["Title"], [], HEADER, *ROWS[:2]], last=[HEADER, *ROWS[2:]])
CONTENTS_BY_NAME = {
    "a.csv.xz": lzma.compress(CSV_BYTES),
    "a.tar": TAR,
    "a.tgz": gzip.compress(TAR),
    "a.tar.bz2": bz2.compress(TAR),
    "a.tar.xz": lzma.compress(TAR),
    "a.tar.zst": zstd.compress(TAR),
    "a.xlsx": WORKBOOK,
    "workbook.zip": make_zip({"a.xlsx": WORKBOOK}),
    "nested.tar": make_tar({"a.zip": make_zip({"a.csv.gz": gzip.compress(CSV_BYTES)})}),
    "gzip.csv": gzip.compress(CSV_BYTES),
    "little-endian.csv": f"\ufeff{CSV_TEXT}".replace(",", "\t").encode("utf-16-le"),
    "big-endian.csv": f"\ufeff{CSV_TEXT}".encode("utf-16-be"),
}


@pytest.mark.parametrize(("split_bytes", "core_count"), [(2**30, 1), (150, 3)])
@pytest.mark.parametrize("name", CONTENTS_BY_NAME)
def test_every_container_gives_the_same_rows(name, split_bytes, core_count, tmp_path):
    (tmp_path / name).write_bytes(CONTENTS_BY_NAME[name])
    result = load_file(tmp_path / name, split_bytes, core_count)
    assert get_rows(result) == EXPECTED_ROWS
    assert result.row_status_counts == {"position": len(ROWS)}


@pytest.mark.parametrize("is_decompressed", [False, True])
@pytest.mark.parametrize("name", ["a.tgz", "a.xlsx", "little-endian.csv", "big-endian.csv"])
def test_a_file_is_reassembled_from_the_lines_of_spark(name, is_decompressed):
    content = CONTENTS_BY_NAME[name]
    batches = (pa.table({"line": [line]}) for line in content.removesuffix(b"\n").split(b"\n"))
    source = make_source(size_bytes=len(content) // 2 if is_decompressed else len(content))
    splits = decode_statistics(collect_output(read_container_split(batches, source, start_byte=0, bucket_count=1)))
    assert [status for split in splits for status in split.row_status_counts.elements()] == ["position"] * len(ROWS)


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(CONTENTS_BY_NAME["a.csv.xz"][:-9], id="xz"),
        pytest.param(TAR[:600], id="tar in a member"),
        pytest.param(TAR[:1024], id="tar between members"),
        pytest.param(TAR[:1024] + b"x" + TAR[1025:], id="tar header"),
        pytest.param(gzip.compress(TAR)[:-8] + bytes(8), id="checksum after a tar"),
        pytest.param(WORKBOOK[:-100], id="workbook"),
        pytest.param(b"SQLite format 3\x00".ljust(68, b"\x00") + b"GPKG", id="GeoPackage"),
    ],
)
def test_a_damaged_container_is_invalid(content):
    with pytest.raises(InvalidFileError, match="damaged"):
        load_content(content)


@pytest.mark.parametrize(
    ("content", "message_pattern"),
    [
        (b"7z\xbc\xaf\x27\x1c\x00\x04", "7-Zip"),
        (b"Rar!\x1a\x07\x01\x00", "RAR"),
        (make_tar({"a.bin": b"Rar!\x1a\x07\x00"}), r"member a\.bin, it is a RAR"),
        (make_workbook(ais=[["mmsi", "when", "lon", "lat"]]), "sheet ais, it has no column for time"),
        (make_workbook(ais=[HEADER, *[[]] * 9000, {"XFD": 1}]), "spans .* cells"),
        (CSV_TEXT.encode("utf-16-le"), r"input\.encoding"),
        ("mmsi,시각,위도,경도".encode("cp949"), r"input\.encoding"),
    ],
    ids=["7z", "rar", "member", "sheet", "stray cell", "no byte-order mark", "not UTF-8"],
)
def test_invalid_file_error_names_the_cause(content, message_pattern):
    with pytest.raises(InvalidFileError, match=message_pattern):
        load_content(content)


def test_nesting_is_limited():
    content = CSV_BYTES
    for _ in range(limits.MAX_CONTAINER_DEPTH + 1):
        content = gzip.compress(content)
    with pytest.raises(InvalidFileError, match="nests more than"):
        load_content(content)


@pytest.mark.parametrize(
    "pack",
    [
        pytest.param(lzma.compress, id="xz"),
        pytest.param(lambda content: gzip.compress(make_tar({"README": content})), id="skipped tar member"),
        pytest.param(lambda content: make_zip({"xl/sharedStrings.xml": content}), id="workbook"),
        pytest.param(
            lambda content: make_zip(
                {"xl/sharedStrings.xml": b"<si>" + content[:1000], "a.xml": b'<c t="s"><v>0</v></c>' * 200}
            ),
            id="shared string",
        ),
    ],
)
def test_expansion_is_limited(pack, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES_AT_ANY_RATIO", 1000)
    with pytest.raises(InvalidFileError, match="expands more than"):
        load_content(pack(bytes(2**20)))


def test_a_reject_names_its_sheet_and_row():
    (reject,) = load_content(make_workbook(ais=[[], ["Title"], HEADER, ROWS[0], [219000001, "noon", 1, 2]])).rejects
    assert (reject["member"], reject["line"], reject["reason"]) == ("ais", 5, "no_time")


def test_typed_date_and_time_cells_are_joined():
    rows = [[None, row[0], date(2023, 1, 13), time(0, index), *row[2:4], "A\nB"] for index, row in enumerate(ROWS)]
    assert get_rows(load_content(make_workbook(ais=[[None, "mmsi", "date", *HEADER[1:]], *rows]))) == EXPECTED_ROWS


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:25832", "EPSG:3035"])
def test_geopackage_points_are_converted_to_wgs84(crs, tmp_path):
    path = write_geopackage(tmp_path / "a.gpkg", crs)
    geopandas.GeoDataFrame(geometry=[shapely.box(0, 0, 1, 1)], crs=crs).to_file(path, layer="area")
    for result in (load_file(path), load_content(make_zip({"a.gpkg": path.read_bytes()}))):
        assert result["time"] == [row[1] for row in EXPECTED_ROWS]
        assert result["lon"] == pytest.approx([row[2] for row in EXPECTED_ROWS], abs=1e-7)
        assert result["lat"] == pytest.approx([row[3] for row in EXPECTED_ROWS], abs=1e-7)


def test_a_geopackage_geometry_that_is_not_one_point_is_rejected(tmp_path):
    geometries = [shapely.Point(10, 55, 3), shapely.MultiPoint([(10, 55.001)]), None, shapely.box(0, 0, 1, 1)]
    frame = geopandas.GeoDataFrame([row[:2] for row in ROWS], columns=HEADER[:2], geometry=geometries, crs=4326)
    frame.to_file(tmp_path / "a.gpkg")
    assert load_file(tmp_path / "a.gpkg").row_status_counts == {"position": 2, "no_position": 2}


@pytest.mark.parametrize(
    ("file_encoding", "setting"),
    [("cp1252", "Windows-1252"), ("cp865", "cp865"), ("utf-16-le", "utf-16-le"), ("utf-8-sig", "cp1252")],
)
def test_the_encoding_setting_applies_unless_there_is_a_byte_order_mark(file_encoding, setting):
    result = load_content(CSV_TEXT.encode(file_encoding), {"input.encoding": setting})
    assert {row["name"] for row in result.history} == {"ÆRØ"}


@pytest.mark.parametrize("name", ["ansi-ish", "zlib"])
def test_an_unknown_encoding_is_refused(name):
    with pytest.raises(UserError, match=r"input\.encoding"):
        resolve_settings({"input.encoding": name})


def test_stored_options_without_an_encoding_are_unchanged():
    options = ReadOptions.from_settings(resolve_settings({"input.encoding": "UTF8"}))
    assert ReadOptions.model_validate_json(options.model_dump_json(exclude={"input": {"encoding"}})) == options
