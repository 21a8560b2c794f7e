"""Sentences in tables and JSON, and times beside them."""

import json

import pytest

from aisnav_spark.ingest.limits import InvalidFileError
from tests.ingest.reader import load_content
from tests.ingest.samples import (
    POSITION_SENTENCE,
    RECEIVE_EPOCH_S,
    STATIC_SENTENCES,
    append_checksum,
    make_log,
    make_utc_time,
)

EXPECTED_TIME = make_utc_time(2023, 1, 13, 15, 4, 5)
EXPECTED_ROWS = [("219000001", EXPECTED_TIME, 10.25, -55.5)]
COLUMN_NUMBERS = {"columns.vessel_id": 1, "columns.time": 2, "columns.lon": 3, "columns.lat": 4}
TIME_SPELLINGS = [
    "2023-01-13T15:04:05Z",
    "2023-01-13 17:04:05 +0200",
    "13/01/2023 15:04:05.000",
    "1/13/2023 3:04:05 PM",
    "13.01.2023 15:04:05",
    "Fri, 13 Jan 2023 15:04:05 GMT",
    "20230113150405",
    "1673622245000",
]
# "%s" stands for the sentence.
LOG_TEMPLATES = {
    "CSV": 'timestamp,type,id,message\n2023-01-13T15:04:05Z,AIS,"UDP, port:10110","%s"',
    "CSV with the time last": 'Text,Time\n"%s","13/01/2023 15:04:05"',
    "CSV with an unquoted sentence": "id,raw,time,station\n7,%s,2023-01-13 15:04:05,north",
    "CSV with a date column": 'date;time;nmea\n"13/01/2023";"15:04:05";"%s"',
    "CSV with a date column and commas": "date,time,rssi,nmea\n2023-01-13,15:04:05,-10,%s",
    "CSV with two times": 'inserted,timestamp,raw\n2023-02-20 01:00:00,2023-01-13 15:04:05,"%s"',
    "CSV with a long ID last": 'time,raw,id\n2023-01-13 15:04:05,"%s",1234567890',
    "CSV with static fields": 'mmsi,time,name,raw\n219000001,2023-01-13 15:04:05,$5 ANNA!,"%s"',
    "CSV with decoded fields": 'mmsi,time,lon,lat,raw\n219000001,2023-01-13 15:04:05,10.25,-55.5,"%s"',
    "MMSI last": "2023-01-13 15:04:05,%s,636000001",
    "logger prefix": "INFO [2023-01-13 15:04:05] receiver 1: %s",
    "signal level after the time": "2023-01-13 15:04:05 -70 %s",
    "screen output": "%s ( MSG: 1, REPEAT: 0, MMSI: 219000001, ppm: 1.2, timestamp: 20230113150405)",
    "key and value": "level=info time=1673622245 raw=%s",
    "JSON array": '{"rxtime": "20230113150405", "mmsi": 219000001, "nmea": ["%s"]}',
    "JSON with the time last": '{"raw": "%s\\r\\n", "eta": "2023-02-20T01:00:00Z", "toa": 1673622245.0}',
    "JSON document": '{"messages": [\n{\n"raw": "%s",\n"received": "2023-01-13T15:04:05Z"\n}\n]}',
    "JSON arrays as rows": '[["2023-01-13T15:04:05Z", "%s"]]',
    "server-sent event": 'data: {"time": "2023-01-13T15:04:05Z", "nmea": "%s"}',
    "JSON with decoded fields": '{"time": 1673622245, "mmsi": 219000001, "lon": 10.25, "lat": -55.5, "nmea": ["%s"]}',
}


def load_rows(text, settings=None):
    return load_content(text, settings).get_rows("vessel_id", "time", "lon", "lat")


@pytest.mark.parametrize("time_text", TIME_SPELLINGS)
@pytest.mark.parametrize("separator", [" ", ",", ";", "\t", "|", " - "])
def test_time_is_read_on_either_side_of_any_separator(time_text, separator):
    assert load_rows(f"{time_text}{separator}{POSITION_SENTENCE}") == EXPECTED_ROWS
    assert load_rows(f"{POSITION_SENTENCE}{separator}{time_text}") == EXPECTED_ROWS


