"""The baseline: a model of normal traffic, and the threshold that each kind of episode must exceed to be reported."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.lib.recfunctions import structured_to_unstructured, unstructured_to_structured

from aisnav_spark.anomalies.episodes import START_XYZ_COLUMNS
from aisnav_spark.anomalies.fleet import UNKNOWN, VESSEL, Fleet
from aisnav_spark.anomalies.kinds import KIND_DEFINITIONS, SILENCE, STOPPED_AT_SEA, Neighbourhood
from aisnav_spark.anomalies.open_sea import mask_open_sea
from aisnav_spark.anomalies.recurrence import OCCURRENCE, Recurrences
from aisnav_spark.anomalies.rules import MIN_STOP_S
from aisnav_spark.anomalies.surprise import CodeStatistics
from aisnav_spark.anomalies.traffic import (
    TRAFFIC_POINT,
    TRAINING_EPISODE,
    EpisodeCounter,
    SailCounter,
    translate_groups,
)
from aisnav_spark.core.arrow import get_array
from aisnav_spark.geo import coastline, sphere
from aisnav_spark.lake.schemas import BASELINE

__all__ = ["TRAFFIC_POINT", "TRAINING_EPISODE", "Baseline"]

_OPTIONAL_MATRICES = {
    "vessels": np.empty((0, 0)),
    "occurrences": np.empty((0, 0)),
    "occurrence_weight": np.ones((1, 1)),
}
_MAX_MAGNITUDES = np.array([kind.max_magnitude for kind in KIND_DEFINITIONS])
_NEIGHBOUR_COUNT = 16  # a neighbourhood reaches twice as far as this many traffic points, within its kind's limits
_SIMILAR_EPISODE_PENALTY = 20  # the rarity is a half where one sail in 20 has an episode of the same kind
_OPEN_SEA_SAIL_COUNT = 100  # the open sea counts as this many uneventful sails
_GROUP_RADIUS_M = 25_000  # what a vessel and its peers do is typical of a region, and not of one position
_SAILS_PER_TYPICAL_EPISODE = 8
_MIN_GROUP_SAIL_COUNT = 20  # so that two episodes are never typical
_MAX_VESSEL_SAIL_COUNT = 30  # what a vessel has done four times is its habit, however often it sails
_MIN_WEAK_SILENCE_COUNT = 2  # of one vessel; a single other silence may be chance
_SHORE_DISTANCE_M = 150  # a quay may be missing from the coastline
_MIN_LARGE_MAGNITUDE_SHARE = 0.5  # of the kind's maximum; slighter episodes excuse no large one
_AHEAD_RADIUS_COUNT = 1.5  # centres the circle ahead of a vessel, so that it excludes the last fix


class _GroupIndex(NamedTuple):
    """Indexes of the results of `translate_groups`."""

    sails: SailCounter
    episodes: EpisodeCounter


@dataclass(frozen=True)
class Baseline:
    codes: CodeStatistics
    traffic_points: np.ndarray  # of `TRAFFIC_POINT`, sampled along the training sails
    training_episodes: np.ndarray  # of `TRAINING_EPISODE`
    thresholds: np.ndarray  # of the weighted magnitude, indexed by kind
    fleet: Fleet = field(default_factory=Fleet)
    recurrences: Recurrences = field(default_factory=Recurrences)

    @classmethod
    def from_table(cls, table: pa.Table) -> Baseline:
        """An older baseline lacks `_OPTIONAL_MATRICES`, and reports no later kind that needs training episodes."""
        columns = (get_array(table, name) for name in ("name", "width", "values"))
        matrices = {name: values.reshape(-1, width) for name, width, values in zip(*columns, strict=True)}
        matrices = _OPTIONAL_MATRICES | matrices
        thresholds = matrices["bars"].ravel()
        later_kinds = KIND_DEFINITIONS[len(thresholds) :]
        if later_kinds:  # release 0.1.0 stored 1 for `shared_id`, which its magnitude never exceeds
            thresholds = thresholds * [kind.name != "shared_id" for kind in KIND_DEFINITIONS[: len(thresholds)]]
        return cls(
            codes=CodeStatistics.from_matrix(matrices["codes"]),
            traffic_points=_to_records(matrices["passes"], TRAFFIC_POINT),
            training_episodes=_to_records(matrices["habits"], TRAINING_EPISODE),
            thresholds=np.append(thresholds, [np.inf if kind.neighbourhood else 0 for kind in later_kinds]),
            fleet=Fleet(_to_records(matrices["vessels"], VESSEL)),
            recurrences=Recurrences(
                _to_records(matrices["occurrences"], OCCURRENCE), matrices["occurrence_weight"].item()
            ),
        )

    def to_table(self) -> pa.Table:
        """One row for each field, as a flattened matrix. The names are part of the lake format."""
        matrices = {
            "codes": self.codes.to_matrix(),
            "passes": structured_to_unstructured(self.traffic_points, float),
            "habits": structured_to_unstructured(self.training_episodes, float),
            "bars": self.thresholds[None],
            "vessels": structured_to_unstructured(self.fleet.vessels, float),
            "occurrences": structured_to_unstructured(self.recurrences.occurrences, float),
            "occurrence_weight": np.array([[self.recurrences.weight]]),
        }
        columns = {
            "name": list(matrices),
            "width": [matrix.shape[1] for matrix in matrices.values()],
            "values": [matrix.ravel() for matrix in matrices.values()],
        }
        return pa.table(columns, schema=BASELINE)

    @cached_property
    def sail_counter(self) -> SailCounter:
        return SailCounter(self.traffic_points["xyz"], self.traffic_points["sail_index"])

    def select_anomalies(self, episodes: pd.DataFrame) -> pd.DataFrame:
        """Keep the episodes whose weighted magnitude exceeds their kind's threshold, and add the column `rarity`."""
        rarity = self.compute_rarity(episodes)
        is_anomalous = limit_magnitudes(episodes) * rarity > self.thresholds[episodes["kind"].to_numpy()]
        silences = np.flatnonzero(is_anomalous & (episodes["kind"].to_numpy() == SILENCE))
        if len(silences):
            is_anomalous[silences] = ~self._mask_weak_transmitters(episodes.iloc[silences])
        return episodes.assign(rarity=rarity)[is_anomalous]

    def _mask_weak_transmitters(self, silences: pd.DataFrame) -> np.ndarray:
        """Whether each vessel is a leisure craft, or has had `_MIN_WEAK_SILENCE_COUNT` other long silences nearby.

        `compute_rarity` omits this test: these silences show how long reception gaps last, so calibration needs them.
        """
        vessel_indexes = self.fleet.find_indexes(silences["vessel_id"])
        vessel_xyz = translate_groups(silences[START_XYZ_COLUMNS].to_numpy(), vessel_indexes)
        other_counts = self._vessel_index.episodes.count_other_episodes(
            SILENCE, vessel_xyz, _GROUP_RADIUS_M, silences["start_s"].to_numpy()
        )
        is_often_lost = (vessel_indexes != UNKNOWN) & (other_counts >= _MIN_WEAK_SILENCE_COUNT)
        return is_often_lost | self.fleet.mask_leisure_craft(vessel_indexes)

    def compute_rarity(self, episodes: pd.DataFrame) -> np.ndarray:
        """Return the evidence, from 0 to 1, that each episode is rare where it starts. It weights the magnitude.

        It is 0 if the episode is typical of the vessel or of its peers, and 1 for a kind with no neighbourhood. The
        search stops as soon as an episode cannot exceed its threshold.
        """
        kinds = episodes["kind"].to_numpy()
        magnitudes = limit_magnitudes(episodes)
        rarity = (magnitudes > self.thresholds[kinds]).astype(float)
        limits = (self._compute_local_rarity, self._mask_atypical, self._mask_isolated, self._mask_offshore)
        for kind in np.unique(kinds[rarity > 0]).tolist():
            if neighbourhood := KIND_DEFINITIONS[kind].neighbourhood:
                rows = np.flatnonzero((kinds == kind) & (rarity > 0))
                for compute_limit in limits:
                    rarity[rows] = np.minimum(rarity[rows], compute_limit(kind, neighbourhood, episodes.iloc[rows]))
                    rows = rows[magnitudes[rows] * rarity[rows] > self.thresholds[kind]]
        return rarity

    def _mask_atypical(self, kind: int, _neighbourhood: Neighbourhood, episodes: pd.DataFrame) -> np.ndarray:
        vessel_indexes = self.fleet.find_indexes(episodes["vessel_id"])
        is_typical_of_peers = _mask_typical(
            self._peer_index, self.fleet.get_peer_groups(vessel_indexes), kind, episodes
        )
        is_habit = _mask_typical(self._vessel_index, vessel_indexes, kind, episodes, _MAX_VESSEL_SAIL_COUNT)
        return ~is_typical_of_peers & ~is_habit

    def _mask_isolated(self, kind: int, _neighbourhood: Neighbourhood, episodes: pd.DataFrame) -> np.ndarray:
        return ~self.recurrences.mask_recurring(kind, episodes[START_XYZ_COLUMNS].to_numpy(), self.sail_counter)

    def _mask_offshore(self, _kind: int, neighbourhood: Neighbourhood, episodes: pd.DataFrame) -> np.ndarray:
        if not neighbourhood.is_normal_at_shore:
            return np.ones(len(episodes), bool)
        points = [tuple(point) for point in episodes[START_XYZ_COLUMNS].to_numpy().tolist()]
        if new_points := [point for point in points if point not in self._is_at_shore_by_point]:
            lon, lat = sphere.to_lonlat(np.array(new_points))
            is_at_shore, _ = coastline.classify_shore_proximity(lon, lat, _SHORE_DISTANCE_M)
            self._is_at_shore_by_point.update(zip(new_points, is_at_shore.tolist(), strict=True))
        return np.array([not self._is_at_shore_by_point[point] for point in points], bool)

    @cached_property
    def _is_at_shore_by_point(self) -> dict[tuple[float, ...], bool]:
        """A cache, since the live job weights an open episode again in each micro-batch."""
        return {}

    def _compute_local_rarity(self, kind: int, neighbourhood: Neighbourhood, episodes: pd.DataFrame) -> np.ndarray:
        """Return `sail_count / (sail_count + _SIMILAR_EPISODE_PENALTY * similar_count + prior_sail_count)`."""
        xyz = episodes[START_XYZ_COLUMNS].to_numpy()
        reach_m = 2 * self.sail_counter.measure_neighbour_distance_m(xyz, _NEIGHBOUR_COUNT)
        radii_m = reach_m.clip(neighbourhood.min_radius_m, neighbourhood.max_radius_m)
        if np.isfinite(neighbourhood.traffic_radius_m):
            sail_counts = self._count_other_vessels_sails(episodes, neighbourhood.traffic_radius_m)
        else:
            sail_counts = self.sail_counter.count_sails(xyz, radii_m)
        if neighbourhood.needs_traffic_ahead:
            course_deg = np.degrees(np.arctan2(episodes["east"].to_numpy(), episodes["north"].to_numpy()))
            ahead_xyz = xyz + _AHEAD_RADIUS_COUNT * radii_m[:, None] * sphere.to_direction(xyz, course_deg)
            sail_counts = np.minimum(sail_counts, self.sail_counter.count_sails(ahead_xyz, radii_m))
        sail_counts = np.minimum(sail_counts, neighbourhood.max_sail_count)
        if neighbourhood.is_rare_in_open_sea:
            # Passing traffic says nothing about a work boat's turns and drifts.
            is_work_boat = self.fleet.mask_work_boats(self.fleet.find_indexes(episodes["vessel_id"]))
            sail_counts = np.where(is_work_boat, 0, sail_counts) + _OPEN_SEA_SAIL_COUNT * mask_open_sea(xyz)
        similar_counts = self._episode_counter.count_other_episodes(kind, xyz, radii_m, episodes["start_s"].to_numpy())
        return sail_counts / (sail_counts + _SIMILAR_EPISODE_PENALTY * similar_counts + neighbourhood.prior_sail_count)

    def _count_other_vessels_sails(self, episodes: pd.DataFrame, radius_m: float) -> np.ndarray:
        xyz = episodes[START_XYZ_COLUMNS].to_numpy()
        vessel_indexes = self.fleet.find_indexes(episodes["vessel_id"])
        same_vessel_counts = self._vessel_index.sails.count_sails(translate_groups(xyz, vessel_indexes), radius_m)
        return self.sail_counter.count_sails(xyz, radius_m) - np.where(vessel_indexes == UNKNOWN, 0, same_vessel_counts)

    @cached_property
    def _episode_counter(self) -> EpisodeCounter:
        return EpisodeCounter(self.training_episodes["xyz"], self.training_episodes)

    @cached_property
    def _large_episodes(self) -> np.ndarray:
        min_magnitudes = _MIN_LARGE_MAGNITUDE_SHARE * _MAX_MAGNITUDES[self.training_episodes["kind"]]
        return self.training_episodes[self.training_episodes["magnitude"] >= min_magnitudes]

    @cached_property
    def _peer_index(self) -> _GroupIndex:
        return self._index_groups(self.fleet.vessels["peer_group"])

    @cached_property
    def _vessel_index(self) -> _GroupIndex:
        return self._index_groups(np.arange(len(self.fleet.vessels)))

    def _index_groups(self, vessel_groups: np.ndarray) -> _GroupIndex:
        def locate_records(records: np.ndarray) -> np.ndarray:
            groups = np.append(vessel_groups, UNKNOWN)[records["vessel_index"].clip(UNKNOWN, len(vessel_groups))]
            return translate_groups(records["xyz"], groups)

        return _GroupIndex(
            sails=SailCounter(locate_records(self.traffic_points), self.traffic_points["sail_index"]),
            episodes=EpisodeCounter(locate_records(self._large_episodes), self._large_episodes),
        )


