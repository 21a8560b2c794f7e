"""The reader of `zones.file`: lines and polygons, in any format and coordinate system that GDAL reads."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import shapely

from aisnav_spark.core.ids import hash_content
from aisnav_spark.ingest.feature_file import Feature, check_feature_file, read_features
from aisnav_spark.traffic.zone import Zone, normalise_area, normalise_lines

_REMEDY = (
    "Give lines or polygons in a format that GDAL reads, such as GeoJSON, GeoPackage, a shapefile, KML, or "
    "UTF-8 CSV with a WKT column."
)
_NAME_ALIASES = ("name", "zonename", "zone", "title", "label", "objnam", "naam", "navn", "nom", "nombre")
_ID_ALIASES = ("zoneid", "id")
# A shapefile cuts a name to ten characters: `max_speed_kn` becomes `max_speed_`.
_SPEED_ALIASES = ("maxspeedkn", "maxspeedknots", "maxspeedkts", "maxspeed", "speedlimitkn", "speedlimit", "speedlimi")
_TRUE_WORDS = {"true", "t", "yes", "y", "on", "x", "1", "ja", "oui", "si", "sí", "wahr", "waar", "vrai"}
_NULL_WORDS = {"", "-", "none", "null", "na", "n/a", "#n/a", "nan", "no"}
_FALSE_WORDS = {"false", "f", "n", "off", "0", "nee", "nei", "nein", "non", "falsch", "onwaar", "faux", *_NULL_WORDS}
_ZERO_DECIMALS_PATTERN = re.compile(r"[.,]0+$")
_SPEED_PATTERN = re.compile(r"(?P<number>\d{1,3}([.,]\d*)?(e[+-]?\d{1,2})?)\s*(kn|kts?|knots?)?\.?", re.IGNORECASE)
_MAX_LON = 360  # a file across the antimeridian may count from 0 to 360


def read_zones(path: Path, log_message: Callable[[str], None] | None = None) -> list[Zone]:
    """Read and validate a zones file. Any fault raises `UserError`, with the feature where there is one.

    Points are left out, with a message. The zones' names and IDs are distinct.
    """
    with check_feature_file(path, "zones.file", _REMEDY):
        features = [feature for feature in read_features(path) if feature.geometry or feature.properties]
        zones_by_feature = [list(_build_zones(feature, number)) for number, feature in enumerate(features, 1)]
        zones = list(itertools.chain.from_iterable(zones_by_feature))
        if not zones:
            raise ValueError("it has only points" if features else "it has no feature with a geometry")
    if log_message and (point_count := zones_by_feature.count([])):
        log_message(f"Left out {point_count:,} of the features in zones.file: a point is not a zone.")
    return _assign_names_and_ids(zones)


def _build_zones(feature: Feature, number: int) -> Iterator[Zone]:
    """Yield one zone for the feature's lines and one for its polygons, each with the feature's own ID if it has one."""
    feature_id = feature.get_property(*_ID_ALIASES)
    name = feature.get_property(*_NAME_ALIASES) or feature_id
    label = feature.format_label(name)
    if not feature.geometry:
        raise ValueError(f"{label} has no geometry")
    parts = shapely.get_parts(shapely.get_parts(feature.geometry))  # a collection may hold multi-part geometries
    parts = parts[~shapely.is_empty(parts)]
    kinds: dict[int, Literal["line", "area"]] = {1: "line", 2: "area"}
    for dimension, kind in kinds.items():
        if not (kind_parts := list(parts[shapely.get_dimensions(parts) == dimension])):
            continue
        if not (np.abs(shapely.get_coordinates(kind_parts)) <= (_MAX_LON, 90)).all():
            raise ValueError(
                f"{label} does not lie at a longitude and latitude in degrees; save it with its coordinate system"
            )
        geometry = normalise_lines(kind_parts) if kind == "line" else normalise_area(kind_parts)
        if geometry.is_empty:
            raise ValueError(f"{label} has no {'length' if kind == 'line' else 'area'}")
        yield Zone(
            zone_id=feature_id,
            name=name or f"{kind.title()} {number}",
            kind=kind,
            geometry=geometry,
            alert=_parse_alert(feature.get_property("alert"), label),
            max_speed_kn=_parse_max_speed_kn(feature.get_property(*_SPEED_ALIASES), label),
        )


def _parse_alert(text: str, label: str) -> bool:
    word = _ZERO_DECIMALS_PATTERN.sub("", text.casefold())
    if word not in _TRUE_WORDS | _FALSE_WORDS:
        raise ValueError(f"{label} has {text!r} for alert; write yes or no")
    return word in _TRUE_WORDS


def _parse_max_speed_kn(text: str, label: str) -> float | None:
    """A speed of 0 is no limit, since a shapefile may store an empty number as 0."""
    if text.casefold() in _NULL_WORDS:
        return None
    if not (match := _SPEED_PATTERN.fullmatch(unicodedata.normalize("NFKC", text))):
        raise ValueError(f"{label} has {text!r} for max_speed_kn; write a number of knots")
    return float(match["number"].replace(",", ".")) or None


def _assign_names_and_ids(zones: Sequence[Zone]) -> list[Zone]:
    """Number the repeats of a name, as "Gate (2)". A zone without an ID of its own gets a hash of its name."""
    id_counts = Counter(zone.zone_id for zone in zones)
    given_names = {zone.name for zone in zones}
    name_counts = Counter[str]()
    distinct_zones = []
    for zone in zones:
        name = zone.name
        name_counts[zone.name] += 1
        while name_counts[zone.name] > 1 and (name := f"{zone.name} ({name_counts[zone.name]})") in given_names:
            name_counts[zone.name] += 1
        has_unique_id = zone.zone_id and id_counts[zone.zone_id] == 1
        distinct_zones.append(replace(zone, name=name, zone_id=zone.zone_id if has_unique_id else hash_content(name)))
    return distinct_zones
