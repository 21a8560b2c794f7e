"""The streaming detector without Structured Streaming: on tiny tracks, and against the batch on simulated traffic."""

import io
from itertools import cycle, permutations

import numpy as np
import pyarrow as pa
import pytest

from aisnav_spark.anomalies.baseline import TRAFFIC_POINT, TRAINING_EPISODE, Baseline
from aisnav_spark.anomalies.coverage import compute_coverage_keys, filter_by_receiver_coverage
from aisnav_spark.anomalies.events import detect_candidates, to_anomaly_rows
from aisnav_spark.anomalies.fixes import Fixes
from aisnav_spark.anomalies.kinds import MIN_THRESHOLDS
from aisnav_spark.anomalies.ports_and_routes import PortsAndRoutes
from aisnav_spark.anomalies.surprise import CodeStatistics
from aisnav_spark.config import Sails, Settings
from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.blocks import Bucket, select_bucket, serialise_table
from aisnav_spark.core.timestamps import DAY_US, SECOND_US
from aisnav_spark.geo import sphere
from aisnav_spark.ingest.duplicates import POSITION_RECORD_SCHEMA
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.schemas import LIVE_TABLES, VESSELS
from aisnav_spark.queries.models import load_ports_and_routes
from aisnav_spark.streaming.batch import ParsedBatch
from aisnav_spark.streaming.detector import MAX_LATENESS_S, DetectorModels, StreamingDetector, build_alerts
from aisnav_spark.streaming.feed import BatchSummary, FeedState
from aisnav_spark.streaming.migration import convert_format_1_state
from tests.streaming.builders import CONTEXT

MIDNIGHT_US = 20_000 * DAY_US


@pytest.fixture(scope="module")
def fitted_models(updated):
    lake = Lake(updated)
    return load_ports_and_routes(lake, Settings()), Baseline.from_table(lake.collect_table("baseline"))


@pytest.fixture(scope="module")
def fifth_day_records(updated):
    """The first day with planted anomalies."""
    lake = Lake(updated)
    fifth_day = list(lake.count_rows_by_day("positions"))[4]
    positions = lake.collect_table("positions", where=[("day", "==", fifth_day)])
    records = positions.append_column("is_new", pa.repeat(True, len(positions)))
    return records.select(POSITION_RECORD_SCHEMA.names).cast(POSITION_RECORD_SCHEMA)


@pytest.fixture
def open_sea_models():
    """No ports, routes or codes, and 100 uneventful sails eastward from (0°, 0°)."""
    sail_indexes, point_indexes = np.indices((100, 20)).reshape(2, -1)
    traffic_points = np.zeros(len(sail_indexes), TRAFFIC_POINT)
    traffic_points["xyz"] = sphere.to_xyz(0.005 * point_indexes, 0.0 * point_indexes)
    traffic_points["sail_index"] = sail_indexes
    baseline = Baseline(
        codes=CodeStatistics.from_matrix(np.empty((0, 10))),
        traffic_points=traffic_points,
        training_episodes=np.empty(0, TRAINING_EPISODE),
        thresholds=MIN_THRESHOLDS,
    )
    return PortsAndRoutes([], [], Sails()), baseline


def build_records(*rows):
    """Each row overrides a report of vessel A at (0°, 0°) and midnight that has no optional values."""
    defaults = {"vessel_id": "A", "time": MIDNIGHT_US, "lon": 0.0, "lat": 0.0, "file_id": 1, "is_new": True}
    return pa.Table.from_pylist([defaults | row for row in rows], POSITION_RECORD_SCHEMA)


def build_eastbound_rows(vessel_id, minutes):
    motion = {"vessel_id": vessel_id, "sog_kn": 7.2, "cog_deg": 90.0}
    return [motion | {"time": MIDNIGHT_US + minute * 60 * SECOND_US, "lon": minute * 0.002} for minute in minutes]


def detect_batch_events(records, ports_and_routes, baseline):
    fixes = Fixes.from_positions(records, ports_and_routes.settings)
    candidates = detect_candidates(fixes, fixes.time_s.max() - MAX_LATENESS_S, ports_and_routes, baseline)
    episodes = filter_by_receiver_coverage(candidates, compute_coverage_keys(fixes.table), baseline.thresholds)
    return to_anomaly_rows(episodes, fixes, ports_and_routes, baseline).to_pylist()


