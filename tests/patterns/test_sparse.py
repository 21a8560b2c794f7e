import numpy as np
import pyarrow as pa

from aisnav_spark.patterns import sparse
from aisnav_spark.patterns.metrics import compute_perplexity
from aisnav_spark.patterns.topics import TopicModel, TrainingSchedule


def test_fit_from_a_sketch_of_long_documents_is_near_the_true_model():
    rng = np.random.default_rng(0)
    code_count = 8000
    true_concentration = np.full(5, 0.2)
    true_topics = rng.dirichlet(np.full(code_count, 0.05), len(true_concentration))
    dense_counts = [rng.multinomial(4000, rng.dirichlet(true_concentration) @ true_topics) for _ in range(120)]
    documents = pa.Table.from_pylist([{"codes": np.flatnonzero(row), "counts": row[row > 0]} for row in dense_counts])
    held_out = documents[:20]
    training = documents[20:]

    schedule = TrainingSchedule.from_corpus_size(len(training), code_count, topic_count=12, engine="sparse")
    model = sparse.fit_lda(training, code_count, schedule, seed=0)

    true_model = TopicModel(weights=1e7 * true_topics + 0.01, concentration=true_concentration)
    assert compute_perplexity(model, held_out, seed=0) < 1.1 * compute_perplexity(true_model, held_out, seed=0)
