import pytest

from harness.seas import score_simulated_sea


@pytest.mark.parametrize(
    ("seed", "centre", "row_count", "has_motion"),
    [
        pytest.param(0, (-12, 48), None, True, id="48N"),
        pytest.param(1, (180, -20), None, False, id="across 180 without speeds"),
        pytest.param(2, (0, 78), None, True, id="78N"),
        pytest.param(3, (-12, 48), 600_000, True, id="busy"),
    ],
)
def test_ports_routes_and_detours_match_the_ground_truth(tmp_path, seed, centre, row_count, has_motion):
    metrics = score_simulated_sea(tmp_path, seed, centre, row_count, has_motion)
    for error_name in ("ports_missed", "ports_false", "routes_missed", "routes_false"):
        assert metrics[error_name] == 0, error_name
    assert metrics["trips_recovered"] >= 0.99 * metrics["trips"]
    assert metrics["centreline_mean_m"] < 20
    assert metrics["detours_flagged"] >= 0.95 * metrics["detours"] > 0
    assert metrics["normal_flagged"] < 0.01 * metrics["normal_legs"]
