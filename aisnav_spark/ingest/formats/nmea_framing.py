r"""Numba kernels for NMEA framing: checksums, receive times and multi-part messages.

A line has this form, in which all but the sentence is optional:

    prefix \tag block*checksum\ !xxVDM,part count,part number,sequence ID,channel,payload,fill bits*checksum suffix

The suffix may hold more sentences, as a JSON array does. Each sentence is a row, and so is a line without one.

A row's status depends only on the `CONTEXT_LINES` lines on either side of it, so the result for a file does not depend
on how it is split. In every kernel, `data` is the bytes of all lines, and `start` and `end` are offsets into it.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numba import njit

from aisnav_spark.core.arrow import get_buffers
from aisnav_spark.ingest.limits import MAX_LINE_BYTES
from aisnav_spark.ingest.reports import ROW_STATUS_CODES, UNCLASSIFIED

BITS_PER_CHAR = 6
_MAX_PART_COUNT = 9  # the field has one digit
_MAX_PART_GAP_LINES = 24  # between one part of a message and the next, on a feed that merges many stations
CONTEXT_LINES = _MAX_PART_COUNT * _MAX_PART_GAP_LINES
_MAX_PAYLOAD_CHARS = 72  # the longest message that is decoded, type 5, has 71
_MIN_MESSAGE_BITS = 38  # message type, repeat indicator and MMSI
_MAX_FILL_BITS = BITS_PER_CHAR - 1
_MIN_SENTENCE_CHARS = len("!AIVDM,1,1,,,,")  # before the checksum
_SENTENCE_COMMA_COUNT = 6  # some receivers append fields after the fill bits
_CHECKSUM_CHARS = len("*5C")
_MAX_TAG_NAME_CHARS = len("1G2")  # most names are one letter
_MAX_NUMBER_CHARS = 30  # keeps a number finite; an epoch in nanoseconds has 19 digits
MIN_UNLABELLED_EPOCH_S = 1_000_000_000  # September 2001; a smaller number beside a sentence may be an MMSI
_GROUP_ID_MODULUS = 1e9  # keeps a group ID of any length within int64
_KEY_HASH_MULTIPLIER = 31
_EPOCH_DAY_NUMBER = 719_469  # the day number of 1970-01-01, if 1 March of year 0 is day 1
_MISSING = -1  # in place of a checksum, an offset or a row
_INVALID_CHECKSUM = 256  # equals no XOR of bytes

# Numba cannot read a global dictionary, and compiles these as constants.
_OTHER = ROW_STATUS_CODES["other"]
_BLANK = ROW_STATUS_CODES["blank"]
_LINE_TOO_LONG = ROW_STATUS_CODES["line_too_long"]
_BAD_SENTENCE = ROW_STATUS_CODES["bad_sentence"]
_BAD_CHECKSUM = ROW_STATUS_CODES["bad_checksum"]
_BAD_PAYLOAD = ROW_STATUS_CODES["bad_payload"]
_ORPHAN_PART = ROW_STATUS_CODES["orphan_part"]

_SPACE = ord(" ")  # the lower codes are control characters
_EXCLAMATION_MARK = ord("!")
_HASH = ord("#")
_DOLLAR = ord("$")
_ASTERISK = ord("*")
_COMMA = ord(",")
_HYPHEN = ord("-")
_DOT = ord(".")
_ZERO = ord("0")
_NINE = ord("9")
_COLON = ord(":")
_FIRST_LETTER = ord("A")
_LAST_LETTER = ord("Z")
_BACKSLASH = ord("\\")
_TIME_TAG = ord("c")
_GROUP_TAG = ord("g")
_AIS_FORMATTER_PREFIX = np.frombuffer(b"VD", np.uint8)  # VDM or VDO
_GATEHOUSE_TIME_PREFIX = np.frombuffer(b"$PGHP,1,", np.uint8)
_IS_MARK_BYTE = np.isin(np.arange(256), (_EXCLAMATION_MARK, _DOLLAR, _BACKSLASH))
_HEX_DIGIT_VALUES = np.array(["0123456789abcdef".find(chr(code).lower()) for code in range(256)])  # -1 for a non-digit

# Payload characters: "0" to "W" encode 0 to 39, and "`" to "w" encode 40 to 63.
_LOW_RANGE_FIRST = ord("0")
_LOW_RANGE_LAST = ord("W")
_HIGH_RANGE_FIRST = ord("`")
_HIGH_RANGE_LAST = ord("w")
_HIGH_RANGE_OFFSET = _HIGH_RANGE_FIRST - 40

# One record for each row.
_SENTENCE_DTYPE = np.dtype(
    [
        ("tag_epoch", np.float64),  # from a tag block or a Gatehouse sentence, in any unit; else 0
        ("trailing_epoch", np.float64),  # from the last field of the line, in any unit; else 0
        ("message_key", np.int64),  # a hash of group ID, sequence ID and channel, shared by a message's parts
        ("line_index", np.int32),
        # The other fields are valid only if the sentence has a correct checksum.
        ("prefix_start", np.int32),  # the start of the line, or the end of its previous sentence
        ("prefix_end", np.int32),  # the first tag block, or else `start`
        ("start", np.int32),  # the "!" or "$"
        ("suffix_start", np.int32),  # after the checksum
        ("suffix_end", np.int32),  # the end of the line, or the start of its next sentence
        ("payload_start", np.int32),
        ("payload_end", np.int32),
        ("part_count", np.int8),
        ("part_number", np.int8),  # 1-based
        ("fill_bits", np.int8),
        ("has_correct_checksum", np.bool_),
    ],
    align=True,
)


class FramedLines(NamedTuple):
    """The rows of a batch of lines."""

    data: np.ndarray  # the bytes of all lines
    row_status: np.ndarray  # UNCLASSIFIED for a valid AIS sentence
    sentences: np.ndarray  # of `_SENTENCE_DTYPE`


def parse_sentences(lines: pa.Array) -> FramedLines:
    """Find and validate the sentences in `lines`, and locate their fields."""
    data, line_offsets = get_buffers(lines)
    max_row_count = len(lines) + np.count_nonzero(data == _ASTERISK)  # a line's further rows each follow a checksum
    row_status = np.zeros(max_row_count, np.int8)
    sentences = np.zeros(max_row_count, _SENTENCE_DTYPE)
    row_count = _parse_lines(data, line_offsets, row_status, sentences)
    return FramedLines(data=data, row_status=row_status[:row_count], sentences=sentences[:row_count])


@njit(cache=True)
def has_prefix(data: np.ndarray, start: int, end: int, prefix: np.ndarray) -> bool:
    if start + len(prefix) > end:
        return False
    for index in range(len(prefix)):  # noqa: SIM110 - numba does not compile generator expressions
        if data[start + index] != prefix[index]:
            return False
    return True


@njit(cache=True)
def parse_decimal(data: np.ndarray, start: int, end: int) -> tuple[float, int]:
    """Return the unsigned decimal at `start` (0 if there is none), and the offset after it."""
    digits = 0.0
    divisor = 0.0  # 0 until the decimal point
    offset = start
    end = min(end, start + _MAX_NUMBER_CHARS)
    while offset < end and (_ZERO <= data[offset] <= _NINE or (data[offset] == _DOT and divisor == 0)):
        if data[offset] == _DOT:
            divisor = 1.0
        else:
            digits = 10 * digits + (data[offset] - _ZERO)
            divisor = 10 * divisor
        offset += 1
    return (digits / divisor if divisor else digits), offset


@njit(cache=True)
def _read_checksums(data: np.ndarray, start: int, end: int) -> tuple[int, int, int, int]:
    """Scan from `start` to the next "*".

    Returns:
        The offset of the "*"; the XOR of the bytes before it; the checksum after it, `_MISSING`, or `_INVALID_CHECKSUM`
        if that is not hexadecimal; and the number of commas before it.
    """
    computed_checksum = 0
    comma_count = 0
    offset = start
    for char in data[start:end]:
        if char == _ASTERISK:
            break
        computed_checksum ^= char
        comma_count += char == _COMMA
        offset += 1
    if offset + _CHECKSUM_CHARS > end:
        return offset, computed_checksum, _MISSING, comma_count
    high_digit = _HEX_DIGIT_VALUES[data[offset + 1]]
    low_digit = _HEX_DIGIT_VALUES[data[offset + 2]]
    declared_checksum = 16 * high_digit + low_digit if min(high_digit, low_digit) >= 0 else _INVALID_CHECKSUM
    return offset, computed_checksum, declared_checksum, comma_count


@njit(cache=True, inline="always")
def find_byte(data: np.ndarray, start: int, end: int, byte: int) -> int:
    """Return the offset of the first `byte` from `start`, or `end` if there is none."""
    offset = start
    while offset < end and data[offset] != byte:
        offset += 1
    return min(offset, end)


@njit(cache=True, inline="always")
def _find_mark(data: np.ndarray, start: int, end: int) -> int:
    """Return the offset of the first byte from `start` that may begin a sentence or a tag block, or else `end`."""
    offset = start
    while offset < end and not _IS_MARK_BYTE[data[np.uint64(offset)]]:  # an unsigned index needs no wrap-around
        offset += 1
    return offset


@njit(cache=True, inline="always")
def _is_sentence_start(data: np.ndarray, start: int, end: int) -> bool:
    """Whether `start` has "!" or "$" and a talker's first letter. Other cells of a row may have those marks too."""
    is_start_mark = data[start] == _EXCLAMATION_MARK or data[start] == _DOLLAR
    return is_start_mark and start + 1 < end and _FIRST_LETTER <= data[start + 1] <= _LAST_LETTER


