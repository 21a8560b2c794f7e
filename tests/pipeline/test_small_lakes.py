"""Inputs that give few results or none, and settings that narrow the selection."""

from aisnav_spark import Aisnav
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.schemas import TABLES
from aisnav_spark.lake.stages import LANES_STAGE
from harness.lakes import read_sorted_rows, read_table
from tests.pipeline.commands import update_stages

NOON_S = 1709294400  # 2024-03-01T12:00:00Z


def make_crossing(spark):
    """A report a minute from 5°E to 5.1°E, with a stop at each end."""
    steps = [0, 0, *range(21), 20, 20]
    reports = [("219000002", NOON_S + 60 * minute, 5 + 0.005 * step, 50.0) for minute, step in enumerate(steps)]
    return spark.createDataFrame(reports, "id string, t long, x double, y double")


def test_one_point_gives_explained_empty_tables_and_one_sail_then_fits(spark, tmp_path, aisnav):
    lake_path = tmp_path / "lake"
    input_file = tmp_path / "a.csv"
    input_file.write_text("mmsi,time,lon,lat\n219000001,2024-03-01 12:00,5,50\n")
    result = aisnav("run", input_file, "--lake", lake_path, "--set", "patterns.engine=sparse")
    assert result.status == 0, result.err
    assert "No sails" in result.out
    assert "No ports" in result.out
    for name, schema in TABLES.items():
        assert sorted(read_table(lake_path, name).column_names) == sorted(schema.names), name
    assert aisnav("eta", "--json", "--lake", lake_path).out == "[]\n"
    assert aisnav("export", "all", "--out", tmp_path / "a.gpkg", "--lake", lake_path).status == 0
    assert aisnav("report", "--out", tmp_path / "a.png", "--lake", lake_path).status == 0

    ports_file = tmp_path / "ports.csv"
    ports_file.write_text("Name;Lon;Lat\nWest;5;50\nEast;5,1;50\n")
    settings = {"ports.file": str(ports_file), "select": {"start": "2024-03-01"}}
    status = Aisnav(lake_path, spark, settings).update(make_crossing(spark))
    expected_row_counts = {"sails": 1, "sail_topics": 1, "legs": 1, "routes": 0, "anomalies": 0}
    assert {name: status["tables"][name] for name in expected_row_counts} == expected_row_counts
    assert Aisnav(lake_path).geo("legs")[["origin", "destination"]].to_numpy().tolist() == [["West", "East"]]

    # The lanes stage has looked for lanes again in the grown lake, and one more position does not repeat that.
    fitted_lake = Lake(lake_path)
    assert (fitted_lake.count_rows("lanes"), fitted_lake.count_rows("path_edges") > 0) == (0, True)
    input_file.write_text(input_file.read_text() + "219000001,2024-03-01 12:01,5,50\n")
    update_stages(lake_path, input_file, [LANES_STAGE])
    state = LANES_STAGE.read_state(Lake(lake_path))
    assert (state.fit_hash, state.pending_days) == (LANES_STAGE.read_state(fitted_lake).fit_hash, [])

    assert aisnav("sails", "--lake", lake_path, "--set", "select.end=2024-03-01T12:10:30").status == 0
    assert read_sorted_rows(lake_path, "sails")[0]["end_time"].minute == 10
