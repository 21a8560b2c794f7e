"""The columns of `legs` that compare a leg with its route."""

from typing import TypedDict

import numpy as np

from aisnav_spark.geo import sphere


class LegScores(TypedDict):
    """Arrays with one entry for each leg. A leg without a route has None, False and NaN."""

    route_id: np.ndarray
    is_outlier: np.ndarray
    depth: np.ndarray
    deviation_m: np.ndarray  # the greatest distance from the centreline; of an outlier, outside the fence
    deviation_lon: np.ndarray  # the position of that deviation
    deviation_lat: np.ndarray
    deviation_kind: np.ndarray  # see `deviations`; None unless the leg is an outlier
    backtrack_m: np.ndarray  # the furthest that the leg ran against the route's direction, inside the fence


def make_empty_scores(leg_count: int) -> LegScores:
    return LegScores(
        route_id=np.full(leg_count, None),
        is_outlier=np.zeros(leg_count, bool),
        depth=np.full(leg_count, np.nan),
        deviation_m=np.full(leg_count, np.nan),
        deviation_lon=np.full(leg_count, np.nan),
        deviation_lat=np.full(leg_count, np.nan),
        deviation_kind=np.full(leg_count, None),
        backtrack_m=np.full(leg_count, np.nan),
    )


def set_scores(
    scores: LegScores,
    leg_indexes: np.ndarray,
    *,
    route_id: str,
    is_outlier: np.ndarray,
    depth: np.ndarray,
    deviation_m: np.ndarray,
    deviation_xyz: np.ndarray,
    deviation_kind: np.ndarray,
    backtrack_m: np.ndarray,
) -> None:
    """Set the scores of one route's legs, rounded as they are stored. Each array matches `leg_indexes`."""
    lon, lat = sphere.to_lonlat(deviation_xyz)
    scores["route_id"][leg_indexes] = route_id
    scores["is_outlier"][leg_indexes] = is_outlier
    scores["depth"][leg_indexes] = depth.round(4)
    scores["deviation_m"][leg_indexes] = deviation_m.round(1)
    scores["deviation_lon"][leg_indexes] = lon.round(6)
    scores["deviation_lat"][leg_indexes] = lat.round(6)
    scores["deviation_kind"][leg_indexes[is_outlier]] = deviation_kind[is_outlier]
    scores["backtrack_m"][leg_indexes] = backtrack_m
