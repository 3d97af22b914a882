"""What constructs need to write themselves as sqlglot's tree. This writer is SQLite's; others adapt it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

from latticework.sql.syntax import exp, parsed
from latticework.sql.tree import Expression, Occurrence, Value
from latticework.sql.writing.idioms import IDIOMS
from latticework.sql.writing.names import is_plain
from latticework.sql.writing.printing import spelt
from latticework.structures.database.schema import Column, Schema, Table

if TYPE_CHECKING:
    from latticework.sql.constructs.query import Query


@dataclass(frozen=True)
class Writer:
    schema: Schema
    query: "Query"
    dialect: str = "sqlite"
    aliases: Mapping[Occurrence, str] = field(default_factory=dict)
    qualifies: bool = False

    @property
    def idioms(self) -> Mapping[str, str]:
        return IDIOMS[self.dialect]

    def within(self, query: "Query", hidden: Table | None = None) -> Self:
        """Return the writer of a query. `hidden` is a table of the query around it, which it must not shadow."""
        taken = {self.schema.bare_name(table).lower() for table in self.schema.tables}
        taken |= {alias.lower() for alias in self.aliases.values()}
        aliases = {}
        for occurrence in query.occurrences:
            if occurrence.via or occurrence.table == hidden:
                alias = _role(occurrence)
                while alias in taken:
                    alias += "_"
                aliases[occurrence] = alias
                taken.add(alias)
        return replace(self, query=query, aliases=aliases, qualifies=len(query.occurrences) > 1 or hidden is not None)

    def qualified(self) -> Self:
        return replace(self, qualifies=True)

    def may_be_null(self, column: Column) -> bool:
        schema = self.schema
        return column in schema.with_nulls or (column in schema.unsampled and column not in schema.primary_keys)

    def spells_out_star(self) -> bool:
        """Tell whether `*` must be written as a list of columns, since it would give hidden ones away."""
        return any(table in self.schema.partly_hidden for table, _ in self.query.occurrences)

    def identifier(self, name: str) -> exp.Identifier:
        return exp.Identifier(this=name, quoted=not is_plain(name))

    def table(self, occurrence: Occurrence) -> exp.Table:
        *path, name = map(self.identifier, self.schema.paths.get(occurrence.table, occurrence.table))
        table = exp.Table(this=name, db=path[0] if path else None)
        if occurrence in self.aliases:
            table.set("alias", exp.TableAlias(this=self.identifier(self.aliases[occurrence])))
        return table

    def column(self, column: Column, occurrence: Occurrence | None = None) -> exp.Expr:
        """Write a column, or the formula that defines it."""
        occurrence = occurrence or Occurrence(column.table)
        if formula := self.schema.formulas.get(column):
            tree = exp.Paren(this=parsed(*formula))
            for part in list(tree.find_all(exp.Column)):
                part.replace(self.stored(Column(column.table, part.name), occurrence))
            return tree if isinstance(tree.this, exp.Binary | exp.Predicate | exp.Unary) else tree.this
        node = self.stored(column, occurrence)
        if scale := self.schema.epochs.get(column):
            return self.idiom("epoch", node if scale == 1 else self.quotient(node, self.literal(scale)))
        return node

    def stored(self, column: Column, occurrence: Occurrence) -> exp.Expr:
        name = self.identifier(column.name)
        if occurrence in self.aliases:
            return exp.Column(this=name, table=self.identifier(self.aliases[occurrence]))
        if not self.qualifies:
            return exp.Column(this=name)
        table = self.table(occurrence)
        return exp.Column(this=name, table=table.this, db=table.args["db"])

    def literal(self, value: Value | None) -> exp.Expr:
        if isinstance(value, bool):
            return exp.Boolean(this=value)
        return exp.Literal.string(value) if isinstance(value, str) else exp.Literal(this=repr(value), is_string=False)

    def day(self, iso_date: str) -> exp.Expr:
        return self.literal(iso_date)

    def bound(self, iso_date: str, column: Column | None) -> exp.Expr:
        """Write a bound of a period, as a column spells its dates."""
        if column not in self.schema.calendars:
            return self.day(iso_date)
        return self.literal(int(iso_date[:4]) if self.schema.calendars[column] == "year" else iso_date[:7])

    def quantity(self, expression: Expression) -> exp.Expr:
        """Write an expression whose size counts. As text, '9' would be more than '100', and 'N/A' more than both."""
        node, column = expression.write(self), expression.origin
        if not isinstance(node, exp.Column) or column not in self.schema.textual_numbers:
            return node
        for marker in self.schema.textual_numbers[column]:
            node = spelt("NULLIF({}, {})", node, self.literal(marker))
        return self.real(node)

    def real(self, node: exp.Expr) -> exp.Expr:
        return exp.Cast(this=node, to=exp.DataType(this=exp.DataType.Type.DOUBLE))

    def as_text(self, expression: Expression) -> exp.Expr:
        """Write an expression for a function of texts."""
        return expression.write(self)

    def quotient(self, dividend: exp.Expr, divisor: exp.Expr) -> exp.Expr:
        """Divide a real number. Division by zero gives NULL."""
        return exp.Div(this=dividend, expression=bracketed(divisor), typed=True, safe=True)

    def percentage(self, part: exp.Expr, whole: exp.Expr) -> exp.Expr:
        return self.quotient(exp.Mul(this=self.literal(100.0), expression=bracketed(part)), whole)

    def like(self, text: exp.Expr, pattern: str, is_negated: bool) -> exp.Expr:
        """Match a pattern in any letter case."""
        return self.escaped(exp.Like(this=text, expression=self.literal(pattern), negate=is_negated))

    def escaped(self, test: exp.Expr) -> exp.Expr:
        return exp.Escape(this=test, expression=self.literal("\\")) if "\\" in test.expression.name else test

    def has_element(self, expression: Expression, value: Value) -> exp.Expr | None:
        """If the expression is an array, test whether it holds the value."""
        return None

    def idiom(self, name: str, *operands: exp.Expr) -> exp.Expr:
        """Write a function that each dialect spells in its own way."""
        return spelt(self.idioms[name], *operands)

    def ordered(self, key: exp.Expr, is_descending: bool, has_nulls: bool) -> exp.Ordered:
        """NULL comes last: "the cheapest" does not ask for one without a price."""
        return exp.Ordered(this=key, desc=is_descending or None, nulls_first=not is_descending and not has_nulls)

    def scalar(self, select: exp.Query) -> exp.Query:
        """Make a subquery stand for one value. SQLite takes its first row."""
        return select

    def grouped(self, select: exp.Select) -> exp.Select:
        """Make a SELECT obey the dialect's rules for grouping. SQLite has none."""
        return select

    def finished(self, tree: exp.Query) -> exp.Query:
        """Make a whole statement obey the dialect's other rules."""
        return tree


def bracketed(node: exp.Expr) -> exp.Expr:
    return exp.Paren(this=node) if isinstance(node, exp.Binary) else node


def _role(occurrence: Occurrence) -> str:
    """Name an occurrence after its key: the table that `manager_id` leads to is `manager`."""
    if occurrence.via is None:
        return "other"
    return occurrence.via.columns[0].name.lower().removesuffix("id").rstrip("_") or "other"
