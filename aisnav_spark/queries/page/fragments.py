"""Read the fragments of a lake's latest days, as many as a limit allows."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.core.arrow import select_fields
from aisnav_spark.lake.backend import Condition
from aisnav_spark.lake.schemas import FRAGMENTS
from aisnav_spark.queries.selection import read_selection
from aisnav_spark.queries.view import LakeView
from aisnav_spark.sails.points import POINT

_COLUMNS = [name for name in FRAGMENTS.names if name not in ("fragment_id", "omitted", "n_points", "distance_m")]
_READS_PER_LIMIT = 4  # days are read in groups, of which the last may be discarded


@dataclass(frozen=True, kw_only=True)
class RecentFragments:
    fragments: pa.Table
    first_day: date | None  # None if no earlier day is left out
    has_all_vessels: bool = True  # false if even the last day exceeds the limit


def read_recent_fragments(view: LakeView, max_points: int) -> RecentFragments:
    """Read whole days, the latest first, and stop before the points that match the filter exceed `max_points`."""
    selection = read_selection(view.lake, view.settings.select)  # `fragments` also has the rows that it excludes
    tables = [select_fields(FRAGMENTS, _COLUMNS).empty_table()]
    point_count = 0
    first_day = None
    vessel_share = (
        1.0 if view.vessel_ids is None else (len(view.vessel_ids) + 1) / (view.lake.count_rows("vessels") + 1)
    )
    for days in _group_days(view, max_points / _READS_PER_LIMIT / vessel_share):
        is_in_group: Condition = ("day", "in", pa.array(days, pa.date32()))
        has_earlier_groups = point_count > max_points // _READS_PER_LIMIT
        group_tables = []
        for batch in view.lake.scan_table("fragments", _COLUMNS, [is_in_group, *view.get_conditions("fragments")]):
            batch = selection.filter_rows(batch)
            group_tables.append(batch)
            point_count += pc.sum(pc.binary_length(batch["points"]), min_count=0).as_py() // POINT.itemsize
            if point_count > max_points and has_earlier_groups:
                return RecentFragments(fragments=pa.concat_tables(tables), first_day=first_day)
            if point_count > max_points:  # a file holds a bucket of vessels, so those that were read are a sample
                fragments = pa.concat_tables([*tables, *group_tables])
                return RecentFragments(fragments=fragments, first_day=min(days), has_all_vessels=False)
        tables += group_tables
        first_day = min(days)
    return RecentFragments(fragments=pa.concat_tables(tables), first_day=None)


def _group_days(view: LakeView, max_positions: float) -> Iterator[list[date]]:
    """Yield the days of the view's time range, the latest first, in groups of one day or up to `max_positions`."""
    days: list[date] = []
    position_count = 0
    position_counts = view.lake.count_rows_by_day("positions")
    for day in reversed(view.list_days("positions")):
        day_count = position_counts[day]
        if (view.start_time and day < view.start_time.date()) or (view.end_time and day > view.end_time.date()):
            continue
        if days and position_count + day_count > max_positions:
            yield days
            days = []
            position_count = 0
        days.append(day)
        position_count += day_count
    if days:
        yield days
