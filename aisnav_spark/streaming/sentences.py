"""Decoding of a feed's NMEA lines. Each takes its time from its own text, or else from its message's timestamp."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.core.arrow import get_array, rank_values
from aisnav_spark.ingest.formats import nmea
from aisnav_spark.ingest.formats.nmea_framing import CONTEXT_LINES, FramedLines, parse_sentences
from aisnav_spark.ingest.formats.nmea_line_times import find_time_fields, parse_line_times
from aisnav_spark.ingest.formats.nmea_log_format import decode_json_escapes
from aisnav_spark.ingest.inference.cells import matches_pattern
from aisnav_spark.ingest.inference.encoding import get_declared_encoding
from aisnav_spark.ingest.inference.layout import Layout
from aisnav_spark.ingest.inference.times import NO_TIME
from aisnav_spark.ingest.reports import ROW_STATUS_CODES, UNCLASSIFIED, RowOrigin
from aisnav_spark.ingest.sources.source import ReadOptions
from aisnav_spark.ingest.task_output import TaskOutput, collect_output
from aisnav_spark.streaming.batch import LINE_SCHEMA, ParseContext, ParsedBatch, concatenate_tables
from aisnav_spark.streaming.encodings import resolve_date_order

# An unpaired part, with the number of NMEA lines that later micro-batches have had.
PENDING_PART_SCHEMA = LINE_SCHEMA.append(pa.field("later_line_count", pa.int64()))

_NON_PUNCTUATION_PATTERN = r"[!$]..VD[MO],[^*]*\*|[^[:punct:]]"
_LAST_PART_PATTERN = "|".join(f"VD[MO],{count},{count}," for count in range(2, 10))
_MAX_SAMPLED_LINES = 8  # of one shape, in case the first have an invalid time


def parse_sentence_lines(lines: pa.Table, context: ParseContext, options: ReadOptions) -> ParsedBatch:
    """Decode `lines`, of `LINE_SCHEMA`. The parts of an incomplete message go in `unpaired_parts`."""
    batch = ParsedBatch(line_count=len(lines))
    if not len(lines):
        return batch
    text = lines["text"].combine_chunks()
    framed = parse_sentences(decode_json_escapes(text))
    line_indexes = framed.sentences["line_index"]
    time_us = _parse_written_times(framed, text, options)
    has_no_timestamps = lines["received_time"].null_count == len(lines)
    needs_clock = has_no_timestamps and bool((time_us[framed.row_status == UNCLASSIFIED] == NO_TIME).all())
    reports = nmea.decode_sentences(framed, time_us, needs_clock)
    received_us = lines["received_time"].cast(pa.int64()).fill_null(NO_TIME).to_numpy()
    reports.time_us = np.where(reports.time_us == NO_TIME, received_us[line_indexes], reports.time_us)

    is_orphan = reports.row_status == ROW_STATUS_CODES["orphan_part"]
    is_unpaired_line = np.bincount(line_indexes, ~is_orphan, len(lines)) == 0
    reports.row_status[is_unpaired_line[line_indexes]] = ROW_STATUS_CODES["blank"]
    batch.unpaired_parts.append(lines.filter(is_unpaired_line))

    output = TaskOutput(context.build_source("", options), bucket_count=1)
    origin = RowOrigin(line_indexes, lambda rows: text.take(line_indexes[rows]))
    batch.add_task_output(collect_output([*output.add_reports(reports, origin), *output.close()]), lines)
    return batch


def pair_parts(
    pending_parts: pa.Table, new_parts: pa.Table, line_count: int, context: ParseContext, options: ReadOptions
) -> tuple[ParsedBatch, pa.Table]:
    """Decode the messages whose parts are in several partitions or micro-batches.

    A part waits for `CONTEXT_LINES` later lines, and is then rejected. A last part does not wait.

    Args:
        pending_parts: Of `PENDING_PART_SCHEMA`, from the earlier micro-batches.
        new_parts: All the `unpaired_parts` of this micro-batch.
        line_count: The NMEA lines of this micro-batch.
        context: As for `parse_sentence_lines`.
        options: Likewise.

    Returns:
        The result of the complete and the expired messages, and the parts that are still pending.
    """
    later_line_counts = np.append(get_array(pending_parts, "later_line_count") + line_count, np.zeros(len(new_parts)))
    parts = concatenate_tables(
        [pending_parts.select(LINE_SCHEMA.names), new_parts.sort_by("received_time")], LINE_SCHEMA
    )
    parts = parts.append_column("later_line_count", pa.array(later_line_counts, pa.int64()))
    batch = parse_sentence_lines(parts, context, options)
    unpaired_parts = concatenate_tables(batch.unpaired_parts, PENDING_PART_SCHEMA)
    is_last_part = matches_pattern(unpaired_parts["text"].combine_chunks(), _LAST_PART_PATTERN)
    is_expired = is_last_part | (get_array(unpaired_parts, "later_line_count") > CONTEXT_LINES)
    batch.reject_lines(unpaired_parts.filter(is_expired), "orphan_part")
    batch.unpaired_parts = []
    return batch, unpaired_parts.filter(~is_expired)


def _parse_written_times(framed: FramedLines, text: pa.Array, options: ReadOptions) -> np.ndarray:
    """Return the time beside each sentence. Lines of one shape, by their punctuation, have it in the same field."""
    is_day_first = get_declared_encoding(Layout(), options.input).day_first
    time_us = resolve_date_order(parse_line_times(framed, (), options.input), is_day_first)
    sentences = framed.sentences
    has_text = (sentences["prefix_end"] > sentences["prefix_start"]) | (
        sentences["suffix_end"] > sentences["suffix_start"]
    )
    is_untimed = (time_us == NO_TIME) & has_text & (framed.row_status == UNCLASSIFIED)
    untimed_lines = np.unique(sentences["line_index"][is_untimed])
    shapes, _ = rank_values(pc.replace_substring_regex(text.take(untimed_lines), _NON_PUNCTUATION_PATTERN, ""))
    time_column = options.columns.time.rpartition(".")[2] if isinstance(options.columns.time, str) else ""
    for shape in np.unique(shapes):
        shape_lines = untimed_lines[shapes == shape]
        for sampled_line in shape_lines[:: len(shape_lines) // _MAX_SAMPLED_LINES + 1]:
            _, sample = _select_lines(framed, np.array([sampled_line]))
            if time_fields := find_time_fields(sample, "", time_column, options.input):
                rows, shape_framed = _select_lines(framed, shape_lines)
                time_us[rows] = resolve_date_order(
                    parse_line_times(shape_framed, time_fields, options.input), is_day_first
                )
                break
    return time_us


def _select_lines(framed: FramedLines, line_indexes: np.ndarray) -> tuple[np.ndarray, FramedLines]:
    """Return the rows of the ascending `line_indexes`, and those rows with their lines numbered from 0."""
    rows = np.flatnonzero(np.isin(framed.sentences["line_index"], line_indexes))
    sentences = framed.sentences[rows]
    sentences["line_index"] = np.searchsorted(line_indexes, sentences["line_index"])
    return rows, FramedLines(data=framed.data, row_status=framed.row_status[rows], sentences=sentences)
