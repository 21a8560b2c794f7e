"""`aisnav path` and `Aisnav.find_path`."""

import json
import shutil

import pyarrow as pa
import pytest

from aisnav_spark import Aisnav
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.schemas import PORTS
from aisnav_spark.queries.path import write_path
from harness.lakes import read_table

ST_GEORGE = (-74.0716, 40.6445)
WHITEHALL = (-74.0133, 40.7004)
FERRY_OPTIONS = ("--from", "-74.0716,40.6445", "--to", "-74.0133,40.7004")


def test_command_and_api_give_the_ferry_crossing(demo, aisnav, tmp_path):
    output_file = tmp_path / "path.geojson"
    result = aisnav("path", "--lake", demo, *FERRY_OPTIONS, "--type", "60", "--json", "--out", output_file)
    path = json.loads(result.out)
    assert path == Aisnav(demo).find_path(ST_GEORGE, WHITEHALL, type="passenger")
    assert 8000 < path["length_m"] < 8800
    assert path["duration_low_s"] < 22 * 60 < path["duration_high_s"]
    assert path["share_on_lanes"] > 0.5
    (feature,) = json.loads(output_file.read_text())["features"]
    assert feature["geometry"]["coordinates"] == path["coordinates"]


def test_names_missing_paths_and_bad_options(demo, aisnav):
    port = read_table(demo, "ports").sort_by("port_id").to_pylist()[0]
    assert Aisnav(demo).find_path(port["port_id"], WHITEHALL) == Aisnav(demo).find_path(
        (port["lon"], port["lat"]), WHITEHALL
    )
    assert "nautical miles" in aisnav("path", "--lake", demo, "--from", port["name"], "--to", "-73.5,40").out
    assert aisnav("path", "--lake", demo, "--from", "-100,40", "--to", "-73.5,40", "--json").out == "null\n"
    for options in (["--to", "Atlantis"], ["--type", "raft"], ["--out", "path.doc"]):
        result = aisnav("path", "--lake", demo, *FERRY_OPTIONS, *options)
        assert result.status == 2
        assert options[1] in result.err


@pytest.mark.parametrize(
    ("path", "expected_types"), [({"coordinates": [[179, 0], [-179, 0]]}, ["MultiLineString"]), (None, [])]
)
def test_file_is_split_at_the_antimeridian_or_empty(tmp_path, path, expected_types):
    write_path(path, str(tmp_path / "path.geojson"))
    features = json.loads((tmp_path / "path.geojson").read_text())["features"]
    assert [feature["geometry"]["type"] for feature in features] == expected_types


def write_lake(directory, gate_lon):
    lake = Lake(directory)
    with lake.open_transaction("run"):
        gate = {"port_id": "a", "name": "Gate", "kind": "gate", "lon": gate_lon, "lat": 0}
        lake.write_table("ports", pa.Table.from_pylist([gate], PORTS))
        lake.clear_tables("lanes", "path_edges")


def test_api_reloads_after_a_new_run_or_a_new_lake(tmp_path):
    directory = tmp_path / "lake"
    api = Aisnav(directory)
    for gate_lon, is_new_lake in ((-30, False), (-31, True), (-32, False)):
        if is_new_lake:
            shutil.rmtree(directory)
        write_lake(directory, gate_lon)
        assert api.find_path("Gate", (-29, 0))["coordinates"][0] == [gate_lon, 0]
