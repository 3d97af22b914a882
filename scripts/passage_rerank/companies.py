"""Top-1 on the company knowledge bases, by kind of query: the ablation of docs/passage-rerank.md."""

from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import bm25s
import typer
from transformers.utils import logging

from latticework import KermPipeline
from latticework.registry import PASSAGE_RERANK
from latticework.tokenization.paths.expansion import expanded_query
from scripts.passage_rerank.half import quick
from scripts.passage_rerank.judged import knowledge_of, read_bases

SHORTLIST = 3
RECALL_DEPTH = 3

app = typer.Typer(help=__doc__)
Base = dict[str, Any]


def hits(rerank: KermPipeline, bases: list[Base], screen: KermPipeline | None = None, **options: Any) -> list[bool]:
    """Rank all of a base's passages by the `screen`, or else in bfloat16. `rerank` then orders the best few."""
    screen, found = screen or quick(rerank), []
    for base in bases:
        options["knowledge"] = knowledge_of(base)
        queries = [query["query"] for query in base["queries"]]
        passages = [{"text": text, "place": place} for place, text in enumerate(base["passages"])]
        requests = [
            {"query": query, "passages": [result["passage"] for result in ranking]}
            for query, ranking in zip(queries, screen(queries, passages, top_k=SHORTLIST, **options), strict=True)
        ]
        for query, [best, *_] in zip(base["queries"], rerank(requests, **options), strict=True):
            found.append(best["passage"]["place"] in query["relevant"])
    return found


def with_expansion(rerank: KermPipeline, base: Base) -> Base:
    """The baseline: each query is followed by all that the glossary and the triples say of its names."""
    knowledge = rerank.tokenizer.knowledge(knowledge_of(base))
    queries = [query | {"query": expanded_query(query["query"], knowledge)} for query in base["queries"]]
    return base | {"queries": queries}


def show(name: str, bases: list[Base], found: list[bool]) -> None:
    by_kind = defaultdict(list)
    for query, hit in zip((query for base in bases for query in base["queries"]), found, strict=True):
        by_kind[query["kind"]].append(hit)
    kinds = ", ".join(f"{kind} {100 * fmean(values):.0f}" for kind, values in by_kind.items())
    print(f"{name}: all {100 * fmean(found):.1f}, {kinds}", flush=True)


@app.callback()
def quietly() -> None:
    logging.disable_progress_bar()


@app.command()
def model(
    checkpoint: Annotated[Path | None, typer.Argument(help="A folder, or a shipped checkpoint's name.")] = None,
    split: str = "dev",
    backend: str = "torch",
    fast: bool = False,
) -> None:
    """A checkpoint, with each base's glossary and triples."""
    rerank, bases = PASSAGE_RERANK.load(checkpoint, backend=backend, fast=fast), read_bases(split)
    show(str(checkpoint or "default"), bases, hits(rerank, bases, screen=rerank if fast else None))


@app.command()
def baselines(checkpoint: Annotated[Path | None, typer.Argument()] = None, split: str = "dev") -> None:
    """A checkpoint's backbone, without and with query expansion."""
    rerank, bases = PASSAGE_RERANK.load(checkpoint), read_bases(split)
    show("backbone", bases, hits(rerank, bases, use_knowledge=False))
    show("expansion", bases, hits(rerank, [with_expansion(rerank, base) for base in bases], use_knowledge=False))


@app.command()
def first_stage(checkpoint: Annotated[Path | None, typer.Argument()] = None, split: str = "dev") -> None:
    """How often BM25's first three passages hold an answer, without and with `expand_query`."""
    rerank, bases, found = PASSAGE_RERANK.load(checkpoint), read_bases(split), defaultdict(list)
    for base in bases:
        index, graph = bm25s.BM25(k1=0.9, b=0.4), knowledge_of(base)
        index.index(bm25s.tokenize(base["passages"], show_progress=False), show_progress=False)
        for query in base["queries"]:
            for name, text in {"plain": query["query"], "expanded": rerank.expand_query(query["query"], graph)}.items():
                tokens = bm25s.tokenize([text], return_ids=False, show_progress=False)
                [places], _ = index.retrieve(tokens, k=RECALL_DEPTH, show_progress=False)
                found[name].append(not set(places).isdisjoint(query["relevant"]))
    for name, values in found.items():
        show(name, bases, values)


if __name__ == "__main__":
    app()
