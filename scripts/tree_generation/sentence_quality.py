"""Measures of generated sentences, for the scripts of `tree-generation`."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from latticework import IterativeExpansionTokenizer
from latticework.configuration.base import IGNORED
from latticework.io.files import read_lines
from latticework.metrics.generation import bleu, tokenize
from latticework.pipelines.base import batched
from latticework.structures.tree.levels import Slot
from latticework.structures.tree.treebank import parse_conllu
from latticework.structures.tree.trees import Sentence, lift, to_plan
from latticework.tokenization.collators.iterative_expansion import grow
from scripts.common.corpus_folder import corpus_folder

JUDGE = "openai-community/gpt2"
VERBS = {  # the forms of be, have and do that agree with each pronoun
    **dict.fromkeys(["i"], "am 'm was were have 've do"),
    **dict.fromkeys(["he", "she", "it"], "is 's was were has does"),
    **dict.fromkeys(["you", "we", "they"], "are 're were have 've do"),
}
INFLECTED = {form for forms in VERBS.values() for form in forms.split()}


def lines(name: str) -> list[str]:
    return read_lines(corpus_folder("trees") / f"{name}.txt.gz")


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


def passes_per_word(tokenizer: IterativeExpansionTokenizer, trees: Sequence[Sentence]) -> float:
    """Count the passes in which these trees grow. Writing from left to right takes one for each piece."""
    roots = (Slot(to_plan(lift(tree), tokenizer.binary)) for tree in trees)
    return sum(1 for root in roots for _ in grow(tokenizer, root)) / sum(map(len, trees))


class Judge:
    """GPT-2's perplexity, with each sentence alone after an end-of-text token."""

    def __init__(self) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(JUDGE, pad_token="<|endoftext|>")
        self.model = AutoModelForCausalLM.from_pretrained(JUDGE)

    @torch.inference_mode()
    def perplexity(self, texts: Sequence[str]) -> float:
        loss = count = 0.0
        for part in batched(sorted(texts, key=lambda text: len(self.tokenizer.tokenize(text))), 32):
            marked = [self.tokenizer.eos_token + text for text in part]
            batch = self.tokenizer(marked, padding=True, return_tensors="pt")
            labels = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, IGNORED)
            tokens = int((labels[:, 1:] != IGNORED).sum())
            loss, count = loss + tokens * self.model(**batch, labels=labels).loss.item(), count + tokens
        return math.exp(loss / count)


def _agreements(tree: Sentence) -> Iterator[bool]:
    for word, following in pairwise(word.form.lower() for word in tree):
        if word in ("a", "an") and following[0] not in "huo":  # with these, the spelling does not tell
            yield (word == "an") == (following[0] in "aei")
    for subject in tree:
        if subject.deprel.startswith("nsubj") and subject.form.lower() in VERBS:
            helpers = (word for word in tree if word.head == subject.head and word.deprel.startswith("aux"))
            if (verb := next(helpers, tree[subject.head - 1]).form.lower()) in INFLECTED:
                yield verb in VERBS[subject.form.lower()].split()
