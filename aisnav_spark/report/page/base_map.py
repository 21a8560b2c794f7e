"""The offline base map: patches of coast, each finer than those that it lies on, and the names of places."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.core.arrow import get_array
from aisnav_spark.geo import gazetteer, sphere
from aisnav_spark.geo.coastline import Box
from aisnav_spark.report.extent import MAX_LATITUDE_DEG, MapExtent, load_shore_rings
from aisnav_spark.report.page.projection import WORLD_WIDTH_M, build_path_column, project_points, project_positions

_MIN_PATCH_SIZE_DEG = 1.0
_PATCH_GROWTH = 5  # of the size, from one patch around the traffic to the next
_MAX_NESTED_SIZE_DEG = 150
_MAIN_PATCH_GROWTH = 1.6  # over the traffic's extent
_PATCH_DIVISOR = 3000  # a patch's resolution is its size over this
_MAIN_PATCH_DIVISOR = 12_000
_SOURCE_RESOLUTION_DEG = 0.0005
_PATCH_VERTICES = 40_000
_MAIN_PATCH_VERTICES = 120_000
_MAX_HARBOUR_PATCHES = 24  # of `_MIN_PATCH_SIZE_DEG`, where the main patch is coarser than the source
_HARBOUR_PATCH_VERTICES = 12_000

_PLACES_PER_PATCH = 600
_PLACES_PER_HARBOUR_PATCH = 60
# A seaport ranks as a town of at least this population.
_SEAPORT_POPULATIONS = {"Large": 3e6, "Medium": 3e5, "Small": 3e4, "Very Small": 5e3}


def build_base_map(extent: MapExtent, port_positions: np.ndarray) -> dict[str, Any]:
    """Return `patches`, the coarsest first, and `places`. `port_positions` are those of the busiest ports first."""
    west, south, east, north = extent.box.tolist()
    centre = ((west + east) / 2, (south + north) / 2)
    main_size_deg = max(_MAIN_PATCH_GROWTH * max(east - west, north - south), _MIN_PATCH_SIZE_DEG)
    world = (extent.middle - 180, -MAX_LATITUDE_DEG, extent.middle + 180, MAX_LATITUDE_DEG)
    plans = [(_build_box(centre, main_size_deg, world), _MAIN_PATCH_DIVISOR, _MAIN_PATCH_VERTICES)]
    size_deg = main_size_deg
    while (size_deg := size_deg * _PATCH_GROWTH) < _MAX_NESTED_SIZE_DEG:
        plans.insert(0, (_build_box(centre, size_deg, world), _PATCH_DIVISOR, _PATCH_VERTICES))
    if plans[0][0] != world:
        plans.insert(0, (world, _PATCH_DIVISOR, _PATCH_VERTICES))
    place_limits = [(box, _PLACES_PER_PATCH) for box, _, _ in plans]

    if main_size_deg / _MAIN_PATCH_DIVISOR > _SOURCE_RESOLUTION_DEG:
        corners = np.floor(extent.unwrap_points(port_positions) / _MIN_PATCH_SIZE_DEG) * _MIN_PATCH_SIZE_DEG
        for corner in list(dict.fromkeys(map(tuple, corners.tolist())))[:_MAX_HARBOUR_PATCHES]:
            box = _build_box(np.add(corner, _MIN_PATCH_SIZE_DEG / 2).tolist(), _MIN_PATCH_SIZE_DEG, world)
            plans.append((box, _MAIN_PATCH_DIVISOR, _HARBOUR_PATCH_VERTICES))
            place_limits.append((box, _PLACES_PER_HARBOUR_PATCH))
    return {"patches": [_build_patch(*plan) for plan in plans], "places": _select_places(extent, place_limits)}


def _build_box(centre: tuple[float, float], size_deg: float, world: Box) -> Box:
    corners = np.array([np.subtract(centre, size_deg / 2), np.add(centre, size_deg / 2)])
    west, south, east, north = np.clip(corners, world[:2], world[2:]).ravel().tolist()
    return west, south, east, north


def _build_patch(box: Box, divisor: int, max_vertices: int) -> dict[str, Any]:
    west, south, east, north = box
    resolution_deg = max(east - west, north - south) / divisor
    rings = load_shore_rings(box, resolution_deg=resolution_deg, max_vertices=max_vertices)
    return {
        "box": project_points(np.reshape(box, (2, 2))).ravel().tolist(),
        "rings": pa.table({"path": build_path_column(rings)}),
    }


def _select_places(extent: MapExtent, place_limits: list[tuple[Box, int]]) -> pa.Table:
    """Return the most important towns and seaports of each box.

    `isolation` is the distance on the map to a more important one, from which the page decides when to draw a label.
    """
    locations = gazetteer.load_locations().select(["name", "region", "lon", "lat", "population", "harbour_size"])
    size_indexes = pc.index_in(locations["harbour_size"], pa.array(_SEAPORT_POPULATIONS)).fill_null(-1).to_numpy()
    importance = get_array(locations, "population") + np.array([*_SEAPORT_POPULATIONS.values(), 0])[size_indexes]
    order = np.argsort(-importance, kind="stable")
    lon, lat = extent.unwrap_points(np.column_stack([get_array(locations, name)[order] for name in ("lon", "lat")])).T
    is_selected = np.zeros(len(order), bool)
    for (west, south, east, north), max_count in place_limits:
        is_selected[np.flatnonzero((lon > west) & (lon < east) & (lat > south) & (lat < north))[:max_count]] = True
    places = locations.take(order[is_selected]).select(["name", "region", "lon", "lat"])

    xy = project_points(np.column_stack([lon, lat])[is_selected]).astype(float)
    isolation = [sphere.compute_norm(xy[:index] - point).min(initial=WORLD_WIDTH_M) for index, point in enumerate(xy)]
    places = project_positions(places.append_column("isolation", [np.array(isolation, int)]), extent)
    _, first_rows = np.unique([f"{row['name']}|{row['region']}" for row in places.to_pylist()], return_index=True)
    return places.take(np.sort(first_rows))  # a seaport and its town have one name
