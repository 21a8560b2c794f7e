"""JSON Lines, server-sent events and JSON documents."""

import json
from contextlib import suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from aisnav_spark.ingest.formats import json_documents
from aisnav_spark.ingest.limits import MAX_JSON_DEPTH, InvalidFileError
from tests.ingest.reader import load_content, load_file
from tests.ingest.samples import POSITION_SENTENCE, RECEIVE_EPOCH_S, add_tag_block

RECORDS = [
    {"mmsi": 219000001, "time": 1673622245 + 60 * index, "lon": 10.25, "lat": 55 + index / 512, "name": 'A"},{[B'}
    for index in range(40)
]
EXPECTED_ROWS = [("219000001", record["lon"], record["lat"]) for record in RECORDS]


def drop_keys(record, *keys):
    return {key: value for key, value in record.items() if key not in keys}


def join_values(values, template="{}\n", **options):
    return "".join(template.format(json.dumps(value, **options)) for value in values)


FEATURES = [
    {
        "type": "Feature",
        "id": index,
        "geometry": {"type": "Point", "coordinates": [record["lon"], record["lat"], 0]},
        "properties": drop_keys(record, "lon", "lat"),
    }
    for index, record in enumerate(RECORDS)
]
COLLECTION = {"type": "FeatureCollection", "crs": {"properties": {"name": "EPSG:4326"}}, "features": FEATURES}
TRACK = {"mmsi": 219000001, "positions": [drop_keys(record, "mmsi") for record in RECORDS]}
DOCUMENTS = {
    "lines": join_values(RECORDS),
    "lines with commas": join_values(RECORDS, "{},\n"),
    "events": ": start\n\n" + join_values(RECORDS, "event: ais\nid: 7\ndata: {}\n\n"),
    "array": json.dumps(RECORDS),
    "indented array": json.dumps(RECORDS, indent=2).replace("\n", "\r\n"),
    "array under a key": json.dumps({"links": [{"id": 1}], "result": {"data": RECORDS}, "count": 40}),
    "array after a status": json.dumps([{"ERROR": False}, RECORDS]),
    "one record a line under a key": '{"data": [\n' + ",\n".join(map(json.dumps, RECORDS)) + "\n]}",
    "one response a line": join_values([{"data": RECORDS[:25]}, {"data": RECORDS[25:]}]),
    "one array a line": join_values([RECORDS[:25], RECORDS[25:]]),
    "indented objects": join_values(RECORDS, indent=2),
    "adjacent objects": join_values(RECORDS, "{}"),
    "objects by number": json.dumps(dict(enumerate(RECORDS))),
    "records with arrays": json.dumps([record | {"receivers": [{"id": 1}, {"id": 2}]} for record in RECORDS]),
    "records with NaN": json.dumps([record | {"sog": float("nan"), "imo": 10**30} for record in RECORDS]),
    "track": json.dumps([TRACK]),
    "position with its history": json.dumps([RECORDS[-1] | {"history": TRACK["positions"][:-1]}]),
    "array after a comment": "// exported today, by hand\n" + json.dumps(RECORDS),
    "array after HTTP headers": "HTTP/1.1 200 OK\r\nContent-Type: text/json\r\n\r\n" + json.dumps(RECORDS),
    "array in a code fence": f"```json\n{json.dumps(RECORDS)}\n```\n",
    "feature collection": json.dumps(COLLECTION),
    "feature lines": join_values(FEATURES),
    "feature sequence": join_values(FEATURES, "\x1e{}\n"),
}


@pytest.mark.parametrize("window_bytes", [100, 2**16])
@pytest.mark.parametrize("name", DOCUMENTS)
def test_every_structure_gives_the_same_rows(name, window_bytes, monkeypatch):
    monkeypatch.setattr(json_documents, "_WINDOW_BYTES", window_bytes)
    result = load_content(DOCUMENTS[name])
    assert result.get_rows("vessel_id", "lon", "lat") == EXPECTED_ROWS
    assert result.row_status_counts == {"position": len(RECORDS)}


@pytest.mark.parametrize("name", ["lines", "events", "indented array", "feature collection"])
def test_rows_do_not_depend_on_the_splits(name, tmp_path):
    path = tmp_path / "a.json"
    path.write_text(DOCUMENTS[name])
    assert load_file(path, split_bytes=2000, core_count=3).get_rows("vessel_id", "lon", "lat") == EXPECTED_ROWS


