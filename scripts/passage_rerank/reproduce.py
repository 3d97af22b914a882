"""KERM's experiment at a small size: pre-train, then fine-tune on NFCorpus, with MeSH and without a graph."""

from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer
from datasets import Dataset
from transformers.utils import logging

from latticework import KermPipeline, KnowledgeGraph
from latticework.metrics.ranking import scores_by_query
from latticework.training.kerm import KermTask, qrels_of, rank
from latticework.training.kerm_models import new_kerm
from latticework.training.kerm_pretraining import KermPretrainingTask
from latticework.training.run import hold_out, run_training
from latticework.training.transe import GraphVectors, prune, train_transe
from scripts.common.corpus_folder import corpus_folder
from scripts.passage_rerank.measure import cut, read, report


def split(name: str, depth: int, words: int) -> Dataset:
    examples = read("nfcorpus", name, depth, words)
    return Dataset.from_list(
        [example | {"positives": [cut(text, words) for text in example["positives"]]} for example in examples]
    )


def with_mesh() -> KermPipeline:
    """The paper's form: a pruned graph, with its TransE vectors."""
    whole = KnowledgeGraph(corpus_folder("rerank") / "graphs/mesh.tsv.gz")
    vectors = train_transe(whole)
    graph = prune(whole, vectors, keep=20)
    rows, kinds = ({name: row for row, name in enumerate(names)} for names in (whole.names, whole.relations))
    kept = (
        vectors.entities[[rows[name] for name in graph.names]],
        vectors.relations[[kinds[r] for r in graph.relations]],
    )
    return new_kerm(graph, vectors=GraphVectors(*kept))


def train(start: KermPipeline, output: Path, steps: int, words: int) -> KermPipeline:
    first, second = KermPretrainingTask(), KermTask()
    text, sample = hold_out(first.read(corpus_folder("rerank") / "nfcorpus/corpus.jsonl.gz"), limit=10)
    settings = {"max_steps": steps, "load_best_model_at_end": False}
    run_training(first, lambda: first.adapt(start, text), text, sample, output / "pre", resume=True, **settings)
    judged, dev = split("train", 20, words), split("dev", 5, words).select(range(2))
    pretrained = first.member.load(output / "pre")
    run_training(
        second, lambda: second.adapt(pretrained, judged), judged, dev, output / "fine", resume=True, **settings
    )
    return second.member.load(output / "fine")


def main(
    output: Annotated[Path, typer.Option(help="The runs' folder.")] = Path("runs/kerm"),
    steps: Annotated[int, typer.Option(help="Of each stage: 16 pairs each.")] = 25,
    depth: Annotated[int, typer.Option(help="Test candidates per query.")] = 10,
    words: Annotated[int, typer.Option(help="Of each abstract.")] = 30,
) -> None:
    """Print test nDCG@10 for KERM and for the same backbone, tuned equally without a graph."""
    logging.disable_progress_bar()
    test = split("test", depth, words)
    starts = {"no graph": lambda: new_kerm(KnowledgeGraph()), "MeSH": with_mesh}
    scores = {
        name: scores_by_query(rank(train(start(), output / name, steps, words), test), qrels_of(test))["ndcg@10"]
        for name, start in starts.items()
    }
    report(
        "KERM with MeSH",
        scores["MeSH"],
        scores["no graph"],
        f"the same without a graph, {fmean(scores['no graph']):.2f}",
    )


if __name__ == "__main__":
    typer.run(main)
