import numpy as np
import pytest
from scipy.spatial.distance import cdist

from aisnav_spark.patterns.kd_tree import PointPackets


@pytest.mark.parametrize("centre_count", [1, 16, 17, 300])
def test_search_equals_brute_force(centre_count):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(1001, 3))
    centres = rng.normal(size=(centre_count, 3))
    assert np.array_equal(PointPackets(points).find_nearest_centres(centres), cdist(points, centres).argmin(axis=1))
