"""The destinations that vessels broadcast, which are 20 characters of free text, as evidence of a port's name."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from aisnav_spark.geo import gazetteer, sphere
from aisnav_spark.geo.gazetteer import Location
from aisnav_spark.geo.gazetteer_source import to_search_key
from aisnav_spark.ports.port import Port

MIN_AGREEING_VESSEL_COUNT = 3  # one or two crews may have left an old destination, or a joke

_MAX_LOCAL_DISTANCE_M = 45_000  # from a berth to the town that it is named after: Rotterdam's port is this long
_FIELD_LENGTH = 20
_MAX_NAME_WORD_COUNT = 3
_MIN_DOCK_SHARE = 0.15  # of a berth's details; barges call at many docks, and report one
_MAX_DOCK_RADIUS_M = 2500  # around the berth that reports a dock most
_SPACED_LOCODE = re.compile(r"^([A-Z]{2}) ([A-Z2-9]{3})\b")
_TRUNCATED_WORD = re.compile(r"(?<=[A-Z]{7}) [A-Z]$")  # but the letter in `PIER A` is its name
_REGION_CODE = re.compile(r"\b([A-Z]{1,2}|USA|UAE|PRC)\b")  # as in `PROVIDENCE RI` and `SAN JUAN P.R.`
_ACTIVITY = re.compile(
    r"\b(ORDERS?|TOW(AGE|ING)|TUG|ASSIST\w*|FISH\w*|DREDG\w*|SURVEY\w*|PATROL\w*|PILOT\w*|BUNKER\w*|WORK\w*|SEA|"
    r"STAND ?BY|DUTY|TRIALS?|FERRY|TOURS?|HOME|VHF|UNKNOWN|NONE|TB[ACN])\b"
)


class DestinationCount(NamedTuple):
    """The number of vessels that reported `destination` on their way to a port."""

    port_id: str
    destination: str
    vessel_count: int


class Destination(NamedTuple):
    """`ANTWERPEN KANAALDOK` has a `location` and a `detail`. A distant port, country or activity has neither."""

    location: Location | None = None
    detail: str = ""
    may_be_truncated: bool = False


def count_votes(ports: Sequence[Port], counts: Iterable[DestinationCount]) -> dict[str, Counter[Destination]]:
    """Return, by the ID of each port, the number of its arriving vessels that reported each destination."""
    centres = {port.port_id: port.centre for port in ports}
    keyed_counts = [(count, to_last_port_key(count.destination)) for count in sorted(counts)]
    locations_by_key = gazetteer.look_up_keys({name for _, key in keyed_counts for name, _ in split_key(key)})
    votes: dict[str, Counter[Destination]] = defaultdict(Counter)
    for count, key in keyed_counts:
        if key:
            destination = _parse_destination(key, centres[count.port_id], locations_by_key)
            destination = destination._replace(may_be_truncated=len(count.destination) >= _FIELD_LENGTH)
            votes[count.port_id][destination] += count.vessel_count
    return votes


def to_last_port_key(destination: str) -> str:
    return to_search_key(destination.split(">")[-1])


def split_key(key: str) -> list[tuple[str, str]]:
    """Return the ways to read `key` as a name or code and a remainder, with the longest name first."""
    words = key.split()
    word_counts = sorted({len(words), *range(1, min(len(words), _MAX_NAME_WORD_COUNT) + 1)}, reverse=True)
    splits = [(" ".join(words[:count]), " ".join(words[count:])) for count in word_counts]
    if match := _SPACED_LOCODE.match(key):
        splits.append((match[1] + match[2], key[match.end() :].strip()))
    return splits


def _parse_destination(
    key: str, port_centre: np.ndarray, locations_by_key: Mapping[str, list[Location]]
) -> Destination:
    is_elsewhere = False
    for name, remainder in split_key(key):
        for location in locations_by_key[name]:  # seaports come first
            if sphere.compute_distance_m(location.xyz, port_centre) <= _MAX_LOCAL_DISTANCE_M:
                return Destination(location, remainder if _is_detail(remainder, location.region) else "")
            is_elsewhere |= location.locode is not None or location.harbour_size is not None
    return Destination(detail=key) if _is_detail(key) and not is_elsewhere else Destination()


def _is_detail(text: str, region: str = "") -> bool:
    """Return whether `text` may name a dock: it is no activity, and more than a code for or a prefix of a region.

    The regions are `region` and the countries, so `MA`, `MASS` and `MASSACHUSETTS USA` are no detail of Boston.
    """
    uncoded_text = _REGION_CODE.sub("", text).strip()
    is_region = any(key.startswith(uncoded_text) for key in (to_search_key(region), *gazetteer.list_country_keys()))
    return not (is_region or _ACTIVITY.search(text))


def find_reported_details(berths: Sequence[Port], votes: Mapping[str, Counter[Destination]]) -> list[str | None]:
    """Return, for each of one harbour's `berths`, the dock or pier that its vessels agree on, if there is one.

    That is a detail which most of them report, or else their commonest among the harbour's docks that lie there. A
    dock is a detail that some vessel reports after the harbour's name, and whose full spelling is known.
    """
    local_votes = [
        (row, destination, vessel_count)
        for row, berth in enumerate(berths)
        for destination, vessel_count in votes[berth.port_id].items()
        if destination.detail and (destination.location is None or destination.location.name == berth.harbour_name)
    ]
    harbour_counts = Counter[str]()
    for _, destination, vessel_count in local_votes:
        harbour_counts[destination.detail] += vessel_count
    completions = {detail: _expand_detail(detail, harbour_counts) for detail in harbour_counts}
    berth_counts = [Counter[str]() for _ in berths]
    for row, destination, vessel_count in local_votes:
        berth_counts[row][completions[destination.detail]] += vessel_count
    docks = {completions[destination.detail] for _, destination, _ in local_votes if destination.location}
    docks &= {destination.detail for _, destination, _ in local_votes if not destination.may_be_truncated}

    def is_agreed(detail: str, berth: Port, counts: Counter[str]) -> bool:
        if counts[detail] < MIN_AGREEING_VESSEL_COUNT:
            return False
        main_berth = berths[int(np.argmax([other_counts[detail] for other_counts in berth_counts]))]
        is_at_dock = detail in docks and sphere.compute_norm(berth.centre - main_berth.centre) <= _MAX_DOCK_RADIUS_M
        has_majority = 2 * counts[detail] > votes[berth.port_id].total()
        return bool(has_majority or (is_at_dock and counts[detail] >= _MIN_DOCK_SHARE * counts.total()))

    return [
        next((detail for detail, _ in counts.most_common() if is_agreed(detail, berth, counts)), None)
        for berth, counts in zip(berths, berth_counts, strict=True)
    ]


def _expand_detail(detail: str, vessel_counts: Counter[str]) -> str:
    """AIS truncates `ANTWERPEN DEURGANCKDOK`, but other vessels may have reported `DEURGANCKDOK`."""
    detail = _TRUNCATED_WORD.sub("", detail)
    completions = [
        other
        for other, vessel_count in vessel_counts.items()
        if vessel_count >= MIN_AGREEING_VESSEL_COUNT and other.startswith(detail) and other[len(detail) :].isalpha()
    ]
    return _expand_detail(max(completions, key=vessel_counts.__getitem__), vessel_counts) if completions else detail
