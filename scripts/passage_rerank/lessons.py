"""Encodes the examples once, with all that the frozen backbone can say of them beforehand."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby, islice
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from latticework import KermPipeline, KermTokenizer, KnowledgeGraph
from latticework.pipelines.base import batched
from latticework.pipelines.kerm import Row, length_of
from latticework.structures.graph.entities import entity_key
from latticework.text.words import split_name
from scripts.passage_rerank.judged import Judged, Usage

HARD, RANDOM = 1, 2  # negatives of a query, in a step
LINKED_ODDS = 4  # of a negative that a path leads to, beside another
ROWS = 8  # of like length are run together
SENSE_INPUTS = ("input_ids", "site_ids", "sense_ids", "sense_features", "meaning_ids")
UNLABELLED = -1.0


@dataclass
class Candidates:
    """A query's pairs, the relevant one first, with their latest scores."""

    kind: str
    rows: list[Row]
    scores: list[float]
    backbone_scores: list[float]

    @property
    def touched(self) -> list[int]:
        """The other pairs keep the backbone's score for good, and are never run again."""
        return [place for place, row in enumerate(self.rows) if row["entity_ids"]]

    def sample(self, draw: random.Random) -> list[int]:
        """Return the pairs to train on: the relevant one, the closest to it, and some by chance.

        Scores go stale. Without the last kind, nothing would check a passage that training has begun to lift.
        """
        wrong = sorted(filter(None, self.touched), key=lambda place: -self.scores[place] - draw.gauss(0, 2))
        odds = {place: LINKED_ODDS if self.rows[place]["bridge_ids"] else 1 for place in wrong[HARD:]}
        by_chance = sorted(odds, key=lambda place: draw.expovariate(odds[place]))
        return [0] * (0 in self.touched) + wrong[:HARD] + by_chance[:RANDOM]


class Labels(NamedTuple):
    """What the readers learn from. It needs no more of the backbone than its word embeddings."""

    usages: list[tuple[Row, list[float]]]  # with whether each sense is meant
    relation_ids: Tensor  # (relations, pieces)
    carries: Tensor


class Lessons(NamedTuple):
    labels: Labels
    queries: list[Candidates]
    held_out: list[Candidates]
    distilled: list[tuple[Row, float]]  # with the teacher's score


def score(pipeline: KermPipeline, rows: Sequence[Row]) -> Tensor:
    order = sorted(range(len(rows)), key=lambda place: length_of(rows[place]))
    batches = (pipeline.tokenizer.pad_pairs([rows[place] for place in part]) for part in batched(order, ROWS))
    scores = torch.cat([pipeline.model(**batch).logits[:, 0] for batch in batches])
    return scores[torch.tensor(order).argsort()]


def rescore(pipeline: KermPipeline, queries: Sequence[Candidates]) -> None:
    pairs = [(query, place) for query in queries for place in query.touched]
    with pipeline.inference():
        scores = pipeline._score_rows(pipeline.network(), [query.rows[place] for query, place in pairs], batch_size=32)
    for (query, place), (logit, _) in zip(pairs, scores, strict=True):
        query.scores[place] = logit


def candidates(pipeline: KermPipeline, judged: Sequence[Judged]) -> list[Candidates]:
    pairs = [(query, passage) for query, passages, _, _ in judged for passage in passages]
    all_scores, queries = iter(pipeline.predict(pairs, use_knowledge=False)), []
    for graph, group in groupby(judged, key=lambda example: example.knowledge):
        knowledge: Any = pipeline.tokenizer.knowledge(graph)
        knowledge.recognize = cache(knowledge.recognize)  # a base's queries share their passages
        for query, passages, _, kind in group:
            rows = [pipeline.tokenizer.encode_first(query, passage, knowledge) for passage in passages]
            scores = list(islice(all_scores, len(rows)))
            queries.append(Candidates(kind, rows, scores, backbone_scores=list(scores)))
    return queries


def distilled(pipeline: KermPipeline, examples: Sequence[dict[str, Any]]) -> list[tuple[Row, float]]:
    tokenizer = pipeline.tokenizer
    rows = [
        tokenizer.encode_first(
            example["query"], example["passage"], tokenizer.knowledge(KnowledgeGraph(example["knowledge"]))
        )
        for example in examples
    ]
    targets = pipeline.predict([example["teacher"] for example in examples], use_knowledge=False)
    return [(row, target) for row, target in zip(rows, targets, strict=True) if row["entity_ids"]]


def labels(tokenizer: KermTokenizer, usages: Sequence[Usage], relations: dict[str, bool]) -> Labels:
    names = [torch.tensor(tokenizer.pieces(" ".join(split_name(name)))) for name in relations]
    return Labels(
        usages=[_labelled(tokenizer, usage) for usage in usages],
        relation_ids=nn.utils.rnn.pad_sequence(names, batch_first=True, padding_value=-1),
        carries=torch.tensor(list(relations.values())).float(),
    )


def _labelled(tokenizer: KermTokenizer, usage: Usage) -> tuple[Row, list[float]]:
    graph = tokenizer.meta_graph(usage.text, "", tokenizer.knowledge(usage.knowledge))
    are_meant = [
        float(bool(usage.meaning) and usage.meaning in (*offer.sense.expansions, offer.sense.definition))
        if offer.key == entity_key(usage.term)
        else UNLABELLED
        for offer in graph.offers
    ]
    row = tokenizer.encode_pair(usage.text, "", graph)
    return {name: row[name] for name in SENSE_INPUTS}, are_meant
