import pyarrow as pa
import pytest

from aisnav_spark.ingest.inference.vessel_ids import normalise_vessel_ids


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([219000001, None, 219000001], ["219000001", None, "219000001"]),
        (["219000001", "219000001.0", "219 000 001", '="219000001"'], ["219000001"] * 4),
        (["219000001", "N/A", "", "ANNA"], ["219000001", None, None, "ANNA"]),
    ],
)
def test_ids_lose_their_number_formatting(cells, expected):
    vessel_ids = normalise_vessel_ids(pa.array(cells))
    assert vessel_ids.dictionary.take(vessel_ids.indices).to_pylist() == expected
