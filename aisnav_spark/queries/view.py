"""A lake filtered by vessel, vessel type and time range."""

import difflib
from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark import config
from aisnav_spark.core.arrow import combine_batches, count_values
from aisnav_spark.core.errors import UserError
from aisnav_spark.core.ship_types import match_vessel_types
from aisnav_spark.core.terminal import escape_controls
from aisnav_spark.core.text import MAX_DETAIL_CHARS
from aisnav_spark.core.timestamps import add_adjacent_days
from aisnav_spark.lake.backend import Condition
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.schemas import LIVE_TABLES, TABLES
from aisnav_spark.queries.vessel_names import read_vessels
from aisnav_spark.sails.lines import collect_sail_points

# The columns that hold a row's first and last time, in the tables that have them.
_TIME_RANGE_COLUMNS = (
    ("start_time", "end_time"),
    ("arrival_time", "departure_time"),
    ("entry_time", "exit_time"),
    ("time", "time"),
)
_MMSI_DIGITS = 9  # a user may omit the leading zeros
_ID_PREFIX_DIGITS = 8  # the hexadecimal digits of an ID that decide whether it is sampled


def wrap_scalar(values: Sequence[Any]) -> Sequence[Any]:
    """Accept a single value for a list of them."""
    return [values] if isinstance(values, str | int) else values


def _to_upper_case(column: pa.ChunkedArray) -> np.ndarray:
    """Return an array of objects, since a fixed-width one would pad every string to the longest."""
    return np.array([text.upper() for text in column.fill_null("").to_pylist()], object)


def _match_vessels(vessels: pa.Table, ids_or_names: Sequence[str]) -> np.ndarray:
    """Return a mask of the `vessels` that have any of `ids_or_names`, ignoring case. Each must match some vessel."""
    ids = _to_upper_case(vessels["vessel_id"])
    names = _to_upper_case(vessels["name"])
    is_selected = np.zeros(len(vessels), bool)
    for id_or_name in ids_or_names:
        query = id_or_name.strip().upper()
        if not query:
            raise UserError("The filter by vessel is empty. Give an ID or a name.")
        truncated_name = id_or_name.strip()[:MAX_DETAIL_CHARS].upper()
        is_match = (ids == query) | (ids == query.zfill(_MMSI_DIGITS)) | (names == truncated_name)
        if not is_match.any():
            close_names = difflib.get_close_matches(truncated_name, names.tolist(), n=1)
            suggestion = f" Did you mean {escape_controls(close_names[0])}?" if close_names else ""
            raise UserError(f"The lake has no vessel with the ID or name {query}.{suggestion}")
        is_selected |= is_match
    return is_selected


def _find_vessel_ids(lake: Lake, ids_or_names: Sequence[str], vessel_types: Sequence[str | int]) -> pa.Array:
    """Return the IDs of the vessels that match both lists. An empty list matches every vessel."""
    vessels = read_vessels(lake, ["vessel_id", "name", "type", "type_code"])
    is_selected = _match_vessels(vessels, ids_or_names) if ids_or_names else np.ones(len(vessels), bool)
    if vessel_types and vessels["type"].null_count == len(vessels):
        raise UserError("No vessel in the lake has a type, so a filter by type matches none. Load vessel details.")
    if vessel_types:
        is_selected &= np.array(match_vessel_types(vessels, vessel_types), bool)
    return vessels["vessel_id"].filter(is_selected).combine_chunks()


