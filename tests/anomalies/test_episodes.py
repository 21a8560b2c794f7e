import numpy as np
import pytest

from aisnav_spark.anomalies.episodes import compute_silence_s, detect_unusual_movement
from aisnav_spark.anomalies.fixes import FIX_SCHEMA, Fixes
from aisnav_spark.anomalies.ports_and_routes import PortsAndRoutes
from aisnav_spark.anomalies.rules import SUSTAINED_FIX_COUNT
from aisnav_spark.anomalies.surprise import CodeStatistics
from aisnav_spark.config import Sails
from aisnav_spark.core.arrow import build_table
from aisnav_spark.core.timestamps import DAY_US
from aisnav_spark.patterns.codebook import build_feature_vectors
from harness.kernels import SETTINGS, make_positions

FIX_COUNT = 12


@pytest.mark.parametrize("first_fix", range(5, 10))
@pytest.mark.parametrize("fast_fix_count", [SUSTAINED_FIX_COUNT - 1, SUSTAINED_FIX_COUNT])
def test_unusual_movement_needs_sustained_surprise_at_any_index(first_fix, fast_fix_count):
    index = np.arange(FIX_COUNT)
    normal_kn = np.full(FIX_COUNT, 10.0)
    is_fast = (index >= first_fix) & (index < first_fix + fast_fix_count)
    positions = make_positions(60 * index, 0.003 * index, sog_kn=np.where(is_fast, 30, normal_kn), cog_deg=90.0)
    fixes = Fixes.from_positions(positions, SETTINGS)
    centres = build_feature_vectors(fixes.xyz, fixes.course_deg, normal_kn)
    codes = CodeStatistics.from_codebook(centres, probability=np.ones(FIX_COUNT))
    episodes = detect_unusual_movement(fixes, PortsAndRoutes([], [], SETTINGS), codes)
    assert episodes["row"].tolist() == ([first_fix] if fast_fix_count == SUSTAINED_FIX_COUNT else [])


def test_a_fix_with_a_stray_date_does_not_prolong_a_silence():
    positions = build_table(FIX_SCHEMA, {"vessel_id": "A", "time": [0, 40_000 * DAY_US], "lon": 0.0, "lat": 0.0})
    assert compute_silence_s(Fixes.from_positions(positions, Sails()), end_of_data_s=900)[0] == 900
