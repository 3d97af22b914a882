"""Grows a batch of sentences pass by pass. A move is taken only if a sentence that obeys all controls can follow it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from latticework.configuration.levels import GOES_ON, Debt, Move, Side, Slot, children_of, rounds_of, unpaid, words_in
from latticework.modeling.iterative_expansion import IterativeExpansionModel, Rows
from latticework.pipelines.tree_controls import Controls
from latticework.tokenization.iterative_expansion import LATER, SPECIAL_TOKENS, IterativeExpansionTokenizer

MAX_PIECES = 8  # of a word that the model makes up
USUAL_WORDS = (8.0, 0.35)  # the median and the spread of the log-normal length that is aimed at within given bounds
Scores = NDArray[np.float64]


@dataclass
class Growth:
    """One sentence on its way."""

    controls: Controls
    random: np.random.Generator
    row: list[Slot] = field(init=False)
    length: int | None = None
    rounds: list[list[Slot]] = field(default_factory=list)  # those left of this level
    levels: list[list[tuple[Slot, bool]]] = field(default_factory=list)  # each slot with whether it was finished
    forms: dict[Slot, str] = field(default_factory=dict)  # of the words that were given

    def __post_init__(self) -> None:
        self.row = [self.controls.root()]
        if self.controls.is_sized and self.controls.plan.growing:
            lengths = np.arange(max(self.controls.min_words, int(self.row[0].cost)), self.controls.max_words + 1)
            scores = -(np.log(lengths / USUAL_WORDS[0]) ** 2) / (2 * USUAL_WORDS[1] ** 2) - np.log(lengths)
            self.length = int(lengths[np.argmax(scores + self.random.gumbel(size=len(lengths)))])

    def next_round(self, num_rounds: int) -> list[Slot]:
        if not self.rounds:
            self.levels.append([(slot, slot.piece is not None) for slot in self.row])
            self.rounds = list(rounds_of(self.row, num_rounds))
        return self.rounds.pop(0) if self.rounds else []

    def order(self, logits: Scores, bias: Scores | float = 0.0) -> list[int]:
        """Return the options in the order of drawing without replacement: first the nucleus, then all others."""
        scores = logits / max(self.controls.temperature, 1e-4) + bias
        ranked = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > -np.inf)]
        if not len(ranked):
            return []
        weights = np.exp(scores[ranked] - scores[ranked[0]])
        is_outside = weights.cumsum() - weights > self.controls.top_p * weights.sum()
        noise = self.random.gumbel(size=len(scores))[ranked]  # by option, so that rounding cannot reorder the draws
        order: list[int] = ranked[np.lexsort((-scores[ranked] - noise, is_outside))].tolist()
        return order


class Sampler:
    def __init__(self, model: IterativeExpansionModel, tokenizer: IterativeExpansionTokenizer) -> None:
        self.model, self.tokenizer, self.heads = model, tokenizer, model.expansions
        is_later = np.array([piece.startswith(LATER) for piece in tokenizer.pieces])
        is_word = np.array([(text := piece.removeprefix(LATER)) == text.strip() != "" for piece in tokenizer.pieces])
        is_word[: len(SPECIAL_TOKENS)] = False
        self.piece_bias = [np.where(is_word & (is_later == later), 0.0, -np.inf) for later in (False, True)]
        self.has_subwords = bool(is_later.any())

    def grow(self, growths: Sequence[Growth]) -> None:
        rounds, live = self.tokenizer.num_rounds, list(growths)
        while asking := [(growth, asked) for growth in live if (asked := growth.next_round(rounds))]:
            live = [growth for growth, _ in asking]
            passes = [self.tokenizer.read_row(one.row, asked, one.length, hints=True) for one, asked in asking]
            rows = self.model(**self.tokenizer.pack(passes).to(self.model.device)).rows
            targets: list[tuple[Growth, Slot]] = []
            expansions, first_debt = [], 0
            for (growth, asked), seen in zip(asking, passes, strict=True):
                if self.model.config.refinement:
                    self._refine(growth, rows, int(rows.places[len(targets)]) - seen.targets[0])
                debts = iter(rows.debts[first_debt:])
                for slot in asked:
                    vectors = {debt: next(debts) for debt in slot.debts}
                    expansions.append(self._expand(growth, slot, rows.states[len(targets)], vectors))
                    targets.append((growth, slot))
                first_debt += len(seen.debts)
            self._fill(targets, self.model.terminal_states(rows, torch.stack(expansions)))

    def _expand(self, growth: Growth, slot: Slot, state: Tensor, debts: dict[Debt, Tensor]) -> Tensor:
        """Put the first move that leaves a way to finish into the row, and return its embedding."""
        others = [other for other in growth.row if other is not slot]
        waiting = [other for other in others if other.piece is None]
        spent = words_in([other for other in others if other.piece is not None]) + (slot.rank == 0)
        spent += int(sum(other.cost for other in waiting))
        may_grow = any(other.plan.growing for other in waiting)

        room = growth.controls.max_words - spent
        for move in self._moves(growth, slot, state, debts, room):
            if len(move.left) + len(move.right or ()) - (move.right == GOES_ON) > room:
                continue
            left, right = children_of(slot, move, self.tokenizer.binary)
            children, owed = left + right, unpaid(slot, move, left + right)
            if (cost := _least_cost(children, owed)) > room:
                continue
            if spent + cost < growth.controls.min_words and not may_grow and not any(c.plan.growing for c in children):
                continue
            keyword = debts[move.keyword] if move.keyword else torch.zeros_like(state)
            embedded = self._embed(tuple(one.label for one in left), tuple(one.label for one in right))
            for done, debt in enumerate(owed, start=1):
                logits = self.heads.heir_logits((state + keyword)[None], debts[debt][None], embedded[None])[0]
                for heir in growth.order(_scores(logits)):
                    children[heir].debts.append(debt)
                    if _least_cost(children, owed[done:]) <= room:
                        break
                    children[heir].debts.pop()
            if (form := move.keyword.text if move.keyword else slot.plan.form) is not None:
                growth.forms[slot] = form
            slot.piece, place = self.tokenizer.unk_token_id, growth.row.index(slot)  # until it is filled
            growth.row[place : place + 1] = [*left, slot, *right]
            return keyword + embedded.sum(dim=0)
        raise AssertionError("A row that could be finished has no move.")

    def _moves(self, growth: Growth, slot: Slot, state: Tensor, debts: dict[Debt, Tensor], room: int) -> Iterator[Move]:
        """Yield every move that the plan and the bans allow, lazily, in the order of the draws."""
        is_free = slot.rank == 0 and slot.plan.form is None
        keywords = [debt for debt in debts if is_free and not debt.is_label]
        scores = [0.0, *(float(self.heads.keyword(state + debts[keyword])) for keyword in keywords)]
        for choice in growth.order(np.array(scores)) if keywords else [0]:
            keyword = keywords[choice - 1] if choice else None
            seen = state + debts[keyword] if keyword else state
            lefts = [tuple(node.label for node in slot.plan.left)]
            if slot.plan.grows and slot.rank == 0:
                order = growth.order(_scores(self.heads.left(seen)), growth.controls.side_bias[0])
                lefts = [self.tokenizer.sides[0][index - 1] for index in order]
            for left in (side for side in lefts if len(side) <= room):
                logits = _scores(self.heads.right(seen + self._embed(left, ()).sum(dim=0)))
                form = keyword.text if keyword else slot.plan.form
                yield from (Move(keyword, left, right) for right in self._rights(growth, slot, form, logits))

    def _rights(self, growth: Growth, slot: Slot, form: str | None, logits: Scores) -> Iterator[Side | None]:
        tokenizer, sides = self.tokenizer, self.tokenizer.sides[1]
        if form is not None and slot.rank + 1 < len(tokenizer.spell(form)):
            yield GOES_ON
            return
        bias = growth.controls.side_bias[1].copy()
        is_own = np.array([False, *(bool(slot.plan.grows and side and side[0].hops <= slot.reach) for side in sides)])
        bias[~is_own] = -np.inf
        may_go_on = form is None and self.has_subwords and slot.rank + 1 < MAX_PIECES
        bias[goes_on := tokenizer.side_id(GOES_ON, True)] = 0.0 if may_go_on else -np.inf
        bias[closing := tokenizer.side_id(slot.closing, True)] = 0.0
        if slot.plan.right or not slot.plan.grows:  # the plan says what follows, so any way of ending counts for it
            is_own[goes_on] = True
            logits[closing] = np.logaddexp.reduce(logits[~is_own])
        yield from (None if index == closing else sides[index - 1] for index in growth.order(logits, bias))

    def _fill(self, targets: list[tuple[Growth, Slot]], states: Tensor) -> None:
        for (growth, slot), logits in zip(targets, _scores(self.model.piece_logits(states)), strict=True):
            if slot in growth.forms:
                slot.piece = self.tokenizer.spell(growth.forms[slot])[slot.rank]
            else:
                slot.piece = growth.order(logits, self.piece_bias[slot.rank > 0])[0]
        pieces = torch.tensor([slot.piece for _, slot in targets], device=states.device)
        for (_, slot), tag in zip(targets, self.model.upos_logits(states, pieces).argmax(dim=-1).tolist(), strict=True):
            slot.upos = self.model.config.upos[tag]

    def _refine(self, growth: Growth, rows: Rows, start: int) -> None:
        """Draw the finished words again, apart from those that were given."""
        again = {
            place: slot for place, slot in zip(count(start), growth.row) if slot.piece and slot not in growth.forms
        }
        if again:
            logits = self.model.refinement_logits(rows, torch.tensor(list(again), device=self.model.device))
            for slot, scores in zip(again.values(), _scores(logits), strict=True):
                slot.piece = growth.order(scores, self.piece_bias[slot.rank > 0])[0]

    def _embed(self, left: Side, right: Side) -> Tensor:
        ids = torch.tensor(self.tokenizer.child_ids(left, right), dtype=torch.long, device=self.model.device)
        return self.heads.embed(ids.view(-1, 3))


def _scores(logits: Tensor) -> Scores:
    return logits.cpu().double().numpy()


def _least_cost(children: list[Slot], debts: list[Debt]) -> float:
    """Return the fewest words that the children can become, if they also take these debts over."""
    cost = sum(child.cost for child in children)
    if not debts or cost == np.inf:
        return cost
    # A label needs a new word, unless a child already grows for its keywords. A keyword takes any word still free.
    spare_words = spare_labels = 0.0
    for child in children:
        labels = sum(debt.is_label for debt in child.debts)
        extra = child.cost - Slot(child.plan, rank=child.rank).cost
        spare_words += child.free + extra - (len(child.debts) - labels)
        spare_labels += extra - labels
    labels = sum(debt.is_label for debt in debts)
    extra = max(labels - spare_labels, len(debts) - labels - spare_words, 0)
    return np.inf if extra and not any(child.plan.growing for child in children) else cost + extra
