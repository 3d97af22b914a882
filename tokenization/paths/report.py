"""Says which facts went into a pair's score."""

from collections.abc import Sequence
from math import prod
from typing import Any

from latticework.configuration.kerm import USED
from latticework.structures.graph.glossary import Triple
from latticework.tokenization.paths.features import senses_of
from latticework.tokenization.paths.meta_graph import MetaGraph


def used_paths(graph: MetaGraph, meant: Sequence[float]) -> list[dict[str, Any]]:
    """Return the paths between the two texts, and then the entries that were read without the other text naming them.

    Args:
        meant: The probability of each of the graph's offers. A path is as likely as the senses at its ends.
    """
    chances = [1.0, *meant]
    found: list[dict[str, Any]] = []
    for path in graph.paths:
        weight = 1.0 if graph.is_reworded else prod(chances[number] for number in senses_of(path, graph.offers))
        if weight >= USED:
            found.append(_described([edge.triple for edge in path.edges], [edge.is_own for edge in path.edges], weight))
    for weight, offer in sorted(zip(meant, graph.offers, strict=False), key=lambda item: -item[0]):
        shown = {tuple(triple) for path in found for triple in path["triples"]}
        if weight >= USED and not shown.issuperset(offer.sense.triples):
            entry = _described(offer.sense.triples, [True] * len(offer.sense.triples), weight)
            found = _with_entry(found, entry)
    return found


def _with_entry(found: list[dict[str, Any]], entry: dict[str, Any]) -> list[dict[str, Any]]:
    """A whole entry takes the place of a path that is only a part of it."""
    for place, path in enumerate(found):
        if all(triple in entry["triples"] for triple in path["triples"]):
            return [*found[:place], entry, *found[place + 1 :]]
    return [*found, entry]


def _described(triples: Sequence[Triple], are_own: Sequence[bool], weight: float) -> dict[str, Any]:
    return {
        "triples": list(map(list, triples)),
        "sources": ["user" if is_own else "builtin" for is_own in are_own],
        "weight": round(weight, 6),
    }
