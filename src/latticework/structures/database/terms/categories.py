"""The cells that a question may mean without spelling them: those of columns with few values, and codes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from latticework.structures.database.catalog import NUMBER, Sample
from latticework.structures.database.schema import Cell, Column, Schema
from latticework.text.words import split_name, stems

MAX_CATEGORIES = 16  # values of a column
MAX_LABEL = 40  # characters of one
MONTH = re.compile(r"\d{4}-(?:0[1-9]|1[0-2])")
YEAR_WORDS = {"year", "yr", "fy", "season", "vintage"}


class Categories:
    """
    Attributes:
        cells: Each column's categories, the commonest first.
        meanings: What the user says that a cell stands for.
        meant: The cells that have a meaning, by its stems, joined by spaces.
    """

    def __init__(
        self, samples: Mapping[Column, Sample], schema: Schema, values: Iterable[tuple[Column, Mapping[Any, Any]]]
    ) -> None:
        self.cells = {
            column: [Cell(column, value) for value in sample.values]
            for column, sample in samples.items()
            if schema.types[column] in ("text", "unknown") and _has_categories(sample)
        }
        self.meanings: dict[Cell, list[str]] = {}
        self.meant: dict[str, list[Cell]] = defaultdict(list)
        for column, codes in values:
            for code, meanings in codes.items():
                self._define(Cell(column, _stored(code, schema.types[column], samples.get(column))), meanings)

    def _define(self, cell: Cell, meanings: Any) -> None:
        phrases = [meanings] if isinstance(meanings, str) else meanings
        if not isinstance(phrases, list | tuple) or not all(isinstance(text, str) and stems(text) for text in phrases):
            name = f"{cell.column.table.name}.{cell.column.name}"
            raise TypeError(f"The meaning of {cell.value!r} in {name} must be words, or a list of them.")
        if cell not in self.cells.setdefault(cell.column, []):
            self.cells[cell.column].append(cell)
        for phrase in phrases:
            self.meanings.setdefault(cell, []).append(phrase)
            self.meant[" ".join(stems(phrase))].append(cell)


def calendar_unit(name: str, sample: Sample) -> str | None:
    """Tell whether a column holds years or months."""
    cells = sample.values[:50]
    if cells and all(isinstance(cell, str) and MONTH.fullmatch(cell) for cell in cells):
        return "month"
    are_years = all(isinstance(cell, int) and 1000 < cell < 3000 for cell in cells)
    return "year" if cells and are_years and YEAR_WORDS & set(split_name(name)) else None


def _has_categories(sample: Sample) -> bool:
    are_labels = all(
        isinstance(value, str) and value.strip() and len(value) <= MAX_LABEL for value in sample.values[:20]
    )
    return len(sample.values) <= MAX_CATEGORIES and are_labels and not sample.is_unique


def _stored(code: Any, kind: str, sample: Sample | None) -> str | int | float:
    """Return a code as its column holds it. The keys of JSON are text, even those of numbers."""
    cells = {str(value).strip(): value for value in (sample.values if sample else ())}
    if str(code) in cells:
        stored: str | int | float = cells[str(code)]
        return stored
    if kind == "number" and NUMBER.fullmatch(str(code)):
        return float(code) if "." in str(code) else int(code)
    return str(code)
