"""Measures a `passage-rerank` checkpoint: the figures of docs/passage-rerank.md."""

import random
import resource
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer
from datasets import Dataset
from transformers.utils import logging

from latticework import KermPipeline, KnowledgeGraph
from latticework.corpora.ranking import read_ranking
from latticework.corpora.records import read_records
from latticework.metrics.ranking import paired_interval, scores_by_query
from latticework.modeling.parts import Network
from latticework.pipelines.kerm import Row, Score
from latticework.registry import PASSAGE_RERANK
from latticework.training.kerm import qrels_of, rank
from scripts.common.aliases import content_words, invent, substitute
from scripts.common.corpus_folder import corpus_folder
from scripts.passage_rerank.half import in_half_precision

app = typer.Typer(help=__doc__)
Example = dict[str, Any]


class Remembering(KermPipeline):
    """Runs the network once for each distinct input: conditions share many pairs."""

    def __init__(self, checkpoint: Path | None, bfloat16: bool = False, **runtime: Any) -> None:
        logging.disable_progress_bar()
        loaded = PASSAGE_RERANK.load(checkpoint)
        model = in_half_precision(loaded.model) if bfloat16 else loaded.model
        super().__init__(model, loaded.tokenizer, device=loaded.device, **runtime)
        self.known: dict[int, Score] = {}

    def _score_rows(self, network: Network, rows: Sequence[Row], batch_size: int) -> list[Score]:
        keys = [hash(repr(row)) for row in rows]
        new = {key: row for key, row in zip(keys, rows, strict=True) if key not in self.known}
        self.known |= zip(new, super()._score_rows(network, list(new.values()), batch_size), strict=True)
        return [self.known[key] for key in keys]

    def measure(self, examples: list[Example], name: str = "ndcg@10", **options: Any) -> list[float]:
        data = Dataset.from_list(examples)
        return scores_by_query(rank(self, data, **options), qrels_of(data))[name]


def report(name: str, scores: list[float], baseline: list[float], against: str) -> None:
    low, high = paired_interval(scores, baseline)
    gain = fmean(scores) - fmean(baseline)
    print(f"{name:44} {fmean(scores):6.2f}  {gain:+6.2f} [{low:+.2f}, {high:+.2f}] on {against}", flush=True)


def read(name: str, split: str, depth: int, words: int | None = None) -> list[Example]:
    examples = read_ranking(corpus_folder("rerank") / name, split, depth=depth).to_list()
    return [example | {"passages": [cut(text, words) for text in example["passages"]]} for example in examples]


def cut(text: str, words: int | None) -> str:
    return " ".join(text.split()[:words]) if words else text


def expanded(examples: list[Example], glossary: list[tuple[str, str]]) -> list[Example]:
    """The baseline: after a query's term, all that the glossary links it to, either way and at any depth."""

    def expand(query: str, own: str) -> str:
        linked = [own]
        for term in linked:
            linked += [b for pair in glossary for a, b in (pair, pair[::-1]) if a == term and b not in linked]
        return substitute(query, own, f"{own} ({', '.join(linked[1:])})")

    return [example | {"query": expand(example["query"], example["term"])} for example in examples]


def rarity(rerank: KermPipeline, word: str) -> tuple[int, int]:
    """Go by the backbone's vocabulary, which is in order of frequency. A corpus made of search results is no guide."""
    pieces = rerank.tokenizer.pieces(word)
    return len(pieces), max(pieces)


@app.command()
def natural(
    collection: str,
    depth: int = 100,
    words: int | None = None,
    inject_built_in: bool = False,
    backend: str = "torch",
    fast: bool = False,
    model: Path | None = None,
) -> None:
    """Ordinary test queries: the built-in graph against the backbone alone."""
    rerank, examples = Remembering(model, backend=backend, fast=fast), read(collection, "test", depth, words)
    rerank.tokenizer.inject_built_in |= inject_built_in
    backbone = rerank.measure(examples, use_knowledge=False)
    report(
        f"{collection}, {len(examples)} queries",
        rerank.measure(examples),
        backbone,
        f"the backbone's {fmean(backbone):.2f}",
    )


