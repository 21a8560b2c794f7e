"""Histograms of the transit times of all the legs of each route."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.core.arrow import get_array

_BIN_COUNT = 15
_RANGE_MULTIPLE = 2  # times the distance from the median to the 10th and to the 90th percentile
_RANGE_PADDING_S = 60  # keeps the range positive if all the legs take the same time


class TransitHistograms:
    """`ranges_s` and `counts` have a row for each route. The outer bins also count the legs beyond the range."""

    def __init__(self, routes: pa.Table) -> None:
        low_s, median_s, high_s = (get_array(routes, f"transit_p{level}_s") for level in (10, 50, 90))
        start_s = np.maximum(median_s - _RANGE_MULTIPLE * (median_s - low_s) - _RANGE_PADDING_S, 0)
        end_s = median_s + _RANGE_MULTIPLE * (high_s - median_s) + _RANGE_PADDING_S
        self._route_ids = routes["route_id"].combine_chunks()
        self.ranges_s = np.nan_to_num(np.column_stack([start_s, end_s]))  # a route can have lost all its legs
        self.counts = np.zeros((len(routes), _BIN_COUNT), int)

    def add_legs(self, route_ids: pa.ChunkedArray, duration_s: np.ndarray) -> None:
        route_indexes = pc.index_in(route_ids, self._route_ids).to_numpy()
        start_s, end_s = self.ranges_s[route_indexes].T
        bins = (_BIN_COUNT * (duration_s - start_s) // np.maximum(end_s - start_s, 1)).clip(0, _BIN_COUNT - 1)
        np.add.at(self.counts, (route_indexes, bins.astype(int)), 1)
