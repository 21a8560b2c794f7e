"""Density on a map's panels, in vessel-hours per km² on one logarithmic scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import matplotlib
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from aisnav_spark.core.arrow import get_array
from aisnav_spark.report.pdf.layout import Rectangle
from aisnav_spark.report.pdf.maps import Panel
from aisnav_spark.report.traffic import DensityFigures

_MAX_CELLS_PER_INCH = 130  # smaller cells would be lost in print, so they are merged
_COLOUR_QUANTILES = (0.1, 0.995)  # of the occupied cells; a few berths would otherwise take half of the scale
_COLOURS = ListedColormap(matplotlib.colormaps["inferno_r"](np.linspace(0.04, 0.95, 256)))


@dataclass(frozen=True, kw_only=True)
class DensityImage:
    lon_edges: np.ndarray
    lat_edges: np.ndarray
    hours_per_km2: np.ndarray  # a row for each latitude


def build_density_image(density: DensityFigures, box: Sequence[float], width_in: float) -> DensityImage:
    """Average the cells in `box` (west, south, east, north; it may run past 180°) for a map `width_in` wide."""
    grid = density.grid
    (west_x, east_x), (south_y, north_y) = grid.project_points(np.array(box[::2]), np.array(box[1::2]))
    merge_factor = math.ceil((east_x - west_x) / (width_in * _MAX_CELLS_PER_INCH))
    x_edges = np.arange(math.floor(west_x), east_x + merge_factor, merge_factor)
    y_edges = np.arange(math.floor(south_y), north_y + merge_factor, merge_factor)
    x = (get_array(density.cells, "cell_x") - x_edges[0]) % grid.column_count + x_edges[0]
    y = get_array(density.cells, "cell_y")
    hours, _, _ = np.histogram2d(y + 0.5, x + 0.5, (y_edges, x_edges), weights=get_array(density.cells, "hours"))
    return DensityImage(
        lon_edges=grid.to_longitudes(x_edges),
        lat_edges=grid.to_latitudes(y_edges),
        hours_per_km2=hours / (merge_factor * grid.side_m / 1000) ** 2,
    )


def draw_density(figure: Figure, panels: Sequence[Panel], density: DensityFigures, legend_rectangle: Rectangle) -> None:
    images = []
    for panel in panels:
        (west, east), (south, north) = panel.axes.get_xlim(), panel.axes.get_ylim()
        width_in = panel.axes.get_position().width * figure.get_figwidth()
        images.append(build_density_image(density, (west, south, east, north), width_in))
    values = np.concatenate([image.hours_per_km2[image.hours_per_km2 > 0] for image in images])
    if not len(values):
        return
    low, high = np.quantile(values, _COLOUR_QUANTILES)
    norm = LogNorm(low, max(high, 10 * low))  # at least a decade, so that the legend has labels
    for panel, image in zip(panels, images, strict=True):
        occupied_values = np.ma.masked_equal(image.hours_per_km2, 0)
        panel.axes.pcolormesh(
            image.lon_edges, image.lat_edges, occupied_values, cmap=_COLOURS, norm=norm, rasterized=True
        )

    legend = figure.colorbar(
        ScalarMappable(norm, _COLOURS),
        figure.add_axes(legend_rectangle),
        orientation="horizontal",
        extend="both",
        ticks=LogLocator(subs=(1,) if high > 1000 * low else (1, 3)),
        format=lambda value, _: np.format_float_positional(value, 1, fractional=False, trim="-"),
    )
    legend.ax.xaxis.set_minor_locator(NullLocator())
    legend.ax.tick_params(labelsize=7, length=2, pad=1)
    label = "Vessel-hours per km², over the whole period"
    legend.ax.annotate(label, (1, 0.5), (16, 0), "axes fraction", "offset points", va="center", size=7.5)
