"""A private clone of a Spark session: the user's own, or else a local one."""

import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any, cast
from uuid import uuid4

from pyspark import SparkContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.utils import is_remote

from aisnav_spark.core.errors import UserError
from aisnav_spark.core.progress import StepProgress
from aisnav_spark.spark.launcher import JobSize, LaunchOptions, find_java, start_local_spark

type _SignalHandler = Callable[[int, FrameType | None], object]

_CANCEL_TIMEOUT_S = 2  # the interrupted thread may hold a lock that the cancellation needs
_OLDEST_SPARK = "4.1"  # 4.0 lacks `repartitionById` and the geometry types
_NEWEST_SPARK = "4.3"
_BATCH_ROWS = "spark.sql.execution.arrow.maxRecordsPerBatch"
_BATCH_BYTES = "spark.sql.execution.arrow.maxBytesPerBatch"

# What the results and the tables' layout depend on, and what keeps wide rows within memory.
_REQUIRED_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.legacy.parquet.nanosAsLong": "true",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.files.archive.reader.enabled": "false",
    "spark.sql.parquet.columnarReaderBatchSize": "2048",
    _BATCH_ROWS: "65536",
    _BATCH_BYTES: "16m",
    "spark.databricks.delta.vacuum.enforceTimeTravelWithinDeletedFileRetentionDuration": "false",
    "spark.databricks.delta.retentionDurationCheck.enabled": "false",
    # Positions seldom repeat, and looking each one up costs a fifth of the time to write them.
    **dict.fromkeys(("parquet.enable.dictionary#lon", "parquet.enable.dictionary#lat"), "false"),
    # Other readers must be able to open the tables, whatever the cluster's defaults are.
    "spark.databricks.delta.properties.defaults.enableDeletionVectors": "false",
    "spark.databricks.delta.properties.defaults.columnMapping.mode": "none",
}


_local_context: Future[SparkContext] | None = None  # set once aisnav has begun to start its own Spark


def clone_session(spark: SparkSession, extra_settings: dict[str, str] | None = None) -> SparkSession:
    """A session on the same cluster with the same settings, which aisnav can adjust without touching the user's."""
    session = SparkSession(spark.sparkContext, spark._jsparkSession.cloneSession())
    for key, value in (_REQUIRED_SETTINGS | (extra_settings or {})).items():
        session.conf.set(key, value)
    return session


@contextmanager
def use_narrow_row_batches(spark: SparkSession) -> Iterator[None]:
    """Disable `maxBytesPerBatch`, which recomputes the batch size after each row, for jobs with one row per report."""
    narrow_settings = {_BATCH_ROWS: "8192", _BATCH_BYTES: str(2**31 - 1)}  # only this exact value disables it
    for key, value in narrow_settings.items():
        spark.conf.set(key, value)
    try:
        yield
    finally:
        for key in narrow_settings:
            spark.conf.set(key, _REQUIRED_SETTINGS[key])


def get_max_partition_bytes(spark: SparkSession) -> int:
    return spark._jsparkSession.sessionState().conf().filesMaxPartitionBytes()


def get_max_unsplit_bytes(spark: SparkSession) -> int:
    """Return the file size up to which Spark is certain to read a file in one task."""
    conf = spark._jsparkSession.sessionState().conf()
    return min(conf.filesOpenCostInBytes(), conf.filesMaxPartitionBytes())


def estimate_size_bytes(frame: DataFrame) -> int:
    """Return the optimiser's estimate, which is reliable only for a plain scan of files."""
    return int(str(frame._jdf.queryExecution().optimizedPlan().stats().sizeInBytes()))


def is_session_provided() -> bool:
    """Whether Spark is set up already: by `spark-submit`, by the caller, or by an earlier command in this process."""
    return SparkContext._active_spark_context is not None or "PYSPARK_GATEWAY_PORT" in os.environ


def is_started_by_aisnav(spark: SparkSession) -> bool:
    """Whether `spark` runs in the local Spark that aisnav started."""
    if not _local_context or _local_context.exception():
        return False
    return spark.sparkContext is _local_context.result()


def is_cluster(spark: SparkSession) -> bool:
    return str(spark.sparkContext.master).partition("[")[0] != "local"


def poll_running_step() -> StepProgress | None:
    """Return the progress of the running Spark stage with the most tasks, if there is one."""
    if not (spark := SparkSession._instantiatedSession):  # a context is listed as active before it is usable
        return None
    tracker = spark.sparkContext.statusTracker()
    steps = [
        StepProgress(step_id=stage.stageId, finished_task_count=stage.numCompletedTasks, task_count=stage.numTasks)
        for stage in map(tracker.getStageInfo, tracker.getActiveStageIds())
        if stage and stage.numTasks
    ]
    return max(steps, key=lambda step: step.task_count, default=None)


