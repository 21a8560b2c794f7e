"""The quadtree of water, against the coastline that it is built from."""

import numpy as np
import pytest

from aisnav_spark.geo import coastline
from aisnav_spark.paths import water
from aisnav_spark.paths.water_source import to_pixels


@pytest.mark.parametrize(("west", "south"), [(-71, 41), (178.9, -17.2), (-180, -17.2), (4.5, 60), (-83, 41.5)])
def test_water_is_never_land_and_omits_only_the_shore(west, south):
    lon, lat = np.random.default_rng(0).random((2, 3000)) + np.array([[west], [south]])
    is_near_shore, is_on_land = coastline.classify_shore_proximity(lon, lat, within_m=250)
    is_water = water.mask_water(water.load_quadtree(), to_pixels(lon, lat))
    assert is_water.any() and is_on_land.any()
    assert not (is_water & is_on_land).any()
    assert (is_water | is_on_land | is_near_shore).all()
