"""Band depth and the classic functional boxplot, against R's fda package and the paper's worked example."""

import json

import numpy as np
import pytest
from skfda import FDataGrid
from skfda.exploratory.depth import ModifiedBandDepth

from aisnav_spark.routes.boxplot import compute_band_depth, compute_classic_bands

# As in the paper's Figure 2: y4 lies between y2 and y3 for half of its length, and above all curves for the rest.
PAPER_CURVES = np.array([[1.0, 1, 1, 1], [2, 2, 2, 2], [4, 4, 4, 4], [3, 3, 5, 5]])


def test_depths_outliers_and_medians_match_r(shared):
    cases = json.loads((shared / "reference/fbplot.json").read_text())["cases"]
    assert cases
    for case in cases:
        curves = np.array(case["curves"])
        depths = compute_band_depth(curves)
        lower_fence, upper_fence = compute_classic_bands(curves).fence_m
        is_outlier = ((curves < lower_fence) | (curves > upper_fence)).any(axis=1)
        assert depths == pytest.approx(case["depth"], abs=1e-9)
        assert np.flatnonzero(is_outlier).tolist() == case["outliers"]
        assert depths.argmax() in case["median"]


def test_modified_band_depth_matches_the_worked_example():
    paper_y4_depth = (3 + 0.5 + 0.5) / 6
    assert compute_band_depth(PAPER_CURVES) == pytest.approx([3 / 6, 5 / 6, 4 / 6, paper_y4_depth])


def test_depth_where_a_curve_is_outermost_matches_the_band_depth_of_the_worked_example():
    """There y4 lies only in the three bands that it delimits, of six."""
    assert compute_band_depth(PAPER_CURVES[:, 2:])[3] == pytest.approx(3 / 6)


def test_depth_against_reference_curves_equals_depth_among_them():
    (y4_depth,) = compute_band_depth(PAPER_CURVES[3:], reference_offsets_m=PAPER_CURVES)
    assert y4_depth == pytest.approx(4 / 6)


@pytest.mark.parametrize(("curve_count", "reference_count"), [(1, 21), (40, 21), (5, 300)])
def test_depth_equals_that_of_scikit_fda_to_the_last_bit(curve_count, reference_count):
    generator = np.random.default_rng(0)
    offsets_m = generator.integers(-9, 9, (curve_count, 50)).astype(float)  # integers, so that there are ties
    reference_m = generator.integers(-8, 8, (reference_count, 50)).astype(float)
    pointwise_depth = ModifiedBandDepth().fit(FDataGrid(reference_m)).multivariate_depth_
    expected_depths = pointwise_depth.transform(offsets_m[..., None]).mean(axis=1)
    assert compute_band_depth(offsets_m, reference_m).tolist() == expected_depths.tolist()
