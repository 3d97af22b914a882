"""Settles the entities of a text among the model's spans, a user's entries and the patterns."""

from dataclasses import dataclass
from functools import cached_property

from latticework.pipelines.decoding.entity_types import Types
from latticework.structures.lexicon.entries import BLOCK, FORCE
from latticework.structures.lexicon.lexicon import Matches
from latticework.text.addresses import ADDRESS, find_addresses
from latticework.text.patterns import find_by_pattern
from latticework.text.spans import Span, covering, longest_first, overlapping
from latticework.text.tags import ANY_TYPE
from latticework.text.word_index import WordIndex


@dataclass
class Mentions:
    """What is known of a text before the model reads it: where entries occur, and which types are wanted."""

    text: str
    entries: Matches
    types: Types

    @cached_property
    def forced(self) -> list[Span]:
        return longest_first(self._unblocked(self._in_mode(FORCE)), len(self.text))

    def settle(self, predicted: list[Span]) -> list[Span]:
        """Return the entities: forced entries, and around them the longest of all others."""
        candidates = [
            span for span in self._candidates(predicted) if not overlapping(self.forced, span.start, span.end)
        ]
        return sorted(longest_first(candidates, len(self.text)) + self._wanted(self.forced))

    def cover(self, predicted: list[Span], folded: str) -> list[Span]:
        """Return what to mask: every character of any candidate, and of any other occurrence of its text."""
        found = self._wanted(self.forced) + self._candidates(predicted)
        names = {folded[span.start : span.end]: span for span in found}
        index = WordIndex(names, min_length=2)  # a lone surname is also a part of everyday words
        repeats = [span._replace(start=start, end=end) for start, end, span in index.find(folded)]
        return covering(found + self._unblocked(repeats))

    def id_of(self, span: Span) -> str | int | None:
        """Return the id of the entry that an entity is, unless several share its name."""
        linked = [sense for sense in self.entries.get((span.start, span.end), ()) if sense.id is not None]
        return linked[0].id if len(linked) == 1 and linked[0].type in (None, span.label) else None

    def _candidates(self, predicted: list[Span]) -> list[Span]:
        named = self._unblocked([typed for span in predicted for typed in self._typed(span)])
        matched = find_by_pattern(self.text, self.types.by_pattern)
        if ADDRESS in self.types.by_pattern:
            matched += find_addresses(self.text, named)
        return self._unblocked(matched) + self._wanted(named)

    def _typed(self, span: Span) -> list[Span]:
        """Give a hint that the model took the type of its entry. Tags may also run from one entry into another."""
        if span.label != ANY_TYPE:
            return [span]
        for end in range(span.end, span.start, -1):
            senses = self.entries.get((span.start, end))
            if senses and senses[-1].type and senses[-1].mode != BLOCK:
                return [span._replace(end=end, label=senses[-1].type)]
        return []

    def _wanted(self, spans: list[Span]) -> list[Span]:
        return [span for span in spans if span.label in self.types.returned]

    def _unblocked(self, spans: list[Span]) -> list[Span]:
        """Drop the spans that lie within a blocked entry. If that has a type, it blocks only this type."""
        if not self._blocks:
            return spans
        return [
            span
            for span in spans
            if not any(
                span.end <= block.end and block.label in (ANY_TYPE, span.label)
                for block in self._blocks.get(span.start, ())
            )
        ]

    @cached_property
    def _blocks(self) -> dict[int, list[Span]]:
        """The blocked entries that lie on each character."""
        blocks: dict[int, list[Span]] = {}
        for block in self._in_mode(BLOCK):
            for position in range(block.start, block.end):
                blocks.setdefault(position, []).append(block)
        return blocks

    def _in_mode(self, mode: str) -> list[Span]:
        deciding = {bounds: senses[-1] for bounds, senses in self.entries.items()}
        return [Span(*bounds, entry.type or ANY_TYPE, 1.0) for bounds, entry in deciding.items() if entry.mode == mode]
