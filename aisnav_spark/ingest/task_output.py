"""The rows that an ingest task returns: position blocks, rejects, vessel history and statistics, in one schema."""

from collections.abc import Iterable, Iterator
from enum import StrEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.core.arrow import build_table, get_array
from aisnav_spark.core.blocks import PACK_ROWS, pack_blocks, serialise_table
from aisnav_spark.core.timestamps import DAY_US
from aisnav_spark.ingest.duplicates import NUMERIC_COLUMNS, build_position_records
from aisnav_spark.ingest.formats.tabular import ColumnDecoder
from aisnav_spark.ingest.inference.cells import matches_pattern
from aisnav_spark.ingest.inference.signature import LayoutSignature
from aisnav_spark.ingest.reports import (
    FIRST_REJECT_CODE,
    ROW_STATUS_CODES,
    ROW_STATUSES,
    Reports,
    RowOrigin,
    classify_rows,
)
from aisnav_spark.ingest.sources.source import Source
from aisnav_spark.ingest.split_statistics import EXPECTED_FIELDS, SplitStatistics
from aisnav_spark.ingest.vessel_details import build_vessel_history


class OutputKind(StrEnum):
    """The values of the `kind` column, which says what `payload` holds."""

    POSITIONS = "positions"  # a block of POSITION_RECORD_SCHEMA; only these rows have a `day` and a `bucket`
    REJECTS = "rejects"  # a table of SPLIT_REJECTS_SCHEMA
    HISTORY = "history"  # a table of VESSEL_HISTORY
    BOUNDARY = "boundary"  # a table of the NMEA lines at one end of a split
    STATISTICS = "statistics"  # SplitStatistics as JSON


TASK_OUTPUT_SCHEMA = pa.schema(
    {"kind": pa.string(), "file_id": pa.int64(), "day": pa.int32(), "bucket": pa.int32(), "payload": pa.binary()}
)
SPLIT_REJECTS_SCHEMA = pa.schema(
    {
        "file_id": pa.int64(),
        "member": pa.string(),
        "start_byte": pa.int64(),
        "line": pa.int64(),  # counted from the start of the split
        "reason": pa.string(),
        "text": pa.string(),
    }
)
BLANK_LINE_PATTERN = r'^[\s,;|"\x1a\x{a0}]*$'  # only white space, delimiters, quotes and DOS's end-of-file mark
MAX_REJECT_CHARS = 1000  # of a row's text in `rejects`
_DATED_STATUS_CODES = [ROW_STATUS_CODES[name] for name in ("position", "outside", "details")]


