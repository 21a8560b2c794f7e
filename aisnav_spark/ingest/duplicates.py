"""Resolving duplicate positions, among new rows and stored ones together.

A position record is one file's report of a position. Of a position's records, one becomes the stored row, and the
others go in its `copies` column. Reloading one file thus never loses another's report, and no result depends on the
order of loading.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.core.arrow import build_table, get_array, rank_values
from aisnav_spark.core.runs import mark_run_starts
from aisnav_spark.core.timestamps import DAY_US
from aisnav_spark.geo.sphere import is_in_box
from aisnav_spark.lake.schemas import POSITIONS

_KEY_COLUMNS = ("vessel_id", "time", "lon", "lat")  # records that agree in these are duplicates
_MOTION_COLUMNS = ("sog_kn", "cog_deg", "heading_deg")  # NaN where a report lacks the value
_OPTIONAL_COLUMNS = (*_MOTION_COLUMNS, "status")
NUMERIC_COLUMNS = ("lon", "lat", *_OPTIONAL_COLUMNS)
POSITION_RECORD_SCHEMA = pa.schema(
    {"vessel_id": pa.string(), "time": pa.int64()}  # microseconds from 1970
    | dict.fromkeys(NUMERIC_COLUMNS, pa.float64())
    | {"status": pa.int8()}  # null, not NaN, where a report lacks it
    | {"file_id": pa.int64(), "is_new": pa.bool_()}  # `is_new` is False for a record that comes from the lake
)


def to_earlier_version_id(file_id: Any) -> Any:
    """Return the `file_id` of the rows that an earlier version of a file left within the present one's time range.

    The file's own ID and time range thus select exactly its present version, which is what a correction replaces.
    `file_id` is an integer, an array or a Spark column.
    """
    return -1 - file_id


@dataclass(frozen=True, kw_only=True)
class PurgeFilter:
    """The stored records to delete or to retire. Time ranges are closed, and by file ID."""

    bbox: tuple[float, float, float, float] | None = None  # records outside it are deleted
    file_ids: Sequence[int] = ()  # all their records are deleted
    time_ranges_us: Mapping[int, tuple[int, int]] = field(default_factory=dict)  # records within are deleted
    succeeded_ranges_us: Mapping[int, tuple[int, int]] = field(default_factory=dict)  # see `to_earlier_version_id`


def mark_records_in_ranges(records: pa.Table, time_ranges_us: Mapping[int, tuple[int, int]]) -> np.ndarray:
    """Flag the records whose `time` is within the closed range of their `file_id`."""
    empty_range = (0, -1)
    range_index = pc.index_in(records["file_id"], pa.array(time_ranges_us.keys(), pa.int64())).fill_null(-1)
    start_us, end_us = np.array([*time_ranges_us.values(), empty_range])[range_index.to_numpy()].T
    time_us = get_array(records, "time")
    return (time_us >= start_us) & (time_us <= end_us)


def to_position_records(positions: pa.Table, purge: PurgeFilter) -> pa.Table:
    """Expand stored positions and their `copies` to POSITION_RECORD_SCHEMA, and apply `purge` to them."""
    rows = _expand_copies(positions)
    time_us = get_array(rows, "time")
    file_id = get_array(rows, "file_id")
    numbers = {name: get_array(rows, name).astype(float) for name in NUMERIC_COLUMNS}
    is_kept = ~np.isin(file_id, purge.file_ids) & ~mark_records_in_ranges(rows, purge.time_ranges_us)
    if purge.bbox:
        is_kept &= is_in_box(numbers["lon"], numbers["lat"], purge.bbox)
    is_succeeded = mark_records_in_ranges(rows, purge.succeeded_ranges_us)
    file_id = np.where(is_succeeded, to_earlier_version_id(file_id), file_id)
    is_new = np.zeros(len(rows), bool)
    columns = {"vessel_id": rows["vessel_id"], "time": time_us, **numbers, "file_id": file_id, "is_new": is_new}
    return build_position_records(columns).filter(is_kept)


def build_position_records(columns: Mapping[str, pa.Array | pa.ChunkedArray | np.ndarray]) -> pa.Table:
    """Build a table of POSITION_RECORD_SCHEMA. `columns` holds each of NUMERIC_COLUMNS as floats, with NaN."""
    is_status_missing = np.isnan(columns["status"])
    status = pa.array(np.where(is_status_missing, 0, columns["status"]).astype(np.int8), mask=is_status_missing)
    return pa.table({**columns, "status": status}, schema=POSITION_RECORD_SCHEMA)


def resolve_duplicates(day: int, records: pa.Table, file_ranks: Mapping[int, int]) -> pa.Table:
    """Merge duplicate records into one position each.

    First, a file's new records replace its stored ones of the same vessel and time, wherever those lie. Records with
    the same vessel, time, longitude and latitude are then duplicates, and the survivor is the one with:

    1. the fewest missing values among `sog_kn`, `cog_deg`, `heading_deg` and `status`;
    2. the lowest of those values, compared in that order, with a missing value last;
    3. the lowest file rank.

    Each other file's best record goes in the survivor's `copies`. Further duplicates within a file are dropped.

    Args:
        day: The UTC day of all the records, counted from 1970.
        records: Rows of POSITION_RECORD_SCHEMA, in any order. They include all of the day's records of their vessels.
        file_ranks: For each file ID, the index of the file in order of name. Its versions share that rank.

    Returns:
        Rows of POSITIONS, sorted by vessel, time, longitude and latitude.
    """
    vessel_index, vessel_ids = rank_values(records["vessel_id"])
    vessel_time = vessel_index * DAY_US + (get_array(records, "time") - day * DAY_US)  # both sort keys in one integer
    # Records mostly arrive in order of time. NumPy radix-sorts integers of up to 16 bits, and merges sorted runs.
    order = np.argsort(vessel_index.astype(np.min_scalar_type(len(vessel_ids))), kind="stable")
    order = order[np.argsort(vessel_time[order], kind="stable")]
    is_run_start = mark_run_starts(vessel_time[order])
    is_unique = is_run_start & np.append(is_run_start[1:], True)
    if not is_unique.all():  # only records that share a vessel and time need the sorts on many keys
        tied_rows = order[~is_unique]
        ranked_rows = tied_rows[_rank_tied_records(records.take(tied_rows), vessel_time[tied_rows], file_ranks)]
        order = np.concatenate([order[is_unique], ranked_rows])
        order = order[np.argsort(vessel_time[order], kind="stable")]
    is_survivor = mark_run_starts(vessel_time[order])
    for name in ("lon", "lat"):
        is_survivor |= mark_run_starts(get_array(records, name)[order])
    survivor_rows = order[is_survivor]
    columns = {
        "vessel_id": vessel_ids.take(vessel_index[survivor_rows]),
        **{name: records[name].take(survivor_rows) for name in ("time", "lon", "lat")},
        **_take_stored_columns(records, survivor_rows),
        "copies": _build_copies(_take_stored_columns(records, order[~is_survivor]), is_survivor),
        "day": day,
    }
    return build_table(POSITIONS, columns)


def _rank_tied_records(records: pa.Table, vessel_time: np.ndarray, file_ranks: Mapping[int, int]) -> np.ndarray:
    """Return the indexes of each file's best record of each position, by position and then by the survivor rule."""
    file_index, file_ids = rank_values(records["file_id"])
    file_rank = np.array([file_ranks[file_id] for file_id in file_ids.to_pylist()])[file_index]
    rows = _drop_superseded_records(get_array(records, "is_new"), vessel_time, file_rank)

    lon = get_array(records, "lon")
    lat = get_array(records, "lat")
    optional_values = [get_array(records, name) for name in _OPTIONAL_COLUMNS]
    missing_count = np.sum([np.isnan(values) for values in optional_values], axis=0, dtype=np.int8)
    sort_keys = (vessel_time, lon, lat, missing_count, *optional_values, file_rank)
    rows = rows[np.lexsort([key[rows] for key in reversed(sort_keys)])]  # lexsort's primary key is its last

    position_number = np.cumsum(mark_run_starts(vessel_time[rows], lon[rows], lat[rows]))
    position_and_file = position_number * (file_rank.max() + 1) + file_rank[rows]
    _, first_indexes = np.unique(position_and_file, return_index=True)
    return rows[np.sort(first_indexes)]


