"""The live job: a stream to `live_positions`, `live_anomalies` and alerts."""

import itertools
from collections.abc import Callable

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.streaming.query import StreamingQuery

from aisnav_spark.anomalies.baseline import Baseline
from aisnav_spark.config import FlatSettings, Settings, resolve_settings
from aisnav_spark.core.errors import UserError
from aisnav_spark.core.ids import hash_content
from aisnav_spark.core.locations import to_hadoop_url, to_local_path
from aisnav_spark.ingest.limits import InvalidFileError
from aisnav_spark.ingest.remembered_options import OptionMemory
from aisnav_spark.ingest.sources.source import ReadOptions
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.ownership import check_table_directories
from aisnav_spark.lake.schemas import LIVE_TABLES, VESSELS
from aisnav_spark.lake.stages import ANOMALIES_STAGE, ZONES_STAGE, needs_full_build
from aisnav_spark.pipeline.layout_memory import list_read_keys, read_inferred_layouts, read_layouts
from aisnav_spark.pipeline.live_state import LiveState
from aisnav_spark.pipeline.micro_batch import AlertCallback, MicroBatchWriter
from aisnav_spark.queries.models import load_alert_zones, load_ports_and_routes
from aisnav_spark.queries.vessel_names import read_vessels
from aisnav_spark.spark.session import check_delta_available, clone_session, get_session, move_to_session
from aisnav_spark.streaming.batch import ParseContext
from aisnav_spark.streaming.detector import DetectorModels
from aisnav_spark.streaming.transforms import select_records

_REFIT_POLL_INTERVAL_S = 10
_POLLS_PER_SIZE_CHECK = 60
_MAX_BYTES_PER_TRIGGER = 2**26
_MAX_FILE_BYTES = 2**30  # a task holds a file in memory, and one of 2 GiB would fail every restart
_STREAMING_CONFIG = {
    "spark.sql.files.ignoreMissingFiles": "true",  # otherwise a deleted input file would fail every restart
    "spark.sql.streaming.minBatchesToRetain": "3",
}


def watch_directory(
    lake: Lake,
    directory: str,
    overrides: FlatSettings,
    send_alert: AlertCallback,
    log_message: Callable[[str], None],
    once: bool,
) -> None:
    """Run `start_stream` on the files that arrive in `directory`, and restart it when the baseline or zones change."""
    _require_baseline(lake)
    local_path = to_local_path(directory)
    if local_path and not local_path.is_dir():
        raise UserError(f"There is no directory {directory}. Give the one that files will arrive in.")
    url = to_hadoop_url(directory)
    lock = lake.backend.create_lock("watch-lock")
    lock.acquire()
    try:
        spark = get_session(urls=[url])
        while True:
            fit_hashes = _read_fit_hashes(lake)
            query = start_stream(lake, _read_file_stream(spark, url), url, overrides, send_alert, log_message, once)
            log_message(f"Watching {directory}")
            try:
                for poll_number in itertools.count():
                    if poll_number % _POLLS_PER_SIZE_CHECK == 0:
                        for file in sorted(_list_oversized_files(spark, url)):
                            log_message(f"Skipped {file}: it is larger than 1 GiB. Load it with `aisnav update`.")
                    # With no timeout, `awaitTermination` returns None.
                    has_terminated = query.awaitTermination(None if once else _REFIT_POLL_INTERVAL_S) is not False
                    if has_terminated:
                        return
                    lake.reload_state()
                    if _read_fit_hashes(lake) != fit_hashes:
                        break
            finally:
                query.stop()
    finally:
        lock.release()


