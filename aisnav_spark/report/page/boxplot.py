"""A route's functional boxplot, as the page's chart draws it."""

import numpy as np
import shapely

from aisnav_spark.geo import sphere
from aisnav_spark.report.tables import Row
from aisnav_spark.routes.curves import decode_curve, project_curves
from aisnav_spark.routes.deviations import measure_deviations
from aisnav_spark.routes.route import Route

_TOLERANCE_SHARE = 0.005  # of the chart's width and of the fence's: about one pixel
_SHARE_DECIMALS = 3


def build_bands(route: Route, stations: np.ndarray) -> dict[str, list[list[int]]]:
    """Return the bands at `stations`, as offsets from the centreline that are positive to starboard.

    A band is a pair of curves, the one to port first.
    """

    def sample_offsets(offsets_m: np.ndarray) -> list[list[int]]:
        return offsets_m[:, stations].round().astype(int).tolist()

    return {
        "fence_m": sample_offsets(route.fence_m),
        "envelope_m": sample_offsets(np.quantile(route.quantiles_m, (0.0, 1.0), axis=0)),
        "interquartile_m": sample_offsets(np.quantile(route.quantiles_m, (0.25, 0.75), axis=0)),
    }


def build_outlier_curve(route: Route, leg: Row) -> dict[str, list[float]]:
    """Return the leg's points in order, each with its share of the way along the route and its offset.

    Unlike one offset for each station, that shows an overshoot, as a spike at the end, and a leg that doubles back.
    """
    curve = decode_curve(leg["geometry"])
    if len(curve) < 2:
        return {"along_shares": [], "offsets_m": []}
    projection = project_curves([curve], route.line)
    deviations = measure_deviations(projection, route.line, route.end_zones_m, route.fence_m)
    is_kept = deviations.is_tested | deviations.is_inside  # an approach outside the fence would look like the deviation
    stated_xyz = sphere.to_xyz(leg["deviation_lon"], leg["deviation_lat"])
    is_kept[sphere.compute_norm(projection.xyz - stated_xyz).argmin()] = True

    along_shares = projection.nearest_station / (len(route.line) - 1)
    scale_m = max(np.abs(route.fence_m).max(), 1)
    points = np.column_stack([along_shares, projection.nearest_m / scale_m])[is_kept]
    if len(points) < 2:  # a line needs two
        points = points.repeat(2, axis=0)
    along_shares, offsets = shapely.get_coordinates(
        shapely.LineString(points).simplify(_TOLERANCE_SHARE, preserve_topology=False)
    ).T
    return {
        "along_shares": along_shares.round(_SHARE_DECIMALS).tolist(),
        "offsets_m": (scale_m * offsets).round().astype(int).tolist(),
    }
