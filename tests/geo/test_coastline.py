"""Land, water and the distance to the shore, at known positions."""

import numpy as np
import pytest
import shapely

from aisnav_spark.geo import coastline

# Longitude, latitude, whether within 400 m of a shore, and whether on land.
POSITIONS = {
    "Hudson above Weehawken": (-73.977, 40.805, True, False),
    "Battery Park": (-74.016, 40.703, True, True),
    "Kill Van Kull": (-74.12, 40.6435, True, False),
    "Paris": (2.35, 48.85, False, True),
    "Atlantic": (-30, 40, False, False),
    "Lake Michigan": (-87, 43.5, False, False),
    "Manitoulin Island, in Lake Huron": (-82.3, 45.72, False, True),
    "Caspian Sea": (51, 41, False, False),
    "Chukotka, east of the antimeridian": (-179.9, 67, False, True),
}


@pytest.mark.parametrize("name", POSITIONS)
def test_position_is_classified_alike_alone_and_among_others(name):
    lon, lat, *expected = POSITIONS[name]
    all_lon, all_lat, *_ = np.array(list(POSITIONS.values())).T
    alone = coastline.classify_shore_proximity(np.array([lon]), np.array([lat]), 400)
    among_others = coastline.classify_shore_proximity(all_lon, all_lat, 400)
    assert np.ravel(alone).tolist() == expected
    assert np.array(among_others)[:, list(POSITIONS).index(name)].tolist() == expected


def test_box_across_the_antimeridian_has_land_on_both_sides():
    west, _, east, _ = shapely.total_bounds(coastline.load_polygons((179, 66, 181, 68)))
    assert (west, east) == (179, 181)
