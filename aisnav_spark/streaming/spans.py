"""The live forms of `zone_entry` and `encounter`: each step is evaluated once, when no late fix can change it.

A bucket of vessels finds its own zone entries. An encounter joins two buckets, so their samples meet in one
`EncounterDetector`, which gets one small row for each five minutes that a vessel is slow at sea.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.anomalies.encounters import (
    MAX_STEP_US,
    SAMPLE_SCHEMA,
    build_encounters,
    mask_long_spans,
    pair_samples,
)
from aisnav_spark.anomalies.fixes import Fixes
from aisnav_spark.anomalies.spans import concatenate_spans, label_spans, merge_spans
from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.lake.schemas import ANOMALY_SPANS, VESSELS
from aisnav_spark.streaming.clock import FeedClock

FIX_KEY_SCHEMA = pa.schema({"vessel_id": pa.string(), "time": pa.int64()})
OPEN_SPAN_SCHEMA = ANOMALY_SPANS.append(pa.field("is_emitted", pa.bool_()))
NAMED_SAMPLE_SCHEMA = pa.unify_schemas([SAMPLE_SCHEMA, VESSELS])
# A vessel's sample arrives with its next fix, and must still find the other vessels' samples of that time.
_SAMPLE_RETENTION_S = MAX_STEP_US / SECOND_US + 600


def select_due_fixes(fixes: Fixes, pending_fixes: pa.Table, is_final: np.ndarray) -> tuple[np.ndarray, pa.Table]:
    """Return which of `fixes` have just become final, and the keys of those that still have to.

    Args:
        fixes: Their table has the column `is_new`.
        pending_fixes: The second result of the previous call.
        is_final: Whether each fix is too old for a late fix to precede it.
    """
    keys = fixes.table.select(FIX_KEY_SCHEMA.names)
    is_pending = get_array(fixes.table, "is_new").copy()
    candidates = np.flatnonzero(pc.is_in(keys["time"], pending_fixes["time"].combine_chunks()).to_numpy())
    matches = keys.take(candidates).append_column("index", [candidates])
    is_pending[get_array(matches.join(pending_fixes, FIX_KEY_SCHEMA.names, join_type="left semi"), "index")] = True
    return is_pending & is_final, keys.filter(is_pending & ~is_final)


def mask_touching_spans(spans: pa.Table) -> np.ndarray:
    return spans["first_time"].is_valid().to_numpy()


def advance_spans(
    open_spans: pa.Table, new_spans: pa.Table, mask_events: Callable[[pa.Table], np.ndarray], clock: FeedClock
) -> tuple[pa.Table, pa.Table]:
    """Merge `new_spans` into `open_spans`, which have `OPEN_SPAN_SCHEMA`.

    Returns:
        The merged spans that `clock` retains, and those that pass `mask_events` for the first time.
    """
    due_spans = ANOMALY_SPANS.empty_table()
    if len(new_spans):
        spans = concatenate_spans([open_spans.select(ANOMALY_SPANS.names), new_spans])
        merged = merge_spans(spans)
        was_emitted = np.zeros(len(merged), bool)
        was_emitted[label_spans(spans)[np.flatnonzero(get_array(open_spans, "is_emitted"))]] = True
        is_event = mask_events(merged)
        due_spans = merged.filter(is_event & ~was_emitted)
        open_spans = merged.append_column("is_emitted", [is_event | was_emitted])
    start_s, end_s = (get_array(open_spans, name) / SECOND_US for name in ("start_time", "end_time"))
    return open_spans.filter(clock.mark_retained(start_s, end_s)), due_spans


def name_samples(samples: pa.Table, vessels: pa.Table) -> pa.Table:
    """Return rows of `NAMED_SAMPLE_SCHEMA`."""
    rows = vessels.take(pc.index_in(samples["vessel_id"], vessels["vessel_id"].combine_chunks()))
    columns = [samples[name] if name in SAMPLE_SCHEMA.names else rows[name] for name in NAMED_SAMPLE_SCHEMA.names]
    return pa.table(columns, schema=NAMED_SAMPLE_SCHEMA)


@dataclass(frozen=True, kw_only=True)
class EncounterDetector:
    """The recent samples of all vessels, their pairs, and the spans that later samples may extend.

    A later sample of the same time can turn a pair into a crowd. So a pair joins `open_spans` only when its samples
    expire, or when its encounter is emitted.
    """

    samples: pa.Table = field(default_factory=NAMED_SAMPLE_SCHEMA.empty_table)
    recent_pairs: pa.Table = field(default_factory=ANOMALY_SPANS.empty_table)  # `pair_samples` of `samples`
    open_spans: pa.Table = field(default_factory=OPEN_SPAN_SCHEMA.empty_table)

    def detect_encounters(self, new_samples: pa.Table, clock: FeedClock) -> tuple[EncounterDetector, pa.Table]:
        """Return the state after all the buckets' samples of a micro-batch, and its new rows of `anomalies`."""
        samples = pa.concat_tables([self.samples, new_samples])
        time_us = get_array(samples, "time")
        new_times_us = get_array(new_samples, "time")
        unaffected_pairs = self.recent_pairs.filter(~np.isin(get_array(self.recent_pairs, "first_time"), new_times_us))
        pairs = concatenate_spans([unaffected_pairs, pair_samples(samples.filter(np.isin(time_us, new_times_us)))])
        provisional_spans, due_spans = advance_spans(self.open_spans, pairs, mask_long_spans, clock)

        is_emitted = pc.field("is_emitted")
        open_spans = pa.concat_tables([self.open_spans.filter(~is_emitted), provisional_spans.filter(is_emitted)])
        is_recent_pair = _mask_recent_times(get_array(pairs, "first_time"), clock)
        open_spans, _ = advance_spans(open_spans, pairs.filter(~is_recent_pair), mask_long_spans, clock)
        detector = EncounterDetector(
            samples=samples.filter(_mask_recent_times(time_us, clock)),
            recent_pairs=pairs.filter(is_recent_pair),
            open_spans=open_spans,
        )
        return detector, build_encounters(due_spans, samples.select(VESSELS.names))


def _mask_recent_times(time_us: np.ndarray, clock: FeedClock) -> np.ndarray:
    """Mark the times for which more samples may arrive."""
    time_s = time_us / SECOND_US
    return (time_s >= clock.get_current_time_s(time_s) - _SAMPLE_RETENTION_S) & clock.mark_retained(time_s, time_s)
