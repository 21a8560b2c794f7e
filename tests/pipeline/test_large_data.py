"""The branches for large data, reached on a small sea by lowering their bounds."""

from datetime import UTC, datetime
from pathlib import Path

import pytest

from aisnav_spark import Aisnav
from aisnav_spark.simulate.scoring import Truth
from harness.lakes import read_sorted_rows, read_table
from harness.scores import score_anomalies

LOWERED_BOUNDS = {
    "core.blocks.GROUP_ROWS": 12_000,
    "lake.scans._VESSEL_GROUP_BYTES": 200_000,
    "patterns.transforms._MAX_TRAINING_SAILS": 400,
    "pipeline.stages.anomalies._MAX_SAMPLE_FIXES": 60_000,
}


@pytest.mark.usefixtures("spark")
def test_several_buckets_and_sampled_fits(sea, updated, tmp_path, monkeypatch):
    for name, value in LOWERED_BOUNDS.items():
        monkeypatch.setattr(f"aisnav_spark.{name}", value)
    lake = tmp_path / "lake"
    # The fit includes the planted anomalies, which would use up the default rate.
    api = Aisnav(lake, settings={"patterns.engine": "sparse", "anomalies.false_alarm_rate": 0.05})
    result = api.run(sea.directory)
    assert Path(result["map"]).stat().st_size > 1_000_000
    row_counts = result["tables"]

    for name in ("fragments", "dropped", "sails", "files"):
        assert read_sorted_rows(lake, name) == read_sorted_rows(updated, name), name
    assert row_counts["sail_topics"] == row_counts["sails"] > 400
    assert row_counts["routes"] == 12
    scores = score_anomalies(
        anomalies=read_table(lake, "anomalies").to_pandas(),
        sails=read_table(lake, "sails").to_pandas(),
        truth=Truth.from_directory(sea.directory),
        evaluation_start=datetime(2025, 6, 5, tzinfo=UTC),
    )
    assert scores.normal_sails.flagged <= 0.05 * scores.normal_sails.total
    assert scores.planted_by_kind["shared_id"].flagged == scores.planted_by_kind["shared_id"].total > 0
    assert scores.planted_by_kind["silence"].flagged > 0
