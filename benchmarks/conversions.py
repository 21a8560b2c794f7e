"""Copies of a simulated CSV file in other layouts, orders and formats. Each function returns the path that it wrote."""

import io
import lzma
import math
import shutil
import string
import tarfile
import zipfile
from collections.abc import Iterator
from itertools import batched, islice, starmap
from pathlib import Path
from xml.sax.saxutils import escape

import duckdb
import geopandas
import openpyxl
import orjson
import pyarrow as pa
import pyarrow.csv

from aisnav_spark.simulate.formats import ReportFileWriter

# The simulator has no navigational status or rate of turn, so these have Brest's values for "undefined".
_BREST_COLUMNS = """
    MMSI AS sourcemmsi, 15 AS navigationalstatus, -127 AS rateofturn, SOG AS speedoverground, COG AS courseoverground,
    Heading AS trueheading, LON AS lon, LAT AS lat, epoch(BaseDateTime::TIMESTAMP)::BIGINT AS t
"""
_SIMULATOR_COLUMN_NAMES = ["mmsi", "time_s", "lat", "lon", "sog_kn", "cog_deg", "heading_deg", "name", "type"]
_SHARED_MMSI = 123_456_789
_NMEA_CHUNK_ROWS = 500_000  # the encoder holds a byte for each bit
_SHEET_ROWS = 1_000_000  # Excel's limit is 1,048,576
_SHEET_NAMESPACE = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"


def _write_query_result(csv_file: Path, output_file: Path, query: str) -> Path:
    """Write the result of `query` on the table `reports`, whose columns are text so that values keep their format."""
    with duckdb.connect() as connection:  # closing it frees its memory before anything is timed
        connection.read_csv(csv_file, all_varchar=True).query("reports", query).write_csv(str(output_file))
    return output_file


def write_brest_layout(csv_file: Path, output_file: Path) -> Path:
    return _write_query_result(csv_file, output_file, f"SELECT {_BREST_COLUMNS} FROM reports")


def write_in_time_order(csv_file: Path, output_file: Path) -> Path:
    return _write_query_result(csv_file, output_file, "SELECT * FROM reports ORDER BY BaseDateTime")


def write_with_shared_mmsi(csv_file: Path, output_file: Path) -> Path:
    """Replace every even MMSI with `_SHARED_MMSI`."""
    query = f"SELECT * REPLACE (if(MMSI::INTEGER % 2 = 0, '{_SHARED_MMSI}', MMSI) AS MMSI) FROM reports"
    return _write_query_result(csv_file, output_file, query)


def write_first_rows(csv_file: Path, output_file: Path, row_count: int) -> Path:
    with csv_file.open("rb") as source:
        header, *lines = islice(source, 1 + row_count)
    if len(lines) < row_count:
        raise ValueError(f"{csv_file} has {len(lines):,} rows, and row_count is {row_count:,}")
    output_file.write_bytes(b"".join([header, *lines]))
    return output_file


def write_small_files(csv_file: Path, output_directory: Path, file_count: int) -> Path:
    """Divide the rows, in their order, among `file_count` CSV files."""
    header, *lines = csv_file.read_bytes().splitlines(keepends=True)
    output_directory.mkdir()
    for index, file_lines in enumerate(batched(lines, math.ceil(len(lines) / file_count), strict=False)):
        (output_directory / f"{index:04}.csv").write_bytes(b"".join([header, *file_lines]))
    return output_directory


