import pyarrow as pa

from aisnav_spark.lanes.identity import assign_ids
from tests.lanes.builders import build_lanes, make_lane


def fit_lanes(lines_by_name, previous_lanes=None):
    """Lanes that share an end point share a node. Return the table, and each lane's three IDs by its name."""
    rows = [
        make_lane(None, line, name=name, from_node_id=str(line[0]), to_node_id=str(line[-1]))
        for name, line in lines_by_name.items()
    ]
    lanes = assign_ids(build_lanes(*rows), previous_lanes or build_lanes())
    return lanes, {row["name"]: (row["lane_id"], row["from_node_id"], row["to_node_id"]) for row in lanes.to_pylist()}


FORK = {
    "trunk": [(0, 0), (10_000, 0)],
    "branch": [(10_000, 0), (20_000, 5000)],
    "back": [(10_000, 10), (0, 10)],
}


def test_first_ids_are_distinct_and_independent_of_order():
    _, ids = fit_lanes(FORK)
    assert ids == fit_lanes(dict(reversed(FORK.items())))[1]
    assert ids["trunk"][2] == ids["branch"][1]
    assert len({value for values in ids.values() for value in values}) == 3 + 5


def test_shifted_lanes_and_nodes_keep_their_ids_and_directions():
    lanes, ids = fit_lanes(FORK)
    shifted = {
        "back": [(10_000, 0), (0, 0)],
        "trunk": [(0, 10), (10_300, 30)],
        "branch": [(10_300, 30), (20_000, 5000)],
    }
    assert fit_lanes(shifted, lanes)[1] == ids


def test_longer_part_of_a_divided_lane_keeps_its_id():
    lanes, ids = fit_lanes({"whole": [(0, 0), (10_000, 0)]})
    _, new_ids = fit_lanes({"short": [(0, 0), (3000, 0)], "long": [(3000, 0), (10_000, 0)]}, lanes)
    lane_id, from_node_id, to_node_id = ids["whole"]
    new_node_id = new_ids["short"][2]
    assert new_ids["long"] == (lane_id, new_node_id, to_node_id)
    assert new_ids["short"][1] == from_node_id
    assert {new_ids["short"][0], new_node_id}.isdisjoint(ids["whole"])


def test_lane_outside_the_previous_fence_gets_new_ids():
    lanes, ids = fit_lanes({"lane": [(0, 0), (10_000, 0)]})
    new_lanes, new_ids = fit_lanes({"lane": [(0, 500), (10_000, 500)]}, lanes)
    assert set(new_ids["lane"]).isdisjoint(ids["lane"])
    assert new_lanes["from_node_id"].type == pa.string()