class TaskOutput:
    """Encodes one split's reports as tables of TASK_OUTPUT_SCHEMA, and counts every row in `statistics`."""

    def __init__(self, source: Source, bucket_count: int, member: str = "", start_byte: int = 0) -> None:
        self.source = source
        self.statistics = SplitStatistics(member=member, start_byte=start_byte)
        self._bucket_count = bucket_count
        self._buffered_records: list[pa.Table] = []

    def build_row(self, kind: OutputKind, payload: bytes) -> pa.Table:
        return build_table(TASK_OUTPUT_SCHEMA, {"kind": kind, "file_id": self.source.file_id, "payload": payload}, 1)

    def add_reports(self, reports: Reports, origin: RowOrigin, header: str | None = None) -> Iterator[pa.Table]:
        """Classify a batch of rows, and yield its output. Positions are buffered up to PACK_ROWS, or until `close`."""
        classify_rows(reports, self.source.read_options.region.bbox)
        row_status = reports.row_status
        _mark_blank_rows(row_status, origin, header)
        self._check_dates(reports)
        status_counts = {ROW_STATUSES[code]: int(count) for code, count in enumerate(np.bincount(row_status)) if count}
        self.statistics.row_status_counts.update(status_counts)

        rejected_rows = np.flatnonzero(row_status >= FIRST_REJECT_CODE)
        if len(rejected_rows):
            yield self._encode_rejects(
                row_status[rejected_rows], origin.line[rejected_rows], origin.text(rejected_rows)
            )
        is_position = row_status == ROW_STATUS_CODES["position"]
        describes_vessel = is_position | (row_status == ROW_STATUS_CODES["details"])
        if describes_vessel.any():
            self._extend_time_range(reports.time_us[describes_vessel])
            yield self._encode_history(reports, describes_vessel)
        if is_position.any():
            self._buffered_records.append(self._build_position_records(reports, is_position))
        if sum(map(len, self._buffered_records)) >= PACK_ROWS:
            yield self._flush_positions()

    def record_encoding(self, decoder: ColumnDecoder) -> None:
        """Record how the split was decoded, which `file_validation` checks against the whole file."""
        self.statistics.declared_encoding = decoder.declared_encoding
        self.statistics.applied_encoding = decoder.encoding
        self.statistics.evidence = decoder.evidence
        self.statistics.motion_sample = decoder.motion_sample.tobytes()
        self.statistics.missing_fields = [name for name in EXPECTED_FIELDS if name not in decoder.decoded_fields]
        if self.statistics.missing_fields and not decoder.layout.is_details_only:
            self.statistics.unused_columns = decoder.layout.unused_columns
        self.statistics.signature = decoder.signature or LayoutSignature()
        self.statistics.is_mapped = decoder.layout.is_mapped

    def close(self) -> Iterator[pa.Table]:
        """Yield the buffered positions, and then the statistics."""
        if self._buffered_records:
            yield self._flush_positions()
        yield self.build_row(OutputKind.STATISTICS, self.statistics.model_dump_json().encode())

    def _check_dates(self, reports: Reports) -> None:
        """Count the valid rows by day, for `find_stray_days`, and on a retry reject those of the days that it found."""
        dated_rows = np.flatnonzero(np.isin(reports.row_status, _DATED_STATUS_CODES))
        day = reports.time_us[dated_rows] // DAY_US
        self.statistics.dated_row_counts_by_day.update(_count_days(day))
        if self.source.stray_days:
            reports.row_status[dated_rows[np.isin(day, list(self.source.stray_days))]] = ROW_STATUS_CODES["stray_date"]
        if self.source.last_plausible_day is not None:
            reports.row_status[dated_rows[day > self.source.last_plausible_day]] = ROW_STATUS_CODES["stray_date"]

    def _extend_time_range(self, time_us: np.ndarray) -> None:
        bounds_us = [*(self.statistics.time_range_us or ()), int(time_us.min()), int(time_us.max())]
        self.statistics.time_range_us = (min(bounds_us), max(bounds_us))

    def _encode_history(self, reports: Reports, describes_vessel: np.ndarray) -> pa.Table:
        history = build_vessel_history(reports, describes_vessel, self.source.file_id)
        return self.build_row(OutputKind.HISTORY, serialise_table(history))

    def _build_position_records(self, reports: Reports, is_position: np.ndarray) -> pa.Table:
        row_count = np.count_nonzero(is_position)
        columns = {
            "vessel_id": reports.vessel_ids.dictionary.take(reports.vessel_ids.indices[is_position]),
            "time": reports.time_us[is_position],
            **{name: getattr(reports, name)[is_position] for name in NUMERIC_COLUMNS},
            "file_id": np.full(row_count, self.source.file_id),
            "is_new": np.ones(row_count, bool),
        }
        return build_position_records(columns)

    def _flush_positions(self) -> pa.Table:
        records = pa.concat_tables(self._buffered_records)
        self._buffered_records = []
        day = get_array(records, "time") // DAY_US
        self.statistics.position_counts_by_day.update(_count_days(day))
        blocks = pack_blocks(records, day, self._bucket_count)
        columns = {name: blocks[name] for name in blocks.column_names}
        return build_table(TASK_OUTPUT_SCHEMA, columns | {"kind": OutputKind.POSITIONS, "file_id": self.source.file_id})

    def _encode_rejects(self, row_status: np.ndarray, line_numbers: np.ndarray, text: pa.Array) -> pa.Table:
        text = pc.utf8_slice_codeunits(text, 0, MAX_REJECT_CHARS)
        for code, first_row in zip(*np.unique(row_status, return_index=True), strict=True):
            self.statistics.reject_examples.setdefault(ROW_STATUSES[code], text[first_row].as_py())
        columns = {
            "file_id": self.source.file_id,
            "member": self.statistics.member or None,
            "start_byte": self.statistics.start_byte,
            "line": line_numbers,
            "reason": pa.array(ROW_STATUSES).take(row_status),
            "text": text,
        }
        return self.build_row(OutputKind.REJECTS, serialise_table(build_table(SPLIT_REJECTS_SCHEMA, columns)))


def _count_days(day: np.ndarray) -> dict[int, int]:
    first_day = int(day.min()) if len(day) else 0
    counts = np.bincount(day - first_day)
    return {first_day + offset: int(counts[offset]) for offset in np.flatnonzero(counts).tolist()}


def _mark_blank_rows(row_status: np.ndarray, origin: RowOrigin, header: str | None) -> None:
    """Reclassify as blank the rejects that are blank lines, or that repeat `header`, as concatenated files do."""
    rejected_rows = np.flatnonzero(row_status >= FIRST_REJECT_CODE)
    if not len(rejected_rows):
        return
    text = origin.text(rejected_rows)
    row_status[rejected_rows[matches_pattern(text, BLANK_LINE_PATTERN)]] = ROW_STATUS_CODES["blank"]
    if header:
        is_header = pc.equal(pc.utf8_ltrim(text, "\ufeff"), header).to_numpy(zero_copy_only=False)
        row_status[rejected_rows[is_header]] = ROW_STATUS_CODES["blank"]


def collect_output(tables: Iterable[pa.Table]) -> pa.Table:
    """Concatenate a reader's output in memory."""
    return pa.concat_tables([TASK_OUTPUT_SCHEMA.empty_table(), *tables])


def filter_output(output: pa.Table, kind: OutputKind) -> pa.Table:
    return output.filter(pc.field("kind") == kind)


def decode_statistics(output: pa.Table) -> list[SplitStatistics]:
    payloads = filter_output(output, OutputKind.STATISTICS)["payload"].to_pylist()
    return [SplitStatistics.model_validate_json(payload) for payload in payloads]
