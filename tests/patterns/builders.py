"""Small inputs for the tests of samples, codebooks and topics."""

import numpy as np
import pyarrow as pa

from aisnav_spark.geo import sphere
from aisnav_spark.patterns.codebook import Codebook, build_feature_vectors
from aisnav_spark.patterns.documents import Sampling
from aisnav_spark.patterns.topics import TopicModel
from aisnav_spark.sails.points import unpack_points
from aisnav_spark.studies.pattern_comparison import compute_purity
from harness.kernels import cut_fragments, make_positions

LANE_COUNT = 4
CODES_PER_LANE = 20
_SAMPLES_PER_DOCUMENT = 60
KM_PER_DEGREE = 111.195
PRIOR = 0.1


def make_samples(seconds, lon, lat=0.0, **reported_columns):
    """Resample one vessel's positions every 200 m."""
    fragments = cut_fragments(make_positions(seconds, lon, lat, **reported_columns))[0]
    points, _ = unpack_points(fragments["points"])
    return Sampling(spacing_m=200, max_gap_s=7500).sample_sail(points)


def make_lane_documents(document_count, seed):
    """Document n draws its samples uniformly from the codes of lane `n % LANE_COUNT`."""
    rng = np.random.default_rng(seed)
    rows = []
    for lane in np.arange(document_count) % LANE_COUNT:
        sample_codes = CODES_PER_LANE * lane + rng.integers(CODES_PER_LANE, size=_SAMPLES_PER_DOCUMENT)
        codes, counts = np.unique(sample_codes, return_counts=True)
        rows.append({"codes": codes, "counts": counts})
    return pa.Table.from_pylist(rows)


def compute_lane_purity(model, lane_documents):
    dominant_topics = model.infer_mixes(lane_documents).argmax(axis=1)
    return compute_purity(dominant_topics, np.arange(len(lane_documents)) % LANE_COUNT)


def make_equator_samples(east_km, north_km=0.0):
    """Return samples at 10 kn, at offsets from 0°N 0°E. Course is constant, so that codes depend on position alone."""
    east_km, north_km = np.broadcast_arrays(east_km, north_km)
    xyz = sphere.to_xyz(east_km / KM_PER_DEGREE, north_km / KM_PER_DEGREE)
    return build_feature_vectors(xyz, np.full(len(xyz), 90.0), np.full(len(xyz), 10.0))


def make_equator_codebook(code_count):
    """Code n is n km east of 0°N 0°E."""
    return Codebook(centres=make_equator_samples(np.arange(code_count)), scale=np.ones(6))


def make_uniform_model(code_count, *codes_by_topic):
    """Each topic is uniform over its codes."""
    weights = np.array([PRIOR + 100 * np.isin(np.arange(code_count), codes) for codes in codes_by_topic])
    return TopicModel(weights=weights, concentration=np.full(len(weights), PRIOR))
