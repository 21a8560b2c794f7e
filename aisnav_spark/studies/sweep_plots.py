"""A sweep's figures, each as the bytes of a PNG file."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import LogNorm

from aisnav_spark.geo import sphere
from aisnav_spark.patterns.codebook import LON_LAT, SPEED_COLUMN, Codebook, to_physical_units
from aisnav_spark.patterns.topics import TopicModel
from aisnav_spark.report import figures
from aisnav_spark.report.extent import MapExtent
from aisnav_spark.report.pattern_arrows import build_pattern_arrows
from aisnav_spark.studies.results import MAX_SHORELINE_VERTICES, Row

_UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
_CHILD_TOPIC_COUNT = 3


def plot_metrics(rows: Sequence[Row], x_column: str, y_columns: Sequence[str]) -> bytes:
    """Plot each of `y_columns` in a panel, with a line for each `method` if the rows have that column."""
    figure, panels = figures.create_panels(1, len(y_columns), 2.6)
    methods = dict.fromkeys(row.get("method") for row in rows)
    for axes, y_column in zip(panels, y_columns, strict=True):
        for method, colour in zip(methods, (figures.BLUE, figures.ORANGE), strict=False):
            method_rows = [row for row in rows if row.get("method") == method]
            x = [row[x_column] for row in method_rows]
            y = [row[y_column] for row in method_rows]
            axes.plot(x, y, ".-", color=colour, label=method)
        axes.set(xlabel=x_column, title=y_column.replace("_", " "))
    if "method" in rows[0]:
        panels[0].legend()
    return figures.render_png(figure)


def plot_heatmap(cells: np.ndarray, counts: np.ndarray, cell_size_deg: np.ndarray, extent: MapExtent) -> bytes:
    """Plot `counts` of positions. A row of `cells` is a south-west corner as (lon, lat) divided by `cell_size_deg`."""
    figure, (axes,) = figures.create_panels(1, 1, 6)
    corners = extent.unwrap_points(cells * cell_size_deg)[:, None] + cell_size_deg * _UNIT_SQUARE
    south_west, north_east = extent.box.reshape(2, 2)
    padded_box = np.append(south_west - cell_size_deg, north_east + cell_size_deg)
    figures.draw_base_map(axes, MapExtent(extent.middle, padded_box))
    norm = LogNorm(1, max(counts.max(), 2))
    squares = PolyCollection(list(corners), array=counts, norm=norm, cmap="viridis_r", alpha=0.7)
    figure.colorbar(axes.add_collection(squares, autolim=False), label="Positions", shrink=0.8)
    return figures.render_png(figure)


def plot_reconstructions(sail_samples: np.ndarray, decoded_by_title: Mapping[str, np.ndarray]) -> bytes:
    """Plot a sail's samples, and the centres to which each codebook quantises them."""
    sail = to_physical_units(sail_samples)
    extent = MapExtent.from_points(sail[:, LON_LAT], 0)
    shoreline = extent.load_shoreline(MAX_SHORELINE_VERTICES)
    figure, panels = figures.create_panels(2, 3)
    for axes, (title, samples) in zip(panels, {"The sail": sail_samples, **decoded_by_title}.items(), strict=True):
        figures.draw_base_map(axes, extent, title, shoreline)
        figures.draw_lines(axes, [extent.unwrap_points(sail)], figures.GREY, 0.5)
        axes.plot(*extent.unwrap_points(to_physical_units(samples)).T, ".", markersize=3, color=figures.BLUE)
    return figures.render_png(figure)


def _find_most_divided_topic(coarse: TopicModel, fine: TopicModel) -> tuple[int, list[int]]:
    """Return the coarse topic that contributes most to its second and third fine topics, and its main fine topics.

    A coarse topic's contribution to a fine one is their squared cosine times the fine one's weight above the prior.
    """
    fine_mass = fine.weights.sum(axis=1) - fine.weights.shape[1] * fine.weights.min(axis=1)
    cosines = sphere.to_unit_vector(fine.weights - fine.weights.min()) @ sphere.to_unit_vector(coarse.weights).T
    contributions = cosines**2 * fine_mass[:, None]  # fine × coarse
    secondary_contributions = np.sort(contributions, axis=0)[-_CHILD_TOPIC_COUNT:-1].sum(axis=0)
    parent = int(secondary_contributions.argmax())
    return parent, np.argsort(-contributions[:, parent])[:_CHILD_TOPIC_COUNT].tolist()


def plot_topic_split(coarse: TopicModel, fine: TopicModel, codebook: Codebook) -> bytes:
    """Plot one topic of `coarse` beside the topics of `fine` that it divides into (patterns paper, 4.3.3)."""
    parent, children = _find_most_divided_topic(coarse, fine)
    plotted_topics = [(coarse, parent), *((fine, child) for child in children)]
    codebook_table = codebook.to_table()
    full_extent = MapExtent.from_points(to_physical_units(codebook.centres)[:, LON_LAT])
    arrows_by_panel = [
        build_pattern_arrows(model.build_patterns_table(codebook_table), full_extent)[topic]
        for model, topic in plotted_topics
    ]
    all_arrows = np.vstack(arrows_by_panel)
    max_speed_kn = all_arrows[:, SPEED_COLUMN].max()
    extent = full_extent.crop_to_points(all_arrows)
    shoreline = extent.load_shoreline(MAX_SHORELINE_VERTICES)
    figure, panels = figures.create_panels(1, 1 + _CHILD_TOPIC_COUNT, 3)
    for axes, arrows, (model, topic) in zip(panels, arrows_by_panel, plotted_topics, strict=True):
        figures.draw_base_map(axes, extent, f"Topic {topic} of {len(model.weights)}", shoreline)
        quiver = figures.draw_arrows(axes, arrows, max_speed_kn)
    figure.colorbar(quiver, label="knots", shrink=0.8)
    return figures.render_png(figure)
