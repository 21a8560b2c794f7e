"""The position of a path's endpoint, from coordinates or from the name of a port or harbour."""

import difflib
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from aisnav_spark.core.errors import UserError
from aisnav_spark.core.terminal import escape_controls
from aisnav_spark.core.words import split_words
from aisnav_spark.geo import gazetteer, sphere
from aisnav_spark.geo.gazetteer_source import to_search_key

PORT_COLUMNS = ("port_id", "name", "kind", "lon", "lat", "harbour_id", "harbour_name", "locode")

_NUMBER_PATTERN = r"\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*"
_LON_LAT_PATTERN = re.compile(rf"{_NUMBER_PATTERN},{_NUMBER_PATTERN}", re.IGNORECASE)
_MAX_LISTED_COUNT = 5

type LonLat = tuple[float, float]
type Endpoint = str | Sequence[float]
type PortRow = Mapping[str, Any]


class EndpointIndex:
    """Looks up the `PORT_COLUMNS` of `ports`. Case, accents and punctuation do not matter."""

    def __init__(self, ports: pa.Table) -> None:
        rows = ports.sort_by("port_id").to_pylist()
        self._rows_by_harbour_id = defaultdict(list)
        for row in rows:
            if row["harbour_id"]:
                self._rows_by_harbour_id[row["harbour_id"]].append(row)
        harbour_rows = [members[0] for members in self._rows_by_harbour_id.values()]
        self._harbours_by_key = _index_rows(harbour_rows, "harbour_name", "harbour_id", "locode")
        self._ports_by_key = _index_rows(rows, "name", "port_id")
        self._names_by_key = {
            _normalise_name(name): name for row in rows for name in (row["name"], row["harbour_name"]) if name
        }

    def locate_endpoint(self, endpoint: Endpoint) -> LonLat:
        """Accept `(lon, lat)`, the text `LON,LAT`, a name, a UN/LOCODE or an ID. Raises `UserError` for all else."""
        if not isinstance(endpoint, str):
            return _validate_coordinates(endpoint)
        if match := _LON_LAT_PATTERN.fullmatch(endpoint.replace("\N{MINUS SIGN}", "-")):
            return _validate_coordinates(tuple(map(float, match.groups())))
        positions = self._list_positions(endpoint)
        if not positions:
            raise UserError(escape_controls(self._explain_unknown_name(endpoint)))
        if len(positions) > 1:
            choices = " or ".join(map(format_position, positions[:_MAX_LISTED_COUNT]))
            message = f'{len(positions)} ports or harbours are named "{endpoint}". Give a position instead: {choices}.'
            raise UserError(escape_controls(message))
        return positions[0]

    def _list_positions(self, name: str) -> list[LonLat]:
        """Match `name` to harbours, or else to ports, or else to harbours by their other names in the gazetteer."""
        key = _normalise_name(name)
        harbours = self._harbours_by_key.get(key, [])
        if not harbours and key in self._ports_by_key:
            return [(row["lon"], row["lat"]) for row in self._ports_by_key[key]]
        if not harbours:
            locodes = sorted({seaport.locode for seaport in _look_up_seaports(name) if seaport.locode})
            harbours = [row for locode in locodes for row in self._harbours_by_key.get(_normalise_name(locode), [])]
        return [_locate_harbour(self._rows_by_harbour_id[row["harbour_id"]]) for row in harbours]

    def _explain_unknown_name(self, name: str) -> str:
        key = _normalise_name(name)
        containing_keys = sorted((other for other in self._names_by_key if key and key in other), key=len)
        close_keys = containing_keys or difflib.get_close_matches(key, self._names_by_key)
        choices = [f'"{self._names_by_key[other]}"' for other in close_keys]
        choices += [
            f"{format_position((seaport.lon, seaport.lat))} ({seaport.name}, {seaport.region})"
            for seaport in _look_up_seaports(name)
        ]
        suggestion = f" Did you mean {' or '.join(choices[:_MAX_LISTED_COUNT])}?" if choices else ""
        return (
            f'The lake has no port or harbour named "{name}".{suggestion} '
            "Give a name from `aisnav export ports`, or LON,LAT in decimal degrees."
        )


def format_position(position: Sequence[float]) -> str:
    return f"{position[0]:.5f},{position[1]:.5f}"


def _normalise_name(name: str) -> str:
    return "".join(split_words(name))


def _index_rows(rows: Sequence[PortRow], *columns: str) -> dict[str, list[PortRow]]:
    rows_by_key = defaultdict(list)
    for row in rows:
        for key in {_normalise_name(row[column]) for column in columns if row[column]} - {""}:
            rows_by_key[key].append(row)
    return rows_by_key


@lru_cache
def _look_up_seaports(name: str) -> list[gazetteer.Location]:
    """Return the entries of the World Port Index with `name` as a name or UN/LOCODE."""
    key = to_search_key(name)
    return [location for location in gazetteer.look_up_keys([key])[key] if location.harbour_size]


def _locate_harbour(rows: Sequence[PortRow]) -> LonLat:
    """Return the position of the harbour whose ports are `rows`.

    That is its berth nearest to the seaport with its UN/LOCODE, or that seaport if it has only anchorages. The mean of
    its berths replaces a missing seaport, though outlying marinas can move it far from the docks.
    """
    berths = [row for row in rows if row["kind"] == "berth"]
    seaports = _look_up_seaports(rows[0]["locode"]) if rows[0]["locode"] else []
    if seaports and not berths:
        return seaports[0].lon, seaports[0].lat
    positions = [(row["lon"], row["lat"]) for row in berths or rows]
    xyz = sphere.to_xyz(*np.array(positions).T)
    centre = seaports[0].xyz if seaports else xyz.mean(axis=0)
    return positions[int(sphere.compute_norm(xyz - centre).argmin())]


def _validate_coordinates(coordinates: Sequence[float]) -> LonLat:
    try:
        lon, lat = map(float, coordinates)
    except (TypeError, ValueError) as error:
        raise UserError(f"The endpoint {coordinates!r} is neither (lon, lat) nor a name.") from error
    if not (abs(lon) <= 180 and abs(lat) <= 90):
        raise UserError(
            f"The endpoint {lon:g},{lat:g} is out of range. "
            "Give the longitude first, from -180 to 180, and then the latitude, from -90 to 90."
        )
    return lon, lat
