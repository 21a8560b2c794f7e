"""Route candidates: the distinct paths that legs take between two ports, such as either side of an island."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from aisnav_spark.geo import sphere
from aisnav_spark.geo.clusters import compute_median_point
from aisnav_spark.routes.centreline import MIN_SPREAD_M, estimate_spread_m, refine_centreline
from aisnav_spark.routes.curves import CURVE, CurveProjection, project_curves, resample_line, resample_lines
from aisnav_spark.routes.deviations import mask_end_zones, mask_tested_points

MIN_CURVE_COUNT = 3  # fewer curves give no estimate of a centreline or a spread
MIN_NEAR_SHARE = 0.5  # of its points; a curve with fewer near a line does not follow it

# Seeds.
_MAX_SEED_COUNT = 8  # bounds the cost for a pair of ports whose legs scatter
_OUTLINE_STATION_COUNT = 24  # curves are compared at this many evenly spaced points
_MIN_SEED_SHARE = 0.03  # of the curves, so that a busy pair of ports needs more than `min_legs` for a route

# Growth.
_MAX_ITERATIONS = 6
_MAX_MEMBER_SPREADS = 4.0  # a curve is a member if it stays within this many robust standard deviations
_CONVERGENCE_SHARE = 0.02  # growth stops when the number of members changes by no more than this

# End zones: twice the distance from the median end that 90% of the curves end within.
_END_ZONE_QUANTILE = 0.9
_END_ZONE_FACTOR = 2
_MAX_END_ZONE_SHARE = 0.25  # of the line's length, so that deviation counts on at least half of it

# Acceptance.
# A line that most curves follow needs fewer members than the seed: on a long passage, many stray somewhere.
_SUFFICIENT_FOLLOWER_SHARE = 0.7  # of the curves
_MIN_FOLLOWER_NEAR_SHARE = 0.8  # of a curve's points
_SPREAD_QUANTILE = 0.75  # of the stations, at which the spread is tested
_MAX_SPREAD_SHARE = 0.08  # of the distance covered; legs that scatter more share no route
_ALWAYS_ACCEPTED_SPREAD_M = 2 * MIN_SPREAD_M  # on a short line, that share is below the minimum spread
_MAX_SPREAD_RATIO = 2  # to the first candidate's spread: coincidentally similar detours scatter more than a lane
_MAJOR_MEMBER_SHARE = 0.15  # of the curves: too many for a coincidence, so exempt from that ratio
_MIN_SEPARATION_SPREADS = 3  # times the sum of two candidates' spreads
_MIN_SEPARATED_SHARE = 0.03  # of the stations; fewer may be noise


@dataclass(frozen=True, kw_only=True)
class RouteCandidate:
    line: np.ndarray
    spread_m: np.ndarray  # by station
    end_zones_m: np.ndarray  # radii at the start and end, where legs diverge to their berths and deviation is ignored
    is_observed: np.ndarray  # by station; False where the line only bridges a hole that most members share


def find_route_candidates(curves: Sequence[np.ndarray], min_legs: int) -> list[RouteCandidate]:
    """Cluster the curves between one pair of ports by greedy region growing.

    A candidate grows from a seed, the most compact group of unassigned curves, until no more curves fit it. It is
    accepted if it has enough members, is narrow, and is separated from the earlier candidates. Its curves are then
    removed, and the next candidate grows from the rest.
    """
    if len(curves) < min_legs:
        return []
    outlines = resample_lines([curve["xyz"] for curve in curves], _OUTLINE_STATION_COUNT).reshape(len(curves), -1)
    outline_distances = cdist(outlines, outlines)
    end_zones_m = _estimate_end_zones_m(curves)
    seed_size = max(min_legs, int(_MIN_SEED_SHARE * len(curves)))

    candidates: list[RouteCandidate] = []
    unassigned_indexes = np.arange(len(curves))
    for _ in range(_MAX_SEED_COUNT):
        if len(unassigned_indexes) < seed_size:
            break
        unassigned_curves = [curves[index] for index in unassigned_indexes.tolist()]
        seed_indexes = _find_seed(outline_distances[np.ix_(unassigned_indexes, unassigned_indexes)], seed_size)
        candidate, member_indexes, near_shares = _grow_candidate(unassigned_curves, seed_indexes, end_zones_m)

        is_followed_by_most = np.sum(near_shares >= _MIN_FOLLOWER_NEAR_SHARE) >= _SUFFICIENT_FOLLOWER_SHARE * len(
            curves
        )
        has_enough_members = len(member_indexes) >= (MIN_CURVE_COUNT if is_followed_by_most else seed_size)
        is_major = len(member_indexes) >= _MAJOR_MEMBER_SHARE * len(curves)
        if has_enough_members and _is_narrow(candidate) and _is_distinct_route(candidate, candidates, is_major):
            candidates.append(candidate)
            unassigned_indexes = np.delete(unassigned_indexes, member_indexes)
        else:
            unassigned_indexes = np.delete(unassigned_indexes, np.union1d(member_indexes, seed_indexes))
    return candidates


def _estimate_end_zones_m(curves: Sequence[np.ndarray]) -> np.ndarray:
    """Return the radii of the zones in which `curves` start and end."""
    ends = np.array([(curve["xyz"][0], curve["xyz"][-1]) for curve in curves])
    median_ends = np.array([compute_median_point(ends[:, 0]), compute_median_point(ends[:, -1])])
    scatter_m = np.quantile(sphere.compute_norm(ends - median_ends), _END_ZONE_QUANTILE, axis=0)
    return _END_ZONE_FACTOR * scatter_m + MIN_SPREAD_M


def _find_seed(distances: np.ndarray, seed_size: int) -> np.ndarray:
    """Return the indexes of the neighbourhood of `seed_size` curves with the smallest radius in a distance matrix."""
    radii = np.partition(distances, seed_size - 1, axis=1)[:, seed_size - 1]
    return np.argsort(distances[np.argmin(radii)], kind="stable")[:seed_size]


def _compute_longest_step_share(curve: np.ndarray) -> float:
    steps_m = sphere.compute_norm(np.diff(curve["xyz"], axis=0))
    return float(steps_m.max() / max(steps_m.sum(), 1))


def _compute_ordered_distance_m(projection: CurveProjection, line: np.ndarray) -> np.ndarray:
    """Return each point's distance from the point of `line` that it is matched to in order."""
    overshoot_stations = np.maximum(-projection.station, projection.station - (len(line) - 1)).clip(0)
    return np.hypot(projection.cross_m, overshoot_stations * sphere.compute_norm(line[1] - line[0]))


