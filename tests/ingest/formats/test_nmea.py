import json

import numpy as np
import pyais
import pyarrow as pa
import pytest

from aisnav_spark.config import Input
from aisnav_spark.ingest.formats.nmea import decode_messages
from aisnav_spark.ingest.inference.message_types import POSITION_TYPES
from aisnav_spark.ingest.reports import UNCLASSIFIED
from tests.ingest.reader import load_content
from tests.ingest.samples import POSITION_FIELDS, STATIC_FIELDS, encode_sentences, make_log


def read_lines(path):
    return path.read_text(errors="replace").splitlines()


def decode_position_reports(lines):
    """Return the position reports by line index, with pyais's field names."""
    reports = decode_messages(pa.array(lines), Input()).reports
    is_position = (reports.row_status == UNCLASSIFIED) & np.isin(reports.message_type, POSITION_TYPES)
    columns = {
        "mmsi": reports.vessel_ids.dictionary.cast(pa.int64()).to_numpy()[reports.vessel_ids.indices],
        "lon": reports.lon,
        "lat": reports.lat,
        "speed": reports.sog_kn,
        "course": reports.cog_deg,
    }
    return {row: {name: values[row] for name, values in columns.items()} for row in np.flatnonzero(is_position)}


@pytest.mark.parametrize("message_type", POSITION_TYPES)
def test_each_position_type_is_decoded(message_type):
    result = load_content(make_log(encode_sentences(message_type, POSITION_FIELDS)))
    assert result.get_rows("lon", "lat", "sog_kn", "cog_deg") == [(10.25, -55.5, 7, 80)]


def test_not_available_values_of_long_range_reports_are_null():
    result = load_content(make_log(encode_sentences(27, POSITION_FIELDS | {"speed": 63, "course": 511})))
    assert result.get_rows("sog_kn", "cog_deg") == [(None, None)]


def test_static_report_gives_vessel_details():
    fields = STATIC_FIELDS | {"to_bow": 70, "to_stern": 30, "draught": 5.5, "destination": "OSLO"}
    (details,) = load_content(make_log(encode_sentences(5, fields))).history
    expected = {
        "name": "ANNA",
        "call_sign": "OX1",
        "imo": "9383663",
        "type": "tanker",
        "length_m": 100,
        "draught_m": 5.5,
        "destination": "OSLO",
    }
    assert {name: details[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("file_name", "expected_count"),
    [
        ("kystverket.nmea", 146),
        ("uscg.ais", 673),
        ("gatehouse.txt", 2988),
        ("tag-groups.txt", 178),
        ("bad-tag-checksums.txt", 100),
    ],
)
def test_real_logs_match_pyais(shared, file_name, expected_count):
    path = shared / "data/nmea" / file_name
    lines = read_lines(path)
    reports = decode_position_reports(lines)
    assert len(reports) == expected_count

    compared_count = 0
    for row, report in reports.items():
        sentence = "!" + lines[row].rpartition("!")[2]
        is_single_part = sentence.split(",")[1] == "1"
        if is_single_part:
            checksum_end = sentence.index("*") + 3
            message = pyais.decode(sentence[:checksum_end])
            assert report == pytest.approx({name: getattr(message, name) for name in report}, abs=1e-6)
            compared_count += 1
    assert compared_count > expected_count / 2
    assert load_content(path.read_bytes()).row_status_counts["position"] >= 0.98 * expected_count


@pytest.mark.parametrize(
    ("log_name", "expected_name"), [("sample.aivdm", "sample.aivdm.js.chk"), ("typeexamples.nmea", "typeexamples.json")]
)
def test_published_test_vectors_match(shared, log_name, expected_name):
    directory = shared / "data/nmea/vectors"
    messages = map(json.loads, read_lines(directory / expected_name))
    expected_reports = [message for message in messages if message["type"] in POSITION_TYPES]
    reports = decode_position_reports(read_lines(directory / log_name)).values()
    assert expected_reports
    for name in ("mmsi", "lon", "lat"):
        expected = [report[name] for report in expected_reports]
        assert [report[name] for report in reports] == pytest.approx(expected, abs=0.05)
