import numpy as np
import pytest

from aisnav_spark.routes.fitting import fit_routes
from tests.routes.test_fitting import ARC, PROGRESS, fit_and_score, make_curve, make_lane


def make_path(*corners_m):
    """A curve with evenly spaced points through corners of (east, north)."""
    east_m, north_m = np.transpose(corners_m)
    along_m = np.append(0, np.cumsum(np.hypot(np.diff(east_m), np.diff(north_m))))
    point_along_m = PROGRESS * along_m[-1]
    return make_curve(np.interp(point_along_m, along_m, north_m), np.interp(point_along_m, along_m, east_m))


def score_beside_lane(curve):
    _, scores = fit_and_score([*make_lane(30), curve])
    assert not scores["is_outlier"][:30].any()
    assert set(scores["deviation_kind"][:30]) == {None}
    return {name: values[30] for name, values in scores.items()}


@pytest.mark.parametrize(
    ("corners_m", "expected_kind", "expected_deviation_m", "expected_backtrack_m"),
    [
        ([(0, 0), (4000, 0), (5000, 1500), (6000, 0), (10_000, 0)], "off_side", 1500, 0),
        ([(0, 0), (9000, 0), (10_100, 1500), (10_000, 0)], "off_side", 1500, 0),
        ([(0, 0), (18_000, 0), (10_000, 0)], "overshot", 8000, 0),
        ([(0, 0), (-3000, 0), (10_000, 0)], "overshot", 3000, 0),
        ([(0, 0), (6400, 0), (4000, 0), (10_000, 0)], "doubled_back", 0, 2400),
    ],
)
def test_an_outlier_has_its_kind_and_the_distance_that_a_map_shows(
    corners_m, expected_kind, expected_deviation_m, expected_backtrack_m
):
    score = score_beside_lane(make_path(*corners_m))
    assert score["is_outlier"]
    assert score["deviation_kind"] == expected_kind
    assert score["deviation_m"] == pytest.approx(expected_deviation_m, abs=150)
    assert score["backtrack_m"] == pytest.approx(expected_backtrack_m, abs=300)


@pytest.mark.parametrize("end_m", [(7000, 0), (14_000, 0), (12_000, 3000)])
def test_a_leg_whose_reception_ends_elsewhere_is_not_an_outlier(end_m):
    score = score_beside_lane(make_path((0, 0), (7000, 0), end_m))
    assert score["route_id"] is not None
    assert not score["is_outlier"]


def test_an_excursion_many_times_as_long_as_the_route_is_not_on_it():
    assert score_beside_lane(make_path((0, 0), (5000, 40_000), (10_000, 0)))["route_id"] is None


@pytest.mark.parametrize(("detour_count", "expected_outlier_count"), [(2, 2), (6, 0)])
def test_a_deviation_is_normal_if_it_is_common(detour_count, expected_outlier_count):
    side_channel = make_path((0, 0), (4000, 0), (5000, 900), (6000, 0), (10_000, 0))
    rows, scores = fit_and_score(make_lane(40) + [side_channel] * detour_count)
    assert len(rows) == 1
    assert scores["is_outlier"].sum() == expected_outlier_count


@pytest.mark.parametrize(("length_m", "expected_route_count"), [(16, 0), (140, 0), (200, 1)])
def test_no_route_is_under_150_m(length_m, expected_route_count):
    curves = [make_curve(offset_m * ARC, length_m * PROGRESS) for offset_m in np.linspace(-2, 2, 20)]
    assert len(fit_routes(curves, min_legs=10)) == expected_route_count
