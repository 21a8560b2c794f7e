"""Port calls, from tracks along the equator, on which 0.01° is 1.1 km."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import shapely

from aisnav_spark.core.arrow import build_table, get_array
from aisnav_spark.core.timestamps import DAY_US, to_datetime
from aisnav_spark.lake.schemas import PORT_CALLS, POSITIONS, VESSEL_HISTORY
from aisnav_spark.pipeline.repair import RepairScope
from aisnav_spark.pipeline.stages.calls import build_call_windows, clip_history
from aisnav_spark.ports.names import complete_ports
from aisnav_spark.ports.port import PortIndex
from aisnav_spark.routes.legs import find_visits_and_legs
from aisnav_spark.sails.selection import Selection
from aisnav_spark.traffic.call_context import find_bounding_calls
from aisnav_spark.traffic.port_calls import find_port_calls
from harness.call_scores import measure_moored_periods_s, read_large_ships_reports
from harness.kernels import SETTINGS, START, cut_fragments, find_ports, make_positions
from tests.ports.builders import make_port

# Longitudes east of a test's origin.
SEA = -0.5
WEST_QUAY = 0.0
WEST_DOCK = 0.04
LOCK = 0.3
ANCHORAGE = 0.45
EAST_QUAY = 0.6
DEGREES_PER_HOUR = 0.2
REPORTS_PER_HOUR = 20
HOUR_S = 3600


def make_ports(origin_lon=0):
    ports = [
        ("West", WEST_QUAY, "berth"),
        ("West", WEST_DOCK, "berth"),
        ("Locktown", LOCK, "berth"),
        ("Locktown", ANCHORAGE, "anchorage"),
        ("East", EAST_QUAY, "berth"),
    ]
    return [
        replace(make_port(origin_lon + lon, 0, str(lon), kind), harbour_id=name.lower(), harbour_name=name)
        for name, lon, kind in ports
    ]


def make_voyage(*stops, origin_lon=0):
    """Return the positions of a vessel that lies at each (longitude, hours) in turn."""
    hours = []
    for index, (lon, stop_h) in enumerate(stops):
        arrival_h = hours[-1] + abs(lon - stops[index - 1][0]) / DEGREES_PER_HOUR if hours else 0
        hours += [arrival_h, arrival_h + stop_h]
    report_hours = np.arange(round(hours[-1] * REPORTS_PER_HOUR) + 1) / REPORTS_PER_HOUR
    lon = np.interp(report_hours, hours, np.repeat([lon for lon, _ in stops], 2))
    return make_positions(np.round(report_hours * HOUR_S), origin_lon + lon)


def make_history(positions, **details):
    """Each of `details` is a scalar, or has a value for each position."""
    reports = positions.select(["vessel_id", "time"]).to_pandas().assign(**details)
    keys = ["vessel_id", reports["time"].dt.date.rename("day"), *details]
    spans = reports.groupby(keys, dropna=False)["time"].agg(start_time="min", end_time="max").reset_index()
    return build_table(VESSEL_HISTORY, {name: pa.array(spans[name]) for name in spans})


def find_call_inputs(positions, ports, **details):
    fragments, _ = cut_fragments(positions)
    return find_visits_and_legs(fragments, PortIndex(ports), SETTINGS) | {"history": make_history(positions, **details)}


def find_calls(positions, ports=None, **details):
    ports = ports or make_ports()
    return find_port_calls(**find_call_inputs(positions, ports, **{"type": "cargo"} | details), ports=ports).to_pandas()


def build_approximate_seconds(*hours):
    return pytest.approx([HOUR_S * value for value in hours], abs=0.15 * HOUR_S)


@pytest.mark.parametrize("origin_lon", [0, 179.98])
def test_two_berths_are_one_call_and_a_lock_is_none(origin_lon):
    stops = (SEA, 0), (WEST_QUAY, 5), (WEST_DOCK, 3), (LOCK, 0.5), (ANCHORAGE, 4), (EAST_QUAY, 6), (1, 0)
    calls = find_calls(make_voyage(*stops, origin_lon=origin_lon), make_ports(origin_lon))
    assert calls["harbour_name"].tolist() == ["West", "East"]
    assert calls["previous_harbour_name"].tolist() == [None, "West"]
    assert calls["next_harbour_id"].tolist() == ["east", None]
    assert calls["berth_s"].tolist() == build_approximate_seconds(8, 6)
    assert calls["anchor_s"].tolist() == build_approximate_seconds(0, 4)
    assert (calls["arrival_time"] - START).dt.total_seconds().tolist() == build_approximate_seconds(2.5, 18)
    assert (calls["departure_time"] - START).dt.total_seconds().tolist() == build_approximate_seconds(10.7, 24)
    assert not calls[["is_truncated", "is_wait_truncated"]].any(axis=None)


@pytest.mark.parametrize(
    ("vessel_type", "stop_h", "next_lon", "is_call"),
    [
        ("cargo", 0.5, EAST_QUAY, False),
        ("cargo", 0.5, WEST_DOCK, True),
        ("cargo", 3, EAST_QUAY, True),
        ("passenger", 0.5, EAST_QUAY, True),
        (None, 0.5, EAST_QUAY, False),
        (None, 0.15, EAST_QUAY, True),
    ],
)
def test_a_short_stop_is_a_call_if_the_vessel_turns_back_or_is_a_ferry(vessel_type, stop_h, next_lon, is_call):
    calls = find_calls(make_voyage((WEST_QUAY, 3), (LOCK, stop_h), (next_lon, 3)), type=vessel_type)
    assert ("Locktown" in calls["harbour_name"].tolist()) == is_call


@pytest.mark.parametrize(("next_lon", "call_count"), [(1, 0), (SEA, 1)])
def test_a_lock_is_no_call_where_it_is_the_only_port(next_lon, call_count):
    """As with a `ports.file` of one harbour, which leaves a passing vessel without legs."""
    assert len(find_calls(make_voyage((SEA, 0), (LOCK, 0.5), (next_lon, 0)), make_ports()[2:3])) == call_count


@pytest.mark.parametrize(("lon", "hours", "call_count"), [(-0.015, 0, 1), (-0.1, 0, 2), (-0.1, 20, 2)])
def test_a_return_from_beyond_the_limits_is_a_new_call(lon, hours, call_count):
    calls = find_calls(make_voyage((WEST_QUAY, 3), (lon, hours), (WEST_QUAY, 3)))
    assert calls["harbour_name"].tolist() == ["West"] * call_count
    assert calls["berth_s"].sum() == pytest.approx(6 * HOUR_S, rel=0.05)


def test_a_polygon_gives_its_harbour_its_limits():
    area = shapely.box(-0.01, -0.01, 0.2, 0.01)
    port = replace(make_ports()[0], area=area.wkb, site_radius_m=22_000)
    calls = find_calls(make_voyage((0, 3), (0.19, 3), (SEA, 0), (0.1, 3)), [port])
    assert calls["berth_s"].tolist() == build_approximate_seconds(6.95, 3)


def test_an_anchoring_before_a_long_voyage_is_no_wait():
    stops = (WEST_QUAY, 3), (ANCHORAGE, 5), (4, 0), (ANCHORAGE, 2), (0.5, 0), (ANCHORAGE, 1), (EAST_QUAY, 3)
    assert find_calls(make_voyage(*stops))["anchor_s"].tolist() == build_approximate_seconds(0, 3)


def test_the_ends_of_the_data_truncate_calls_and_waits():
    calls = find_calls(make_voyage((WEST_QUAY, 3), (EAST_QUAY, 3), (WEST_QUAY, 3)))
    assert calls["is_truncated"].tolist() == [True, False, True]
    assert calls["is_arrival_truncated"].tolist() == [True, False, False]
    assert calls["is_departure_truncated"].tolist() == [False, False, True]
    calls = find_calls(make_voyage((ANCHORAGE, 3), (EAST_QUAY, 3), (1, 0)))
    assert calls[["is_truncated", "is_wait_truncated"]].to_numpy().tolist() == [[False, True]]


def test_draughts_are_those_on_arrival_and_soon_after_departure():
    positions = make_voyage((SEA, 0), (WEST_QUAY, 5), (EAST_QUAY, 5), (1.5, 0))
    hours = np.arange(len(positions)) / REPORTS_PER_HOUR
    draught_m = np.select([hours < 1, hours < 8, (hours > 12) & (hours < 13), hours < 19], [9.0, 11.0, 1.0, 7.5], 4.0)
    calls = find_calls(positions, draught_m=draught_m)
    assert calls[["draught_in_m", "draught_out_m"]].to_numpy().tolist() == [[11, 7.5], [7.5, 7.5]]
    assert find_calls(positions)[["draught_in_m", "draught_out_m"]].isna().all(axis=None)


@pytest.mark.parametrize("stops", [[(SEA, 0), (-0.2, 0)], [(0.4, 0), (ANCHORAGE, 3)]])
def test_no_berth_gives_no_call(stops):
    calls = find_calls(make_voyage(*stops))
    assert calls.empty and calls.columns.tolist() == PORT_CALLS.names


@pytest.mark.parametrize("seed", range(2))
def test_a_repair_of_its_windows_equals_a_backfill(seed):
    """Each of several days is added to the others, and removed from all."""
    random = np.random.default_rng(seed)
    lons = random.choice([SEA, WEST_QUAY, WEST_DOCK, LOCK, ANCHORAGE, EAST_QUAY], 80)
    positions = make_voyage(*zip(lons, random.choice([0.5, 0.5, 3, 20], len(lons)), strict=True))
    days = get_array(positions, "time") // DAY_US
    ports = make_ports()

    def load_lake(is_loaded):
        draught_m = 1.0 + np.flatnonzero(is_loaded) // 100
        inputs = find_call_inputs(positions.filter(is_loaded), ports, type="cargo", draught_m=draught_m)
        return inputs, find_port_calls(**inputs, ports=ports)

    full_lake = load_lake(np.ones(len(days), bool))
    read_shares = []
    for day in np.unique(days)[::-7].tolist():
        partial_lake = load_lake(days != day)
        for (_, stored), (inputs, expected) in ((partial_lake, full_lake), (full_lake, partial_lake)):
            bounds = find_bounding_calls(stored, [((day - 1) * DAY_US, (day + 2) * DAY_US)])
            scope = RepairScope.from_windows(build_call_windows(stored["vessel_id"].unique(), bounds))
            visits = inputs["visits"].filter(scope.mask_inputs(inputs["visits"], "arrival_time"))
            legs, history = (scope.filter_inputs(inputs[name]) for name in ("legs", "history"))
            new_calls = scope.filter_rows(find_port_calls(visits, legs, history, ports), "arrival_time").to_pylist()
            old_calls = scope.filter_rows(stored, "arrival_time").to_pylist()
            repaired = [call for call in stored.to_pylist() if call not in old_calls] + new_calls
            assert sorted(repaired, key=lambda call: call["arrival_time"]) == expected.to_pylist()
            read_shares.append(len(visits) / len(inputs["visits"]))
    assert np.mean(read_shares) < 0.5


def test_antwerps_calls_by_large_ships_agree_with_their_status(shared):
    reports = read_large_ships_reports(shared / "data/commercial/antwerp-2026")
    expected_durations_s = measure_moored_periods_s(reports)
    columns = {
        "vessel_id": reports["mmsi"].astype(str).tolist(),
        "time": pa.array(reports["time_utc"]),
        **{name: reports[name].to_numpy() for name in ("lon", "lat")},
        "sog_kn": reports["sog"].to_numpy(),
    }
    positions = build_table(POSITIONS, columns)
    calls = find_calls(positions, complete_ports(find_ports(cut_fragments(positions)[0])))
    calls = calls[calls["harbour_name"] == "Antwerpen"]
    assert len(expected_durations_s) > 150
    assert len(calls) == pytest.approx(len(expected_durations_s), rel=0.05)
    assert calls["berth_s"].median() == pytest.approx(expected_durations_s.median(), rel=0.05)


@pytest.mark.parametrize(
    ("start_us", "end_us", "expected_ranges_us"),
    [(None, None, [(0, 10), (20, 30)]), (25, None, [(25, 30)]), (None, 5, [(0, 5)]), (5, 25, [(5, 10), (20, 25)])],
)
def test_history_is_clipped_to_the_selected_time_range(start_us, end_us, expected_ranges_us):
    history = build_table(VESSEL_HISTORY, {"vessel_id": ["1", "1"], "start_time": [0, 20], "end_time": [10, 30]})
    selection = Selection(start=start_us and to_datetime(start_us), end=end_us and to_datetime(end_us))
    clipped = clip_history(history, selection)
    assert (
        list(zip(get_array(clipped, "start_time"), get_array(clipped, "end_time"), strict=True)) == expected_ranges_us
    )
    assert clip_history(history[:0], selection) == history[:0]
