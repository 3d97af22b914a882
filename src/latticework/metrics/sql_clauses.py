"""Takes a SQL query apart into the clauses that Spider's exact set match and hardness look at (Yu et al., 2018)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

Tables = Mapping[str, Sequence[str]]  # each table's columns, all in lower case
Scope = dict[str, str]  # the tables in reach by their aliases, innermost first


class Column(NamedTuple):
    table: str
    name: str


class Term(NamedTuple):
    """An expression without its literals: `max(a)` is Term("max", (a,)) and any literal is Term("literal")."""

    operator: str
    arguments: tuple["Term | Column | Query", ...] = ()


class Conditions(NamedTuple):
    tests: tuple[Term, ...] = ()
    connectives: tuple[str, ...] = ()  # "and" and "or"; Spider's metrics ignore brackets


@dataclass(frozen=True)
class Query:
    distinct: bool
    select: tuple[Term | Column, ...]
    sources: tuple["str | Query", ...]
    on: Conditions
    where: Conditions
    group: tuple[Term | Column, ...]
    having: Conditions
    order: tuple[Term | Column, ...]
    descending: bool
    limit: str | None
    compound: tuple[str, "Query"] | None  # a set operation and its right side


def parse_query(sql: str, tables: Tables) -> Query:
    """Parse one SQLite query, or raise a `ValueError` if it is none or names what `tables` lacks."""
    try:
        return _Parser(tables).query(sqlglot.parse_one(sql, dialect="sqlite"), {})
    except (SqlglotError, RecursionError) as error:
        raise ValueError(f"Cannot parse {sql!r}: {error}") from error


@dataclass
class _Parser:
    tables: Tables

    def query(self, node: exp.Expr, outer: Scope) -> Query:
        """Read a chain of set operations as Spider does: each SELECT owns the rest, and the last owns ORDER BY."""
        node = node.unnest()
        if node.args.get("with_"):
            raise ValueError("Spider's clauses have no WITH.")
        query = None
        for select, operation in reversed(list(_chain(node, None))):
            compound = None if operation is None or query is None else (operation, query)
            query = self._select(select, node if query is None else select, compound, outer)
        assert query is not None
        return query

    def _select(self, node: exp.Select, ending: exp.Expr, compound: tuple[str, Query] | None, outer: Scope) -> Query:
        joins = node.args.get("joins", [])
        sources = [clause.this for clause in [node.args.get("from_"), *joins] if clause]
        scope = {source.alias_or_name.lower(): source.name.lower() for source in sources}
        scope |= {alias: table for alias, table in outer.items() if alias not in scope}
        named = {item.alias.lower(): item.this for item in node.expressions if item.alias}

        def terms(nodes: Sequence[exp.Expr]) -> tuple[Term | Column, ...]:
            unaliased = (named.get(item.name.lower(), item) if _is_bare_name(item) else item for item in nodes)
            return tuple(self._term(item, scope) for item in unaliased)

        def conditions(clause: str) -> Conditions:
            return self._conditions([node.args[clause].this] if node.args.get(clause) else [], scope)

        keys = ending.args["order"].expressions if ending.args.get("order") else []
        return Query(
            distinct=bool(node.args.get("distinct")),
            select=terms(node.expressions),
            sources=tuple(self._source(source, outer) for source in sources),
            on=self._conditions(
                [join.args["on"] for join in joins if join.args.get("on") not in (None, exp.true())], scope
            ),
            where=conditions("where"),
            group=terms(node.args["group"].expressions if node.args.get("group") else []),
            having=conditions("having"),
            order=terms([key.this for key in keys]),
            descending=any(key.args.get("desc") for key in keys),
            limit=ending.args["limit"].expression.sql() if ending.args.get("limit") else None,
            compound=compound,
        )

    def _source(self, node: exp.Expr, outer: Scope) -> str | Query:
        if isinstance(node, exp.Subquery):
            return self.query(node, outer)
        if node.name.lower() not in self.tables:
            raise ValueError(f"There is no table {node.name}.")
        return node.name.lower()

    def _conditions(self, nodes: Sequence[exp.Expr], scope: Scope) -> Conditions:
        parts = [part for node in nodes for part in _flatten(node)]
        connectives = ["and"] * (len(nodes) - 1) + [part for part in parts if isinstance(part, str)]
        return Conditions(
            tuple(self._test(part, scope) for part in parts if not isinstance(part, str)), tuple(connectives)
        )

    def _test(self, node: exp.Expr, scope: Scope) -> Term:
        """Keep a comparison's left side and its subqueries. Spider takes all else on the right for a value."""
        if isinstance(node, exp.Not):
            return Term("not", (self._test(node.this.unnest(), scope),))
        left, *right = list(node.iter_expressions()) or [node]
        subqueries = [self.query(side, scope) for side in right if isinstance(side.unnest(), exp.Query)]
        test = Term(node.key, (self._operand(left, scope), *subqueries))
        return Term("not", (test,)) if node.args.get("negate") else test

    def _operand(self, node: exp.Expr, scope: Scope) -> Term | Column | Query:
        return self.query(node, scope) if isinstance(node.unnest(), exp.Query) else self._term(node, scope)

    def _term(self, node: exp.Expr, scope: Scope) -> Term | Column:
        node = node.unalias()
        if isinstance(node, exp.Paren):
            return self._term(node.this, scope)
        if isinstance(node, exp.Column) and not node.is_star:
            return self._column(node, scope)
        if node.is_star and not isinstance(node, exp.Query):
            return Term("star")
        return Term(node.key, tuple(self._operand(child, scope) for child in node.iter_expressions()))

    def _column(self, node: exp.Column, scope: Scope) -> Term | Column:
        name, qualifier = node.name.lower(), node.table.lower()
        for table in [scope.get(qualifier, qualifier)] if qualifier else scope.values():
            if not table or name in self.tables.get(table, ()):  # a subquery in FROM has no table name
                return Column(table, name)
        if not qualifier and node.this.quoted:
            return Term("literal")  # SQLite reads "Paris" as a string if no column has that name
        raise ValueError(f"There is no column {node.sql()}.")


def _chain(node: exp.Expr, following: str | None) -> Iterator[tuple[exp.Select, str | None]]:
    """Yield each SELECT of a chain with the set operation after it."""
    if isinstance(node, exp.SetOperation):
        yield from _chain(node.this.unnest(), node.key)
        yield from _chain(node.expression.unnest(), following)
    elif isinstance(node, exp.Select):
        yield node, following
    else:
        raise ValueError(f"{node.sql()!r} is not a SELECT.")


def _flatten(node: exp.Expr) -> Iterator[exp.Expr | str]:
    """Yield the tests of a condition and the connectives between them."""
    node = node.unnest()
    if isinstance(node, exp.And | exp.Or):
        yield from _flatten(node.this)
        yield node.key
        yield from _flatten(node.expression)
    else:
        yield node


def _is_bare_name(node: exp.Expr) -> bool:
    return isinstance(node, exp.Column) and not node.table
