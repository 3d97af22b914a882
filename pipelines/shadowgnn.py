"""The `text2sql` pipeline."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from latticework.modeling.shadowgnn import ShadowGnnModel
from latticework.pipelines.base import LatticeworkPipeline, Request, batched
from latticework.pipelines.checks import checked_flag, checked_integer, checked_number
from latticework.pipelines.decoding.evidence import Candidate, weigh
from latticework.pipelines.decoding.search import search
from latticework.sql.dialects import checked_dialect, write_sql
from latticework.sql.tree import Statement
from latticework.structures.database.database import Database, as_database, database_of_ddl
from latticework.structures.database.schema import Column, table_of
from latticework.tokenization.collators.shadowgnn import ShadowGnnCollator
from latticework.tokenization.linking.links import Question
from latticework.tokenization.shadowgnn import Reading, ShadowGnnTokenizer

MAX_BEAMS = 64


@dataclass
class Inquiry:
    """One request on its way through the pipeline."""

    reading: Reading
    min_score: float
    execute: bool = False
    dialect: str = "sqlite"
    num_beams: int = 5
    max_rows: int = 1000
    timeout: float = 10.0
    candidates: list[Candidate] = field(default_factory=list)


class ShadowGnnPipeline(LatticeworkPipeline):
    """Turns an English question about a database into SQL that runs, or says that it does not know.

    >>> sql = pipeline("text2sql")
    >>> sql("How many singers are over 30?", ddl="CREATE TABLE singer (name TEXT, age INT)")["sql"]
    'SELECT count(*) FROM singer WHERE age > 30'

    The result also has a calibrated `score`, the `links` from words to the schema, any `unused_words`, the
    `alternatives` and, with `execute=True`, `columns` and `rows`.
    """

    keywords = ("question", "database", "ddl", "execute", "dialect", "num_beams", "min_score", "max_rows", "timeout")
    model: ShadowGnnModel
    tokenizer: ShadowGnnTokenizer  # type: ignore[assignment]
    Database = Database  # for those who run a checkpoint's own code, and so have no package to import it from

    def collator(self) -> ShadowGnnCollator:
        return ShadowGnnCollator(self.tokenizer)

    def convert(self, keyword: str, value: Any) -> Any:
        match keyword if value is not None else None:
            case "database":
                return as_database(value)
            case "execute":
                return checked_flag(keyword, value)
            case "dialect":
                return checked_dialect(value)
            case "num_beams":
                return checked_integer(keyword, value, 1, MAX_BEAMS)
            case "max_rows":
                return checked_integer(keyword, value, 0)
            case "min_score":
                return checked_number(keyword, value, 0, 1)
            case "timeout":
                return checked_number(keyword, value, 0)
        return value

    def preprocess(self, request: Request) -> Inquiry:  # type: ignore[override]
        options = {keyword: value for keyword, value in request.items() if value is not None}
        text, database = options.pop("question", None), options.pop("database", None)
        if not isinstance(text, str):
            raise TypeError(f"A request needs a question, as a string, but got {type(text).__name__}.")
        if database is None:
            raise ValueError("A question needs a database: give database=, a file, a URL or a Database, or ddl=.")
        if options.get("execute") and database.source is None:
            raise ValueError("execute=True needs a database: DDL has no rows.")
        options.setdefault("dialect", database.source.dialect if database.source else "sqlite")
        options.setdefault("min_score", self.model.config.min_score)
        return Inquiry(self.tokenizer.read(Question(text, database)), **options)

    def _forward(self, inquiries: list[Inquiry], batch_size: int) -> list[Inquiry]:  # type: ignore[override]
        for batch in batched(sorted(inquiries, key=lambda inquiry: len(inquiry.reading.nodes)), batch_size):
            readings, beams = [inquiry.reading for inquiry in batch], [inquiry.num_beams for inquiry in batch]
            memory = self.model(**self.tokenizer.encode_readings(readings).to(self.device)).memory
            found = search(self.model.decoder, self.tokenizer, memory, readings, beams)
            for inquiry, parses in zip(batch, found, strict=True):
                inquiry.candidates = weigh(parses, inquiry.reading.question)
        return inquiries

    def postprocess(self, inquiry: Inquiry) -> dict[str, Any]:  # type: ignore[override]
        question, calibration = inquiry.reading.question, self.model.config.calibration
        ranked = sorted(inquiry.candidates, key=lambda candidate: -candidate.logit(calibration))[: inquiry.num_beams]
        best, schema = ranked[0], question.database.schema
        answers = [
            {"sql": write_sql(one.statement, schema, inquiry.dialect), "score": round(one.score(calibration), 6)}
            for one in ranked
        ]
        words = [question.words[index] for index in best.unused]
        result: dict[str, Any] = answers[0] | {
            "reason": None,
            "message": _remarks(inquiry.reading, best),
            "links": _links(question, best),
            "unused_words": [{"word": word.text, "start": word.start, "end": word.end} for word in words],
            "alternatives": answers[1:],
            "columns": None,
            "rows": None,
            "truncated": False,
        }
        if result["score"] < inquiry.min_score:
            message = f"No query is likely to answer this: the best one scores below min_score={inquiry.min_score:g}."
            return result | {"sql": None, "reason": "low_score", "message": message, "alternatives": answers}
        return result | _execute(inquiry, best.statement) if inquiry.execute else result

    def _converted(self, given: Mapping[str, Any], seen: dict[tuple[str, int], tuple[Any, Any]]) -> Request:
        """`ddl` is another way to give the database, so that the nearest of either wins."""
        given = dict(given)
        if (ddl := given.pop("ddl", None)) is not None:
            if given.get("database") is not None:
                raise ValueError("Give either database= or ddl=.")
            given["database"] = database_of_ddl(ddl)
        return super()._converted(given, seen)


def _execute(inquiry: Inquiry, statement: Statement) -> dict[str, Any]:
    database = inquiry.reading.question.database
    source = database.source
    assert source is not None
    sql = write_sql(statement, database.schema, source.dialect)
    try:
        return source.run(sql, inquiry.max_rows, inquiry.timeout)._asdict()
    except TimeoutError as error:
        return {"reason": "timeout", "message": str(error)}
    except ValueError as error:
        return {"reason": "database_error", "message": str(error)}


def _remarks(reading: Reading, candidate: Candidate) -> str | None:
    remarks = list(candidate.remarks)
    if len(reading.nodes) < len((schema := reading.scope.schema).nodes):
        columns = sum(isinstance(node, Column) for node in reading.nodes)
        remarks.append(
            f"Of the schema's {len(schema.types):,} columns, the {columns} closest to the question were read."
        )
    return " ".join(remarks) or None


def _links(question: Question, candidate: Candidate) -> list[dict[str, Any]]:
    """List the links, but no partial one for a word that has a better."""
    better = {word for link in candidate.links if link.match != "partial" for word in range(link.first, link.last + 1)}
    return [
        {
            "start": question.words[first].start,
            "end": question.words[last].end,
            "table": table_of(node).name,
            "column": node.name if isinstance(node, Column) else None,
            "value": candidate.values.get((first, node)) if match == "value" else None,
            "kind": match,
        }
        for first, last, node, match in sorted(dict.fromkeys(candidate.links), key=lambda link: link[:2])
        if match != "partial" or first not in better
    ]
