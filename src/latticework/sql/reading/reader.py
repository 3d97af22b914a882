"""What constructs need to read themselves from SQL: the names in scope, and each other."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Self

from latticework.sql.choices import OutsideGrammarError
from latticework.sql.syntax import exp
from latticework.sql.tree import Condition, Expression, Occurrence, Value
from latticework.structures.database.schema import Column, Key, Node, Schema, Table


def outside(node: exp.Expr) -> OutsideGrammarError:
    return OutsideGrammarError(f"the grammar has nothing like {node.sql('sqlite')[:80]}")


@dataclass
class Reader:
    """Reads the parts of one SELECT.

    Args:
        rules: The checkpoint's. An idiom that it lacks is read the long way, if there is one.
        today: The day on which the query was right.
    """

    schema: Schema
    expressions: Sequence[type[Expression]]
    conditions: Sequence[type[Condition]]
    rules: Collection[str]
    today: date
    occurrences: dict[str, Occurrence] = field(default_factory=dict)  # by alias
    outer: Self | None = None

    def nested(self) -> Self:
        return replace(self, occurrences={}, outer=self)

    def expression(self, node: exp.Expr) -> Expression:
        node = node.unalias()
        for construct in self.expressions:
            if expression := construct.read(node, self):
                return expression
        raise outside(node)

    def condition(self, node: exp.Expr, is_negated: bool = False) -> Condition:
        if isinstance(node, exp.Not):
            return self.condition(node.this, not is_negated)
        for construct in self.conditions:
            if condition := construct.read(node, self, is_negated != bool(node.args.get("negate"))):
                return condition
        raise outside(node)

    def columns_of(self, source: exp.Table) -> list[Column]:
        table = self._table(source)
        return self.schema.tables[table] if isinstance(table, Table) else []

    def add_table(self, source: exp.Expr) -> None:
        if not isinstance(source, exp.Table):
            raise outside(source)
        table = self._table(source)
        if not isinstance(table, Table):
            raise ValueError(f"the database has no table {source.name}")
        alias = source.alias_or_name.lower()
        self.occurrences[table.name.lower() if alias in self.occurrences else alias] = Occurrence(table)

    def find(self, node: exp.Expr) -> tuple[str, Column] | None:
        """Return the column that a node names among this query's own tables, with its table's alias."""
        if not isinstance(node, exp.Column):
            return None
        qualifier = node.table.lower()
        is_loose = qualifier not in self.occurrences  # a table's own name, although it has an alias
        for alias, (table, _) in self.occurrences.items():
            is_meant = qualifier in ("", alias) or (is_loose and qualifier == self.schema.bare_name(table).lower())
            if is_meant and isinstance(column := self.schema.find(table.name, node.name), Column):
                return alias, column
        return None

    def encloses(self, node: exp.Expr) -> bool:
        """Tell whether a node names a column of a query around this one."""
        return self.outer is not None and (self.outer.find(node) is not None or self.outer.encloses(node))

    def key_between(self, column: Column, target: Column) -> Key | None:
        key = Key((column,), (target,))
        return key if key in self.schema.keys else None

    def value(self, node: exp.Expr) -> Value | None:
        """Return a node's value if it is a literal."""
        if isinstance(node, exp.Boolean):
            return int(node.this)
        if node.is_number:
            return int(node.to_py()) if node.is_int else float(node.to_py())
        is_quoted = isinstance(node, exp.Column) and not node.table and node.this.args.get("quoted")
        # SQLite reads "Paris" as a string if no column has that name.
        return node.name if node.is_string or (is_quoted and not self.find(node)) else None

    def _table(self, source: exp.Table) -> Node | None:
        return self.schema.find(f"{source.db}.{source.name}") or self.schema.find(source.name)
