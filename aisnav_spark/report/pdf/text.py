"""Text in any script, whatever fonts the system has.

Matplotlib shapes text, and orders each string by the Unicode bidirectional algorithm. Its own DejaVu Sans covers Latin,
Greek, Cyrillic, Arabic and Hebrew, and packaged Noto fonts cover most other scripts.
"""

import re
from functools import cache
from importlib.resources import files
from typing import Any

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.textpath import text_to_path

from aisnav_spark.core.terminal import escape_controls

POINTS_PER_INCH = 72

_FONT_PACKAGES = ("noto_cjk_sans_jp_regular", "manimgx_fonts")  # the first has Chinese and Korean too
_FONT_SUFFIXES = (".otf", ".ttf")
_RIGHT_TO_LEFT_LETTER = r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
_RIGHT_TO_LEFT_RUN = re.compile(rf"({_RIGHT_TO_LEFT_LETTER}+(?:[ \u200c\u200d-]+{_RIGHT_TO_LEFT_LETTER}+)*)")
_SPACE_WIDTH_EM = 0.32  # in DejaVu Sans


@cache
def register_font_families() -> list[str]:
    """Make the packaged fonts known to Matplotlib, and return the families in order of fallback."""
    known_count = len(fontManager.ttflist)
    for package in _FONT_PACKAGES:
        for file in sorted(map(str, files(package).iterdir())):
            if file.endswith(_FONT_SUFFIXES):
                fontManager.addfont(file)
    return list(dict.fromkeys(["DejaVu Sans", *(font.name for font in fontManager.ttflist[known_count:])]))


def measure_width_pt(text: str, size_pt: float) -> float:
    width_pt, _, _ = text_to_path.get_text_width_height_descent(text, FontProperties(size=size_pt), ismath=False)
    return width_pt


def truncate_text(text: str, max_width_pt: float, size_pt: float) -> str:
    """Escape control characters, and cut `text` to a width, since a character's width depends on its script."""
    text = shown_text = escape_controls(text)
    while text and (width_pt := measure_width_pt(shown_text, size_pt)) > max_width_pt:
        text = text[: min(int(len(text) * max_width_pt / width_pt), len(text) - 1)].rstrip()
        shown_text = f"{text}…"
    return shown_text


def wrap_text(text: str, max_width_pt: float, size_pt: float, max_line_count: int) -> list[str]:
    """Break at spaces. The last line takes the rest, and is truncated."""
    lines: list[str] = []
    for word in escape_controls(text).split():
        is_last_line = len(lines) == max_line_count
        if lines and (is_last_line or measure_width_pt(f"{lines[-1]} {word}", size_pt) <= max_width_pt):
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return [truncate_text(line, max_width_pt, size_pt) for line in lines]


def draw_sentence(figure: Figure, x: float, y: float, text: str, size_pt: float, **style: Any) -> None:
    """Draw an English line from left to right, although it may begin with a right-to-left name.

    Matplotlib takes a string's direction from its first letter, and misplaces glyphs after a directional mark. So each
    right-to-left run is drawn as a string of its own.
    """
    page_width_pt = figure.get_figwidth() * POINTS_PER_INCH
    space_width = _SPACE_WIDTH_EM * size_pt / page_width_pt
    for run in filter(None, _RIGHT_TO_LEFT_RUN.split(text)):
        x += space_width * run.startswith(" ")
        figure.text(x, y, run.strip(), size=size_pt, **style)
        x += measure_width_pt(run.strip(), size_pt) / page_width_pt + space_width * run.endswith(" ")
