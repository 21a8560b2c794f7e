"""The sheets of a workbook (.xlsx, .xls or .ods) as tab-separated text, with one line for each row."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import batched
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from aisnav_spark.ingest.formats.streams import read_chunks, write_temporary_file
from aisnav_spark.ingest.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, InvalidFileError, check_decompressed_size
from aisnav_spark.ingest.sources.source import report_damage

_BATCH_ROWS = 4096
_MAX_EXACT_INTEGER = 2**63  # a whole number below this is written without an exponent
_NON_EMPTY_CELL = re.compile(rb""" r=["']([A-Za-z]{1,7})(\d{1,10})["'][^>/]*>""")
_SHARED_STRING_CELL = re.compile(rb""" t=["']s["'][^>]*>\s*<(?:\w+:)?v>(\d{1,10})""")
_SHARED_STRING_START = re.compile(rb"<(?:\w+:)?si\b")
_SHARED_STRINGS_PART = "xl/sharedStrings.xml"
_MAX_TAG_BYTES = 256  # chunks overlap by this much, so that no cell is missed
_SEPARATORS_TO_SPACES = str.maketrans("\t\r\n", "   ")


class _SheetSize(NamedTuple):
    cell_count: int  # from A1 to the last row and column that have a value, all of which calamine allocates
    shared_string_bytes: int  # calamine copies a shared string into each cell that refers to it


def iter_sheets(chunks: Iterable[bytes], stored_bytes: int) -> Iterator[tuple[str, Iterator[bytes]]]:
    """Yield the name and the UTF-8 text of each non-empty worksheet, which is held in memory while it is read.

    `stored_bytes` is the size of the file that holds the workbook, for the limit on expansion.
    """
    with write_temporary_file(chunks, "workbook") as path, report_damage(CalamineError, zipfile.BadZipFile, zlib.error):
        if zipfile.is_zipfile(path):
            _check_size(path, stored_bytes)
        try:
            workbook = CalamineWorkbook.from_path(path)
        except CalamineError as error:  # it tries each format, and so does not tell the causes apart
            reason = "it is an Office file that is damaged, encrypted, too large or not a workbook. Save it as CSV"
            raise InvalidFileError(reason) from error
        with workbook:
            for sheet in workbook.sheets_metadata:
                if (
                    sheet.typ == SheetTypeEnum.WorkSheet
                    and (cells := workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)).height
                ):
                    yield sheet.name, _format_rows(cells)


def _check_size(path: Path, stored_bytes: int) -> None:
    """Enforce the limits before calamine allocates a sheet, and check the CRCs of the workbook's parts."""
    with zipfile.ZipFile(path) as archive, report_damage(RuntimeError, EOFError):
        if "xl/workbook.bin" in archive.namelist():
            raise InvalidFileError("it is a binary workbook (.xlsb), which is not supported. Save it as .xlsx or CSV")
        expanded_bytes = sum(info.file_size for info in archive.infolist())
        _check_expanded_size(expanded_bytes, stored_bytes)
        string_sizes = _measure_shared_strings(archive)
        for info in archive.infolist():
            with archive.open(info) as part:
                size = _measure_sheet(part, string_sizes)
            expanded_bytes += size.shared_string_bytes
            _check_expanded_size(expanded_bytes, stored_bytes)
            if size.cell_count > MAX_SHEET_CELLS:
                raise InvalidFileError(
                    f"its sheet {info.filename} spans {size.cell_count:,} cells, and the limit is {MAX_SHEET_CELLS:,}. "
                    "Delete the stray cells, or save it as CSV"
                )


def _check_expanded_size(expanded_bytes: int, stored_bytes: int) -> None:
    check_decompressed_size(expanded_bytes, stored_bytes)
    if expanded_bytes > MAX_WORKBOOK_BYTES:
        raise InvalidFileError(
            f"it is a workbook that holds more than the limit of {MAX_WORKBOOK_BYTES:,} bytes. Save it as CSV"
        )


def _measure_shared_strings(archive: zipfile.ZipFile) -> np.ndarray:
    """Return the size in bytes of each shared string's XML, and a final 0 for an index that is out of range."""
    xml = archive.read(_SHARED_STRINGS_PART) if _SHARED_STRINGS_PART in archive.namelist() else b""
    offsets = np.fromiter((match.start() for match in _SHARED_STRING_START.finditer(xml)), np.int64)
    return np.diff(offsets, append=[len(xml), len(xml)])


def _measure_sheet(part: IO[bytes], string_sizes: np.ndarray) -> _SheetSize:
    """A part that is not a sheet has the size 0."""
    row_count = 0
    column_count = 0
    shared_string_bytes = 0
    overlap = b""
    for chunk in read_chunks(part):
        xml = overlap + chunk
        if references := _NON_EMPTY_CELL.findall(xml):
            column_names, row_numbers = map(set, zip(*references, strict=True))
            row_count = max(row_count, *map(int, row_numbers))
            column_count = max(column_count, *map(_to_column_number, column_names))
        string_indexes = np.fromiter(map(int, _SHARED_STRING_CELL.findall(xml)), np.int64)
        shared_string_bytes += int(string_sizes.take(string_indexes, mode="clip").sum())
        overlap = chunk[-_MAX_TAG_BYTES:]
    return _SheetSize(cell_count=row_count * column_count, shared_string_bytes=shared_string_bytes)


def _to_column_number(column_name: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, column_name.upper(), 0)


def _format_rows(sheet: CalamineSheet) -> Iterator[bytes]:
    for rows in batched(sheet.iter_rows(), _BATCH_ROWS, strict=False):
        text = io.StringIO()
        csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(_format_cell, row) for row in rows)
        yield text.getvalue().encode()


def _format_cell(value: Any) -> str:
    """Every number is stored as a float, even an MMSI. A date or time is formatted as in ISO 8601."""
    if type(value) is float and value.is_integer() and abs(value) < _MAX_EXACT_INTEGER:
        return str(int(value))
    text = str(value)
    return text if text.isprintable() else text.translate(_SEPARATORS_TO_SPACES)
