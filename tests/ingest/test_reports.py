import pytest

from aisnav_spark.ingest.limits import MAX_LINE_BYTES
from tests.ingest.reader import load_content
from tests.ingest.samples import CSV_HEADER, CSV_ROWS, CSV_TEXT

REJECT_REASONS_BY_LINE = {
    "367000001,2023-01-13T01:00:00,91,181,1,1,1": "no_position",
    "367000001,2023-01-13T01:00:00,0,0,1,1,1": "no_position",
    "367000001,2023-01-13T01:00:00,95,10,1,1,1": "position_out_of_range",
    "0,2023-01-13T01:00:00,40,-74,1,1,1": "bad_mmsi",
    ",2023-01-13T01:00:00,40,-74,1,1,1": "no_vessel_id",
    "367000001,2023-02-30T01:00:00,40,-74,1,1,1": "no_time",
    '367000001,"2023-01-13': "wrong_field_count",
    "x" * (MAX_LINE_BYTES + 1): "line_too_long",
}


@pytest.mark.parametrize(("line", "reason"), REJECT_REASONS_BY_LINE.items(), ids=REJECT_REASONS_BY_LINE.values())
def test_invalid_line_is_rejected_and_its_neighbours_are_kept(line, reason):
    result = load_content("\n".join([CSV_HEADER, CSV_ROWS[0], line, CSV_ROWS[1]]))
    assert result["lat"] == [40.15, 40.25]
    assert [(row["line"], row["reason"], row["text"]) for row in result.rejects] == [(3, reason, line[:1000])]


def test_not_available_values_are_null_and_the_row_is_kept():
    result = load_content(f"{CSV_HEADER}\n367000001,2023-01-13T00:00:00,40,-74,102.3,360,511")
    assert result.get_rows("sog_kn", "cog_deg", "heading_deg") == [(None, None, None)]


def test_base_station_is_not_a_vessel():
    rows = [f"{mmsi},2023-01-13T01:00:00,40,-74,1,1,1" for mmsi in ("002442000", "2442000")]
    assert load_content("\n".join([CSV_TEXT, *rows])).row_status_counts == {"position": 3, "other": 2}


def test_short_mmsi_is_padded_with_zeros():
    assert load_content(CSV_TEXT.replace("367000001", "36700001"))["vessel_id"][0] == "036700001"


@pytest.mark.parametrize("mmsi", ["219 000 001", "219\u00a0000\u00a0001", "219.000.001", "219,000,001"])
def test_thousands_separators_are_removed_from_mmsi(mmsi):
    assert load_content(f"mmsi;time;lon;lat\n{mmsi};1673611200;5,5;50,5\n")["vessel_id"] == ["219000001"]


def test_bbox_may_cross_the_antimeridian():
    rows = "".join(f"367000001,167362224{i},{lon},1\n" for i, lon in enumerate((179.5, -179.5, 10)))
    result = load_content("mmsi,time,lon,lat\n" + rows, {"region.bbox": [170, -5, -170, 5]})
    assert result["lon"] == [179.5, -179.5]
    assert result.row_status_counts["outside"] == 1
