"""Times for a log whose lines have none, from its clock messages: RMC and ZDA sentences, and base station reports.

The clock messages around a position report give its date, hour and minute, and the report has its own UTC second.
Every rule looks a bounded number of rows away, so that a time does not depend on how the file is split.
"""

import numpy as np
from numba import njit

from aisnav_spark.ingest.formats.nmea_framing import (
    MIN_UNLABELLED_EPOCH_S,
    FramedLines,
    compute_epoch_s,
    find_byte,
    has_prefix,
    parse_decimal,
    read_bits,
)
from aisnav_spark.ingest.inference.times import convert_epochs
from aisnav_spark.ingest.reports import ROW_STATUS_CODES, UNCLASSIFIED

_MAX_CLOCK_DISTANCE_ROWS = 5000  # over a minute of a receiver's two channels at their capacity, 75 messages a second
_MAX_COMPARISON_ROWS = 1000  # between clock messages that are compared; a base station reports every 10 s
# A row depends on clock messages up to twice that distance away, and each of those on five successive comparisons.
CLOCK_CONTEXT_LINES = 2 * _MAX_CLOCK_DISTANCE_ROWS + 5 * _MAX_COMPARISON_ROWS
_MAX_NEIGHBOUR_COUNT = 12  # base station reports on each side of one that are compared with it
_MAX_CLOCK_ERROR_S = 20  # between clocks that agree; one that shows GPS time is 18 s ahead of UTC
_MIN_MAJORITY_RATIO = 2  # of reports, where equally many stations disagree
_GPS_ROLLOVER_S = 1024 * 7 * 86_400  # an old receiver's date is early by this much
_MAX_ROLLOVER_ERROR_S = 86_400
_MAX_EXACT_INTERVAL_S = 2  # clock messages this frequent are as exact as a report's own second
_MAX_FIX_AGE_S = 2  # a report's second may precede the clock message before it by this much
_MAX_SECOND_SPREAD_S = 10  # among the seconds of successive reports in a busy log
_VOTING_REPORT_COUNT = 5  # successive reports, most of which must be near a second for it to be typical
_MINUTE_S = 60  # as a report's second, this and higher values mean "not available"
_MAX_EPOCH_S = 4_102_444_800  # 2100

_BASE_STATION_TYPE = 4
# (start bit, bit count) of the year, month, day, hour, minute and second in a base station report.
_BASE_STATION_TIME_FIELDS = ((38, 14), (52, 4), (56, 5), (61, 5), (66, 6), (72, 6))
_BASE_STATION_MIN_BITS = sum(_BASE_STATION_TIME_FIELDS[-1])
_SECOND_START_BITS_BY_TYPES = {(1, 2, 3): 137, (18, 19): 133}
_SECOND_BITS = 6

_COMMA = ord(",")
_VALID_FIX = ord("A")
_RMC_FORMATTER = np.frombuffer(b"RMC,", np.uint8)
_ZDA_FORMATTER = np.frombuffer(b"ZDA,", np.uint8)
_TIME_FIELD_OFFSET = len("$GPRMC,")
_RMC_FIELDS_FROM_STATUS_TO_DATE = 7
_FIRST_GPS_YEAR = 1980


def compute_clock_times(
    framed: FramedLines, payloads: np.ndarray, bit_counts: np.ndarray, message_type: np.ndarray, mmsi: np.ndarray
) -> np.ndarray:
    """Return each row's time in microseconds, or `NO_TIME` where the clock messages do not determine it.

    Args:
        framed: The rows, after `assemble_messages`.
        payloads: The six-bit values of each row's message.
        bit_counts: The length of each row's message.
        message_type: The type of each row's message.
        mmsi: The sender of each row's message.
    """
    is_message = framed.row_status == UNCLASSIFIED
    is_other_sentence = (framed.row_status == ROW_STATUS_CODES["other"]) & framed.sentences["has_correct_checksum"]
    gps_rows = np.flatnonzero(is_other_sentence)
    gps_clocks = _make_clocks(gps_rows, _parse_gps_times(framed.data, framed.sentences, gps_rows), station=0)

    is_station_report = is_message & (message_type == _BASE_STATION_TYPE) & (bit_counts >= _BASE_STATION_MIN_BITS)
    station_rows = np.flatnonzero(is_station_report)
    components = np.column_stack(
        [read_bits(payloads, station_rows, *bits, False) for bits in _BASE_STATION_TIME_FIELDS]
    )
    station_clocks = _make_clocks(station_rows, _compute_epochs_s(components.astype(float)), mmsi[station_rows])

    report_second = np.full(len(mmsi), _MINUTE_S)
    for types, start_bit in _SECOND_START_BITS_BY_TYPES.items():
        rows = np.flatnonzero(is_message & np.isin(message_type, types))
        report_second[rows] = read_bits(payloads, rows, start_bit, _SECOND_BITS, False)
    return convert_epochs(_assign_times(_select_clocks(gps_clocks, station_clocks), report_second))