def start_stream(
    lake: Lake,
    stream: DataFrame,
    stream_name: str,
    overrides: FlatSettings,
    send_alert: AlertCallback,
    log_message: Callable[[str], None],
    once: bool,
) -> StreamingQuery:
    """Start a query that appends to the live tables exactly once.

    Args:
        lake: Holds the models, the live tables and the checkpoint.
        stream: Files, lines or rows, as `select_records` accepts them.
        stream_name: Identifies the checkpoint to resume from.
        overrides: Settings that replace the lake's.
        send_alert: Called with each anomaly's row, with `name` and `type` and without `geometry`. A restart may
            repeat the last calls.
        log_message: Called with each note about a skipped file or rejected rows.
        once: Stop after the data that is available now.
    """
    _require_baseline(lake)
    check_table_directories(lake.backend, lake.versions)
    check_delta_available(stream.sparkSession)
    settings = resolve_settings(lake.settings, overrides)
    if note := describe_stale_zones(lake, settings):
        log_message(note)
    layouts = read_layouts(lake)
    memory = OptionMemory(
        layouts=[*(layouts or []), *read_inferred_layouts(lake)],  # the last match applies
        requested=ReadOptions.from_settings(settings),
        overridden_keys=list_read_keys(settings) if layouts is None else list(overrides),
    )
    context = ParseContext(memory=memory)
    stream = move_to_session(stream, clone_session(stream.sparkSession, _STREAMING_CONFIG))
    try:
        records, parse = select_records(stream, stream_name, context)
    except InvalidFileError as error:
        raise UserError(f"Cannot watch {stream_name}: {error}.") from error
    spark = clone_session(stream.sparkSession)
    state = LiveState(lake, spark, hash_content(stream_name))
    state.migrate_checkpoint()
    _create_live_tables(lake)
    batch_writer = MicroBatchWriter(
        lake=lake,
        state=state,
        parse=parse,
        context=context,
        models=spark.sparkContext.broadcast(_load_models(lake, settings)),
        send_alert=send_alert,
        log_message=log_message,
    )
    writer = records.writeStream.foreachBatch(batch_writer.write_batch).option(
        "checkpointLocation", state.checkpoint_url
    )
    return (writer.trigger(availableNow=True) if once else writer).start()


def describe_stale_zones(lake: Lake, settings: Settings) -> str | None:
    """Return a note if `settings` name a zones file that the stage `zones` has yet to apply."""
    if not settings.zones.file or not needs_full_build(lake, settings, ZONES_STAGE):
        return None
    return (
        f"Alerts use the lake's stored zones, which may differ from {settings.zones.file}. "
        "To apply that file, run `aisnav zones` with it as zones.file."
    )


def _read_fit_hashes(lake: Lake) -> list[str | None]:
    return [stage.read_state(lake).fit_hash for stage in (ANOMALIES_STAGE, ZONES_STAGE)]


def _require_baseline(lake: Lake) -> None:
    lake.require_results("baseline")
    if not lake.count_rows("baseline"):
        raise UserError("The lake has no patterns to detect anomalies with. `aisnav status` says why.")


def _load_models(lake: Lake, settings: Settings) -> DetectorModels:
    return DetectorModels(
        ports_and_routes=load_ports_and_routes(lake, settings),
        baseline=Baseline.from_table(lake.collect_table("baseline")),
        zones=load_alert_zones(lake),
        stored_vessels=read_vessels(lake, VESSELS.names),
        vessel_types=settings.select.vessel_types,
    )


def _create_live_tables(lake: Lake) -> None:
    for table_name, schema in LIVE_TABLES.items():
        if lake.get_version(table_name) is None:
            lake.backend.write_table(table_name, schema.empty_table(), "append")


def _read_file_stream(spark: SparkSession, url: str) -> DataFrame:
    """Read whole files as bytes. If Spark decompressed them, a damaged archive would stop the stream."""
    files = (
        spark.readStream.format("binaryFile")
        .schema("path string, modificationTime timestamp, length long, content binary")
        .options(maxBytesPerTrigger=_MAX_BYTES_PER_TRIGGER, recursiveFileLookup=True, maxFileAge="3650d")
        .load(url)
    )
    return files.where(F.col("length") <= _MAX_FILE_BYTES)  # Spark tests this before it reads a file


def _list_oversized_files(spark: SparkSession, url: str) -> set[str]:
    files = spark.read.format("binaryFile").options(recursiveFileLookup=True, ignoreMissingFiles=True).load(url)
    return {row["path"] for row in files.where(F.col("length") > _MAX_FILE_BYTES).select("path").collect()}
