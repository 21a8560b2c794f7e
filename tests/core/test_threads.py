import pyarrow as pa
import pytest

from aisnav_spark.core.threads import map_row_ranges


@pytest.mark.parametrize(
    ("row_count", "expected_ranges"),
    [(0, [(0, 0)]), (19, [(0, 19)]), (21, [(0, 10), (10, 21)]), (90, [(0, 30), (30, 60), (60, 90)])],
)
def test_ranges_cover_the_rows_in_order(monkeypatch, row_count, expected_ranges):
    monkeypatch.setattr(pa, "cpu_count", lambda: 3)
    assert map_row_ranges(lambda start, end: (start, end), row_count, min_rows=10) == expected_ranges


def test_a_worker_uses_one_core(spark):
    assert spark.sparkContext.parallelize([0], 1).map(lambda _: pa.cpu_count()).collect() == [1]
