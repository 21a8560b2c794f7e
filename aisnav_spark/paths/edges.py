"""Count the moves of tracks from node to node. The sums are integers, so their order does not affect them."""

import math
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa
from numba import njit

from aisnav_spark.config import Sails
from aisnav_spark.core.arrow import build_table, get_array
from aisnav_spark.core.ship_types import TYPE_NAMES
from aisnav_spark.geo import sphere
from aisnav_spark.lake.schemas import PATH_EDGES
from aisnav_spark.paths import water
from aisnav_spark.paths.cells import CLEARANCE_TO_CELL_SHIFT, DIRECTION_COUNT, SECTOR_DEG, make_cell_key, to_cell_shift
from aisnav_spark.paths.water import PIXEL_RAD, find_clearance_shift, find_leaf, wrap_offset
from aisnav_spark.paths.water_source import HEIGHT_PX, WIDTH_PX, to_pixels
from aisnav_spark.sails.points import MOVING
from aisnav_spark.sails.track import TrackBatch, iter_track_batches

_KEY_COLUMNS = ["node", "next_node", "type_index"]
_SUM_COLUMNS = ["passage_count", "fix_count", "x", "y", "course", "log_speed", "squared_log_speed"]
EDGE_SUM_SCHEMA = pa.schema(dict.fromkeys(_KEY_COLUMNS + _SUM_COLUMNS, pa.int64()))

_FIXED_POINT_SCALE = 4096
_MIN_MERGE_ROWS = 1_000_000
_MAX_STEP_OVER_LAND_M = 3000  # 7 minutes at 14 kn. A longer line between two fixes is no evidence of a waterway.
_MAX_STOP_DRIFT_M = 500  # the length of a lock
_MIN_SPEED_KN = 2  # a slower step includes a stop, which is no part of a path's duration
_MAX_TANGENT_ANGLE_DEG = 75  # a course that is further from a step's chord does not describe that step
_SAMPLES_PER_CELL = 2

# The columns of a visit: one track's consecutive samples in one cell. All but the first two are sums.
_CELL, _IS_LINKED, _SAMPLE_COUNT, _FIX_COUNT, _X, _Y, _EAST, _NORTH, _LOG_SPEED = range(9)


def sum_edges(fragments: pa.Table, types_by_vessel: Mapping[str, str | None], settings: Sails) -> Iterator[pa.Table]:
    """Yield rows of `EDGE_SUM_SCHEMA` for whole vessels' sorted `fragments`. Several tables may have one key."""
    for tracks in iter_track_batches(fragments, settings):
        types = [types_by_vessel.get(vessel_id) for vessel_id in tracks.vessel_ids]
        type_indexes = np.array([TYPE_NAMES.index(name) if name else len(TYPE_NAMES) for name in types])
        yield _sum_track_edges(tracks, type_indexes)


def merge_edge_sums(tables: Iterable[pa.Table]) -> pa.Table:
    """Add the rows that have one key. Memory is proportional to the result."""
    pending = [EDGE_SUM_SCHEMA.empty_table()]
    for table in tables:
        pending.append(table)
        if sum(map(len, pending)) > 2 * len(pending[0]) + _MIN_MERGE_ROWS:
            pending = [_add_by_key(pa.concat_tables(pending))]
    return _add_by_key(pa.concat_tables(pending))


def build_edge_table(sums: pa.Table) -> pa.Table:
    """Convert merged sums to rows of `path_edges`."""
    sums = sums.sort_by([(name, "ascending") for name in _KEY_COLUMNS])
    divisor = _FIXED_POINT_SCALE * get_array(sums, "passage_count")
    lon, lat = water.to_lonlat(np.column_stack([get_array(sums, "x"), get_array(sums, "y")]) / divisor[:, None])
    log_speed = get_array(sums, "log_speed") / divisor
    log_speed_variance = get_array(sums, "squared_log_speed") / divisor - log_speed**2
    columns = {
        **{name: sums[name] for name in ("node", "next_node", "passage_count", "fix_count")},
        "type": pa.array([*TYPE_NAMES, None]).take(sums["type_index"]),
        "lon": lon,
        "lat": lat,
        "course_deg": (get_array(sums, "course") / divisor).round(1) % 360,
        "speed_kn": np.exp(log_speed).round(2),
        "log_speed_std": np.sqrt(np.maximum(log_speed_variance, 0)).round(2),
    }
    return build_table(PATH_EDGES, columns)


