"""Decides what a column of a table's file holds: numbers, dates or text. It says what it is unsure of."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from latticework.io.sheets import Cells
from latticework.structures.database.catalog import MISSING
from latticework.structures.database.cell_dates import DateColumn, counted_dates, iso_text
from latticework.structures.database.cell_numbers import NumberColumn
from latticework.text.words import split_name

NO_VALUE = {*MISSING, "nan", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
CODE_NAMES = {"version", "ver", "release", "firmware", "phone", "telephone", "tel", "fax", "isbn", "iban", "ssn"}
CODE_NAMES |= {"zip", "zipcode", "postcode", "postal"}
KEY_NAMES = {"id", "code", "no", "number", "key", "ref", "sku"}
MAX_ODD_WORDS, MAX_ODD_FIGURES = 0.25, 0.05  # of a typed column's cells: those like "unknown", and those like "12b"
GLANCE = 200  # cells that show whether a column is worth reading as numbers or as dates
SHOWN = 3  # odd cells


class Formats(NamedTuple):
    """What a user says about files and cells that could be read in two ways."""

    decimal: str | None = None
    day_first: bool | None = None
    encoding: str | None = None

    def with_defaults(self) -> "Formats":
        return _DEFAULTS.get()._replace(**{name: own for name, own in self._asdict().items() if own is not None})


class TypedColumn(NamedTuple):
    declared: str  # its type in SQLite
    values: Cells  # without the rows that are NULL
    warning: str | None = None  # goes on from the column's name


_DEFAULTS = ContextVar("formats", default=Formats())  # noqa: B039


@contextmanager
def default_formats(formats: Formats) -> Iterator[None]:
    """Within this block, a database that is given as a bare path is read so."""
    token = _DEFAULTS.set(formats)
    try:
        yield
    finally:
        _DEFAULTS.reset(token)


def read_column(name: str, cells: Cells, day_first: bool | None, usual_mark: str | None) -> TypedColumn:
    """Type a column of text or, of a DataFrame, take over its type.

    Args:
        usual_mark: The decimal mark of the file, for cells such as 1,234 that fit both.
    """
    match cells.dtype.kind:
        case "b":
            return TypedColumn("BOOLEAN", cells.dropna())
        case "i" | "u" | "f":
            return _numbers_or_dates(name, cells.dropna())
        case "M":
            return TypedColumn("DATE", iso_text(cells.dropna()))
    given = _given(cells)
    typed = _as_numbers(name, given, usual_mark) or _as_dates(name, given, day_first)
    if typed is None or typed.declared == "TEXT":
        return TypedColumn("TEXT", cells[cells.ne("")], typed and typed.warning)
    if len(typed.values) < len(given):
        odd = given.drop(typed.values.index)
        shown = ", ".join(map(repr, odd.unique()[:SHOWN]))
        kind = "date" if typed.declared == "DATE" else "number"
        lost = f"has {len(odd):,} of {len(given):,} cells that are no {kind} and count as empty: {shown}."
        return typed._replace(warning=f"{lost} It also {typed.warning}" if typed.warning else lost)
    return typed


def usual_mark(columns: Iterable[tuple[str, Cells]], separator: str | None) -> str | None:
    """Go by the columns that fit one mark only. Without any, a point is decimal unless commas have a part to play."""
    certain, has_commas = set(), False
    for name, cells in columns:
        signed = cells[cells.str.contains(",", regex=False) | cells.str.contains(".", regex=False)]
        numbers = _number_column(name, _given(_glance(cells))) and _number_column(name, _glance(signed))
        if numbers and len(numbers.marks) == 2:
            numbers = _number_column(name, signed)
        if numbers:
            has_comma = numbers.first_with(",") is not None
            has_commas |= has_comma and len(numbers.marks) == 2
            if numbers.marks == {"."} or (numbers.marks == {","} and has_comma):  # 10.100.100.100 says nothing
                certain |= numbers.marks
    if len(certain) == 1:
        return min(certain)
    return None if has_commas or separator == ";" else "."


def _given(cells: Cells) -> Cells:
    return cells[~cells.str.lower().isin(NO_VALUE)]


def _glance(cells: Cells) -> Cells:
    return cells.iloc[:: len(cells) // GLANCE + 1]


def _number_column(name: str, given: Cells) -> NumberColumn | None:
    words = split_name(name)
    is_code = bool(words) and (words[-1] in CODE_NAMES or (words[-1] in KEY_NAMES and CODE_NAMES & set(words)))
    if is_code or 2 * NumberColumn(_glance(given)).count <= len(_glance(given)):
        return None
    numbers = NumberColumn(given)
    return numbers if numbers.marks else None


def _as_numbers(name: str, given: Cells, usual_mark: str | None) -> TypedColumn | None:
    if not (numbers := _number_column(name, given)):
        return None
    mark = usual_mark if usual_mark and usual_mark in numbers.marks else min(numbers.marks)
    values = numbers.values(mark)
    is_key = bool(KEY_NAMES & set(split_name(name)[-1:]))  # whose every cell must stay
    if (is_key and len(values) < len(given)) or not _is_nearly_all(values, given):
        return None
    if len(numbers.marks) == 2 and not usual_mark and (in_doubt := numbers.first_with(".,")):
        raise ValueError(
            f"{name} holds {in_doubt}, which may have a decimal mark or a thousands separator. "
            'Say which with decimal="," or decimal=".", or --decimal.'
        )
    typed = _numbers_or_dates(name, values)
    units = [unit or "none" for unit in numbers.units if unit or "%" in numbers.units]
    return typed._replace(warning=f"mixes units, which are ignored: {', '.join(units)}.") if len(units) > 1 else typed


def _numbers_or_dates(name: str, numbers: Cells) -> TypedColumn:
    if (dates := counted_dates(name, numbers)) is not None:
        return TypedColumn("DATE", dates)
    return TypedColumn("REAL" if numbers.dtype.kind == "f" else "INTEGER", numbers)


def _as_dates(name: str, given: Cells, day_first: bool | None) -> TypedColumn | None:
    if 2 * max(DateColumn(name, _glance(given)).counts.values()) <= len(_glance(given)):
        return None
    dates, preferred = DateColumn(name, given), day_first is not False
    values = dates.values(max(preferred, not preferred, key=dates.counts.__getitem__))
    if not _is_nearly_all(values, given):
        return None
    if day_first is None and (in_doubt := dates.first_in_doubt()):
        advice = "Say whether the day comes first with day_first=, or --day-first or --month-first."
        return TypedColumn("TEXT", given, f"stays text, as {in_doubt} can be read in two ways. {advice}")
    return TypedColumn("DATE", values)


def _is_nearly_all(typed: Cells, given: Cells) -> bool:
    odd = given[~given.index.isin(typed.index)]
    with_digits = odd.str.contains("[0-9]").sum()
    return bool(len(odd) <= MAX_ODD_WORDS * len(given) and with_digits <= MAX_ODD_FIGURES * len(given))
