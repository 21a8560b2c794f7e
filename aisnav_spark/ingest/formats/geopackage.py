"""The layers of a GeoPackage as typed tables, with their points converted to longitude and latitude in WGS84."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyogrio
import pyproj
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from aisnav_spark.core.arrow import get_buffers
from aisnav_spark.ingest.inference.layout import Layout
from aisnav_spark.ingest.limits import InvalidFileError, check_decompressed_size
from aisnav_spark.ingest.sources.source import Source, report_damage
from aisnav_spark.ingest.tasks import BATCH_ROWS, infer_table_layout

_LON_COLUMN = "geometry.lon"
_LAT_COLUMN = "geometry.lat"
_WKB_POINT = np.dtype([("header", "S5"), ("x", "<f8"), ("y", "<f8")])
_WKB_POINT_HEADER = b"\x01\x01"  # little-endian and type 1; NumPy omits the final zero bytes


def list_layers(path: Path) -> list[str]:
    with _report_gdal_errors():
        return [name for name, _ in pyogrio.list_layers(path)]


def infer_layer_layout(path: Path, layer: str, source: Source) -> Layout:
    """The geometry outranks attributes such as `lon` or `x`, whose coordinate system is unknown."""
    with _report_gdal_errors():
        info = pyogrio.read_info(path, layer=layer)
    geometry_type = info["geometry_type"] or ""
    if "Point" not in geometry_type and geometry_type != "Unknown":
        return infer_table_layout(list(info["fields"]), source)
    layout = infer_table_layout([*info["fields"], _LON_COLUMN, _LAT_COLUMN], source)
    point_columns = {"lon": layout.header.index(_LON_COLUMN), "lat": layout.header.index(_LAT_COLUMN)}
    return replace(
        layout, columns=layout.columns | point_columns, unit_factors=layout.unit_factors | {"lon": 1.0, "lat": 1.0}
    )


def read_layer(path: Path, layer: str, layout: Layout, stored_bytes: int) -> Iterator[pa.Table]:
    """Yield batches with a column for each field of `layout`, and the 1-based row number in `line`."""
    names_by_field = {field: layout.header[index] for field, index in layout.columns.items()}
    options: dict[str, Any] = {
        "columns": sorted(set(names_by_field.values()) - {_LON_COLUMN, _LAT_COLUMN}),
        "read_geometry": _LON_COLUMN in layout.header,
        "datetime_as_string": True,  # keeps a time that names no zone apart from one in UTC
    }
    row_count = 0
    decoded_bytes = 0
    with (
        _report_gdal_errors(),
        pyogrio.open_arrow(path, layer=layer, batch_size=BATCH_ROWS, use_pyarrow=True, **options) as (info, batches),
    ):
        transformer = _make_transformer(info["crs"])
        for batch in batches:
            decoded_bytes += batch.nbytes  # a layer may be an SQL view of any size
            check_decompressed_size(decoded_bytes, stored_bytes)
            columns = dict(zip(batch.column_names, batch.columns, strict=True))
            if options["read_geometry"]:
                x, y = _decode_points(columns[info["geometry_name"] or "wkb_geometry"])
                columns[_LON_COLUMN], columns[_LAT_COLUMN] = transformer.transform(x, y) if transformer else (x, y)
            fields = {field: columns[name] for field, name in names_by_field.items()}
            yield pa.table(fields | {"line": row_count + 1 + np.arange(len(batch))})
            row_count += len(batch)


def _report_gdal_errors() -> AbstractContextManager[None]:
    return report_damage(DataSourceError, DataLayerError, UnicodeError)


def _make_transformer(crs: str | None) -> pyproj.Transformer | None:
    """Return None for an undefined system, whose coordinates are valid only if they are in the range of degrees."""
    try:
        if crs is None or pyproj.CRS(crs).name.startswith("Undefined"):
            return None
        return pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise InvalidFileError(f"its coordinate system cannot be converted ({error}). Export it in WGS84") from error


def _decode_points(wkb: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the coordinates, which are NaN unless a geometry is one point. Plain points bypass GEOS, for speed."""
    if isinstance(wkb, pa.ExtensionArray):
        wkb = wkb.storage
    data, offsets = get_buffers(wkb)
    if not wkb.null_count and (np.diff(offsets) == _WKB_POINT.itemsize).all():
        records = data.view(_WKB_POINT)
        if (records["header"] == _WKB_POINT_HEADER).all():
            return records["x"].copy(), records["y"].copy()
    geometries = shapely.from_wkb(wkb.to_numpy(zero_copy_only=False), on_invalid="ignore")
    points = shapely.get_geometry(geometries, 0)
    points[(shapely.get_num_geometries(geometries) != 1) | shapely.is_empty(points)] = None
    return shapely.get_x(points), shapely.get_y(points)
