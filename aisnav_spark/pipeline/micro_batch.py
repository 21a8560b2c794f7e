"""One micro-batch of the live job: parse it, advance the state, send the alerts and append to the live tables."""

import pickle
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from aisnav_spark.core.blocks import MAX_BUCKETS, deserialise_tables, round_up_to_power_of_two
from aisnav_spark.ingest.inference.signature import LayoutSignature
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.schemas import LIVE_TABLES
from aisnav_spark.pipeline.live_state import DETECTOR_STEP, LiveState, Snapshot
from aisnav_spark.spark.frames import deserialise_payloads, to_frame
from aisnav_spark.streaming import transforms
from aisnav_spark.streaming.batch import LINE_SCHEMA, ParseContext, concatenate_tables
from aisnav_spark.streaming.detector import DetectorModels, detect_encounter_alerts
from aisnav_spark.streaming.feed import BatchSummary, FeedState
from aisnav_spark.streaming.sentences import pair_parts
from aisnav_spark.streaming.spans import NAMED_SAMPLE_SCHEMA, EncounterDetector
from aisnav_spark.streaming.transforms import MessageKind, Parser

type AlertCallback = Callable[[dict[str, Any]], None]


@dataclass(frozen=True, kw_only=True)
class MicroBatchWriter:
    lake: Lake
    state: LiveState
    parse: Parser
    context: ParseContext
    models: Broadcast[DetectorModels]
    send_alert: AlertCallback
    log_message: Callable[[str], None]

    def write_batch(self, records: DataFrame, batch_id: int) -> None:
        """Process a micro-batch of `transforms.select_records`. A replay appends no row twice."""
        spark_context = records.sparkSession.sparkContext
        bucket_count = min(round_up_to_power_of_two(spark_context.defaultParallelism), MAX_BUCKETS)
        snapshot = Snapshot(batch_id=batch_id, bucket_count=bucket_count)
        previous_snapshot = self.state.find_snapshot_before(batch_id)
        self.state.remove_other_snapshots(previous_snapshot)
        with ExitStack() as cleanup:

            def persist_frame(frame: DataFrame) -> DataFrame:
                cleanup.callback(frame.unpersist)
                return frame.persist()

            feed = self.state.read_feed(previous_snapshot)
            context = replace(self.context, unit_evidence=feed.unit_evidence)
            parsed = persist_frame(transforms.parse_records(records, self.parse, context, bucket_count))
            summaries = [pickle.loads(row["payload"]) for row in _select_kinds(parsed, MessageKind.SUMMARY).collect()]
            if not summaries:
                return
            parsed, feed, has_rejects = self._summarise_batch(parsed, summaries, feed, bucket_count)

            shared_feed = spark_context.broadcast(replace(feed, encounters=EncounterDetector()))  # no bucket reads it
            cleanup.callback(shared_feed.destroy)
            states = self.state.read_states(previous_snapshot, DETECTOR_STEP, bucket_count)
            inputs = _select_kinds(parsed, MessageKind.POSITIONS, MessageKind.DETAILS).union(states)
            detected = persist_frame(transforms.detect_anomalies(inputs, self.models, shared_feed, bucket_count))
            self.state.write_states(snapshot, DETECTOR_STEP, detected)
            tables_by_kind = _collect_results(detected)
            samples = concatenate_tables(tables_by_kind[MessageKind.SAMPLES], NAMED_SAMPLE_SCHEMA)
            feed, encounter_alerts = detect_encounter_alerts(feed, samples, self.models.value)
            self.state.write_feed(snapshot, feed)

            alerts = pa.concat_tables([*tables_by_kind[MessageKind.ALERTS], encounter_alerts])
            self._write_results(detected, alerts, LIVE_TABLES.keys() & tables_by_kind.keys(), batch_id)
            if has_rejects:
                self._append_rows("live_rejects", parsed, batch_id)

    def _summarise_batch(
        self, parsed: DataFrame, summaries: Sequence[BatchSummary], feed: FeedState, bucket_count: int
    ) -> tuple[DataFrame, FeedState, bool]:
        """Pair the parts of NMEA messages that the tasks could not, and log the notes and the reject counts.

        Returns:
            `parsed` with the paired messages, the new state, and whether there are rejects.
        """
        context = replace(self.context, batch_time_us=summaries[0].batch_time_us)
        paired, pending_parts = pair_parts(
            feed.pending_parts,
            new_parts=concatenate_tables((summary.unpaired_parts for summary in summaries), LINE_SCHEMA),
            line_count=sum(summary.line_count for summary in summaries),
            context=context,
            options=context.memory.select_options(LayoutSignature()),
        )
        paired_messages = pa.concat_tables(transforms.to_messages(paired, context, bucket_count))
        if len(paired_messages):
            parsed = parsed.union(to_frame(parsed.sparkSession, paired_messages))
        summaries = [*summaries, BatchSummary.from_batch(paired, context)]
        reject_counts = sum((summary.reject_counts for summary in summaries), Counter[tuple[str, str]]())
        for note in dict.fromkeys(note for summary in summaries for note in summary.notes):
            self.log_message(note)
        for note in _describe_rejects(reject_counts):
            self.log_message(note)
        return parsed, feed.add_summaries(summaries, pending_parts), bool(reject_counts)

    def _write_results(self, messages: DataFrame, alerts: pa.Table, table_names: set[str], batch_id: int) -> None:
        """Send and store the alerts first, and then append the rows of `messages` to the live tables `table_names`."""
        if len(alerts):
            alerts = alerts.sort_by([("start_time", "ascending"), ("anomaly_id", "ascending")])
            for alert in alerts.drop_columns("geometry").to_pylist():
                self.send_alert(alert)
            events = to_frame(messages.sparkSession, alerts.select(LIVE_TABLES["live_anomalies"].names))
            self.lake.append_live_rows("live_anomalies", events.coalesce(1), self.state.read_stream_id(), batch_id)
        for table_name in sorted(table_names):
            self._append_rows(table_name, messages, batch_id)

    def _append_rows(self, table_name: str, messages: DataFrame, batch_id: int) -> None:
        rows = deserialise_payloads(_select_kinds(messages, table_name), LIVE_TABLES[table_name])
        self.lake.append_live_rows(table_name, rows, self.state.read_stream_id(), batch_id)


def _collect_results(messages: DataFrame) -> defaultdict[str, list[pa.Table]]:
    """Map each kind among `messages` to its tables. Only those of alerts and samples leave the executors."""
    is_collected = F.col("kind").isin(MessageKind.ALERTS.value, MessageKind.SAMPLES.value)
    tables_by_kind = defaultdict[str, list[pa.Table]](list)
    for kind, payload in messages.select("kind", F.when(is_collected, F.col("payload"))).collect():
        tables_by_kind[kind] += [deserialise_tables(pa.array([bytes(payload)]))] if payload else []
    return tables_by_kind


def _select_kinds(messages: DataFrame, *kinds: str) -> DataFrame:
    return messages.where(F.col("kind").isin([str(kind) for kind in kinds]))


def _describe_rejects(counts: Counter[tuple[str, str]]) -> list[str]:
    """Return one note for each file. An invalid file has a note of its own already."""
    phrases_by_file = defaultdict(list)
    for (file, reason), count in counts.most_common():
        if reason != "invalid_file":
            phrases_by_file[file].append(f"{count:,} {reason}")
    return [f"Rejected in {file}: {', '.join(phrases)}." for file, phrases in phrases_by_file.items()]
