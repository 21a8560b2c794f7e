"""The centreline of a set of curves, and their spread around it."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from aisnav_spark.geo import sphere
from aisnav_spark.routes.curves import (
    CurveProjection,
    compute_starboard_normals,
    compute_station_medians,
    compute_trimmed_mean,
    resample_line,
)

MIN_SPREAD_M = 50.0  # legs meet at the ports, where without a minimum every small offset would be an outlier

_MAD_TO_STANDARD_DEVIATION = 1.4826  # for a normal distribution
_SPREAD_WINDOWS_PER_LINE = 6  # the spread is smoothed over a sixth of the line
_MIN_SPREAD_WINDOW_STATIONS = 3
_MIN_UNSMOOTHED_SHARE = 0.75  # smoothing preserves this much of a local peak in the spread

_TRIM_SHARE = 0.2  # at each tail: nearly as robust as the median, with a sixth less error
_MIN_BANDWIDTH_STATIONS = 0.4  # gives adjacent stations enough weight to define a regression line
_UNDERFLOW_EXPONENT = -746  # below this, `np.exp` returns 0, and takes several times as long
_SPACING_EPSILON_M = 1e-6  # avoids division by zero on a line of zero length


def estimate_spread_m(projection: CurveProjection, curve_indexes: np.ndarray) -> np.ndarray:
    """Estimate the standard deviation of the given curves at each station, as 1.4826 × median(|offset|).

    The estimate is smoothed along the line, because it is noisy with few curves.
    """
    distances_m = np.abs(projection.offsets_m[curve_indexes])
    raw_m = _MAD_TO_STANDARD_DEVIATION * compute_station_medians(distances_m, projection.is_observed[curve_indexes])
    window_size = max(len(raw_m) // _SPREAD_WINDOWS_PER_LINE, _MIN_SPREAD_WINDOW_STATIONS)
    smoothed_m = uniform_filter1d(raw_m, window_size, mode="nearest")
    return np.maximum(np.maximum(smoothed_m, _MIN_UNSMOOTHED_SHARE * raw_m), MIN_SPREAD_M)


def refine_centreline(line: np.ndarray, projection: CurveProjection, curve_indexes: np.ndarray) -> np.ndarray:
    """Move `line` to the pointwise trimmed mean of some curves, and cut or extend it to their median start and end.

    A sideways shift folds a line on the inside of bends, so the result is smoothed, with a bandwidth of the spread
    plus the shift.

    Args:
        line: The line to move.
        projection: Curves projected on `line`.
        curve_indexes: The curves of `projection` to follow.
    """
    offsets_m = projection.offsets_m[curve_indexes]
    shift_m = compute_trimmed_mean(offsets_m, projection.is_observed[curve_indexes], _TRIM_SHARE)
    shifted_line = line + compute_starboard_normals(line) * shift_m[:, None]

    spacing_m = sphere.accumulate_distance_m(line)[-1] / (len(line) - 1) + _SPACING_EPSILON_M
    bandwidth_m = estimate_spread_m(projection, curve_indexes) + np.abs(shift_m)
    smoothed_line = _smooth_line(shifted_line, np.maximum(bandwidth_m / spacing_m, _MIN_BANDWIDTH_STATIONS))

    start_station = np.median(projection.station[projection.curve_bounds[curve_indexes]])
    end_station = np.median(projection.station[projection.curve_bounds[curve_indexes + 1] - 1])
    return resample_line(_evaluate_line(smoothed_line, np.linspace(start_station, end_station, len(line))))


def _smooth_line(line: np.ndarray, bandwidth_stations: np.ndarray) -> np.ndarray:
    """Apply local linear regression with a Gaussian kernel. Unlike a moving average, it does not shorten the line.

    The weight of the station at lag d is proportional to K(d) × (S₂ - d × S₁), where Sₙ = Σ K(d) × dⁿ.
    """
    stations = np.arange(len(line), dtype=float)
    lags = stations[None, :] - stations[:, None]
    exponents = -0.5 * (lags / bandwidth_stations[:, None]) ** 2
    kernel = np.exp(exponents, out=np.zeros_like(exponents), where=exponents > _UNDERFLOW_EXPONENT)
    first_moment = (kernel * lags).sum(axis=1, keepdims=True)
    second_moment = (kernel * lags**2).sum(axis=1, keepdims=True)
    weights = kernel * (second_moment - lags * first_moment)
    return np.einsum("ij,jk->ik", weights / weights.sum(axis=1, keepdims=True), line)


def _evaluate_line(line: np.ndarray, stations: np.ndarray) -> np.ndarray:
    """Return the points of `line` at fractional `stations`, with linear extrapolation beyond its ends."""
    before_start_m = np.minimum(stations, 0)[:, None] * (line[1] - line[0])
    after_end_m = np.maximum(stations - (len(line) - 1), 0)[:, None] * (line[-1] - line[-2])
    return sphere.interpolate_line(stations, np.arange(len(line)), line) + (before_start_m + after_end_m)
