import numpy as np
import pytest
import shapely

from aisnav_spark.geo import sphere
from aisnav_spark.report.page.boxplot import build_outlier_curve
from aisnav_spark.routes.route import Route
from tests.routes.test_deviations import make_path
from tests.routes.test_fitting import fit_and_score, make_lane


def measure_outlier(*corners_m):
    """Return the stated deviation of a leg through `corners_m`, and its curve in the boxplot."""
    curve = make_path(*corners_m)
    (row,), scores = fit_and_score([curve, *make_lane(30)])
    leg = {name: values[0] for name, values in scores.items()}
    leg["geometry"] = shapely.linestrings(*sphere.to_lonlat(curve["xyz"])).wkb
    outlier = build_outlier_curve(Route.from_row(row), leg)
    return leg["deviation_m"], outlier


@pytest.mark.parametrize(
    "corners_m",
    [[(0, 0), (18_000, 0), (10_000, 0)], [(0, 0), (5000, 0), (5010, 2000), (5020, 0), (10_000, 0)]],
    ids=["overshoot", "spike between two stations"],
)
def test_an_outlier_reaches_its_stated_deviation(corners_m):
    deviation_m, outlier = measure_outlier(*corners_m)
    assert deviation_m > 1800
    assert np.abs(outlier["offsets_m"]).max() == pytest.approx(deviation_m, abs=5)


def test_a_leg_that_doubles_back_does_so_in_the_chart():
    _, outlier = measure_outlier((0, 0), (6400, 0), (4000, 0), (10_000, 0))
    along_shares = np.array(outlier["along_shares"])
    assert (np.maximum.accumulate(along_shares) - along_shares).max() == pytest.approx(0.24, abs=0.03)
