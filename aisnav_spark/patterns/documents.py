"""Sails as evenly spaced samples, and as documents: the number of samples that each code has.

Vessels report every 2 s to 3 min, so counts of raw points would measure the reporting rate, not the distance sailed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from aisnav_spark.geo import sphere
from aisnav_spark.patterns.codebook import DIRECTION, POSITION, Codebook, build_feature_vectors
from aisnav_spark.sails.lines import collect_sail_points
from aisnav_spark.sails.points import POINT, compute_steps_s, find_holes

SAMPLES_PER_MEDIAN_SAIL = 50  # sets the spacing for all sails
MIN_SAMPLES_PER_SAIL = 10
MAX_SAMPLES_PER_SAIL = 500
_SAILS_PER_BATCH = 128  # share the cost of each NumPy call, in arrays that fit the processor's cache


@dataclass(frozen=True)
class Sampling:
    """Converts sails' points to samples."""

    spacing_m: float | None  # None makes every point a raw sample, as in the paper
    max_gap_s: float

    def build_samples(self, sails: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return a matrix of samples for each of `sails`, which are arrays of points."""
        if self.spacing_m is None:
            return [build_raw_samples(points) for points in sails]
        batches = batched(sails, _SAILS_PER_BATCH, strict=False)
        return [samples for batch in batches for samples in resample_sails(batch, self.spacing_m, self.max_gap_s)]

    def sample_sail(self, points: np.ndarray) -> np.ndarray:
        return self.build_samples([points])[0]


class SampledSails(NamedTuple):
    sail_ids: list[str]
    samples: list[np.ndarray]  # one matrix for each sail


class SparseCounts(NamedTuple):
    """Documents as the arrays of a compressed sparse row matrix."""

    offsets: np.ndarray  # document d has the entries from offsets[d] up to offsets[d + 1]
    codes: np.ndarray
    counts: np.ndarray


def build_raw_samples(points: np.ndarray) -> np.ndarray:
    """Return the paper's (lon, lat, heading, knots) for each point. Course replaces a missing heading."""
    heading_deg = np.where(np.isnan(points["heading_deg"]), points["course_deg"], points["heading_deg"])
    return np.nan_to_num(np.column_stack([points["lon"], points["lat"], heading_deg, points["speed_kn"]]))


def _locate_samples(step_m: np.ndarray, is_hole: np.ndarray, spacing_m: float) -> np.ndarray:
    """Return the location of each sample of one sail, as a fractional index into its points.

    Args:
        step_m: The length of the step to each point, which is 0 for the first.
        is_hole: Whether each step after the first point is a hole.
        spacing_m: The target distance between samples.
    """
    observed_step_m = step_m.copy()
    observed_step_m[1:][is_hole] = 0
    along_m = observed_step_m.cumsum()
    if not along_m[-1]:
        along_m = step_m.cumsum()
    length_m = float(along_m[-1])
    sample_count = int(min(max(length_m / spacing_m, MIN_SAMPLES_PER_SAIL), MAX_SAMPLES_PER_SAIL))
    sample_along_m = np.arange(0.5, sample_count) * length_m / sample_count
    return np.interp(sample_along_m, along_m, np.arange(len(along_m), dtype=float))


def resample_sails(sails: Sequence[np.ndarray], spacing_m: float, max_gap_s: float) -> list[np.ndarray]:
    """Interpolate samples at the midpoints of equal intervals of distance along each sail.

    Holes in reception count as no distance, and so get no samples, unless the sail has no other distance.

    Args:
        sails: Each sail's points, in time order.
        spacing_m: The target length of an interval. The bounds on the number of samples take precedence.
        max_gap_s: The `sails.max_gap_s` setting, for `find_holes`.
    """
    points = np.frombuffer(
        b"".join(sail.tobytes() for sail in sails), POINT
    )  # `np.concatenate` copies records field by field
    point_bounds = np.cumsum([0, *map(len, sails)])
    xyz = sphere.to_xyz(points["lon"], points["lat"])
    step_m = np.append(0, sphere.compute_distance_m(xyz[1:], xyz[:-1]))
    step_m[point_bounds[:-1]] = 0
    step_s = compute_steps_s(points)
    indexes_by_sail = [
        _locate_samples(step_m[start:end], find_holes(step_s[start : end - 1], max_gap_s), spacing_m)
        for start, end in pairwise(point_bounds.tolist())
    ]

    sample_counts = [len(indexes) for indexes in indexes_by_sail]
    fractional_index = np.concatenate(indexes_by_sail)
    previous_index = np.minimum(fractional_index.astype(int), np.repeat(np.diff(point_bounds) - 2, sample_counts))
    fraction = (fractional_index - previous_index)[:, None]
    first_row = np.repeat(point_bounds[:-1], sample_counts)
    features = build_feature_vectors(xyz, points["course_deg"].astype(float), np.fmax(points["speed_kn"], 0))
    previous_features = features.take(first_row + previous_index.clip(0), axis=0)  # -1 if a sail has one point
    next_features = features.take(first_row + previous_index + 1, axis=0)
    samples = previous_features * (1 - fraction) + next_features * fraction
    samples[:, POSITION] = sphere.project_to_surface(samples[:, POSITION])
    samples[:, DIRECTION] = sphere.to_unit_vector(samples[:, DIRECTION])
    return [samples[start:end] for start, end in pairwise([0, *np.cumsum(sample_counts).tolist()])]


def sample_sails(sails: pa.Table, fragments: pa.Table, sampling: Sampling) -> SampledSails:
    """Sample each of `sails`. `fragments` must include all their fragments."""
    return SampledSails(
        sail_ids=sails["sail_id"].to_pylist(),
        samples=sampling.build_samples(collect_sail_points(sails, fragments)),
    )


def encode_documents(samples: list[np.ndarray], codebook: Codebook) -> pa.Table:
    """Return each sail's distinct `codes` and their `counts`, and its `sample_codes` and `distances` from them."""
    sample_counts = [len(sail_samples) for sail_samples in samples]
    code_count = len(codebook.centres)
    nearest = codebook.find_nearest_codes(np.vstack(samples))
    sail_indexes = np.repeat(np.arange(len(samples)), sample_counts)
    sail_code_keys, counts = np.unique(sail_indexes * code_count + nearest.codes, return_counts=True)
    entry_offsets = np.searchsorted(sail_code_keys, np.arange(len(samples) + 1) * code_count).astype(np.int32)
    sample_offsets = np.cumsum([0, *sample_counts]).astype(np.int32)
    return pa.table(
        {
            "codes": pa.ListArray.from_arrays(entry_offsets, sail_code_keys % code_count),
            "counts": pa.ListArray.from_arrays(entry_offsets, counts),
            "sample_codes": pa.ListArray.from_arrays(sample_offsets, nearest.codes),
            "distances": pa.ListArray.from_arrays(sample_offsets, nearest.distances),
        }
    )


def to_sparse_arrays(documents: pa.Table) -> SparseCounts:
    codes = pa.chunked_array(documents["codes"]).combine_chunks()
    counts = pa.chunked_array(documents["counts"]).combine_chunks()
    offsets = codes.offsets.to_numpy().astype(np.int64)
    return SparseCounts(
        offsets=offsets - offsets[0],  # a slice of a table retains its parent's offsets
        codes=codes.flatten().to_numpy().astype(np.int64),
        counts=counts.flatten().to_numpy().astype(float),
    )
