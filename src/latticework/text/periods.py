"""Reads periods as people write them: "Q3", "last month", "the past 90 days", "from 1 March to 15 June 2023".

Weeks begin on Monday. A period without a year is the latest such one that has begun.
"""

import re
from calendar import monthrange
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple, Self

from latticework.text.quantities import Number, find_numbers
from latticework.text.words import Word, split_question

_MONTHS = "january february march april may june july august september october november december"
MONTHS = {name: number for number, month in enumerate(_MONTHS.split(), start=1) for name in (month, month[:3])}
MONTHS["sept"] = 9
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MONTHS_IN = {"month": 1, "quarter": 3, "half": 6, "year": 12, "decade": 120}
DAYS_IN = {"day": 1, "week": 7, "fortnight": 14}
SHORT_UNITS = {"d": "day", "wk": "week", "mo": "month", "mth": "month", "qtr": "quarter", "q": "quarter", "yr": "year"}
OFFSETS = {"this": 0, "current": 0, "last": -1, "previous": -1, "prior": -1, "prev": -1, "next": 1}
BACKWARDS = ("last", "past", "previous", "prior", "trailing", "preceding")
FORWARDS = ("next", "coming", "upcoming", "following", "within")
NEAR_DAYS = {"today": 0, "tonight": 0, "yesterday": -1, "tomorrow": 1}
RANGE_WORDS = {"to", "through", "thru", "until", "till", "-", "–", "—", "up to"}
MAX_TOKENS = 10  # of one period
ONE_DAY = timedelta(days=1)

# The patterns match words in lower case with a space after each, and numerals as digits: "q 3 of 2024 ".
UNIT = rf"(?P<unit>{'|'.join([*MONTHS_IN, *DAYS_IN, *SHORT_UNITS])})s? "
OFFSET = rf"(?P<offset>{'|'.join(OFFSETS)}) "
NTH = r"(?:(?:st|nd|rd|th) )?"
YEAR = r"(?P<year>[12]\d{3}) "
OF_YEAR = rf"(?:(?:, |of |in |- )?(?:{YEAR}|(?P<years>{'|'.join(OFFSETS)}) year |the year ))?"
MONTH = rf"(?P<month>{'|'.join(MONTHS)}) (?:\. (?=\d))?"
DAY = rf"(?P<day>\d\d?) {NTH}"
TO_DAY = rf"(?:(?:{'|'.join(RANGE_WORDS)}) (?P<to_day>\d\d?) {NTH}(?!(?:of )?(?:{'|'.join(MONTHS)}) ))?"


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


class Mention(NamedTuple):
    period: Period
    last: int  # its last word


class _Point(NamedTuple):
    first: int
    last: int
    period: Period
    in_year: Callable[[int], Period] | None  # if the words name no year


def find_periods(words: Sequence[Word], today: date) -> dict[int, Mention]:
    """Return the periods of a question by their first words. A range is found beside its two ends, at its "from"."""
    texts = [word.text.lower() for word in words]
    points = list(_points(words, today))
    ranges = {}
    for index in range(len(points) - 1):
        low, high = points[index : index + 2]
        opener, link = texts[low.first - 1] if low.first else "", " ".join(texts[low.last + 1 : high.first])
        link = link.removesuffix(" the").removesuffix(" the end of")
        if link in RANGE_WORDS or (opener, link) == ("between", "and"):
            with suppress(ValueError):
                low, high = points[index], points[index + 1] = _in_sequence(low, high)
                first = low.first - (opener in ("from", "between"))
                ranges[first] = Mention(Period(low.period.start, high.period.end), high.last)
    mentions = {point.first: Mention(point.period, point.last) for point in points} | ranges
    return {first: mention for first, mention in sorted(mentions.items()) if mention.period.start < mention.period.end}


def find_weekdays(words: Sequence[Word]) -> dict[int, Number]:
    """Return the days of the week as SQL numbers them, from 0 for Sunday."""
    names = [word.text.lower().removesuffix("s") for word in words]
    return {
        index: Number((WEEKDAYS.index(name) + 1) % 7, index) for index, name in enumerate(names) if name in WEEKDAYS
    }


def read_period(text: str) -> Period | None:
    """Read a text that is a period, whatever the day. `03/04/2021` could be either of two days, and is not read."""
    words = split_question(text)
    readings = {find_periods(words, today).get(0) for today in (date(2000, 6, 1), date(2011, 1, 1))}
    mention = readings.pop()
    return mention.period if mention and mention.last == len(words) - 1 and not readings else None


def iso_period(text: str) -> Period | None:
    """Read `2024`, `2024-03` or `2024-03-05`."""
    return read_period(text) if re.fullmatch(r"\d{4}(-\d\d){0,2}", text) else None