def _grow_candidate(
    curves: Sequence[np.ndarray], seed_indexes: np.ndarray, end_zones_m: np.ndarray
) -> tuple[RouteCandidate, np.ndarray, np.ndarray]:
    """Alternately centre a line on its members and reselect the members.

    Returns the candidate, the members' indexes in `curves`, and the share of each curve's points that fit it.
    """
    # A curve with holes is a poor initial line.
    initial_curve = min((curves[index] for index in seed_indexes), key=_compute_longest_step_share)
    line = resample_line(initial_curve["xyz"])
    end_zones_m = np.minimum(end_zones_m, _MAX_END_ZONE_SHARE * sphere.accumulate_distance_m(line)[-1])

    member_indexes = seed_indexes
    seed_projection = project_curves([curves[index] for index in seed_indexes], line)
    line = refine_centreline(line, seed_projection, np.arange(len(seed_indexes)))
    projection = project_curves(curves, line)
    for iteration in range(_MAX_ITERATIONS):
        if iteration > 0:
            line = refine_centreline(line, projection, member_indexes)
            projection = project_curves(curves, line)
        spread_m = estimate_spread_m(projection, member_indexes)
        is_near = _compute_ordered_distance_m(
            projection, line
        ) < _MAX_MEMBER_SPREADS * projection.interpolate_at_points(spread_m)
        is_accepted = is_near | ~mask_tested_points(projection, line, end_zones_m, is_near)
        is_mostly_near = projection.average_per_curve(is_near) >= MIN_NEAR_SHARE

        previous_count = len(member_indexes)
        member_indexes = np.flatnonzero(projection.reduce_per_curve(np.logical_and, is_accepted) & is_mostly_near)
        is_stable = abs(len(member_indexes) - previous_count) <= _CONVERGENCE_SHARE * previous_count
        if (iteration > 0 and is_stable) or len(member_indexes) < MIN_CURVE_COUNT:
            break

    is_observed = projection.is_observed[member_indexes].sum(axis=0) >= len(member_indexes) / 2
    candidate = RouteCandidate(line=line, spread_m=spread_m, end_zones_m=end_zones_m, is_observed=is_observed)
    return candidate, member_indexes, projection.average_per_curve(is_accepted) * is_mostly_near


def _is_narrow(candidate: RouteCandidate) -> bool:
    extent_m = sphere.compute_norm(candidate.line - candidate.line[0]).max()
    max_spread_m = max(_MAX_SPREAD_SHARE * extent_m, _ALWAYS_ACCEPTED_SPREAD_M)
    return bool(np.quantile(candidate.spread_m, _SPREAD_QUANTILE) <= max_spread_m)


def _is_distinct_route(candidate: RouteCandidate, accepted: Sequence[RouteCandidate], is_major: bool) -> bool:
    """Whether `candidate` is a route of its own, and not a group of outliers of the `accepted` candidates."""
    if not accepted:
        return True
    has_comparable_spread = candidate.spread_m.max() <= _MAX_SPREAD_RATIO * accepted[0].spread_m.max()
    if not (has_comparable_spread or is_major):
        return False
    return all(_is_separated(candidate, other) or _is_separated(other, candidate) for other in accepted)


def _is_separated(candidate: RouteCandidate, other: RouteCandidate) -> bool:
    """Whether enough of the stations of `candidate` lie clear of `other`, where both are observed."""
    curve = np.zeros(len(candidate.line), CURVE)
    curve["xyz"] = candidate.line
    projection = project_curves([curve], other.line)
    combined_spread_m = candidate.spread_m + projection.interpolate_at_points(other.spread_m)
    is_clear = _compute_ordered_distance_m(projection, other.line) > _MIN_SEPARATION_SPREADS * combined_spread_m
    is_clear &= ~mask_end_zones(projection.xyz, other.line, other.end_zones_m)
    is_other_observed = projection.interpolate_at_points(other.is_observed) > 0.5  # at the nearer station
    return bool(np.mean(is_clear & candidate.is_observed & is_other_observed) > _MIN_SEPARATED_SHARE)
