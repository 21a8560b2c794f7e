"""Encode simulated reports as AIVDM sentences, each with its time in a tag block.

Text is held as a matrix of bytes, with one row for each sentence.
"""

from collections.abc import Sequence
from functools import reduce
from operator import xor
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from aisnav_spark.core.arrow import get_array

_HEX_DIGITS = np.frombuffer(b"0123456789ABCDEF", np.uint8)
_CHARACTER_BITS = 6
_TIMESTAMP_DIGITS = 10
_UNITS_PER_DEGREE = 600_000  # coordinates are in 1/10,000 of a minute
_NAME_LENGTH = 20
_FIRST_SENTENCE_LENGTH = 60  # payload characters in the first sentence of a type 5 message


class _Field(NamedTuple):
    value: int | np.ndarray  # for all messages, or for each
    bit_count: int


def encode_position_reports(reports: pa.Table) -> bytes:
    """Return a type 1 message for each report."""

    def quantise_column(name: str, scale: int) -> np.ndarray:
        return np.round(get_array(reports, name) * scale)

    time_s = get_array(reports, "time_s")
    fields = [
        _Field(1, bit_count=6),  # message type
        _Field(0, bit_count=2),  # repeat indicator
        _Field(get_array(reports, "mmsi"), bit_count=30),
        _Field(15, bit_count=4),  # navigation status: undefined
        _Field(128, bit_count=8),  # rate of turn: not available
        _Field(quantise_column("sog_kn", 10), bit_count=10),
        _Field(0, bit_count=1),  # position accuracy
        _Field(quantise_column("lon", _UNITS_PER_DEGREE), bit_count=28),
        _Field(quantise_column("lat", _UNITS_PER_DEGREE), bit_count=27),
        _Field(quantise_column("cog_deg", 10), bit_count=12),
        _Field(get_array(reports, "heading_deg"), bit_count=9),
        _Field(time_s % 60, bit_count=6),  # UTC second
        _Field(0, bit_count=25),  # manoeuvre indicator, spare, RAIM flag and radio status
    ]
    payload = _encode_payload(fields, len(reports))
    return _format_sentences(time_s, b"AIVDM,1,1,,A,", payload, fill_bit_count=0).tobytes()


def encode_static_reports(reports: pa.Table) -> bytes:
    """Return a type 5 message, in two sentences, for each vessel, with the time of its first report."""
    vessels = reports.group_by(["mmsi", "name", "type"], use_threads=False).aggregate([("time_s", "min")])
    name_bytes = np.array(vessels["name"].to_pylist(), f"S{_NAME_LENGTH}").view(np.uint8).reshape(-1, _NAME_LENGTH)
    name_codes = name_bytes % 2**_CHARACTER_BITS
    fields = [
        _Field(5, bit_count=6),  # message type
        _Field(0, bit_count=2),  # repeat indicator
        _Field(get_array(vessels, "mmsi"), bit_count=30),
        _Field(0, bit_count=32),  # AIS version and IMO number
        _Field(0, bit_count=42),  # call sign
        *(_Field(codes, bit_count=_CHARACTER_BITS) for codes in name_codes.T),
        _Field(get_array(vessels, "type"), bit_count=8),
        _Field(0, bit_count=186),  # dimensions, voyage data and 2 fill bits
    ]
    payload = _encode_payload(fields, len(vessels))
    time_s = get_array(vessels, "time_s_min")
    first = _format_sentences(time_s, b"AIVDM,2,1,1,A,", payload[:, :_FIRST_SENTENCE_LENGTH], fill_bit_count=0)
    second = _format_sentences(time_s, b"AIVDM,2,2,1,A,", payload[:, _FIRST_SENTENCE_LENGTH:], fill_bit_count=2)
    return np.hstack([first, second]).tobytes()


def _encode_payload(fields: Sequence[_Field], message_count: int) -> np.ndarray:
    """Concatenate the fields' bits, and armour each 6 as ASCII: 0 to 39 from "0", and 40 to 63 from "`"."""
    bits = []
    for field in fields:
        values = np.broadcast_to(field.value, message_count).astype(np.int64)
        bits += [(values >> shift & 1).astype(np.uint8) for shift in reversed(range(field.bit_count))]
    left_aligned = np.packbits(np.reshape(bits, (-1, _CHARACTER_BITS, message_count)), axis=1)[:, 0]
    codes = (left_aligned >> (8 - _CHARACTER_BITS)).T
    return codes + np.where(codes < 40, ord("0"), ord("`") - 40).astype(np.uint8)


def _format_sentences(time_s: np.ndarray, prefix: bytes, payload: np.ndarray, fill_bit_count: int) -> np.ndarray:
    r"""Return lines of the form `\c:<time>*<checksum>\!<prefix><payload>,<fill bit count>*<checksum>`."""

    def repeat_text(text: bytes) -> np.ndarray:
        return np.broadcast_to(np.frombuffer(text, np.uint8), (len(time_s), len(text)))

    def append_checksum(*columns: np.ndarray) -> list[np.ndarray]:
        checksum = reduce(xor, np.hstack(columns).T)
        return [*columns, repeat_text(b"*"), _HEX_DIGITS[checksum >> 4, None], _HEX_DIGITS[checksum & 0xF, None]]

    powers_of_ten = 10 ** np.arange(_TIMESTAMP_DIGITS)[::-1]
    time_digits = _HEX_DIGITS[time_s[:, None] // powers_of_ten % 10]
    tag_block = append_checksum(repeat_text(b"c:"), time_digits)
    sentence = append_checksum(repeat_text(prefix), payload, repeat_text(b",%d" % fill_bit_count))
    return np.hstack([repeat_text(b"\\"), *tag_block, repeat_text(b"\\!"), *sentence, repeat_text(b"\n")])
