"""What `aisnav stats` counts for harbours, zones and lanes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.errors import UserError
from aisnav_spark.core.timestamps import HOUR_S, HOUR_US
from aisnav_spark.lake.lake import Lake
from aisnav_spark.queries.stats_quantiles import Quantile

DIRECTIONS = ("northbound", "southbound", "eastbound", "westbound", "inbound", "outbound")


@dataclass(frozen=True, kw_only=True)
class Subject:
    """The statistics of a table whose rows are events, each of one vessel at one feature: a harbour, zone or lane.

    Attributes:
        table: The table of events.
        time_column: An event belongs to the period that holds this time.
        columns: The other columns of `table` that `measure_events` reads.
        features: One row for each. Its first column is an ID that `table` also has, and its second a name.
        measure_events: From events and their indexes into `features`, it returns arrays by name. Those that
            `quantiles` name are samples, with NaN for an event to leave out. The others are summed.
        quantiles: By output column.
        daily_means: The sums that also get a column `<name>_per_day`. Their maximum ranks the features, and a vessel
            counts in `vessels` if it adds to any of them.
        applicable_features: For a column that only some features have, a mask of those. It is null for the others.
    """

    table: str
    time_column: str
    columns: tuple[str, ...]
    features: pd.DataFrame
    measure_events: Callable[[pa.Table, np.ndarray], Mapping[str, np.ndarray]]
    quantiles: Mapping[str, Quantile] = field(default_factory=dict)
    daily_means: tuple[str, ...]
    applicable_features: Mapping[str, np.ndarray] = field(default_factory=dict)

    def list_sample_names(self) -> list[str]:
        quantiles = self.quantiles.values()
        return sorted({name for entry in quantiles for name in (entry.measure, entry.lower_bound_measure) if name})


def _list_quantiles(measure: str, lower_bound_measure: str | None = None) -> dict[str, Quantile]:
    return {
        f"{measure}_{name}_h": Quantile(measure, level, lower_bound_measure)
        for name, level in (("median", 0.5), ("p90", 0.9))
    }


def _measure_calls(calls: pa.Table, feature_indexes: np.ndarray) -> dict[str, np.ndarray]:
    """A call whose arrival is truncated began at an unknown time, so it is in no figure but `already_in_harbour`."""
    is_arrival = ~get_array(calls, "is_arrival_truncated")
    is_complete = ~get_array(calls, "is_truncated")
    is_wait_complete = is_arrival & ~get_array(calls, "is_wait_truncated")
    berth_h = get_array(calls, "berth_s") / HOUR_S
    anchor_h = get_array(calls, "anchor_s") / HOUR_S
    has_wait = anchor_h > 0
    return {
        "calls": is_arrival,
        "truncated_calls": is_arrival & ~is_complete,
        "anchored_calls": is_arrival & has_wait,
        "already_in_harbour": ~is_arrival,
        "berth": np.where(is_complete, berth_h, np.nan),
        "min_berth": np.where(is_arrival & ~is_complete, berth_h, np.nan),
        "anchor": np.where(is_wait_complete, anchor_h, np.nan),
        "anchored": np.where(is_wait_complete & has_wait, anchor_h, np.nan),
    }


def read_harbour_subject(lake: Lake) -> Subject:
    lake.require_results("port_calls")
    berths = lake.collect_table("ports", ["harbour_id", "harbour_name"], [("kind", "==", "berth")])
    return Subject(
        table="port_calls",
        time_column="arrival_time",
        columns=("berth_s", "anchor_s", "is_truncated", "is_arrival_truncated", "is_wait_truncated"),
        features=berths.to_pandas().dropna().drop_duplicates("harbour_id"),
        measure_events=_measure_calls,
        quantiles=_list_quantiles("berth", "min_berth") | _list_quantiles("anchor") | _list_quantiles("anchored"),
        daily_means=("calls",),
    )


def read_zone_subject(lake: Lake) -> Subject:
    from aisnav_spark.traffic.zone import parse_zones_table
    from aisnav_spark.traffic.zone_events import describe_shapes  # imports SciPy

    if not lake.count_rows("zones"):
        raise UserError("The lake has no zones. Give some with `aisnav zones --set zones.file=FILE`.")
    lake.require_results("zone_events")
    zones = lake.collect_table("zones")
    features = zones.select(["zone_id", "name", "kind"]).to_pandas().rename(columns={"name": "zone_name"})
    shapes = describe_shapes(parse_zones_table(zones)).reset_index()
    has_direction = {
        direction: features["zone_id"].isin(shapes["zone_id"][is_match]).to_numpy()
        for direction in DIRECTIONS
        if (is_match := (shapes["leftward"] == direction) | (shapes["rightward"] == direction)).any()
    }
    is_area = features["kind"].to_numpy() == "area"

    def measure_events(events: pa.Table, feature_indexes: np.ndarray) -> dict[str, np.ndarray]:
        is_stay = is_area[feature_indexes]
        is_truncated = get_array(events, "is_truncated")
        is_entry = is_stay & ~get_array(events, "is_entry_truncated")
        directions = get_array(events, "direction")
        duration_h = (get_array(events, "exit_time") - get_array(events, "entry_time")) / HOUR_US
        return {
            "crossings": ~is_stay,
            **{direction: directions == direction for direction in has_direction},
            "stays": is_stay,
            "entries": is_entry,
            "truncated_stays": is_truncated,
            "stay": np.where(is_stay & ~is_truncated, duration_h, np.nan),
            "min_stay": np.where(is_entry & is_truncated, duration_h, np.nan),
        }

    return Subject(
        table="zone_events",
        time_column="entry_time",
        columns=("exit_time", "direction", "is_truncated", "is_entry_truncated"),
        features=features,
        measure_events=measure_events,
        quantiles=_list_quantiles("stay", "min_stay"),
        daily_means=("crossings", "stays", "entries"),
        applicable_features={
            **dict.fromkeys(("crossings", "crossings_per_day"), ~is_area),
            **has_direction,
            **dict.fromkeys(("stays", "stays_per_day", "entries", "entries_per_day", "truncated_stays"), is_area),
        },
    )


def read_lane_subject(lake: Lake) -> Subject:
    lake.require_results("lanes", "lane_passages")
    lanes = lake.collect_table("lanes", ["lane_id", "name", "length_m"])
    lengths_m = get_array(lanes, "length_m")

    def measure_passages(passages: pa.Table, feature_indexes: np.ndarray) -> dict[str, np.ndarray]:
        """A passage counts as the share of the lane that it covers, as in `lanes.passage_count`."""
        covered_m = get_array(passages, "exit_along_m") - get_array(passages, "entry_along_m")
        return {"passages": covered_m.clip(0) / lengths_m[feature_indexes], "entries": np.ones(len(passages), bool)}

    return Subject(
        table="lane_passages",
        time_column="entry_time",
        columns=("entry_along_m", "exit_along_m"),
        features=lanes.select(["lane_id", "name"]).to_pandas().rename(columns={"name": "lane_name"}),
        measure_events=measure_passages,
        daily_means=("passages",),
    )


SUBJECT_READERS = {"harbours": read_harbour_subject, "zones": read_zone_subject, "lanes": read_lane_subject}
