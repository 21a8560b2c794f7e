"""The time under way along a path, from the speeds of the traffic at its nodes."""

import math
from typing import NamedTuple

import numpy as np

from aisnav_spark.geo import sphere
from aisnav_spark.paths.graph import NodeSpeeds
from aisnav_spark.paths.search import NO_NODE

# Speeds are log-normal. These hold where there is no traffic.
_DEFAULT_SPEED_KN = 12.0
_DEFAULT_LOG_SPEED_STD = 0.3
_DEFAULT_WEIGHT = 1.0  # in passages
_NODE_DECAY_M = 20_000  # along a path in open water, in which a node's influence falls by a factor of e
_MAX_SAMPLE_SPACING_M = _NODE_DECAY_M / 4
_INTERVAL_STDS = 1.28  # either side of the median, for 80%


class Duration(NamedTuple):
    median_s: float
    low_s: float
    high_s: float


def _measure_nearest_distances_m(samples_m: np.ndarray, nodes_m: np.ndarray) -> np.ndarray:
    """Return the distance from each of `samples_m` to the nearest of the ascending `nodes_m`."""
    bounds_m = np.concatenate([[-np.inf], nodes_m, [np.inf]])
    indexes = np.searchsorted(nodes_m, samples_m)
    return np.minimum(samples_m - bounds_m[indexes], bounds_m[indexes + 1] - samples_m)


def estimate_duration(speeds: NodeSpeeds, nodes: np.ndarray, xyz: np.ndarray, length_m: float) -> Duration:
    """Return the median duration and its 80% interval.

    A vessel that is fast in one cell is fast in the next, so the nodes' spreads are averaged, not added in quadrature.

    Args:
        speeds: Of every node.
        nodes: The node or `NO_NODE` at each point of a search's result. Open water takes the adjacent nodes'
            speeds, and the default speed far from them.
        xyz: Those points.
        length_m: The length of the line that was made of them.
    """
    is_node = nodes != NO_NODE
    pace = 1 / _DEFAULT_SPEED_KN
    log_std = _DEFAULT_LOG_SPEED_STD
    along_m = sphere.accumulate_distance_m(xyz)
    if is_node.any() and along_m[-1]:
        weight, log_speed, variance = (values[nodes[is_node]] for values in speeds)
        variance = (weight * variance + _DEFAULT_WEIGHT * _DEFAULT_LOG_SPEED_STD**2) / (weight + _DEFAULT_WEIGHT)
        nodes_m = along_m[is_node]
        samples_m = np.union1d(along_m, np.arange(0, along_m[-1], _MAX_SAMPLE_SPACING_M))
        node_shares = np.exp(-_measure_nearest_distances_m(samples_m, nodes_m) / _NODE_DECAY_M)
        paces = node_shares * np.interp(samples_m, nodes_m, np.exp(-log_speed)) + (1 - node_shares) * pace
        log_stds = node_shares * np.interp(samples_m, nodes_m, np.sqrt(variance)) + (1 - node_shares) * log_std
        pace = np.trapezoid(paces, samples_m) / along_m[-1]
        log_std = np.trapezoid(paces * log_stds, samples_m) / (pace * along_m[-1])
    median_s = float(length_m * pace / sphere.KNOT_M_S)
    factor = math.exp(_INTERVAL_STDS * log_std)
    return Duration(median_s=median_s, low_s=median_s / factor, high_s=median_s * factor)
