"""Sums by feature, day and vessel type, from which the page totals any period and types."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.core.arrow import combine_batches, get_array, split_into_lists, sum_batches, sum_by_keys
from aisnav_spark.core.timestamps import DAY_US
from aisnav_spark.queries.stats_subjects import Subject
from aisnav_spark.queries.vessel_types import VesselTypes
from aisnav_spark.queries.view import LakeView

type Measure = Callable[[pa.Table], Mapping[str, np.ndarray]]

_BATCH_ROWS = 250_000


@dataclass(frozen=True, kw_only=True)
class DailyCounter:
    """As in `aisnav stats`, an event counts on the day on which it begins, if that is one of `data_days`."""

    view: LakeView
    vessel_types: VesselTypes
    data_days: np.ndarray

    def scan_events(self, table_name: str, time_column: str, columns: Sequence[str]) -> Iterable[pa.Table]:
        conditions = self.view.get_start_conditions(table_name, time_column)
        batches = self.view.lake.scan_table(table_name, ["vessel_id", time_column, *columns], conditions, ["vessel_id"])
        for events in combine_batches(batches, _BATCH_ROWS):
            yield events.filter(np.isin(get_array(events, time_column) // DAY_US, self.data_days))

    def sum_events(
        self, batches: Iterable[pa.Table], time_column: str, id_columns: Sequence[str], measure: Measure
    ) -> pa.Table:
        """Return `id_columns`, `day`, `type` and the sum of each array of `measure`, for the events with all IDs."""
        keys = [*id_columns, "day", "type"]

        def sum_batch(events: pa.Table) -> pa.Table:
            for name in id_columns:
                events = events.filter(events[name].is_valid())
            columns = {
                **{name: events[name] for name in id_columns},
                "day": get_array(events, time_column) // DAY_US,
                "type": self.vessel_types.look_up_types(events),
                **{name: values + 0 for name, values in measure(events).items()},  # booleans become integers
            }
            return sum_by_keys([pa.table(columns)], keys)

        return sum_batches(map(sum_batch, batches), keys)

    def sum_subject(
        self, subject: Subject, select_measures: Callable[[Mapping[str, np.ndarray]], Mapping[str, np.ndarray]]
    ) -> pa.Table:
        """Sum what `select_measures` makes of the measures of `aisnav stats`, and of each event's `feature` index."""
        id_column = subject.features.columns[0]
        feature_ids = pa.array(subject.features[id_column], pa.string())

        def measure_events(events: pa.Table) -> Mapping[str, np.ndarray]:
            feature_indexes = pc.index_in(events[id_column], feature_ids).to_numpy()
            return select_measures({"feature": feature_indexes, **subject.measure_events(events, feature_indexes)})

        batches = self.scan_events(subject.table, subject.time_column, [id_column, *subject.columns])
        batches = (events.filter(pc.is_in(events[id_column], feature_ids)) for events in batches)
        return self.sum_events(batches, subject.time_column, [id_column], measure_events)


def attach_counts(features: pa.Table, counts: pa.Table, max_features: int, max_count_rows: int) -> pa.Table:
    """Return the busiest `features`, with a list column `daily_<name>` for `day`, `type` and each sum of `counts`.

    Args:
        features: Those that have no counts come last.
        counts: A result of `sum_events`. Its ID columns are also in `features`, and its first sum ranks them.
        max_features: The limit on the rows of the result.
        max_count_rows: The limit on the rows of `counts` that they hold.
    """
    key_count = counts.column_names.index("day")
    id_columns = counts.column_names[:key_count]
    build_index = partial(_build_index, id_columns=id_columns)
    feature_indexes = build_index(features).get_indexer(build_index(counts))
    counts = counts.drop_columns(id_columns).filter(feature_indexes >= 0)
    feature_indexes = feature_indexes[feature_indexes >= 0]
    totals = np.bincount(feature_indexes, counts[2].to_numpy(), len(features))
    row_counts = np.bincount(feature_indexes, minlength=len(features))
    order = np.argsort(-totals, kind="stable")[:max_features]
    order = order[np.cumsum(row_counts[order]) <= max_count_rows]

    ranks = np.full(len(features), len(features))
    ranks[order] = np.arange(len(order))
    counts = counts.take(np.lexsort((get_array(counts, "day"), get_array(counts, "type"), ranks[feature_indexes])))
    features = features.take(order)
    for name in counts.column_names:
        features = features.append_column(
            f"daily_{name}", split_into_lists(counts[name].combine_chunks(), row_counts[order])
        )
    return features


def _build_index(rows: pa.Table, id_columns: Sequence[str]) -> pd.Index:
    return pd.MultiIndex.from_arrays([get_array(rows, name) for name in id_columns])
