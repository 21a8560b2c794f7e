"""Sails to samples, documents and mixes of topics."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from aisnav_spark.config import Settings
from aisnav_spark.lake.scans import TableScan, group_by_vessel
from aisnav_spark.patterns.codebook import Codebook
from aisnav_spark.patterns.documents import (
    MAX_SAMPLES_PER_SAIL,
    MIN_SAMPLES_PER_SAIL,
    SAMPLES_PER_MEDIAN_SAIL,
    Sampling,
    encode_documents,
    sample_sails,
)
from aisnav_spark.patterns.topics import TopicModel
from aisnav_spark.spark.streams import TaskStream

# The training set is collected on the driver, so both of its dimensions are bounded.
_MAX_TRAINING_SAILS = 20_000
_MAX_TRAINING_SAMPLES = 2_000_000
_MIN_SPACING_M = 1.0  # keeps the spacing positive if the median sail has no length
SAIL_COLUMNS = ["sail_id", "vessel_id", "start_time", "fragment_ids"]
FRAGMENT_COLUMNS = ["fragment_id", "vessel_id", "start_time", "points"]
_SERIALISED_SAMPLES_SCHEMA = pa.schema({"sail_id": pa.string(), "feature_count": pa.int32(), "samples": pa.binary()})


@dataclass(frozen=True)
class TrainingSet:
    sails: pa.Table  # rows of `sails` without `fragment_ids`, sorted by `sail_id`
    samples: list[np.ndarray]  # one matrix for each of those sails
    sampling: Sampling  # samples other sails in the same way


def _collect_samples(sails: TableScan, fragments: TableScan, sampling: Sampling) -> list[np.ndarray]:
    """Return each sail's samples, in order of `sail_id`."""

    def serialise_samples(tables: list[pa.Table]) -> pa.Table:
        sail_ids, samples = sample_sails(tables[0], tables[1], sampling)
        columns = {
            "sail_id": sail_ids,
            "feature_count": [matrix.shape[1] for matrix in samples],
            "samples": [matrix.tobytes() for matrix in samples],
        }
        return pa.table(columns, schema=_SERIALISED_SAMPLES_SCHEMA)

    serialised = group_by_vessel(sails, fragments).map_items(serialise_samples)
    rows = serialised.collect_table(_SERIALISED_SAMPLES_SCHEMA).sort_by("sail_id").to_pylist()
    return [np.frombuffer(row["samples"]).reshape(-1, row["feature_count"]) for row in rows]


def collect_training_set(
    sail_rows: DataFrame, sails: TableScan, fragments: TableScan, settings: Settings
) -> TrainingSet:
    """Take sails in order of a seeded hash of their IDs, up to `_MAX_TRAINING_SAILS` and `_MAX_TRAINING_SAMPLES`.

    `sail_rows` and `sails` are the same table.
    """
    sail_hash = F.xxhash64("sail_id", F.lit(settings.seed)).alias("hash")
    candidates = (
        sail_rows.drop("fragment_ids").select("*", sail_hash).orderBy("hash").limit(_MAX_TRAINING_SAILS).toArrow()
    )
    if settings.codebook.features == "raw":
        spacing_m = None
        sample_counts = candidates["n_points"].to_numpy()
    else:
        distance_m = candidates["distance_m"].to_numpy()
        spacing_m = max(float(np.median(distance_m)) / SAMPLES_PER_MEDIAN_SAIL, _MIN_SPACING_M)
        sample_counts = np.clip(distance_m / spacing_m, MIN_SAMPLES_PER_SAIL, MAX_SAMPLES_PER_SAIL)
    sail_count = max(int(np.searchsorted(np.cumsum(sample_counts), _MAX_TRAINING_SAMPLES)), 1)
    selected = candidates[:sail_count]
    selected_ids = selected["sail_id"].combine_chunks()
    selected_sails = sails.filter_rows(lambda rows: rows.filter(pc.is_in(rows["sail_id"], selected_ids)))
    sampling = Sampling(spacing_m=spacing_m, max_gap_s=settings.sails.max_gap_s)
    return TrainingSet(
        sails=selected.sort_by("sail_id"),
        samples=_collect_samples(selected_sails, fragments, sampling),
        sampling=sampling,
    )


def infer_sail_topics(
    sails: TableScan,
    fragments: TableScan,
    codebook: Codebook,
    model: TopicModel,
    sampling: Sampling,
    max_code_distance: float,
) -> TaskStream[pa.Table]:
    """Return the rows of `sail_topics` for `sails`."""
    broadcast = sails.spark.sparkContext.broadcast((codebook, model))

    def infer_batch(tables: list[pa.Table]) -> pa.Table:
        codebook, model = broadcast.value
        sail_ids, samples = sample_sails(tables[0], tables[1], sampling)
        documents = encode_documents(samples, codebook)
        return model.build_sail_topics_table(sail_ids, samples, documents, max_code_distance)

    return group_by_vessel(sails, fragments).map_items(infer_batch)
