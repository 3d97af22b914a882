"""Conditions on other rows: a comparison with a subquery, and whether a row has related ones."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Self

from latticework.sql.choices import Place, Slot, Steps
from latticework.sql.constructs.columns import Field
from latticework.sql.constructs.comparisons import OPPOSITES, RELATIONS, WORDS, relation_of
from latticework.sql.constructs.connectives import all_of
from latticework.sql.constructs.query import Query
from latticework.sql.constructs.statement import MAX_QUERIES, Statement
from latticework.sql.derivation import Details, Skeleton
from latticework.sql.explainer import Explainer
from latticework.sql.joins import derive_joins
from latticework.sql.reading.clauses import read_rows, read_statement
from latticework.sql.reading.reader import Reader
from latticework.sql.syntax import exp, operands_of
from latticework.sql.tree import Condition, Expression
from latticework.sql.writing.writer import Writer
from latticework.structures.database.schema import Key, Table

NESTED_OPERATORS = (*RELATIONS, "in", "not in")


@dataclass
class Nested(Condition):
    rules = ("nested",)
    left: Expression = field(default_factory=Field)
    operator: str = "="
    statement: Statement = field(default_factory=Statement)

    @classmethod
    def read(cls, node: exp.Expr, reader: Reader, is_negated: bool) -> Self | None:
        operator = "in" if isinstance(node, exp.In) else relation_of(node)
        subquery = node.args.get("query") or node.args.get("expression")
        if operator is None or not isinstance(subquery, exp.Subquery):
            return None
        if is_negated:
            operator = OPPOSITES.get(operator, "not in")
        return cls("nested", reader.expression(node.this), operator, read_statement(subquery, reader.nested()))

    @classmethod
    def offered(cls, place: Place, skeleton: Skeleton) -> Collection[str]:
        return cls.rules if skeleton.promised < MAX_QUERIES and not skeleton.is_closed else ()

    def outline(self, place: Place, skeleton: Skeleton) -> Steps[None]:
        yield from self.statement.outline(skeleton, width=1)

    def derive(self, slot: Slot, details: Details) -> Steps[None]:
        self.left = yield from details.expression(self.left, slot)
        self.operator = yield from details.scope.choose("nested operator", NESTED_OPERATORS, self.operator, slot.place)

    def write(self, writer: Writer) -> exp.Expr:
        left = writer.quantity(self.left) if self.operator in ("<", ">", "<=", ">=") else self.left.write(writer)
        select = self.statement.write(writer, without_nulls=self.operator == "not in")
        if self.operator in RELATIONS:
            return RELATIONS[self.operator](this=left, expression=exp.Subquery(this=writer.scalar(select)))
        test = exp.In(this=left, query=exp.Subquery(this=select))
        return test if self.operator == "in" else exp.Not(this=test)

    def explain(self, explainer: Explainer) -> str:
        words = WORDS | {"in": "is among", "not in": "is not among"}
        return f"{self.left.explain(explainer)} {words[self.operator]} ({self.statement.explain(explainer.schema)})"


@dataclass
class Related(Condition):
    """Whether any row of another table refers to this one. Keys decide, so that namesakes are told apart."""

    rules = ("with", "without")
    key: Key | None = None
    rows: Query = field(default_factory=Query)  # has no items

    @classmethod
    def read(cls, node: exp.Expr, reader: Reader, is_negated: bool) -> Self | None:
        select = (
            node.this if isinstance(node, exp.Exists) else node.args["query"].this if node.args.get("query") else None
        )
        if not isinstance(select, exp.Select) or "condition: without" not in reader.rules:
            return None
        if any(select.args.get(clause) for clause in ("group", "having", "limit")):
            return None
        inner, select = reader.nested(), select.copy()
        for source in (select.args["from_"], *select.args.get("joins", ())):
            inner.add_table(source.this)
        if isinstance(node, exp.In):
            key = _key(select.expressions[0], inner, node.this, reader)
        else:
            key = _take_correlation(select, inner, reader)
        if key is None:
            return None
        return cls("without" if is_negated else "with", key, read_rows(select, reader.nested()))

    @classmethod
    def offered(cls, place: Place, skeleton: Skeleton) -> Collection[str]:
        return cls.rules if place.clause in ("where", "select") and skeleton.has_keys else ()

    def outline(self, place: Place, skeleton: Skeleton) -> Steps[None]:
        self.rows.where = yield from skeleton.optional_condition(self.rows.where, place._replace(clause="related"))

    def derive(self, slot: Slot, details: Details) -> Steps[None]:
        scope, place = details.scope, slot.place._replace(clause="related")
        keys = details.keys()
        tables: list[Table] = list(dict.fromkeys(column.table for column in keys))
        table = yield from scope.choose("table", tables, self.key and self.key.tables[0], place)
        columns = [column for column in keys if column.table == table]
        self.key = keys[(yield from scope.choose("key", columns, self.key and self.key.columns[0], place))]
        details.need(self.key.tables[1])
        inner = Details(details.skeleton, self.rows, details.number, needed=[table])
        yield from inner.tests(self.rows.where, place)
        yield from derive_joins(inner)

    def write(self, writer: Writer) -> exp.Expr:
        assert self.key is not None
        outer = writer.qualified()
        inner = writer.within(self.rows, hidden=self.key.tables[1])
        links = [
            exp.EQ(this=inner.column(own), expression=outer.column(other)) for own, other in zip(*self.key, strict=True)
        ]
        select = self.rows.write_rows(inner)
        filters = [select.args["where"].this] if select.args.get("where") else []
        select.set("expressions", [writer.literal(1)])
        select.set("where", exp.Where(this=all_of([*links, *filters])))
        return exp.Exists(this=select) if self.rule == "with" else exp.Not(this=exp.Exists(this=select))

    def explain(self, explainer: Explainer) -> str:
        assert self.key is not None
        inner, parent = Explainer(explainer.schema, self.rows), self.key.tables[1]
        rows = f"row of {self.rows.explain_rows(inner)}"
        link = f"refers to the row of {explainer.name(parent)} by {explainer.name(self.key.columns[0])}"
        return f"{'some' if self.rule == 'with' else 'no'} {f'({rows})' if self.rows.where else rows} {link}"


def _key(child: exp.Expr, inner: Reader, parent: exp.Expr, outer: Reader) -> Key | None:
    column, target = inner.find(child), outer.find(parent)
    if column is None or target is None or outer.occurrences[target[0]].via:
        return None
    return inner.key_between(column[1], target[1])


def _take_correlation(select: exp.Select, inner: Reader, outer: Reader) -> Key | None:
    """Remove the test that ties a subquery to its query along a key, and return that key."""
    tests = list(operands_of(select.args["where"].this, exp.And)) if select.args.get("where") else []
    for test in tests:
        for child, parent in (
            ((test.this, test.expression), (test.expression, test.this)) if isinstance(test, exp.EQ) else ()
        ):
            if key := _key(child, inner, parent, outer):
                others = [other.copy() for other in tests if other is not test]
                select.set("where", exp.Where(this=exp.and_(*others, wrap=False)) if others else None)
                return key
    return None