def _points(words: Sequence[Word], today: date) -> Iterator[_Point]:
    """Yield the longest period at each word, without overlaps."""
    tokens = [(word.text.lower(), index, index) for index, word in enumerate(words)]
    for first, (value, last) in reversed(find_numbers(words).items()):
        if words[first].shape != "number":
            tokens[first : last + 1] = [(str(value), first, last)]
    tokens = [token for index, token in enumerate(tokens) if not _is_hyphen(tokens, index)]
    start = 0
    while start < len(tokens):
        text = "".join(f"{token[0]} " for token in tokens[start : start + MAX_TOKENS])
        matches = [(match, read) for pattern, read in READERS if (match := pattern.match(text))]
        size = 1
        for match, read in sorted(matches, key=lambda pair: -pair[0].end()):
            with suppress(ValueError, OverflowError):
                period, in_year = _dated(match.groupdict(), read, today)
                size = match[0].count(" ")
                yield _Point(tokens[start][1], tokens[start + size - 1][2], period, in_year)
                break
        start += size


def _is_hyphen(tokens: list[tuple[str, int, int]], index: int) -> bool:
    """Find the hyphens of "year-to-date" and "30-day"."""
    after = tokens[index + 1][0] if index + 1 < len(tokens) else ""
    return tokens[index][0] == "-" and after in ("to", "date", *MONTHS_IN, *DAYS_IN)


Parts = dict[str, str | None]
Reading = Callable[[Parts, date], Period]


def _dated(parts: Parts, read: Reading, today: date) -> tuple[Period, Callable[[int], Period] | None]:
    """Read a match, and supply its year if it has a place for one but names none."""
    if "years" not in parts or parts["year"]:
        return read(parts, today), None

    def in_year(year: int) -> Period:
        return read(parts | {"year": str(year)}, today)

    if offset := parts["years"]:
        return in_year(today.year + OFFSETS[offset]), None
    period, day = in_year(today.year), today.isoformat()
    match OFFSETS.get(parts.get("offset") or ""):
        case None:
            return in_year(today.year - (period.start > day)), in_year
        case -1:
            return in_year(today.year - (period.end > day)), None
        case 1:
            return in_year(today.year + (period.start <= day)), None
    return period, None


def _in_sequence(low: _Point, high: _Point) -> tuple[_Point, _Point]:
    """Let an end of a range that has no year take it from the other, as in "from November to March 2024"."""
    if high.in_year:
        year = int(low.period.start[:4])
        return low, high._replace(period=high.in_year(year + (high.in_year(year).end <= low.period.start)))
    if low.in_year:
        year = int(high.period.start[:4])
        return low._replace(period=low.in_year(year - (low.in_year(year).start >= high.period.end))), high
    return low, high


def _shifted(day: date, count: int, unit: str) -> date:
    if unit in DAYS_IN:
        return day + count * DAYS_IN[unit] * ONE_DAY
    year, month = divmod(12 * day.year + day.month - 1 + count * MONTHS_IN[unit], 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))


