"""Parsing of a feed's records: messages of NMEA, JSON or delimited text, and typed rows.

Each record has its own format, layout and units, so its result does not depend on its micro-batch.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.core.arrow import build_table
from aisnav_spark.ingest.formats import delimited, json_lines
from aisnav_spark.ingest.formats.tabular import ColumnDecoder
from aisnav_spark.ingest.inference.cells import decode_utf8, matches_pattern, repair_utf8, to_strings
from aisnav_spark.ingest.inference.encoding import ValueEncoding, infer_encoding
from aisnav_spark.ingest.inference.layout import Layout, infer_layout
from aisnav_spark.ingest.inference.signature import LayoutSignature
from aisnav_spark.ingest.limits import MAX_COLUMNS, MAX_LINE_BYTES
from aisnav_spark.ingest.reports import ROW_STATUS_CODES, RowOrigin
from aisnav_spark.ingest.sources.source import ReadOptions
from aisnav_spark.ingest.task_output import BLANK_LINE_PATTERN, MAX_REJECT_CHARS, TaskOutput, collect_output
from aisnav_spark.ingest.tasks import format_rows_as_json
from aisnav_spark.streaming.batch import LINE_SCHEMA, ParseContext, ParsedBatch
from aisnav_spark.streaming.encodings import Columns, group_by_encoding, parse_record_times
from aisnav_spark.streaming.sentences import parse_sentence_lines

MAX_MESSAGE_BYTES = 2**24  # Kafka's default limit is 1 MiB
_SENTENCE_PATTERN = r"[!$][A-Z][A-Z\d]{3,5},"
_JSON_DOCUMENT_PATTERN = r"^\s*(\[\s*[{\"]|\{[^\n]*\n)"  # an array, or an object that may span lines
_EVENT_METADATA_PATTERN = r"^(event|id|retry|):[ -~]*$"  # of server-sent events
_PADDING = "\x00\ufeff"  # of a fixed-size buffer, and a byte-order mark
_MIN_SPEED_COUNT_FOR_NOTE = 100


def parse_messages(messages: pa.Table, context: ParseContext, dialect: delimited.Dialect | None = None) -> ParsedBatch:
    """Parse `messages`, which have a binary `value` and the other columns of `LINE_SCHEMA`.

    `dialect` is that of the lines that are neither JSON nor NMEA, if they are a file's.
    """
    return _parse_or_bisect(messages, partial(_parse_messages, context=context, dialect=dialect), _describe_messages)


def parse_typed_rows(rows: pa.Table, layout: Layout, name: str, context: ParseContext) -> ParsedBatch:
    """Parse `rows` of the stream `name`, which have a column for each field of `layout`."""

    def describe_rows(rows: pa.Table) -> pa.Table:
        return build_table(LINE_SCHEMA, {"text": format_rows_as_json(rows, np.arange(len(rows))), "file": name})

    def parse_rows(rows: pa.Table) -> ParsedBatch:
        batch = ParsedBatch()
        columns = {field: rows[field].combine_chunks() for field in layout.columns}
        origins = build_table(LINE_SCHEMA, {"file": name}, len(rows))
        _decode_records(layout, columns, origins, partial(format_rows_as_json, rows), context, batch)
        return batch

    repaired_columns = {field: repair_utf8(rows[field].combine_chunks()) for field in layout.columns}
    return _parse_or_bisect(pa.table(repaired_columns), parse_rows, describe_rows)


def find_layout(header: list[str], context: ParseContext) -> Layout:
    """Return the layout by the first `columns.*` settings of the lake that match `header`, or else by its names."""
    layouts = [infer_layout(header, options.columns) for options in context.memory.list_candidates("")]
    return min(layouts, key=lambda layout: (not layout.is_mapped, len(layout.missing_fields)))


def _parse_or_bisect(
    records: pa.Table, parse: Callable[[pa.Table], ParsedBatch], describe: Callable[[pa.Table], pa.Table]
) -> ParsedBatch:
    """Bisect `records` until each one that makes `parse` raise is alone, and reject those.

    Otherwise such a record would fail its micro-batch after every restart.
    """
    try:
        return parse(records)
    except MemoryError, OSError:  # these say nothing about a record
        raise
    except Exception as error:
        batch = ParsedBatch()
        if len(records) > 1:
            for half in (records[: len(records) // 2], records[len(records) // 2 :]):
                batch.add_batch(_parse_or_bisect(half, parse, describe))
        else:
            batch.reject_lines(describe(records), "unreadable_record")
            batch.notes.append(f"A record cannot be read: {str(error)[:MAX_REJECT_CHARS]}")
        return batch


def _describe_messages(messages: pa.Table) -> pa.Table:
    first_bytes = pc.binary_slice(messages["value"].combine_chunks(), 0, MAX_REJECT_CHARS)
    return messages.append_column("text", decode_utf8(first_bytes))


def _parse_messages(messages: pa.Table, context: ParseContext, dialect: delimited.Dialect | None) -> ParsedBatch:
    batch = ParsedBatch()
    lines = _split_messages(messages, batch)
    is_sentence = matches_pattern(lines["text"].combine_chunks(), _SENTENCE_PATTERN)
    _, object_groups = json_lines.decode_objects(lines["text"].combine_chunks())
    is_parsed = matches_pattern(lines["text"].combine_chunks(), _EVENT_METADATA_PATTERN) & ~is_sentence
    for group in object_groups:
        names = sorted(group.columns)  # their order in a group is that of any of its lines
        layout = find_layout(names, context)
        has_positions = not layout.is_details_only and set(layout.missing_fields) <= {"time"}
        is_selected = has_positions | ~is_sentence[group.rows]  # decoded positions outrank a sentence beside them
        columns = {field: group.build_column(field, names[index]) for field, index in layout.columns.items()}
        _decode_lines(
            layout,
            _take_rows(columns, np.flatnonzero(is_selected)),
            lines.take(group.rows[is_selected]),
            context,
            batch,
        )
        is_parsed[group.rows[is_selected]] = True

    nmea_options = context.memory.select_options(LayoutSignature())
    batch.add_batch(parse_sentence_lines(lines.filter(is_sentence & ~is_parsed), context, nmea_options))
    other_lines = lines.filter(~is_sentence & ~is_parsed)
    is_json = matches_pattern(other_lines["text"].combine_chunks(), r"^\s*[{\[]")
    batch.reject_lines(other_lines.filter(is_json), "bad_json")
    _parse_delimited_lines(other_lines.filter(~is_json), dialect, context, batch)
    return batch


def _split_messages(messages: pa.Table, batch: ParsedBatch) -> pa.Table:
    """Return the lines of `messages` that are not blank. Reject an empty message, and whatever is too long."""
    is_too_long = pc.binary_length(messages["value"]).fill_null(0).to_numpy() > MAX_MESSAGE_BYTES
    batch.reject_lines(_describe_messages(messages.filter(is_too_long)), "line_too_long")
    messages = messages.filter(~is_too_long)
    text = pc.utf8_trim(decode_utf8(messages["value"].combine_chunks()).fill_null(""), _PADDING)
    is_empty = matches_pattern(text, BLANK_LINE_PATTERN)
    batch.reject_lines(_describe_messages(messages.filter(is_empty)), "empty_record")

    is_document = matches_pattern(text, _JSON_DOCUMENT_PATTERN)
    if is_document.any():
        documents = [_convert_document(document) for document in text.filter(is_document).to_pylist()]
        text = pc.replace_with_mask(text, is_document, pa.array(documents, pa.string()))
    lines_by_message = pc.split_pattern(pc.replace_substring(text, "\r", "\n"), "\n")
    origins = messages.drop_columns("value").take(pc.list_parent_indices(lines_by_message))
    lines = origins.append_column("text", lines_by_message.flatten()).select(LINE_SCHEMA.names).cast(LINE_SCHEMA)
    lines = lines.filter(~matches_pattern(lines["text"].combine_chunks(), BLANK_LINE_PATTERN))
    is_too_long = pc.binary_length(lines["text"]).to_numpy() > MAX_LINE_BYTES
    batch.reject_lines(lines.filter(is_too_long), "line_too_long")
    return lines.filter(~is_too_long)


def _convert_document(text: str) -> str:
    """Put each element of a JSON array, or an object that spans lines, on one line. Other text is unchanged."""
    try:
        document = orjson.loads(text)
        values = document if isinstance(document, list) else [document]
        return "\n".join(value if isinstance(value, str) else orjson.dumps(value).decode() for value in values)
    except orjson.JSONDecodeError, orjson.JSONEncodeError:
        return text


def _parse_delimited_lines(
    lines: pa.Table, file_dialect: delimited.Dialect | None, context: ParseContext, batch: ParsedBatch
) -> None:
    """Without `file_dialect`, a line has no header, so only the column numbers in `columns.*` can describe it."""
    rows_by_dialect = defaultdict(list)
    unknown_rows = []
    dialects: dict[tuple[str, int], delimited.Dialect | None] = {}
    for row, text in enumerate(lines["text"].to_pylist()):
        shapes = [(delimiter, text.count(delimiter) + 1) for delimiter in delimited.DELIMITERS if delimiter in text]
        for shape in shapes:
            if shape not in dialects:
                dialects[shape] = file_dialect or _build_headerless_dialect(*shape, context)
        if shape_with_dialect := next(filter(dialects.get, shapes), None):
            rows_by_dialect[shape_with_dialect].append(row)
        else:
            unknown_rows.append(row)
    batch.reject_lines(lines.take(np.array(unknown_rows, int)), "unknown_format")
    for shape, rows in rows_by_dialect.items():
        dialect = dialects[shape]
        assert dialect
        dialect_lines = lines.take(rows)
        columns, row_status = delimited.parse_lines(dialect_lines["text"].combine_chunks(), dialect)
        is_valid = row_status != ROW_STATUS_CODES["wrong_field_count"]
        batch.reject_lines(dialect_lines.filter(~is_valid), "wrong_field_count")
        _decode_lines(
            dialect.layout,
            _take_rows(columns, np.flatnonzero(is_valid)),
            dialect_lines.filter(is_valid),
            context,
            batch,
        )


def _build_headerless_dialect(delimiter: str, field_count: int, context: ParseContext) -> delimited.Dialect | None:
    layout = find_layout([""] * min(field_count, MAX_COLUMNS), context)
    if layout.missing_fields:
        return None
    return delimited.Dialect(delimiter=delimiter, field_count=field_count, layout=layout, header=None, first_row=0)


def _decode_lines(layout: Layout, columns: Columns, lines: pa.Table, context: ParseContext, batch: ParsedBatch) -> None:
    """A line without a time field has the time of its message."""
    if len(lines):
        default_columns = {
            "vessel_id": pa.nulls(len(lines), pa.string()),
            "time": lines["received_time"].combine_chunks(),
        }
        _decode_records(
            layout, default_columns | dict(columns), lines, lines["text"].combine_chunks().take, context, batch
        )


def _decode_records(
    layout: Layout,
    columns: Columns,
    origins: pa.Table,
    get_text: Callable[[np.ndarray], pa.Array],
    context: ParseContext,
    batch: ParsedBatch,
) -> None:
    """Add records of one layout to `batch`. `origins` has their `file` and `line`."""
    for option_rows, options in _group_by_options(layout, columns["time"], context):
        timed_columns = parse_record_times(layout, _take_rows(columns, option_rows), options.input)
        output = TaskOutput(context.build_source("", options), bucket_count=1)
        tables: list[pa.Table] = []
        evidence = Counter[str]()
        for encoding_rows, encoding in group_by_encoding(layout, timed_columns, options.input):
            rows = option_rows[encoding_rows]
            decoder = ColumnDecoder(layout, options.input, encoding)
            reports = decoder.decode_batch(_take_rows(timed_columns, encoding_rows), np.zeros(len(rows), np.int8))
            tables += output.add_reports(reports, RowOrigin(rows, partial(_take_text, get_text, rows)))
            if encoding.units_per_knot == 1:
                evidence += decoder.evidence
        batch.add_task_output(collect_output([*tables, *output.close()]), origins)
        if _has_other_units(decoder.declared_encoding, evidence):
            batch.notes.append(
                "The feed's speeds are read as knots, but may be tenths. If so, give --set input.units_per_knot=10, "
                "and input.units_per_course_degree=10 for courses in tenths of a degree."
            )


def _take_text(get_text: Callable[[np.ndarray], pa.Array], rows: np.ndarray, indexes: np.ndarray) -> pa.Array:
    return get_text(rows[indexes])


def _has_other_units(declared: ValueEncoding, evidence: Counter[str]) -> bool:
    has_enough_speeds = evidence["speed_under_way"] >= _MIN_SPEED_COUNT_FOR_NOTE
    return has_enough_speeds and infer_encoding(declared, evidence).units_per_knot != 1


def _group_by_options(
    layout: Layout, times: pa.Array, context: ParseContext
) -> Iterator[tuple[np.ndarray, ReadOptions]]:
    """Yield the records with each of the lake's remembered settings, which depend on an epoch's number of digits."""
    if not context.memory.layouts:
        yield np.arange(len(times)), context.memory.select_options(LayoutSignature())
        return
    leading_digits = pc.replace_substring_regex(to_strings(times).fill_null(""), r"^\s*(\d+)([.,]\d*)?\s*$|.+", r"\1")
    digit_counts = pc.binary_length(leading_digits).to_numpy()
    for digit_count in np.unique(digit_counts):
        rows = np.flatnonzero(digit_counts == digit_count)
        yield rows, context.memory.select_options(LayoutSignature.from_table(layout, times.take(rows[:1])))


def _take_rows(columns: Columns, rows: np.ndarray) -> dict[str, pa.Array]:
    return {name: column if len(rows) == len(column) else column.take(rows) for name, column in columns.items()}
