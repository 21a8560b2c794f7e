import numpy as np
import pyarrow as pa

from aisnav_spark.ingest.inference.motion import EMPTY_SAMPLE, add_to_sample, merge_samples
from aisnav_spark.ingest.inference.vessel_ids import normalise_vessel_ids


def test_sample_is_bounded_and_independent_of_splits():
    random = np.random.default_rng(0)
    row_count = 20_000
    ids = pa.array(random.integers(219000001, 219000101, row_count))
    time_us = random.integers(0, 3600, row_count) * 1_000_000
    values = {name: random.uniform(0, 20, row_count) for name in ("lon", "lat", "speed", "course", "heading")}

    def add_rows(sample, rows):
        row_values = {name: column[rows] for name, column in values.items()}
        vessel_ids = normalise_vessel_ids(ids.take(rows))
        return add_to_sample(sample, vessel_ids, time_us[rows], np.ones(len(rows), bool), **row_values)

    expected = add_rows(EMPTY_SAMPLE, np.arange(row_count))
    splits = np.array_split(random.permutation(row_count), 7)
    running_sample = EMPTY_SAMPLE
    for rows in splits:
        running_sample = add_rows(running_sample, rows)

    assert len(expected) == 32 * 16
    np.testing.assert_array_equal(running_sample, expected)
    np.testing.assert_array_equal(merge_samples(add_rows(EMPTY_SAMPLE, rows) for rows in splits), expected)
