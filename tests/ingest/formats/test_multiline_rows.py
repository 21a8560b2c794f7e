import pyarrow as pa
import pytest

from aisnav_spark.ingest.formats.multiline_rows import RowJoiner
from tests.ingest.reader import load_content, load_file

HEADER = "mmsi,name,time,lon,lat,remark"
ROWS = [
    '219000001,"TEST\nALDER",2024-03-01 10:00,5.5,50.5,',
    '219000002,BIRCH,2024-03-01 10:00,6.5,50.5,"one, ""two""\r\n\r\nthree\n"',
    "219000003,CEDAR,no time,7.5,50.5,",
    '219000004,"TEST\nELM",2024-03-01 10:00,8.5,50.5,"one\ntwo"',
]
TEXT = "\n".join([HEADER, *ROWS])


@pytest.mark.parametrize("split_start", range(2, len(TEXT.splitlines())))
def test_rows_are_joined_wherever_the_file_is_split(split_start):
    result = load_content(TEXT, split_starts=[split_start])
    assert result["lon"] == [5.5, 6.5, 8.5]
    assert {row["name"] for row in result.history} == {"TEST ALDER", "BIRCH", "TEST ELM"}
    assert [(reject["line"], reject["reason"]) for reject in result.rejects] == [(8, "no_time")]


def test_a_file_read_in_byte_ranges_loses_no_row(tmp_path):
    path = tmp_path / "reports.csv"
    path.write_bytes(TEXT.encode())
    assert load_file(path, split_bytes=50).row_status_counts == {"position": 3, "no_time": 1}


def test_a_row_is_joined_across_batches():
    batches = [pa.array(lines) for lines in (["1,2,3", '4,"a'], ["b"], ['c",6', '7,"8'])]
    lines = pa.concat_arrays(list(RowJoiner(",", field_count=3).join_batches(batches)))
    assert lines.to_pylist() == ["1,2,3", '4,"a b c",6', "", "", '7,"8']


def test_stray_quotes_do_not_join_two_rows():
    rows = ['219000001,"ALDER,2024-03-01 10:00,5.5,50.5,', '219000002,BIRCH",2024-03-01 10:00,6.5,50.5,']
    assert load_content("\n".join([HEADER, *rows]))["lon"] == [5.5, 6.5]


def test_a_column_name_may_have_a_line_break():
    result = load_content('MMSI,"Time\n(UTC)",Lon,Lat,"Speed\n(kn)"\n219000001,2024-03-01 10:00,5.5,50.5,7.5')
    assert result.get_rows("lon", "sog_kn") == [(5.5, 7.5)]
    assert not result.rejects
