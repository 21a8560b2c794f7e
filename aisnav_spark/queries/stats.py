"""Traffic statistics by harbour, zone or lane, from one pass over a table of events and without Spark."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.errors import UserError
from aisnav_spark.core.length_classes import LENGTH_CLASSES, classify_lengths
from aisnav_spark.core.ship_types import TYPE_NAMES
from aisnav_spark.core.terminal import escape_controls
from aisnav_spark.core.timestamps import DAY_US
from aisnav_spark.lake.backend import Condition
from aisnav_spark.queries.stats_periods import PERIOD_NAMES, Periods, read_periods
from aisnav_spark.queries.stats_quantiles import compute_quantile
from aisnav_spark.queries.stats_subjects import SUBJECT_READERS, Subject
from aisnav_spark.queries.view import LakeView

_CLASS_LABELS = {"type": (*sorted(TYPE_NAMES), "unknown"), "length": LENGTH_CLASSES}  # by grouping
_DECIMALS = 4  # of hours, this is under a second
_MIN_MERGE_ROW_COUNT = 1_000_000  # fewer partial sums are not worth merging


@dataclass(frozen=True, kw_only=True)
class _Totals:
    """Both are indexed by `feature`, `period` and the class groupings, and have only the groups with events."""

    sums: pd.DataFrame  # and the number of distinct `vessels`
    quantiles: pd.DataFrame


def compute_statistics(
    view: LakeView, subject_name: str, groupings: Sequence[str] = (), names: Sequence[str] = ()
) -> pa.Table:
    """Return a row for each feature, period and class, the busiest feature first.

    An event counts once, in the period in which it begins. The figures of a period without data are null.

    Args:
        view: The lake, and the vessels and time range to count.
        subject_name: A key of `SUBJECT_READERS`.
        groupings: At most one of `PERIOD_NAMES`, and any of `type` and `length`.
        names: The names or IDs of the features to list. Empty lists them all.
    """
    if subject_name not in SUBJECT_READERS:
        raise UserError(f"There are no statistics of {subject_name}. Choose one of: {', '.join(SUBJECT_READERS)}.")
    period_name, class_names = _parse_groupings(groupings)
    subject = SUBJECT_READERS[subject_name](view.lake)
    feature_indexes = _select_features(subject.features, names, subject_name)
    periods = read_periods(view, subject.table, period_name)
    totals = _sum_events(view, subject, feature_indexes, periods, class_names)
    keys = _list_groups(subject, totals, feature_indexes, len(periods.first_days))

    columns = {name: pa.array(values.iloc[keys["feature"]], pa.string()) for name, values in subject.features.items()}
    if period_name:
        columns[period_name] = pa.array(periods.first_days[keys["period"]].astype("datetime64[D]"))
    for name in class_names:
        columns[name] = pa.array(_CLASS_LABELS[name]).take(pa.array(keys[name], pa.int64(), from_pandas=True))
    return pa.table(columns | _build_figures(subject, totals, keys, periods))


def _parse_groupings(groupings: Sequence[str]) -> tuple[str | None, list[str]]:
    """Return the period, if there is one, and the classes."""
    choices = (*PERIOD_NAMES, *_CLASS_LABELS)
    for grouping in groupings:
        if grouping not in choices:
            raise UserError(f"Cannot group by {grouping}. Choose from: {', '.join(choices)}.")
    period_names = [name for name in PERIOD_NAMES if name in groupings]
    if len(period_names) > 1:
        raise UserError(f"Cannot group by both {period_names[0]} and {period_names[1]}. Choose one period.")
    return next(iter(period_names), None), [name for name in _CLASS_LABELS if name in groupings]


def _select_features(features: pd.DataFrame, names: Sequence[str], subject_name: str) -> np.ndarray:
    """Return the indexes of the features that have any of `names` as their ID or name, ignoring case."""
    labels = features.iloc[:, :2].fillna("")
    is_selected = np.full(len(features), not names)
    for name in names:
        is_match = (labels.map(str.casefold) == name.strip().casefold()).any(axis=1).to_numpy()
        if not is_match.any():
            close_names = difflib.get_close_matches(name.title(), labels.iloc[:, 1].tolist(), n=1)
            suggestion = f" Did you mean {escape_controls(close_names[0])}?" if close_names else ""
            raise UserError(f"None of the lake's {subject_name} has the ID or name {name}.{suggestion}")
        is_selected |= is_match
    return np.flatnonzero(is_selected)


def _classify_vessels(vessels: pa.Table) -> dict[str, np.ndarray]:
    """Return each vessel's index into `_CLASS_LABELS`, by grouping."""
    type_indexes = pc.index_in(vessels["type"].fill_null("unknown"), pa.array(_CLASS_LABELS["type"]))
    return {"type": type_indexes.to_numpy(), "length": classify_lengths(get_array(vessels, "length_m"))}


