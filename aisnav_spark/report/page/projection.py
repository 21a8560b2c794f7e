"""Positions and shapes in the page's coordinates: whole metres of Web Mercator, continuous across 180°."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from aisnav_spark.core.arrow import get_array, split_into_lists, to_list_array
from aisnav_spark.report.extent import MAX_LATITUDE_DEG, MapExtent
from aisnav_spark.report.tables import decode_geometries

MERCATOR_RADIUS_M = 6_378_137
WORLD_WIDTH_M = 2 * np.pi * MERCATOR_RADIUS_M


def project_points(points: np.ndarray) -> np.ndarray:
    """Convert rows of unwrapped longitude and latitude to rows of x and y."""
    lat = np.radians(np.clip(points[:, 1], -MAX_LATITUDE_DEG, MAX_LATITUDE_DEG))
    return np.rint(
        MERCATOR_RADIUS_M * np.column_stack([np.radians(points[:, 0]), np.log(np.tan(np.pi / 4 + lat / 2))])
    ).astype(int)


def build_path_column(paths: Sequence[np.ndarray]) -> pa.ListArray:
    """Return a list of [x, y] for each of `paths`, whose rows are unwrapped longitude and latitude."""
    coordinates = project_points(np.concatenate([np.empty((0, 2)), *paths]))
    return split_into_lists(to_list_array(coordinates), [len(path) for path in paths])


def project_shapes(table: pa.Table, wkb_columns: Sequence[str], extent: MapExtent, max_vertices: int) -> pa.Table:
    """Replace each of `wkb_columns` with lists of lines or rings, simplified to `max_vertices` for the column."""
    for name in wkb_columns:
        paths_by_row = extent.simplify_lines(decode_geometries(table, name), max_vertices)
        paths = build_path_column([path for paths in paths_by_row for path in paths])
        table = table.drop_columns(name).append_column(name, split_into_lists(paths, list(map(len, paths_by_row))))
    return table


def project_positions(table: pa.Table, extent: MapExtent, prefix: str = "") -> pa.Table:
    """Replace the columns `<prefix>lon` and `<prefix>lat` with `<prefix>position`."""
    names = [f"{prefix}lon", f"{prefix}lat"]
    points = extent.unwrap_points(np.column_stack([get_array(table, name) for name in names]))
    return table.drop_columns(names).append_column(f"{prefix}position", to_list_array(project_points(points)))
