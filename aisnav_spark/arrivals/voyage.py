"""What is known of a vessel under way, and the destinations that its own earlier legs suggest."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aisnav_spark.geo import sphere
from aisnav_spark.routes.endpoints import PortPair
from aisnav_spark.sails.points import compute_steps_s

POINT_COUNT = 2  # the last step gives the course and the speed

_DEPARTURE_DECAY = 0.8  # each earlier departure from the same port has this fraction of the next one's weight
_REPEATED_LEG_FACTOR = 4  # for each leg before a departure that repeats now, since ferries sail in rounds
_MAX_REPEATED_LEGS = 3
_HALF_REGULAR_LEG_COUNT = 30  # a ferry sails this many legs in a day, and a barge in a month


@dataclass(frozen=True, kw_only=True)
class Voyage:
    vessel_id: str
    points: np.ndarray  # the last `POINT_COUNT` fixes
    origin_id: str | None = None  # the last berth or gate
    earlier_legs: Sequence[PortPair] = ()  # oldest first
    broadcast_text: str | None = None
    vessel_type: str | None = None
    length_m: float | None = None

    @property
    def time_us(self) -> int:
        return int(self.points["time_us"][-1])

    @cached_property
    def _step_xyz(self) -> np.ndarray:
        return sphere.to_xyz(self.points["lon"], self.points["lat"])

    @property
    def xyz(self) -> np.ndarray:
        return self._step_xyz[-1]

    @property
    def direction(self) -> np.ndarray:
        return sphere.to_unit_vector(self._step_xyz[-1] - self._step_xyz[0])

    @cached_property
    def speed_m_s(self) -> float:
        return float(sphere.compute_distance_m(*self._step_xyz) / compute_steps_s(self.points)[0])

    @property
    def regularity(self) -> float:
        """From 0 for a vessel with no earlier legs, towards 1 for a ferry, whose habits and exact track say most."""
        return len(self.earlier_legs) / (len(self.earlier_legs) + _HALF_REGULAR_LEG_COUNT)

    def compute_departure_weights(self) -> dict[str, float]:
        """Count the legs from `origin_id` by destination, weighted by recency and by how the legs before repeat."""
        weights: dict[str, float] = defaultdict(float)
        recency_weight = 1.0
        for index, (origin_id, destination_id) in reversed(list(enumerate(self.earlier_legs))):
            if origin_id == self.origin_id:
                weights[destination_id] += recency_weight * _REPEATED_LEG_FACTOR ** self._count_repeated_legs(index)
                recency_weight *= _DEPARTURE_DECAY
        return weights

    def count_arrivals(self) -> Counter[str]:
        return Counter(destination_id for _, destination_id in self.earlier_legs)

    def _count_repeated_legs(self, index: int) -> int:
        """Return the length of the common suffix of the legs before `index` and of all, up to `_MAX_REPEATED_LEGS`."""
        legs = self.earlier_legs
        count = 0
        while count < min(index, _MAX_REPEATED_LEGS) and legs[index - 1 - count] == legs[-1 - count]:
            count += 1
        return count
