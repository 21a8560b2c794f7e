import numpy as np
import pytest

from aisnav_spark.anomalies.fixes import FIX_SCHEMA, MAX_LOOKBACK_FIXES, Fixes, thin_positions
from harness.kernels import SETTINGS, make_positions


@pytest.mark.parametrize("seed", range(3))
def test_thinning_keeps_the_first_position_of_each_minute_and_cell_in_any_row_order(seed):
    seconds = [0, 10, 20, 60, 120, 120, 180, 190]
    lon = [0.011, 0.012, 1.01, 0.013, 0.015, 0.014, 0.016, 0.017]
    positions = make_positions(seconds, lon).select(FIX_SCHEMA.names)
    shuffled = positions.take(np.random.default_rng(seed).permutation(len(positions)))
    assert thin_positions(shuffled) == positions.take([0, 2, 3, 5, 6])


@pytest.mark.parametrize(("interval_s", "expected_fix_count"), [(60, MAX_LOOKBACK_FIXES), (3600, 12)])
def test_lookback_is_limited_by_fix_count_and_by_time(interval_s, expected_fix_count):
    index = np.arange(100)
    fixes = Fixes.from_positions(make_positions(index * interval_s, 0), SETTINGS)
    assert fixes.lookback_start.tolist() == (index - expected_fix_count).clip(0).tolist()
