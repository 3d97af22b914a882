"""The log-probability of sentences with their trees, without any control."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from latticework.pipelines.base import batched
from latticework.pipelines.generation.draws import log_softmax_at
from latticework.pipelines.generation.sampling import Sampler, Step
from latticework.structures.tree.levels import Slot
from latticework.structures.tree.trees import Sentence, lift, to_plan
from latticework.tokenization.collators.iterative_expansion import IterativeExpansionCollator, by_word, grow

SCORED_PAIRS = 2_000_000  # bounds memory: a sentence has as many rows as words, at worst, each with all pairs


class WordScores(NamedTuple):
    """What the model makes of each word of a sentence."""

    log_probs: list[float]
    tags: list[str]


def score_words(sampler: Sampler, sentences: Sequence[Sentence], batch_size: int) -> list[WordScores]:
    collator, scores = IterativeExpansionCollator(sampler.tokenizer, sampler.config, controls=False), []
    longest = max(map(len, sentences), default=1)
    for part in batched(sentences, max(1, min(batch_size, SCORED_PAIRS // longest**3))):
        batch, targets = collator.encode(part)
        log_probs, upos_ids = sampler.reader.score(batch)
        for words in targets:
            sums = [sum(log_probs[target] for target in word) for word in words]
            scores.append(WordScores(sums, [sampler.config.upos[upos_ids[word[0]]] for word in words]))
    return scores


def recalled_log_probs(sampler: Sampler, steps: Sequence[Step], sentence: Sentence) -> list[float]:
    """Score the words from the states in which they grew. Return none, unless scoring would read those very rows."""
    tokenizer, reader = sampler.tokenizer, sampler.reader
    if any(step.seen.constraints for step in steps):
        return []
    scored = list(grow(tokenizer, Slot(to_plan(lift(sentence), tokenizer.binary))))
    if [seen for seen, _, _ in scored] != [step.seen for step in steps]:
        return []
    oracle = [gold for _, new_steps, _ in scored for gold in new_steps]
    if [gold.slot.piece for gold in oracle] != [piece for step in steps for piece in step.pieces]:
        return []
    states = np.concatenate([step.states for step in steps])
    lefts = np.stack([sampler.embed(gold.move.left, ()).sum(axis=0) for gold in oracle])
    left_ids = [tokenizer.side_id(gold.move.left, False) for gold in oracle]
    right_ids = [tokenizer.side_id(gold.right, True) for gold in oracle]
    log_probs = (
        log_softmax_at(reader.choice_logits("left", states), left_ids)
        + log_softmax_at(reader.choice_logits("right", states + lefts), right_ids)
        + np.concatenate([step.piece_log_probs for step in steps])
    )
    targets = by_word(scored[-1].row, {gold.slot: number for number, gold in enumerate(oracle)})
    return [float(log_probs[word].sum()) for word in targets]
