"""Iterative Expansion's collator: sentences become the rows in which they grow, with the moves to learn."""

import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import BatchEncoding

from latticework.configuration.base import IGNORED
from latticework.configuration.iterative_expansion import IterativeExpansionConfig
from latticework.structures.tree.levels import (
    GOES_ON,
    Debt,
    Move,
    Side,
    Slot,
    children_of,
    rounds_of,
    unpaid,
    whole_words,
)
from latticework.structures.tree.treebank import parse_conllu
from latticework.structures.tree.trees import Node, Sentence, lift, to_plan
from latticework.tokenization.iterative_expansion import IterativeExpansionTokenizer, Pass

KEYWORDS, SIZED, REREAD = 0.25, 0.25, 0.6  # shares of sentences
REQUIRED, CORRUPTED = 0.0006, 0.1  # shares of words: that owe any one label, and that refinement must mend
CONTENT = {"NOUN": 5, "PROPN": 3, "VERB": 3, "ADJ": 4, "ADV": 2, "NUM": 2, "PUNCT": 0.05}  # weights as keywords


class Lesson(NamedTuple):
    """What one placeholder becomes."""

    slot: Slot
    move: Move
    children: list[Slot]
    debts: list[Debt]
    is_gap: bool = False  # a finished word that is asked about again

    @property
    def right(self) -> Side:
        return self.slot.closing if self.move.right is None else self.move.right


def grow(
    tokenizer: IterativeExpansionTokenizer, root: Slot, length: int | None = None
) -> Iterator[tuple[Pass, list[Lesson], list[Slot]]]:
    """Grow a plan that has all its words. Yields each pass with its lessons and the row after it."""
    row = [root]
    while any(slot.piece is None for slot in row):
        for asked in rounds_of(row, tokenizer.num_rounds):
            seen, lessons = tokenizer.read_row(row, asked, length), []
            for slot in asked:
                pieces, plan = tokenizer.spell(slot.plan.form or ""), slot.plan
                keyword = next((debt for debt in slot.debts if debt.source is plan and not debt.is_label), None)
                move = Move(
                    keyword, tuple(node.label for node in plan.left), GOES_ON if slot.rank + 1 < len(pieces) else None
                )
                left, right = children_of(slot, move, tokenizer.binary)
                for debt in unpaid(slot, move, left + right):
                    next(child for child in left + right if debt.source in child.plan.nodes()).debts.append(debt)
                lessons.append(Lesson(slot, move, left + right, slot.debts))
                slot.piece, slot.upos, place = pieces[slot.rank], plan.upos or "X", row.index(slot)
                row = [*row[:place], *left, slot, *right, *row[place + 1 :]]
            yield seen, lessons, row


