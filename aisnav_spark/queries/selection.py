"""The `select.*` settings, applied to a lake's vessels."""

from itertools import compress

import pyarrow as pa

from aisnav_spark.config import Select
from aisnav_spark.core.ship_types import match_vessel_types
from aisnav_spark.lake.lake import Lake
from aisnav_spark.sails.selection import Selection


def match_selected_vessels(lake: Lake, select: Select) -> dict[str, bool]:
    """Map each vessel's ID to whether `select.vessel_types` includes its type. Empty if that setting is empty."""
    if not select.vessel_types:
        return {}
    vessels = lake.collect_table("vessels", ["vessel_id", "type", "type_code"])
    return dict(zip(vessels["vessel_id"].to_pylist(), match_vessel_types(vessels, select.vessel_types), strict=True))


def read_selection(lake: Lake, select: Select) -> Selection:
    is_selected_by_id = match_selected_vessels(lake, select)
    vessel_ids = pa.array(compress(is_selected_by_id, is_selected_by_id.values()), pa.string())
    return Selection(start=select.start, end=select.end, vessel_ids=vessel_ids if select.vessel_types else None)
