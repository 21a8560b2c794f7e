"""How far a change in a vessel's visits can reach among its port calls."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from aisnav_spark.core.arrow import build_table, get_array

CALL_TIME_COLUMNS = ("vessel_id", "arrival_time", "departure_time")
# A time is null where the vessel has no bounding call on that side.
BOUNDING_CALLS_SCHEMA = pa.schema(
    {
        "vessel_id": pa.string(),
        "earlier_arrival_us": pa.int64(),
        "later_arrival_us": pa.int64(),
        "later_departure_us": pa.int64(),
    }
)
# The nearest call can vanish, which changes the second one's next or previous harbour to the third one's.
_BOUNDING_RANK = 3


def find_bounding_calls(calls: pa.Table, changed_ranges_us: Sequence[tuple[int, int]]) -> pa.Table:
    """For each vessel and range, return the nearest calls before and after it that a change within it cannot alter.

    `calls` has the `CALL_TIME_COLUMNS` of all the stored calls of some vessels.
    """
    rows = pd.DataFrame({name: get_array(calls, name) for name in CALL_TIME_COLUMNS}).sort_values("arrival_time")
    vessel_ids = np.unique(rows["vessel_id"])

    def select_calls(is_candidate: pd.Series, index: int) -> pd.DataFrame:
        selected = rows[is_candidate].groupby("vessel_id").nth(index)
        return selected.set_index("vessel_id").astype("Int64").reindex(vessel_ids)

    tables = []
    for start_us, end_us in changed_ranges_us:
        earlier = select_calls(rows["arrival_time"] < start_us, -_BOUNDING_RANK)
        later = select_calls(rows["arrival_time"] >= end_us, _BOUNDING_RANK - 1)
        columns = {
            "vessel_id": vessel_ids,
            "earlier_arrival_us": pa.array(earlier["arrival_time"]),
            "later_arrival_us": pa.array(later["arrival_time"]),
            "later_departure_us": pa.array(later["departure_time"]),
        }
        tables.append(build_table(BOUNDING_CALLS_SCHEMA, columns))
    return pa.concat_tables(tables)
