import numpy as np
import pyarrow as pa
import pytest

from aisnav_spark.ingest.inference.cells import parse_numbers

ROW_COUNT = 5000  # several of the slices that `try_cast` casts separately


@pytest.mark.parametrize("row", [0, 2047, 2048, ROW_COUNT - 1])
@pytest.mark.parametrize(
    ("cell", "expected_number"), [("LAT", np.nan), (None, np.nan), ("inf", np.nan), (" \u22121,5°", -1.5)]
)
def test_an_irregular_cell_does_not_affect_the_other_rows(row, cell, expected_number):
    cells = [f"{index}.25" for index in range(ROW_COUNT)]
    cells[row] = cell
    expected = np.arange(ROW_COUNT) + 0.25
    expected[row] = expected_number
    np.testing.assert_array_equal(parse_numbers(pa.array(cells)), expected)


def test_numbers_are_parsed_as_a_spreadsheet_displays_them():
    expected = {"33,900,000": 33.9e6, "1 350,5": 1350.5, "56,625": 56.625, "(2.5)": -2.5, "2.5-": -2.5, "11.2 kn": 11.2}
    expected["\uff15\uff0e\uff15"] = 5.5  # full width
    assert parse_numbers(pa.array(list(expected))).tolist() == list(expected.values())
    assert np.isnan(parse_numbers(pa.array(["(2.5", "2.5)", "11.2 km/h", "1.2.3"]))).all()
