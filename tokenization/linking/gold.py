"""Reads a gold query into the grammar's tree, and proves that the tree gives the query's rows."""

from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from typing import Any

from latticework.sql.choices import OutsideGrammarError, Scope
from latticework.sql.constructs.columns import Field
from latticework.sql.constructs.dates import Elapsed, Grain
from latticework.sql.constructs.query import Query
from latticework.sql.constructs.statement import Statement
from latticework.sql.constructs.windows import ShareOfTotal
from latticework.sql.dialects import write_sql
from latticework.sql.grammar import read_sql, teach
from latticework.sql.reading.defined import with_defined_columns
from latticework.sql.syntax import parsed
from latticework.sql.tree import find_all
from latticework.structures.database.database import Database
from latticework.structures.database.schema import Column
from latticework.tokenization.linking.grounding import Grounder
from latticework.tokenization.linking.links import Question
from latticework.tokenization.linking.literals import fill_values

GUESSED = ("share of total", "years", "week", "quarter")
MAX_ROWS = 100_000
TIMEOUT = 30  # seconds for one query
DIGITS = 9  # to which numbers must agree: sums differ in their last bits with the order of their terms


def read_gold(query: str, question: Question, scope: Scope) -> Statement:
    """Return a tree that derives from the question and gives the query's rows, with definitions if it names any.

    Raises an `OutsideGrammarError` if there is no such tree.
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
    """Without rows that could differ, only a reading that has guessed nothing is taken."""
    if database.dialect != "sqlite":
        query = parsed(query).sql(database.dialect)
    sql = write_sql(statement, database.schema, database.dialect)
    expected = _digest(query, database) if database.source else None
    if database.source and expected != _digest(sql, database):
        raise OutsideGrammarError(f"the nearest query of the grammar gives other rows: {sql}")
    if expected is None and _has_guesses(statement, database):
        raise OutsideGrammarError(f"it gives no rows by which to prove the reading {sql}")


def _has_guesses(statement: Statement, database: Database) -> bool:
    """Tell whether any part was recognised by its looks, rather than read word for word."""
    has_outer_test = any(query.join == "outer" and query.where for query in find_all(statement, Query))
    has_definition = any(field.column in database.schema.formulas for field in find_all(statement, Field))
    rules = {part.rule for kind in (ShareOfTotal, Elapsed, Grain) for part in find_all(statement, kind)}
    has_idiom = not rules.isdisjoint(GUESSED)
    return has_outer_test or has_definition or has_idiom


@lru_cache(maxsize=1 << 17)
def _digest(sql: str, database: Database) -> int | None:
    """Hash a query's rows, in any order, unless it has none with a value. Ties would blur their order."""
    assert database.source is not None
    try:
        rows = database.source.run(sql, MAX_ROWS, TIMEOUT).rows
    except (TimeoutError, ValueError) as error:
        raise ValueError(f"it does not run: {error}") from error
    if all(cell is None for row in rows for cell in row):
        return None
    return hash(frozenset(Counter(tuple(map(_comparable, row)) for row in rows).items()))


def _comparable(cell: Any) -> str:
    return f"{cell + 0.0:.{DIGITS}g}" if isinstance(cell, int | float) else repr(cell)
