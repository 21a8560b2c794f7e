import numpy as np
import pyarrow as pa
import pytest

from aisnav_spark.anomalies.fixes import Fixes
from harness.kernels import SETTINGS, cut_fragments, make_positions

TIMES_S = np.arange(7, 7200, 60)


def to_tenth_minutes(degrees):
    return np.round(np.floor(degrees * 600) / 600, 5)


@pytest.mark.parametrize("motion", [{"sog_kn": 0.0, "cog_deg": 90.0}, {}], ids=["reported_speed", "no_speed"])
@pytest.mark.parametrize(("lon", "lat"), [(3.0021, 55.5008), (3.00213, 55.50081)])
@pytest.mark.parametrize("stale_deg", [0, 0.02])
def test_coarse_fixes_do_not_break_a_mooring(lon, lat, stale_deg, motion):
    exact = make_positions(TIMES_S, lon, lat, **motion)
    coarse = make_positions(TIMES_S[3::3] - 20, to_tenth_minutes(lon + stale_deg), to_tenth_minutes(lat), **motion)
    fragments, dropped = cut_fragments(exact, coarse)
    assert fragments["state"].to_pylist() == ["still"]
    assert dropped["state"].to_pylist() == ["coarse"] * len(coarse)
    assert Fixes.from_positions(pa.concat_tables([exact, coarse]), SETTINGS).table["time"] == exact["time"]


def test_coarse_fixes_are_kept_beyond_the_coverage_of_exact_ones():
    times_s = np.arange(7, 6 * 3600, 900)
    lon = 3.00013 + 5e-5 * times_s
    exact = make_positions(times_s[:5], lon[:5], 0.00013, sog_kn=10.8, cog_deg=90.1)
    coarse = make_positions(times_s[5:], to_tenth_minutes(lon[5:]), 0, sog_kn=11.0, cog_deg=90.0)
    assert len(cut_fragments(exact, coarse)[1]) == 0
    assert len(cut_fragments(coarse)[1]) == 0


@pytest.mark.parametrize("cells_per_deg", [100, 600, 1000, 3600, 6000, 10_000])
def test_a_source_that_rounds_all_coordinates_loses_nothing(cells_per_deg):
    times_s = np.arange(7, 86_400, 180)
    lon, lat = np.round((3 + times_s * np.array([[4.1e-5], [2.3e-5]])) * cells_per_deg) / cells_per_deg
    _, dropped = cut_fragments(make_positions(times_s, lon, lat, sog_kn=10.0, cog_deg=61.0))
    assert len(dropped) == 0
