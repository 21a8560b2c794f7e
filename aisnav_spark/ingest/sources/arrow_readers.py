"""The tasks in which Python workers open the input files themselves. The driver plans them from the sizes alone."""

import io
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import pyarrow as pa

from aisnav_spark.ingest.formats.archive import is_plain_text, read_file
from aisnav_spark.ingest.formats.parquet import read_parquet_file
from aisnav_spark.ingest.limits import InvalidFileError
from aisnav_spark.ingest.sources.source import WHOLE_FILE, FileShare, Source, describe_damage
from aisnav_spark.ingest.tasks import AbortError, report_invalid_file
from aisnav_spark.spark.arrow_storage import ArrowStorage

_MAX_SPLIT_BYTES = 2**25  # of text. It takes some tenths of a second, so Spark's cost for a task is small beside it.
_MIN_SPLIT_BYTES = 2**22  # a smaller split saves less time than its task costs
_MAX_STREAM_SHARES = 4  # each decompresses the whole file, which with more shares would take longer than their parsing
_COMPRESSION_RATIO = 6  # typical bytes of CSV for each byte of a compressed file, a Parquet file or a Delta table


class ReadTask(NamedTuple):
    source: Source
    share: FileShare

    @property
    def text_bytes(self) -> float:
        return estimate_text_bytes(self.source) / self.share.count


def estimate_text_bytes(source: Source) -> int:
    """Estimate the size of `source` as plain CSV."""
    return source.size_bytes * (1 if is_plain_text(source) else _COMPRESSION_RATIO)


def plan_read_tasks(sources: Sequence[Source], core_count: int, max_partition_bytes: int) -> list[ReadTask]:
    """Divide `sources` into tasks that load the cores evenly, and return them with the largest first.

    Args:
        sources: Text files, containers and Parquet files.
        core_count: The number of tasks that run at once.
        max_partition_bytes: Spark's `spark.sql.files.maxPartitionBytes`, which also bounds a split.
    """
    bytes_per_core = max(sum(map(estimate_text_bytes, sources)), 1) / core_count
    splits_per_core = math.ceil(bytes_per_core / _MAX_SPLIT_BYTES)
    split_bytes = min(max(math.ceil(bytes_per_core / splits_per_core), _MIN_SPLIT_BYTES), max_partition_bytes)
    tasks = []
    for source in sources:
        text_bytes = estimate_text_bytes(source)
        share_count = math.ceil(text_bytes / split_bytes) if source.is_splittable else 1
        # A stream is shared only among the cores that the other files would leave idle.
        stream_count = max(min(share_count, round(text_bytes / bytes_per_core), _MAX_STREAM_SHARES), 1)
        if source.source_type != "parquet" and not is_plain_text(source):
            share_count = stream_count
        shares = [
            FileShare(index=index, count=share_count, stream_count=stream_count, split_bytes=split_bytes)
            for index in range(share_count)
        ]
        tasks += [ReadTask(source, share) for share in (shares if share_count > 1 else [WHOLE_FILE])]
    return sorted(tasks, key=lambda task: task.text_bytes, reverse=True)


def run_read_task(task: ReadTask, storage: ArrowStorage, bucket_count: int) -> Iterator[pa.Table]:
    """Yield the task output. An invalid file is reported in its statistics, and an I/O error raises `AbortError`."""
    read_share = read_parquet_file if task.source.source_type == "parquet" else read_file
    try:
        with pa.PythonFile(_InputFile(storage, task.source), "r") as file:
            yield from read_share(file, task.source, bucket_count, task.share)
    except InvalidFileError as error:
        yield from report_invalid_file(task.source, error)


class _InputFile(io.RawIOBase):
    """Raises the storage's errors as `AbortError`, so that Spark retries the task.

    Arrow raises `OSError` both for a failed request and for damaged content, and only the latter is permanent.
    """

    def __init__(self, storage: ArrowStorage, source: Source) -> None:
        self._file_id = source.file_id
        with self._convert_io_errors():
            try:
                self._file = storage.file_system.open_input_file(storage.to_path(source.url))
            except OSError as error:
                if isinstance(error, PermissionError) or "ACCESS_DENIED" in str(error):  # the latter from S3
                    raise InvalidFileError(describe_damage(str(error))) from error
                raise

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        with self._convert_io_errors():
            return self._file.read(None if size == -1 else size)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with self._convert_io_errors():
            return self._file.seek(offset, whence)

    def tell(self) -> int:
        return self._file.tell()

    def close(self) -> None:
        if hasattr(self, "_file"):  # also called if the constructor failed
            self._file.close()
        super().close()

    @contextmanager
    def _convert_io_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise AbortError.from_reason(
                self._file_id, f"reading it failed ({error}). Run the command again"
            ) from error
