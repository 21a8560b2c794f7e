import numpy as np
import pytest

from aisnav_spark.report.page.density_cells import CellSums, sum_cells
from aisnav_spark.report.page.tracks import TrackPoints
from aisnav_spark.sails.points import POINT


def make_track_points(xy):
    """One line on the equator, with a point each minute."""
    points = np.zeros(len(xy), POINT)
    points["time_us"] = 60_000_000 * np.arange(len(xy))
    follows_hole = np.arange(len(xy)) == 0
    return TrackPoints(
        points=points,
        xy=np.array(xy, int),
        is_still=np.zeros(len(xy), bool),
        follows_hole=follows_hole,
        ranges_by_vessel={},
    )


def test_a_wait_on_a_straight_line_keeps_its_start_and_end():
    x = [0, 300, 600, 600, 600, 600, 900, 1200]
    vertices, tolerance_m = make_track_points([(value, 0) for value in x]).select_vertices(np.zeros(0, int), 100)
    assert (vertices.tolist(), tolerance_m) == ([0, 2, 5, 7], 5)


@pytest.mark.parametrize("max_vertices", [50, 500])
def test_simplification_meets_the_limit_and_its_stated_tolerance(max_vertices):
    xy = np.column_stack([300 * np.arange(3000), np.random.default_rng(1).normal(0, 30, 3000).cumsum()]).astype(int)
    vertices, tolerance_m = make_track_points(xy).select_vertices(np.array([77]), max_vertices)
    assert 0.9 * max_vertices < len(vertices) <= max_vertices and 77 in vertices
    errors_m = np.abs(np.interp(xy[:, 0], *xy[vertices].T) - xy[:, 1])
    assert 0.5 * tolerance_m < errors_m.max() < 1.1 * tolerance_m


def test_cells_are_merged_to_the_limit_in_any_order_and_keep_their_hours():
    rng = np.random.default_rng(2)
    columns = [*rng.integers(-40, 40, (2, 5000)), rng.integers(0, 2, 5000), rng.integers(0, 3, 5000), rng.random(5000)]

    def sum_in_batches(order):
        sums = CellSums(max_rows=700, is_daily=True)
        for rows in np.array_split(order, 20):
            rows = rows[np.argsort(columns[3][rows])]
            sums.add_rows(sum_cells(*(column[rows] for column in columns)))
        return sums.build_arrays()

    actual = sum_in_batches(np.arange(5000))
    assert (actual["level"], len(actual["codes"]), actual["x"].min(), actual["x"].max()) == (3, 600, -5, 4)
    assert (2 ** (actual["codes"] / actual["codes_per_doubling"])).sum() == pytest.approx(columns[-1].sum(), rel=0.01)
    np.testing.assert_equal(sum_in_batches(rng.permutation(5000)), actual)
