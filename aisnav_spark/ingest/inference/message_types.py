"""Inference of whether a column holds AIS message types. `message_id` may be a row index, and `type` a ship type."""

from collections import Counter
from typing import Literal

import numpy as np
import pyarrow as pa

from aisnav_spark.core.ship_types import classify_ship_type
from aisnav_spark.ingest.inference.cells import map_distinct_values
from aisnav_spark.ingest.inference.evidence import count_true_values, exceeds_share

type TypeField = Literal["message_type", "type"]

# Message types (ITU-R M.1371).
POSITION_TYPES = (1, 2, 3, 18, 19, 27)
STATIC_TYPES = (5, 24)
_AIRCRAFT_TYPE = 9
LONG_RANGE_TYPE = 27
LONG_RANGE_SPEED_NOT_AVAILABLE_KN = 63
MAX_MESSAGE_TYPE = 27
_WHOLE_KNOT_TYPES = (_AIRCRAFT_TYPE, LONG_RANGE_TYPE)

_MIN_CONSECUTIVE_TYPE_SHARE = 0.7  # a row index steps by 1 in nearly every row; message types do so only by chance
_MAX_UNKNOWN_TYPE_SHARE = 0.3  # a column with more values above MAX_MESSAGE_TYPE is not one of types
_MAX_CONTRARY_TYPE_SHARE = 0.1  # of the rows whose `type` cannot be their message type; allows for corrupt ones


def count_type_evidence(message_type: np.ndarray) -> Counter[str]:
    """Count the evidence that the message type column is a row index or another identifier."""
    return count_true_values(
        type_present=~np.isnan(message_type),
        type_unknown=message_type > MAX_MESSAGE_TYPE,
        type_consecutive=np.abs(np.diff(message_type)) == 1,
    )


def count_generic_type_evidence(column: pa.Array, codes: np.ndarray, speed: np.ndarray) -> Counter[str]:
    """Count the rows whose `type` can be their message type, those whose `type` cannot, and known ship types.

    Some sources number ship types from 0 to 9, so the range is not enough: a row with a speed must also have a type
    of message that carries one.

    Args:
        column: The unparsed `generic_type` field.
        codes: Its numbers.
        speed: Each row's speed, in any unit.
    """
    is_in_range = (codes >= 1) & (codes <= MAX_MESSAGE_TYPE)
    is_possible = is_in_range & (np.isin(codes, POSITION_TYPES) | ~(speed > 0))
    is_present = column.is_valid().to_numpy(zero_copy_only=False)
    is_contrary = is_present & ~is_possible & (codes != _AIRCRAFT_TYPE)
    is_known_ship_type = map_distinct_values(column, _is_known_ship_type, pa.bool_()).to_numpy(zero_copy_only=False)
    return count_true_values(
        generic_type_possible=is_possible,
        generic_type_contrary=is_contrary,
        generic_type_of_ship=is_known_ship_type | (codes > 0),
    )


def _is_known_ship_type(text: str) -> bool:
    return classify_ship_type(text) not in (None, "other")


def mark_whole_knot_rows(message_type: np.ndarray, generic_type: np.ndarray) -> np.ndarray:
    """Return a mask of the rows that either column may make an aircraft's or a long-range report."""
    return np.isin(message_type, _WHOLE_KNOT_TYPES) | np.isin(generic_type, _WHOLE_KNOT_TYPES)


def has_message_types(evidence: Counter[str]) -> bool:
    """Whether the `message_type` field holds message types."""
    is_row_index = exceeds_share(evidence["type_consecutive"], evidence["type_present"], _MIN_CONSECUTIVE_TYPE_SHARE)
    has_unknown_types = exceeds_share(evidence["type_unknown"], evidence["type_present"], _MAX_UNKNOWN_TYPE_SHARE)
    return not is_row_index and not has_unknown_types


def infer_generic_type_field(evidence: Counter[str]) -> TypeField | None:
    """Return the field that `generic_type` holds, or None for other text, such as "position" or "Class A".

    Beside gpsd's `scaled`, it is always the message type. Beside a column of message types, it never is.
    """
    if evidence["flag_scaled"] or evidence["flag_unscaled"]:
        return "message_type"
    possible_count = evidence["generic_type_possible"]
    has_other_column = evidence["type_present"] and has_message_types(evidence)
    is_contradicted = exceeds_share(evidence["generic_type_contrary"], possible_count, _MAX_CONTRARY_TYPE_SHARE)
    if possible_count and not is_contradicted and not has_other_column:
        return "message_type"
    return "type" if evidence["generic_type_of_ship"] else None
