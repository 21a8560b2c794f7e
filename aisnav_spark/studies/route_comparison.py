"""A lake's outliers and centrelines compared with the baselines of sections 4.2 and 4.3 of the routes paper."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.spatial import KDTree
from sklearn.metrics import precision_recall_fscore_support

from aisnav_spark.geo import sphere
from aisnav_spark.geo.clusters import compute_median_point
from aisnav_spark.report import figures
from aisnav_spark.report.extent import MapExtent
from aisnav_spark.routes import anchored
from aisnav_spark.routes.curves import decode_curve, resample_line
from aisnav_spark.routes.endpoints import Endpoints
from aisnav_spark.routes.fitting import fit_routes
from aisnav_spark.routes.route import Route, decode_line
from aisnav_spark.simulate.scoring import compute_distance_to_line_m
from aisnav_spark.studies import baselines
from aisnav_spark.studies.results import Comparison, Row

_LAKE_METHOD = "This lake"
_DEFAULT_METHOD = "aisnav"
_CENTRELINE_METHOD_COUNT = 1 + len(baselines.DENSITY_CELL_COUNTS)
_MIN_TRAINING_LEGS = 3  # the fewest that `routes.min_legs` allows
_MAX_PLOTTED_LENGTH_M = 20_000  # a longer route's centrelines are plotted only if there is no shorter one
_REFERENCE_POINT_COUNT = 4000  # a distance is measured to the nearest of a line's points, so they must be dense
_MEASURED_POINT_COUNT = 500


@dataclass(frozen=True)
class RouteSample:
    """A route with a sample of its legs."""

    route: Row  # of `routes`
    title: str
    legs: pd.DataFrame  # with an `is_detour` column if the truth is known
    true_lane: np.ndarray | None  # as xyz

    def decode_curves(self) -> list[np.ndarray]:
        return [decode_curve(wkb) for wkb in self.legs["geometry"]]


def _to_lon_lat(xyz: np.ndarray) -> np.ndarray:
    return np.column_stack(sphere.to_lonlat(xyz))


def _flag_outliers(sample: RouteSample) -> dict[str, np.ndarray]:
    """Return each method's mask of the outliers among `sample.legs`."""
    legs = sample.legs
    curves = sample.decode_curves()
    is_outside_fence = np.zeros(len(legs), bool)
    if route_rows := anchored.fit_routes(curves):
        route = Route.from_row(route_rows[0] | {"route_id": ""})
        is_outside_fence = anchored.score_legs(curves, route)["is_outlier"]
    duration_s = (legs["end_time"] - legs["start_time"]).dt.total_seconds()
    return {
        _LAKE_METHOD: legs["is_outlier"].to_numpy(bool),
        "The paper's fence": is_outside_fence,
        "Mahalanobis": baselines.flag_mahalanobis_outliers(legs["distance_m"].to_numpy(), duration_s.to_numpy()),
    }


def _plot_outliers(sample: RouteSample, masks: dict[str, np.ndarray]) -> bytes:
    tracks = [_to_lon_lat(curve["xyz"]) for curve in sample.decode_curves()]
    extent = MapExtent.from_points(np.vstack(tracks), 0)
    tracks = [extent.unwrap_points(track) for track in tracks]
    figure, panels = figures.create_panels(1, len(masks), 3.5)
    for axes, (method, is_outlier) in zip(panels, masks.items(), strict=True):
        figures.draw_base_map(axes, extent, method)
        figures.draw_lines(axes, [tracks[index] for index in np.flatnonzero(~is_outlier)], figures.GREY, 0.3)
        figures.draw_lines(axes, [tracks[index] for index in np.flatnonzero(is_outlier)], figures.ORANGE, 0.9)
    figure.suptitle(sample.title, parse_math=False, fontsize=10)
    return figures.render_png(figure)


