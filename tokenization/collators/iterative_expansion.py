"""Iterative Expansion's collator: sentences become the rows in which they grow, with the moves to learn."""

import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import BatchEncoding

from latticework.configuration.base import IGNORED
from latticework.configuration.iterative_expansion import IterativeExpansionConfig
from latticework.structures.tree.levels import (
    GOES_ON,
    Constraint,
    Move,
    Side,
    Slot,
    children_of,
    rounds_of,
    unmet,
    whole_words,
)
from latticework.structures.tree.treebank import parse_conllu
from latticework.structures.tree.trees import Node, Sentence, lift, to_plan
from latticework.tokenization.iterative_expansion import IterativeExpansionTokenizer, Pass

KEYWORDS, SIZED, REREAD, ONE_ROUND = 0.25, 0.15, 0.6, 0.5  # shares of sentences
TAGGED = 0.75  # the share of keywords that come with their part of speech
KEYWORD_COUNTS = [1, 1, 1, 2, 2, 3]
REQUIRED, CORRUPTED = 0.0006, 0.1  # shares of words: that require any one label, and that refinement must mend
CONTENT = {"NOUN": 5, "PROPN": 3, "VERB": 3, "ADJ": 4, "ADV": 2, "NUM": 2, "PUNCT": 0.05}  # weights as keywords


class OracleStep(NamedTuple):
    """What one placeholder becomes in the gold tree."""

    slot: Slot
    move: Move
    children: list[Slot]
    constraints: list[Constraint]
    is_gap: bool = False  # a finished word that is asked about again

    @property
    def right(self) -> Side:
        return self.slot.closing if self.move.right is None else self.move.right


class OraclePass(NamedTuple):
    seen: Pass
    steps: list[OracleStep]  # one for each target
    row: list[Slot]  # after the pass


def grow(
    tokenizer: IterativeExpansionTokenizer, root: Slot, length: int | None = None, num_rounds: int | None = None
) -> Iterator[OraclePass]:
    """Grow a plan that has all its words."""
    row = [root]
    while any(slot.piece is None for slot in row):
        for asked in rounds_of(row, num_rounds or tokenizer.num_rounds):
            seen, steps = tokenizer.read_row(row, asked, length), []
            for slot in asked:
                pieces, plan = tokenizer.spell(slot.plan.form or ""), slot.plan
                own = (constraint for constraint in slot.constraints if constraint.source is plan)
                keyword = next((constraint for constraint in own if not constraint.is_label), None)
                is_last_piece = slot.rank + 1 == len(pieces)
                move = Move(keyword, tuple(node.label for node in plan.left), None if is_last_piece else GOES_ON)
                left, right = children_of(slot, move, tokenizer.binary)
                for constraint in unmet(slot, move, left + right):
                    heir = next(child for child in left + right if constraint.source in child.plan.nodes())
                    heir.constraints.append(constraint)
                steps.append(OracleStep(slot, move, left + right, slot.constraints))
                slot.piece, slot.upos = pieces[slot.rank], plan.upos or "X"
                place = row.index(slot)
                row = [*row[:place], *left, slot, *right, *row[place + 1 :]]
            yield OraclePass(seen, steps, row)


