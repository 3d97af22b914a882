"""Writes a derived tree as SQLite's SQL. Names are quoted where they need it, and text is always escaped."""

import re
from dataclasses import dataclass
from typing import Self

from latticework.sql.tree import (
    ARITHMETIC,
    NULL_TESTS,
    PATTERNS,
    AnyCase,
    Condition,
    Expression,
    Operand,
    Ordering,
    Period,
    Query,
    Statement,
)
from latticework.structures.database.schema import Column, Schema, Table
from latticework.structures.database.sources.sqlite_file import quoted

_KEYWORDS = """
    abort action add after all alter always analyze and any apply array as asc attach autoincrement before begin
    between both by cascade case cast check collate column commit conflict constraint create cross current
    current_date current_time current_timestamp current_user database default deferrable deferred delete desc detach
    distinct div do drop each else end escape except exclude exclusive exists explain fail false fetch filter first
    following for foreign from full generated glob grant group groups having if ignore ilike immediate in index
    indexed initially inner insert instead intersect interval into is isnull join key last lateral leading left like
    limit lock match materialized natural no not nothing notnull null nulls of offset on only or order others outer
    over overlaps partition plan pragma preceding primary qualify query raise range recursive references regexp
    reindex release rename replace restrict returning right rollback row rows savepoint select set some table temp
    temporary then ties to trailing transaction trigger true unbounded union unique update user using vacuum values
    view virtual when where window with without xor
    analyse asymmetric authorization binary collation concurrently current_catalog current_role current_schema freeze
    localtime localtimestamp placing session_user similar symmetric system_user tablesample variadic verbose
"""
KEYWORDS = frozenset(_KEYWORDS.split())  # SQLite's, and those that other dialects reserve
PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def is_plain(name: str) -> bool:
    return bool(PLAIN_NAME.fullmatch(name)) and name.lower() not in KEYWORDS


