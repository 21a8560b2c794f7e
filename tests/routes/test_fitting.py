import subprocess
import sys

import numpy as np
import pytest
import shapely

from aisnav_spark.geo import sphere
from aisnav_spark.routes.curves import CURVE
from aisnav_spark.routes.fitting import fit_routes, score_legs
from aisnav_spark.routes.route import Route
from aisnav_spark.simulate.sea import project_to_sphere

PROGRESS = np.linspace(0, 1, 120)  # of each point along its curve
ARC = np.sin(np.pi * PROGRESS)  # 0 at both ends, and 1 halfway


def make_curve(north_m, east_m=10_000 * PROGRESS, origin=(5, 50)):
    curve = np.zeros(len(PROGRESS), CURVE)
    curve["xyz"] = project_to_sphere(np.column_stack([east_m, north_m]), origin)
    curve["speed_kn"] = 10
    return curve


def make_lane(curve_count, peak_north_m=0, seed=0, origin=(5, 50)):
    """Arcs with common ends, whose peaks have a standard deviation of 60 m."""
    offsets_m = np.random.default_rng(seed).normal(0, 60, curve_count)
    return [make_curve((peak_north_m + offset_m) * ARC, origin=origin) for offset_m in offsets_m]


def make_u_turn(peak_east_m):
    return make_curve(north_m=-600 * np.cos(np.pi * PROGRESS), east_m=peak_east_m * ARC)


def fit_and_score(curves, min_legs=10):
    rows = [row | {"route_id": str(index)} for index, row in enumerate(fit_routes(curves, min_legs))]
    return rows, score_legs(curves, [Route.from_row(row) for row in rows])


def test_five_curves_that_share_both_ends_have_no_outlier():
    rows, scores = fit_and_score([make_curve(offset_m * ARC) for offset_m in (-40, -20, 0, 20, 40)], min_legs=5)
    assert len(rows) == 1
    assert not scores["is_outlier"].any()
    assert scores["depth"].argmax() == 2


def test_a_short_detour_is_an_outlier_with_its_distance_and_position():
    north_m = 1000 * np.exp(-(((PROGRESS - 0.3) / 0.03) ** 2))
    detour = make_curve(north_m)
    _, scores = fit_and_score([*make_lane(30), detour])
    deviation_xyz = sphere.to_xyz(scores["deviation_lon"][30], scores["deviation_lat"][30])
    assert np.flatnonzero(scores["is_outlier"]).tolist() == [30]
    assert scores["deviation_m"][30] == pytest.approx(1000, abs=60)
    assert sphere.compute_norm(deviation_xyz - detour["xyz"][north_m.argmax()]) < 100


def test_each_side_of_an_island_is_a_route():
    rows, scores = fit_and_score(make_lane(30, peak_north_m=1500) + make_lane(15, peak_north_m=-1500, seed=1))
    (north_route_id,) = set(scores["route_id"][:30])
    (south_route_id,) = set(scores["route_id"][30:])
    assert len(rows) == 2
    assert {north_route_id, south_route_id} == {"0", "1"}
    assert not scores["is_outlier"].any()


def test_a_route_that_turns_back_has_its_full_length():
    offsets_m = np.random.default_rng(0).normal(0, 50, 30)
    (row,), scores = fit_and_score([make_u_turn(5000 + offset_m) for offset_m in offsets_m])
    expected_length_m = sphere.accumulate_distance_m(make_u_turn(5000)["xyz"])[-1]
    assert row["length_m"] == pytest.approx(expected_length_m, rel=0.02)
    assert not scores["is_outlier"].any()


def test_fewer_than_min_legs_make_no_route():
    rows, scores = fit_and_score(make_lane(9), min_legs=10)
    assert not rows
    assert scores["route_id"].tolist() == [None] * 9


def test_a_corridor_is_split_at_180_and_keeps_its_area():
    (reference_row,), _ = fit_and_score(make_lane(20, origin=(5, 50)))
    (split_row,), _ = fit_and_score(make_lane(20, origin=(179.95, 50)))
    split_corridor = shapely.from_wkb(split_row["corridor"])
    assert len(split_corridor.geoms) == 2
    assert split_corridor.area == pytest.approx(shapely.from_wkb(reference_row["corridor"]).area, rel=0.01)


def test_importing_the_routes_stage_does_not_import_scikit_fda():
    code = "import sys, aisnav_spark.pipeline.stages.routes; assert 'skfda' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
