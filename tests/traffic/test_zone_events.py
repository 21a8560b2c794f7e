"""Tracks on the equator, where 0.001° is 111 m, and 0.003° a minute is 10.8 kn."""

from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest
import shapely

from aisnav_spark.config import Sails
from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.timestamps import DAY_US
from aisnav_spark.traffic.zone_contacts import find_daily_contacts
from aisnav_spark.traffic.zone_index import ZoneIndex
from harness.kernels import SETTINGS, START, cut_fragments, make_positions
from harness.zones import find_zone_events
from tests.traffic.zone_builders import make_zone

HOUR_S = 3600
DAY_S = 86_400
GATE = shapely.LineString([(5, -0.01), (5, 0.01)])
SITE = shapely.box(5, -0.01, 5.03, 0.01)  # its western edge is `GATE`


def make_track(*waypoints, interval_s=60, noise_m=0.0, **columns):
    """Interpolate fixes between waypoints of (seconds, lon) or (seconds, lon, lat)."""
    waypoint_s, waypoint_lon, waypoint_lat = np.array([(*waypoint, 0)[:3] for waypoint in waypoints]).T
    seconds = np.arange(waypoint_s[0], waypoint_s[-1] + 1, interval_s)
    noise_deg = np.random.default_rng(0).uniform(-noise_m, noise_m, (2, len(seconds))) / 111_195
    lon = np.interp(seconds, waypoint_s, waypoint_lon) + noise_deg[0]
    return make_positions(seconds, lon, np.interp(seconds, waypoint_s, waypoint_lat) + noise_deg[1], **columns)


def list_events(geometry, *tracks, settings=SETTINGS):
    fragments, _ = cut_fragments(*tracks, settings=settings)
    return find_zone_events(fragments, [make_zone(geometry)], settings).to_pylist()


def list_directions(geometry, *tracks):
    return [event["direction"] for event in list_events(geometry, *tracks)]


def get_span_s(event):
    return tuple((event[name] - START).total_seconds() for name in ("entry_time", "exit_time"))


def test_a_crossing_has_its_time_position_speed_and_direction():
    (event,) = list_events(GATE, make_track((0, 4.9685, 0.005), (1200, 5.0285, 0.005)))
    assert (event["kind"], event["direction"], event["is_truncated"]) == ("crossing", "eastbound", False)
    assert get_span_s(event) == pytest.approx((630, 630), abs=0.001)
    assert (event["lon"], event["lat"]) == pytest.approx((5, 0.005))
    assert (event["speed_kn"], event["course_deg"], event["entry_step_s"]) == pytest.approx((10.8, 90, 60), abs=0.02)
    assert event["along_m"] == pytest.approx(1668, abs=1)


@pytest.mark.parametrize("line", [GATE, GATE.reverse(), shapely.LineString([(5, -0.01), (5, 0), (5.001, 0.01)])])
def test_directions_do_not_depend_on_how_the_line_is_drawn_or_on_a_fix_exactly_on_it(line):
    track = make_track((0, 4.97), (1200, 5.03), (2400, 4.97))
    assert list_directions(line, track) == ["eastbound", "westbound"]


def test_an_east_west_line_and_a_ring_have_their_own_directions():
    track = make_track((0, 5.01, -0.03), (1200, 5.01, 0.03))
    assert list_directions(shapely.LineString([(5, 0), (5.03, 0.01)]), track) == ["northbound"]
    for ring in (SITE.boundary, SITE.boundary.reverse()):
        assert list_directions(ring, track) == ["inbound", "outbound"]


def test_each_part_of_a_line_is_crossed_and_measured_from_the_first_part():
    line = shapely.MultiLineString([GATE, [(5.01, -0.01), (5.01, 0.01)]])
    events = list_events(line, make_track((0, 4.9), (3600, 5.08), interval_s=600))
    assert [event["along_m"] for event in events] == pytest.approx([1112, 3336], abs=1)


