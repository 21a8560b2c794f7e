"""The grid of the table `density`: square cells in EPSG:6933, the global equal-area projection of EASE-Grid 2.0.

The grid depends only on the cell size, so cells of different days and lakes coincide. `cell_x` counts east from 0°,
and `cell_y` north from the equator. On the ground a cell is a rectangle of meridians and parallels, with the same area
at every latitude.
"""

from dataclasses import dataclass

import numpy as np

CRS = "EPSG:6933"
CRS_CENTRED_ON_ANTIMERIDIAN = "+proj=cea +lat_ts=30 +lon_0=180 +datum=WGS84 +units=m"

# WGS84, with a standard parallel of 30°.
_SEMI_MAJOR_AXIS_M = 6_378_137.0
_ECCENTRICITY = 0.0818191908426215
_EQUATOR_SCALE = np.cos(np.radians(30)) / np.sqrt(1 - (_ECCENTRICITY * np.sin(np.radians(30))) ** 2)
_HALF_WORLD_WIDTH_M = np.pi * _SEMI_MAJOR_AXIS_M * _EQUATOR_SCALE

_DEFAULT_SIZES_M = np.array([20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 20_000])
_CELLS_PER_SAIL = 300  # a typical sail then spans a screen at a few pixels a cell
_MAX_CELLS_PER_STEP = 8  # finer cells would show the interpolation between fixes, and multiply the rows
_SIZE_WITHOUT_SAILS_M = 500.0


@dataclass(frozen=True)
class DensityGrid:
    cell_m: float

    @property
    def column_count(self) -> int:
        """The number of cells around the world. It is even, so that both 0° and 180° are cell boundaries."""
        return 2 * round(_HALF_WORLD_WIDTH_M / self.cell_m)

    @property
    def side_m(self) -> float:
        """`cell_m`, adjusted to divide the world's width: by under 0.003% for 1 km."""
        return 2 * _HALF_WORLD_WIDTH_M / self.column_count

    def project_points(self, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return coordinates in cells, whose floors are `cell_x` and `cell_y`.

        This is the ellipsoidal cylindrical equal-area projection, several times as fast as through PROJ.
        """
        scaled_sine = _ECCENTRICITY * np.sin(np.radians(lat))
        zone_area = scaled_sine / (1 - scaled_sine**2) + np.arctanh(scaled_sine)
        y_scale_m = _SEMI_MAJOR_AXIS_M * (1 - _ECCENTRICITY**2) / (2 * _EQUATOR_SCALE * _ECCENTRICITY)
        return lon / 360 * self.column_count, zone_area * (y_scale_m / self.side_m)

    def to_longitudes(self, x: np.ndarray) -> np.ndarray:
        return x * 360 / self.column_count

    def to_latitudes(self, y: np.ndarray) -> np.ndarray:
        from pyproj import Proj

        _, pole_y = self.project_points(np.zeros(1), np.array([90.0]))
        distinct_y, indexes = np.unique(np.clip(y, -pole_y, pole_y), return_inverse=True)
        _, lat = Proj(CRS)(np.zeros(len(distinct_y)), distinct_y * self.side_m, inverse=True)
        return np.asarray(lat)[indexes]


def choose_cell_size_m(distance_m: np.ndarray, point_counts: np.ndarray) -> float:
    """Return a round cell size for traffic whose sails have these lengths and numbers of fixes.

    The size follows the median sail by distance sailed. Unlike the data's extent, that is the same for one harbour and
    for two distant ones.
    """
    if not distance_m.sum():
        return _SIZE_WITHOUT_SAILS_M
    median_sail_m = np.quantile(distance_m, 0.5, weights=distance_m, method="inverted_cdf")
    mean_step_m = distance_m.sum() / point_counts.sum()
    size_m = max(median_sail_m / _CELLS_PER_SAIL, mean_step_m / _MAX_CELLS_PER_STEP)
    return float(_DEFAULT_SIZES_M[np.argmin(np.abs(np.log(_DEFAULT_SIZES_M / size_m)))])
