"""Properties of a whole tabular file: line counts, duplicates, file-level errors and zip archives."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aisnav_spark.ingest.limits import MAX_COLUMNS, MAX_LINE_BYTES, InvalidFileError
from tests.ingest.reader import load_content, make_zip
from tests.ingest.samples import CSV_HEADER, CSV_ROWS, CSV_TEXT, PIRAEUS_CSV_TEXT

INVALID_LINES = st.text('01.,;"-T: é{', min_size=1).map("x{}".format)  # the "x" keeps a line from being blank


def make_zip_archive(**members):
    """Return the bytes of a zip archive. The keyword `a_csv` gives the text of the member "a.csv"."""
    return make_zip({name.replace("_", "."): text for name, text in members.items()})


def truncate_archive(data):
    return data[:90]


def clear_crc(data):
    """Set the CRC-32 in the first local file header to 0."""
    return data[:14] + bytes(4) + data[18:]


@given(st.lists(st.sampled_from(CSV_ROWS) | INVALID_LINES, max_size=12))
def test_every_line_has_one_status(extra_lines):
    result = load_content("\n".join([CSV_TEXT, *extra_lines]))
    assert result.row_status_counts.total() == len(CSV_ROWS) + len(extra_lines)
    assert result.positions == load_content(CSV_TEXT).positions


def test_duplicate_with_more_fields_is_kept_in_either_order():
    complete_row = CSV_ROWS[0]
    row_without_speed = complete_row.replace("10.5", "")
    assert load_content("\n".join([CSV_HEADER, complete_row, row_without_speed]))["sog_kn"] == [10.5]
    assert load_content("\n".join([CSV_HEADER, row_without_speed, complete_row]))["sog_kn"] == [10.5]


@pytest.mark.parametrize(
    ("data", "message_pattern"),
    [
        pytest.param("mmsi,time,a,b\n367000001,1673622245,1,2", r"columns\.lon", id="missing columns"),
        pytest.param(f"{CSV_HEADER}\n367000001,noon,40,-74,1,1,1", "no_time", id="no valid row"),
        pytest.param(CSV_HEADER + ",x" * MAX_COLUMNS + "\n1", "limit", id="too many columns"),
        pytest.param("x" * 2 * MAX_LINE_BYTES, "limit", id="line too long"),
    ],
)
def test_invalid_file_error_names_the_cause(data, message_pattern):
    with pytest.raises(InvalidFileError, match=message_pattern):
        load_content(data)


def test_layout_is_inferred_for_each_zip_member():
    result = load_content(
        make_zip_archive(a_csv=CSV_TEXT, README_txt="Notes", b_csv=PIRAEUS_CSV_TEXT), source_type="container"
    )
    assert result.row_status_counts == {"position": 4}


@pytest.mark.parametrize("corrupt_archive", [truncate_archive, clear_crc])
def test_corrupt_zip_is_invalid(corrupt_archive):
    with pytest.raises(InvalidFileError, match="damaged or truncated"):
        load_content(corrupt_archive(make_zip_archive(a_csv=CSV_TEXT)), source_type="container")
