"""Writes for the engines that refuse what SQLite lets pass, so that they give SQLite's rows."""

from collections.abc import Iterator
from dataclasses import dataclass

from latticework.sql.joins import equal_columns
from latticework.sql.syntax import Dialect, exp
from latticework.sql.tree import Occurrence
from latticework.sql.writing.writer import Writer
from latticework.structures.database.schema import Column


@dataclass(frozen=True)
class StrictWriter(Writer):
    def spells_out_star(self) -> bool:
        return super().spells_out_star() or bool(self.query.group)

    def ordered(self, key: exp.Expr, is_descending: bool, has_nulls: bool) -> exp.Ordered:
        """Where no NULL is expected, an ascending order is left to the engine, which spares emulating another."""
        is_nulls_small = Dialect.get_or_raise(self.dialect).NULL_ORDERING == "nulls_are_small"
        return super().ordered(key, is_descending, has_nulls or not is_nulls_small)

    def scalar(self, select: exp.Query) -> exp.Query:
        is_one_group = not select.args.get("group") and any(map(_aggregates, select.expressions))
        return select if is_one_group or select.args.get("limit") else select.limit(1, copy=False)

    def grouped(self, select: exp.Select) -> exp.Select:
        """Group by each loose column that has one value in a group, and let an aggregate stand in for the others."""
        _make_distinct_sortable(select)
        if not select.args.get("group") and not any(map(_aggregates, select.expressions)):
            return select
        keys = list(select.args["group"].expressions) if select.args.get("group") else []
        fixed, extreme = self._fixed_by(keys), self._extreme(select)
        clauses = [*select.expressions, *(select.args.get(name) for name in ("having", "order"))]
        for column in [column for clause in clauses if clause for column in _loose_columns(clause, keys)]:
            if column not in fixed:
                column.replace(self.stand_in(column.copy(), extreme and extreme.copy()))
            elif column not in select.args["group"].expressions:
                select.args["group"].append("expressions", column.copy())
        return select

    def stand_in(self, column: exp.Expr, order: exp.Expr | None) -> exp.Expr:
        """Take a column from one row of its group: the first in `order`, if there is one."""
        return exp.Min(this=column)

    def _extreme(self, select: exp.Select) -> exp.Expr | None:
        """SQLite takes a loose column from the row with the least or greatest value, if one is asked for."""
        order = [key.this for key in select.args["order"].expressions] if select.args.get("order") else []
        extremes = [item for item in (*select.expressions, *order) if isinstance(item, exp.Max | exp.Min)]
        if not extremes:
            return None
        return self.ordered(extremes[-1].this.copy(), isinstance(extremes[-1], exp.Max), has_nulls=True)

    def _fixed_by(self, keys: list[exp.Expr]) -> list[exp.Expr]:
        """Return the columns that have one value in a group: those that its keys lead to, by joins and primary keys."""
        schema = self.schema
        nodes = {
            (occurrence, column): self.column(column, occurrence)
            for occurrence in self.query.occurrences
            for column in schema.tables[occurrence.table]
            if column not in schema.formulas
        }
        fixed = {place for place, node in nodes.items() if node in keys}
        while (grown := fixed | set(self._determined_by(fixed))) != fixed:
            fixed = grown
        return [node for place, node in nodes.items() if place in fixed]

    def _determined_by(self, fixed: set[tuple[Occurrence, Column]]) -> Iterator[tuple[Occurrence, Column]]:
        equal = equal_columns(self.query.joins if self.query.join == "inner" else ())
        for occurrence, column in fixed:
            if occurrence.via is None:
                yield from ((Occurrence(other.table), other) for other in equal.get(column, ()))
        for occurrence in self.query.occurrences:
            columns = self.schema.tables[occurrence.table]
            key = {(occurrence, column) for column in columns if column in self.schema.primary_keys}
            if key and key <= fixed:
                yield from ((occurrence, column) for column in columns)


def _is_aggregate(node: exp.Expr) -> bool:
    return isinstance(node, exp.AggFunc) and not isinstance(node.parent, exp.Window)


def _aggregates(node: exp.Expr) -> bool:
    return any(map(_is_aggregate, node.walk(prune=lambda part: isinstance(part, exp.Query))))


def _loose_columns(clause: exp.Expr, keys: list[exp.Expr]) -> Iterator[exp.Expr]:
    def is_settled(node: exp.Expr) -> bool:
        return node in keys or _is_aggregate(node) or isinstance(node, exp.Query)

    return (node for node in clause.walk(prune=is_settled) if isinstance(node, exp.Column) and node not in keys)


def _make_distinct_sortable(select: exp.Select) -> None:
    """DISTINCT allows no order by what is not selected. A GROUP BY does the same job, and allows it."""
    order = select.args["order"].expressions if select.args.get("order") else []
    unselected = [key for key in order if key.this not in select.expressions]
    if not select.args.get("distinct") or not unselected or select.is_star:
        return
    select.set("distinct", None)
    if not select.args.get("group") and not any(map(_aggregates, select.expressions)):
        select.set(
            "group", exp.Group(expressions=[item.copy() for item in select.expressions if not item.find(exp.Window)])
        )
        for key in unselected:
            key.set("this", (exp.Max if key.args.get("desc") else exp.Min)(this=key.this))
