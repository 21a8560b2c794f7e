"""The details of vessels on a feed."""

import pyarrow as pa

from aisnav_spark.core.ship_types import TYPE_NAMES, classify_ship_type
from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.lake.schemas import VESSELS
from aisnav_spark.streaming.vessels import DETAILS_SCHEMA, merge_details, summarise_details


def build_details(time_s, **values):
    times = dict.fromkeys(("start_time", "end_time"), (86_400 + time_s) * SECOND_US)
    return pa.Table.from_pylist([{"vessel_id": "A", **times, **values}], DETAILS_SCHEMA)


def test_details_are_stored_when_new_when_confirmed_and_hourly():
    details = DETAILS_SCHEMA.empty_table()
    ship_types = []
    for time_s in (0, 30, 360, 720, 3960):
        details, rows = merge_details(details, build_details(time_s, type="cargo", type_code=71))
        ship_types.append(rows["ship_type"].to_pylist())
    assert ship_types == [["71"], [], ["71"], [], ["71"]]
    assert len(details) == 1


def test_a_confirmed_report_replaces_the_stored_value():
    stored_vessels = pa.Table.from_pylist([{"vessel_id": "A", "name": "OLD", "length_m": 80.0}], VESSELS)
    details = DETAILS_SCHEMA.empty_table()
    summaries = []
    for time_s in (0, 360):
        details, _ = merge_details(details, build_details(time_s, name="NEW", type="tug"))
        summaries += summarise_details(details, stored_vessels).select(["name", "type", "length_m"]).to_pylist()
    assert summaries == [{"name": name, "type": "tug", "length_m": 80.0} for name in ("OLD", "NEW")]


def test_update_reads_each_stored_type_name_as_itself():
    assert [classify_ship_type(name) for name in TYPE_NAMES] == list(TYPE_NAMES)
