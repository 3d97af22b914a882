"""Queries that run, yet seldom mean what they seem to."""

from collections.abc import Iterator

from latticework.sql.constructs.aggregates import Aggregate
from latticework.sql.constructs.columns import Field
from latticework.sql.constructs.query import Query, resolved
from latticework.sql.constructs.statement import Statement
from latticework.sql.joins import equal_columns
from latticework.sql.syntax import exp, parsed
from latticework.sql.tree import find_all
from latticework.structures.database.database import Database
from latticework.structures.database.schema import Column, Schema


def repeated_rows(statement: Statement, schema: Schema) -> Iterator[str]:
    """Find sums and averages of a table whose rows a join repeats, as an order's are for each of its lines."""
    for query in find_all(statement, Query):
        to_many = [key for key in query.joins if not is_primary_key(key.columns, schema)]
        children = {key.tables[1]: key.tables[0] for key in to_many}
        for columns in _summed(query, schema):
            if columns and all(column.table in children for column in columns):
                table = columns[0].table
                yield f"Each row of {table.name} counts once for each of its rows in {children[table].name}."


def summed_dates(statement: Statement, schema: Schema) -> int:
    operands = [part.operand for part in find_all(statement, Aggregate) if part.rule in ("sum", "avg")]
    return sum(isinstance(part, Field) and schema.types[part.column] in ("date", "timestamp") for part in operands)


def loose_columns(statement: Statement, schema: Schema) -> int:
    """Count the selected columns that have many values in a group, of which SQLite shows any one."""
    count = 0
    for query in find_all(statement, Query):
        if query.is_aggregated:
            fixed, plain = _group_columns(query), _plain_items(query)
            tables = {column.table for column in fixed if is_primary_key((column,), schema)}
            count += sum(column not in fixed and column.table not in tables for column in plain)
    return count


def split_groups(statement: Statement, database: Database) -> int:
    """Count the queries that show only categories but group by a table's key, so that a category comes many times."""
    count = 0
    for query in find_all(statement, Query):
        fixed, plain = _group_columns(query), _plain_items(query)
        is_by_key = not fixed.isdisjoint(database.schema.primary_keys)
        count += is_by_key and bool(plain) and all(c in database.categories.cells and c not in fixed for c in plain)
    return count


def _summed(query: Query, schema: Schema) -> Iterator[list[Column]]:
    for part in find_all([query.select, query.order], Field):
        if part.is_metric and parsed(*schema.formulas[part.column]).find(exp.Sum, exp.Avg, exp.Count):
            yield [part.column]
    for aggregate in find_all([query.select, query.order], Aggregate):
        if aggregate.rule in ("sum", "avg"):
            yield [part.column for part in aggregate.measured() if isinstance(part, Field)]


def _plain_items(query: Query) -> list[Column]:
    return [item.column for item in query.select if isinstance(item, Field) and not item.aggregates]


def _group_columns(query: Query) -> set[Column]:
    equal = equal_columns(query.joins)
    keys = [key.column for key in map(resolved, query.group) if isinstance(key, Field)]
    return {column for key in keys for column in equal.get(key, {key})}


def is_primary_key(columns: tuple[Column, ...], schema: Schema) -> bool:
    return set(columns) == schema.primary_keys.intersection(schema.tables[columns[0].table])