_CLOCK_DTYPE = np.dtype([("row", np.int64), ("time_s", np.float64), ("station", np.int64)])


def _make_clocks(rows: np.ndarray, time_s: np.ndarray, station: np.ndarray | int) -> np.ndarray:
    """Return a record for each clock message whose time is plausible and in order with its station's others."""
    clocks = np.empty(len(rows), _CLOCK_DTYPE)
    clocks["row"] = rows
    clocks["time_s"] = time_s
    clocks["station"] = station
    clocks = clocks[(time_s >= MIN_UNLABELLED_EPOCH_S) & (time_s < _MAX_EPOCH_S)]
    order = np.argsort(clocks["station"], kind="stable")
    is_outlier = np.empty(len(clocks), bool)
    is_outlier[order] = _mark_outliers(clocks[order])
    return clocks[~is_outlier]


def _mark_outliers(clocks: np.ndarray) -> np.ndarray:
    """Mark the times that are out of order, unless the log itself goes back there. `clocks` are sorted by station."""
    time_s = clocks["time_s"]
    is_comparable = (np.diff(clocks["station"]) == 0) & (np.diff(clocks["row"]) <= _MAX_COMPARISON_ROWS)
    previous_s = np.full(len(clocks), -np.inf)
    previous_s[1:] = np.where(is_comparable, time_s[:-1], -np.inf)
    next_s = np.full(len(clocks), np.inf)
    next_s[:-1] = np.where(is_comparable, time_s[1:], np.inf)
    is_out_of_order = (time_s < previous_s - _MAX_CLOCK_ERROR_S) | (time_s > next_s + _MAX_CLOCK_ERROR_S)
    return is_out_of_order & (previous_s <= next_s)


def _select_clocks(gps_clocks: np.ndarray, station_clocks: np.ndarray) -> np.ndarray:
    """Return the clock messages to trust, in row order, and without repeats of one time.

    The logger's own GPS receiver outranks the base stations, unless they show that its week number has rolled over.
    """
    station_clocks = station_clocks[_mark_majority_clocks(station_clocks)]
    gps_lag_s = _get_nearby_times(station_clocks, gps_clocks["row"]) - gps_clocks["time_s"]
    gps_clocks = gps_clocks[~(np.abs(gps_lag_s - _GPS_ROLLOVER_S) < _MAX_ROLLOVER_ERROR_S)]
    station_clocks = station_clocks[np.isnan(_get_nearby_times(gps_clocks, station_clocks["row"]))]
    clocks = np.concatenate([gps_clocks, station_clocks])
    clocks = clocks[np.argsort(clocks["row"], kind="stable")]
    is_repeat = np.zeros(len(clocks), bool)
    is_repeat[1:] = (np.diff(clocks["time_s"]) == 0) & (np.diff(clocks["row"]) <= _MAX_COMPARISON_ROWS)
    return clocks[~is_repeat]


