"""The `text2sql` pipeline."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any

from latticework.modeling.layers.action_decoder import Memory
from latticework.modeling.shadowgnn import ShadowGnnModel
from latticework.pipelines.backends import Runtime
from latticework.pipelines.base import LatticeworkPipeline, Request, batched
from latticework.pipelines.checks import checked_flag, checked_integer, checked_number
from latticework.pipelines.decoding.evidence import Candidate, weigh
from latticework.pipelines.decoding.refusal import refusal
from latticework.pipelines.decoding.search import search
from latticework.pipelines.decoding.verified import Verified, find_verified
from latticework.sql.caveats import caveats, warnings_for
from latticework.sql.dialects import checked_dialect, write_sql
from latticework.sql.grammar import explain
from latticework.sql.syntax import parsed
from latticework.sql.tree import Value
from latticework.structures.database.database import Database, as_database, database_of_ddl
from latticework.structures.database.schema import Column, table_of
from latticework.tokenization.collators.shadowgnn import ShadowGnnCollator
from latticework.tokenization.linking.links import Link, Question
from latticework.tokenization.linking.reading import Reading
from latticework.tokenization.shadowgnn import ShadowGnnTokenizer

MAX_BEAMS = 64


@dataclass
class SqlRequest:
    """One request on its way through the pipeline."""

    reading: Reading
    verified: Verified | None
    runtime: Runtime
    min_score: float
    execute: bool = False
    dialect: str = "sqlite"
    num_beams: int = 5
    max_rows: int = 1000
    timeout: float = 10.0
    candidates: list[Candidate] = field(default_factory=list)
    gaps: list[float] = field(default_factory=list)  # each word's logit of asking for what the database lacks


class ShadowGnnPipeline(LatticeworkPipeline):
    """Turns an English question about a database into SQL that runs, or says that it does not know.

    >>> sql = pipeline("text2sql")
    >>> sql("How many singers are over 30?", ddl="CREATE TABLE singer (name TEXT, age INT)")["sql"]
    'SELECT count(*) FROM singer WHERE age > 30'

    The result also has a calibrated `score`, an `explanation`, the `links` from words to the schema, any
    `unused_words`, the `alternatives` and, with `execute=True`, `columns` and `rows`.
    """

    keywords = (
        "question",
        "database",
        "ddl",
        "execute",
        "dialect",
        "num_beams",
        "min_score",
        "max_rows",
        "timeout",
        "today",
    )
    default_batch_size = 8  # schemas differ so much in length that a larger batch is mostly padding
    model: ShadowGnnModel
    tokenizer: ShadowGnnTokenizer  # type: ignore[assignment]
    Database = Database  # for those who run a checkpoint's own code, and so have no package to import it from

    def collator(self) -> ShadowGnnCollator:
        return ShadowGnnCollator(self.tokenizer)

    def convert(self, keyword: str, value: Any) -> Any:
        match keyword if value is not None else None:
            case "database":
                return as_database(value)
            case "today":
                return _checked_day(value)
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

    def preprocess(self, request: Request) -> SqlRequest:  # type: ignore[override]
        options = {name: value for name, value in request.items() if value is not None and name not in Runtime._fields}
        text, database = options.pop("question", None), options.pop("database", None)
        if not isinstance(text, str):
            raise TypeError(f"A request needs a question, as a string, but got {type(text).__name__}.")
        if database is None:
            raise ValueError("A question needs a database: give database=, a file, a URL or a Database, or ddl=.")
        if options.get("execute") and database.source is None:
            raise ValueError("execute=True needs a database: DDL has no rows.")
        question = self.tokenizer.link(text, database, options.pop("today", None))
        options.setdefault("dialect", database.dialect)
        options.setdefault("min_score", self.model.config.min_score)
        return SqlRequest(self.tokenizer.read(question), find_verified(question), Runtime.of(request), **options)

    def _forward(self, requests: list[SqlRequest], batch_size: int) -> list[SqlRequest]:  # type: ignore[override]
        unanswered = [request for request in requests if not request.verified]
        for batch in batched(sorted(unanswered, key=lambda request: len(request.reading.targets)), batch_size):
            readings = [request.reading for request in batch]
            encoder = self.network(batch[0].runtime)["encoder"]
            outputs = encoder(**self.tokenizer.encode_readings(readings).to(self.device))
            memory, (usage, *gaps) = Memory(*outputs[: len(Memory._fields)]), outputs[len(Memory._fields) :]
            beams = [request.num_beams for request in batch]
            found = search(self.model.decoder, self.tokenizer, memory, readings, beams)
            for row, request in enumerate(batch):
                if gaps:
                    request.gaps = gaps[0][row, : request.reading.scope.length].tolist()
                request.candidates = weigh(found[row], request.reading, request.gaps, usage[row].tolist())
        return requests

    def postprocess(self, request: SqlRequest) -> dict[str, Any]:  # type: ignore[override]
        if request.verified:
            return _verified_result(request, request.verified)
        question, calibration = request.reading.question, self.model.config.calibration
        ranked = sorted(request.candidates, key=lambda candidate: -candidate.logit(calibration))[: request.num_beams]
        best, schema = ranked[0], question.database.schema
        answers: list[dict[str, Any]] = [
            {
                "sql": write_sql(candidate.statement, schema, request.dialect),
                "score": round(candidate.score(calibration), 6),
            }
            for candidate in ranked
        ]
        words = [question.words[index] for index in best.unused]
        result = _blank_result() | answers[0]
        result["links"] = _links(question, best)
        result["unused_words"] = [
            {"word": question.text[word.start : word.end], "start": word.start, "end": word.end} for word in words
        ]
        if result["score"] < request.min_score:
            message = refusal(question, best, request.gaps, request.min_score)
            return result | {"sql": None, "reason": "low_score", "message": message, "alternatives": answers}
        result["explanation"] = explain(best.statement, schema)
        result["message"] = _remarks(request.reading, best)
        result["alternatives"] = answers[1:]
        if request.execute:
            result |= _execute(request, write_sql(best.statement, schema, question.database.dialect))
        return result

    def candidates(self, requests: Iterable[Mapping[str, Any]]) -> list[list[Candidate]]:
        """Return each request's queries with their evidence, unranked. Calibration is fitted to these."""
        prepared = [self.preprocess(self._converted(request, {})) for request in requests]
        with self.inference():
            return [request.candidates for request in self._forward(prepared, self.default_batch_size)]

    def _converted(self, given: Mapping[str, Any], seen: dict[tuple[str, int], tuple[Any, Any]]) -> Request:
        """`ddl` is another way to give the database, so that the nearest of either wins."""
        given = dict(given)
        if (ddl := given.pop("ddl", None)) is not None:
            if given.get("database") is not None:
                raise ValueError("Give either database= or ddl=.")
            given["database"] = database_of_ddl(ddl)
        return super()._converted(given, seen)


