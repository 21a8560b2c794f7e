"""The points and the line geometry of a sail."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from aisnav_spark.geo.geometry import build_line_with_holes
from aisnav_spark.sails.points import compute_steps_s, find_holes, unpack_points


def collect_sail_points(sails: pa.Table, fragments: pa.Table) -> list[np.ndarray]:
    """Return each sail's `POINT` records. `fragments` must include all the sails' fragments."""
    fragment_ids = sails["fragment_ids"].combine_chunks()
    fragment_rows = pc.index_in(fragment_ids.flatten(), fragments["fragment_id"].combine_chunks())
    points, fragment_bounds = unpack_points(fragments["points"].cast(pa.large_binary()).take(fragment_rows))
    sail_ends = fragment_bounds[np.cumsum(fragment_ids.value_lengths().to_numpy())]
    return [points[start:end] for start, end in pairwise([0, *sail_ends.tolist()])]


def build_sail_line(points: np.ndarray, max_gap_s: float) -> shapely.Geometry:
    """Return the line through `points`, broken at holes."""
    is_hole = find_holes(compute_steps_s(points), max_gap_s)
    return build_line_with_holes(points["lon"], points["lat"], is_hole)
