import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

import aisnav_spark
from aisnav_spark.core.progress import Progress
from aisnav_spark.core.terminal import print_json, print_line, print_table

CONTROLS = "\x00\x07\x08\r\n\x1b\x7f\x85\x9b\x9d\u061c\u200f\u2028\u202e\u2066\udc9b"


def test_table_prints_markup_and_escape_sequences_as_text(capsys):
    name = "[red]:ship:\x1b[2J" + "x" * 200
    print_table([{"name": name, "eta": datetime(2024, 3, 1, tzinfo=UTC)}, {"name": None}], ["name", "eta"])
    header, first, second = capsys.readouterr().out.splitlines()
    assert header.split() == ["name", "eta"]
    assert first.rstrip() == name.replace("\x1b", r"\x1b") + "  2024-03-01 00:00"
    assert not second.strip()


@pytest.mark.parametrize("print_text", [print_line, print_json, lambda text: Progress().log_message(text)])
def test_control_characters_are_escaped(capsys, print_text):
    print_text(CONTROLS)
    line = "".join(capsys.readouterr()).removesuffix("\n")
    assert line.isprintable()
    assert line.count("\\") == len(CONTROLS)


def test_other_characters_are_unchanged(capsys):
    text = "Ærø\u00a0东京\u3000می\u200cرود C:\\ais"
    print_line(text)
    assert capsys.readouterr().out == f"{text}\n"


def test_json_preserves_control_characters(capsys):
    print_json({"name": CONTROLS})
    assert json.loads(capsys.readouterr().out) == {"name": CONTROLS}


def test_only_the_modules_that_escape_text_print_it():
    sources = Path(aisnav_spark.__file__).parent.rglob("*.py")
    output_pattern = r"\b(print|s?echo)\(|\bstd(out|err)\.write"
    printing_modules = {source.stem for source in sources if re.search(output_pattern, source.read_text())}
    assert printing_modules == {"terminal", "progress"}
