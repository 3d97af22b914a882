"""Reads cells as dates and times, and writes them as ISO text, which sorts."""

import re
from datetime import date, datetime, timedelta

from latticework.io.faults import require
from latticework.io.sheets import Cells
from latticework.structures.database.catalog import ISO_DATE, Catalog, Sample, is_named_as_date
from latticework.structures.database.schema import Column
from latticework.text.words import split_name

TIME = re.compile(r"(?i)(\d\d?):([0-5]\d(?::[0-5]\d(?:\.\d+)?)?) ?(?:([ap])\.?m\.?)?")
YEAR_FIRST = re.compile(r"(\d{4})[./年-](\d\d?)[./月-](\d\d?)日?")
YEAR_LAST = re.compile(r"(\d\d?)([./-])(\d\d?)\2(?:\d{4}|\d\d)")
SHORT_ISO = re.compile(r"\d\d-\d\d-\d\d")  # which may begin or end with the year
VERSION = re.compile(r"(?:\d\.\d\d?|\d\d\.\d)\.\d\d")  # 1.2.10, unlike 01.02.10
NAMED_MONTH = re.compile(r"(?:\w+, )?(?:\d\d?\w{0,2}[ -]([^\W\d]+)|([^\W\d]+)\.? \d\d?\w{0,2}),?[ -](?:\d{4}|\d\d)")
BIRTH_WORDS = {"birth", "birthday", "birthdate", "born", "dob"}
TIME_WORDS = {"time", "ts", "epoch", "unix", "created", "updated", "modified"}
EPOCH_SECONDS = (3e8, 4.2e9)  # from 1979 to 2103
SERIAL_DAYS = (20_000, 60_000)  # as spreadsheets count: from 1954 to 2064
PACKED_DAYS = (19000101, 21001231)


class DateColumn:
    """A column's cells, and the `counts` of those that are dates or times if the day comes first, and if not."""

    def __init__(self, name: str, cells: Cells) -> None:
        self.cells = cells
        self.is_iso = cells.str.fullmatch(ISO_DATE.pattern)
        others = cells[~self.is_iso]
        self.days = others.str.replace(r"[ ,T]*\d\d?:.*", "", regex=True).astype("category")
        times = others.str.replace("^[^:]*(?:[ ,T]|$)", "", regex=True).astype("category")
        self.times = times.map(_time).astype("str")

        is_past = bool(BIRTH_WORDS & set(split_name(name)))
        days = self.days[self.times.notna()].value_counts()
        if self.is_iso.any() or len(days) > 1:
            days = days.drop("", errors="ignore")  # among dates, a time alone is none
        self.readings = {order: {day: _day(day, order, is_past) for day in days.index} for order in (True, False)}
        self.counts = {
            order: self.is_iso.sum() + sum(rows for day, rows in days.items() if reading[day] is not None)
            for order, reading in self.readings.items()
        }

    def first_in_doubt(self) -> str | None:
        """Return a day that can be read in two ways. Nobody puts the month first between dots."""
        both_fit = self.counts[True] == self.counts[False]
        for day, reading in self.readings[True].items():
            if SHORT_ISO.fullmatch(day) or (both_fit and reading != self.readings[False][day] and "." not in day):
                return str(day)
        return None

    def values(self, day_first: bool) -> Cells:
        """Return the cells that are dates or times, as ISO text."""
        moments = (self.days.map(self.readings[day_first]).astype("str") + " " + self.times).str.strip()
        return self.cells.where(self.is_iso, moments).dropna()


def counted_dates(name: str, numbers: Cells) -> Cells | None:
    """Read numbers as dates, if the column's name says so and all lie where dates do."""
    to_datetime, words = require("pandas").to_datetime, set(split_name(name))
    if numbers.empty or not _is_named_as_time(name):
        return None
    numbers = numbers.astype("float64")
    if scale := _epoch_scale(numbers.min(), numbers.max()):
        return iso_text(to_datetime(numbers // scale, unit="s"))
    if "date" in words and numbers.between(*SERIAL_DAYS).all():
        return iso_text(to_datetime(numbers, unit="D", origin="1899-12-30").dt.round("s"))
    if "date" in words and numbers.between(*PACKED_DAYS).all():
        days = to_datetime(numbers.astype("int64").astype("str"), format="%Y%m%d", errors="coerce")
        return iso_text(days) if days.notna().all() else None
    return None


def epochs_as_dates(samples: dict[Column, Sample], catalog: Catalog) -> dict[Column, int]:
    """Turn samples that count time since 1970 into ISO text. Returns their columns, with their units to a second."""
    epochs = {}
    for column, sample in samples.items():
        counts = sample.values
        if not counts or not all(type(count) in (int, float) for count in counts):
            continue
        scale = _epoch_scale(min(counts), max(counts))
        if scale and (_is_named_as_time(column.name) or _is_named_as_time(catalog.tables[column.table][column])):
            moments = [str(datetime(1970, 1, 1) + timedelta(seconds=count // scale)) for count in counts]
            epochs[column], samples[column] = scale, sample._replace(values=moments)
    return epochs


def iso_text(moments: Cells) -> Cells:
    """Write pandas' timestamps by their own clock; as bare dates, if all are at midnight."""
    return moments.dt.tz_localize(None).astype("str")


def _is_named_as_time(name: str) -> bool:
    return is_named_as_date(name) or not TIME_WORDS.isdisjoint(split_name(name)[-1:])


def _epoch_scale(least: float, greatest: float) -> int | None:
    first, last = EPOCH_SECONDS
    return next((scale for scale in (1, 1000) if first <= least / scale and greatest / scale <= last), None)


def _day(text: str, day_first: bool, is_past: bool) -> str | None:
    parser = require("dateutil.parser")
    try:
        if match := YEAR_FIRST.fullmatch(text):
            return date(*map(int, match.groups())).isoformat()
        if (match := YEAR_LAST.fullmatch(text)) and not VERSION.fullmatch(text):
            day, month = (match[1], match[3]) if day_first else (match[3], match[1])
            found = parser.parse(text, dayfirst=day_first).date()
            if (found.day, found.month) != (int(day), int(month)):  # dateutil has tried another order
                return None
        elif (match := NAMED_MONTH.fullmatch(text)) and parser.parserinfo().month(match[1] or match[2]):
            found = parser.parse(text).date()
        else:
            return None if text else ""
        lacks_century = not text[-4:].isdigit()
        if is_past and lacks_century and found > date.today():
            found = found.replace(year=found.year - 100)
        return str(found.isoformat())
    except (ValueError, OverflowError):
        return None


def _time(text: str) -> str | None:
    if not (match := TIME.fullmatch(text)):
        return None if text else ""
    hour, rest, half = int(match[1]), match[2], (match[3] or "").lower()
    if hour > (12 if half else 23):
        return None
    if half:
        hour = hour % 12 + (12 if half == "p" else 0)
    return f"{hour:02}:{rest}"
