import numpy as np

from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.geo import sphere
from aisnav_spark.patterns.codebook import POSITION
from aisnav_spark.patterns.documents import Sampling
from aisnav_spark.sails.points import POINT
from tests.patterns.builders import make_samples

SPEED_DEG_PER_S = 5e-5


def test_samples_do_not_depend_on_the_reporting_interval():
    dense_seconds = np.arange(0, 3601, 2)
    sparse_seconds = np.arange(0, 3601, 180)
    dense_samples = make_samples(dense_seconds, 5 + dense_seconds * SPEED_DEG_PER_S)
    sparse_samples = make_samples(sparse_seconds, 5 + sparse_seconds * SPEED_DEG_PER_S)
    assert len(dense_samples) == len(sparse_samples)
    assert sphere.compute_norm(dense_samples[:, POSITION] - sparse_samples[:, POSITION]).max() < 1


def test_no_sample_is_inside_a_hole():
    hole_start_s = 1200
    hole_end_s = 4800
    seconds = np.concatenate([np.arange(0, hole_start_s, 30), np.arange(hole_end_s, 6000, 30)])
    lon, _ = sphere.to_lonlat(make_samples(seconds, seconds * SPEED_DEG_PER_S)[:, POSITION])
    is_before_hole = lon <= hole_start_s * SPEED_DEG_PER_S
    is_after_hole = lon >= hole_end_s * SPEED_DEG_PER_S
    assert (is_before_hole | is_after_hole).all()
    assert is_before_hole.any()
    assert is_after_hole.any()


def test_samples_of_a_sail_do_not_depend_on_the_other_sails():
    sails = []
    for point_count, step_deg in [(30, 0.01), (1, 0), (5, 0), (2, 0.5)]:
        points = np.zeros(point_count, POINT)
        points["time_us"] = np.arange(point_count) * 60 * SECOND_US
        points["lon"] = point_count + np.arange(point_count) * step_deg
        sails.append(points)
    sampling = Sampling(spacing_m=200, max_gap_s=7500)
    for points, samples in zip(sails, sampling.build_samples(sails), strict=True):
        np.testing.assert_array_equal(samples, sampling.sample_sail(points))
