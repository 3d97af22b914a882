"""Dependency trees, and the form in which Iterative Expansion grows them: projective, and perhaps binary."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

ROOT = "root"
SUBWORD = "subword"  # the label of a word's later pieces
MAX_WORDS = 200


class TreeWord(NamedTuple):
    form: str
    upos: str
    head: int  # counted from 1; 0 for the root
    deprel: str
    space_after: bool = True
    token: tuple[str, int] | None = None  # the multiword token that begins here, and its number of words


Sentence = list[TreeWord]


class Label(NamedTuple):
    """A placeholder's label. In a binary tree, its true head is `hops` heads above the word that it hangs from."""

    name: str
    hops: int = 0


@dataclass(frozen=True, eq=False)
class Node:
    """A plan for a word and what hangs from it.

    Args:
        form: `None` leaves the word to the model.
        grows: Whether the model may give it dependents of its own. They come before `right`.
    """

    label: Label
    form: str | None = None
    upos: str | None = None
    left: tuple["Node", ...] = ()
    right: tuple["Node", ...] = ()
    grows: bool = False
    size: int = field(init=False)  # these three count the whole plan
    free: int = field(init=False)
    growing: int = field(init=False)

    def __post_init__(self) -> None:
        for name, own in (("size", 1), ("free", self.form is None), ("growing", self.grows)):
            object.__setattr__(self, name, own + sum(getattr(child, name) for child in (*self.left, *self.right)))

    def nodes(self) -> list["Node"]:
        nodes = [self]
        for node in nodes:
            nodes += [*node.left, *node.right]
        return nodes

    def hopped(self, hops: int) -> "Node":
        return replace(self, label=Label(self.label.name, self.label.hops + hops)) if hops else self


def covers(name: str, label: str) -> bool:
    """A label covers its subtypes: `nsubj` is also `nsubj:pass`."""
    return label == name or label.startswith(f"{name}:")


def check_tree(heads: Sequence[int]) -> None:
    if len(heads) > MAX_WORDS:
        raise ValueError(f"it has {len(heads)} words, and the limit is {MAX_WORDS}")
    if heads.count(0) != 1:
        raise ValueError(f"it has {heads.count(0)} roots, but a tree has one")
    for word in range(1, len(heads) + 1):
        above = word
        for _ in heads:
            if not 0 <= (above := above and heads[above - 1]) <= len(heads):
                raise ValueError(f"the head {above} is no word of it")
        if above:
            raise ValueError(f"the heads above word {word} run in a circle")


def lift(sentence: Sentence) -> Sentence:
    """Reattach the shortest crossing arc to its head's head until none is left (Nivre and Nilsson, 2005)."""
    heads = [0, *(word.head for word in sentence)]

    def is_below(word: int, head: int) -> bool:
        while word and word != head:
            word = heads[word]
        return word == head

    def crosses(word: int) -> bool:
        return not all(
            is_below(other, heads[word]) for other in range(min(word, heads[word]) + 1, max(word, heads[word]))
        )

    while crossing := [word for word in range(1, len(heads)) if crosses(word)]:
        word = min(crossing, key=lambda word: abs(word - heads[word]))
        heads[word] = heads[heads[word]]
    return [word._replace(head=head) for word, head in zip(sentence, heads[1:], strict=True)]


def to_plan(sentence: Sentence, binary: bool, free: Sequence[int] = (), growing: Sequence[int] = ()) -> Node:
    """Turn a projective tree into a plan, in which the words at the indices `free` are left to the model.

    In a binary plan a word keeps only the first dependent of each side. Each later one hangs to the right of the last
    word of its predecessor's subtree: the paper's left-right binarisation.
    """
    dependents: list[list[int]] = [[] for _ in sentence]
    for index, word in enumerate(sentence):
        if word.head:
            dependents[word.head - 1].append(index)

    def side(indices: list[int], then: tuple[Node, ...]) -> tuple[Node, ...]:
        if not binary:
            return tuple(node(index, ()) for index in indices)
        for index in reversed(indices):
            then = (node(index, tuple(later.hopped(1) for later in then)),)
        return then

    def node(index: int, then: tuple[Node, ...]) -> Node:
        word = sentence[index]
        left = side([other for other in dependents[index] if other < index], ())
        right = side([other for other in dependents[index] if other > index], then)
        label = Label(word.deprel if word.head else ROOT)
        return Node(label, None if index in free else word.form, word.upos, left, right, index in growing)

    return node([word.head for word in sentence].index(0), ())
