"""Messages of a feed, and their results as plain values."""

import json
from functools import reduce
from operator import xor

import pyais
import pyarrow as pa

from aisnav_spark.config import resolve_settings
from aisnav_spark.core.arrow import build_table
from aisnav_spark.core.timestamps import DAY_US, SECOND_US
from aisnav_spark.ingest.remembered_options import OptionMemory
from aisnav_spark.ingest.sources.source import ReadOptions
from aisnav_spark.streaming.batch import LINE_SCHEMA, ParseContext

START_S = 1_700_000_000
MMSI = 219_000_001


def build_context(settings=None, layouts=(), **fields):
    """The micro-batch is planned 100 days after `START_S`."""
    requested = ReadOptions.from_settings(resolve_settings(settings or {}))
    memory = OptionMemory(layouts=layouts, requested=requested, overridden_keys=list(settings or {}))
    return ParseContext(memory=memory, batch_time_us=START_S * SECOND_US + 100 * DAY_US, **fields)


CONTEXT = build_context()


def encode_json(**fields):
    """A field that is None is left out."""
    record = {"mmsi": MMSI, "time": START_S, "lon": 11.5, "lat": 56.25} | fields
    return json.dumps({key: value for key, value in record.items() if value is not None})


def encode_position(mmsi=MMSI, lon=11.5, lat=56.25):
    (sentence,) = pyais.encode_dict({"type": 1, "mmsi": mmsi, "lon": lon, "lat": lat, "speed": 5.5})
    return sentence


def encode_static_report(mmsi=MMSI, name="ANNA"):
    """Return the two parts of a message of type 5."""
    return pyais.encode_dict({"type": 5, "mmsi": mmsi, "shipname": name, "ship_type": 70, "to_bow": 90, "to_stern": 10})


def add_tag_block(sentence, time_s):
    tags = f"c:{time_s}"
    return f"\\{tags}*{reduce(xor, tags.encode()):02X}\\{sentence}"


def build_messages(values, received_s=START_S + 7):
    """Each message's `line` is its index."""
    columns = {
        "file": "ais-0",
        "line": list(range(len(values))),
        "received_time": received_s and received_s * SECOND_US,
    }
    binary_values = [value.encode() if isinstance(value, str) else value for value in values]
    messages = build_table(LINE_SCHEMA, columns, len(values)).drop_columns("text")
    return messages.append_column("value", pa.array(binary_values, pa.binary()))


def list_values(tables, *columns):
    """Return a tuple of `columns` for each row, with None for NaN, in an order that depends on nothing else."""
    rows = (row for table in tables for row in table.select(columns).to_pylist())
    return sorted((tuple(value if value == value else None for value in row.values()) for row in rows), key=repr)