class Replay:
    """The live job's steps without Spark. Each state is restored from bytes for each micro-batch."""

    def __init__(self, models, feed=None, detector=None):
        self.models = DetectorModels(ports_and_routes=models[0], baseline=models[1])
        self.feed = feed or FeedState()
        self.states = [(detector or StreamingDetector()).to_bytes()]
        self.events = []
        self.positions = LIVE_TABLES["live_positions"].empty_table()

    def add_batch(self, records, bucket_count=1):
        """Return the new rows of `live_positions`."""
        buckets = [Bucket(number, bucket_count) for number in range(bucket_count)]
        parts = [select_bucket(records, bucket) for bucket in buckets]
        summaries = [BatchSummary.from_batch(ParsedBatch(positions=[part]), CONTEXT) for part in parts]
        self.feed = FeedState.from_bytes(self.feed.add_summaries(summaries, self.feed.pending_parts).to_bytes())
        detectors = [StreamingDetector.from_states(self.states, bucket) for bucket in buckets]
        position_count = len(self.positions)
        for detector, part in zip(detectors, parts, strict=True):
            positions = detector.deduplicate_positions(part, self.feed.clock)
            self.events += detector.detect_anomalies(positions, self.feed, self.models).to_pylist()
            self.positions = pa.concat_tables([self.positions, positions])
        self.states = [detector.to_bytes() for detector in detectors]
        return self.positions[position_count:]

    def list_vessel_ids(self):
        return sorted(set(StreamingDetector.from_states(self.states, Bucket(0, 1)).fixes["vessel_id"].to_pylist()))


def run_detector(micro_batches, models, bucket_counts=(1,)):
    """Return the events and the number of stored positions."""
    replay = Replay(models)
    for records, bucket_count in zip(micro_batches, cycle(bucket_counts)):
        replay.add_batch(records, bucket_count)
    return replay.events, len(replay.positions)


def build_silence_batches():
    """51 vessels for an hour, in micro-batches of five minutes. Vessel V0 is silent from minute 20 to minute 49."""
    return [
        build_records(
            *(
                row
                for number in range(51)
                for row in build_eastbound_rows(f"V{number}", range(start, start + 5))
                if number or not 20 <= start < 50
            )
        )
        for start in range(0, 60, 5)
    ]


def build_misdated_records(vessel_count, shift_days):
    """Fixes of V1 and the next vessels."""
    rows = (row for number in range(vessel_count) for row in build_eastbound_rows(f"V{number + 1}", [10]))
    return build_records(*(row | {"time": row["time"] + int(shift_days * DAY_US)} for row in rows))


def list_anomaly_ids(events, kind=None):
    return sorted(event["anomaly_id"] for event in events if kind in (None, event["kind"]))


@pytest.mark.parametrize("file_ids", [(1, 1, 1), (1, 2, 3)])
def test_duplicates_in_a_micro_batch_resolve_to_the_fullest_then_lowest_report(open_sea_models, file_ids):
    reports = [{"sog_kn": 1.0}, {"sog_kn": 6.0, "status": 0}, {"sog_kn": 5.0, "status": 8}]
    for arrival_order in permutations(reports):
        rows = [report | {"file_id": file_id} for report, file_id in zip(arrival_order, file_ids, strict=True)]
        positions = Replay(open_sea_models).add_batch(build_records(*rows))
        assert positions.select(["sog_kn", "status"]).to_pylist() == [{"sog_kn": 5.0, "status": 8}]


def test_a_micro_batch_keeps_distinct_positions_across_midnight(open_sea_models):
    rows = [{}, {"lon": 1.0}, {"vessel_id": "B"}, {"time": MIDNIGHT_US - SECOND_US}]
    positions = Replay(open_sea_models).add_batch(build_records(*rows, *rows))
    assert positions.schema == LIVE_TABLES["live_positions"]
    assert positions["day"].cast(pa.int32()).to_pylist() == [19_999, 20_000, 20_000, 20_000]


@pytest.mark.parametrize(("lateness_s", "expected_row_count"), [(MAX_LATENESS_S, 0), (MAX_LATENESS_S + 1, 1)])
def test_a_fuller_duplicate_in_a_later_micro_batch_is_dropped_within_the_lateness(
    open_sea_models, lateness_s, expected_row_count
):
    replay = Replay(open_sea_models)
    replay.add_batch(build_records({}))
    replay.add_batch(build_records({"time": MIDNIGHT_US + lateness_s * SECOND_US}))
    assert len(replay.add_batch(build_records({"sog_kn": 5.0}))) == expected_row_count


