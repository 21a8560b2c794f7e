"""The LDA model and its training schedule, which both engines share."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy.special import digamma

from aisnav_spark.core.arrow import build_table, get_array, get_matrix, to_list_array
from aisnav_spark.core.errors import UserError
from aisnav_spark.core.threads import map_row_ranges
from aisnav_spark.lake.schemas import PATTERNS, SAIL_TOPICS
from aisnav_spark.patterns.codebook import get_positions, is_raw
from aisnav_spark.patterns.documents import to_sparse_arrays
from aisnav_spark.patterns.inference import MIN_FLOAT32_FACTOR, infer_gammas
from aisnav_spark.patterns.similarity import build_similarity_columns

# Topics × codes, by engine. MLlib holds several such dense matrices at once, of 400 MB each at its limit.
MAX_WEIGHT_COUNTS = {"mllib": 50_000_000, "sparse": 100_000_000}
_MIN_THREAD_DOCUMENTS = 100
_CODES_PER_PATTERN = 100  # as in the paper's section 4.3.3
_MIN_DEFAULT_TOPICS = 2
_MAX_DEFAULT_TOPICS = 240  # the most that the paper fits
_MAX_BATCH_SIZE = 256
_TARGET_EPOCHS = 3
_MIN_ITERATIONS = 30
_MAX_ITERATIONS = 50


def compute_max_topic_count(code_count: int) -> int:
    """Return the limit on topics where `patterns.topics` is unset, which either engine can fit."""
    return min(_MAX_DEFAULT_TOPICS, min(MAX_WEIGHT_COUNTS.values()) // code_count)


@dataclass(frozen=True)
class TrainingSchedule:
    """MLlib's default of 20 small batches undertrains, so the schedule depends on the size of the corpus."""

    topic_count: int
    batch_size: int  # in documents
    iterations: int

    @property
    def prior(self) -> float:
        """The symmetric Dirichlet prior of both topics and mixes, which is MLlib's default."""
        return 1 / self.topic_count

    @classmethod
    def from_corpus_size(
        cls, document_count: int, code_count: int, topic_count: int | None, engine: str
    ) -> TrainingSchedule:
        """`topic_count` defaults to 2 √`document_count`, within bounds: without spare topics, true patterns merge."""
        max_topic_count = compute_max_topic_count(code_count)
        default_topic_count = int(np.clip(2 * math.sqrt(document_count), _MIN_DEFAULT_TOPICS, max_topic_count))
        topic_count = topic_count or default_topic_count
        if topic_count * code_count > MAX_WEIGHT_COUNTS[engine]:
            raise UserError(
                f"{topic_count} topics over {code_count:,} codes are more than the {engine} engine's limit of "
                f"{MAX_WEIGHT_COUNTS[engine]:,} weights. Lower patterns.topics or codebook.size."
            )
        batch_size = min(document_count, _MAX_BATCH_SIZE)
        iterations = int(np.clip(_TARGET_EPOCHS * document_count / batch_size, _MIN_ITERATIONS, _MAX_ITERATIONS))
        return cls(topic_count=topic_count, batch_size=batch_size, iterations=iterations)


@dataclass(frozen=True)
class TopicModel:
    weights: np.ndarray  # lambda: each topic's Dirichlet parameters, unnormalised (topics × codes)
    concentration: np.ndarray  # alpha: the Dirichlet prior of a document's mix, for each topic

    @cached_property
    def exp_log_beta(self) -> np.ndarray:
        """The E-step's input (codes × topics): exp(ψ(weight) - ψ(topic's total)), divided by each code's maximum."""
        log_beta = (digamma(self.weights) - digamma(self.weights.sum(axis=1, keepdims=True))).T
        relative_beta = np.exp(log_beta - log_beta.max(axis=1, keepdims=True))
        return relative_beta.clip(MIN_FLOAT32_FACTOR).astype(np.float32, order="C")

    @property
    def probability(self) -> np.ndarray:
        """p(code | topic), as topics × codes."""
        return self.weights / self.weights.sum(axis=1, keepdims=True)

    def _infer_gammas(self, documents: pa.Table) -> np.ndarray:
        offsets, codes, counts = to_sparse_arrays(documents)
        exp_log_beta = self.exp_log_beta

        def infer_range(start: int, end: int) -> np.ndarray:
            return infer_gammas(offsets[start : end + 1], codes, counts, exp_log_beta, self.concentration)

        return np.concatenate(map_row_ranges(infer_range, len(documents), _MIN_THREAD_DOCUMENTS))

    def infer_mixes(self, documents: pa.Table) -> np.ndarray:
        """Return each document's topic proportions (documents × topics)."""
        gammas = self._infer_gammas(documents)
        return gammas / gammas.sum(axis=1, keepdims=True)

    def compute_shares(self, documents: pa.Table) -> np.ndarray:
        """Return the share of all samples in `documents` that each topic is expected to have generated."""
        expected_counts = (self._infer_gammas(documents) - self.concentration).sum(axis=0)
        return expected_counts / expected_counts.sum()

    def build_sail_topics_table(
        self, sail_ids: list[str], samples: list[np.ndarray], documents: pa.Table, max_code_distance: float
    ) -> pa.Table:
        """`unexplained` is the share of a sail's samples that are further than `max_code_distance` from their codes."""
        distances = documents["distances"].combine_chunks()
        is_unexplained = distances.flatten().to_numpy() > max_code_distance
        unexplained_counts = np.bincount(distances.value_parent_indices(), is_unexplained)
        mixes = self.infer_mixes(documents)
        columns = {
            "sail_id": sail_ids,
            "topics": to_list_array(mixes),
            "unexplained": (unexplained_counts / distances.value_lengths().to_numpy()).round(4),
        }
        if not is_raw(samples[0]):  # few sails share the paper's codes, so it ranks by the cosine alone
            columns |= build_similarity_columns(list(map(get_positions, samples)), documents, mixes)
        return build_table(SAIL_TOPICS, columns)

    def build_patterns_table(self, codebook_table: pa.Table) -> pa.Table:
        """List each topic's most probable codes, decoded to position, course and speed."""
        probability = self.probability
        top_codes = np.argsort(-probability, axis=1, kind="stable")[:, :_CODES_PER_PATTERN]
        topics, ranks = np.indices(top_codes.shape).reshape(2, -1)
        codes = top_codes.ravel()
        decoded = codebook_table.take(codes)
        columns = {
            "topic": topics,
            "rank": ranks + 1,
            "weight": probability[topics, codes],
            **{name: decoded[name] for name in ("code", "lon", "lat", "course_deg", "speed_kn")},
        }
        return build_table(PATTERNS, columns)

    @classmethod
    def from_table(cls, table: pa.Table) -> TopicModel:
        table = table.sort_by("topic")
        return cls(weights=get_matrix(table, "weights"), concentration=get_array(table, "concentration"))
