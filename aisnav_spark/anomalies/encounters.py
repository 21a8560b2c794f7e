"""The kind `encounter`, by Global Fishing Watch's rule: two vessels stay side by side at sea.

Each slow vessel's position is interpolated at the same instants, its *samples*. A k-d tree over position and time then
finds each sample's few nearest neighbours, so the cost is in proportion to the samples.
"""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.spatial import KDTree

from aisnav_spark.anomalies.explanations import describe_place, format_distance, format_duration
from aisnav_spark.anomalies.fixes import Fixes
from aisnav_spark.anomalies.kinds import ENCOUNTER as ENCOUNTER_KIND
from aisnav_spark.anomalies.kinds import compute_score
from aisnav_spark.anomalies.ports_and_routes import PortsAndRoutes
from aisnav_spark.anomalies.spans import (
    ENCOUNTER,
    build_anomaly_row,
    build_steps,
    index_vessels,
    list_span_rows,
    merge_spans,
)
from aisnav_spark.core.arrow import build_table, get_array, rank_values
from aisnav_spark.core.timestamps import DAY_US, SECOND_US
from aisnav_spark.geo import coastline, gazetteer, sphere
from aisnav_spark.lake.schemas import ANOMALIES, ANOMALY_SPANS
from aisnav_spark.sails.fragments import MARGIN_US
from aisnav_spark.traffic.zone_steps import Steps

SAMPLE_SCHEMA = pa.schema({"vessel_id": pa.string(), "time": pa.int64(), "lon": pa.float64(), "lat": pa.float64()})
MAX_STEP_US = MARGIN_US  # a longer step is not interpolated

# Global Fishing Watch's rule.
_MAX_SEPARATION_M = 500
_MAX_SPEED_KN = 2
_MIN_DURATION_S = 2 * 3600
_MIN_PORT_DISTANCE_M = 10_000

_SAMPLE_INTERVAL_US = 300 * SECOND_US
_MAX_NEIGHBOUR_COUNT = 2  # one on each side; more are a fleet on its ground, or at anchor. This also bounds the cost
_MIN_SHORE_DISTANCE_M = 2000  # nearer, vessels lie at moorings and in locks that are too quiet to be found as ports
_ATTENDING_TYPES = ("tug", "service")  # lying alongside is their work; `service` includes pilots and tenders
# Base stations, aircraft, rescue beacons, a ship's own boats and aids to navigation (ITU-R M.585).
_NON_SHIP_ID_PATTERN = re.compile(r"(00\d|111|9[789]\d)\d{6}")
_PAIR_COLUMNS = ("vessel_id", "subject_id")
_MODEST_DURATION_S = _MIN_DURATION_S  # has size 1
_MAX_SIZE = 6  # a transhipment takes about half a day


def sample_slow_steps(steps: Steps, ports_and_routes: PortsAndRoutes) -> pa.Table:
    """Return the samples after the start and up to the end of each slow step, except near a berth or an anchorage."""
    step_us = steps.end_us - steps.start_us
    first_numbers = steps.start_us // _SAMPLE_INTERVAL_US + 1
    sample_counts = steps.end_us // _SAMPLE_INTERVAL_US + 1 - first_numbers
    indexes = np.flatnonzero((sample_counts > 0) & (step_us <= MAX_STEP_US))
    start_xyz = sphere.to_xyz(*steps.start[indexes].T)
    displacement_m = sphere.to_xyz(*steps.end[indexes].T) - start_xyz
    is_candidate = sphere.compute_norm(displacement_m) < _MAX_SPEED_KN * sphere.KNOT_M_S * step_us[indexes] / SECOND_US
    is_candidate[is_candidate] = ~ports_and_routes.is_near_berth_or_anchorage(
        start_xyz[is_candidate], _MIN_PORT_DISTANCE_M
    )

    rows = np.repeat(np.flatnonzero(is_candidate), sample_counts[indexes[is_candidate]])
    sample_steps = indexes[rows]
    rank_in_step = np.arange(len(rows)) - np.searchsorted(rows, rows)
    time_us = (first_numbers[sample_steps] + rank_in_step) * _SAMPLE_INTERVAL_US
    fractions = (time_us - steps.start_us[sample_steps]) / step_us[sample_steps]
    lon, lat = sphere.to_lonlat(start_xyz[rows] + fractions[:, None] * displacement_m[rows])
    return pa.table([steps.vessel_ids.take(sample_steps), time_us, lon, lat], schema=SAMPLE_SCHEMA)


