"""The demo, against starting Spark and writing 15 small Delta tables."""

from pathlib import Path

from benchmarks.commands import measure_bare_session
from benchmarks.measure import Rows, measure_aisnav


def generate_rows(directory: Path) -> Rows:
    yield "Work", "Time and memory", "Against the bare session"
    bare_session = measure_bare_session()
    yield "A bare Spark session that writes and reads 15 small Delta tables", bare_session, ""
    demo = measure_aisnav("demo", "--lake", directory / "lake")
    yield "`aisnav demo`", demo, f"{demo.seconds / bare_session.seconds:.2f} times as long"
