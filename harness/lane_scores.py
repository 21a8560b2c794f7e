"""Lanes scored against tracks that they were not fitted on, against charted schemes, and against a simulation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.sparse.csgraph import shortest_path
from scipy.spatial import KDTree

from aisnav_spark.config import Sails
from aisnav_spark.geo import sphere
from aisnav_spark.routes.curves import compute_starboard_normals, resample_line
from aisnav_spark.routes.route import decode_line
from aisnav_spark.sails.points import MOVING
from aisnav_spark.sails.track import iter_track_batches, sort_fragments
from aisnav_spark.simulate.scoring import Truth, compute_distance_to_line_m

type LonLat = tuple[float, float]

_MIN_COSINE = np.cos(np.radians(30))
_MIN_SPEED_KN = 3
_MAX_WIDTH_TOLERANCES = 10
_MAX_SCORED_STEP_COUNT = 100_000
_MIN_WIDTH_STEP_COUNT = 30
_STATIONS_PER_RADIUS = 4

# Each passes these points in order, by the coordinates of the traffic of April 2009.
NEW_ENGLAND_CHAINS: dict[str, list[LonLat]] = {
    "Boston, inbound": [(-69.32, 41.33), (-69.96, 42.30), (-70.7, 42.375)],
    "Boston, outbound": [(-70.7, 42.325), (-70.04, 42.28), (-69.4, 41.33)],
    "Nantucket to Ambrose": [(-69.3, 40.58), (-70.6, 40.555), (-71.9, 40.52)],
    "Ambrose to Nantucket": [(-71.9, 40.39), (-70.6, 40.42), (-69.3, 40.445)],
    "Cape Cod Canal, eastbound": [(-70.66, 41.70), (-70.56, 41.774), (-70.49, 41.78)],
    "Cape Cod Canal, westbound": [(-70.49, 41.78), (-70.56, 41.774), (-70.66, 41.70)],
}


@dataclass(frozen=True, kw_only=True)
class Steps:
    """Steps between consecutive fixes under way."""

    start: np.ndarray
    end: np.ndarray

    @classmethod
    def from_fragments(cls, fragments: pa.Table) -> Steps:
        starts = []
        ends = []
        for tracks in iter_track_batches(sort_fragments(fragments), Sails()):
            is_fast = tracks.step_m > _MIN_SPEED_KN * sphere.KNOT_M_S * tracks.step_s
            indexes = np.flatnonzero((tracks.state[1:] == MOVING) & is_fast & ~tracks.is_hole & ~tracks.is_jump)
            starts.append(tracks.xyz[indexes])
            ends.append(tracks.xyz[indexes + 1])
        return cls(start=np.concatenate(starts), end=np.concatenate(ends))


@dataclass(frozen=True, kw_only=True)
class LaneScores:
    covered_share: float
    length_km: float
    width_ratio: float  # the median over the lanes of `width_90_m` over the scored steps' width
    width_error: float  # the median of that ratio's distance from 1


def _find_offsets(
    line: np.ndarray, tree: KDTree, direction: np.ndarray, radius_m: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the points of `tree` within `radius_m` and 30° of `line`, and their offsets to starboard."""
    length_m = sphere.accumulate_distance_m(line)[-1]
    stations = resample_line(line, int(_STATIONS_PER_RADIUS * length_m / radius_m) + 3)
    pairs = KDTree(stations).sparse_distance_matrix(tree, radius_m, output_type="ndarray")
    tangents = sphere.to_unit_vector(np.gradient(stations, axis=0))
    pairs = pairs[(tangents[pairs["i"]] * direction[pairs["j"]]).sum(axis=1) >= _MIN_COSINE]
    pairs = pairs[np.argsort(pairs["v"])]
    points, nearest = np.unique(pairs["j"], return_index=True)
    station = pairs["i"][nearest]
    return points, ((tree.data[points] - stations[station]) * compute_starboard_normals(stations)[station]).sum(axis=1)


def score_lanes(lanes: pa.Table, steps: Steps, tolerance_m: float) -> LaneScores:
    """A fix is covered within `tolerance_m`, or half a lane's width if that is more, of a centreline on its course.

    The scored width is the central 90% of the offsets of the fixes within one `width_90_m` of the centreline.
    """
    stride = len(steps.start) // _MAX_SCORED_STEP_COUNT + 1
    tree = KDTree(steps.start[::stride])
    direction = sphere.to_unit_vector(steps.end - steps.start)[::stride]
    is_covered = np.zeros(tree.n, bool)
    width_ratios = []
    for lane in lanes.select(["centreline", "width_90_m"]).to_pylist():
        line = decode_line(lane["centreline"])
        counted_width_m = min(lane["width_90_m"], _MAX_WIDTH_TOLERANCES * tolerance_m)
        covered_points, _ = _find_offsets(line, tree, direction, max(tolerance_m, counted_width_m / 2))
        is_covered[covered_points] = True
        _, offsets_m = _find_offsets(line, tree, direction, lane["width_90_m"])
        if len(offsets_m) >= _MIN_WIDTH_STEP_COUNT:
            width_ratios.append(lane["width_90_m"] / np.ptp(np.quantile(offsets_m, [0.05, 0.95])))
    return LaneScores(
        covered_share=is_covered.mean(),
        length_km=lanes["length_m"].to_numpy().sum() / 1000,
        width_ratio=np.median(width_ratios),
        width_error=np.median(np.abs(np.subtract(width_ratios, 1))),
    )


