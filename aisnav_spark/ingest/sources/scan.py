"""Reading files to task output that is cached on the executors' disks, so that all are validated before any write."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from aisnav_spark.ingest.file_validation import ReadFailure, ReadOutcome, ReadResult, read_and_validate
from aisnav_spark.ingest.formats.nmea_splits import make_boundary_kernel
from aisnav_spark.ingest.limits import InvalidFileError
from aisnav_spark.ingest.sources.arrow_readers import plan_read_tasks, run_read_task
from aisnav_spark.ingest.sources.inspection import check_name_and_size, inspect_source
from aisnav_spark.ingest.sources.source import Source, SourceType, describe_damage
from aisnav_spark.ingest.sources.spark_readers import build_task_output
from aisnav_spark.ingest.sources.storage import InputStorage
from aisnav_spark.ingest.split_statistics import ScannedFile, SplitStatistics
from aisnav_spark.ingest.task_output import TASK_OUTPUT_SCHEMA, OutputKind
from aisnav_spark.ingest.tasks import parse_abort_message
from aisnav_spark.spark.frames import map_batches, to_frame
from aisnav_spark.spark.hadoop import JAVA_ERRORS, extract_java_cause
from aisnav_spark.spark.session import get_max_partition_bytes, use_narrow_row_batches
from aisnav_spark.spark.streams import distribute_tasks


class _GroupKey(NamedTuple):
    """Sources with equal keys are read by one Spark job."""

    source_type: SourceType | None = None
    parquet_schema: pa.Schema | None = None
    discriminator: Hashable = None


_ARROW_GROUP = _GroupKey()  # the files that the workers open themselves, of any type and schema


class Scan:
    """The valid files among some sources, their task output, and an error for each of the others."""

    def __init__(self, storage: InputStorage, bucket_count: int) -> None:
        self.bucket_count = bucket_count
        self.accepted_files: list[ScannedFile] = []
        self.errors_by_file: dict[str, str] = {}
        self._storage = storage
        self._accepted_outputs: list[tuple[DataFrame, Column]] = []  # each with the test for an accepted file
        self._cached_outputs: list[DataFrame] = []

    def read_sources(self, sources: Sequence[Source]) -> None:
        for key, group in self._group_sources(sources).items():
            for outcome in read_and_validate(group, partial(self._read_group, key=key)):
                if isinstance(outcome, ReadFailure):
                    self.errors_by_file[outcome.source.file] = outcome.reason
                else:
                    is_discarded = F.col("file_id").isin(list(outcome.discarded_file_ids))
                    self.accepted_files += outcome.files
                    self._accepted_outputs.append((outcome.output, ~is_discarded))

    def withdraw_files(self, sources: Sequence[Source]) -> None:
        """Forget that `sources` were read, with their output or their errors."""
        if not sources:
            return
        file_ids = {source.file_id for source in sources}
        for source in sources:
            self.errors_by_file.pop(source.file, None)
        self.accepted_files = [file for file in self.accepted_files if file.source.file_id not in file_ids]
        is_other_file = ~F.col("file_id").isin(list(file_ids))
        self._accepted_outputs = [
            (output, is_accepted & is_other_file) for output, is_accepted in self._accepted_outputs
        ]

    def select_output(self, kind: OutputKind) -> DataFrame:
        """Return the accepted files' task output of one `kind`."""
        outputs = [_filter_output(output, kind).where(is_accepted) for output, is_accepted in self._accepted_outputs]
        return reduce(DataFrame.union, outputs or [to_frame(self._storage.spark, TASK_OUTPUT_SCHEMA.empty_table())])

    def release(self) -> None:
        for output in self._cached_outputs:
            output.unpersist()

    def _group_sources(self, sources: Sequence[Source]) -> dict[_GroupKey, list[Source]]:
        """Inspect and group `sources`, and record an error for each that fails the inspection."""
        groups: dict[_GroupKey, list[Source]] = defaultdict(list)
        for source in sources:
            try:
                check_name_and_size(source)
                if self._storage.find_input_storage(source):
                    groups[_ARROW_GROUP].append(source)
                    continue
                inspected_source, parquet_schema = inspect_source(self._storage, source)
            except InvalidFileError as error:
                self.errors_by_file[source.file] = str(error)
            except (OSError, pa.ArrowException, *JAVA_ERRORS) as error:
                self.errors_by_file[source.file] = _describe_read_error(error)
            else:
                groups[_make_group_key(inspected_source, parquet_schema)].append(inspected_source)
        return groups

    def _read_group(self, sources: Sequence[Source], key: _GroupKey) -> Iterator[ReadOutcome[DataFrame]]:
        """Read `sources` in one Spark job. If a file fails the job, read the others again without it."""
        if not sources:
            return
        files = [ScannedFile(source, splits=[]) for source in sources]
        try:
            if key == _ARROW_GROUP:
                output = self._build_arrow_output(sources)
                files = self._cache_and_add_statistics(output, files)
            else:
                output = build_task_output(self._storage, sources, key.parquet_schema, self.bucket_count)
                with use_narrow_row_batches(self._storage.spark):
                    files = self._cache_and_add_statistics(output, files)
        except InvalidFileError as error:  # the group's common schema lacks a column
            for source in sources:
                yield ReadFailure(source, str(error))
            return
        except JAVA_ERRORS as error:
            failure = _find_failed_source(error, sources)
            if failure is None:
                raise
            yield failure
            remaining_sources = [source for source in sources if source is not failure.source]
            middle = len(remaining_sources) // 2  # in two halves, so that another failure repeats less work
            yield from self._read_group(remaining_sources[:middle], key)
            yield from self._read_group(remaining_sources[middle:], key)
            return

        if boundary_kernel := make_boundary_kernel(files, self.bucket_count):
            boundaries = _filter_output(output, OutputKind.BOUNDARY)
            boundaries = boundaries.repartition("file_id").sortWithinPartitions("file_id")
            boundary_output = map_batches(boundaries, boundary_kernel, TASK_OUTPUT_SCHEMA)
            files = self._cache_and_add_statistics(boundary_output, files)
            output = output.union(boundary_output)
        yield ReadResult(files=files, output=output)

    def _build_arrow_output(self, sources: Sequence[Source]) -> DataFrame:
        spark = self._storage.spark
        max_partition_bytes = get_max_partition_bytes(spark)
        tasks = plan_read_tasks(sources, spark.sparkContext.defaultParallelism, max_partition_bytes)
        tasks_with_storage = [
            (task, storage) for task in tasks if (storage := self._storage.find_input_storage(task.source))
        ]
        bucket_count = self.bucket_count  # a closure must not capture the scan
        stream = distribute_tasks(spark, tasks_with_storage, total_bytes=sum(task.text_bytes for task in tasks))
        return stream.expand_items(lambda item: run_read_task(*item, bucket_count)).to_frame(TASK_OUTPUT_SCHEMA)

    def _cache_and_add_statistics(self, output: DataFrame, files: Sequence[ScannedFile]) -> list[ScannedFile]:
        """Compute and cache `output`, and return `files` with its statistics appended to their splits."""
        self._cached_outputs.append(output.persist(StorageLevel.DISK_ONLY))
        self._cached_outputs.append(_exclude_positions(output).persist(StorageLevel.DISK_ONLY))
        splits_by_file_id: dict[int, list[SplitStatistics]] = defaultdict(list)
        for file_id, payload in _filter_output(output, OutputKind.STATISTICS).select("file_id", "payload").collect():
            splits_by_file_id[file_id].append(SplitStatistics.model_validate_json(payload))
        return [ScannedFile(file.source, file.splits + splits_by_file_id[file.source.file_id]) for file in files]