@njit(cache=True, inline="always")
def _find_tag_block_end(data: np.ndarray, start: int, end: int) -> int:
    """Return the offset of the backslash that closes a tag block at `start`, or `_MISSING` if none starts there.

    A backslash that is doubled, or that starts an escape in JSON, is not followed by a tag's name and a colon.
    """
    if data[start] != _BACKSLASH:
        return _MISSING
    tag_end = find_byte(data, start + 1, end, _BACKSLASH)
    name_limit = min(start + _MAX_TAG_NAME_CHARS + 2, tag_end)
    has_tag_name = find_byte(data, start + 1, name_limit, _COLON) < name_limit
    return tag_end if has_tag_name and tag_end < end else _MISSING


@njit(cache=True, inline="always")
def _find_next_sentence(data: np.ndarray, start: int, end: int) -> int:
    """Return the offset of the first AIS sentence from `start`, or `end` if there is none."""
    offset = start
    while offset < end:
        if _is_sentence_start(data, offset, end) and has_prefix(data, offset + 3, end, _AIS_FORMATTER_PREFIX):
            return offset
        offset = _find_mark(data, offset + 1, end)
    return end


@njit(cache=True)
def _parse_tag_block(data: np.ndarray, start: int, end: int) -> tuple[float, float, bool]:
    """Parse the tag block between the backslashes at `start` and `end`.

    Returns:
        The epoch in `c:` or 0; the group ID, which is the last number in `g:1-2-1234`, or 0; and whether the checksum
        is correct, absent or 00, which some writers put on every block.
    """
    asterisk, computed_checksum, declared_checksum, _ = _read_checksums(data, start + 1, end)
    epoch = 0.0
    group_id = 0.0
    for offset in range(start + 1, asterisk - 1):
        if data[offset + 1] == _COLON and (offset == start + 1 or data[offset - 1] == _COMMA):
            if data[offset] == _TIME_TAG:
                epoch, _ = parse_decimal(data, offset + 2, asterisk)
            elif data[offset] == _GROUP_TAG:
                group_id, number_end = parse_decimal(data, offset + 2, asterisk)
                while number_end < asterisk and data[number_end] == _HYPHEN:
                    group_id, number_end = parse_decimal(data, number_end + 1, asterisk)
    return epoch, group_id, declared_checksum <= 0 or declared_checksum == computed_checksum


