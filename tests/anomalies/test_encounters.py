"""Vessels in the open Atlantic, on the equator, where 0.001° is 111 m."""

import numpy as np
import pyarrow as pa
import pytest

from aisnav_spark.geo import sphere
from aisnav_spark.lake.schemas import VESSELS
from aisnav_spark.ports.port import Port
from harness.kernels import START, make_positions
from harness.span_events import detect_encounters

HOUR_S = 3600
DAY_S = 86_400
FIRST_ID = "219000001"
SECOND_ID = "219000002"


def make_meeting(*, duration_s=3 * HOUR_S, gap_deg=0.001, drift_kn=0.5, lon=-25.0, lat=0.0, interval_s=60, start_s=0):
    """Two vessels come from north and south at 12 kn for an hour, drift east together, and part again."""
    tracks = []
    for vessel_id, side, offset_s in ((FIRST_ID, 1, 0), (SECOND_ID, -1, 17)):
        seconds = np.arange(-HOUR_S - offset_s, duration_s + HOUR_S, interval_s)
        away_deg = (np.maximum(-seconds, 0) + np.maximum(seconds - duration_s, 0)) * 0.2 / HOUR_S
        drift_deg = np.clip(seconds, 0, duration_s) * drift_kn / 60 / HOUR_S
        tracks.append(
            make_positions(start_s + seconds, lon + drift_deg, lat + side * (gap_deg / 2 + away_deg), vessel_id)
        )
    return pa.concat_tables(tracks)


def make_vessels(*rows):
    return pa.Table.from_pylist(list(rows), VESSELS)


@pytest.mark.parametrize("lon", [-25, 179.99])
def test_an_encounter_across_midnight_is_one_event_that_names_both_vessels(lon):
    vessels = make_vessels({"vessel_id": FIRST_ID, "name": "REEFER"}, {"vessel_id": SECOND_ID, "name": "TRAWLER"})
    (event,) = detect_encounters(make_meeting(start_s=DAY_S - HOUR_S, lon=lon), vessels=vessels).to_pylist()
    assert (event["kind"], event["vessel_id"], event["other_vessel_id"]) == ("encounter", FIRST_ID, SECOND_ID)
    assert (event["start_time"] - START).total_seconds() == pytest.approx(DAY_S - HOUR_S, abs=300)
    assert (event["end_time"] - START).total_seconds() == pytest.approx(DAY_S + 2 * HOUR_S, abs=300)
    assert event["explanation"].startswith("REEFER (219000001) and TRAWLER (219000002) stayed together for 2.")
    assert "110 m apart" in event["explanation"] and event["score"] > 1


def test_an_encounter_of_days_with_hourly_fixes_is_one_event():
    (event,) = detect_encounters(make_meeting(duration_s=3 * DAY_S, interval_s=HOUR_S)).to_pylist()
    assert (event["end_time"] - event["start_time"]).total_seconds() == pytest.approx(3 * DAY_S, abs=HOUR_S)


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param({"duration_s": 1.8 * HOUR_S}, id="too short"),
        pytest.param({"gap_deg": 0.005}, id="too far apart"),
        pytest.param({"drift_kn": 2.2}, id="too fast"),
        pytest.param({"lon": -60.0, "lat": -3.3}, id="on the Amazon"),
        pytest.param({"lon": -32.40, "lat": -3.82, "drift_kn": 0}, id="off an island's shore"),
    ],
)
def test_no_encounter(changes):
    assert len(detect_encounters(make_meeting(**changes))) == 0


@pytest.mark.parametrize(
    ("kind", "lat", "expected_count"), [("anchorage", 0.08, 0), ("berth", 0.08, 0), ("berth", 0.11, 1), ("gate", 0, 1)]
)
def test_vessels_meet_normally_within_10_km_of_a_berth_or_an_anchorage(kind, lat, expected_count):
    centre = sphere.to_xyz(np.array(-25.0), np.array(lat))
    port = Port(kind=kind, centre=centre, sites=centre[None], site_radius_m=500.0)
    assert len(detect_encounters(make_meeting(), ports=[port])) == expected_count


@pytest.mark.parametrize("vessel_type", ["tug", "service"])
def test_pilot_and_tug_work_is_normal(vessel_type):
    assert (
        len(detect_encounters(make_meeting(), vessels=make_vessels({"vessel_id": SECOND_ID, "type": vessel_type}))) == 0
    )


def make_drifters(vessel_ids):
    seconds = np.arange(0, 3 * HOUR_S, 60)
    return pa.concat_tables(
        make_positions(seconds, -25 + index * 1e-4, 0, vessel_id) for index, vessel_id in enumerate(vessel_ids)
    )


def test_three_vessels_are_three_pairs_and_a_crowd_or_a_buoy_is_none():
    vessel_ids = [str(219_000_001 + index) for index in range(4)]
    assert len(detect_encounters(make_drifters(vessel_ids[:3]))) == 3
    assert len(detect_encounters(make_drifters(vessel_ids))) == 0
    assert len(detect_encounters(make_drifters([FIRST_ID, "992191234"]))) == 0
