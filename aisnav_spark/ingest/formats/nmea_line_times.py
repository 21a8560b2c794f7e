"""The receive time that a logger wrote beside an NMEA sentence: in a cell of a table, under a key, or as plain text.

`find_time_fields` proposes every cell and labelled value around the sentences of a sample, and keeps the best of those
that `parse_times` accepts. A log therefore has the same spellings of time as a table.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numba import njit

from aisnav_spark.config import Input
from aisnav_spark.core.timestamps import DAY_US, SECOND_US
from aisnav_spark.ingest.formats.delimited import DELIMITERS, split_line
from aisnav_spark.ingest.formats.nmea_framing import MIN_UNLABELLED_EPOCH_S, FramedLines, find_byte, has_prefix
from aisnav_spark.ingest.inference.cells import matches_pattern
from aisnav_spark.ingest.inference.column_names import identify_column, normalise_name
from aisnav_spark.ingest.inference.times import NO_TIME, ParsedTimes, convert_epochs, parse_times

type _Side = Literal["prefix", "suffix"]

_SIDES: tuple[_Side, ...] = ("prefix", "suffix")
_SAMPLE_ROWS = 20  # on which each candidate is tried
_MAX_SKIPPED_CELLS = 40  # between the time and the nearer end of its prefix or suffix
_MAX_LABELS = 200  # bounds the search in JSON whose keys differ on every line
_MAX_TIME_WORDS = 7  # "Friday, 13 January 2023 3:04:05 PM UTC"
_MAX_TIME_CELLS = 3  # '"January 13, 2023","15:04:05"', split at commas
_PADDING = " \t\"'[](){}<>:;,|=@#-\\"  # around a time
_LABEL_PATTERN = re.compile(r'\b([A-Za-z]\w*)"?\s*[:=]')
_VALUE_END_CHARS = (',;|\t")}]', ' ,;|\t")}]')  # of a labelled value without quotes: up to a delimiter, or one word
_TIME_WORDS_PATTERN = re.compile(r"(?!.*[A-Za-z][:=])(\D*\d){6}")  # six digits, and no label
_ZONE_NAME_PATTERN = (
    r" +(?:[A-Z]{1,2}[DES]T\b|(?:UTC|GMT)[+-]\d\d?(?::?\d\d)?)"  # stays with its time, or it would be read as UTC
)
_UTC_NAME_PATTERN = re.compile(r"utc|gmt", re.IGNORECASE)
_ARRIVAL_NAME_PATTERN = re.compile(r"(?<![a-z])eta|arriv", re.IGNORECASE)  # a time in a voyage report
_DATE_ONLY_PATTERN = r"^[^\d:]*(\d[^\d:]*){0,8}$"
_SIGNAL_LEVEL_PATTERN = r" -(1[3-9]|[2-9]\d|\d{3})$"  # in dB after a time; as a UTC offset it would be out of range
_QUOTE = ord('"')
_SPACE = ord(" ")
_COLON = ord(":")
_EQUALS_SIGN = ord("=")
_IS_WORD_BYTE = np.array([chr(code).isalnum() or chr(code) == "_" for code in range(256)])


class TimeField(NamedTuple):
    """Where each line of a log has its time."""

    side: _Side
    pattern: str = ""  # captures the time's cells in the text on that side of the sentence
    value_end_chars: str = ""  # set instead if the time is the value that `name` labels
    cell_delimiter: str = ""  # between the date and the time of day, if they are in two cells
    name: str = ""  # its label, or its column's name


_WHOLE_PREFIX = TimeField(side="prefix")


def parse_line_times(framed: FramedLines, time_fields: Sequence[TimeField], input_options: Input) -> ParsedTimes:
    """Return each row's time: from its tag block, or else `time_fields`, a trailing epoch, or its whole prefix."""
    sentences = framed.sentences
    times = ParsedTimes.from_unambiguous(convert_epochs(sentences["tag_epoch"].copy()))  # faster if contiguous
    for time_field in time_fields:
        times = _add_field_times(times, framed, time_field, input_options)
    is_untimed = _is_untimed(times)
    if is_untimed.any():
        trailing_us = convert_epochs(sentences["trailing_epoch"].copy())
        np.copyto(times.day_first_us, trailing_us, where=is_untimed)
        np.copyto(times.month_first_us, trailing_us, where=is_untimed)
    times = _add_field_times(times, framed, _WHOLE_PREFIX, input_options)

    has_shared_lines = len(sentences) and len(sentences) > sentences["line_index"][-1] + 1
    if has_shared_lines:
        is_time_first = not time_fields or time_fields[0].side == "prefix"
        for step in (1, -1) if is_time_first else (-1, 1):
            _fill_times_within_lines(times, sentences["line_index"], step)
    return times


