"""The destinations that vessels broadcast: the text at a given time, and the location that it names."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from aisnav_spark.core.arrow import get_array
from aisnav_spark.geo import gazetteer, sphere
from aisnav_spark.geo.gazetteer import Location
from aisnav_spark.ports.destinations import split_key, to_last_port_key

BROADCAST_COLUMNS = ("vessel_id", "start_time", "end_time", "destination")  # of `vessel_history`


def find_broadcast_texts(vessel_history: pa.Table, vessel_ids: pa.ChunkedArray, time_us: np.ndarray) -> pa.Array:
    """Return the last destination that each of `vessel_ids` reported up to its `time_us`, or null.

    A row of `vessel_history` counts as two reports, its first and its last, so no later report affects the result.
    """
    history = vessel_history.filter(vessel_history["destination"].is_valid()).sort_by("destination")
    all_ids = pa.chunked_array([*history["vessel_id"].chunks, *vessel_ids.chunks], pa.string())
    vessel_codes = all_ids.combine_chunks().dictionary_encode().indices.to_numpy()
    reports = pd.DataFrame(
        {
            "vessel": np.tile(vessel_codes[: len(history)], 2),
            "time_us": np.append(get_array(history, "end_time"), get_array(history, "start_time")),
            "row": np.tile(np.arange(len(history)), 2),
        }
    )
    queries = pd.DataFrame({"vessel": vessel_codes[len(history) :], "time_us": time_us}).sort_values("time_us")
    matches = pd.merge_asof(queries, reports.sort_values("time_us", kind="stable"), on="time_us", by="vessel")
    rows = matches["row"].set_axis(queries.index).sort_index()
    return history["destination"].combine_chunks().take(pa.array(rows, pa.int64(), from_pandas=True))


class Broadcast(NamedTuple):
    """A vessel's broadcast destination. The masks have one entry for each text of the `BroadcastIndex`."""

    location: Location | None
    is_same_text: np.ndarray  # apart from case, punctuation and the origin in `FROM>TO`
    is_same_location: np.ndarray  # the same text, or another name or code of `location`


class BroadcastIndex:
    """The texts that earlier legs broadcast, by the locations that they may name."""

    def __init__(self, texts: Sequence[str | None], harbour_names: Collection[str | None]) -> None:
        """Index `texts`, which must include each text given to `parse_text`. `harbour_names` are the lake's."""
        self._harbour_names = harbour_names
        self._text_count = len(texts)
        self._indexes_by_key = defaultdict(list)
        for index, text in enumerate(texts):
            if key := to_last_port_key(text or ""):
                self._indexes_by_key[key].append(index)
        names_by_key = {key: [name for name, _ in split_key(key)] for key in self._indexes_by_key}
        all_names = {name for names in names_by_key.values() for name in names}
        locations_by_name = gazetteer.look_up_keys(all_names) if all_names else {}

        self._locations_by_key: dict[str, list[Location]] = {}
        self._indexes_by_location = defaultdict(list)
        for key, names in names_by_key.items():
            readings = (list(filter(self._is_port, locations_by_name[name])) for name in names)
            self._locations_by_key[key] = next(filter(None, readings), [])
            for location in self._locations_by_key[key]:
                self._indexes_by_location[location.locode or location.name].extend(self._indexes_by_key[key])

    def _is_harbour(self, location: Location) -> bool:
        return location.harbour_size is not None or location.name in self._harbour_names

    def _is_port(self, location: Location) -> bool:
        return self._is_harbour(location) or location.locode is not None

    def parse_text(self, text: str | None, xyz: np.ndarray) -> Broadcast:
        """Read the `text` of a vessel at `xyz`. Of namesakes, it means the nearest harbour, or else town."""
        key = to_last_port_key(text or "")
        location = min(
            self._locations_by_key.get(key, []),
            key=lambda location: (not self._is_harbour(location), sphere.compute_norm(location.xyz - xyz)),
            default=None,
        )
        is_same_text = np.zeros(self._text_count, bool)
        is_same_text[self._indexes_by_key.get(key, [])] = True
        is_same_location = is_same_text.copy()
        if location:
            is_same_location[self._indexes_by_location[location.locode or location.name]] = True
        return Broadcast(location=location, is_same_text=is_same_text, is_same_location=is_same_location)
