"""Detecting whether a text file is delimited text, JSON Lines or NMEA, and reading one split of it."""

from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.config import Columns
from aisnav_spark.ingest.formats import delimited, json_lines, nmea_log_format
from aisnav_spark.ingest.formats.multiline_rows import RowJoiner
from aisnav_spark.ingest.formats.nmea_splits import read_nmea_split
from aisnav_spark.ingest.formats.tabular import ColumnDecoder
from aisnav_spark.ingest.inference.cells import decode_utf8, matches_pattern
from aisnav_spark.ingest.inference.layout import Layout
from aisnav_spark.ingest.limits import MAX_BLANK_LINES, MAX_LINE_BYTES, InvalidFileError
from aisnav_spark.ingest.reports import ROW_STATUS_CODES, RowOrigin
from aisnav_spark.ingest.task_output import BLANK_LINE_PATTERN, TaskOutput

HEAD_BYTES = 4 * MAX_LINE_BYTES  # holds a header and some rows, even of the greatest length
_SAMPLE_LINES = 200  # non-blank lines from which the format is detected
_NUL_SEARCH_CHARS = 200  # of the first line; UTF-16 has a NUL in every ASCII character


@dataclass(frozen=True)
class TextFormat:
    """Delimited text has a dialect and a layout, JSON Lines only a layout, and NMEA neither."""

    dialect: delimited.Dialect | None = None
    layout: Layout | None = None
    header_line_count: int = 0  # all the lines before the first row, titles and blank lines included
    nmea_sample: Sequence[str] = ()  # the first non-blank lines of NMEA


def detect_format(lines: pa.Array, column_mapping: Columns) -> TextFormat | None:
    """Detect the format from a file's first `lines`. Return None if they are all blank."""
    sample_indexes = _find_sample_indexes(lines)
    sample: list[str] = lines.take(sample_indexes).to_pylist()
    if not sample:
        return None
    _check_first_line(sample[0])
    sample = [line if len(line) <= MAX_LINE_BYTES else "" for line in sample]
    if nmea_log_format.is_nmea(sample, column_mapping):
        header_line_count = nmea_log_format.count_header_lines(sample, sample_indexes)
        return TextFormat(header_line_count=header_line_count, nmea_sample=sample)
    if json_lines.is_json_lines(sample):
        return TextFormat(layout=json_lines.sniff_layout(sample, column_mapping))
    try:
        dialect = delimited.sniff_dialect(sample, column_mapping)
    except InvalidFileError as error:
        if any(map(delimited.JSON_OBJECT_START.match, sample)):  # in a small file, invalid lines may be the majority
            return TextFormat(layout=json_lines.sniff_layout(sample, column_mapping))
        if any("\ufffd" in line for line in sample):
            remedy = "If it is text, name its encoding, as in --set input.encoding=cp1252"
            raise InvalidFileError(f"{error}. Some of its bytes could not be decoded. {remedy}") from error
        raise
    # `first_row` is an index into the sample, which has no blank lines.
    header_line_count = int(sample_indexes[dialect.first_row - 1]) + 1 if dialect.first_row else 0
    return TextFormat(dialect=dialect, layout=dialect.layout, header_line_count=header_line_count)


def _find_sample_indexes(lines: pa.Array) -> np.ndarray:
    """Return the indexes of the first _SAMPLE_LINES non-blank lines, which are nearly always among the first lines."""
    for searched_lines in (lines[: 2 * _SAMPLE_LINES], lines):
        indexes = np.flatnonzero(~matches_pattern(searched_lines, BLANK_LINE_PATTERN))
        if len(indexes) >= _SAMPLE_LINES:
            break
    return indexes[:_SAMPLE_LINES]


def _check_first_line(line: str) -> None:
    """Raise `InvalidFileError` unless `line` can start a UTF-8 file with one row a line."""
    if "\x00" in line[:_NUL_SEARCH_CHARS].strip("\x00"):
        raise InvalidFileError(
            "it is an unknown binary format, or UTF-16 without a byte-order mark. "
            "Save it as CSV, or name its encoding, as in --set input.encoding=utf-16-le"
        )
    if len(line) > MAX_LINE_BYTES:
        raise InvalidFileError(
            f"its first line is longer than the limit of {MAX_LINE_BYTES:,} bytes. Give one row a line"
        )


def extract_head(first_bytes: bytes, column_mapping: Columns) -> bytes:
    """Return the whole lines in a file's first HEAD_BYTES, after checking that they have a known format."""
    head = first_bytes[:HEAD_BYTES]
    has_more_lines = len(head) == HEAD_BYTES
    last_line_break = max(head.rfind(b"\n"), head.rfind(b"\r"))
    if has_more_lines and last_line_break > 0:
        head = head[:last_line_break]
    if _detect_head_format(head, column_mapping) is None and has_more_lines:
        raise InvalidFileError(f"its first {HEAD_BYTES:,} bytes are blank lines. Remove them")
    return head


