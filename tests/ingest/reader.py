"""Runs the ingest kernels on a file in memory, in the order in which Spark's tasks run them."""

import io
import zipfile
from codecs import BOM_UTF8
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise

import pyarrow as pa

from aisnav_spark.config import resolve_settings
from aisnav_spark.core.blocks import deserialise_tables, unpack_blocks
from aisnav_spark.ingest.duplicates import resolve_duplicates
from aisnav_spark.ingest.file_validation import ReadFailure, ReadResult, read_and_validate
from aisnav_spark.ingest.formats.archive import read_file
from aisnav_spark.ingest.formats.nmea_splits import make_boundary_kernel
from aisnav_spark.ingest.formats.text import read_text
from aisnav_spark.ingest.limits import InvalidFileError
from aisnav_spark.ingest.sources.arrow_readers import plan_read_tasks, run_read_task
from aisnav_spark.ingest.sources.source import ReadOptions, Source, get_source_type
from aisnav_spark.ingest.split_statistics import ScannedFile
from aisnav_spark.ingest.task_output import OutputKind, TaskOutput, collect_output, decode_statistics, filter_output
from aisnav_spark.lake.schemas import POSITIONS
from aisnav_spark.spark.arrow_storage import LOCAL_STORAGE


@dataclass
class LoadResult:
    positions: pa.Table  # of POSITIONS
    rejects: list[dict]
    history: list[dict]
    row_status_counts: Counter  # the number of rows of each status, except blank

    def get_rows(self, *names):
        return list(zip(*(self.positions[name].to_pylist() for name in names), strict=True))

    def __getitem__(self, name):
        return self.positions[name].to_pylist()


def load_content(data, settings=None, split_starts=(), source_type="text", bucket_count=1):
    """Load `data`, or raise `InvalidFileError`. `split_starts` are the indexes of splits' first lines."""
    content = data.encode() if isinstance(data, str) else data
    source = make_source(settings=settings, source_type=source_type, size_bytes=len(content))
    return _load_source(source, lambda source: scan_content(content, source, split_starts, bucket_count))


def load_file(path, split_bytes=2**30, core_count=1, storage=LOCAL_STORAGE):
    """Load a file through the tasks that Arrow reads, or raise `InvalidFileError`."""

    def scan_file(source):
        tasks = plan_read_tasks([source], core_count, split_bytes)
        tables = (table for task in tasks for table in run_read_task(task, storage, bucket_count=1))
        return decode_boundaries(source, collect_output(tables))

    source = make_source(str(path), source_type=get_source_type(path.name), size_bytes=path.stat().st_size)
    return _load_source(source, scan_file)


def _load_source(source, scan_source):
    (outcome,) = read_and_validate([source], lambda sources: map(scan_source, sources))
    if isinstance(outcome, ReadFailure):
        raise InvalidFileError(outcome.reason)
    blocks = filter_output(outcome.output, OutputKind.POSITIONS).sort_by(
        [("day", "ascending"), ("bucket", "ascending")]
    )
    positions = [
        resolve_duplicates(day, records, {source.file_id: 0}) for day, records in unpack_blocks(blocks.to_batches())
    ]
    status_counts = outcome.files[0].count_row_statuses()
    del status_counts["blank"]
    rejects = _decode_rows(outcome.output, OutputKind.REJECTS)
    preceding_line_counts = outcome.files[0].count_preceding_lines()
    for reject in rejects:
        reject["line"] += preceding_line_counts[reject.pop("start_byte")]
    return LoadResult(
        positions=pa.concat_tables([POSITIONS.empty_table(), *positions]),
        rejects=rejects,
        history=_decode_rows(outcome.output, OutputKind.HISTORY),
        row_status_counts=status_counts,
    )


def make_zip(contents_by_member):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in contents_by_member.items():
            archive.writestr(member, content)
    return buffer.getvalue()


def make_source(file="file", settings=None, source_type="text", size_bytes=0, **fields):
    read_options = ReadOptions.from_settings(resolve_settings(settings or {}))
    return Source(file=file, source_type=source_type, size_bytes=size_bytes, read_options=read_options, **fields)


def scan_content(content, source, split_starts=(), bucket_count=1):
    """Read `content` once, without validation."""
    if not split_starts or not source.is_splittable:
        output = collect_output(read_file(pa.BufferReader(content), source, bucket_count))
    else:
        output = collect_output(_read_splits(content, source, split_starts, bucket_count))
    return decode_boundaries(source, output, bucket_count)


def decode_boundaries(source, output, bucket_count=1):
    """Complete the first pass's `output` with the second pass over NMEA's split boundaries."""
    if boundary_kernel := make_boundary_kernel([ScannedFile(source, decode_statistics(output))], bucket_count):
        output = collect_output([output, *boundary_kernel(filter_output(output, OutputKind.BOUNDARY).to_batches())])
    return ReadResult(files=[ScannedFile(source, decode_statistics(output))], output=output)


def _read_splits(content, source, split_starts, bucket_count):
    lines = content.removeprefix(BOM_UTF8).splitlines()
    source = replace(source, head=content)
    for start, end in pairwise([0, *split_starts, len(lines)]):
        output = TaskOutput(source, bucket_count, start_byte=start)  # a line index orders the splits equally well
        batches = iter([pa.array(lines[start:end], pa.binary())])
        yield from read_text(batches, output, is_last_split=end == len(lines))
        yield from output.close()


def _decode_rows(output, kind):
    payloads = filter_output(output, kind)["payload"]
    return deserialise_tables(payloads).to_pylist() if len(payloads) else []
