"""The type and length of each vessel that was known when the baseline was fitted.

They are part of the model, so a type that a later file reports changes no event of an earlier day.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.ids import hash_content
from aisnav_spark.core.length_classes import LENGTH_CLASSES, classify_lengths
from aisnav_spark.core.ship_types import TYPE_NAMES

FLEET_COLUMNS = ["vessel_id", "type", "length_m"]  # of `vessels`
UNKNOWN = -1  # in place of a vessel's index or of its peer group
# The table `baseline` stores these records as rows of floats. Peers have the same type and length class.
VESSEL = np.dtype([("key", np.int64), ("peer_group", np.int64), ("length_m", float)])
_KEY_DIGIT_COUNT = 13  # hexadecimal; a float holds 52 bits exactly
_LEISURE_TYPES = ("pleasure", "sailing")  # their transmitters are weak, and need not be on
_WORK_BOAT_TYPES = ("fishing", "tug", "service", *_LEISURE_TYPES)  # they stop and turn anywhere
_MIN_SHIP_LENGTH_M = 30  # a shorter vessel of any type is a work boat, such as a crew boat or a charter boat


@dataclass(frozen=True)
class Fleet:
    vessels: np.ndarray = field(default_factory=lambda: np.empty(0, VESSEL))  # sorted by key

    @classmethod
    def from_vessels(cls, table: pa.Table) -> Fleet:
        """`table` has `FLEET_COLUMNS`. A vessel with no type has no peers."""
        vessels = np.empty(len(table), VESSEL)
        vessels["key"] = _compute_keys(table["vessel_id"].to_pylist())
        vessels["length_m"] = np.nan_to_num(get_array(table, "length_m"))  # 0 is unknown; a NaN would not equal itself
        types = table["type"].to_pylist()
        type_indexes = np.array([TYPE_NAMES.index(name) if name in TYPE_NAMES else UNKNOWN for name in types], int)
        peer_groups = type_indexes * len(LENGTH_CLASSES) + classify_lengths(vessels["length_m"])
        vessels["peer_group"] = np.where(type_indexes == UNKNOWN, UNKNOWN, peer_groups)
        return cls(vessels[np.argsort(vessels["key"])])

    def find_indexes(self, vessel_ids: Iterable[str]) -> np.ndarray:
        """Return each vessel's index into `vessels`, or `UNKNOWN`."""
        keys = _compute_keys(vessel_ids)
        indexes = np.searchsorted(self.vessels["key"], keys)
        return np.where(np.append(self.vessels["key"], -1)[indexes] == keys, indexes, UNKNOWN)

    def get_peer_groups(self, indexes: np.ndarray) -> np.ndarray:
        return np.append(self.vessels["peer_group"], UNKNOWN)[indexes]

    def get_lengths_m(self, indexes: np.ndarray) -> np.ndarray:
        length_m = np.append(self.vessels["length_m"], 0)[indexes]
        return np.where(length_m > 0, length_m, np.nan)

    def mask_work_boats(self, indexes: np.ndarray) -> np.ndarray:
        lengths_m = self.get_lengths_m(indexes)
        return self._mask_types(indexes, _WORK_BOAT_TYPES) | ((lengths_m > 0) & (lengths_m < _MIN_SHIP_LENGTH_M))

    def mask_leisure_craft(self, indexes: np.ndarray) -> np.ndarray:
        return self._mask_types(indexes, _LEISURE_TYPES)

    def _mask_types(self, indexes: np.ndarray, type_names: Iterable[str]) -> np.ndarray:
        type_indexes = self.get_peer_groups(indexes) // len(LENGTH_CLASSES)
        return np.isin(type_indexes, [TYPE_NAMES.index(name) for name in type_names])


def _compute_keys(vessel_ids: Iterable[str]) -> np.ndarray:
    return np.array([int(hash_content(vessel_id)[:_KEY_DIGIT_COUNT], 16) for vessel_id in vessel_ids], np.int64)
