"""The state that all vessels of a feed share. The driver keeps it, from a small summary of each micro-batch."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from aisnav_spark.anomalies.coverage import compute_coverage_keys, get_coverage_times_s
from aisnav_spark.core.arrow import get_array
from aisnav_spark.ingest.duplicates import POSITION_RECORD_SCHEMA
from aisnav_spark.lake.schemas import LIVE_TABLES
from aisnav_spark.streaming.batch import LINE_SCHEMA, ParseContext, ParsedBatch, concatenate_tables
from aisnav_spark.streaming.clock import REPORT_SCHEMA, FeedClock, summarise_reports
from aisnav_spark.streaming.sentences import PENDING_PART_SCHEMA
from aisnav_spark.streaming.serialisation import deserialise_state, serialise_state
from aisnav_spark.streaming.spans import EncounterDetector

_EVIDENCE_SCHEMA = pa.schema({"layout": pa.string(), "name": pa.string(), "count": pa.int64()})


@dataclass(frozen=True, kw_only=True)
class BatchSummary:
    """What the driver needs to know of a `ParsedBatch`."""

    batch_time_us: int
    reports: pa.Table  # of `REPORT_SCHEMA`
    coverage_keys: np.ndarray
    unpaired_parts: pa.Table  # of `LINE_SCHEMA`
    line_count: int
    reject_counts: Counter[tuple[str, str]]  # by file and reason
    notes: list[str]
    unit_evidence: list[tuple[str, Counter[str]]]

    @classmethod
    def from_batch(cls, batch: ParsedBatch, context: ParseContext) -> BatchSummary:
        positions = concatenate_tables(batch.positions, POSITION_RECORD_SCHEMA)
        rejects = concatenate_tables(batch.rejects, LIVE_TABLES["live_rejects"])
        counts = rejects.group_by(["file", "reason"]).aggregate([([], "count_all")]).to_pylist()
        return cls(
            batch_time_us=context.batch_time_us,
            reports=summarise_reports(positions),
            coverage_keys=compute_coverage_keys(positions),
            unpaired_parts=concatenate_tables(batch.unpaired_parts, LINE_SCHEMA),
            line_count=batch.line_count,
            reject_counts=Counter({(row["file"], row["reason"]): row["count_all"] for row in counts}),
            notes=list(dict.fromkeys(batch.notes)),
            unit_evidence=batch.unit_evidence,
        )


@dataclass(frozen=True, kw_only=True)
class FeedState:
    clock: FeedClock = field(default_factory=FeedClock)
    coverage_keys: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))  # sorted
    pending_parts: pa.Table = field(default_factory=PENDING_PART_SCHEMA.empty_table)
    unit_evidence: Mapping[str, Counter[str]] = field(default_factory=dict)  # of all files so far, by layout
    encounters: EncounterDetector = field(default_factory=EncounterDetector)

    def add_summaries(self, summaries: Sequence[BatchSummary], pending_parts: pa.Table) -> FeedState:
        """Return the state after a micro-batch. It does not depend on how `summaries` divide that."""
        clock = self.clock.add_reports(concatenate_tables((summary.reports for summary in summaries), REPORT_SCHEMA))
        keys = np.unique(np.concatenate([self.coverage_keys, *(summary.coverage_keys for summary in summaries)]))
        key_times_s = get_coverage_times_s(keys)
        unit_evidence = dict(self.unit_evidence)
        for layout, evidence in (item for summary in summaries for item in summary.unit_evidence):
            unit_evidence[layout] = unit_evidence.get(layout, Counter()) + evidence
        return FeedState(
            clock=clock,
            coverage_keys=keys[clock.mark_retained(key_times_s, key_times_s)],
            pending_parts=pending_parts,
            unit_evidence=unit_evidence,
            encounters=self.encounters,
        )

    def to_bytes(self) -> bytes:
        evidence_rows = [
            {"layout": layout, "name": name, "count": count}
            for layout, evidence in self.unit_evidence.items()
            for name, count in evidence.items()
        ]
        return serialise_state(
            {
                "reports": self.clock.reports,
                "coverage": pa.table({"key": self.coverage_keys}),
                "pending_parts": self.pending_parts,
                "unit_evidence": pa.Table.from_pylist(evidence_rows, _EVIDENCE_SCHEMA),
                "encounter_samples": self.encounters.samples,
                "encounter_pairs": self.encounters.recent_pairs,
                "encounter_spans": self.encounters.open_spans,
            }
        )

    @classmethod
    def from_bytes(cls, payload: bytes) -> FeedState:
        tables = deserialise_state(payload)
        unit_evidence: dict[str, Counter[str]] = {}
        for row in tables["unit_evidence"].to_pylist():
            unit_evidence.setdefault(row["layout"], Counter())[row["name"]] = row["count"]
        return cls(
            clock=FeedClock(tables["reports"]),
            coverage_keys=get_array(tables["coverage"], "key"),
            pending_parts=tables["pending_parts"],
            encounters=EncounterDetector(
                samples=tables["encounter_samples"],
                recent_pairs=tables["encounter_pairs"],
                open_spans=tables["encounter_spans"],
            ),
            unit_evidence=unit_evidence,
        )
