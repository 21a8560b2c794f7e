"""The Spark steps of a micro-batch: parsing, and detection in buckets of vessels.

Every step takes and gives messages: rows with a `kind`, the `bucket` that they are bound for, and a `payload`. A
stateful step also takes the messages of kind `state` that it gave in the previous micro-batch.
"""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from enum import StrEnum
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import TimestampType

from aisnav_spark.core.arrow import build_table, get_array
from aisnav_spark.core.blocks import (
    PACK_ROWS,
    Bucket,
    combine_batches,
    deserialise_tables,
    pack_blocks,
    serialise_table,
)
from aisnav_spark.ingest.duplicates import POSITION_RECORD_SCHEMA
from aisnav_spark.ingest.inference.layout import make_missing_columns_error
from aisnav_spark.ingest.sources.spark_readers import iter_leaf_columns
from aisnav_spark.lake.schemas import LIVE_TABLES
from aisnav_spark.spark.frames import map_batches
from aisnav_spark.streaming.batch import ParseContext, ParsedBatch, concatenate_tables
from aisnav_spark.streaming.detector import DetectorModels, StreamingDetector
from aisnav_spark.streaming.feed import BatchSummary, FeedState
from aisnav_spark.streaming.files import parse_file
from aisnav_spark.streaming.records import MAX_MESSAGE_BYTES, find_layout, parse_messages, parse_typed_rows
from aisnav_spark.streaming.vessels import DETAILS_SCHEMA

MESSAGE_SCHEMA = pa.schema({"kind": pa.string(), "bucket": pa.int32(), "payload": pa.binary()})
BATCH_TIME_COLUMN = "batch_time"


class MessageKind(StrEnum):
    """What a payload holds. A message whose kind is the name of a live table holds rows to append to that."""

    SUMMARY = "summary"  # a pickled `BatchSummary`, which is never stored
    POSITIONS = "positions"  # a table of `POSITION_RECORD_SCHEMA`
    DETAILS = "details"  # a table of `DETAILS_SCHEMA`
    ALERTS = "alerts"  # a result of `StreamingDetector.detect_anomalies`
    SAMPLES = "samples"  # a result of `StreamingDetector.pop_samples`
    STATE = "state"


type Parser = Callable[[pa.Table, ParseContext], ParsedBatch]
type Payloads = Mapping[str, list[bytes]]  # by kind
# The bucket and the payloads that are bound for it, to tables of `MESSAGE_SCHEMA`.
type BucketKernel = Callable[[Bucket, Payloads], Iterable[pa.Table]]


def select_records(stream: DataFrame, name: str, context: ParseContext) -> tuple[DataFrame, Parser]:
    """Return the columns to parse, and their parser. Raise `InvalidFileError` if a typed stream lacks a field.

    `stream` has whole files in `path` and `content`, or messages in `value`, or else a typed column for each field.
    """
    batch_time = F.unix_micros(F.current_timestamp()).alias(BATCH_TIME_COLUMN)
    if {"path", "content"} <= set(stream.columns):
        return stream.select("path", "content", batch_time), _parse_files
    if "value" in stream.columns:
        is_kafka = {"topic", "partition", "offset"} <= set(stream.columns)
        has_timestamps = "timestamp" in stream.columns and stream.schema["timestamp"].dataType == TimestampType()
        timestamp = F.col("timestamp") if has_timestamps else F.lit(None).cast("timestamp")
        messages = stream.select(
            F.substring(F.col("value").cast("binary"), 1, MAX_MESSAGE_BYTES + 1).alias("value"),
            (F.concat_ws("-", "topic", "partition") if is_kafka else F.lit(name)).alias("file"),
            (F.col("offset") if is_kafka else F.lit(None)).cast("long").alias("line"),
            F.when(F.unix_micros(timestamp) > 0, timestamp).alias("received_time"),  # Kafka has -1 for none
            batch_time,
        )
        return messages, parse_messages
    leaves = list(iter_leaf_columns(stream.schema))
    header = [leaf.name for leaf in leaves]
    layout = find_layout(header, context)
    if layout.missing_fields:
        raise make_missing_columns_error(layout, header)
    rows = stream.select(*(leaves[index].column.alias(field) for field, index in layout.columns.items()), batch_time)
    return rows, lambda table, context: parse_typed_rows(table, layout, name, context)


def _parse_files(files: pa.Table, context: ParseContext) -> ParsedBatch:
    batch = ParsedBatch()
    for path, content in zip(files["path"], files["content"], strict=True):
        batch.add_batch(parse_file(path.as_py(), content.as_py() or b"", context))
    return batch


