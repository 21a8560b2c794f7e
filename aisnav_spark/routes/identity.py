"""Route IDs that are stable from one fit to the next."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from aisnav_spark.core.ids import hash_content, inherit_ids
from aisnav_spark.geo import sphere
from aisnav_spark.routes.curves import resample_line
from aisnav_spark.routes.endpoints import Endpoints
from aisnav_spark.routes.route import RouteRow, decode_line

_MAX_SHIFT_SHARE = 0.1  # of its length: the mean distance that a centreline may move and remain the same route
_OUTLINE_STATION_COUNT = 9  # centrelines are compared and hashed at this many points, so a change alters new IDs
_HASH_DECIMALS = -1  # the hashed coordinates are rounded to 10 m


def assign_route_ids(rows: Sequence[RouteRow], previous_rows: Sequence[RouteRow]) -> list[str]:
    """Return, for each row, the ID of the nearest previous route with the same endpoints, or else a content hash."""
    previous_by_endpoints = defaultdict(list)
    for row in previous_rows:
        previous_by_endpoints[Endpoints.from_row(row)].append((row["route_id"], _compute_outline(row)))

    content_ids = []
    matches = []
    for index, row in enumerate(rows):
        endpoints = Endpoints.from_row(row)
        outline = _compute_outline(row)
        content_ids.append(hash_content(*filter(None, endpoints), *np.round(outline, _HASH_DECIMALS).ravel().tolist()))
        for previous_id, previous_outline in previous_by_endpoints[endpoints]:
            shift_m = float(sphere.compute_norm(outline - previous_outline).mean())
            if shift_m < _MAX_SHIFT_SHARE * row["length_m"]:
                matches.append((shift_m, index, previous_id))
    return inherit_ids(content_ids, matches)


def _compute_outline(row: RouteRow) -> np.ndarray:
    return resample_line(decode_line(row["centreline"]), _OUTLINE_STATION_COUNT)
