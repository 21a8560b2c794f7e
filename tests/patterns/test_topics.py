from functools import partial

import numpy as np
import pytest

from aisnav_spark.core.errors import UserError
from aisnav_spark.patterns import mllib, sparse
from aisnav_spark.patterns.metrics import compute_perplexity
from aisnav_spark.patterns.pruning import prune_topics, sort_topics_by_share, split_mixed_topics
from aisnav_spark.patterns.topics import TrainingSchedule
from tests.patterns.builders import CODES_PER_LANE, LANE_COUNT, compute_lane_purity, make_lane_documents


@pytest.mark.parametrize("engine", [pytest.param("mllib", marks=pytest.mark.xdist_group("spark")), "sparse"])
def test_engine_recovers_the_lanes_reproducibly(engine, request):
    documents = make_lane_documents(120, seed=0)
    code_count = LANE_COUNT * CODES_PER_LANE + 10  # the last codes occur in no document
    schedule = TrainingSchedule.from_corpus_size(len(documents), code_count, topic_count=12, engine=engine)
    fit_lda = sparse.fit_lda if engine == "sparse" else partial(mllib.fit_lda, request.getfixturevalue("spark"))

    def fit_pruned_model():
        pruned = prune_topics(fit_lda(documents, code_count, schedule, seed=0))
        return sort_topics_by_share(split_mixed_topics(pruned, documents), documents)

    model = fit_pruned_model()
    assert compute_lane_purity(model, documents) == 1
    assert LANE_COUNT <= len(model.weights) <= LANE_COUNT + 2
    assert model.weights.shape[1] == code_count
    held_out = make_lane_documents(40, seed=1)
    assert compute_perplexity(model, held_out, seed=0) == pytest.approx(CODES_PER_LANE, rel=0.1)
    tolerance = 1e-6 if engine == "mllib" else 0
    assert np.allclose(model.weights, fit_pruned_model().weights, rtol=tolerance, atol=0)


def test_schedule_rejects_more_weights_than_the_engine_supports():
    with pytest.raises(UserError, match=r"Lower patterns\.topics"):
        TrainingSchedule.from_corpus_size(document_count=209, code_count=24**4, topic_count=240, engine="mllib")


@pytest.mark.parametrize(
    ("document_count", "code_count", "expected_topic_count"),
    [(1, 16, 2), (400, 600, 40), (2500, 1500, 100), (20_000, 4000, 240), (20_000, 2**20, 47)],
)
def test_default_topic_count_grows_with_the_corpus(document_count, code_count, expected_topic_count):
    schedule = TrainingSchedule.from_corpus_size(document_count, code_count, topic_count=None, engine="mllib")
    assert schedule.topic_count == expected_topic_count
