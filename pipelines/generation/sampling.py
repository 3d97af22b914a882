"""Grows a batch of sentences pass by pass. A move is taken only if a sentence that obeys all controls can follow it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, count, pairwise
from typing import NamedTuple

import numpy as np

from latticework.pipelines.generation.controls import Controls
from latticework.pipelines.generation.draws import NucleusSampler, log_softmax_at
from latticework.pipelines.generation.reader import Array, EncodedPass, Reader
from latticework.structures.tree.levels import (
    GOES_ON,
    Constraint,
    Move,
    Side,
    Slot,
    children_of,
    rounds_of,
    to_sentence,
    unmet,
    whole_words,
    words_in,
)
from latticework.structures.tree.trees import MAX_WORDS, Sentence
from latticework.tokenization.iterative_expansion import LATER, MAX_EMPHASIS, IterativeExpansionTokenizer, Pass

MAX_PIECES = 8  # of a word that the model makes up
USUAL_WORDS = (8.0, 0.35)  # the median and the spread of the log-normal length that is aimed at within given bounds
GAP_STEP = 3  # every so many words are hidden together, to judge each by the others
MISFIT = -5.0  # a word with a lower log-probability in its gap is drawn again


class Step(NamedTuple):
    """One pass over a sentence's row, with the states that its structures were chosen from, and the pieces drawn."""

    seen: Pass
    states: Array
    pieces: list[int]
    piece_log_probs: Array


@dataclass(eq=False)
class Growth:
    """One sentence on its way."""

    controls: Controls
    nucleus: NucleusSampler
    row: list[Slot] = field(init=False)
    length: int | None = None
    rounds: list[list[Slot]] = field(default_factory=list)  # those left of this level
    levels: list[list[tuple[Slot, bool]]] = field(default_factory=list)  # each slot with whether it was finished
    forms: dict[Slot, str] = field(default_factory=dict)  # of the words that were given
    steps: list[Step] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.row = [Slot(self.controls.plan, constraints=list(map(self._with_tag, self.controls.constraints)))]
        if self.controls.is_sized and self.controls.plan.growing:
            lengths = np.arange(max(self.controls.min_words, int(self.row[0].cost)), self.controls.max_words + 1)
            scores = -(np.log(lengths / USUAL_WORDS[0]) ** 2) / (2 * USUAL_WORDS[1] ** 2) - np.log(lengths)
            self.length = int(lengths[np.argmax(scores + self.nucleus.random.gumbel(size=len(lengths)))])

    def _with_tag(self, constraint: Constraint) -> Constraint:
        """A keyword that may have any part of speech takes one that the lexicon gives it.

        One that is asked for is told up to three times over, so that it can prevail against the word's usual one.
        """
        if constraint.upos:
            return constraint._replace(emphasis=int(self.nucleus.random.integers(MAX_EMPHASIS)) + 1)
        counts = None if constraint.is_label else self.controls.usual_tags[constraint.text]
        if not counts:
            return constraint
        return constraint._replace(upos=list(counts)[self.nucleus.draw(np.log(list(counts.values())))])

    def next_round(self) -> list[Slot]:
        if not self.rounds:
            self.record_level()
            self.rounds = list(rounds_of(self.row, self.controls.num_rounds))
        return self.rounds.pop(0)

    def record_level(self) -> None:
        self.levels.append([(slot, slot.piece is not None) for slot in self.row])

    def own_words(self) -> dict[Slot, tuple[Side, Side]]:
        """Return the whole words that the model chose, with their dependents."""
        return {slot: sides for slot, sides in whole_words(self.row).items() if slot not in self.forms}


