"""Spreadsheet serial times: days since 30 December 1899, with the time of day as the fraction."""

from collections import Counter

import numpy as np

from aisnav_spark.core.timestamps import DAY_US, SECOND_US

_UNIX_EPOCH_SERIAL = 25_569
_MIN_SERIAL = 32_874  # 1990
_MAX_SERIAL = 54_789  # 2050, which excludes Modified Julian Dates since 2009
_MAX_CLOCK_NUMBER = 240_000  # seconds of the day and hhmmss are lower
_MAX_OTHER_NUMBER_SHARE = 0.25  # over a whole day, seconds outside the range of serials outnumber those inside it
_MAX_OUTLIER_SHARE = 0.01  # so few numbers among other times are bad rows
_MAX_OUTLIER_COUNT = 2  # the same in a small file
_MILLISECOND_US = 1000  # a spreadsheet's resolution
_SHORTENED_DECIMALS = (5, 6, 7, 8)  # enough to give the second, but not the millisecond


def is_serial(numbers: np.ndarray) -> np.ndarray:
    return (numbers >= _MIN_SERIAL) & (numbers < _MAX_SERIAL)


def convert_serials(serials: np.ndarray) -> np.ndarray:
    """Return local microseconds since 1970. A serial that is the rounded form of a whole second gives that second."""
    time_us = (serials - _UNIX_EPOCH_SERIAL) * DAY_US
    whole_second_us = np.round(time_us / SECOND_US) * SECOND_US
    whole_second_serials = whole_second_us / DAY_US + _UNIX_EPOCH_SERIAL
    is_whole_second = np.any([whole_second_serials.round(count) == serials for count in _SHORTENED_DECIMALS], axis=0)
    whole_millisecond_us = np.round(time_us / _MILLISECOND_US) * _MILLISECOND_US
    return np.where(is_whole_second, whole_second_us, whole_millisecond_us).astype(np.int64)


def count_serial_evidence(numbers: np.ndarray) -> Counter[str]:
    """Count the evidence for and against serials. `numbers` has each row's time cell, or NaN if it is no number."""
    is_in_range = is_serial(numbers)
    return Counter(
        time_serial=int(is_in_range.sum()),
        time_serial_fractional=int((is_in_range & (np.floor(numbers) < numbers)).sum()),
        time_other_number=int((~is_in_range & (numbers > 0) & (numbers < _MAX_CLOCK_NUMBER)).sum()),
    )


def find_serial_ambiguity(evidence: Counter[str]) -> str | None:
    """Return an error message if a file's times were read as serials, but may be elapsed seconds or hhmmss."""
    serial_count = evidence["time_serial"]
    valid_count = evidence["time_valid"]
    outlier_count = max(_MAX_OUTLIER_SHARE * valid_count, min(_MAX_OUTLIER_COUNT, valid_count / 2))
    has_other_numbers = evidence["time_other_number"] > _MAX_OTHER_NUMBER_SHARE * serial_count
    if serial_count > outlier_count and (has_other_numbers or not evidence["time_serial_fractional"]):
        return (
            "its times are numbers that are neither Unix times nor spreadsheet serials with a time of day. "
            "Specify the column with the date and time with --set columns.time=..."
        )
    return None