def _sum_events(
    view: LakeView, subject: Subject, feature_indexes: np.ndarray, periods: Periods, class_names: Sequence[str]
) -> _Totals:
    """Reduce each batch to its sums by group and vessel. Of a single event, only its samples are kept."""
    lake = view.lake
    id_column = subject.features.columns[0]
    feature_ids = pa.array(subject.features[id_column].iloc[feature_indexes], pa.string())
    conditions: list[Condition] = [
        *view.get_start_conditions(subject.table, subject.time_column),
        (id_column, "in", feature_ids),
    ]
    vessels = lake.collect_table("vessels", ["vessel_id", "type", "length_m"])
    vessel_ids = pd.Index(get_array(vessels, "vessel_id"))
    vessel_classes = _classify_vessels(vessels)
    group_keys = ["feature", "period", *class_names]
    sample_names = subject.list_sample_names()

    def sum_by_vessel(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(frames).groupby([*group_keys, "vessel"], as_index=False, sort=False).sum()

    partial_sums: list[pd.DataFrame] = []
    samples = []
    for events in lake.scan_table(
        subject.table, [id_column, "vessel_id", subject.time_column, *subject.columns], conditions
    ):
        events = events.filter(np.isin(get_array(events, subject.time_column) // DAY_US, periods.data_days))
        features = feature_indexes[pc.index_in(events[id_column], feature_ids).to_numpy()]
        vessel_indexes = vessel_ids.get_indexer(get_array(events, "vessel_id"))
        rows = pd.DataFrame(
            {
                "feature": features,
                "period": periods.locate_times(get_array(events, subject.time_column)),
                **{name: vessel_classes[name][vessel_indexes] for name in class_names},
                "vessel": vessel_indexes,
                **subject.measure_events(events, features),
            }
        )
        samples.append(rows[[*group_keys, *sample_names]].dropna(subset=sample_names, how="all"))
        partial_sums.append(sum_by_vessel([rows.drop(columns=sample_names)]))
        # Merging only after the rows have doubled keeps the total cost linear.
        if sum(map(len, partial_sums)) > max(2 * len(partial_sums[0]), _MIN_MERGE_ROW_COUNT):
            partial_sums = [sum_by_vessel(partial_sums)]

    vessel_sums = sum_by_vessel(partial_sums).drop(columns="vessel")
    vessel_sums["vessels"] = vessel_sums[list(subject.daily_means)].any(axis=1)
    all_samples = pd.concat(samples, ignore_index=True)
    sums = vessel_sums.groupby(group_keys).sum()
    quantiles = {name: compute_quantile(all_samples, group_keys, entry) for name, entry in subject.quantiles.items()}
    return _Totals(sums=sums, quantiles=pd.DataFrame(quantiles, index=sums.index))


def _list_groups(subject: Subject, totals: _Totals, feature_indexes: np.ndarray, period_count: int) -> pd.DataFrame:
    """Return the rows' keys: every period, for each class that a feature has. Without events, its class is NaN."""
    event_counts = totals.sums[list(subject.daily_means)].groupby("feature").sum().max(axis=1)
    features = subject.features.iloc[feature_indexes]
    ranking = pd.DataFrame(
        {
            "feature": feature_indexes,
            "event_count": event_counts.reindex(feature_indexes, fill_value=0).to_numpy().round(_DECIMALS),
            "name": features.iloc[:, 1].to_numpy(),
            "id": features.iloc[:, 0].to_numpy(),
        }
    ).sort_values(["event_count", "name", "id"], ascending=[False, True, True])
    classes = totals.sums.index.to_frame(index=False).drop(columns="period").drop_duplicates()
    keys = ranking[["feature"]].merge(pd.DataFrame({"period": np.arange(period_count)}), how="cross")
    return keys.merge(classes.sort_values(list(classes.columns)), on="feature", how="left")


def _build_figures(subject: Subject, totals: _Totals, keys: pd.DataFrame, periods: Periods) -> dict[str, pa.Array]:
    index = pd.MultiIndex.from_frame(keys)
    day_counts = periods.count_data_days()[keys["period"]]
    figures = {}
    for name, sums in totals.sums.reindex(index, fill_value=0).items():
        figures[name] = sums.to_numpy()
        if name in subject.daily_means:
            figures[f"{name}_per_day"] = figures[name] / np.maximum(day_counts, 1)
    figures |= {name: values.to_numpy(float) for name, values in totals.quantiles.reindex(index).items()}

    columns = {"days_with_data": pa.array(day_counts)}
    for name, values in figures.items():
        is_null = (day_counts == 0) | np.isnan(values)
        if name in subject.applicable_features:
            is_null |= ~subject.applicable_features[name][keys["feature"]]
        columns[name] = pa.array(values.round(_DECIMALS), mask=is_null)
    return columns
