"""The arrows that draw a pattern."""

import numpy as np
import pyarrow as pa

from aisnav_spark.core.arrow import get_array, split_groups
from aisnav_spark.report.extent import MapExtent

_COORDINATE_DECIMALS = 5  # about 1 m
_ARROW_WEIGHT_SHARE = 0.9  # of the weight of a pattern's top codes; the remaining codes would only blur it
_ARROW_COLUMNS = ("lon", "lat", "course_deg", "speed_kn")


def build_pattern_arrows(patterns: pa.Table, extent: MapExtent) -> list[np.ndarray]:
    """Select the codes that show each pattern: its heaviest, up to `_ARROW_WEIGHT_SHARE` of the total weight.

    Args:
        patterns: Rows of the table `patterns`.
        extent: The map that longitudes are unwrapped for.

    Returns:
        For each topic in order, rows of longitude, latitude, course in degrees and speed in knots.
    """
    arrows_by_topic = []
    for codes in split_groups(patterns.sort_by([("topic", "ascending"), ("rank", "ascending")]), ["topic"]):
        cumulative_weights = np.cumsum(get_array(codes, "weight"))
        arrow_count = np.searchsorted(cumulative_weights, _ARROW_WEIGHT_SHARE * cumulative_weights[-1]) + 1
        lon, lat, course_deg, speed_kn = (get_array(codes, name)[:arrow_count] for name in _ARROW_COLUMNS)
        positions = extent.unwrap_points(np.column_stack([lon, lat]))
        arrows = np.column_stack([positions, course_deg.round(1), speed_kn.round(1)])
        arrows_by_topic.append(arrows.round(_COORDINATE_DECIMALS))
    return arrows_by_topic
