"""Lazy streams of Python values on Spark's executors.

Chained operations run in one Python worker, so rows pass through the JVM only at a shuffle or in `to_frame`.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.blocks import (
    GROUP_ROWS,
    choose_bucket_count,
    combine_batches,
    deserialise_tables,
    serialise_table,
    unpack_blocks,
)
from aisnav_spark.spark.frames import map_batches

_NAMED_PAYLOAD_SCHEMA = pa.schema({"name": pa.string(), "payload": pa.binary()})
_PAYLOAD_BYTES = 2**19  # the JVM allocates several copies of a value, and large ones are slow
_PARTITION_BYTES = 2**24  # of stored data. Smaller partitions would spend much of their time on Spark's scheduling.


@dataclass(frozen=True)
class TaskStream[Item]:
    """The items that `produce` yields from the batches of each partition of `frame`."""

    frame: DataFrame
    produce: Callable[[Iterator[pa.RecordBatch]], Iterable[Item]]

    def map_partitions[Result](self, function: Callable[[Iterable[Item]], Iterable[Result]]) -> TaskStream[Result]:
        produce = self.produce  # a closure must not capture the DataFrame
        return TaskStream(self.frame, lambda batches: function(produce(batches)))

    def map_items[Result](self, function: Callable[[Item], Result]) -> TaskStream[Result]:
        return self.map_partitions(partial(map, function))

    def expand_items[Result](self, function: Callable[[Item], Iterable[Result]]) -> TaskStream[Result]:
        return self.map_partitions(lambda items: (result for item in items for result in function(item)))

    def to_frame(self: TaskStream[pa.Table], schema: pa.Schema) -> DataFrame:
        return map_batches(self.frame, self.produce, schema)

    def collect_table(self: TaskStream[pa.Table], schema: pa.Schema) -> pa.Table:
        return self.to_frame(schema).toArrow().cast(schema)


def stream_frame(frame: DataFrame) -> TaskStream[pa.Table]:
    return TaskStream(frame, combine_batches)


def distribute_tasks[Task](spark: SparkSession, tasks: Sequence[Task], total_bytes: float) -> TaskStream[Task]:
    """Deal `tasks`, which read `total_bytes` together, to a multiple of as many partitions as there are cores."""
    core_count = spark.sparkContext.defaultParallelism
    partition_count = min(core_count * math.ceil(max(total_bytes, 1) / (core_count * _PARTITION_BYTES)), len(tasks))
    broadcast_tasks = spark.sparkContext.broadcast(tasks)

    def select_tasks(batches: Iterator[pa.RecordBatch]) -> Iterator[Task]:
        for batch in batches:
            for partition_index in get_array(batch, "id"):
                yield from broadcast_tasks.value[partition_index::partition_count]

    return TaskStream(spark.range(partition_count, numPartitions=max(partition_count, 1)), select_tasks)


def shuffle_blocks(blocks: DataFrame, rows_by_day: Sequence[int]) -> TaskStream[tuple[int, pa.Table]]:
    """Stream the day number and the rows of each day and bucket. Buckets are merged as far as the days' sizes allow."""
    core_count = blocks.sparkSession.sparkContext.defaultParallelism
    task_count = core_count * math.ceil(max(sum(rows_by_day), 1) / (core_count * GROUP_ROWS))
    bucket_count = choose_bucket_count(max(rows_by_day, default=0))
    merged_blocks = blocks.withColumn("bucket", F.col("bucket") % bucket_count)
    task_index = F.pmod(F.col("day") * bucket_count + F.col("bucket"), F.lit(task_count)).cast("int")
    sorted_blocks = merged_blocks.repartitionById(task_count, task_index).sortWithinPartitions("day", "bucket")
    return TaskStream(sorted_blocks, unpack_blocks)


@contextmanager
def split_outputs(
    outputs: TaskStream[Mapping[str, pa.Table]], names: Collection[str]
) -> Iterator[dict[str, TaskStream[pa.Table]]]:
    """Give a stream for each of `names`. If there are several, `outputs` is computed once and cached on disk."""
    if len(names) == 1:
        yield {name: outputs.expand_items(lambda output: output.values()) for name in names}
        return
    with cache_outputs(outputs) as get_stream:
        yield {name: get_stream(name) for name in names}


@contextmanager
def cache_outputs(outputs: TaskStream[Mapping[str, pa.Table]]) -> Iterator[Callable[[str], TaskStream[pa.Table]]]:
    """Cache `outputs` on the executors' disks at their first use, and give a function from a name to its tables."""

    def serialise_output(output: Mapping[str, pa.Table]) -> Iterator[pa.Table]:
        for name, table in output.items():
            rows_per_payload = math.ceil(len(table) * _PAYLOAD_BYTES / max(table.nbytes, 1)) or 1
            for start in range(0, len(table), rows_per_payload):
                payload = serialise_table(table[start : start + rows_per_payload])
                yield pa.table([[name], [payload]], schema=_NAMED_PAYLOAD_SCHEMA)

    payloads = outputs.expand_items(serialise_output).to_frame(_NAMED_PAYLOAD_SCHEMA).persist(StorageLevel.DISK_ONLY)
    try:
        yield lambda name: stream_payloads(payloads.where(F.col("name") == name))
    finally:
        payloads.unpersist()


def stream_payloads(frame: DataFrame) -> TaskStream[pa.Table]:
    """Stream the tables that are serialised in the column `payload`."""
    return TaskStream(
        frame.select("payload"), lambda batches: (deserialise_tables(batch["payload"]) for batch in batches)
    )
