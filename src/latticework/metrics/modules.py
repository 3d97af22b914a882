"""The metrics as `evaluate` modules. Instantiate them directly: `evaluate.load` would ask the Hub."""

from collections.abc import Iterable
from typing import Any, ClassVar

import evaluate
from datasets import Features, List, Value

from latticework.corpora.ner import ENTITY
from latticework.metrics.generation import bleu, tokenize
from latticework.metrics.ner import span_f1
from latticework.metrics.ranking import ranking_quality
from latticework.metrics.sql import sql_accuracy
from latticework.text.tags import Entity


class _Metric(evaluate.Metric):  # type: ignore[misc]
    columns: ClassVar[dict[str, Any]]

    def __init__(self, keep_in_memory: bool = True, **kwargs: Any) -> None:
        super().__init__(keep_in_memory=keep_in_memory, **kwargs)

    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(description=self.__doc__, citation="", features=Features(self.columns))


class SpanF1(_Metric):
    """Exact-span precision, recall and F1, in percent. Each text has a list of {"start", "end", "label"}."""

    columns: ClassVar = {"predictions": List(ENTITY), "references": List(ENTITY)}

    def _compute(self, predictions: list[Any], references: list[Any]) -> dict[str, Any]:
        return span_f1(
            ([Entity(**entity) for entity in entities] for entities in predictions),
            ([Entity(**entity) for entity in entities] for entities in references),
        )


class SqlAccuracy(_Metric):
    """Spider's exact set match and execution accuracy, in percent. `databases` are paths or URLs."""

    columns: ClassVar = dict.fromkeys(["predictions", "references", "databases"], Value("string"))

    def _compute(self, predictions: list[str], references: list[str], databases: list[str]) -> dict[str, Any]:
        return sql_accuracy(predictions, references, databases)


class RankingQuality(_Metric):
    """nDCG@10 and MRR@10, in percent. Each query has a list of {"id", "score"}, and one of {"id", "grade"}."""

    columns: ClassVar = {
        "predictions": List({"id": Value("string"), "score": Value("float64")}),
        "references": List({"id": Value("string"), "grade": Value("int64")}),
    }

    def _compute(self, predictions: list[Any], references: list[Any], min_grade: int = 1) -> dict[str, Any]:
        run, qrels = (
            {str(query): {row["id"]: row[key] for row in rows} for query, rows in enumerate(queries)}
            for queries, key in ((predictions, "score"), (references, "grade"))
        )
        return ranking_quality(run, qrels, min_grade)


class Bleu(_Metric):
    """BLEU-5 of sentences against one `corpus` of references for all, and their self-BLEU-5, in percent."""

    columns: ClassVar = {"predictions": Value("string")}

    def _compute(self, predictions: list[str], corpus: Iterable[str]) -> dict[str, Any]:
        samples = tokenize(predictions)
        return {"bleu": bleu(samples, tokenize(corpus)), "self_bleu": bleu(samples)}
