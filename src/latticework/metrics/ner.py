"""Exact-span precision, recall and F1."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from latticework.text.tags import Entity


def span_f1(predictions: Iterable[Iterable[Entity]], references: Iterable[Iterable[Entity]]) -> dict[str, Any]:
    """Score each sentence's entities, in percent. An entity is right if its start, end and label all are.

    The figures are micro averages; `labels` holds the same for each label.
    """
    right: Counter[str] = Counter()
    predicted: Counter[str] = Counter()
    expected: Counter[str] = Counter()
    for prediction, reference in zip(map(set, predictions), map(set, references), strict=True):
        right.update(entity.label for entity in prediction & reference)
        predicted.update(entity.label for entity in prediction)
        expected.update(entity.label for entity in reference)
    labels = {label: _scores(right[label], predicted[label], expected[label]) for label in sorted(predicted | expected)}
    return _scores(right.total(), predicted.total(), expected.total()) | {"labels": labels}


def _scores(right: int, predicted: int, expected: int) -> dict[str, Any]:
    return {
        "precision": 100 * right / max(predicted, 1),
        "recall": 100 * right / max(expected, 1),
        "f1": 200 * right / max(predicted + expected, 1),
        "support": expected,
    }
