import numpy as np
import pytest

from aisnav_spark.core.arrow import build_table
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.schemas import SAIL_TOPICS, SAILS
from aisnav_spark.patterns.documents import encode_documents
from aisnav_spark.queries import similar
from tests.patterns.builders import make_equator_codebook, make_equator_samples, make_uniform_model

CODE_COUNT = 200
SAMPLES_BY_SAIL = {
    "query": make_equator_samples(np.arange(20)),
    "same": make_equator_samples(np.arange(20), north_km=1),
    "there-and-back": make_equator_samples(np.r_[0:20, 19:-1:-1]),
    "overlapping": make_equator_samples(np.arange(10, 30)),
    "same-topic-elsewhere": make_equator_samples(np.arange(80, 100)),
    "same-codes-6-km-away": make_equator_samples(np.arange(20), north_km=6),
    "other-topic": make_equator_samples(np.arange(150, 170)),
}


def write_lake(path, columns=SAIL_TOPICS.names):
    """Columns of `sail_topics` other than `columns` are null."""
    sail_ids = list(SAMPLES_BY_SAIL)
    samples = list(SAMPLES_BY_SAIL.values())
    documents = encode_documents(samples, make_equator_codebook(CODE_COUNT))
    model = make_uniform_model(CODE_COUNT, range(100), range(100, 200))
    sail_topics = model.build_sail_topics_table(sail_ids, samples, documents, max_code_distance=1)
    lake = Lake(path)
    with lake.open_transaction("run"):
        lake.write_table("sails", build_table(SAILS, {"sail_id": sail_ids, "vessel_id": "219000001"}))
        lake.write_table("sail_topics", build_table(SAIL_TOPICS, {name: sail_topics[name] for name in columns}))
    return lake


def find_matches(lake, sail_id, max_count):
    return [(row["sail_id"], row["similarity"]) for row in similar.find_similar_sails(lake, sail_id, max_count)]


def test_matches_are_ranked_by_shared_codes_and_come_near(tmp_path):
    lake = write_lake(tmp_path)
    expected_matches = [("same", 1), ("there-and-back", 0.5), ("overlapping", pytest.approx(1 / 3, abs=1e-6))]
    assert find_matches(lake, "query", 10) == expected_matches
    assert find_matches(lake, "query", 2) == expected_matches[:2]
    assert find_matches(lake, "other-topic", 10) == []


def test_candidates_are_the_sails_with_the_highest_cosine(tmp_path, monkeypatch):
    monkeypatch.setattr(similar, "_CANDIDATE_COUNT", len(SAMPLES_BY_SAIL) - 2)  # with `max_count`, all but one
    assert find_matches(write_lake(tmp_path), "there-and-back", 1) == [("query", 0.5)]


def test_sails_without_stored_codes_are_ranked_by_cosine(tmp_path):
    matches = find_matches(write_lake(tmp_path, ["sail_id", "topics"]), "query", 10)
    assert len(matches) == len(SAMPLES_BY_SAIL) - 1
    assert matches[0][1] == 1
    assert matches[-1] == ("other-topic", pytest.approx(0.01, abs=0.001))
