import numpy as np
import pytest

from aisnav_spark.patterns.codebook import Codebook, fit_codebook
from tests.patterns.builders import make_samples


@pytest.mark.parametrize("method", ["pqkmeans", "kmeans"])
def test_opposite_courses_across_180_share_no_code(method):
    minutes = np.arange(100)
    eastbound = make_samples(60 * minutes, 180 + 0.003 * (minutes - 50))
    westbound = make_samples(60 * minutes, 180 - 0.003 * (minutes - 50))
    codebook = fit_codebook(np.vstack([eastbound, westbound]), 40, method, seed=0)
    eastbound_codes = codebook.encode_samples(eastbound)
    assert set(eastbound_codes).isdisjoint(codebook.encode_samples(westbound))
    assert codebook.compute_errors(eastbound)["error_m"] < 1500
    assert np.array_equal(Codebook.from_table(codebook.to_table()).encode_samples(eastbound), eastbound_codes)


def test_mean_of_359_and_1_degrees_is_north():
    minutes = np.arange(100)
    northbound = make_samples(60 * minutes, 5, 0.003 * minutes, cog_deg=np.tile([359.0, 1], 50))
    (course_deg,) = fit_codebook(northbound, 1, "kmeans", seed=0).to_table()["course_deg"].to_pylist()
    assert min(course_deg, 360 - course_deg) < 0.2
