"""What constructs need to explain themselves in plain English."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from latticework.sql.tree import AnyCase, Expression, Value
from latticework.structures.database.schema import Column, Key, Node, Schema
from latticework.text.words import split_name

if TYPE_CHECKING:
    from latticework.sql.constructs.query import Query


@dataclass(frozen=True)
class Explainer:
    schema: Schema
    query: "Query"

    def name(self, node: Node) -> str:
        return " ".join(split_name(self.schema.bare_name(node)))

    def column(self, column: Column, via: Key | None = None) -> str:
        """Name a column, with its table if the query has another column of that name."""
        name = self.name(column)
        if via:
            return f"{name} of the row that {self.name(via.columns[0])} refers to"
        others = [table for table, _ in self.query.occurrences if table != column.table]
        if any(self.schema.find(table.name, column.name) for table in others):
            return f"{self.name(column.table)} {name}"
        return name

    def operand(self, expression: Expression) -> str:
        """Explain a part of an expression, in brackets if the words after it could be taken for its own."""
        text = expression.explain(self)
        return f"({text})" if expression.rule in ("+", "-", "*", "/", "percentage", "filtered", "share") else text

    def value(self, value: Value | None) -> str:
        if isinstance(value, AnyCase):
            return f"'{value.text}' in any letter case"
        return f"'{value}'" if isinstance(value, str) else str(value).lower()


def listed(phrases: Iterable[str]) -> str:
    *others, last = phrases
    return f"{', '.join(others)} and {last}" if others else last
