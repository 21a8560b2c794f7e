"""The routes between one pair of ports: fitting them to a sample of legs, and scoring any leg against them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from aisnav_spark.core.arrow import build_table, find_group_bounds
from aisnav_spark.geo import sphere
from aisnav_spark.lake.schemas import LEGS
from aisnav_spark.routes import anchored
from aisnav_spark.routes.boxplot import (
    Bands,
    compute_band_depth,
    compute_bands,
    compute_envelope_m,
    expand_fence_m,
    limit_fence_to_resolution_m,
)
from aisnav_spark.routes.candidates import MIN_CURVE_COUNT, MIN_NEAR_SHARE, RouteCandidate, find_route_candidates
from aisnav_spark.routes.centreline import MIN_SPREAD_M, estimate_spread_m, refine_centreline
from aisnav_spark.routes.curves import CurveProjection, compute_starboard_normals, deserialise_curves, project_curves
from aisnav_spark.routes.deviations import (
    DOUBLED_BACK,
    OFF_SIDE,
    OVERSHOT,
    Deviations,
    compute_reaches_m,
    measure_deviations,
)
from aisnav_spark.routes.endpoints import PORT_PAIR_COLUMNS, TWO_PORTS, Endpoints, RouteIndex
from aisnav_spark.routes.harbour_ends import extend_to_busiest_berths
from aisnav_spark.routes.route import MIN_EXTENT_M, Route, RouteRow
from aisnav_spark.routes.scores import LegScores, make_empty_scores, set_scores

MAX_FIT_LEGS = 600  # the sample size for one pair of ports; the cost of the search for candidates is quadratic in it

_REFINEMENT_COUNT = 2  # times that the centreline is recentred on the inliers
_OFFSET_QUANTILES = np.linspace(0, 1, 21)  # stored in place of the legs, as the reference for band depth

_MAX_NEAR_SPREADS = 5  # a point within this many robust standard deviations is near a candidate
_MIN_EXCURSION_LENGTH_RATIO = 5  # to the route's length: a tug's job between adjacent berths, not a detour
_MIN_INLIER_SHARE = 0.7  # of its legs; tugs and fishing boats leave along one path and then scatter, which is no route


def fit_routes(curves: Sequence[np.ndarray], min_legs: int, endpoints: Endpoints = TWO_PORTS) -> list[RouteRow]:
    """Find the route candidates, assign each curve to the nearest, and fit a route to each candidate's curves.

    Args:
        curves: The legs from one origin to one destination, as arrays of `CURVE`.
        min_legs: The fewest curves that make a route.
        endpoints: That origin and destination.

    Returns:
        For each route, the columns of `routes` that `Route.to_row` gives.
    """
    candidates = find_route_candidates(curves, min_legs)
    if not candidates:
        return []
    nearest_indexes = np.zeros(len(curves), int)
    if len(candidates) > 1:
        nearest_indexes = _find_nearest_lines([project_curves(curves, candidate.line) for candidate in candidates])
    rows = []
    for candidate_index, candidate in enumerate(candidates):
        members = [curves[index] for index in np.flatnonzero(nearest_indexes == candidate_index).tolist()]
        if len(members) >= min_legs and (row := _fit_route(candidate, members, min_legs, endpoints)):
            rows.append(row)
    return rows


def score_leg_table(legs: pa.Table, route_index: RouteIndex) -> pa.Table:
    """Convert rows of `UNSCORED_LEG_SCHEMA` to rows of `legs`."""
    key_columns = [*PORT_PAIR_COLUMNS, "has_unlisted_call"]
    legs = legs.sort_by([(name, "ascending") for name in key_columns])
    pair_bounds = find_group_bounds(legs, key_columns)
    pairs = zip(*(legs[name].take(pair_bounds[:-1]).to_pylist() for name in PORT_PAIR_COLUMNS), strict=True)
    scores: dict[str, Any] = dict(make_empty_scores(len(legs)))
    for pair, (start, end) in zip(pairs, pairwise(pair_bounds), strict=True):
        endpoints, routes = route_index.find_routes(pair)
        if routes and not legs["has_unlisted_call"][start].as_py():
            curves = deserialise_curves(legs["curve"][start:end].to_pylist())
            for name, values in score_legs(curves, routes, endpoints).items():
                scores[name][start:end] = values
    return build_table(LEGS, {name: legs[name] for name in legs.column_names} | scores)


def score_legs(curves: Sequence[np.ndarray], routes: Sequence[Route], endpoints: Endpoints = TWO_PORTS) -> LegScores:
    """Score each curve against the nearest of `routes`, which join `endpoints`."""
    if not routes:
        return make_empty_scores(len(curves))
    if routes[0].axis_deg is not None:
        return anchored.score_legs(curves, routes[0])

    scores = make_empty_scores(len(curves))
    projections = [project_curves(curves, route.line) for route in routes]
    nearest_indexes = _find_nearest_lines(projections)
    for route_index, (route, projection) in enumerate(zip(routes, projections, strict=True)):
        deviations = measure_deviations(projection, route.line, route.end_zones_m, route.fence_m)
        is_member = (nearest_indexes == route_index) & _mask_related_curves(
            projection, route.line, deviations, endpoints
        )
        if is_member.any():
            _set_route_scores(scores, np.flatnonzero(is_member), route, projection, deviations)
    return scores


def _mask_related_curves(
    projection: CurveProjection, line: np.ndarray, deviations: Deviations, endpoints: Endpoints
) -> np.ndarray:
    """Mask the curves that are legs of the route along `line`, whether normal or outliers.

    Between two ports, those are all but the excursions. Otherwise a curve must cover `MIN_NEAR_SHARE` of the line
    inside its fence, and no longer a distance outside it.
    """
    if not endpoints.has_unrelated_legs:
        return projection.length_ratio < _MIN_EXCURSION_LENGTH_RATIO
    steps_m = np.diff(sphere.accumulate_distance_m(projection.xyz), prepend=0)
    steps_m[projection.curve_bounds[:-1]] = 0
    inside_m = projection.reduce_per_curve(np.add, steps_m * deviations.is_inside)
    outside_m = projection.reduce_per_curve(np.add, steps_m * deviations.is_outside)
    return (inside_m >= MIN_NEAR_SHARE * sphere.accumulate_distance_m(line)[-1]) & (inside_m >= outside_m)


def _mask_overshoots(route: Route, xyz: np.ndarray, nearest_stations: np.ndarray) -> np.ndarray:
    """Mask the points that are nearest to an end of the route, and further beyond it than the fence is beside it."""
    is_overshoot = np.zeros(len(xyz), bool)
    last_station = len(route.line) - 1
    for end, neighbour in ((0, 1), (last_station, last_station - 1)):
        beyond_m = (xyz - route.line[end]) @ sphere.to_unit_vector(route.line[end] - route.line[neighbour])
        is_overshoot |= (nearest_stations == end) & (beyond_m > np.abs(route.fence_m[:, end]).min())
    return is_overshoot


def _set_route_scores(
    scores: LegScores, member_indexes: np.ndarray, route: Route, projection: CurveProjection, deviations: Deviations
) -> None:
    crosses_fence = projection.reduce_per_curve(np.logical_or, deviations.is_outside)
    is_eligible = deviations.is_outside | ~projection.repeat_per_point(crosses_fence)
    distances_m = np.where(is_eligible, np.abs(deviations.distance_m), 0)
    farthest_indexes = projection.find_argmax_per_curve(distances_m)[member_indexes]
    is_beyond_end = _mask_overshoots(
        route, projection.xyz[farthest_indexes], projection.nearest_station[farthest_indexes]
    )
    set_scores(
        scores,
        member_indexes,
        route_id=route.route_id,
        is_outlier=deviations.is_outlier[member_indexes],
        depth=compute_band_depth(projection.offsets_m[member_indexes], route.quantiles_m),
        deviation_m=distances_m[farthest_indexes],
        deviation_xyz=projection.xyz[farthest_indexes],
        deviation_kind=np.select([~crosses_fence[member_indexes], is_beyond_end], [DOUBLED_BACK, OVERSHOT], OFF_SIDE),
        backtrack_m=projection.reduce_per_curve(np.maximum, deviations.backtrack_m)[member_indexes],
    )


def _find_nearest_lines(projections: Sequence[CurveProjection]) -> np.ndarray:
    """Return, for each curve, the index of the projection with the least cost.

    The cost is (mean distance + `MIN_SPREAD_M`) × (ratio of the longer length to the shorter)². The second factor is
    needed because a long line passes near curves that follow only part of it.
    """
    costs = []
    for projection in projections:
        mean_distance_m = projection.average_per_curve(np.abs(projection.cross_m))
        length_mismatch = np.maximum(projection.length_ratio, 1 / projection.length_ratio)
        costs.append((mean_distance_m + MIN_SPREAD_M) * length_mismatch**2)
    return np.argmin(costs, axis=0)


def _find_nearby_curves(candidate: RouteCandidate, projection: CurveProjection) -> np.ndarray:
    max_distance_m = _MAX_NEAR_SPREADS * projection.interpolate_at_points(candidate.spread_m)
    near_shares = projection.average_per_curve(np.abs(projection.cross_m) < max_distance_m)
    return np.flatnonzero(near_shares >= MIN_NEAR_SHARE)


def _fit_centreline(
    candidate: RouteCandidate, curves: Sequence[np.ndarray], endpoints: Endpoints
) -> tuple[np.ndarray, CurveProjection, Bands]:
    """Alternately compute the boxplot around the line, and centre the line on the boxplot's inliers."""
    line = candidate.line
    projection = project_curves(curves, line)
    inlier_indexes = np.arange(len(curves))
    if endpoints.has_unrelated_legs and len(nearby := _find_nearby_curves(candidate, projection)) >= MIN_CURVE_COUNT:
        inlier_indexes = nearby
    for iteration in range(_REFINEMENT_COUNT + 1):
        if iteration > 0:
            line = refine_centreline(line, projection, inlier_indexes)
            if endpoints.joins_harbours and iteration == _REFINEMENT_COUNT:
                inliers = [curves[index] for index in inlier_indexes.tolist()]
                line = extend_to_busiest_berths(line, inliers, candidate.end_zones_m, endpoints.is_harbour)
            projection = project_curves(curves, line)
        observed_offsets_m = np.where(projection.is_observed, projection.offsets_m, 0)
        bands = compute_bands(observed_offsets_m, estimate_spread_m(projection, inlier_indexes))
        deviations = measure_deviations(projection, line, candidate.end_zones_m, bands.fence_m)
        is_inlier = _mask_related_curves(projection, line, deviations, endpoints) & ~deviations.is_outlier
        if is_inlier.sum() >= MIN_CURVE_COUNT:
            inlier_indexes = np.flatnonzero(is_inlier)
    return line, projection, bands


