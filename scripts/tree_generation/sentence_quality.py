"""Measures of generated sentences, for the scripts of `tree-generation`."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any

import torch

from latticework import IterativeExpansionTokenizer
from latticework.metrics.generation import bleu, tokenize
from latticework.pipelines.generation.rescorer import Rescorer
from latticework.structures.tree.levels import Slot
from latticework.structures.tree.treebank import parse_conllu
from latticework.structures.tree.trees import Sentence, lift, to_plan
from latticework.tokenization.collators.iterative_expansion import grow

JUDGE = "openai-community/gpt2"
VERBS = {  # the forms of be, have and do that agree with each pronoun
    **dict.fromkeys(["i"], "am 'm was were have 've do"),
    **dict.fromkeys(["he", "she", "it"], "is 's was were has does"),
    **dict.fromkeys(["you", "we", "they"], "are 're were have 've do"),
}
INFLECTED = {form for forms in VERBS.values() for form in forms.split()}


def texts_of(results: Sequence[dict[str, Any]]) -> list[str]:
    return [result["generated_text"] for result in results]


def trees_of(results: Sequence[dict[str, Any]]) -> list[Sentence]:
    return [tree for result in results for tree in parse_conllu(result["conllu"].split("\n"))]


def bleu_scores(texts: Sequence[str], references: Sequence[str]) -> tuple[float, float]:
    """Return BLEU-5 and self-BLEU-5."""
    return bleu(tokenize(texts), tokenize(references)), bleu(tokenize(texts))


def disagreement(trees: Sequence[Sentence]) -> float:
    """Return the percentage of pairs that disagree: a pronoun with be, have or do, or a or an with the next word."""
    return 100 * fmean(not agrees for tree in trees for agrees in _agreements(tree))


def passes_per_word(tokenizer: IterativeExpansionTokenizer, trees: Sequence[Sentence], num_rounds: int) -> float:
    """Count the passes in which these trees grow. Writing from left to right takes one for each piece."""
    roots = (Slot(to_plan(lift(tree), tokenizer.binary)) for tree in trees)
    return sum(1 for root in roots for _ in grow(tokenizer, root, num_rounds=num_rounds)) / sum(map(len, trees))


class Judge:
    """GPT-2's perplexity, with each sentence alone after an end-of-text token."""

    def __init__(self) -> None:
        self.rescorer = Rescorer.of(JUDGE, torch.device("cpu"))

    @torch.inference_mode()
    def perplexity(self, texts: Sequence[str]) -> float:
        by_length = sorted(texts, key=lambda text: len(self.rescorer.tokenizer.tokenize(text)))
        return math.exp(-fmean(log_prob for row in self.rescorer.token_log_probs(by_length) for log_prob in row))


def _agreements(tree: Sentence) -> Iterator[bool]:
    for word, following in pairwise(word.form.lower() for word in tree):
        if word in ("a", "an") and following[0] not in "huo":  # with these, the spelling does not tell
            yield (word == "an") == (following[0] in "aei")
    for subject in tree:
        if subject.deprel.startswith("nsubj") and subject.form.lower() in VERBS:
            helpers = (word for word in tree if word.head == subject.head and word.deprel.startswith("aux"))
            if (verb := next(helpers, tree[subject.head - 1]).form.lower()) in INFLECTED:
                yield verb in VERBS[subject.form.lower()].split()
