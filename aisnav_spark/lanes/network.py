"""Traces joined into a directed graph. A junction lies where vessels go from one trace on to another.

Traces that only cross have no junction.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from aisnav_spark.geo import sphere
from aisnav_spark.lanes.links import Station, find_links
from aisnav_spark.lanes.sections import Traffic
from aisnav_spark.lanes.tracing import compute_step_m
from aisnav_spark.routes.curves import resample_line

_MIN_EDGE_STATION_COUNT = 6  # nearer junctions become one
_MAX_SPREAD_RATIO = 2.5  # between two parts of one edge, whose single width must describe it
_MIN_PART_STATION_COUNT = 12


@dataclass(frozen=True, kw_only=True)
class Edge:
    stations: np.ndarray  # `STREAM` records. The first and last lie on the nodes.
    from_node: Station
    to_node: Station


def _select_nodes(station_count: int, junctions: Sequence[int]) -> list[int]:
    """Return the stations of a trace that are nodes: its ends, and the `junctions` that are near no other node."""
    nodes = [0]
    for station in sorted(junctions):
        if min(station - nodes[-1], station_count - 1 - station) >= _MIN_EDGE_STATION_COUNT:
            nodes.append(station)
    return [*nodes, station_count - 1]


def _build_link_stations(start: np.void, via: np.ndarray, end: np.void) -> np.ndarray:
    """Return stations from `start` to `end`, both included. Those between them have the narrower one's spreads."""
    line = np.vstack([start["centre"], via, end["centre"]])
    step_m = compute_step_m(np.sqrt(start["spread_m"] * end["spread_m"]))
    station_count = max(round(sphere.accumulate_distance_m(line)[-1] / step_m), 1) + 1
    stations = np.full(station_count, start if start["spread_m"] < end["spread_m"] else end)
    stations["centre"] = resample_line(line, station_count)
    stations[0] = start
    stations[-1] = end
    return stations


def _merge_chains(edges: Sequence[Edge]) -> Iterator[np.ndarray]:
    """Join the edges at each node that has just one edge in and one out."""
    in_counts = Counter(edge.to_node for edge in edges)
    out_counts = Counter(edge.from_node for edge in edges)
    continuations = {
        edge.from_node: edge for edge in edges if in_counts[edge.from_node] == out_counts[edge.from_node] == 1
    }
    first_edges = [edge for edge in edges if edge.from_node not in continuations]
    while first_edges or continuations:  # only loops have no first edge
        chained_edges = [first_edges.pop() if first_edges else continuations.popitem()[1]]
        while chained_edges[-1].to_node in continuations:
            chained_edges.append(continuations.pop(chained_edges[-1].to_node))
        yield np.concatenate([chained_edges[0].stations, *(edge.stations[1:] for edge in chained_edges[1:])])


def _split_by_width(stations: np.ndarray) -> list[np.ndarray]:
    """Split an edge, recursively, where the mean spreads of the two parts differ most, if by `_MAX_SPREAD_RATIO`."""
    station_count = len(stations)
    splits = np.arange(_MIN_PART_STATION_COUNT, station_count - _MIN_PART_STATION_COUNT)
    if not len(splits):
        return [stations]
    sums = np.cumsum(np.log(stations["spread_m"]))
    log_ratios = np.abs(sums[splits - 1] / splits - (sums[-1] - sums[splits - 1]) / (station_count - splits))
    best = np.argmax(log_ratios**2 * splits * (station_count - splits))  # the least sum of squares
    if log_ratios[best] < np.log(_MAX_SPREAD_RATIO):
        return [stations]
    split = splits[best]
    return [*_split_by_width(stations[: split + 1]), *_split_by_width(stations[split:])]


def build_edges(segments: np.ndarray, traffic: Traffic, traces: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Link the traces, and cut them at the junctions. Edges that meet at a node have the same station there."""
    if not traces:
        return []
    links = find_links(segments, traffic, traces)
    junctions = defaultdict(list)
    for trace, station in (end for link in links for end in (link.source, link.target)):
        junctions[trace].append(station)
    nodes_by_trace = [_select_nodes(len(stations), junctions[trace]) for trace, stations in enumerate(traces)]

    def find_node(trace: int, station: int) -> Station:
        return trace, min(nodes_by_trace[trace], key=lambda node: abs(node - station))

    edges = [
        Edge(stations=traces[trace][start : end + 1], from_node=(trace, start), to_node=(trace, end))
        for trace, nodes in enumerate(nodes_by_trace)
        for start, end in pairwise(nodes)
    ]
    for link in links:
        source = find_node(*link.source)
        target = find_node(*link.target)
        if source != target:
            stations = _build_link_stations(traces[source[0]][source[1]], link.via, traces[target[0]][target[1]])
            edges.append(Edge(stations=stations, from_node=source, to_node=target))
    return [part for stations in _merge_chains(edges) for part in _split_by_width(stations)]
