"""An index of sampled cells: which columns hold a phrase, and how a column spells it."""

import re
from collections import defaultdict
from collections.abc import Mapping
from string import ascii_lowercase

from latticework.structures.database.catalog import FLAGS, MAX_CELL, NUMBER, Sample
from latticework.structures.database.schema import Column
from latticework.text.words import stems

DERIVED = re.compile(r"(?<=\w{4})(?:ian|ean|an|n|es|ish)$")  # of stems: Italian, European, Chinese
LETTER_CODES = set(ascii_lowercase)
MAX_GUESSED = 2000  # cells that are searched for a near match
SHORT_CELL = 5  # words; a word of a longer cell is no evidence of anything


class CellIndex:
    def __init__(self, samples: Mapping[Column, Sample], types: Mapping[Column, str]) -> None:
        self.whole = {column for column, sample in samples.items() if sample.is_whole}
        self.ranges: dict[Column, tuple[float, float]] = {}  # of numbers, or of years
        self.cells: dict[Column, dict[str, list[str]]] = {}  # by their stems, joined by spaces
        self.with_long_cells: set[Column] = set()  # which are not indexed
        self.flags: dict[Column, dict[str, str | int]] = {}
        self.holding: dict[str, list[Column]] = defaultdict(list)
        self.mentioning: dict[str, list[Column]] = defaultdict(list)
        for column, sample in samples.items():
            if types[column] in ("number", "date", "timestamp"):
                width = None if types[column] == "number" else 4
                numbers = [float(text) for value in sample.values if NUMBER.fullmatch(text := str(value)[:width])]
                if numbers:
                    self.ranges[column] = min(numbers), max(numbers)
            elif types[column] == "flag":
                spelt = [(str(value).strip().lower(), value) for value in sample.values]
                self.flags[column] = {flag: value for text, value in spelt for flag in FLAGS if text in FLAGS[flag]}
            if types[column] in ("text", "unknown", "flag"):
                self._add(column, [value for value in sample.values if isinstance(value, str)])

    def spellings(self, column: Column, text: str) -> list[str]:
        """Return the cells that a text stands for, if any: several if they differ in case or padding alone."""
        cells, words = self.cells.get(column, {}), stems(text)
        found = cells.get(" ".join(words))
        if found is None and words and column in self.whole and len(cells) <= MAX_GUESSED:
            found = cells.get(_nearest(words, cells))
        alike = [cell for cell in found or () if cell.strip().casefold() == text.strip().casefold()]
        return alike or [cell for cell in found or () if _signs(cell) == _signs(text)][:1]

    def lacks(self, column: Column, part: str) -> bool:
        """Tell whether all of a column's texts are known, and none has this part in any case."""
        cells, wanted = self.cells.get(column, {}), part.casefold()
        is_known = bool(cells) and column in self.whole and column not in self.with_long_cells
        return is_known and not any(wanted in text.casefold() for alike in cells.values() for text in alike)

    def _add(self, column: Column, texts: list[str]) -> None:
        cells: dict[str, list[str]] = {}
        for text in texts:
            if len(text) <= MAX_CELL and (key := " ".join(stems(text))):
                cells.setdefault(key, []).append(text)
            elif len(text) > MAX_CELL:
                self.with_long_cells.add(column)
        self.cells[column] = cells
        for key in cells:
            self.holding[key].append(column)
        for word in {word for key in cells if 0 < key.count(" ") < SHORT_CELL for word in key.split()}:
            self.mentioning[word].append(column)


def _nearest(words: list[str], cells: Mapping[str, object]) -> str:
    """Find the one cell that the words shorten or derive from. Where two would fit, there is none.

    A near spelling is no match: Austria is not Australia.
    """
    phrase, initials = " ".join(words), "".join(word[0] for word in words)
    for candidates in (
        (cell for cell in cells if cell.replace(" ", "") == "".join(words)),
        (cell for cell in cells if cell.startswith(f"{phrase} ") and not phrase[-1].isdigit()),  # Acme: Acme Corp
        (cell for cell in cells if cell == initials and (len(words) > 1 or cells.keys() <= LETTER_CODES)),  # female: F
        (
            cell
            for cell in cells
            if DERIVED.sub("", phrase) in (cell, cell[:-1]) and len(cell) > 3 and DERIVED.search(phrase)
        ),
    ):
        if found := list(candidates):
            return found[0] if len(found) == 1 else ""
    return ""


def _signs(text: str) -> str:
    """Return the signs that tell A+ from A-, and C++ from C#."""
    text = text.strip()
    return text[len(text.rstrip("+-#")) :]
