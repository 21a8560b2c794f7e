"""The fit on a cluster, whose documents stay on the executors."""

import shutil

import numpy as np
import pytest

from aisnav_spark import Aisnav
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.stages import PATTERNS_STAGE
from aisnav_spark.patterns import mllib
from aisnav_spark.patterns.topics import TopicModel, TrainingSchedule
from harness.lakes import read_table


@pytest.mark.parametrize("document_count", [20_001, 300_000, 1_000_000])
def test_the_schedule_covers_the_corpus(document_count):
    schedule = mllib.plan_distributed_schedule(document_count, code_count=3000, topic_count=None)
    assert document_count <= schedule.batch_size * schedule.iterations < 1.02 * document_count


def test_a_cluster_fits_on_all_sails_reproducibly(spark, demo, tmp_path, monkeypatch, aisnav):
    monkeypatch.setattr("aisnav_spark.patterns.transforms._MAX_TRAINING_SAILS", 100)
    monkeypatch.setattr("aisnav_spark.pipeline.stages.patterns.is_cluster", lambda spark: True)
    monkeypatch.setattr(mllib, "_DOCUMENTS_PER_PARTITION", 1200)
    fit_vectors = mllib._fit_vectors
    fit_distributed_lda = mllib.fit_distributed_lda
    document_counts = []

    def fit_briefly(spark, vectors, document_count, schedule, seed):
        document_counts.append(vectors.count())
        short_schedule = TrainingSchedule(schedule.topic_count, schedule.batch_size, iterations=2)
        return fit_vectors(spark, vectors, document_count, short_schedule, seed)

    def fit_twice(corpus, *arguments):
        model = fit_distributed_lda(corpus, *arguments)
        assert np.allclose(model.weights, fit_distributed_lda(corpus.repartition(3), *arguments).weights, rtol=1e-9)
        return model

    monkeypatch.setattr(mllib, "_fit_vectors", fit_briefly)
    monkeypatch.setattr(mllib, "fit_distributed_lda", fit_twice)
    lake = shutil.copytree(demo, tmp_path / "lake")
    result = aisnav("patterns", "--lake", lake, "--set", "patterns.topics=5")

    assert result.status == 0, result.err
    assert document_counts == [len(read_table(lake, "sails"))] * 2
    assert TopicModel.from_table(read_table(lake, "topics")).weights.shape == (5, len(read_table(lake, "codebook")))
    assert PATTERNS_STAGE.read_state(Lake(lake)).engine == "mllib"
    assert Aisnav(lake).status()["stale"] == ["anomalies"]