def parse_records(records: DataFrame, parse: Parser, context: ParseContext, bucket_count: int) -> DataFrame:
    """Parse one micro-batch of a result of `select_records`, to the messages of `to_messages`."""

    def parse_partition(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
        for table in combine_batches(batches):
            batch_context = replace(context, batch_time_us=int(get_array(table, BATCH_TIME_COLUMN)[0]))
            batch = parse(table.drop_columns(BATCH_TIME_COLUMN), batch_context)
            yield from to_messages(batch, batch_context, bucket_count)
            yield _build_message(MessageKind.SUMMARY, pickle.dumps(BatchSummary.from_batch(batch, batch_context)))

    return map_batches(records, parse_partition, MESSAGE_SCHEMA)


def to_messages(batch: ParsedBatch, context: ParseContext, bucket_count: int) -> Iterator[pa.Table]:
    """Yield the positions and details of `batch` for each bucket of vessels, and its rejects."""
    positions = concatenate_tables(batch.positions, POSITION_RECORD_SCHEMA)
    details = concatenate_tables(batch.details, DETAILS_SCHEMA)
    for kind, rows in ((MessageKind.POSITIONS, positions), (MessageKind.DETAILS, details)):
        blocks = pack_blocks(rows, np.zeros(len(rows), int), bucket_count)
        yield build_table(MESSAGE_SCHEMA, {"kind": kind, "bucket": blocks["bucket"], "payload": blocks["payload"]})
    rejects = concatenate_tables(batch.rejects, LIVE_TABLES["live_rejects"])
    times = pa.repeat(pa.scalar(context.batch_time_us, rejects["time"].type), len(rejects))
    yield from _build_table_messages("live_rejects", rejects.set_column(0, "time", times))


def map_buckets(messages: DataFrame, kernel: BucketKernel, bucket_count: int) -> DataFrame:
    """Run `kernel` once for each bucket that has a message, in a task of its own."""

    def process_bucket(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
        payloads = defaultdict(list)
        for message in (row for batch in batches for row in batch.to_pylist()):
            payloads[message["kind"]].append(message["payload"])
        if payloads:
            yield from kernel(Bucket(number=message["bucket"], total=bucket_count), payloads)

    return map_batches(messages.repartitionById(bucket_count, "bucket"), process_bucket, MESSAGE_SCHEMA)


def address_states(states: DataFrame, stored_bucket_count: int, bucket_count: int) -> DataFrame:
    """Send each state to the buckets that share vessels with it. Both counts are powers of two, so buckets nest."""
    step = min(stored_bucket_count, bucket_count)
    buckets = F.sequence(F.col("bucket") % step, F.lit(bucket_count - 1), F.lit(step))
    return states.select("kind", F.explode(buckets).alias("bucket"), "payload")


def detect_anomalies(
    messages: DataFrame, models: Broadcast[DetectorModels], feed: Broadcast[FeedState], bucket_count: int
) -> DataFrame:
    """Run a `StreamingDetector` for each bucket of vessels, on its positions, details and states.

    Returns:
        Its new state, its alerts and samples, and its rows of `live_positions` and `live_vessels`.
    """
    return map_buckets(messages, partial(_detect_in_bucket, models, feed), bucket_count)


def _detect_in_bucket(
    models: Broadcast[DetectorModels], feed: Broadcast[FeedState], bucket: Bucket, payloads: Payloads
) -> Iterator[pa.Table]:
    def read_rows(kind: MessageKind, schema: pa.Schema) -> pa.Table:
        return (
            deserialise_tables(pa.array(payloads[kind], pa.large_binary())) if payloads[kind] else schema.empty_table()
        )

    detector = StreamingDetector.from_states(payloads[MessageKind.STATE], bucket)
    yield from _build_table_messages(
        "live_vessels", detector.add_details(read_rows(MessageKind.DETAILS, DETAILS_SCHEMA))
    )
    positions = detector.deduplicate_positions(
        read_rows(MessageKind.POSITIONS, POSITION_RECORD_SCHEMA), feed.value.clock
    )
    yield from _build_table_messages("live_positions", positions)
    yield from _build_table_messages(MessageKind.ALERTS, detector.detect_anomalies(positions, feed.value, models.value))
    yield from _build_table_messages(MessageKind.SAMPLES, detector.pop_samples(models.value))
    yield _build_message(MessageKind.STATE, detector.to_bytes(), bucket.number)


def _build_table_messages(kind: str, rows: pa.Table) -> Iterator[pa.Table]:
    for start in range(0, len(rows), PACK_ROWS):
        yield _build_message(kind, serialise_table(rows.slice(start, PACK_ROWS)))


def _build_message(kind: str, payload: bytes, bucket: int | None = None) -> pa.Table:
    return build_table(MESSAGE_SCHEMA, {"kind": kind, "bucket": bucket, "payload": payload}, 1)
