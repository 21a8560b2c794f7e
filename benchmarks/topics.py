"""Patterns against the ground truth of 12 lane-directions, and the codebook against exact k-means."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from aisnav_spark.config import Sails
from aisnav_spark.core.arrow import get_matrix
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.stages import PATTERNS_STAGE
from aisnav_spark.patterns.codebook import Codebook, fit_codebook
from aisnav_spark.patterns.documents import Sampling
from aisnav_spark.patterns.similarity import compute_similarities
from aisnav_spark.queries.view import LakeView
from aisnav_spark.simulate.scoring import Truth, match_true_lanes
from aisnav_spark.studies.pattern_comparison import compute_purity
from benchmarks.inputs import SEED, simulate_sea
from benchmarks.measure import Row, Rows, run_in_process

_HEADER = (
    "Seed",
    "Sails",
    "Lane-directions",
    "Topics",
    "Dominant topic right",
    "Ten most similar right",
    "Codebook error over k-means'",
)
_SEA_COUNT = 5
_NEIGHBOUR_COUNT = 10
_MIN_STOP_S = 40  # a ferry's short call must end a sail, or the sail has two directions


def _compute_mean_squared_error(codebook: Codebook, samples: np.ndarray) -> float:
    distances, _ = codebook.find_nearest_codes(samples)
    return float(np.mean(distances**2))


def _compute_codebook_error_ratio(lake: Lake, sails: pa.Table) -> float:
    """Divide the RMS error of the lake's codebook by that of exact k-means, in the space where both minimise it."""
    sample_sail = Sampling(PATTERNS_STAGE.read_state(lake).spacing_m, Sails().max_gap_s).sample_sail
    samples = np.vstack([sample_sail(points) for points in LakeView(lake, {}).read_sail_points(sails)])
    stored = Codebook.from_table(lake.collect_table("codebook"))
    exact = Codebook(fit_codebook(samples, len(stored.centres), "kmeans", 0).centres, stored.scale)
    return np.sqrt(_compute_mean_squared_error(stored, samples) / _compute_mean_squared_error(exact, samples))


def _compute_neighbour_precision(sail_topics: pa.Table, lanes: np.ndarray) -> float:
    """Return the share of each sail's most similar sails that are on its lane and direction."""
    similarity = compute_similarities(sail_topics, sail_topics) - 2 * np.eye(len(lanes))  # ranks the sail itself last
    neighbours = np.argsort(-similarity, axis=1)[:, :_NEIGHBOUR_COUNT]
    return np.mean(lanes[neighbours] == lanes[:, None])


def _score_patterns(lake: Lake, truth: Truth) -> Row:
    sails = lake.collect_table("sails").sort_by("sail_id")
    sail_topics = lake.collect_table("sail_topics").sort_by("sail_id")
    lanes = match_true_lanes(sails.to_pandas(), truth)
    is_on_lane = lanes != ""
    lanes = lanes[is_on_lane]
    sail_topics = sail_topics.filter(is_on_lane)
    dominant_topics = get_matrix(sail_topics, "topics").argmax(axis=1)
    return (
        len(lanes),
        len(set(lanes)),
        lake.count_rows("topics"),
        f"{compute_purity(dominant_topics, lanes):.1%}",
        f"{_compute_neighbour_precision(sail_topics, lanes):.1%}",
        f"{_compute_codebook_error_ratio(lake, sails):.2f}",
    )


def generate_rows(directory: Path) -> Rows:
    yield _HEADER
    for seed in range(SEED, SEED + _SEA_COUNT):
        sea_directory = directory / f"sea-{seed}"
        lake_path = directory / f"lake-{seed}"
        simulate_sea(sea_directory, seed=seed)
        run_in_process("ingest", sea_directory, "--lake", lake_path)
        run_in_process("patterns", "--lake", lake_path, "--set", f"sails.min_stop_s={_MIN_STOP_S}")
        yield seed, *_score_patterns(Lake(lake_path), Truth.from_directory(sea_directory))
