"""Schema linking: which words of a question match which names and cells."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from latticework.configuration.shadowgnn import MATCHES
from latticework.sql.grammar import MAX_TEXT
from latticework.structures.database.database import Database
from latticework.structures.database.schema import Column, Node
from latticework.text.words import STOP_WORDS, split_question, stem, without_surrogates
from latticework.tokenization.linking.quantities import find_numbers

MAX_WORDS = 120


class Link(NamedTuple):
    first: int
    last: int  # inclusive
    node: Node
    match: str  # one of MATCHES


class Question:
    """A question, split into words and linked to a database."""

    def __init__(self, text: str, database: Database) -> None:
        self.text, self.database = without_surrogates(text), database
        self.words = split_question(self.text)
        if not self.words:
            raise ValueError("The question is empty.")
        if len(self.words) > MAX_WORDS:
            raise ValueError(f"The question has {len(self.words):,} words and signs; the limit is {MAX_WORDS}.")
        self.numbers = find_numbers(self.words)
        self.readings = [word.text.lower() for word in self.words]  # for the encoder, with synonyms replaced
        self.links = list(dict.fromkeys([*self._phrase_links(), *self._word_links(), *self._range_links()]))

    def span(self, first: int, last: int) -> str:
        return self.text[self.words[first].start : self.words[last].end]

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
        names, cells = self.database.names, self.database.cells
        places = [index for index, word in enumerate(self.words) if word.text[0].isalnum()]
        for start in range(len(places)):
            for end in range(start + 1, min(start + MAX_TEXT, len(places)) + 1):
                if any(map(self.is_content, places[start:end])):
                    first, last = places[start], places[end - 1]
                    texts = [self.words[index].text for index in places[start:end]]
                    roots = list(map(stem, texts))
                    yield from _links(first, last, names.named(texts), "exact")
                    yield from _links(first, last, cells.holding.get(" ".join(roots), ()), "value")
                    if node := names.synonyms.get("".join(roots)):
                        self.readings[last] = " ".join(names.words[node])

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