@njit(cache=True)
def compute_epoch_s(year: float, month: float, day: float, hour: float, minute: float, second: float) -> float:
    """Convert a UTC date and time to seconds since 1970, or to 0 if a component is out of its range."""
    is_valid_date = 1 <= month <= 12 and 1 <= day <= 31
    is_valid_time = hour < 24 and minute < 60 and second < 60
    if not (is_valid_date and is_valid_time):
        return 0.0
    # Start the year in March, so that a leap day is its last.
    if month <= 2:
        year -= 1
        month += 9
    else:
        month -= 3
    days_before_year = 365 * year + year // 4 - year // 100 + year // 400
    days_before_month = (153 * month + 2) // 5
    epoch_day = days_before_year + days_before_month + day - _EPOCH_DAY_NUMBER
    return 86_400 * epoch_day + 3600 * hour + 60 * minute + second


@njit(cache=True)
def _parse_gatehouse_time(data: np.ndarray, start: int, end: int) -> float:
    """Convert `year,month,day,hour,minute,second,millisecond` to an epoch in milliseconds."""
    fields = np.zeros(7)
    offset = start
    for index in range(len(fields)):
        fields[index], offset = parse_decimal(data, offset, end)
        offset += 1
    year, month, day, hour, minute, second, millisecond = fields
    return 1000 * compute_epoch_s(year, month, day, hour, minute, second) + millisecond


