"""Draws a `passage-rerank` result."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from latticework.drawings.canvas import ACCENT, Drawing
from latticework.drawings.markup import bar, card, element, hint, percent

Ranking = Sequence[Mapping[str, Any]]

SHOWN_PATHS = 3
SOURCES = {"user": "yours: ", "builtin": "built in: "}


def draw_ranking(ranking: Ranking, without: Ranking | None = None) -> Drawing:
    """List the passages with the facts that were read for each, beside the ranking `without` the glossary if given."""
    return card(ranking_columns(ranking, without))


def ranking_columns(ranking: Ranking, without: Ranking | None) -> Drawing:
    if without is None:
        return _column("Ranking", ranking, ranking)
    columns = _column("With the glossary", ranking, without), _column("Without the glossary", without, without)
    return element("div.columns", *columns)


def _column(title: str, ranking: Ranking, before: Ranking) -> Drawing:
    ranks = {result["corpus_id"]: rank for rank, result in enumerate(before, start=1)}
    items = [_item(result, rank, ranks.get(result["corpus_id"], rank)) for rank, result in enumerate(ranking, start=1)]
    return element("section", element("h3", title), *items)


def _item(result: Mapping[str, Any], rank: int, earlier_rank: int) -> Drawing:
    probability = (1 + math.tanh(result["score"] / 2)) / 2  # the sigmoid
    gain = earlier_rank - rank
    move = element("b", f" {'▲' if gain > 0 else '▼'}{abs(gain)}", style=f"color:{ACCENT}") if gain else None
    head = hint(element("b", f"{rank}. "), bar(probability), f" {percent(probability)}", move)
    paths = sorted(result["paths"], key=lambda path: "user" not in path.get("sources", ()))
    return element("div.item", head, element("p", _excerpt(result)), *map(_path, paths[:SHOWN_PATHS]))


def _excerpt(result: Mapping[str, Any]) -> str:
    """Of a long passage, show the part that earned the score."""
    text: str = result["text"]
    start, end = result.get("start", 0), result.get("end", len(text))
    return "… " * bool(text[:start].strip()) + text[start:end] + " …" * bool(text[end:].strip())


def _path(path: Mapping[str, Any]) -> Drawing:
    """Write each fact after its source. Only the user's own stand out."""
    parts: list[object] = []
    previous = None
    sources = path.get("sources") or [None] * len(path["triples"])
    for (head, relation, tail), source in zip(path["triples"], sources, strict=True):
        tag = "span.tag.own" if source == "user" else "span.tag"
        parts += ["; " if parts else None, None if source == previous else SOURCES[str(source)]]
        parts += [element(tag, head), f" {relation.replace('_', ' ')} ", element(tag, tail)]
        previous = source
    return hint(*parts)
