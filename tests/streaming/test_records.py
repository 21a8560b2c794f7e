"""Parsing of messages and typed rows: every record is stored or rejected, whatever shares its micro-batch."""

import json
import random

import pyarrow as pa
import pytest

from aisnav_spark.config import Input
from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.ingest.inference.signature import LayoutSignature
from aisnav_spark.ingest.remembered_options import RememberedLayout, record_inferred_layouts
from aisnav_spark.streaming import records
from aisnav_spark.streaming.batch import LINE_SCHEMA, ParsedBatch, concatenate_tables
from aisnav_spark.streaming.records import MAX_MESSAGE_BYTES, find_layout, parse_messages, parse_typed_rows
from aisnav_spark.streaming.sentences import PENDING_PART_SCHEMA, pair_parts
from tests.ingest.reader import make_source, scan_content
from tests.streaming.builders import (
    CONTEXT,
    MMSI,
    START_S,
    add_tag_block,
    build_context,
    build_messages,
    encode_json,
    encode_position,
    encode_static_report,
    list_values,
)

SENTENCE = encode_position()
# Each message, with its number of positions and its reject reasons.
MESSAGES = [
    (None, 0, ["empty_record"]),
    (b"", 0, ["empty_record"]),
    (" \r\n", 0, ["empty_record"]),
    (b"\xff\xfe\x00\x01binary", 0, ["unknown_format"]),
    ("a\x00b", 0, ["unknown_format"]),
    ("x" * 70_000, 0, ["line_too_long"]),
    ('{"mmsi": ', 0, ["bad_json"]),
    ("[" * 5000, 0, ["bad_json"]),
    ("{}", 0, ["no_vessel_id"]),
    (json.dumps(dict.fromkeys(map(str, range(3000)), 1)), 0, ["unreadable_record"]),
    (b":\xff\x01", 0, ["unknown_format"]),
    (f"event: ais\ndata: {encode_json()}\n\n", 1, []),
    (f"id:7 {SENTENCE}", 1, []),
    (SENTENCE, 1, []),
    (f"{SENTENCE}\x00", 1, []),
    (SENTENCE[:-1], 0, ["bad_sentence"]),
    (f"{SENTENCE}\r\n{encode_position(lon=12)}\r\n", 2, []),
    (f"{SENTENCE}{encode_position(lon=12)}", 2, []),
    (f"{SENTENCE}\nnoise\n{encode_json()}", 2, ["unknown_format"]),
    ("\n".join(encode_static_report()), 0, []),
    (add_tag_block(SENTENCE, START_S), 1, []),
    (add_tag_block(SENTENCE, START_S + 365 * 86_400), 0, ["stray_date"]),
    (json.dumps({"nmea": SENTENCE, "rxtime": "2023-11-14T22:13:21Z"}), 1, []),
    (encode_json(sog=55), 1, []),
    (encode_json(sog=155, cog=1234), 1, []),
    (encode_json(sog=5.5, name="ANNA", shiptype=70), 1, []),
    (encode_json(sog=55, cog=900, lon=6_900_000, lat=33_750_000, scaled=False), 1, []),
    (encode_json(lon=6_900_000, lat=33_750_000), 0, ["position_out_of_range"]),
    (encode_json(lon=200), 0, ["position_out_of_range"]),
    (encode_json(lon=[1], lat={"a": 1}), 0, ["no_position"]),
    (encode_json(mmsi="abc"), 0, ["bad_mmsi"]),
    (encode_json(mmsi=10**30), 0, ["bad_mmsi"]),
    (encode_json(mmsi="9f86d081884c7d659a2feaa0c55ad015"), 1, []),
    (encode_json(mmsi=None, id=17), 1, []),
    (encode_json(time=None), 1, []),
    (encode_json(time="13/11/2023 10:00"), 1, []),
    (encode_json(time="11/13/2023 10:00"), 1, []),
    (encode_json(time="11/12/2023 10:00"), 0, ["no_time"]),
    (encode_json(time="2023-11-14T22"), 0, ["no_time"]),
    (encode_json(time="2023-11-14T22:13:20"), 1, []),
    (encode_json(time="9999-01-01T00:00:00"), 0, ["no_time"]),
    (encode_json(time=0), 0, ["no_time"]),
    (encode_json(type=1, sog=3), 1, []),
    (encode_json(type=70, sog=3), 1, []),
    (f"[{encode_json()}, {encode_json(lon=12)}]", 2, []),
    (json.dumps(json.loads(encode_json()), indent=2), 1, []),
]


