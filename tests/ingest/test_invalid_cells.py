"""No value in a row may raise, or affect another row."""

import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.ingest.reader import load_content, load_file

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

VALID_ROW = {
    "mmsi": "219000001",
    "time": "2024-03-19 10:00:07",
    "date": "2024-03-19",
    "lon": "11.25",
    "lat": "56.5",
    "ns": "N",
    "geom": "POINT (11.25 56.5)",
    "sog": "1.5",
    "cog": "40.5",
    "heading": "40",
    "status": "0",
    "typeofmobile": "Class A",
    "name": "ALDER",
    "shiptype": "70",
    "imo": "9383663",
    "length": "100",
    "draught": "3.5",
}
INVALID_TEXTS = [
    *("16736222450000001", "9" * 5000, "1e308", "-1e999", "nan", "²", "٣", "\x00", "\ufeff", '"', "(1"),
    *("9999-12-31 23:59:59", "2024-01-01 10:00:00." + "9" * 400, "9" * 400 + "N", "010800000000000000"),
    *("CIRCULARSTRING (0 0, 1 1, 2 0)", "GEOMETRYCOLLECTION (" * 2000, "POINT (1e999 e)", "POINT EMPTY"),
]
INVALID_ARRAYS = [
    pa.array([b"\xff\xfe"]),
    pa.array([b"\xff\xfe"]).view(pa.string()),
    pa.array([True]),
    pa.array([1e308]),
    pa.array([2**64 - 1], pa.uint64()),
    pa.array([Decimal(10**37)]),
    pa.array([2**63 - 1]).view(pa.timestamp("us", "UTC")),
    pa.array([2**31 - 1], pa.int32()).view(pa.date32()),
    pa.array([-1]).view(pa.time64("us")),
]


@pytest.mark.parametrize("omitted_names", [{"geom"}, {"lon", "lat"}])
def test_random_invalid_cells_leave_the_valid_rows(omitted_names):
    generator = random.Random(0)
    valid_row = {name: value for name, value in VALID_ROW.items() if name not in omitted_names}
    valid_rows = [valid_row | {"mmsi": str(211000000 + index)} for index in range(2000)]
    invalid_rows = [
        valid_row | {name: generator.choice(INVALID_TEXTS) for name in generator.sample(list(valid_row), 2)}
        for _ in range(300)
    ]
    result = load_content("\n".join(map(";".join, [valid_row, *(row.values() for row in valid_rows + invalid_rows)])))
    assert result.row_status_counts.total() == len(valid_rows) + len(invalid_rows)
    expected = {(row["mmsi"], 11.25, 56.5, 1.5, 40.5) for row in valid_rows}
    assert expected <= set(result.get_rows("vessel_id", "lon", "lat", "sog_kn", "cog_deg"))


@pytest.mark.parametrize("invalid_array", INVALID_ARRAYS, ids=lambda array: str(array.type))
def test_optional_parquet_columns_may_have_any_type(invalid_array, tmp_path):
    required_columns = {name: [VALID_ROW[name]] * 2 for name in ("time", "lon", "lat")} | {"mmsi": [219000001, 0]}
    columns = dict.fromkeys(VALID_ROW, invalid_array.take([0, 0])) | required_columns
    pq.write_table(pa.table(columns), tmp_path / "reports.parquet")
    assert load_file(tmp_path / "reports.parquet").row_status_counts == {"position": 1, "bad_mmsi": 1}
