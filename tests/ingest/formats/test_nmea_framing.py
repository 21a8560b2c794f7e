import random

import pyarrow as pa
import pytest

from aisnav_spark.config import Columns, Input
from aisnav_spark.ingest.formats.nmea import decode_messages
from aisnav_spark.ingest.formats.nmea_framing import parse_sentences
from aisnav_spark.ingest.formats.nmea_log_format import sniff_log_format
from aisnav_spark.ingest.limits import InvalidFileError
from aisnav_spark.ingest.reports import ROW_STATUSES, UNCLASSIFIED
from tests.ingest.reader import load_content
from tests.ingest.samples import (
    POSITION_SENTENCE,
    RECEIVE_EPOCH_S,
    STATIC_SENTENCES,
    add_tag_block,
    append_checksum,
    make_log,
    make_utc_time,
)

SENTENCE_BODY = POSITION_SENTENCE[1:-3]  # without "!" and the checksum
GATEHOUSE_SENTENCE = "$" + append_checksum("PGHP,1,2023,1,13,15,4,5,0,219,,2190047,1,00")
LOG_FORMATS = {
    "tag in seconds": add_tag_block(POSITION_SENTENCE),
    "tag in milliseconds": add_tag_block(POSITION_SENTENCE, RECEIVE_EPOCH_S * 1000),
    "ISO prefix": f"2023-01-13T15:04:05Z {POSITION_SENTENCE}",
    "bracketed prefix": f"[2023-01-13 15:04:05] {POSITION_SENTENCE}",
    "epoch prefix": f"{RECEIVE_EPOCH_S},{POSITION_SENTENCE}",
    "epoch suffix": f"{POSITION_SENTENCE},r003669946,{RECEIVE_EPOCH_S}",
    "Gatehouse": f"{GATEHOUSE_SENTENCE}\n{POSITION_SENTENCE}",
    "extra field": add_tag_block("!" + append_checksum(SENTENCE_BODY + ",12")),
    "doubled backslash": add_tag_block("\\" + POSITION_SENTENCE),
    "two tag blocks": "\\s:north*00\\" + add_tag_block(POSITION_SENTENCE),
    "empty channel": f"{RECEIVE_EPOCH_S} !{append_checksum(SENTENCE_BODY.replace(',A,', ',,'))}",
    "VDO from another talker": f"{RECEIVE_EPOCH_S} !{append_checksum(SENTENCE_BODY.replace('AIVDM', 'BSVDO'))}",
}


@pytest.mark.parametrize("text", LOG_FORMATS.values(), ids=LOG_FORMATS)
def test_each_log_format_gives_the_receive_time(text):
    expected_time = make_utc_time(2023, 1, 13, 15, 4, 5)
    assert load_content(text).get_rows("vessel_id", "time", "lon", "lat") == [
        ("219000001", expected_time, 10.25, -55.5)
    ]


def test_bad_checksums_and_orphan_parts_are_rejected():
    first_part, second_part = STATIC_SENTENCES
    corrupt_sentence = POSITION_SENTENCE[:-1] + "G"
    result = load_content(make_log([corrupt_sentence, second_part, POSITION_SENTENCE, first_part]))
    assert result.row_status_counts == {"position": 1, "bad_checksum": 1, "orphan_part": 2}


def test_log_without_any_time_is_invalid():
    with pytest.raises(InvalidFileError, match="receive time"):
        load_content(POSITION_SENTENCE)


def test_checksum_must_be_hexadecimal():
    checksum = POSITION_SENTENCE[-2:]
    candidates = [chr(code) + checksum[1] for code in range(32, 127)] + [checksum[0] + chr(c) for c in range(32, 127)]
    row_status = parse_sentences(pa.array([POSITION_SENTENCE[:-2] + candidate for candidate in candidates])).row_status
    accepted = {candidate for candidate, code in zip(candidates, row_status, strict=True) if code == UNCLASSIFIED}
    assert accepted == {checksum, checksum.lower()}


DAMAGED_LINES = {
    "tag checksum that is not hexadecimal": (f"\\c:{RECEIVE_EPOCH_S}*  \\{POSITION_SENTENCE}", "bad_checksum"),
    "epoch of 400 digits": (add_tag_block(POSITION_SENTENCE, "9" * 400 + "." + "9" * 400), "no_time"),
    "Gatehouse month 13": (f"${append_checksum('PGHP,1,2023,13,1,0,0,0,0')}\n{POSITION_SENTENCE}", "no_time"),
    "unclosed tag block": ("\\c:1673622245", "bad_sentence"),
    "overlong line": (add_tag_block(POSITION_SENTENCE) * 2000, "line_too_long"),
    "start mark alone": ("!", "bad_sentence"),
    "one checksum digit": (POSITION_SENTENCE[:-1], "bad_sentence"),
    "only commas": ("!" + append_checksum("AIVDM,1,1,,,,,,,"), "bad_payload"),
}


@pytest.mark.parametrize(("line", "expected_reason"), DAMAGED_LINES.values(), ids=DAMAGED_LINES)
def test_damaged_line_is_rejected(line, expected_reason):
    result = load_content(f"{add_tag_block(POSITION_SENTENCE)}\n{line}")
    assert [reject["reason"] for reject in result.rejects] == [expected_reason]


def replace_random_slice(text, generator):
    """Replace a random slice with a fragment of NMEA's syntax."""
    fragments = ["", *'!$\\*,:."#\0é', "9" * 400, "\\g:1-2-", "\\c:", "!AIVDM,2,1,", "$GPRMC,", "$GPZDA,", "$PGHP,1,"]
    start = generator.randrange(len(text) + 1)
    return text[:start] + generator.choice(fragments) + text[start + generator.choice([0, 1, 5, 100]) :]


def make_damaged_line(generator):
    """Damage a sentence before its checksum is computed, which reaches the field parsers, and then the whole line."""
    bodies = [
        *(sentence[1:-3] for sentence in (POSITION_SENTENCE, *STATIC_SENTENCES, GATEHOUSE_SENTENCE)),
        "AIVDM,1,1,,A,4026=nAvPqb000jFb0P2j0000000,0",
        "GPRMC,150405.00,A,5630.0,N,01110.0,E,0.1,10.0,130123,,,A",
        "GPZDA,150405.00,13,01,2023,,",
    ]
    sentence = "!" + append_checksum(replace_random_slice(generator.choice(bodies), generator))
    line = generator.choice(["%s", add_tag_block("%s"), "13/01/2023 15:04:05,%s,7", "%s,1673622245"]) % sentence
    return replace_random_slice(line, generator) if generator.random() < 0.5 else line


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("first_line", [POSITION_SENTENCE, f"13/01/2023 15:04:05,{POSITION_SENTENCE}"])
def test_each_damaged_line_gets_a_status(first_line):
    generator = random.Random(0)
    lines = [make_damaged_line(generator) for _ in range(5000)]
    log_format = sniff_log_format([first_line], Columns(), Input())
    decoded = decode_messages(pa.array(lines), Input(), log_format=log_format)
    assert set(decoded.line_indexes) == set(range(len(lines)))
    assert {"position", "other", "bad_sentence", "bad_checksum", "bad_payload", "orphan_part"} <= {
        ROW_STATUSES[code] for code in decoded.reports.row_status
    }
