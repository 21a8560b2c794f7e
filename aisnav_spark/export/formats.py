"""File writers that stream a layer batch by batch.

The first batch is empty and gives the schema. A layer with a `geometry_type` has a column `geometry` of WKB in WGS84.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
import shapely

from aisnav_spark.core.errors import UserError

MIXED_GEOMETRY_TYPE = "Unknown"  # GDAL's name

_WKT_COLUMN = "_WKT_EPSG_4326"  # GDAL, and so QGIS, takes both the geometry and its CRS from this name
_WKT_DECIMALS = 7  # about 1 cm
_FORMULA_PREFIX_PATTERN = r"^(\s*[=+@\-\t\r])"  # a spreadsheet evaluates a cell that starts with one of these
_MAX_SHEET_ROWS = 1_048_576  # Excel's limit, with the header
_DAY_FORMAT = "yyyy-mm-dd"
_TIME_FORMAT = "yyyy-mm-dd hh:mm:ss"
_MIN_COLUMN_CHARS = 11  # holds a date
_TEXT_COLUMN_CHARS = 20  # holds a time, and most names


@dataclass(frozen=True)
class LayerStream:
    name: str
    geometry_type: str | None
    batches: Iterator[pa.Table]


def _encode_nested_columns(table: pa.Table) -> pa.Table:
    """Replace list and map columns with JSON text."""
    for index, field in enumerate(table.schema):
        if pa.types.is_nested(field.type):
            values = table[index].to_pylist(maps_as_pydicts="strict")
            json_values = [None if value is None else orjson.dumps(value).decode() for value in values]
            table = table.set_column(index, field.name, pa.array(json_values, pa.string()))
    return table


def _escape_formulas(table: pa.Table) -> pa.Table:
    """Prefix an apostrophe to strings that a spreadsheet would evaluate, so that it reads them as text."""
    for index, field in enumerate(table.schema):
        if pa.types.is_string(field.type):
            escaped = pc.replace_substring_regex(table[index], _FORMULA_PREFIX_PATTERN, r"'\1")
            table = table.set_column(index, field.name, escaped)
    return table


def _convert_to_csv_columns(batch: pa.Table, has_geometry: bool) -> pa.Table:
    attributes = batch.drop_columns("geometry") if has_geometry else batch
    attributes = _escape_formulas(_encode_nested_columns(attributes))
    if not has_geometry:
        return attributes
    wkt = shapely.to_wkt(shapely.from_wkb(batch["geometry"].to_numpy()), rounding_precision=_WKT_DECIMALS)
    return attributes.append_column(_WKT_COLUMN, pa.array(wkt, pa.string()))


def _write_csv(path: Path, layer: LayerStream) -> None:
    with path.open("wb") as sink:
        for index, batch in enumerate(layer.batches):
            rows = _convert_to_csv_columns(batch, has_geometry=layer.geometry_type is not None)
            is_first = index == 0
            if is_first or len(rows):  # without a header, pyarrow writes an empty batch as stray bytes
                pyarrow.csv.write_csv(rows.combine_chunks(), sink, pyarrow.csv.WriteOptions(include_header=is_first))


def _write_workbook(path: Path, layer: LayerStream) -> None:
    """Write one sheet, with times in UTC. Each string becomes a text cell, never a formula, link or number."""
    from xlsxwriter import Workbook, exceptions

    if layer.geometry_type:
        raise UserError(f"A workbook cannot hold the geometry of {layer.name}. Give --out a name that ends in .csv.")
    tables = map(_encode_nested_columns, layer.batches)
    schema = next(tables).schema
    try:
        with Workbook(path, {"constant_memory": True, "remove_timezone": True}) as workbook:
            sheet = workbook.add_worksheet(layer.name)
            sheet.add_write_handler(str, type(sheet).write_string)
            for index, field in enumerate(schema):
                is_time = pa.types.is_timestamp(field.type)
                number_format = _TIME_FORMAT if is_time else _DAY_FORMAT if pa.types.is_date(field.type) else "General"
                min_chars = _TEXT_COLUMN_CHARS if is_time or pa.types.is_string(field.type) else _MIN_COLUMN_CHARS
                width_chars = max(len(field.name) + 2, min_chars)
                sheet.set_column(index, index, width_chars, workbook.add_format({"num_format": number_format}))
            sheet.write_row(0, 0, schema.names, workbook.add_format({"bold": True}))
            sheet.freeze_panes(1, 0)
            for row_index, row in enumerate((row for table in tables for row in table.to_pylist()), 1):
                if row_index >= _MAX_SHEET_ROWS:
                    raise UserError(f"A sheet holds {_MAX_SHEET_ROWS:,} rows. Add a filter, or write a .csv file.")
                sheet.write_row(row_index, 0, row.values())
    except exceptions.FileCreateError as error:  # wraps the OSError that the caller reports
        raise error.args[0] from error


def _build_geoparquet_metadata(geometry_type: str) -> dict[str, bytes]:
    geometry_types = [] if geometry_type == MIXED_GEOMETRY_TYPE else [geometry_type]
    column = {"encoding": "WKB", "geometry_types": geometry_types}  # the default CRS is WGS84, longitude first
    return {"geo": orjson.dumps({"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}})}


def _write_parquet(path: Path, layer: LayerStream) -> None:
    metadata = _build_geoparquet_metadata(layer.geometry_type) if layer.geometry_type else {}
    schema = next(layer.batches).schema.with_metadata(metadata)
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        for batch in layer.batches:
            writer.write_table(batch)


def _write_with_gdal(path: Path, layer: LayerStream) -> None:
    from pyogrio import write_arrow

    tables = map(_encode_nested_columns, layer.batches)
    schema = next(tables).schema
    reader = pa.RecordBatchReader.from_batches(schema, (batch for table in tables for batch in table.to_batches()))
    driver = "GPKG" if path.suffix.lower() == ".gpkg" else "GeoJSON"
    geometry_options = {}
    if layer.geometry_type:
        geometry_options = {"geometry_name": "geometry", "geometry_type": layer.geometry_type, "crs": "EPSG:4326"}
    layer_options = {"RFC7946": "YES"} if driver == "GeoJSON" else {}  # no `crs` member, and right-handed rings
    write_arrow(reader, path, layer.name, driver, layer_options=layer_options, **geometry_options)


WRITERS_BY_SUFFIX: dict[str, Callable[[Path, LayerStream], None]] = {
    ".csv": _write_csv,
    ".xlsx": _write_workbook,
    ".parquet": _write_parquet,
    ".geoparquet": _write_parquet,
    ".geojson": _write_with_gdal,
    ".gpkg": _write_with_gdal,
}
