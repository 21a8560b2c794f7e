import pytest

from aisnav_spark.ingest.limits import InvalidFileError
from tests.ingest.reader import load_content


def test_scaled_coordinates_require_evidence_or_units_per_degree():
    text = "mmsi,time,lon,lat\n367000001,1673622245,5500000,50500000"
    with pytest.raises(InvalidFileError, match=r"input\.units_per_degree"):
        load_content(text)
    assert load_content(text, {"input.units_per_degree": 1e6}).get_rows("lon", "lat") == [(5.5, 50.5)]


def test_row_index_is_not_accepted_as_vessel_id():
    rows = "".join(f"{i},ALPHA,2024-03-01 10:0{i},5,50\n" for i in range(8))
    with pytest.raises(InvalidFileError, match=r"columns\.vessel_id"):
        load_content("id,name,time,lon,lat\n" + rows)


def test_dates_without_time_of_day_require_a_time_column():
    hours = list(range(10, 18))
    text = "mmsi,date,hour,lon,lat\n" + "".join(f"219000001,2024-03-01,{hour}:00,5.{hour},50\n" for hour in hours)
    with pytest.raises(InvalidFileError, match=r"columns\.time"):
        load_content(text)
    assert [time.hour for time in load_content(text, {"columns.time": "hour"})["time"]] == hours


def test_longitudes_above_180_are_wrapped():
    rows = "".join(f"219000001,2024-03-01 10:0{i},{179.75 + i / 4},50\n" for i in range(8))
    expected = [179.75, 180, -179.75, -179.5, -179.25, -179, -178.75, -178.5]
    assert load_content("mmsi,time,lon,lat\n" + rows)["lon"] == expected


@pytest.mark.parametrize(
    ("speed_column", "units_per_knot"), [("sog", 10), ("SOG (knots)", 1.852)], ids=["fractions", "unit in header"]
)
def test_speed_unit_evident_in_the_file_overrides_the_setting(speed_column, units_per_knot):
    text = f"mmsi,time,lon,lat,{speed_column}\n219000001,2024-03-01 10:00,5,50,12.5\n"
    assert load_content(text, {"input.units_per_knot": units_per_knot})["sog_kn"] == [12.5]


@pytest.mark.parametrize(
    ("message_ids", "expected_position_count"),
    [
        pytest.param(range(5, 0, -1), 5, id="short row index"),
        pytest.param(range(900, 0, -3), 300, id="large numbers"),
        pytest.param([1, 2, 3, 4, 5, 18, 21, 24], 4, id="one of each type"),
        pytest.param([1, 3, 4, 1] * 20, 60, id="repeated types"),
    ],
)
def test_message_id_is_the_message_type_unless_it_is_a_row_index(message_ids, expected_position_count):
    rows = "".join(f"{message_id},367000001,{1673611200 + i},5.5,50.5\n" for i, message_id in enumerate(message_ids))
    assert len(load_content("message_id,mmsi,time,lon,lat\n" + rows).positions) == expected_position_count