@lru_cache(maxsize=1)  # a worker reads many splits of one file in a row
def _detect_head_format(head: bytes, column_mapping: Columns) -> TextFormat | None:
    lines = decode_utf8(pa.array(head.removeprefix(BOM_UTF8).splitlines(), pa.binary()))
    return detect_format(lines, column_mapping)


def read_text(raw_batches: Iterator[pa.Array], output: TaskOutput, is_last_split: bool = True) -> Iterator[pa.Table]:
    """Yield the task output for one split. The caller closes `output`.

    Args:
        raw_batches: Binary arrays of the split's lines, which may be cut at TRUNCATED_LINE_BYTES.
        output: The split's output. Unless the split is the file's first, its source must have a `head`.
        is_last_split: Whether the split reaches the end of the file.
    """
    source = output.source
    is_first_split = output.statistics.start_byte == 0
    batches = _decode_line_batches(raw_batches, output)
    sampled_lines = _take_sample(batches) if is_first_split else pa.array([], pa.string())
    column_mapping = source.read_options.columns
    if source.head:
        text_format = _detect_head_format(source.head, column_mapping)
    else:
        text_format = detect_format(sampled_lines, column_mapping)
    if text_format is None:
        return
    header_line_count = text_format.header_line_count if is_first_split else 0
    batches = (lines for lines in chain([sampled_lines[header_line_count:]], batches) if len(lines))
    if dialect := text_format.dialect:
        joiner = RowJoiner(dialect.delimiter, dialect.field_count)
        yield from _read_table(joiner.join_batches(batches), header_line_count, dialect.layout, dialect, output)
        output.statistics.ends_inside_row = joiner.ends_inside_row and not is_last_split
    elif text_format.layout:
        yield from _read_table(batches, header_line_count, text_format.layout, None, output)
    else:
        log_format = nmea_log_format.sniff_log_format(
            text_format.nmea_sample, column_mapping, source.read_options.input
        )
        yield from read_nmea_split(batches, header_line_count, log_format, output, is_first_split, is_last_split)


def _decode_line_batches(raw_batches: Iterator[pa.Array], output: TaskOutput) -> Iterator[pa.Array]:
    """Decode and count the lines, and enforce MAX_BLANK_LINES."""
    blank_run_length = 0
    for raw_lines in raw_batches:
        lines = decode_utf8(raw_lines)
        is_blank_batch = pc.max(pc.binary_length(lines)).as_py() in (0, 1)  # no row fits in one byte
        blank_run_length = blank_run_length + len(lines) if is_blank_batch else 0
        if blank_run_length > MAX_BLANK_LINES:
            raise InvalidFileError(
                f"it has more than the limit of {MAX_BLANK_LINES:,} blank lines in a row. Remove them"
            )
        output.statistics.line_count += len(lines)
        if len(lines):
            yield lines


def _take_sample(batches: Iterator[pa.Array]) -> pa.Array:
    """Consume and concatenate whole batches, until they hold _SAMPLE_LINES non-blank lines."""
    sampled_batches = [pa.array([], pa.string())]
    non_blank_count = 0
    for lines in batches:
        sampled_batches.append(lines)
        non_blank_count += len(_find_sample_indexes(lines))
        if non_blank_count >= _SAMPLE_LINES:
            break
    return pa.concat_arrays(sampled_batches)


def _read_table(
    batches: Iterator[pa.Array],
    header_line_count: int,
    layout: Layout,
    dialect: delimited.Dialect | None,
    output: TaskOutput,
) -> Iterator[pa.Table]:
    """Read delimited text or, if `dialect` is None, JSON Lines."""
    read_options = output.source.read_options
    decoder = ColumnDecoder(layout, read_options.input, output.source.member_encodings.get(output.statistics.member))
    header = dialect.header if dialect else None
    first_line_number = header_line_count + 1
    for lines in batches:
        is_too_long = pc.greater(pc.binary_length(lines), MAX_LINE_BYTES)
        parsable_lines = pc.if_else(is_too_long, "", lines) if is_too_long.true_count else lines
        if dialect:
            columns, row_status = delimited.parse_lines(parsable_lines, dialect)
        else:
            columns, row_status = json_lines.parse_lines(parsable_lines, read_options.columns)
        row_status[is_too_long.to_numpy(zero_copy_only=False)] = ROW_STATUS_CODES["line_too_long"]
        origin = RowOrigin(first_line_number + np.arange(len(lines)), lines.take)
        yield from output.add_reports(decoder.decode_batch(columns, row_status), origin, header)
        first_line_number += len(lines)
    output.record_encoding(decoder)
