"""A lake of format 1, as release 0.1.0 wrote it, opens in this release.

The fixture holds the bundled New York data of 2020-12-02. `aisnav update` loaded 16:00 to 23:00 and one invalid row,
with `patterns.engine=sparse` and `routes.min_legs=5`. `aisnav watch /srv/ais/feed --once` then read 23:00 to 23:30.
Never write it again with a later release.
"""

import shutil
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest

from aisnav_spark import Aisnav, UserError
from aisnav_spark.cli import SAMPLE_FILE
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.stages import STAGES
from aisnav_spark.pipeline.live_state import LiveState
from harness.lakes import read_table

ARCHIVE = Path(__file__).parents[1] / "fixtures" / "lake-format-1.tar.xz"
STREAM_NAME = "file:/srv/ais/feed"
STORED_POSITION_COUNT = 15_919
LIVE_POSITION_COUNT = 1097


@pytest.fixture
def lake(tmp_path):
    shutil.unpack_archive(ARCHIVE, tmp_path)
    return tmp_path / "lake"


def write_sample(file, start, end):
    rows = pd.read_csv(SAMPLE_FILE, dtype=str)
    rows = rows[rows["BaseDateTime"].between(start, end, inclusive="left")]
    rows.to_csv(file, index=False)
    return len(rows)


def test_queries_give_the_stored_results(lake, tmp_path):
    api = Aisnav(lake)
    status = api.status()
    assert status["stale"] == [stage.name for stage in STAGES]
    assert status["reject_reasons"] == {"no_position": 1}
    expected_counts = {"positions": STORED_POSITION_COUNT, "sails": 255, "ports": 28, "routes": 56, "anomalies": 8}
    assert expected_counts.items() <= status["tables"].items()
    assert len(api.geo("legs")) == 603
    assert len(api.geo("live_positions")) == LIVE_POSITION_COUNT
    assert len(api.similar(read_table(lake, "sails")["sail_id"][0].as_py(), top=3)) == 3
    assert api.eta()
    with pytest.raises(UserError, match="aisnav density"):
        api.geo("density")
    assert Path(api.report(tmp_path / "report.html")).stat().st_size > 100_000


def test_live_rows_that_update_has_not_loaded_are_not_pruned(lake, aisnav):
    assert "pruned: 0" in aisnav("maintain", "--prune-live-days", 0, "--lake", lake).out
    assert len(read_table(lake, "live_positions")) == LIVE_POSITION_COUNT


def test_stream_resumes_and_update_migrates_the_lake(spark, lake, tmp_path, monkeypatch):
    api = Aisnav(lake, spark)
    feed = tmp_path / "feed"
    feed.mkdir()
    # Spark refuses a checkpoint that lists files outside the stream's directory.
    (source_log,) = lake.glob("_aisnav/watch/*/sources/0/0")
    source_log.write_text(source_log.read_text().replace("/srv/ais/feed", str(feed)))
    source_log.with_name(".0.crc").unlink()
    # Only the checkpoint's state can tell that the first minute has been stored already.
    repeated_count = write_sample(feed / "second.csv", "2020-12-02 23:29", "2020-12-02 23:30")
    new_count = write_sample(feed / "second.csv", "2020-12-02 23:29", "2020-12-03 00:30") - repeated_count
    assert repeated_count > 0
    files = spark.readStream.format("binaryFile").schema(
        "path string, modificationTime timestamp, length long, content binary"
    )
    # The migration is killed before its snapshot is complete, and then while it deletes the old state.
    (checkpoint,) = lake.glob("_aisnav/watch/*")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(LiveState, "write_feed", Mock(side_effect=KeyboardInterrupt))
        api.watch(files.load(str(feed)), STREAM_NAME)
    old_metadata = shutil.copytree(checkpoint / "state/0/_metadata", tmp_path / "metadata")
    LiveState(Lake(lake), spark, checkpoint.name).migrate_checkpoint()
    shutil.copytree(old_metadata, checkpoint / "state/0/_metadata")

    query = api.watch(files.load(str(feed)), STREAM_NAME)
    query.processAllAvailable()
    query.stop()
    assert query.lastProgress["batchId"] >= 1
    assert len(read_table(lake, "live_positions")) == LIVE_POSITION_COUNT + new_count

    stored_legs = set(read_table(lake, "legs")["leg_id"].to_pylist())
    stored_port_ids = set(read_table(lake, "ports")["port_id"].to_pylist())
    status = api.update()
    assert status["stale"] == []
    assert status["tables"]["positions"] == STORED_POSITION_COUNT + LIVE_POSITION_COUNT + new_count
    assert status["tables"]["sail_topics"] == status["tables"]["sails"] > 255
    assert len(stored_legs & set(read_table(lake, "legs")["leg_id"].to_pylist())) > 0.9 * len(stored_legs)
    assert len(stored_port_ids & set(read_table(lake, "ports")["port_id"].to_pylist())) > 0.9 * len(stored_port_ids)
