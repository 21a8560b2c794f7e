"""The whole pipeline on the bundled New York week."""

import json
import shutil

import numpy as np
import pytest

from aisnav_spark.core.arrow import get_matrix
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.schemas import TABLES
from benchmarks.harbours import NEW_YORK_PIERS, find_busiest_route, find_nearest_port
from harness import pattern_scores
from harness.lakes import read_table


@pytest.mark.parametrize(
    ("origin", "destination", "min_legs"),
    [("St George", "Whitehall", 100), ("Paulus Hook", "Brookfield", 250), ("Hoboken", "Brookfield", 160)],
)
def test_ferry_crossings_are_routes_in_both_directions(demo, origin, destination, min_legs):
    lake = Lake(demo)
    for pier in (origin, destination):
        assert find_nearest_port(lake, NEW_YORK_PIERS[pier]).distance_m < 300
    for route in (find_busiest_route(lake, origin, destination), find_busiest_route(lake, destination, origin)):
        assert route["n_legs"] >= min_legs
        assert route["n_outliers"] <= 0.1 * route["n_legs"]


def test_every_table_opens_with_deltalake_and_has_its_schema(demo):
    for name, schema in TABLES.items():
        assert sorted(read_table(demo, name).column_names) == sorted(schema.names)
    assert len(read_table(demo, "positions")) == 172_679
    assert np.allclose(get_matrix(read_table(demo, "sail_topics"), "topics").sum(axis=1), 1)
    assert 0 < len(read_table(demo, "anomalies")) < 0.05 * len(read_table(demo, "sails"))


def test_described_trips_are_made_and_similar_sails_come_near(demo):
    tables = {name: read_table(demo, name) for name in ("sails", "fragments", "topics", "sail_topics")}
    paths = pattern_scores.read_paths(tables)
    passing_shares = pattern_scores.compute_passing_shares(tables, paths)
    assert len(passing_shares) > 30
    assert np.mean(passing_shares >= pattern_scores.MIN_PASSING_SHARE) >= 0.9
    match_distances_m = pattern_scores.compute_match_distances_m(tables, paths)
    assert np.mean(match_distances_m <= pattern_scores.MAX_MATCH_DISTANCE_M) > 0.99


def test_second_run_commits_nothing(spark, demo, aisnav):
    assert aisnav("demo", "--lake", demo).status == 0
    assert aisnav("update", "--lake", demo).status == 0
    assert len(read_table(demo, "runs")) == 1


def test_changed_setting_makes_only_the_dependent_stages_stale(demo, aisnav):
    status = json.loads(aisnav("status", "--lake", demo, "--json", "--set", "patterns.topics=5").out)
    assert status["stale"] == ["patterns", "anomalies"]


def test_paper_preset_explains_an_empty_result_and_still_finds_routes(spark, demo, tmp_path, aisnav):
    lake_path = shutil.copytree(demo, tmp_path / "lake")
    result = aisnav("run", "--preset", "paper", "--lake", lake_path)
    assert result.status == 0, result.err
    assert "172,679 distinct, then 0 with a heading" in result.out
    for name in ("sails", "patterns", "dropped"):
        assert len(read_table(lake_path, name)) == 0, name

    crossing = find_busiest_route(Lake(lake_path), "St George", "Whitehall")
    assert crossing["axis_deg"] == 0
    assert crossing["n_legs"] >= 100
    assert crossing["origin_id"] in read_table(lake_path, "ports")["port_id"].to_pylist()
    assert crossing["origin_id"] == find_nearest_port(Lake(demo), NEW_YORK_PIERS["St George"]).port_id
