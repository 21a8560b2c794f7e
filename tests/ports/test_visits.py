from datetime import timedelta

from harness.kernels import START, find_visits
from tests.ports.builders import make_crossing, make_port


def test_a_crossing_visits_the_berth_at_each_end():
    west, east = find_visits(make_crossing(), [make_port(5, 0.5, "W"), make_port(5.3, 0.5, "E")])
    assert (west["port_id"], east["port_id"]) == ("W", "E")
    assert west["arrival_time"] == START
    assert west["arrival_time"] < west["departure_time"] < east["arrival_time"] < east["departure_time"]
    assert east["departure_time"] == START + timedelta(minutes=140)


def test_a_visit_has_the_courses_that_its_track_shows():
    visits = find_visits(make_crossing(), [make_port(5, 0.5, "W"), make_port(5.3, 0.5, "E")])
    assert [(visit["course_in_deg"], visit["course_out_deg"]) for visit in visits] == [(None, 90), (90, None)]