def _is_untimed(times: ParsedTimes) -> np.ndarray:
    return (times.day_first_us == NO_TIME) & (times.month_first_us == NO_TIME)


def _add_field_times(
    times: ParsedTimes, framed: FramedLines, time_field: TimeField, input_options: Input
) -> ParsedTimes:
    """Return `times`, with the value of `time_field` in the rows that have no time. Overwrites the arrays."""
    is_untimed = _is_untimed(times)
    if not is_untimed.any():
        return times
    sentences = framed.sentences
    has_text = sentences[f"{time_field.side}_end"] > sentences[f"{time_field.side}_start"]
    rows = np.flatnonzero(is_untimed & has_text)
    if not len(rows):
        return times
    if _UTC_NAME_PATTERN.search(time_field.name):
        input_options = input_options.model_copy(update={"timezone": "UTC"})
    field_times = parse_times(_extract_field(framed, rows, time_field), input_options)
    if field_times.day_first_us is not field_times.month_first_us:
        times = ParsedTimes(day_first_us=times.day_first_us, month_first_us=times.month_first_us.copy())
    times.day_first_us[rows] = field_times.day_first_us
    times.month_first_us[rows] = field_times.month_first_us
    return times


def _fill_times_within_lines(times: ParsedTimes, line_indexes: np.ndarray, step: int) -> None:
    """Give an untimed row the nearest time before it (`step` 1) or after it (`step` -1) on the same line."""
    rows = np.arange(len(line_indexes))
    source_rows = np.maximum.accumulate(np.where(_is_untimed(times)[::step], 0, rows))
    source_rows = np.where(line_indexes[::step][source_rows] == line_indexes[::step], source_rows, rows)
    for time_us in (times.day_first_us[::step], times.month_first_us[::step]):
        time_us[:] = time_us[source_rows]


def _get_spans(framed: FramedLines, rows: np.ndarray, side: _Side) -> np.ndarray:
    """Return the start and end offset of the text on one side of each sentence in `rows`."""
    return np.column_stack([framed.sentences[f"{side}_start"][rows], framed.sentences[f"{side}_end"][rows]])


def _slice_text(data: np.ndarray, spans: np.ndarray) -> pa.Array:
    """Return the text of `spans`, which must ascend."""
    slices = pa.StringArray.from_buffers(spans.size - 1, pa.py_buffer(spans), pa.py_buffer(data))
    return slices.take(np.arange(0, len(slices), 2))  # the others lie between the spans


@njit(cache=True)
def _find_labelled_values(data: np.ndarray, spans: np.ndarray, label: np.ndarray, is_end_byte: np.ndarray) -> None:
    """Narrow each of `spans` to the value after the word `label` and a ":" or "=", or else to nothing."""
    for index in range(len(spans)):
        start = int(spans[index, 0])
        end = int(spans[index, 1])
        value_start = end
        for label_start in range(start, end - len(label)):
            if data[label_start] != label[0] or not has_prefix(data, label_start, end, label):
                continue
            offset = label_start + len(label)
            while offset < end and (data[offset] == _QUOTE or data[offset] == _SPACE):
                offset += 1
            is_word_start = label_start == start or not _IS_WORD_BYTE[data[label_start - 1]]
            if is_word_start and offset < end and (data[offset] == _COLON or data[offset] == _EQUALS_SIGN):
                value_start = offset + 1
                break
        while value_start < end and data[value_start] == _SPACE:
            value_start += 1
        value_end = value_start
        if value_start < end and data[value_start] == _QUOTE:
            value_end = find_byte(data, value_start + 1, end, _QUOTE)
        while value_end < end and not is_end_byte[data[value_end]]:
            value_end += 1
        spans[index, 0] = value_start
        spans[index, 1] = value_end


