"""Reads numbers and dates as people write them."""

import re
from collections.abc import Sequence
from datetime import date, timedelta
from decimal import Decimal
from typing import NamedTuple

from latticework.sql.tree import Period
from latticework.text.words import Word

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
_MONTHS = "january february march april may june july august september october november december"
NUMERALS = {word: value for value, word in enumerate(_SMALL.split())}
NUMERALS |= {word: 10 * value for value, word in enumerate(_TENS.split(), start=2)}
LONE_NUMERALS = {word: value for value, word in enumerate(_ORDINALS.split(), start=1)}
LONE_NUMERALS |= {"once": 1, "twice": 2, "single": 1, "half": 0.5}  # type: ignore[dict-item]
SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
SUFFIXES = {
    "k": 10**3,
    "m": 10**6,
    "b": 10**9,
    "bn": 10**9,
}  # when glued to the digits: 5k, 2M, $2m; but 2m is a length
CURRENCIES = set("$€£¥")
MONTHS = {name: number for number, month in enumerate(_MONTHS.split(), start=1) for name in (month, month[:3])}
MONTHS["sept"] = 9
MAX_DIGITS = 40

YEAR = r"(?P<year>[12]\d{3})"
DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
PERIODS = [
    re.compile(pattern)
    for pattern in (
        YEAR,
        rf"{YEAR}[-/](?P<month>\d\d?)(?:[-/]{DAY})?",
        rf"(?P<month>[a-z]+)\.?(?: {DAY})?(?:,| of)? {YEAR}",
        rf"{DAY} (?:of )?(?P<month>[a-z]+)\.?,? {YEAR}",
        rf"q(?P<quarter>[1-4]) (?:of )?{YEAR}",
    )
]


class Number(NamedTuple):
    value: int | float
    last: int  # its last word


def find_numbers(words: Sequence[Word]) -> dict[int, Number]:
    """Return the numbers of a question by their first words: `1,000`, `-2.5`, `5k`, `two hundred and five`, `twice`."""
    numbers: dict[int, Number] = {}
    start = 0
    while start < len(words):
        if number := _read_number(words, start):
            numbers[start] = number
        start = (number.last if number else start) + 1
    return numbers


def read_period(text: str) -> Period | None:
    """Read a year, a quarter, a month or a day. `03/04/2021` could be either of two days, and is not read."""
    text = " ".join(text.lower().split())
    if (slashed := re.fullmatch(r"(\d\d?)[/.](\d\d?)[/.](\d{4})", text)) is not None:
        month, day = sorted(map(int, slashed.group(1, 2)))
        return read_period(f"{slashed[3]}-{month}-{day}") if day > 12 or day == month else None
    parts = next((match.groupdict() for pattern in PERIODS if (match := pattern.fullmatch(text))), None)
    if parts is None:
        return None
    year, month, months = int(parts["year"]), 1, 12
    if parts.get("quarter"):
        month, months = 3 * int(parts["quarter"]) - 2, 3
    elif name := parts.get("month"):
        month, months = int(name) if name.isdecimal() else MONTHS.get(name, 0), 1
    try:
        start = date(year, month, int(parts.get("day") or 1))
    except ValueError:
        return None
    years, next_month = divmod(month - 1 + months, 12)
    end = start + timedelta(days=1) if parts.get("day") else date(year + years, next_month + 1, 1)
    return Period(start.isoformat(), end.isoformat())


def _read_number(words: Sequence[Word], start: int) -> Number | None:
    texts = [word.text.lower() for word in words] + ["", ""]
    first, last = words[start], start
    if texts[start : start + 2] == ["half", "a"] and texts[start + 2] in SCALES:
        return Number(SCALES[texts[start + 2]] // 2, start + 2)
    if texts[start] in LONE_NUMERALS:
        return Number(LONE_NUMERALS[texts[start]], start)
    if first.shape == "number" and len(first.text) <= MAX_DIGITS:
        value, is_money = Decimal(first.text.replace(",", "")), texts[start - 1] in CURRENCIES
        if _follows_alone(words, start, ".") and "." not in first.text:
            value = Decimal(f"0.{first.text.replace(',', '')}")
        elif _follows_alone(words, start - is_money, "-−"):
            value = -value
        is_suffixed = texts[start + 1] in SUFFIXES and words[start + 1].start == first.end
        if is_suffixed and (is_money or words[start + 1].text not in "mb"):
            value, last = value * SUFFIXES[texts[start + 1]], start + 1
        while texts[last + 1] in SCALES and last < start + 2:
            value, last = value * SCALES[texts[last + 1]], last + 1
        return Number(int(value) if value == int(value) and abs(value) < 2**63 else float(value), last)
    return _read_numeral(texts, start) if texts[start] in NUMERALS or texts[start] in SCALES else None


def _follows_alone(words: Sequence[Word], index: int, signs: str) -> bool:
    """Tell whether a word is glued to one of these signs, which is not glued to a word itself: `-5`, but not `3-5`."""
    if index == 0 or words[index - 1].text not in signs or words[index - 1].end < words[index].start:
        return False
    return index == 1 or words[index - 2].end < words[index - 1].start or not words[index - 2].text[0].isalnum()


def _read_numeral(texts: Sequence[str], start: int) -> Number:
    total, group, last = 0, 0, start
    for index in range(start, len(texts) - 1):
        text, after_tens = texts[index], group % 10 == 0 and group % 100 >= 20
        if text in SCALES and (index == start or group) and total + group < SCALES["billion"]:
            group = max(group, 1) * SCALES[text]
            if SCALES[text] > 100:
                total, group = total + group, 0
        elif text in NUMERALS and (index == start or texts[last] in SCALES or (after_tens and NUMERALS[text] < 10)):
            group += NUMERALS[text]
        elif text == "-" or (text == "and" and texts[index - 1] in SCALES and _ends_numeral(texts, index + 1)):
            continue
        else:
            break
        last = index
    return Number(total + group, last)


def _ends_numeral(texts: Sequence[str], index: int) -> bool:
    """Tell `one hundred and five` from `one hundred and five hundred`, which is two numbers."""
    return texts[index] in NUMERALS and not SCALES.keys() & set(texts[index + 1 : index + 3])