@dataclass
class IterativeExpansionCollator:
    """Batches examples of `{"conllu"}`, each one sentence.

    An example's `"keywords"` are always given to the model, so it learns to place them but not to come up with them.

    Args:
        controls: Whether some sentences owe keywords or labels, or know their length, as in controlled generation.
    """

    tokenizer: IterativeExpansionTokenizer
    config: IterativeExpansionConfig
    controls: bool = True

    def __call__(self, examples: Sequence[Mapping[str, Any]]) -> BatchEncoding:
        read = [
            (tree, one.get("keywords") or ()) for one in examples for tree in parse_conllu(one["conllu"].split("\n"))
        ]
        return self.encode([sentence for sentence, _ in read], [keywords for _, keywords in read])[0]

    def encode(
        self, sentences: Sequence[Sentence], keywords: Sequence[Collection[str]] = ()
    ) -> tuple[BatchEncoding, list[list[list[int]]]]:
        """Also returns, for each word of each sentence, the targets that make it."""
        passes: list[Pass] = []
        lessons: list[Lesson] = []
        debt_labels: list[list[int]] = []
        targets: list[list[list[int]]] = []
        for sentence, given in zip(sentences, keywords or [()] * len(sentences), strict=True):
            plan, first = to_plan(lift(sentence), self.tokenizer.binary), len(lessons)
            length = len(sentence) if self.controls and random.random() < SIZED else None
            for seen, taught, row in grow(self.tokenizer, Slot(plan, debts=self._draw_debts(plan, given)), length):  # noqa: B007
                asked = [[len(lessons) + n, _heir(debt, one)] for n, one in enumerate(taught) for debt in one.debts]
                debt_labels += asked + [[0, IGNORED]] * (len(seen.debts) - len(asked))
                passes.append(seen)
                lessons += taught
            numbers = {lesson.slot: number for number, lesson in enumerate(lessons[first:], start=first)}
            targets.append([])
            for slot in row:
                targets[-1] += [] if slot.rank else [[]]
                targets[-1][-1].append(numbers[slot])
            if self.controls and self.config.fills_gaps and (taught := self._draw_gaps(row, given)):
                passes.append(self.tokenizer.read_gaps(row, [lesson.slot for lesson in taught]))
                lessons += taught
        batch = self.tokenizer.pack(passes)
        batch.update(self._encode_lessons(lessons))
        batch["debt_labels"] = torch.tensor(debt_labels, dtype=torch.long).view(-1, 2)
        if self.config.refinement and self.controls:
            batch["refinement_labels"] = self._corrupt(batch["input_ids"][..., 0])
        return batch, targets

    def _encode_lessons(self, lessons: list[Lesson]) -> dict[str, torch.Tensor]:
        tokenizer, tags = self.tokenizer, {tag: index for index, tag in enumerate(self.config.upos)}
        child_ids = np.zeros(
            (len(lessons), max(1, *(len(one.move.left) + len(one.right) for one in lessons)), 3), dtype=np.int64
        )
        answers = []
        for children, lesson in zip(child_ids, lessons, strict=True):
            slot, left, right = lesson.slot, lesson.move.left, lesson.right
            if ids := tokenizer.child_ids(left, right):
                children[: len(ids)] = ids
            sides = [IGNORED] * 2 if lesson.is_gap else [tokenizer.side_id(left, False), tokenizer.side_id(right, True)]
            answers.append([slot.piece, *sides, IGNORED if slot.rank else tags.get(slot.upos, IGNORED)])
        labels = torch.tensor(answers)
        return {"child_ids": torch.from_numpy(child_ids), "labels": labels[:, 0], "structure_labels": labels[:, 1:]}

    def _draw_gaps(self, row: Sequence[Slot], given: Collection[str]) -> list[Lesson]:
        words = [(slot, sides) for slot, sides in whole_words(row).items() if slot.plan.form not in given]
        step = random.randint(3, 5)
        gaps = words[random.randrange(step) :: step] if random.random() < REREAD else []
        return [Lesson(slot, Move(None, *sides), [], [], is_gap=True) for slot, sides in gaps]

    def _draw_debts(self, plan: Node, given: Collection[str]) -> list[Debt]:
        """Draw from the global `random`, whose state `Trainer` seeds, saves and restores."""
        nodes = plan.nodes()
        owed = [node for node in nodes if node.form in given]
        if self.controls and (owed or random.random() < KEYWORDS):
            weights = [CONTENT.get(node.upos or "", 0.3) for node in nodes]
            owed += random.choices(nodes, weights, k=max(random.choice([1, 2, 2, 3, 4]) - len(owed), 0))
        debts = [Debt(node.form or "", source=node) for node in nodes if node in owed]
        for name, node in {node.label.name: node for node in nodes[1:]}.items() if self.controls else ():
            if random.random() < min(
                REQUIRED / self.tokenizer.usage.shares.get(name, 1.0), 0.5
            ):  # each label about as often
                debts.append(Debt(name, True, node))
        return debts

    def _corrupt(self, pieces: torch.Tensor) -> torch.Tensor:
        """Replace some finished words at random, in place, and return the right ones."""
        labels = pieces.masked_fill(pieces == 0, IGNORED)
        chosen = (torch.rand(pieces.shape) < CORRUPTED) & (pieces != 0)
        pieces[chosen] = torch.randint(2, len(self.tokenizer), (int(chosen.sum()),))
        return labels


def _heir(debt: Debt, lesson: Lesson) -> int:
    """Return 0 for a keyword that becomes the word, otherwise the child that takes the debt over, counted from 1."""
    if debt is lesson.move.keyword:
        return 0
    return next((n for n, child in enumerate(lesson.children, start=1) if any(debt is d for d in child.debts)), IGNORED)
