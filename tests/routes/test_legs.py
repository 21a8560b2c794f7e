import numpy as np
import pyarrow as pa
import pytest
import shapely

from harness.kernels import cut_fragments, find_legs, find_visits, make_positions
from tests.ports.builders import make_crossing, make_port

BERTHS = [make_port(5, 0.5, "W"), make_port(5.3, 0.5, "E")]


def test_the_geometry_is_split_at_a_gap():
    (leg,) = find_legs(make_crossing(reported_minutes=np.r_[:45, 105:141]), BERTHS)
    assert len(shapely.from_wkb(leg["geometry"]).geoms) == 2


def test_a_wait_at_anchor_is_a_visit_but_does_not_end_the_leg():
    fragments = make_crossing(midway_halt_minutes=60)
    ports = [*BERTHS, make_port(5.15, 0.5, "A", kind="anchorage")]
    (leg,) = find_legs(fragments, ports)
    assert [visit["port_id"] for visit in find_visits(fragments, ports)] == ["W", "A", "E"]
    assert (leg["origin_id"], leg["destination_id"]) == ("W", "E")
    assert leg["wait_s"] == pytest.approx(3600, abs=120)


def test_vessels_in_one_batch_have_the_visits_and_legs_that_each_has_alone():
    """The first vessel's track ends where and when the second one's starts."""
    lon = np.concatenate([[5.0] * 20, np.linspace(5, 5.3, 101), [5.3] * 20])
    seconds = 60 * np.arange(len(lon))
    outbound, _ = cut_fragments(make_positions(seconds, lon, 0.5, vessel="219000001"))
    inbound, _ = cut_fragments(make_positions(seconds + seconds[-1], lon[::-1], 0.5, vessel="219000002"))
    both = pa.concat_tables([outbound, inbound])
    for find_rows, expected_count in ((find_visits, 4), (find_legs, 2)):
        rows = find_rows(both, BERTHS)
        assert len(rows) == expected_count
        assert rows == find_rows(outbound, BERTHS) + find_rows(inbound, BERTHS)


def test_a_long_leg_is_sampled_evenly_and_keeps_its_ends_and_length():
    lon = np.concatenate([[5.0] * 200, np.linspace(5, 5.3, 1001), [5.3] * 200])
    fragments, _ = cut_fragments(make_positions(6 * np.arange(len(lon)), lon, 0.5))
    (leg,) = find_legs(fragments, BERTHS)
    sampled_lon, _ = shapely.get_coordinates(shapely.from_wkb(leg["geometry"])).T
    assert len(sampled_lon) == 255
    assert sampled_lon == pytest.approx(np.linspace(5, 5.3, 255), abs=0.003)
    assert leg["distance_m"] == pytest.approx(33_357, rel=0.02)


def test_no_fragments_or_no_ports_give_no_legs():
    assert find_legs(make_crossing()[:0], BERTHS) == []
    assert find_legs(make_crossing(), []) == []


def make_track(*stages):
    """The fragments of a vessel that starts at 5°E, from stages of (minutes, longitude at the end)."""
    minutes, lon = np.transpose([(0, 5), *stages])
    all_minutes = np.arange(minutes.sum() + 1)
    fragments, _ = cut_fragments(make_positions(60 * all_minutes, np.interp(all_minutes, minutes.cumsum(), lon), 0.5))
    return fragments


@pytest.mark.parametrize(("minutes", "expected_count"), [(7, 0), (3, 1)])
def test_a_slow_shift_is_no_leg_but_a_crossing_as_short_is(minutes, expected_count):
    fragments = make_track((60, 5), (minutes, 5.006), (60, 5.006))
    ports = [make_port(5, 0.5, "A"), make_port(5.006, 0.5, "B")]
    assert len(find_visits(fragments, ports)) == 2
    assert len(find_legs(fragments, ports)) == expected_count


@pytest.mark.parametrize(
    ("wait_lon", "wait_minutes", "is_call"), [(5.6, 120, True), (5.6, 10, False), (5.15, 120, False)]
)
def test_a_long_wait_out_of_the_way_is_a_call(wait_lon, wait_minutes, is_call):
    fragments = make_track((30, 5), (100, wait_lon), (wait_minutes, wait_lon), (100, 5.3), (30, 5.3))
    (leg,) = find_legs(fragments, BERTHS)
    assert leg["has_unlisted_call"] == is_call


def test_the_geometry_has_a_fix_between_two_gaps():
    (leg,) = find_legs(make_crossing(reported_minutes=np.r_[:45, 70, 105:141]), BERTHS)
    geometry = shapely.from_wkb(leg["geometry"])
    _, isolated_part, _ = geometry.geoms
    assert geometry.is_valid
    assert isolated_part.coords[0] == pytest.approx((5.15, 0.5))
    assert isolated_part.length < 0.001