def describe_results(batch):
    return (
        list_values(batch.positions, "vessel_id", "time", "lon", "lat", "sog_kn", "cog_deg", "status"),
        list_values(batch.rejects, "line", "reason", "text"),
        set(list_values(batch.details, "vessel_id", "name", "type", "length_m")),
        list_values(batch.unpaired_parts, "line"),
    )


def parse_values(*values, context=CONTEXT):
    return parse_messages(build_messages(values), context)


@pytest.mark.parametrize(("value", "position_count", "reasons"), MESSAGES, ids=range(len(MESSAGES)))
def test_a_message_gives_its_positions_and_rejects(value, position_count, reasons):
    batch = parse_values(value)
    assert list_values(batch.rejects, "file", "line", "reason") == [("ais-0", 0, reason) for reason in reasons]
    assert sum(map(len, batch.positions)) == position_count


def mutate_value(value, rng):
    data = bytearray(value.encode() if isinstance(value, str) else value or b"")[:300]
    for _ in range(rng.randint(1, 3)):
        start = rng.randint(0, len(data))
        data[start : start + rng.randint(0, 2)] = rng.choice([b"", b"\n", b'"', b"9", b"e9", b"-", rng.randbytes(2)])
    return bytes(data)


@pytest.mark.parametrize("seed", range(3))
def test_a_message_has_the_same_result_in_any_micro_batch(seed):
    rng = random.Random(seed)
    values = [value for value, _, _ in MESSAGES]
    values += [mutate_value(value, rng) for value in values]
    rng.shuffle(values)
    messages = build_messages(values)
    single_results = ParsedBatch()
    for index in range(len(messages)):
        single_results.add_batch(parse_messages(messages[index : index + 1], CONTEXT))
    assert describe_results(parse_messages(messages, CONTEXT)) == describe_results(single_results)


def test_an_oversized_message_is_rejected():
    batch = parse_values(b"x" * (MAX_MESSAGE_BYTES + 1), SENTENCE)
    assert list_values(batch.rejects, "line", "reason", "text") == [(0, "line_too_long", "x" * 1000)]
    assert len(batch.positions[0]) == 1


def test_a_sentence_has_its_own_time_or_else_the_timestamp_of_its_message():
    batch = parse_values(
        SENTENCE,
        add_tag_block(SENTENCE, START_S),
        json.dumps({"nmea": [SENTENCE], "rxtime": "2023-11-14T22:13:21Z"}),
        f"2023-11-14 22:13:22 {SENTENCE}",
        f"{SENTENCE},r003669946,{START_S + 3}",
    )
    assert list_values(batch.positions, "time") == [((START_S + delay_s) * SECOND_US,) for delay_s in (0, 1, 2, 3, 7)]
    untimed_batch = parse_messages(build_messages([SENTENCE], received_s=None), CONTEXT)
    assert list_values(untimed_batch.rejects, "reason") == [("no_time",)]


