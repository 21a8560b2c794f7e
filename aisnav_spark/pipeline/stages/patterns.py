"""The patterns stage: `sails` to `codebook`, `topics`, `patterns` and `sail_topics`."""

from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from aisnav_spark.config import Engine
from aisnav_spark.core.arrow import get_matrix
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.scans import TableScan
from aisnav_spark.lake.schemas import SAIL_TOPICS
from aisnav_spark.lake.stages import PATTERNS_STAGE, Drift, PatternsState
from aisnav_spark.patterns import descriptions, pruning, sparse, transforms
from aisnav_spark.patterns.codebook import Codebook, choose_codebook_size, fit_codebook
from aisnav_spark.patterns.documents import Sampling, encode_documents
from aisnav_spark.patterns.stretches import split_into_stretches
from aisnav_spark.patterns.topics import TopicModel, TrainingSchedule
from aisnav_spark.pipeline.job import Job
from aisnav_spark.pipeline.repair_scopes import find_sail_scope, scan_scope_fragments
from aisnav_spark.pipeline.repair_state import pop_removed_ids
from aisnav_spark.pipeline.stages import StageImplementation
from aisnav_spark.ports.names import describe_location
from aisnav_spark.ports.port import parse_ports_table
from aisnav_spark.spark.session import is_cluster, is_started_by_aisnav

_EXPLAINED_QUANTILE = 0.99  # of the training samples' distances from their codes; a sample beyond it is unexplained
_MAX_ERROR_SAMPLES = 200_000  # on which the quantisation error is measured


def choose_engine(job: Job) -> Engine:
    """Resolve `patterns.engine`. `auto` is the sparse engine in aisnav's own local Spark, and MLlib elsewhere."""
    engine = job.settings.patterns.engine
    if engine == "auto":
        return "sparse" if is_started_by_aisnav(job.spark) and not is_cluster(job.spark) else "mllib"
    return engine


def fit_topics(job: Job, documents: pa.Table, code_count: int, topic_count: int | None) -> TopicModel:
    """Fit LDA with the engine that `patterns.engine` selects. If `topic_count` is None, it depends on the corpus."""
    engine = choose_engine(job)
    schedule = TrainingSchedule.from_corpus_size(len(documents), code_count, topic_count, engine)
    if engine == "sparse":
        return sparse.fit_lda(documents, code_count, schedule, job.settings.seed)
    from aisnav_spark.patterns import mllib  # `pyspark.ml` is slow to import

    return mllib.fit_lda(job.spark, documents, code_count, schedule, job.settings.seed)


def _fit_sorted_topics(job: Job, documents: pa.Table, codebook: Codebook, sampling: Sampling) -> TopicModel:
    """Fit the lake's model. Topics are pruned and split unless `patterns.topics` fixes their number.

    `documents` are the driver's sample. On a cluster, MLlib also fits on the sails beyond it.
    """
    topic_count = job.settings.patterns.topics
    sail_count = job.lake.count_rows("sails")
    if sail_count > len(documents) and choose_engine(job) == "mllib" and is_cluster(job.spark):
        from aisnav_spark.patterns import mllib

        sails, fragments = _scan_sails_and_fragments(job)
        corpus = mllib.encode_corpus(sails, fragments, codebook, sampling)
        model = mllib.fit_distributed_lda(corpus, sail_count, len(codebook.centres), topic_count, job.settings.seed)
    else:
        model = fit_topics(job, documents, len(codebook.centres), topic_count)
    if topic_count is None:
        model = pruning.split_mixed_topics(pruning.prune_topics(model), documents)
        model = split_into_stretches(model, documents, codebook)
    return pruning.sort_topics_by_share(model, documents)


def _add_vessel_types(lake: Lake, sails: pa.Table) -> pa.Table:
    vessels = lake.collect_table("vessels", ["vessel_id", "type"], [("vessel_id", "in", pc.unique(sails["vessel_id"]))])
    return sails.join(vessels, "vessel_id").sort_by("sail_id")


def _scan_sails_and_fragments(job: Job) -> tuple[TableScan, TableScan]:
    return job.open_scan("sails", transforms.SAIL_COLUMNS), job.open_scan("fragments", transforms.FRAGMENT_COLUMNS)


def collect_training_set(job: Job) -> transforms.TrainingSet:
    return transforms.collect_training_set(job.read_frame("sails"), *_scan_sails_and_fragments(job), job.settings)