@app.command()
def aliased(
    collection: str = "trec-dl-2019",
    split: str = "test",
    depth: int = 30,
    only: Annotated[str | None, typer.Option(help='One probe, such as "in the query".')] = None,
    bfloat16: bool = False,
    model: Path | None = None,
) -> None:
    """Each query's rarest word gives way to an invented alias, which a glossary explains at call time."""
    rerank, examples = Remembering(model, bfloat16), read(collection, split, depth)
    draw = random.Random("unseen in training")
    corpus = read_records(corpus_folder("rerank") / collection / "corpus.jsonl.gz")
    counts = Counter(word for _, passage in corpus for word in content_words(passage["text"]))
    names = [max(content_words(example["query"]), key=lambda word: rarity(rerank, word)) for example in examples]
    aliases, middles = [invent(draw) for _ in names], [invent(draw) for _ in names]
    rows = list(zip(examples, names, aliases, strict=True))
    in_query = [
        example | {"query": substitute(example["query"], name, alias), "term": alias} for example, name, alias in rows
    ]
    in_passages = [
        example | {"passages": [substitute(text, name, alias) for text in example["passages"]], "term": name}
        for example, name, alias in rows
    ]
    plain = list(zip(aliases, names, strict=True))
    rivals = [
        (alias, word)  # two wrong meanings, which occur in the query's own candidates
        for example, _, alias in rows
        for word in draw.sample(
            [w for w in content_words(" ".join(example["passages"])) if counts[w] < 20 and w not in example["query"]], 2
        )
    ]
    probes = {
        "in the query": (in_query, plain),
        "ambiguous": (in_query, draw.sample(plain + rivals, len(plain + rivals))),
        "in the passages": (in_passages, plain),
        "two hops": (in_query, [*zip(aliases, middles, strict=True), *zip(middles, names, strict=True)]),
    }
    ceiling = fmean(rerank.measure(examples, use_knowledge=False))
    print(f"the backbone without aliases: {ceiling:.2f}")
    for probe, (changed, glossary) in ({only: probes[only]} if only else probes).items():
        lost = fmean(rerank.measure(changed, use_knowledge=False))
        baseline = rerank.measure(expanded(changed, glossary), use_knowledge=False)
        print(f"{probe}: the backbone {lost:.2f}, with query expansion {fmean(baseline):.2f}")
        conditions: dict[str, dict[str, Any]] = {"glossary": {"knowledge": glossary}}
        if probe == "in the query":
            conditions |= {
                "empty": {"knowledge": []},
                "shuffled": {"knowledge": zip(aliases, names[1:] + names[:1], strict=True)},
            }
        for condition, options in conditions.items():
            scores = rerank.measure(changed, **options)
            report(
                f"  {condition}: wins back {(fmean(scores) - lost) / (ceiling - lost):.0%}",
                scores,
                baseline,
                "expansion",
            )


@app.command()
def medquad(words: int | None = None, model: Path | None = None) -> None:
    """MRR on the alias probe, with all of MedQuAD's 22,491 synonyms as the glossary."""
    folder, rerank = corpus_folder("rerank"), Remembering(model)
    corpus = {
        record["_id"]: f"{record['title']} {record['text']}".strip()
        for _, record in read_records(folder / "medquad/corpus.jsonl.gz")
    }
    examples = [
        {
            "id": record["qid"],
            "query": record["alias_query"],
            "passage_ids": record["candidates"],
            "judged_ids": [record["positive"]],
        }
        | {"passages": [cut(corpus[passage], words) for passage in record["candidates"]], "grades": [1]}
        for _, record in read_records(folder / "medquad/alias-probe.test.jsonl.gz")
    ]
    graph = KnowledgeGraph(folder / "graphs/medquad-synonyms.tsv.gz")
    backbone = rerank.measure(examples, "mrr@10", use_knowledge=False)
    scores = rerank.measure(examples, "mrr@10", knowledge=graph)
    report("with the glossary", scores, backbone, f"the backbone's {fmean(backbone):.2f}")


@app.command()
def scale(triples: int = 3_000_000, model: Path | None = None) -> None:
    """Time and peak memory to load a large graph from a file, and the cost of a hub with 100,000 edges."""
    rerank, draw = PASSAGE_RERANK.load(model), random.Random(0)
    with TemporaryDirectory() as folder:
        with (path := Path(folder, "graph.tsv")).open("w", encoding="utf-8") as file:
            for row in range(triples):
                head = "hub" if row < 100_000 else f"item {draw.randrange(triples // 2)}"
                file.write(f"{head}\trelation {row % 40}\titem {draw.randrange(triples // 2)}\n")
        started = time.process_time()
        graph = KnowledgeGraph(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{graph}: {time.process_time() - started:.0f} s, and a peak of {peak:.2f} GiB with the model")
    passages = [
        f"The hub holds item {draw.randrange(triples // 2)}. " + "It is kept in a store. " * 8 for _ in range(50)
    ]
    for query in ("where is item 7 kept", "where is item 8 kept", "where is the hub kept"):
        started = time.process_time()
        rerank(query, passages, knowledge=graph)
        print(f"{query}: {time.process_time() - started:.2f} s for {len(passages)} passages")


if __name__ == "__main__":
    app()
