"""The open sea, where no channel or port gives a ship a reason to turn or to wait."""

from functools import lru_cache

import numpy as np

from aisnav_spark.geo import gazetteer

_OPEN_SEA_M = 130_000  # 70 nautical miles; nearer to a seaport, ships drift and turn while they wait for a berth
_CACHED_POINT_COUNT = 100_000  # the live job weights an open episode again in each micro-batch


def mask_open_sea(xyz: np.ndarray) -> np.ndarray:
    """Whether each point is at least `_OPEN_SEA_M` from any seaport."""
    return np.array([_is_open_sea(*point) for point in xyz.tolist()], bool)


@lru_cache(_CACHED_POINT_COUNT)
def _is_open_sea(*xyz: float) -> bool:
    return not gazetteer.find_seaports(np.array(xyz), _OPEN_SEA_M, max_count=1)
