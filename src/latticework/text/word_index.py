"""Finds every occurrence of a set of words, in a time that does not grow with the set."""

from collections.abc import Iterator, Mapping
from typing import Generic, TypeVar

from latticework.text.characters import inner_gaps

T = TypeVar("T")


class WordIndex(Generic[T]):
    """Folded words with what each stands for, indexed by their first two characters."""

    def __init__(self, words: Mapping[str, T], min_length: int = 1) -> None:
        self.words = words
        self._short_lengths = tuple(range(min_length, 3))
        self._lengths: dict[str, tuple[int, ...]] = {}
        for word in words:
            if len(word) > 2:
                lengths = self._lengths.get(word[:2], self._short_lengths)
                if len(word) not in lengths:
                    self._lengths[word[:2]] = (*lengths, len(word))

    def find(self, text: str) -> Iterator[tuple[int, int, T]]:
        """Yield start, end and value of all occurrences in a folded text, but of none inside a Latin word."""
        if not self.words:
            return
        glued = set(inner_gaps(text))
        for start in range(len(text)):
            for length in self._lengths.get(text[start : start + 2], self._short_lengths):
                end = start + length
                word = text[start:end]
                if word in self.words and end <= len(text) and start not in glued and end not in glued:
                    yield start, end, self.words[word]
