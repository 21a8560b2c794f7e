"""A batch's vessel IDs, dictionary-encoded so that each distinct ID is normalised and checked once."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.ingest.inference.cells import (
    encode_dictionary,
    is_digits,
    mask_null_strings,
    normalise_full_width,
    to_strings,
)

_ID_PADDING = " \t\u00a0'\"="
_FLOAT_ID_PATTERN = r"^(\d+)[.,]0+$"
# An MMSI to which a spreadsheet added thousands separators.
_GROUPED_MMSI_PATTERN = r"^(\d{3})[ ,.\x{a0}\x{202f}](\d{3})[ ,.\x{a0}\x{202f}](\d{3})$"
_SEGMENT_ID_PATTERN = r"^(\d{9})-\d{4}-\d\d-\d\dT[\d:.]+Z(-\d+)?$"  # Global Fishing Watch's: an MMSI and a start time


@dataclass(frozen=True, kw_only=True)
class VesselIds:
    dictionary: pa.Array  # the ID of each distinct cell, or null; differently formatted cells may have the same ID
    indices: np.ndarray  # each row's index in `dictionary`


def normalise_vessel_ids(column: pa.Array) -> VesselIds:
    """Convert a column of any type to text without padding or number formatting."""
    distinct_values, indices = encode_dictionary(column)
    ids = to_strings(distinct_values)
    if np.count_nonzero(is_digits(ids)) + ids.null_count < len(ids):
        ids = pc.utf8_trim(normalise_full_width(ids), _ID_PADDING)
        ids = pc.replace_substring_regex(ids, _FLOAT_ID_PATTERN, r"\1")
        ids = pc.replace_substring_regex(ids, _GROUPED_MMSI_PATTERN, r"\1\2\3")
        ids = pc.replace_substring_regex(ids, _SEGMENT_ID_PATTERN, r"\1")
        ids = mask_null_strings(ids)
    return VesselIds(dictionary=ids, indices=indices)
