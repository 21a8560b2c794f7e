"""Receiver coverage: where and when any vessel was received. It tells a vessel's silence from a receiver's outage.

A coverage key packs a time slot and a cubic cell of Earth-centred space into one integer, with the slot in the high
bits. Stream checkpoints store these keys.
"""

import numpy as np
import pandas as pd
import pyarrow as pa

from aisnav_spark.anomalies.episodes import START_XYZ_COLUMNS
from aisnav_spark.anomalies.kinds import SILENCE
from aisnav_spark.anomalies.rules import MIN_SILENCE_S, SILENCE_INTERVAL_COUNT
from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.geo import sphere

COVERAGE_CELL_M = 40_000
_SLOT_S = 120
_REQUIRED_SLOT_COUNT = 3  # a reception in any of this many slots before a time counts as coverage
_AXIS_BITS = 10
_CELL_BITS = 3 * _AXIS_BITS
_AXIS_OFFSET = 2 ** (_AXIS_BITS - 1)  # makes cell indices non-negative
_AXIS_STRIDES = np.array([1 << 2 * _AXIS_BITS, 1 << _AXIS_BITS, 1])


def compute_coverage_keys(positions: pa.Table) -> np.ndarray:
    """Return the sorted, distinct keys of the cells and slots that hold a row of `positions`."""
    xyz = sphere.to_xyz(get_array(positions, "lon"), get_array(positions, "lat"))
    time_s = get_array(positions, "time") // SECOND_US
    return np.sort(pd.unique(_pack_keys(np.floor(xyz / COVERAGE_CELL_M), time_s // _SLOT_S)))


def get_coverage_times_s(coverage_keys: np.ndarray) -> np.ndarray:
    """Return the start of each key's slot."""
    return (coverage_keys >> _CELL_BITS) * _SLOT_S


def compute_required_coverage(episodes: pd.DataFrame, thresholds: np.ndarray) -> list[np.ndarray | None]:
    """For each silence, list the keys of which one must be covered. Episodes of other kinds get None.

    The keys surround the vessel's last fix, just before the silence's magnitude reached `thresholds[SILENCE]`.
    """
    report_interval_s = episodes["value"]
    crossing_s = episodes["start_s"] + thresholds[SILENCE] * (
        MIN_SILENCE_S + SILENCE_INTERVAL_COUNT * report_interval_s
    )
    return [
        _list_nearby_keys(xyz, time_s) if kind == SILENCE else None
        for kind, xyz, time_s in zip(episodes["kind"], episodes[START_XYZ_COLUMNS].to_numpy(), crossing_s, strict=True)
    ]


def filter_by_receiver_coverage(
    episodes: pd.DataFrame, coverage_keys: np.ndarray, thresholds: np.ndarray
) -> pd.DataFrame:
    """Drop the silences that have none of their required keys in `coverage_keys`, which must be sorted."""

    def is_covered(keys: np.ndarray) -> bool:
        return bool((np.searchsorted(coverage_keys, keys, "right") > np.searchsorted(coverage_keys, keys)).any())

    is_kept = [keys is None or is_covered(keys) for keys in compute_required_coverage(episodes, thresholds)]
    return episodes[np.array(is_kept, bool)]


def _list_nearby_keys(xyz: np.ndarray, time_s: float) -> np.ndarray:
    """List the keys of the eight cells nearest to `xyz`, in the last complete slots before `time_s`."""
    cells = np.floor(xyz / COVERAGE_CELL_M - 0.5) + np.indices((2, 2, 2)).reshape(3, -1).T
    slots = time_s // _SLOT_S - 1 - np.arange(_REQUIRED_SLOT_COUNT)
    return _pack_keys(cells, slots[:, None]).ravel()


def _pack_keys(cells: np.ndarray, slots: np.ndarray) -> np.ndarray:
    return slots.astype(np.int64) << _CELL_BITS | (cells.astype(np.int64) + _AXIS_OFFSET) @ _AXIS_STRIDES
