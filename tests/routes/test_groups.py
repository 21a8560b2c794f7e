from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from aisnav_spark.config import Routes
from aisnav_spark.geo import sphere
from aisnav_spark.routes.endpoints import Endpoints, RouteIndex, get_harbour_ids
from aisnav_spark.routes.fitting import score_leg_table
from aisnav_spark.routes.groups import fit_group_routes, select_fit_sample
from aisnav_spark.routes.legs import UNSCORED_LEG_SCHEMA
from aisnav_spark.routes.route import decode_line
from tests.ports.builders import make_port
from tests.routes.test_deviations import make_path

BERTH_POSITIONS_M = {"north": (43_000, 3000), "east": (44_000, 0), "south": (42_000, -3000)}
HARBOUR_IDS = dict.fromkeys(BERTH_POSITIONS_M, "harbour")


def make_arrivals(**leg_counts):
    """Legs from a gate, along a channel of 40 km, to the berths that `leg_counts` names."""
    generator = np.random.default_rng(0)
    rows = [
        {
            "origin_id": "gate",
            "destination_id": berth_id,
            "curve": make_path((0, 0), (20_000, offset_m), (40_000, 0), BERTH_POSITIONS_M[berth_id]).tobytes(),
            "has_unlisted_call": False,
        }
        for berth_id, leg_count in leg_counts.items()
        for offset_m in generator.normal(0, 60, leg_count)
    ]
    return pa.Table.from_pylist(rows, UNSCORED_LEG_SCHEMA)


def fit_rows(legs, method="along"):
    settings = Routes(method=method)
    sample, groups = select_fit_sample(legs.to_pandas(), HARBOUR_IDS, settings)
    rows = [
        row
        for index, group in sample.groupby("group_index")
        for row in fit_group_routes(group, groups[index], settings)
    ]
    return [row | {"route_id": str(index)} for index, row in enumerate(rows)]


def test_berths_with_too_few_legs_share_a_route_that_ends_at_the_busiest():
    legs = make_arrivals(north=7, east=4, south=4)
    (row,) = fit_rows(legs)
    scored_legs = score_leg_table(legs, RouteIndex([row], HARBOUR_IDS))
    north_xyz = make_path((0, 0), BERTH_POSITIONS_M["north"])["xyz"][-1]
    assert (row["origin_id"], row["origin_harbour_id"]) == ("gate", None)
    assert (row["destination_id"], row["destination_harbour_id"]) == ("north", "harbour")
    assert sphere.compute_norm(decode_line(row["centreline"])[-1] - north_xyz) < 1
    assert scored_legs["route_id"].to_pylist() == ["0"] * 15
    assert not any(scored_legs["is_outlier"].to_pylist())


def test_a_berth_with_enough_legs_keeps_its_own_route():
    legs = make_arrivals(north=12, east=6, south=5)
    rows = fit_rows(legs)
    harbour_by_route = {row["route_id"]: row["destination_harbour_id"] for row in rows}
    scored_legs = score_leg_table(legs, RouteIndex(rows, HARBOUR_IDS)).to_pylist()
    assert {leg["destination_id"]: harbour_by_route[leg["route_id"]] for leg in scored_legs} == {
        "north": None,
        "east": "harbour",
        "south": "harbour",
    }


@pytest.mark.parametrize(("leg_counts", "method"), [({}, "along"), ({"north": 7, "east": 7}, "anchored")])
def test_no_legs_or_the_papers_method_give_no_harbour_route(leg_counts, method):
    assert fit_rows(make_arrivals(**leg_counts), method) == []


def test_legs_within_one_harbour_are_not_pooled():
    assert not Endpoints.from_pair(("north", "south"), HARBOUR_IDS).joins_harbours


def test_an_anchorage_is_not_pooled_with_its_harbour():
    ports = [replace(make_port(5, 0, kind, kind), harbour_id="harbour") for kind in ("berth", "anchorage")]
    assert get_harbour_ids(ports) == {"berth": "harbour"}
