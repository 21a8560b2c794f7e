"""A lane's centreline and corridors, from the functional boxplot of the tracks along an edge."""

from typing import Any

import numpy as np
import shapely
from scipy.ndimage import gaussian_filter1d

from aisnav_spark.geo import sphere
from aisnav_spark.geo.geometry import build_corridor
from aisnav_spark.lanes.sections import Traffic
from aisnav_spark.lanes.tracing import find_members
from aisnav_spark.routes.boxplot import compute_bands
from aisnav_spark.routes.curves import compute_starboard_normals, compute_trimmed_mean

_MEMBER_SPREADS = 4.0
_MAX_CURVE_COUNT = 60
_MIN_CURVE_COUNT = 3
_TRIM_SHARE = 0.2
_SMOOTHING_STATIONS = 1.0
_SPREAD_SMOOTHING_STATIONS = 3.0
_NORMAL_90_SPREADS = np.array([-1.645, 1.645])
_SMALL_SAMPLE_COUNT = 2  # new tracks scatter more widely than the n that a lane was fitted to, by about this / n
_NORMAL_PRIOR_RUN_COUNT = 10  # the tails of fewer runs are mostly chance


def _smooth_between_ends(values: np.ndarray, bandwidth_stations: float) -> np.ndarray:
    """Smooth along the first axis. Reflection through each end keeps that end's value."""
    margin = len(values) - 1
    padded = np.pad(values, [(margin, margin)] + [(0, 0)] * (values.ndim - 1), "reflect", reflect_type="odd")
    smoothed = gaussian_filter1d(padded, bandwidth_stations, axis=0, mode="nearest")[margin : margin + len(values)]
    smoothed[[0, -1]] = values[[0, -1]]
    return smoothed


def _build_curves(runs: np.ndarray, stations: np.ndarray, scores: np.ndarray, station_count: int) -> np.ndarray:
    """Return the standard scores of the longest runs, as curves × stations, interpolated where a run is absent."""
    order = np.argsort(runs, kind="stable")
    bounds = np.append(0, np.cumsum(np.bincount(runs)))
    longest = np.argsort(-np.diff(bounds), kind="stable")[:_MAX_CURVE_COUNT]
    indexes_by_run = (order[bounds[run] : bounds[run + 1]] for run in longest)
    return np.array([np.interp(np.arange(station_count), stations[i], scores[i]) for i in indexes_by_run])


def fit_lane(traffic: Traffic, stations: np.ndarray) -> dict[str, Any] | None:
    """Return the columns of `lanes` that describe the shape of an edge, whose ends do not move, or None if no tracks
    follow it.
    """
    stations = stations.copy()
    line = sphere.project_to_surface(_smooth_between_ends(stations["centre"], _SMOOTHING_STATIONS))
    starboard = compute_starboard_normals(line)
    spread_m = np.exp(gaussian_filter1d(np.log(stations["spread_m"]), _SPREAD_SMOOTHING_STATIONS, mode="nearest"))
    stations["centre"] = line
    stations["direction"] = np.cross(sphere.to_unit_vector(line), starboard)
    stations["spread_m"] = spread_m
    members = find_members(traffic, stations, _MEMBER_SPREADS)
    run_ids, runs = np.unique(traffic.run[members["segment"]], return_inverse=True)
    if len(run_ids) < _MIN_CURVE_COUNT:
        return None

    offsets_m = spread_m * _build_curves(
        runs, members["station"], members["offset_m"] / spread_m[members["station"]], len(line)
    )
    shift_m = compute_trimmed_mean(offsets_m, np.ones(offsets_m.shape, bool), _TRIM_SHARE)
    shift_m[[0, -1]] = 0
    shift_m = _smooth_between_ends(shift_m, _SPREAD_SMOOTHING_STATIONS)
    line = sphere.project_to_surface(line + starboard * shift_m[:, None])
    bands = compute_bands(offsets_m - shift_m, spread_m)

    scores = (members["offset_m"] - shift_m[members["station"]]) / spread_m[members["station"]]
    tails = np.quantile(scores, [0.05, 0.95], weights=traffic.weight[members["segment"]], method="inverted_cdf")
    run_count = len(members) / len(line)  # at the mean station
    tails = (run_count * tails + _NORMAL_PRIOR_RUN_COUNT * _NORMAL_90_SPREADS) / (run_count + _NORMAL_PRIOR_RUN_COUNT)
    band_90_m = np.outer(tails, spread_m) * (1 + _SMALL_SAMPLE_COUNT / max(run_count, _MIN_CURVE_COUNT))
    along_m = sphere.accumulate_distance_m(line)
    return {
        "centreline": shapely.linestrings(*sphere.to_lonlat(line)).wkb,
        "corridor_50": build_corridor(line, starboard, np.clip(bands.central_m, *band_90_m)).wkb,
        "corridor_90": build_corridor(line, starboard, band_90_m).wkb,
        "width_90_m": round(float(np.trapezoid(band_90_m[1] - band_90_m[0], along_m) / along_m[-1]), 1),
        "length_m": round(float(along_m[-1]), 1),
        "left_90_m": -band_90_m[0].round(1),
        "right_90_m": band_90_m[1].round(1),
        "fence_left_m": -bands.fence_m[0].round(1),
        "fence_right_m": bands.fence_m[1].round(1),
    }
