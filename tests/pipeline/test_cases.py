"""Layouts and faults that users of other tools have reported, through the real command."""

import json
from datetime import datetime

import pytest

from harness.lakes import read_table

pytestmark = pytest.mark.usefixtures("spark")


def assert_case_results(lake, directory, cases):
    tables = {name: read_table(lake, name).to_pylist() for name in ("files", "positions", "vessel_history", "vessels")}
    records = {row["file"]: row for row in tables["files"]}
    for name, case in cases.items():
        record = records[str(directory / name)]
        positions = [row for row in tables["positions"] if row["file_id"] == record["file_id"]]
        assert record["rows_rejected"] == case.get("reject_count", record["rows_rejected"]), name
        if expected_positions := case.get("positions"):
            positions_by_key = {(row["vessel_id"], row["time"]): row for row in positions}
            assert len(positions) == len(expected_positions), name
            for expected in expected_positions:
                position = positions_by_key[expected["vessel_id"], datetime.fromisoformat(expected["time"])]
                numbers = {column: value for column, value in expected.items() if column not in ("vessel_id", "time")}
                assert {column: position[column] for column in numbers} == pytest.approx(numbers, abs=1e-5), name
        for vessel_id, expected in case.get("vessels", {}).items():
            history = [row for row in tables["vessel_history"] if row["vessel_id"] == vessel_id]
            (vessel,) = (row for row in tables["vessels"] if row["vessel_id"] == vessel_id)
            details = {"draught_m": max(row["draught_m"] or 0 for row in history)} | vessel
            assert {column: details[column] for column in expected} == expected, name
        if "fragment_states" in case:
            assert_sail_results(lake, {row["vessel_id"] for row in positions}, case)


def assert_sail_results(lake, vessel_ids, case):
    fragments, sails = (
        [row for row in read_table(lake, name).sort_by("start_time").to_pylist() if row["vessel_id"] in vessel_ids]
        for name in ("fragments", "sails")
    )
    assert [row["state"] for row in fragments] == case["fragment_states"]
    assert len(sails) == case["sail_count"]


def test_every_case_gives_its_expected_result(shared, tmp_path, aisnav):
    directory = (shared / "data" / "cases").resolve()
    cases = json.loads((directory / "expected.json").read_text())
    lake = tmp_path / "lake"
    for name, case in cases.items():
        if settings := case.get("settings"):
            options = [argument for key, value in settings.items() for argument in ("--set", f"{key}={value}")]
            result = aisnav("ingest", directory / name, "--lake", lake, *options)
            assert result.status == 0, result.err
    # These follow, so that no remembered setting may apply to them.
    result = aisnav("ingest", *(directory / name for name in cases), "--lake", lake)
    assert result.status == 0, result.err
    assert aisnav("sails", "--lake", lake).status == 0
    assert_case_results(lake, directory, cases)
