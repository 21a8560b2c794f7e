"""The index of each vessel's type, by which counts and density are summed."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.ship_types import TYPE_NAMES
from aisnav_spark.lake.lake import Lake

TYPE_LABELS = (*TYPE_NAMES, "unknown")
_UNKNOWN_INDEX = len(TYPE_NAMES)


def index_types(types: pa.ChunkedArray) -> np.ndarray:
    """Return each type's index into `TYPE_LABELS`."""
    return pc.index_in(types, pa.array(TYPE_NAMES)).fill_null(_UNKNOWN_INDEX).to_numpy()


class VesselTypes:
    def __init__(self, vessels: pa.Table) -> None:
        self._vessel_ids = pd.Index(get_array(vessels, "vessel_id"))  # keeps its hash table between batches
        self._vessel_ids.get_indexer(self._vessel_ids[:1])  # builds it now, since that is not thread-safe
        self._type_indexes = np.append(index_types(vessels["type"]), _UNKNOWN_INDEX)

    def look_up_types(self, rows: pa.Table) -> np.ndarray:
        """Return an index into `TYPE_LABELS` for each of `rows`, whose `vessel_id` may be dictionary-encoded."""
        type_indexes = [np.empty(0, self._type_indexes.dtype)]
        for chunk in rows["vessel_id"].chunks:
            encoded_ids = chunk.dictionary_encode()
            vessel_indexes = self._vessel_ids.get_indexer(encoded_ids.dictionary.to_numpy(zero_copy_only=False))
            type_indexes.append(pc.take(self._type_indexes[vessel_indexes], encoded_ids.indices).to_numpy())
        return np.concatenate(type_indexes)

    def look_up_names(self, rows: pa.Table) -> pa.Array:
        """Return the type of each of `rows`, or null."""
        return pa.array([*TYPE_NAMES, None]).take(self.look_up_types(rows))


def read_vessel_types(lake: Lake) -> VesselTypes:
    return VesselTypes(lake.collect_table("vessels", ["vessel_id", "type"]))