def _filter_output(output: DataFrame, kind: OutputKind) -> DataFrame:
    rows = output if kind == OutputKind.POSITIONS else _exclude_positions(output)
    return rows.where(F.col("kind") == kind.value)


def _exclude_positions(output: DataFrame) -> DataFrame:
    """These rows are cached on their own, since a filter on a cache reads all of it."""
    return output.where(F.col("kind") != OutputKind.POSITIONS.value)


def _make_group_key(source: Source, parquet_schema: pa.Schema | None) -> _GroupKey:
    discriminator: Hashable = None
    if source.source_type == "parquet":  # a job selects the same columns from all its files
        discriminator = source.read_options.columns
    elif source.source_type in ("delta", "frame"):  # a job reads one table
        discriminator = source.file
    return _GroupKey(source_type=source.source_type, parquet_schema=parquet_schema, discriminator=discriminator)


def _describe_read_error(error: Exception) -> str:
    return describe_damage(extract_java_cause(error))


def _find_failed_source(error: Exception, sources: Sequence[Source]) -> ReadFailure | None:
    """Identify the file that failed a Spark job. Return None if `error` is due to none of `sources`."""
    error_text = str(error)
    abort_cause = parse_abort_message(error_text)
    for source in sources:
        has_aborted_job = abort_cause is not None and abort_cause.file_id == source.file_id
        has_failed_analysis = isinstance(error, AnalysisException) and source.source_type in ("parquet", "delta")
        if has_aborted_job or has_failed_analysis or _is_named_in_read_error(source, error_text):
            return ReadFailure(source, abort_cause.reason if abort_cause else _describe_read_error(error))
    return None


def _is_named_in_read_error(source: Source, error_text: str) -> bool:
    uri_variants = (source.uri, source.uri.replace("file:/", "file:///"))
    is_named = (f"{uri}. " in error_text or f"{uri} " in error_text for uri in uri_variants)
    return "FAILED_READ_FILE" in error_text and any(is_named)
