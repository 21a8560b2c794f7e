from datetime import date, time

import pyarrow as pa
import pytest

from aisnav_spark.config import Input
from aisnav_spark.ingest.inference.time_columns import parse_time_columns
from tests.ingest.reader import InvalidFileError, load_content
from tests.ingest.samples import make_utc_time

EXPECTED_TIME = make_utc_time(2024, 3, 19, 10, 0, 7)


def load_times(header, *rows, settings=None):
    lines = [f"219000001;11.25;56.5;{row}" for row in rows]
    return load_content("\n".join([f"mmsi;lon;lat;{header}", *lines]), settings)["time"]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time", "45370.4167476852"),
        ("time", "45370,41675"),
        ("time", "2024年3月19日 10时00分07秒"),
        ("time", "2024. 3. 19. 오전 10:00:07"),
        ("timestamp;timestampExternal", "7;1710842407000"),
        ("timestamp;time", ";2024-03-19T10:00:07Z"),
        ("timestamp;date", "7;2024-03-19 10:00:07"),
        ("datetime;epoch", "2024-03-19;1710842407"),
        ("datetime;epoch", "00:07.0;1710842407"),
        ("timestamp;received", "19/03/2024 10:00:07;2024-03-19 10:05:00"),
        ("timestamp;time", "2024-03-19;10:00:07"),
        ("date;time", "2024-03-19 00:00:00;10:00:07"),
        ("date;time", "20240319;100007"),
        ("date;time", "45370;0.4167476852"),
        ("Datum;Uhrzeit", "19.03.2024;10:00:07"),
    ],
)
def test_the_complete_time_is_found(header, row):
    assert load_times(header, row) == [EXPECTED_TIME]


def test_typed_date_and_time_columns_are_joined():
    times = parse_time_columns({"date": pa.array([date(2024, 3, 19)]), "time": pa.array([time(10, 0, 7)])}, Input())
    assert times.day_first_us.tolist() == [EXPECTED_TIME.timestamp() * 1e6]


def test_serials_are_local_times_and_may_be_midnight():
    times = load_times("time", "45370", "45370.5", settings={"input.timezone": "Europe/Oslo"})
    assert times == [make_utc_time(2024, 3, 18, 23), make_utc_time(2024, 3, 19, 11)]


@pytest.mark.parametrize("rows", [["36000", "36060", "36120"], ["100.5", "20000.5", "40000.5"]])
def test_elapsed_seconds_are_not_read_as_serials(rows):
    with pytest.raises(InvalidFileError, match=r"columns\.time"):
        load_times("time", *rows)
