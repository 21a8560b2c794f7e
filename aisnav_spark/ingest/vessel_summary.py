"""Choosing each vessel's present details from its history."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.lake.schemas import VESSELS

HISTORY_COLUMNS = ("start_time", "end_time", *VESSELS.names)
MIN_CONFIRMATION_US = 60 * SECOND_US  # receivers that relay one corrupt message stamp it within this time


def summarise_vessels(history: pa.Table) -> pa.Table:
    """Return a row of VESSELS for each vessel in `history`, which has all of their rows.

    Each field takes the latest value that was reported more than once, or else the latest value. A checksum misses
    some corrupt messages, but these do not repeat, as a real change does.
    """
    vessel_ids = history["vessel_id"].unique()
    columns = {name: _choose_values(history, name, vessel_ids) for name in VESSELS.names if name != "vessel_id"}
    return pa.table({"vessel_id": vessel_ids, **columns}, schema=VESSELS)


def _choose_values(history: pa.Table, name: str, vessel_ids: pa.Array) -> pa.ChunkedArray:
    reported = history.select(["vessel_id", name, "start_time", "end_time"]).drop_null()
    spans = reported.group_by(["vessel_id", name]).aggregate([("start_time", "min"), ("end_time", "max")])
    duration_us = np.subtract(get_array(spans, "end_time_max"), get_array(spans, "start_time_min"))
    spans = spans.append_column("is_confirmed", pa.array(duration_us >= MIN_CONFIRMATION_US))
    ranked = spans.sort_by([(key, "descending") for key in ("is_confirmed", "end_time_max", name)])
    return ranked[name].take(pc.index_in(vessel_ids, ranked["vessel_id"].combine_chunks()))  # the first match
