"""The grouping of berths and anchorages into harbours."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from aisnav_spark.core.ids import hash_content, inherit_ids
from aisnav_spark.geo import coastline, gazetteer, sphere
from aisnav_spark.geo.clusters import cluster_within_diameter, find_central_point, group_indexes
from aisnav_spark.geo.gazetteer import Location
from aisnav_spark.ports.destinations import MIN_AGREEING_VESSEL_COUNT, Destination
from aisnav_spark.ports.locality import describe_position, find_locality
from aisnav_spark.ports.port import Port

# How far a seaport's berths lie from its position in the World Port Index, which is usually the old town's.
_SEAPORT_RADIUS_M = {"Large": 20_000, "Medium": 12_000, "Small": 5000, "Very Small": 3000}
_MAX_SEAPORT_RADIUS_M = max(_SEAPORT_RADIUS_M.values())
_UNLISTED_RADIUS_M = min(_SEAPORT_RADIUS_M.values())
_MAX_SEAPORT_COUNT = 40  # candidates for one port; New York Harbor has about 30
_WATER_WEIGHT = 3  # a harbour extends along its shore, and seldom across an estuary
_MAX_BERTH_GAP_M = 2500  # berths this close are one waterfront
_MAX_UNLISTED_DIAMETER_M = 6000
_MAX_DISTRICT_RADII = 0.25  # of a seaport, within which a lesser entry is a part of it
_MAX_ANCHORAGE_DISTANCE_M = 40_000  # from its harbour: two hours for a bulk carrier
_MAX_NAMESAKE_DISTANCE_M = 50_000  # `ports.file` may name two distant harbours alike


def _get_radius_m(location: Location) -> float:
    return _SEAPORT_RADIUS_M[location.harbour_size] if location.harbour_size else _UNLISTED_RADIUS_M


@dataclass(frozen=True, kw_only=True)
class Harbour:
    name: str
    locode: str | None
    lon: float
    lat: float
    radius_m: float = _UNLISTED_RADIUS_M

    @classmethod
    def from_seaport(cls, seaport: Location) -> Harbour:
        """Return the harbour of `seaport`, or of a greater seaport that it is a district of, as Brooklyn is."""
        candidates = [
            other
            for other in gazetteer.find_seaports(seaport.xyz, _MAX_SEAPORT_RADIUS_M, _MAX_SEAPORT_COUNT)
            if other.region == seaport.region
            and sphere.compute_distance_m(other.xyz, seaport.xyz) <= _MAX_DISTRICT_RADII * _get_radius_m(other)
        ]
        return cls.from_location(max(candidates, key=lambda other: (_get_radius_m(other), other.population)))

    @classmethod
    def from_location(cls, location: Location) -> Harbour:
        radius_m = _get_radius_m(location)
        return cls(name=location.name, locode=location.locode, lon=location.lon, lat=location.lat, radius_m=radius_m)

    @classmethod
    def from_position(cls, xyz: np.ndarray, *, name: str, locode: str | None) -> Harbour:
        lon, lat = sphere.to_lonlat(xyz)
        return cls(name=name, locode=locode, lon=float(lon), lat=float(lat))

    def compute_distance_m(self, xyz: np.ndarray) -> float:
        return float(sphere.compute_distance_m(sphere.to_xyz(np.array(self.lon), np.array(self.lat)), xyz))


type _Membership = dict[int, Harbour]  # by index into the ports


def assign_harbours(
    ports: Sequence[Port], votes: Mapping[str, Counter[Destination]], previous_ports: Sequence[Port]
) -> list[Port]:
    """Set `harbour_id`, `harbour_name` and `locode` for every berth, and for each anchorage near a harbour.

    1. A berth belongs to the seaport of the World Port Index that is nearest in its own radii, if it is within one.
    2. Berths that adjoin a harbour's berths join it. The others form harbours that are named after their towns.
    3. A harbour joins a larger one nearby if most of its arriving vessels give that as their destination.
    4. An anchorage belongs to the harbour that is nearest in its own radii.
    5. A port that has a `harbour_name` already, from `ports.file`, belongs to the harbour of that name.
    """
    berth_indexes = [index for index, port in enumerate(ports) if port.kind == "berth"]
    members = {index: harbour for index in berth_indexes if (harbour := _find_listed_harbour(ports[index].centre))}
    members |= _find_adjoining_harbours(ports, members, [index for index in berth_indexes if index not in members])
    members |= _group_unlisted_berths(ports, [index for index in berth_indexes if index not in members])
    merged_harbours = _merge_by_destination(ports, members, votes)
    members = {index: merged_harbours.get(harbour, harbour) for index, harbour in members.items()}
    members |= _find_anchorage_harbours(ports, members, merged_harbours)
    members |= _find_given_harbours(ports, members)

    harbour_ids = _assign_harbour_ids(ports, members, previous_ports)
    return [
        replace(port, harbour_id=harbour_ids[harbour], harbour_name=harbour.name, locode=harbour.locode)
        if (harbour := members.get(index))
        else port
        for index, port in enumerate(ports)
    ]


def _collect_centres(ports: Sequence[Port], indexes: Sequence[int]) -> np.ndarray:
    return np.array([ports[index].centre for index in indexes]).reshape(-1, 3)


def _find_listed_harbour(xyz: np.ndarray) -> Harbour | None:
    """Where several seaports' radii cover `xyz`, prefer that of its own town, and then one in its own state."""
    seaports = gazetteer.find_seaports(xyz, _MAX_SEAPORT_RADIUS_M, _MAX_SEAPORT_COUNT)
    if not seaports:
        return None
    seaport_xyz = np.array([seaport.xyz for seaport in seaports])
    radii_m = np.array([_get_radius_m(seaport) for seaport in seaports])
    costs = sphere.compute_distance_m(xyz, seaport_xyz) / radii_m
    max_best_cost = _WATER_WEIGHT * costs.min()
    is_decided = max_best_cost <= 1 and (costs <= max_best_cost).sum() == 1  # wherever the water is
    if is_decided:
        return Harbour.from_seaport(seaports[costs.argmin()])

    costs += (_WATER_WEIGHT - 1) * coastline.measure_water_m(xyz, seaport_xyz) / radii_m
    candidates = [seaports[row] for row in np.argsort(costs, kind="stable") if costs[row] <= 1]
    if len(candidates) > 1 and (locality := find_locality(xyz)):
        town = locality.location
        candidates.sort(key=lambda seaport: (seaport.name != town.name, seaport.region != town.region))
    return Harbour.from_seaport(candidates[0]) if candidates else None


