"""Incremental loads give the same lake, in whatever order and batches the days arrive."""

import json
import shutil
from datetime import UTC, datetime

import pyarrow.csv
from chispa import assert_df_equality
from deltalake import DeltaTable, write_deltalake

from aisnav_spark import Aisnav, transforms
from aisnav_spark.lake.lake import Lake
from aisnav_spark.ports.port import parse_ports_table
from aisnav_spark.simulate.scoring import Truth
from aisnav_spark.traffic.port_calls import find_port_calls
from harness.kills import kill_and_recover
from harness.lakes import assert_tables_equal, read_sorted_rows, read_table
from harness.scores import score_anomalies


def test_days_out_of_order_and_a_killed_job_give_the_tables_of_one_update(spark, sea, updated, tmp_path, aisnav):
    skipped_day, *later_days = sea.late_files
    lake_with_gap = shutil.copytree(sea.fitted_lake, tmp_path / "with-gap")
    result = aisnav("update", *later_days, "--lake", lake_with_gap)
    assert result.status == 0, result.err

    lake_path = tmp_path / "lake"
    uncommitted_tables = kill_and_recover(
        ["update", skipped_day],
        initial_lake=lake_with_gap,
        expected_lake=updated,
        lake_path=lake_path,
        commit_count=2,
        delay_s=0.3,
    )
    assert "positions" in uncommitted_tables
    assert "sails" not in uncommitted_tables
    assert read_sorted_rows(lake_path, "codebook") == read_sorted_rows(sea.fitted_lake, "codebook")
    status = json.loads(aisnav("status", "--json", "--lake", lake_path).out)
    assert status["stale"] == []
    assert status["refit"] is False
    assert set(status["drift"]) == {"patterns", "routes", "lanes"}


def test_repaired_tables_equal_a_full_build_by_the_transforms(spark, sea, updated):
    reports = spark.read.csv(
        [str(file) for file in reversed(sea.early_files + sea.late_files)], header=True
    ).repartition(3)
    fragments = reports.transform(transforms.to_positions).transform(transforms.to_fragments).cache()
    rebuilt_tables = {
        "sails": fragments.transform(transforms.to_sails),
        "legs": fragments.transform(transforms.to_legs, updated),
        "lane_passages": fragments.transform(transforms.to_lane_passages, updated),
    }
    for name, rebuilt in rebuilt_tables.items():
        assert_df_equality(rebuilt, Aisnav(updated, spark).table(name), ignore_row_order=True, ignore_nullable=True)
    sail_topics = fragments.transform(transforms.to_sail_topics, updated).toArrow().to_pylist()
    assert sorted(sail_topics, key=repr) == read_sorted_rows(updated, "sail_topics")


def test_repaired_calls_equal_those_of_the_whole_history(updated):
    inputs = (read_table(updated, name) for name in ("visits", "legs", "vessel_history"))
    expected = find_port_calls(*inputs, parse_ports_table(read_table(updated, "ports")))
    assert read_sorted_rows(updated, "port_calls") == sorted(expected.to_pylist(), key=repr)
    totals = Aisnav(updated).get_statistics("harbours", by="day")[["calls", "already_in_harbour"]].sum()
    assert totals["calls"] == expected["is_arrival_truncated"].to_pylist().count(False) > 0
    assert totals.sum() == len(expected)


def test_planted_anomalies_are_detected(sea, updated):
    scores = score_anomalies(
        anomalies=read_table(updated, "anomalies").to_pandas(),
        sails=read_table(updated, "sails").to_pandas(),
        truth=Truth.from_directory(sea.directory),
        evaluation_start=datetime(2025, 6, 5, tzinfo=UTC),
    )
    assert scores.normal_sails.flagged <= 0.02 * scores.normal_sails.total
    assert len(scores.planted_by_kind) == 5
    for kind, count in scores.planted_by_kind.items():
        assert count.flagged >= 0.9 * count.total, kind


def make_three_reports(first_second, lon):
    lines = [f"219000001,{1673611200 + second},{lon},50.5\n" for second in range(first_second, first_second + 3)]
    return pyarrow.csv.read_csv(pyarrow.BufferReader("".join(["mmsi,time,lon,lat\n", *lines]).encode()))


def test_growing_delta_table_is_read_only_where_it_changed(spark, tmp_path, aisnav):
    source = tmp_path / "source"
    lake_path = tmp_path / "lake"

    def assert_ingest_gives(*options, rows_read, longitudes):
        assert aisnav("ingest", "feed", "--lake", lake_path, *options).status == 0
        assert read_table(lake_path, "files")["rows_read"][0].as_py() == rows_read
        assert sorted(read_table(lake_path, "positions")["lon"].to_pylist()) == longitudes

    for first_second in (0, 3):
        write_deltalake(source, make_three_reports(first_second, 5.5), mode="append")
    spark.sql(f"CREATE TABLE feed USING delta LOCATION '{source}'")
    assert_ingest_gives(rows_read=6, longitudes=[5.5] * 6)

    DeltaTable(source).optimize.compact()
    write_deltalake(source, make_three_reports(6, 6.5), mode="append")
    corrections = make_three_reports(8, 7.5)
    DeltaTable(source).merge(corrections, "s.time = t.time", "s", "t").when_matched_update_all().execute()
    DeltaTable(source).vacuum(0, dry_run=False, enforce_retention_duration=False)
    all_longitudes = [5.5] * 6 + [6.5, 6.5, 7.5]
    assert_ingest_gives(rows_read=9, longitudes=all_longitudes)

    DeltaTable(source).delete("lon < 6")
    assert_ingest_gives("--set", "input.units_per_knot=1", rows_read=3, longitudes=all_longitudes)
    spark.sql("DROP TABLE feed")


def test_removing_the_files_of_an_update_restores_the_lake_without_a_refit(spark, sea, updated, tmp_path, aisnav):
    lake_path = shutil.copytree(updated, tmp_path / "lake")
    result = aisnav("remove", *sea.late_files, "--lake", lake_path)
    assert result.status == 0, result.err
    assert_tables_equal(lake_path, sea.fitted_lake)
    assert Lake(lake_path).versions["codebook"] == Lake(updated).versions["codebook"]
