"""Reading an NMEA log in splits, with the same result as in one pass.

A line can be decoded only with `LogFormat.context_line_count` lines on each side, which hold the other parts of its
message and the clock messages that time it. A task therefore defers the lines that are closer than that to another
split. It emits them with their context as boundary rows, and a second pass joins each file's boundary rows and decodes
the deferred lines.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain

import numpy as np
import pyarrow as pa

from aisnav_spark.core.arrow import iter_whole_groups, split_groups
from aisnav_spark.core.blocks import deserialise_tables, serialise_table
from aisnav_spark.ingest.formats import nmea
from aisnav_spark.ingest.formats.nmea_log_format import LogFormat
from aisnav_spark.ingest.inference.encoding import get_declared_encoding, infer_encoding
from aisnav_spark.ingest.inference.layout import Layout
from aisnav_spark.ingest.inference.times import ParsedTimes
from aisnav_spark.ingest.reports import ROW_STATUS_CODES, RowOrigin
from aisnav_spark.ingest.split_statistics import ScannedFile
from aisnav_spark.ingest.task_output import OutputKind, TaskOutput


def read_nmea_split(
    batches: Iterator[pa.Array],
    header_line_count: int,
    log_format: LogFormat,
    output: TaskOutput,
    is_first_split: bool,
    is_last_split: bool,
) -> Iterator[pa.Table]:
    """Decode a split in overlapping windows, and emit a boundary row for each end that adjoins another split."""
    context_line_count = log_format.context_line_count
    overlap_line_count = 2 * context_line_count  # the undecoded lines at one end of a window, and their context
    window = pa.array([], pa.string())
    first_line_number = header_line_count + 1  # of the window, counted from the start of the split
    last_handled_line = 0 if is_first_split else context_line_count  # decoded or deferred
    needs_start_boundary = not is_first_split
    for lines in chain(batches, [None]):
        is_split_end = lines is None
        if not is_split_end:
            window = pa.concat_arrays([window, lines])
            if len(window) < 2 * overlap_line_count:  # an overlap at each end
                continue
        line_numbers = first_line_number + np.arange(len(window))
        is_file_end = is_split_end and is_last_split
        last_decodable_line = first_line_number + len(window) - 1 - (0 if is_file_end else context_line_count)

        if needs_start_boundary:
            numbers = line_numbers[:overlap_line_count]
            yield _encode_boundary(
                window[:overlap_line_count], numbers, numbers <= context_line_count, log_format, output
            )
            needs_start_boundary = False
        if is_split_end and not is_last_split:
            numbers = line_numbers[-overlap_line_count:]
            yield _encode_boundary(
                window[-overlap_line_count:], numbers, numbers > last_decodable_line, log_format, output
            )
        is_selected = (line_numbers > last_handled_line) & (line_numbers <= last_decodable_line)
        yield from _decode_lines(window, line_numbers, is_selected, log_format, output)

        last_handled_line = max(last_decodable_line, last_handled_line)
        dropped_line_count = max(len(window) - overlap_line_count, 0)
        window = window[dropped_line_count:]
        first_line_number += dropped_line_count


def make_boundary_kernel(
    files: Iterable[ScannedFile], bucket_count: int
) -> Callable[[Iterable[pa.RecordBatch]], Iterator[pa.Table]] | None:
    """Return the second pass over `files`, or None if none of them has deferred lines.

    The kernel takes the task output's boundary rows, sorted by `file_id`, and yields more task output, with one more
    `SplitStatistics` for each file or zip member.
    """
    readable_files = (file for file in files if not any(split.error for split in file.splits))
    split_files = [file for file in readable_files if any(split.has_boundaries for split in file.splits)]
    if not split_files:
        return None
    sources = {file.source.file_id: file.source for file in split_files}
    preceding_line_counts = {file.source.file_id: file.count_preceding_lines() for file in split_files}

    def decode_files(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
        for table in iter_whole_groups(batches, ["file_id"]):
            for file_rows in split_groups(table, ["file_id"]):
                file_id = file_rows["file_id"][0].as_py()
                if file_id not in sources:  # a split failed after it had emitted a boundary
                    continue
                boundaries = deserialise_tables(file_rows["payload"]).sort_by("member_index")
                for member_rows in split_groups(boundaries, ["member_index"]):
                    output = TaskOutput(sources[file_id], bucket_count, member=member_rows["member"][0].as_py())
                    yield from _decode_split_boundaries(member_rows, preceding_line_counts[file_id], output)
                    yield from output.close()

    return decode_files


def _encode_boundary(
    lines: pa.Array, line_numbers: np.ndarray, is_deferred: np.ndarray, log_format: LogFormat, output: TaskOutput
) -> pa.Table:
    statistics = output.statistics
    statistics.has_boundaries = True
    split_columns = {
        name: pa.repeat(getattr(statistics, name), len(lines)) for name in ("member", "member_index", "start_byte")
    }
    split_columns["log_format"] = pa.repeat(log_format.model_dump_json(), len(lines))
    boundary = pa.table(split_columns | {"line": line_numbers, "text": lines, "is_deferred": is_deferred})
    return output.build_row(OutputKind.BOUNDARY, serialise_table(boundary))


def _decode_split_boundaries(
    boundaries: pa.Table, preceding_line_counts: Mapping[int, int], output: TaskOutput
) -> Iterator[pa.Table]:
    """Put one file's or member's boundary lines in file order, and decode the deferred ones."""
    offsets = [preceding_line_counts[start_byte] for start_byte in boundaries["start_byte"].to_pylist()]
    file_line_numbers = boundaries["line"].to_numpy() + np.array(offsets, np.int64)
    # The two boundaries of a short split overlap. A line is deferred if it is so in either.
    line_numbers, first_rows, line_indexes = np.unique(file_line_numbers, return_index=True, return_inverse=True)
    is_deferred = np.bincount(line_indexes, boundaries["is_deferred"].to_numpy(), len(line_numbers)) > 0
    lines = boundaries["text"].combine_chunks().take(first_rows)
    log_format = LogFormat.model_validate_json(boundaries["log_format"][0].as_py())
    yield from _decode_lines(lines, line_numbers, is_deferred, log_format, output)


def _decode_lines(
    lines: pa.Array, line_numbers: np.ndarray, is_selected: np.ndarray, log_format: LogFormat, output: TaskOutput
) -> Iterator[pa.Table]:
    """Add the selected lines to `output`. The others are only context."""
    if not is_selected.any():
        return
    statistics = output.statistics
    input_options = output.source.read_options.input
    declared_encoding = get_declared_encoding(Layout(), input_options)
    encoding = output.source.member_encodings.get(statistics.member) or infer_encoding(declared_encoding, Counter())
    reports, line_indexes, times = nmea.decode_messages(lines, input_options, bool(encoding.day_first), log_format)
    is_selected_row = is_selected[line_indexes]
    statistics.declared_encoding = declared_encoding
    statistics.applied_encoding = encoding
    if times.day_first_us is not times.month_first_us:
        statistics.evidence += ParsedTimes(
            day_first_us=times.day_first_us[is_selected_row], month_first_us=times.month_first_us[is_selected_row]
        ).count_evidence()
    reports.row_status[~is_selected_row] = ROW_STATUS_CODES["blank"]
    origin = RowOrigin(line_numbers[line_indexes], lambda rows: lines.take(line_indexes[rows]))
    yield from output.add_reports(reports, origin)
