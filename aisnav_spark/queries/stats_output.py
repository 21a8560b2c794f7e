"""The result of `compute_statistics`, as a file or as a table for the terminal."""

from pathlib import PurePath
from typing import Any

import pyarrow as pa

from aisnav_spark.core.errors import UserError
from aisnav_spark.core.terminal import print_line, print_table
from aisnav_spark.export.formats import WRITERS_BY_SUFFIX, LayerStream
from aisnav_spark.export.output_file import open_atomic_output

_SUFFIXES = (".csv", ".xlsx")
_NO_DATA = "no data"


def write_statistics(statistics: pa.Table, subject_name: str, output_location: str) -> None:
    suffix = PurePath(output_location).suffix.lower()
    if suffix not in _SUFFIXES:
        raise UserError(f"Cannot infer a format from the name {output_location}. End it in {' or '.join(_SUFFIXES)}.")
    batches = iter([statistics.schema.empty_table(), statistics])
    with open_atomic_output(output_location) as path:
        WRITERS_BY_SUFFIX[suffix](path, LayerStream(name=subject_name, geometry_type=None, batches=batches))


def _format_value(name: str, value: Any) -> Any:
    if name == "days_with_data" and not value:
        return _NO_DATA
    if name == "month":
        return f"{value:%Y-%m}"
    if isinstance(value, float):
        return f"{value:,.2f}" if name.endswith("_h") else f"{value:,.1f}"
    return f"{value:,}" if isinstance(value, int) else value


def print_statistics(statistics: pa.Table, subject_name: str) -> None:
    """Print all but the IDs and the empty columns. A heading has a line for each word, which keeps the table narrow."""
    if not len(statistics):
        print_line(f"The lake has no {subject_name}. `aisnav status` says what it holds.")
        return
    names = [name for name in statistics.column_names[1:] if statistics[name].null_count < len(statistics)]
    headings = {name: name.removesuffix("_name").replace("_", "\n") for name in names}
    rows = [{headings[name]: _format_value(name, row[name]) for name in names} for row in statistics.to_pylist()]
    figure_names = names[names.index("days_with_data") :]
    print_table(rows, list(headings.values()), right_aligned=[headings[name] for name in figure_names])
