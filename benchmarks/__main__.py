"""Run the benchmarks named on the command line, or all of them, and rewrite their tables."""

import importlib
import re
import sys
import tempfile
from pathlib import Path

_PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"


def _run_benchmark(name: str) -> str:
    """Print each row as it is measured, and return the Markdown table."""
    benchmark = importlib.import_module(f"benchmarks.{name}")
    lines = []
    with tempfile.TemporaryDirectory(prefix="aisnav-bench-") as directory:
        for cells in benchmark.generate_rows(Path(directory)):
            lines.append(f"| {' | '.join(map(str, cells))} |")
            print(lines[-1], flush=True)
    header, *body = lines
    separator = "|---" * len(cells) + "|"
    return "\n".join([header, separator, *body])


def _replace_table(name: str, table: str) -> None:
    marker_and_table = rf"(<!-- {name} -->\n)(\|.*\n)*"
    _PAGE.write_text(re.sub(marker_and_table, lambda match: f"{match[1]}{table}\n", _PAGE.read_text()))


def main(requested_names: list[str]) -> None:
    known_names = re.findall(r"<!-- (\w+) -->", _PAGE.read_text())
    if unknown_names := set(requested_names) - set(known_names):
        sys.exit(f"There is no benchmark {', '.join(unknown_names)}. Choose from: {', '.join(known_names)}.")
    for name in requested_names or known_names:
        _replace_table(name, _run_benchmark(name))


if __name__ == "__main__":
    main(sys.argv[1:])
