import numpy as np
import pyarrow as pa
import pytest

from aisnav_spark.config import Input
from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.ingest.inference.times import NO_TIME, parse_times
from aisnav_spark.ingest.limits import InvalidFileError
from tests.ingest.reader import load_content
from tests.ingest.samples import make_utc_time


def read_times(*times, **input_options):
    """Read a CSV file with one position at each of `times`."""
    rows = "".join(f'367000001,"{time}",5.5,{50 + i}.5\n' for i, time in enumerate(times))
    return load_content("mmsi,time,lon,lat\n" + rows, {f"input.{key}": value for key, value in input_options.items()})


@pytest.mark.parametrize(
    "time_text",
    [
        "2023-01-13 15:04:05",
        "2023-01-13T16:04:05+01:00",
        "2023-01-13T15:04:05.000Z",
        "2023/01/13 15:04:05",
        "13.01.2023 15:04:05",
        "1/13/2023 3:04:05 PM",
        "13-Jan-2023 15:04:05",
        "Fri, 13 Jan 2023 15:04:05 GMT",
        "20230113150405",
        "1673622245",
        "1673622245000",
        "1673622245000000",
    ],
)
def test_each_time_format_is_parsed(time_text):
    assert read_times(time_text)["time"] == [make_utc_time(2023, 1, 13, 15, 4, 5)]


def test_time_format_may_be_a_strptime_pattern():
    assert read_times("10h00 2023.02.01", time_format="%Hh%M %Y.%m.%d")["time"] == [make_utc_time(2023, 2, 1, 10)]


@pytest.mark.parametrize("split_lines", [(), (5,)], ids=["one split", "two splits"])
def test_date_order_is_inferred_from_the_whole_file(split_lines):
    days = range(1, 15)
    text = "mmsi,time,lon,lat\n" + "".join(f"367000001,02/{day:02}/2023 10:00,5.5,50.5\n" for day in days)
    assert load_content(text, split_starts=split_lines)["time"] == [make_utc_time(2023, 2, day, 10) for day in days]


def test_ambiguous_date_order_requires_time_format():
    with pytest.raises(InvalidFileError, match=r"input\.time_format"):
        read_times("01/02/2023 10:00")
    assert read_times("01/02/2023 10:00", time_format="month_first")["time"] == [make_utc_time(2023, 1, 2, 10)]


def test_local_time_repeated_by_daylight_saving_is_rejected():
    times = ("2023-10-29 01:30:00", "2023-10-29 02:30:00", "2023-10-29 03:30:00")
    assert read_times(*times)["time"] == [make_utc_time(2023, 10, 29, hour, 30) for hour in (1, 2, 3)]
    oslo_result = read_times(*times, timezone="Europe/Oslo")
    assert oslo_result["time"] == [make_utc_time(2023, 10, 28, 23, 30), make_utc_time(2023, 10, 29, 2, 30)]
    assert oslo_result.row_status_counts["unclear_local_time"] == 1


@pytest.mark.parametrize("zone", ["", "Z"])
def test_invalid_times_among_thousands_of_iso_times_affect_only_their_rows(zone):
    texts = [f"2023-01-13T{minute // 60:02}:{minute % 60:02}:00{zone}" for minute in range(1440)]
    texts += [text.replace("-13T", "-14T") for text in texts]
    expected_us = make_utc_time(2023, 1, 13).timestamp() * SECOND_US + 60 * SECOND_US * np.arange(len(texts))
    expected_us = expected_us.astype(np.int64)
    texts[1], texts[-1] = f"2023-01-13T15{zone}", "BaseDateTime"
    expected_us[[1, -1]] = NO_TIME
    np.testing.assert_array_equal(parse_times(pa.array(texts), Input()).day_first_us, expected_us)


@pytest.mark.parametrize(
    "template",
    [
        "mmsi,time,lon,lat\n219000001,{},5.5,50.5",
        "{} !AIVDM,1,1,,B,15M67FC000G?ufbE`FepT@3n00Sa,0*5C",
        "!AIVDM,1,1,,B,15M67FC000G?ufbE`FepT@3n00Sa,0*5C {}",
    ],
)
def test_an_offset_of_one_digit_applies(template):
    assert load_content(template.format("2020-12-01 04:14:42 GMT-5"))["time"][0].hour == 9


def test_an_epoch_that_a_spreadsheet_has_rounded_is_refused():
    with pytest.raises(InvalidFileError, match="no_time"):
        load_content("mmsi,time,lon,lat\n219000001,1.60681E+12,5.5,50.5")
