"""Harbours of terminals at known positions."""

from dataclasses import replace

import pytest

from aisnav_spark.ports.destinations import DestinationCount
from aisnav_spark.ports.names import complete_ports
from tests.ports.builders import make_port

TERMINALS = {
    ("Antwerpen", "BEANR"): [(4.26, 51.29), (4.27, 51.345), (4.40, 51.24), (4.21, 51.265)],
    ("Zeebrugge", "BEZEE"): [(3.18, 51.35), (3.22, 51.315)],
    ("Vlissingen", "NLVLI"): [(3.595, 51.445), (3.70, 51.46)],
    ("Breskens", "NLBRS"): [(3.565, 51.397)],
    ("Terneuzen", "NLTNZ"): [(3.77, 51.345), (3.83, 51.315)],
    ("Boston", "USBOS"): [(-71.02, 42.342), (-71.06, 42.388), (-71.01, 42.396)],
    ("Portland", "USPWM"): [(-70.25, 43.656), (-70.285, 43.637)],
    ("Providence", "USPVD"): [(-71.39, 41.795), (-71.385, 41.80)],
    ("New York City", "USNYC"): [(-74.006, 40.703), (-74.027, 40.646), (-74.004, 40.761)],
    ("Los Angeles", "USLAX"): [(-118.27, 33.75)],
    ("Long Beach", "USLGB"): [(-118.195, 33.745)],
}
MAASVLAKTE = (4.05, 51.96)


def make_berths(positions):
    return [make_port(lon, lat, f"{lon},{lat}") for lon, lat in positions]


@pytest.mark.parametrize("harbour", TERMINALS, ids=[name for name, _ in TERMINALS])
def test_terminals_are_one_harbour_alone_and_among_others(harbour):
    alone = complete_ports(make_berths(TERMINALS[harbour]))
    among_others = complete_ports(make_berths(position for positions in TERMINALS.values() for position in positions))
    (harbour_id,) = {port.harbour_id for port in alone}
    assert {(port.harbour_name, port.locode) for port in alone} == {harbour}
    assert [port.port_id for port in among_others if port.harbour_id == harbour_id] == [port.port_id for port in alone]


def test_anchorage_joins_a_harbour_nearby_and_a_gate_joins_none():
    ports = [
        make_port(-71.02, 42.342),
        make_port(-70.9, 42.38, kind="anchorage"),
        make_port(-68, 40, kind="anchorage"),
        make_port(-71.0, 42.34, kind="gate"),
    ]
    berth, *others = complete_ports(ports)
    assert [port.harbour_id for port in others] == [berth.harbour_id, None, None]


@pytest.mark.parametrize(
    ("vessel_counts", "expected_name"),
    [({}, "Europoort"), ({"NL RTM": 3, "ROTTERDAM": 3, "BEANR": 4}, "Rotterdam"), ({"BEANR": 9}, "Europoort")],
)
def test_destinations_join_a_harbour_to_a_larger_one_nearby(vessel_counts, expected_name):
    counts = [DestinationCount("berth", *vessel_count) for vessel_count in vessel_counts.items()]
    (port,) = complete_ports([make_port(*MAASVLAKTE, "berth")], counts)
    assert port.harbour_name == expected_name


def test_harbour_keeps_its_id_when_a_refit_moves_its_centre():
    previous_ports = complete_ports(make_berths([(-30, 40)]))
    ports = complete_ports(make_berths([(-30, 40), (-30.02, 40), (-30.03, 40), (-31, 40)]), (), previous_ports)
    assert [port.harbour_id == previous_ports[0].harbour_id for port in ports] == [True, True, True, False]


def test_given_harbour_is_the_one_of_that_name_nearby():
    antwerp, walsoorden, portland = make_berths([(4.26, 51.29), (4.0, 51.4), (-70.25, 43.656)])
    ports = complete_ports([antwerp, *(replace(port, harbour_name="Antwerpen") for port in (walsoorden, portland))])
    assert [port.harbour_id == ports[0].harbour_id for port in ports] == [True, True, False]
    assert [port.locode for port in ports] == ["BEANR", "BEANR", None]
