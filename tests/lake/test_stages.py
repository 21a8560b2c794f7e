"""Which settings invalidate a stage."""

import pytest

from aisnav_spark.config import resolve_settings
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.stages import (
    PATTERNS_STAGE,
    ROUTES_STAGE,
    PatternsState,
    compute_settings_hash,
    needs_full_build,
)


@pytest.mark.parametrize("fitted_engine", ["mllib", "sparse"])
def test_only_another_explicit_engine_invalidates_a_model(tmp_path, fitted_engine):
    lake = Lake(tmp_path)
    settings = {engine: resolve_settings({"patterns.engine": engine}) for engine in ("auto", "mllib", "sparse")}
    state = PatternsState(
        engine=fitted_engine,
        settings_hash=compute_settings_hash(lake, settings[fitted_engine], PATTERNS_STAGE),
    )
    PATTERNS_STAGE.write_state(lake, state)
    valid_engines = {engine for engine in settings if not needs_full_build(lake, settings[engine], PATTERNS_STAGE)}
    assert valid_engines == {"auto", fitted_engine}
    assert needs_full_build(lake, resolve_settings({"seed": 1}), PATTERNS_STAGE)


def test_ports_mode_changes_the_hash_only_where_it_has_an_effect(tmp_path):
    def compute_hash(values):
        return compute_settings_hash(Lake(tmp_path), resolve_settings(values), ROUTES_STAGE)

    ports_file = {"ports.file": str(tmp_path / "ports.csv")}
    assert compute_hash({"ports.mode": "merge"}) == compute_hash({})
    assert compute_hash(ports_file | {"ports.mode": "merge"}) != compute_hash(ports_file)