@dataclass
class IterativeExpansionCollator:
    """Batches examples of `{"conllu"}`, each one sentence.

    An example's `"keywords"` are always given to the model, so it learns to place them but not to come up with them.

    Args:
        controls: Whether some sentences are told keywords, labels or their length, or grow in one round a level.
    """

    tokenizer: IterativeExpansionTokenizer
    config: IterativeExpansionConfig
    controls: bool = True

    def __call__(self, examples: Sequence[Mapping[str, Any]]) -> BatchEncoding:
        read = [(tree, example) for example in examples for tree in parse_conllu(example["conllu"].split("\n"))]
        batch, targets = self.encode([tree for tree, _ in read], [example.get("keywords") or () for _, example in read])
        most_pieces = max(len(word) for words in targets for word in words)
        padded = np.full((len(targets), max(map(len, targets)), most_pieces), -1, dtype=np.int64)
        for row, words in zip(padded, targets, strict=True):
            for places, word in zip(row, words, strict=False):
                places[: len(word)] = word
        batch["word_targets"] = torch.from_numpy(padded)
        return batch

    def encode(
        self, sentences: Sequence[Sentence], keywords: Sequence[Collection[str]] = ()
    ) -> tuple[BatchEncoding, list[list[list[int]]]]:
        """Also returns, for each word of each sentence, the targets that make it."""
        passes: list[OraclePass] = []
        targets: list[list[list[int]]] = []
        numbers = count()
        for sentence, given in zip(sentences, keywords or [()] * len(sentences), strict=True):
            own = self.passes_of(sentence, given)
            numbered = [(step, next(numbers)) for oracle in own for step in oracle.steps]
            targets.append(by_word(own[-1].row, {step.slot: n for step, n in numbered if not step.is_gap}))
            passes += own
        return self.pack(passes), targets

    def passes_of(self, sentence: Sentence, given: Collection[str] = ()) -> list[OraclePass]:
        """Draw the sentence's controls from the global `random`, whose state `Trainer` seeds, saves and restores."""
        plan = to_plan(lift(sentence), self.tokenizer.binary)
        length = len(sentence) if self.controls and random.random() < SIZED else None
        num_rounds = 1 if self.controls and random.random() < ONE_ROUND else None
        root = Slot(plan, constraints=self._draw_constraints(plan, given))
        passes = list(grow(self.tokenizer, root, length, num_rounds))
        row = passes[-1].row
        if self.controls and self.config.fills_gaps and (gaps := self._draw_gaps(row)):
            passes.append(OraclePass(self.tokenizer.read_gaps(row, [step.slot for step in gaps]), gaps, row))
        return passes

    def pack(self, passes: Sequence[OraclePass]) -> BatchEncoding:
        steps: list[OracleStep] = []
        heir_labels: list[list[int]] = []
        for seen, new_steps, _ in passes:
            numbered = enumerate(new_steps, start=len(steps))
            asked = [[n, _heir(constraint, step)] for n, step in numbered for constraint in step.constraints]
            heir_labels += asked + [[0, IGNORED]] * (len(seen.constraints) - len(asked))
            steps += new_steps
        batch = self.tokenizer.pack([oracle.seen for oracle in passes])
        batch.update(self._encode_steps(steps))
        batch["debt_labels"] = torch.tensor(heir_labels, dtype=torch.long).view(-1, 2)
        if self.config.refinement and self.controls:
            batch["uncorrupted_ids"] = self._corrupt(batch["input_ids"][..., 0])
        return batch

    def _encode_steps(self, steps: list[OracleStep]) -> dict[str, torch.Tensor]:
        tokenizer, tags = self.tokenizer, {tag: index for index, tag in enumerate(self.config.upos)}
        most_children = max(1, *(len(step.move.left) + len(step.right) for step in steps))
        child_ids = np.zeros((len(steps), most_children, 3), dtype=np.int64)
        answers = []
        for children, step in zip(child_ids, steps, strict=True):
            slot, left, right = step.slot, step.move.left, step.right
            if ids := tokenizer.child_ids(left, right):
                children[: len(ids)] = ids
            sides = [IGNORED] * 2 if step.is_gap else [tokenizer.side_id(left, False), tokenizer.side_id(right, True)]
            answers.append([slot.piece, *sides, IGNORED if slot.rank else tags.get(slot.upos, IGNORED)])
        labels = torch.tensor(answers)
        return {"child_ids": torch.from_numpy(child_ids), "labels": labels[:, 0], "structure_labels": labels[:, 1:]}

    def _draw_gaps(self, row: Sequence[Slot]) -> list[OracleStep]:
        if random.random() >= REREAD:
            return []
        stride = random.randint(3, 4)
        gaps = list(whole_words(row).items())[random.randrange(stride) :: stride]
        return [OracleStep(slot, Move(None, *sides), [], [], is_gap=True) for slot, sides in gaps]

    def _draw_constraints(self, plan: Node, given: Collection[str]) -> list[Constraint]:
        nodes = plan.nodes()
        required = [node for node in nodes if node.form in given]
        if self.controls and (required or random.random() < KEYWORDS):
            weights = [CONTENT.get(node.upos or "", 0.3) for node in nodes]
            required += random.choices(nodes, weights, k=max(random.choice(KEYWORD_COUNTS) - len(required), 0))
        constraints = [
            Constraint(node.form or "", source=node, upos=node.upos if random.random() < TAGGED else None)
            for node in nodes
            if node in required
        ]
        for name, node in {node.label.name: node for node in nodes[1:]}.items() if self.controls else ():
            chance = REQUIRED / self.tokenizer.usage.shares.get(name, 1.0)  # so each label is required about as often
            if random.random() < min(chance, 0.5):
                constraints.append(Constraint(name, True, node))
        return constraints

    def _corrupt(self, pieces: torch.Tensor) -> torch.Tensor:
        """Replace some finished words at random, in place, and return the right ones."""
        labels = pieces.masked_fill(pieces == 0, IGNORED)
        chosen = (torch.rand(pieces.shape) < CORRUPTED) & (pieces != 0)
        pieces[chosen] = torch.randint(2, len(self.tokenizer), (int(chosen.sum()),))
        return labels


def by_word(row: Sequence[Slot], numbers: Mapping[Slot, int]) -> list[list[int]]:
    """Group the numbers of a finished row's pieces."""
    words: list[list[int]] = []
    for slot in row:
        if slot.rank == 0:
            words.append([])
        words[-1].append(numbers[slot])
    return words


def _heir(constraint: Constraint, step: OracleStep) -> int:
    """Return 0 for a keyword that becomes the word, otherwise the child that inherits it, counted from 1."""
    if constraint is step.move.keyword:
        return 0
    has_it = [any(constraint is other for other in child.constraints) for child in step.children]
    return has_it.index(True) + 1 if any(has_it) else IGNORED