@pytest.mark.parametrize(("is_outage", "expected_events"), [(False, [("A", "silence")]), (True, [])])
def test_a_gap_is_a_silence_only_while_another_vessel_is_received(open_sea_models, is_outage, expected_events):
    minutes_with_gap = [*range(10), *range(50, 60)]
    records = build_records(
        *build_eastbound_rows("A", minutes_with_gap),
        *build_eastbound_rows("B", minutes_with_gap if is_outage else range(60)),
    ).sort_by("time")
    batch_events = detect_batch_events(records, *open_sea_models)
    live_events, _ = run_detector((records.slice(start, 20) for start in range(0, len(records), 20)), open_sea_models)
    assert [(event["vessel_id"], event["kind"]) for event in batch_events] == expected_events
    assert list_anomaly_ids(live_events) == list_anomaly_ids(batch_events)


def test_a_feed_outage_in_simulated_traffic_adds_no_silence(fifth_day_records, fitted_models):
    hour = get_array(fifth_day_records, "time") // (3600 * SECOND_US) % 24
    records_with_outages = fifth_day_records.filter(hour % 6 != 3)
    complete_ids = list_anomaly_ids(detect_batch_events(fifth_day_records, *fitted_models), "silence")
    outage_ids = list_anomaly_ids(detect_batch_events(records_with_outages, *fitted_models), "silence")
    assert complete_ids
    assert set(outage_ids) <= set(complete_ids)


def test_late_and_repeated_messages_in_micro_batches_give_the_batch_events(fifth_day_records, fitted_models):
    rng = np.random.default_rng(0)
    record_count = len(fifth_day_records)
    sent_indices = np.append(np.arange(record_count), rng.choice(record_count, 2000))
    delay_s = rng.uniform(0, MAX_LATENESS_S, len(sent_indices))
    arrival_s = get_array(fifth_day_records, "time")[sent_indices] / SECOND_US + delay_s
    micro_batches = map(fifth_day_records.take, np.array_split(sent_indices[np.argsort(arrival_s)], 100))
    events, position_count = run_detector(micro_batches, fitted_models, bucket_counts=[1] * 9 + [4, 2])
    assert position_count == record_count
    assert list_anomaly_ids(events) == list_anomaly_ids(detect_batch_events(fifth_day_records, *fitted_models)) != []


def test_vessels_expire_from_the_state(open_sea_models):
    replay = Replay(open_sea_models)
    replay.add_batch(build_records(*build_eastbound_rows("A", range(10))))
    for number in range(3):
        rows = ({"vessel_id": f"V{number}-{index}", "time": MIDNIGHT_US + 3 * DAY_US} for index in range(500))
        replay.add_batch(build_records(*rows))
    assert len(replay.list_vessel_ids()) == 1500
    assert "A" not in replay.list_vessel_ids()


def test_events_do_not_depend_on_the_bucket_count(open_sea_models):
    batches = build_silence_batches()
    events, position_count = run_detector(batches, open_sea_models)
    assert [(event["vessel_id"], event["kind"]) for event in events] == [("V0", "silence")]
    repeating_batches = [
        pa.concat_tables([batch, earlier[-1:]]) for earlier, batch in zip([batches[0], *batches], batches, strict=False)
    ]
    assert run_detector(repeating_batches, open_sea_models, bucket_counts=(4, 1, 2)) == (events, position_count)


@pytest.mark.parametrize(("vessel_count", "shift_days"), [(2, 365), (51, 365), (51, -7000), (30, 1), (30, 0.25)])
@pytest.mark.parametrize("is_alone", [False, True])
def test_misdated_fixes_change_no_event(open_sea_models, vessel_count, shift_days, is_alone):
    batches = build_silence_batches()
    expected_events, _ = run_detector(batches, open_sea_models)
    misdated = build_misdated_records(vessel_count, shift_days)
    if is_alone:
        batches = [misdated, *batches[:5], build_misdated_records(vessel_count, 2 * shift_days), *batches[5:]]
    else:
        batches = [pa.concat_tables([batch, misdated]) for batch in batches]
    events, _ = run_detector(batches, open_sea_models)
    assert list_anomaly_ids(events) == list_anomaly_ids(expected_events) != []


def test_a_fix_of_1980_does_not_hide_its_vessels_events(open_sea_models):
    rows = [row | {"lat": index % 2} for index, row in enumerate(build_eastbound_rows("A", range(10)))]
    events, _ = run_detector([build_records({"time": 3657 * DAY_US}, *rows)], open_sea_models)
    assert [event["kind"] for event in events] == ["shared_id"]


