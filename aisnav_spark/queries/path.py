"""The path between two points or ports, without Spark."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from aisnav_spark.core.errors import UserError
from aisnav_spark.core.ship_types import TYPE_NAMES, classify_ship_type
from aisnav_spark.export.formats import WRITERS_BY_SUFFIX, LayerStream
from aisnav_spark.export.output_file import open_atomic_output
from aisnav_spark.geo import sphere
from aisnav_spark.geo.geometry import split_lines_at_antimeridian
from aisnav_spark.lake.lake import Lake, open_backend
from aisnav_spark.lake.table_log import LOG_DIRECTORY
from aisnav_spark.lanes.matching import INDEX_COLUMNS, LaneIndex
from aisnav_spark.paths.endpoints import PORT_COLUMNS, Endpoint, EndpointIndex, format_position
from aisnav_spark.paths.finder import DEFAULT_TYPES, MAX_SNAP_M, Path, PathFinder
from aisnav_spark.paths.lane_share import measure_share_on_lanes

NO_PATH_MESSAGE = (
    f"There is no path: an endpoint is over {MAX_SNAP_M / 1000:.0f} km from the water and from all traffic, "
    "or neither connects the two."
)

_COORDINATE_DECIMALS = 6  # 0.1 m
_CACHED_FINDER_COUNT = 3
_NAUTICAL_MILE_M = 3600 * sphere.KNOT_M_S


class _LakeSnapshot:
    """A cache key that equals another if both are the same run of one lake.

    It lists the log of `runs`, since opening the lake takes as long as finding a path.
    """

    def __init__(self, location: str | PurePath) -> None:
        backend = open_backend(str(location))
        backend.list_names()  # raises `UserError` if the location is not accessible
        self._location = backend.location
        self._key = (backend.location, frozenset(backend.store.list_files(f"runs/{LOG_DIRECTORY}").values()))

    @cached_property
    def lake(self) -> Lake:
        return Lake(self._location)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _LakeSnapshot) and self._key == other._key


@lru_cache(1)
def _load_indexes(snapshot: _LakeSnapshot) -> tuple[EndpointIndex, LaneIndex]:
    lake = snapshot.lake
    lake.require_results("lanes", "path_edges")
    ports = lake.collect_table("ports", PORT_COLUMNS)
    return EndpointIndex(ports), LaneIndex(lake.collect_table("lanes", INDEX_COLUMNS))


@lru_cache(_CACHED_FINDER_COUNT)
def _load_finder(snapshot: _LakeSnapshot, vessel_types: tuple[str | None, ...]) -> PathFinder:
    return PathFinder(snapshot.lake.collect_table("path_edges"), vessel_types)


def _parse_vessel_type(vessel_type: str | int) -> str:
    text = str(vessel_type).strip().lower()
    name = classify_ship_type(text) if text.isdecimal() else text
    if name not in TYPE_NAMES:
        raise UserError(
            f"There is no vessel type {vessel_type!r}. Give an AIS code, or one of {', '.join(TYPE_NAMES)}."
        )
    return name


def find_path(
    lake_location: str | PurePath, origin: Endpoint, destination: Endpoint, vessel_type: str | int | None = None
) -> dict[str, Any] | None:
    """Return what `aisnav path --json` prints. The lake's tables stay in memory until it has a newer run."""
    vessel_types = DEFAULT_TYPES if vessel_type is None else (_parse_vessel_type(vessel_type),)
    snapshot = _LakeSnapshot(lake_location)
    endpoint_index, lane_index = _load_indexes(snapshot)
    endpoints = [endpoint_index.locate_endpoint(endpoint) for endpoint in (origin, destination)]
    path = _load_finder(snapshot, vessel_types).find_path(*endpoints)
    if path is None:
        return None
    return describe_path(path) | {"share_on_lanes": round(measure_share_on_lanes(path.xyz, lane_index), 3)}


def describe_path(path: Path) -> dict[str, Any]:
    return {
        "coordinates": np.column_stack(sphere.to_lonlat(path.xyz)).round(_COORDINATE_DECIMALS).tolist(),
        "length_m": round(path.length_m, 1),
        "duration_s": round(path.duration.median_s, 1),
        "duration_low_s": round(path.duration.low_s, 1),
        "duration_high_s": round(path.duration.high_s, 1),
    }


def _format_duration(duration_s: float) -> str:
    hours, minutes = divmod(round(duration_s / 60), 60)
    return f"{hours} h {minutes:02} min" if hours else f"{minutes} min"


def format_path(path: Mapping[str, Any]) -> str:
    interval = f"{_format_duration(path['duration_low_s'])} to {_format_duration(path['duration_high_s'])}"
    lines = [
        f"From      {format_position(path['coordinates'][0])}",
        f"To        {format_position(path['coordinates'][-1])}",
        f"Length    {path['length_m'] / 1000:,.1f} km ({path['length_m'] / _NAUTICAL_MILE_M:,.1f} nautical miles)",
        f"Duration  {_format_duration(path['duration_s'])} under way (80%: {interval})",
        f"On lanes  {path['share_on_lanes']:.0%}",
    ]
    return "\n".join(lines)


def write_path(path: Mapping[str, Any] | None, output_location: str) -> None:
    """Write the layer `path` in the format that the suffix names. It has no row if `path` is None."""
    write_layer = WRITERS_BY_SUFFIX.get(PurePath(output_location).suffix.lower())
    if write_layer is None:
        raise UserError(f"Cannot write a path to {output_location}. End it in .geojson, .gpkg, .parquet or .csv.")
    columns = ("length_m", "duration_s", "duration_low_s", "duration_high_s", "share_on_lanes")
    schema = pa.schema(dict.fromkeys(columns, pa.float64()) | {"geometry": pa.binary()})
    rows = []
    geometry_type = "LineString"
    if path:
        (line,) = split_lines_at_antimeridian(shapely.linestrings([path["coordinates"]]))
        rows.append({**path, "geometry": line.wkb})
        geometry_type = line.geom_type
    batches = iter([schema.empty_table(), pa.Table.from_pylist(rows, schema)])
    with open_atomic_output(output_location) as output_path:
        write_layer(output_path, LayerStream(name="path", geometry_type=geometry_type, batches=batches))
