"""Assemble the page's data. `assets/scripts/types.d.ts` describes the result."""

from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from aisnav_spark.anomalies.explanations import describe_place
from aisnav_spark.core.arrow import get_array, split_into_lists, to_list_array
from aisnav_spark.core.timestamps import SECOND_US, to_day_number
from aisnav_spark.geo import sphere
from aisnav_spark.lake.schemas import TOPICS
from aisnav_spark.queries.page import vessel_rows
from aisnav_spark.queries.page.counts import DailyCounter
from aisnav_spark.queries.page.density import read_density
from aisnav_spark.queries.page.features import FeatureReader
from aisnav_spark.queries.page.fragments import RecentFragments, read_recent_fragments
from aisnav_spark.queries.page.limits import PageLimits
from aisnav_spark.queries.stats_periods import read_periods
from aisnav_spark.queries.status import describe_status, get_status
from aisnav_spark.queries.vessel_names import read_vessels
from aisnav_spark.queries.vessel_types import TYPE_LABELS, VesselTypes, index_types
from aisnav_spark.queries.view import LakeView
from aisnav_spark.report.extent import MapExtent
from aisnav_spark.report.page.base_map import build_base_map
from aisnav_spark.report.page.projection import (
    build_path_column,
    project_points,
    project_positions,
    project_shapes,
)
from aisnav_spark.report.page.routes import convert_routes
from aisnav_spark.report.page.tracks import TrackPoints
from aisnav_spark.report.pattern_arrows import build_pattern_arrows
from aisnav_spark.report.tables import decode_geometries

_VESSEL_COLUMNS = ["vessel_id", "name", "type", "length_m", "call_sign", "imo"]
_TOPIC_COLUMNS = ["topic", "description", "share", "speed_kn", "example_sail_ids", "hourly_shares"]
_COUNTED_TABLES = ("sails", "legs", "port_calls", "lane_passages", "zone_events")
_VESSEL_TABLES = ("sails", "legs", "outliers", "calls", "zone_events", "events")
# The tables that the page may hold a part of, by their names in the lake.
_PAGE_TABLES = {
    **{name: name for name in ("sails", "routes", "lanes", "ports", "zones", "zone_events")},
    "port_calls": "calls",
    "anomalies": "events",
}


def read_page_data(view: LakeView, limits: PageLimits) -> dict[str, Any]:
    vessels = _read_vessels(view)
    vessel_types = VesselTypes(vessels)
    data_days = _find_counted_days(view)
    features = FeatureReader(
        counter=DailyCounter(view=view, vessel_types=vessel_types, data_days=data_days), limits=limits
    )
    with ThreadPoolExecutor() as executor:
        density = executor.submit(read_density, view, vessel_types, limits.density_rows)
        recent = read_recent_fragments(view, limits.track_points)
        ports = features.read_ports()
        port_positions = np.column_stack([get_array(ports, "lon"), get_array(ports, "lat")])
        extent = _find_extent(view, recent.fragments, port_positions)
        track_data = executor.submit(_read_track_data, view, recent, extent, limits)
        base_map = executor.submit(build_base_map, extent, port_positions)

        routes = features.read_routes()
        route_data = executor.submit(_read_route_data, view, routes, extent, limits)
        connections, connection_count = features.read_connections(ports)
        harbours, harbour_count = features.read_harbours()
        totals = {"vessels": len(vessels), "connections": connection_count, "harbours": harbour_count}
        data = {
            "bounds": project_points(extent.box.reshape(2, 2)).ravel().tolist(),
            "type_labels": TYPE_LABELS,
            "data_days": data_days,
            "daily_sails": features.count_sails(),
            "ports": project_positions(ports, extent),
            "connections": connections,
            "lanes": project_shapes(
                features.read_lanes(), ["centreline", "corridor_90"], extent, limits.shape_vertices
            ),
            "harbours": harbours,
            "zones": project_shapes(features.read_zones(), ["geometry"], extent, limits.shape_vertices),
            "patterns": _read_patterns(view, extent),
            "legs": vessel_rows.read_normal_legs(view, routes, recent.first_day, limits.timed_rows),
            "calls": vessel_rows.read_calls(view, limits.timed_rows),
            "zone_events": vessel_rows.read_zone_events(view, limits.timed_rows),
            "summary": _summarise_lake(view, totals),
        }
        data |= track_data.result() | route_data.result() | base_map.result() | {"density": density.result()}
    return data | {"vessels": _select_vessels(view, vessels, data, limits.vessels)}


