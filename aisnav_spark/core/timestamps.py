"""Times as microseconds from 1970, and UTC days."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta

HOUR_S = 3600
DAY_S = 86_400
SECOND_US = 1_000_000
HOUR_US = HOUR_S * SECOND_US
DAY_US = DAY_S * SECOND_US
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_us(time: datetime) -> int:
    return (time - _EPOCH) // timedelta(microseconds=1)


def to_midnight(day: date) -> datetime:
    return datetime(day.year, day.month, day.day, tzinfo=UTC)


def to_datetime(time_us: float) -> datetime:
    return _EPOCH + timedelta(microseconds=int(time_us))


def to_date(day_number: int) -> date:
    return _EPOCH.date() + timedelta(day_number)


def to_day_number(day: date) -> int:
    return (day - _EPOCH.date()).days


def add_adjacent_days(days: Iterable[date]) -> set[date]:
    return {day + timedelta(offset) for day in days for offset in (-1, 0, 1)}