def limit_magnitudes(episodes: pd.DataFrame) -> np.ndarray:
    """Return each magnitude, up to its kind's maximum. That of a stop is its duration over `MIN_STOP_S`."""
    kinds = episodes["kind"].to_numpy()
    duration_s = episodes["end_s"].to_numpy() - episodes["start_s"].to_numpy()
    magnitudes = np.where(kinds == STOPPED_AT_SEA, duration_s / MIN_STOP_S, episodes["magnitude"])
    return np.minimum(magnitudes, _MAX_MAGNITUDES[kinds])


def _mask_typical(
    index: _GroupIndex, groups: np.ndarray, kind: int, episodes: pd.DataFrame, max_sail_count: float = np.inf
) -> np.ndarray:
    """Whether more than one in `_SAILS_PER_TYPICAL_EPISODE` of the group's sails nearby has an episode of `kind`.

    The sails count as from `_MIN_GROUP_SAIL_COUNT` to `max_sail_count`. Nothing is typical of `UNKNOWN`.
    """
    group_xyz = translate_groups(episodes[START_XYZ_COLUMNS].to_numpy(), groups)
    similar_counts = index.episodes.count_other_episodes(
        kind, group_xyz, _GROUP_RADIUS_M, episodes["start_s"].to_numpy()
    )
    rows = np.flatnonzero((groups != UNKNOWN) & (similar_counts > 0))
    sail_counts = index.sails.count_sails(group_xyz[rows], _GROUP_RADIUS_M)
    evidence = np.clip(sail_counts, _MIN_GROUP_SAIL_COUNT, max_sail_count)
    is_typical = np.zeros(len(episodes), bool)
    is_typical[rows] = _SAILS_PER_TYPICAL_EPISODE * similar_counts[rows] > evidence
    return is_typical


def _to_records(matrix: np.ndarray, record_type: np.dtype) -> np.ndarray:
    """The last fields, which an older baseline lacks, are `UNKNOWN`."""
    missing_count = record_type.itemsize // matrix.itemsize - matrix.shape[1]
    return unstructured_to_structured(
        np.pad(matrix, ((0, 0), (0, missing_count)), constant_values=UNKNOWN), record_type
    )
