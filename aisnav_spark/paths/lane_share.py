"""The share of a path that lies on lanes."""

import numpy as np

from aisnav_spark.geo import sphere
from aisnav_spark.lanes.matching import LaneIndex

_SAMPLE_COUNT = 1000


def measure_share_on_lanes(xyz: np.ndarray, lanes: LaneIndex) -> float:
    """Return the share of the line `xyz` that is inside the fence of a lane, and follows that lane's direction."""
    along_m = sphere.accumulate_distance_m(xyz)
    if not along_m[-1]:
        return 0.0
    bounds = sphere.interpolate_line(np.linspace(0, along_m[-1], _SAMPLE_COUNT + 1), along_m, xyz)
    middles = sphere.project_to_surface(bounds[:-1] + bounds[1:])
    locations = lanes.locate_positions(middles, sphere.to_course_deg(middles, np.diff(bounds, axis=0)))
    return float(locations.is_inside.mean())
