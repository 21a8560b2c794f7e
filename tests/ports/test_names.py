"""Names of ports at known positions."""

from dataclasses import replace

import pytest

from aisnav_spark.geo import sphere
from aisnav_spark.ports.destinations import DestinationCount
from aisnav_spark.ports.names import complete_ports, describe_location
from tests.ports.builders import make_port

DEURGANCK_DOCK = (4.26, 51.29)


@pytest.mark.parametrize(
    ("lon", "lat", "kind", "expected_name"),
    [
        pytest.param(-74.0179, 40.7147, "berth", "Battery Park City", id="a district, not the city"),
        pytest.param(-74.0319, 40.7139, "berth", "Jersey City", id="the opposite bank"),
        pytest.param(-74.0039, 40.7609, "berth", "Hell's Kitchen", id="Midtown's ferry terminal"),
        pytest.param(-118.445, 33.975, "berth", "Marina del Rey", id="not in the World Port Index"),
        pytest.param(-70.25, 43.656, "berth", "Portland, Maine", id="a larger town has the name"),
        pytest.param(*DEURGANCK_DOCK, "berth", "Antwerpen", id="no town nearby"),
        pytest.param(-70.9, 42.38, "anchorage", "Boston anchorage", id="an anchorage"),
        pytest.param(2.7, 51.4, "gate", "Oostende 24 km NW gate", id="offshore"),
        pytest.param(-30, 40, "berth", "40.00°N 30.00°W", id="mid-ocean"),
    ],
)
def test_name_comes_from_the_gazetteer(lon, lat, kind, expected_name):
    (port,) = complete_ports([make_port(lon, lat, kind=kind)])
    assert port.name == expected_name


@pytest.mark.parametrize(
    ("vessel_counts", "expected_name"),
    [
        pytest.param({"BEANR": 90, "ANTWERPEN DEURGANCKD": 2, "DEURGANCKDOK": 3}, "Deurganckdok, Antwerpen", id="dock"),
        pytest.param({"NLRTM>BE ANR K1742": 4}, "K1742, Antwerpen", id="codes"),
        pytest.param({"DEURGANCKDOK": 2}, "Antwerpen", id="too few vessels"),
        pytest.param({"ROTTERDAM BOTLEK": 9}, "Antwerpen", id="the next port"),
        pytest.param({"HARBOUR TOWAGE": 9, "FOR ORDERS": 9, "": 9, "???": 9}, "Antwerpen", id="no place"),
    ],
)
def test_name_comes_from_destinations(vessel_counts, expected_name):
    counts = [DestinationCount("berth", *vessel_count) for vessel_count in vessel_counts.items()]
    (port,) = complete_ports([make_port(*DEURGANCK_DOCK, "berth")], counts)
    assert port.name == expected_name


@pytest.mark.parametrize(
    ("lon", "lat", "destination", "expected_name"),
    [
        (-71.39, 41.8, "PROVIDENCE,RI", None),
        (-71.39, 41.8, "PROVIDENCE RI USA", None),
        (-71.39, 41.8, "PROVIDENCE RHODE ISL", None),
        (-71.04, 42.35, "BOSTON MASS", None),
        (-66.1, 18.44, "SAN JUAN P.R.", None),
        (-66.1, 18.44, "SAN JUAN PUERTO RICO", None),
        (-66.1, 18.44, "PUERTO RICO", None),
        (*DEURGANCK_DOCK, "ANTWERPEN BELGIUM", None),
        (-66.1, 18.44, "SAN JUAN PIER A", "Pier A, San Juan"),
        (*DEURGANCK_DOCK, "ANTWERPEN B3", "B3, Antwerpen"),
    ],
)
def test_a_state_or_country_in_a_destination_is_no_dock(lon, lat, destination, expected_name):
    """An `expected_name` of None is the name without any destination."""
    ports = [make_port(lon, lat, "berth")]
    (port,) = complete_ports(ports, [DestinationCount("berth", destination, 9)])
    assert port.name == (expected_name or complete_ports(ports)[0].name)


def test_names_are_distinct_in_any_order_and_beside_a_namesake():
    maine = [make_port(-70.25, 43.656, "a"), make_port(-70.253, 43.654, "b")]
    oregon = [make_port(-122.67, 45.52, "c")]
    names = {port.port_id: port.name for port in complete_ports(maine)}
    names_beside_oregon = {port.port_id: port.name for port in complete_ports(oregon + maine[::-1])}
    assert names == {"a": "Portland, Maine", "b": "Portland, Maine (2)"}
    assert names_beside_oregon == names | {"c": "Portland"}


def test_given_name_is_kept_and_not_repeated():
    ports = complete_ports([make_port(*DEURGANCK_DOCK), replace(make_port(4.27, 51.29), name="Antwerpen")])
    assert [port.name for port in ports] == ["Antwerpen (2)", "Antwerpen"]


def test_location_is_described_by_a_port_or_else_by_a_town():
    ports = [replace(make_port(3.55, 51.4), name="Ferry")]
    assert describe_location(sphere.to_xyz(3.55, 51.405), ports, 500) == "Ferry"
    assert describe_location(sphere.to_xyz(3.575, 51.435), ports, 500) == "Vlissingen"
