import json


def test_default_methods_outperform_the_baselines(updated, tmp_path, aisnav):
    result = aisnav("compare", "--lake", updated, "--out", tmp_path / "compare.html", "--json")
    assert result.status == 0, result.err
    sections = json.loads(result.out)

    lda_purity, *baseline_purities = (row["right_lane_and_direction"] for row in sections["patterns"])
    assert lda_purity >= 0.95
    assert lda_purity > max(baseline_purities)
    lake_f1, *baseline_f1s = (row["f1"] for row in sections["outliers"])
    assert lake_f1 > max(baseline_f1s)
    lake_error_m, *baseline_errors_m = (row["mean_m_from_truth"] for row in sections["centrelines"])
    assert lake_error_m <= min(baseline_errors_m) / 2
    assert (tmp_path / "compare.html").read_text().count("data:image/png") == 3
