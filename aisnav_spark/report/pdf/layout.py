"""Pages, tables and charts. Coordinates are shares of the page's width and height, from its bottom left corner."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from aisnav_spark.report.figures import GREY, TEXT_COLOUR
from aisnav_spark.report.pdf.text import POINTS_PER_INCH, draw_sentence, truncate_text, wrap_text

type Rectangle = tuple[float, float, float, float]  # left, bottom, width, height

A4_SIZE_IN = (8.27, 11.69)
PAGE_WIDTH_PT = A4_SIZE_IN[0] * POINTS_PER_INCH
LEFT_EDGE = 0.06
RIGHT_EDGE = 0.94
CONTENT_WIDTH = RIGHT_EDGE - LEFT_EDGE
ROW_HEIGHT = 0.0155
GRID_COLOUR = "#e3e9ed"

_BOLD_STYLE: dict[str, Any] = {"weight": "bold", "family": "DejaVu Sans"}  # the fallback fonts have no bold
_TITLE_Y = 0.957
_SUBTITLE_Y = 0.938
_TABLE_SIZE_PT = 7.5
_COLUMN_GAP = 0.008
_RULE_OFFSET = 0.0045  # below a row's baseline
_NOTE_SIZE_PT = 6.5
_NOTE_LINE_HEIGHT = 0.0105
_MAX_NOTE_LINES = 4


@dataclass(frozen=True)
class Column:
    title: str
    width: float
    # A `name` keeps its own text direction. A `sentence` is English that may contain names.
    kind: Literal["number", "name", "sentence"] = "number"


def create_page(title: str, subtitle: str) -> Figure:
    figure = Figure(A4_SIZE_IN)
    figure.text(LEFT_EDGE, _TITLE_Y, title, size=16, **_BOLD_STYLE)
    subtitle = truncate_text(subtitle, CONTENT_WIDTH * PAGE_WIDTH_PT, 9)
    draw_sentence(figure, LEFT_EDGE, _SUBTITLE_Y, subtitle, size_pt=9, color=GREY)
    return figure


def draw_heading(figure: Figure, y: float, text: str, x: float = LEFT_EDGE) -> None:
    figure.text(x, y, text, size=9.5, **_BOLD_STYLE)


def draw_note(figure: Figure, y: float, text: str) -> None:
    for index, line in enumerate(wrap_text(text, CONTENT_WIDTH * PAGE_WIDTH_PT, _NOTE_SIZE_PT, _MAX_NOTE_LINES)):
        figure.text(LEFT_EDGE, y - index * _NOTE_LINE_HEIGHT, line, size=_NOTE_SIZE_PT, color=GREY)


def draw_table(figure: Figure, top: float, columns: Sequence[Column], rows: Sequence[Sequence[str]]) -> float:
    """Draw each cell as a text of its own, so that no name reorders its row. Return the `y` below the last row."""
    right = LEFT_EDGE + sum(column.width for column in columns)
    for row_index, row in enumerate([[column.title for column in columns], *rows]):
        is_header = row_index == 0
        y = top - ROW_HEIGHT * row_index
        x = LEFT_EDGE
        for column, text in zip(columns, row, strict=True):
            _draw_cell(figure, x, y, column, text, GREY if is_header else TEXT_COLOUR)
            x += column.width
        rule_y = [y - _RULE_OFFSET] * 2
        figure.add_artist(Line2D([LEFT_EDGE, right], rule_y, color=GREY if is_header else GRID_COLOUR, linewidth=0.4))
    return top - ROW_HEIGHT * (len(rows) + 1)


def _draw_cell(figure: Figure, x: float, y: float, column: Column, text: str, colour: str) -> None:
    if column.kind == "number":
        figure.text(x + column.width, y, text, size=_TABLE_SIZE_PT, ha="right", color=colour)
        return
    text = truncate_text(text, (column.width - _COLUMN_GAP) * PAGE_WIDTH_PT, _TABLE_SIZE_PT)
    if column.kind == "name":
        figure.text(x, y, text, size=_TABLE_SIZE_PT, color=colour)
    else:
        draw_sentence(figure, x, y, text, _TABLE_SIZE_PT, color=colour)


def create_chart(figure: Figure, rectangle: Rectangle, grid_axis: Literal["x", "y"] = "y") -> Axes:
    axes = figure.add_axes(rectangle)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=6.5, length=2, color=GREY)
    axes.grid(axis=grid_axis, color=GRID_COLOUR, linewidth=0.5)
    axes.set_axisbelow(True)
    return axes
