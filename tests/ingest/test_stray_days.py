import pytest

from aisnav_spark.ingest.stray_days import find_stray_days
from tests.ingest.reader import load_content


@pytest.mark.parametrize(
    ("row_counts_by_day", "expected"),
    [
        pytest.param({3657: 1, 19_000: 5, 47_000: 1}, {3657, 47_000}, id="1980 and 2099"),
        pytest.param({0: 40, 19_000: 5000, 19_365: 1}, {0, 19_365}, id="a reset clock and a wrong year"),
        pytest.param({19_000: 5000, 19_100: 1}, set(), id="some months later"),
        pytest.param({18_000: 500, 19_000: 5000}, set(), id="two surveys"),
        pytest.param({17_000: 500, 18_000: 1, 19_000: 500, 19_400: 1}, set(), id="sparse over years"),
        pytest.param({17_000: 1, 18_000: 2, 19_000: 1}, set(), id="no bulk"),
        pytest.param({}, set(), id="no rows"),
    ],
)
def test_stray_days(row_counts_by_day, expected):
    assert find_stray_days(row_counts_by_day) == expected


@pytest.mark.parametrize("split_starts", [(), (2, 7)])
def test_a_stray_date_is_rejected_with_its_line_however_the_file_is_split(split_starts):
    days = ["1980-01-06", *["2023-01-13"] * 5, "2099-01-01"]
    rows = [f"219000001,{day} 12:0{minute},5.5,50.5" for minute, day in enumerate(days)]
    result = load_content("\n".join(["mmsi,time,lon,lat", *rows]), split_starts=split_starts)
    assert len(result.positions) == 5
    assert [(reject["line"], reject["reason"]) for reject in result.rejects] == [(2, "stray_date"), (8, "stray_date")]
    assert {row["start_time"].year for row in result.history} == {2023}
