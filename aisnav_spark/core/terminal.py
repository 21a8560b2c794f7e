"""All text output. Control characters from input files are escaped here, so that no terminal interprets them."""

import json
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

_CONTROL_PATTERN = re.compile(
    r"[\x00-\x1f\x7f-\x9f"  # C0, DEL and C1
    r"\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"  # bidirectional controls
    r"\u2028\u2029"  # line and paragraph separators
    r"\ud800-\udfff]"  # surrogates, which stand for the bytes of a file name that is not UTF-8
)


def escape_controls(text: str) -> str:
    """Replace each control character, including a line break, with its escape sequence in Python's syntax."""
    return _CONTROL_PATTERN.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def print_line(text: str, to_stderr: bool = False) -> None:
    print(escape_controls(text), file=sys.stderr if to_stderr else sys.stdout, flush=True)


def print_lines(text: str, to_stderr: bool = False) -> None:
    """Like `print_line`, but keep the line breaks in `text`."""
    for line in text.removesuffix("\n").split("\n"):
        print_line(line, to_stderr)


def print_json(value: Any, indent: int | None = 2) -> None:
    """Print ASCII, in which JSON's own escape sequences preserve every control character."""
    print_lines(json.dumps(value, indent=indent, ensure_ascii=True, default=lambda timestamp: timestamp.isoformat()))


def format_cell(value: Any) -> str:
    if value is None:
        return ""
    return f"{value:%Y-%m-%d %H:%M}" if isinstance(value, datetime) else str(value)


def print_table(rows: Sequence[Mapping[str, Any]], columns: Sequence[str], right_aligned: Collection[str] = ()) -> None:
    """Print aligned columns, never wrapped or truncated. A column's name is its heading, and may have line breaks."""
    from rich.cells import cell_len

    heading_height = max(column.count("\n") for column in columns) + 1
    padded_columns = []
    for column in columns:
        heading = ([""] * heading_height + column.split("\n"))[-heading_height:]
        cells = [*heading, *(escape_controls(format_cell(row.get(column))) for row in rows)]
        width = max(map(cell_len, cells))
        pad = str.rjust if column in right_aligned else str.ljust
        padded_columns.append([pad(cell, width + len(cell) - cell_len(cell)) for cell in cells])
    print_lines("\n".join("  ".join(cells).rstrip() for cells in zip(*padded_columns, strict=True)) + "\n")
