"""The ways to write one period, each with the function that reads it."""

import re
from collections.abc import Callable
from datetime import date

from latticework.text.calendar import DAYS_IN, MONTHS_IN, ONE_DAY, Period, shifted, whole_period

_MONTHS = "january february march april may june july august september october november december"
MONTHS = {name: number for number, month in enumerate(_MONTHS.split(), start=1) for name in (month, month[:3])}
MONTHS["sept"] = 9
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
SHORT_UNITS = {"d": "day", "wk": "week", "mo": "month", "mth": "month", "qtr": "quarter", "q": "quarter", "yr": "year"}
OFFSETS = {"this": 0, "current": 0, "last": -1, "previous": -1, "prior": -1, "prev": -1, "next": 1}
BACKWARDS = ("last", "past", "previous", "prior", "trailing", "preceding")
FORWARDS = ("next", "coming", "upcoming", "following", "within")
NEAR_DAYS = {
    "today": 0,
    "tonight": 0,
    "yesterday": -1,
    "tomorrow": 1,
    "day before yesterday": -2,
    "day after tomorrow": 2,
}
RANGE_WORDS = {"to", "through", "thru", "until", "till", "-", "–", "—", "up to"}

# The patterns match words in lower case with a space after each, and numerals as digits: "q 3 of 2024 ".
UNIT = rf"(?P<unit>{'|'.join([*MONTHS_IN, *DAYS_IN, *SHORT_UNITS])})s? (?!(?<= q )[1-4] )"
OFFSET = rf"(?P<offset>{'|'.join(OFFSETS)}) "
NTH = r"(?:(?:st|nd|rd|th) )?"
YEAR = r"(?P<year>[12]\d{3}) "
SHORT_YEAR = r"(?:['’] |fy |(?<=[a-z] - ))(?P<short_year>\d\d) "
OF_YEAR = rf"(?:(?:, |of |in |- )?(?:(?:fy )?{YEAR}|{SHORT_YEAR}|(?P<years>{'|'.join(OFFSETS)}) year |the year ))?"
MONTH = rf"(?P<month>{'|'.join(MONTHS)}) (?:\. (?=\d))?"
DAY = rf"(?P<day>\d\d?) {NTH}"
NOT_OF_MONTH = rf"(?!of (?:{'|'.join(MONTHS)}|q) )"
NOT_A_YEAR = r"(?!(?:19|20)\d\d (?!days |\w+ ago ))"  # as in "2024 month by month"
EARLIER = r"(?P<earlier>(?:of |for )?last year )?"
TO_DAY = rf"(?:(?:{'|'.join(RANGE_WORDS)}) (?P<to_day>\d\d?) {NTH}(?!(?:of )?(?:{'|'.join(MONTHS)}) ))?"

Parts = dict[str, str | None]
Reading = Callable[[Parts, date], Period]


def dated(parts: Parts, read: Reading, today: date) -> tuple[Period, Callable[[int], Period] | None]:
    """Read a match, and supply its year if it has a place for one but names none."""
    if short_year := parts.get("short_year"):
        parts = parts | {"year": str(_century(int(short_year), today.year + 10))}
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


def _unit(parts: Parts) -> str:
    unit = parts["unit"] or "year"
    return SHORT_UNITS.get(unit) or {"y": "year", "m": "month", "w": "week"}.get(unit, unit)


def _number(parts: Parts, name: str) -> int:
    text = parts.get(name) or "1"
    return MONTHS.get(text) or (1 if text in ("a", "an") else int(text))


def _calendar(parts: Parts, today: date) -> Period:
    day = date(*(_number(parts, name) for name in ("year", "month", "day")))
    if parts.get("to_day"):
        return Period.of(day, day.replace(day=_number(parts, "to_day")))
    return whole_period(day, "day" if parts.get("day") else "month" if parts.get("month") else "year")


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
    return whole_period(date(_number(parts, "year"), 1, 1), unit, nth - 1)


def _decade(parts: Parts, today: date) -> Period:
    year = _number(parts, "decade")
    return whole_period(date(_century(year, today.year) if year < 100 else year, 1, 1), "decade")


def _century(two_digits: int, latest: int) -> int:
    return latest - (latest - two_digits) % 100


def _relative(parts: Parts, today: date) -> Period:
    return whole_period(today, _unit(parts), OFFSETS[str(parts["offset"])])


