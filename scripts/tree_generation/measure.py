"""Measures a `tree-generation` checkpoint: the figures of docs/tree-generation.md."""

import random
from pathlib import Path
from typing import Annotated, Any

import typer
from transformers.utils import logging

from latticework.corpora.trees import read_trees, sentences_of
from latticework.registry import TREE_GENERATION
from scripts.common.aliases import content_words
from scripts.common.corpus_folder import corpus_folder
from scripts.tree_generation.sentence_quality import (
    Judge,
    bleu_scores,
    disagreement,
    lines,
    passes_per_word,
    texts_of,
    trees_of,
)


def keyword_place(result: dict[str, Any], keyword: str) -> int:
    """Return the third of the sentence, without its final sign, that the keyword stands in."""
    forms = [word["form"] for word in result["tree"]]
    return min(2, int(3 * (forms.index(keyword) + 0.5) / max(len(forms) - 1, 1)))


def main(
    samples: Annotated[int, typer.Option(help="Sentences for BLEU.")] = 2000,
    judged: Annotated[int, typer.Option(help="Sentences for each perplexity.")] = 2000,
    split: Annotated[str, typer.Option(help="valid, to choose settings on.")] = "test",
    temperature: Annotated[float | None, typer.Option(help="In place of the checkpoint's.")] = None,
    num_redraws: Annotated[int, typer.Option(help="Words of a sentence that may be drawn again.")] = 0,
    shown: Annotated[int, typer.Option(help="Samples to print.")] = 20,
    model: Path | None = None,
) -> None:
    """Print quality and diversity against Tatoeba, and the first samples."""
    logging.disable_progress_bar()
    grow = TREE_GENERATION.load(model, temperature=temperature, num_redraws=num_redraws)
    judge, references = Judge(), lines(f"simple/tatoeba.{split}")
    results = grow(num_return_sequences=samples, seed=0)
    texts, trees = texts_of(results), trees_of(results)
    known = {*lines("simple/tatoeba.train"), *lines("simple/common_voice.train")}
    real = sentences_of(read_trees(corpus_folder("trees") / "parsed/tatoeba.valid.conllu.gz"))
    print(*texts[:shown], sep="\n")
    print("BLEU-5 {:.1f}, self-BLEU-5 {:.1f}".format(*bleu_scores(texts, references)))
    print(f"copies {sum(text in known for text in texts) / samples:.1%}, distinct {len(set(texts)) / samples:.1%}")
    print(f"pairs that disagree {disagreement(trees):.1f}%, in real text {disagreement(real):.1f}%")
    print(f"passes per word {passes_per_word(grow.tokenizer, trees):.2f}")
    print(f"perplexity {judge.perplexity(texts[:judged]):.1f}", flush=True)
    free = grow(num_return_sequences=judged, seed=0, temperature=1, top_p=1)
    print(f"at temperature 1 with no cut {judge.perplexity(texts_of(free)):.1f}", flush=True)

    draw, words = random.Random(0), (content_words(line.partition(" ")[2]) for line in references)
    pairs = [draw.sample(some, 2) for some in words if len(some) > 1][:judged]
    results = [result for [result] in grow([{"keywords": pair, "seed": seed} for seed, pair in enumerate(pairs)])]
    held = sum(
        set(pair) <= {word["form"] for word in result["tree"]} for pair, result in zip(pairs, results, strict=True)
    )
    print(f"with two keywords {judge.perplexity(texts_of(results)):.1f}; {held} of {len(pairs)} hold")
    places = [keyword_place(result, keyword) for pair, result in zip(pairs, results, strict=True) for keyword in pair]
    print("keywords in each third of the sentence", *(f"{places.count(third) / len(places):.0%}" for third in range(3)))


if __name__ == "__main__":
    typer.run(main)
