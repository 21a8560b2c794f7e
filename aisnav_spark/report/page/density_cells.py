"""Vessel-hours by cell and vessel type, summed into coarser cells until the rows are within a limit."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from aisnav_spark.core.arrow import build_table, get_array, sum_by_keys
from aisnav_spark.core.runs import mark_run_starts

# A key is a cell's row, its column and a vessel type. Rows and columns have an offset that makes them positive.
_TYPE_BITS = 4
_AXIS_BITS = 29
_AXIS_OFFSET = 1 << (_AXIS_BITS - 1)
_AXIS_MASK = (1 << _AXIS_BITS) - 1
_SUM_SCHEMA = pa.schema({"key": pa.int64(), "day": pa.int32(), "hours": pa.float64()})
_INITIAL_KEY_COUNT = 2**13  # of a hash table, which would otherwise have room for every row
_CODES_PER_DOUBLING = 8  # hours are stored as logarithms, to within 4.4%
_MIN_HOURS = 2.0**-14  # a fifth of a second


def _build_keys(x: np.ndarray, y: np.ndarray, types: np.ndarray) -> np.ndarray:
    keys = np.left_shift(y, _AXIS_BITS, dtype=np.int64)
    keys += x
    keys += (_AXIS_OFFSET << _AXIS_BITS) + _AXIS_OFFSET
    keys <<= _TYPE_BITS
    keys |= types
    return keys


def _split_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the `x`, `y` and `types` of `_build_keys`."""
    cells = keys >> _TYPE_BITS
    return (cells & _AXIS_MASK) - _AXIS_OFFSET, (cells >> _AXIS_BITS) - _AXIS_OFFSET, keys & ((1 << _TYPE_BITS) - 1)


def _sum_hours(rows: pa.Table) -> pa.Table:
    return sum_by_keys([rows], ["key", "day"])


def sum_cells(x: np.ndarray, y: np.ndarray, types: np.ndarray, days: np.ndarray, hours: np.ndarray) -> pa.Table:
    """Return the input of `CellSums.add_rows`, for each run of `days`. `types` are indexes below 16.

    It sees every row of `density`, so it hashes one key, and not the two that `_sum_hours` does.
    """
    keys = _build_keys(x, y, types)
    tables = [_SUM_SCHEMA.empty_table()]
    for start, end in pairwise([*np.flatnonzero(mark_run_starts(days)), len(days)]):
        key_indexes, distinct_keys = pd.factorize(keys[start:end], size_hint=_INITIAL_KEY_COUNT)
        columns = {"key": distinct_keys, "day": int(days[start]), "hours": np.bincount(key_indexes, hours[start:end])}
        tables.append(build_table(_SUM_SCHEMA, columns))
    return pa.concat_tables(tables)


class CellSums:
    """Sums in memory that is proportional to `max_rows`. The result does not depend on the order of the rows.

    Args:
        max_rows: Cells are doubled in size until at most this many combinations of cell, type and day remain.
        is_daily: If false, all days are summed as day 0.
    """

    def __init__(self, max_rows: int, is_daily: bool) -> None:
        self._max_rows = max_rows
        self._is_daily = is_daily
        self._tables = [_SUM_SCHEMA.empty_table()]
        self.level = 0  # a cell's side is 2**level of the lake's

    def add_rows(self, rows: pa.Table) -> None:
        if not self._is_daily:
            rows = rows.set_column(1, "day", pa.repeat(pa.scalar(0, pa.int32()), len(rows)))
        self._tables.append(self._coarsen_rows(rows, self.level))
        if sum(map(len, self._tables)) > 3 * self._max_rows:
            self._merge_tables()

    @staticmethod
    def _coarsen_rows(rows: pa.Table, level_count: int) -> pa.Table:
        x, y, types = _split_keys(get_array(rows, "key"))
        return rows.set_column(0, "key", pa.array(_build_keys(x >> level_count, y >> level_count, types)))

    def _merge_tables(self) -> None:
        rows = _sum_hours(pa.concat_tables(self._tables))
        while len(rows) > self._max_rows and self.level < _AXIS_BITS:
            self.level += 1
            rows = _sum_hours(self._coarsen_rows(rows, 1))
        self._tables = [rows]

    def build_arrays(self) -> dict[str, Any]:
        """Return the cells in order, and the rows of each in turn. A row's hours are `2 ** (code / 8)`."""
        self._merge_tables()
        rows = self._tables[0].sort_by([("key", "ascending"), ("day", "ascending")])
        x, y, types = _split_keys(get_array(rows, "key"))
        cell_starts = np.flatnonzero(mark_run_starts(x, y))
        codes = np.rint(_CODES_PER_DOUBLING * np.log2(np.maximum(get_array(rows, "hours"), _MIN_HOURS)))
        return {
            "level": self.level,
            "x": x[cell_starts],
            "y": y[cell_starts],
            "row_counts": np.diff(cell_starts, append=len(rows)),
            "types": types,
            "days": get_array(rows, "day"),
            "codes": codes.astype(int),
            "codes_per_doubling": _CODES_PER_DOUBLING,
        }
