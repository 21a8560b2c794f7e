"""Queries on a lake whose vessels have long names, or names with control characters."""

import tracemalloc

import pyarrow as pa
import pytest

from aisnav_spark.core.text import MAX_DETAIL_CHARS
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.schemas import VESSELS
from aisnav_spark.queries.vessel_names import read_vessel_names
from aisnav_spark.queries.view import LakeView

LONG_TEXT = "Ø" * 20_000


@pytest.fixture
def lake(tmp_path):
    names_by_id = {"a": LONG_TEXT, "b": "ANNA\x1b]0;\x07\u202e", "c": "Großenbrode", LONG_TEXT + "d": None}
    names_by_id |= {str(index): f"VESSEL {index}" for index in range(1000)}
    rows = [{"vessel_id": vessel_id, "name": name} for vessel_id, name in names_by_id.items()]
    lake = Lake(tmp_path / "lake")
    with lake.open_transaction("run"):
        lake.write_table("vessels", pa.Table.from_pylist(rows, VESSELS))
    return lake


def test_a_stored_name_is_truncated(lake):
    assert read_vessel_names(lake, pa.array(["a"])) == {"a": LONG_TEXT[:MAX_DETAIL_CHARS]}


def test_the_vessel_filter_does_not_pad_every_string_to_the_longest(lake):
    tracemalloc.start()
    try:
        view = LakeView(lake, {}, vessels=[LONG_TEXT, "großenbrode"])
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    ((_, _, vessel_ids),) = view.get_conditions("vessels")
    assert vessel_ids.to_pylist() == ["a", "c"]
    assert peak_bytes < 10**7  # one padded column takes 80 MB


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (["vessels", "--vessel", "ANNA 0"], r"Did you mean ANNA\x1b]0;\x07\u202e?"),
        (["table\x9b"], r"no table table\x9b"),
        (["vessels", "file\x9b2J"], r"file\x9b2J"),
    ],
)
def test_an_error_message_escapes_control_characters(lake, tmp_path, aisnav, arguments, expected_text):
    result = aisnav("export", *arguments, "--out", tmp_path / "out.csv", "--lake", lake.location)
    assert result.status == 2
    assert expected_text in result.err
