"""The metrics as `evaluate` modules. Instantiate them directly: `evaluate.load` would ask the Hub."""

from typing import Any

import evaluate
from datasets import Features, List

from latticework.configuration.tags import Entity
from latticework.corpora.ner import ENTITY
from latticework.metrics.ner import span_f1


class SpanF1(evaluate.Metric):  # type: ignore[misc]
    """Exact-span precision, recall and F1, in percent."""

    def __init__(self, keep_in_memory: bool = True, **kwargs: Any) -> None:
        super().__init__(keep_in_memory=keep_in_memory, **kwargs)

    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description=self.__doc__,
            citation="",
            inputs_description='Predictions and references: for each text, a list of {"start", "end", "label"}.',
            features=Features({"predictions": List(ENTITY), "references": List(ENTITY)}),
        )

    def _compute(self, predictions: list[Any], references: list[Any]) -> dict[str, Any]:
        return span_f1(
            ([Entity(**entity) for entity in entities] for entities in predictions),
            ([Entity(**entity) for entity in entities] for entities in references),
        )
