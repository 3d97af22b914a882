"""The recipe of the shipped `passage-rerank` checkpoint.

The frozen backbone is its own teacher. It scores a pair as written; the injector must get the same score once a name in
the pair has given way to an alias that only a graph explains.
"""

import random
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer
from datasets import Dataset
from transformers.utils import logging

from latticework import KermCollator, KermPipeline, KnowledgeGraph
from latticework.corpora.ranking import read_ranking
from latticework.corpora.records import read_records
from latticework.training.kerm import KermTask
from latticework.training.kerm_models import BACKBONE, new_kerm
from latticework.training.run import run_training
from latticework.training.task import TrainingData
from scripts.common.aliases import content_words, invent, substitute
from scripts.common.corpus_folder import corpus_folder
from scripts.common.shipping import ship
from scripts.passage_rerank.wordnet_graph import FOLDER, build_graph, read_synsets

WORDS = 36  # of a passage: short ones teach as much, and faster
SAME = """synonym_of synonym_of synonym_of synonym_of alias_of stands_for abbreviation_of same_as also_known_as means
    short_for acronym_for code_for refers_to brand_name_of nickname_of is_a IsA type_of instance_of has_name denotes
    product_code internal_name former_name trade_name_for translation_of symbol_for model_of version_of label"""
DIFFERENT = """antonym_of opposite_of not_the_same_as different_from unrelated_to competitor_of distinct_from is_not
    Antonym not_to_be_confused_with excludes contrasts_with"""
KINDS = {
    "query": 30,
    "passage": 14,
    "two hops": 8,
    "real alias": 8,
    "different": 7,
    "both": 4,
    "wordnet": 5,
    "plain": 24,
}


@dataclass
class DistillationTask(KermTask):
    """Examples are `{"query", "passage", "knowledge", "score"}`. The metric is minus the mean error of the scores."""

    metric = "closeness"

    def prepare(self, pipeline: KermPipeline, train: Dataset) -> TrainingData:
        collator = KermCollator(pipeline.tokenizer)
        lengths = [
            len(pipeline.tokenizer.pieces(f"{example['query']} {example['passage']}")) for example in train.to_list()
        ]
        return TrainingData(train, lengths, lambda examples: collator(_with_scores(pipeline, examples)))

    def score(self, pipeline: KermPipeline, data: Dataset) -> dict[str, Any]:
        examples = _with_scores(pipeline, data.to_list())
        requests = [
            {"query": example["query"], "passages": [example["passage"]], "knowledge": example["knowledge"]}
            for example in examples
        ]
        errors = [
            abs(r["score"] - example["score"])
            for [r], example in zip(pipeline(requests, expand=False), examples, strict=True)
        ]
        return {"closeness": -sum(errors) / len(errors)}

    def arguments(self, pipeline: KermPipeline) -> dict[str, Any]:
        return {"num_train_epochs": 1, "per_device_train_batch_size": 12, "learning_rate": 2e-3, "weight_decay": 0.05}


def _with_scores(pipeline: KermPipeline, examples: list[dict[str, Any]]) -> list[dict[str, Any]]:
    scores = pipeline.predict([example["teacher"] for example in examples], use_knowledge=False)
    return [example | {"score": score} for example, score in zip(examples, scores, strict=True)]


def open_pairs(wordnet: Path, draw: random.Random) -> list[tuple[str, str, list[str]]]:
    """Return queries, each with a passage and any real aliases: from MedQuAD, SciFact and WordNet's glosses."""
    folder = corpus_folder("rerank")
    foci = {
        record["_id"]: record["metadata"]["focus"] for _, record in read_records(folder / "medquad/queries.jsonl.gz")
    }
    synonyms: dict[str, list[str]] = {}
    for alias, _, focus in KnowledgeGraph(folder / "graphs/medquad-synonyms.tsv.gz"):
        synonyms.setdefault(focus, []).append(alias)
    pairs = []
    for example in read_ranking(folder / "medquad", "train", depth=3).to_list():
        focus = foci[example["id"]]
        aliases = [focus, *synonyms[focus]] if focus in synonyms else []
        pairs.append(
            (
                example["query"],
                _excerpt(draw.choice(example["positives"] + example["passages"][1:2]), focus, draw),
                aliases,
            )
        )
    for example in read_ranking(folder / "scifact", "train", depth=8).to_list():
        words = content_words(example["query"])
        pairs += [
            (example["query"], _excerpt(text, draw.choice(words), draw), [])
            for text in example["passages"] + example["positives"]
        ]
    nouns = [synset for (part, _), synset in read_synsets(wordnet).items() if part == "noun"]
    for synset in draw.sample(nouns, 8000):
        name, hints = synset.words[0], content_words(synset.gloss)
        hint = " ".join(draw.sample(hints, min(len(hints), 2)))
        query = draw.choice([f"what is {name}", f"define {name}", f"{name} {hint}", f"how much does {name} cost", hint])
        pairs.append((query, f"{name.capitalize()} is {synset.gloss}. {draw.choice(nouns).gloss.capitalize()}.", []))
    return pairs


