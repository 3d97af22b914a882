"""Schema linking: which words of a question match which names and cells."""

from collections.abc import Container, Iterable, Iterator
from datetime import date
from itertools import pairwise
from typing import NamedTuple

from latticework.configuration.shadowgnn import MATCHES
from latticework.sql.tree import MAX_TEXT
from latticework.structures.database.database import Database
from latticework.structures.database.schema import Column, Node
from latticework.text.periods import find_periods, find_weekdays
from latticework.text.quantities import find_numbers
from latticework.text.words import MAX_WORDS, STOP_WORDS, split_question, stem, without_surrogates
from latticework.tokenization.linking.typos import corrections

NEGATING_PREFIXES = ("un", "in", "non", "dis")


class Link(NamedTuple):
    first: int
    last: int  # inclusive
    node: Node
    match: str  # one of MATCHES


class Question:
    """A question, split into words and linked to a database.

    Args:
        today: What relative periods count from. By default, the day of the call.
        english: The words that are taken to be spelt right. If it is given, others may be read as typos.
    """

    def __init__(
        self, text: str, database: Database, today: date | None = None, english: Container[str] | None = None
    ) -> None:
        self.text, self.database, self.today = without_surrogates(text), database, today or date.today()
        self.words = split_question(self.text)
        if not self.words:
            raise ValueError("The question is empty.")
        if len(self.words) > MAX_WORDS:
            raise ValueError(f"The question has {len(self.words):,} words and signs; the limit is {MAX_WORDS}.")
        self.corrections = {} if english is None else corrections(self.words, database, english)
        for index, spelling in self.corrections.items():
            self.words[index] = self.words[index]._replace(text=spelling)
        self.numbers = find_numbers(self.words)
        if english is not None:
            self.numbers |= find_weekdays(self.words)
        self.periods = find_periods(self.words, self.today)
        self.readings = [word.text.lower() for word in self.words]  # for the encoder, with synonyms replaced
        self.links = list(dict.fromkeys([*self._phrase_links(), *self._word_links(), *self._range_links()]))
        if english is not None:
            self.links += self._negated_links()

    def span(self, first: int, last: int) -> str:
        return self.text[self.words[first].start : self.words[last].end]

    def corrected_span(self, first: int, last: int) -> str:
        words = self.words[first : last + 1]
        gaps = [self.text[left.end : right.start] for left, right in pairwise(words)]
        return "".join(gap + word.text for gap, word in zip(["", *gaps], words, strict=True))

    def phrases(self) -> Iterator[tuple[int, int, list[str]]]:
        """Yield each run of words that has content: its first and last word, and its words without signs."""
        places = [index for index, word in enumerate(self.words) if word.text[0].isalnum()]
        texts = [self.words[index].text for index in places]
        has_content = list(map(self.is_content, places))
        for start in range(len(places)):
            for end in range(start + 1, min(start + MAX_TEXT, len(places)) + 1):
                if any(has_content[start:end]):
                    yield places[start], places[end - 1], texts[start:end]

    def matches(self) -> dict[Node, dict[int, int]]:
        """For each linked node, the strength of each word's best match. A cell's match also counts for its table."""
        matches: dict[Node, dict[int, int]] = {}
        for first, last, node, match in self.links:
            for linked in (node, node.table) if isinstance(node, Column) and match == "value" else (node,):
                strengths = matches.setdefault(linked, {})
                for word in range(first, last + 1):
                    strengths[word] = max(strengths.get(word, 0), MATCHES.index(match))
        return matches

    def is_content(self, index: int) -> bool:
        word = self.words[index]
        is_marked = word.shape == "quoted" or (word.shape == "capitalised" and word.text.isupper())  # "IT", "US"
        return word.text[0].isalnum() and (is_marked or word.text.lower() not in STOP_WORDS)

    def _phrase_links(self) -> Iterator[Link]:
        names, cells, meant = self.database.names, self.database.cells, self.database.categories.meant
        for first, last, texts in self.phrases():
            roots = list(map(stem, texts))
            phrase = " ".join(roots)
            yield from _links(first, last, names.named(texts), "exact")
            yield from _links(first, last, cells.holding.get(phrase, ()), "value")
            yield from _links(first, last, (cell.column for cell in meant.get(phrase, ())), "value")
            if node := names.synonyms.get("".join(roots)):
                self.readings[last] = " ".join(names.words[node])

    def _negated_links(self) -> Iterator[Link]:
        """Link "unpaid" to `paid`, and "inactive" to `is_active`."""
        for index, word in enumerate(self.words):
            for prefix in NEGATING_PREFIXES:
                if word.text.lower().startswith(prefix) and len(rest := word.text[len(prefix) :]) >= 4:
                    yield from _links(index, index, self.database.names.parts.get(stem(rest), ()), "partial")

    def _word_links(self) -> Iterator[Link]:
        names, cells = self.database.names, self.database.cells
        for index, word in enumerate(self.words):
            if self.is_content(index):
                yield from _links(index, index, names.partly_named(word.text), "partial")
                yield from _links(index, index, cells.mentioning.get(stem(word.text), ()), "partial value")

    def _range_links(self) -> Iterator[Link]:
        schema = self.database.schema
        keys = schema.primary_keys | {column for key in schema.keys for column in key.columns} if self.numbers else ()
        for first, (value, last) in self.numbers.items():
            for column, (low, high) in self.database.cells.ranges.items():
                if low <= value <= high and column not in keys:
                    yield Link(first, last, column, "in range")


def _links(first: int, last: int, nodes: Iterable[Node], match: str) -> Iterator[Link]:
    return (Link(first, last, node, match) for node in nodes)