def _whole(day: date, unit: str, offset: int = 0) -> Period:
    """Return the calendar period that a day lies in, or one that is `offset` periods from it."""
    if unit in DAYS_IN:
        start = day - (unit != "day") * day.weekday() * ONE_DAY
    else:
        year, month = divmod((12 * day.year + day.month - 1) // MONTHS_IN[unit] * MONTHS_IN[unit], 12)
        start = date(year, month + 1, 1)
    return Period(_shifted(start, offset, unit).isoformat(), _shifted(start, offset + 1, unit).isoformat())


def _unit(parts: Parts) -> str:
    unit = parts["unit"] or "year"
    return SHORT_UNITS.get(unit) or {"y": "year", "m": "month", "w": "week"}.get(unit, unit)


def _number(parts: Parts, name: str) -> int:
    text = parts.get(name) or "1"
    return MONTHS.get(text) or {"a": 1, "an": 1, "last": 0, "final": 0}.get(text) or int(text)


def _calendar(parts: Parts, today: date) -> Period:
    day = date(*(_number(parts, name) for name in ("year", "month", "day")))
    if parts.get("to_day"):
        return Period.of(day, day.replace(day=_number(parts, "to_day")))
    return _whole(day, "day" if parts.get("day") else "month" if parts.get("month") else "year")


def _slashed(parts: Parts, today: date) -> Period:
    month, day = sorted(_number(parts, name) for name in ("one", "other"))
    if month != day <= 12:
        raise ValueError("either number may be the month")
    return Period.of(date(_number(parts, "year"), month, day))


def _part_of_year(parts: Parts, today: date) -> Period:
    unit = "half" if parts["part"] in ("h", "half", "0.5") else "quarter"
    parts_in_year = 12 // MONTHS_IN[unit]
    nth = parts_in_year if parts["nth"] in ("last", "final") else _number(parts, "nth")
    if not 1 <= nth <= parts_in_year:
        raise ValueError("a year has no such part")
    return _whole(date(_number(parts, "year"), 1, 1), unit, nth - 1)


def _decade(parts: Parts, today: date) -> Period:
    year = _number(parts, "decade")
    if year < 100:
        year += 2000 if 2000 + year <= today.year else 1900
    return _whole(date(year, 1, 1), "decade")


def _relative(parts: Parts, today: date) -> Period:
    return _whole(today, _unit(parts), OFFSETS[str(parts["offset"])])


def _to_date(parts: Parts, today: date) -> Period:
    return Period(_whole(today, _unit(parts)).start, Period.of(today).end)


def _rolling(parts: Parts, today: date) -> Period:
    sign = -1 if parts["side"] in BACKWARDS else 1
    return Period.of(*sorted([today, _shifted(today, sign * _number(parts, "count"), _unit(parts))]))


def _ago(parts: Parts, today: date) -> Period:
    return Period.of(_shifted(today, -_number(parts, "count"), _unit(parts)))


def _before_last(parts: Parts, today: date) -> Period:
    return _whole(today, _unit(parts), -2)


def _year_ago(parts: Parts, today: date) -> Period:
    return _whole(_shifted(today, -1, "year"), _unit(parts))


def _near_day(parts: Parts, today: date) -> Period:
    return Period.of(today + NEAR_DAYS[str(parts["name"])] * ONE_DAY)


def _weekday(parts: Parts, today: date) -> Period:
    offset, ahead = OFFSETS[str(parts["offset"])], WEEKDAYS.index(str(parts["name"])) - today.weekday()
    days = {0: ahead, 1: (ahead - 1) % 7 + 1, -1: ahead % 7 - 7}[offset]
    return Period.of(today + days * ONE_DAY)


_PATTERNS: dict[str, Reading] = {
    rf"{YEAR}(?:[-/] (?P<month>\d\d?) (?:[-/] (?P<day>\d\d?) )?)?": _calendar,
    YEAR: _calendar,
    rf"(?:{OFFSET})?{MONTH}(?:{DAY}{TO_DAY})?{OF_YEAR}": _calendar,
    rf"{DAY}(?:(?:{'|'.join(RANGE_WORDS)}|and) (?P<to_day>\d\d?) {NTH})?(?:of )?{MONTH}{OF_YEAR}": _calendar,
    rf"(?P<one>\d\d?) / (?P<other>\d\d?) / {YEAR}": _slashed,
    rf"(?P<one>\d\d?)\.(?P<other>\d\d?) \. {YEAR}": _slashed,
    rf"(?P<part>[qh]|quarter) (?P<nth>[1-4]) {OF_YEAR}": _part_of_year,
    rf"{YEAR}(?:- )?(?P<part>[qh]) (?P<nth>[1-4]) ": _part_of_year,
    rf"(?P<nth>[1-4]|final|last(?= \S+ of )) {NTH}(?P<part>quarter|half|0\.5) {OF_YEAR}": _part_of_year,
    r"(?P<decade>(?:[12]\d)?\d0) (?:' )?s ": _decade,
    rf"{OFFSET}(?:calendar |full )?{UNIT}": _relative,
    rf"{UNIT}before (?:last |that |it |(?=[.,;?!]|$))": _before_last,
    rf"(?:so far (?:this|in the current) |since the (?:start|beginning) of (?:the|this) ){UNIT}": _to_date,
    rf"(?:this |current )?{UNIT}(?:to date|so far|(?:up to|until|till) (?:now|today)) ": _to_date,
    r"(?P<unit>[yqmw])td ": _to_date,
    rf"(?P<side>{'|'.join([*BACKWARDS, *FORWARDS])}) (?P<count>\d+) {UNIT}": _rolling,
    rf"(?P<side>past|trailing|coming)(?P<count>) {UNIT}": _rolling,
    r"(?P<side>last|next)(?P<count>) (?P<unit>fortnight) ": _rolling,
    rf"(?P<count>\d+|an?) {UNIT}(?:ago )?": _ago,
    rf"(?:same|this) {UNIT}(?:of )?last year ": _year_ago,
    rf"(?P<name>{'|'.join(NEAR_DAYS)}) ": _near_day,
    rf"{OFFSET}(?P<name>{'|'.join(WEEKDAYS)}) ": _weekday,
}
READERS = [(re.compile(pattern), read) for pattern, read in reversed(_PATTERNS.items())]
