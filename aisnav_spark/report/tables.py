"""The input of the printed report."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from aisnav_spark.report.extent import MapExtent
from aisnav_spark.sails.lines import build_sail_line

type Row = dict[str, Any]

_EXTENT_POINTS_PER_SAIL = 20  # at most, so that a sail with many fixes does not dominate the extent
_MAX_SAIL_VERTICES = 250_000  # of all sails together; bounds the size of the output


@dataclass(frozen=True, kw_only=True)
class ReportTables:
    """Samples of a lake's tables. The counters cover all the rows that match the report's filter."""

    sail_points: list[np.ndarray]  # for each sail of the sample
    ports: list[Row]
    visit_counts: Counter[str]  # by port ID
    routes: pa.Table  # in descending order of `n_legs`
    lanes: pa.Table  # in descending order of `passage_count`
    topics: pa.Table
    patterns: pa.Table

    @property
    def port_positions(self) -> np.ndarray:
        """Rows of longitude and latitude."""
        return np.reshape([(port["lon"], port["lat"]) for port in self.ports], (-1, 2))

    def sample_positions(self) -> np.ndarray:
        """Return rows of longitude and latitude: some from each sail, and the ports."""
        sail_positions = []
        for points in self.sail_points:
            stride = len(points) // _EXTENT_POINTS_PER_SAIL + 1
            sail_positions.append(np.column_stack([points["lon"], points["lat"]])[::stride])
        return np.vstack([*sail_positions, self.port_positions])

    def build_sail_paths(self, extent: MapExtent, max_gap_s: float) -> list[list[np.ndarray]]:
        """Return each sail's simplified paths. A sail with holes has several."""
        lines = np.array([build_sail_line(points, max_gap_s) for points in self.sail_points], object)
        return extent.simplify_lines(lines, _MAX_SAIL_VERTICES)


@dataclass(frozen=True, kw_only=True)
class LakeSummary:
    has_density: bool
    sail_count: int  # that match the filter
    filter_description: str


def decode_geometries(table: pa.Table, wkb_column: str) -> np.ndarray:
    return shapely.from_wkb(np.array(table[wkb_column].to_pylist(), object))
