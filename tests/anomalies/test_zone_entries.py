"""Tracks on the equator, where 0.003° a minute is 10.8 kn."""

import numpy as np
import pyarrow as pa
import pytest

from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.timestamps import DAY_US
from harness.kernels import START
from harness.span_events import detect_zone_entries
from tests.traffic.test_zone_events import DAY_S, GATE, HOUR_S, SITE, make_track
from tests.traffic.zone_builders import make_zone

TRANSIT = ((0, 4.97), (1800, 5.06))


def list_events(positions, geometry=SITE, **properties):
    return detect_zone_entries(positions, [make_zone(geometry, "Site", **properties)]).to_pylist()


def test_an_entry_has_its_times_and_names_the_zone():
    (event,) = list_events(make_track(*TRANSIT), alert=True)
    times_s = [(event[name] - START).total_seconds() for name in ("start_time", "end_time")]
    assert times_s == pytest.approx([600, 1200], abs=0.001)
    assert (event["kind"], event["lon"], event["lat"]) == ("zone_entry", 5, 0) and event["score"] > 1
    assert event["explanation"].startswith('Entered "Site" ') and event["explanation"].endswith("and stayed 10 min")


def test_a_zone_without_alert_or_a_limit_raises_nothing():
    assert list_events(make_track(*TRANSIT)) == []


def test_each_zone_and_each_visit_is_an_event():
    zones = [make_zone(SITE, "Site", alert=True), make_zone(GATE, "Gate", alert=True)]
    events = detect_zone_entries(make_track(*TRANSIT, (3600, 4.97)), zones)
    assert sorted(sentence[:14] for sentence in events["explanation"].to_pylist()) == 2 * ['Crossed "Gate"'] + 2 * [
        'Entered "Site"'
    ]
    assert len(events["anomaly_id"].unique()) == 4


def test_the_sentence_says_when_the_entry_is_not_observed():
    (event,) = list_events(make_track((0, 4.9), (3600, 5.08), interval_s=1800), alert=True)
    assert "by the straight line between two fixes 30 min apart" in event["explanation"]
    (event,) = list_events(make_track((0, 5.015), (600, 5.045)), alert=True)
    assert event["explanation"].startswith('Appeared in "Site"')


def test_a_week_on_the_edge_with_silent_nights_and_spikes_is_one_event():
    track = make_track((9 * HOUR_S, 4.97), (9 * HOUR_S + 600, 5), (7.5 * DAY_S, 5), noise_m=10)
    track = track.filter(get_array(track, "time") % DAY_US > DAY_US // 4)
    lon = get_array(track, "lon") + (np.arange(len(track)) % 1000 == 500)
    (event,) = list_events(track.set_column(2, "lon", pa.array(lon)), alert=True)
    assert (event["end_time"] - event["start_time"]).days == 7


def test_a_spike_into_a_zone_is_no_entry():
    track = make_track((0, 4), (1800, 4.09))
    lon = np.where(np.arange(len(track)) == 10, 5.01, get_array(track, "lon"))
    assert list_events(track.set_column(2, "lon", pa.array(lon)), alert=True) == []


@pytest.mark.parametrize("interval_s", [60, 1800])
def test_a_vessel_above_the_limit_is_one_event_although_no_fix_is_inside(interval_s):
    track = make_track(*TRANSIT, interval_s=interval_s, sog_kn=10.8)
    (event,) = list_events(track, max_speed_kn=8)
    assert event["explanation"].startswith('Made up to 10.8 kn in "Site", where the limit is 8 kn')
    assert list_events(track, max_speed_kn=10.8) == []


def test_one_wrong_speed_or_slowing_down_at_the_edge_passes_no_limit():
    sog_kn = np.where(np.arange(31) < 10, 15.0, 7.0)
    sog_kn[15] = 20
    assert list_events(make_track((0, 4.971), (1800, 5.061), sog_kn=sog_kn), max_speed_kn=8) == []
