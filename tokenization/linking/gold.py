"""Reads a gold query into the grammar's tree, and proves that the tree gives the query's rows."""

from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from typing import Any

from latticework.sql.choices import OutsideGrammarError, Scope
from latticework.sql.constructs.statement import Statement
from latticework.sql.dialects import write_sql
from latticework.sql.grammar import read_sql, teach
from latticework.sql.reading.defined import with_defined_columns
from latticework.sql.syntax import parsed
from latticework.structures.database.database import Database
from latticework.structures.database.schema import Column
from latticework.tokenization.linking.grounding import Grounder
from latticework.tokenization.linking.links import Question
from latticework.tokenization.linking.literals import fill_values

MAX_ROWS = 100_000
TIMEOUT = 30  # seconds for one query
DIGITS = 9  # to which numbers must agree: sums differ in their last bits with the order of their terms


def read_gold(query: str, question: Question, scope: Scope) -> Statement:
    """Return a tree that derives from the question and gives the query's rows, with definitions if it names any.

    Without rows, as for DDL, only the tree's form is checked. Raises an `OutsideGrammarError` if there is no such tree.
    """
    schema, failure = scope.schema, None
    for tree in with_defined_columns(parsed(query), schema, _named_formulas(question)):
        try:
            statement = read_sql(tree, schema, question.today, scope.rules)
            Grounder(question, scope.cells, scope.rules).ground(statement)
            teach(statement, scope)
            fill_values(statement, question)
            _prove(statement, query, question.database)
        except ValueError as error:
            failure = error
        else:
            return statement
    assert failure is not None
    raise failure


def _named_formulas(question: Question) -> Collection[Column]:
    linked = {link.node for link in question.links if link.match in ("exact", "partial")}
    return [column for column in question.database.schema.formulas if column in linked]


def _prove(statement: Statement, query: str, database: Database) -> None:
    if database.source is None:
        return
    if database.dialect != "sqlite":
        query = parsed(query).sql(database.dialect)
    sql = write_sql(statement, database.schema, database.dialect)
    if _digest(query, database) != _digest(sql, database):
        raise OutsideGrammarError(f"the nearest query of the grammar gives other rows: {sql}")


@lru_cache(maxsize=1 << 17)
def _digest(sql: str, database: Database) -> int:
    """Hash a query's rows, in any order. Their order is in the tree, and ties would blur it."""
    assert database.source is not None
    try:
        rows = database.source.run(sql, MAX_ROWS, TIMEOUT).rows
    except (TimeoutError, ValueError) as error:
        raise ValueError(f"it does not run: {error}") from error
    return hash(frozenset(Counter(tuple(map(_comparable, row)) for row in rows).items()))


def _comparable(cell: Any) -> str:
    return f"{cell + 0.0:.{DIGITS}g}" if isinstance(cell, int | float) else repr(cell)
