"""An NMEA log that is read in several splits."""

from hypothesis import given
from hypothesis import strategies as st

from tests.ingest.reader import load_content
from tests.ingest.samples import POSITION_SENTENCE, RECEIVE_EPOCH_S, STATIC_SENTENCES, add_tag_block


def make_log_lines():
    """700 positions, each followed by a two-part static report. Every seventh report lacks its second part."""
    lines = []
    for index in range(700):
        static_parts = STATIC_SENTENCES[:1] if index % 7 == 0 else STATIC_SENTENCES
        lines += [add_tag_block(sentence, RECEIVE_EPOCH_S + index) for sentence in (POSITION_SENTENCE, *static_parts)]
    return lines


NMEA_LOG_LINES = make_log_lines()


@given(st.sets(st.integers(1, len(NMEA_LOG_LINES) - 1), max_size=4))
def test_result_is_independent_of_split_boundaries(split_lines):
    result = load_content("\n".join(NMEA_LOG_LINES), split_starts=sorted(split_lines))
    assert result.row_status_counts == {"position": 700, "details": 600, "other": 600, "orphan_part": 100}
    assert len(result.positions) == 700
