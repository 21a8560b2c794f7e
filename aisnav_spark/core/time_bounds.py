"""The start or end of a time range, as a user writes it: a time, a calendar period, or epoch seconds."""

import calendar
import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from pydantic import TypeAdapter

# ISO 8601's year, month and day. YYYYMM is not among them, since it cannot be told from YYMMDD.
_PERIOD_PATTERNS = (
    r"(?P<year>\d{4})(?:-(?P<month>\d\d)(?:-(?P<day>\d\d))?)?",
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)(?:\.0)?",
)
# As epoch milliseconds, these 12 or 14 digits would be in 1976 or after 2500.
_COMPACT_TIME_PATTERN = r"((?:19|20)\d{6})(?:[T _]?(\d{4}|\d{6})|[T ](\d\d.*))"
_NUMBER_PATTERN = r"[+-]?[\d.]+(?:[eE][+-]?\d+)?"
_MIN_EPOCH_S = 10**8  # 1973. A smaller number, other than 0, is a mistyped date.
_FORMAT_HINT = "give a date such as 2020-12-05 or 20201205, a time such as 2020-12-05T14:30, or epoch seconds"


class TimeBound(NamedTuple):
    time: datetime  # in UTC; for a year, month or day, its first instant
    duration: timedelta  # of that year, month or day; zero for a time


def parse_time_bound(value: object) -> TimeBound:
    """Parse text, a number, a `date` or a `datetime`, in UTC unless it has an offset. Raises `ValueError`."""
    text = str(value).strip()
    try:
        for pattern in _PERIOD_PATTERNS:
            if match := re.fullmatch(pattern, text):
                return _build_period(**{name: int(digits) for name, digits in match.groupdict().items() if digits})
        time = _parse_time(text)
        return TimeBound(time=time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC), duration=timedelta())
    except (ValueError, OverflowError) as error:
        raise ValueError(_FORMAT_HINT) from error


def _build_period(year: int, month: int | None = None, day: int | None = None) -> TimeBound:
    if month is None:
        return TimeBound(time=datetime(year, 1, 1, tzinfo=UTC), duration=timedelta(365 + calendar.isleap(year)))
    if day is None:
        _, day_count = calendar.monthrange(year, month)
        return TimeBound(time=datetime(year, month, 1, tzinfo=UTC), duration=timedelta(day_count))
    return TimeBound(time=datetime(year, month, day, tzinfo=UTC), duration=timedelta(1))


def _parse_time(text: str) -> datetime:
    if match := re.fullmatch(_COMPACT_TIME_PATTERN, text):
        return datetime.fromisoformat("T".join(filter(None, match.groups())))
    if re.fullmatch(_NUMBER_PATTERN, text) and float(text) != 0 and float(text) < _MIN_EPOCH_S:
        raise ValueError(f"{text} is below the smallest epoch time, {_MIN_EPOCH_S}")
    return TypeAdapter(datetime).validate_python(text)
