"""The names, types and sizes that a feed reports: the rows of `live_vessels`, and each vessel's present details."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.core.arrow import TIMESTAMP, build_table, get_array
from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.ingest.vessel_summary import HISTORY_COLUMNS, MIN_CONFIRMATION_US, summarise_vessels
from aisnav_spark.lake.schemas import LIVE_TABLES, VESSEL_HISTORY

# One row for each vessel and set of details. `stored_time` is that of its last row in `live_vessels`.
DETAILS_SCHEMA = pa.schema(
    [*(field for field in VESSEL_HISTORY if field.name != "file_id"), ("stored_time", TIMESTAMP)]
)
_AGGREGATES = {"start_time": "min", "end_time": "max", "stored_time": "max"}
_DETAIL_COLUMNS = [name for name in DETAILS_SCHEMA.names if name not in ("vessel_id", *_AGGREGATES)]
_REFRESH_INTERVAL_US = 3600 * SECOND_US  # unchanged details are stored again, so that `update` knows the latest


def select_details(history: pa.Table) -> pa.Table:
    """Convert the rows of `VESSEL_HISTORY` that have any detail to `DETAILS_SCHEMA`."""
    has_details = np.any([history[name].is_valid().to_numpy() for name in _DETAIL_COLUMNS], axis=0)
    return _convert_to_schema(history.filter(has_details), DETAILS_SCHEMA)


def merge_details(known: pa.Table, reported: pa.Table) -> tuple[pa.Table, pa.Table]:
    """Add `reported` to `known`, both of `DETAILS_SCHEMA`.

    A set of details is stored when it is first reported, when a later report confirms it, and then once an hour.

    Returns:
        The merged details, and the rows to append to `live_vessels`.
    """
    groups = pa.concat_tables([known, reported]).group_by(["vessel_id", *_DETAIL_COLUMNS], use_threads=False)
    details = groups.aggregate(list(_AGGREGATES.items()))
    details = details.rename_columns({f"{name}_{function}": name for name, function in _AGGREGATES.items()})
    is_new = details["stored_time"].is_null().to_numpy()
    start_us = get_array(details, "start_time")
    end_us = get_array(details, "end_time")
    stored_us = pc.coalesce(details["stored_time"], details["start_time"]).cast(pa.int64()).to_numpy()
    is_confirmed = stored_us - start_us >= MIN_CONFIRMATION_US
    is_due = end_us - stored_us >= np.where(is_confirmed, _REFRESH_INTERVAL_US, MIN_CONFIRMATION_US)

    rows = [
        _to_live_vessels(details.filter(is_new), "start_time"),
        _to_live_vessels(details.filter(is_due), "end_time"),
    ]
    merged = _convert_to_schema(details, DETAILS_SCHEMA, stored_time=np.where(is_due, end_us, stored_us))
    return merged, pa.concat_tables(rows)


def summarise_details(details: pa.Table, stored_vessels: pa.Table) -> pa.Table:
    """Return rows of `VESSELS`, as `update` would. The values in `stored_vessels` count as confirmed, and as older."""
    stored_details = _convert_to_schema(stored_vessels, DETAILS_SCHEMA, start_time=0, end_time=MIN_CONFIRMATION_US)
    return summarise_vessels(pa.concat_tables([stored_details, details]).select(HISTORY_COLUMNS))


def _to_live_vessels(details: pa.Table, time_column: str) -> pa.Table:
    ship_type = pc.coalesce(details["type_code"].cast(pa.string()), details["type"])
    return _convert_to_schema(details, LIVE_TABLES["live_vessels"], time=details[time_column], ship_type=ship_type)


def _convert_to_schema(table: pa.Table, schema: pa.Schema, **columns: object) -> pa.Table:
    """Return the columns of `schema`, from `columns`, or else from `table`, or else null."""
    return build_table(schema, dict(zip(table.column_names, table.columns, strict=True)) | columns, len(table))