def _blank_result() -> dict[str, Any]:
    """Every result has all keys."""
    texts = dict.fromkeys(["sql", "score", "reason", "message", "explanation"])
    return texts | {
        "links": [],
        "unused_words": [],
        "alternatives": [],
        "columns": None,
        "rows": None,
        "truncated": False,
    }


def _verified_result(request: SqlRequest, verified: Verified) -> dict[str, Any]:
    dialect = request.reading.question.database.dialect
    sql = verified.sql if request.dialect == dialect else parsed(verified.sql, dialect).sql(request.dialect)
    changes = "".join(f", with {new} for {old}" for old, new in verified.changes)
    explanation = f"The verified query for {verified.example.question!r}{changes}."
    result: dict[str, Any] = _blank_result() | {"sql": sql, "score": 1.0, "explanation": explanation}
    if verified.may_be_stale:
        result["message"] = "The example's query has fixed dates, which may no longer be the period that is asked for."
    remarks = [result["message"], *warnings_for(parsed(verified.sql, dialect), request.reading.scope.schema)]
    result["message"] = " ".join(filter(None, remarks)) or None
    return result | _execute(request, verified.sql) if request.execute else result


def _execute(request: SqlRequest, sql: str) -> dict[str, Any]:
    source = request.reading.question.database.source
    assert source is not None
    try:
        return source.run(sql, request.max_rows, request.timeout)._asdict()
    except TimeoutError as error:
        return {"reason": "timeout", "message": str(error)}
    except ValueError as error:
        return {"reason": "database_error", "message": str(error)}


def _remarks(reading: Reading, candidate: Candidate) -> str | None:
    question, remarks = reading.question, [*candidate.remarks, *caveats(candidate.statement, reading.scope.schema)]
    for index, spelling in question.corrections.items():
        typo = question.span(index, index)
        if not any(typo in remark for remark in remarks):
            remarks.append(f"{typo!r} was read as {spelling!r}.")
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
            "value": _plain(candidate.values.get(Link(first, last, node, match))),
            "kind": match,
        }
        for first, last, node, match in sorted(dict.fromkeys(candidate.links), key=lambda link: link[:2])
        if match != "partial" or first not in better
    ]


def _plain(value: Value | None) -> str | int | float | None:
    """A period gives its first day."""
    return value[0] if isinstance(value, tuple) else value


def _checked_day(value: object) -> date:
    if isinstance(value, date):
        return value.date() if isinstance(value, datetime) else value
    if not isinstance(value, str):
        raise TypeError(f"today must be a date or ISO text, not {type(value).__name__}.")
    try:
        return datetime.fromisoformat(value).date()
    except ValueError as error:
        raise ValueError(f"today must be a date such as 2025-02-04, not {value!r}.") from error
