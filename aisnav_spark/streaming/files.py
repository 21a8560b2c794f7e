"""Parsing of a file that arrives in a watched directory.

A file is read as a load reads it, with two differences, since a feed's files may be tiny. The units of speed and course
follow from all the files of its layout so far. A file that a load would refuse is read record by record.
"""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.core.arrow import build_table
from aisnav_spark.ingest.file_validation import ReadFailure, ReadOutcome, ReadResult, read_and_validate
from aisnav_spark.ingest.formats import delimited
from aisnav_spark.ingest.formats.archive import get_codec, read_file
from aisnav_spark.ingest.formats.lines import iter_line_batches, iter_line_blocks
from aisnav_spark.ingest.inference import units
from aisnav_spark.ingest.inference.cells import decode_utf8
from aisnav_spark.ingest.inference.encoding import infer_encoding
from aisnav_spark.ingest.inference.motion import TENTHS, count_motion_evidence, deserialise_sample
from aisnav_spark.ingest.limits import MAX_BYTES_AT_ANY_RATIO, MAX_LINE_BYTES, MAX_TITLE_LINES, InvalidFileError
from aisnav_spark.ingest.remembered_options import OptionSearch
from aisnav_spark.ingest.sources.source import Source, get_source_type, is_data_file
from aisnav_spark.ingest.split_statistics import ScannedFile, SplitStatistics
from aisnav_spark.ingest.task_output import collect_output, decode_statistics
from aisnav_spark.streaming.batch import LINE_SCHEMA, ParseContext, ParsedBatch
from aisnav_spark.streaming.records import parse_messages

_UNIT_EVIDENCE_PREFIXES = ("speed_", "course_", "pair_", "direction_", "flag_")
# In fewer speeds, a few invalid values could pass for tenths, so only the positions decide.
_MIN_SPEED_COUNT_FOR_RANGE = 100
_RANGE_EVIDENCE = ("speed_unusual", "speed_above_knots", "speed_while_stationary", "course_high")


def parse_file(path: str, content: bytes, context: ParseContext) -> ParsedBatch:
    """Parse one file. An unreadable file is one reject."""
    if not is_data_file(path):
        return ParsedBatch()
    try:
        return _read_whole_file(path, content, context)
    except MemoryError:
        raise
    except Exception as error:  # any other would fail the micro-batch after every restart
        batch = _read_records(path, content, context)
        if not any(map(len, batch.positions + batch.details)):
            batch = ParsedBatch(notes=[f"Skipped {path}: {error}."])
            batch.reject_lines(build_table(LINE_SCHEMA, {"text": str(error), "file": path}, 1), "invalid_file")
        return batch


def _read_whole_file(path: str, content: bytes, context: ParseContext) -> ParsedBatch:
    unit_evidence: list[tuple[str, Counter[str]]] = []

    def read_sources(sources: Sequence[Source]) -> Iterator[ReadOutcome[pa.Table]]:
        for source in sources:
            try:
                output = collect_output(read_file(pa.BufferReader(content), source, bucket_count=1))
            except InvalidFileError as error:
                yield ReadFailure(source, str(error))
                continue
            splits = decode_statistics(output)
            unit_evidence[:] = [_set_declared_units(split, context) for split in splits if split.signature.names]
            yield ReadResult(files=[ScannedFile(source, splits)], output=output)

    source = context.build_source(path, context.memory.requested, len(content))
    search = OptionSearch(replace(source, source_type=get_source_type(path)), context.memory)
    while True:
        (outcome,) = read_and_validate([search.source], read_sources, require_positions=False)
        if not search.plan_next_attempt(outcome.reason if isinstance(outcome, ReadFailure) else outcome.files[0]):
            break
    if isinstance(outcome, ReadFailure):
        raise InvalidFileError(search.error)
    batch = ParsedBatch(unit_evidence=unit_evidence)
    batch.add_task_output(outcome.output, path)
    return batch


def _set_declared_units(split: SplitStatistics, context: ParseContext) -> tuple[str, Counter[str]]:
    """Set the units in `split.declared_encoding` by its evidence and that of earlier files, and return the former.

    Its IDs no longer count as a row index, since a feed's file may have one row for each vessel.
    """
    assert split.declared_encoding
    declared = split.declared_encoding
    del split.evidence["id_distinct"]
    units_per_degree = infer_encoding(declared, split.evidence).units_per_degree or 1
    evidence = split.evidence.copy()
    if len(motion_sample := deserialise_sample(split.motion_sample)):
        evidence += count_motion_evidence(motion_sample, units_per_degree)
    file_evidence = Counter(
        {name: count for name, count in evidence.items() if name.startswith(_UNIT_EVIDENCE_PREFIXES)}
    )

    layout_key = ",".join(split.signature.names)
    evidence += context.unit_evidence.get(layout_key, Counter())
    if evidence["speed_under_way"] < _MIN_SPEED_COUNT_FOR_RANGE and units_per_degree == 1:
        for name in _RANGE_EVIDENCE:
            del evidence[name]
    units_per_knot = units.infer_units_per_knot(declared.units_per_knot, evidence) or 1
    is_speed_raw = units_per_knot == TENTHS
    split.declared_encoding = replace(
        declared,
        units_per_knot=units_per_knot,
        units_per_course_degree=units.infer_units_per_course_degree(
            declared.units_per_course_degree, evidence, is_speed_raw
        ),
    )
    return layout_key, file_evidence


def _read_records(path: str, content: bytes, context: ParseContext) -> ParsedBatch:
    """Parse each line as a message. The result is empty if the file cannot be decompressed within the limit."""
    batch = ParsedBatch()
    if codec := get_codec(path):
        try:
            content = pa.input_stream(pa.BufferReader(content), codec).read(MAX_BYTES_AT_ANY_RATIO)
        except OSError, pa.ArrowException:
            return batch
        if len(content) == MAX_BYTES_AT_ANY_RATIO:
            return batch
    dialect = None
    line_count = 0
    for lines in iter_line_batches(iter_line_blocks([content])):
        is_record = np.ones(len(lines), bool)
        if not line_count and (dialect := _find_dialect(lines, context)):
            is_record[dialect.first_row - 1 : dialect.first_row] = False
        is_record &= pc.binary_length(lines).to_numpy() > 0
        line_numbers = line_count + 1 + np.arange(len(lines))
        origins = build_table(LINE_SCHEMA, {"file": path, "line": line_numbers}).drop_columns("text")
        batch.add_batch(parse_messages(origins.append_column("value", lines).filter(is_record), context, dialect))
        line_count += len(lines)
    return batch


def _find_dialect(first_lines: pa.Array, context: ParseContext) -> delimited.Dialect | None:
    sample = [line[:MAX_LINE_BYTES] for line in decode_utf8(first_lines[:MAX_TITLE_LINES]).to_pylist()]
    for options in context.memory.list_candidates(""):
        with suppress(InvalidFileError, csv.Error):
            return delimited.sniff_dialect(sample, options.columns)
    return None
