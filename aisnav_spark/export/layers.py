"""Layers: tables as exported, with at most one geometry, with vessel and port names, and without internal columns."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from aisnav_spark.core.arrow import get_array, look_up_values
from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.geo import sphere
from aisnav_spark.geo.geometry import split_lines_at_antimeridian
from aisnav_spark.lake.schemas import LIVE_TABLES, TABLES
from aisnav_spark.ports.outlines import build_outline

type GeometryType = Literal["Point", "Polygon", "MultiLineString", "MultiPolygon", "Unknown"]  # "Unknown" is a mix

_BOOKKEEPING_COLUMNS = {"copies", "file_id", "day", "stamp", "read_with", "kept_by_day", "fragment_ids"}
_PATTERN_MODEL_COLUMNS = {"centre", "scale", "weights", "concentration"}
_PORT_MODEL_COLUMNS = {"sites", "site_radius_m", "area", "outline"}
_ROUTE_MODEL_COLUMNS = {"offset_quantiles_m", "fence_left_m", "fence_right_m", "end_zones_m", "remaining_s", "axis_deg"}
_LANE_MODEL_COLUMNS = {"left_90_m", "right_90_m", "fence_left_m", "fence_right_m"}
_WKB_COLUMNS = {"geometry", "centreline", "corridor", "corridor_50", "corridor_90"}
_INTERNAL_COLUMNS = (
    _BOOKKEEPING_COLUMNS | _PATTERN_MODEL_COLUMNS | _PORT_MODEL_COLUMNS | _ROUTE_MODEL_COLUMNS | _WKB_COLUMNS
)
_PORT_NAME_COLUMNS = {"origin_id": "origin", "destination_id": "destination", "port_id": "port"}  # by ID column
# The columns of a row's first and last time, in the tables whose layers have a `duration_s`.
_DURATION_COLUMNS = {
    **dict.fromkeys(("sails", "legs"), ("start_time", "end_time")),
    **dict.fromkeys(("visits", "port_calls"), ("arrival_time", "departure_time")),
}


@dataclass(frozen=True, kw_only=True)
class Layer:
    table: str
    geometry_type: GeometryType | None = None
    geometry_sources: tuple[str, ...] = ()  # the internal columns that it is built from; points use `lon` and `lat`

    @property
    def columns(self) -> list[str]:
        """The columns to read from `table`."""
        schema = (TABLES | LIVE_TABLES)[self.table]
        internal_columns = _LANE_MODEL_COLUMNS | _WKB_COLUMNS if self.table == "lanes" else _INTERNAL_COLUMNS
        return [name for name in schema.names if name not in internal_columns or name in self.geometry_sources]


@dataclass(frozen=True, kw_only=True)
class NameTables:
    vessels: pa.Table  # vessel_id, name, type, length_m
    ports: pa.Table  # port_id, name, harbour_id, harbour_name
    lanes: pa.Table  # lane_id, name
    topics: pa.Table  # topic, description


def _build_point_layers(*tables: str) -> dict[str, Layer]:
    return {table: Layer(table=table, geometry_type="Point") for table in tables}


# The layers that `export all` writes.
GIS_LAYERS = {
    "sails": Layer(table="sails", geometry_type="MultiLineString", geometry_sources=("fragment_ids",)),
    "legs": Layer(table="legs", geometry_type="MultiLineString", geometry_sources=("geometry",)),
    "routes": Layer(table="routes", geometry_type="MultiLineString", geometry_sources=("centreline",)),
    "corridors": Layer(table="routes", geometry_type="MultiPolygon", geometry_sources=("corridor",)),
    "corridors_50": Layer(table="routes", geometry_type="MultiPolygon", geometry_sources=("corridor_50",)),
    "lanes": Layer(table="lanes", geometry_type="MultiLineString", geometry_sources=("centreline",)),
    "lane_corridors_90": Layer(table="lanes", geometry_type="MultiPolygon", geometry_sources=("corridor_90",)),
    "lane_corridors_50": Layer(table="lanes", geometry_type="MultiPolygon", geometry_sources=("corridor_50",)),
    **_build_point_layers("lane_passages"),
    "ports": Layer(table="ports", geometry_type="Point", geometry_sources=("area",)),
    **_build_point_layers("patterns", "anomalies"),
}
# Sums of the table `density`: by cell, and by day, vessel type and cell.
DENSITY_LAYERS = {name: Layer(table="density", geometry_type="Polygon") for name in ("density", "daily_density")}
_TABLES_WITHOUT_GEOMETRY = (
    "visits",
    "port_calls",
    "vessels",
    "vessel_history",
    "topics",
    "sail_topics",
    "files",
    "rejects",
)
LAYERS = {
    **GIS_LAYERS,
    **DENSITY_LAYERS,
    "port_outlines": Layer(
        table="ports", geometry_type="MultiPolygon", geometry_sources=("outline", "area", "sites", "site_radius_m")
    ),
    "zones": Layer(table="zones", geometry_type="Unknown", geometry_sources=("geometry",)),
    "zone_events": Layer(table="zone_events", geometry_type="Point"),
    **_build_point_layers("positions", "dropped", "codebook", "live_positions", "live_anomalies"),
    **{table: Layer(table=table) for table in (*_TABLES_WITHOUT_GEOMETRY, "live_vessels", "live_rejects")},
}


def look_up_port_names(rows: pa.Table, id_column: str, ports: pa.Table) -> pa.ChunkedArray:
    """Return the names of the ports in `id_column`, or of their harbours where a route joins whole harbours."""
    port_names = look_up_values(rows[id_column], ports, "port_id", "name")
    harbour_column = f"{_PORT_NAME_COLUMNS[id_column]}_harbour_id"
    if harbour_column not in rows.column_names:
        return port_names
    harbours = ports.filter(pc.field("harbour_id").is_valid())
    return pc.coalesce(look_up_values(rows[harbour_column], harbours, "harbour_id", "harbour_name"), port_names)


def _add_names(rows: pa.Table, layer: Layer, name_tables: NameTables) -> pa.Table:
    needs_vessel_names = "vessel_id" in rows.column_names and "name" not in rows.column_names
    if needs_vessel_names:
        for column in ("name", "type", "length_m"):
            values = look_up_values(rows["vessel_id"], name_tables.vessels, "vessel_id", column)
            rows = rows.append_column(f"vessel_{column}", values)
    for id_column, name_column in _PORT_NAME_COLUMNS.items():
        if id_column in rows.column_names and layer.table != "ports":
            rows = rows.append_column(name_column, look_up_port_names(rows, id_column, name_tables.ports))
    if layer.table == "lane_passages":
        rows = rows.append_column("lane_name", look_up_values(rows["lane_id"], name_tables.lanes, "lane_id", "name"))
    if layer.table == "patterns":
        descriptions = look_up_values(rows["topic"], name_tables.topics, "topic", "description")
        rows = rows.append_column("description", descriptions)
    return rows


def _add_duration(rows: pa.Table, layer: Layer) -> pa.Table:
    if layer.table not in _DURATION_COLUMNS:
        return rows
    start_us, end_us = (get_array(rows, name) for name in _DURATION_COLUMNS[layer.table])
    return rows.append_column("duration_s", pa.array((end_us - start_us) / SECOND_US))


def _convert_to_multipart(geometry: shapely.Geometry, geometry_type: GeometryType) -> shapely.Geometry:
    """Collect the parts of `geometry` that `geometry_type` can hold, since a GIS layer has a single type."""
    if geometry_type == "Unknown":
        return geometry
    parts = [part for part in shapely.get_parts(geometry) if f"Multi{part.geom_type}" == geometry_type]
    return shapely.MultiPolygon(parts) if geometry_type == "MultiPolygon" else shapely.MultiLineString(parts)


def _build_port_outlines(rows: pa.Table) -> np.ndarray:
    """Points of `ports.file` and ports that release 0.1.0 found have no stored outline, and get their circles."""
    outlines = []
    for row in rows.to_pylist():
        sites = np.array([sphere.to_xyz(site["lon"], site["lat"]) for site in row["sites"]])
        outlines.append(
            row["outline"] or row["area"] or build_outline(sites, row["site_radius_m"], row["site_radius_m"])
        )
    return shapely.from_wkb(np.array(outlines, object))


def add_names_and_geometry(
    rows: pa.Table, layer: Layer, name_tables: NameTables, geometries: np.ndarray | None = None
) -> pa.Table:
    """Convert stored rows to a layer's rows.

    Args:
        rows: The `layer.columns` of some rows of `layer.table`.
        layer: The layer to convert to.
        name_tables: The names of vessels, ports, lanes and patterns.
        geometries: One for each row, if `layer.geometry_sources` hold no WKB, as for sails.

    Returns:
        `rows` with name columns and, if the layer has a geometry type, a last column `geometry` of WKB.
    """
    rows = _add_names(_add_duration(rows, layer), layer, name_tables)
    if layer.geometry_type is None:
        return rows
    if layer.geometry_type == "Point":
        geometries = shapely.points(get_array(rows, "lon"), get_array(rows, "lat"))
        if "area" in layer.geometry_sources:  # a polygon of `ports.file` takes the place of its point
            areas = shapely.from_wkb(get_array(rows, "area"))
            geometries = np.where(shapely.is_missing(areas), geometries, areas)
    else:
        if layer.table == "ports":
            geometries = _build_port_outlines(rows)
        elif geometries is None:
            geometries = shapely.from_wkb(get_array(rows, layer.geometry_sources[0]))
        split_geometries = split_lines_at_antimeridian(geometries)
        geometries = np.array([_convert_to_multipart(split, layer.geometry_type) for split in split_geometries], object)
    rows = rows.drop_columns(list(layer.geometry_sources))
    return rows.append_column("geometry", pa.array(shapely.to_wkb(geometries), pa.binary()))