def _find_adjoining_harbours(ports: Sequence[Port], members: _Membership, indexes: Sequence[int]) -> _Membership:
    """Extend `members` by one step only, so that no harbour follows a river's moorings to the next town."""
    harbours = list(members.values())
    distances_m, nearest = KDTree(_collect_centres(ports, list(members))).query(_collect_centres(ports, indexes))
    return {indexes[row]: harbours[nearest[row]] for row in np.flatnonzero(distances_m <= _MAX_BERTH_GAP_M).tolist()}


def _group_unlisted_berths(ports: Sequence[Port], indexes: Sequence[int]) -> _Membership:
    """Groups that have the same town are one harbour. Without a town, a name from `ports.file` beats a bearing."""
    centres = _collect_centres(ports, indexes)
    members: _Membership = {}
    for rows in group_indexes(cluster_within_diameter(centres, _MAX_BERTH_GAP_M, _MAX_UNLISTED_DIAMETER_M)):
        centre = find_central_point(centres[rows])
        given_name = min(filter(None, (ports[indexes[row]].name for row in rows)), default=None)
        harbour = _find_town_harbour(centre) or Harbour.from_position(
            centre, name=given_name or describe_position(centre, "berth"), locode=None
        )
        members |= {indexes[row]: harbour for row in rows}
    return members


def _find_town_harbour(xyz: np.ndarray) -> Harbour | None:
    locality = find_locality(xyz) or find_locality(xyz, _MAX_UNLISTED_DIAMETER_M)
    if not locality or locality.is_across_water:
        return None
    seaports = gazetteer.find_seaports(xyz, _MAX_SEAPORT_RADIUS_M, _MAX_SEAPORT_COUNT)
    namesake = next((seaport for seaport in seaports if seaport.name == locality.location.name), None)
    return Harbour.from_seaport(namesake) if namesake else Harbour.from_location(locality.location)


