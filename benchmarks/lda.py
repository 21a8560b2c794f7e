"""LDA on the same documents: each engine's time, and its held-out perplexity by one measure.

A peer trains in rounds, until its perplexity is within 2% of an engine's or it reaches a limit.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import scipy.sparse
import tomotopy
from sklearn.decomposition import LatentDirichletAllocation

from aisnav_spark.config import Sails
from aisnav_spark.core.arrow import get_array
from aisnav_spark.patterns import codebook, mllib, sparse
from aisnav_spark.patterns.documents import Sampling, encode_documents, to_sparse_arrays
from aisnav_spark.patterns.metrics import compute_perplexity
from aisnav_spark.patterns.topics import TopicModel, TrainingSchedule
from aisnav_spark.sails.points import STILL
from aisnav_spark.sails.track import iter_tracks
from aisnav_spark.spark.session import get_session
from benchmarks.inputs import SEED, simulate_long_sails, simulate_sea
from benchmarks.measure import Rows, Timed, time_call
from harness.seas import read_fragments

_PERPLEXITY_TOLERANCE = 1.02  # a peer within this factor of an engine's perplexity has matched it
_PEER_TIMEOUT_S = 20
_MAX_PEER_ROUNDS = 100
_GIBBS_ITERATIONS_PER_ROUND = 10
_HOLD_OUT_ONE_IN = 10
_SAMPLE_SPACING_M = 500
_MIN_SAIL_POINTS = 6
_LONG_SAIL_COUNT = 232  # leaves the first paper's 209 for training


@dataclass(frozen=True)
class _Corpus:
    documents: pa.Table
    held_out: pa.Table
    code_count: int
    topic_count: int


class _Fit(NamedTuple):
    seconds: float  # of training so far
    perplexity: float
    is_lower_bound: bool = False  # the peer reached a limit before it matched the engine

    @property
    def prefix(self) -> str:
        return "over " if self.is_lower_bound else ""

    def __str__(self) -> str:
        return f"{self.prefix}{self.seconds:.2f} s ({self.perplexity:,.0f})"


type _Rounds = Iterator[Timed[TopicModel]]


def _build_corpus(sail_samples: list[np.ndarray], codebook_size: int, topic_count: int) -> _Corpus:
    shuffled = [sail_samples[index] for index in np.random.default_rng(SEED).permutation(len(sail_samples))]
    fitted_codebook = codebook.fit_codebook(np.vstack(shuffled), codebook_size, "pqkmeans", SEED)
    held_out_count = len(shuffled) // _HOLD_OUT_ONE_IN
    return _Corpus(
        documents=encode_documents(shuffled[held_out_count:], fitted_codebook),
        held_out=encode_documents(shuffled[:held_out_count], fitted_codebook),
        code_count=len(fitted_codebook.centres),
        topic_count=topic_count,
    )


def _build_many_sails_corpus(directory: Path) -> _Corpus:
    simulate_sea(directory / "sea", row_count=2_300_000)
    settings = Sails()
    sails = (
        points[1:]  # without the stationary point at which the track was split
        for track in iter_tracks(read_fragments(directory / "sea"), settings)
        for points in np.split(track.points, np.flatnonzero(track.state == STILL))
    )
    sample_sail = Sampling(_SAMPLE_SPACING_M, settings.max_gap_s).sample_sail
    sail_samples = [sample_sail(points) for points in sails if len(points) >= _MIN_SAIL_POINTS]
    codebook_size = codebook.choose_codebook_size(sum(map(len, sail_samples)))
    return _build_corpus(sail_samples, codebook_size, topic_count=40)


def _build_long_sails_corpus() -> _Corpus:
    sail_samples = [
        np.column_stack([get_array(reports, column) for column in ("lon", "lat", "heading", "sog")])
        for reports in simulate_long_sails(_LONG_SAIL_COUNT)
    ]
    return _build_corpus(sail_samples, codebook_size=24**4, topic_count=80)


def _train_tomotopy(corpus: _Corpus) -> _Rounds:
    """Yield the model after each round. Only the sampling is timed."""
    model = tomotopy.LDAModel(k=corpus.topic_count, seed=SEED)
    for document in corpus.documents.select(["codes", "counts"]).to_pylist():
        model.add_doc(np.repeat(document["codes"], document["counts"]).astype(str).tolist())
    while True:
        seconds = time_call(model.train, _GIBBS_ITERATIONS_PER_ROUND, workers=0).seconds
        weights = np.full((corpus.topic_count, corpus.code_count), model.eta)
        used_codes = list(map(int, model.used_vocabs))
        weights[:, used_codes] = [model.get_topic_word_dist(k, normalize=False) for k in range(corpus.topic_count)]
        yield Timed(seconds=seconds, result=TopicModel(weights, np.array(model.alpha, float)))


def _train_scikit_learn(corpus: _Corpus, n_jobs: int) -> _Rounds:
    """Yield the model after each pass over the documents."""
    offsets, codes, counts = to_sparse_arrays(corpus.documents)
    used_codes, column_indexes = np.unique(codes, return_inverse=True)
    count_matrix = scipy.sparse.csr_array((counts, column_indexes, offsets))
    prior = 1 / corpus.topic_count  # scikit-learn's default, for both topics and documents
    weights = np.full((corpus.topic_count, corpus.code_count), prior)
    model = LatentDirichletAllocation(
        corpus.topic_count,
        batch_size=256,
        learning_offset=1,
        total_samples=len(corpus.documents),
        n_jobs=n_jobs,
        random_state=SEED,
    )
    while True:
        seconds = time_call(model.partial_fit, count_matrix).seconds
        weights[:, used_codes] = model.components_
        yield Timed(seconds=seconds, result=TopicModel(weights, np.full(corpus.topic_count, prior)))


_PEERS: dict[str, Callable[[_Corpus], _Rounds]] = {
    "tomotopy": _train_tomotopy,
    "scikit-learn": partial(_train_scikit_learn, n_jobs=1),
    "scikit-learn, in parallel": partial(_train_scikit_learn, n_jobs=-1),
}


def _matches_target(fit: _Fit, target_perplexity: float) -> bool:
    return fit.perplexity <= _PERPLEXITY_TOLERANCE * target_perplexity


def _record_learning_curve(rounds: _Rounds, held_out: pa.Table, target_perplexity: float) -> list[_Fit]:
    curve = []
    total_s = 0.0
    for seconds, model in islice(rounds, _MAX_PEER_ROUNDS):
        total_s += seconds
        curve.append(_Fit(seconds=total_s, perplexity=compute_perplexity(model, held_out, SEED)))
        if _matches_target(curve[-1], target_perplexity) or total_s > _PEER_TIMEOUT_S:
            break
    return curve


def _find_first_match(curve: list[_Fit], target_perplexity: float) -> _Fit:
    """Return the first fit that matches the target, or else the last, as a lower bound."""
    matches = (fit for fit in curve if _matches_target(fit, target_perplexity))
    return next(matches, curve[-1]._replace(is_lower_bound=True))


def _fit_engines(corpus: _Corpus, with_mllib: bool) -> dict[str, _Fit]:
    documents = corpus.documents
    schedule = TrainingSchedule.from_corpus_size(len(documents), corpus.code_count, corpus.topic_count, "sparse")
    sparse.fit_lda(documents[:2], corpus.code_count, TrainingSchedule(2, 2, 1), SEED)  # loads the compiled kernels
    timed_models = {"sparse": time_call(sparse.fit_lda, documents, corpus.code_count, schedule, SEED)}
    if with_mllib:
        timed_models["mllib"] = time_call(mllib.fit_lda, get_session(), documents, corpus.code_count, schedule, SEED)
    return {
        engine: _Fit(seconds=seconds, perplexity=compute_perplexity(model, corpus.held_out, SEED))
        for engine, (seconds, model) in timed_models.items()
    }


def _compare_with_peers(corpus: _Corpus, with_mllib: bool) -> Rows:
    engine_fits = _fit_engines(corpus, with_mllib)
    best_perplexity = min(fit.perplexity for fit in engine_fits.values())
    curves = [_record_learning_curve(train(corpus), corpus.held_out, best_perplexity) for train in _PEERS.values()]
    label = f"{len(corpus.documents):,} sails, {corpus.code_count:,} codes, {corpus.topic_count} topics"
    for engine, fit in engine_fits.items():
        peer_fits = [_find_first_match(curve, fit.perplexity) for curve in curves]
        fastest = min(peer_fits)
        yield label, engine, fit, *peer_fits, f"{fastest.prefix}{fastest.seconds / fit.seconds:.2f}"


def generate_rows(directory: Path) -> Rows:
    yield "Corpus", "Engine", "Time (perplexity)", *_PEERS, "Over the fastest peer's speed"
    yield from _compare_with_peers(_build_many_sails_corpus(directory), with_mllib=True)
    yield from _compare_with_peers(_build_long_sails_corpus(), with_mllib=False)