def test_speeds_are_knots_unless_the_record_or_the_settings_say_otherwise():
    tenths = [encode_json(sog=110 + index % 40, time=START_S + index) for index in range(120)]
    batch = parse_values(encode_json(sog=55), *tenths)
    assert (55.0,) in list_values(batch.positions, "sog_kn")
    assert "input.units_per_knot=10" in batch.notes[0]
    declared_batch = parse_values(encode_json(sog=55), context=build_context({"input.units_per_knot": 10}))
    assert list_values(declared_batch.positions, "sog_kn") == [(5.5,)]
    raw_batch = parse_values(encode_json(sog=55, cog=900, lon=6_900_000, lat=33_750_000, scaled=False))
    assert list_values(raw_batch.positions, "lon", "lat", "sog_kn", "cog_deg") == [(11.5, 56.25, 5.5, 90.0)]


def test_remembered_settings_apply_to_the_records_of_their_layout():
    names = ["lat", "lon", "mmsi", "sog", "time"]
    signature = LayoutSignature(names=names, core_names=names, epoch_digit_count=10)
    context = build_context(layouts=[RememberedLayout(signature=signature, input=Input(units_per_knot=10), file="a")])
    batch = parse_values(encode_json(sog=55), encode_json(speed=44), context=context)
    assert list_values(batch.positions, "sog_kn") == [(44.0,), (5.5,)]


def test_a_message_has_the_units_that_a_load_inferred_for_its_layout():
    lines = [encode_json(mmsi=MMSI + index, sog=110 + index, cog=900 + index) for index in range(20)]
    layouts = record_inferred_layouts([], scan_content("\n".join(lines).encode(), make_source("a.json")).files)
    stored_layouts = [RememberedLayout.model_validate_json(layout.model_dump_json()) for layout in layouts]
    batch = parse_values(encode_json(sog=55, cog=120), context=build_context(layouts=stored_layouts))
    assert list_values(batch.positions, "sog_kn", "cog_deg") == [(5.5, 12.0)]


def test_delimited_messages_are_read_by_column_numbers():
    context = build_context({"columns.vessel_id": 1, "columns.time": 2, "columns.lon": 3, "columns.lat": 4})
    batch = parse_values(f"{MMSI};{START_S};11,5;56,25", f"{MMSI},{START_S},12,56", "1,2", context=context)
    assert list_values(batch.positions, "lon", "lat") == [(11.5, 56.25), (12.0, 56.0)]
    assert list_values(batch.rejects, "line", "reason") == [(2, "unknown_format")]


def test_typed_rows_are_decoded_one_by_one():
    rows = pa.table({"id": [1, 2, 3, 4, 5, None], "time": [START_S] * 6, "lon": [11.5] * 6, "lat": [56.0] * 6})
    batch = parse_typed_rows(
        rows.rename_columns({"id": "vessel_id"}), find_layout(rows.column_names, CONTEXT), "s", CONTEXT
    )
    assert len(batch.positions[0]) == 5
    assert list_values(batch.rejects, "file", "reason") == [("s", "no_vessel_id")]


def test_a_failure_of_the_machine_is_not_a_reject(monkeypatch):
    def fail_allocation(*_):
        raise MemoryError

    monkeypatch.setattr(records, "parse_sentence_lines", fail_allocation)
    with pytest.raises(MemoryError):
        parse_values(SENTENCE)


def test_parts_are_paired_across_micro_batches_or_rejected():
    first_part, last_part = encode_static_report()
    pending_parts = PENDING_PART_SCHEMA.empty_table()
    results = []
    for values in ([first_part], [SENTENCE], [last_part], [last_part], [first_part], [SENTENCE] * 217):
        batch = parse_values(*values)
        new_parts = concatenate_tables(batch.unpaired_parts, LINE_SCHEMA)
        paired, pending_parts = pair_parts(
            pending_parts, new_parts, batch.line_count, CONTEXT, CONTEXT.memory.requested
        )
        assert not batch.rejects
        results.append(list_values(paired.details, "name", "type") + list_values(paired.rejects, "reason"))
    assert results == [[], [], [("ANNA", "cargo")], [("orphan_part",)], [], [("orphan_part",)]]