def _read_vessels(view: LakeView) -> pa.Table:
    conditions = view.get_conditions("vessels")
    if view.start_time or view.end_time:
        conditions.append(("vessel_id", "in", pa.array(list(view.count_values("fragments", "vessel_id")), pa.string())))
    return read_vessels(view.lake, _VESSEL_COLUMNS, conditions)


def _find_counted_days(view: LakeView) -> np.ndarray:
    """Return the days with data that every stage with counts in the page has processed."""
    table_names = ["positions", *(name for name in _COUNTED_TABLES if name in view.lake.versions)]
    return reduce(np.intersect1d, (read_periods(view, name, period_name=None).data_days for name in table_names))


def _find_extent(view: LakeView, fragments: pa.Table, port_positions: np.ndarray) -> MapExtent:
    """Return the area of the tracks. Without a filter it includes the ports, since tracks may be left out."""
    points = [
        np.column_stack([get_array(fragments, f"{end}_lon"), get_array(fragments, f"{end}_lat")])
        for end in ("start", "end")
    ]
    if not view.filter_description or not len(fragments):
        points.append(port_positions)
    return MapExtent.from_points(np.vstack(points))


def _read_patterns(view: LakeView, extent: MapExtent) -> pa.Table:
    topics = view.lake.collect_table("topics", [name for name in TOPICS.names if name in _TOPIC_COLUMNS]).sort_by(
        "topic"
    )
    arrows = build_pattern_arrows(view.lake.collect_table("patterns"), extent)
    motions = to_list_array(np.concatenate([np.empty((0, 4)), *arrows])[:, 2:])
    topics = topics.append_column("arrow_positions", build_path_column([rows[:, :2] for rows in arrows]))
    return topics.append_column("arrow_motions", split_into_lists(motions, list(map(len, arrows))))


def _read_route_data(view: LakeView, routes: pa.Table, extent: MapExtent, limits: PageLimits) -> dict[str, pa.Table]:
    outliers = vessel_rows.read_outliers(view, routes, limits.outliers)
    routes, outliers = convert_routes(routes, outliers, extent, limits.shape_vertices)
    return {"routes": routes, "outliers": outliers}


def _read_track_data(view: LakeView, recent: RecentFragments, extent: MapExtent, limits: PageLimits) -> dict[str, Any]:
    """Return the `sails`, `tracks` and `events`, which all need the points of `recent`."""
    tracks = TrackPoints.from_fragments(recent.fragments, extent, view.settings.sails)
    events = _read_events(view, tracks, extent, limits.events)
    return _read_sails_and_tracks(view, recent, tracks, limits) | {"events": events}


def _read_events(view: LakeView, tracks: TrackPoints, extent: MapExtent, max_count: int) -> pa.Table:
    """An event that is older than the page's tracks has only the `untimed_positions` that the lake stores for it."""
    events = vessel_rows.read_events(view, max_count)
    fix_columns = tracks.build_fix_columns(events)
    has_fixes = fix_columns["fix_times"].value_lengths().to_numpy() > 0
    geometries = decode_geometries(events, "geometry")
    geometries[has_fixes] = None
    paths = [extent.unwrap_points(shapely.get_coordinates(geometry)) for geometry in geometries]
    places = [describe_place(xyz) for xyz in sphere.to_xyz(get_array(events, "lon"), get_array(events, "lat"))]
    columns = fix_columns | {"untimed_positions": build_path_column(paths), "place": pa.array(places, pa.string())}
    for name, column in columns.items():
        events = events.append_column(name, column)
    return project_positions(events.drop_columns("geometry"), extent)