def _merge_by_destination(
    ports: Sequence[Port], members: _Membership, votes: Mapping[str, Counter[Destination]]
) -> dict[Harbour, Harbour]:
    """Return the larger seaport that each harbour is a part of, if there is one, as Europoort is of Rotterdam."""
    location_votes: dict[Harbour, Counter[Location | None]] = defaultdict(Counter)
    for index, harbour in members.items():
        for destination, vessel_count in votes[ports[index].port_id].items():
            location_votes[harbour][destination.location] += vessel_count
    merged_harbours = {}
    for harbour, counts in location_votes.items():
        ((location, vessel_count),) = counts.most_common(1)
        has_majority = 2 * vessel_count > counts.total() and vessel_count >= MIN_AGREEING_VESSEL_COUNT
        if has_majority and location and location.harbour_size:
            seaport = Harbour.from_seaport(location)
            is_near = harbour.compute_distance_m(location.xyz) <= 2 * seaport.radius_m
            if is_near and seaport.radius_m > harbour.radius_m:
                merged_harbours[harbour] = seaport
    return merged_harbours


def _find_anchorage_harbours(
    ports: Sequence[Port], berth_members: _Membership, merged_harbours: Mapping[Harbour, Harbour]
) -> _Membership:
    """A listed seaport counts even if the data shows none of its berths."""
    berth_harbours = list(berth_members.values())
    berth_tree = KDTree(_collect_centres(ports, list(berth_members)))
    members: _Membership = {}
    for index, port in enumerate(ports):
        if port.kind != "anchorage":
            continue
        berth_distance_m, berth_row = berth_tree.query(port.centre, distance_upper_bound=_MAX_ANCHORAGE_DISTANCE_M)
        seaports = gazetteer.find_seaports(port.centre, _MAX_ANCHORAGE_DISTANCE_M, _MAX_SEAPORT_COUNT)
        costs = np.array(
            [sphere.compute_distance_m(port.centre, other.xyz) / _get_radius_m(other) for other in seaports]
        )
        if berth_distance_m / _UNLISTED_RADIUS_M < costs.min(initial=np.inf):
            members[index] = berth_harbours[berth_row]
        elif seaports:
            harbour = Harbour.from_seaport(seaports[costs.argmin()])
            members[index] = merged_harbours.get(harbour, harbour)
    return members


def _find_given_harbours(ports: Sequence[Port], members: _Membership) -> _Membership:
    """A given name means the nearby harbour of that name, if there is one. A given code applies to all of it."""
    harbours_by_name = defaultdict(list)
    for harbour in dict.fromkeys(members.values()):
        harbours_by_name[harbour.name].append(harbour)
    given_members = {}
    for index, port in enumerate(ports):
        if port.harbour_name:
            namesakes = harbours_by_name[port.harbour_name]
            nearby = [other for other in namesakes if other.compute_distance_m(port.centre) <= _MAX_NAMESAKE_DISTANCE_M]
            if not nearby:
                nearby = [Harbour.from_position(port.centre, name=port.harbour_name, locode=None)]
                namesakes += nearby
            given_members[index] = nearby[0]
    members = members | given_members
    # A port's code need not be that of a listed harbour that it happens to lie in.
    given_locodes = {
        harbour: ports[index].locode
        for index, harbour in members.items()
        if ports[index].locode and (index in given_members or not harbour.locode)
    }
    return {
        index: replace(harbour, locode=given_locodes.get(harbour, harbour.locode)) for index, harbour in members.items()
    }


def _assign_harbour_ids(
    ports: Sequence[Port], members: _Membership, previous_ports: Sequence[Port]
) -> dict[Harbour, str]:
    """A harbour keeps the hash of its name and position, or else the ID of the harbour that held most of its ports."""
    rows_by_harbour = {harbour: row for row, harbour in enumerate(dict.fromkeys(members.values()))}
    content_ids = [hash_content("harbour", h.name, f"{h.lon:.4f}", f"{h.lat:.4f}") for h in rows_by_harbour]
    previous_ids = {port.port_id: port.harbour_id for port in previous_ports if port.harbour_id}
    shared_counts = Counter(
        (rows_by_harbour[harbour], previous_id)
        for index, harbour in members.items()
        if (previous_id := previous_ids.get(ports[index].port_id))
    )
    matches = [(-float(count), row, previous_id) for (row, previous_id), count in shared_counts.items()]
    used_ids = set(previous_ids.values())
    matches += [(-np.inf, row, content_id) for row, content_id in enumerate(content_ids) if content_id in used_ids]
    return dict(zip(rows_by_harbour, inherit_ids(content_ids, matches), strict=True))
