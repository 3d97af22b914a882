"""Measures a `lattice-ner` checkpoint: its F1 on the test sets, and what a user's lexicon adds."""

import random
import resource
import time
from statistics import fmean
from typing import Annotated

import typer

from latticework import Lexicon
from latticework.corpora.ner import read_ner, sentences_of
from latticework.registry import LATTICE_NER
from latticework.training.flat import FlatTask
from scripts.common.corpus_folder import corpus_folder

DRAWS = 5

app = typer.Typer(add_completion=False)
Model = Annotated[str | None, typer.Option(help="A checkpoint, in place of the shipped one.")]


@app.command()
def quality(model: Model = None, split: str = "test") -> None:
    """F1 on each corpus, and on UNER GSD with a random half of its distinct names as the lexicon."""
    ner = LATTICE_NER.load(model)
    if split == "test":
        for name in ("msra/test.char.bmes.gz", "aishell_ner/test.bio.txt.gz"):
            print(f"{name}: {FlatTask().score(ner, read_ner(corpus_folder('ner') / name))['f1']:.2f}")
    for script in ("gsdsimp", "gsd"):
        data = read_ner(corpus_folder("ner") / f"uner_gsd/zh_{script}-ud-{split}.iob2.gz")
        print(f"{script}: {FlatTask().score(ner, data)['f1']:.2f}")
        names = sorted({(text[start:end], label) for text, found in sentences_of(data) for start, end, label in found})
        halves = [dict(random.Random(seed).sample(names, len(names) // 2)) for seed in range(DRAWS)]
        uses = {
            "typed": [Lexicon(half) for half in halves],
            "untyped": [Lexicon(list(half)) for half in halves],
            "forced": [Lexicon(half, force=True) for half in halves],
        }
        for use, lexicons in uses.items():
            scores = [FlatTask(lexicon).score(ner, data)["f1"] for lexicon in lexicons]
            print(f"  half of its names, {use}: {fmean(scores):.2f} ({min(scores):.2f} to {max(scores):.2f})")


@app.command()
def scale(characters: int = 5_000_000, model: Model = None) -> None:
    """Time and peak memory for one document without punctuation, at a tenth of the size and at the full size."""
    ner = LATTICE_NER.load(model)
    text = "".join(filter(str.isalnum, "".join(read_ner(corpus_folder("ner") / "msra/test.char.bmes.gz")["text"])))
    for size in (characters // 10, characters):
        started = time.perf_counter()
        count = len(ner((text * (size // len(text) + 1))[:size]))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # Linux counts in KiB
        print(f"{size:,} characters: {count:,} entities, {time.perf_counter() - started:.0f} s, peak {peak:.2f} GiB")


if __name__ == "__main__":
    app()
