"""A sweep's trials: fit and score one codebook size or one number of topics, and recommend a number."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from aisnav_spark.patterns.codebook import Codebook, fit_codebook
from aisnav_spark.patterns.metrics import compute_mean_divergence, compute_perplexity
from aisnav_spark.patterns.topics import TopicModel
from aisnav_spark.studies.results import Row

PRECISIONS = (8, 12, 16, 20, 24)  # the patterns paper's B, for a codebook of B⁴ codes
TOPIC_COUNTS = (10, *range(20, 241, 20))  # its K
_REFERENCE_QUANTILE = 0.25  # of the trials' perplexities; their minimum depends on the seed
_PERPLEXITY_TOLERANCE = 1.03  # another seed changes perplexity by about this factor


class Trial[Model](NamedTuple):
    row: Row
    model: Model


def run_codebook_trial(samples: np.ndarray, precision: int, method: str, seed: int) -> Trial[Codebook]:
    start_s = time.perf_counter()
    codebook = fit_codebook(samples, precision**4, method, seed)
    duration_s = time.perf_counter() - start_s
    row = {
        "method": method,
        "B": precision,
        "codes": len(codebook.centres),
        "seconds": round(duration_s, 2),
        **codebook.compute_errors(samples),
    }
    return Trial(row=row, model=codebook)


def run_topics_trial(fit_model: Callable[[], TopicModel], held_out: pa.Table, seed: int) -> Trial[TopicModel]:
    start_s = time.perf_counter()
    model = fit_model()
    duration_s = time.perf_counter() - start_s
    row = {
        "K": len(model.weights),
        "seconds": round(duration_s, 2),
        "mean_js_divergence": round(compute_mean_divergence(model), 4),
        "perplexity": round(compute_perplexity(model, held_out, seed), 1),
    }
    return Trial(row=row, model=model)


def choose_topic_count(rows: Sequence[Row]) -> int:
    """Return the least K whose perplexity is within `_PERPLEXITY_TOLERANCE` of the trials' lower quartile."""
    reference = np.quantile([row["perplexity"] for row in rows], _REFERENCE_QUANTILE)
    return min(row["K"] for row in rows if row["perplexity"] <= _PERPLEXITY_TOLERANCE * reference)
