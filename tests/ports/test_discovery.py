"""The rules for berths and gates, through `discover_ports`, which applies each to what the others leave."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc
import pytest
import shapely

from aisnav_spark.cli import SAMPLE_FILE
from aisnav_spark.core import timestamps
from aisnav_spark.geo import sphere
from aisnav_spark.ports.discovery import discover_ports
from aisnav_spark.ports.events import EVENT, FIX, VANISH, extract_evidence
from aisnav_spark.ports.port import NO_PORT, PortIndex, build_ports_table
from aisnav_spark.sails.track import iter_track_batches
from harness.kernels import SETTINGS, cut_fragments, find_ports, make_positions
from tests.ingest.reader import load_file
from tests.ports.builders import make_halts, make_port, make_stays


def discover_port_kinds(*event_arrays):
    return [port.kind for port in discover_ports(np.concatenate(event_arrays))]


def make_eastbound_exits(exit_count, *, fix_lon, exit_lon, lat, speed_kn, step_m):
    """Alternating fixes and disappearances, one a day, each by another vessel."""
    events = np.zeros(2 * exit_count, EVENT)
    events["kind"] = [FIX, VANISH] * exit_count
    events["vessel_hash"] = range(len(events))
    events["time_us"] = np.arange(len(events)) * timestamps.DAY_US
    events["xyz"] = sphere.to_xyz(np.tile([fix_lon, exit_lon], exit_count), np.full(len(events), lat))
    events["is_confirmed"] = True
    events["speed_kn"] = speed_kn
    events["course_deg"] = 90
    events["step_m"] = step_m
    return events


def test_traffic_that_never_halts_has_no_port():
    minutes = np.arange(100)
    fragments, _ = cut_fragments(make_positions(60 * minutes, 0.003 * minutes, 1))
    assert find_ports(fragments) == []


def test_a_crowded_fishing_ground_has_no_berth_by_chance_but_keeps_a_real_one():
    fishing_halts = make_halts(30_000, lon=-20, half_width_deg=0.17)
    fishing_halts = fishing_halts[sphere.compute_distance_m(fishing_halts["xyz"], sphere.to_xyz(-20.0, 0.0)) > 400]
    chance_halts = make_halts(6, lon=-20, half_width_deg=0)
    radius_deg = 4e-4  # 45 m
    chance_halts["xyz"] = sphere.to_xyz(-20 + radius_deg * np.cos(range(6)), radius_deg * np.sin(range(6)))
    berth_halts = make_halts(60, lon=-20, half_width_deg=1e-4)

    assert discover_port_kinds(fishing_halts, chance_halts) == []
    assert discover_port_kinds(fishing_halts, berth_halts) == ["berth"]


@pytest.mark.parametrize(("fix_lon", "expected_kinds"), [(4.999, ["gate"]), (3, [])], ids=["nearby", "distant"])
def test_a_gate_needs_traffic_on_one_side(fix_lon, expected_kinds):
    exits = make_eastbound_exits(30, fix_lon=fix_lon, exit_lon=5, lat=0.5, speed_kn=12, step_m=400)
    assert discover_port_kinds(exits) == expected_kinds


@pytest.mark.parametrize(
    ("halt_count", "passing_vessel_count", "expected_kinds"),
    [
        pytest.param(0, 20, ["gate"], id="light traffic"),
        pytest.param(2000, 0, [], id="fishing ground"),
        pytest.param(0, 2000, [], id="busy lane"),
    ],
)
def test_the_edge_of_a_fishing_ground_or_of_a_busy_lane_is_no_gate(halt_count, passing_vessel_count, expected_kinds):
    exits = make_eastbound_exits(12, fix_lon=-20, exit_lon=-20, lat=0.0, speed_kn=9, step_m=140)
    lane_fixes = np.repeat(exits[:1], passing_vessel_count)
    lane_fixes["vessel_hash"] = 100 + np.arange(passing_vessel_count)
    fishing_halts = make_halts(halt_count, lon=-20.04, half_width_deg=0.04)
    assert discover_port_kinds(exits, lane_fixes, fishing_halts) == expected_kinds


INLAND_LON, INLAND_LAT = 10.0, 50.0
HOUR_S = 3600


def test_ships_that_swing_beside_a_quay_make_an_anchorage_that_holds_none_of_it():
    quay = make_stays(INLAND_LON + 0.003 * np.arange(12), INLAND_LAT, 20 * HOUR_S, swing_m=2)
    roads = make_stays(INLAND_LON + 0.006 * np.arange(6), INLAND_LAT + 0.007, 20 * HOUR_S, swing_m=120)
    *berths, anchorage = discover_ports(np.concatenate([quay, roads]))
    assert [port.kind for port in (*berths, anchorage)] == ["berth", "berth", "anchorage"]
    assert set(PortIndex([anchorage]).locate_events(quay)) == {NO_PORT}
    assert NO_PORT not in PortIndex(berths).locate_events(quay)

    berth_outline = shapely.union_all([shapely.from_wkb(berth.outline) for berth in berths])
    assert shapely.contains_xy(berth_outline, *sphere.to_lonlat(quay["xyz"])).all()
    assert not berth_outline.intersects(shapely.from_wkb(anchorage.outline))


@pytest.mark.parametrize(("is_through", "expected_kinds"), [(True, []), (False, ["berth"])], ids=["lock", "landing"])
def test_a_lock_is_no_berth(is_through, expected_kinds):
    waits = make_stays([INLAND_LON] * 40, INLAND_LAT, duration_s=2400, swing_m=1, is_through=is_through)
    assert discover_port_kinds(waits) == expected_kinds


def test_work_at_wind_turbines_makes_no_berth():
    transfers = make_stays(np.repeat(-20 + 0.008 * np.arange(10), 20), 0, duration_s=900, swing_m=1)
    transfers["vessel_hash"] %= 2
    jack_up = make_stays([-20], 0, duration_s=50 * HOUR_S, swing_m=1)
    assert discover_port_kinds(transfers, jack_up) == []


def test_a_halt_at_a_quay_is_a_visit_only_if_it_lasts():
    berths = discover_ports(make_stays([INLAND_LON], INLAND_LAT, 20 * HOUR_S, swing_m=2))
    halts = make_stays([INLAND_LON] * 2, INLAND_LAT, duration_s=[0, 900], swing_m=np.nan)
    assert PortIndex(berths).locate_events(halts).tolist() == [NO_PORT, 0]


def test_a_gate_is_found_where_reception_fades():
    """Each of 60 vessels sails east along the equator, and is lost somewhere within 60 km."""
    tracks = []
    for vessel, last_minute in enumerate(np.random.default_rng(0).integers(200, 335, 60)):
        minutes = np.arange(last_minute)
        tracks.append(make_positions(7200 * vessel + 60 * minutes, -20 + 0.004 * minutes, 0.01, vessel=str(vessel)))
    gates = find_ports(cut_fragments(*tracks)[0])
    last_events = make_eastbound_exits(1, fix_lon=-19, exit_lon=-19, lat=0.01, speed_kn=14, step_m=440)[1:]
    assert {port.kind for port in gates} == {"gate"}
    assert PortIndex(gates).locate_events(last_events) != NO_PORT


@pytest.mark.parametrize("shift_deg", [(1.5, 0), (254, -20)], ids=["in the same tile", "across 180"])
def test_a_harbours_ports_do_not_depend_on_other_traffic_or_on_the_order_of_events(shift_deg):
    fragments, _ = cut_fragments(load_file(SAMPLE_FILE).positions)
    events = np.concatenate([extract_evidence(tracks) for tracks in iter_track_batches(fragments, SETTINGS)])
    other_events = events.copy()
    other_events["xyz"] = sphere.to_xyz(*np.add(sphere.to_lonlat(events["xyz"]), np.array(shift_deg)[:, None]))
    all_events = np.random.default_rng(0).permutation(np.concatenate([events, other_events]))

    expected = build_ports_table(discover_ports(events))
    actual = build_ports_table(discover_ports(all_events))
    assert len(expected) > 50
    assert actual.filter((pc.field("lon") > -74.5) & (pc.field("lon") < -73.4)) == expected
    assert shapely.is_valid(shapely.from_wkb(actual["outline"])).all()


def test_a_gate_does_not_depend_on_the_report_interval_of_distant_traffic():
    exits = make_eastbound_exits(30, fix_lon=4.999, exit_lon=5, lat=0.5, speed_kn=12, step_m=400)
    satellite_exits = make_eastbound_exits(90, fix_lon=4.999, exit_lon=5, lat=2.5, speed_kn=12, step_m=12_000)
    gates = discover_ports(np.concatenate([exits, satellite_exits]))
    assert sorted(gate.site_radius_m for gate in gates) == [1500, 12_000]


def test_an_anchorage_polygon_takes_no_visit_from_a_berth_inside_it():
    anchorage = replace(make_port(5, 0, kind="anchorage"), area=shapely.box(4.9, -0.1, 5.1, 0.1).wkb)
    halts = make_stays([5, 5.05], 0, 20 * HOUR_S, swing_m=2)
    assert PortIndex([anchorage, make_port(5, 0)]).locate_events(halts).tolist() == [1, 0]