def _drop_superseded_records(is_new: np.ndarray, vessel_time: np.ndarray, file_rank: np.ndarray) -> np.ndarray:
    """Return the indexes of all but the stored records whose file has a new one of the same vessel and time."""
    order = np.lexsort((~is_new, file_rank, vessel_time))  # in each run of a vessel, time and file, new records lead
    is_run_start = mark_run_starts(vessel_time[order], file_rank[order])
    run_has_new_record = is_new[order][is_run_start]
    is_superseded = run_has_new_record[np.cumsum(is_run_start) - 1] & ~is_new[order]
    return order[~is_superseded]


def _build_copies(copy_columns: Mapping[str, pa.Array], is_survivor: np.ndarray) -> pa.Array:
    """Return, for each survivor, the rows of `copy_columns` that lie between it and the next in sorted order."""
    survivor_indexes = np.flatnonzero(is_survivor)
    preceding_copy_counts = survivor_indexes - np.arange(len(survivor_indexes))
    offsets = np.append(preceding_copy_counts, len(is_survivor) - len(survivor_indexes)).astype(np.int32)
    return pa.ListArray.from_arrays(
        offsets,
        pa.StructArray.from_arrays(copy_columns.values(), copy_columns.keys()),
        mask=pa.array(np.diff(offsets) == 0),  # null in place of an empty list
    )


def _take_stored_columns(records: pa.Table, rows: np.ndarray) -> dict[str, pa.Array]:
    """Return `rows` of the columns in which duplicates may differ, with null for NaN."""
    return {
        **{name: pa.array(records[name].take(rows).to_numpy(), from_pandas=True) for name in _MOTION_COLUMNS},
        "status": records["status"].take(rows).combine_chunks().cast(pa.int32()),
        "file_id": records["file_id"].take(rows).combine_chunks(),
    }


def _expand_copies(positions: pa.Table) -> pa.Table:
    """Append a row for each element of `copies`, with the key columns of its position."""
    copies = positions["copies"].combine_chunks()
    copy_rows = positions.select(_KEY_COLUMNS).take(pc.list_parent_indices(copies))
    for copy_field, values in zip(copies.type.value_type, copies.flatten().flatten(), strict=True):
        copy_rows = copy_rows.append_column(copy_field.name, values)
    return pa.concat_tables([positions.select(copy_rows.column_names), copy_rows], promote_options="default")
