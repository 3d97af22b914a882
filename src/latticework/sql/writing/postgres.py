"""Writes for PostgreSQL, whose types do not mix as SQLite's do."""

import re
from dataclasses import dataclass

from latticework.sql.syntax import exp
from latticework.sql.tree import Expression, Value
from latticework.sql.writing.printing import spelt
from latticework.sql.writing.strict import StrictWriter
from latticework.structures.database.schema import Column

STORAGE = {"text": "char|text|clob|^$", "number": r"^(?!interval|point)\w*(?:int|real|floa|doub|num|dec|serial)"}


@dataclass(frozen=True)
class PostgresWriter(StrictWriter):
    def identifier(self, name: str) -> exp.Identifier:
        """A name without quotes is read in lower case."""
        identifier = super().identifier(name)
        if name in self.schema.exact_names and name != name.lower():
            identifier.set("quoted", True)
        return identifier

    def compared(self, value: Value | None, column: Column | None) -> exp.Expr:
        """A quoted literal takes its column's type."""
        is_quoted = type(value) in (int, float) and self._storage(column) != "number"
        return self.literal(str(value) if is_quoted else value)

    def quantity(self, expression: Expression) -> exp.Expr:
        column = expression.origin
        is_boolean = column is not None and self.schema.declared.get(column, "").lower() == "boolean"
        return exp.cast(expression.write(self), "int") if is_boolean else super().quantity(expression)

    def as_text(self, expression: Expression) -> exp.Expr:
        node = expression.write(self)
        return node if self._storage(expression.origin) == "text" else exp.cast(node, "text")

    def like(self, text: exp.Expr, pattern: str, is_negated: bool) -> exp.Expr:
        return exp.ILike(this=text, expression=self.literal(pattern), negate=is_negated)

    def join(self, left: exp.Expr, right: exp.Expr, columns: tuple[Column, Column]) -> exp.Expr:
        if set(map(self._storage, columns)) == {"text", "number"}:
            left, right = exp.cast(left, "text"), exp.cast(right, "text")
        return super().join(left, right, columns)

    def stand_in(self, column: exp.Expr, order: exp.Expr | None) -> exp.Expr:
        return spelt("(array_agg({} ORDER BY {}))[1]", column, order) if order else spelt("(array_agg({}))[1]", column)

    def _storage(self, column: Column | None) -> str:
        if column is None or column in self.schema.formulas:
            return "number" if column is None else self.schema.types[column]
        declared = self.schema.declared.get(column, "").lower()
        return next((kind for kind, names in STORAGE.items() if re.search(names, declared)), "other")
