"""LDA patterns compared with DBSCAN and a Gaussian mixture, as in section 4.4.1 of the patterns paper."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.metrics import adjusted_rand_score

from aisnav_spark.core.arrow import get_array
from aisnav_spark.patterns.codebook import LON_LAT
from aisnav_spark.report import figures
from aisnav_spark.report.extent import MapExtent
from aisnav_spark.studies import baselines
from aisnav_spark.studies.results import MAX_SHORELINE_VERTICES, Comparison, Row

_PLOTTED_WEIGHT_QUANTILE = 0.5  # codes with a lower weight are left off the map
_COLOUR_COUNT = 20  # in the tab20 colour map


class _MethodResult(NamedTuple):
    labels: np.ndarray  # each vector's cluster; -1 for noise
    plotted_lon_lat: np.ndarray
    plotted_labels: np.ndarray


def compute_purity(labels: np.ndarray, true_labels: np.ndarray) -> float:
    """Return the share of items whose true label is the most frequent one in their cluster."""
    return float(pd.crosstab(labels, true_labels).max(axis=1).sum() / len(labels))


def _summarise_clusters(labels: np.ndarray) -> Row:
    sizes = np.bincount(labels[labels >= 0], minlength=1)
    return {"groups": int(np.count_nonzero(sizes)), "largest_share": round(float(sizes.max() / len(labels)), 3)}


def _score_clusters(labels: np.ndarray, sail_indexes: np.ndarray, true_lanes: np.ndarray) -> Row:
    """Give each sail the most frequent label of its vectors, and score those labels against the known lanes."""
    label_by_sail = pd.Series(labels).groupby(sail_indexes).agg(lambda sail_labels: sail_labels.mode()[0])
    lanes = true_lanes[label_by_sail.index]
    has_lane = lanes != ""
    predicted = label_by_sail.to_numpy()[has_lane]
    expected = lanes[has_lane]
    return {
        "right_lane_and_direction": round(compute_purity(predicted, expected), 3),
        "adjusted_rand": round(adjusted_rand_score(predicted, expected), 3),
    }


def _plot_methods(results: dict[str, _MethodResult], extent: MapExtent) -> bytes:
    figure, panels = figures.create_panels(1, len(results), 4)
    shoreline = extent.load_shoreline(MAX_SHORELINE_VERTICES)
    for axes, (method, result) in zip(panels, results.items(), strict=True):
        figures.draw_base_map(axes, extent, method, shoreline)
        lon, lat = result.plotted_lon_lat.T
        colours = result.plotted_labels % _COLOUR_COUNT
        axes.scatter(lon, lat, s=5, c=colours, cmap="tab20", vmin=0, vmax=_COLOUR_COUNT - 1, linewidths=0)
    return figures.render_png(figure)


def compare_patterns(
    vectors: np.ndarray,
    sail_indexes: np.ndarray,
    mixes: np.ndarray,
    patterns: pa.Table,
    true_lanes: np.ndarray | None,
    seed: int,
) -> Comparison:
    """Cluster `vectors` by each baseline, and by the dominant topic of their sails.

    Args:
        vectors: Raw samples, as (lon, lat, heading, knots).
        sail_indexes: Each vector's sail, as a row of `mixes` and `true_lanes`.
        mixes: The sails' topic proportions (sails × topics).
        patterns: The lake's `patterns` table.
        true_lanes: Each sail's lane and direction, or "" if it has none. With None, the rows have no scores.
        seed: Seeds the Gaussian mixture.
    """
    extent = MapExtent.from_points(vectors[:, LON_LAT])
    vectors = np.column_stack([extent.unwrap_points(vectors), vectors[:, LON_LAT.stop :]])  # continuous across 180°
    weights = get_array(patterns, "weight")
    top_codes = patterns.filter(weights >= np.quantile(weights, _PLOTTED_WEIGHT_QUANTILE))
    results = {
        "LDA": _MethodResult(
            labels=mixes.argmax(axis=1)[sail_indexes],
            plotted_lon_lat=extent.unwrap_points(np.column_stack([top_codes["lon"], top_codes["lat"]])),
            plotted_labels=get_array(top_codes, "topic"),
        )
    }
    clusterings = {
        "DBSCAN": baselines.cluster_with_dbscan(vectors),
        "Gaussian mixture": baselines.cluster_with_gaussian_mixture(vectors, seed),
    }
    for method, (labels, is_plotted) in clusterings.items():
        results[method] = _MethodResult(
            labels=labels, plotted_lon_lat=vectors[is_plotted, LON_LAT], plotted_labels=labels[is_plotted]
        )

    rows = []
    for method, result in results.items():
        row = {"method": method, **_summarise_clusters(result.labels)}
        if true_lanes is not None:
            row |= _score_clusters(result.labels, sail_indexes, true_lanes)
        rows.append(row)
    return Comparison(rows=rows, png=_plot_methods(results, extent))
