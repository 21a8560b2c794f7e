"""Measures of a topic model's quality."""

import numpy as np
import pyarrow as pa
from scipy.special import entr

from aisnav_spark.patterns.documents import to_sparse_arrays
from aisnav_spark.patterns.topics import TopicModel

_OBSERVED_SHARE = 0.5  # of a held-out document's samples; the others are predicted


def compute_mean_divergence(model: TopicModel) -> float:
    """Return the mean Jensen-Shannon divergence over all pairs of topics (the paper's eq. 3.13).

    With H the entropy in bits, JS(p, q) = H((p + q) / 2) - (H(p) + H(q)) / 2. It is 0 for identical topics, and 1 for
    topics that share no code. The mean of the second term over pairs is the mean of H over topics.
    """
    distributions = model.probability.astype(np.float32)
    topic_count = len(distributions)
    pair_count = topic_count * (topic_count - 1) / 2
    topic_entropies = entr(distributions).sum(axis=1, dtype=float)
    mixture_entropy_sum = sum(
        entr((distributions[:topic] + distributions[topic]) / 2).sum(dtype=float) for topic in range(1, topic_count)
    )
    return float((mixture_entropy_sum / pair_count - topic_entropies.mean()) / np.log(2))


def compute_perplexity(model: TopicModel, held_out: pa.Table, seed: int) -> float:
    """Return the perplexity by document completion: half of each document gives its mix, which predicts the rest.

    With n[d, v] the number of hidden samples of code v in document d:

        perplexity = exp(-Σ n[d, v] * log(Σ_k mix[d, k] * probability[k, v]) / Σ n[d, v])

    Lower is better. A model that spreads each document evenly over the right N codes scores N.

    Args:
        model: The fitted model.
        held_out: Documents that it was not fitted on.
        seed: Seeds the division of samples into observed and hidden.
    """
    offsets, codes, counts = to_sparse_arrays(held_out)
    observed_counts = np.random.default_rng(seed).binomial(counts.astype(int), _OBSERVED_SHARE)
    hidden_counts = counts - observed_counts
    observed_documents = pa.table(
        {
            "codes": pa.LargeListArray.from_arrays(offsets, codes),
            "counts": pa.LargeListArray.from_arrays(offsets, observed_counts),
        }
    )
    mixes = model.infer_mixes(observed_documents)
    probability_by_code = model.probability.T.copy()
    log_likelihood = 0.0
    for mix, start, end in zip(mixes, offsets[:-1], offsets[1:], strict=True):
        log_likelihood += hidden_counts[start:end] @ np.log(probability_by_code[codes[start:end]] @ mix)
    return float(np.exp(-log_likelihood / hidden_counts.sum()))
