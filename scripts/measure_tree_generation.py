"""Measures a `tree-generation` checkpoint: the figures of docs/tree-generation.md."""

import math
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import torch
import typer
from aliases import content_words
from corpus_folder import corpus_folder
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging

from latticework.configuration.base import IGNORED
from latticework.metrics.generation import bleu, tokenize
from latticework.pipelines.base import batched
from latticework.registry import TREE_GENERATION
from latticework.tokenization.files import read_lines

JUDGE = "openai-community/gpt2"


def lines(name: str) -> list[str]:
    return read_lines(corpus_folder("trees") / f"simple/{name}.txt.gz")


class Judge:
    """GPT-2's perplexity, with each sentence alone after an end-of-text token."""

    def __init__(self) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(JUDGE, pad_token="<|endoftext|>")
        self.model = AutoModelForCausalLM.from_pretrained(JUDGE)

    @torch.inference_mode()
    def perplexity(self, texts: Sequence[str]) -> float:
        loss = count = 0.0
        for part in batched(sorted(texts, key=len), 32):
            batch = self.tokenizer(
                [self.tokenizer.eos_token + text for text in part], padding=True, return_tensors="pt"
            )
            labels = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, IGNORED)
            tokens = int((labels[:, 1:] != IGNORED).sum())
            loss, count = loss + tokens * self.model(**batch, labels=labels).loss.item(), count + tokens
        return math.exp(loss / count)


def main(
    samples: Annotated[int, typer.Option(help="Sentences for BLEU.")] = 2000,
    judged: Annotated[int, typer.Option(help="Sentences for each perplexity.")] = 2000,
    split: Annotated[str, typer.Option(help="valid, to choose settings on.")] = "test",
    temperature: Annotated[float | None, typer.Option(help="In place of the checkpoint's.")] = None,
    model: Path | None = None,
) -> None:
    """Print quality and diversity against Tatoeba, and the first twenty samples."""
    logging.disable_progress_bar()
    grow, judge, references = TREE_GENERATION.load(model, temperature=temperature), Judge(), lines(f"tatoeba.{split}")
    texts = [result["generated_text"] for result in grow(num_return_sequences=samples, seed=0)]
    known = {*lines("tatoeba.train"), *lines("common_voice.train")}
    print(*texts[:20], sep="\n")
    print(f"BLEU-5 {bleu(tokenize(texts), tokenize(references)):.1f}, self-BLEU-5 {bleu(tokenize(texts)):.1f}")
    print(f"copies {sum(text in known for text in texts) / samples:.1%}, distinct {len(set(texts)) / samples:.1%}")
    print(f"perplexity {judge.perplexity(texts[:judged]):.1f}", flush=True)
    free = grow(num_return_sequences=judged, seed=0, temperature=1, top_p=1)
    print(
        f"at temperature 1 with no cut {judge.perplexity([result['generated_text'] for result in free]):.1f}",
        flush=True,
    )

    draw = random.Random(0)
    pairs = [draw.sample(words, 2) for line in references if len(words := content_words(line.partition(" ")[2])) > 1][
        :judged
    ]
    results = [one for [one] in grow([{"keywords": pair, "seed": seed} for seed, pair in enumerate(pairs)])]
    held = sum(set(pair) <= {word["form"] for word in one["tree"]} for pair, one in zip(pairs, results, strict=True))
    perplexity = judge.perplexity([one["generated_text"] for one in results])
    print(f"with two keywords {perplexity:.1f}; {held} of {len(pairs)} hold")


if __name__ == "__main__":
    typer.run(main)
