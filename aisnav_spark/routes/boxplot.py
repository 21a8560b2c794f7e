"""Functional boxplots, by scikit-fda, and band depth, for curves given as offsets (curves × stations)."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d

_FENCE_FACTOR = 1.5  # the fence's distance from the central band, in widths of that band (Sun and Genton, 2011)

# The central band is an envelope, so it is too narrow with few curves and too wide with many. These limit the fence's
# distance from the centreline, in robust standard deviations.
_MIN_FENCE_SPREADS = 4.5
_MAX_FENCE_SPREADS = 6.0
# A spread from n curves is too low at some station, so the fence widens by this / n, as Student's t does.
_SMALL_SAMPLE_COUNT = 5

# A deviation is common if this many of the curves reach as far, on the same side and in the same part of the line.
_MIN_COMMON_SHARE = 0.1
_MIN_COMMON_CURVE_COUNT = 3
_COMMON_WINDOW_SHARE = 0.1  # of the line
_COMMON_REACH_FACTOR = 2  # the curves that share a deviation scatter too
_MAX_COMMON_FENCE_SHARE = 0.25  # of the line's extent; a curve further out is on a different trip

_SIDE_SIGNS = np.array([[-1], [1]])  # of the left and right rows of a band


@dataclass(frozen=True, kw_only=True)
class Bands:
    """Each band has two rows of offsets: its left edge, and its right edge. Offsets increase to starboard."""

    central_m: np.ndarray  # the envelope of the deeper half of the curves
    fence_m: np.ndarray  # a curve that crosses it is an outlier


def compute_bands(offsets_m: np.ndarray, spread_m: np.ndarray) -> Bands:
    """Compute a functional boxplot with depth = 1 / (1 + max over stations of |offset| / spread), and a clipped fence.

    By band depth, a curve with a brief detour ranks as deep, and widens the band that should detect it.

    Args:
        offsets_m: The curves' offsets from the centreline.
        spread_m: The robust standard deviation at each station.
    """
    depths = 1 / (1 + (np.abs(offsets_m) / spread_m).max(axis=1))
    central_m = _compute_central_band_m(offsets_m, depths)
    left_m, right_m = central_m
    fence_distance_m = _SIDE_SIGNS * central_m + _FENCE_FACTOR * (right_m - left_m)
    fence_distance_m = np.clip(fence_distance_m, _MIN_FENCE_SPREADS * spread_m, _MAX_FENCE_SPREADS * spread_m)
    small_sample_factor = 1 + _SMALL_SAMPLE_COUNT / len(offsets_m)
    return Bands(central_m=central_m, fence_m=_SIDE_SIGNS * small_sample_factor * fence_distance_m)


def expand_fence_m(fence_m: np.ndarray, reaches_m: np.ndarray, extent_m: float) -> np.ndarray:
    """Widen a fence to contain each deviation that is common, such as a side channel that a minority of legs take.

    Args:
        fence_m: As in `Bands`.
        reaches_m: Each curve's greatest distance to the left and to the right, as sides × curves × stations.
        extent_m: The line's greatest distance from its start.
    """
    _, curve_count, station_count = reaches_m.shape
    common_count = max(_MIN_COMMON_CURVE_COUNT, math.ceil(_MIN_COMMON_SHARE * curve_count))
    if common_count > curve_count:
        return fence_m
    window_size = 2 * math.ceil(_COMMON_WINDOW_SHARE * station_count / 2) + 1
    nearby_reaches_m = maximum_filter1d(reaches_m, window_size, axis=2, mode="nearest")
    common_reach_m = np.sort(nearby_reaches_m, axis=1)[:, -common_count]
    common_fence_m = np.minimum(_COMMON_REACH_FACTOR * common_reach_m, _MAX_COMMON_FENCE_SHARE * extent_m)
    return _SIDE_SIGNS * np.maximum(np.abs(fence_m), common_fence_m)


def limit_fence_to_resolution_m(fence_m: np.ndarray, spacing_m: float) -> np.ndarray:
    """Keep a fence at least half of `spacing_m` out: a line whose stations are that far apart cuts bends by as much."""
    return _SIDE_SIGNS * np.maximum(np.abs(fence_m), spacing_m / 2)


def compute_classic_bands(offsets_m: np.ndarray) -> Bands:
    """Compute the functional boxplot of Sun and Genton (2011), which ranks the curves by modified band depth."""
    central_m = _compute_central_band_m(offsets_m, compute_band_depth(offsets_m))
    left_m, right_m = central_m
    return Bands(central_m=central_m, fence_m=central_m + _FENCE_FACTOR * _SIDE_SIGNS * (right_m - left_m))


def _compute_central_band_m(offsets_m: np.ndarray, depths: np.ndarray) -> np.ndarray:
    # Importing scikit-fda takes seconds, which only a process that fits routes should spend.
    from skfda import FDataGrid
    from skfda.exploratory.visualization import Boxplot

    boxplot = Boxplot(FDataGrid(offsets_m), depth_method=lambda _: depths, factor=_FENCE_FACTOR)
    return np.array(boxplot.central_envelope)[..., 0]


def compute_envelope_m(offsets_m: np.ndarray) -> np.ndarray:
    """Return the narrowest band that contains all the curves."""
    return np.array([offsets_m.min(axis=0), offsets_m.max(axis=0)])


def compute_band_depth(offsets_m: np.ndarray, reference_offsets_m: np.ndarray | None = None) -> np.ndarray:
    """Compute modified band depth: the mean over stations of the share of reference pairs that enclose a curve.

    Args:
        offsets_m: The curves to score.
        reference_offsets_m: The curves that form the pairs; by default `offsets_m`. The depth depends only on
            pointwise ranks, so quantile curves can replace a route's legs.
    """
    reference_m = offsets_m if reference_offsets_m is None else reference_offsets_m
    # Stations × curves, which fixes the order of the final sum, and so its rounding, as scikit-fda has it.
    station_offsets_m = np.ascontiguousarray(offsets_m.T)
    below_counts = np.zeros(station_offsets_m.shape, np.min_scalar_type(len(reference_m)))
    above_counts = np.zeros_like(below_counts)
    for reference_curve_m in reference_m[..., None]:
        below_counts += reference_curve_m < station_offsets_m
        above_counts += reference_curve_m > station_offsets_m
    curve_counts = np.arange(len(reference_m) + 1)
    pair_counts = curve_counts * (curve_counts - 1) / 2  # by the number of curves
    enclosing_counts = pair_counts[-1] - pair_counts.take(below_counts) - pair_counts.take(above_counts)
    return (enclosing_counts / pair_counts[-1]).mean(axis=0)
