"""Maps with one panel for each separate region of traffic."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import ndimage

from aisnav_spark.geo import sphere
from aisnav_spark.report import figures
from aisnav_spark.report.extent import MapExtent
from aisnav_spark.report.figures import BLUE, GREY, TEXT_COLOUR
from aisnav_spark.report.pdf.layout import Rectangle
from aisnav_spark.report.pdf.text import POINTS_PER_INCH
from aisnav_spark.report.tables import ReportTables

_MAX_SHORELINE_VERTICES = 100_000
_MAX_LINE_VERTICES = 40_000

_REGION_GRID_SIZE = 12  # regions are separate if an empty cell of a grid this wide lies between them
_MAX_REGION_COUNT = 4
_MIN_REGION_SHARE = 0.05  # of the points
_MIN_SHOWN_SHARE = 0.9  # if the regions hold less, one map shows everything
_MAIN_PANEL_SHARE = 0.66  # of the map, where there are other panels
_PANEL_GAP = 0.02  # of a panel's size
_REGION_TRIM_SHARE = 0.02  # a shared map has no room for a region's sparse outskirts

_LATITUDE_LIMITS_DEG = (-80, 85)  # of the coastline
_MAX_SCALE_BAR_HEIGHT_DEG = 30  # on a taller map the scale varies too much
_SCALE_BAR_DIVISOR = 6  # the bar's length is the map's width over this, rounded to one significant digit
_SCALE_BAR_X = 0.03  # these two are shares of the map, not of the page
_SCALE_BAR_Y = 0.035

_MAX_SAIL_ALPHA = 0.6
_SAIL_ALPHA_SCALE = 8  # divided by the square root of the number of paths, so that dense traffic stays legible
_MIN_LINE_WIDTH_PT = 0.3
_LINE_WIDTH_RANGE_PT = 1.9  # the busiest line is this much wider
_RANK_LABEL_STYLE: dict[str, Any] = {
    "textcoords": "offset points",
    "ha": "center",
    "va": "center",
    "size": 6,
    "zorder": 5,
    "bbox": {"boxstyle": "circle,pad=0.2", "facecolor": "white", "edgecolor": BLUE, "linewidth": 0.6},
    "arrowprops": {"arrowstyle": "-", "linewidth": 0.4, "shrinkA": 0, "shrinkB": 0},
}
# In order of preference: on the line, and then around it at two distances.
_RANK_LABEL_OFFSETS_PT = np.array(
    [(radius * x, radius * y) for radius in (0, 13, 26) for x in (-1, 0, 1) for y in (-1, 0, 1)]
)
_RANK_LABEL_FRACTIONS = (0.3, 0.5, 0.7, 0.1, 0.9)  # along a line; the opposite one's first choice is elsewhere
_RANK_LABEL_SPACING_PT = 12


@dataclass(frozen=True)
class Region:
    extent: MapExtent
    shoreline: list[np.ndarray]


@dataclass(frozen=True)
class Panel:
    axes: Axes
    extent: MapExtent

    def contains_points(self, points: np.ndarray) -> np.ndarray:
        lon, lat = self.extent.unwrap_points(points).T
        (west, east), (south, north) = self.axes.get_xlim(), self.axes.get_ylim()
        return (lon >= west) & (lon <= east) & (lat >= south) & (lat <= north)

    def to_page_points(self, unwrapped_points: np.ndarray) -> np.ndarray:
        """Return positions on the page in typographic points."""
        return self.axes.transData.transform(unwrapped_points) * POINTS_PER_INCH / self.axes.figure.dpi


def split_regions(points: np.ndarray) -> list[MapExtent]:
    """Return the extent of each distant group of `points`, the largest first, or one extent for them all."""
    whole = MapExtent.from_points(points)
    if not len(points):
        return [whole]
    positions = whole.unwrap_points(points)
    positions -= positions.min(axis=0)
    x, y = (positions * _REGION_GRID_SIZE / (positions.max() or 1)).astype(int).T
    is_occupied = np.zeros((_REGION_GRID_SIZE + 1,) * 2, bool)
    is_occupied[x, y] = True
    point_labels = ndimage.label(is_occupied, structure=np.ones((3, 3)))[0][x, y]
    shares = np.bincount(point_labels) / len(points)
    labels = [label for label in np.argsort(-shares)[:_MAX_REGION_COUNT] if shares[label] >= _MIN_REGION_SHARE]
    if shares[labels].sum() < _MIN_SHOWN_SHARE:
        return [whole]
    if len(labels) == 1:
        return [MapExtent.from_points(points[point_labels == labels[0]])]
    return [MapExtent.from_points(points[point_labels == label], _REGION_TRIM_SHARE) for label in labels]


def load_regions(points: np.ndarray) -> list[Region]:
    return [Region(extent, extent.load_shoreline(_MAX_SHORELINE_VERTICES)) for extent in split_regions(points)]


def create_panels(figure: Figure, rectangle: Rectangle, regions: Sequence[Region]) -> list[Panel]:
    """Fill `rectangle` with base maps. The others lie below the first region if it is wide, and beside it if tall."""
    main_extent = regions[0].extent
    west, south, east, north = main_extent.box
    is_wide = (east - west) * main_extent.longitude_scale > north - south
    other_count = len(regions) - 1
    left, bottom, width, height = rectangle
    shares = [_MAIN_PANEL_SHARE, 1 - _MAIN_PANEL_SHARE] if other_count else [1]
    slot_count = max(other_count, 1)
    grid = figure.add_gridspec(
        *((len(shares), slot_count) if is_wide else (slot_count, len(shares))),
        left=left,
        bottom=bottom,
        right=left + width,
        top=bottom + height,
        wspace=_PANEL_GAP,
        hspace=_PANEL_GAP,
        height_ratios=shares if is_wide else None,
        width_ratios=None if is_wide else shares,
    )
    cells = [grid[0, :] if is_wide else grid[:, 0]]
    cells += [grid[1, index] if is_wide else grid[index, 1] for index in range(other_count)]
    return [_create_panel(figure.add_subplot(cell), region) for cell, region in zip(cells, regions, strict=True)]


def _create_panel(axes: Axes, region: Region) -> Panel:
    figures.draw_base_map(axes, region.extent, shoreline=region.shoreline)
    axes.set_xlim(np.clip(axes.get_xlim(), region.extent.middle - 180, region.extent.middle + 180).tolist())
    axes.set_ylim(np.clip(axes.get_ylim(), *_LATITUDE_LIMITS_DEG).tolist())
    axes.apply_aspect()
    if np.ptp(axes.get_ylim()) <= _MAX_SCALE_BAR_HEIGHT_DEG:
        _draw_scale_bar(axes, region.extent)
    return Panel(axes, region.extent)


def _draw_scale_bar(axes: Axes, extent: MapExtent) -> None:
    metres_per_degree = np.radians(sphere.EARTH_RADIUS_M)
    map_width_km = np.ptp(axes.get_xlim()) * extent.longitude_scale * metres_per_degree / 1000
    bar_length_km = float(f"{map_width_km / _SCALE_BAR_DIVISOR:.1g}")
    bar_end_x = _SCALE_BAR_X + bar_length_km / map_width_km
    axes.plot([_SCALE_BAR_X, bar_end_x], [_SCALE_BAR_Y] * 2, color=TEXT_COLOUR, transform=axes.transAxes, zorder=6)
    label = f"{bar_length_km:g} km"
    axes.annotate(label, (_SCALE_BAR_X, _SCALE_BAR_Y), (0, 4), "axes fraction", "offset points", size=7, zorder=6)


def draw_sails(panel: Panel, tables: ReportTables, max_gap_s: float) -> None:
    paths = [path for sail_paths in tables.build_sail_paths(panel.extent, max_gap_s) for path in sail_paths]
    alpha = min(_MAX_SAIL_ALPHA, _SAIL_ALPHA_SCALE / np.sqrt(len(paths) + 1))
    figures.draw_lines(panel.axes, paths, GREY, width_pt=0.3, alpha=alpha, rasterized=True)


def draw_ranked_lines(panel: Panel, lines: np.ndarray, counts: np.ndarray, label_count: int) -> None:
    """Draw geometries in descending order of `counts`, which set their widths, and number the first `label_count`."""
    label_positions_pt = np.empty((0, 2))
    all_paths = panel.extent.simplify_lines(lines, _MAX_LINE_VERTICES)
    for rank, (paths, count) in enumerate(zip(all_paths, counts, strict=True), start=1):
        if not paths or not panel.contains_points(np.vstack(paths)).any():
            continue
        weight = np.sqrt(count / max(counts[0], 1))
        figures.draw_lines(panel.axes, paths, BLUE, _MIN_LINE_WIDTH_PT + _LINE_WIDTH_RANGE_PT * weight)
        if rank <= label_count:
            position, offset_pt = _choose_label_position(panel, max(paths, key=len), label_positions_pt)
            label_positions_pt = np.vstack([label_positions_pt, panel.to_page_points(position) + offset_pt])
            panel.axes.annotate(str(rank), tuple(position), tuple(offset_pt), **_RANK_LABEL_STYLE)


def _choose_label_position(
    panel: Panel, path: np.ndarray, used_positions_pt: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a point of `path` and an offset from it: the first that is clear of other labels, or the clearest."""
    distances = np.cumulative_sum(np.hypot(*np.diff(path, axis=0).T), include_initial=True)
    anchor_distances = np.array(_RANK_LABEL_FRACTIONS) * distances[-1]
    anchors = np.column_stack([np.interp(anchor_distances, distances, axis) for axis in path.T])
    candidates_pt = _RANK_LABEL_OFFSETS_PT[:, None] + panel.to_page_points(anchors)
    gaps_pt = np.linalg.norm(candidates_pt[:, :, None] - used_positions_pt, axis=-1)
    clearances_pt = gaps_pt.min(axis=-1, initial=_RANK_LABEL_SPACING_PT) * panel.contains_points(anchors)
    offset_index, anchor_index = np.unravel_index(np.argmax(clearances_pt), clearances_pt.shape)
    return anchors[anchor_index], _RANK_LABEL_OFFSETS_PT[offset_index]
