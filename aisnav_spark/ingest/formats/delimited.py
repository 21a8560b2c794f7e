"""CSV and other delimited text. Each line is one row; `multiline_rows` first joins the rows that have several."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from aisnav_spark.config import Columns
from aisnav_spark.core.arrow import get_buffers
from aisnav_spark.ingest.formats.multiline_rows import MAX_ROW_LINES, join_row
from aisnav_spark.ingest.inference.cells import parse_numbers
from aisnav_spark.ingest.inference.layout import Layout, infer_layout, make_missing_columns_error
from aisnav_spark.ingest.limits import MAX_TITLE_LINES
from aisnav_spark.ingest.reports import ROW_STATUS_CODES, UNCLASSIFIED

# In order of priority: a comma may be a decimal separator, and a space may be inside a time.
DELIMITERS = ("\t", ";", "|", ",", " ")
JSON_OBJECT_START = re.compile(r'\s*\{\s*"[^"]*"\s*:')  # such a line is no header, though its keys could pass for one
_QUOTE = ord('"')
_MAX_CACHED_CELLS = 100  # the files of a source repeat one header, and parsing a cell that is not a number is slow


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    field_count: int  # of a data row
    layout: Layout
    header: str | None  # the header line, if the file has one
    first_row: int  # the index of the first data row in the sample


class _HeaderCandidate(NamedTuple):
    """One line of the sample, split at one delimiter."""

    line_index: int
    line_count: int  # more than 1 if a quoted name has a line break
    delimiter: str
    cells: list[str]
    layout: Layout


def split_line(line: str, delimiter: str) -> list[str]:
    """Split a line into cells. If `delimiter` is a space, any run of whitespace is one delimiter."""
    if delimiter == " ":
        line = " ".join(line.split())
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def sniff_dialect(sample_lines: Sequence[str], column_mapping: Columns) -> Dialect:
    """Find the first line, and for it the first of `DELIMITERS`, that gives every required field a column.

    Args:
        sample_lines: The file's first non-blank lines.
        column_mapping: The `columns.*` settings. With column numbers, the file needs no header.

    Raises:
        InvalidFileError: No line qualifies. The message quotes the one with the fewest missing fields.
    """
    incomplete_candidates = []
    for candidate in _iter_header_candidates(sample_lines, column_mapping):
        if candidate.layout.missing_fields:
            incomplete_candidates.append(candidate)
        elif _is_table_start(candidate, sample_lines):
            return _build_dialect(candidate, sample_lines)

    if not incomplete_candidates:
        raise make_missing_columns_error(Layout(), sample_lines[:1])
    best_candidate = min(incomplete_candidates, key=lambda candidate: len(candidate.layout.missing_fields))
    raise make_missing_columns_error(best_candidate.layout, best_candidate.cells)


def _iter_header_candidates(sample_lines: Sequence[str], column_mapping: Columns) -> Iterator[_HeaderCandidate]:
    for line_index, line in enumerate(sample_lines[: MAX_TITLE_LINES + 1]):
        if JSON_OBJECT_START.match(line):
            continue
        for delimiter in DELIMITERS:
            row = join_row(sample_lines[line_index : line_index + MAX_ROW_LINES], delimiter) if '"' in line else None
            if len(cells := split_line(row.text if row else line, delimiter)) > 1:
                yield _HeaderCandidate(
                    line_index=line_index,
                    line_count=row.line_count if row else 1,
                    delimiter=delimiter,
                    cells=cells,
                    layout=infer_layout(cells, column_mapping),
                )


def _is_table_start(candidate: _HeaderCandidate, sample_lines: Sequence[str]) -> bool:
    """Column numbers match any long line, even a title, so a mapped layout needs data on its line or the next."""
    if not candidate.layout.is_mapped or "lon" not in candidate.layout.columns:
        return True
    lines = sample_lines[candidate.line_index : candidate.line_index + 2]
    rows = [split_line(line, candidate.delimiter) for line in lines]
    return any(len(row) == len(candidate.cells) and _is_data_row(candidate.layout, row) for row in rows)


def _is_data_row(layout: Layout, cells: Sequence[str]) -> bool:
    """Whether `cells` has numbers in the `lon` and `lat` columns."""
    indices = [layout.columns[name] for name in ("lon", "lat") if name in layout.columns]
    coordinates = [cells[index] for index in indices if index < len(cells)]
    return len(coordinates) == 2 and all(map(_is_number, coordinates))


@lru_cache(maxsize=_MAX_CACHED_CELLS)
def _is_number(cell: str) -> bool:
    return not np.isnan(parse_numbers(pa.array([cell]))[0])


def _build_dialect(candidate: _HeaderCandidate, sample_lines: Sequence[str]) -> Dialect:
    has_header = not _is_data_row(candidate.layout, candidate.cells)
    first_row = candidate.line_index + candidate.line_count if has_header else candidate.line_index
    return Dialect(
        delimiter=candidate.delimiter,
        field_count=_infer_field_count(candidate.cells, sample_lines[first_row:], candidate.delimiter),
        layout=candidate.layout if has_header else replace(candidate.layout, header=("",) * len(candidate.cells)),
        header=sample_lines[candidate.line_index] if has_header else None,
        first_row=first_row,
    )


def _infer_field_count(header: Sequence[str], lines: Sequence[str], delimiter: str) -> int:
    """Return the commonest length of the rows that have every named column and no value beyond the header.

    It differs from `len(header)` if only the header, or only the rows, end in a delimiter.
    """
    min_field_count = max(index for index, name in enumerate(header) if name.strip()) + 1
    row_lengths = Counter[int]()
    for line in lines:
        row = split_line(line, delimiter)
        if len(row) >= min_field_count and not "".join(row[len(header) :]).strip():
            row_lengths[len(row)] += 1
            if 2 * row_lengths[len(row)] > len(lines):  # a majority, which the remaining lines cannot change
                break
    return max(row_lengths, key=row_lengths.__getitem__, default=len(header))


def parse_lines(lines: pa.Array, dialect: Dialect) -> tuple[dict[str, pa.Array], np.ndarray]:
    """Return a text column for each field of the layout, and each line's status.

    A line with the wrong number of fields has the status `wrong_field_count`, and is null in every column.
    """
    row_status = np.zeros(len(lines), np.int8)
    if dialect.delimiter == " ":
        lines = pc.replace_substring_regex(pc.utf8_trim_whitespace(lines), r"\s+", " ")
    has_quotes = _mark_lines_with_quotes(lines)
    if has_quotes.all():
        lines = _repair_quotes(lines, dialect.delimiter)
    elif has_quotes.any():
        lines = pc.replace_with_mask(lines, has_quotes, _repair_quotes(lines.filter(has_quotes), dialect.delimiter))

    def reject_row(row: pyarrow.csv.InvalidRow) -> str:
        row_status[row.number - 1] = ROW_STATUS_CODES["wrong_field_count"]
        return "skip"

    csv_bytes, _ = get_buffers(pc.binary_join_element_wise(lines, "", "\n"))
    column_names = [str(index) for index in range(dialect.field_count)]
    included_names = sorted({str(index) for index in dialect.layout.columns.values()})
    table = pyarrow.csv.read_csv(
        pa.BufferReader(csv_bytes),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(csv_bytes) + 1, column_names=column_names),
        pyarrow.csv.ParseOptions(delimiter=dialect.delimiter, ignore_empty_lines=False, invalid_row_handler=reject_row),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(included_names, pa.string()),
            include_columns=included_names,
            strings_can_be_null=True,
        ),
    )
    if row_status.any():  # insert a null row for each skipped line
        is_parsed = row_status == UNCLASSIFIED
        table = table.take(pa.array(np.cumsum(is_parsed) - 1, mask=~is_parsed))
    return {name: table[str(index)].combine_chunks() for name, index in dialect.layout.columns.items()}, row_status


def _mark_lines_with_quotes(lines: pa.Array) -> np.ndarray:
    line_bytes, offsets = get_buffers(lines)
    is_quote = line_bytes == _QUOTE
    has_quotes = np.zeros(len(lines), bool)
    if is_quote.any():
        is_non_empty = np.diff(offsets) > 0  # `reduceat` has no empty segments
        has_quotes[is_non_empty] = np.logical_or.reduceat(is_quote, offsets[:-1][is_non_empty])
    return has_quotes


def _has_space_before_quote(lines: pa.Array) -> bool:
    line_bytes, _ = get_buffers(lines)
    return bool(((line_bytes[:-1] == ord(" ")) & (line_bytes[1:] == _QUOTE)).any())


def _repair_quotes(lines: pa.Array, delimiter: str) -> pa.Array:
    """Unquote each line that is one quoted cell, and remove all quotes from each line that leaves one unclosed.

    The field count of a repaired line then determines whether it is a valid row.
    """
    is_single_cell = pc.match_substring_regex(lines, r'^"([^"]|"")*"$')  # a spreadsheet did not split the row
    if is_single_cell.true_count:
        unquoted_lines = pc.replace_substring(pc.utf8_slice_codeunits(lines, 1, -1), '""', '"')
        lines = pc.if_else(is_single_cell, unquoted_lines, lines)
    if delimiter != " " and _has_space_before_quote(lines):
        lines = pc.replace_substring(lines, f'{delimiter} "', f'{delimiter}"')

    delimiter_pattern = re.escape(delimiter) if delimiter == "|" else delimiter
    unquoted_pattern = rf'[^"{delimiter_pattern}][^{delimiter_pattern}]*'
    quoted_pattern = rf'"([^"]|"")*"({unquoted_pattern})?'
    cell_pattern = rf"({quoted_pattern}|{unquoted_pattern}|)"
    has_closed_quotes = pc.match_substring_regex(lines, rf"^{cell_pattern}({delimiter_pattern}{cell_pattern})*$")
    if pc.all(has_closed_quotes).as_py():
        return lines
    return pc.if_else(has_closed_quotes, lines, pc.replace_substring(lines, '"', ""))
