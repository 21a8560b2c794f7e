"""Whether the berths of well-known harbours are each one harbour, under its name."""

from typing import NamedTuple

import pandas as pd

from aisnav_spark.geo import sphere

# Each port's commercial waterfront, as west, south, east and north. The boxes are model-labelled.
WATERFRONTS = {
    "Antwerpen": (4.18, 51.20, 4.43, 51.38),
    "Zeebrugge": (3.16, 51.29, 3.25, 51.37),
    "Vlissingen": (3.56, 51.435, 3.73, 51.48),
    "Terneuzen": (3.74, 51.29, 3.85, 51.36),
    "Boston": (-71.08, 42.33, -70.99, 42.40),
    "Portland": (-70.30, 43.63, -70.22, 43.67),
    "Providence": (-71.41, 41.77, -71.36, 41.82),
}


class HarbourScore(NamedTuple):
    berth_count: int  # on the waterfront
    is_one_harbour: bool  # they all have one `harbour_id`, and the waterfront's name


def score_harbours(ports: pd.DataFrame) -> dict[str, HarbourScore]:
    """Score each of `WATERFRONTS` on which the table `ports` has a berth."""
    berths = ports[ports["kind"] == "berth"]
    scores = {}
    for name, box in WATERFRONTS.items():
        local_berths = berths[sphere.is_in_box(berths["lon"], berths["lat"], box)]
        if len(local_berths):
            is_one_harbour = local_berths["harbour_id"].nunique() == 1 and set(local_berths["harbour_name"]) == {name}
            scores[name] = HarbourScore(berth_count=len(local_berths), is_one_harbour=is_one_harbour)
    return scores
