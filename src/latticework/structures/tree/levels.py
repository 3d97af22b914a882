"""How a row of placeholders grows into a sentence. Training and generation take the same moves.

Each placeholder carries its subtree's plan and constraints: keywords and labels. From these follows the least number
of words that can complete it, so a generator can refuse exactly the moves after which no sentence would be left.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from latticework.structures.tree.trees import SUBWORD, Label, Node, Sentence, TreeWord, covers

Side = tuple[Label, ...]
GOES_ON: Side = (Label(SUBWORD),)


class Constraint(NamedTuple):
    """A keyword or a label that must appear. In training, `source` is where it does."""

    text: str
    is_label: bool = False
    source: Node | None = None
    upos: str | None = None  # a keyword's part of speech, if the model is to know it
    emphasis: int = 1  # how many times it is told so


@dataclass(eq=False)
class Slot:
    """One position of a row: a placeholder until it has its `piece`."""

    plan: Node
    parent: "Slot | None" = None
    rank: int = 0  # which piece of its word it is
    reach: int = 0  # the most hops that a new dependent on its right may have
    constraints: list[Constraint] = field(default_factory=list)
    piece: int | None = None
    upos: str = "X"

    @property
    def label(self) -> Label:
        return Label(SUBWORD) if self.rank else self.plan.label

    @property
    def free(self) -> int:
        """The planned words that could still be a keyword. A word that has begun cannot."""
        return self.plan.free - (self.rank > 0 and self.plan.form is None)

    @property
    def cost(self) -> float:
        """The least number of words that it will yet become, or infinity if it cannot meet its constraints."""
        labels = sum(constraint.is_label for constraint in self.constraints)
        extra = max(labels, len(self.constraints) - labels - self.free)
        return math.inf if extra and not self.plan.growing else self.plan.size - (self.rank > 0) + extra

    @property
    def closing(self) -> Side:
        """The right side that ends this word's own dependents, and goes on with the plan."""
        return tuple(Label(node.label.name, node.label.hops + self.reach) for node in self.plan.right)


class Move(NamedTuple):
    """A placeholder's expansion. `keyword` becomes its word, and `right=None` is `Slot.closing`."""

    keyword: Constraint | None
    left: Side
    right: Side | None


def children_of(slot: Slot, move: Move, binary: bool) -> tuple[list[Slot], list[Slot]]:
    """Return the placeholders to the left and right that a move makes, as yet without constraints."""
    plan, reach = slot.plan, int(binary)
    if plan.grows:
        left = [Slot(Node(label, grows=True), slot, reach=reach) for label in move.left]
    else:
        left = [Slot(node, slot) for node in plan.left]
    if move.right is None:
        return left, [Slot(node.hopped(slot.reach), slot) for node in plan.right]
    if move.right == GOES_ON:
        form = move.keyword.text if move.keyword else plan.form
        return left, [Slot(replace(plan, form=form, left=()), slot, slot.rank + 1, slot.reach)]
    return left, [
        Slot(Node(label, right=plan.right, grows=True), slot, reach=reach * (slot.reach + 1 - label.hops))
        for label in move.right
    ]


def unmet(slot: Slot, move: Move, children: Sequence[Slot]) -> list[Constraint]:
    """Return the constraints that a move hands down."""
    names = [child.label.name for child in children]

    def is_met(constraint: Constraint) -> bool:
        return constraint is move.keyword or (constraint.is_label and any(covers(constraint.text, n) for n in names))

    return [constraint for constraint in slot.constraints if not is_met(constraint)]


def rounds_of(row: Sequence[Slot], rounds: int) -> Iterator[list[Slot]]:
    """Deal a level's placeholders out to passes, so that neighbours are filled apart and can agree."""
    waiting = [slot for slot in row if slot.piece is None]
    return (waiting[start::rounds] for start in range(min(rounds, len(waiting))))


def whole_words(row: Sequence[Slot]) -> dict[Slot, tuple[Side, Side]]:
    """Return the words of a finished row that have one piece, each with its dependents on the left and right."""
    words: dict[Slot | None, tuple[Side, Side]] = dict.fromkeys([None, *row], ((), ()))
    passed = set()
    for slot in row:
        left, right = words[slot.parent]
        words[slot.parent] = (left, (*right, slot.label)) if slot.parent in passed else ((*left, slot.label), right)
        passed.add(slot)
    return {slot: words[slot] for slot in row if slot.rank == 0 and words[slot][1] != GOES_ON}


def words_in(row: Sequence[Slot]) -> int:
    return sum(slot.rank == 0 for slot in row)


def to_sentence(row: Sequence[Slot], forms: Sequence[str]) -> Sentence:
    """Read the true tree off a finished row, whose words are spelt `forms`."""
    words = [slot for slot in row if slot.rank == 0]
    numbers = {slot: number for number, slot in enumerate(words, start=1)}
    heads: dict[Slot, Slot | None] = {}

    def head_of(slot: Slot) -> Slot | None:
        if slot not in heads:
            head = slot.parent
            while head is not None and head.rank:
                head = head.parent
            for _ in range(slot.label.hops):
                head = head and head_of(head)
            heads[slot] = head
        return heads[slot]

    return [
        TreeWord(form, slot.upos, numbers[head] if (head := head_of(slot)) else 0, slot.label.name)
        for slot, form in zip(words, forms, strict=True)
    ]
