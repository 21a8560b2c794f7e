"""Deciding from a file's first lines whether it is read as NMEA, and where it has its receive times."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from aisnav_spark.config import Columns, Input
from aisnav_spark.ingest.formats.delimited import DELIMITERS, sniff_dialect, split_line
from aisnav_spark.ingest.formats.nmea_clocks import CLOCK_CONTEXT_LINES
from aisnav_spark.ingest.formats.nmea_framing import CONTEXT_LINES, parse_sentences
from aisnav_spark.ingest.formats.nmea_line_times import TimeField, find_time_fields, parse_line_times
from aisnav_spark.ingest.inference.cells import matches_pattern
from aisnav_spark.ingest.inference.column_names import identify_column
from aisnav_spark.ingest.inference.layout import infer_layout
from aisnav_spark.ingest.inference.times import NO_TIME, convert_epochs
from aisnav_spark.ingest.limits import InvalidFileError
from aisnav_spark.ingest.reports import UNCLASSIFIED

_AIS_SENTENCE_PATTERN = re.compile(r"[!$]..VD[MO],\d,\d,")
_SENTENCE_PATTERN = re.compile(r"[!$][A-Z][A-Z\d]{3,5},")
_JSON_KEY_PATTERN = re.compile(r'"([^"]+)"\s*:')
_JSON_ESCAPED_CHARS = "<=>`"  # payload characters that the JSON writers of Go, Java and .NET escape
_MIN_TIMED_SHARE = 0.25  # of the sentences in a log that has its own times; a message's later parts may have none


class LogFormat(BaseModel, frozen=True):
    """How a log frames its sentences. All splits of a file have the same."""

    time_fields: tuple[TimeField, ...] = ()
    needs_clock: bool = False  # the lines have no times, so clock messages must give them
    is_json: bool = False

    @property
    def context_line_count(self) -> int:
        """The number of lines on each side of a line on which its result can depend."""
        return CONTEXT_LINES + (CLOCK_CONTEXT_LINES if self.needs_clock else 0)


PLAIN_LOG = LogFormat()


def has_ais_sentence(text: str) -> bool:
    return bool(_AIS_SENTENCE_PATTERN.search(text))


def is_nmea(sample_lines: Sequence[str], column_mapping: Columns) -> bool:
    """Whether the file has sentences, and no decoded positions beside them, which are read instead.

    Column numbers would match the fields of the sentences themselves, so they are ignored if most lines have one.
    """
    is_mostly_sentences = sum(bool(_SENTENCE_PATTERN.search(line)) for line in sample_lines) >= len(sample_lines) / 2
    if not is_mostly_sentences and not any(map(has_ais_sentence, sample_lines)):
        return False
    if _is_json(sample_lines):
        keys = dict.fromkeys(_JSON_KEY_PATTERN.findall("\n".join(sample_lines)))
        layout = infer_layout(list(keys), _remove_column_numbers(column_mapping))
        return bool(layout.missing_fields) or layout.is_details_only
    if is_mostly_sentences:
        column_mapping = _remove_column_numbers(column_mapping)
    lines_without_sentences = [line for line in sample_lines if not _SENTENCE_PATTERN.search(line)]
    if not lines_without_sentences:
        return True
    try:
        return sniff_dialect(lines_without_sentences, column_mapping).layout.is_details_only
    except InvalidFileError:
        return True


def _is_json(sample_lines: Sequence[str]) -> bool:
    return sum(bool(_JSON_KEY_PATTERN.search(line)) for line in sample_lines) >= len(sample_lines) / 2


def _remove_column_numbers(column_mapping: Columns) -> Columns:
    """Keep the names of `column_mapping`, each without the keys that it is nested in."""
    return Columns(**{field: column.rpartition(".")[2] for field, column in column_mapping if isinstance(column, str)})


def sniff_log_format(sample_lines: Sequence[str], columns: Columns, options: Input) -> LogFormat:
    """Detect a log's format from its first non-blank lines. Of `columns`, only a name in `columns.time` applies."""
    is_json = _is_json(sample_lines)
    header_index = _find_header_index(sample_lines)
    header = "" if header_index is None else sample_lines[header_index]
    lines = pa.array(sample_lines, pa.string())
    framed = parse_sentences(decode_json_escapes(lines) if is_json else lines)
    is_ais = framed.row_status == UNCLASSIFIED
    sampled_rows = np.flatnonzero(is_ais if is_ais.any() else framed.sentences["has_correct_checksum"])

    def is_usually_timed(time_us: np.ndarray) -> bool:
        return int(np.count_nonzero(time_us[sampled_rows] != NO_TIME)) > _MIN_TIMED_SHARE * len(sampled_rows)

    has_tag_epochs = is_usually_timed(convert_epochs(framed.sentences["tag_epoch"]))
    # Under a header, the last field may be another number.
    has_trailing_epochs = not header and is_usually_timed(convert_epochs(framed.sentences["trailing_epoch"]))
    if has_tag_epochs or has_trailing_epochs:
        return LogFormat(is_json=is_json)
    time_column = columns.time.rpartition(".")[2] if isinstance(columns.time, str) else ""
    time_fields = find_time_fields(framed, header, time_column, options)
    times = parse_line_times(framed, time_fields, options)
    return LogFormat(
        time_fields=tuple(time_fields),
        needs_clock=not is_usually_timed(np.maximum(times.day_first_us, times.month_first_us)),
        is_json=is_json,
    )


def count_header_lines(sample_lines: Sequence[str], line_indexes: np.ndarray) -> int:
    """Count the lines up to a table's header, if there is one. `line_indexes` are the sample's indexes in the file."""
    header_index = _find_header_index(sample_lines)
    return 0 if header_index is None else int(line_indexes[header_index]) + 1


def _find_header_index(sample_lines: Sequence[str]) -> int | None:
    """Return the index of the last line before any sentence that has a known column name among several cells."""
    header_index = None
    for index, line in enumerate(sample_lines):
        if _SENTENCE_PATTERN.search(line) or _JSON_KEY_PATTERN.search(line):
            break
        rows = (split_line(line, delimiter) for delimiter in DELIMITERS)
        if any(len(cells) > 1 and any(map(identify_column, cells)) for cells in rows):
            header_index = index
    return header_index


def decode_json_escapes(lines: pa.Array) -> pa.Array:
    """Replace the escapes that JSON may have inside a sentence or a tag block. A doubled backslash does no harm."""
    has_escapes = matches_pattern(lines, r"\\(u00|/)")
    if not has_escapes.any():
        return lines
    text = pc.replace_substring(lines.filter(has_escapes), r"\/", "/")
    for char in _JSON_ESCAPED_CHARS:
        text = pc.replace_substring_regex(text, rf"\\u(?i:{ord(char):04x})", char)
    return pc.replace_with_mask(lines, has_escapes, text)
