"""Values that depend on the other rows of a result."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Self

from latticework.sql.choices import Slot, Steps
from latticework.sql.constructs.columns import Field
from latticework.sql.derivation import Details
from latticework.sql.explainer import Explainer, listed
from latticework.sql.reading.reader import Reader
from latticework.sql.syntax import exp, factors
from latticework.sql.tree import Expression
from latticework.sql.writing.writer import Writer, bracketed

DIRECTIONS = ("asc", "desc")
PHRASES = {
    "running total": "the running total of {}",
    "previous": "the previous row's value of {}",
    "change": "the change in {} from the previous row",
    "growth": "the percentage change in {} from the previous row",
}


@dataclass
class Series(Expression):
    """A measure along the query's timeline. Each of the query's other groups has a series of its own."""

    rules = tuple(PHRASES)
    measure: Expression = field(default_factory=Field)

    @property
    def is_repeatable(self) -> bool:
        return False

    @classmethod
    def read(cls, node: exp.Expr, reader: Reader) -> Self | None:
        constant, above, below = factors(node)
        if (
            constant == 100
            and len(above) == len(below) == 1
            and _is_change(above[0])
            and above[0].expression == below[0]
        ):
            return cls("growth", reader.expression(above[0].this))
        if _is_change(node):
            return cls("change", reader.expression(node.this))
        if _is_over(node, exp.Lag):
            return cls("previous", reader.expression(node.this.this))
        if _is_over(node, exp.Sum) and node.args.get("order") and not node.args.get("spec"):
            return cls("running total", reader.expression(node.this.this))
        return None

    @classmethod
    def offered(cls, slot: Slot, details: Details) -> Collection[str]:
        has_timeline = slot.is_item and slot.place.item > 0 and details.query.timeline(slot.place.item) is not None
        return cls.rules if has_timeline and details.columns("number") else ()

    def derive(self, slot: Slot, details: Details) -> Steps[None]:
        self.measure = yield from details.expression(self.measure, slot.inside(self.rule, "number"))

    def write(self, writer: Writer) -> exp.Expr:
        if self.rule == "running total":
            return self._over(exp.Sum, writer)
        if self.rule == "previous":
            return self._over(exp.Lag, writer)
        change = exp.Sub(this=bracketed(writer.quantity(self.measure)), expression=self._over(exp.Lag, writer))
        return change if self.rule == "change" else writer.percentage(change, self._over(exp.Lag, writer))

    def explain(self, explainer: Explainer) -> str:
        timeline, others = explainer.query.series_keys()
        text = f"{PHRASES[self.rule].format(explainer.operand(self.measure))}, along {timeline.explain(explainer)}"
        return f"{text} within each {listed(key.explain(explainer) for key in others)}" if others else text

    def _over(self, function: type[exp.Func], writer: Writer) -> exp.Expr:
        timeline, others = writer.query.series_keys()
        order = exp.Order(expressions=[writer.ordered(timeline.write(writer), is_descending=False, has_nulls=False)])
        partition = [key.write(writer) for key in others]
        return exp.Window(this=function(this=writer.quantity(self.measure)), partition_by=partition, order=order)


@dataclass
class Rank(Expression):
    """A row's place by a measure. Rows that tie share a place."""

    rules = ("rank",)
    measure: Expression = field(default_factory=Field)
    direction: str = "desc"

    @property
    def is_repeatable(self) -> bool:
        return False

    @classmethod
    def read(cls, node: exp.Expr, reader: Reader) -> Self | None:
        if not _is_over(node, exp.Rank) or node.args.get("partition_by") or not node.args.get("order"):
            return None
        key, *others = node.args["order"].expressions
        return None if others else cls("rank", reader.expression(key.this), "desc" if key.args.get("desc") else "asc")

    @classmethod
    def offered(cls, slot: Slot, details: Details) -> Collection[str]:
        return cls.rules if slot.is_item else ()

    def derive(self, slot: Slot, details: Details) -> Steps[None]:
        self.measure = yield from details.expression(self.measure, slot.inside(self.rule))
        self.direction = yield from details.scope.choose("direction", DIRECTIONS, self.direction, slot.place)

    def write(self, writer: Writer) -> exp.Expr:
        key = writer.ordered(writer.quantity(self.measure), self.direction == "desc", has_nulls=True)
        return exp.Window(this=exp.Rank(), order=exp.Order(expressions=[key]))

    def explain(self, explainer: Explainer) -> str:
        first = "highest" if self.direction == "desc" else "lowest"
        return f"the rank by {self.measure.explain(explainer)} (1 is the {first})"


@dataclass
class ShareOfTotal(Expression):
    """A row's measure as a percentage of that of all rows of the result."""

    rules = ("share of total",)
    measure: Expression = field(default_factory=Field)

    @property
    def is_repeatable(self) -> bool:
        return False

    @classmethod
    def read(cls, node: exp.Expr, reader: Reader) -> Self | None:
        constant, above, below = factors(node)
        if constant != 100 or len(above) != 1 or len(below) != 1:
            return None
        [part], [total] = above, below
        is_window = _is_over(total, exp.Sum) and total.this.this == part and not total.args.get("partition_by")
        is_subquery = isinstance(total, exp.Subquery) and isinstance(total.this, exp.Select)
        is_total = is_window or (
            is_subquery and _bare(total.this.expressions[0]) in (_bare(part), f"sum({_bare(part)})")
        )
        return cls(measure=reader.expression(part)) if is_total else None

    @classmethod
    def offered(cls, slot: Slot, details: Details) -> Collection[str]:
        return cls.rules if slot.is_item and slot.place.item > 0 and details.columns("number") else ()

    def derive(self, slot: Slot, details: Details) -> Steps[None]:
        self.measure = yield from details.expression(self.measure, slot.inside(self.rule, "number"))

    def write(self, writer: Writer) -> exp.Expr:
        total = exp.Window(this=exp.Sum(this=writer.quantity(self.measure)))
        return writer.percentage(writer.quantity(self.measure), total)

    def explain(self, explainer: Explainer) -> str:
        return f"{explainer.operand(self.measure)} as a percentage of its total"


def _is_over(node: exp.Expr, function: type[exp.Expr]) -> bool:
    return isinstance(node, exp.Window) and isinstance(node.this, function) and not node.this.args.get("offset")


def _is_change(node: exp.Expr) -> bool:
    return isinstance(node, exp.Sub) and _is_over(node.expression, exp.Lag) and node.expression.this.this == node.this


def _bare(node: exp.Expr) -> str:
    """Spell an expression without the tables of its columns."""
    return node.transform(lambda part: exp.column(part.name) if isinstance(part, exp.Column) else part).sql().lower()
