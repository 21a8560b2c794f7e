"""Making each topic one connected stretch of water.

LDA ignores where codes are, so a topic can hold unrelated waters, which further training does not separate.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from aisnav_spark.patterns.codebook import Codebook
from aisnav_spark.patterns.kmeans import find_nearest_centres
from aisnav_spark.patterns.topics import TopicModel, compute_max_topic_count

# A topic's core omits the codes that are both light and mostly other topics', since they connect any two stretches.
_CORE_SHARE = 0.95  # of the topic's weight
_MIN_OWNED_SHARE = 0.5  # of a code's weight in all topics
_MIN_STRETCH_SHARE = 0.1  # of the mean topic's weight


def _build_code_graph(documents: pa.Table, code_count: int) -> csr_array:
    """Return an adjacency matrix that links two codes if they are those of consecutive samples of a sail."""
    codes = pc.list_flatten(documents["sample_codes"]).to_numpy()
    sail_indexes = pc.list_parent_indices(documents["sample_codes"]).to_numpy()
    is_transition = (sail_indexes[1:] == sail_indexes[:-1]) & (codes[1:] != codes[:-1])
    edges = (codes[:-1][is_transition], codes[1:][is_transition])
    return csr_array((np.ones(is_transition.sum(), bool), edges), (code_count, code_count))


def _find_stretches(counts: np.ndarray, code_totals: np.ndarray, graph: csr_array) -> list[np.ndarray]:
    """Return the codes of each connected component of a topic's core. `counts` are its weights without the prior."""
    order = np.argsort(-counts, kind="stable")
    heavy_codes = order[: np.searchsorted(np.cumsum(counts[order]), _CORE_SHARE * counts.sum()) + 1]
    core_codes = np.union1d(heavy_codes, np.flatnonzero(counts > _MIN_OWNED_SHARE * code_totals))
    stretch_count, labels = connected_components(graph[core_codes][:, core_codes], directed=False)
    return [core_codes[labels == label] for label in range(stretch_count)]


def _select_stretches(counts: np.ndarray, graph: csr_array) -> np.ndarray:
    """Return the counts of the heaviest stretches (stretches × codes), given those of the topics."""
    topic_count, code_count = counts.shape
    code_totals = counts.sum(axis=0)
    stretches = [
        (topic, codes) for topic in range(topic_count) for codes in _find_stretches(counts[topic], code_totals, graph)
    ]
    stretch_totals = np.array([counts[topic, codes].sum() for topic, codes in stretches])
    min_total = min(_MIN_STRETCH_SHARE * code_totals.sum() / topic_count, stretch_totals.max())
    heaviest_indexes = np.argsort(-stretch_totals, kind="stable")[: compute_max_topic_count(code_count)]
    kept_indexes = heaviest_indexes[stretch_totals[heaviest_indexes] >= min_total]
    stretch_counts = np.zeros((len(kept_indexes), code_count))
    for row, index in enumerate(kept_indexes):
        topic, codes = stretches[index]
        stretch_counts[row, codes] = counts[topic, codes]
    return stretch_counts


def _assign_samples(
    stretch_counts: np.ndarray, sample_counts: np.ndarray, codebook: Codebook, concentration: float
) -> TopicModel:
    """Divide each code's samples between the stretches, in proportion to their counts of the nearest code they hold."""
    held_codes = np.flatnonzero(stretch_counts.any(axis=0))
    points = codebook.centres * codebook.scale
    proportions = stretch_counts[:, held_codes[find_nearest_centres(points[held_codes], points)]]
    return TopicModel(
        weights=concentration + sample_counts * proportions / proportions.sum(axis=0),
        concentration=np.full(len(stretch_counts), concentration),
    )


def split_into_stretches(model: TopicModel, documents: pa.Table, codebook: Codebook) -> TopicModel:
    """Replace the topics by their connected components, in the graph of the codes that sails pass in succession.

    The components are kept in descending order of weight, down to `_MIN_STRETCH_SHARE` and up to the limit on topics.
    One that is the largest part of no sail is then dropped. The codes of dropped components go to the nearest that is
    kept, so the topics still explain all the traffic.

    Args:
        model: The model to correct. Its mean concentration is the result's prior, of both topics and mixes.
        documents: The training documents.
        codebook: The codebook that encoded them.
    """
    code_count = len(codebook.centres)
    concentration = model.concentration.mean()
    sample_counts = np.bincount(pc.list_flatten(documents["sample_codes"]), minlength=code_count)
    topic_counts = (model.weights - concentration).clip(0)
    stretch_counts = _select_stretches(topic_counts, _build_code_graph(documents, code_count))
    mixes = _assign_samples(stretch_counts, sample_counts, codebook, concentration).infer_mixes(documents)
    dominant_stretches = np.unique(mixes.argmax(axis=1))
    return _assign_samples(stretch_counts[dominant_stretches], sample_counts, codebook, concentration)
