"""Stream a layer from a lake to a file, without Spark."""

import warnings
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import PurePath

import numpy as np
import pyarrow as pa

from aisnav_spark.core.errors import IgnoredFilterWarning, UserError
from aisnav_spark.core.timestamps import to_midnight
from aisnav_spark.export.formats import MIXED_GEOMETRY_TYPE, WRITERS_BY_SUFFIX, LayerStream
from aisnav_spark.export.layers import DENSITY_LAYERS, GIS_LAYERS, LAYERS, NameTables, add_names_and_geometry
from aisnav_spark.export.output_file import open_atomic_output
from aisnav_spark.lake.backend import Condition
from aisnav_spark.lake.lake import Lake
from aisnav_spark.queries.vessel_names import read_vessels
from aisnav_spark.queries.view import LakeView
from aisnav_spark.sails.lines import build_sail_line

_ALL_LAYERS = "all"
_RASTER_SUFFIXES = (".tif", ".tiff")
_POSITIONS_PER_PERIOD = 10_000_000  # the points of one period's sails are in memory at once
_MAX_TIME = datetime(2200, 1, 1, tzinfo=UTC)  # ends the last period


def _plan_periods(lake: Lake) -> list[tuple[datetime, datetime]]:
    """Return the start and end of consecutive runs of days, each with about `_POSITIONS_PER_PERIOD` positions."""
    counts_by_day = lake.count_rows_by_day("positions")
    days = list(counts_by_day)
    preceding_counts = np.cumsum([0, *counts_by_day.values()])[:-1]
    _, first_day_indices = np.unique(preceding_counts // _POSITIONS_PER_PERIOD, return_index=True)
    start_times = [to_midnight(days[index]) for index in first_day_indices]
    return list(pairwise([*start_times, _MAX_TIME]))


def _iter_sail_batches(view: LakeView, name_tables: NameTables) -> Iterator[pa.Table]:
    """Yield an empty batch, and then one for each period, with the lines built from the sails' fragments."""
    no_rows: Condition = ("sail_id", "in", pa.array([], pa.string()))
    conditions_by_batch = [[no_rows]]
    for start, end in _plan_periods(view.lake):
        conditions_by_batch.append([("start_time", ">=", start), ("start_time", "<", end)])
    for conditions in conditions_by_batch:
        yield _read_sail_batch(view, conditions, name_tables)


def _read_sail_batch(view: LakeView, conditions: list[Condition], name_tables: NameTables) -> pa.Table:
    layer = LAYERS["sails"]
    sails = view.lake.collect_table("sails", layer.columns, [*view.get_conditions("sails"), *conditions])
    lines = [build_sail_line(points, view.settings.sails.max_gap_s) for points in view.read_sail_points(sails)]
    return add_names_and_geometry(sails, layer, name_tables, np.array(lines, object))


def iter_layer_batches(view: LakeView, layer_name: str) -> Iterator[pa.Table]:
    """Return a layer's rows in batches. The first is empty and gives the schema.

    This is not a generator, so that a wrong `layer_name` or a missing table raises before anything is written.
    """
    if layer_name not in LAYERS:
        raise UserError(f"There is no table {layer_name} to export. Choose one of: {', '.join(LAYERS)}.")
    lake = view.lake
    if message := view.explain_ignored_filter(layer_name, LAYERS[layer_name].table):
        warnings.warn(message, IgnoredFilterWarning, stacklevel=3)
    if layer_name in DENSITY_LAYERS:
        from aisnav_spark.queries.density import iter_cell_batches  # only density needs numba

        return iter_cell_batches(view, by_day_and_type=layer_name == "daily_density")
    layer = LAYERS[layer_name]
    lake.require_results(layer.table)
    name_tables = NameTables(
        vessels=read_vessels(lake, ["vessel_id", "name", "type", "length_m"]),
        ports=lake.collect_table("ports", ["port_id", "name", "harbour_id", "harbour_name"]),
        lanes=lake.collect_table("lanes", ["lane_id", "name"]),
        topics=lake.collect_table("topics", ["topic", "description"]),
    )
    if layer_name == "sails":
        return _iter_sail_batches(view, name_tables)
    batches = lake.scan_table(layer.table, layer.columns, view.get_conditions(layer.table))
    return (add_names_and_geometry(batch, layer, name_tables) for batch in batches)


def _resolve_layer_names(lake: Lake, layer_name: str) -> list[str]:
    if layer_name != _ALL_LAYERS:
        return [layer_name]
    existing_names = [name for name, layer in GIS_LAYERS.items() if layer.table in lake.versions]
    return existing_names or ["sails"]  # a request for the missing `sails` raises an error that names the remedy


def _find_geometry_type(lake: Lake, layer_name: str) -> str | None:
    has_polygons = layer_name == "ports" and lake.count_rows("ports", [("area", "!=", None)]) > 0
    return MIXED_GEOMETRY_TYPE if has_polygons else LAYERS[layer_name].geometry_type


def _export_raster(view: LakeView, layer_name: str, output_location: str) -> int:
    """Write density as a GeoTIFF, and return the number of cells with traffic."""
    from aisnav_spark.export.raster import write_density_raster
    from aisnav_spark.queries.density import read_density_grid, sum_density

    if layer_name != "density":
        raise UserError(f"Only density is a raster. Export {layer_name} as one of: {', '.join(WRITERS_BY_SUFFIX)}.")
    grid = read_density_grid(view.lake)
    cells = sum_density(view)
    if not len(cells):
        scope = f"matches the filter ({view.filter_description})" if view.filter_description else "is in the lake"
        raise UserError(f"No traffic {scope}, so a raster would have no cells.")
    with open_atomic_output(output_location) as path:
        write_density_raster(path, cells, grid)
    return len(cells)


def export_layer(view: LakeView, layer_name: str, output_location: str) -> int:
    """Write a layer, or `all`, in the format that the suffix of `output_location` names. Return the row count."""
    suffix = PurePath(output_location).suffix.lower()
    if suffix in _RASTER_SUFFIXES:
        return _export_raster(view, layer_name, output_location)
    if suffix not in WRITERS_BY_SUFFIX:
        suffixes = ", ".join(WRITERS_BY_SUFFIX)
        raise UserError(f"Cannot infer a format from the name {output_location}. End it in one of: {suffixes}.")
    if layer_name == _ALL_LAYERS and suffix != ".gpkg":
        raise UserError("Only a GeoPackage holds all the layers. Give --out a name that ends in .gpkg.")
    row_count = 0

    def count_rows(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
        nonlocal row_count
        for batch in batches:
            row_count += len(batch)
            yield batch

    batches_by_layer = {name: iter_layer_batches(view, name) for name in _resolve_layer_names(view.lake, layer_name)}
    with open_atomic_output(output_location) as path:
        for name, batches in batches_by_layer.items():
            stream = LayerStream(
                name=name, geometry_type=_find_geometry_type(view.lake, name), batches=count_rows(batches)
            )
            WRITERS_BY_SUFFIX[suffix](path, stream)
    return row_count
