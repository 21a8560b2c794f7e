import numpy as np
import pytest
from scipy.special import digamma

from aisnav_spark.patterns.inference import compute_exp_digamma, run_e_step


@pytest.mark.parametrize("x", [0.05, 0.3, 1, 2.9, 3, 40, 1e6])
def test_exp_digamma_matches_scipy(x):
    assert compute_exp_digamma(x) == pytest.approx(np.exp(digamma(x)), rel=1e-4)


def test_compiled_e_step_equals_the_interpreted_one_exactly():
    rng = np.random.default_rng(0)
    code_count = 70
    topic_count = 37
    codes = np.arange(code_count)
    counts = rng.integers(1, 9, code_count).astype(float)
    exp_log_beta = rng.random((code_count, topic_count), np.float32)
    concentration = np.full(topic_count, 0.1)
    compiled_gamma = np.ones(topic_count)
    interpreted_gamma = np.ones(topic_count)
    run_e_step(codes, counts, exp_log_beta, concentration, compiled_gamma, 10)
    run_e_step.py_func(codes, counts, exp_log_beta, concentration, interpreted_gamma, 10)
    assert compiled_gamma.tolist() == interpreted_gamma.tolist()
    assert compiled_gamma.sum() == pytest.approx(counts.sum() + concentration.sum())