@njit(cache=True)
def _parse_trailing_epoch(data: np.ndarray, start: int, end: int) -> float:
    """Return the last field after the checksum if it is a number that can only be an epoch, or else 0."""
    while end > start and data[end - 1] <= _SPACE:
        end -= 1
    number_start = end
    while number_start > start and (_ZERO <= data[number_start - 1] <= _NINE or data[number_start - 1] == _DOT):
        number_start -= 1
    # Digits after a letter are the end of another field, such as the station "r003669946".
    is_whole_field = number_start > start and data[number_start - 1] < _FIRST_LETTER
    epoch, _ = parse_decimal(data, number_start, end)
    return epoch if is_whole_field and epoch >= MIN_UNLABELLED_EPOCH_S else 0.0


@njit(cache=True)
def _parse_sentence_fields(data: np.ndarray, start: int, asterisk: int, comma_count: int, sentence: np.void) -> bool:
    """Fill the record `sentence` from the VDM or VDO sentence at `start`, and return whether that is well formed."""
    if asterisk - start < _MIN_SENTENCE_CHARS:
        return False
    # Up to the sequence ID, "!xxVDM,2,1," has fixed offsets.
    if data[start + 6] != _COMMA or data[start + 8] != _COMMA or data[start + 10] != _COMMA:
        return False
    part_count = data[start + 7] - _ZERO
    part_number = data[start + 9] - _ZERO

    offset = start + 11
    key_field_count = 0
    while offset < asterisk and key_field_count < 2:  # the sequence ID and the channel
        key_field_count += data[offset] == _COMMA
        sentence["message_key"] = _KEY_HASH_MULTIPLIER * sentence["message_key"] + data[offset]
        offset += 1

    has_extra_fields = comma_count > _SENTENCE_COMMA_COUNT
    payload_end = find_byte(data, offset, asterisk, _COMMA) if has_extra_fields else asterisk - 2
    sentence["part_count"] = part_count
    sentence["part_number"] = part_number
    sentence["payload_start"] = offset
    sentence["payload_end"] = payload_end
    sentence["fill_bits"] = data[payload_end + 1] - _ZERO
    is_payload_delimited = data[payload_end] == _COMMA and offset <= payload_end
    return is_payload_delimited and 1 <= part_number <= part_count <= _MAX_PART_COUNT