def _get_nearby_times(clocks: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the time of the clock before each row, or else after it; NaN if neither is near enough to compare."""
    time_s = np.full(len(rows), np.nan)
    if len(clocks):
        next_indexes = np.searchsorted(clocks["row"], rows)
        for indexes in (next_indexes, next_indexes - 1):
            neighbours = clocks.take(indexes, mode="clip")
            time_s = np.where(np.abs(neighbours["row"] - rows) <= _MAX_COMPARISON_ROWS, neighbours["time_s"], time_s)
    return time_s


@njit(cache=True)
def _compute_epochs_s(components: np.ndarray) -> np.ndarray:
    time_s = np.empty(len(components))
    for index in range(len(components)):
        year, month, day, hour, minute, second = components[index]
        time_s[index] = compute_epoch_s(year, month, day, hour, minute, second)
    return time_s


@njit(cache=True)
def _parse_gps_times(data: np.ndarray, sentences: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the epoch of each of `rows` that is a ZDA sentence, or an RMC sentence with a valid fix; else 0."""
    time_s = np.zeros(len(rows))
    for index, row in enumerate(rows):
        start = np.int64(sentences[row]["start"])
        end = np.int64(sentences[row]["suffix_start"])
        is_rmc = has_prefix(data, start + 3, end, _RMC_FORMATTER)
        if not is_rmc and not has_prefix(data, start + 3, end, _ZDA_FORMATTER):
            continue
        hhmmss, offset = parse_decimal(data, start + _TIME_FIELD_OFFSET, end)
        if offset < start + _TIME_FIELD_OFFSET + len("hhmmss"):
            continue
        if is_rmc:
            if offset + 1 >= end or data[offset + 1] != _VALID_FIX:
                continue
            for _ in range(_RMC_FIELDS_FROM_STATUS_TO_DATE):
                offset = find_byte(data, offset + 1, end, _COMMA)
            ddmmyy, offset = parse_decimal(data, offset + 1, end)
            day = ddmmyy // 10_000
            month = ddmmyy // 100 % 100
            year = _FIRST_GPS_YEAR + (ddmmyy - _FIRST_GPS_YEAR) % 100
        else:
            day, offset = parse_decimal(data, offset + 1, end)
            month, offset = parse_decimal(data, offset + 1, end)
            year, offset = parse_decimal(data, offset + 1, end)
        time_s[index] = compute_epoch_s(year, month, day, hhmmss // 10_000, hhmmss // 100 % 100, hhmmss % 100)
    return time_s


@njit(cache=True)
def _mark_majority_clocks(clocks: np.ndarray) -> np.ndarray:
    """Mark the base station reports that win the vote among their neighbours."""
    is_trusted = np.empty(len(clocks), np.bool_)
    is_conflict = np.empty(2 * _MAX_NEIGHBOUR_COUNT + 1, np.bool_)
    for index in range(len(clocks)):
        start = max(index - _MAX_NEIGHBOUR_COUNT, 0)
        while clocks[index]["row"] - clocks[start]["row"] > _MAX_COMPARISON_ROWS:
            start += 1
        end = min(index + _MAX_NEIGHBOUR_COUNT + 1, len(clocks))
        while clocks[end - 1]["row"] - clocks[index]["row"] > _MAX_COMPARISON_ROWS:
            end -= 1
        neighbours = clocks[start:end]
        has_conflicts = _mark_conflicts(neighbours, clocks[index]["station"], is_conflict)
        is_trusted[index] = not has_conflicts or _is_majority_time(clocks[index]["time_s"], neighbours, is_conflict)
    return is_trusted


@njit(cache=True)
def _mark_conflicts(clocks: np.ndarray, station: int, is_conflict: np.ndarray) -> bool:
    """Set `is_conflict` for other stations' times that are out of order with `station`'s. Return whether any is."""
    latest_s = -np.inf
    for index in range(len(clocks)):
        is_same_station = clocks[index]["station"] == station
        latest_s = max(latest_s, clocks[index]["time_s"]) if is_same_station else latest_s
        is_conflict[index] = not is_same_station and clocks[index]["time_s"] < latest_s - _MAX_CLOCK_ERROR_S
    has_conflicts = False
    earliest_s = np.inf
    for index in range(len(clocks) - 1, -1, -1):
        is_same_station = clocks[index]["station"] == station
        earliest_s = min(earliest_s, clocks[index]["time_s"]) if is_same_station else earliest_s
        is_conflict[index] |= not is_same_station and clocks[index]["time_s"] > earliest_s + _MAX_CLOCK_ERROR_S
        has_conflicts |= is_conflict[index]
    return has_conflicts


@njit(cache=True)
def _is_majority_time(time_s: float, clocks: np.ndarray, is_conflict: np.ndarray) -> bool:
    """Whether `time_s` is right, although the stations that have a conflict disagree with it.

    Of two times that differ by a GPS rollover, the later is right. Otherwise the side with more running clocks wins,
    and then the side with `_MIN_MAJORITY_RATIO` times as many reports. If neither does, both are wrong.
    """
    running_clock_margin = 0
    supporting_count = 0
    opposing_count = 0
    for index in range(len(clocks)):
        is_first_report = True
        is_opposed = False
        is_running = False
        for other_index in range(len(clocks)):
            if clocks[other_index]["station"] == clocks[index]["station"]:
                is_first_report &= other_index >= index
                is_opposed |= is_conflict[other_index]
                is_running |= clocks[other_index]["time_s"] > clocks[index]["time_s"]
        lead_s = time_s - clocks[index]["time_s"]
        if abs(abs(lead_s) - _GPS_ROLLOVER_S) < _MAX_ROLLOVER_ERROR_S:
            if lead_s < 0:
                return False
            continue
        if is_first_report and is_running:
            running_clock_margin += -1 if is_opposed else 1
        opposing_count += is_opposed
        supporting_count += not is_opposed
    if running_clock_margin:
        return running_clock_margin > 0
    return supporting_count >= _MIN_MAJORITY_RATIO * opposing_count


@njit(cache=True)
def _assign_times(clocks: np.ndarray, report_second: np.ndarray) -> np.ndarray:
    """Return each row's epoch in seconds, or 0, from the trusted `clocks` and each position report's UTC second."""
    time_s = np.zeros(len(report_second))
    for index in range(len(clocks)):
        row = clocks[index]["row"]
        clock_s = clocks[index]["time_s"]
        end_row = min(row + _MAX_CLOCK_DISTANCE_ROWS + 1, len(time_s))
        interval_s = np.inf
        if index + 1 < len(clocks) and clocks[index + 1]["row"] < end_row:
            end_row = clocks[index + 1]["row"]
            interval_s = clocks[index + 1]["time_s"] - clock_s

        if -_MAX_CLOCK_ERROR_S <= interval_s <= _MINUTE_S:
            _fill_short_interval(clock_s, interval_s, report_second[row:end_row], time_s[row:end_row])
        else:
            _fill_long_interval(clock_s, interval_s, report_second[row:end_row], time_s[row:end_row])

        # A clock that reports every minute would have been logged earlier, had the log begun more than a minute ago.
        is_first_clock = index == 0 or row - clocks[index - 1]["row"] > 2 * _MAX_CLOCK_DISTANCE_ROWS
        if is_first_clock and 0 < interval_s <= _MINUTE_S:
            start_row = max(row - _MAX_CLOCK_DISTANCE_ROWS + 1, 0)
            _fill_rows_before_clock(clock_s, report_second[start_row:row], time_s[start_row:row])
    return time_s


@njit(cache=True)
def _find_time_with_second(earliest_s: float, second: int) -> float:
    """Return the first time from `earliest_s` that is `second` seconds into a minute."""
    return second + _MINUTE_S * np.ceil((earliest_s - second) / _MINUTE_S)


@njit(cache=True)
def _mark_stray_seconds(report_second: np.ndarray) -> np.ndarray:
    """Mark the seconds that are far from those on which the nearest reports agree: a stale fix, or a wrong clock."""
    is_stray = np.zeros(len(report_second), np.bool_)
    rows = np.flatnonzero(report_second < _MINUTE_S)
    for index, row in enumerate(rows):
        start = max(min(index - _VOTING_REPORT_COUNT // 2, len(rows) - _VOTING_REPORT_COUNT), 0)
        voting_rows = rows[start : start + _VOTING_REPORT_COUNT]
        if _is_typical_second(report_second[row], report_second, voting_rows):
            continue
        for voting_row in voting_rows:
            is_stray[row] |= _is_typical_second(report_second[voting_row], report_second, voting_rows)
    return is_stray


@njit(cache=True, inline="always")
def _is_typical_second(second: int, report_second: np.ndarray, voting_rows: np.ndarray) -> bool:
    near_count = 0
    for row in voting_rows:
        difference_s = abs(report_second[row] - second)
        near_count += min(difference_s, _MINUTE_S - difference_s) <= _MAX_SECOND_SPREAD_S
    return near_count > _VOTING_REPORT_COUNT // 2


@njit(cache=True)
def _estimate_overlap_s(clock_s: float, report_second: np.ndarray, direction: int) -> float:
    """Estimate how far the times of the reports after (`direction` 1) or before (-1) a clock message may cross it.

    The overlap is wider if the nearest reports are close to the clock, since none of them is then a minute from it.
    """
    rows = np.flatnonzero(report_second < _MINUTE_S)
    nearest_rows = rows[:_VOTING_REPORT_COUNT] if direction > 0 else rows[-_VOTING_REPORT_COUNT:]
    expected_second = int(clock_s + direction * (_MAX_SECOND_SPREAD_S - _MAX_FIX_AGE_S)) % _MINUTE_S
    return _MAX_SECOND_SPREAD_S if _is_typical_second(expected_second, report_second, nearest_rows) else _MAX_FIX_AGE_S


@njit(cache=True)
def _fill_short_interval(clock_s: float, interval_s: float, report_second: np.ndarray, time_s: np.ndarray) -> None:
    """Fill `time_s` between clock messages up to a minute apart. A second that contradicts them is ignored."""
    is_clock_exact = 0 < interval_s <= _MAX_EXACT_INTERVAL_S
    middle_s = clock_s + interval_s / 2
    latest_s = clock_s
    for row, second in enumerate(report_second):
        time_s[row] = latest_s
        if second < _MINUTE_S and not is_clock_exact:
            report_s = _find_time_with_second(middle_s - _MINUTE_S / 2, second)
            if abs(report_s - middle_s) <= abs(interval_s) / 2 + _MAX_CLOCK_ERROR_S:
                time_s[row] = report_s
                latest_s = max(latest_s, report_s)


@njit(cache=True)
def _fill_long_interval(clock_s: float, interval_s: float, report_second: np.ndarray, time_s: np.ndarray) -> None:
    """Fill `time_s` after a clock message, by counting the minutes in which the reports' seconds wrap around.

    That count is kept only if it ends in the minute before the next clock message, which is `interval_s` later or
    infinitely so. Otherwise only the rows of the first minute get a time.
    """
    earliest_s = clock_s - _estimate_overlap_s(clock_s, report_second, 1)
    previous_s = clock_s
    first_minute_end = len(time_s)
    is_stray = _mark_stray_seconds(report_second)
    for row, second in enumerate(report_second):
        if second >= _MINUTE_S:
            time_s[row] = previous_s
            continue
        time_s[row] = _find_time_with_second(max(previous_s - _MINUTE_S / 2, earliest_s), second)
        if is_stray[row]:
            continue
        if time_s[row] >= clock_s + _MINUTE_S or time_s[row] < previous_s - _MAX_CLOCK_ERROR_S:
            first_minute_end = min(first_minute_end, row)
        previous_s = time_s[row]
    is_confirmed = -_MAX_SECOND_SPREAD_S <= clock_s + interval_s - previous_s < _MINUTE_S
    if not is_confirmed:
        time_s[first_minute_end:] = 0


@njit(cache=True)
def _fill_rows_before_clock(clock_s: float, report_second: np.ndarray, time_s: np.ndarray) -> None:
    """Fill `time_s` backwards from a clock message, until the reports' seconds show that a minute has passed."""
    earliest_s = clock_s + _estimate_overlap_s(clock_s, report_second, -1) + 1 - _MINUTE_S
    next_s = clock_s
    is_stray = _mark_stray_seconds(report_second)
    for row in range(len(time_s) - 1, -1, -1):
        if report_second[row] < _MINUTE_S and not is_stray[row]:
            report_s = _find_time_with_second(earliest_s, report_second[row])
            if report_s > next_s + _MAX_CLOCK_ERROR_S:
                return
            next_s = report_s
        time_s[row] = next_s
