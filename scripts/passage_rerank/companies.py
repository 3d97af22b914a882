"""Top-1 on the company knowledge bases, by kind of query: the ablation of docs/passage-rerank.md."""

from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import bm25s
import typer

from latticework import KermPipeline, KnowledgeGraph
from latticework.metrics.ranking import paired_interval
from latticework.tokenization.paths.expansion import expanded_query
from latticework.tokenization.paths.meta_graph import Knowledge
from scripts.passage_rerank.judged import knowledge_of, read_bases
from scripts.passage_rerank.measure import Remembering

Base = dict[str, Any]


def hits(rerank: KermPipeline, bases: list[Base], **options: Any) -> list[float]:
    """Rank all of a base's passages for each of its queries. Return 100 where the first is relevant, and else 0."""
    found = []
    for base in bases:
        queries = [query["query"] for query in base["queries"]]
        rankings = rerank(queries, base["passages"], top_k=1, knowledge=knowledge_of(base), **options)
        for query, [best] in zip(base["queries"], rankings, strict=True):
            found.append(100.0 * (best["corpus_id"] in query["relevant"]))
    return found


def with_expansion(base: Base, built_in: KnowledgeGraph) -> Base:
    """The baseline: each query is followed by all that the glossary and the triples say of its names."""
    knowledge = Knowledge([knowledge_of(base)], built_in, max_hops=1)
    return base | {
        "queries": [query | {"query": expanded_query(query["query"], knowledge)} for query in base["queries"]]
    }


def first_stage(rerank: KermPipeline, bases: list[Base], depth: int = 3) -> None:
    found = defaultdict(list)
    for base in bases:
        index, graph = bm25s.BM25(k1=0.9, b=0.4), knowledge_of(base)
        index.index(bm25s.tokenize(base["passages"], show_progress=False), show_progress=False)
        for query in base["queries"]:
            for name, text in {"plain": query["query"], "expanded": rerank.expand_query(query["query"], graph)}.items():
                tokens = bm25s.tokenize([text], return_ids=False, show_progress=False)
                [places], _ = index.retrieve(tokens, k=depth, show_progress=False)
                found[name].append(100.0 * bool(set(places) & set(query["relevant"])))
    print(f"BM25's recall at {depth}:", {name: fmean(values) for name, values in found.items()}, flush=True)


def show(name: str, bases: list[Base], found: list[float], first: list[float]) -> None:
    by_kind = defaultdict(list)
    for query, hit in zip((query for base in bases for query in base["queries"]), found, strict=True):
        by_kind[query["kind"]].append(hit)
    low, high = paired_interval(found, first)
    kinds = ", ".join(f"{kind} {fmean(values):.0f}" for kind, values in by_kind.items())
    print(
        f"{name}: {fmean(found):.1f}, {fmean(found) - fmean(first):+.1f} [{low:+.1f}, {high:+.1f}]; {kinds}", flush=True
    )


def main(
    others: Annotated[list[Path] | None, typer.Argument(help="Checkpoints to compare with.")] = None,
    model: Annotated[Path | None, typer.Option(help="By default the shipped one.")] = None,
    split: str = "dev",
    baselines: Annotated[bool, typer.Option(help="Also the backbone, without and with query expansion.")] = True,
) -> None:
    """Print a row for the model and for each rival, with its difference from the model."""
    rerank, bases = Remembering(model), read_bases(split)
    first = hits(rerank, bases)
    show("the model", bases, first, first)
    first_stage(rerank, bases)
    for other in others or ():
        show(str(other), bases, hits(Remembering(other), bases), first)
    if baselines:
        show("backbone", bases, hits(rerank, bases, use_knowledge=False), first)
        expanded = [with_expansion(base, rerank.tokenizer.graph) for base in bases]
        show("expansion", bases, hits(rerank, expanded, use_knowledge=False), first)


if __name__ == "__main__":
    typer.run(main)
