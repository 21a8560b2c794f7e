"""Online variational LDA (Hoffman, Blei and Bach, 2010), compiled, and touching only the codes in each batch."""

import math

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from aisnav_spark.core.jit import njit_vectorised
from aisnav_spark.patterns.documents import SparseCounts, to_sparse_arrays
from aisnav_spark.patterns.inference import MIN_FLOAT32_FACTOR, compute_exp_digamma, infer_gammas, run_e_step
from aisnav_spark.patterns.topics import TopicModel, TrainingSchedule

_LEARNING_DECAY = 0.51  # kappa, as in MLlib; convergence requires more than 0.5
_LEARNING_OFFSET = 2  # tau, for steps counted from 0
_E_STEP_ITERATIONS = 20
_INITIAL_NOISE = 0.4  # the range of the initial statistics around 1, which breaks the symmetry between topics
_NEGLIGIBLE_COUNT = 1e-3  # of the prior; a smaller expected count is taken as 0, which saves a digamma

# A sketch is the corpus restricted to a random subset of the codes.
_SKETCH_CODES_PER_DOCUMENT = 192  # distinct codes, on average
_MAX_SKETCH_SHARE = 0.25  # of the codes; documents that need more are fitted in full
_SKETCH_INITIAL_NOISE = 0.01  # with more, each of a sketch's few documents would get a separate topic
_PSEUDOINVERSE_TOLERANCE = 0.02  # relative singular value; topics whose use differs by less are not distinguished
_FINAL_LEARNING_RATE = 0.9


@njit_vectorised
def _accumulate_batch(
    offsets: np.ndarray,
    codes: np.ndarray,
    counts: np.ndarray,
    batch: np.ndarray,
    statistics: np.ndarray,
    topic_totals: np.ndarray,
    exp_log_beta: np.ndarray,
    prior: float,
    scale: float,
    gain: float,
) -> None:
    """Run the E-step on a batch under the topic weights `prior + scale * statistics`, and add its expected counts.

    Args:
        offsets, codes, counts: The corpus, as in `SparseCounts`.
        batch: The indexes of the batch's documents.
        statistics: Unscaled expected counts (codes × topics), updated in place.
        topic_totals: The column sums of `statistics`, updated in place.
        exp_log_beta: A buffer in the shape of `statistics`. Only the rows of the batch's codes are written and read.
        prior: The Dirichlet prior of both topics and mixes.
        scale: The factor that converts `statistics` to expected counts.
        gain: The factor by which the batch's expected counts are multiplied before they are added.
    """
    code_count, topic_count = statistics.shape
    is_computed = np.zeros(code_count, np.bool_)
    normalisers = np.array([1 / compute_exp_digamma(code_count * prior + scale * total) for total in topic_totals])
    normalisers /= normalisers.max()
    exp_digamma_prior = compute_exp_digamma(prior)
    for document in batch:
        for code in codes[offsets[document] : offsets[document + 1]]:
            if not is_computed[code]:
                is_computed[code] = True
                for topic in range(topic_count):
                    count = scale * statistics[code, topic]
                    is_significant = count > _NEGLIGIBLE_COUNT * prior
                    numerator = compute_exp_digamma(prior + count) if is_significant else exp_digamma_prior
                    exp_log_beta[code, topic] = max(numerator * normalisers[topic], MIN_FLOAT32_FACTOR)

    concentration = np.full(topic_count, prior)
    gamma = np.empty(topic_count)
    for document in batch:
        entries = slice(offsets[document], offsets[document + 1])
        gamma[:] = prior + counts[entries].sum() / topic_count
        active_topics, exp_log_theta, entry_weights = run_e_step(
            codes[entries], counts[entries], exp_log_beta, concentration, gamma, _E_STEP_ITERATIONS
        )
        for entry, code in enumerate(codes[entries]):
            for topic in active_topics:
                expected_count = exp_log_theta[topic] * entry_weights[entry] * exp_log_beta[code, topic]
                statistics[code, topic] += np.float32(gain) * expected_count
        topic_totals += gain * (gamma - prior)


def _to_sparse_counts(corpus: csr_array) -> SparseCounts:
    return SparseCounts(
        offsets=corpus.indptr.astype(np.int64), codes=corpus.indices.astype(np.int64), counts=corpus.data
    )


