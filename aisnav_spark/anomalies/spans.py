"""Spans: the evidence for the kinds that relate a vessel to something else, which is a zone or another vessel.

A span depends only on the step between two consecutive fixes, and `merge_spans` is associative. So the spans of single
days, or of single micro-batches, merge into the same events as those of all the fixes at once.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from aisnav_spark.anomalies.fixes import MAX_LOOKBACK_S, Fixes
from aisnav_spark.anomalies.kinds import KINDS
from aisnav_spark.config import Sails
from aisnav_spark.core.arrow import build_table, get_array
from aisnav_spark.core.ids import hash_content
from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.geo import sphere
from aisnav_spark.lake.schemas import ANOMALY_SPANS
from aisnav_spark.ports.events import MAX_SILENT_HALT_STEP_M
from aisnav_spark.sails.cleaning import compute_max_step_m
from aisnav_spark.traffic.zone_steps import Steps

# Values of the column `rule`.
ENTRY = "entry"
SPEEDING = "speeding"
ENCOUNTER = "encounter"
# Two spans of one vessel, subject and rule merge if they are at most this far apart.
MAX_MERGE_GAPS_S = {
    ENTRY: 0,  # the margin of a zone already absorbs jitter
    SPEEDING: 600,  # a speed near the limit passes it repeatedly
    ENCOUNTER: 1200,  # a noisy fix interrupts an encounter for a few samples
}
_MIN_MOVING_SPEED_KN = 2  # as at the end of a stop in `sails.motion`
_KEY_COLUMNS = ["vessel_id", "subject_id", "rule"]
_FIRST_COLUMNS = ("first_time", "lon", "lat", "step_s")  # of the earliest span that has a `first_time`
_AGGREGATIONS = {"start_time": "min", "end_time": "max", "last_time": "max", "speed_kn": "max", "distance_m": "min"}


def build_steps(fixes: Fixes, is_selected: np.ndarray, settings: Sails) -> Steps:
    """Return the step that ends at each selected fix. It has no length if no line joins that fix to the previous one.

    A fix that is a jump has no step, and is skipped by the next one's.
    """
    kept = np.flatnonzero(~fixes.is_jump)
    selected = np.flatnonzero(is_selected[kept])
    ends = kept[selected]
    previous = np.maximum(kept[np.maximum(selected - 1, 0)], fixes.vessel_start[ends])
    step_s = fixes.time_s[ends] - fixes.time_s[previous]
    step_m = sphere.compute_distance_m(fixes.xyz[previous], fixes.xyz[ends])
    is_silent_halt = step_m < MAX_SILENT_HALT_STEP_M
    is_joined = ((step_s <= settings.max_gap_s) | is_silent_halt) & (step_s <= MAX_LOOKBACK_S)
    is_joined &= step_m <= compute_max_step_m(settings.max_speed_kn, step_s)
    starts = np.where(is_joined, previous, ends)

    lonlat = np.column_stack([get_array(fixes.table, "lon"), get_array(fixes.table, "lat")])
    time_us = get_array(fixes.table, "time")
    is_moving = fixes.speed_kn > _MIN_MOVING_SPEED_KN
    return Steps(
        vessel_ids=fixes.table["vessel_id"].take(ends).combine_chunks(),
        start=lonlat[starts],
        end=lonlat[ends],
        start_us=time_us[starts],
        end_us=time_us[ends],
        start_speed_kn=fixes.speed_kn[starts],
        end_speed_kn=fixes.speed_kn[ends],
        is_start_moving=is_moving[starts],
        is_under_way=is_moving[starts] | is_moving[ends],
        is_continued=ends == np.append(starts[1:], -1),
    )


def concatenate_spans(tables: Iterable[pa.Table]) -> pa.Table:
    return pa.concat_tables([ANOMALY_SPANS.empty_table(), *tables])


def label_spans(spans: pa.Table) -> np.ndarray:
    """Return, for each of `spans`, its row in the result of `merge_spans`."""
    rows = spans.select(_KEY_COLUMNS).to_pandas()
    rows["start_us"] = get_array(spans, "start_time")
    rows["end_us"] = get_array(spans, "end_time") + rows["rule"].map(MAX_MERGE_GAPS_S).to_numpy(np.int64) * SECOND_US
    rows["key"] = rows.groupby(_KEY_COLUMNS).ngroup()
    rows = rows.sort_values(["key", "start_us"])
    previous_end_us = rows["end_us"].groupby(rows["key"]).cummax().groupby(rows["key"]).shift()
    is_continuation = rows["start_us"] <= previous_end_us
    return (~is_continuation).cumsum().sort_index().to_numpy(np.int64) - 1


def merge_spans(spans: pa.Table) -> pa.Table:
    """Merge the rows of `ANOMALY_SPANS` that overlap or are within their rule's gap. `day` is that of the first."""
    labelled = spans.append_column("label", [label_spans(spans)])
    labelled = labelled.sort_by([(name, "ascending") for name in ("label", *_FIRST_COLUMNS)])  # nulls come last
    firsts = labelled.take(np.unique(get_array(labelled, "label"), return_index=True)[1])
    totals = labelled.group_by("label").aggregate(list(_AGGREGATIONS.items())).sort_by("label")
    columns = {name: firsts[name] for name in (*_KEY_COLUMNS, *_FIRST_COLUMNS, "day")}
    columns |= {name: totals[f"{name}_{function}"] for name, function in _AGGREGATIONS.items()}
    return build_table(ANOMALY_SPANS, columns)


def list_span_rows(spans: pa.Table) -> list[dict[str, Any]]:
    """Return `spans`, which all have a `first_time`, with `first_us`, `duration_s` and the position `xyz`."""
    first_us = get_array(spans, "first_time")
    durations_s = (get_array(spans, "last_time") - first_us) / SECOND_US
    points = sphere.to_xyz(get_array(spans, "lon"), get_array(spans, "lat"))
    return [
        row | {"first_us": time_us, "duration_s": duration_s, "xyz": xyz}
        for row, time_us, duration_s, xyz in zip(
            spans.to_pylist(), first_us.tolist(), durations_s.tolist(), points, strict=True
        )
    ]


def build_anomaly_row(span: Mapping[str, Any], kind: int, score: float, explanation: str) -> dict[str, Any]:
    """Convert a result of `list_span_rows` to a row of `ANOMALIES`."""
    lon = round(span["lon"], 6)
    lat = round(span["lat"], 6)
    return {
        "anomaly_id": hash_content(span["vessel_id"], span["rule"], span["subject_id"], span["first_us"]),
        "vessel_id": span["vessel_id"],
        "start_time": span["first_time"],
        "end_time": span["last_time"],
        "kind": KINDS[kind],
        "score": score,
        "explanation": explanation,
        "lon": lon,
        "lat": lat,
        "geometry": shapely.MultiPoint([(lon, lat)]).wkb,
    }


def index_vessels(vessels: pa.Table, vessel_ids: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Map each of `vessel_ids` to its last row of `vessels`, or to a row of nulls."""
    unknown_vessel = dict.fromkeys(vessels.column_names)
    rows = {vessel_id: unknown_vessel | {"vessel_id": vessel_id} for vessel_id in vessel_ids}
    is_requested = pc.is_in(vessels["vessel_id"], pa.array(rows, pa.string()))
    return rows | {row["vessel_id"]: row for row in vessels.filter(is_requested).to_pylist()}
