"""Matplotlib maps and figures for the PDF and the studies."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.quiver import Quiver

from aisnav_spark.report.extent import MapExtent

BLUE = "#0b5c9e"
SKY_BLUE = "#56b4e9"
ORANGE = "#d55e00"
GREY = "#6f8593"
TEXT_COLOUR = "#1c2b36"
_SEA_COLOUR = "#e6f0f6"
_LAND_COLOUR = "#f6f2e8"
_SHORE_COLOUR = "#b9b4a5"

_TITLE_SIZE_PT = 8.5
RC_PARAMS: Any = {
    "text.parse_math": False,  # a name with two dollar signs is not a formula
    "font.size": 8,
    "axes.titlesize": _TITLE_SIZE_PT,
    "axes.edgecolor": "#b8c4cc",
}
_ARROW_STYLE: dict[str, Any] = {
    "scale": 16,
    "width": 0.012,
    "headwidth": 3.5,
    "headlength": 4,
    "headaxislength": 3.6,
    "pivot": "middle",
}
_FIGURE_WIDTH_IN = 11
_PNG_DPI = 110
_HALF_VIEW_SHARE = 0.56  # of the extent's size, which leaves a margin of 6% on each side
_MIN_VIEW_HEIGHT_DEG = 0.005  # about 550 m, for an extent that is a single point
_MAX_SHORELINE_VERTICES = 30_000


def create_panels(row_count: int, column_count: int, row_height_in: float = 3.2) -> tuple[Figure, list[Axes]]:
    """Return a figure and its grid of axes, row by row."""
    with matplotlib.rc_context(RC_PARAMS):
        figure = Figure((_FIGURE_WIDTH_IN, row_height_in * row_count), layout="constrained")
        # `draw_base_map` measures the axes before the constrained layout has run.
        figure.subplotpars.update(left=0.01, right=0.99, wspace=0.04, bottom=0.02, top=0.88)
        return figure, list(figure.subplots(row_count, column_count, squeeze=False).ravel())


def _fit_view(axes: Axes, extent: MapExtent) -> None:
    """Set limits that contain `extent` and fill the axes, in an equirectangular projection."""
    west, south, east, north = extent.box
    centre_lon = (west + east) / 2
    centre_lat = (south + north) / 2
    window = axes.get_window_extent()
    height_to_width = window.height / window.width
    height_for_width_deg = (east - west) * extent.longitude_scale * height_to_width
    half_height_deg = _HALF_VIEW_SHARE * max(height_for_width_deg, north - south, _MIN_VIEW_HEIGHT_DEG)
    half_width_deg = half_height_deg / height_to_width / extent.longitude_scale
    axes.set_xlim(centre_lon - half_width_deg, centre_lon + half_width_deg)
    axes.set_ylim(centre_lat - half_height_deg, centre_lat + half_height_deg)
    axes.set_aspect(1 / extent.longitude_scale)


def draw_base_map(
    axes: Axes, extent: MapExtent, title: str = "", shoreline: Sequence[np.ndarray] | None = None
) -> None:
    """Fill `axes` with sea and land. `shoreline` saves loading the rings again for each of several maps."""
    _fit_view(axes, extent)
    axes.set(facecolor=_SEA_COLOUR, xticks=[], yticks=[], autoscale_on=False)
    axes.set_title(title, loc="left", parse_math=False, fontsize=_TITLE_SIZE_PT)
    if shoreline is None:
        shoreline = extent.load_shoreline(_MAX_SHORELINE_VERTICES)
    if shoreline:
        land = Path.make_compound_path(*(Path(ring, closed=True) for ring in shoreline))
        axes.add_artist(PathPatch(land, facecolor=_LAND_COLOUR, edgecolor=_SHORE_COLOUR, linewidth=0.4, zorder=0))


def draw_lines(
    axes: Axes, paths: Sequence[np.ndarray], colour: str, width_pt: float, alpha: float = 1, *, rasterized: bool = False
) -> None:
    lines = LineCollection(paths, colors=colour, linewidths=width_pt, alpha=alpha, rasterized=rasterized)
    axes.add_collection(lines, autolim=False)


def draw_arrows(axes: Axes, arrows: np.ndarray, max_speed_kn: float) -> Quiver:
    """Draw rows of longitude, latitude, course and speed, coloured by speed from 0 to `max_speed_kn`."""
    lon, lat, course_deg, speed_kn = arrows.T
    course_rad = np.radians(course_deg)
    return axes.quiver(
        lon, lat, np.sin(course_rad), np.cos(course_rad), speed_kn, clim=(0, max_speed_kn), **_ARROW_STYLE
    )


def render_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=_PNG_DPI)
    return buffer.getvalue()


def to_data_url(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
