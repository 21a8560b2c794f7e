"""A replay through the live job's kernels gives the encounters and zone entries of the batch."""

from dataclasses import replace
from itertools import cycle

import numpy as np
import pyarrow as pa
import pytest

from aisnav_spark.anomalies.baseline import TRAFFIC_POINT, TRAINING_EPISODE, Baseline
from aisnav_spark.anomalies.kinds import MIN_THRESHOLDS, SPAN_KINDS
from aisnav_spark.anomalies.ports_and_routes import PortsAndRoutes
from aisnav_spark.anomalies.surprise import CodeStatistics
from aisnav_spark.anomalies.zone_entries import AlertZones
from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.blocks import Bucket, select_bucket
from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.lake.schemas import VESSELS
from aisnav_spark.streaming.clock import summarise_reports
from aisnav_spark.streaming.detector import MAX_LATENESS_S, DetectorModels, StreamingDetector, detect_encounter_alerts
from aisnav_spark.streaming.feed import FeedState
from harness.kernels import SETTINGS, make_positions
from harness.span_events import detect_encounters, detect_zone_entries
from tests.anomalies.test_encounters import FIRST_ID, SECOND_ID, make_meeting
from tests.traffic.test_zone_events import DAY_S, GATE, HOUR_S, SITE, make_track
from tests.traffic.zone_builders import make_zone

ZONES = [make_zone(SITE, "Site", alert=True, max_speed_kn=8), make_zone(GATE, "Gate", alert=True)]


def make_models(**fields):
    baseline = Baseline(
        codes=CodeStatistics.from_matrix(np.empty((0, 10))),
        traffic_points=np.empty(0, TRAFFIC_POINT),
        training_episodes=np.empty(0, TRAINING_EPISODE),
        thresholds=MIN_THRESHOLDS,
    )
    ports_and_routes = PortsAndRoutes([], [], SETTINGS)
    return DetectorModels(ports_and_routes=ports_and_routes, baseline=baseline, zones=AlertZones(ZONES), **fields)


def run_replay(positions, batch_s, models):
    """Deliver `positions` up to `MAX_LATENESS_S` late, to a varying number of buckets that are restored from bytes."""
    delays_s = np.random.default_rng(0).uniform(0, MAX_LATENESS_S, len(positions))
    batch_numbers = (get_array(positions, "time") / SECOND_US + delays_s) // batch_s
    feed = FeedState()
    states = []
    alerts = []
    for batch_number, bucket_count in zip(np.unique(batch_numbers), cycle([1, 2])):
        batch = positions.filter(batch_numbers == batch_number)
        feed = replace(FeedState.from_bytes(feed.to_bytes()), clock=feed.clock.add_reports(summarise_reports(batch)))
        buckets = [Bucket(number, bucket_count) for number in range(bucket_count)]
        detectors = [StreamingDetector.from_states(states, bucket) for bucket in buckets]
        for detector, bucket in zip(detectors, buckets, strict=True):
            alerts += detector.detect_anomalies(select_bucket(batch, bucket), feed, models).to_pylist()
        samples = pa.concat_tables(detector.pop_samples(models) for detector in detectors)
        feed, encounter_alerts = detect_encounter_alerts(feed, samples, models)
        alerts += encounter_alerts.to_pylist()
        states = [detector.to_bytes() for detector in detectors]
    return [alert for alert in alerts if alert["kind"] in SPAN_KINDS]


def list_keys(events):
    return sorted((row["anomaly_id"], row["kind"], row["start_time"], row["other_vessel_id"]) for row in events)


@pytest.mark.parametrize("batch_s", [1700, DAY_S])
def test_a_replay_gives_the_events_of_the_batch(batch_s):
    """Across midnight, one vessel of the meeting reports hourly, one vessel shuttles, and one moors on the gate."""
    start_s = DAY_S - 2 * HOUR_S
    meeting = make_meeting(start_s=start_s + HOUR_S, duration_s=4 * HOUR_S)
    is_reported = (get_array(meeting, "vessel_id") == FIRST_ID) | (np.arange(len(meeting)) % 60 == 0)
    shuttle = [(start_s + index * 1900, (4.97, 5.06)[index % 2]) for index in range(8)]
    mooring = [(start_s, 4.97), (start_s + 1200, 5), (start_s + 4 * HOUR_S, 5), (start_s + 5 * HOUR_S, 4.9)]
    positions = pa.concat_tables(
        [
            meeting.filter(is_reported),
            make_track(*shuttle, interval_s=50, noise_m=10, vessel="219000003"),
            make_track(*mooring, noise_m=10, vessel="219000004"),
        ]
    )
    expected = pa.concat_tables([detect_encounters(positions), detect_zone_entries(positions, ZONES)]).to_pylist()
    assert len(expected) == 1 + 7 * 3 + 2
    assert list_keys(run_replay(positions, batch_s, make_models())) == list_keys(expected)


@pytest.mark.parametrize(
    ("second_type", "vessel_types", "expected_count"),
    [("fishing", (), 1), ("tug", (), 0), ("fishing", ["fishing"], 1), ("fishing", ["tanker"], 0)],
)
def test_a_live_encounter_uses_the_names_and_types_of_both_vessels(second_type, vessel_types, expected_count):
    rows = [
        {"vessel_id": FIRST_ID, "name": "REEFER", "type": "cargo"},
        {"vessel_id": SECOND_ID, "name": "TRAWLER", "type": second_type},
    ]
    models = make_models(stored_vessels=pa.Table.from_pylist(rows, VESSELS), vessel_types=vessel_types)
    alerts = run_replay(make_meeting(), 3 * HOUR_S, models)
    assert [(alert["name"], "TRAWLER" in alert["explanation"]) for alert in alerts] == [
        ("REEFER", True)
    ] * expected_count


@pytest.mark.parametrize(("vessel_count", "expected_count"), [(3, 3), (4, 0)])
def test_a_crowd_is_no_encounter_when_its_samples_arrive_in_different_micro_batches(vessel_count, expected_count):
    intervals_s = [60, 60, HOUR_S, HOUR_S][:vessel_count]
    positions = pa.concat_tables(
        make_positions(np.arange(0, 5 * HOUR_S, interval_s), -25 + index * 1e-4, 0, str(219_000_001 + index))
        for index, interval_s in enumerate(intervals_s)
    )
    expected = detect_encounters(positions).to_pylist()
    assert len(expected) == expected_count
    assert list_keys(run_replay(positions, 900, make_models())) == list_keys(expected)
