"""Draws a `lattice-ner` result."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from latticework.drawings.canvas import ACCENT, INK, Canvas, Drawing, tiers, tint
from latticework.tokenization.flat import Word

CELL = 34  # the width of a character
LINE = 28  # characters


def draw_entities(text: str, entities: Sequence[Mapping[str, Any]], words: Iterable[Word] | None = None) -> Drawing:
    """Highlight the entities, with the lattice of matched words under the text. A user's words stand out.

    Args:
        words: The whole lattice, from `ner.tokenizer.find_words(text, lexicon)`. By default, the entities' evidence.
    """
    evidence = (Word(w["start"], w["end"], w["type"], w["source"]) for entity in entities for w in entity["evidence"])
    lattice, canvas = list(evidence if words is None else words), Canvas()
    for first in range(0, len(text), LINE):
        top, end = canvas.bottom + 18 * bool(first), min(first + LINE, len(text))
        for entity in entities:
            if entity["start"] < end and first < entity["end"]:
                middle, width = _extent(entity["start"], entity["end"], first, end)
                canvas.box(middle, top + 27, width, 54, tint(entity["entity_group"]))
                canvas.text(middle, top + 10, entity["entity_group"], size=11)
        for place, character in enumerate(text[first:end]):
            canvas.text((place + 0.5) * CELL, top + 35, character, size=22)
        shown = [word for word in lattice if word.start < end and first < word.end]
        for word, tier in zip(shown, tiers([(word.start, word.end) for word in shown]), strict=True):
            middle, width = _extent(word.start, word.end, first, end)
            is_own, name = word.source == "user", text[max(word.start, first) : min(word.end, end)]
            canvas.box(
                middle,
                top + 73 + 26 * tier,
                width,
                22,
                "#fff7ed" if is_own else "#f3f4f6",
                ACCENT if is_own else "none",
            )
            canvas.text(middle, top + 73 + 26 * tier, name, size=13, colour=ACCENT if is_own else INK)
    return canvas.finish(", ".join(f"{found['word']}: {found['entity_group']}" for found in entities) or "No entities")


def _extent(start: int, end: int, line_start: int, line_end: int) -> tuple[float, float]:
    """Return the middle and the width of the part of a span that lies on a line."""
    start, end = max(start, line_start), min(end, line_end)
    return ((start + end) / 2 - line_start) * CELL, (end - start) * CELL - 4
