"""Turns a template such as `[nsubj] likes [dobj] .` into plans, by giving its words likely heads."""

import heapq
import math
import re
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from latticework.structures.tree.trees import ROOT, Node, TreeWord, to_plan
from latticework.structures.tree.usage import UNSEEN, Usage

ITEM = re.compile(r"\[(?P<label>[^\[\]\s]+)\]|(?P<word>(?:\\\S|[^\s\[\]\\])+)|(?P<stray>\S)")
FINAL_SIGNS = re.compile(r"(?<=\w)(?=[.,;:!?]+$)")
MAX_ITEMS = 24
DISTANCE_COST = 0.3
DETERMINER = "det"
USUALLY, AT_TIMES = math.log(0.9), math.log(0.02)

Arc = tuple[int, int, str]  # an item, its head counted from 1, and its label


class Parse(NamedTuple):
    score: float
    arcs: tuple[Arc, ...]


class Join(NamedTuple):
    """Any parse of one span with any of another, and with what ties them. Both lists begin with their best."""

    first: Sequence[Parse]
    second: Sequence[Parse]
    tie: Parse = Parse(0.0, ())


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


def plan_template(
    items: Sequence[Item], usage: Usage, allowed: Collection[str], binary: bool, size: int = 1
) -> list[Node]:
    """Return up to `size` plans, the likeliest first. Among other items, `[root]` is one free word.

    So is a noun's placeholder after its article, as it would grow a second one.
    """
    free = [index for index, item in enumerate(items) if item.is_label]
    single = [index for index in free if items[index].text == ROOT or _has_article(items, index, usage)]
    growing = [index for index in free if index not in single or len(items) == 1]
    plans = []
    for parse in parse_template(items, usage, allowed, size):
        sentence = [TreeWord(items[index].text, "X", head, label) for index, head, label in sorted(parse.arcs)]
        plans.append(to_plan(sentence, binary, free, growing))
    return plans


def parse_template(items: Sequence[Item], usage: Usage, allowed: Collection[str], size: int) -> list[Parse]:
    """Find the best projective trees in which growing placeholders are leaves, by Eisner's algorithm (1996)."""
    roots = [index for index, item in enumerate(items) if item == Item(ROOT, True)]
    words = [index for index, item in enumerate(items) if not item.is_label]
    if len(roots) > 1 or not (roots or words):
        raise ValueError("A template needs a head: a word, or one [root].")
    labels = [_labels(item, usage, allowed) for item in items]

    @cache
    def complete(head: int, label: str, end: int) -> list[Parse]:
        """Hang all items from `head` to `end`, on either side, below it."""
        if head == end:
            return [Parse(0.0, ())]
        if items[head].is_label and label != ROOT and not (end < head and _has_article(items, head, usage)):
            return []
        step = 1 if head < end else -1
        joins = (
            Join(linked(head, label, last, own), complete(last, own, end))
            for last in range(head + step, end + step, step)
            for own in labels[last]
        )
        return _best(joins, size)

    @cache
    def linked(head: int, label: str, dependent: int, own: str) -> list[Parse]:
        """Make an arc, and hang the items under it below either of its ends."""
        score = labels[dependent][own] + usage.arc(own, label, dependent < head) - DISTANCE_COST * abs(dependent - head)
        arc, step = Parse(score, ((dependent, head + 1, own),)), 1 if head < dependent else -1
        joins = (
            Join(complete(head, label, cut), complete(dependent, own, cut + step), arc)
            for cut in range(head, dependent, step)
        )
        return _best(joins, size)

    def rooted(top: int) -> Join:
        score = usage.labels_of(items[top].text).get(ROOT, UNSEEN / 2)
        return Join(complete(top, ROOT, 0), complete(top, ROOT, len(items) - 1), Parse(score, ((top, 0, ROOT),)))

    if not (parses := _best(map(rooted, roots or words), size)):
        raise ValueError("The template's words need labels, but all are banned.")
    return parses


def _has_article(items: Sequence[Item], index: int, usage: Usage) -> bool:
    if index == 0 or items[index - 1].is_label:
        return False
    is_article = usage.labels_of(items[index - 1].text).get(DETERMINER, UNSEEN) > USUALLY
    return is_article and usage.arc(DETERMINER, items[index].text, True) > AT_TIMES


def _labels(item: Item, usage: Usage, allowed: Collection[str]) -> dict[str, float]:
    """Return the labels that an item may have as a dependent, with their log-probabilities."""
    likely = {item.text: 0.0} if item.is_label else usage.labels_of(item.text)
    left = {label: score for label, score in likely.items() if label in allowed}
    return left or dict.fromkeys(sorted(allowed)[:1], UNSEEN)


def _best(joins: Iterable[Join], size: int) -> list[Parse]:
    """Merge lazily (Huang and Chiang, 2005): a pair of parses waits in the heap once a better pair has left it."""
    usable = [join for join in joins if join.first and join.second]

    def entry(number: int, row: int, column: int) -> tuple[float, int, int, int]:
        first, second, tie = usable[number]
        return -(first[row].score + second[column].score + tie.score), number, row, column

    heap = sorted(entry(number, 0, 0) for number in range(len(usable)))
    best: list[Parse] = []
    while heap and len(best) < size:
        cost, number, row, column = heapq.heappop(heap)
        first, second, tie = usable[number]
        best.append(Parse(-cost, (*first[row].arcs, *second[column].arcs, *tie.arcs)))
        if column + 1 < len(second):
            heapq.heappush(heap, entry(number, row, column + 1))
        if column == 0 and row + 1 < len(first):
            heapq.heappush(heap, entry(number, row + 1, 0))
    return best
