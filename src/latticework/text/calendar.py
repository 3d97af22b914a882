"""Periods of the calendar, and steps through it. Weeks begin on Monday."""

from calendar import monthrange
from datetime import date, timedelta
from typing import NamedTuple, Self

MONTHS_IN = {"month": 1, "quarter": 3, "half": 6, "year": 12, "decade": 120}
DAYS_IN = {"day": 1, "week": 7, "fortnight": 14}
ONE_DAY = timedelta(days=1)


class Period(NamedTuple):
    """A range of days, by its first day and the day after its last, as ISO dates."""

    start: str
    end: str

    @classmethod
    def of(cls, first: date, last: date | None = None) -> Self:
        return cls(first.isoformat(), ((last or first) + ONE_DAY).isoformat())

    @property
    def last_day(self) -> str:
        return (date.fromisoformat(self.end) - ONE_DAY).isoformat()


def shifted(day: date, count: int, unit: str) -> date:
    if unit in DAYS_IN:
        return day + count * DAYS_IN[unit] * ONE_DAY
    year, month = divmod(12 * day.year + day.month - 1 + count * MONTHS_IN[unit], 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))


def whole_period(day: date, unit: str, offset: int = 0) -> Period:
    """Return the calendar period that a day lies in, or one that is `offset` periods from it."""
    if unit in DAYS_IN:
        start = day - (unit != "day") * day.weekday() * ONE_DAY
    else:
        year, month = divmod((12 * day.year + day.month - 1) // MONTHS_IN[unit] * MONTHS_IN[unit], 12)
        start = date(year, month + 1, 1)
    return Period(shifted(start, offset, unit).isoformat(), shifted(start, offset + 1, unit).isoformat())
