"""Vessels and their names, for the rows of a query's result."""

from collections.abc import Sequence

import pyarrow as pa

from aisnav_spark.core.text import truncate_details
from aisnav_spark.lake.backend import Condition
from aisnav_spark.lake.lake import Lake


def read_vessels(lake: Lake, columns: Sequence[str], where: Sequence[Condition] = ()) -> pa.Table:
    """Read `columns` of `vessels`, which must include `name`.

    Names are truncated, since a lake from an earlier release may hold longer ones, and a query copies them to each row.
    """
    vessels = lake.collect_table("vessels", columns, where)
    return vessels.set_column(vessels.column_names.index("name"), "name", truncate_details(vessels["name"]))


def read_vessel_names(lake: Lake, vessel_ids: pa.Array) -> dict[str, str | None]:
    vessels = read_vessels(lake, ["vessel_id", "name"], [("vessel_id", "in", vessel_ids)])
    return dict(zip(vessels["vessel_id"].to_pylist(), vessels["name"].to_pylist(), strict=True))
