"""Measures of a lake's routes that need no ground truth."""

from collections.abc import Mapping
from typing import TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.spatial import KDTree

from aisnav_spark.geo import sphere
from aisnav_spark.routes.curves import decode_curve, resample_line
from aisnav_spark.routes.route import MIN_EXTENT_M, decode_line

_LINE_POINT_COUNT = 20_000  # a distance is measured to the nearest of these
_TOLERANCE_M = 20  # covers their spacing, and the rounding of the stored values
_TOLERANCE_SHARE = 0.02  # of the stated deviation


class RouteMeasures(TypedDict):
    routes: int
    harbour_routes: int
    short_routes: int  # under `MIN_EXTENT_M`
    routed_legs: int
    outlier_share: float  # of the routed legs
    routed_distance_share: float  # of all legs' distance
    invisible_deviations: int  # outliers whose geometry has no point at the stated position and distance


def _count_invisible_deviations(outliers: pa.Table, routes: pa.Table) -> int:
    count = 0
    for route in routes.select(["route_id", "centreline"]).to_pylist():
        legs = outliers.filter(pc.field("route_id") == route["route_id"]).to_pylist()
        if not legs:
            continue
        tree = KDTree(resample_line(decode_line(route["centreline"]), _LINE_POINT_COUNT))
        for leg in legs:
            xyz = sphere.to_xyz(leg["deviation_lon"], leg["deviation_lat"])
            is_on_leg = (
                sphere.compute_norm(decode_curve(leg["geometry"])["xyz"] - xyz).min(initial=np.inf) < _TOLERANCE_M
            )
            error_m = abs(tree.query(xyz)[0] - leg["deviation_m"])
            count += not (is_on_leg and error_m < _TOLERANCE_M + _TOLERANCE_SHARE * leg["deviation_m"])
    return count


def measure_routes(tables: Mapping[str, pa.Table]) -> RouteMeasures:
    """Measure the tables `routes` and `legs`, which must have a route."""
    routes = tables["routes"]
    legs = tables["legs"]
    routed_legs = legs.filter(pc.field("route_id").is_valid())
    outliers = routed_legs.filter(pc.field("is_outlier"))
    joins_harbours = pc.field("origin_harbour_id").is_valid() | pc.field("destination_harbour_id").is_valid()
    return RouteMeasures(
        routes=len(routes),
        harbour_routes=len(routes.filter(joins_harbours)),
        short_routes=len(routes.filter(pc.field("length_m") < MIN_EXTENT_M)),
        routed_legs=len(routed_legs),
        outlier_share=len(outliers) / len(routed_legs),
        routed_distance_share=pc.sum(routed_legs["distance_m"]).as_py() / pc.sum(legs["distance_m"]).as_py(),
        invisible_deviations=_count_invisible_deviations(outliers, routes),
    )