def _add_by_key(sums: pa.Table) -> pa.Table:
    totals = sums.group_by(_KEY_COLUMNS, use_threads=False).aggregate([(name, "sum") for name in _SUM_COLUMNS])
    return totals.rename_columns({f"{name}_sum": name for name in _SUM_COLUMNS}).select(EDGE_SUM_SCHEMA.names)


def _select_steps(tracks: TrackBatch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the indexes of the first and last point of each step to count, and its length. A stop is one step."""
    is_moving = tracks.state == MOVING
    has_moving_end = is_moving[:-1] | is_moving[1:]
    is_kept = np.append(has_moving_end, False) | np.append(False, has_moving_end)
    indexes = np.flatnonzero(is_kept)
    starts = indexes[:-1]
    ends = indexes[1:]
    length_m = sphere.compute_distance_m(tracks.xyz[starts], tracks.xyz[ends])
    is_observed = has_moving_end[starts] & ~tracks.is_hole[starts] & ~tracks.is_jump[starts]
    is_same_track = tracks.find_track_indexes(starts) == tracks.find_track_indexes(ends)
    is_counted = is_same_track & (is_observed | (length_m < _MAX_STOP_DRIFT_M)) & (length_m > 0)
    return starts[is_counted], ends[is_counted], length_m[is_counted]


def _sum_track_edges(tracks: TrackBatch, type_indexes: np.ndarray) -> pa.Table:
    starts, ends, length_m = _select_steps(tracks)
    points = tracks.points
    duration_s = np.maximum(points["time_us"][ends] - points["time_us"][starts], 1) / 1e6
    log_speed = np.log(np.maximum(length_m / duration_s / sphere.KNOT_M_S, _MIN_SPEED_KN))
    course_rad = np.radians(np.where(tracks.state == MOVING, points["course_deg"], np.nan), dtype=float)
    pixels = to_pixels(points["lon"], points["lat"])
    visits, visit_starts = _trace_visits(water.load_quadtree(), pixels, course_rad, starts, ends, length_m, log_speed)

    course_deg = np.degrees(np.arctan2(visits[:, _EAST], visits[:, _NORTH]))
    course_deg = (course_deg + SECTOR_DEG / 2) % 360 - SECTOR_DEG / 2  # continuous within each sector
    directions = np.clip(np.rint(course_deg / SECTOR_DEG), 0, DIRECTION_COUNT - 1)
    nodes = (visits[:, _CELL] + directions).astype(np.int64)
    has_next = np.roll(visits[:, _IS_LINKED] > 0, -1)
    mean_log_speed = visits[:, _LOG_SPEED] / visits[:, _SAMPLE_COUNT]
    means = {
        "x": visits[:, _X] / visits[:, _SAMPLE_COUNT],
        "y": visits[:, _Y] / visits[:, _SAMPLE_COUNT],
        "course": course_deg,
        "log_speed": mean_log_speed,
        "squared_log_speed": mean_log_speed**2,
    }
    columns = {
        "node": nodes,
        "next_node": np.where(has_next, np.roll(nodes, -1), nodes),
        "type_index": type_indexes[tracks.find_track_indexes(visit_starts)],
        "passage_count": np.ones(len(nodes), np.int64),
        "fix_count": (visits[:, _FIX_COUNT] > 0).astype(np.int64),
        **{name: np.rint(_FIXED_POINT_SCALE * values).astype(np.int64) for name, values in means.items()},
    }
    return pa.table(columns, schema=EDGE_SUM_SCHEMA)


@njit(cache=True)
def _compute_tangent(chord: complex, course_rad: float, x_scale: float) -> complex:
    """Return a step's derivative in pixels, as x + iy, at an end with `course_rad`. That may be NaN."""
    ground_chord = complex(chord.real * x_scale, chord.imag)
    tangent = abs(ground_chord) * complex(math.sin(course_rad), math.cos(course_rad))
    alignment = (tangent * ground_chord.conjugate()).real
    if alignment > math.cos(math.radians(_MAX_TANGENT_ANGLE_DEG)) * abs(ground_chord) ** 2:
        return complex(tangent.real / x_scale, tangent.imag)
    return chord


@njit(cache=True)
def _trace_visits(
    quadtree: np.ndarray,
    pixels: np.ndarray,
    course_rad: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    length_m: np.ndarray,
    log_speed: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Sample each step along the cubic curve that has its ends' courses, since a chord cuts the bends of a river.

    Returns:
        The visits, and for each the index of a point of its track.
    """
    visits = np.zeros((1024, _LOG_SPEED + 1))
    visit_starts = np.zeros(1024, np.int64)
    visit = -1
    is_linked = False
    shift = square_shift = 0
    square_x = square_y = -1  # throughout this square of the quadtree, cells have `shift`
    for step in range(len(starts)):
        start, end = starts[step], ends[step]
        is_linked = is_linked and start == ends[step - 1]
        is_last = step == len(starts) - 1 or starts[step + 1] != end
        origin = complex(pixels[start, 0], pixels[start, 1])
        chord = complex(wrap_offset(pixels[end, 0] - origin.real), pixels[end, 1] - origin.imag)
        x_scale = max(math.sin(origin.imag * PIXEL_RAD), 1e-3)
        start_bend = _compute_tangent(chord, course_rad[start], x_scale) - chord
        end_bend = _compute_tangent(chord, course_rad[end], x_scale) - chord
        share = 0.0
        while share < 1 or (is_last and share == 1):
            rest = 1 - share
            point = origin + share * (chord + rest * (rest * start_bend - share * end_bend))
            tangent = chord + rest * (1 - 3 * share) * start_bend - share * (2 - 3 * share) * end_bend
            point_x = point.real % WIDTH_PX
            x, y = int(point_x), min(max(int(point.imag), 0), HEIGHT_PX - 1)
            if x >> square_shift != square_x or y >> square_shift != square_y:
                shift = to_cell_shift(find_clearance_shift(quadtree, x, y))
                square_shift = CLEARANCE_TO_CELL_SHIFT + max(shift, 1)
                square_x, square_y = x >> square_shift, y >> square_shift
            is_fix = share == 0 or share == 1
            extent_px = max(abs(tangent.real), abs(tangent.imag), abs(chord) / 2, 1e-9)
            share = 2.0 if share == 1 else min(share + (1 << shift) / (_SAMPLES_PER_CELL * extent_px), 1.0)
            if length_m[step] > _MAX_STEP_OVER_LAND_M and not (shift or find_leaf(quadtree, x, y)[1]):
                is_linked = False
                continue
            cell = make_cell_key(x, y, shift)
            if not is_linked or cell != visits[visit, _CELL]:
                visit += 1
                if visit == len(visits):
                    visits = np.concatenate((visits, np.zeros(visits.shape)))
                    visit_starts = np.concatenate((visit_starts, visit_starts))
                visit_starts[visit] = start
                visits[visit, _CELL] = cell
                visits[visit, _IS_LINKED] = is_linked
            is_linked = True
            visits[visit, _SAMPLE_COUNT] += 1
            visits[visit, _FIX_COUNT] += is_fix
            visits[visit, _X] += point_x
            visits[visit, _Y] += point.imag
            visits[visit, _EAST] += tangent.real * x_scale
            visits[visit, _NORTH] += tangent.imag
            visits[visit, _LOG_SPEED] += log_speed[step]
    return visits[: visit + 1], visit_starts[: visit + 1]