def sample_day(day: int, fixes: Fixes, ports_and_routes: PortsAndRoutes) -> pa.Table:
    """Return the samples of day number `day`. `fixes` include `MAX_STEP_US` of the adjacent days."""
    steps = build_steps(fixes, get_array(fixes.table, "time") >= day * DAY_US, ports_and_routes.settings)
    samples = sample_slow_steps(steps, ports_and_routes)
    return samples.filter(get_array(samples, "time") // DAY_US == day)


def match_samples(samples: pa.Table) -> pa.Table:
    return merge_spans(pair_samples(samples))


def pair_samples(samples: pa.Table) -> pa.Table:
    """Return a row of `ANOMALY_SPANS` for each time and pair of vessels that are near each other, the lower ID first.

    `samples` has all the vessels at each of its times.
    """
    vessel_ranks, _ = rank_values(samples["vessel_id"])
    time_us = get_array(samples, "time")
    lon = get_array(samples, "lon")
    lat = get_array(samples, "lat")
    time_axis_m = time_us // _SAMPLE_INTERVAL_US * 2 * _MAX_SEPARATION_M  # no two times are neighbours
    points = np.column_stack([sphere.to_xyz(lon, lat), time_axis_m])
    # The nearest point is the sample itself, and one more than the limit shows a crowd.
    distances_m, neighbours = KDTree(points, balanced_tree=False).query(
        points, k=_MAX_NEIGHBOUR_COUNT + 2, distance_upper_bound=_MAX_SEPARATION_M
    )
    is_crowded = np.isfinite(distances_m[:, -1])
    first, columns = np.nonzero(np.isfinite(distances_m) & ~is_crowded[:, None])
    second = neighbours[first, columns]
    is_pair = (vessel_ranks[first] < vessel_ranks[second]) & ~is_crowded[second]
    distance_m = distances_m[first, columns][is_pair]
    first = first[is_pair]
    spans = {
        "vessel_id": samples["vessel_id"].take(first),
        "subject_id": samples["vessel_id"].take(second[is_pair]),
        "rule": ENCOUNTER,
        **dict.fromkeys(("start_time", "end_time", "first_time", "last_time"), time_us[first]),
        "lon": lon[first],
        "lat": lat[first],
        "distance_m": distance_m,
        "day": (time_us[first] // DAY_US).astype(np.int32),
    }
    return build_table(ANOMALY_SPANS, spans)


def mask_long_spans(spans: pa.Table) -> np.ndarray:
    return get_array(spans, "last_time") - get_array(spans, "first_time") >= _MIN_DURATION_S * SECOND_US


def build_encounters(spans: pa.Table, vessels: pa.Table) -> pa.Table:
    """Return a row of `ANOMALIES` for each of the merged `spans` that is long, at sea, and between two ships."""
    spans = spans.filter(mask_long_spans(spans))
    is_near_shore, is_on_land = coastline.classify_shore_proximity(
        get_array(spans, "lon"), get_array(spans, "lat"), _MIN_SHORE_DISTANCE_M
    )
    span_rows = list_span_rows(spans.filter(~is_near_shore & ~is_on_land))
    vessels_by_id = index_vessels(vessels, (span[column] for span in span_rows for column in _PAIR_COLUMNS))
    rows = []
    for span in span_rows:
        pair = [vessels_by_id[span[column]] for column in _PAIR_COLUMNS]
        # The data may show too few calls at a seaport for it to be found.
        is_near_seaport = bool(gazetteer.find_seaports(span["xyz"], _MIN_PORT_DISTANCE_M, max_count=1))
        if all(map(_is_independent_ship, pair)) and not is_near_seaport:
            names = " and ".join(map(_describe_vessel, pair))
            explanation = (
                f"{names} stayed together for {format_duration(span['duration_s'])}, "
                f"mostly under {_MAX_SPEED_KN} kn, {format_distance(span['distance_m'])} apart at the closest, "
                f"starting {describe_place(span['xyz'])}"
            )
            length_m = max(vessel["length_m"] or 0 for vessel in pair) or math.nan
            score = compute_score(
                ENCOUNTER_KIND, min(span["duration_s"] / _MODEST_DURATION_S, _MAX_SIZE), length_m=length_m
            )
            row = build_anomaly_row(span, ENCOUNTER_KIND, score, explanation)
            rows.append(row | {"other_vessel_id": span["subject_id"]})
    return pa.Table.from_pylist(rows, ANOMALIES)


def _is_independent_ship(vessel: Mapping[str, Any]) -> bool:
    return vessel["type"] not in _ATTENDING_TYPES and not _NON_SHIP_ID_PATTERN.fullmatch(vessel["vessel_id"])


def _describe_vessel(vessel: Mapping[str, Any]) -> str:
    return f"{vessel['name']} ({vessel['vessel_id']})" if vessel["name"] else vessel["vessel_id"]
