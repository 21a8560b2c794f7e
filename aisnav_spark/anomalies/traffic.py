"""Where the training sails went and where they had episodes, counted for all vessels or within groups of them."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from aisnav_spark.anomalies.label_counter import LabelCounter
from aisnav_spark.geo import sphere

# The table `baseline` stores these records as rows of floats, with the fields in this order.
TRAFFIC_POINT = np.dtype([("xyz", float, 3), ("sail_index", np.int64), ("vessel_index", np.int64)])
TRAINING_EPISODE = np.dtype(
    [("xyz", float, 3), ("kind", np.int64), ("start_s", float), ("vessel_index", np.int64), ("magnitude", float)]
)

_GROUP_OFFSET_M = np.array([1e8, 0, 0])  # exceeds the Earth's diameter plus any radius


def translate_groups(xyz: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Translate each group's points so far that a search around one finds only those of its own group."""
    return xyz + groups[:, None] * _GROUP_OFFSET_M


class SailCounter:
    """An index of points along sails."""

    def __init__(self, xyz: np.ndarray, sail_indexes: np.ndarray) -> None:
        self._xyz = xyz
        self._counter = LabelCounter(xyz, sail_indexes)

    def count_sails(self, xyz: np.ndarray, radii_m: np.ndarray | float) -> np.ndarray:
        return self._counter.count_labels(xyz, np.full(len(xyz), radii_m, float))

    def measure_neighbour_distance_m(self, xyz: np.ndarray, rank: int) -> np.ndarray:
        """Return the distance to the point that is `rank`th nearest, or infinity if there are fewer."""
        distances_m, _ = self._tree.query(xyz, [rank])
        return distances_m[:, 0]

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self._xyz, balanced_tree=False)


class EpisodeCounter:
    """An index of training episodes, of which `xyz` has the positions."""

    def __init__(self, xyz: np.ndarray, episodes: np.ndarray) -> None:
        self._trees = {kind: KDTree(xyz[episodes["kind"] == kind]) for kind in np.unique(episodes["kind"]).tolist()}
        self._start_s = {kind: episodes["start_s"][episodes["kind"] == kind] for kind in self._trees}

    def count_other_episodes(
        self, kind: int, xyz: np.ndarray, radii_m: np.ndarray | float, start_s: np.ndarray
    ) -> np.ndarray:
        """Count the episodes of `kind` within each radius. One with the same `start_s` is the episode itself."""
        if kind not in self._trees:
            return np.zeros(len(xyz), np.int64)
        tree = self._trees[kind]
        counts = tree.query_ball_point(xyz, radii_m, return_length=True)
        radii_m = np.broadcast_to(radii_m, len(xyz))
        for index in np.flatnonzero(np.isin(start_s, self._start_s[kind])):
            simultaneous_xyz = tree.data[self._start_s[kind] == start_s[index]]
            counts[index] -= np.count_nonzero(sphere.compute_norm(simultaneous_xyz - xyz[index]) <= radii_m[index])
        return counts
