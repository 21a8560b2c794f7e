"""A document's mix of topics under a fitted model: the variational E-step of Hoffman, Blei and Bach (2010).

In their notation, theta is a document's mix and beta is a topic's distribution over codes. `exp_log_beta[v, k]` is
exp E[log p(code v | topic k)], up to a factor for each code, which cancels.
"""

import numpy as np

from aisnav_spark.core.jit import njit_vectorised

MIN_FLOAT32_FACTOR = 1e-15  # keeps products of float32 values out of the subnormal range, where arithmetic is slow
_TOLERANCE = 1e-3  # of the mean absolute change of gamma in one iteration
_MAX_ITERATIONS = 100
_MIN_ACTIVE_COUNT = 1e-3  # a topic that is expected to have generated no more samples of a document is skipped


@njit_vectorised
def compute_exp_digamma(x: float) -> float:
    """Approximate exp ψ(x) to within 0.01%.

    For x ≥ 3 it is the series y + 1 / (24 y) - 37 / (5760 y³), with y = x - 1/2. A smaller x is shifted by the
    recurrence ψ(x) = ψ(x + 3) - 1 / x - 1 / (x + 1) - 1 / (x + 2). The shift is capped so that the result is not 0.
    """
    if x >= 3:
        return x - 0.5 + 1 / (24 * (x - 0.5)) - 37 / (5760 * (x - 0.5) ** 3)
    reciprocal_sum = (3 * x * x + 6 * x + 2) / (x * (x + 1) * (x + 2))
    return (x + 2.5 + 1 / (24 * (x + 2.5)) - 37 / (5760 * (x + 2.5) ** 3)) * np.exp(-min(reciprocal_sum, 30.0))


@njit_vectorised
def _select_topics(codes: np.ndarray, exp_log_beta: np.ndarray) -> np.ndarray:
    """Return the topics whose factor is above `MIN_FLOAT32_FACTOR` for any of `codes`, or all if there is none."""
    max_factors = np.zeros(exp_log_beta.shape[1], np.float32)
    for code in codes:
        for topic in range(len(max_factors)):
            max_factors[topic] = max(max_factors[topic], exp_log_beta[code, topic])
    topics = np.arange(len(max_factors))
    selected_count = 0
    for topic in range(len(max_factors)):
        if max_factors[topic] > np.float32(MIN_FLOAT32_FACTOR):
            topics[selected_count] = topic
            selected_count += 1
    return topics[: selected_count or len(topics)]


@njit_vectorised
def run_e_step(
    codes: np.ndarray,
    counts: np.ndarray,
    exp_log_beta: np.ndarray,
    concentration: np.ndarray,
    gamma: np.ndarray,
    max_iterations: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Optimise one document's variational Dirichlet parameters, `gamma`, in place.

    For topics k and the document's entries e, repeat until `gamma` changes by less than `_TOLERANCE`:

        exp_log_theta[k] = exp ψ(gamma[k])
        entry_weights[e] = counts[e] / Σ_k exp_log_theta[k] * exp_log_beta[codes[e], k]
        expected[e, k] = exp_log_theta[k] * entry_weights[e] * exp_log_beta[codes[e], k]
        gamma[k] = concentration[k] + Σ_e expected[e, k]

    A topic is inactive, and left out of later iterations, once Σ_e expected[e, k] is at most `_MIN_ACTIVE_COUNT`.

    Args:
        codes: The document's distinct codes.
        counts: The number of its samples that each of those codes has.
        exp_log_beta: The model, as float32 (codes × topics).
        concentration: The Dirichlet prior of a mix, alpha, for each topic.
        gamma: The initial value, which the result overwrites.
        max_iterations: The limit on the number of iterations.

    Returns:
        The indexes of the active topics, `exp_log_theta` and `entry_weights`, which determine `expected`.
    """
    topic_count = len(gamma)
    entry_count = len(codes)
    block_count = (entry_count + 3) // 4  # entries are padded with zeros to blocks of four
    exp_log_theta = np.zeros(topic_count, np.float32)
    entry_beta = np.zeros((topic_count, 4 * block_count), np.float32)  # transposed, so that entries are contiguous
    entry_weights = np.zeros(4 * block_count, np.float32)
    active_topics = _select_topics(codes, exp_log_beta)
    active_count = len(active_topics)
    for topic in active_topics:
        exp_log_theta[topic] = compute_exp_digamma(gamma[topic])
        for entry in range(entry_count):
            entry_beta[topic, entry] = exp_log_beta[codes[entry], topic]
    for topic in range(topic_count):
        if not exp_log_theta[topic]:
            gamma[topic] = concentration[topic]
    beta_blocks = entry_beta.reshape(topic_count, block_count, 4)
    weight_blocks = entry_weights.reshape(block_count, 4)

    for _ in range(max_iterations):
        for entry in range(entry_count):
            entry_weights[entry] = 0
        for i in range(active_count):
            topic = active_topics[i]
            topic_factor = np.float32(compute_exp_digamma(gamma[topic]))
            exp_log_theta[topic] = topic_factor
            for entry in range(entry_count):
                entry_weights[entry] += topic_factor * entry_beta[topic, entry]
        for entry in range(entry_count):
            entry_weights[entry] = np.float32(counts[entry]) / entry_weights[entry]

        total_change = 0.0
        kept_count = 0
        for i in range(active_count):
            topic = active_topics[i]
            sum0 = sum1 = sum2 = sum3 = np.float32(0)  # independent accumulators, which a processor adds in parallel
            for block in range(block_count):
                sum0 += weight_blocks[block, 0] * beta_blocks[topic, block, 0]
                sum1 += weight_blocks[block, 1] * beta_blocks[topic, block, 1]
                sum2 += weight_blocks[block, 2] * beta_blocks[topic, block, 2]
                sum3 += weight_blocks[block, 3] * beta_blocks[topic, block, 3]
            expected_count = exp_log_theta[topic] * (sum0 + sum1 + sum2 + sum3)
            new_gamma = concentration[topic] + expected_count
            total_change += abs(new_gamma - gamma[topic])
            gamma[topic] = new_gamma
            active_topics[kept_count] = topic  # compaction without a branch: the next topic overwrites an inactive one
            kept_count += expected_count > _MIN_ACTIVE_COUNT
        active_count = kept_count
        if total_change < _TOLERANCE * topic_count:
            break
    return active_topics[:active_count], exp_log_theta, entry_weights


@njit_vectorised
def infer_gammas(
    offsets: np.ndarray, codes: np.ndarray, counts: np.ndarray, exp_log_beta: np.ndarray, concentration: np.ndarray
) -> np.ndarray:
    """Run the E-step from a uniform mix on each document of a `SparseCounts`, and return gamma (documents × topics).

    An inactive topic gets exactly its concentration, so that a stored mix is mostly one value, which compresses well.
    """
    gammas = np.empty((len(offsets) - 1, len(concentration)))
    gamma = np.empty(len(concentration))
    for document in range(len(gammas)):
        entries = slice(offsets[document], offsets[document + 1])
        uniform_count = counts[entries].sum() / len(gamma)
        for topic in range(len(gamma)):
            gamma[topic] = concentration[topic] + uniform_count
            gammas[document, topic] = concentration[topic]
        active_topics, _, _ = run_e_step(
            codes[entries], counts[entries], exp_log_beta, concentration, gamma, _MAX_ITERATIONS
        )
        for topic in active_topics:
            gammas[document, topic] = gamma[topic]
    return gammas