class Sampler:
    def __init__(self, reader: Reader, tokenizer: IterativeExpansionTokenizer) -> None:
        self.config, self.tokenizer, self.reader = reader.config, tokenizer, reader
        self.has_subwords = bool(tokenizer.writable[1].any()) and reader.config.coins_words
        self.hops = np.array([MAX_WORDS, *(side[0].hops if side else MAX_WORDS for side in tokenizer.sides[1])])
        self.embedded: dict[tuple[Side, Side], Array] = {}

    def grow(self, growths: Sequence[Growth]) -> None:
        while live := [growth for growth in growths if any(slot.piece is None for slot in growth.row)]:
            asking = [(growth, growth.next_round()) for growth in live]
            passes = [self.tokenizer.read_row(growth.row, asked, growth.length, hints=True) for growth, asked in asking]
            inputs = self.tokenizer.pack(passes)
            reading = self.reader.read(inputs)
            targets: list[tuple[Growth, Slot]] = []
            expansions, first_constraint = [], 0
            for (growth, asked), seen in zip(asking, passes, strict=True):
                if self.config.refinement:
                    start = int(inputs["target_places"][len(targets)]) - seen.targets[0]
                    self._refine(growth, reading, start)
                constraints = iter(reading.constraints[first_constraint:])
                for slot in asked:
                    vectors = {constraint: next(constraints) for constraint in slot.constraints}
                    expansions.append(self._expand(growth, slot, reading.states[len(targets)], vectors))
                    targets.append((growth, slot))
                first_constraint += len(seen.constraints)
            pieces, log_probs = self._fill(targets, self.reader.terminal_states(reading, np.stack(expansions)))
            spans = pairwise(accumulate((len(seen.targets) for seen in passes), initial=0))
            for growth, seen, (start, end) in zip(live, passes, spans, strict=True):
                growth.steps.append(Step(seen, reading.states[start:end], pieces[start:end], log_probs[start:end]))
        for growth in growths:
            growth.record_level()

    def redraw(self, growths: Sequence[Growth]) -> None:
        """In each finished sentence, draw the word that fits the others least again, unless it fits well enough."""
        live = [growth for growth in growths if growth.controls.num_redraws]
        for done in count(1):
            gaps = [(growth, *word) for growth in live for word in growth.own_words().items()]
            if not gaps:
                return
            states = self._gap_states(gaps)
            fits = log_softmax_at(self.reader.piece_logits(states), [slot.piece or 0 for _, slot, _ in gaps])
            worst = {gaps[gap][0]: gap for gap in np.argsort(fits, kind="stable")[::-1] if fits[gap] < MISFIT}
            if worst:
                self._fill([gaps[gap][:2] for gap in worst.values()], states[list(worst.values())])
            live = [growth for growth in worst if growth.controls.num_redraws > done]

    def sentence_of(self, growth: Growth) -> Sentence:
        """Spell and space a finished row."""
        forms: list[str] = []
        for slot in growth.row:
            piece = self.tokenizer.pieces[slot.piece or 0].removeprefix(LATER)
            if slot.rank == 0:
                forms.append(growth.forms.get(slot, piece))
            elif slot not in growth.forms:
                forms[-1] += piece
        sentence = to_sentence(growth.row, forms)
        if growth.controls.heads:
            sentence = [word._replace(head=head) for word, head in zip(sentence, growth.controls.heads, strict=True)]
        return self.tokenizer.usage.space(sentence, growth.controls.keywords)

    def embed(self, left: Side, right: Side) -> Array:
        if (left, right) not in self.embedded:
            self.embedded[left, right] = self.reader.embed(self.tokenizer.child_ids(left, right))
        return self.embedded[left, right]

    def _gap_states(self, gaps: list[tuple[Growth, Slot, tuple[Side, Side]]]) -> Array:
        groups: dict[tuple[Growth, int], list[int]] = {}
        for index, (growth, slot, _) in enumerate(gaps):
            groups.setdefault((growth, growth.row.index(slot) % GAP_STEP), []).append(index)
        hidden = [(growth.row, [gaps[index][1] for index in group]) for (growth, _), group in groups.items()]
        passes = [self.tokenizer.read_gaps(row, slots) for row, slots in hidden]
        reading = self.reader.read(self.tokenizer.pack(passes))
        order = [index for group in groups.values() for index in group]
        expansions = np.stack([self.embed(*gaps[index][2]).sum(axis=0) for index in order])
        return self.reader.terminal_states(reading, expansions)[np.argsort(order)]

    def _expand(self, growth: Growth, slot: Slot, state: Array, vectors: dict[Constraint, Array]) -> Array:
        """Put the first move that leaves a way to finish into the row, and return its embedding."""
        others = [other for other in growth.row if other is not slot]
        waiting = [other for other in others if other.piece is None]
        spent = words_in([other for other in others if other.piece is not None]) + (slot.rank == 0)
        spent += int(sum(other.cost for other in waiting))
        may_grow = any(other.plan.growing for other in waiting)

        room = growth.controls.max_words - spent
        for move in self._moves(growth, slot, state, vectors, room):
            if len(move.left) + len(move.right or ()) - (move.right == GOES_ON) > room:
                continue
            left, right = children_of(slot, move, self.tokenizer.binary)
            children, inherited = left + right, unmet(slot, move, left + right)
            if (cost := _least_cost(children, inherited)) > room:
                continue
            if spent + cost < growth.controls.min_words and not may_grow and not any(c.plan.growing for c in children):
                continue
            keyword = vectors[move.keyword] if move.keyword else np.zeros_like(state)
            embedded = self.embed(tuple(child.label for child in left), tuple(child.label for child in right))
            for done, constraint in enumerate(inherited, start=1):
                logits = self.reader.heir_logits(state + keyword, vectors[constraint], embedded)
                for heir in growth.nucleus.order(logits):
                    children[heir].constraints.append(constraint)
                    if _least_cost(children, inherited[done:]) <= room:
                        break
                    children[heir].constraints.pop()
            if (form := move.keyword.text if move.keyword else slot.plan.form) is not None:
                growth.forms[slot] = form
            slot.piece, place = self.tokenizer.unk_token_id, growth.row.index(slot)  # until it is filled
            growth.row[place : place + 1] = [*left, slot, *right]
            expansion: Array = keyword + embedded.sum(axis=0)
            return expansion
        raise AssertionError("A row that could be finished has no move.")

    def _moves(
        self, growth: Growth, slot: Slot, state: Array, vectors: dict[Constraint, Array], room: int
    ) -> Iterator[Move]:
        """Yield every move that the plan and the bans allow, lazily, in the order of the draws."""
        is_free = slot.rank == 0 and slot.plan.form is None
        keywords = [constraint for constraint in vectors if is_free and not constraint.is_label]
        scores = [0.0, *(self._logits("keyword", state + vectors[keyword]).item() for keyword in keywords)]
        for choice in growth.nucleus.order(np.array(scores)) if keywords else [0]:
            keyword = keywords[choice - 1] if choice else None
            seen = state + vectors[keyword] if keyword else state
            lefts: Iterable[Side] = [tuple(node.label for node in slot.plan.left)]
            if slot.plan.grows and slot.rank == 0:
                order = growth.nucleus.order(self._logits("left", seen), growth.controls.side_bias[0])
                lefts = (self.tokenizer.sides[0][index - 1] for index in order)
            for left in (side for side in lefts if len(side) <= room):
                logits = self._logits("right", seen + self.embed(left, ()).sum(axis=0))
                form = keyword.text if keyword else slot.plan.form
                yield from (Move(keyword, left, right) for right in self._rights(growth, slot, form, logits))

    def _logits(self, choice: str, state: Array) -> Array:
        logits: Array = self.reader.choice_logits(choice, state[None])[0]
        return logits

    def _rights(self, growth: Growth, slot: Slot, form: str | None, logits: Array) -> Iterator[Side | None]:
        tokenizer, sides = self.tokenizer, self.tokenizer.sides[1]
        if form is not None and slot.rank + 1 < len(tokenizer.spell(form)):
            yield GOES_ON
            return
        bias = growth.controls.side_bias[1].copy()
        is_own = self.hops <= (slot.reach if slot.plan.grows else -1)
        bias[~is_own] = -np.inf
        may_go_on = form is None and self.has_subwords and slot.rank + 1 < MAX_PIECES
        bias[goes_on := tokenizer.side_id(GOES_ON, True)] = 0.0 if may_go_on else -np.inf
        bias[closing := tokenizer.side_id(slot.closing, True)] = 0.0
        if slot.plan.right or not slot.plan.grows:  # the plan says what follows, so any way of ending counts for it
            is_own[goes_on] = True
            logits[closing] = np.logaddexp.reduce(logits[~is_own])
        yield from (None if index == closing else sides[index - 1] for index in growth.nucleus.order(logits, bias))

    def _fill(self, targets: list[tuple[Growth, Slot]], states: Array) -> tuple[list[int], Array]:
        """Give each target its piece and its part of speech. Return the pieces and their log-probabilities."""
        logits = self.reader.piece_logits(states)
        for (growth, slot), scores in zip(targets, logits, strict=True):
            if slot in growth.forms:
                slot.piece = self.tokenizer.spell(growth.forms[slot])[slot.rank]
            else:
                slot.piece = growth.nucleus.draw(scores, growth.controls.piece_bias[slot.rank > 0])
        pieces = [slot.piece or 0 for _, slot in targets]
        for (_, slot), tag in zip(targets, self.reader.upos_logits(states, pieces).argmax(axis=-1), strict=True):
            slot.upos = self.config.upos[tag]
        return pieces, log_softmax_at(logits, pieces)

    def _refine(self, growth: Growth, reading: EncodedPass, start: int) -> None:
        """Draw the finished words again, apart from those that were given."""
        again = {
            place: slot for place, slot in zip(count(start), growth.row) if slot.piece and slot not in growth.forms
        }
        if again:
            for slot, scores in zip(again.values(), self.reader.refinement_logits(reading, list(again)), strict=True):
                slot.piece = growth.nucleus.draw(scores, growth.controls.piece_bias[slot.rank > 0])


def _least_cost(children: list[Slot], constraints: list[Constraint]) -> float:
    """Return the fewest words that the children can become, if they also take these constraints over."""
    cost = sum(child.cost for child in children)
    if not constraints or cost == np.inf:
        return cost
    # A label needs a new word, unless a child already grows for its keywords. A keyword takes any word still free.
    spare_words = spare_labels = 0.0
    for child in children:
        labels = sum(constraint.is_label for constraint in child.constraints)
        extra = child.cost - Slot(child.plan, rank=child.rank).cost
        spare_words += child.free + extra - (len(child.constraints) - labels)
        spare_labels += extra - labels
    labels = sum(constraint.is_label for constraint in constraints)
    extra = max(labels - spare_labels, len(constraints) - labels - spare_words, 0)
    return np.inf if extra and not any(child.plan.growing for child in children) else cost + extra
