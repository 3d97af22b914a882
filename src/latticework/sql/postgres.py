"""Writes a tree as PostgreSQL, which refuses much that SQLite lets pass, so that both give the same rows."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from latticework.sql.tree import AGGREGATES, PATTERNS, AnyCase, Condition, Expression, Ordering, Query
from latticework.sql.writer import Writer, is_plain, literal
from latticework.structures.database.schema import Column
from latticework.structures.database.sources.sqlite_file import quoted

STORAGE = {"text": "char|text|clob|^$", "number": r"^(?!interval|point)\w*(?:int|real|floa|doub|num|dec|serial)"}


@dataclass(frozen=True)
class PostgresWriter(Writer):
    stand_ins: Mapping[Column, str] = field(default_factory=dict)  # for columns that are neither grouped nor aggregated

    def query(self, query: Query, without_nulls: bool) -> str:
        if query.select[0].rule == "star" and query.group:
            columns = [column for table in query.tables for column in self.schema.tables[table]]
            query = replace(query, select=[Expression("column", column) for column in columns])
        if query.distinct == "distinct" and query.select[0].rule != "star":
            query = _with_sortable_distinct(query)
        if query.group:
            fixed, grouped = self._fixed_by_group(query), [key.column for key in query.group]
            added = [one for one in dict.fromkeys(_loose_columns(query)) if one in fixed and one not in grouped]
            query = replace(query, group=[*query.group, *(Expression("column", column) for column in added)])
        return super().query(query, without_nulls)

    def after_grouping(self, query: Query) -> Self:
        """SQLite takes a loose column from the row with the least or greatest value, if one is asked for."""
        if not query.group and not any(item.aggregates for item in query.select):
            return self
        extremes = [item for item in (*query.select, *(o.key for o in query.order)) if item.rule in ("max", "min")]
        order = [Ordering(one.operands[0], "desc" if one.rule == "max" else "asc") for one in extremes[-1:]]
        ending = "".join(f" ORDER BY {self.ordering(one)}" for one in order)
        loose = set(_loose_columns(query)) - {key.column for key in query.group}
        return replace(self, stand_ins={one: f"(array_agg({self.column(one)}{ending}))[1]" for one in loose})

    def join(self, one: Column, other: Column) -> str:
        if {self._storage(one), self._storage(other)} == {"text", "number"}:
            return f"CAST({self.column(one)} AS TEXT) = CAST({self.column(other)} AS TEXT)"
        return super().join(one, other)

    def ordering(self, ordering: Ordering) -> str:
        return self.quantity(ordering.key) + " DESC NULLS LAST" * (ordering.direction == "desc")

    def test(self, test: Condition) -> str:
        storage, values = self._storage(test.left.origin), [operand.value for operand in test.operands]
        left = self.expression(test.left)
        text = left if storage == "text" else f"CAST({left} AS TEXT)"
        if test.statement is not None:
            last, written = test.statement.queries[-1], super().test(test)
            is_single = last.limit != "none" or (last.select[0].aggregates and not last.group)
            is_single = is_single and test.statement.rule == "query"
            return written if is_single or "in" in test.operator else f"{written[:-1]} LIMIT 1)"
        if test.operator in PATTERNS:
            return f"{text} {'NOT ILIKE' if test.operator == 'lacks' else 'ILIKE'} {literal(values[0])}"
        if values and isinstance(values[0], AnyCase):
            return self.comparison(text, test.operator, test.operands[0])
        if storage != "number":  # a quoted literal takes its column's type
            operands = [
                replace(one, value=str(one.value)) if type(one.value) in (int, float) else one for one in test.operands
            ]
            test = replace(test, operands=operands)
        return super().test(test)

    def expression(self, expression: Expression) -> str:
        if expression.column in self.stand_ins:
            return self.stand_ins[expression.column]  # type: ignore[index]
        if expression.rule in AGGREGATES and self.stand_ins:
            return replace(self, stand_ins={}).expression(expression)
        if expression.rule == "/":
            return "CAST({} AS DOUBLE PRECISION) / NULLIF({}, 0)".format(*map(self.quantity, expression.operands))
        return super().expression(expression)

    def quantity(self, expression: Expression) -> str:
        column = expression.column
        if column and self.schema.declared.get(column, "").lower() == "boolean":
            return f"CAST({self.expression(expression)} AS INTEGER)"
        return re.sub(r" AS REAL\)$", " AS NUMERIC)", super().quantity(expression))

    def name(self, name: str) -> str:
        """A name without quotes is read in lower case."""
        is_folded = name in self.schema.exact_names and name != name.lower()
        return name if is_plain(name) and not is_folded else quoted(name)

    def _storage(self, column: Column | None) -> str:
        declared = "int" if column is None else self.schema.declared.get(column, "").lower()
        return next((kind for kind, names in STORAGE.items() if re.search(names, declared)), "other")

    def _fixed_by_group(self, query: Query) -> set[Column]:
        """Return the columns that have one value in a group: those that its keys lead to, by joins and primary keys."""
        fixed, size = {key.column for key in query.group if key.column}, 0
        pairs = [set(pair) for key in query.joins for pair in zip(*key, strict=True)]
        while size < (size := len(fixed)):
            fixed = fixed.union(*(pair for pair in pairs if pair & fixed))
            for columns in map(self.schema.tables.__getitem__, query.tables):
                if (key := self.schema.primary_keys.intersection(columns)) and key <= fixed:
                    fixed.update(columns)
        return fixed


def _with_sortable_distinct(query: Query) -> Query:
    """DISTINCT allows no order by what is not selected. A GROUP BY does the same job, and allows it."""
    if all(ordering.key in query.select for ordering in query.order):
        return query
    if query.group or any(item.aggregates for item in query.select):
        return replace(query, distinct="all")
    order = [
        one if one.key in query.select else replace(one, key=Expression(rule, operands=[one.key]))
        for one in query.order
        for rule in ["max" if one.direction == "desc" else "min"]
    ]
    group = [Expression("column", column) for item in query.select for column in _outside_aggregates(item)]
    return replace(query, distinct="all", group=group, order=order)


def _loose_columns(query: Query) -> Iterator[Column]:
    tests = list(query.having.tests())
    compared = [operand.expression for test in tests for operand in test.operands if operand.expression]
    for expression in (*query.select, *(test.left for test in tests), *compared, *(one.key for one in query.order)):
        yield from _outside_aggregates(expression)


def _outside_aggregates(expression: Expression) -> Iterator[Column]:
    if expression.column is not None:
        yield expression.column
    elif expression.rule not in AGGREGATES:
        for operand in expression.operands:
            yield from _outside_aggregates(operand)
