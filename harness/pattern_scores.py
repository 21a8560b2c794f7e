"""Checks of patterns' descriptions, and of similar sails, against the sails' own positions."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from scipy.spatial import KDTree

from aisnav_spark.core.arrow import get_matrix
from aisnav_spark.geo import sphere
from aisnav_spark.patterns.similarity import compute_similarities, rank_matches
from aisnav_spark.sails.lines import collect_sail_points

MIN_PASSING_SHARE = 0.1  # of a pattern's sails, for its "From A to B" to be true
MAX_MATCH_DISTANCE_M = 5000
_MIN_END_TOLERANCE_M = 1000
_END_TOLERANCE_SHARE = 0.2
_MAX_QUERY_COUNT = 1000

type Paths = Mapping[str, np.ndarray]  # the xyz of each sail, by ID


def read_paths(tables: Mapping[str, pa.Table]) -> Paths:
    sail_points = collect_sail_points(tables["sails"], tables["fragments"])
    paths = (sphere.to_xyz(points["lon"], points["lat"]) for points in sail_points)
    return dict(zip(tables["sails"]["sail_id"].to_pylist(), paths, strict=True))


def compute_passing_shares(tables: Mapping[str, pa.Table], paths: Paths) -> np.ndarray:
    """For each "From A to B" in `topics`, return the share of the sails that it dominates that pass both ends."""
    sail_ids = tables["sail_topics"]["sail_id"].to_numpy()
    dominant_topics = get_matrix(tables["sail_topics"], "topics").argmax(axis=1)
    shares = []
    for topic in tables["topics"].drop_columns("weights").to_pylist():
        if topic["description"].startswith("From "):
            ends = [sphere.to_xyz(topic[f"{end}_lon"], topic[f"{end}_lat"]) for end in ("start", "end")]
            tolerance_m = max(_MIN_END_TOLERANCE_M, _END_TOLERANCE_SHARE * sphere.compute_distance_m(*ends))
            does_pass = [
                all(sphere.compute_norm(paths[sail_id] - end).min() <= tolerance_m for end in ends)
                for sail_id in sail_ids[dominant_topics == topic["topic"]]
            ]
            shares.append(sum(does_pass) / max(len(does_pass), 1))
    return np.array(shares)


def compute_match_distances_m(tables: Mapping[str, pa.Table], paths: Paths) -> np.ndarray:
    """For a sample of sails, return how near the most similar sail comes, or NaN where none is similar."""
    sail_topics = tables["sail_topics"].sort_by("sail_id")  # IDs are hashes, so the first rows are a random sample
    sail_ids = sail_topics["sail_id"].to_pylist()
    similarity_matrix = compute_similarities(sail_topics[:_MAX_QUERY_COUNT], sail_topics)
    distances_m = np.full(len(similarity_matrix), np.nan)
    for query_index, similarities in enumerate(similarity_matrix):
        for match_index in rank_matches(similarities, query_index, limit=1):
            point_distances_m, _ = KDTree(paths[sail_ids[query_index]]).query(paths[sail_ids[match_index]])
            distances_m[query_index] = point_distances_m.min()
    return distances_m
