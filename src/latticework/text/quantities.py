"""Reads numbers as people write them."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from operator import mul
from typing import NamedTuple

from latticework.text.words import Word

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth
    fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""
NUMERALS = {word: value for value, word in enumerate(_SMALL.split())}
NUMERALS |= {word: 10 * value for value, word in enumerate(_TENS.split(), start=2)}
ORDINALS = {word: value for value, word in enumerate(_ORDINALS.split(), start=1)}
LONE_NUMERALS: dict[str, int | float] = {**ORDINALS, "once": 1, "twice": 2, "single": 1, "half": 0.5}
SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
# After digits: 5k, 2M, $2m, 10 k. But 2m is a length, and 5 M may be one, unless it is money.
SUFFIXES = {"k": 10**3, "m": 10**6, "mm": 10**6, "mil": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9}
LENGTHS = ("m", "mm", "b")
FRACTIONS = {("half", "a"): 2, ("quarter", "of", "a"): 4}  # of a million
CURRENCIES = set("$€£¥")
CURRENCY_NAMES = {"dollar", "euro", "pound", "buck", "usd", "eur", "gbp"}
MAX_DIGITS = 40

# What a number of the question may stand for in a column: dollars for cents, hours for minutes, 8% for a factor.
UNITS: dict[str, Callable[[Decimal], Decimal]] = {
    "as is": lambda number: number,
    **{f"times {factor}": partial(mul, Decimal(factor)) for factor in (7, 12, 24, 60, 100, 1000, 1024, 3600)},
    "percent": lambda number: number / 100,
    "percent more": lambda number: 1 + number / 100,
    "percent less": lambda number: 1 - number / 100,
    "afternoon": lambda number: number % 12 + 12,
}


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


def converted(number: int | float, unit: str) -> int | float:
    return _plain(UNITS[unit](Decimal(str(number))))


def is_money(words: Sequence[Word], first: int, last: int) -> bool:
    """Tell whether a number is in whole units of a currency: `$300`, or `300 euros`."""
    before = words[first - 1].text if first else ""
    after = words[last + 1].text.lower() if last + 1 < len(words) else ""
    return before in CURRENCIES or after.removesuffix("s") in CURRENCY_NAMES


def _plain(value: Decimal) -> int | float:
    return int(value) if value == int(value) and abs(value) < 2**63 else float(value)


def _read_number(words: Sequence[Word], start: int) -> Number | None:
    texts = [word.text.lower() for word in words] + ["", ""]
    first, last = words[start], start
    for phrase, divisor in FRACTIONS.items():
        end = start + len(phrase)
        if tuple(texts[start:end]) == phrase and texts[end] in SCALES:
            return Number(SCALES[texts[end]] // divisor, end)
    if texts[start] in NUMERALS and texts[start + 1 : start + 4] == ["and", "a", "half"]:
        scale = SCALES.get(texts[start + 4])
        return Number(_plain((NUMERALS[texts[start]] + Decimal("0.5")) * (scale or 1)), start + 3 + bool(scale))
    if texts[start] in LONE_NUMERALS:
        return Number(LONE_NUMERALS[texts[start]], start)
    if first.shape == "number" and len(first.text) <= MAX_DIGITS:
        value, has_currency = Decimal(first.text.replace(",", "")), texts[start - 1] in CURRENCIES
        if _follows_alone(words, start, ".") and "." not in first.text:
            value = Decimal(f"0.{first.text.replace(',', '')}")
        elif _follows_alone(words, start - has_currency, "-−"):
            value = -value
        if texts[start + 1] in SUFFIXES and (has_currency or _is_multiplier(first, words[start + 1])):
            value, last = value * SUFFIXES[texts[start + 1]], start + 1
        while texts[last + 1] in SCALES and last < start + 2:
            value, last = value * SCALES[texts[last + 1]], last + 1
        return Number(_plain(value), last)
    return _read_numeral(texts, start) if texts[start] in NUMERALS or texts[start] in SCALES else None


def _is_multiplier(digits: Word, suffix: Word) -> bool:
    is_glued = suffix.start == digits.end
    return suffix.text.lower() not in LENGTHS or (is_glued and suffix.text.isupper())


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
        elif text in ORDINALS and after_tens and ORDINALS[text] < 10 and texts[index - 1] == "-":
            return Number(total + group + ORDINALS[text], index)
        elif text == "-" or (text == "and" and texts[index - 1] in SCALES and _ends_numeral(texts, index + 1)):
            continue
        else:
            break
        last = index
    return Number(total + group, last)


def _ends_numeral(texts: Sequence[str], index: int) -> bool:
    """Tell `a hundred and five` and `a hundred and five thousand` from `a hundred and five hundred`: two numbers."""
    scales = [SCALES[text] for text in texts[index + 1 : index + 3] if text in SCALES]
    return texts[index] in NUMERALS and all(scale > SCALES[texts[index - 2]] for scale in scales)
