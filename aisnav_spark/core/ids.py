"""Identifiers derived from content, so that they are the same under any partitioning or load order."""

import hashlib
from collections.abc import Iterable, Sequence


def hash_content(*values: object) -> str:
    return hashlib.sha256("|".join(map(str, values)).encode()).hexdigest()[:16]


def make_fix_id(vessel_id: str, time_us: int, lon: float, lat: float) -> str:
    """Return the ID of the fragment, sail or leg that starts at this fix."""
    return hash_content(vessel_id, time_us, f"{lon:.6f}", f"{lat:.6f}")


def inherit_ids(content_ids: Sequence[str], matches: Iterable[tuple[float, int, str]]) -> list[str]:
    """Give refitted items the IDs of the previous fit, by greedy matching with the nearest pairs first.

    Args:
        content_ids: Each item's ID if it matches no previous item. One that another item inherits is hashed again.
        matches: Candidate pairs as (distance, index into `content_ids`, previous ID).
    """
    inherited_ids: dict[int, str] = {}
    used_ids: set[str] = set()
    for _, index, previous_id in sorted(matches):
        if index not in inherited_ids and previous_id not in used_ids:
            inherited_ids[index] = previous_id
            used_ids.add(previous_id)
    unused_ids = (hash_content(content_id) if content_id in used_ids else content_id for content_id in content_ids)
    return [inherited_ids.get(index, unused_id) for index, unused_id in enumerate(unused_ids)]
