"""Parsing of the files in a watched directory, which may be too small for a load's inference."""

import gzip

import pytest

from aisnav_spark.streaming.feed import BatchSummary, FeedState
from aisnav_spark.streaming.files import parse_file
from tests.streaming.builders import CONTEXT, MMSI, START_S, build_context, encode_json, list_values


def parse_lines(lines, context=CONTEXT):
    return parse_file("feed/0.txt", "\n".join(lines).encode(), context)


def test_messages_keyed_id_are_vessels():
    batch = parse_lines(encode_json(mmsi=None, id=number) for number in range(1, 6))
    assert list_values(batch.positions, "vessel_id") == [(str(number),) for number in range(1, 6)]


@pytest.mark.parametrize("first_line", ["a\x00b", "x" * 70_000])
def test_an_invalid_first_line_is_the_only_reject(first_line):
    batch = parse_lines([first_line, *(encode_json(time=START_S + index) for index in range(100))])
    assert len(list_values(batch.positions, "time")) == 100
    assert list_values(batch.rejects, "file", "line") == [("feed/0.txt", 1)]


@pytest.mark.parametrize("line_kinds", ["iv", "vi", "iiv", "vivi"])
@pytest.mark.parametrize("invalid_line", ["// exported today", "a,b,c,d", "<html>"])
def test_a_json_record_among_invalid_lines_is_no_header(line_kinds, invalid_line):
    lines = [
        encode_json(time=START_S + index) if kind == "v" else invalid_line for index, kind in enumerate(line_kinds)
    ]
    batch = parse_lines(lines)
    assert len(list_values(batch.positions, "time")) == line_kinds.count("v")
    assert list_values(batch.rejects, "reason") == [("bad_json",)] * line_kinds.count("i")


def test_a_table_that_a_load_refuses_keeps_its_valid_rows():
    lines = ["\x01\x00\x01", "mmsi,time,lon,lat", f"{MMSI},{START_S},11.5,56", f"{MMSI},{START_S},11.5"]
    batch = parse_file("feed/0.csv.gz", gzip.compress("\n".join(lines).encode()), CONTEXT)
    assert list_values(batch.positions, "lon") == [(11.5,)]
    assert list_values(batch.rejects, "line", "reason") == [(1, "unknown_format"), (4, "wrong_field_count")]


@pytest.mark.parametrize(
    ("path", "content", "cause"),
    [("a.csv", b"a,b\n1,2\n", "no column"), ("a.csv.gz", b"\x1f\x8b\x08cut", "damaged")],
)
def test_an_unreadable_file_is_one_reject(path, content, cause):
    batch = parse_file(path, content, CONTEXT)
    ((file, reason, text),) = list_values(batch.rejects, "file", "reason", "text")
    assert (file, reason) == (path, "invalid_file")
    assert cause in text
    assert batch.notes == [f"Skipped {path}: {text}."]


def test_a_few_high_speeds_do_not_change_the_unit():
    for other_speeds in ([], [120, 135, 150], [12.5]):
        batch = parse_lines(encode_json(mmsi=MMSI + index, sog=sog) for index, sog in enumerate([55, *other_speeds]))
        assert (55.0,) in list_values(batch.positions, "sog_kn")


def test_a_small_file_has_the_units_of_the_earlier_files_of_its_layout():
    batch = parse_lines(encode_json(mmsi=MMSI + index, sog=55 + index) for index in range(120))
    assert (5.5,) in list_values(batch.positions, "sog_kn")
    feed = FeedState().add_summaries([BatchSummary.from_batch(batch, CONTEXT)], FeedState().pending_parts)
    context = build_context(unit_evidence=FeedState.from_bytes(feed.to_bytes()).unit_evidence)
    assert list_values(parse_lines([encode_json(sog=35)], context).positions, "sog_kn") == [(3.5,)]
    assert list_values(parse_lines([encode_json(speed=35)], context).positions, "sog_kn") == [(35.0,)]


def test_a_file_of_vessel_details_keeps_them_after_an_invalid_line():
    batch = parse_lines(["a\x00b", encode_json(lon=None, lat=None, name="ANNA")])
    assert list_values(batch.details, "name") == [("ANNA",)]
    assert list_values(batch.rejects, "line", "reason") == [(1, "unknown_format")]