def _read_sails_and_tracks(
    view: LakeView, recent: RecentFragments, tracks: TrackPoints, limits: PageLimits
) -> dict[str, Any]:
    sails = vessel_rows.read_sails(view, recent.first_day, limits.sails)
    first_points, last_points = tracks.locate_sails(sails)
    has_points = last_points > 0
    first_points, last_points = first_points[has_points], last_points[has_points]
    vertices, tolerance_m = tracks.select_vertices(np.append(first_points, last_points), limits.track_vertices)
    sails = sails.filter(has_points)
    sails = pa.table(
        {name: sails[name] for name in ("sail_id", "vessel_id", "start_time", "end_time")}
        | {
            "distance_m": get_array(sails, "distance_m").round().astype(int),
            "first_vertex": np.searchsorted(vertices, first_points),
            "last_vertex": np.searchsorted(vertices, last_points),
        }
    )
    unit_m = max(int(tolerance_m / 2), 1)  # of the stored coordinates
    first_points_by_vessel = [ranges[0].start for ranges in tracks.ranges_by_vessel.values()]
    return {
        "sails": vessel_rows.add_sail_patterns(view, sails),
        "tracks": {
            "x": (tracks.xy[vertices, 0] + unit_m // 2) // unit_m,
            "y": (tracks.xy[vertices, 1] + unit_m // 2) // unit_m,
            "unit_m": unit_m,
            "times": tracks.points["time_us"][vertices] // SECOND_US,
            "line_starts": np.flatnonzero(tracks.follows_hole[vertices]),
            "vessel_ids": list(tracks.ranges_by_vessel),
            "vessel_starts": np.searchsorted(vertices, first_points_by_vessel),
            "tolerance_m": tolerance_m,
            "first_day": to_day_number(recent.first_day) if recent.first_day else None,
            "has_all_vessels": recent.has_all_vessels,
        },
    }


def _select_vessels(view: LakeView, vessels: pa.Table, data: dict[str, Any], max_count: int) -> pa.Table:
    """Return the vessels that other rows of `data` name, and then those with the most sails, in order of ID."""
    sail_counts = view.count_values("sails", "vessel_id")
    named_ids = set(data["tracks"]["vessel_ids"]).union(
        *(data[name]["vessel_id"].unique().to_pylist() for name in _VESSEL_TABLES)
    )
    vessels = vessels.sort_by("vessel_id")
    counts = np.array([sail_counts[vessel_id] for vessel_id in vessels["vessel_id"].to_pylist()], int)
    is_selected = pc.is_in(vessels["vessel_id"], pa.array(named_ids, pa.string())).to_numpy().copy()
    is_selected[np.lexsort((-counts, ~is_selected))[:max_count]] = True
    vessels = vessels.drop_columns("type").append_column("type", [index_types(vessels["type"])])
    return vessels.append_column("sail_count", [counts]).filter(is_selected)


def _summarise_lake(view: LakeView, known_totals: dict[str, int]) -> dict[str, Any]:
    """Return the lake's totals. They omit its location, since a report may be shared."""
    lake = view.lake
    status = get_status(lake, view.overrides)
    totals = {page_name: lake.count_rows(name, view.get_conditions(name)) for name, page_name in _PAGE_TABLES.items()}
    totals["outliers"] = lake.count_rows("legs", [*view.get_conditions("legs"), ("is_outlier", "==", True)])
    position_counts = lake.count_rows_by_day("positions")
    return {
        "input_row_counts": status["rows"],
        "reject_reason_counts": status["reject_reasons"],
        "drop_reason_counts": status["drop_reasons"],
        "table_sizes": status["tables"],
        "position_counts": [(to_day_number(day), count) for day, count in position_counts.items()],
        "status_lines": describe_status(status),
        "empty_table_notes": status["notes"],
        "totals": totals | known_totals,
        "loaded_days": read_periods(LakeView(lake, {}), "positions", period_name=None).data_days,
        "is_stale": bool(status["stale"]),
        "filter_description": view.filter_description,
    }