class LakeView:
    """The rows of a lake that match a filter.

    Args:
        lake: A lake with results.
        overrides: Settings to apply over the lake's stored ones.
        vessels: IDs or names. Empty selects every vessel.
        types: Vessel type names or codes; a string may list several, with commas. Empty selects every type.
        start: The inclusive start of the time range.
        end: Its exclusive end. The same date as `start` selects that day.
    """

    def __init__(
        self,
        lake: Lake,
        overrides: config.FlatSettings,
        vessels: Sequence[Any] = (),
        types: Sequence[str | int] = (),
        start: date | str | float | None = None,
        end: date | str | float | None = None,
    ) -> None:
        lake.require_results()
        self.lake = lake
        self.overrides = overrides
        self.settings = config.resolve_settings(lake.settings, overrides)

        ids_or_names = [str(vessel) for vessel in wrap_scalar(vessels)]
        type_names = [name for entry in wrap_scalar(types) for name in str(entry).split(",")]
        # The `select` settings parse and validate the same values.
        select_settings = {"select.start": start, "select.end": end, "select.vessel_types": type_names}
        selection = config.resolve_settings(select_settings).select
        self.start_time = selection.start
        self.end_time = selection.end
        has_vessel_filter = bool(ids_or_names or type_names)
        self.vessel_ids = _find_vessel_ids(lake, ids_or_names, selection.vessel_types) if has_vessel_filter else None

        filter_terms = [*ids_or_names, *type_names]
        if selection.start:
            filter_terms.append(f"from {selection.start:%Y-%m-%d %H:%M} UTC")
        if selection.end:
            filter_terms.append(f"before {selection.end:%Y-%m-%d %H:%M} UTC")
        self.filter_description = ", ".join(filter_terms)  # empty if there is no filter

    def get_conditions(self, table_name: str) -> list[Condition]:
        """Return the filter as conditions on a table. A row matches if it overlaps the time range.

        Ports, routes and patterns have no vessel or time, so they get no conditions.
        """
        if table_name == "sail_topics" and self.filter_description:
            sails = self.lake.collect_table("sails", ["sail_id"], self.get_conditions("sails"))
            return [("sail_id", "in", sails["sail_id"].unique())]
        columns = (TABLES | LIVE_TABLES)[table_name].names
        conditions: list[Condition] = []
        if self.vessel_ids is not None and "vessel_id" in columns:
            conditions.append(("vessel_id", "in", self.vessel_ids))
        for start_column, end_column in _TIME_RANGE_COLUMNS:
            if start_column in columns and self.start_time:
                conditions.append((end_column, ">=", self.start_time))
            if start_column in columns and self.end_time:
                conditions.append((start_column, "<", self.end_time))
        return conditions

    def get_start_conditions(self, table_name: str, time_column: str) -> list[Condition]:
        """Return the conditions for the rows that begin within the time range, so that each counts in one period."""
        conditions = self.get_conditions(table_name)
        if self.start_time:
            conditions.append((time_column, ">=", self.start_time))
        if self.end_time:
            conditions.append((time_column, "<", self.end_time))
        return conditions

    def explain_ignored_filter(self, layer_name: str, table_name: str) -> str | None:
        """Return a message if the table lacks the vessel or the time that the filter selects by."""
        columns = (TABLES | LIVE_TABLES)["sails" if table_name == "sail_topics" else table_name].names
        has_time = "day" in columns or any(start_column in columns for start_column, _ in _TIME_RANGE_COLUMNS)
        is_ignored_by_subject = {
            "vessel": self.vessel_ids is not None and "vessel_id" not in columns,
            "time": bool(self.start_time or self.end_time) and not has_time,
        }
        subjects = " or ".join(subject for subject, is_ignored in is_ignored_by_subject.items() if is_ignored)
        if not subjects:
            return None
        return f"The filter by {subjects} does not apply to {layer_name}, whose rows have no {subjects}."

    def list_days(self, table_name: str) -> list[date]:
        """Return the partitions of a table that can hold the chosen vessels, in order.

        `vessel_history` has a row for each vessel and day with a position. A step can reach into an adjacent day.
        """
        days = list(self.lake.count_rows_by_day(table_name))
        if self.vessel_ids is None:
            return days
        vessel_days: set[date] = set()
        for history in self.lake.scan_table("vessel_history", ["start_time"], [("vessel_id", "in", self.vessel_ids)]):
            vessel_days.update(history["start_time"].cast(pa.date32()).unique().to_pylist())
        return sorted(add_adjacent_days(vessel_days).intersection(days))

    def count_values(self, table_name: str, column: str) -> Counter[Any]:
        """Count the matching rows for each value of `column`."""
        return count_values(self.lake.scan_table(table_name, [column], self.get_conditions(table_name)))

    def read_top_rows(
        self, table_name: str, columns: Sequence[str], rank_column: str, max_count: int, *where: Condition
    ) -> pa.Table:
        """Return the matching rows with the highest `rank_column`, highest first, and ties by `columns[0]`."""
        sort_keys = [(rank_column, "descending"), (columns[0], "ascending")]
        batches = self.lake.scan_table(table_name, columns, [*self.get_conditions(table_name), *where])
        top_rows = next(batches)  # empty
        for batch in combine_batches(batches, max_count):
            if max_count and len(top_rows) == max_count and top_rows[rank_column][-1].is_valid:
                batch = batch.filter(pc.greater_equal(batch[rank_column], top_rows[rank_column][-1]))
            rows = pa.concat_tables([top_rows, batch])
            top_rows = rows.take(pc.sort_indices(rows, sort_keys)[:max_count])
        return top_rows

    def sample_table(self, table_name: str, sample_size: int, columns: Sequence[str], *where: Condition) -> pa.Table:
        """Return about `sample_size` of the rows that match the filter and `where`, sorted by ID.

        `columns[0]` must be the table's ID. IDs are hexadecimal hashes, so those below a bound are a uniform sample.
        """
        id_column = columns[0]
        conditions = [*self.get_conditions(table_name), *where]
        fraction = sample_size / max(self.lake.count_rows(table_name, conditions), 1)
        if fraction < 1:
            id_bound = int(fraction * 16**_ID_PREFIX_DIGITS)
            conditions.append((id_column, "<", f"{id_bound:0{_ID_PREFIX_DIGITS}x}"))
        return self.lake.collect_table(table_name, columns, conditions).sort_by(id_column)

    def read_sail_points(self, sails: pa.Table) -> list[np.ndarray]:
        """Return the points of each of `sails`, which needs `start_time`, `end_time` and `fragment_ids`."""
        if not len(sails):
            return []
        first_day = np.datetime64(pc.min(sails["start_time"]).as_py().date())
        last_day = np.datetime64(pc.max(sails["end_time"]).as_py().date())
        days = pa.array(np.arange(first_day, last_day + np.timedelta64(1, "D")))
        fragment_ids = pc.list_flatten(sails["fragment_ids"]).combine_chunks()
        conditions: list[Condition] = [("day", "in", days), ("fragment_id", "in", fragment_ids)]
        return collect_sail_points(sails, self.lake.collect_table("fragments", ["fragment_id", "points"], conditions))
