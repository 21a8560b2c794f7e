from datetime import date

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.timestamps import DAY_US, to_date
from aisnav_spark.pipeline.repair import RepairScope, build_span_windows, find_day_runs

DAYS = range(-5, 40)
SPANS = st.lists(st.tuples(st.sampled_from("AB"), st.integers(-2, 30), st.integers(0, 3)), max_size=6)


def build_spans(spans):
    """Each span is a vessel, its first day, and its length in days."""
    rows = [
        {"vessel_id": vessel_id, "start_time": day * DAY_US, "end_time": (day + day_count) * DAY_US}
        for vessel_id, day, day_count in spans
    ]
    return pa.Table.from_pylist(
        rows, pa.schema({"vessel_id": pa.string(), "start_time": pa.int64(), "end_time": pa.int64()})
    )


def list_vessel_days(rows):
    return set(zip(rows["vessel_id"].to_pylist(), get_array(rows, "start_time") // DAY_US, strict=True))


def test_runs_skip_the_days_between_distant_changes():
    days = [date(1980, 1, 2), date(2025, 6, 2), date(2025, 6, 5), date(2099, 1, 2)]
    runs = find_day_runs(days, margin_days=1)
    assert [(to_date(run.start_us // DAY_US), (run.end_us - run.start_us) // DAY_US) for run in runs] == [
        (date(1980, 1, 1), 3),
        (date(2025, 6, 1), 6),
        (date(2099, 1, 1), 3),
    ]


@given(SPANS)
def test_a_scope_reads_exactly_its_windows_and_replaces_each_span(spans):
    scope = RepairScope.from_windows(build_span_windows(build_spans(spans), margin_days=1))
    inputs = scope.filter_inputs(build_spans([(vessel_id, day, 0) for vessel_id in "ABC" for day in DAYS]))
    expected = {(vessel_id, day + offset) for vessel_id, day, count in spans for offset in range(-1, count + 2)}
    assert list_vessel_days(inputs) == expected
    assert scope.filter_rows(build_spans(spans)) == build_spans(spans)
    assert sum(map(len, scope.split_inputs(inputs))) == len(inputs)


def test_a_vessels_windows_reach_the_kernel_separately():
    spans = build_spans([("A", 0, 0), ("A", 20, 0), ("B", 20, 0)])
    scope = RepairScope.from_windows(build_span_windows(spans, margin_days=1))
    assert list(map(list_vessel_days, scope.split_inputs(spans))) == [{("A", 0), ("B", 20)}, {("A", 20)}]
    assert not len(scope.filter_rows(build_spans([("A", 1, 0), ("A", 10, 0), ("C", 0, 0)])))