@pytest.mark.parametrize("width_deg", [0.006, 0.0001])
def test_a_stay_is_counted_although_no_fix_is_inside(width_deg):
    track = make_track((0, 4.9), (3600, 5.08), interval_s=600)
    (event,) = list_events(shapely.box(5, -0.01, 5 + width_deg, 0.01), track)
    assert (event["kind"], event["direction"], event["is_truncated"]) == ("stay", None, False)
    assert get_span_s(event) == pytest.approx((2000, 2000 + width_deg * 20_000), abs=0.001)


@pytest.mark.parametrize("interval_s", [60, 1200])
def test_a_hole_in_an_area_separates_two_stays(interval_s):
    area = SITE.difference(shapely.box(5.01, -0.005, 5.02, 0.005))
    events = list_events(area, make_track((0, 4.92), (3600, 5.1), interval_s=interval_s))
    assert [round(seconds) for event in events for seconds in get_span_s(event)] == [1600, 1800, 2000, 2200]


def test_a_vessel_that_sails_along_an_edge_with_noise_is_counted_once():
    track = make_track((0, 4.97, -0.009), (600, 5, -0.009), (1200, 5, 0.009), (1800, 5.03, 0.009), noise_m=30)
    assert list_directions(GATE, track) == ["eastbound"]
    assert len(list_events(SITE, track)) == 1


@pytest.mark.parametrize(
    ("arrival", "departure", "expected_directions"),
    [
        pytest.param([(-600, 4.97)], [(3 * DAY_S + 600, 5.03)], ["eastbound"], id="leaves on the other side"),
        pytest.param([(-600, 4.97)], [(3 * DAY_S + 600, 4.97)], [], id="leaves on the same side"),
        pytest.param([(-600, 4.97)], [], [], id="never leaves"),
        pytest.param([], [(3 * DAY_S + 600, 5.03)], [], id="there from the start, leaves east"),
        pytest.param([], [(3 * DAY_S + 600, 4.97)], [], id="there from the start, leaves west"),
        pytest.param([], [], [], id="there throughout"),
    ],
)
def test_a_vessel_moored_on_an_edge(arrival, departure, expected_directions):
    track = make_track(*arrival, (0, 5), (3 * DAY_S, 5), *departure, noise_m=10)
    assert list_directions(GATE, track) == expected_directions
    assert len(list_events(SITE, track)) == 1


def test_a_vessel_that_swings_at_anchor_across_an_edge_is_counted_once():
    swing = [(hour * HOUR_S, 5 + 0.002 * np.cos(hour * np.pi / 6)) for hour in range(49)]
    track = make_track((-600, 5.03), *swing, (48 * HOUR_S + 600, 4.97))
    assert list_directions(GATE, track) == ["westbound"]
    assert len(list_events(SITE, track)) == 1


def test_a_call_just_beyond_a_line_is_two_crossings():
    track = make_track((0, 4.97), (600, 5.001), (HOUR_S, 5.001), (HOUR_S + 600, 4.97))
    assert list_directions(GATE, track) == ["eastbound", "westbound"]


def test_a_stay_of_weeks_with_silent_nights_is_one_row():
    end_s = 21 * DAY_S + 12 * HOUR_S
    track = make_track((9 * HOUR_S, 4.985), (9 * HOUR_S + 600, 5.015), (end_s, 5.015), (end_s + 600, 4.985))
    hour = get_array(track, "time") % DAY_US // (DAY_US // 24)
    (event,) = list_events(SITE, track.filter((hour >= 8) & (hour < 18)))
    assert get_span_s(event) == pytest.approx((9 * HOUR_S + 300, end_s + 300), abs=0.001)
    assert (event["peak_speed_kn"], event["is_truncated"]) == (pytest.approx(10.8, abs=0.02), False)