def check_spark_supported(spark: SparkSession | None) -> None:
    if is_remote() or (spark and "connect" in type(spark).__module__):
        raise UserError("aisnav cannot run on Spark Connect, which hides Hadoop and MLlib. Use a classic session.")
    if spark and not _OLDEST_SPARK <= ".".join(spark.version.split(".")[:2]) <= _NEWEST_SPARK:
        raise UserError(f"aisnav runs on Spark {_OLDEST_SPARK} to {_NEWEST_SPARK}, and this is Spark {spark.version}.")


def set_active_session(spark: SparkSession) -> None:
    """Make `spark` the session that aisnav clones."""
    check_spark_supported(spark)
    SparkSession._get_j_spark_session_class(cast(Any, spark._jvm)).setActiveSession(spark._jsparkSession)


def move_to_session(frame: DataFrame, spark: SparkSession) -> DataFrame:
    """The same rows under another session's settings."""
    check_spark_supported(frame.sparkSession)
    name = f"aisnav_{uuid4().hex}"
    frame.createGlobalTempView(name)
    moved_frame = spark.table(f"{spark.conf.get('spark.sql.globalTempDatabase')}.{name}")
    spark.catalog.dropGlobalTempView(name)
    return moved_frame


def check_delta_available(spark: SparkSession) -> None:
    delta_settings = (
        spark.conf.get(key, None) or "" for key in ("spark.sql.catalog.spark_catalog", "spark.sql.extensions")
    )
    if not any("delta" in value.lower() for value in delta_settings):
        raise UserError(
            "This Spark session has no Delta Lake. Start it with the properties in conf/spark-defaults.conf."
        )


def has_s3_url(urls: Sequence[str]) -> bool:
    return any("s3a://" in url for url in urls)


def get_session(size: JobSize = JobSize.LARGE, urls: Sequence[str] = ()) -> SparkSession:
    """Return a private session with Delta. A new local one can open `urls`."""
    spark = get_user_session(LaunchOptions(size=size, with_s3=has_s3_url(urls)))
    check_delta_available(spark)
    return clone_session(spark)


def get_user_session(options: LaunchOptions) -> SparkSession:
    """Return the running session, or else a new local one with `options`."""
    start_spark_in_background(options)
    if _local_context and (error := _local_context.exception()) and not is_session_provided():  # waits for the start
        raise error
    interrupt_handler = signal.getsignal(signal.SIGINT)
    spark = SparkSession.getActiveSession() or SparkSession.builder.getOrCreate()
    check_spark_supported(spark)
    # A context that the main thread creates, as under `spark-submit`, installs a handler that is not re-entrant.
    has_pyspark_handler = signal.getsignal(signal.SIGINT) is not interrupt_handler
    if is_started_by_aisnav(spark) or has_pyspark_handler:
        _cancel_jobs_on_interrupt(spark.sparkContext, interrupt_handler)
    return spark


def start_spark_in_background(options: LaunchOptions) -> bool:
    """Begin to start a local Spark, and return True, unless one is running or starting.

    Raises `UserError` if Java is missing. `get_user_session` raises any later failure.
    """
    global _local_context
    check_spark_supported(None)
    is_starting = _local_context is not None and not _local_context.done()
    if is_starting or is_session_provided():
        return False
    java = find_java()
    _local_context = Future()
    threading.Thread(target=_start_spark_and_workers, args=(java, options, _local_context), daemon=True).start()
    return True


def _start_spark_and_workers(java: Path, options: LaunchOptions, future: Future[SparkContext]) -> None:
    try:
        context = start_local_spark(java, options)
        spark = SparkSession.builder.getOrCreate()
    except BaseException as error:
        future.set_exception(error)
        return
    future.set_result(context)
    if options.worker_modules:
        with suppress(Exception):  # the command's first job reports the same failure
            # Spark starts the workers' daemon at the first task. This one runs while the driver plans its own.
            clone_session(spark).range(1, numPartitions=1).mapInArrow(lambda batches: batches, "id long").collect()


@dataclass(frozen=True)
class _JobCanceller:
    """A SIGINT handler that cancels Spark's jobs, and then calls the handler that it replaced."""

    context: SparkContext
    previous_handler: _SignalHandler

    def __call__(self, signal_number: int, frame: FrameType | None) -> None:
        # py4j has one connection for each thread, and the main thread's may be in the middle of a call.
        thread = threading.Thread(target=self._cancel_jobs, daemon=True)
        thread.start()
        try:
            self.previous_handler(signal_number, frame)
        finally:
            thread.join(_CANCEL_TIMEOUT_S)

    def _cancel_jobs(self) -> None:
        with suppress(Exception):  # a context that has stopped has no jobs
            self.context.cancelAllJobs()


def _cancel_jobs_on_interrupt(context: SparkContext, handler: _SignalHandler | int | None) -> None:
    """Install a `_JobCanceller` around `handler`, unless SIGINT is ignored or this is not the main thread."""
    if isinstance(handler, _JobCanceller):
        handler = handler.previous_handler
    if callable(handler) and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, _JobCanceller(context=context, previous_handler=handler))
