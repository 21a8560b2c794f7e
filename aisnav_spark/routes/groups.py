"""The groups of legs that routes are fitted to, and the sample of each."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from aisnav_spark.config import Routes
from aisnav_spark.geo import sphere
from aisnav_spark.routes import anchored
from aisnav_spark.routes.curves import deserialise_curves
from aisnav_spark.routes.endpoints import PORT_PAIR_COLUMNS, Endpoints
from aisnav_spark.routes.fitting import MAX_FIT_LEGS, fit_routes
from aisnav_spark.routes.route import RouteRow, decode_line


def select_fit_sample(
    legs: pd.DataFrame, harbour_ids: Mapping[str, str], settings: Routes
) -> tuple[pd.DataFrame, list[Endpoints]]:
    """Group legs by their pair of ports or, if that has under `min_legs`, by their harbours, and sample each group.

    Args:
        legs: Rows with `PORT_PAIR_COLUMNS`, in order of priority. A pair's first `MAX_FIT_LEGS` are enough.
        harbour_ids: By port ID.
        settings: The paper's method has no routes between harbours.

    Returns:
        At most `MAX_FIT_LEGS` rows of each group that has `min_legs`, with the columns `group_index` and
        `sample_rank`; and the endpoints of each group.
    """
    by_pair = legs.groupby(PORT_PAIR_COLUMNS)
    group_indexes: dict[Endpoints, int] = {}
    pair_groups = []
    for pair, leg_count in by_pair.size().items():
        is_pooled = leg_count < settings.min_legs and settings.method != "anchored"
        endpoints = Endpoints.from_pair(pair, harbour_ids if is_pooled else {})
        pair_groups.append(group_indexes.setdefault(endpoints, len(group_indexes)))
    legs = legs.assign(group_index=np.array(pair_groups, np.int64)[by_pair.ngroup().to_numpy(np.int64)])
    by_group = legs.groupby("group_index")["group_index"]
    legs = legs.assign(sample_rank=by_group.cumcount())
    is_sampled = (legs["sample_rank"] < MAX_FIT_LEGS) & (by_group.transform("size") >= settings.min_legs)
    return legs[is_sampled], list(group_indexes)


def fit_group_routes(legs: pd.DataFrame, endpoints: Endpoints, settings: Routes) -> list[RouteRow]:
    """Return rows of `routes`, without IDs or statistics, for the sample of one group with its `curve` column.

    A route's port at a harbour is the berth at which its centreline ends.
    """
    legs = legs.sort_values("sample_rank")
    curves = deserialise_curves(legs["curve"])
    if settings.method == "anchored":
        rows = anchored.fit_routes(curves)
    else:
        rows = fit_routes(curves, settings.min_legs, endpoints)
    for row in rows:
        row |= endpoints._asdict()
        line = decode_line(row["centreline"])
        for name, end in zip(PORT_PAIR_COLUMNS, (0, -1), strict=True):
            distances_m = sphere.compute_norm(np.array([curve["xyz"][end] for curve in curves]) - line[end])
            row[name] = legs[name].iloc[distances_m.argmin()]
    return rows
