"""Finds the periods of a question: "Q3", "last month", "the past 90 days", "from 1 March to 15 June 2023".

A period without a year is the latest such one that has begun.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from latticework.text.calendar import DAYS_IN, MONTHS_IN, Period, shifted
from latticework.text.period_patterns import RANGE_WORDS, READERS, WEEKDAYS, dated
from latticework.text.quantities import Number, find_numbers
from latticework.text.words import Word, split_question

LIST_WORDS = {
    "and",
    "or",
    ",",
    ", and",
    ", or",
    "vs",
    "vs .",
    "versus",
    "compared to",
    "compared with",
    "than in",
    "and in",
}
MAX_TOKENS = 10  # of one period
# What comes before a period to pick a part of it: "the last 3 months of".
PART_OF = re.compile(
    r"(?:^| )(?P<side>1|2|last|final) (?:(?:st|nd) )?(?:(?P<count>\d+) )?(?P<unit>day|week|month|0\.5)s? (?:of|in) $"
)


class _Token(NamedTuple):
    """A word in lower case, or the words of a numeral as its digits."""

    text: str
    first: int
    last: int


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
    points = _points(words, today)
    _share_years(points, texts)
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


def _points(words: Sequence[Word], today: date) -> list[_Point]:
    """Return the longest period at each word, without overlaps."""
    tokens, points, start = _tokens(words), list[_Point](), 0
    while start < len(tokens):
        size, point = _longest(tokens[start : start + MAX_TOKENS], today)
        before = tokens[max(start - MAX_TOKENS, 0) : start]
        if point and (part := PART_OF.search(_joined(before))):
            first = before[-len(part[0].split())].first
            points = [earlier for earlier in points if earlier.last < first]
            period = _part_of(point.period, part["side"], int(part["count"] or 1), part["unit"])
            point = period and _Point(first, point.last, period, None)
        points += [point] if point else []
        start += size
    return points


def _tokens(words: Sequence[Word]) -> list[_Token]:
    """Leave out the hyphens of "year-to-date" and "30-day"."""
    tokens = [_Token(word.text.lower(), index, index) for index, word in enumerate(words)]
    for first, (value, last) in reversed(find_numbers(words).items()):
        if words[first].shape != "number":
            tokens[first : last + 1] = [_Token(str(value), first, last)]
    hyphenated, following = ("to", "date", *MONTHS_IN, *DAYS_IN), [token.text for token in tokens[1:]]
    return [
        token
        for token, after in zip(tokens, [*following, ""], strict=False)
        if token.text != "-" or after not in hyphenated
    ]


def _joined(tokens: Sequence[_Token]) -> str:
    return "".join(f"{token.text} " for token in tokens)


def _longest(tokens: Sequence[_Token], today: date) -> tuple[int, _Point | None]:
    """Return how many tokens the longest pattern takes. If they are no date, as 31 February, no part of them is one."""
    text = _joined(tokens)
    matches = [(match, read) for pattern, read in READERS if (match := pattern.match(text))]
    if not matches:
        return 1, None
    match, read = max(matches, key=lambda pair: pair[0].end())
    size = match[0].count(" ")
    try:
        return size, _Point(tokens[0].first, tokens[size - 1].last, *dated(match.groupdict(), read, today))
    except (ValueError, OverflowError):
        return size, None


def _part_of(whole: Period, side: str, count: int, unit: str) -> Period | None:
    start, end = map(date.fromisoformat, whole)
    if unit == "0.5":
        middle = (start + (end - start) / 2).isoformat()
        return Period(whole.start, middle) if side == "1" else Period(middle, whole.end)
    with suppress(ValueError, OverflowError):
        if side in ("last", "final"):
            return Period(shifted(end, -count, unit).isoformat(), whole.end)
        nth = int(side)
        return Period(*(shifted(start, steps * count, unit).isoformat() for steps in (nth - 1, nth)))
    return None


def _share_years(points: list[_Point], texts: list[str]) -> None:
    """In "March, April and May 2023", all are of 2023."""
    for index in reversed(range(len(points) - 1)):
        low, high = points[index : index + 2]
        is_listed = " ".join(texts[low.last + 1 : high.first]) in LIST_WORDS and texts[low.first - 1] != "between"
        names_year = high.period.start[:4] in texts[high.first :] and not high.in_year
        if low.in_year and is_listed and names_year:
            with suppress(ValueError):
                points[index] = low._replace(period=low.in_year(int(high.period.start[:4])), in_year=None)


def _in_sequence(low: _Point, high: _Point) -> tuple[_Point, _Point]:
    """Let an end of a range that has no year take it from the other, as in "from November to March 2024"."""
    if high.in_year:
        year = int(low.period.start[:4])
        return low, high._replace(period=high.in_year(year + (high.in_year(year).end <= low.period.start)))
    if low.in_year:
        year = int(high.period.start[:4])
        return low._replace(period=low.in_year(year - (low.in_year(year).start >= high.period.end))), high
    return low, high
