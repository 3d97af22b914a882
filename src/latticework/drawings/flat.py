"""Draws a `lattice-ner` result."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

from latticework.drawings.canvas import ACCENT, INK, Canvas, Drawing, tiers, tint, width_of
from latticework.drawings.markup import SHADE, element
from latticework.tokenization.flat import Word

Entities = Sequence[Mapping[str, Any]]

CELL = 30  # the width of a Chinese character
LINE = 32  # characters


def draw_entities(text: str, entities: Entities, words: Iterable[Word] | None = None) -> Drawing:
    """Highlight the entities, with the lattice of matched words under the text. A user's words stand out.

    Args:
        words: The whole lattice, from `ner.tokenizer.find_words(text, lexicon)`. By default, the entities' evidence.
    """
    evidence = (Word(w["start"], w["end"], w["type"], w["source"]) for entity in entities for w in entity["evidence"])
    lattice = list(evidence if words is None else words)
    canvas = Canvas()
    for first, end in _lines(len(text), entities, lattice):
        _draw_line(canvas, text, first, end, entities, lattice)
    return canvas.finish(", ".join(f"{found['word']}: {found['entity_group']}" for found in entities) or "No entities")


def highlighted(text: str, entities: Entities, names: Mapping[str, str]) -> Drawing:
    """Mark the entities in running text, each with its type's name."""
    parts: list[object] = []
    position = 0
    for entity in entities:
        label = entity["entity_group"]
        name = element("small", names.get(label, label))
        parts.append(text[position : entity["start"]])
        parts.append(element("mark", entity["word"], name, style=f"background:{tint(label)}"))
        position = entity["end"]
    return element("div.text.scroll", *parts, text[position:], lang="zh", tabindex=0)


def flowing_lattice(text: str, words: Sequence[Word]) -> Drawing:
    """Draw each run of overlapping words apart, so that the lattice wraps as text does."""
    pieces = []
    for first, end in pairwise(_cuts(len(text), [(word.start, word.end) for word in words])):
        canvas = Canvas()
        _draw_line(canvas, text, first, end, [], words)
        pieces.append(canvas.finish(text[first:end], margin=1))
    return element("div.flow.scroll", *pieces, lang="zh", style="gap:10px 0")


def _cuts(length: int, spans: Iterable[tuple[int, int]]) -> list[int]:
    """List the places that lie inside no span."""
    inside = {place for start, end in spans for place in range(start + 1, end)}
    return [place for place in range(length + 1) if place not in inside]


def _lines(length: int, entities: Entities, words: Sequence[Word]) -> Iterator[tuple[int, int]]:
    """Break lines between words if possible, and never inside an entity."""
    between_entities = _cuts(length, [(entity["start"], entity["end"]) for entity in entities])
    between_words = set(_cuts(length, [(word.start, word.end) for word in words]))
    first = 0
    while first < length:
        later = [cut for cut in between_entities if cut > first]
        fitting = [cut for cut in later if cut <= first + LINE] or later[:1]
        end = max(fitting, key=lambda cut: (cut in between_words, cut))
        yield first, end
        first = end


def _draw_line(canvas: Canvas, text: str, first: int, end: int, entities: Entities, words: Sequence[Word]) -> None:
    edges = [0, *accumulate(width_of(character, CELL) for character in text[first:end])]
    baseline = canvas.bottom + 18 * bool(canvas.bottom) + (35 if entities else 13)

    def extent(start: int, stop: int) -> tuple[float, float]:
        """Return the middle and the width of the part of a span that lies on this line."""
        left, right = edges[max(start, first) - first], edges[min(stop, end) - first]
        return (left + right) / 2, right - left - 3

    for entity in entities:
        if first <= entity["start"] < end:
            middle, width = extent(entity["start"], entity["end"])
            canvas.box(middle, baseline - 8, width, 54, tint(entity["entity_group"]))
            canvas.text(middle, baseline - 25, entity["entity_group"], size=12)
    for place in range(first, end):
        canvas.text(extent(place, place + 1)[0], baseline, text[place], size=20)
    shown = [word for word in words if word.start < end and first < word.end]
    for word, tier in zip(shown, tiers([(word.start, word.end) for word in shown]), strict=True):
        middle, width = extent(word.start, word.end)
        level = baseline + 33 + 25 * tier
        fill, outline, ink = ("#ffedd5", ACCENT, ACCENT) if word.source == "user" else (SHADE, "none", INK)
        canvas.box(middle, level, width, 22, fill, outline)
        canvas.text(middle, level, text[max(word.start, first) : min(word.end, end)], size=13, colour=ink)
