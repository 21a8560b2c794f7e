from datetime import timedelta

import numpy as np
import pytest

from aisnav_spark.arrivals.forecast import estimate_remaining_s
from harness.kernels import START
from tests.arrivals.builders import HOUR_S, Sea

VLISSINGEN = {"west_lon": 3.3, "west_lat": 51.3, "north_harbour": "Vlissingen"}


def build_even_fork(**sea_options):
    sea = Sea(**sea_options)
    for _ in range(15):
        sea.add_legs(1, "North Quay").add_legs(1, "South Gate")
    return sea


@pytest.mark.parametrize("west_lon", [0, 179.91])
def test_an_even_fork_gives_even_probabilities_and_the_time_that_legs_took(west_lon):
    forecasts = build_even_fork(west_lon=west_lon).predict_arrivals()
    assert {forecast.destination for forecast in forecasts} == {"North Quay", "South Gate"}
    assert sum(forecast.probability for forecast in forecasts) < 1
    for forecast in forecasts:
        assert forecast.probability == pytest.approx(0.47, abs=0.06)
        assert abs(forecast.eta - (START + timedelta(hours=1.5))) <= timedelta(seconds=1)
        assert forecast.eta_low < forecast.eta < forecast.eta_high


def test_a_vessel_past_the_fork_is_bound_for_that_branch():
    (forecast,) = build_even_fork().predict_arrivals(step=[(0.286, -0.086), (0.3, -0.1)])
    assert (forecast.destination, forecast.destination_kind) == ("South Gate", "gate")
    assert forecast.probability > 0.8


@pytest.mark.parametrize("step", [[(0.1, 0), (0.08, 0)], [(0.08, 0.6), (0.1, 0.6)], [(50, 0), (50.02, 0)]])
def test_a_vessel_opposed_to_all_legs_or_far_from_them_has_no_forecast(step):
    assert Sea().add_legs(10, "South Gate").predict_arrivals(step=step) == []


def test_fewer_legs_give_a_lower_probability_and_a_wider_interval():
    (single,), (many,) = (Sea().add_legs(count, "South Gate").predict_arrivals() for count in (1, 40))
    assert single.probability < 0.8 < many.probability < 1
    assert single.eta_high - single.eta_low > 3 * (many.eta_high - many.eta_low)


def test_a_text_means_where_the_vessels_that_broadcast_it_went():
    sea = Sea().add_legs(10, "North Quay", text="QZ 12").add_legs(20, "South Gate", text="XQ 7")
    assert sea.predict_arrivals()[0].destination == "South Gate"
    assert sea.predict_arrivals(broadcast_text="xq7 > qz-12")[0].destination == "North Quay"


@pytest.mark.parametrize("text", ["NLVLI", "NL VLI", "Vlissingen", "GBHUL>NLVLI", "VLISSINGEN SLOEHAVEN"])
def test_any_spelling_of_a_harbour_outweighs_a_busier_gate(text):
    sea = Sea(**VLISSINGEN).add_legs(5, "North Quay", text="NLVLI").add_legs(25, "South Gate", text="BEANR")
    likeliest = sea.predict_arrivals(broadcast_text=text)[0]
    assert likeliest.destination == "North Quay"
    assert likeliest.probability > 0.7


def test_a_distant_port_that_no_leg_broadcast_favours_the_gate_towards_it():
    likeliest = build_even_fork(**VLISSINGEN).predict_arrivals(broadcast_text="FRLEH")[0]
    assert likeliest.destination == "South Gate"
    assert likeliest.probability > 0.7


def test_a_vessel_goes_where_its_type_and_size_went():
    sea = Sea().add_legs(10, "North Quay", vessel_type="tanker", length_m=250)
    sea.add_legs(30, "South Gate", vessel_type="cargo", length_m=85)
    assert sea.predict_arrivals(vessel_type="tanker", length_m=230)[0].destination == "North Quay"


def test_a_ferry_continues_its_round():
    north, south = ([("West", name), (name, "West")] for name in ("North Quay", "South Gate"))
    sea = build_even_fork()
    assert sea.predict_arrivals(earlier_legs=(north + south) * 20)[0].destination == "North Quay"
    assert sea.predict_arrivals(earlier_legs=(south + north) * 20)[0].destination == "South Gate"


def test_a_harbour_is_one_row_unless_one_berth_has_half_of_its_probability():
    sea = Sea().add_legs(20, "North Quay").add_legs(10, "North Dock")
    quay, dock = sea.predict_arrivals()
    assert (quay.destination, dock.destination) == ("North Quay", "North Dock")
    assert quay.probability + dock.probability == pytest.approx(quay.harbour_probability, abs=1e-3)

    (harbour,) = sea.add_legs(15, "North Pier").add_legs(5, "North Dock").predict_arrivals()
    assert (harbour.destination, harbour.destination_kind) == ("Northport", "harbour")
    assert harbour.destination_id == "North Quay"
    assert harbour.probability == harbour.harbour_probability > 0.8


def test_the_interval_holds_80_percent_of_new_times():
    times_s = np.random.default_rng(1).lognormal(np.log(HOUR_S), 0.5, (500, 31))
    bounds_s = np.array([estimate_remaining_s(row[1:], np.ones(30)) for row in times_s])
    is_inside = (bounds_s[:, 0] <= times_s[:, 0]) & (times_s[:, 0] <= bounds_s[:, 2])
    assert is_inside.mean() == pytest.approx(0.8, abs=0.05)
