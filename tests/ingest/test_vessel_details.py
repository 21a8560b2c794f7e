import pytest

from aisnav_spark.core.text import MAX_DETAIL_CHARS
from tests.ingest.reader import load_content
from tests.ingest.samples import make_utc_time


def read_history(header, rows):
    """Read one vessel's positions, an hour apart, with the further columns in `header` and `rows`."""
    lines = [f"219000001,2023-01-13T0{hour}:00:00,5.5,50.5,{row}" for hour, row in enumerate(rows)]
    history = load_content("\n".join([f"mmsi,time,lon,lat,{header}", *lines])).history
    return sorted(history, key=lambda row: row["start_time"])


def test_rows_without_details_have_their_own_time_span():
    history = read_history("name,shiptype", [",", "ANNA @@,70.0", ",", "ANNA @@,70.0"])
    assert [(row["name"], row["type_code"], row["start_time"], row["end_time"]) for row in history] == [
        (None, None, make_utc_time(2023, 1, 13, 0), make_utc_time(2023, 1, 13, 2)),
        ("ANNA", 70, make_utc_time(2023, 1, 13, 1), make_utc_time(2023, 1, 13, 3)),
    ]


def test_a_dimension_needs_both_antenna_offsets():
    (details,) = read_history("tobow,tostern,toport", ["70,30,5"])
    assert (details["length_m"], details["width_m"]) == (100, None)


def test_text_details_are_truncated():
    (details,) = read_history("name,callsign,destination,shiptype", [",".join(["Ø" * 5000] * 3 + ["7" * 5000])])
    assert {details["name"], details["call_sign"], details["destination"]} == {"Ø" * MAX_DETAIL_CHARS}
    assert details["type"] == "other"


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("AISTYPE,A,B,C,D", "70,80,20,8,9", (70, 100, 17)),
        ("shipType,shipLength,shipWidth", "70,100 m,17", (70, 100, 17)),
        ("Schiffstyp,Länge,Breite", "70,100,17", (70, 100, 17)),
        ("shiptype,a,b", "70,80,20", (70, None, None)),
        ("shiptype,length,width", "70,1e308,-5", (70, None, None)),
    ],
)
def test_type_and_dimensions_are_read_under_each_name(header, row, expected):
    (details,) = read_history(header, [row])
    assert (details["type_code"], details["length_m"], details["width_m"]) == expected
