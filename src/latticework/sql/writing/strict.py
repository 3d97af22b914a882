"""Writes for the engines that refuse what SQLite lets pass, so that they give SQLite's rows."""

from dataclasses import dataclass
from typing import ClassVar

from latticework.sql.syntax import Dialect, exp
from latticework.sql.tree import AnyCase, Expression, Occurrence, Value
from latticework.sql.writing.coercion import Coercion, kind_of, marked
from latticework.sql.writing.derived import derived_from
from latticework.sql.writing.grouping import settle_loose_columns, sortable_distinct
from latticework.sql.writing.idioms import KINDS, ON_DATES
from latticework.sql.writing.names import PLAIN_NAME, RESERVED, is_plain
from latticework.sql.writing.printing import spelt
from latticework.sql.writing.writer import Writer
from latticework.structures.database.schema import Column
from latticework.structures.database.storage import storage_of


@dataclass(frozen=True)
class StrictWriter(Writer):
    """Standard SQL. `vendors.py` has where each dialect departs from it."""

    coercion: ClassVar[type[Coercion]] = Coercion

    def fold(self, name: str) -> str:
        """Return what a name without quotes stands for."""
        return name

    def identifier(self, name: str) -> exp.Identifier:
        is_exact = name in self.schema.exact_names or not PLAIN_NAME.fullmatch(name)
        stored = name if is_exact else self.fold(name)
        if is_plain(name) and name.lower() not in RESERVED.get(self.dialect, ()) and stored == self.fold(name):
            return exp.Identifier(this=name, quoted=False)
        return exp.Identifier(this=stored, quoted=True)

    def spells_out_star(self) -> bool:
        """A group or DISTINCT does not take every column as it is."""
        return super().spells_out_star() or bool(self.query.group) or self.query.distinct != "all"

    def storage(self, column: Column) -> str:
        return storage_of(self.schema.declared.get(column, ""), self.schema.types[column])

    def column(self, column: Column, occurrence: Occurrence | None = None) -> exp.Expr:
        node = super().column(column, occurrence)
        if column in self.schema.formulas:
            node.meta["is_formula"] = True
            return marked(node, self.storage(column))
        if column not in self.schema.epochs:
            node = self.usable(node, self.storage(column))
        node.meta["query"] = id(self.query)
        return node

    def stored(self, column: Column, occurrence: Occurrence) -> exp.Expr:
        node = marked(super().stored(column, occurrence), self.storage(column))
        node.meta["query"] = id(self.query)  # whose row it is of
        return node

    def usable(self, column: exp.Expr, storage: str) -> exp.Expr:
        """Mark a column with its kind, or convert it to one that can be compared and sorted."""
        return marked(column, "number" if storage == "money" else storage)

    def truth(self, holds: bool) -> exp.Expr:
        return self.literal(holds)

    def moment(self, iso_text: str) -> exp.Expr:
        """Write a date that is compared with a column of dates."""
        return marked(self.literal(iso_text), "date")

    def quantity(self, expression: Expression) -> exp.Expr:
        column = expression.origin
        is_text = column is not None and self.storage(column) == "text"
        return super().quantity(expression) if is_text else expression.write(self)

    def as_text(self, expression: Expression) -> exp.Expr:
        return self.coercion(self).text(expression.write(self))

    def like(self, text: exp.Expr, pattern: str, is_negated: bool) -> exp.Expr:
        return super().like(exp.Lower(this=text), pattern.lower(), is_negated)

    def has_element(self, expression: Expression, value: Value) -> exp.Expr | None:
        node = expression.write(self)
        if kind_of(node) != "array" or "element" not in self.idioms:
            return None
        if isinstance(value, AnyCase):
            return self.idiom("element", self.literal(value.text.lower()), exp.Lower(this=self.idiom("text", node)))
        return self.idiom("element", self.literal(str(value)), node)

    def idiom(self, name: str, *operands: exp.Expr) -> exp.Expr:
        if name in ON_DATES:
            operands = tuple(node if kind_of(node) == "date" else self.idiom("moment", node) for node in operands)
        return marked(super().idiom(name, *operands), KINDS.get(name, "number"))

    def ordered(self, key: exp.Expr, is_descending: bool, has_nulls: bool) -> exp.Ordered:
        """Where no NULL is expected, the order is left to the engine, which spares emulating another."""
        if has_nulls or self._may_be_null(key):
            return super().ordered(key, is_descending, has_nulls)
        ordering = Dialect.get_or_raise(self.dialect).NULL_ORDERING
        nulls_first = ordering == ("nulls_are_large" if is_descending else "nulls_are_small")
        is_left = not is_descending or not nulls_first  # a NULL that was not seen must not pass for the greatest
        return exp.Ordered(this=key, desc=is_descending or None, nulls_first=nulls_first and is_left)

    def best_first(self, extreme: exp.Expr) -> exp.Ordered:
        """Order rows so that the first is the one that a max() or a min() finds."""
        return self.ordered(extreme.this.copy(), isinstance(extreme, exp.Max), has_nulls=True)

    def first(self, value: exp.Expr, extreme: exp.Expr | None) -> exp.Expr:
        """Take a value from one row of its group: that of the `extreme`, if there is one."""
        if extreme is None:
            return exp.Min(this=value)
        return marked(spelt(self.idioms["first"], value, self.best_first(extreme)), kind_of(value))

    def allows_distinct(self, select: exp.Select, order: list[exp.Expr]) -> bool:
        return all(key.this in select.expressions for key in order)

    def scalar(self, select: exp.Query) -> exp.Query:
        items = select.expressions if isinstance(select, exp.Select) else []
        is_one_group = not select.args.get("group") and any(isinstance(item, exp.AggFunc) for item in items)
        limit = select.args.get("limit")
        if is_one_group or (limit and limit.expression.name in ("0", "1")):
            return select
        return (select if items else derived_from(select, "combined")).limit(1, copy=False)

    def grouped(self, select: exp.Select) -> exp.Select:
        settle_loose_columns(select, self)
        return sortable_distinct(select, self)

    def finished(self, tree: exp.Query) -> exp.Query:
        for subquery in list(tree.find_all(exp.Subquery)):
            if not subquery.this.args.get("limit"):
                subquery.this.set("order", None)  # which means nothing there, and SQL Server refuses
        self.coercion(self).apply(tree)
        return tree

    def _may_be_null(self, key: exp.Expr) -> bool:
        """Tell whether a NULL was seen in a column of the key, or may come of an outer join or a computation."""
        if self.query.join == "outer" or key.find(exp.Div, exp.Case, exp.Nullif) or "is_formula" in key.meta:
            return not isinstance(key, exp.Count)
        names = {column.name.lower() for column in key.find_all(exp.Column)}
        tables = {occurrence.table for occurrence in self.query.occurrences}
        return any(column.table in tables and column.name.lower() in names for column in self.schema.with_nulls)
