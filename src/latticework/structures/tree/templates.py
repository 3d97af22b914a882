"""Turns a template such as `[nsubj] likes [dobj] .` into a plan, by giving its words their likeliest heads."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

from latticework.structures.tree.trees import ROOT, Node, TreeWord, to_plan
from latticework.structures.tree.usage import UNSEEN, Usage

ITEM = re.compile(r"\[(?P<label>[^\[\]\s]+)\]|(?P<word>(?:\\\S|[^\s\[\]\\])+)|(?P<stray>\S)")
FINAL_SIGNS = re.compile(r"(?<=\w)(?=[.,;:!?]+$)")
MAX_ITEMS = 24  # parsing one takes time of the fifth power
DISTANCE_COST = 0.3

Parse = tuple[float, tuple[tuple[int, int, str], ...]]  # its score, and each item with its head and label


class Item(NamedTuple):
    text: str
    is_label: bool


def split_template(template: str, usage: Usage) -> list[Item]:
    items = []
    for match in ITEM.finditer(template):
        if match["stray"]:
            raise ValueError(f"The template has a stray {match[0]} at {match.start()}. To mean it, write \\{match[0]}.")
        if match["label"]:
            items.append(Item(match["label"], is_label=True))
        else:
            parts = [re.sub(r"\\(.)", r"\1", part) for part in FINAL_SIGNS.split(match["word"])]
            items += [Item(form, is_label=False) for part in parts for form in usage.split_clitic(part)]
    if len(items) > MAX_ITEMS:
        raise ValueError(f"The template has {len(items)} words and placeholders; the limit is {MAX_ITEMS}.")
    return items


def plan_template(items: Sequence[Item], usage: Usage, allowed: Collection[str], binary: bool) -> Node:
    """Find the best projective tree in which placeholders are leaves. Among other items, `[root]` is one free word."""
    roots = [index for index, item in enumerate(items) if item == Item(ROOT, True)]
    if len(roots) > 1 or not (roots or any(not item.is_label for item in items)):
        raise ValueError("A template needs a head: a word, or one [root].")

    def labels(index: int) -> dict[str, float]:
        text, is_label = items[index]
        likely = {text: 0.0} if is_label else usage.labels_of(text)
        return {label: score for label, score in likely.items() if label in allowed} or dict.fromkeys(
            sorted(allowed)[:1], UNSEEN
        )

    @cache
    def dependents(start: int, end: int, head: int, label: str) -> Parse:
        """Cover a span with subtrees that all hang from one head."""
        if start == end:
            return 0.0, ()
        parses = [
            _joined(subtree(start, cut, top, own), dependents(cut, end, head, label), score, (top, head + 1, own))
            for cut in range(start + 1, end + 1)
            for top in range(start, cut)
            if cut == start + 1 or not items[top].is_label
            for own, likelihood in labels(top).items()
            for score in [likelihood + usage.arc(own, label, top < head) - DISTANCE_COST * abs(top - head)]
        ]
        if not parses:
            raise ValueError("The template's words need labels, but all are banned.")
        return max(parses)

    def subtree(start: int, end: int, top: int, label: str) -> Parse:
        return _joined(dependents(start, top, top, label), dependents(top + 1, end, top, label))

    tops = roots or [index for index, item in enumerate(items) if not item.is_label]
    _, arcs = max(
        _joined(
            subtree(0, len(items), top, ROOT),
            (0.0, ()),
            usage.labels_of(items[top].text).get(ROOT, UNSEEN / 2),
            (top, 0, ROOT),
        )
        for top in tops
    )
    sentence = [TreeWord(items[index].text, "X", head, label) for index, head, label in sorted(arcs)]
    free = [index for index, item in enumerate(items) if item.is_label]
    return to_plan(sentence, binary, free, growing=[index for index in free if index not in roots or len(items) == 1])


def _joined(left: Parse, right: Parse, score: float = 0.0, *arcs: tuple[int, int, str]) -> Parse:
    return left[0] + right[0] + score, (*left[1], *right[1], *arcs)