def test_extreme_values_stop_no_micro_batch(open_sea_models):
    rng = np.random.default_rng(0)
    values_by_column = {
        "vessel_id": ["A", "\x00", "é" * 1000],
        "time": [365 * DAY_US, 47_000 * DAY_US, *(MIDNIGHT_US + 60 * SECOND_US * np.arange(20)).tolist()],
        "lon": [-180.0, 0.0, 180.0],
        "lat": [-90.0, 1e-300, 90.0],
        "sog_kn": [np.nan, 0.0, 102.2],
        "cog_deg": [np.nan, 359.9],
        "status": [None, 2, 6],
    }
    rows = [{name: values[rng.integers(len(values))] for name, values in values_by_column.items()} for _ in range(200)]
    batches = [build_records(*rows[:100]), build_records(), build_records(*rows[100:])]
    _, position_count = run_detector(batches, open_sea_models, bucket_counts=(2,))
    assert position_count >= len({(row["vessel_id"], row["time"], row["lon"], row["lat"]) for row in rows})


def test_a_format_1_state_that_holds_only_future_fixes_detects_again(open_sea_models):
    fixes = build_misdated_records(2, 365).select(["vessel_id", "time", "lon", "lat", "sog_kn", "cog_deg"])
    tables = [np.frombuffer(serialise_table(table), np.uint8) for table in (fixes, pa.table({}), pa.table({}))]
    archive = io.BytesIO()
    np.savez(archive, *tables, compute_coverage_keys(fixes), np.empty(0, np.int64))
    replay = Replay(open_sea_models, *convert_format_1_state(archive.getvalue()))
    for records in build_silence_batches():
        replay.add_batch(records, bucket_count=2)
    assert [(event["vessel_id"], event["kind"]) for event in replay.events] == [("V0", "silence")]


def test_alerts_have_names_and_omit_the_vessels_of_other_types(open_sea_models):
    rows = [
        {"vessel_id": "cargo", "name": "ANNA", "type": "cargo"},
        {"vessel_id": "tug", "type": "tug"},
        {"vessel_id": "stored without type"},
        {"vessel_id": "new without type", "name": "BERTA"},
    ]
    vessels = pa.Table.from_pylist(rows, VESSELS)
    ports_and_routes, baseline = open_sea_models
    models = DetectorModels(
        ports_and_routes=ports_and_routes, baseline=baseline, stored_vessels=vessels[2:3], vessel_types=["cargo"]
    )
    alerts = build_alerts(pa.table({"vessel_id": [*vessels["vessel_id"].to_pylist(), "unknown"]}), vessels, models)
    assert alerts.to_pydict() == {
        "vessel_id": ["cargo", "new without type", "unknown"],
        "name": ["ANNA", "BERTA", None],
        "type": ["cargo", None, None],
    }


def test_a_micro_batch_with_only_a_fast_clocks_row_expires_nothing(open_sea_models):
    records = build_records(*(row for vessel_id in "ABC" for row in build_eastbound_rows(vessel_id, range(10))))
    fast_record = build_records(*build_eastbound_rows("D", [70]))
    events, position_count = run_detector([records, fast_record, records.slice(9, 1)], open_sea_models)
    assert (events, position_count) == ([], len(records) + 1)


@pytest.mark.parametrize("delay_minutes", [30, 450])
@pytest.mark.parametrize(("lat", "expected_kinds"), [(0.0, []), (0.01, ["shared_id"])], ids=["copy", "second_vessel"])
def test_delayed_copies_raise_no_event_in_batch_or_live(open_sea_models, delay_minutes, lat, expected_kinds):
    delay_us = (delay_minutes * 60 + 20) * SECOND_US
    copies = [row | {"time": row["time"] + delay_us, "lat": lat} for row in build_eastbound_rows("A", range(10, 40))]
    rows = sorted(build_eastbound_rows("A", range(delay_minutes + 50)) + copies, key=lambda row: row["time"])
    micro_batches = [build_records(*rows[start : start + 25]) for start in range(0, len(rows), 25)]
    live_events, _ = run_detector(micro_batches, open_sea_models)
    batch_events = detect_batch_events(build_records(*rows), *open_sea_models)
    assert [event["kind"] for event in batch_events] == expected_kinds
    assert list_anomaly_ids(live_events) == list_anomaly_ids(batch_events)