def write_zip(csv_file: Path, output_file: Path) -> Path:
    with zipfile.ZipFile(output_file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(csv_file, csv_file.name)
    return output_file


def write_zst(csv_file: Path, output_file: Path) -> Path:
    with csv_file.open("rb") as source, pa.output_stream(output_file, compression="zstd") as sink:
        shutil.copyfileobj(source, sink)
    return output_file


def write_nmea(csv_file: Path, output_file: Path) -> Path:
    """Write a position report for each row, and static reports for its vessels."""
    reports = pyarrow.csv.read_csv(csv_file).rename_columns(_SIMULATOR_COLUMN_NAMES)
    time_index = reports.schema.get_field_index("time_s")
    reports = reports.set_column(time_index, "time_s", reports["time_s"].cast(pa.int64()))
    writer = ReportFileWriter(output_file, "nmea")
    for offset in range(0, len(reports), _NMEA_CHUNK_ROWS):
        writer.write(reports.slice(offset, _NMEA_CHUNK_ROWS))
    writer.close()
    return output_file


def write_xz(csv_file: Path, output_file: Path) -> Path:
    output_file.write_bytes(lzma.compress(csv_file.read_bytes(), preset=1))
    return output_file


def write_tar_gz(csv_file: Path, output_file: Path) -> Path:
    with tarfile.open(output_file, "w:gz", compresslevel=1) as archive:
        archive.add(csv_file, csv_file.name)
    return output_file


def write_utf16(csv_file: Path, output_file: Path) -> Path:
    output_file.write_text(csv_file.read_text(), encoding="utf-16")
    return output_file


def _iter_records(csv_file: Path) -> Iterator[dict]:
    options = pyarrow.csv.ConvertOptions(column_types={"BaseDateTime": pa.string()})
    for batch in pyarrow.csv.read_csv(csv_file, convert_options=options).to_batches():
        yield from batch.to_pylist()


def write_json_lines(csv_file: Path, output_file: Path) -> Path:
    output_file.write_bytes(b"\n".join(map(orjson.dumps, _iter_records(csv_file))))
    return output_file


def write_server_sent_events(csv_file: Path, output_file: Path) -> Path:
    output_file.write_bytes(b"".join(b"data: %b\n\n" % orjson.dumps(record) for record in _iter_records(csv_file)))
    return output_file


def write_json_array(csv_file: Path, output_file: Path) -> Path:
    """Write an array of pretty-printed objects under one key."""
    objects = (orjson.dumps(record, option=orjson.OPT_INDENT_2) for record in _iter_records(csv_file))
    output_file.write_bytes(b'{"data": [\n%b\n]}' % b",\n".join(objects))
    return output_file


def write_geojson(csv_file: Path, output_file: Path) -> Path:
    def encode_feature(record: dict) -> bytes:
        point = {"type": "Point", "coordinates": [record.pop("LON"), record.pop("LAT")]}
        return orjson.dumps({"type": "Feature", "geometry": point, "properties": record})

    features = b",".join(map(encode_feature, _iter_records(csv_file)))
    output_file.write_bytes(b'{"type":"FeatureCollection","features":[%b]}' % features)
    return output_file


def write_geopackage(csv_file: Path, output_file: Path) -> Path:
    reports = pyarrow.csv.read_csv(csv_file).to_pandas()
    points = geopandas.points_from_xy(reports.pop("LON"), reports.pop("LAT"), crs="EPSG:4326")
    geopandas.GeoDataFrame(reports, geometry=points).to_file(output_file, use_arrow=True, SPATIAL_INDEX="NO")
    return output_file


def write_workbook(csv_file: Path, output_file: Path) -> Path:
    """Write the sheets' XML directly, into an empty workbook, since openpyxl takes minutes for millions of rows."""
    header = tuple(next(_iter_records(csv_file)))
    sheets = list(batched((tuple(record.values()) for record in _iter_records(csv_file)), _SHEET_ROWS, strict=False))
    workbook = openpyxl.Workbook()
    for _ in sheets[1:]:
        workbook.create_sheet()
    workbook.save(template_file := io.BytesIO())
    rows_by_part = {f"xl/worksheets/sheet{number}.xml": rows for number, rows in enumerate(sheets, 1)}
    with (
        zipfile.ZipFile(template_file) as template,
        zipfile.ZipFile(output_file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for part in template.namelist():
            rows = rows_by_part.get(part)
            archive.writestr(part, _format_sheet([header, *rows]) if rows else template.read(part))
    return output_file


def _format_sheet(rows: list[tuple]) -> str:
    def format_row(row_number: int, row: tuple) -> str:
        cells = (
            f'<c r="{column}{row_number}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
            if isinstance(value, str)
            else f'<c r="{column}{row_number}"><v>{value}</v></c>'
            for column, value in zip(string.ascii_uppercase, row, strict=False)
            if value is not None
        )
        return f'<row r="{row_number}">{"".join(cells)}</row>'

    sheet_data = "".join(starmap(format_row, enumerate(rows, 1)))
    return f'<worksheet xmlns="{_SHEET_NAMESPACE}"><sheetData>{sheet_data}</sheetData></worksheet>'
