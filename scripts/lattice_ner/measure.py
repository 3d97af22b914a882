"""Measures a `lattice-ner` checkpoint: its F1, what a user's lexicon adds, and how much redaction masks."""

import random
import resource
import time
from collections import Counter
from statistics import fmean
from typing import Annotated

import typer

from latticework import Lexicon
from latticework.corpora.ner import Sentence, read_ner, sentences_of
from latticework.registry import LATTICE_NER
from scripts.common.corpus_folder import corpus_folder
from scripts.lattice_ner import corpora
from scripts.lattice_ner.scoring import USUAL, f1

DRAWS = 5

app = typer.Typer(add_completion=False)
Model = Annotated[str | None, typer.Option(help="A checkpoint, in place of the shipped one.")]
HeldOut = Annotated[bool, typer.Option(help="Measure on held-out training data, which is what choices may rest on.")]


def modern(held_out: bool) -> dict[str, list[Sentence]]:
    if held_out:
        return {"real": corpora.real().held_out, "work": corpora.work().held_out}
    work = sentences_of(read_ner(corpora.DATA / "work.dev.jsonl.gz"))
    return {"real": corpora.read("modern/real.dev.jsonl.gz"), "work": work}


@app.command()
def quality(model: Model = None, held_out: HeldOut = False, backend: str = "torch", fast: bool = False) -> None:
    """F1 on PER, LOC and ORG for each corpus, and on the types that are returned on request."""
    ner = LATTICE_NER.load(model, backend=backend, fast=fast)
    split = "dev" if held_out else "test"
    parts = modern(held_out) | {
        "msra": corpora.msra().held_out if held_out else corpora.read("msra/test.char.bmes.gz"),
        **{script: corpora.read(f"uner_gsd/zh_{script}-ud-{split}.iob2.gz") for script in ("gsdsimp", "gsd")},
    }
    if not held_out:
        parts["aishell"] = corpora.read("aishell_ner/test.bio.txt.gz")
    for name, sentences in parts.items():
        print(f"{name}: {f1(ner, sentences):.2f}", flush=True)
    for label in set(corpora.ON_REQUEST) & set(ner.tokenizer.entity_types):
        print(f"real, {label}: {f1(ner, parts['real'], labels=[label], types=[label]):.2f}")


@app.command()
def hints(model: Model = None, held_out: HeldOut = False) -> None:
    """F1 with a random half of a set's distinct names as the lexicon, and on a type that training left out."""
    ner = LATTICE_NER.load(model)
    sentences = modern(held_out)["real"]
    names = sorted((name, label) for name, label in corpora.names_of(sentences).items() if label in USUAL)
    halves = [dict(random.Random(seed).sample(names, len(names) // 2)) for seed in range(DRAWS)]
    uses = {
        "typed": [Lexicon(half) for half in halves],
        "untyped": [Lexicon(list(half)) for half in halves],
        "forced": [Lexicon(half, force=True) for half in halves],
    }
    print(f"real: {f1(ner, sentences):.2f}")
    for use, lexicons in uses.items():
        scores = [f1(ner, sentences, lexicon) for lexicon in lexicons]
        print(f"  half of its names, {use}: {fmean(scores):.2f} ({min(scores):.2f} to {max(scores):.2f})", flush=True)

    splits = {split: corpora.read(f"video_music_book/{split}.char.bio.gz") for split in ("train", "dev", "test")}
    titles = corpora.names_of(post for posts in splits.values() for post in posts)
    songs = {title: label for title, label in titles.items() if label == corpora.LEFT_OUT_TYPE}
    posts = corpora.titles().held_out[::4] if held_out else splits["dev"]
    for name, entries in {"all titles": titles, "the songs alone": songs}.items():
        hinted, forced = (
            f1(ner, posts, Lexicon(entries, force=force), [corpora.LEFT_OUT_TYPE]) for force in (False, True)
        )
        print(f"music, with {name}: {hinted:.2f} as hints, {forced:.2f} forced")


@app.command()
def redaction(model: Model = None, held_out: HeldOut = False) -> None:
    """The share of people's names, and of the characters of addresses, that `redact` masks at its defaults."""
    ner = LATTICE_NER.load(model)

    def masked(texts: list[str]) -> list[set[int]]:
        found = [result["entities"] for result in ner.redact(texts)]
        return [{place for entity in entities for place in range(entity["start"], entity["end"])} for entities in found]

    for name, sentences in modern(held_out).items():
        is_whole: Counter[bool] = Counter()
        for (_, entities), places in zip(sentences, masked([text for text, _ in sentences]), strict=True):
            is_whole.update(places.issuperset(range(start, end)) for start, end, label in entities if label == "PER")
        print(f"{name}: {is_whole[True] / is_whole.total():.1%} of {is_whole.total()} names are masked whole")

    addresses = [text for text, _ in corpora.read(f"address/{'dev' if held_out else 'test'}.char.bio.gz")]
    counts = [(len(places), len(text)) for text, places in zip(addresses, masked(addresses), strict=True)]
    characters = sum(hidden for hidden, _ in counts) / sum(length for _, length in counts)
    whole = fmean(hidden == length for hidden, length in counts)
    print(f"delivery addresses: {characters:.1%} of the characters; {whole:.1%} of {len(counts)} are masked whole")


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
