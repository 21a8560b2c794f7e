"""The live job, on real files and Structured Streaming."""

import gzip
import json
import shutil

from aisnav_spark import Aisnav
from aisnav_spark.config import resolve_settings
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.stages import SAILS_STAGE
from aisnav_spark.pipeline.watch import describe_stale_zones
from harness.lakes import read_sorted_rows, read_table
from tests.ingest.test_nmea import NMEA_LOG_LINES
from tests.pipeline.commands import update_stages


def read_lines_in_time_order(csv_paths):
    """Return the data lines of simulated files, whose second column is the time."""
    lines = (line for path in csv_paths for line in path.read_text().splitlines()[1:])
    return sorted(lines, key=lambda line: line.split(",")[1])


def test_a_replay_with_a_restart_gives_the_events_of_update(spark, sea, updated, tmp_path, aisnav):
    lake = shutil.copytree(sea.fitted_lake, tmp_path / "lake")
    feed_directory = tmp_path / "feed"
    feed_directory.mkdir()
    (feed_directory / "bad.csv").write_text("a,b\n1,2\n")
    (feed_directory / "cut.csv.gz").write_bytes(gzip.compress(sea.late_files[0].read_bytes())[:20_000])
    header = sea.late_files[0].read_text().partition("\n")[0]
    lines = read_lines_in_time_order(sea.late_files)
    midpoint = len(lines) // 2
    names = {row["vessel_id"]: row["name"] for row in read_sorted_rows(updated, "vessels")}

    def run_watch_on_new_file(file_name, file_lines):
        (feed_directory / file_name).write_text("\n".join([header, *file_lines]))
        result = aisnav("watch", feed_directory, "--once", "--json", "--lake", lake)
        assert result.status == 0, result.err
        assert "bad.csv: it has no column" in result.err
        assert "cut.csv.gz: it is damaged" in result.err
        alerts = list(map(json.loads, result.out.splitlines()))
        assert all(alert["name"] == names[alert["vessel_id"]] for alert in alerts)
        return {alert["anomaly_id"] for alert in alerts}

    alert_ids = run_watch_on_new_file("0.csv", lines[:midpoint])
    # As if the job was killed after it wrote the tables, and before it committed the checkpoint.
    shutil.rmtree(next(lake.glob("_aisnav/watch/*/commits")))
    alert_ids |= run_watch_on_new_file("1.csv", lines[midpoint - 20 :])

    live_events = read_table(lake, "live_anomalies").to_pylist()
    # The live job starts with no history, so its first events may differ.
    warm_up_end = min(row["time"] for row in read_sorted_rows(lake, "live_positions")).replace(hour=2)
    batch_ids = {row["anomaly_id"] for row in read_sorted_rows(updated, "anomalies") if row["start_time"] > warm_up_end}
    assert sorted(row["anomaly_id"] for row in live_events if row["start_time"] > warm_up_end) == sorted(batch_ids)
    assert alert_ids == {row["anomaly_id"] for row in live_events}
    assert Aisnav(lake).status()["live"]["reject_reasons"] == {"invalid_file": 2}
    total_position_count = len(read_table(updated, "positions"))
    assert len(read_table(lake, "live_positions")) == total_position_count - len(
        read_table(sea.fitted_lake, "positions")
    )

    assert aisnav("maintain", "--keep-days", 0, "--lake", lake).status == 0
    update_stages(lake, sea.late_files[0], [SAILS_STAGE])
    assert read_sorted_rows(lake, "sails") == read_sorted_rows(updated, "sails")
    assert len(read_table(lake, "positions")) == total_position_count
    assert read_sorted_rows(lake, "vessels") == read_sorted_rows(updated, "vessels")


def test_the_api_watches_a_stream_of_binary_lines(spark, sea, tmp_path):
    lake = Aisnav(shutil.copytree(sea.fitted_lake, tmp_path / "lake"), spark)
    feed_directory = tmp_path / "feed"
    feed_directory.mkdir()
    (feed_directory / "log").write_text("\n".join(["null", "a\x00b", *NMEA_LOG_LINES]))
    stream = spark.readStream.text(str(feed_directory)).selectExpr("CAST(NULLIF(value, 'null') AS BINARY) AS value")
    query = lake.watch(stream, "log")
    query.processAllAvailable()
    query.stop()
    assert len(lake.geo("live_positions")) == 700
    assert (
        lake.geo("live_rejects").set_index("reason").loc[["empty_record", "unknown_format"], "file"].tolist()
        == ["log"] * 2
    )


def test_a_zones_file_that_the_lake_has_not_applied_gets_a_note(tmp_path):
    lake = Lake(tmp_path / "lake")
    zones_file = str(tmp_path / "zones.geojson")
    assert describe_stale_zones(lake, resolve_settings({})) is None
    assert f"may differ from {zones_file}" in describe_stale_zones(lake, resolve_settings({"zones.file": zones_file}))
