"""The reader of `ports.file`: points in CSV, or points and polygons in GeoJSON or another GIS format."""

import json
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import shapely

from aisnav_spark.core.ids import hash_content
from aisnav_spark.geo import sphere
from aisnav_spark.ingest.feature_file import Feature, check_feature_file, read_features
from aisnav_spark.ingest.formats.delimited import DELIMITERS, split_line
from aisnav_spark.ingest.inference.cells import parse_numbers
from aisnav_spark.ingest.inference.column_names import identify_column
from aisnav_spark.ingest.limits import MAX_TITLE_LINES
from aisnav_spark.ports.port import PORT_KINDS, Port

_GIS_SUFFIXES = (".gpkg", ".shp", ".zip", ".gdb", ".fgb", ".kml", ".kmz", ".gml", ".tab", ".parquet", ".geoparquet")
_DEFAULT_RADIUS_M = {"berth": 500.0, "anchorage": 3000.0, "gate": 3000.0}
_MIN_RADIUS_M = 10  # less is within GPS noise, and is probably in kilometres or has a thousands separator ("2,500")


class _CsvHeader(NamedTuple):
    line_number: int  # from 1
    delimiter: str
    columns: list[str]
    lon_column: str
    lat_column: str


def read_ports(path: Path) -> list[Port]:
    """Read and validate a ports file. Any fault raises `UserError`, with the line or feature where there is one."""
    with check_feature_file(path, "ports.file", "Give UTF-8 CSV with name, lon and lat, or a GIS file."):
        ports = [_build_port(feature) for feature in _read_port_features(path)]
        if not ports:
            raise ValueError("it contains no port")
        ((port_id, count),) = Counter(port.port_id for port in ports).most_common(1)
        if count > 1:
            raise ValueError(f"{count} ports have the ID {port_id}, or the same name and position")
    return ports


def _read_port_features(path: Path) -> list[Feature]:
    """GDAL reads neither a spreadsheet's CSV nor, as a property, the numeric `id` of a GeoJSON feature."""
    if path.suffix.lower() in _GIS_SUFFIXES:
        return read_features(path)
    text = path.read_text(encoding="utf-8-sig")
    is_geojson = text.lstrip().startswith("{")
    return _parse_geojson(json.loads(text)) if is_geojson else _parse_csv(text.splitlines())


def _parse_geojson(document: dict[str, Any]) -> list[Feature]:
    features = document.get("features", [document])
    if not isinstance(features, list) or not all(map(_has_geometry, features)):
        raise ValueError("it is not a collection of features that each have a geometry")
    port_features = []
    for feature_number, feature in enumerate(features, 1):
        geometry = shapely.from_geojson(json.dumps(feature["geometry"]))
        properties = {"id": feature.get("id")} | dict(feature.get("properties") or {})
        port_features.append(Feature.from_values(geometry, properties, f"feature {feature_number}"))
    return port_features


def _has_geometry(feature: object) -> bool:
    return isinstance(feature, dict) and bool(feature.get("geometry"))


def _parse_csv(lines: list[str]) -> list[Feature]:
    header = _find_csv_header(lines)
    features = []
    for line_number, line in enumerate(lines[header.line_number :], header.line_number + 1):
        record_label = f"line {line_number}"
        cells = split_line(line, header.delimiter)
        if "".join(cells[len(header.columns) :]).strip():
            raise ValueError(f"{record_label} has more fields than the header")
        if "".join(cells).strip():
            properties = dict(zip(header.columns, cells, strict=False))
            lon = _parse_number(properties.get(header.lon_column, ""), "lon", record_label)
            lat = _parse_number(properties.get(header.lat_column, ""), "lat", record_label)
            features.append(Feature.from_values(shapely.Point(lon, lat), properties, record_label))
    return features


def _find_csv_header(lines: list[str]) -> _CsvHeader:
    """Return the first line that names a longitude and a latitude under any delimiter."""
    for line_number, line in enumerate(lines[:MAX_TITLE_LINES], 1):
        for delimiter in DELIMITERS:
            columns = split_line(line, delimiter)
            columns_by_field = {match.field: column for column in columns if (match := identify_column(column))}
            if "lon" in columns_by_field and "lat" in columns_by_field:
                return _CsvHeader(
                    line_number=line_number,
                    delimiter=delimiter,
                    columns=columns,
                    lon_column=columns_by_field["lon"],
                    lat_column=columns_by_field["lat"],
                )
    raise ValueError("it has no header that names a longitude and a latitude")


def _parse_number(text: str, field_name: str, record_label: str) -> float:
    value = float(parse_numbers(pa.array([text]))[0])
    if np.isnan(value):
        raise ValueError(f"{record_label} has {text!r} for {field_name}")
    return value


def _parse_radius_m(text: str, record_label: str) -> float:
    radius_m = _parse_number(text, "its radius", record_label)
    if radius_m < _MIN_RADIUS_M:
        raise ValueError(
            f"{record_label} has a radius under {_MIN_RADIUS_M} m; write metres, without a thousands separator"
        )
    return radius_m


def _build_port(feature: Feature) -> Port:
    get_property = feature.get_property
    name = get_property("name", "portname", "mainportname", "port")
    record_label = feature.format_label(name)
    if (geometry := feature.geometry) is None:
        raise ValueError(f"{record_label} has no geometry")
    kind = get_property("kind").lower() or "berth"
    if kind not in PORT_KINDS:
        raise ValueError(f"{record_label} has the kind {kind!r}, which is none of {', '.join(PORT_KINDS)}")
    coordinates = shapely.get_coordinates(geometry)
    if not len(coordinates) or not (np.abs(coordinates) <= (180, 90)).all():
        raise ValueError(f"{record_label} does not lie at a longitude and latitude in degrees")

    is_polygon = shapely.get_dimensions(geometry) == 2
    parts = shapely.get_parts(shapely.get_parts(geometry))  # a collection may hold multi-part geometries
    if (shapely.get_dimensions(parts) == 1).any() or (is_polygon and not shapely.make_valid(geometry).area):
        raise ValueError(f"{record_label} is a line; give a point, or a polygon around it")

    vertices = sphere.to_xyz(*coordinates.T)
    centre = sphere.to_xyz(*shapely.get_coordinates(geometry.representative_point())[0])
    port_id = get_property("portid", "id") or hash_content(name, *np.round(centre).tolist())
    radius_text = get_property("radiusm", "radius")
    if is_polygon:
        radius_m = float(sphere.compute_norm(vertices - centre).max())
    else:
        radius_m = _parse_radius_m(radius_text, record_label) if radius_text else _DEFAULT_RADIUS_M[kind]
    min_call_text = get_property("mincalls")
    has_harbour = kind != "gate"
    return Port(
        kind=kind,
        centre=centre,
        sites=centre[None] if is_polygon else vertices,
        site_radius_m=radius_m,
        area=shapely.make_valid(geometry).wkb if is_polygon else None,
        min_call_s=_parse_number(min_call_text, "min_call_s", record_label) if min_call_text else 0,
        port_id=port_id,
        name=name,
        harbour_name=(get_property("harbour", "harbourname", "harbor", "harborname") or None) if has_harbour else None,
        locode=(get_property("locode", "unlocode").replace(" ", "").upper() or None) if has_harbour else None,
    )