@njit(cache=True)
def _parse_lines(data: np.ndarray, line_offsets: np.ndarray, row_status: np.ndarray, sentences: np.ndarray) -> int:
    """Fill `row_status` and `sentences`, and return the number of rows.

    A sentence's `tag_epoch` is that of its tag block, or else of a Gatehouse sentence on the previous non-blank line.

    Args:
        data: The bytes of all lines.
        line_offsets: The start of each line in `data`, followed by the end of the last.
        row_status: Zeros, for at least as many rows as the lines have.
        sentences: Likewise, of `_SENTENCE_DTYPE`.
    """
    gatehouse_epoch = 0.0
    gatehouse_row = 0
    line_index = 0
    prefix_start = line_offsets[0]
    row = -1
    while line_index < len(line_offsets) - 1:
        row += 1
        sentence = sentences[row]
        sentence["line_index"] = line_index
        sentence["prefix_start"] = prefix_start
        offset = prefix_start
        end = line_offsets[line_index + 1]
        prefix_start = end
        line_index += 1
        while offset < end and data[offset] <= _SPACE:
            offset += 1
        if end - sentence["prefix_start"] > MAX_LINE_BYTES:  # the reader has cut it, perhaps with its time
            row_status[row] = _LINE_TOO_LONG
            continue
        if offset == end:
            row_status[row] = _BLANK
            continue
        is_comment = data[offset] == _HASH
        if row - gatehouse_row <= _MAX_PART_GAP_LINES:
            sentence["tag_epoch"] = gatehouse_epoch
        gatehouse_epoch = 0.0

        # Advance to the sentence, and parse any tag blocks before it.
        first_tag_start = _MISSING
        has_valid_tags = True
        while offset < end and not _is_sentence_start(data, offset, end):
            tag_end = _find_tag_block_end(data, offset, end)
            if tag_end == _MISSING:
                offset = _find_mark(data, offset + 1, end)
                continue
            if first_tag_start == _MISSING:
                first_tag_start = offset
            tag_epoch, group_id, is_valid_tag = _parse_tag_block(data, offset, tag_end)
            sentence["tag_epoch"] = tag_epoch or sentence["tag_epoch"]
            sentence["message_key"] += int(group_id % _GROUP_ID_MODULUS)
            has_valid_tags &= is_valid_tag
            offset = tag_end

        has_sentence = offset < end
        has_tags = first_tag_start != _MISSING
        asterisk, computed_checksum, declared_checksum, comma_count = _read_checksums(data, offset + 1, end)
        is_tag_block_only = has_tags and not has_sentence and data[end - 1] == _BACKSLASH
        if is_comment or is_tag_block_only:
            row_status[row] = _OTHER
            continue
        if not has_sentence or declared_checksum == _MISSING:
            row_status[row] = _BAD_SENTENCE
            continue

        suffix_start = asterisk + _CHECKSUM_CHARS
        suffix_end = _find_next_sentence(data, suffix_start, end)
        if suffix_end < end:  # the next row is on the same line
            line_index -= 1
            prefix_start = suffix_start
        if declared_checksum != computed_checksum or not has_valid_tags:
            row_status[row] = _BAD_CHECKSUM
            continue

        sentence["has_correct_checksum"] = True
        sentence["prefix_end"] = first_tag_start if has_tags else offset
        sentence["start"] = offset
        sentence["suffix_start"] = suffix_start
        sentence["suffix_end"] = suffix_end
        if suffix_start < suffix_end:
            sentence["trailing_epoch"] = _parse_trailing_epoch(data, suffix_start, suffix_end)
        if not has_prefix(data, offset + 3, end, _AIS_FORMATTER_PREFIX):  # after "!" and the talker ID
            row_status[row] = _OTHER
            if has_prefix(data, offset, end, _GATEHOUSE_TIME_PREFIX):
                gatehouse_epoch = _parse_gatehouse_time(data, offset + len(_GATEHOUSE_TIME_PREFIX), end)
                gatehouse_row = row
        elif not _parse_sentence_fields(data, offset, asterisk, comma_count, sentence):
            row_status[row] = _BAD_SENTENCE
    return row + 1