def literal(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else repr(value)


@dataclass(frozen=True)
class Writer:
    schema: Schema
    quote_all: bool = False
    qualify: bool = False

    def statement(self, statement: Statement, without_nulls: bool = False) -> str:
        if statement.inner is not None:
            return f"SELECT count(*) FROM ({self.statement(statement.inner)}) AS counted"
        sides = []
        for query in statement.queries:
            text = self.within(query).query(query, without_nulls)
            sides.append(f"SELECT * FROM ({text}) AS sorted" if query.order and statement.rule != "query" else text)
        return f" {statement.rule.upper()} ".join(sides)

    def within(self, query: Query) -> Self:
        return type(self)(self.schema, self.quote_all, qualify=len(query.tables) > 1)

    def after_grouping(self, query: Query) -> Self:
        """Return the writer of the clauses that see groups in place of rows."""
        return self

    def query(self, query: Query, without_nulls: bool) -> str:
        """`without_nulls` is for the list of a NOT IN, in which one NULL would make the test fail for every row."""
        where, item = query.where, query.select[0]
        schema, grouped = self.schema, self.after_grouping(query)
        if without_nulls and item.column in schema.with_nulls | (schema.unsampled - schema.primary_keys):
            not_null = Condition("test", left=item, operator="is not null")
            where = not_null if where.rule == "none" else Condition("and", [where, not_null])
        clauses = {
            "SELECT DISTINCT" if query.distinct == "distinct" else "SELECT": grouped.items(query),
            "FROM": self.sources(query),
            "WHERE": self.condition(where),
            "GROUP BY": ", ".join(map(self.expression, query.group)),
            "HAVING": grouped.condition(query.having),
            "ORDER BY": ", ".join(map(grouped.ordering, query.order)),
            "LIMIT": {"none": "", "one": "1", "many": str(query.count.value)}[query.limit],
        }
        return " ".join(f"{keyword} {text}" for keyword, text in clauses.items() if text)

    def items(self, query: Query) -> str:
        if query.select[0].rule == "star" and self.schema.partly_hidden & set(query.tables):
            return ", ".join(self.column(column) for table in query.tables for column in self.schema.tables[table])
        return ", ".join(map(self.expression, query.select))

    def sources(self, query: Query) -> str:
        text = self.table(query.tables[0])
        for table, key in zip(query.tables[1:], query.joins, strict=True):
            text += f" JOIN {self.table(table)} ON {' AND '.join(map(self.join, *key))}"
        return text

    def join(self, one: Column, other: Column) -> str:
        return f"{self.column(one)} = {self.column(other)}"

    def ordering(self, ordering: Ordering) -> str:
        key, column = self.quantity(ordering.key), ordering.key.column
        if ordering.direction == "desc":
            return f"{key} DESC"
        # SQLite sorts NULL first, but "the cheapest" does not ask for one without a price.
        has_nulls = column is not None and (column in self.schema.with_nulls or self.schema.textual_numbers.get(column))
        return f"{key} NULLS LAST" if has_nulls else key

    def condition(self, condition: Condition, within: str = "or") -> str:
        if condition.parts:
            text = f" {condition.rule.upper()} ".join(self.condition(part, condition.rule) for part in condition.parts)
            return f"({text})" if (condition.rule, within) == ("or", "and") else text
        return "" if condition.rule == "none" else self.test(condition)

    def test(self, test: Condition) -> str:
        operator, operands = test.operator, test.operands
        left = (self.quantity if operator in ("<", ">", "<=", ">=", "between") else self.expression)(test.left)
        if test.statement is not None:
            return f"{left} {operator.upper()} ({self.statement(test.statement, operator == 'not in')})"
        if operator in NULL_TESTS:
            return f"{left} {operator.upper()}"
        if operator in PATTERNS:
            escape = " ESCAPE '\\'" if "\\" in str(operands[0].value) else ""
            return f"{left} {'NOT LIKE' if operator == 'lacks' else 'LIKE'} {self.operand(operands[0])}{escape}"
        if operator != "between":
            return self.comparison(left, operator, operands[0])
        if any(isinstance(operand.value, Period) for operand in operands):
            return f"{self.comparison(left, '>=', operands[0])} AND {self.comparison(left, '<=', operands[1])}"
        return f"{left} BETWEEN {self.operand(operands[0])} AND {self.operand(operands[1])}"

    def comparison(self, left: str, operator: str, operand: Operand) -> str:
        match operand.value:
            case AnyCase(_, cells) if cells:
                return f"{left} {'IN' if operator == '=' else 'NOT IN'} ({', '.join(map(literal, cells))})"
            case AnyCase(text):
                return f"lower({left}) {operator} lower({literal(text)})"
            case Period(start, end):
                return {
                    "=": f"{left} >= '{start}' AND {left} < '{end}'",
                    "!=": f"({left} < '{start}' OR {left} >= '{end}')",
                    "<": f"{left} < '{start}'",
                    "<=": f"{left} < '{end}'",
                    ">": f"{left} >= '{end}'",
                    ">=": f"{left} >= '{start}'",
                }[operator]
        return f"{left} {operator} {self.operand(operand)}"

    def operand(self, operand: Operand) -> str:
        return literal(operand.value) if operand.expression is None else self.expression(operand.expression)

    def expression(self, expression: Expression) -> str:
        rule, operands = (
            expression.rule,
            list(map(self.expression if "count" in expression.rule else self.quantity, expression.operands)),
        )
        if expression.column is not None:
            return self.column(expression.column)
        if rule == "/":
            return f"CAST({operands[0]} AS REAL) / {operands[1]}"  # integers would divide to an integer
        if rule in ARITHMETIC:
            return f" {rule} ".join(operands)
        if rule == "count distinct":
            return f"count(DISTINCT {operands[0]})"
        return f"{rule}({operands[0]})" if operands else {"star": "*"}.get(rule, rule)

    def quantity(self, expression: Expression) -> str:
        """Write an expression whose size counts. As text, '9' would be more than '100', and 'N/A' more than both."""
        text = self.expression(expression)
        if expression.column is None or expression.column not in self.schema.textual_numbers:
            return text
        for marker in self.schema.textual_numbers[expression.column]:
            text = f"NULLIF({text}, {literal(marker)})"
        return f"CAST({text} AS REAL)"

    def column(self, column: Column) -> str:
        return f"{self.table(column.table)}.{self.name(column.name)}" if self.qualify else self.name(column.name)

    def table(self, table: Table) -> str:
        return ".".join(map(self.name, self.schema.paths.get(table, table)))

    def name(self, name: str) -> str:
        return name if is_plain(name) and not self.quote_all else quoted(name)
