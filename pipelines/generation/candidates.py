"""Finished sentences with their scores, and the choice among them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median

import numpy as np

from latticework.pipelines.generation.controls import read_controls
from latticework.pipelines.generation.draws import NucleusSampler
from latticework.pipelines.generation.rescorer import Rescorer
from latticework.pipelines.generation.sampling import Growth, Sampler
from latticework.pipelines.generation.scoring import recalled_log_probs, score_words
from latticework.structures.tree.treebank import to_text
from latticework.structures.tree.trees import MAX_WORDS, Node, Sentence

TRIAL_WORDS = 4  # that a placeholder may become, on average, while its template's trees are compared


@dataclass
class Candidate:
    growth: Growth
    sentence: Sentence
    word_log_probs: list[float]  # without any control

    @cached_property
    def text(self) -> str:
        return to_text(self.sentence)

    @property
    def log_prob(self) -> float:
        return sum(self.word_log_probs)


def grow_candidates(sampler: Sampler, growths: Sequence[Growth]) -> list[Candidate]:
    sampler.grow(growths)
    sampler.redraw(growths)
    candidates = []
    for growth in growths:
        sentence = sampler.sentence_of(growth)
        candidates.append(Candidate(growth, sentence, recalled_log_probs(sampler, growth.steps, sentence)))
    unscored = [candidate for candidate in candidates if not candidate.word_log_probs]
    sentences = [candidate.sentence for candidate in unscored]
    scores = score_words(sampler, sentences, len(growths))
    for candidate, (log_probs, tags) in zip(unscored, scores, strict=True):
        candidate.word_log_probs = log_probs
        controls = candidate.growth.controls
        if any(controls.keywords.values()) or any(controls.usual_tags.values()):
            # While it grew, the model repeated the parts of speech that it was told. Scoring was told none.
            candidate.sentence = [word._replace(upos=tag) for word, tag in zip(candidate.sentence, tags, strict=True)]
    return candidates


def ranked(candidates: Sequence[Candidate], rescorer: Rescorer | None) -> list[Candidate]:
    """Sort by log-probability, with each token credited what a typical one costs.

    The plain sum favours the shortest sentence. The mean favours padding, over which a rare keyword's cost is spread.
    """
    if len(candidates) == 1:
        return list(candidates)
    if rescorer is None:
        rows = [candidate.word_log_probs for candidate in candidates]
    else:
        rows = rescorer.token_log_probs([candidate.text for candidate in candidates])
    typical = median(log_prob for row in rows for log_prob in row)
    scores = np.array([sum(row) - typical * len(row) for row in rows])
    return [candidates[index] for index in np.argsort(-scores.round(3), kind="stable")]


def likeliest_plan(sampler: Sampler, plans: Sequence[Node]) -> Node:
    """Fill each plan with its likeliest words, and keep the one whose sentence and tree then score best."""
    free = read_controls({}, sampler.tokenizer, sampler.config, choose=lambda only: only[0])
    greedy, growths = NucleusSampler(np.random.default_rng(0), temperature=0, top_p=0), []
    for plan in plans:
        max_words = min(plan.size + (TRIAL_WORDS - 1) * plan.growing, MAX_WORDS)
        growths.append(Growth(replace(free, plan=plan, max_words=max_words), greedy))
    best = max(grow_candidates(sampler, growths), key=lambda candidate: candidate.log_prob)
    return best.growth.controls.plan
