"""Small inputs that several test modules share."""

from datetime import UTC, datetime
from functools import reduce
from operator import xor

import pyais

CSV_HEADER = "MMSI,BaseDateTime,LAT,LON,SOG,COG,Heading"
CSV_ROWS = [f"367000001,2023-01-13T00:0{i}:00,40.{i + 1}5,-74.25,1{i}.5,9{i}.1,9{i}" for i in range(3)]
CSV_TEXT = "\n".join([CSV_HEADER, *CSV_ROWS])
PIRAEUS_CSV_TEXT = "t,vessel_id,lon,lat,heading,speed,course\n1675213494000,219000001,10.25,55.5,81,7.5,80.5"
AISSTREAM_MESSAGE = {
    "MessageType": "PositionReport",
    "Message": {
        "PositionReport": {
            "UserID": 219000001,
            "Latitude": 55.5,
            "Longitude": 10.25,
            "Sog": 7.5,
            "Cog": 80.5,
            "TrueHeading": 81,
        }
    },
    "MetaData": {"time_utc": "2023-02-01 01:04:54.000000984 +0000 UTC"},
}

RECEIVE_EPOCH_S = 1673622245  # 2023-01-13 15:04:05 UTC
POSITION_FIELDS = {"mmsi": 219000001, "lon": 10.25, "lat": -55.5, "speed": 7.0, "course": 80.0, "heading": 81}
STATIC_FIELDS = {"mmsi": 219000001, "shipname": "ANNA", "callsign": "OX1", "imo": 9383663, "ship_type": 80}


def make_utc_time(*components):
    return datetime(*components, tzinfo=UTC)


def append_checksum(text):
    return f"{text}*{reduce(xor, text.encode(), 0):02X}"


def encode_sentences(message_type, fields):
    return pyais.encode_dict({"type": message_type, **fields}, sentence_type="VDM")


def add_tag_block(sentence, epoch=RECEIVE_EPOCH_S):
    return f"\\{append_checksum(f'c:{epoch}')}\\{sentence}"


def make_log(sentences):
    return "\n".join(map(add_tag_block, sentences))


(POSITION_SENTENCE,) = encode_sentences(1, POSITION_FIELDS)
STATIC_SENTENCES = encode_sentences(5, STATIC_FIELDS)  # two parts
