import numpy as np
import pytest

from aisnav_spark.geo import compiled_sphere, sphere


def test_compiled_conversion_equals_numpys():
    lon = np.array([0, 90, -180, 4.4, 170])
    lat = np.array([0, 0, 0, 51.2, -90])
    xyz = compiled_sphere.to_xyz(lon, lat)
    assert xyz[:3] / sphere.EARTH_RADIUS_M == pytest.approx(np.array([[1, 0, 0], [0, 1, 0], [-1, 0, 0]]))
    assert xyz == pytest.approx(sphere.to_xyz(lon, lat), abs=1e-6)
