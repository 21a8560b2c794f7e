"""Logs whose only times are in RMC, ZDA and base station messages."""

from datetime import timedelta
from functools import cache

import pytest

from aisnav_spark.ingest.limits import InvalidFileError
from tests.ingest.reader import load_content
from tests.ingest.samples import POSITION_FIELDS, append_checksum, encode_sentences, make_utc_time

START_TIME = make_utc_time(2023, 12, 31, 23, 58, 0)  # the logs cross midnight and the new year
GPS_ROLLOVER_S = 1024 * 7 * 86_400


def get_time(elapsed_s):
    return START_TIME + timedelta(seconds=elapsed_s)


def make_rmc(elapsed_s, status="A"):
    time = get_time(elapsed_s)
    return "$" + append_checksum(f"GPRMC,{time:%H%M%S}.00,{status},5630.0,N,01110.0,E,0.1,10.0,{time:%d%m%y},,,A")


def make_zda(elapsed_s):
    return "$" + append_checksum(f"GNZDA,{get_time(elapsed_s):%H%M%S.00,%d,%m,%Y},-02,00")


def make_station_report(elapsed_s, mmsi=2190001):
    time = get_time(elapsed_s)
    fields = {name: getattr(time, name) for name in ("year", "month", "day", "hour", "minute", "second")}
    return encode_sentences(4, fields | {"mmsi": mmsi})[0]


@cache
def make_position_report(second, message_type=1):
    return encode_sentences(message_type, POSITION_FIELDS | {"second": second})[0]


def load_elapsed_s(lines, split_starts=()):
    times = load_content("\n".join(lines), split_starts=split_starts)["time"]
    return sorted((time - START_TIME).total_seconds() for time in times)


def make_clocked_log(make_clock_lines, interval_s=10):
    """Four minutes with a position report every 5 s from second 3."""
    lines = []
    for elapsed_s in range(241):
        if elapsed_s % interval_s == 0:
            lines += make_clock_lines(elapsed_s)
        if elapsed_s % 5 == 3:
            lines.append(make_position_report(elapsed_s % 60))
    return lines


EXPECTED_ELAPSED_S = list(range(3, 240, 5))


@pytest.mark.parametrize("make_clock", [make_rmc, make_zda, make_station_report])
@pytest.mark.parametrize("interval_s", [1, 10, 60, 120])
def test_reports_get_the_clock_minute_and_their_own_second(make_clock, interval_s):
    lines = make_clocked_log(lambda elapsed_s: [make_clock(elapsed_s)], interval_s)
    assert load_elapsed_s(lines) == EXPECTED_ELAPSED_S


def test_class_b_report_from_before_midnight_keeps_its_date():
    assert load_elapsed_s([make_rmc(120), make_position_report(58, message_type=18), make_rmc(130)]) == [118]


def test_report_without_a_second_gets_the_clock_time():
    assert load_elapsed_s([make_rmc(10), make_position_report(60), make_rmc(20)]) == [10]


@pytest.mark.parametrize("error_s", [-3600, 90, 3600, 365 * 86_400])
def test_station_with_a_wrong_clock_is_outvoted(error_s):
    def make_reports(elapsed_s):
        errors_s = (0, 0, error_s)
        return [make_station_report(elapsed_s + error, 2190001 + index) for index, error in enumerate(errors_s)]

    assert load_elapsed_s(make_clocked_log(make_reports)) == EXPECTED_ELAPSED_S


CLOCK_CONFLICTS = {
    "stopped station": lambda time_s: [make_station_report(time_s), make_station_report(-5000, 2190002)],
    "station rollover": lambda time_s: [make_station_report(time_s), make_station_report(time_s - GPS_ROLLOVER_S, 2)],
    "GPS rollover": lambda time_s: [make_station_report(time_s), make_rmc(time_s - GPS_ROLLOVER_S)],
    "GPS against a station": lambda time_s: [make_rmc(time_s), make_station_report(time_s + 3600)],
    "GPS without a fix": lambda time_s: [make_station_report(time_s), make_rmc(time_s + 3600, status="V")],
    "one corrupt time": lambda time_s: [make_station_report(time_s + 7200 * (time_s == 100))],
}


@pytest.mark.parametrize("make_clock_lines", CLOCK_CONFLICTS.values(), ids=CLOCK_CONFLICTS)
def test_wrong_clock_is_ignored(make_clock_lines):
    assert load_elapsed_s(make_clocked_log(make_clock_lines)) == EXPECTED_ELAPSED_S


def test_two_stations_that_disagree_give_no_time():
    lines = make_clocked_log(lambda time_s: [make_station_report(time_s), make_station_report(time_s + 3600, 2190002)])
    with pytest.raises(InvalidFileError, match="no_time"):
        load_content("\n".join(lines))


def test_only_the_last_minute_before_the_first_clock_is_timed():
    lines = make_clocked_log(lambda elapsed_s: [make_rmc(elapsed_s)] if elapsed_s >= 120 else [])
    assert load_elapsed_s(lines) == [elapsed_s for elapsed_s in EXPECTED_ELAPSED_S if elapsed_s > 70]


def test_only_the_first_minute_after_the_last_clock_is_timed():
    lines = make_clocked_log(lambda elapsed_s: [make_rmc(elapsed_s)] if elapsed_s <= 120 else [])
    assert load_elapsed_s(lines) == [elapsed_s for elapsed_s in EXPECTED_ELAPSED_S if elapsed_s < 180]


def test_one_stale_second_does_not_end_the_first_minute():
    lines = [make_rmc(0), *map(make_position_report, [3, 4, 5, 41, 6, 7, 8])]
    assert load_elapsed_s(lines) == [3, 4, 5, 6, 7, 8, 41]


def test_real_log_is_timed_by_its_base_station(shared):
    result = load_content((shared / "data/nmea/no-times.txt").read_bytes())
    assert "no_time" not in result.row_status_counts
    assert make_utc_time(2015, 6, 21, 9, 29, 30) < min(result["time"])
    assert max(result["time"]) < make_utc_time(2015, 6, 21, 9, 32, 30)


def test_times_are_independent_of_split_boundaries():
    """The clock messages are 1,200 lines apart, and the log is longer than a split's context."""
    lines = []
    for elapsed_s in range(2000):
        if elapsed_s % 30 == 0:
            lines.append(make_station_report(elapsed_s))
        lines += [make_position_report(elapsed_s % 60)] * 40
    for split_starts in ([], [40_000], [700, 900, 65_000]):
        result = load_content("\n".join(lines), split_starts=split_starts)
        assert result.row_status_counts["position"] == 80_000
        assert sorted(result["time"]) == list(map(get_time, range(2000)))
