"""The live job's state, which lies beside Spark's offsets in the stream's checkpoint.

Spark's own state store allows one keyed step, with a partition count that is fixed at the first start. Here a
micro-batch reads the state that the previous one wrote, and writes its own:

    snapshots/<batch ID>/<step>/     Parquet, with a message for each bucket of a stateful step
    snapshots/<batch ID>/feed-<N>    the `FeedState`, and the bucket count N. It is written last

Spark commits a micro-batch only after that, so a replay starts from the same snapshot, and gives the same rows.
"""

import json
import re
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from aisnav_spark.core.arrow import build_table
from aisnav_spark.lake.backend import METADATA_DIRECTORY
from aisnav_spark.lake.lake import Lake
from aisnav_spark.spark.frames import to_frame
from aisnav_spark.spark.hadoop import HadoopFileSystem
from aisnav_spark.streaming.feed import FeedState
from aisnav_spark.streaming.migration import convert_format_1_state
from aisnav_spark.streaming.transforms import MESSAGE_SCHEMA, MessageKind, address_states

DETECTOR_STEP = "vessels"
_FEED_FILE = re.compile(r"(?P<batch_id>\d+)/feed-(?P<bucket_count>\d+)")


@dataclass(frozen=True, order=True)
class Snapshot:
    batch_id: int
    bucket_count: int


class LiveState:
    def __init__(self, lake: Lake, spark: SparkSession, checkpoint_name: str) -> None:
        self._lake = lake
        self._spark = spark
        self._checkpoint_path = f"{METADATA_DIRECTORY}/watch/{checkpoint_name}"
        self._snapshots_path = f"{self._checkpoint_path}/snapshots"
        self.checkpoint_url = lake.get_table_url(self._checkpoint_path)

    def read_stream_id(self) -> str:
        return json.loads(self._lake.backend.store.read_file(f"{self._checkpoint_path}/metadata"))["id"]

    def find_snapshot_before(self, batch_id: int) -> Snapshot | None:
        matches = filter(None, map(_FEED_FILE.fullmatch, self._lake.backend.store.list_files(self._snapshots_path)))
        snapshots = (Snapshot(int(match["batch_id"]), int(match["bucket_count"])) for match in matches)
        return max((snapshot for snapshot in snapshots if snapshot.batch_id < batch_id), default=None)

    def remove_other_snapshots(self, kept_snapshot: Snapshot | None) -> None:
        """Delete the earlier snapshots, and what a killed job wrote of a later one."""
        for name in self._lake.backend.list_names(self._snapshots_path):
            if not kept_snapshot or name != str(kept_snapshot.batch_id):
                self._remove_directory(f"snapshots/{name}")

    def read_feed(self, snapshot: Snapshot | None) -> FeedState:
        if not snapshot:
            return FeedState()
        return FeedState.from_bytes(self._lake.backend.store.read_file(self._get_feed_path(snapshot)))

    def write_feed(self, snapshot: Snapshot, feed: FeedState) -> None:
        """Complete a snapshot whose steps have been written."""
        self._lake.backend.store.write_file(self._get_feed_path(snapshot), feed.to_bytes())

    def read_states(self, snapshot: Snapshot | None, step: str, bucket_count: int) -> DataFrame:
        """Return a step's states, addressed to `bucket_count` buckets. There are none before its first snapshot."""
        if not snapshot or step not in self._lake.backend.list_names(f"{self._snapshots_path}/{snapshot.batch_id}"):
            return to_frame(self._spark, MESSAGE_SCHEMA.empty_table())
        reader = self._spark.read.schema(from_arrow_schema(MESSAGE_SCHEMA)).option("__globPaths__", "false")
        return address_states(reader.parquet(self._get_step_url(snapshot, step)), snapshot.bucket_count, bucket_count)

    def write_states(self, snapshot: Snapshot, step: str, messages: DataFrame) -> None:
        """Store those of `messages` that are states. They are compressed already."""
        states = messages.where(messages["kind"] == MessageKind.STATE.value)
        options = {
            "compression": "none",
            "parquet.enable.dictionary": "false",
            "parquet.column.statistics.enabled": "false",
        }
        states.write.options(**options).parquet(self._get_step_url(snapshot, step))

    def migrate_checkpoint(self) -> None:
        """Turn a format-1 checkpoint's state store into a snapshot, and delete it. Spark's offsets stay as they are.

        The store is deleted only when the snapshot is complete, so a killed migration can be repeated.
        """
        if "state" not in self._lake.backend.list_names(self._checkpoint_path):
            return
        commit_names = self._lake.backend.list_names(f"{self._checkpoint_path}/commits")
        batch_id = max(map(int, filter(str.isdecimal, commit_names)), default=None)
        if batch_id is not None and not self.find_snapshot_before(batch_id + 1):
            self.remove_other_snapshots(None)
            store = self._spark.read.format("statestore").option("batchId", batch_id).load(self.checkpoint_url)
            for (payload,) in store.select("value.groupState.lookout").collect():  # at most one
                feed, detector = convert_format_1_state(bytes(payload))
                state = {"kind": MessageKind.STATE, "bucket": 0, "payload": detector.to_bytes()}
                snapshot = Snapshot(batch_id=batch_id, bucket_count=1)
                self.write_states(snapshot, DETECTOR_STEP, to_frame(self._spark, build_table(MESSAGE_SCHEMA, state, 1)))
                self.write_feed(snapshot, feed)
        self._remove_directory("state")

    def _get_feed_path(self, snapshot: Snapshot) -> str:
        return f"{self._snapshots_path}/{snapshot.batch_id}/feed-{snapshot.bucket_count}"

    def _get_step_url(self, snapshot: Snapshot, step: str) -> str:
        return f"{self.checkpoint_url}/snapshots/{snapshot.batch_id}/{step}"

    def _remove_directory(self, path: str) -> None:
        HadoopFileSystem(self._spark).remove_path(f"{self.checkpoint_url}/{path}")