def compare_outliers(samples: Sequence[RouteSample]) -> Comparison:
    """Count and score each method's outliers on all routes, and plot the route on which the lake has the most."""
    masks_by_route = [_flag_outliers(sample) for sample in samples]
    legs = pd.concat([sample.legs for sample in samples])
    rows = []
    for method in masks_by_route[0]:
        is_outlier = np.concatenate([masks[method] for masks in masks_by_route])
        row = {"method": method, "legs": len(is_outlier), "flagged": int(is_outlier.sum())}
        if "is_detour" in legs:
            precision, recall, f1, _ = precision_recall_fscore_support(
                legs["is_detour"], is_outlier, average="binary", zero_division=0
            )
            row |= {"precision": round(precision, 3), "recall": round(recall, 3), "f1": round(f1, 3)}
        rows.append(row)
    plotted_index = int(np.argmax([masks[_LAKE_METHOD].sum() for masks in masks_by_route]))
    return Comparison(rows=rows, png=_plot_outliers(samples[plotted_index], masks_by_route[plotted_index]))


def _fit_centrelines(sample: RouteSample, curves: Sequence[np.ndarray]) -> dict[str, np.ndarray] | None:
    """Return each method's centreline of `curves` as xyz, or None if any method has none."""
    min_legs = max(len(curves) // 2, _MIN_TRAINING_LEGS)  # so that the only route is that of most curves
    route_rows = fit_routes(curves, min_legs, Endpoints.from_row(sample.route))
    if not route_rows:
        return None
    lines = {_DEFAULT_METHOD: decode_line(route_rows[0]["centreline"])}
    endpoints = np.array([compute_median_point(np.array([curve["xyz"][end] for curve in curves])) for end in (0, -1)])
    length_m = float(np.median([sphere.accumulate_distance_m(curve["xyz"])[-1] for curve in curves]))
    for cell_count in baselines.DENSITY_CELL_COUNTS:
        line = baselines.fit_density_centreline(curves, endpoints, length_m / cell_count)
        if line is None or len(line) < 2:
            return None
        lines[f"Density, {cell_count} cells long"] = line
    return lines


def _measure_held_out_error_m(line: np.ndarray, curves: Sequence[np.ndarray]) -> float:
    """Return the median over `curves` of the mean distance of a curve's points from `line`."""
    tree = KDTree(resample_line(line, _REFERENCE_POINT_COUNT))
    return float(np.median([tree.query(curve["xyz"])[0].mean() for curve in curves]))


def _draw_centrelines(panels: Sequence[Axes], lines: dict[str, np.ndarray], curves: Sequence[np.ndarray]) -> None:
    extent = MapExtent.from_points(_to_lon_lat(lines[_DEFAULT_METHOD]), 0)
    tracks = [extent.unwrap_points(_to_lon_lat(curve["xyz"])) for curve in curves]
    for axes, (method, line) in zip(panels, lines.items(), strict=True):
        figures.draw_base_map(axes, extent, method)
        figures.draw_lines(axes, tracks, figures.SKY_BLUE, 0.3, 0.3)
        figures.draw_lines(axes, [extent.unwrap_points(_to_lon_lat(line))], figures.TEXT_COLOUR, 1)


def compare_centrelines(samples: Sequence[RouteSample]) -> Comparison:
    """Fit each method to half of a route's legs, and measure its line against the others, and any true lane."""
    errors: list[Row] = []
    figure, panels = figures.create_panels(1, _CENTRELINE_METHOD_COUNT, 2.6)
    for sample in sorted(samples, key=lambda sample: sample.route["length_m"] > _MAX_PLOTTED_LENGTH_M):
        curves = sample.decode_curves()
        training_curves = curves[::2]
        held_out_curves = curves[1::2]
        lines = _fit_centrelines(sample, training_curves)
        if lines is None:
            continue
        if not errors:
            figure.suptitle(sample.title, parse_math=False, fontsize=10)
            _draw_centrelines(panels, lines, held_out_curves)
        for method, line in lines.items():
            error: Row = {
                "method": method,
                "mean_m_from_held_out_legs": _measure_held_out_error_m(line, held_out_curves),
            }
            if sample.true_lane is not None:
                distances_m = compute_distance_to_line_m(resample_line(line, _MEASURED_POINT_COUNT), sample.true_lane)
                error["mean_m_from_truth"] = float(distances_m.mean())
            errors.append(error)
    rows = []
    if errors:
        for method, method_errors in pd.DataFrame(errors).groupby("method", sort=False):
            means_m = method_errors.drop(columns="method").mean().round(1)
            rows.append({"method": method, "routes": len(method_errors), **means_m.to_dict()})
    return Comparison(rows=rows, png=figures.render_png(figure))
