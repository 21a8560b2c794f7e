"""Reading a lake as any Delta reader would: at each table's latest version, whatever `runs` records."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
from deltalake import DeltaTable

from aisnav_spark.lake.schemas import TABLES

SPARSE_ENGINE_ARGUMENTS = ("--set", "patterns.engine=sparse")  # fits far faster than MLlib


def read_table(lake_path: Path, table_name: str) -> pa.Table:
    return DeltaTable(lake_path / table_name).to_pyarrow_dataset().to_table()


def read_sorted_rows(lake_path: Path, table_name: str, *ignored_columns: str) -> list[dict[str, Any]]:
    """Return the rows in an order that depends on their content alone."""
    return sorted(read_table(lake_path, table_name).drop_columns(list(ignored_columns)).to_pylist(), key=repr)


def sort_rows(table: pa.Table) -> pa.Table:
    """Sort by the scalar columns, which identify a row in every table."""
    return table.sort_by([(field.name, "ascending") for field in table.schema if not field.type.num_fields])


def assert_tables_equal(lake_path: Path, expected_lake: Path, table_names: Iterable[str] = TABLES) -> None:
    for name in table_names:
        assert sort_rows(read_table(lake_path, name)) == sort_rows(read_table(expected_lake, name)), name


def list_commit_engines(table: DeltaTable, first_version: int = 0) -> set[str]:
    """Return the writers that `commitInfo` names from `first_version` on: "delta-rs", "Apache-Spark" or both."""
    commits = (commit for commit in table.history() if commit["version"] >= first_version)
    return {re.split("[:/]", commit["engineInfo"])[0] for commit in commits}


def count_delta_commits(lake_path: Path) -> int:
    """Count the commits of all the lake's tables."""
    return len(list(lake_path.glob("*/_delta_log/*.json")))
