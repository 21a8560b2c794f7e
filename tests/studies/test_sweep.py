import json

from harness.lakes import read_table


def test_sweep_writes_its_files_and_records_no_run(spark, sea, tmp_path, aisnav):
    result = aisnav("sweep", "--lake", sea.fitted_lake, "--out", tmp_path, "--json")
    assert result.status == 0, result.err
    output = json.loads(result.out)
    assert [row["B"] for row in output["codebooks"]] == [8, 12, 16, 20, 24] * 2
    assert output["codebooks"][0]["error_m"] > output["codebooks"][2]["error_m"]
    assert output["recommended_topics"] in [row["K"] for row in output["topics"]]
    assert {"index.html", "topics.csv", "split.png", "heatmap.png"} <= {file.name for file in tmp_path.iterdir()}
    assert len(read_table(sea.fitted_lake, "runs")) == 1
