"""Anomaly detection on a stream: the batch's rules, applied to a bounded state for each vessel.

A detector holds one bucket of vessels. All that it knows of the others is in `FeedState`, so its events do not depend
on the number of buckets.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.anomalies.baseline import Baseline
from aisnav_spark.anomalies.coverage import filter_by_receiver_coverage
from aisnav_spark.anomalies.encounters import SAMPLE_SCHEMA, sample_slow_steps
from aisnav_spark.anomalies.episodes import (
    compute_silence_s,
    detect_passage_violations,
    detect_rule_violations,
    detect_silences,
    detect_unusual_movement,
    merge_episodes,
)
from aisnav_spark.anomalies.events import to_anomaly_rows
from aisnav_spark.anomalies.fixes import (
    FIX_SCHEMA,
    MAX_LOOKBACK_FIXES,
    MAX_LOOKBACK_S,
    Fixes,
    mark_waypoints,
    thin_positions,
)
from aisnav_spark.anomalies.kinds import SILENCE
from aisnav_spark.anomalies.ports_and_routes import PortsAndRoutes
from aisnav_spark.anomalies.spans import build_steps
from aisnav_spark.anomalies.zone_entries import AlertZones
from aisnav_spark.core.arrow import build_table, get_array
from aisnav_spark.core.blocks import Bucket, select_bucket
from aisnav_spark.core.ship_types import match_vessel_types
from aisnav_spark.core.timestamps import DAY_US, SECOND_US
from aisnav_spark.ingest.duplicates import resolve_duplicates
from aisnav_spark.lake.schemas import LIVE_TABLES, VESSELS
from aisnav_spark.streaming.clock import FeedClock
from aisnav_spark.streaming.feed import FeedState
from aisnav_spark.streaming.serialisation import deserialise_state, serialise_state
from aisnav_spark.streaming.spans import (
    FIX_KEY_SCHEMA,
    OPEN_SPAN_SCHEMA,
    advance_spans,
    mask_touching_spans,
    name_samples,
    select_due_fixes,
)
from aisnav_spark.streaming.vessels import DETAILS_SCHEMA, merge_details, summarise_details

MAX_LATENESS_S = 120  # no rule fires sooner, so an event's start is final when the event is emitted
_RETAINED_FIX_COUNT = MAX_LOOKBACK_FIXES + 12  # late fixes may replace some, and speeds are derived from others
_EVENT_KEY = ["vessel_id", "kind", "start_s"]

# A position key has the position's second, modulo the period, above a hash of its vessel, time and coordinates.
_KEY_HASH_BITS = 43
_KEY_PERIOD_S = 2**20
_MAX_KEY_LEAD_S = 3600  # keys up to this far ahead of the current time are retained


@dataclass(frozen=True, kw_only=True)
class DetectorModels:
    """What the live job reads from the lake when it starts."""

    ports_and_routes: PortsAndRoutes
    baseline: Baseline
    zones: AlertZones = field(default_factory=AlertZones)
    stored_vessels: pa.Table = field(default_factory=VESSELS.empty_table)
    vessel_types: Sequence[str | int] = ()  # `select.vessel_types`


@dataclass
class StreamingDetector:
    """The state of a bucket. Call `add_details`, `deduplicate_positions` and `detect_anomalies` for each micro-batch.

    The fields' names are part of the checkpoint format.
    """

    fixes: pa.Table = field(default_factory=FIX_SCHEMA.empty_table)  # each vessel's latest, and its earlier waypoints
    open_episodes: pa.Table = field(default_factory=lambda: pa.table({}))  # later fixes may extend these
    # The `vessel_id`, `kind` and `start_s` of open episodes, as they were when emitted.
    emitted_events: pa.Table = field(default_factory=lambda: pa.table({}))
    details: pa.Table = field(default_factory=DETAILS_SCHEMA.empty_table)
    position_keys: pa.Table = field(default_factory=lambda: pa.table({"key": np.empty(0, np.int64)}))  # sorted
    pending_fixes: pa.Table = field(default_factory=FIX_KEY_SCHEMA.empty_table)  # a late fix may still precede these
    open_zone_spans: pa.Table = field(default_factory=OPEN_SPAN_SCHEMA.empty_table)
    new_samples: pa.Table = field(default_factory=SAMPLE_SCHEMA.empty_table)  # until `pop_samples`

    def to_bytes(self) -> bytes:
        return serialise_state(vars(self))

    @classmethod
    def from_tables(cls, tables: Mapping[str, pa.Table]) -> StreamingDetector:
        """A column of `FIX_SCHEMA` that the stored fixes lack is null."""
        fixes = tables["fixes"]
        columns = dict(zip(fixes.column_names, fixes.columns, strict=True))
        return cls(**{**tables, "fixes": build_table(FIX_SCHEMA, columns, len(fixes))})

    @classmethod
    def from_states(cls, payloads: Sequence[bytes], bucket: Bucket) -> StreamingDetector:
        """Restore the vessels of `bucket` from results of `to_bytes`, which may be of other bucket counts."""
        if not payloads:
            return cls()
        states = [deserialise_state(payload) for payload in payloads]
        tables = {name: _merge_tables([state[name] for state in states], bucket) for name in states[0]}
        keys = np.unique(get_array(tables["position_keys"], "key")) if len(states) > 1 else None
        return cls.from_tables(tables if keys is None else tables | {"position_keys": pa.table({"key": keys})})

    def add_details(self, details: pa.Table) -> pa.Table:
        """Add rows of `DETAILS_SCHEMA` to the state, and return the rows to append to `live_vessels`."""
        self.details, new_rows = merge_details(self.details, details)
        return new_rows

    def deduplicate_positions(self, records: pa.Table, clock: FeedClock) -> pa.Table:
        """Return one row of `live_positions` for each new vessel, time and position in a micro-batch.

        Among duplicates in one micro-batch, `resolve_duplicates` chooses as it does for a batch load: the fullest
        report, then the lowest values. A duplicate in a later micro-batch is dropped even if it is fuller, because the
        earlier report is already stored. Positions are remembered until they are `MAX_LATENESS_S` behind the current
        time. A duplicate that arrives after that is returned again, and `update` resolves the two.

        Args:
            records: Rows of `POSITION_RECORD_SCHEMA`.
            clock: Includes this micro-batch.
        """
        time_s = get_array(records, "time") // SECOND_US
        keys, key_indices = np.unique(_compute_position_keys(records, time_s), return_inverse=True)
        known_keys = get_array(self.position_keys, "key")
        is_new_key = np.searchsorted(known_keys, keys) == np.searchsorted(known_keys, keys, "right")

        all_keys = np.sort(np.append(known_keys, keys[is_new_key]), kind="stable")
        self.position_keys = pa.table({"key": all_keys[_mark_recent_keys(all_keys, clock)]})
        return _to_live_positions(records.filter(is_new_key[key_indices]))

    def detect_anomalies(self, positions: pa.Table, feed: FeedState, models: DetectorModels) -> pa.Table:
        """Add `positions` to the state, and return the events not emitted before. `feed` includes this micro-batch.

        Returns:
            Rows of `anomalies`, with the vessel's `name` and `type`. An event's `end_time`, `score` and `explanation`
            cover only the fixes so far.
        """
        ports_and_routes = models.ports_and_routes
        baseline = models.baseline
        new_fixes = thin_positions(positions.select(FIX_SCHEMA.names).cast(FIX_SCHEMA))
        table = pa.concat_tables([self.fixes, new_fixes])
        table = table.append_column("is_new", [np.arange(len(table)) >= len(self.fixes)])
        fixes = Fixes.from_positions(table, ports_and_routes.settings)

        new_episodes = _detect_new_episodes(fixes, feed.clock, ports_and_routes, baseline)
        episodes = merge_episodes(*new_episodes, self.open_episodes.to_pandas())
        candidates = baseline.select_anomalies(self._drop_emitted_episodes(episodes))
        events = filter_by_receiver_coverage(candidates, feed.coverage_keys, baseline.thresholds)
        self._update_state(fixes, episodes, events, feed.clock)
        rows = to_anomaly_rows(events, fixes, ports_and_routes, baseline)
        rows = pa.concat_tables([rows, self._evaluate_final_steps(fixes, feed.clock, models)])
        return build_alerts(rows, self.summarise_vessels(pc.unique(rows["vessel_id"]), models), models)

    def _evaluate_final_steps(self, fixes: Fixes, clock: FeedClock, models: DetectorModels) -> pa.Table:
        """Sample the steps that have just become final for encounters, and return their new zone entries."""
        is_final = fixes.time_s <= clock.get_current_time_s(fixes.time_s) - MAX_LATENESS_S
        is_due, self.pending_fixes = select_due_fixes(fixes, self.pending_fixes, is_final)
        steps = build_steps(fixes, is_due, models.ports_and_routes.settings)
        self.new_samples = sample_slow_steps(steps, models.ports_and_routes)
        self.open_zone_spans, spans = advance_spans(
            self.open_zone_spans, models.zones.find_spans(steps), mask_touching_spans, clock
        )
        return models.zones.build_events(spans, self.summarise_vessels(pc.unique(spans["vessel_id"]), models))

    def pop_samples(self, models: DetectorModels) -> pa.Table:
        """Return the samples of the last call of `detect_anomalies`, for `detect_encounter_alerts`."""
        samples, self.new_samples = self.new_samples, SAMPLE_SCHEMA.empty_table()
        return name_samples(samples, self.summarise_vessels(pc.unique(samples["vessel_id"]), models))

    def summarise_vessels(self, vessel_ids: pa.Array, models: DetectorModels) -> pa.Table:
        """Return the rows of `VESSELS` that the feed and the lake give for `vessel_ids`."""
        is_selected = pc.field("vessel_id").isin(vessel_ids)
        return summarise_details(self.details.filter(is_selected), models.stored_vessels.filter(is_selected))

    def _drop_emitted_episodes(self, episodes: pd.DataFrame) -> pd.DataFrame:
        """Drop each episode that contains the start of an emitted event of the same vessel and kind."""
        if not len(self.emitted_events):
            return episodes
        pairs = episodes.reset_index().merge(
            self.emitted_events.to_pandas(), on=["vessel_id", "kind"], suffixes=("", "_emitted")
        )
        is_emitted = pairs["start_s_emitted"].between(pairs["start_s"], pairs["end_s"], inclusive="left")
        return episodes.drop(pairs["index"][is_emitted])

    def _update_state(self, fixes: Fixes, episodes: pd.DataFrame, events: pd.DataFrame, clock: FeedClock) -> None:
        """Record `events` as emitted, and keep only the state that `clock` retains."""
        _, run_ends = _find_run_bounds(fixes)
        is_needed = (run_ends - np.arange(len(fixes)) < _RETAINED_FIX_COUNT) | mark_waypoints(fixes)
        is_retained = is_needed & clock.mark_retained(fixes.time_s, fixes.time_s)
        self.fixes = fixes.table.select(FIX_SCHEMA.names).filter(is_retained)
        detail_times_s = get_array(self.details, "end_time") / SECOND_US
        self.details = self.details.filter(clock.mark_retained(detail_times_s, detail_times_s))

        emitted_events = pd.concat([self.emitted_events.to_pandas(), events[_EVENT_KEY]])
        is_open = clock.mark_retained(episodes["start_s"].to_numpy(), episodes["end_s"].to_numpy())
        # Until a silence is emitted, it is measured again from the fixes, so a fast clock leaves no trace in it.
        is_emitted = pd.MultiIndex.from_frame(episodes[_EVENT_KEY]).isin(pd.MultiIndex.from_frame(emitted_events))
        open_episodes = episodes[is_open & ((episodes["kind"] != SILENCE) | is_emitted)]
        emitted_events = emitted_events.merge(open_episodes[["vessel_id", "kind"]].drop_duplicates())
        self.open_episodes = pa.Table.from_pandas(open_episodes, preserve_index=False)
        self.emitted_events = pa.Table.from_pandas(emitted_events, preserve_index=False)


def build_alerts(events: pa.Table, vessels: pa.Table, models: DetectorModels) -> pa.Table:
    """Add `name` and `type` to rows of `anomalies`, and drop those that `models.vessel_types` excludes.

    A vessel that is new to the lake, and has not reported its type yet, may be of any.
    """
    event_vessels = vessels.take(pc.index_in(events["vessel_id"], vessels["vessel_id"].combine_chunks()))
    alerts = events.append_column("name", event_vessels["name"]).append_column("type", event_vessels["type"])
    if not models.vessel_types:
        return alerts
    is_stored = pc.is_in(events["vessel_id"], models.stored_vessels["vessel_id"].combine_chunks()).to_numpy()
    is_known = is_stored | event_vessels["type"].is_valid().to_numpy()
    return alerts.filter(~is_known | np.array(match_vessel_types(event_vessels, models.vessel_types), bool))


def detect_encounter_alerts(feed: FeedState, samples: pa.Table, models: DetectorModels) -> tuple[FeedState, pa.Table]:
    """Add all the results of `pop_samples` to `feed`, and return the alerts in which either vessel is selected."""
    encounters, events = feed.encounters.detect_encounters(samples, feed.clock)
    vessels = pa.concat_tables([samples, feed.encounters.samples]).select(VESSELS.names)
    swapped_events = events.rename_columns({"vessel_id": "other_vessel_id", "other_vessel_id": "vessel_id"})
    selected_ids = pa.concat_tables(
        build_alerts(rows, vessels, models).select(["anomaly_id"]) for rows in (events, swapped_events)
    )
    events = events.filter(pc.is_in(events["anomaly_id"], selected_ids["anomaly_id"].combine_chunks()))
    return replace(feed, encounters=encounters), build_alerts(events, vessels, replace(models, vessel_types=()))


def _merge_tables(tables: Sequence[pa.Table], bucket: Bucket) -> pa.Table:
    """Concatenate the rows of the vessels in `bucket`. Those of a table without `vessel_id` go to every bucket."""
    rows = pa.concat_tables([table for table in tables if len(table)] or tables[:1], promote_options="permissive")
    if "vessel_id" not in rows.column_names or not len(rows):
        return rows
    return select_bucket(rows, bucket)


def _mark_recent_keys(keys: np.ndarray, clock: FeedClock) -> np.ndarray:
    """Mark the keys from `MAX_LATENESS_S` before to `_MAX_KEY_LEAD_S` after any of the clock's current times."""
    current_s = clock.list_current_times_s().astype(np.int64) % _KEY_PERIOD_S
    current_s = np.sort(np.concatenate([current_s - _KEY_PERIOD_S, current_s, current_s + _KEY_PERIOD_S]))
    key_s = keys >> _KEY_HASH_BITS
    first_indexes = np.searchsorted(current_s, key_s - _MAX_KEY_LEAD_S, "right")
    return np.searchsorted(current_s, key_s + MAX_LATENESS_S, "right") > first_indexes


