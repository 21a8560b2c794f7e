import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aisnav_spark.sails.points import unpack_points
from harness.kernels import cut_fragments, make_positions

DAY_S = 86_400


@given(st.randoms(use_true_random=False))
def test_fragments_do_not_depend_on_row_order(random):
    minutes = np.repeat(np.arange(60), 2)  # two positions at each time, across midnight
    positions = make_positions(85_000 + 60 * minutes, 5 + 0.003 * minutes, np.tile([0, 1e-4], 60))
    permutation = random.sample(range(len(positions)), len(positions))
    assert cut_fragments(positions.take(permutation)) == cut_fragments(positions)


def test_a_month_at_a_berth_is_thinned_to_one_point_in_five_minutes():
    times_s = np.arange(0, 30 * DAY_S, 10)
    lon_noise = np.random.default_rng(0).normal(0, 2e-5, len(times_s))
    fragments, dropped = cut_fragments(make_positions(times_s, 5 + lon_noise))
    points, _ = unpack_points(fragments["points"])
    assert len(dropped) == 0
    assert set(fragments["state"].to_pylist()) == {"still"}
    assert sum(fragments["n_points"].to_pylist()) == len(times_s)
    assert len(points) < 1.1 * 30 * DAY_S / 300