def _to_date(parts: Parts, today: date) -> Period:
    if parts.get("earlier"):
        today = shifted(today, -1, "year")
    return Period(whole_period(today, _unit(parts)).start, Period.of(today).end)


def _rolling(parts: Parts, today: date) -> Period:
    sign = -1 if parts["side"] in BACKWARDS else 1
    return Period.of(*sorted([today, shifted(today, sign * _number(parts, "count"), _unit(parts))]))


def _ago(parts: Parts, today: date) -> Period:
    return Period.of(shifted(today, -_number(parts, "count"), _unit(parts)))


def _before_last(parts: Parts, today: date) -> Period:
    return whole_period(today, _unit(parts), -2)


def _year_ago(parts: Parts, today: date) -> Period:
    return whole_period(shifted(today, -1, "year"), _unit(parts))


def _near_day(parts: Parts, today: date) -> Period:
    return Period.of(today + NEAR_DAYS[str(parts["name"])] * ONE_DAY)


def _weekday(parts: Parts, today: date) -> Period:
    offset, ahead = OFFSETS[str(parts["offset"])], WEEKDAYS.index(str(parts["name"])) - today.weekday()
    days = {0: ahead, 1: (ahead - 1) % 7 + 1, -1: ahead % 7 - 7}[offset]
    return Period.of(today + days * ONE_DAY)


_PATTERNS: dict[str, Reading] = {
    rf"{YEAR}[-/] (?P<month>0?[1-9]|1[0-2]) (?:[-/] (?P<day>\d\d?) )?": _calendar,
    YEAR: _calendar,
    rf"(?:{OFFSET})?{MONTH}(?:{DAY}{TO_DAY})?{OF_YEAR}": _calendar,
    rf"{DAY}(?:(?:{'|'.join(RANGE_WORDS)}|and) (?P<to_day>\d\d?) {NTH})?(?:of |- )?{MONTH}{OF_YEAR}": _calendar,
    rf"{DAY}{MONTH}(?P<short_year>\d\d) (?![a-z]+s )": _calendar,
    rf"{YEAR}(?:- )?{MONTH}": _calendar,
    rf"(?P<month>\d\d?) / {YEAR}": _calendar,
    rf"(?P<years>{'|'.join(OFFSETS)}) year ['’] s {MONTH}(?P<year>)": _calendar,
    rf"(?P<one>\d\d?) / (?P<other>\d\d?) / {YEAR}": _slashed,
    rf"(?P<one>\d\d?)\.(?P<other>\d\d?) \. {YEAR}": _slashed,
    rf"(?:{OFFSET})?(?P<part>[qh]|quarter) (?P<nth>[1-4]) {OF_YEAR}": _part_of_year,
    rf"{YEAR}(?:- )?(?P<part>[qh]) (?P<nth>[1-4]) ": _part_of_year,
    rf"(?P<nth>[1-4]|final|last(?= \S+ of )) {NTH}(?P<part>quarter|half|0\.5) {NOT_OF_MONTH}{OF_YEAR}": _part_of_year,
    r"(?P<decade>(?:[12]\d)?\d0) (?:' )?s ": _decade,
    rf"{OFFSET}(?:calendar |full )?{UNIT}": _relative,
    rf"{UNIT}before (?:last |that |it |(?=[.,;?!]|$))": _before_last,
    rf"(?:so far (?:this|in the current) |since the (?:start|beginning) of (?:the|this) ){UNIT}": _to_date,
    rf"(?:this |current )?{UNIT}(?:to date|so far|(?:up to|until|till) (?:now|today)) {EARLIER}": _to_date,
    rf"(?P<unit>[yqmw])td {EARLIER}": _to_date,
    rf"(?P<side>{'|'.join([*BACKWARDS, *FORWARDS])}) (?P<count>\d+) {UNIT}": _rolling,
    rf"(?P<side>past|trailing|coming)(?P<count>) {UNIT}": _rolling,
    r"(?P<side>last|next)(?P<count>) (?P<unit>fortnight) ": _rolling,
    rf"{NOT_A_YEAR}(?P<count>\d+|an?) {UNIT}(?:ago )?": _ago,
    rf"(?:same|this) {UNIT}(?:of )?last year ": _year_ago,
    rf"(?P<name>{'|'.join(NEAR_DAYS)}) ": _near_day,
    rf"{OFFSET}(?P<name>{'|'.join(WEEKDAYS)}) ": _weekday,
}
READERS = [(re.compile(pattern), read) for pattern, read in reversed(_PATTERNS.items())]
