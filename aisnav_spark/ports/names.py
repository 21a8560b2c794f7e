"""Ports' names, from the destinations that vessels report and from the gazetteer."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from string import capwords

import numpy as np

from aisnav_spark.geo import gazetteer, sphere
from aisnav_spark.ports.destinations import Destination, DestinationCount, count_votes, find_reported_details
from aisnav_spark.ports.harbours import assign_harbours
from aisnav_spark.ports.locality import describe_position, find_locality
from aisnav_spark.ports.port import Port

_MAX_QUALIFIER_DISTANCE_M = 10_000  # to the town that tells a reported name from the same one elsewhere
_MAX_HARBOUR_DISTANCE_M = 50_000  # from a port to the seaport that its harbour is named after
_MAX_SEAPORT_COUNT = 40


def complete_ports(
    ports: Sequence[Port], destination_counts: Iterable[DestinationCount] = (), previous_ports: Sequence[Port] = ()
) -> list[Port]:
    """Give ports, which have IDs, their harbours and names. No ID or shape changes, so their visits stay valid.

    Args:
        ports: A `name` or `harbour_name` that one has already is kept.
        destination_counts: What the vessels that arrived at them reported.
        previous_ports: Those of the last fit, whose harbours' IDs are kept.
    """
    votes = count_votes(ports, destination_counts)
    return _name_ports(assign_harbours(ports, votes, previous_ports), votes)


def describe_location(xyz: np.ndarray, ports: Sequence[Port], within_m: float) -> str:
    """Return the nearest port's name if `xyz` is within `within_m` of its edge, or else a gazetteer description."""
    nearest = min(ports, key=lambda port: float(sphere.compute_norm(port.centre - xyz)), default=None)
    if nearest and sphere.compute_norm(nearest.centre - xyz) <= within_m + nearest.radius_m:
        return nearest.name
    return describe_position(xyz, "gate")


def add_names(ports: Sequence[Port], names: Mapping[int, str]) -> list[Port]:
    """Give the ports at the indexes of `names` those names. A repeated one gets a number, from north to south."""
    used_names = {port.name for index, port in enumerate(ports) if index not in names}
    named_ports = list(ports)
    for index in sorted(names, key=lambda index: ports[index].centre[::-1].tolist(), reverse=True):
        variants = (f"{names[index]} ({number})" if number > 1 else names[index] for number in count(1))
        name = next(variant for variant in variants if variant not in used_names)
        used_names.add(name)
        named_ports[index] = replace(ports[index], name=name)
    return named_ports


def _name_ports(ports: Sequence[Port], votes: Mapping[str, Counter[Destination]]) -> list[Port]:
    reported_names = _find_reported_names(ports, votes)
    names = {}
    for index, port in enumerate(ports):
        if port.name:
            continue
        if port.kind == "berth":
            names[index] = reported_names.get(port.port_id) or _find_gazetteer_name(port)
        else:
            names[index] = f"{_find_gazetteer_name(port)} {port.kind}"
    return add_names(ports, names)


def _find_seaport_name(port: Port) -> str | None:
    """Return the qualified name of the listed seaport that is the harbour of `port`."""
    seaports = gazetteer.find_seaports(port.centre, _MAX_HARBOUR_DISTANCE_M, _MAX_SEAPORT_COUNT)
    return next((seaport.qualified_name for seaport in seaports if seaport.name == port.harbour_name), None)


def _find_gazetteer_name(port: Port) -> str:
    """A port with no location nearby is named after its harbour, in preference to a bearing."""
    seaport_name = None if find_locality(port.centre) else _find_seaport_name(port)
    return seaport_name or describe_position(port.centre, port.kind)


def _find_reported_names(ports: Sequence[Port], votes: Mapping[str, Counter[Destination]]) -> dict[str, str]:
    """Return names such as `Deurganckdok, Antwerpen`, by the IDs of the berths whose vessels agree on one."""
    berths_by_harbour = defaultdict(list)
    for port in ports:
        if port.kind == "berth":
            berths_by_harbour[port.harbour_id].append(port)
    names = {}
    for berths in berths_by_harbour.values():
        for berth, detail in zip(berths, find_reported_details(berths, votes), strict=True):
            if detail:
                locality = find_locality(berth.centre, _MAX_QUALIFIER_DISTANCE_M)
                qualifier = _find_seaport_name(berth) or (locality and locality.location.qualified_name)
                names[berth.port_id] = f"{capwords(detail)}, {qualifier}" if qualifier else capwords(detail)
    return names
