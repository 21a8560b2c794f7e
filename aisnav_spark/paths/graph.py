"""The rows of `path_edges` as a weighted graph, for some vessel types."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.runs import mark_run_starts
from aisnav_spark.geo import sphere
from aisnav_spark.paths import water
from aisnav_spark.paths.cells import DIRECTION_BITS, DIRECTION_COUNT, SECTOR_DEG
from aisnav_spark.paths.water_source import to_pixels

# Costs are per metre, and 1 in the densest traffic. With a lower one in open water, paths cut over the shoals that
# ships go round.
OPEN_WATER_COST = 4.0
LAND_COST = 3 * OPEN_WATER_COST  # of a move over land that no track made in that direction
_UNOBSERVED_LAND_COST = OPEN_WATER_COST  # added where tracks are only interpolated, since they may cut a corner
_MIN_FREE_SPEED_KN = 8  # the logarithm of the shortfall is added, so a river is preferred to the locks beside it
_OTHER_TYPE_WEIGHT = 0.05  # of a passage by a type that was not asked for


class Graph(NamedTuple):
    """A node's edges are `edge_bounds[node] : edge_bounds[node + 1]`."""

    # One entry for each node.
    keys: np.ndarray  # ascending
    points: np.ndarray  # the mean position of its traffic, in pixels
    vectors: np.ndarray  # the same as a unit vector
    courses_rad: np.ndarray
    weights: np.ndarray  # the weighted number of passages
    edge_bounds: np.ndarray
    # One entry for each edge.
    edge_targets: np.ndarray
    edge_costs: np.ndarray


class NodeSpeeds(NamedTuple):
    """One entry for each node."""

    weight: np.ndarray  # the weighted number of passages
    log_speed: np.ndarray  # the mean, of knots
    log_speed_variance: np.ndarray


def build_graph(edges: pa.Table, vessel_types: Collection[str | None]) -> tuple[Graph, NodeSpeeds]:
    """Weight the passages of `vessel_types` fully, and the others by `_OTHER_TYPE_WEIGHT`.

    The rows of each node in `edges` are consecutive, and sorted by `next_node`.
    """
    order = np.argsort(get_array(edges, "node"), kind="stable")  # merges the files' sorted runs

    def get_column(name: str) -> np.ndarray:
        return get_array(edges, name)[order]

    row_keys = get_column("node")
    next_keys = get_column("next_node")
    is_node_start = mark_run_starts(row_keys)
    row_nodes = np.cumsum(is_node_start) - 1
    keys = row_keys[is_node_start]
    is_selected = pc.is_in(edges["type"], pa.array(vessel_types, pa.string())).to_numpy()[order]
    weights = get_column("passage_count") * np.where(is_selected, 1, _OTHER_TYPE_WEIGHT)
    node_weights = np.bincount(row_nodes, weights)

    def average_by_node(values: np.ndarray) -> np.ndarray:
        return np.bincount(row_nodes, weights * values) / node_weights

    lon = average_by_node(get_column("lon"))  # no cell spans 180°
    lat = average_by_node(get_column("lat"))
    points = to_pixels(lon, lat)
    sector_deg = SECTOR_DEG * (keys % DIRECTION_COUNT)
    node_course_deg = sector_deg + average_by_node((get_column("course_deg") - sector_deg[row_nodes] + 180) % 360 - 180)
    log_speeds = np.log(get_column("speed_kn"))
    log_speed = average_by_node(log_speeds)
    log_speed_variance = average_by_node(log_speeds**2 + get_column("log_speed_std") ** 2) - log_speed**2

    is_edge_start = mark_run_starts(row_keys, next_keys)
    sources = row_nodes[is_edge_start]
    targets = np.searchsorted(keys, next_keys[is_edge_start])
    edge_weights = np.bincount(np.cumsum(is_edge_start) - 1, weights)
    # The edge's own count alone is noisy, since a lane's passages are spread over many edges.
    passages = np.sqrt(edge_weights * np.minimum(node_weights[sources], node_weights[targets]))
    costs = 1 + (OPEN_WATER_COST - 1) / np.sqrt(1 + passages)
    costs += np.maximum(np.log(_MIN_FREE_SPEED_KN) - log_speed, 0)[targets]

    is_on_land = ~water.mask_water(water.load_quadtree(), points)
    node_cells = np.cumsum(mark_run_starts(keys >> DIRECTION_BITS)) - 1
    cell_fix_counts = np.bincount(node_cells[row_nodes], get_column("fix_count"))
    costs += (is_on_land * _UNOBSERVED_LAND_COST / (1 + cell_fix_counts[node_cells]))[targets]

    # A canal is passable both ways, though its traffic in the data may be one-way.
    is_reversed = is_on_land[sources] | is_on_land[targets]
    all_sources = np.concatenate([sources, targets[is_reversed]])
    edge_order = np.argsort(all_sources, kind="stable")
    xyz = sphere.to_xyz(lon, lat)
    lengths_m = sphere.compute_norm(xyz[sources] - xyz[targets])
    graph = Graph(
        keys=keys,
        points=points,
        vectors=xyz / sphere.EARTH_RADIUS_M,
        courses_rad=np.radians(node_course_deg),
        weights=node_weights,
        edge_bounds=np.cumulative_sum(np.bincount(all_sources, minlength=len(keys)), include_initial=True),
        edge_targets=np.concatenate([targets, sources[is_reversed]])[edge_order],
        edge_costs=np.concatenate([costs * lengths_m, LAND_COST * lengths_m[is_reversed]])[edge_order],
    )
    return graph, NodeSpeeds(weight=node_weights, log_speed=log_speed, log_speed_variance=log_speed_variance)
