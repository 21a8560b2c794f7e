import numpy as np
import pytest

from aisnav_spark.patterns.documents import encode_documents
from aisnav_spark.patterns.stretches import split_into_stretches
from tests.patterns.builders import PRIOR, make_equator_codebook, make_equator_samples, make_uniform_model

CODE_COUNT = 100
CODEBOOK = make_equator_codebook(CODE_COUNT)


def split_topics(sail_codes, *codes_by_topic):
    """Return the samples of each code that each resulting topic has."""
    documents = encode_documents([make_equator_samples(np.array(codes)) for codes in sail_codes], CODEBOOK)
    return split_into_stretches(make_uniform_model(CODE_COUNT, *codes_by_topic), documents, CODEBOOK).weights - PRIOR


def list_codes(counts):
    return sorted(np.flatnonzero(row > 0.5).tolist() for row in counts)


def test_topic_of_two_distant_waters_is_split():
    west = list(range(20))
    east = list(range(75, 95))
    assert list_codes(split_topics([west, east] * 5, west + east)) == [west, east]


def test_topic_is_split_where_another_topic_lies_between_its_parts():
    west, middle, east = np.arange(60).reshape(3, 20).tolist()
    sails = [west + middle + east, west, middle, east]
    assert list_codes(split_topics(sails, west + east, middle)) == [west, middle, east]


def test_connected_topic_is_kept_whole():
    assert list_codes(split_topics([range(100)] * 3, range(100))) == [list(range(100))]


def test_stretch_that_dominates_no_sail_joins_its_neighbour_and_no_sample_is_lost():
    counts = split_topics([range(40), range(60, 100)] * 3, [*range(30), *range(90, 100)], range(60, 90), range(30, 40))
    assert list_codes(counts) == [list(range(40)), list(range(60, 100))]
    assert counts.sum() == pytest.approx(240)
