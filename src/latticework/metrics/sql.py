"""Spider's metrics (Yu et al., 2018): exact set match, execution accuracy and hardness."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from latticework.io.files import StrPath
from latticework.metrics.sql_clauses import Column, Query, Term, parse_query
from latticework.metrics.sql_execution import Schema, execution_match, read_schema

LEVELS = ("easy", "medium", "hard", "extra")
AGGREGATES = {"max", "min", "count", "sum", "avg"}


def sql_accuracy(predictions: Iterable[str], references: Iterable[str], databases: Iterable[StrPath]) -> dict[str, Any]:
    """Score queries against gold ones on their databases, in percent, in all and by the gold query's hardness.

    An empty prediction is an abstention. It is right only if the reference is empty too: the question has no answer.
    """
    schemas: dict[StrPath, Schema] = {}
    verdicts: dict[str, list[tuple[bool, bool]]] = {level: [] for level in LEVELS}
    for prediction, reference, database in zip(predictions, references, databases, strict=True):
        if database not in schemas:
            schemas[database] = read_schema(database)
        schema = schemas[database]
        verdict = exact_match(prediction, reference, schema), execution_match(prediction, reference, database)
        verdicts[hardness(reference, schema)].append(verdict)
    by_level = {level: _shares(rows) for level, rows in verdicts.items()}
    return _shares([row for rows in verdicts.values() for row in rows]) | {"hardness": by_level}


def exact_match(prediction: str, reference: str, schema: Schema) -> bool:
    """Tell whether two queries have the same clauses, whatever their values, aliases and order of items.

    A query that Spider's clauses cannot describe, such as one with WITH, must be the same but for spaces and case.
    """
    try:
        predicted, gold = (parse_query(sql, schema.tables) for sql in (prediction, reference))
    except ValueError:
        return _normalised(prediction) == _normalised(reference)
    return _outline(predicted, _stand_ins(predicted, schema)) == _outline(gold, _stand_ins(gold, schema))


def hardness(sql: str, schema: Schema) -> str:
    """Return one of `LEVELS`, by Spider's count of the outermost query's parts. What it cannot count is "extra"."""
    try:
        query = parse_query(sql, schema.tables)
    except ValueError:
        return "extra"
    filters = [*query.where.tests, *query.having.tests]
    clauses = sum(map(bool, [query.where.tests, query.group, query.order, query.limit])) + len(query.sources) - 1
    clauses += sum(operator in ("or", "like") for operator in _operators(query))
    nested = sum(isinstance(side, Query) for test in filters for side in _positive(test).arguments) + bool(
        query.compound
    )

    # As in the official script, negations and HAVING's connectives count as aggregates, and HAVING's own do not.
    keys = [*query.select, *query.group, *query.order]
    aggregates = sum(isinstance(key, Term) and key.operator in AGGREGATES for key in keys)
    aggregates += sum(test.operator == "not" for test in filters) + len(query.having.connectives)
    others = sum(count > 1 for count in (aggregates, len(query.select), len(query.where.tests), len(query.group)))

    if clauses <= 1 and not others:
        return ("easy", "hard", "extra")[min(nested, 2)]
    if nested:
        return "extra"
    if (clauses <= 1 and others <= 2) or (clauses <= 2 and others <= 1):
        return "medium"
    return "hard" if (clauses <= 2 and others > 2) or (clauses == 3 and others <= 2) else "extra"


def _normalised(sql: str) -> list[str]:
    return [token if token.startswith("'") else token.lower() for token in re.findall(r"'[^']*'|\w+|[^\s;]", sql)]


def _outline(query: Query, stand_ins: Mapping[Column, Column]) -> dict[str, object]:
    """Reduce a query to what must agree. Subqueries stay whole, with their order, ON and DISTINCT."""

    def plain(term: Term | Column | Query) -> Term | Column | Query:
        if isinstance(term, Column):
            return stand_ins.get(term, term)
        if isinstance(term, Query):
            return term
        if term.operator == "distinct":
            return plain(term.arguments[0])
        return Term(term.operator, tuple(map(plain, term.arguments)))

    return {
        "select": Counter(map(plain, query.select)),
        "from": Counter(query.sources),
        "where": (Counter(map(plain, query.where.tests)), set(query.where.connectives)),
        "group": list(map(plain, query.group)),
        "having": (list(map(plain, query.having.tests)), query.having.connectives),
        "order": (list(map(plain, query.order)), query.descending, query.limit is None),
        "keywords": set(_operators(query)) & {"or", "not", "in", "like"},
        "compound": query.compound and (query.compound[0], _outline(query.compound[1], stand_ins)),
    }


def _stand_ins(query: Query, schema: Schema) -> dict[Column, Column]:
    """Map the columns of the query's tables that foreign keys link to one that stands for them all."""
    groups: dict[Column, set[Column]] = {}
    for key in schema.foreign_keys:
        merged = set(key).union(*(groups.get(column, ()) for column in key))
        groups |= dict.fromkeys(merged, merged)
    return {column: min(group) for column, group in groups.items() if column.table in query.sources}


def _operators(query: Query) -> Iterator[str]:
    for tests, connectives in (query.on, query.where, query.having):
        yield from connectives
        for test in tests:
            yield from {test.operator, _positive(test).operator}


def _positive(test: Term) -> Term:
    inner = test.arguments[0]
    return inner if test.operator == "not" and isinstance(inner, Term) else test


def _shares(verdicts: Sequence[tuple[bool, bool]]) -> dict[str, Any]:
    count = max(len(verdicts), 1)
    return {
        "exact_match": 100 * sum(exact for exact, _ in verdicts) / count,
        "execution": 100 * sum(executed for _, executed in verdicts) / count,
        "support": len(verdicts),
    }