def _find_meridian_crossings(
    start: np.ndarray, end: np.ndarray, lon: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the indexes of the steps that cross a meridian, their latitudes there, and whether they run east."""
    start_lon, start_lat = sphere.to_lonlat(start)
    end_lon, end_lat = sphere.to_lonlat(end)
    indexes = np.flatnonzero((start_lon < lon) != (end_lon < lon))
    fraction = (lon - start_lon[indexes]) / (end_lon - start_lon)[indexes]
    return indexes, start_lat[indexes] + fraction * (end_lat - start_lat)[indexes], start_lon[indexes] < lon


def compute_crossing_shares(lanes: pa.Table, steps: Steps, lon: float, lat_range: tuple[float, float]) -> list[float]:
    """For each lane that crosses a meridian, return the share of the crossings that lie within its 90% corridor."""
    _, lat, runs_east = _find_meridian_crossings(steps.start, steps.end, lon)
    is_in_range = (lat > lat_range[0]) & (lat < lat_range[1])
    shares = []
    for lane in lanes.select(["centreline", "left_90_m", "right_90_m"]).to_pylist():
        line = decode_line(lane["centreline"])
        for station, lane_lat, lane_runs_east in zip(*_find_meridian_crossings(line[:-1], line[1:], lon), strict=True):
            if lat_range[0] < lane_lat < lat_range[1]:
                offset_m = np.radians(lat - lane_lat) * sphere.EARTH_RADIUS_M * (-1 if lane_runs_east else 1)
                is_inside = (offset_m >= -lane["left_90_m"][station]) & (offset_m <= lane["right_90_m"][station])
                shares.append((is_inside & (runs_east == lane_runs_east))[is_in_range].mean())
    return sorted(shares, reverse=True)


def has_unbroken_chain(lanes: pa.Table, waypoints: Sequence[LonLat], tolerance_m: float = 2500) -> bool:
    """Whether lanes that share nodes pass each waypoint in turn, on a course towards the next one."""
    lines = [resample_line(decode_line(centreline), 1000) for centreline in lanes["centreline"].to_pylist()]
    from_nodes = lanes["from_node_id"].to_numpy()
    to_nodes = lanes["to_node_id"].to_numpy()
    hop_counts = shortest_path(to_nodes[:, None] == from_nodes, unweighted=True)
    points = sphere.to_xyz(*np.array(waypoints).T)
    is_reached = np.ones(len(lines), bool)
    for point, direction in zip(points, np.gradient(points, axis=0), strict=True):
        is_near = [sphere.compute_norm(line[1:] - point) < tolerance_m for line in lines]
        passes = [
            (np.diff(line, axis=0)[mask] @ direction > 0).any() for line, mask in zip(lines, is_near, strict=True)
        ]
        is_reached = np.isfinite(hop_counts[is_reached]).any(axis=0) & passes
    return bool(is_reached.any())


@dataclass(frozen=True, kw_only=True)
class TruthScores:
    worst_found_share: float  # of a true lane's length, in either direction
    false_share: float  # of the lanes' length
    length_ratio: float  # of the lanes to the true ones
    mean_error_m: float


def score_against_simulation(lanes: pa.Table, truth: Truth, tolerance_m: float = 300) -> TruthScores:
    lines = [decode_line(centreline) for centreline in lanes["centreline"].to_pylist()]
    lines = [resample_line(line, int(sphere.accumulate_distance_m(line)[-1] / 50) + 2) for line in lines]
    points = np.concatenate(lines)
    tangents = np.concatenate([sphere.to_unit_vector(np.gradient(line, axis=0)) for line in lines])
    tree = KDTree(points)
    found_shares = []
    for lane in truth.lanes.values():
        true_points = resample_line(lane.xyz, 200)
        true_tangents = sphere.to_unit_vector(np.gradient(true_points, axis=0))
        neighbours = tree.query_ball_point(true_points, tolerance_m)
        cosines = [tangents[indexes] @ tangent for indexes, tangent in zip(neighbours, true_tangents, strict=True)]
        found_shares += [np.mean([(sign * cosine > _MIN_COSINE).any() for cosine in cosines]) for sign in (1, -1)]
    error_m = np.min([compute_distance_to_line_m(points, lane.xyz) for lane in truth.lanes.values()], axis=0)
    true_length_m = 2 * sum(sphere.accumulate_distance_m(lane.xyz)[-1] for lane in truth.lanes.values())
    return TruthScores(
        worst_found_share=min(found_shares),
        false_share=np.mean(error_m > tolerance_m),
        length_ratio=lanes["length_m"].to_numpy().sum() / true_length_m,
        mean_error_m=error_m.mean(),
    )
