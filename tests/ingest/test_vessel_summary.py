import pyarrow as pa
import pytest

from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.ingest.vessel_summary import summarise_vessels
from aisnav_spark.lake.schemas import VESSEL_HISTORY


@pytest.mark.parametrize(
    ("spans_s", "expected_name"),
    [
        pytest.param([("CEDAR", 0, 9000), ("C?DAR", 9360, 9361)], "CEDAR", id="corrupt last report"),
        pytest.param([("CEDAR", 0, 9000), ("BIRCH", 9360, 9720)], "BIRCH", id="renamed"),
        pytest.param([("CEDAR", 0, 9000), ("BIRCH", 9360, 9360), ("BIRCH", 99_000, 99_000)], "BIRCH", id="on two days"),
        pytest.param([("CEDAR", 0, 0), ("BIRCH", 360, 360), (None, 720, 9000)], "BIRCH", id="each reported once"),
        pytest.param([(None, 0, 9000)], None, id="never reported"),
    ],
)
def test_a_vessel_has_its_latest_repeated_name(spans_s, expected_name):
    rows = [
        {"vessel_id": "1", "name": name, "start_time": start_s * SECOND_US, "end_time": end_s * SECOND_US}
        for name, start_s, end_s in spans_s
    ]
    assert summarise_vessels(pa.Table.from_pylist(rows, VESSEL_HISTORY))["name"].to_pylist() == [expected_name]
