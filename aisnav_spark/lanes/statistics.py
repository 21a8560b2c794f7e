"""The columns of `lanes` that describe a lane's passages.

A passage is weighted by the length of lane that it covers. Each figure thus describes the vessels that pass one
cross-section, averaged along the lane, and a passage that a hole divides still counts once.
"""

from collections.abc import Collection
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.spatial import KDTree

from aisnav_spark.core.arrow import build_table, get_array, rank_values, select_fields
from aisnav_spark.core.length_classes import LENGTH_CLASSES, classify_lengths
from aisnav_spark.core.timestamps import DAY_US, to_day_number
from aisnav_spark.lake.schemas import LANES
from aisnav_spark.lanes.matching import locate_ends

_SPEED_PERCENTS = (10, 50, 90)
_OFFSET_QUANTILES = np.linspace(0, 1, 21)
_STATISTICS_COLUMNS = (
    "passage_count",
    "vessel_count",
    *(f"speed_p{percent}_kn" for percent in _SPEED_PERCENTS),
    "vessel_mix",
    "length_mix",
    "offset_mean_m",
    "offset_std_m",
    "offset_quantiles_m",
)
SUMMARY_SCHEMA = pa.schema(
    [
        *select_fields(LANES, ["lane_id", *_STATISTICS_COLUMNS]),
        pa.field("first_day", pa.int64()),  # day numbers of the first entry and the last exit
        pa.field("last_day", pa.int64()),
    ]
)
_MIN_WEIGHT_M = 0.1  # the resolution of `lane_passages`; keeps each weight positive
# The lanes whose passages show the period for which a region has data.
_MAX_NEIGHBOUR_COUNT = 50
_MAX_NEIGHBOUR_DISTANCE_M = 200_000


def summarise_passages(passages: pa.Table, lane_length_m: float) -> dict[str, Any]:
    """Return a row of `SUMMARY_SCHEMA` for one lane's `passages`, with their vessels' `type` and `length_m`."""
    passages = passages.sort_by([("entry_time", "ascending"), ("vessel_id", "ascending")])  # fixes the order of sums
    weights = np.maximum(get_array(passages, "exit_along_m") - get_array(passages, "entry_along_m"), _MIN_WEIGHT_M)
    passage_count = max(round(weights.sum() / lane_length_m), 1)
    offset_m = get_array(passages, "offset_m")
    offset_mean_m = np.average(offset_m, weights=weights)
    speeds_kn = _compute_quantiles(get_array(passages, "speed_kn"), np.divide(_SPEED_PERCENTS, 100), weights)
    type_indexes, types = rank_values(passages["type"].fill_null("unknown"))
    length_indexes = classify_lengths(get_array(passages, "length_m"))
    return {
        "lane_id": passages["lane_id"][0].as_py(),
        "passage_count": passage_count,
        "vessel_count": len(passages["vessel_id"].unique()),
        **{f"speed_p{percent}_kn": speed_kn for percent, speed_kn in zip(_SPEED_PERCENTS, speeds_kn, strict=True)},
        "vessel_mix": _split_count(passage_count, types.to_pylist(), np.bincount(type_indexes, weights)),
        "length_mix": _split_count(passage_count, list(LENGTH_CLASSES), np.bincount(length_indexes, weights)),
        "offset_mean_m": round(offset_mean_m, 1),
        "offset_std_m": round(np.sqrt(np.average((offset_m - offset_mean_m) ** 2, weights=weights)), 1),
        "offset_quantiles_m": _compute_quantiles(offset_m, _OFFSET_QUANTILES, weights),
        "first_day": get_array(passages, "entry_time")[0] // DAY_US,
        "last_day": get_array(passages, "exit_time").max() // DAY_US,
    }


def add_statistics(lanes: pa.Table, summaries: pa.Table, data_days: Collection[date]) -> pa.Table:
    """Return rows of `LANES`. A lane without a row in `summaries` has counts of 0, and null speeds and offsets.

    Args:
        lanes: Has the other columns of `LANES`.
        summaries: Rows of `SUMMARY_SCHEMA`.
        data_days: The days on which the lake has positions.
    """
    summaries = summaries.take(pc.index_in(lanes["lane_id"], summaries["lane_id"].combine_chunks()))
    columns = {name: lanes[name] for name in lanes.column_names} | {
        name: summaries[name] for name in _STATISTICS_COLUMNS
    }
    for name in ("passage_count", "vessel_count"):
        columns[name] = columns[name].fill_null(0)
    for name in ("vessel_mix", "length_mix"):
        columns[name] = [mix or [] for mix in columns[name].to_pylist()]
    day_counts = _count_data_days(lanes, summaries, data_days)
    columns["passages_per_day"] = (columns["passage_count"].to_numpy() / np.maximum(day_counts, 1)).round(3)
    return build_table(LANES, columns)


def _compute_quantiles(values: np.ndarray, quantiles: np.ndarray, weights: np.ndarray) -> list[float]:
    return np.quantile(values, quantiles, weights=weights, method="inverted_cdf").tolist()


def _split_count(total: int, labels: list[str], weights: np.ndarray) -> list[tuple[str, int]]:
    """Divide `total` in proportion to `weights`, by largest remainders. Labels that get 0 are omitted."""
    quotas = total * weights / weights.sum()
    counts = quotas.astype(int)
    counts[np.argsort(counts - quotas, kind="stable")[: total - counts.sum()]] += 1
    return [(labels[index], int(counts[index])) for index in np.flatnonzero(counts)]


def _count_data_days(lanes: pa.Table, summaries: pa.Table, data_days: Collection[date]) -> np.ndarray:
    """Count the `data_days` from the first to the last passage on each lane or its neighbours.

    Stray dates, and the periods for which only distant regions have data, thus do not lower a lane's rate.
    """
    middle_xyz = locate_ends(lanes).mean(axis=1)
    tree = KDTree(middle_xyz)
    _, neighbours = tree.query(middle_xyz, _MAX_NEIGHBOUR_COUNT, distance_upper_bound=_MAX_NEIGHBOUR_DISTANCE_M)
    # The tree gives a missing neighbour the index `len(lanes)`.
    first_day = np.fmin.reduce(np.append(get_array(summaries, "first_day"), np.nan)[neighbours], axis=1)
    last_day = np.fmax.reduce(np.append(get_array(summaries, "last_day"), np.nan)[neighbours], axis=1)
    day_numbers = np.array(sorted(map(to_day_number, data_days)))
    return np.subtract(day_numbers.searchsorted(last_day, side="right"), day_numbers.searchsorted(first_day))
