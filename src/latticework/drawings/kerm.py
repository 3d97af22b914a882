"""Draws a `passage-rerank` result."""

from collections.abc import Mapping, Sequence
from typing import Any

from latticework.drawings.canvas import ACCENT, CARD, FAINT, INK, TINTS, Canvas, Drawing, escape, width_of
from latticework.structures.graph.entities import entity_key

Ranking = Sequence[Mapping[str, Any]]

SHOWN_PATHS = 3
LONGEST_TAG = 48  # characters; a definition is cut there


def draw_ranking(ranking: Ranking, without: Ranking | None = None) -> Drawing:
    """List the passages with their paths, beside the ranking `without` the glossary if that is given."""
    columns = [_column("Ranking" if without is None else "With the glossary", ranking, without or ranking)]
    if without is not None:
        columns.insert(0, _column("Without the glossary", without, without))
    return Drawing(f'<div style="{CARD};display:flex;flex-wrap:wrap;gap:24px">{"".join(columns)}</div>')


def _column(title: str, ranking: Ranking, before: Ranking) -> str:
    ranks, items = {result["corpus_id"]: rank for rank, result in enumerate(before)}, []
    for rank, result in enumerate(ranking):
        gain = ranks.get(result["corpus_id"], rank) - rank
        move = f' <b style="color:{ACCENT}">{"▲" if gain > 0 else "▼"}{abs(gain)}</b>' if gain else ""
        paths = "".join(f"<div>{_path(path)}</div>" for path in result["paths"][:SHOWN_PATHS])
        items.append(
            f'<div style="color:{INK};border-top:1px solid #e5e7eb;padding:6px 0;overflow-wrap:anywhere">'
            f'<span style="color:{FAINT}">{rank + 1}. ({result["score"]:.1f})</span>{move} '
            f"{_text(result)}{paths}</div>"
        )
    return f'<div style="flex:1 1 320px"><b style="color:{INK}">{title}</b>{"".join(items)}</div>'


def _text(result: Mapping[str, Any]) -> str:
    """Of a long passage, show the part that earned the score."""
    text = result["text"]
    start, end = result.get("start", 0), result.get("end", len(text))
    return escape("… " * bool(text[:start].strip()) + text[start:end] + " …" * bool(text[end:].strip()))


def _path(path: Mapping[str, Any]) -> Drawing:
    """Draw a chain of triples. One may be followed against its direction, and an entry's may branch off anew."""
    triples = path["triples"]
    canvas, (head, _, tail) = Canvas(), triples[0]
    following = {name.lower() for triple in triples[1:2] for name in triple[::2]}
    name = tail if head.lower() in following and tail.lower() not in following else head

    def entity(name: str, gap: int = 0) -> None:
        label = name if len(name) <= LONGEST_TAG else f"{name[: LONGEST_TAG - 1]}…"
        canvas.tag(canvas.right + gap + width_of(label, 12) / 2 + 5, 16, label, TINTS[2], size=12)

    entity(name)
    for (head, relation, tail), source in zip(triples, path.get("sources") or ["user"] * len(triples), strict=True):
        if entity_key(name) not in (entity_key(head), entity_key(tail)):
            entity(name := head, gap=16)
        label = f"{relation} (built in)" if source == "builtin" else relation
        ends = [(canvas.right + 2, 19), (canvas.right + width_of(label, 10) + 22, 19)]
        is_backward = entity_key(name) == entity_key(tail) != entity_key(head)
        canvas.text((ends[0][0] + ends[1][0]) / 2, 8, label, size=10, colour=FAINT)
        canvas.line(*(ends[::-1] if is_backward else ends), arrow=True)
        entity(name := head if is_backward else tail)
    return canvas.finish("; ".join(map(" ".join, triples)), margin=2)
