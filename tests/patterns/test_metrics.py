from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon

from aisnav_spark.patterns.metrics import compute_mean_divergence
from aisnav_spark.patterns.topics import TopicModel


def test_mean_divergence_is_the_mean_over_pairs_of_topics():
    model = TopicModel(weights=np.random.default_rng(0).gamma(0.3, size=(4, 50)), concentration=np.ones(4))
    divergences = [jensenshannon(first, second, base=2) ** 2 for first, second in combinations(model.weights, 2)]
    assert compute_mean_divergence(model) == pytest.approx(np.mean(divergences), abs=1e-5)
