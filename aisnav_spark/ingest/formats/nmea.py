"""Decoding of AIS messages in NMEA sentences (VDM and VDO, from any talker). Bit layouts follow ITU-R M.1371."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.config import Input
from aisnav_spark.ingest.formats.nmea_clocks import compute_clock_times
from aisnav_spark.ingest.formats.nmea_framing import (
    BITS_PER_CHAR,
    FramedLines,
    assemble_messages,
    parse_sentences,
    read_bits,
)
from aisnav_spark.ingest.formats.nmea_line_times import parse_line_times
from aisnav_spark.ingest.formats.nmea_log_format import PLAIN_LOG, LogFormat, decode_json_escapes
from aisnav_spark.ingest.inference.encoding import AIS_UNITS_PER_DEGREE
from aisnav_spark.ingest.inference.times import NO_TIME, ParsedTimes
from aisnav_spark.ingest.inference.vessel_ids import normalise_vessel_ids
from aisnav_spark.ingest.reports import ROW_STATUS_CODES, UNCLASSIFIED, Reports
from aisnav_spark.ingest.vessel_details import DETAIL_FIELDS

_CHAR_MASK = 2**BITS_PER_CHAR - 1
_MAX_TRUNCATED_TEXT_BITS = 6  # some transponders truncate the last character of a text that ends the message
_LONG_RANGE_UNITS_PER_DEGREE = 600  # type 27 gives coordinates in 1/10 minute
_AUXILIARY_MMSIS = range(980_000_000, 990_000_000)  # craft that belong to a mother ship
_MOTION_FIELDS = ("lon", "lat", "sog_kn", "cog_deg", "heading_deg", "status")

# A message's variant selects its bit layout. It equals the message type, except that type 24 has three variants.
_TYPE_24_PART_A = 124
_TYPE_24_PART_B = 224
_TYPE_24_AUXILIARY_PART_B = 324
_VARIANT_LIMIT = _TYPE_24_AUXILIARY_PART_B + 1


@dataclass(frozen=True, kw_only=True)
class _BitField:
    start_bit: int
    bit_count: int
    divisor: int = 1  # converts the stored integer to the field's unit
    is_signed: bool = False
    is_text: bool = False

    @property
    def min_message_bits(self) -> int:
        """The length of the shortest message from which the field can be decoded."""
        return self.start_bit + self.bit_count - (_MAX_TRUNCATED_TEXT_BITS if self.is_text else 0)


class _MessageLayout(NamedTuple):
    """Fields that some variants share. A variant may have several layouts."""

    variants: tuple[int, ...]
    fields: dict[str, _BitField]


class _DecodedField(NamedTuple):
    """The values of one field in the messages of one layout."""

    rows: np.ndarray
    values: pa.Array


def _make_motion_fields(start_bit: int) -> dict[str, _BitField]:
    return {
        "sog_kn": _BitField(start_bit=start_bit, bit_count=10, divisor=10),
        "lon": _BitField(start_bit=start_bit + 11, bit_count=28, divisor=AIS_UNITS_PER_DEGREE, is_signed=True),
        "lat": _BitField(start_bit=start_bit + 39, bit_count=27, divisor=AIS_UNITS_PER_DEGREE, is_signed=True),
        "cog_deg": _BitField(start_bit=start_bit + 66, bit_count=12, divisor=10),
        "heading_deg": _BitField(start_bit=start_bit + 78, bit_count=9),
    }


def _make_dimension_fields(start_bit: int) -> dict[str, _BitField]:
    return {
        "to_bow": _BitField(start_bit=start_bit, bit_count=9),
        "to_stern": _BitField(start_bit=start_bit + 9, bit_count=9),
        "to_port": _BitField(start_bit=start_bit + 18, bit_count=6),
        "to_starboard": _BitField(start_bit=start_bit + 24, bit_count=6),
    }


_MMSI_FIELD = _BitField(start_bit=8, bit_count=30)
_TYPE_24_PART_NUMBER_FIELD = _BitField(start_bit=38, bit_count=2)
_MESSAGE_LAYOUTS = (
    _MessageLayout(  # class A position report
        variants=(1, 2, 3),
        fields={"status": _BitField(start_bit=38, bit_count=4), **_make_motion_fields(start_bit=50)},
    ),
    _MessageLayout(variants=(18, 19), fields=_make_motion_fields(start_bit=46)),  # class B position report
    _MessageLayout(  # long-range position report
        variants=(27,),
        fields={
            "status": _BitField(start_bit=40, bit_count=4),
            "lon": _BitField(start_bit=44, bit_count=18, divisor=_LONG_RANGE_UNITS_PER_DEGREE, is_signed=True),
            "lat": _BitField(start_bit=62, bit_count=17, divisor=_LONG_RANGE_UNITS_PER_DEGREE, is_signed=True),
            "sog_kn": _BitField(start_bit=79, bit_count=6),
            "cog_deg": _BitField(start_bit=85, bit_count=9),
        },
    ),
    _MessageLayout(  # the static data in an extended class B position report
        variants=(19,),
        fields={
            "name": _BitField(start_bit=143, bit_count=120, is_text=True),
            "type": _BitField(start_bit=263, bit_count=8),
            **_make_dimension_fields(start_bit=271),
        },
    ),
    _MessageLayout(  # class A static and voyage data
        variants=(5,),
        fields={
            "imo": _BitField(start_bit=40, bit_count=30),
            "call_sign": _BitField(start_bit=70, bit_count=42, is_text=True),
            "name": _BitField(start_bit=112, bit_count=120, is_text=True),
            "type": _BitField(start_bit=232, bit_count=8),
            **_make_dimension_fields(start_bit=240),
            "draught_m": _BitField(start_bit=294, bit_count=8, divisor=10),
            "destination": _BitField(start_bit=302, bit_count=120, is_text=True),
        },
    ),
    _MessageLayout(variants=(_TYPE_24_PART_A,), fields={"name": _BitField(start_bit=40, bit_count=120, is_text=True)}),
    _MessageLayout(
        variants=(_TYPE_24_PART_B, _TYPE_24_AUXILIARY_PART_B),
        fields={
            "type": _BitField(start_bit=40, bit_count=8),
            "call_sign": _BitField(start_bit=90, bit_count=42, is_text=True),
        },
    ),
    # An auxiliary craft has its mother ship's MMSI in these bits.
    _MessageLayout(variants=(_TYPE_24_PART_B,), fields=_make_dimension_fields(start_bit=132)),
)


class DecodedLines(NamedTuple):
    """A row for each sentence, and for each line without one. A multi-part message is in the row of its last part."""

    reports: Reports
    line_indexes: np.ndarray
    line_times: ParsedTimes  # as written beside the sentences, in both date orders


def decode_messages(
    lines: pa.Array, input_options: Input, is_day_first: bool = True, log_format: LogFormat = PLAIN_LOG
) -> DecodedLines:
    """Decode a batch of log lines.

    Args:
        lines: Consecutive lines of a log.
        input_options: The format and time zone of the times beside the sentences.
        is_day_first: The date order of those times.
        log_format: Where the log has its times.
    """
    framed = parse_sentences(decode_json_escapes(lines) if log_format.is_json else lines)
    line_times = parse_line_times(framed, log_format.time_fields, input_options)
    reports = decode_sentences(framed, line_times.get_time_us(is_day_first).copy(), log_format.needs_clock)
    return DecodedLines(reports=reports, line_indexes=framed.sentences["line_index"], line_times=line_times)


def decode_sentences(framed: FramedLines, time_us: np.ndarray, needs_clock: bool) -> Reports:
    """Decode each row of `framed`. Overwrites `time_us`. If `needs_clock`, clock messages give the missing times."""
    row_status = framed.row_status
    payloads, bit_counts = assemble_messages(framed.data, framed.sentences, row_status, time_us)
    message_type = payloads[:, 0].astype(np.int64) & _CHAR_MASK
    mmsi = _read_integers(payloads, np.arange(len(row_status)), _MMSI_FIELD)
    if needs_clock:
        clock_time_us = compute_clock_times(framed, payloads, bit_counts, message_type, mmsi)
        time_us = np.where(time_us == NO_TIME, clock_time_us, time_us)
    variants = _identify_variants(payloads, message_type, mmsi)
    motion, details = _decode_fields(payloads, bit_counts, variants, row_status)
    return Reports(
        row_status=row_status,
        vessel_ids=normalise_vessel_ids(pa.array(mmsi)),
        is_mmsi=True,
        time_us=time_us,
        message_type=message_type.astype(float),
        details=details,
        **motion,
    )


def _identify_variants(payloads: np.ndarray, message_type: np.ndarray, mmsi: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(message_type == 24)
    is_part_a = _read_integers(payloads, rows, _TYPE_24_PART_NUMBER_FIELD) == 0
    is_auxiliary = (mmsi[rows] >= _AUXILIARY_MMSIS.start) & (mmsi[rows] < _AUXILIARY_MMSIS.stop)
    part_b_variants = np.where(is_auxiliary, _TYPE_24_AUXILIARY_PART_B, _TYPE_24_PART_B)
    variants = message_type.copy()
    variants[rows] = np.where(is_part_a, _TYPE_24_PART_A, part_b_variants)
    return variants


def _decode_fields(
    payloads: np.ndarray, bit_counts: np.ndarray, variants: np.ndarray, row_status: np.ndarray
) -> tuple[dict[str, np.ndarray], dict[str, pa.Array]]:
    """Return the motion and detail columns. Sets `row_status` to `bad_payload` for a message that is too short."""
    row_count = len(row_status)
    motion = {name: np.full(row_count, np.nan) for name in _MOTION_FIELDS}
    decoded_details: dict[str, list[_DecodedField]] = {name: [] for name in DETAIL_FIELDS}
    for layout in _MESSAGE_LAYOUTS:
        has_layout_by_variant = np.isin(np.arange(_VARIANT_LIMIT), layout.variants)
        rows = np.flatnonzero(has_layout_by_variant[variants] & (row_status == UNCLASSIFIED))
        if not len(rows):
            continue
        min_bit_count = max(field.min_message_bits for field in layout.fields.values())
        row_status[rows[bit_counts[rows] < min_bit_count]] = ROW_STATUS_CODES["bad_payload"]
        for name, field in layout.fields.items():
            if field.is_text:
                decoded_details[name].append(_DecodedField(rows=rows, values=_read_text(payloads, rows, field)))
                continue
            numbers = _read_integers(payloads, rows, field) / field.divisor
            if name in motion:
                motion[name][rows] = numbers
            else:
                decoded_details[name].append(_DecodedField(rows=rows, values=pa.array(numbers)))
    details = {name: _build_column(decoded, row_count) for name, decoded in decoded_details.items() if decoded}
    return motion, details


def _read_integers(payloads: np.ndarray, rows: np.ndarray, field: _BitField) -> np.ndarray:
    return read_bits(payloads, rows, field.start_bit, field.bit_count, field.is_signed)


def _read_text(payloads: np.ndarray, rows: np.ndarray, field: _BitField) -> pa.Array:
    """Decode six-bit ASCII, in which codes 0 to 31 are "@" to "_", and codes 32 to 63 equal their ASCII values."""
    char_count = field.bit_count // BITS_PER_CHAR
    first_char, bit_offset = divmod(field.start_bit, BITS_PER_CHAR)
    chars = payloads[rows, first_char : first_char + char_count + 1]
    codes = ((chars[:, :-1] << bit_offset) | (chars[:, 1:] >> (BITS_PER_CHAR - bit_offset))) & _CHAR_MASK
    ascii_codes = np.where(codes < ord(" "), codes + ord("@"), codes)
    is_padding = np.maximum.accumulate(codes == 0, axis=1)  # the text ends at the first "@"
    ascii_codes[is_padding] = ord(" ")
    padded = pa.FixedSizeBinaryArray.from_buffers(pa.binary(char_count), len(rows), [None, pa.py_buffer(ascii_codes)])
    return pc.ascii_rtrim_whitespace(padded.cast(pa.binary()).cast(pa.string()))


def _build_column(decoded_fields: list[_DecodedField], row_count: int) -> pa.Array:
    """Combine a field's values from several layouts into one column, which is null in the other rows."""
    rows = np.concatenate([decoded.rows for decoded in decoded_fields])
    values = pa.concat_arrays([decoded.values for decoded in decoded_fields])
    return pc.scatter(values, pa.array(rows), max_index=row_count - 1)