@pytest.mark.parametrize(
    "records",
    [
        [{"time": RECEIVE_EPOCH_S, "nmea": [POSITION_SENTENCE]}],
        [[RECEIVE_EPOCH_S, POSITION_SENTENCE]],
        [add_tag_block(POSITION_SENTENCE)],
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_sentences_in_a_document_are_decoded(records, indent):
    assert load_content(json.dumps(records, indent=indent)).get_rows("lon", "lat") == [(10.25, -55.5)]


def test_an_invalid_record_is_rejected_with_its_number():
    result = load_content(json.dumps([{"mmsi": 219000001}, RECORDS[0], 7, RECORDS[1]]))
    assert [(reject["line"], reject["reason"]) for reject in result.rejects] == [(1, "no_time"), (3, "bad_json")]


@pytest.mark.parametrize(
    "value", ["1e999", "-Infinity", "9" * 19, "9" * 5000, "1" + "0" * 400 + ".5e2", '"\\ud800"'], ids=range(6)
)
def test_a_value_that_ijson_cannot_parse_affects_only_its_field(value):
    text = json.dumps(RECORDS).replace('"name"', f'"sog": {value}, "name"', 1)
    assert load_content(text).get_rows("vessel_id", "lon", "lat") == EXPECTED_ROWS


def test_an_invalid_line_does_not_affect_its_neighbours():
    lines = ['{"mmsi": 2190', *map(json.dumps, RECORDS[:3]), '{"a": {}', "{}}", '{"a":' * 9000, "{} {}"]
    assert load_content("\n".join(lines)).row_status_counts == {"position": 3, "bad_json": 5}


def test_each_line_has_its_own_keys():
    renamed_record = drop_keys(RECORDS[1], "lat") | {"position": {"latitude": str(RECORDS[1]["lat"])}}
    result = load_content(join_values([RECORDS[0], renamed_record, *RECORDS[2:]]))
    assert result.get_rows("vessel_id", "lon", "lat") == EXPECTED_ROWS


@pytest.mark.parametrize(
    ("text", "message_pattern"),
    [
        pytest.param(DOCUMENTS["array"][:-30], "truncated JSON", id="truncated"),
        pytest.param('[{"mmsi": 1, "when": 2, "lon": 3, "lat": 4}]', "no column for time.*'when'", id="no time"),
        pytest.param('{\n"error": "Invalid key"\n}', "no column for .*'error'", id="error response"),
        pytest.param("[[1, 2], [3, 4]]", "no AIS record", id="no objects"),
        pytest.param("[" * 10 * MAX_JSON_DEPTH, "nested deeper", id="deep"),
        pytest.param(json.dumps(COLLECTION).replace("4326", "3857"), "EPSG:3857", id="projected"),
    ],
)
def test_invalid_document_error_names_the_cause(text, message_pattern):
    with pytest.raises(InvalidFileError, match=message_pattern):
        load_content(text)


def test_a_document_without_records_is_refused_at_the_limit(monkeypatch):
    monkeypatch.setattr(json_documents, "MAX_JSON_PENDING_BYTES", 1000)
    with pytest.raises(InvalidFileError, match="limit of 1,000 bytes"):
        load_content(json.dumps([[0] * 1000]))


@pytest.mark.parametrize("text", ["[]", '{"type": "FeatureCollection", "features": []}'])
def test_an_empty_document_has_no_rows(text):
    assert load_content(text).row_status_counts == {}


KEYS = st.sampled_from(
    [*RECORDS[0], "sog", "cog", "heading", "status", "type", "imo", "draught", "date", "geometry", "coordinates", "7"]
)
TEXTS = st.text(st.characters(exclude_categories=()), max_size=5)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda values: st.lists(values, max_size=3) | st.dictionaries(KEYS | TEXTS, values, max_size=3),
    max_leaves=5,
)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.dictionaries(KEYS | TEXTS, VALUES, max_size=4))
@example({"name": "\ud800", "\udc00": 1})
@example({"lon": 2**53 + 1, "mmsi": -(2**63) - 1, "time": 10**400, "sog": [float("inf"), float("nan")]})
def test_no_value_raises(members):
    records = [*RECORDS[:9], RECORDS[9] | members]
    for text in (join_values(records), json.dumps(records)):
        counts = load_content(text).row_status_counts
        assert counts.total() == len(records)
        assert counts["position"] >= len(records) - 1


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(sorted(DOCUMENTS)), st.integers(0, 300), st.integers(0, 9), st.binary(max_size=3))
def test_damaged_text_loads_or_is_refused(name, offset, deleted_bytes, insertion):
    content = DOCUMENTS[name].encode()
    with suppress(InvalidFileError):
        result = load_content(content[:offset] + insertion + content[offset + deleted_bytes :])
        assert result.row_status_counts["position"] <= len(RECORDS)
