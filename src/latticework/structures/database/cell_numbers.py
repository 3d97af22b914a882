"""Reads cells as amounts, however a spreadsheet wrote them: `1.234,5`, `($95.00)`, `12,50 EUR`, `40%`.

A column has few shapes, such as `$9,999.99`. Babel judges each once, and pandas converts all cells together.
"""

import re
import unicodedata
from functools import cache, lru_cache
from typing import NamedTuple

from latticework.io.faults import require
from latticework.io.sheets import Cells

LOCALES = {".": ("en_US", "en_IN"), ",": ("de_DE",)}  # by decimal mark
MAX_DIGITS = 18  # of an integer in 64 bits
SIGNS = str.maketrans("−–\u00a0\u202f’０１２３４５６７８９．，％", "--  '0123456789.,%")
AMOUNT = re.compile(r"(?P<before>[^\d.,]*)(?P<digits>(?:[\d.,][\d.,' ]*)?\d)?(?:[eE][-+]99?)?(?P<after>[^\d.,]*)")
CODE = re.compile(
    rf"0\d+(?:\.\d+)?|\+[\d ]{{8,}}|\d{{{MAX_DIGITS + 1},}}"
)  # a zip, a phone, or more than a number holds
ADDRESS = r"(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(?:25[0-5]|2[0-4]\d|1?\d?\d)"
CURRENCY_WORDS = {"元", "円", "kr", "zł", "Kč", "RMB"}  # beside signs and ISO codes


class Shape(NamedTuple):
    marks: frozenset[str] = frozenset()  # the decimal marks under which it is a number
    unit: str = ""
    sign: int = 1


class NumberColumn:
    """A column's cells, and the decimal `marks` under which the most of them are numbers."""

    def __init__(self, cells: Cells) -> None:
        self.cells = cells if cells.str.isascii().all() else cells.str.translate(SIGNS)
        patterns = self.cells.str.replace(r"^([^0-9.,]*)0", "\\1\0", regex=True)  # a leading zero is part of the shape
        for digit in "012345678":  # which is many times as fast as one regular expression
            patterns = patterns.str.replace(digit, "9")
        self.patterns = patterns.str.replace("\0", "0").astype("category")
        counts = self.patterns.value_counts()
        self.shapes = {pattern: _shape(pattern) for pattern in counts.index}
        fitting = {mark: sum(n for pattern, n in counts.items() if mark in self.shapes[pattern].marks) for mark in ".,"}
        are_codes = any(map(CODE.fullmatch, self.shapes)) or all(re.fullmatch(ADDRESS, cell) for cell in cells)
        self.count: int = 0 if are_codes else max(fitting.values())
        self.marks = {mark for mark in fitting if 0 < fitting[mark] == self.count}
        self.units = sorted({shape.unit for shape in self.shapes.values() if shape.marks})

    def first_with(self, signs: str) -> str | None:
        """Return the first number that holds any of these signs."""
        patterns = [pattern for pattern, shape in self.shapes.items() if shape.marks and set(signs) & set(pattern)]
        return next(iter(self.cells[self.patterns.isin(patterns)]), None)

    def values(self, mark: str) -> Cells:
        """Return the cells that are numbers, as numbers."""
        signs = {pattern: shape.sign for pattern, shape in self.shapes.items() if mark in shape.marks}
        fits = self.patterns.isin(signs)
        groups = "," if mark == "." else "."
        digits = self.cells[fits].str.strip("".join(set().union(*signs) - set("0123456789.,")))
        for group in (groups, "'", " "):
            digits = digits.str.replace(group, "")
        digits = digits.str.replace(",", ".").replace("", "0")  # an accountant's zero is a dash
        is_whole = not digits.str.contains("[.eE]").any()
        sign = self.patterns[fits].map(signs).astype("int64")
        return digits.astype("int64[pyarrow]" if is_whole else "float64[pyarrow]") * sign


@lru_cache(maxsize=4096)
def _shape(pattern: str) -> Shape:
    if not (amount := AMOUNT.fullmatch(pattern)):
        return Shape()
    around = amount["before"] + amount["after"]
    unit, signs = re.sub(r"[-+() ]", "", around), re.sub(r"[^-+()]", "", around)
    is_identifier = amount["before"].rstrip("-").isalpha()  # TOP10 and PEN-2 are no sums of money
    if signs not in ("", "+", "-", "()") or "+" in amount["after"] or is_identifier or not _is_unit(unit):
        return Shape()
    if amount["digits"] is None:
        return Shape(frozenset(LOCALES), unit) if unit and signs == "-" else Shape()
    marks = frozenset(mark for mark in LOCALES if _is_number(amount["digits"], mark))
    return Shape(marks, unit, -1 if signs in ("-", "()") else 1)


def _is_number(digits: str, mark: str) -> bool:
    numbers = require("babel.numbers")
    grouped = re.sub("[' ]", "," if mark == "." else ".", digits)
    for locale in LOCALES[mark]:
        try:
            return bool(numbers.parse_decimal(grouped, locale, strict=True) < 10**MAX_DIGITS)
        except (ValueError, ArithmeticError):
            continue
    return False


def _is_unit(unit: str) -> bool:
    is_sign = 0 < len(unit) <= 3 and unicodedata.category(unit[-1]) == "Sc"  # also US$ and R$
    return is_sign or unit in ("", "%") or unit in _currencies()


@cache
def _currencies() -> set[str]:
    return {*require("babel.numbers").list_currencies(), *CURRENCY_WORDS}
