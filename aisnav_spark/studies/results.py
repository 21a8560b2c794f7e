"""What a study returns, and the HTML page that shows it."""

from collections.abc import Iterable
from typing import Any, NamedTuple, NotRequired, TypedDict

from aisnav_spark.report.templates import render_template

type Row = dict[str, Any]  # its keys are the columns of the page, of the CSV files and of `--json`

MAX_SHORELINE_VERTICES = 30_000  # in each of a study's maps


class Comparison(NamedTuple):
    rows: list[Row]  # one for each method
    png: bytes


class Section(TypedDict):
    title: str
    text: str
    rows: NotRequired[list[Row] | None]
    image: NotRequired[str]  # a data URL


def render_study_page(title: str, sections: Iterable[Section]) -> str:
    return render_template("study.html", title=title, sections=sections)
