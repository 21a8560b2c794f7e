"""The endpoints that routes join: two ports or, where those have too few legs, their harbours."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from aisnav_spark.ports.port import Port
from aisnav_spark.routes.route import Route, RouteRow

type PortPair = tuple[str, str]  # the IDs of an origin and a destination

PORT_PAIR_COLUMNS = ["origin_id", "destination_id"]
HARBOUR_COLUMNS = ["origin_harbour_id", "destination_harbour_id"]


class Endpoints(NamedTuple):
    """The key of a group of legs. Each end has either a port's ID or a harbour's, and None for the other."""

    origin_id: str | None
    origin_harbour_id: str | None
    destination_id: str | None
    destination_harbour_id: str | None

    @classmethod
    def from_row(cls, row: RouteRow) -> Endpoints:
        """Return the key of a row of `routes`, whose port ID at a harbour is only that of a representative berth."""
        origin_harbour_id = row.get("origin_harbour_id")
        destination_harbour_id = row.get("destination_harbour_id")
        return cls(
            origin_id=None if origin_harbour_id else row["origin_id"],
            origin_harbour_id=origin_harbour_id,
            destination_id=None if destination_harbour_id else row["destination_id"],
            destination_harbour_id=destination_harbour_id,
        )

    @classmethod
    def from_pair(cls, pair: PortPair, harbour_ids: Mapping[str, str]) -> Endpoints:
        """Return the key of the harbours of `pair`. If both ports are in one harbour, it is that of the ports."""
        origin_id, destination_id = pair
        row = {"origin_id": origin_id, "destination_id": destination_id}
        if harbour_ids.get(origin_id) != harbour_ids.get(destination_id):
            row |= {
                name: harbour_ids[port_id]
                for name, port_id in zip(HARBOUR_COLUMNS, pair, strict=True)
                if port_id in harbour_ids
            }
        return cls.from_row(row)

    @property
    def is_harbour(self) -> tuple[bool, bool]:
        """Whether the origin is a harbour, and whether the destination is."""
        return self.origin_harbour_id is not None, self.destination_harbour_id is not None

    @property
    def joins_harbours(self) -> bool:
        return any(self.is_harbour)

    @property
    def is_round_trip(self) -> bool:
        return not self.joins_harbours and self.origin_id == self.destination_id

    @property
    def has_unrelated_legs(self) -> bool:
        """Whether the legs may have no path in common, as round trips and those of a whole harbour may."""
        return self.joins_harbours or self.is_round_trip


TWO_PORTS = Endpoints("origin", None, "destination", None)  # stands for any two distinct ports


def get_harbour_ids(ports: Iterable[Port]) -> dict[str, str]:
    """Return each berth's harbour. An anchorage lies far from its harbour's berths, and is an endpoint of its own."""
    return {port.port_id: port.harbour_id for port in ports if port.kind == "berth" and port.harbour_id}


class RouteIndex:
    """Routes by the pair of ports whose legs are scored against them."""

    def __init__(self, route_rows: Iterable[RouteRow], harbour_ids: Mapping[str, str]) -> None:
        self._harbour_ids = harbour_ids
        self._routes = defaultdict(list)
        for row in route_rows:
            self._routes[Endpoints.from_row(row)].append(Route.from_row(row))

    def find_routes(self, pair: PortPair) -> tuple[Endpoints, Sequence[Route]]:
        """Return the routes between the two ports or, if there are none, those between their harbours."""
        endpoints = Endpoints.from_pair(pair, {})
        if endpoints not in self._routes:
            endpoints = Endpoints.from_pair(pair, self._harbour_ids)
        return endpoints, self._routes.get(endpoints, [])
