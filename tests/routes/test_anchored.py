import numpy as np
import pytest

from aisnav_spark.geo import sphere
from aisnav_spark.routes import anchored
from aisnav_spark.routes.curves import CURVE
from aisnav_spark.routes.route import Route

METRES_PER_DEGREE = 111_195
POINT_COUNT = 200


def make_eastbound_curve(peak_north_m):
    """An arc of 10 km along the equator and across 180°, which is `peak_north_m` north of it halfway."""
    lon = 179.95 + np.linspace(0, 0.09, POINT_COUNT)
    lat = peak_north_m * np.sin(np.linspace(0, np.pi, POINT_COUNT)) / METRES_PER_DEGREE
    curve = np.zeros(POINT_COUNT, CURVE)
    curve["xyz"] = sphere.to_xyz(lon, lat)
    return curve


def fit_route(curves):
    (row,) = anchored.fit_routes(curves)
    return Route.from_row(row | {"route_id": "a"})


def test_the_route_is_the_median_inlier_in_bins_of_500_m():
    curves = [make_eastbound_curve(peak_north_m) for peak_north_m in (*range(0, 110, 10), 2000, 2100)]
    curves[5]["xyz"][100] += (0, 0, 5000)  # a spike in the median curve, which the trimmed mean removes
    route = fit_route(curves)
    _, lat = sphere.to_lonlat(route.line)
    assert route.axis_deg == 90
    assert len(route.line) == 21
    assert lat.max() * METRES_PER_DEGREE == pytest.approx(50, abs=1)
    assert np.flatnonzero(anchored.score_legs(curves, route)["is_outlier"]).tolist() == [11, 12]


def test_shared_ends_do_not_make_curves_outliers():
    curves = [make_eastbound_curve(peak_north_m) for peak_north_m in range(-40, 60, 20)]
    assert not anchored.score_legs(curves, fit_route(curves))["is_outlier"].any()