def _extract_field(framed: FramedLines, rows: np.ndarray, time_field: TimeField) -> pa.Array:
    spans = _get_spans(framed, rows, time_field.side)
    if time_field.value_end_chars:
        is_end_byte = np.zeros(len(_IS_WORD_BYTE), bool)
        is_end_byte[list(time_field.value_end_chars.encode())] = True
        _find_labelled_values(framed.data, spans, np.frombuffer(time_field.name.encode(), np.uint8), is_end_byte)
    text = _slice_text(framed.data, spans)
    if time_field.pattern:
        text = pc.struct_field(pc.extract_regex(text, time_field.pattern), "time").fill_null("")
    if time_field.cell_delimiter:
        text = pc.replace_substring(pc.replace_substring(text, '"', ""), time_field.cell_delimiter, " ")
    return pc.ascii_trim(text, _PADDING)


def find_time_fields(framed: FramedLines, header: str, time_column: str, input_options: Input) -> list[TimeField]:
    """Find the field that has a date and a time of day beside most of a sample's sentences.

    Among several, `time_column` has priority, then a usual name of a time, then a time that is not a bare number.

    Args:
        framed: The first lines of a log.
        header: Its header line, or "".
        time_column: The name in `columns.time`, or "".
        input_options: The format of the times.

    Returns:
        The field, and for a labelled one its equivalent on the other side of the sentence. Empty if there is none.
    """
    rows = np.flatnonzero(framed.sentences["has_correct_checksum"])
    rows = rows[:: len(rows) // _SAMPLE_ROWS + 1]
    if not len(rows):
        return []
    texts = {side: _slice_text(framed.data, _get_spans(framed, rows, side)) for side in _SIDES}
    candidates = [
        candidate
        for side, text in texts.items()
        for candidate in (*_iter_labelled_fields(side, text), *_iter_cell_fields(side, text, header))
        if not _is_other_field(candidate.name)
    ]
    if not candidates:
        return []
    values = pa.concat_arrays([_extract_field(framed, rows, candidate) for candidate in candidates])
    time_counts = _is_date_and_time(values, input_options).reshape(len(candidates), -1).sum(axis=1)
    is_number = matches_pattern(values, r"^[\d.]+$").reshape(len(candidates), -1).any(axis=1)
    # Only one part of a multi-part message may have a time, and such parts can be most of a log.
    usual_indexes = np.flatnonzero(time_counts >= max(len(rows) / 4, time_counts.max() / 2))
    if not len(usual_indexes):
        return []

    def rank_candidate(index: int) -> tuple[float, ...]:
        return (_rank_name(candidates[index].name, time_column), -time_counts[index], is_number[index])

    best = candidates[min(usual_indexes.tolist(), key=rank_candidate)]
    other_side: _Side = "suffix" if best.side == "prefix" else "prefix"
    return [best, best._replace(side=other_side)] if best.value_end_chars else [best]


def _is_other_field(name: str) -> bool:
    match = identify_column(name)
    return match.field not in ("time", "date") if match else bool(_ARRIVAL_NAME_PATTERN.search(name))


def _rank_name(name: str, time_column: str) -> float:
    """Return the priority of a time field's `name`. The lowest is the best."""
    if time_column and normalise_name(name) == normalise_name(time_column):
        return -1
    match = identify_column(name)
    return match.rank if match else np.inf


def _is_date_and_time(values: pa.Array, input_options: Input) -> np.ndarray:
    """Whether each value is a time from the years of AIS, and not a date alone."""
    time_us = np.full(len(values), NO_TIME)
    rows = np.flatnonzero(matches_pattern(values, r"(\d.*){6}") & ~matches_pattern(values, _SIGNAL_LEVEL_PATTERN))
    # A declared format that matches any candidate would hide the others.
    for options in {input_options, input_options.model_copy(update={"time_format": None})}:
        times = parse_times(values.take(rows), options.model_copy(update={"timezone": "UTC"}))
        time_us[rows] = np.maximum.reduce([time_us[rows], times.day_first_us, times.month_first_us])
    is_date_only = (time_us % DAY_US == 0) & matches_pattern(values, _DATE_ONLY_PATTERN)
    return (time_us >= MIN_UNLABELLED_EPOCH_S * SECOND_US) & ~is_date_only


def _iter_labelled_fields(side: _Side, text: pa.Array) -> Iterator[TimeField]:
    """Yield the values in forms such as `"rxtime": "..."`, `timestamp: ...` and `time=...`."""
    labels = list(dict.fromkeys(_LABEL_PATTERN.findall("\n".join(text.to_pylist()))))
    for label, end_chars in product(labels[:_MAX_LABELS], _VALUE_END_CHARS):
        yield TimeField(side=side, value_end_chars=end_chars, name=label)


def _iter_cell_fields(side: _Side, text: pa.Array, header: str) -> Iterator[TimeField]:
    """Yield each run of cells that could be a time, counted from either end of `text`, in order of preference.

    A time has as few cells as it needs, and as many words as it can have, since "PM" or a zone may follow it.
    """
    lines = sorted(text.to_pylist(), key=len)
    typical_line = lines[-len(lines) // 4]  # long, but not the longest, which may be damaged
    if typical_line.lstrip().startswith("{") or typical_line.rstrip(", ").endswith("}"):
        return  # JSON has labels
    if side == "prefix":
        yield _WHOLE_PREFIX
    for delimiter in DELIMITERS:
        cells = typical_line.split() if delimiter == " " else typical_line.split(delimiter)
        if len(cells) < 2 and delimiter != " ":
            continue
        names = split_line(header, delimiter)
        run_lengths = range(_MAX_TIME_WORDS, 0, -1) if delimiter == " " else range(1, _MAX_TIME_CELLS + 1)
        could_skip_zone_name = delimiter == " " and re.search(_ZONE_NAME_PATTERN, typical_line)
        for run_length, is_from_start in product(run_lengths, (True,) if could_skip_zone_name else (True, False)):
            for skipped_count in range(min(len(cells) - run_length, _MAX_SKIPPED_CELLS) + 1):
                run_start = skipped_count if is_from_start else len(cells) - skipped_count - run_length
                if delimiter == " " and not _TIME_WORDS_PATTERN.match(" ".join(cells[run_start:][:run_length])):
                    continue
                # The sentence may have any number of cells, so only those from the line's ends have a known column.
                name_index = skipped_count if is_from_start else len(names) - 1 - skipped_count
                has_name = is_from_start == (side == "prefix") and 0 <= name_index < len(names)
                yield TimeField(
                    side=side,
                    pattern=_build_cell_pattern(delimiter, skipped_count, run_length, is_from_start),
                    cell_delimiter=delimiter if run_length > 1 and delimiter != " " else "",
                    name=names[name_index] if has_name else "",
                )


def _build_cell_pattern(delimiter: str, skipped_count: int, run_length: int, is_from_start: bool) -> str:
    """Capture `run_length` cells that have `skipped_count` cells between them and the start, or the end."""
    if delimiter == " ":
        separator, skipped_cell, padding = r"\s+", r"\S+", r"\s*"
        run = rf"\S+(?:\s+\S+){{{run_length - 1}}}(?:{_ZONE_NAME_PATTERN})?"
    else:
        separator, padding = f"[{delimiter}]", ""
        skipped_cell = rf'(?:"[^"]+"|[^{delimiter}]*)'
        run = rf"[^{delimiter}]*(?:{separator}[^{delimiter}]*){{{run_length - 1}}}"
    if is_from_start:
        return rf"^{padding}(?:{skipped_cell}{separator}){{{skipped_count}}}(?P<time>{run})"
    return rf"(?P<time>{run})(?:{separator}{skipped_cell}){{{skipped_count}}}{padding}$"