def _fit_route(
    candidate: RouteCandidate, curves: Sequence[np.ndarray], min_legs: int, endpoints: Endpoints
) -> RouteRow | None:
    """Return the route's row, or None if too few of `curves` follow it, or it stays within `MIN_EXTENT_M`."""
    line, projection, bands = _fit_centreline(candidate, curves, endpoints)
    extent_m = float(sphere.compute_norm(line - line[0]).max())
    fence_m = limit_fence_to_resolution_m(bands.fence_m, spacing_m=float(sphere.compute_norm(line[1] - line[0])))
    deviations = measure_deviations(projection, line, candidate.end_zones_m, fence_m)
    is_related = _mask_related_curves(projection, line, deviations, endpoints)
    if not endpoints.is_round_trip:  # round trips that scatter have no side channel in common
        fence_m = expand_fence_m(fence_m, compute_reaches_m(projection, deviations)[:, is_related], extent_m)
        deviations = measure_deviations(projection, line, candidate.end_zones_m, fence_m)
        is_related = _mask_related_curves(projection, line, deviations, endpoints)

    inlier_indexes = np.flatnonzero(is_related & ~deviations.is_outlier)
    is_followed = is_related.sum() >= min_legs and len(inlier_indexes) >= _MIN_INLIER_SHARE * is_related.sum()
    if not is_followed or extent_m < MIN_EXTENT_M:
        return None

    inlier_offsets_m = np.where(projection.is_observed, projection.offsets_m, 0)[inlier_indexes]
    route = Route(
        line=line,
        fence_m=fence_m,
        quantiles_m=np.quantile(projection.offsets_m[inlier_indexes], _OFFSET_QUANTILES, axis=0),
        end_zones_m=candidate.end_zones_m,
    )
    return route.to_row(
        inliers=[curves[index] for index in inlier_indexes.tolist()],
        normals=compute_starboard_normals(line),
        central_m=bands.central_m,
        whiskers_m=np.clip(compute_envelope_m(inlier_offsets_m), *fence_m),
    )