def _fit_online(corpus: csr_array, schedule: TrainingSchedule, noise: float, rng: np.random.Generator) -> np.ndarray:
    """Return the expected counts (codes × topics) after `schedule.iterations` stochastic updates.

    Step t draws a batch of B of the D documents, and updates the expected counts S:

        rate = (t + tau) ** -kappa
        S = (1 - rate) * S + rate * D / B * (the batch's expected counts)

    S is stored as `scale * statistics`, so that the decay changes one scalar and not the whole matrix.
    """
    document_count, code_count = corpus.shape
    sparse_counts = _to_sparse_counts(corpus)
    statistics = 1 + noise * (rng.random((code_count, schedule.topic_count), np.float32) - 0.5)
    topic_totals = statistics.sum(axis=0, dtype=float)
    buffer = np.empty_like(statistics)
    scale = 1.0
    for step in range(schedule.iterations):
        batch = np.sort(rng.choice(document_count, schedule.batch_size, replace=False))
        rate = (step + _LEARNING_OFFSET) ** -_LEARNING_DECAY
        gain = rate * document_count / len(batch) / (scale * (1 - rate))
        _accumulate_batch(*sparse_counts, batch, statistics, topic_totals, buffer, schedule.prior, scale, gain)
        scale *= 1 - rate
    return scale * statistics


def _fit_from_sketch(
    corpus: csr_array, schedule: TrainingSchedule, code_share: float, rng: np.random.Generator
) -> np.ndarray:
    """Return the expected counts (codes × topics in use) of long documents, whose mixes a subset of codes determines.

    1. Fit a sketch with `code_share` of the codes, and infer each document's expected count of each topic.
    2. For the topics in use, solve `corpus ≈ topic_usage @ topics` over all codes by least squares.
    3. Take one online step, with the whole corpus as the batch.
    """
    document_count, code_count = corpus.shape
    prior = schedule.prior
    sketch = corpus[:, rng.permutation(code_count)[: math.ceil(code_share * code_count)]]
    sketch_model = TopicModel(
        weights=prior + _fit_online(sketch, schedule, _SKETCH_INITIAL_NOISE, rng).T.astype(float),
        concentration=np.full(schedule.topic_count, prior),
    )
    topic_usage = (
        infer_gammas(*_to_sparse_counts(sketch), sketch_model.exp_log_beta, sketch_model.concentration) - prior
    )
    is_topic_used = topic_usage.max(axis=0) >= prior
    topic_usage = topic_usage[:, is_topic_used]

    document_coefficients = np.linalg.pinv(topic_usage, rtol=_PSEUDOINVERSE_TOLERANCE).T * topic_usage.sum(axis=0)
    statistics = (corpus.T.astype(np.float32) @ document_coefficients.astype(np.float32)).clip(MIN_FLOAT32_FACTOR)
    statistics *= (corpus.sum(axis=0) / statistics.sum(axis=1)).astype(np.float32)[
        :, None
    ]  # to each code's total count

    batch = np.arange(document_count)
    topic_totals = statistics.sum(axis=0, dtype=float)
    buffer = np.empty_like(statistics)
    gain = _FINAL_LEARNING_RATE / (1 - _FINAL_LEARNING_RATE)
    _accumulate_batch(*_to_sparse_counts(corpus), batch, statistics, topic_totals, buffer, prior, 1.0, gain)
    return (1 - _FINAL_LEARNING_RATE) * statistics


def fit_lda(documents: pa.Table, code_count: int, schedule: TrainingSchedule, seed: int) -> TopicModel:
    """Fit a model by `_fit_online` or, if documents have many distinct codes, by `_fit_from_sketch`.

    Args:
        documents: The result of `encode_documents`.
        code_count: The size of the codebook. Codes that occur in no document get the prior as their weight.
        schedule: The numbers of topics, of documents in a batch, and of batches.
        seed: Seeds the initial topics, the batches and the sketch.
    """
    rng = np.random.default_rng(seed)
    offsets, codes, counts = to_sparse_arrays(documents)
    is_code_used = np.bincount(codes, minlength=code_count) > 0
    column_by_code = np.cumsum(is_code_used) - 1
    corpus = csr_array((counts, column_by_code[codes], offsets), (len(documents), is_code_used.sum()))
    sketch_share = _SKETCH_CODES_PER_DOCUMENT * len(documents) / len(codes)
    if sketch_share < _MAX_SKETCH_SHARE:
        expected_counts = _fit_from_sketch(corpus, schedule, sketch_share, rng)
    else:
        expected_counts = _fit_online(corpus, schedule, _INITIAL_NOISE, rng)
    weights = np.full((schedule.topic_count, code_count), schedule.prior)
    weights[: expected_counts.shape[1], is_code_used] += expected_counts.T
    return TopicModel(weights=weights, concentration=np.full(schedule.topic_count, schedule.prior))
