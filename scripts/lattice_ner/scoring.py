"""Exact-span F1 of a pipeline at its defaults."""

from collections.abc import Collection, Sequence
from typing import Any

from latticework import FlatPipeline, Lexicon
from latticework.corpora.ner import Sentence
from latticework.metrics.ner import span_f1
from latticework.text.tags import Entity
from latticework.training.flat import MSRA_LABELS

USUAL = ("LOC", "ORG", "PER")


def f1(
    ner: FlatPipeline,
    sentences: Sequence[Sentence],
    lexicon: Lexicon | None = None,
    labels: Collection[str] = USUAL,
    **keywords: Any,
) -> float:
    predictions, references = [], []
    for (_, entities), found in zip(
        sentences, ner([text for text, _ in sentences], lexicon=lexicon, **keywords), strict=True
    ):
        predicted = [Entity(entity["start"], entity["end"], entity["entity_group"]) for entity in found]
        expected = [Entity(start, end, MSRA_LABELS.get(label, label)) for start, end, label in entities]
        predictions.append([entity for entity in predicted if entity.label in labels])
        references.append([entity for entity in expected if entity.label in labels])
    return float(span_f1(predictions, references)["f1"])
