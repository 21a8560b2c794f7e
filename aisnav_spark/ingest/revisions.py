"""Telling, from its rows, how a file that changed relates to the version that the lake holds."""

from dataclasses import dataclass, fields
from enum import Enum, auto

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.core.arrow import get_array, rank_values, split_groups
from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.geo import sphere

_MIN_CORRECTED_SHARE = 2 / 3
_MAX_CHANCE_SHARE = 0.4  # by chance, a position that occurs once recurs exactly once with a probability under 1/e
# A few steps cannot decide for the many rows of vessels that never move.
_MIN_STEP_COUNT = 10
_MIN_STEP_SHARE = 0.25  # of the missing rows, in a file too small for that count
# A step is either this long or this fast, since a moored vessel repeats its scatter from day to day.
_MIN_STEP_M = 50
_MIN_STEP_SPEED_M_S = 0.5
_ROW_KEYS = ["vessel", "time", "lon", "lat"]
_POSITION_KEYS = ["vessel", "lon", "lat"]


class Revision(Enum):
    EXTENSION = auto()  # has every stored row
    CORRECTION = auto()  # the stored rows that it lacks recur with another time or position
    SUCCESSION = auto()  # they do not recur, as in a rolling window or under a reused name
    AMBIGUOUS = auto()


@dataclass(frozen=True, kw_only=True)
class VersionComparison:
    """Counts that add up over vessels. A row is missing if only the stored version has it, and added if only the new.

    A step is a row from which a vessel moves on. Its position identifies it whatever the clock says, provided that the
    vessel reports that position only once.
    """

    shared_count: int = 0
    missing_count: int = 0
    added_count: int = 0
    relocated_count: int = 0  # missing rows with an added one of the same vessel and time
    repeated_count: int = 0  # missing rows with an added one of the same vessel and position
    missing_step_count: int = 0
    added_step_count: int = 0
    retimed_step_count: int = 0  # missing steps with an added one at the same position

    def classify_revision(self) -> Revision:
        if not self.missing_count:
            return Revision.EXTENSION
        missing_share = self._compute_changed_share(self.missing_count, self.missing_step_count)
        added_share = self._compute_changed_share(self.added_count, self.added_step_count)
        has_enough_steps = self.missing_step_count >= min(_MIN_STEP_COUNT, _MIN_STEP_SHARE * self.missing_count)
        is_relocated = self.relocated_count >= _MIN_CORRECTED_SHARE * self.missing_count
        if is_relocated or (has_enough_steps and missing_share >= _MIN_CORRECTED_SHARE):
            return Revision.CORRECTION
        # Without steps, the same positions at other times may be a later log of vessels that have not moved.
        has_no_other_evidence = not self.shared_count and not self.missing_step_count
        repeats_every_position = self.repeated_count == self.missing_count == self.added_count
        if max(missing_share, added_share) > _MAX_CHANCE_SHARE or (has_no_other_evidence and repeats_every_position):
            return Revision.AMBIGUOUS
        return Revision.SUCCESSION

    def _compute_changed_share(self, row_count: int, step_count: int) -> float:
        return self.relocated_count / max(row_count, 1) + self.retimed_step_count / max(step_count, 1)


COMPARISON_SCHEMA = pa.schema(
    dict.fromkeys(["file_id", *(field.name for field in fields(VersionComparison))], pa.int64())
)


def compare_versions(records: pa.Table) -> pa.Table:
    """Return a row of COMPARISON_SCHEMA for each file in `records`, which are position records of whole vessels."""
    keys = records.select(["file_id", "is_new", "time", "lon", "lat"])
    keys = keys.append_column("vessel", pa.array(rank_values(records["vessel_id"])[0]))
    rows = []
    for file_keys in split_groups(keys.sort_by("file_id"), ["file_id"]):
        stored, new = (_drop_duplicates(file_keys.filter(pc.field("is_new") == is_new)) for is_new in (False, True))
        rows.append({"file_id": file_keys["file_id"][0].as_py(), **vars(_compare_rows(stored, new))})
    return pa.Table.from_pylist(rows, COMPARISON_SCHEMA)


def sum_comparisons(comparisons: pa.Table) -> dict[int, VersionComparison]:
    """Add up the rows of COMPARISON_SCHEMA by file ID."""
    names = COMPARISON_SCHEMA.names[1:]
    totals = comparisons.group_by("file_id").aggregate([(name, "sum") for name in names])
    return {
        row["file_id"]: VersionComparison(**{name: row[f"{name}_sum"] for name in names}) for row in totals.to_pylist()
    }


def _drop_duplicates(rows: pa.Table) -> pa.Table:
    return rows.group_by(_ROW_KEYS, use_threads=False).aggregate([])


def _select_matches(rows: pa.Table, others: pa.Table, keys: list[str]) -> pa.Table:
    return rows.join(others, keys, join_type="left semi", use_threads=False)


def _compare_rows(stored: pa.Table, new: pa.Table) -> VersionComparison:
    missing = stored.join(new, _ROW_KEYS, join_type="left anti", use_threads=False)
    added = new.join(stored, _ROW_KEYS, join_type="left anti", use_threads=False)
    missing_steps = _find_unique_steps(stored, missing)
    added_steps = _find_unique_steps(new, added)
    return VersionComparison(
        shared_count=len(stored) - len(missing),
        missing_count=len(missing),
        added_count=len(added),
        relocated_count=len(_select_matches(missing, added, ["vessel", "time"])),
        repeated_count=len(_select_matches(missing, added, _POSITION_KEYS)),
        missing_step_count=len(missing_steps),
        added_step_count=len(added_steps),
        retimed_step_count=len(_select_matches(missing_steps, added_steps, _POSITION_KEYS)),
    )


def _find_unique_steps(version: pa.Table, start_rows: pa.Table) -> pa.Table:
    """Return those of `start_rows` that are steps of `version`."""
    rows = _select_matches(version, start_rows, ["vessel"]).sort_by([(key, "ascending") for key in _ROW_KEYS])
    vessel, time_us, lon, lat = (get_array(rows, key) for key in _ROW_KEYS)
    xyz = sphere.to_xyz(lon, lat)
    duration_s = np.diff(time_us) / SECOND_US
    min_distance_m = np.where(duration_s > 0, np.minimum(_MIN_STEP_SPEED_M_S * duration_s, _MIN_STEP_M), _MIN_STEP_M)
    is_step = (np.diff(vessel) == 0) & (sphere.compute_distance_m(xyz[1:], xyz[:-1]) >= min_distance_m)
    counts = rows.group_by(_POSITION_KEYS, use_threads=False).aggregate([("time", "count")])
    unique_steps = _select_matches(
        rows[:-1].filter(is_step), counts.filter(pc.field("time_count") == 1), _POSITION_KEYS
    )
    return _select_matches(unique_steps, start_rows, _ROW_KEYS)
