"""Each kind's rule, sentence and score, on tracks with round speeds in the open Atlantic."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from aisnav_spark.anomalies.baseline import Baseline
from aisnav_spark.anomalies.events import detect_candidates, to_anomaly_rows
from aisnav_spark.anomalies.explanations import describe_place
from aisnav_spark.anomalies.fixes import Fixes
from aisnav_spark.anomalies.fleet import Fleet
from aisnav_spark.anomalies.kinds import COURSE_REVERSAL, MIN_THRESHOLDS, SILENCE, STOPPED_AT_SEA, compute_score
from aisnav_spark.anomalies.ports_and_routes import PortsAndRoutes
from aisnav_spark.anomalies.recurrence import OCCURRENCE, Recurrences
from aisnav_spark.anomalies.surprise import CodeStatistics
from aisnav_spark.anomalies.traffic import TRAFFIC_POINT, TRAINING_EPISODE
from aisnav_spark.core.arrow import build_table
from aisnav_spark.geo import sphere
from aisnav_spark.ingest.duplicates import POSITION_RECORD_SCHEMA
from aisnav_spark.ports.port import Port
from harness.kernels import SETTINGS, make_positions
from tests.streaming.test_detector import run_detector

VESSEL_ID = "219000001"
NO_PORTS = PortsAndRoutes([], [], SETTINGS)
NOT_UNDER_COMMAND = 2
AGROUND = 6
EAST = 90
WEST = 270
ZIGZAG_LEGS = [(90, 12, course) for course in (55, 125, 55, 125)]


def build_track(*legs, lon=-20.0, has_motion=True, status=0):
    """Each leg is (minutes, knots, course). There is a fix a minute, from `lon` on the equator."""
    minutes, speeds_kn, courses_deg = np.array(legs, float).T
    speed_kn = np.repeat(speeds_kn, minutes.astype(int))
    course_deg = np.repeat(courses_deg, minutes.astype(int))
    step_deg = speed_kn / 3600
    return make_positions(
        60 * np.arange(len(speed_kn)),
        lon + np.cumsum(step_deg * np.sin(np.radians(course_deg))),
        np.cumsum(step_deg * np.cos(np.radians(course_deg))),
        status=status,
        **({"sog_kn": speed_kn, "cog_deg": course_deg} if has_motion else {}),
    )


def build_baseline(sail_count=0, vessel_index=-1, **fields):
    """The sails run along the equator from 20°W to 19°W."""
    sail_indexes, point_indexes = np.indices((sail_count, 200)).reshape(2, -1)
    points = np.zeros(len(sail_indexes), TRAFFIC_POINT)
    points["xyz"] = sphere.to_xyz(-20 + point_indexes / 200, 0.0 * point_indexes)
    points["sail_index"] = sail_indexes
    points["vessel_index"] = vessel_index
    codes = CodeStatistics.from_matrix(np.empty((0, 10)))
    return replace(Baseline(codes, points, np.empty(0, TRAINING_EPISODE), MIN_THRESHOLDS), **fields)


def build_fleet(vessel_type, length_m):
    lengths_m = pa.array([length_m], pa.float64())
    return Fleet.from_vessels(pa.table({"vessel_id": [VESSEL_ID], "type": [vessel_type], "length_m": lengths_m}))


def build_episodes(kind, lon, count, magnitude, vessel_index=-1):
    episodes = np.zeros(count, TRAINING_EPISODE)
    episodes[:] = (sphere.to_xyz(lon, 0.0), kind, 0, vessel_index, magnitude)
    return episodes


def detect_events(positions, baseline=None, ports_and_routes=NO_PORTS, end_margin_s=0):
    baseline = baseline or build_baseline()
    fixes = Fixes.from_positions(positions, SETTINGS)
    episodes = detect_candidates(fixes, fixes.time_s.max() + end_margin_s, ports_and_routes, baseline)
    return to_anomaly_rows(episodes, fixes, ports_and_routes, baseline).to_pylist()


def list_kinds(*arguments, **options):
    return [event["kind"] for event in detect_events(*arguments, **options)]


@pytest.mark.parametrize("lon", [-20.0, 179.6])
@pytest.mark.parametrize("has_motion", [True, False])
@pytest.mark.parametrize(
    ("legs", "expected_kinds"),
    [
        ([(180, 12, EAST), (30, 12, WEST), (60, 12, EAST)], ["course_reversal"]),
        ([(180, 12, EAST), (60, 12, 350)], []),
        ([(60, 12, EAST), (60, 12, WEST)], []),
        ([(180, 12, EAST), (30, 0, EAST), (60, 12, WEST)], []),
        ([(60, 12, EAST), (180, 1, 0), (60, 12, EAST)], ["loitering"]),
        ([(60, 12, EAST), (40, 1, 0), (60, 12, EAST)], []),
        ([(30, 0.6, course) for course in (0, 180) * 6], []),
    ],
    ids=["reversal", "turn", "no_passage", "return_after_halt", "drift", "brief_drift", "swing_at_anchor"],
)
def test_reversals_and_drifts_in_the_open_sea(legs, expected_kinds, has_motion, lon):
    assert list_kinds(build_track(*legs, lon=lon, has_motion=has_motion)) == expected_kinds


@pytest.mark.parametrize("has_motion", [True, False])
@pytest.mark.parametrize(
    ("legs", "lon", "expected_count"),
    [
        (ZIGZAG_LEGS, -20.0, 1),
        (ZIGZAG_LEGS, 179.6, 1),
        (ZIGZAG_LEGS, 7.6, 0),
        (ZIGZAG_LEGS[:3], -20.0, 0),
        ([*ZIGZAG_LEGS[:2], (30, 0, EAST), *ZIGZAG_LEGS[2:]], -20.0, 0),
        ([(90, 12, course) for course in (75, 105, 75, 105)], -20.0, 0),
        ([(90, 12, course) for course in (0, 60, 120, 180)], -20.0, 0),
        ([(330, 12, course) for _, _, course in ZIGZAG_LEGS], -30.0, 0),
    ],
    ids=["zigzag", "antimeridian", "near_seaport", "two_turns", "halt", "slight_turns", "one_side", "long_legs"],
)
def test_a_zigzag_is_three_sharp_turns_to_alternate_sides(legs, lon, expected_count, has_motion):
    events = detect_events(build_track(*legs, lon=lon, has_motion=has_motion))
    assert [event["explanation"].partition(",")[0] for event in events] == ["Zigzagged"] * expected_count


@pytest.mark.parametrize(
    ("vessel_type", "length_m", "expected_count"),
    [("passenger", 100.0, 1), ("passenger", None, 1), ("passenger", 20.0, 0), ("fishing", 60.0, 0)],
)
def test_a_work_boats_reversal_is_reported_only_in_the_open_sea(vessel_type, length_m, expected_count):
    baseline = build_baseline(100, fleet=build_fleet(vessel_type, length_m))
    baseline.traffic_points["xyz"] = sphere.to_xyz(8.1, 0.0)  # off Gabon
    legs = [(150, 12, EAST), (30, 12, WEST)]
    assert len(detect_events(build_track(*legs, lon=7.6), baseline)) == expected_count
    assert list_kinds(build_track(*legs), baseline) == ["course_reversal"]


@pytest.mark.parametrize(
    ("vessel_type", "other_silence_count", "expected_count"),
    [("cargo", 1, 1), ("cargo", 2, 0), ("fishing", 0, 1), ("sailing", 0, 0)],
)
def test_a_weak_transmitters_silence_is_normal(vessel_type, other_silence_count, expected_count):
    silences = build_episodes(SILENCE, -19.8, count=other_silence_count, magnitude=6, vessel_index=0)
    baseline = build_baseline(100, fleet=build_fleet(vessel_type, 40.0), training_episodes=silences)
    assert len(detect_events(build_track((30, 12, EAST)), baseline, end_margin_s=7200)) == expected_count


def test_a_wrong_course_that_the_positions_contradict_is_no_reversal():
    minutes = np.arange(240)
    positions = make_positions(60 * minutes, -20 + minutes / 300, sog_kn=12.0, cog_deg=np.where(minutes < 200, 90, 270))
    assert list_kinds(positions) == []


def test_a_reversal_where_others_turn_is_normal():
    baseline = build_baseline(training_episodes=build_episodes(COURSE_REVERSAL, -19.4, count=5, magnitude=0))
    assert list_kinds(build_track((180, 12, EAST), (30, 12, WEST)), baseline) == []


def test_a_drift_near_an_anchorage_is_normal():
    centre = sphere.to_xyz(-20.05, 0.0)
    anchorage = PortsAndRoutes([Port("anchorage", centre, centre[None], 500)], [], SETTINGS)
    assert list_kinds(build_track((180, 1, 0)), ports_and_routes=anchorage) == []


@pytest.mark.parametrize(
    ("status", "legs", "expected_sentences"),
    [
        (NOT_UNDER_COMMAND, [(61, 4, EAST)], ['Broadcast "not under command" over 60 min, at a median of 4.0 kn']),
        (AGROUND, [(61, 0, EAST)], ['Broadcast "aground" over 60 min, at a median of 0.0 kn']),
        (NOT_UNDER_COMMAND, [(60, 12, EAST)], []),
        (AGROUND, [(30, 8, EAST), (30, 0, EAST)], []),
        (AGROUND, [(15, 0, EAST)], []),
    ],
)
def test_a_status_alert_needs_matching_movement(status, legs, expected_sentences):
    events = detect_events(build_track(*legs, status=status))
    assert [event["explanation"].split(", starting")[0] for event in events] == expected_sentences


@pytest.mark.parametrize("vessel_count", [2, 3, 5])
def test_vessels_that_report_in_turn_share_an_id(vessel_count):
    index = np.arange(60)
    assert list_kinds(make_positions(20 * index, -20 + index / 1000, lat=0.5 * (index % vessel_count))) == ["shared_id"]


@pytest.mark.parametrize(
    ("has_later_fixes", "end_margin_s", "expected_texts"),
    [
        (True, 0, ["Not heard for 61 min after a fix at 12 kn", "next heard 23 km from there"]),
        (False, 82 * 60, ["Not heard since a fix at 12 kn", "82 min before the end of the data"]),
        (False, 86_400, ["Not heard for at least 12.0 h"]),
    ],
)
def test_a_silences_sentence_says_whether_it_ended(has_later_fixes, end_margin_s, expected_texts):
    track = build_track((100, 12, EAST))
    positions = pa.concat_tables([track[:30], track[90:]]) if has_later_fixes else track[:30]
    [event] = detect_events(positions, build_baseline(100), end_margin_s=end_margin_s)
    assert [text for text in expected_texts if text not in event["explanation"]] == []


def test_a_silence_beyond_which_no_sail_was_received_is_the_edge_of_reception():
    assert list_kinds(build_track((30, 12, EAST), lon=-19.1), build_baseline(100), end_margin_s=7200) == []


@pytest.mark.parametrize("kind", [SILENCE, STOPPED_AT_SEA])
@pytest.mark.parametrize(("hours", "expected_count"), [([1, 2, 3, 4, 5], 0), ([1, 1, 1, 1, 1], 1)])
def test_an_episode_that_recurs_at_one_position_in_different_hours_is_normal(kind, hours, expected_count):
    occurrences = np.array([(sphere.to_xyz(-19.9, 0.0), kind, hour) for hour in hours], OCCURRENCE)
    track = build_track((30, 12, EAST), (40 * (kind == STOPPED_AT_SEA), 0, EAST))
    baseline = build_baseline(100, recurrences=Recurrences(occurrences))
    assert len(detect_events(track, baseline, end_margin_s=7200)) == expected_count


@pytest.mark.parametrize(("is_same_vessel", "expected_kinds"), [(False, ["stopped_at_sea"]), (True, [])])
def test_a_stop_needs_other_vessels_to_pass(is_same_vessel, expected_kinds):
    fleet = build_fleet("cargo", 100.0)
    baseline = build_baseline(100, vessel_index=0 if is_same_vessel else -1, fleet=fleet)
    assert list_kinds(build_track((30, 12, EAST), (40, 0, EAST)), baseline) == expected_kinds


@pytest.mark.parametrize(
    ("vessel_type", "length_m", "expected_count"), [("tug", 30.0, 0), ("tug", 80.0, 1), ("cargo", 30.0, 1)]
)
def test_a_stop_is_normal_only_for_the_type_and_size_that_stop_in_the_region(vessel_type, length_m, expected_count):
    vessels = {"vessel_id": [VESSEL_ID, "other"], "type": [vessel_type, "tug"], "length_m": [length_m, 32.0]}
    fleet = Fleet.from_vessels(pa.table(vessels))
    [other_index] = fleet.find_indexes(["other"])
    stops = build_episodes(STOPPED_AT_SEA, -19.8, count=5, magnitude=2, vessel_index=other_index)
    baseline = build_baseline(100, fleet=fleet, training_episodes=stops)
    assert len(detect_events(build_track((30, 12, EAST), (40, 0, EAST)), baseline)) == expected_count


def test_scores_grow_with_size_and_length_and_are_lower_for_work_boats():
    assert compute_score(STOPPED_AT_SEA, size=0) == 1.001
    assert compute_score(STOPPED_AT_SEA, size=1) == 2.5
    assert compute_score(STOPPED_AT_SEA, size=3) == 4
    assert compute_score(STOPPED_AT_SEA, size=3, length_m=300) == 5.5
    assert compute_score(STOPPED_AT_SEA, size=3, is_work_boat=True) == 2.5


def test_a_place_is_a_distance_and_bearing_from_a_landmark():
    assert describe_place(sphere.to_xyz(-70.0, 40.0)) == "143 km south of Nantucket"


def test_the_live_job_raises_the_batchs_events_after_a_long_stay():
    legs = [(200, 0, EAST), (150, 1, 0), (180, 12, EAST), (30, 12, WEST), (40, 4, EAST)]
    track = build_track(*legs, status=np.where(np.arange(600) < 560, 0, NOT_UNDER_COMMAND))
    columns = {name: track[name] for name in track.column_names} | {"file_id": 1, "is_new": True}
    records = build_table(POSITION_RECORD_SCHEMA, columns)
    live_events, _ = run_detector((records[start:][:43] for start in range(0, 600, 43)), (NO_PORTS, build_baseline()))
    batch_events = detect_events(track)
    assert [event["kind"] for event in batch_events] == ["course_reversal", "loitering", "status_alert"]
    assert {event["anomaly_id"] for event in live_events} == {event["anomaly_id"] for event in batch_events}


@pytest.mark.parametrize("has_motion", [True, False])
def test_the_live_job_raises_the_batchs_zigzag(has_motion):
    track = build_track(*[(200, 12, course) for _, _, course in ZIGZAG_LEGS * 2], lon=-30.0, has_motion=has_motion)
    columns = {name: track[name] for name in track.column_names} | {"file_id": 1, "is_new": True}
    records = build_table(POSITION_RECORD_SCHEMA, columns)
    batches = (records[start:][:97] for start in range(0, len(records), 97))
    live_events, _ = run_detector(batches, (NO_PORTS, build_baseline()))
    batch_events = detect_events(track)
    assert len(batch_events) == 5
    assert {event["anomaly_id"] for event in live_events} == {event["anomaly_id"] for event in batch_events}