def _compute_position_keys(records: pa.Table, time_s: np.ndarray) -> np.ndarray:
    identity = records.select(["vessel_id", "time", "lon", "lat"]).to_pandas(strings_to_categorical=True)
    hashes = pd.util.hash_pandas_object(identity, index=False).to_numpy() >> np.uint64(64 - _KEY_HASH_BITS)
    return time_s % _KEY_PERIOD_S << _KEY_HASH_BITS | hashes.astype(np.int64)


def _to_live_positions(records: pa.Table) -> pa.Table:
    """Apply `resolve_duplicates` to each day of `records`."""
    schema = LIVE_TABLES["live_positions"]
    # A file's rank only decides between reports with equal values, and `live_positions` does not record the file.
    file_ranks = dict.fromkeys(records["file_id"].unique().to_pylist(), 0)
    record_days = get_array(records, "time") // DAY_US
    tables = [
        resolve_duplicates(day, records.filter(record_days == day), file_ranks).select(schema.names)
        for day in np.unique(record_days).tolist()
    ]
    return pa.concat_tables(tables) if tables else schema.empty_table()


def _find_run_bounds(fixes: Fixes) -> tuple[np.ndarray, np.ndarray]:
    """For each fix, find the indexes of the first and the last fix of its run.

    A run is a vessel's fixes between gaps that no rule looks across, so a fix with a wrong date is in another run.
    """
    last_fixes = np.flatnonzero(fixes.is_vessel_end | (np.roll(fixes.time_s, -1) - fixes.time_s > MAX_LOOKBACK_S))
    fix_counts = np.diff(last_fixes, prepend=-1)
    return np.repeat(last_fixes - fix_counts + 1, fix_counts), np.repeat(last_fixes, fix_counts)


