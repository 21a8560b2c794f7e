"""Where long silences or stops recur, so that another one says nothing about the vessel."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from aisnav_spark.anomalies.episodes import START_XYZ_COLUMNS, detect_silences, detect_stops
from aisnav_spark.anomalies.fixes import Fixes
from aisnav_spark.anomalies.kinds import SILENCE, STOPPED_AT_SEA
from aisnav_spark.anomalies.label_counter import LabelCounter
from aisnav_spark.anomalies.ports_and_routes import PortsAndRoutes
from aisnav_spark.anomalies.traffic import SailCounter
from aisnav_spark.core.timestamps import HOUR_S

# The start of a long silence or of a stop. The table `baseline` stores these records as rows of floats.
OCCURRENCE = np.dtype([("xyz", float, 3), ("kind", np.int64), ("hour", np.int64)])

_MIN_GAP_MAGNITUDE = 3  # 39 minutes, for a vessel that reports each minute
_GAP_RADIUS_M = 10_000.0  # the last fixes before one reception gap scatter widely, since transmitters differ in range
_MAX_NORMAL_GAP_SHARE = 0.02  # of the sails
_WAITING_RADIUS_M = 1000.0
_MIN_WAITING_STOP_COUNT = 2  # other stops


def find_occurrences(fixes: Fixes, ports_and_routes: PortsAndRoutes, silence_s: np.ndarray) -> np.ndarray:
    """Return an `OCCURRENCE` for each long silence and each stop at sea."""
    silences = detect_silences(fixes, ports_and_routes, silence_s)
    episodes = pd.concat([silences[silences["magnitude"] >= _MIN_GAP_MAGNITUDE], detect_stops(fixes, ports_and_routes)])
    occurrences = np.empty(len(episodes), OCCURRENCE)
    occurrences["xyz"] = episodes[START_XYZ_COLUMNS].to_numpy().round()
    occurrences["kind"] = episodes["kind"].to_numpy()
    occurrences["hour"] = episodes["start_s"].to_numpy() // HOUR_S
    return occurrences


@dataclass(frozen=True)
class Recurrences:
    """They are too rare to count in the baseline's sample of a large lake, so they come from a larger one."""

    occurrences: np.ndarray = field(default_factory=lambda: np.empty(0, OCCURRENCE))
    weight: float = 1.0  # the size of the baseline's sample, over that of the sample that holds `occurrences`

    def mask_recurring(self, kind: int, xyz: np.ndarray, traffic: SailCounter) -> np.ndarray:
        """Whether each episode of `kind` starts in a reception gap, or where vessels wait."""
        if kind == SILENCE:
            gap_counts = self.weight * self._count_others(kind, xyz, _GAP_RADIUS_M)
            return gap_counts > _MAX_NORMAL_GAP_SHARE * traffic.count_sails(xyz, _GAP_RADIUS_M)
        if kind == STOPPED_AT_SEA:
            return self._count_others(kind, xyz, _WAITING_RADIUS_M) >= _MIN_WAITING_STOP_COUNT
        return np.zeros(len(xyz), bool)

    def _count_others(self, kind: int, xyz: np.ndarray, radius_m: float) -> np.ndarray:
        """The occurrences of one hour count once, as a receiver's outage should. One may be the episode itself."""
        return self._hour_counters[kind].count_labels(xyz, np.full(len(xyz), radius_m)) - 1

    @cached_property
    def _hour_counters(self) -> dict[int, LabelCounter]:
        _, hour_indexes = np.unique(self.occurrences["hour"], return_inverse=True)
        masks = {kind: self.occurrences["kind"] == kind for kind in (SILENCE, STOPPED_AT_SEA)}
        return {kind: LabelCounter(self.occurrences["xyz"][mask], hour_indexes[mask]) for kind, mask in masks.items()}
