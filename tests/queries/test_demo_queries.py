"""The read-only commands, on the demo's lake."""

import json
import subprocess
import sys
from collections import Counter

import pytest

from aisnav_spark.lake.lake import Lake
from benchmarks.arrivals import NEW_YORK_SCORING_START
from harness.arrival_scores import score_routed_legs
from harness.lakes import read_table


def test_queries_do_not_import_pyspark(demo, tmp_path):
    sail_ids = read_table(demo, "sails")["sail_id"].to_pylist()
    export_file = tmp_path / "sails.csv"
    commands = [["status"], ["similar", sail_ids[0]], ["eta"], ["export", "sails", "--out", str(export_file)]]
    commands.append(["path", "--from", "-74.07,40.64", "--to", "-74.01,40.70"])
    script = f"""
import sys
from collections import Counter
from aisnav_spark.cli import execute_command

for command in {commands!r}:
    assert execute_command([*command, "--lake", {str(demo)!r}]) == 0, command
assert "pyspark" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    exported_ids = [line.partition(",")[0].strip('"') for line in export_file.read_text().splitlines()[1:]]
    assert sorted(exported_ids) == sorted(sail_ids)


def test_similar_sails_share_the_most_codes(demo, aisnav):
    counts_by_sail = {
        row["sail_id"]: Counter(dict(zip(row["codes"], row["code_counts"], strict=True)))
        for row in read_table(demo, "sail_topics").to_pylist()
    }
    query_id = min(counts_by_sail)
    query = counts_by_sail.pop(query_id)
    jaccard_indexes = [(query & counts).total() / (query | counts).total() for counts in counts_by_sail.values()]
    expected_similarities = sorted(jaccard_indexes, reverse=True)[:4]

    neighbours = json.loads(aisnav("similar", query_id, "--top", 4, "--json", "--lake", demo).out)
    assert [row["similarity"] for row in neighbours] == pytest.approx(expected_similarities, abs=1e-6)
    assert query_id not in [row["sail_id"] for row in neighbours]


def test_similar_rejects_an_unknown_sail_id(demo, aisnav):
    assert aisnav("similar", "nonsense", "--lake", demo).status == 2


def test_eta_ignores_positions_after_select_end(demo, aisnav):
    end_time = "2020-12-07T15:00Z"
    legs = read_table(demo, "legs").to_pandas().dropna(subset="route_id")
    legs_under_way = legs[legs.start_time.between("2020-12-07T14:30Z", end_time) & (legs.end_time > end_time)]
    assert len(legs_under_way) >= 5
    expected_pairs = set(zip(legs_under_way.vessel_id, legs_under_way.destination_id, strict=True))

    predictions = json.loads(aisnav("eta", "--json", "--lake", demo, "--set", "select.end=2020-12-07T15:00:00").out)
    assert expected_pairs <= {(row["vessel_id"], row["destination_id"]) for row in predictions}
    for row in predictions:
        assert "2020-12-07T14:50" < row["position_time"] <= row["eta_low"] <= row["eta"] <= row["eta_high"]
        assert row["position_time"] < row["forecast_time"] == "2020-12-07T15:00:00+00:00"
        assert -74.3 < row["lon"] < -73.7 and 40.4 < row["lat"] < 40.9 and row["speed_kn"] >= 0
        assert row["broadcast_destination"] is None
        if (row["vessel_id"], row["destination_id"]) in expected_pairs:
            assert row["eta_high"] < "2020-12-07T16:30"


def test_eta_predicts_destinations_and_halves_the_straight_line_error(demo):
    scores = score_routed_legs(Lake(demo), NEW_YORK_SCORING_START)
    assert scores.correct_destination_share > 0.9
    assert 0.7 < scores.in_interval_share < 0.9
    assert scores.median_error_s < 0.5 * scores.median_straight_line_error_s
