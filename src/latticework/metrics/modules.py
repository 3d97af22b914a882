"""The metrics as `evaluate` modules. Instantiate them directly: `evaluate.load` would ask the Hub."""

from collections.abc import Iterable, Mapping
from os import fspath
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

    def add_batch(self, **columns: Any) -> None:
        """Add a list for each column. `evaluate` appends to this docstring, and to that of `add`."""
        super().add_batch(**{name: [self._cell(name, cell) for cell in cells] for name, cells in columns.items()})

    def add(self, *, prediction: Any = None, reference: Any = None, **others: Any) -> None:
        """Add one example."""
        cells = {"predictions": prediction, "references": reference} | others
        self.add_batch(**{name: [cells[name]] for name in self.columns})

    def _cell(self, column: str, given: Any) -> Any:
        """Bring a pipeline's own result into the form of its column."""
        raise NotImplementedError


class SpanF1(_Metric):
    """Exact-span precision, recall and F1, in percent. Each text has a list of {"start", "end", "label"}.

    A pipeline's entities serve as they are.
    """

    columns: ClassVar = {"predictions": List(ENTITY), "references": List(ENTITY)}

    def _cell(self, column: str, given: Any) -> Any:
        return [{"start": e["start"], "end": e["end"], "label": e.get("entity_group") or e["label"]} for e in given]

    def _compute(self, predictions: list[Any], references: list[Any]) -> dict[str, Any]:
        return span_f1(
            ([Entity(**entity) for entity in entities] for entities in predictions),
            ([Entity(**entity) for entity in entities] for entities in references),
        )


class SqlAccuracy(_Metric):
    """Spider's exact set match and execution accuracy, in percent. `databases` are paths or URLs.

    A prediction is a query, or a pipeline's result.
    """

    columns: ClassVar = dict.fromkeys(["predictions", "references", "databases"], Value("string"))

    def _cell(self, column: str, given: Any) -> Any:
        return fspath((given["sql"] if isinstance(given, Mapping) else given) or "")

    def _compute(self, predictions: list[str], references: list[str], databases: list[str]) -> dict[str, Any]:
        return sql_accuracy(predictions, references, databases)


class RankingQuality(_Metric):
    """nDCG@10 and MRR@10, in percent. Each query has a list of {"id", "score"}, and one of {"id", "grade"}.

    A pipeline's ranking serves too, where an id is a passage's place; and so does a plain list of the passages' grades.
    """

    columns: ClassVar = {
        "predictions": List({"id": Value("string"), "score": Value("float64")}),
        "references": List({"id": Value("string"), "grade": Value("int64")}),
    }

    def _cell(self, column: str, given: Any) -> Any:
        key = "score" if column == "predictions" else "grade"
        rows = [row if isinstance(row, Mapping) else {"id": place, key: row} for place, row in enumerate(given)]
        return [{"id": str(row["id"] if "id" in row else row["corpus_id"]), key: row[key]} for row in rows]

    def _compute(self, predictions: list[Any], references: list[Any], min_grade: int = 1) -> dict[str, Any]:
        run, qrels = (
            {str(query): {row["id"]: row[key] for row in rows} for query, rows in enumerate(queries)}
            for queries, key in ((predictions, "score"), (references, "grade"))
        )
        return ranking_quality(run, qrels, min_grade)


class Bleu(_Metric):
    """BLEU-5 of sentences against one `corpus` of references for all, and their self-BLEU-5, in percent.

    A prediction is a sentence, a pipeline's result, or the list of those that a request gave.
    """

    columns: ClassVar = {"predictions": Value("string")}

    def add_batch(self, **columns: Any) -> None:
        """Add sentences, or lists of them."""
        lists = (cell if isinstance(cell, list) else [cell] for cell in columns["predictions"])
        super().add_batch(predictions=[result for results in lists for result in results])

    def _cell(self, column: str, given: Any) -> Any:
        return given["generated_text"] if isinstance(given, Mapping) else given

    def _compute(self, predictions: list[str], corpus: Iterable[str]) -> dict[str, Any]:
        samples = tokenize(predictions)
        return {"bleu": bleu(samples, tokenize(corpus)), "self_bleu": bleu(samples)}
