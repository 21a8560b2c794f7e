"""The codebook: a few thousand typical combinations of position, direction and speed.

A scaled sample is (x, y, z, east, north, knots): a position in metres, the course as a unit vector, and the speed.
A raw sample is the paper's (lon, lat, heading, knots).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.spatial import KDTree

from aisnav_spark.core.arrow import build_table, get_matrix, to_list_array
from aisnav_spark.geo import sphere
from aisnav_spark.lake.schemas import CODEBOOK
from aisnav_spark.patterns.kmeans import ProductQuantiser, find_nearest_centres, fit_kmeans, fit_pqkmeans

# The columns of a scaled sample.
POSITION = slice(0, 3)
DIRECTION = slice(3, 5)
SPEED = slice(5, 6)

# The columns of a raw sample, and of the result of `to_physical_units`.
PHYSICAL_FEATURES = ("lon", "lat", "course_deg", "speed_kn")
LON_LAT = slice(0, 2)
COURSE_COLUMN = PHYSICAL_FEATURES.index("course_deg")
SPEED_COLUMN = PHYSICAL_FEATURES.index("speed_kn")

_MIN_CODE_COUNT = 16
_MAX_CODE_COUNT = 16_384
_SAMPLES_PER_CODE = 100  # enough to estimate a centre

# The sizes of the product quantiser's sub-codebooks.
_POSITION_CODEWORDS_PER_CODE = 2
_DIRECTION_CODEWORD_COUNT = 72  # 5° apart, if courses are uniform
_SPEED_CODEWORD_COUNT = 32
_RAW_CODEWORD_COUNT = 256  # for each raw feature
_CODEWORD_ITERATIONS = 4

# The scale of features is in units of the radius of a cell: a k-means cluster of positions alone.
_CODES_PER_CELL = 4
_CELL_ITERATIONS = 3
_DIRECTION_WEIGHT = 3.0  # the direction vector's length: opposite courses are 6 radii apart, and never share a code
_SPEED_WEIGHT = 0.7  # the length of one standard deviation of speed
_MIN_CELL_RADIUS_M = 10.0  # keeps the scale positive where positions coincide
_MIN_SPEED_DEVIATION_KN = 1.0  # keeps the scale finite where speed is constant


def build_feature_vectors(xyz: np.ndarray, course_deg: np.ndarray, speed_kn: np.ndarray) -> np.ndarray:
    """Return samples with the columns `POSITION`, `DIRECTION` and `SPEED`."""
    return np.column_stack([xyz, np.sin(np.radians(course_deg)), np.cos(np.radians(course_deg)), speed_kn])


def choose_codebook_size(sample_count: int) -> int:
    """Return 3 √`sample_count`, within bounds. Unless many sails share each code, LDA only memorises the sails."""
    return int(np.clip(3 * np.sqrt(sample_count), _MIN_CODE_COUNT, _MAX_CODE_COUNT))


def is_raw(samples: np.ndarray) -> bool:
    return samples.shape[1] == len(PHYSICAL_FEATURES)


def get_positions(samples: np.ndarray) -> np.ndarray:
    """Return the xyz of raw or scaled samples."""
    return sphere.to_xyz(*samples[:, LON_LAT].T) if is_raw(samples) else samples[:, POSITION]


def get_speeds_kn(samples: np.ndarray) -> np.ndarray:
    return samples[:, SPEED_COLUMN if is_raw(samples) else SPEED.start]


def to_physical_units(samples: np.ndarray) -> np.ndarray:
    """Convert samples or centres, raw or scaled, to the columns `PHYSICAL_FEATURES`."""
    if is_raw(samples):
        return samples
    course_deg = np.degrees(np.arctan2(*samples[:, DIRECTION].T)) % 360
    return np.column_stack([*sphere.to_lonlat(samples[:, POSITION]), course_deg, samples[:, SPEED]])


class NearestCodes(NamedTuple):
    distances: np.ndarray  # from each sample to its code's centre, in the scaled space
    codes: np.ndarray


@dataclass(frozen=True)
class Codebook:
    centres: np.ndarray  # codes × features, in the units of samples
    scale: np.ndarray  # converts each feature to metres; 1 for raw features

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.centres * self.scale, balanced_tree=False)

    def find_nearest_codes(self, samples: np.ndarray) -> NearestCodes:
        distances, codes = self._tree.query(samples * self.scale, workers=pa.cpu_count())  # 1 in Spark's workers
        return NearestCodes(distances=distances, codes=codes)

    def encode_samples(self, samples: np.ndarray) -> np.ndarray:
        return self.find_nearest_codes(samples).codes

    def compute_errors(self, samples: np.ndarray) -> dict[str, float]:
        """Measure the quantisation error of `samples`, to 4 significant digits.

        Returns:
            `error_m`, `error_deg` and `error_kn`: the root mean square (RMS) errors of position, course and speed.
            `rrmse_<feature>`: RMS(x - decoded x) / RMS(x), which is the paper's eq. 3.12.
        """
        original = to_physical_units(samples)
        decoded = to_physical_units(self.centres)[self.encode_samples(samples)]
        residuals = (original - decoded + 180) % 360 - 180  # longitude and course wrap around
        rms_error = _compute_rms(residuals)
        rms_value = _compute_rms(original)
        displacements = sphere.to_xyz(*original[:, LON_LAT].T) - sphere.to_xyz(*decoded[:, LON_LAT].T)
        errors = {
            "error_m": _compute_rms(sphere.compute_norm(displacements)),
            "error_deg": rms_error[COURSE_COLUMN],
            "error_kn": rms_error[SPEED_COLUMN],
        }
        for column, feature in enumerate(PHYSICAL_FEATURES):
            quantity = feature.partition("_")[0]
            errors[f"rrmse_{quantity}"] = rms_error[column] / (rms_value[column] or 1)
        return {name: float(f"{value:.4g}") for name, value in errors.items()}

    def to_table(self) -> pa.Table:
        model_columns = {
            "code": np.arange(len(self.centres)),
            "centre": to_list_array(self.centres),
            "scale": to_list_array(np.broadcast_to(self.scale, self.centres.shape)),
        }
        physical_columns = dict(zip(PHYSICAL_FEATURES, to_physical_units(self.centres).T, strict=True))
        return build_table(CODEBOOK, model_columns | physical_columns)

    @classmethod
    def from_table(cls, table: pa.Table) -> Codebook:
        return cls(centres=get_matrix(table.sort_by("code"), "centre"), scale=np.array(table["scale"][0].as_py()))


def _compute_rms(values: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(values**2, axis=0))


def _estimate_scale(samples: np.ndarray, code_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return the factor that converts each column of scaled samples to metres."""
    xyz = samples[:, POSITION]
    cell_centres = fit_kmeans(xyz, max(code_count // _CODES_PER_CELL, 1), rng, _CELL_ITERATIONS)
    distances_m = sphere.compute_norm(xyz - cell_centres[find_nearest_centres(cell_centres, xyz)])
    radius_m = max(float(np.median(distances_m)), _MIN_CELL_RADIUS_M)
    speed_deviation_kn = max(float(samples[:, SPEED].std()), _MIN_SPEED_DEVIATION_KN)
    scale = np.ones(samples.shape[1])
    scale[DIRECTION] = _DIRECTION_WEIGHT * radius_m
    scale[SPEED] = _SPEED_WEIGHT * radius_m / speed_deviation_kn
    return scale


def _fit_quantiser(points: np.ndarray, code_count: int, rng: np.random.Generator) -> ProductQuantiser:
    if is_raw(points):
        subspaces = [(slice(column, column + 1), _RAW_CODEWORD_COUNT) for column in range(len(PHYSICAL_FEATURES))]
    else:
        subspaces = [
            (POSITION, _POSITION_CODEWORDS_PER_CODE * code_count),
            (DIRECTION, _DIRECTION_CODEWORD_COUNT),
            (SPEED, _SPEED_CODEWORD_COUNT),
        ]
    return ProductQuantiser(
        [
            fit_kmeans(points[:, columns], codeword_count, rng, _CODEWORD_ITERATIONS)
            for columns, codeword_count in subspaces
        ]
    )


def fit_codebook(samples: np.ndarray, code_count: int, method: str, seed: int) -> Codebook:
    """Cluster a random subset of `samples`, and keep the distinct centres that are the nearest to some sample.

    Args:
        samples: Raw or scaled samples, one a row.
        code_count: The maximum number of codes.
        method: "kmeans" or "pqkmeans".
        seed: Seeds the subset and the initial centres.
    """
    rng = np.random.default_rng(seed)
    samples = samples[rng.permutation(len(samples))[: _SAMPLES_PER_CODE * code_count]]
    scale = np.ones(len(PHYSICAL_FEATURES)) if is_raw(samples) else _estimate_scale(samples, code_count, rng)
    points = samples * scale
    if method == "kmeans":
        centres = fit_kmeans(points, code_count, rng)
    else:
        quantiser = _fit_quantiser(points, code_count, rng)
        centres = fit_pqkmeans(quantiser.encode_points(points), quantiser, code_count, rng)
    used_indexes = np.unique(find_nearest_centres(centres, points))
    return Codebook(centres=np.unique(centres[used_indexes], axis=0) / scale, scale=scale)