def _excerpt(text: str, near: str, draw: random.Random) -> str:
    starts = [0, *(match.end() for match in re.finditer(r"\. ", text))]
    excerpts = [" ".join(text[start:].split()[:WORDS]) for start in starts]
    return draw.choice([excerpt for excerpt in excerpts if near.lower() in excerpt.lower()][:2] or excerpts)


def make_example(
    query: str, passage: str, real: list[str], graph: KnowledgeGraph, draw: random.Random
) -> dict[str, Any]:
    [kind] = draw.choices(list(KINDS), list(KINDS.values()))
    example: dict[str, Any] = {"query": query, "passage": passage, "knowledge": [], "teacher": [query, passage]}
    shared = [word for word in content_words(query) if word in content_words(passage)]
    if kind == "plain" or not shared:
        return example
    name, alias, relation = (
        draw.choices(shared, [len(word) ** 2 for word in shared])[0],
        invent(draw),
        draw.choice(SAME.split()),
    )
    if real and real[0].lower() in passage.lower() and draw.random() < 0.7:
        name, alias = real[0], draw.choice(real[1:]) if kind == "real alias" or draw.random() < 0.4 else alias
    elif (phrase := re.search(rf"\b{name} [a-z]{{3,}}", query.lower())) and phrase[0] in passage.lower():
        name = phrase[0]
    if kind == "wordnet":
        facts = [graph.triple(edge // 2) for edge in graph.neighbours(name).values()]
        others = [word for head, how, tail in facts if how == "synonym_of" for word in (head, tail) if word != name]
        return example | {"query": substitute(query, name, draw.choice(others or [name]))}

    side = "passage" if kind == "passage" or (kind in ("two hops", "different") and draw.random() < 0.3) else "query"
    example[side] = substitute(query if side == "query" else passage, name, alias)
    facts = [(alias, draw.choice(DIFFERENT.split()) if kind == "different" else relation, name)]
    if kind == "two hops":
        facts = [(alias, relation, middle := invent(draw)), (middle, draw.choice(SAME.split()), name)]
    if kind == "both":
        example["passage"] = f"{passage} ({alias})"
        example["teacher"] = [query, example["passage"]]
    if kind == "different":
        example["teacher"] = [example["query"], example["passage"]]
    return example | {"knowledge": [list(fact[::-1] if draw.random() < 0.2 else fact) for fact in facts]}


def main(
    output: Annotated[Path, typer.Option(help="The run's folder. A run found there is resumed.")] = Path("runs/rerank"),
    max_minutes: Annotated[float, typer.Option(help="Training time.")] = 8,
    wordnet: Annotated[Path, typer.Option(help="WordNet's database files.")] = FOLDER,
    install: Annotated[bool, typer.Option(help="Replace the package's checkpoint by the result.")] = False,
) -> None:
    """Train the shipped passage-rerank checkpoint."""
    logging.disable_progress_bar()
    draw, graph, task = random.Random(0), build_graph(wordnet), DistillationTask()
    examples = [make_example(*pair, graph, draw) for pair in open_pairs(wordnet, draw)]
    draw.shuffle(examples)
    train, dev = Dataset.from_list(examples[80:]), Dataset.from_list(examples[:80])
    run_training(task, lambda: new_kerm(graph, freeze_backbone=True), train, dev, output, max_minutes, resume=True)
    tokenizer = task.member.tokenizer.from_pretrained(output)
    tokenizer.inject_built_in = False  # on ordinary queries, WordNet's own paths cost a little and gain nothing
    tokenizer.save_pretrained(output)
    if install:
        ship(task.member, output, backbone=BACKBONE)


if __name__ == "__main__":
    typer.run(main)
