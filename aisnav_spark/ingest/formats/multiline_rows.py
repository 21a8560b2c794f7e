"""Joining the lines of a delimited row that has a line break inside a quoted cell, as spreadsheets save it."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.core.arrow import get_buffers
from aisnav_spark.ingest.inference.cells import matches_pattern
from aisnav_spark.ingest.limits import MAX_LINE_BYTES

MAX_ROW_LINES = 32  # bounds the search for the end of a cell whose quote is never closed
_QUOTE = ord('"')


class JoinedRow(NamedTuple):
    text: str  # with a space for each line break
    line_count: int
    field_count: int


def join_row(lines: Iterable[str], delimiter: str) -> JoinedRow | None:
    """Join the row that starts at the first of `lines`. Return None if its quotes are malformed or unclosed."""
    row_lines = []

    def iter_lines() -> Iterator[str]:
        for line in lines:
            row_lines.append(line)
            yield line

    try:
        cells = next(csv.reader(iter_lines(), delimiter=delimiter, skipinitialspace=True, strict=True), [])
    except csv.Error:
        return None
    return JoinedRow(text=" ".join(row_lines), line_count=len(row_lines), field_count=len(cells))


class RowJoiner:
    """Moves each multi-line row to its first line and empties the others, which preserves the line numbers.

    Lines are joined only if the result is well-formed with `field_count` fields, and at most one of them has enough
    delimiters to be a row by itself. A stray quote therefore never consumes the following rows.

    Attributes:
        ends_inside_row: Whether the last batch ended in a row that further lines might have completed.
    """

    def __init__(self, delimiter: str, field_count: int) -> None:
        self.ends_inside_row = False
        self._delimiter = delimiter
        self._field_count = field_count

    def join_batches(self, batches: Iterable[pa.Array]) -> Iterator[pa.Array]:
        """Yield as many lines as `batches` has. An unfinished row is carried over to the next batch."""
        pending_lines = pa.array([], pa.string())
        for batch in batches:
            lines = pa.concat_arrays([pending_lines, batch]) if len(pending_lines) else batch
            finished_lines = self._join_rows(lines, is_final=False)
            pending_lines = lines[len(finished_lines) :]
            if len(finished_lines):
                yield finished_lines
        if len(pending_lines):
            self.ends_inside_row = True
            yield self._join_rows(pending_lines, is_final=True)

    def _join_rows(self, lines: pa.Array, is_final: bool) -> pa.Array:
        """Return `lines` with their rows joined. Unless `is_final`, omit the lines from an unfinished row on."""
        replacements: dict[int, str] = {}
        for index in self._find_opening_lines(lines):
            if index in replacements:
                continue
            row = join_row(self._iter_candidate_lines(lines, index), self._delimiter)
            if row and row.field_count == self._field_count:
                replacements[index] = row.text
                replacements |= dict.fromkeys(range(index + 1, index + row.line_count), "")
            elif row is None and not is_final and self._can_extend_row(lines, index):
                lines = lines[:index]
                break
        if not replacements:
            return lines
        is_replaced = np.isin(np.arange(len(lines)), list(replacements))
        return pc.replace_with_mask(lines, is_replaced, pa.array(list(replacements.values()), pa.string()))

    def _find_opening_lines(self, lines: pa.Array) -> Sequence[int]:
        """Return the indexes of the lines that have an odd number of quotes, one of which starts a cell."""
        line_bytes, offsets = get_buffers(lines)
        is_quote = line_bytes == _QUOTE
        if not is_quote.any():
            return []
        indexes = np.flatnonzero(np.diff(offsets))  # `reduceat` has no empty segments
        indexes = indexes[np.bitwise_xor.reduceat(is_quote.view(np.uint8), offsets[indexes]) == 1]
        return indexes[matches_pattern(lines.take(indexes), rf'(^|\x{ord(self._delimiter):02x}) *"')].tolist()

    def _iter_candidate_lines(self, lines: pa.Array, start_index: int) -> Iterator[str]:
        """Yield the lines from `start_index` that could be parts of one row."""
        complete_line_count = 0
        for index in range(start_index, min(start_index + MAX_ROW_LINES, len(lines))):
            line = lines[index].as_py()
            complete_line_count += line.count(self._delimiter) + 1 >= self._field_count
            if complete_line_count > 1 or len(line) > MAX_LINE_BYTES:
                return
            yield line

    def _can_extend_row(self, lines: pa.Array, start_index: int) -> bool:
        """Whether the row at `start_index` includes the last of `lines`, and could have more."""
        line_count = sum(1 for _ in self._iter_candidate_lines(lines, start_index))
        return start_index + line_count == len(lines) and line_count < MAX_ROW_LINES