def test_no_line_is_drawn_across_a_gap_and_a_stay_that_it_cuts_is_flagged():
    tracks = make_track((0, 4.9), (600, 4.93)), make_track((5 * HOUR_S, 5.015), (5 * HOUR_S + 600, 5.045))
    assert list_events(GATE, *tracks) == []
    (event,) = list_events(SITE, *tracks)
    assert event["is_truncated"] and get_span_s(event) == pytest.approx((5 * HOUR_S, 5 * HOUR_S + 300), abs=0.001)
    assert event["is_entry_truncated"]
    (event,) = list_events(SITE, make_track((0, 4.985), (600, 5.015)))
    assert event["is_truncated"] and not event["is_entry_truncated"]


def test_a_step_can_span_days_if_max_gap_s_does():
    tracks = make_track((0, 4.9), (600, 4.93)), make_track((2 * DAY_S, 5.07), (2 * DAY_S + 600, 5.1))
    assert len(list_events(GATE, *tracks, settings=Sails(max_gap_s=2 * DAY_S))) == 1


def test_two_vessels_that_share_an_id_have_one_stay_each():
    tracks = [make_track((offset_s, lon), (3 * DAY_S, lon), interval_s=120) for offset_s, lon in ((0, 5), (60, 6))]
    events = list_events(shapely.box(4, -1, 7, 1), *tracks)
    assert [round(event["lon"]) for event in events] == [5, 6]
    assert list_events(shapely.LineString([(5.5, -1), (5.5, 1)]), *tracks) == []


@pytest.mark.parametrize(
    "area",
    [
        shapely.Polygon([(179.99, -0.01), (-179.98, -0.01), (-179.98, 0.01), (179.99, 0.01)]),
        shapely.box(179.99, -0.01, 180.02, 0.01),
        shapely.MultiPolygon([shapely.box(179.99, -0.01, 180, 0.01), shapely.box(-180, -0.01, -179.98, 0.01)]),
    ],
    ids=["wrapped", "beyond 180", "split"],
)
def test_a_stay_across_the_antimeridian_and_midnight_is_one_row(area):
    (event,) = list_events(area, make_track((DAY_S - 600, 179.972), (DAY_S + 600, 180.032)))
    assert get_span_s(event) == pytest.approx((DAY_S - 240, DAY_S + 360), abs=0.001)


def test_lines_along_and_across_the_antimeridian():
    track = make_track((0, 179.972), (1200, 180.032), (2400, 179.972))
    for lon in (180, -180):
        assert list_directions(shapely.LineString([(lon, -1), (lon, 1)]), track) == ["eastbound", "westbound"]
    line = shapely.LineString([(179.9, 0), (-179.9, 0)])
    (event,) = list_events(line, make_track((0, -179.95, -0.03), (1200, -179.95, 0.03)))
    assert (event["direction"], event["lon"]) == ("northbound", pytest.approx(-179.95))
    assert event["along_m"] == pytest.approx(16_679, abs=1)
    assert list_events(line, make_track((0, 0, -0.03), (1200, 0, 0.03))) == []


def test_a_band_around_the_earth_contains_every_longitude():
    (event,) = list_events(shapely.box(-180, -1, 180, 1), make_track((0, 179.972), (1200, 180.032)))
    assert event["exit_time"] - event["entry_time"] == timedelta(seconds=1200)


def test_the_contacts_of_a_day_need_only_that_day_and_the_next():
    waypoints = [(hour * 5 * HOUR_S, 5 + 0.2 * (hour % 3 - 1)) for hour in range(24)]
    fragments, _ = cut_fragments(make_track(*waypoints, interval_s=420, noise_m=20))
    days = get_array(fragments, "start_time") // DAY_US
    index = ZoneIndex([make_zone(GATE, "gate"), make_zone(SITE, "site")])
    daily_contacts = [
        find_daily_contacts(fragments.filter((days == day) | (days == day + 1)), [day], index, SETTINGS)
        for day in np.unique(days).tolist()
    ]
    contacts = find_daily_contacts(fragments, days.tolist(), index, SETTINGS)
    assert len(contacts) > 20 and pa.concat_tables(daily_contacts) == contacts
