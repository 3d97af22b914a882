"""Queries that run and give a plausible number, yet are almost surely wrong. Each flaw is told in a sentence."""

from collections.abc import Iterator
from itertools import combinations
from operator import eq, ge, gt, le, lt

from latticework.pipelines.decoding.oddities import is_primary_key
from latticework.sql.constructs.aggregates import Aggregate, Filtered
from latticework.sql.constructs.arithmetic import Arithmetic, Percentage
from latticework.sql.constructs.columns import Field, holds_cents
from latticework.sql.constructs.comparisons import Comparison
from latticework.sql.constructs.connectives import conjuncts
from latticework.sql.constructs.dates import Elapsed
from latticework.sql.constructs.query import Query, resolved
from latticework.sql.constructs.statement import Statement
from latticework.sql.tree import AnyCase, Expression, find_all
from latticework.structures.database.database import Database
from latticework.structures.database.schema import Column, Schema, Table
from latticework.text.calendar import Period
from latticework.text.units import CENTS, UNITS_BY_WORD, WHOLE_UNITS, Unit, asked_units, unit_of_name
from latticework.tokenization.linking.links import Question

HOLDS = {"=": eq, "<": lt, ">": gt, "<=": le, ">=": ge}


def flaws(statement: Statement, question: Question) -> list[str]:
    database, asked = question.database, asked_units(question.words)
    found = [*_computed_keys(statement, database.schema), *_unlike_comparisons(statement, database.schema)]
    for query in find_all(statement, Query):
        found += _loose_measures(query, database)
        found += _contradictions(query, database.schema)
    for query in statement.queries:  # a subquery's unit is that of what it is compared with
        found += _other_units(query, asked)
    return list(dict.fromkeys(found))


def _computed_keys(statement: Statement, schema: Schema) -> Iterator[str]:
    sums = [part for part in find_all(statement, Aggregate) if part.rule in ("sum", "avg")]
    operands = [part.operand for part in sums]
    operands += [side for part in find_all(statement, Arithmetic) for side in (part.left, part.right)]
    for operand in operands:
        if isinstance(operand, Field) and (table := _identified(operand.column, schema)):
            yield f"{operand.column.name} identifies a row of {table.name}, and is no quantity."


def _unlike_comparisons(statement: Statement, schema: Schema) -> Iterator[str]:
    def kind(column: Column) -> Table | bool:
        return schema.types[column] in ("date", "timestamp") or _identified(column, schema) or False

    for test in find_all(statement, Comparison):
        left = test.left.origin
        right = next((operand.origin for operand in test.operands if isinstance(operand, Expression)), None)
        if left and right and kind(left) != kind(right):
            yield f"{left.name} and {right.name} hold different kinds of value, yet are compared."


def _loose_measures(query: Query, database: Database) -> Iterator[str]:
    """Find numbers that are shown for a group without being aggregated, as in `SELECT city, amount GROUP BY city`."""
    if not query.group:
        return
    schema, keys = database.schema, list(map(resolved, query.group))
    fixed = _fixed_tables(query, database)
    for item in query.select:
        if item in keys or item.aggregates or next(find_all(item, Filtered), None):
            continue
        for part in item.measured():
            is_measure = isinstance(part, Field) and schema.types[part.column] == "number" and not part.via
            if is_measure and part.origin and part.origin.table not in fixed:
                yield f"{part.origin.name} is not aggregated, so each group shows that of just one of its rows."


def _fixed_tables(query: Query, database: Database) -> set[Table]:
    """Return the tables of which a group may have one row: those grouped by a label or a key, and their parents."""
    columns = [key.column for key in map(resolved, query.group) if isinstance(key, Field)]
    schema, categories = database.schema, database.categories.cells
    fixed = {_identified(column, schema) or column.table for column in columns if column not in categories}
    for _ in query.joins:
        fixed |= {parent for child, parent in (key.tables for key in query.joins) if child in fixed}
    return fixed


def _contradictions(query: Query, schema: Schema) -> Iterator[str]:
    tests = [test for test in conjuncts(query.where) if isinstance(test, Comparison) and test.operator in HOLDS]
    for one, other in combinations([test for test in tests if test.literals], 2):
        column = one.left.origin
        is_single = column is not None and one.left == other.left and column not in schema.without_arithmetic
        if column and is_single and _exclude_each_other(one, other):
            yield f"No row can meet both conditions on {column.name}."


def _exclude_each_other(first: Comparison, second: Comparison) -> bool:
    one, other = first.literals[0].value, second.literals[0].value
    if isinstance(one, int | float) and isinstance(other, int | float):
        trials = min(one, other) - 1, one, (one + other) / 2, other, max(one, other) + 1
        return not any(HOLDS[first.operator](trial, one) and HOLDS[second.operator](trial, other) for trial in trials)
    if (first.operator, second.operator) != ("=", "="):
        return False
    if isinstance(one, Period) and isinstance(other, Period):
        return one.end <= other.start or other.end <= one.start
    return type(one) is type(other) and not isinstance(one, AnyCase) and one != other


def _other_units(query: Query, asked: set[Unit]) -> Iterator[str]:
    """A query that shows any value in a unit that was asked for may show others in their own."""
    shown = [_unit_of(item) for item in query.select]
    for wanted in sorted(asked.difference(shown)):
        for unit in filter(None, shown):
            if unit.dimension == wanted.dimension and unit not in asked:
                yield f"The result is in {unit.name}, not in {wanted.name}."


def _unit_of(item: Expression) -> Unit | None:
    """Arithmetic may convert a value, and a count has no unit."""
    parts = list(item.measured())
    if any(isinstance(part, Arithmetic | Percentage) or part.rule.startswith("count") for part in parts):
        return None
    for part in parts:
        if isinstance(part, Elapsed):
            return UNITS_BY_WORD[part.rule]
        if isinstance(part, Field) and holds_cents(part.column):
            return CENTS if part.scale == "as stored" else WHOLE_UNITS
        if isinstance(part, Field):
            return unit_of_name(part.column.name)
    return None


def _identified(column: Column, schema: Schema) -> Table | None:
    """Return the table whose rows a column identifies, if it is a key by itself."""
    for key in schema.keys:
        if key.columns == (column,):
            return key.tables[1]
    is_whole_key = is_primary_key((column,), schema)
    return column.table if is_whole_key and schema.types[column] not in ("date", "timestamp") else None
