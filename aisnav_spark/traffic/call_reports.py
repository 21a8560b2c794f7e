"""What `vessel_history` says about a vessel around a time. No look-up reads beyond the adjacent days."""

import numpy as np
import pandas as pd
import pyarrow as pa

from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.timestamps import DAY_US

HISTORY_COLUMNS = ("vessel_id", "start_time", "end_time", "type", "draught_m")


class ReportIndex:
    """Rows of `vessel_history`, each of which lies within one day. Each argument has one entry for each look-up."""

    def __init__(self, history: pa.Table) -> None:
        self._rows = pd.DataFrame({name: get_array(history, name) for name in HISTORY_COLUMNS})
        self._rows["day"] = self._rows["start_time"] // DAY_US

    def _find_overlaps(self, vessel_ids: np.ndarray, start_us: np.ndarray, end_us: np.ndarray) -> pd.DataFrame:
        """Return the rows that overlap each range of at most a day, clipped to it, with the index of the `lookup`."""
        lookups = pd.DataFrame({"lookup": np.arange(len(vessel_ids)), "vessel_id": vessel_ids})
        lookups_by_day = pd.concat([lookups.assign(day=start_us // DAY_US + offset) for offset in (0, 1)])
        rows = lookups_by_day.merge(self._rows, on=["vessel_id", "day"])
        rows["first_us"] = np.maximum(rows["start_time"], start_us[rows["lookup"]])
        rows["last_us"] = np.minimum(rows["end_time"], end_us[rows["lookup"]])
        return rows[rows["first_us"] <= rows["last_us"]]

    def mask_reported(self, vessel_ids: np.ndarray, start_us: np.ndarray, end_us: np.ndarray) -> np.ndarray:
        """Return whether each vessel was reporting at some time from `start_us` to `end_us`, at most a day later."""
        return np.isin(np.arange(len(vessel_ids)), self._find_overlaps(vessel_ids, start_us, end_us)["lookup"])

    def find_latest_values(self, column: str, vessel_ids: np.ndarray, time_us: np.ndarray) -> pd.Series:
        """Return the last value of `column` in the 24 hours up to `time_us`, or NaN.

        A value that is interrupted within a day has one row, so of two rows that cover a time, the later one applies.
        """
        rows = self._find_overlaps(vessel_ids, time_us - DAY_US, time_us).dropna(subset=column)
        latest_rows = rows.sort_values(["last_us", "start_time", column]).drop_duplicates("lookup", keep="last")
        return latest_rows.set_index("lookup")[column].reindex(range(len(vessel_ids)))
