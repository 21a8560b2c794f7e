"""Damage is named, and what is upstream rebuilds the table."""

import json
import os
import shutil
from datetime import UTC, date, datetime

import pyarrow as pa
import pytest

from aisnav_spark.lake.damage import DamagedTableError
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.schemas import TABLES
from aisnav_spark.pipeline.recovery import start_recovery, take_recovery
from harness.lakes import read_table, sort_rows

DAYS = [date(2024, 3, 1), date(2024, 3, 2)]


def find_data_file(table_directory):
    return min(table_directory.glob("**/*-*.parquet"))


def delete_file(table_directory):
    find_data_file(table_directory).unlink()


def truncate_file(table_directory):
    os.truncate(find_data_file(table_directory), 100)


def corrupt_file(table_directory):
    file = find_data_file(table_directory)
    content = file.read_bytes()
    file.write_bytes(content[:4] + b"\xff" * 60 + content[64:])


def corrupt_file_unnoticed(table_directory):
    """Keep the size and the modification time, as a failing disk does."""
    file = find_data_file(table_directory)
    status = file.stat()
    corrupt_file(table_directory)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


def corrupt_log(table_directory):
    os.truncate(max(table_directory.glob("_delta_log/*.json")), 50)


def drop_last_log_line(table_directory):
    commit = max(table_directory.glob("_delta_log/*.json"))
    commit.write_text("\n".join(commit.read_text().splitlines()[:-1]))


def delete_log(table_directory):
    shutil.rmtree(table_directory / "_delta_log")


FAULTS = [delete_file, truncate_file, corrupt_file, corrupt_log, drop_last_log_line, delete_log, shutil.rmtree]


@pytest.fixture
def lake(tmp_path):
    """Two days of positions, each from its own input file."""
    lake = Lake(tmp_path / "lake")
    times = [datetime(day.year, day.month, day.day, 12, tzinfo=UTC) for day in DAYS]
    counts = {field.name: 1 for field in TABLES["files"] if field.name.startswith("rows_")}
    files = [
        counts
        | {"file": f"{day}.csv", "start_time": time, "end_time": time, "kept_by_day": [(day, 1)]}
        | {"file_id": day.day, "reject_reasons": [], "read_with": "{}", "stamp": "", "size_bytes": 1}
        for day, time in zip(DAYS, times, strict=True)
    ]
    positions = [{"vessel_id": "a", "time": time, "day": time.date()} for time in times]
    with lake.open_transaction("run"):
        for name, rows in {"files": files, "positions": positions, "vessels": [{"vessel_id": "a"}]}.items():
            lake.write_table(name, pa.Table.from_pylist(rows, TABLES[name]))
    # A fault may be applied within the clock tick of the commit.
    os.utime(tmp_path / "lake/_aisnav/has-runs", (find_data_file(tmp_path / "lake/runs").stat().st_mtime - 0.01,) * 2)
    return tmp_path / "lake"


@pytest.mark.parametrize("name", ["positions", "files", "vessels"])
@pytest.mark.parametrize("apply_fault", FAULTS)
def test_status_and_report_name_the_damaged_table(lake, aisnav, apply_fault, name):
    assert json.loads(aisnav("status", "--json", "--lake", lake).out)["damaged"] == {}
    apply_fault(lake / name)
    assert list(json.loads(aisnav("status", "--json", "--lake", lake).out)["damaged"]) == [name]
    assert f"The table {name} is damaged" in aisnav("status", "--lake", lake).out
    report = aisnav("report", "--lake", lake)
    assert report.status == 2 and f"table {name} is damaged" in report.err and "`aisnav run`" in report.err


def test_damage_that_only_a_read_meets_is_remembered(lake):
    corrupt_file_unnoticed(lake / "vessels")
    (lake / "_aisnav/has-runs").touch()
    assert Lake(lake).list_damaged_tables() == {}
    with pytest.raises(DamagedTableError, match="table vessels is damaged"):
        Lake(lake).collect_table("vessels")
    assert list(Lake(lake).list_damaged_tables()) == ["vessels"]


@pytest.mark.parametrize(
    ("apply_fault", "expected_days", "expected_reread_days"),
    [
        (delete_file, DAYS[1:], DAYS[:1]),
        (corrupt_file, DAYS[1:], DAYS[:1]),
        (delete_log, DAYS, DAYS),
        (drop_last_log_line, DAYS, DAYS),
        (shutil.rmtree, [], DAYS),
    ],
)
def test_recovery_keeps_readable_positions_and_plans_to_reread_the_others(
    lake, apply_fault, expected_days, expected_reread_days
):
    apply_fault(lake / "positions")
    start_recovery(Lake(lake), print)
    recovered = Lake(lake)
    assert sorted(recovered.collect_table("positions")["day"].to_pylist()) == expected_days
    assert list(recovered.list_damaged_tables()) == ["positions"]
    assert take_recovery(recovered).reread_files == [f"{day}.csv" for day in expected_reread_days]


@pytest.mark.parametrize("name", ["files", "runs"])
def test_a_table_with_nothing_upstream_is_refused_and_nothing_is_deleted(lake, aisnav, name):
    truncate_file(lake / name)
    expected_files = set(lake.glob("**/*.parquet"))
    result = aisnav("run", "--lake", lake)
    assert result.status == 2 and f"cannot rebuild {name}" in result.err
    assert expected_files <= set(lake.glob("**/*.parquet"))


def test_update_rebuilds_damaged_tables_from_the_input_files(spark, aisnav, sea, tmp_path):
    lake = shutil.copytree(sea.fitted_lake, tmp_path / "lake")
    delete_file(lake / "positions")
    corrupt_log(lake / "vessels")
    truncate_file(lake / "legs")
    shutil.rmtree(lake / "anomalies")
    result = aisnav("update", "--lake", lake)
    assert result.status == 0, result.err
    assert Lake(lake).list_damaged_tables() == {}
    for name in ("positions", "vessels", "sails", "legs", "anomalies"):
        assert sort_rows(read_table(lake, name)) == sort_rows(read_table(sea.fitted_lake, name)), name
