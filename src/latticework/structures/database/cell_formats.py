"""Reads a column of text as the numbers or dates that it holds, however a spreadsheet wrote them."""

import logging
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import NamedTuple

from latticework.structures.database.catalog import ISO_DATE, MISSING

logger = logging.getLogger(__name__)

Cell = str | int | float | None

NUMBERS = {  # by their decimal mark. A leading zero, a phone's plus or more digits than a float holds make a code
    mark: re.compile(
        rf"(?!\+[\d ]{{8,}}$)[-+]?(?:0|[1-9]\d{{0,17}}"
        rf"|[1-9]\d{{0,2}}(?P<group>[{other} '’])\d{{3}}(?:(?P=group)\d{{3}}){{0,4}}|(?=\{mark}\d))"
        rf"(?:\{mark}\d+)?(?:[eE][-+]\d{{1,2}})?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
SIGNS = str.maketrans("−\u00a0\u202f０１２３４５６７８９．，", "-  0123456789.,", "$€£¥")
NO_VALUE = {*MISSING, "nan", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")
NUMERIC_DATE = re.compile(r"(\d{1,4})([./-])(\d\d?)\2(\d{1,4})(?:[ T](\d\d?)(:\d\d(?::\d\d)?))?", re.ASCII)


class Formats(NamedTuple):
    """What a user says about files and cells that could be read in two ways."""

    decimal: str | None = None
    day_first: bool | None = None
    encoding: str | None = None


def decimal_marks(cells: Sequence[str]) -> set[str]:
    """Return the marks under which every cell is a number."""
    texts = {_bare(cell) for cell in _given(cells)}
    return {mark for mark, number in NUMBERS.items() if texts and all(map(number.fullmatch, texts))}


def read_column(name: str, cells: Sequence[str], formats: Formats, usual_mark: str | None) -> tuple[str, list[Cell]]:
    """Return the column's SQL type and its values.

    Args:
        usual_mark: The decimal mark of the file, for cells such as 1,234 that fit both.
    """
    if marks := decimal_marks(cells):
        in_doubt = [cell for cell in _given(cells) if len({_number(cell, mark) for mark in marks}) > 1]
        if in_doubt and not usual_mark:
            raise ValueError(
                f"{name} holds {in_doubt[0]}, which may have a decimal mark or a thousands separator. "
                'Say which with decimal="," or decimal=".", or --decimal.'
            )
        mark = usual_mark if usual_mark and usual_mark in marks else min(marks)
        numbers = _converted(cells, lambda cell: _number(cell, mark))
        return "REAL" if any(isinstance(number, float) for number in numbers) else "INTEGER", numbers
    return _dates(name, cells, formats.day_first) or ("TEXT", [cell or None for cell in cells])


def _given(cells: Sequence[str]) -> list[str]:
    return [cell for cell in dict.fromkeys(cells) if cell.lower() not in NO_VALUE]


def _converted(cells: Sequence[str], convert: Callable[[str], Cell]) -> list[Cell]:
    return list(map({cell: convert(cell) for cell in _given(cells)}.get, cells))


def _bare(cell: str) -> str:
    """Drop a currency's sign, and read an accountant's brackets as a minus."""
    text = cell.translate(SIGNS).strip()
    return f"-{text[1:-1]}" if text.startswith("(") and text.endswith(")") else text or cell


def _number(cell: str, mark: str) -> int | float:
    text = re.sub(rf"[^\d{mark}eE+-]", "", _bare(cell)).replace(",", ".")
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def _dates(name: str, cells: Sequence[str], day_first: bool | None) -> tuple[str, list[Cell]] | None:
    given = _given(cells)
    if given and all(map(ISO_DATE.fullmatch, given)):
        return "DATE", _converted(cells, str)
    for pattern in NAMED_MONTHS if given else ():
        with suppress(ValueError):
            return "DATE", _converted(cells, lambda cell: datetime.strptime(cell, pattern).date().isoformat())  # noqa: B023
    if not given or not all(map(NUMERIC_DATE.fullmatch, given)):
        return None
    readings = {}
    for order in (True, False):
        with suppress(ValueError):
            readings[order] = _converted(cells, lambda cell, order=order: _iso(cell, order))  # type: ignore[misc]
    if len(readings) == 2 and readings[True] != readings[False]:
        if day_first is None and "." not in given[0]:  # nobody puts the month first between dots
            message = "%s stays text: %s may begin with the day or the month. Say which with day_first= or --day-first."
            logger.warning(message, name, given[0])
            return None
        return "DATE", readings[day_first is not False]
    return next((("DATE", values) for values in readings.values()), None)


def _iso(cell: str, day_first: bool) -> str:
    match = NUMERIC_DATE.fullmatch(cell)
    assert match
    first, _, second, third, hour, rest = match.groups()
    year, month, day = (third, second, first) if day_first else (third, first, second)
    if len(first) == 4:
        year, month, day = first, second, third
    if len(year) != 4:
        raise ValueError("The century is unknown.")
    return date(int(year), int(month), int(day)).isoformat() + (f" {hour:0>2}{rest}" if hour else "")
