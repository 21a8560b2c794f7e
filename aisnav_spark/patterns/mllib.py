"""Fitting LDA with Spark MLlib's online optimiser.

A seed reproduces a model up to rounding error, since MLlib does not fix the order of its floating-point sums.
"""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
from pyspark import RDD
from pyspark.ml.clustering import LDA
from pyspark.ml.linalg import SparseVector, VectorUDT
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from aisnav_spark.lake.scans import TableScan, group_by_vessel
from aisnav_spark.patterns.codebook import Codebook
from aisnav_spark.patterns.documents import Sampling, encode_documents, sample_sails, to_sparse_arrays
from aisnav_spark.patterns.topics import TopicModel, TrainingSchedule

_MIN_DOCUMENTS_FOR_TWO_PARTITIONS = 4000
_DOCUMENTS_PER_PARTITION = 25_000  # MLlib seeds each partition, so their number must not depend on the cluster
_MAX_DISTRIBUTED_DOCUMENTS = 1_000_000  # about 1 GB of cached vectors
_MAX_DISTRIBUTED_ITERATIONS = 100  # each is a Spark job, so a larger corpus gets larger batches
_CORPUS_SCHEMA = pa.schema({"sail_id": pa.string(), "codes": pa.list_(pa.int32()), "counts": pa.list_(pa.int32())})


def fit_lda(
    spark: SparkSession, documents: pa.Table, code_count: int, schedule: TrainingSchedule, seed: int
) -> TopicModel:
    """Fit a model over `code_count` codes, of which MLlib sees only those that occur in `documents`.

    `seed` reproduces a model only with the same row order and partitions, so both depend on `documents` alone.
    """
    offsets, codes, counts = to_sparse_arrays(documents)
    used_codes, columns = np.unique(codes, return_inverse=True)
    rows = [(SparseVector(len(used_codes), columns[start:end], counts[start:end]),) for start, end in pairwise(offsets)]
    partition_count = 2 if len(documents) >= _MIN_DOCUMENTS_FOR_TWO_PARTITIONS else 1
    vectors = spark.sparkContext.parallelize(rows, partition_count)
    model = _fit_vectors(spark, vectors, len(documents), schedule, seed)
    weights = np.full((schedule.topic_count, code_count), schedule.prior)  # unused codes keep the prior
    weights[:, used_codes] = model.weights
    return replace(model, weights=weights)


def encode_corpus(sails: TableScan, fragments: TableScan, codebook: Codebook, sampling: Sampling) -> DataFrame:
    """Return each sail's `sail_id`, `codes` and `counts`, which are computed on the executors."""
    broadcast_codebook = sails.spark.sparkContext.broadcast(codebook)

    def encode_group(tables: list[pa.Table]) -> pa.Table:
        sail_ids, samples = sample_sails(tables[0], tables[1], sampling)
        return encode_documents(samples, broadcast_codebook.value).append_column("sail_id", pa.array(sail_ids))

    return group_by_vessel(sails, fragments).map_items(encode_group).to_frame(_CORPUS_SCHEMA)


def fit_distributed_lda(
    corpus: DataFrame, sail_count: int, code_count: int, topic_count: int | None, seed: int
) -> TopicModel:
    """Fit a model on the result of `encode_corpus`, without collecting it.

    Args:
        corpus: Its row order and partitioning do not affect the model.
        sail_count: The number of its rows. Above `_MAX_DISTRIBUTED_DOCUMENTS`, they are sampled by hash.
        code_count: The size of the codebook.
        topic_count: If None, it depends on the size of the corpus.
        seed: Of the sample, and of the optimiser.
    """
    sampling_interval = math.ceil(sail_count / _MAX_DISTRIBUTED_DOCUMENTS)
    document_count = sail_count // sampling_interval
    schedule = plan_distributed_schedule(document_count, code_count, topic_count)
    partition_count = math.ceil(document_count / _DOCUMENTS_PER_PARTITION)
    is_sampled = F.pmod(F.xxhash64("sail_id", F.lit(seed)), F.lit(sampling_interval)) == 0
    documents = corpus.where(is_sampled).repartition(partition_count, "sail_id").sortWithinPartitions("sail_id")
    vectors = documents.rdd.map(lambda row: (SparseVector(code_count, row["codes"], row["counts"]),))
    return _fit_vectors(corpus.sparkSession, vectors, document_count, schedule, seed)


def plan_distributed_schedule(document_count: int, code_count: int, topic_count: int | None) -> TrainingSchedule:
    """Extend the driver's schedule until its batches add up to at least `document_count`."""
    schedule = TrainingSchedule.from_corpus_size(document_count, code_count, topic_count, "mllib")
    batch_size = max(schedule.batch_size, math.ceil(document_count / _MAX_DISTRIBUTED_ITERATIONS))
    iterations = max(schedule.iterations, math.ceil(document_count / batch_size))
    return replace(schedule, batch_size=batch_size, iterations=iterations)


def _fit_vectors(
    spark: SparkSession, vectors: RDD[tuple[SparseVector]], document_count: int, schedule: TrainingSchedule, seed: int
) -> TopicModel:
    corpus = spark.createDataFrame(vectors, StructType().add("features", VectorUDT()), verifySchema=False)
    model = LDA(
        k=schedule.topic_count,
        optimizer="online",
        maxIter=schedule.iterations,
        subsamplingRate=schedule.batch_size / document_count,
        learningOffset=1.0,
        optimizeDocConcentration=False,
        seed=seed,
    ).fit(corpus)
    return TopicModel(
        weights=model.topicsMatrix().toArray().T, concentration=model.estimatedDocConcentration().toArray()
    )
