"""Read the page's rows that belong to a vessel and a time: sails, legs, calls, zone events and anomalies."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.core.arrow import get_matrix
from aisnav_spark.core.timestamps import to_midnight
from aisnav_spark.lake.backend import Condition
from aisnav_spark.lake.schemas import ANOMALIES
from aisnav_spark.patterns import similarity
from aisnav_spark.queries.view import LakeView

_SAIL_COLUMNS = ["sail_id", "vessel_id", "start_time", "end_time", "distance_m", "start_lon", "end_lon"]
_LEG_COLUMNS = ["vessel_id", "start_time", "end_time", "route_id"]
_OUTLIER_COLUMNS = [
    *("leg_id", *_LEG_COLUMNS, "geometry"),
    *("deviation_m", "deviation_lon", "deviation_lat", "deviation_kind", "backtrack_m"),
]
_CALL_COLUMNS = [
    *("vessel_id", "harbour_id", "arrival_time", "departure_time", "berth_s", "anchor_s"),
    *("is_arrival_truncated", "is_departure_truncated", "is_wait_truncated"),
]
_ZONE_EVENT_COLUMNS = ["vessel_id", "zone_id", "entry_time", "exit_time", "direction", "speed_kn"]
_MIN_TOPIC_SHARE = 0.03


def _select_from_day(first_day: date | None) -> list[Condition]:
    return [("end_time", ">=", to_midnight(first_day))] if first_day else []


def read_sails(view: LakeView, first_day: date | None, max_count: int) -> pa.Table:
    """Return the latest sails that end on `first_day` or later, by vessel and time."""
    sails = view.read_top_rows("sails", _SAIL_COLUMNS, "start_time", max_count, *_select_from_day(first_day))
    return sails.sort_by([("vessel_id", "ascending"), ("start_time", "ascending")])


def add_sail_patterns(view: LakeView, sails: pa.Table) -> pa.Table:
    """Append each sail's `topics` and `topic_percents`, and the `codes` and `code_counts` that rank similar sails."""
    is_on_page: Condition = ("sail_id", "in", sails["sail_id"].combine_chunks())
    columns = ["sail_id", *similarity.MAIN_TOPIC_COLUMNS, "codes", "code_counts"]
    sail_topics = view.lake.collect_table("sail_topics", columns, [is_on_page])
    if similarity.has_codes(sail_topics):
        rows = pc.list_parent_indices(sail_topics["main_topics"]).to_numpy()
        topics, shares = (pc.list_flatten(sail_topics[name]).to_numpy() for name in similarity.MAIN_TOPIC_COLUMNS)
    else:
        sail_topics = view.lake.collect_table("sail_topics", [*columns, "topics"], [is_on_page])
        mixes = get_matrix(sail_topics, "topics")
        rows, topics = np.nonzero(mixes >= _MIN_TOPIC_SHARE)
        shares = mixes[rows, topics]
    is_main = shares >= _MIN_TOPIC_SHARE
    pattern_columns = {
        "topics": similarity.group_values(rows[is_main], topics[is_main], len(sail_topics)),
        "topic_percents": similarity.group_values(
            rows[is_main], np.rint(100 * shares[is_main]).astype(int), len(sail_topics)
        ),
        "codes": sail_topics["codes"],
        "code_counts": sail_topics["code_counts"],
    }
    row_indexes = pc.index_in(sails["sail_id"], sail_topics["sail_id"].combine_chunks())
    for name, column in pattern_columns.items():
        sails = sails.append_column(name, column.take(row_indexes))
    return sails


def _select_routes(routes: pa.Table) -> Condition:
    return ("route_id", "in", routes["route_id"].combine_chunks())


def read_normal_legs(view: LakeView, routes: pa.Table, first_day: date | None, max_count: int) -> pa.Table:
    """Return the latest legs on `routes`, which the page draws from the vessels' tracks."""
    conditions = [_select_routes(routes), ("is_outlier", "==", False), *_select_from_day(first_day)]
    return view.read_top_rows("legs", _LEG_COLUMNS, "start_time", max_count, *conditions)


def read_outliers(view: LakeView, routes: pa.Table, max_count: int) -> pa.Table:
    conditions = [_select_routes(routes), ("is_outlier", "==", True)]
    return view.read_top_rows("legs", _OUTLIER_COLUMNS, "deviation_m", max_count, *conditions)


def read_calls(view: LakeView, max_count: int) -> pa.Table:
    return _round_columns(
        view.read_top_rows("port_calls", _CALL_COLUMNS, "arrival_time", max_count), ["berth_s", "anchor_s"]
    )


def read_zone_events(view: LakeView, max_count: int) -> pa.Table:
    return view.read_top_rows("zone_events", _ZONE_EVENT_COLUMNS, "entry_time", max_count)


def read_events(view: LakeView, max_count: int) -> pa.Table:
    """An encounter matches a filter by either of its vessels."""
    events = view.read_top_rows("anomalies", ANOMALIES.names, "score", max_count)
    if view.vessel_ids is None:
        return events
    time_conditions = [condition for condition in view.get_conditions("anomalies") if condition[0] != "vessel_id"]
    encounters = view.lake.collect_table(
        "anomalies", where=[("other_vessel_id", "in", view.vessel_ids), *time_conditions]
    )
    encounters = encounters.filter(~pc.field("vessel_id").isin(view.vessel_ids))
    return pa.concat_tables([events, encounters]).sort_by([("score", "descending")])[:max_count]


def _round_columns(rows: pa.Table, names: Sequence[str]) -> pa.Table:
    for name in names:
        rows = rows.drop_columns(name).append_column(name, pc.round(rows[name]).cast(pa.int64()))
    return rows
