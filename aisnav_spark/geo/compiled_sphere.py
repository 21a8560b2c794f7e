"""`sphere.to_xyz` for long arrays, twice as fast. It is separate so that `sphere` does not import numba."""

import numpy as np
from numba import njit

from aisnav_spark.geo import sphere

_to_unit_components = njit(inline="always")(sphere.to_unit_components)


@njit(cache=True, nogil=True)
def _convert_points(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    xyz = np.empty((len(lon), 3))
    for index in range(len(lon)):
        xyz[index, 0], xyz[index, 1], xyz[index, 2] = _to_unit_components(lon[index], lat[index])
    xyz *= sphere.EARTH_RADIUS_M
    return xyz


def to_xyz(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    return _convert_points(lon.astype(float), lat.astype(float))  # copies, so that one compiled signature serves all