@pytest.mark.parametrize("template", LOG_TEMPLATES.values(), ids=LOG_TEMPLATES)
@pytest.mark.parametrize("settings", [{}, COLUMN_NUMBERS], ids=["default", "column numbers"])
def test_each_framing_gives_one_report_and_no_reject(template, settings):
    result = load_content(template % POSITION_SENTENCE, settings)
    assert result.get_rows("vessel_id", "time", "lon", "lat") == EXPECTED_ROWS
    assert result.row_status_counts == {"position": 1}


def test_column_numbers_do_not_make_a_log_a_table():
    assert load_rows(make_log([POSITION_SENTENCE] * 3), COLUMN_NUMBERS) == EXPECTED_ROWS


def test_time_settings_apply():
    settings = {"input.time_format": "%Hh%Mm%S %d~%m~%y", "input.timezone": "Europe/Oslo"}
    assert load_rows(f"{POSITION_SENTENCE};16h04m05 13~01~23;north", settings) == EXPECTED_ROWS


def test_timezone_does_not_shift_a_utc_column():
    text = f'raw,time_utc\n"{POSITION_SENTENCE}",2023-01-13 15:04:05'
    assert load_rows(text, {"input.timezone": "Europe/Oslo"}) == EXPECTED_ROWS


def test_ambiguous_date_order_is_refused_until_it_is_set():
    text = f"{POSITION_SENTENCE},02/01/2023 15:04:05"
    with pytest.raises(InvalidFileError, match=r"input\.time_format=day_first"):
        load_content(text)
    assert load_content(text, {"input.time_format": "month_first"})["time"] == [make_utc_time(2023, 2, 1, 15, 4, 5)]


def test_a_later_split_determines_the_date_order():
    lines = [f"{POSITION_SENTENCE},01/12/2023 15:04:05"] * 500 + [f"{POSITION_SENTENCE},01/13/2023 15:04:05"] * 500
    result = load_content("\n".join(lines), split_starts=[450])
    assert result["time"] == [make_utc_time(2023, 1, 12, 15, 4, 5), EXPECTED_TIME]


@pytest.mark.parametrize("template", ["%s,2023-01-13", "15:04:05 %s", "%s 2023-01-13 15:04:05 CET"])
def test_incomplete_time_is_refused(template):
    with pytest.raises(InvalidFileError, match="no_time"):
        load_content(template % POSITION_SENTENCE)


@pytest.mark.parametrize("sort_keys", [False, True], ids=["time first", "time last"])
def test_each_sentence_of_a_json_array_is_read(sort_keys):
    record = {"rxtime": "20230113150405", "nmea": [POSITION_SENTENCE, *STATIC_SENTENCES]}
    result = load_content(json.dumps(record, sort_keys=sort_keys))
    assert result.get_rows("vessel_id", "time", "lon", "lat") == EXPECTED_ROWS
    assert "ANNA" in [details["name"] for details in result.history]


def test_json_escapes_in_a_sentence_and_its_tag_block_are_decoded():
    tag_block = append_checksum(f"c:{RECEIVE_EPOCH_S},i:<S>a=`b`</S>")
    line = json.dumps({"raw": f"\\{tag_block}\\{POSITION_SENTENCE}"}).replace("/", "\\/")
    escaped_line = line.replace("<", "\\u003c").replace("=", "\\u003d").replace(">", "\\u003E").replace("`", "\\u0060")
    assert load_rows(escaped_line) == EXPECTED_ROWS


def test_reject_has_its_line_number_below_a_header():
    lines = ["time,raw", f'{RECEIVE_EPOCH_S},"{POSITION_SENTENCE}"', f',"{POSITION_SENTENCE}"']
    (reject,) = load_content("\n".join(lines)).rejects
    assert (reject["line"], reject["reason"]) == (3, "no_time")
