import numpy as np

from aisnav_spark.patterns.pruning import prune_topics, split_mixed_topics
from aisnav_spark.patterns.topics import TopicModel
from tests.patterns.builders import CODES_PER_LANE, LANE_COUNT, compute_lane_purity, make_lane_documents

PRIOR = 0.1


def make_model(*lanes_by_topic):
    lane_by_code = np.repeat(np.arange(LANE_COUNT), CODES_PER_LANE)
    weights = np.array([PRIOR + 100 * np.isin(lane_by_code, lanes) for lanes in lanes_by_topic])
    return TopicModel(weights=weights, concentration=np.full(len(weights), PRIOR))


def test_topic_that_covers_two_lanes_is_split():
    documents = make_lane_documents(120, seed=0)
    model = split_mixed_topics(prune_topics(make_model([0, 1], [2], [3])), documents)
    assert len(model.weights) == LANE_COUNT
    assert compute_lane_purity(model, documents) == 1


def test_duplicate_topic_is_merged_and_unused_topic_is_dropped():
    model = prune_topics(make_model([0], [0], [1], [2], [3], []))
    assert sorted(model.weights.max(axis=1).round()) == [100, 100, 100, 200]
