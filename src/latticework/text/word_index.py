"""Finds every occurrence of a set of words, in a time that does not grow with the set."""

from collections.abc import Iterator

from latticework.text.characters import inner_gaps

Occurrence = tuple[int, int, str | None]  # start, exclusive end, type


class WordIndex:
    """Folded words with their types, indexed by their first two characters."""

    def __init__(self, types: dict[str, str | None], min_length: int = 1) -> None:
        self.types = types
        self._short_lengths = tuple(range(min_length, 3))
        self._lengths: dict[str, tuple[int, ...]] = {}
        for word in types:
            if len(word) > 2:
                lengths = self._lengths.get(word[:2], self._short_lengths)
                if len(word) not in lengths:
                    self._lengths[word[:2]] = (*lengths, len(word))

    def find(self, text: str) -> Iterator[Occurrence]:
        """Yield all occurrences in a folded text, overlapping ones included, but none inside a Latin word."""
        if not self.types:
            return
        glued = set(inner_gaps(text))
        for start in range(len(text)):
            for length in self._lengths.get(text[start : start + 2], self._short_lengths):
                end = start + length
                word = text[start:end]
                if word in self.types and end <= len(text) and start not in glued and end not in glued:
                    yield start, end, self.types[word]
