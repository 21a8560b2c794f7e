"""The `Port` record, its ID, its row of `ports`, and the index that locates events in ports."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import shapely
from scipy.spatial import KDTree

from aisnav_spark.core.ids import hash_content, inherit_ids
from aisnav_spark.geo import sphere
from aisnav_spark.lake.schemas import PORTS
from aisnav_spark.ports.events import HALT

PORT_KINDS = ("berth", "anchorage", "gate")
NO_PORT = -1  # in place of a port's index

MAX_APPROACH_SPEED_KN = 8
# A vessel that appears or vanishes this near a berth, and below this speed, is taken to visit it.
_MAX_SILENT_APPROACH_M = 1000
MAX_MANOEUVRING_SPEED_KN = 3

_MIN_ANCHORAGE_VISIT_S = 600  # a shorter halt in an anchorage is not a visit
_STORED_DEGREE_DECIMALS = 7  # about 1 cm


@dataclass(frozen=True)
class Port:
    """The union of circles of `site_radius_m` around `sites`, or the polygon `area` from `ports.file`."""

    kind: str  # one of PORT_KINDS
    centre: np.ndarray  # Cartesian, like `sites`
    sites: np.ndarray
    site_radius_m: float
    area: bytes | None = None  # WKB, in longitude and latitude
    outline: bytes | None = None  # the same, of a found port; see `outlines`
    min_call_s: float = 0  # a shorter halt is not a visit
    port_id: str = ""
    name: str = ""
    harbour_id: str | None = None  # None for a gate, and for an anchorage that serves no harbour
    harbour_name: str | None = None
    locode: str | None = None  # the harbour's UN/LOCODE

    @property
    def radius_m(self) -> float:
        """The radius of the circle around `centre` that contains the port."""
        return float(sphere.compute_norm(self.sites - self.centre).max()) + self.site_radius_m


def stack_sites(ports: Sequence[Port]) -> np.ndarray:
    return np.vstack([np.empty((0, 3)), *(port.sites for port in ports)])


def assign_port_ids(ports: Sequence[Port], previous_ports: Sequence[Port]) -> list[Port]:
    """Give each port the ID of the nearest previous port of its kind within its radius, or else a content hash."""
    tree = KDTree(np.array([port.centre for port in previous_ports]).reshape(-1, 3))
    matches = []
    for index, port in enumerate(ports):
        for previous_index in tree.query_ball_point(port.centre, port.radius_m):
            previous = previous_ports[previous_index]
            if previous.kind == port.kind:
                distance_m = float(sphere.compute_norm(port.centre - previous.centre))
                matches.append((distance_m, index, previous.port_id))
    content_ids = [hash_content(port.kind, *np.round(port.centre).tolist()) for port in ports]
    port_ids = inherit_ids(content_ids, matches)
    return [replace(port, port_id=port_id) for port, port_id in zip(ports, port_ids, strict=True)]


def _to_lonlat_fields(xyz: np.ndarray) -> dict[str, float]:
    lon, lat = sphere.to_lonlat(xyz)
    return {"lon": round(float(lon), _STORED_DEGREE_DECIMALS), "lat": round(float(lat), _STORED_DEGREE_DECIMALS)}


def build_ports_table(ports: Sequence[Port]) -> pa.Table:
    rows = [
        {
            "port_id": port.port_id,
            "name": port.name,
            "kind": port.kind,
            **_to_lonlat_fields(port.centre),
            "radius_m": round(port.radius_m),
            "sites": [_to_lonlat_fields(site) for site in port.sites],
            "site_radius_m": port.site_radius_m,
            "area": port.area,
            "outline": port.area or port.outline,
            "min_call_s": port.min_call_s,
            "harbour_id": port.harbour_id,
            "harbour_name": port.harbour_name,
            "locode": port.locode,
        }
        for port in ports
    ]
    return pa.Table.from_pylist(rows, PORTS)


def parse_ports_table(table: pa.Table) -> list[Port]:
    return [
        Port(
            kind=row["kind"],
            centre=sphere.to_xyz(row["lon"], row["lat"]),
            sites=np.array([sphere.to_xyz(site["lon"], site["lat"]) for site in row["sites"]]),
            site_radius_m=row["site_radius_m"],
            area=row["area"],
            port_id=row["port_id"],
            name=row["name"],
            outline=row["outline"],
            min_call_s=row["min_call_s"] or 0,
            harbour_id=row["harbour_id"],
            harbour_name=row["harbour_name"],
            locode=row["locode"],
        )
        for row in table.to_pylist()
    ]


class _SiteIndex(NamedTuple):
    """The sites of the ports of one kind. The arrays have one entry for each site."""

    tree: KDTree
    port_indexes: np.ndarray
    radii_m: np.ndarray


class PortIndex:
    """A spatial index of ports."""

    def __init__(self, ports: Sequence[Port]) -> None:
        self.ports = ports
        self.kinds = np.array([port.kind for port in ports] + [""])  # so that kinds[NO_PORT] is ""

    @cached_property
    def port_ids(self) -> pa.Array:
        return pa.array([port.port_id for port in self.ports], pa.string())

    @cached_property
    def centres(self) -> np.ndarray:
        return np.array([port.centre for port in self.ports]).reshape(-1, 3)

    @cached_property
    def radii_m(self) -> np.ndarray:
        return np.array([port.radius_m for port in self.ports])

    @cached_property
    def _min_calls_s(self) -> np.ndarray:
        return np.array([port.min_call_s for port in self.ports])

    @cached_property
    def _sites_by_kind(self) -> dict[str, _SiteIndex]:
        sites_by_kind = {}
        for kind in PORT_KINDS:
            indexes = [index for index, port in enumerate(self.ports) if port.kind == kind and not port.area]
            if indexes:
                sites = [self.ports[index].sites for index in indexes]
                port_indexes = np.repeat(indexes, [len(port_sites) for port_sites in sites])
                sites_by_kind[kind] = _SiteIndex(
                    tree=KDTree(np.vstack(sites)),
                    port_indexes=port_indexes,
                    radii_m=np.array([self.ports[index].site_radius_m for index in port_indexes]),
                )
        return sites_by_kind

    @cached_property
    def _area_tree(self) -> shapely.STRtree:
        return shapely.STRtree([shapely.from_wkb(port.area) if port.area else None for port in self.ports])

    def query_areas(self, xyz: np.ndarray) -> np.ndarray:
        """Return two rows of indexes: points of `xyz`, and the ports whose `area` contains them."""
        if not len(self._area_tree):
            return np.empty((2, 0), int)
        return self._area_tree.query(shapely.points(*sphere.to_lonlat(xyz)), "intersects")

    def locate_events(self, events: np.ndarray) -> np.ndarray:
        """Return the index of each event's port, or `NO_PORT`.

        Polygons take precedence, the smallest first, except an anchorage's over a berth. Then comes the nearest site of
        each kind, in the order of `PORT_KINDS`. See `_mask_visits` for the events that each accepts.
        """
        port_indexes = self._locate_in_areas(events)
        for kind, sites in self._sites_by_kind.items():
            is_open = port_indexes == NO_PORT
            if kind == "berth":  # an anchorage holds no quay
                is_open |= self.kinds[port_indexes] == "anchorage"
            event_indexes = np.flatnonzero(is_open)
            unlocated_events = events[event_indexes]
            distances_m, site_indexes = sites.tree.query(unlocated_events["xyz"])
            nearest_ports = sites.port_indexes[site_indexes]
            is_inside = distances_m <= sites.radii_m[site_indexes]
            if kind == "berth":
                is_inside |= (unlocated_events["kind"] != HALT) & (distances_m <= _MAX_SILENT_APPROACH_M)
            is_visit = is_inside & self._mask_visits(unlocated_events, nearest_ports)
            port_indexes[event_indexes[is_visit]] = nearest_ports[is_visit]
        return port_indexes

    def _mask_visits(self, events: np.ndarray, port_indexes: np.ndarray) -> np.ndarray:
        """Return whether each event is a visit to the port that it lies in.

        A gate takes absences. Any other visit needs evidence of a stop: a halt of the port's `min_call_s`, or an
        absence that begins or ends at manoeuvring speed. An anchorage takes no brief halt.
        """
        kinds = self.kinds[port_indexes]
        is_halt = events["kind"] == HALT
        is_absence = ~is_halt & events["is_confirmed"]
        min_call_s = np.maximum(self._min_calls_s[port_indexes], _MIN_ANCHORAGE_VISIT_S * (kinds == "anchorage"))
        is_stop = is_halt & (events["duration_s"] >= min_call_s)
        is_silent_stop = is_absence & (events["speed_kn"] < MAX_MANOEUVRING_SPEED_KN)
        return np.where(kinds == "gate", is_absence, is_stop | is_silent_stop)

    def _locate_in_areas(self, events: np.ndarray) -> np.ndarray:
        """Return, for each event, the port with the smallest polygon that contains and accepts it, or `NO_PORT`."""
        port_indexes = np.full(len(events), NO_PORT)
        hit_events, hit_ports = self.query_areas(events["xyz"])
        if len(hit_events):
            is_accepted = self._mask_visits(events[hit_events], hit_ports)
            hit_events = hit_events[is_accepted]
            hit_ports = hit_ports[is_accepted]
            # Of several assignments to one event, the last takes effect.
            largest_first = np.argsort(-shapely.area(self._area_tree.geometries[hit_ports]), kind="stable")
            port_indexes[hit_events[largest_first]] = hit_ports[largest_first]
        return port_indexes
