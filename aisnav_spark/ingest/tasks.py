"""The kernels of an ingest task, which receives the lines or rows of any number of splits, of any number of files."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, chain, groupby
from typing import NamedTuple

import numpy as np
import orjson
import pyarrow as pa

from aisnav_spark.core.arrow import get_array, split_groups
from aisnav_spark.core.blocks import combine_batches
from aisnav_spark.ingest.formats.tabular import ColumnDecoder
from aisnav_spark.ingest.formats.text import read_text
from aisnav_spark.ingest.inference.cells import repair_utf8
from aisnav_spark.ingest.inference.layout import Layout, infer_layout, make_missing_columns_error
from aisnav_spark.ingest.limits import InvalidFileError, check_decompressed_size
from aisnav_spark.ingest.reports import RowOrigin
from aisnav_spark.ingest.sources.source import Source
from aisnav_spark.ingest.task_output import TaskOutput

BATCH_ROWS = 65_536  # a reader's batches are combined to this size, to spread the fixed cost of a parser's call
_SKIP_LIMIT_BYTES = 2**24  # a task aborts the job rather than read through more than this of an invalid file
# The reason is in hexadecimal, so that it can be recovered exactly from the text of Spark's exception.
_ABORT_MESSAGE = re.compile(r"invalid file (?P<file_id>-?\d+): <(?P<reason>[0-9a-f]+)>")

# (batches of one split, source, start_byte, bucket_count) to tables of TASK_OUTPUT_SCHEMA.
type SplitReader = Callable[[Iterator[pa.Table], Source, int, int], Iterator[pa.Table]]


class AbortCause(NamedTuple):
    file_id: int
    reason: str


class AbortError(Exception):
    """Fails a task because of one file. If the job fails too, the driver reads the other files again."""

    @classmethod
    def from_reason(cls, file_id: int, reason: str) -> AbortError:
        return cls(f"invalid file {file_id}: <{reason.encode().hex()}>")


def parse_abort_message(error_text: str) -> AbortCause | None:
    """Return the file for which an `AbortError` failed a job, or None if the job failed otherwise."""
    match = _ABORT_MESSAGE.search(error_text)
    if not match:
        return None
    return AbortCause(file_id=int(match["file_id"]), reason=bytes.fromhex(match["reason"]).decode())


def read_splits(
    batches: Iterable[pa.RecordBatch], sources: Mapping[int, Source], bucket_count: int, read_split: SplitReader
) -> Iterator[pa.Table]:
    """Apply `read_split` to each run of rows with the same `uri_hash`, a key of `sources`, and `start_byte`.

    An invalid file is reported in its split's statistics if the rest of it is small enough to skip. Otherwise the task
    raises `AbortError`.
    """
    single_split_batches = (
        batch
        for table in combine_batches(batches, BATCH_ROWS)
        for batch in split_groups(table, ["uri_hash", "start_byte"])
    )
    for (uri_hash, start_byte), split_batches in groupby(single_split_batches, _get_split_key):
        source = sources[uri_hash]
        try:
            yield from read_split(split_batches, source, start_byte, bucket_count)
        except InvalidFileError as error:
            if _exceeds_skip_limit(source, split_batches):  # noqa: B031 - consumes what `read_split` left
                raise AbortError.from_reason(source.file_id, str(error)) from None
            yield from report_invalid_file(source, error)


def report_invalid_file(source: Source, error: InvalidFileError) -> Iterator[pa.Table]:
    """Yield the statistics that make `file_validation` discard all the output of `source`."""
    output = TaskOutput(source, bucket_count=1)
    output.statistics.error = str(error)
    return output.close()


def _get_split_key(batch: pa.Table) -> tuple[int, int]:
    return batch["uri_hash"][0].as_py(), batch["start_byte"][0].as_py()


def _exceeds_skip_limit(source: Source, remaining_batches: Iterator[pa.Table]) -> bool:
    if source.size_bytes > _SKIP_LIMIT_BYTES:
        return True
    running_totals = accumulate(batch.nbytes for batch in remaining_batches)  # a small file may decompress to more
    return any(skipped_bytes > _SKIP_LIMIT_BYTES for skipped_bytes in running_totals)


def read_text_split(
    batches: Iterator[pa.Table], source: Source, start_byte: int, bucket_count: int
) -> Iterator[pa.Table]:
    """The `SplitReader` for text. Its columns are `line`, `length` (before truncation) and `is_last_split`."""
    first_batch = next(batches)

    def iter_lines() -> Iterator[pa.Array]:
        decompressed_bytes = 0
        for batch in chain([first_batch], batches):
            decompressed_bytes += int(get_array(batch, "length").sum()) + len(batch)  # and a newline for each line
            check_decompressed_size(decompressed_bytes, source.size_bytes)
            yield batch["line"].combine_chunks()

    output = TaskOutput(source, bucket_count, start_byte=start_byte)
    yield from read_text(iter_lines(), output, is_last_split=first_batch["is_last_split"][0].as_py())
    yield from output.close()


def infer_table_layout(header: Sequence[str], source: Source) -> Layout:
    """Return the layout of a typed table. Raise `InvalidFileError` if a required field has no column."""
    layout = infer_layout(header, source.read_options.columns)
    if layout.missing_fields:
        raise make_missing_columns_error(layout, header)
    return layout


def make_typed_reader(layout: Layout, cast_types: Mapping[str, pa.DataType]) -> SplitReader:
    """Return the `SplitReader` for a table with one column for each field of `layout`, and a row number in `line`.

    `cast_types` restores the fields that Spark delivers as integers.
    """

    def read_split(
        batches: Iterator[pa.Table], source: Source, start_byte: int, bucket_count: int
    ) -> Iterator[pa.Table]:
        return read_typed_batches(batches, layout, TaskOutput(source, bucket_count), cast_types)

    return read_split


def read_typed_batches(
    batches: Iterable[pa.Table], layout: Layout, output: TaskOutput, cast_types: Mapping[str, pa.DataType] = {}
) -> Iterator[pa.Table]:
    """Yield the task output of batches as `make_typed_reader` describes them, and close `output`."""
    source = output.source
    decoder = ColumnDecoder(layout, source.read_options.input, source.member_encodings.get(output.statistics.member))
    for batch in batches:
        columns = {name: repair_utf8(batch[name].combine_chunks()) for name in layout.columns}
        columns |= {name: columns[name].cast(data_type) for name, data_type in cast_types.items()}
        reports = decoder.decode_batch(columns, np.zeros(len(batch), np.int8))
        origin = RowOrigin(get_array(batch, "line"), partial(format_rows_as_json, pa.table(columns)))
        yield from output.add_reports(reports, origin)
    output.record_encoding(decoder)
    yield from output.close()


def format_rows_as_json(table: pa.Table, row_indexes: np.ndarray) -> pa.Array:
    rows = table.take(row_indexes)
    for index, field in enumerate(table.schema):
        if pa.types.is_temporal(field.type):  # Arrow's times may be outside the range of `datetime`
            rows = rows.set_column(index, field.name, rows[index].cast(pa.string()))
    return pa.array([orjson.dumps(row, default=str).decode() for row in rows.to_pylist()], pa.string())
