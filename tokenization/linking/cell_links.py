"""The cells that the encoder may read beside the schema, and the words of a question that match them."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from latticework.configuration.shadowgnn import MATCHES
from latticework.structures.database.schema import Cell, Column
from latticework.text.words import split_name, stem, stems
from latticework.tokenization.linking.links import Question

MAX_NAMESAKES = 3  # cells that one word is a part of; with more, the word picks none of them
MAX_SEARCHED = 2000  # cells of a column
EXACT, PARTIAL = MATCHES.index("exact"), MATCHES.index("partial")


class CellLinks:
    """
    Attributes:
        cells: All categories, and the cells of other columns that the question names in part: "Priya" for Priya Raman.
        matches: For each linked cell, the strength of each word's match.
    """

    def __init__(self, question: Question) -> None:
        self.categories = categories = question.database.categories
        self.cells = [cell for cells in categories.cells.values() for cell in cells]
        self.cells += dict.fromkeys(_partly_named(question))
        self.matches: dict[Cell, dict[int, int]] = {}
        self.meanings: dict[Cell, str] = {}  # the one that the question uses
        places = defaultdict(list)
        for index, word in enumerate(question.words):
            if question.is_content(index):
                places[stem(word.text)].append(index)
        phrases = {tuple(map(stem, texts)): range(first, last + 1) for first, last, texts in question.phrases()}
        for cell in self.cells:
            for text in (str(cell.value), *categories.meanings.get(cell, ())):
                roots = _stems(text)
                strengths = {index: PARTIAL for root in roots for index in places.get(root, ())}
                strengths |= dict.fromkeys(phrases.get(roots, ()), EXACT)
                if sum(strengths.values()) > sum(self.matches.get(cell, {}).values()):
                    self.matches[cell], self.meanings[cell] = strengths, text

    def name(self, cell: Cell) -> str:
        """Return what the encoder reads for a cell: its text, or its meaning."""
        text = self.meanings.get(cell) or self.categories.meanings.get(cell, [str(cell.value)])[0]
        return " ".join(split_name(text))


def _partly_named(question: Question) -> Iterator[Cell]:
    database = question.database
    whole = {word for link in question.links if link.match == "value" for word in range(link.first, link.last + 1)}
    named = {word for link in question.links if link.match == "exact" for word in range(link.first, link.last + 1)}
    roots: dict[Column, list[str]] = defaultdict(list)
    for word, _, column, match in question.links:
        is_open = word not in whole and (word not in named or question.words[word].shape != "lower case")
        if match == "partial value" and is_open and column not in database.categories.cells:
            roots[column].append(stem(question.words[word].text))  # type: ignore[index]
    for column, wanted in roots.items():
        cells = database.cells.cells[column]
        shared = {key: len(set(key.split()) & set(wanted)) for key in cells} if len(cells) <= MAX_SEARCHED else {}
        most = max(shared.values(), default=0)
        best = [key for key, count in shared.items() if count == most]
        if len(best) <= MAX_NAMESAKES:
            yield from (Cell(column, cells[key][0]) for key in best)


@lru_cache(maxsize=1 << 16)
def _stems(text: str) -> tuple[str, ...]:
    return tuple(stems(text))
