"""The surprise of a fix: its distance from the best-fitting code of the codebook, in units of that code's spreads.

Samples and centres are feature vectors, as `build_feature_vectors` returns them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from aisnav_spark.geo import sphere
from aisnav_spark.patterns.codebook import DIRECTION, POSITION, SPEED

MAX_NORMAL_SURPRISE = 5.0  # lower values need not be exact, so most fixes are compared with only one code
_CANDIDATE_CODE_COUNT = 24  # compared with a sample that is surprising under its nearest code
_SEARCH_CHUNK_ROWS = 20_000  # bounds the memory of that comparison
_MAX_LOCAL_CODE_SPREADS = MAX_NORMAL_SURPRISE / 2  # a code this near in position describes the traffic at a sample
_MIN_SAILS_PER_CODE = 2  # a code that only one sail uses is no evidence that this sail is normal
_SPACING_NEIGHBOUR_RANK = 4  # the neighbour that measures the codes' spacing; rank 1 is the position itself
_SORT_KEY_STRIDE = 2.0**25  # exceeds any deviation: the Earth's diameter in metres is less
_FEATURE_COUNT = SPEED.stop


class Deviation(NamedTuple):
    """A distance in each of the three groups of features."""

    position_m: np.ndarray
    direction: np.ndarray  # the chord between unit vectors
    speed_kn: np.ndarray


_MIN_SPREAD = Deviation(
    position_m=np.array(50.0),
    direction=np.array(0.3),  # 17°
    speed_kn=np.array(1.5),
)


@dataclass(frozen=True)
class CodeStatistics:
    """Each array has one entry for each code."""

    centres: np.ndarray
    spreads: Deviation
    rarity_costs: np.ndarray  # added to the squared surprise

    @classmethod
    def from_codebook(cls, centres: np.ndarray, probability: np.ndarray) -> CodeStatistics:
        """Give every code the minimum spreads, with at least the median spacing of the codes in position.

        A code's rarity cost is `2 * max(log(median(probability) / probability), 0)`.
        """
        positions = np.unique(centres[:, POSITION].round(), axis=0)
        neighbour_distance_m, _ = KDTree(positions).query(positions, [min(_SPACING_NEIGHBOUR_RANK, len(positions))])
        spread = _MIN_SPREAD._replace(position_m=np.maximum(_MIN_SPREAD.position_m, np.median(neighbour_distance_m)))
        return cls(
            centres=centres,
            spreads=Deviation(*(np.full(len(centres), value) for value in spread)),
            rarity_costs=2 * np.log(np.median(probability) / probability).clip(0),
        )

    @classmethod
    def from_matrix(cls, matrix: np.ndarray) -> CodeStatistics:
        """The inverse of `to_matrix`."""
        *spreads, rarity_costs = matrix[:, _FEATURE_COUNT:].T
        return cls(centres=matrix[:, :_FEATURE_COUNT], spreads=Deviation(*spreads), rarity_costs=rarity_costs)

    def to_matrix(self) -> np.ndarray:
        """The layout in the table `baseline`: one row for each code."""
        return np.column_stack([self.centres, *self.spreads, self.rarity_costs])

    def __len__(self) -> int:
        return len(self.centres)

    @property
    def max_speed_kn(self) -> float:
        return self.centres[:, SPEED].max(initial=0)

    def compute_deviations(self, samples: np.ndarray, sample_codes: np.ndarray) -> Deviation:
        """Return each sample's deviation from the centre of its code."""
        return _compute_deviation(samples, self.centres[sample_codes])

    def fit_spreads(self, deviations: Deviation, sample_codes: np.ndarray, sample_sails: np.ndarray) -> CodeStatistics:
        """Keep the codes that `_MIN_SAILS_PER_CODE` sails use, and set their spreads from their samples.

        Each spread is the third quartile of the samples' deviations from the centre, and at least `_MIN_SPREAD`.

        Args:
            deviations: From `compute_deviations`, for samples of normal traffic.
            sample_codes: The index of each sample's nearest code.
            sample_sails: The index of each sample's sail.
        """
        sample_counts = np.bincount(sample_codes, minlength=len(self))
        code_sail_pairs = pd.unique(sample_codes.astype(np.int64) << 32 | sample_sails)  # faster than NumPy's
        is_kept = np.bincount(code_sail_pairs >> 32, minlength=len(self)) >= _MIN_SAILS_PER_CODE
        quartile_indices = (np.cumsum(sample_counts) - sample_counts + 3 * sample_counts // 4)[is_kept]
        spreads = []
        for deviation, min_spread in zip(deviations, _MIN_SPREAD, strict=True):
            sorted_within_codes = np.sort(sample_codes * _SORT_KEY_STRIDE + deviation)
            spreads.append(np.maximum(sorted_within_codes[quartile_indices] % _SORT_KEY_STRIDE, min_spread))
        return CodeStatistics(
            centres=self.centres[is_kept], spreads=Deviation(*spreads), rarity_costs=self.rarity_costs[is_kept]
        )

    def find_nearest_codes(self, samples: np.ndarray, code_count: int = 1) -> np.ndarray:
        """Return a row of code indices for each sample, nearest first, with distances in median spreads."""
        ranks = np.arange(min(code_count, len(self))) + 1
        _, code_indices = self._tree.query(samples * self._feature_scale, ranks)
        return code_indices

    def compute_surprise(self, samples: np.ndarray) -> np.ndarray:
        """Return the minimum over nearby codes of `sqrt(sum((deviation / spread) ** 2) + rarity_cost)`.

        A result up to `MAX_NORMAL_SURPRISE` may be an overestimate. With no codes, every result is 0.
        """
        if not len(self):
            return np.zeros(len(samples))
        squared_surprise = self._compute_squared_surprise(samples, code_count=1)
        surprising = np.flatnonzero(squared_surprise > MAX_NORMAL_SURPRISE**2)
        for chunk in np.array_split(surprising, len(surprising) // _SEARCH_CHUNK_ROWS + 1):
            squared_surprise[chunk] = self._compute_squared_surprise(samples[chunk], _CANDIDATE_CODE_COUNT)
        return np.sqrt(squared_surprise)

    def is_too_fast(self, samples: np.ndarray) -> np.ndarray:
        """Whether each sample exceeds the speed of its nearest code by `_MAX_LOCAL_CODE_SPREADS` of its spreads."""
        if not len(samples):
            return np.zeros(0, bool)
        codes = self.find_nearest_codes(samples)[:, 0]
        excess_kn = (samples - self.centres[codes])[:, SPEED].ravel()
        return excess_kn > _MAX_LOCAL_CODE_SPREADS * self.spreads.speed_kn[codes]

    def explain_surprise(self, sample: np.ndarray) -> str:
        """Start a sentence that says how `sample` differs from the patterns at its position."""
        deviation = _compute_deviation(sample, self.centres)
        position_ratio, direction_ratio, speed_ratio = np.divide(deviation, self.spreads)
        local_codes = np.flatnonzero(position_ratio < _MAX_LOCAL_CODE_SPREADS)
        if not len(local_codes):
            distance_km = deviation.position_m.min() / 1000
            return f"Sailed {distance_km:.1f} km from the nearest pattern"
        squared_distance = position_ratio**2 + direction_ratio**2 + speed_ratio**2
        best_code = local_codes[np.argmin(squared_distance[local_codes])]
        centre = self.centres[best_code]
        if speed_ratio[best_code] > direction_ratio[best_code]:
            return f"Made {sample[SPEED].item():.0f} kn where the local pattern has {centre[SPEED].item():.0f} kn"
        return f"Headed {_format_direction(sample)} where the local pattern heads {_format_direction(centre)}"

    def _compute_squared_surprise(self, samples: np.ndarray, code_count: int) -> np.ndarray:
        codes = self.find_nearest_codes(samples, code_count)
        deviations = self.compute_deviations(samples[:, None], codes)
        squared_distance = sum(
            (deviation / spread[codes]) ** 2 for deviation, spread in zip(deviations, self.spreads, strict=True)
        )
        return (squared_distance + self.rarity_costs[codes]).min(axis=1)

    @cached_property
    def _feature_scale(self) -> np.ndarray:
        median_spread = np.empty(_FEATURE_COUNT)
        median_spread[POSITION] = np.median(self.spreads.position_m)
        median_spread[DIRECTION] = np.median(self.spreads.direction)
        median_spread[SPEED] = np.median(self.spreads.speed_kn)
        return 1 / median_spread

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.centres * self._feature_scale, balanced_tree=False)


def _compute_deviation(samples: np.ndarray, centres: np.ndarray) -> Deviation:
    def compute_distance(features: slice) -> np.ndarray:
        return sphere.compute_norm(samples[..., features] - centres[..., features])

    return Deviation(
        position_m=compute_distance(POSITION), direction=compute_distance(DIRECTION), speed_kn=compute_distance(SPEED)
    )


def _format_direction(sample: np.ndarray) -> str:
    east, north = sample[DIRECTION]
    return sphere.to_compass_point(np.degrees(np.arctan2(east, north)))