@njit(cache=True)
def assemble_messages(
    data: np.ndarray, sentences: np.ndarray, row_status: np.ndarray, time_us: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Join each message's parts, and decode its payload characters, on the row of its last part.

    A part's predecessor is the nearest of the previous `_MAX_PART_GAP_LINES` lines that has the same `message_key` and
    `part_count`, provided that it has the previous part number.

    Args:
        data: The bytes of all lines.
        sentences: The records from `parse_sentences`.
        row_status: Updated in place: `other` for the earlier parts of a complete message, `orphan_part` for the parts
            of an incomplete one, and `bad_payload` for a message that is too short or has an invalid character.
        time_us: Updated in place: a message gets the latest time of its parts.

    Returns:
        A matrix with each message's six-bit values in a row, and each message's length in bits.
    """
    row_count = len(row_status)
    payloads = np.zeros((row_count, _MAX_PAYLOAD_CHARS), np.uint8)
    bit_counts = np.zeros(row_count, np.int64)
    is_sentence = row_status == UNCLASSIFIED
    predecessor_rows = np.full(row_count, _MISSING)
    part_rows = np.empty(_MAX_PART_COUNT, np.int64)
    for row in range(row_count):
        if not is_sentence[row]:
            continue
        sentence = sentences[row]
        part_count = sentence["part_count"]
        if part_count > 1:
            row_status[row] = _ORPHAN_PART  # until the message is complete
            for earlier_row in range(row - 1, max(row - _MAX_PART_GAP_LINES, 0) - 1, -1):
                earlier = sentences[earlier_row]
                has_same_key = earlier["message_key"] == sentence["message_key"]
                if is_sentence[earlier_row] and has_same_key and earlier["part_count"] == part_count:
                    if earlier["part_number"] == sentence["part_number"] - 1:
                        predecessor_rows[row] = earlier_row
                    break
        if sentence["part_number"] != part_count:
            continue

        # Follow the predecessors from the last part to the first.
        missing_part_count = part_count
        part_row = row
        while missing_part_count > 0 and part_row != _MISSING:
            missing_part_count -= 1
            part_rows[missing_part_count] = part_row
            part_row = predecessor_rows[part_row]
        if missing_part_count > 0:
            continue

        char_count = 0
        has_valid_chars = True
        for part_row in part_rows[:part_count]:
            row_status[part_row] = _OTHER
            time_us[row] = max(time_us[row], time_us[part_row])
            for char in data[sentences[part_row]["payload_start"] : sentences[part_row]["payload_end"]]:
                is_in_low_range = (char >= _LOW_RANGE_FIRST) & (char <= _LOW_RANGE_LAST)
                is_in_high_range = (char >= _HIGH_RANGE_FIRST) & (char <= _HIGH_RANGE_LAST)
                has_valid_chars &= is_in_low_range | is_in_high_range
                if char_count < _MAX_PAYLOAD_CHARS:
                    range_offset = _LOW_RANGE_FIRST if char < _HIGH_RANGE_FIRST else _HIGH_RANGE_OFFSET
                    payloads[row, char_count] = char - range_offset
                char_count += 1
        bit_counts[row] = BITS_PER_CHAR * char_count - min(max(sentence["fill_bits"], 0), _MAX_FILL_BITS)
        is_valid = has_valid_chars and bit_counts[row] >= _MIN_MESSAGE_BITS
        row_status[row] = UNCLASSIFIED if is_valid else _BAD_PAYLOAD
    return payloads, bit_counts


@njit(cache=True)
def read_bits(payloads: np.ndarray, rows: np.ndarray, start_bit: int, bit_count: int, is_signed: bool) -> np.ndarray:
    """Read a big-endian integer, in two's complement if `is_signed`, from each of the `rows` of `payloads`."""
    values = np.empty(len(rows), np.int64)
    first_char = start_bit // BITS_PER_CHAR
    last_char = (start_bit + bit_count - 1) // BITS_PER_CHAR
    trailing_bit_count = BITS_PER_CHAR * (last_char + 1) - start_bit - bit_count
    modulus = 1 << bit_count
    for index, row in enumerate(rows):
        value = 0
        for char_index in range(first_char, last_char + 1):
            value = (value << BITS_PER_CHAR) | payloads[row, char_index]
        value = (value >> trailing_bit_count) & (modulus - 1)
        is_negative = is_signed and (value >> (bit_count - 1)) != 0
        values[index] = value - modulus if is_negative else value
    return values