def build_tables(job: Job, changed_days: set[date]) -> PatternsState:
    lake = job.lake
    settings = job.settings
    pop_removed_ids(lake, PATTERNS_STAGE)
    sail_count = lake.count_rows("sails")
    if not sail_count:
        lake.clear_tables("codebook", "topics", "patterns", "sail_topics")
        return PatternsState()
    training = collect_training_set(job)

    all_samples = np.vstack(training.samples)
    max_code_count = settings.codebook.size or choose_codebook_size(len(all_samples))
    codebook = fit_codebook(all_samples, max_code_count, settings.codebook.method, settings.seed)
    documents = encode_documents(training.samples, codebook)
    model = _fit_sorted_topics(job, documents, codebook, training.sampling)
    max_code_distance = float(np.quantile(pc.list_flatten(documents["distances"]), _EXPLAINED_QUANTILE))

    codebook_table = codebook.to_table()
    sail_ids = training.sails["sail_id"].to_pylist()
    sail_topics = model.build_sail_topics_table(sail_ids, training.samples, documents, max_code_distance)
    lake.write_table("codebook", codebook_table)
    lake.write_table("patterns", model.build_patterns_table(codebook_table))
    topics = descriptions.summarise_topics(
        model,
        sails=_add_vessel_types(lake, training.sails),
        samples=training.samples,
        documents=documents,
        mixes=get_matrix(sail_topics, "topics"),
    )
    write_topics(job, topics)
    if len(training.sails) == sail_count:
        lake.write_table("sail_topics", sail_topics)
    else:
        sails, fragments = _scan_sails_and_fragments(job)
        tables = transforms.infer_sail_topics(sails, fragments, codebook, model, training.sampling, max_code_distance)
        lake.write_stream("sail_topics", tables)

    stride = len(all_samples) // _MAX_ERROR_SAMPLES + 1
    errors = codebook.compute_errors(all_samples[::stride])
    return PatternsState(
        engine=choose_engine(job), spacing_m=training.sampling.spacing_m, max_code_distance=max_code_distance, **errors
    )


def write_topics(job: Job, topics: pa.Table) -> None:
    """Write `topics`, with descriptions that name the lake's current ports."""
    ports = parse_ports_table(job.lake.collect_table("ports"))

    def name_location(xyz: np.ndarray, port_radius_m: float) -> str:
        return describe_location(xyz, ports, port_radius_m)

    job.lake.write_table("topics", descriptions.describe_topics(topics, name_location))


def apply_models(job: Job, sails: TableScan, fragments: TableScan) -> DataFrame:
    """Return the rows of `sail_topics` for `sails`, under the lake's stored codebook and topics."""
    state = PATTERNS_STAGE.read_state(job.lake)
    return transforms.infer_sail_topics(
        sails,
        fragments,
        codebook=Codebook.from_table(job.lake.collect_table("codebook")),
        model=TopicModel.from_table(job.lake.collect_table("topics")),
        sampling=Sampling(spacing_m=state.spacing_m, max_gap_s=job.settings.sails.max_gap_s),
        max_code_distance=state.max_code_distance or 0,
    ).to_frame(SAIL_TOPICS)


def repair_tables(job: Job, changed_days: set[date]) -> PatternsState:
    sails = job.read_frame("sails")
    stored_rows = job.read_frame("sail_topics")
    scope = find_sail_scope(job, PATTERNS_STAGE, changed_days)
    affected_sails = job.open_scan("sails", transforms.SAIL_COLUMNS).filter_rows(scope.filter_rows)
    fragments = scan_scope_fragments(job, transforms.FRAGMENT_COLUMNS, scope, changed_days)
    new_rows = apply_models(job, affected_sails, fragments).persist()
    unaffected_sails = sails.join(new_rows, "sail_id", "left_anti")
    obsolete_rows = stored_rows.join(unaffected_sails, "sail_id", "left_anti")
    job.lake.replace_rows("sail_topics", obsolete_rows, new_rows)

    recent_sails = sails.where(F.to_date("start_time").isin(list(changed_days)))
    recent_rows = new_rows.join(recent_sails, "sail_id", "left_semi")
    [(unexplained_share,)] = recent_rows.groupBy().avg("unexplained").collect()
    new_rows.unpersist()
    state = PATTERNS_STAGE.read_state(job.lake)
    state.drift = Drift(at_fit=round(1 - _EXPLAINED_QUANTILE, 4), now=round(unexplained_share or 0, 4))
    return state


IMPLEMENTATION = StageImplementation(build=build_tables, repair=repair_tables)