def _detect_new_episodes(
    fixes: Fixes, clock: FeedClock, ports_and_routes: PortsAndRoutes, baseline: Baseline
) -> list[pd.DataFrame]:
    """Evaluate each run from its first fix with `is_new` onwards, and every run for a silence in progress."""
    indexes = np.arange(len(fixes))
    run_starts, run_ends = _find_run_bounds(fixes)
    is_affected = np.maximum.accumulate(np.where(get_array(fixes.table, "is_new"), indexes, -1)) >= run_starts
    is_in_context = is_affected[np.minimum(indexes + _RETAINED_FIX_COUNT, run_ends)]
    active_fixes = replace(
        Fixes.from_table(fixes.table.filter(is_in_context), fixes.xyz[is_in_context], ports_and_routes.settings),
        is_evaluated=is_affected[is_in_context],
    )
    current_time_s = clock.get_current_time_s(fixes.time_s)
    is_next_recent = np.roll(fixes.time_s, -1) > current_time_s - 2 * MAX_LATENESS_S  # its coverage may yet arrive
    is_next_recent &= clock.mark_retained(fixes.time_s, fixes.time_s)  # an expired fix has lost its history
    silence_fixes = replace(fixes, is_evaluated=np.roll(is_affected, -1) | is_next_recent | (indexes == run_ends))
    silence_s = np.minimum(
        compute_silence_s(fixes, current_time_s - MAX_LATENESS_S),
        clock.get_next_frontier_s(fixes.time_s) - fixes.time_s,
    )
    return [
        detect_rule_violations(active_fixes, ports_and_routes, baseline.sail_counter),
        detect_passage_violations(replace(fixes, is_evaluated=is_affected), ports_and_routes),
        detect_unusual_movement(active_fixes, ports_and_routes, baseline.codes),
        detect_silences(silence_fixes, ports_and_routes, silence_s),
    ]
