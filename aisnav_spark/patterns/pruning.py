"""Corrections to a fitted model: drop unused topics, merge duplicates, split mixed topics, and sort by share."""

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from aisnav_spark.patterns.documents import to_sparse_arrays
from aisnav_spark.patterns.topics import TopicModel

_MIN_TOPIC_SHARE = 0.08  # of the mean share of the fitted topics; a topic with less is unused
_DUPLICATE_TOPIC_COSINE = 0.9

_MIN_PURE_MIX = 0.7  # a document with more of its mix in one topic represents that topic
_MAX_COMPARED_DOCUMENTS = 500  # for each topic, since all pairs are compared
_LINKED_DOCUMENT_COSINE = 0.4
_MIN_GROUP_SIZE = 8
_MIN_GROUP_SHARE = 0.1  # of the compared documents
_MIN_GROUPED_SHARE = 0.9  # with less in large groups, the documents are scattered and do not form lanes
_PSEUDOCOUNT = 1e-3  # divides a code that no group uses equally between the groups


def sort_topics_by_share(model: TopicModel, documents: pa.Table) -> TopicModel:
    """Renumber the topics in descending order of their share of `documents`."""
    order = np.argsort(-model.compute_shares(documents), kind="stable")
    return TopicModel(weights=model.weights[order], concentration=model.concentration[order])


def prune_topics(model: TopicModel) -> TopicModel:
    """Drop unused topics, and merge duplicates.

    Topics with at least `_MIN_TOPIC_SHARE` of the mean share are taken in descending order of share. Each one's
    weights are added to the first kept topic with which its cosine exceeds `_DUPLICATE_TOPIC_COSINE`; if there is none,
    it is kept. Cosines are between the weights before any merge.

    Args:
        model: A model that was fitted with spare topics.
    """
    shares = (model.weights - model.weights.min()).sum(axis=1)  # without the prior; only their ratios matter
    order = np.argsort(-shares, kind="stable")
    unit_vectors = model.weights / np.linalg.norm(model.weights, axis=1, keepdims=True)
    weights = model.weights.copy()
    kept_topics: list[int] = []
    for topic in order[shares[order] >= _MIN_TOPIC_SHARE * shares.mean()]:
        for kept_topic in kept_topics:
            if unit_vectors[kept_topic] @ unit_vectors[topic] > _DUPLICATE_TOPIC_COSINE:
                weights[kept_topic] += weights[topic]
                break
        else:
            kept_topics.append(topic)
    return TopicModel(weights=weights[kept_topics], concentration=model.concentration[kept_topics])


def _find_disjoint_groups(counts: csr_array) -> list[np.ndarray]:
    """Return a mask of the rows of `counts` for each large group, or no mask unless the topic is to be split."""
    dot_products = (counts @ counts.T).toarray()
    squared_norms = dot_products.diagonal()
    is_linked = dot_products > _LINKED_DOCUMENT_COSINE * np.sqrt(np.outer(squared_norms, squared_norms))
    _, labels = connected_components(csr_array(is_linked))
    large_labels = np.flatnonzero(np.bincount(labels) >= max(_MIN_GROUP_SIZE, _MIN_GROUP_SHARE * len(labels)))
    if len(large_labels) < 2 or np.isin(labels, large_labels).mean() < _MIN_GROUPED_SHARE:
        return []
    return [labels == label for label in large_labels]


def split_mixed_topics(model: TopicModel, documents: pa.Table) -> TopicModel:
    """Split each topic whose documents form groups that share few codes.

    A topic that covers two lanes is a local optimum, which further training does not leave. To detect one, link its
    pure documents wherever their cosine exceeds `_LINKED_DOCUMENT_COSINE`, and take the connected components. If two
    or more are large, and those hold `_MIN_GROUPED_SHARE` of the documents, each becomes a topic. With n[g, v] the
    count of code v in group g, and the topic's minimum weight as the prior:

        weights[g, v] = prior + (weights[v] - prior) * n[g, v] / Σ_g n[g, v]

    Args:
        model: The model to correct.
        documents: The training documents.

    Returns:
        A model in which every topic has the mean concentration of `model`.
    """
    offsets, codes, counts = to_sparse_arrays(documents)
    corpus = csr_array((counts, codes, offsets), (len(documents), model.weights.shape[1]))
    new_weights = []
    for weights, membership in zip(model.weights, model.infer_mixes(documents).T, strict=True):
        pure_documents = corpus[np.flatnonzero(membership > _MIN_PURE_MIX)[:_MAX_COMPARED_DOCUMENTS]]
        if group_masks := _find_disjoint_groups(pure_documents):
            group_counts = np.array([pure_documents[mask].sum(axis=0) for mask in group_masks]) + _PSEUDOCOUNT
            prior = weights.min()
            new_weights.extend(prior + (weights - prior) * group_counts / group_counts.sum(axis=0))
        else:
            new_weights.append(weights)
    concentration = np.full(len(new_weights), model.concentration.mean())
    return TopicModel(weights=np.array(new_weights), concentration=concentration)
