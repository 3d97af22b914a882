"""Expressions that name something: a column, all columns, or an earlier item."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from latticework.sql.choices import OutsideGrammarError, Slot, Steps
from latticework.sql.derivation import Details
from latticework.sql.explainer import Explainer
from latticework.sql.reading.reader import Reader
from latticework.sql.syntax import exp
from latticework.sql.tree import Expression, Occurrence
from latticework.sql.writing.writer import Writer
from latticework.structures.database.schema import Column, Key, Table
from latticework.text.words import split_name

MAX_ITEMS = 8  # in a SELECT
POSITIONS = [str(position) for position in range(1, MAX_ITEMS + 1)]
SCALES = ("as stored", "whole units")
MINOR_UNITS = {"cents", "cent", "pence", "pennies", "minor"}
BLANK = Column(Table(""), "")


def holds_cents(column: Column) -> bool:
    return not MINOR_UNITS.isdisjoint(split_name(column.name))


@dataclass
class Field(Expression):
    """A column of a table's occurrence. It may be one that the user has defined, and cents may become whole units."""

    rules = ("column", "via")
    column: Column = BLANK
    via: Key | None = None
    scale: str = "as stored"
    is_metric: bool = False

    @property
    def aggregates(self) -> bool:
        return self.is_metric

    @property
    def origin(self) -> Column:
        return self.column

    @property
    def is_repeatable(self) -> bool:
        return False

    @classmethod
    def read(cls, node: exp.Expr, reader: Reader) -> Self | None:
        if not isinstance(node, exp.Column) or node.is_star:
            return None
        if found := reader.find(node):
            alias, column = found
            via = reader.occurrences[alias].via
            return cls("via" if via else "column", column, via, is_metric=column in reader.schema.metrics)
        if reader.encloses(node):
            raise OutsideGrammarError(f"a subquery may refer to its query only along a key, not by {node.sql()}")
        raise ValueError(f"the query's tables have no column {node.sql()}")

    @classmethod
    def offered(cls, slot: Slot, details: Details) -> Collection[str]:
        if slot.kind == "date" and not details.columns("date"):
            return ()
        return cls.rules if slot.kind != "date" and cls._second_occurrences(slot, details) else ("column",)

    def derive(self, slot: Slot, details: Details) -> Steps[None]:
        scope = details.scope
        if self.rule == "via":
            keys = self._second_occurrences(slot, details)
            key = yield from scope.choose("key", list(keys), self.via and self.via.columns[0], slot.place)
            self.via = keys[key]
            details.need(key.table)
            if self.via not in details.vias:
                details.vias.append(self.via)
            options = [column for column in details.columns(slot.kind) if column.table == self.via.tables[1]]
        else:
            options = self.options(slot, details)
        self.point_at((yield from scope.choose("column", options, self.column, slot.place)), details)
        if slot.place.clause == "select" and not slot.is_compared and self.is_scalable(details):
            self.scale = yield from scope.refine("scale", SCALES, self.scale, slot.place)
        elif self.scale != "as stored":
            raise OutsideGrammarError("the grammar turns cents into whole units only in a result")

    @staticmethod
    def options(slot: Slot, details: Details) -> list[Column]:
        columns = details.columns(slot.kind, slot.may_aggregate) or details.columns()
        return [column for column in columns if column not in slot.taken] or columns

    def point_at(self, column: Column, details: Details) -> None:
        self.column = column
        self.is_metric = column in details.scope.schema.metrics
        if self.via is None:
            details.need(column.table)

    def is_scalable(self, details: Details) -> bool:
        return holds_cents(self.column) and details.scope.schema.types[self.column] == "number"

    def write(self, writer: Writer) -> exp.Expr:
        if self.scale != "as stored":
            return writer.quotient(writer.quantity(self.as_stored()), writer.literal(100.0))
        node = writer.column(self.column, Occurrence(self.column.table, self.via))
        for star in list(node.find_all(exp.Star)) if self.is_metric else ():
            star.replace(writer.query.counted(writer))
        return node

    def as_stored(self) -> "Field":
        return Field(self.rule, self.column, self.via)

    def explain(self, explainer: Explainer) -> str:
        name = explainer.column(self.column, self.via)
        if formula := explainer.schema.formulas.get(self.column):
            name += f" (defined as {formula.sql})"
        return name if self.scale == "as stored" else f"{name} divided by 100"

    @staticmethod
    def _second_occurrences(slot: Slot, details: Details) -> dict[Column, Key]:
        """Return the keys that may bring a table in again: those to their own table, or to one with other keys."""
        schema = details.scope.schema
        keys = {column: key for column, key in details.keys().items() if key in schema.rival_keys}
        usable = {column.table for column in details.columns(slot.kind)}
        return {column: key for column, key in keys.items() if key.tables[1] in usable}


@dataclass
class Star(Expression):
    rules = ("star",)

    @property
    def is_repeatable(self) -> bool:
        return False

    @classmethod
    def read(cls, node: exp.Expr, reader: Reader) -> Self | None:
        is_all = isinstance(node, exp.Star) or (node.is_star and len(reader.occurrences) == 1)
        return cls() if is_all else None

    @classmethod
    def offered(cls, slot: Slot, details: Details) -> Collection[str]:
        return cls.rules if slot.may_be_star else ()

    def derive(self, slot: Slot, details: Details) -> Steps[None]:
        yield from ()

    def write(self, writer: Writer) -> exp.Expr:
        return exp.Star()

    def explain(self, explainer: Explainer) -> str:
        return "all columns"


@dataclass
class Item(Expression):
    """An item of SELECT, as a key to group or to sort by. One action spares deriving it again."""

    rules = ("item",)
    position: str = "1"
    target: Expression | None = None

    @property
    def item(self) -> Expression:
        assert self.target is not None
        return self.target

    @classmethod
    def read(cls, node: exp.Expr, reader: Reader) -> None:
        """SQL has no such construct: the query finds the keys that repeat its items."""

    @classmethod
    def offered(cls, slot: Slot, details: Details) -> Collection[str]:
        return cls.rules if cls._positions(slot, details) else ()

    def derive(self, slot: Slot, details: Details) -> Steps[None]:
        positions = self._positions(slot, details)
        self.position = yield from details.scope.choose("position", positions, self.position, slot.place)
        self.target = details.query.select[int(self.position) - 1]

    def write(self, writer: Writer) -> exp.Expr:
        return self.item.write(writer)

    def explain(self, explainer: Explainer) -> str:
        return self.item.explain(explainer)

    @staticmethod
    def _positions(slot: Slot, details: Details) -> list[str]:
        if slot.place.clause not in ("group", "order", "limit") or slot.within:
            return []
        return [
            position
            for position, item in zip(POSITIONS, details.query.select, strict=False)
            if item.is_repeatable and (slot.may_aggregate or not item.aggregates)
        ]
