"""Aggregates, of all rows or of those that meet a condition, and the share that those make up."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Self

from latticework.sql.choices import Slot, Steps
from latticework.sql.constructs.columns import Field
from latticework.sql.constructs.comparisons import Comparison
from latticework.sql.derivation import Details
from latticework.sql.explainer import Explainer
from latticework.sql.reading.reader import Reader, outside
from latticework.sql.syntax import exp, factors
from latticework.sql.tree import Condition, Expression, Literal
from latticework.sql.writing.writer import Writer
from latticework.structures.database.schema import Column

FUNCTIONS: dict[str, type[exp.Func]] = {
    "count": exp.Count,
    "max": exp.Max,
    "min": exp.Min,
    "sum": exp.Sum,
    "avg": exp.Avg,
}
RULES = {function: rule for rule, function in FUNCTIONS.items()}
PHRASES = {
    "count": "the number of values of",
    "count distinct": "the number of different values of",
    "max": "the highest",
    "min": "the lowest",
    "sum": "the sum of",
    "avg": "the average of",
}


@dataclass
class Aggregate(Expression):
    rules = ("count(*)", "count", "count distinct", "max", "min", "sum", "avg")
    operand: Expression | None = None

    @property
    def aggregates(self) -> bool:
        return True

    @property
    def origin(self) -> Column | None:
        return self.operand.origin if self.operand and self.rule in ("max", "min") else None

    @property
    def is_repeatable(self) -> bool:
        """Naming a plain column again takes no more actions than pointing at the item."""
        return self.operand is not None and not (isinstance(self.operand, Field) and self.operand.scale == "as stored")

    @classmethod
    def read(cls, node: exp.Expr, reader: Reader) -> Self | None:
        if type(node) not in RULES or node.expressions:
            return None
        rule, argument = RULES[type(node)], node.this  # type: ignore[index]
        if rule == "count" and (argument is None or argument.is_star or argument.is_number):
            return cls("count(*)")
        if isinstance(argument, exp.Distinct):
            if rule in ("sum", "avg") or len(argument.expressions) != 1:
                raise outside(node)
            rule, argument = "count distinct" if rule == "count" else rule, argument.expressions[0]
        return cls(rule, reader.expression(argument))

    @classmethod
    def offered(cls, slot: Slot, details: Details) -> Collection[str]:
        if not slot.may_aggregate:
            return ()
        if slot.kind == "date":
            return ("max", "min") if details.columns("date") else ()
        return cls.rules if details.columns("number") else cls.rules[:-2]

    def derive(self, slot: Slot, details: Details) -> Steps[None]:
        if self.rule != "count(*)":
            kind = "number" if self.rule in ("sum", "avg") else "date" if slot.kind == "date" else "any"
            inner = slot.inside(self.rule, kind, may_aggregate=False)
            self.operand = yield from details.expression(self.operand or Field(), inner)

    def write(self, writer: Writer, only: Condition | None = None) -> exp.Expr:
        """Aggregate all rows, or `only` some. Cents are added up before they are divided, which keeps the sum exact."""
        operand = self.operand
        if isinstance(operand, Field) and operand.scale != "as stored" and "count" not in self.rule:
            cents = Aggregate(self.rule, operand.as_stored()).write(writer, only)
            return writer.quotient(cents, writer.literal(100.0))
        if operand is None:
            is_any_row = only is not None and writer.query.join == "inner"
            node = writer.literal(1) if is_any_row else writer.query.counted(writer)
        else:
            node = operand.write(writer) if "count" in self.rule else writer.quantity(operand)
        if only is not None:
            default = writer.literal(0) if self.rule == "sum" else None
            node = exp.Case(ifs=[exp.If(this=only.write(writer), true=node)], default=default)
        if self.rule == "count distinct":
            node = exp.Distinct(expressions=[node])
        return FUNCTIONS.get(self.rule, exp.Count)(this=node)

    def explain(self, explainer: Explainer) -> str:
        if self.operand is None:
            return "the number of rows"
        return f"{PHRASES[self.rule]} {explainer.operand(self.operand)}"


@dataclass
class Filtered(Expression):
    """An aggregate of the rows that meet a condition, or the percentage that it is of the aggregate of all rows."""

    rules = ("filtered", "share")
    aggregate: Expression = field(default_factory=Aggregate)
    condition: Condition = field(default_factory=Comparison)

    @classmethod
    def read(cls, node: exp.Expr, reader: Reader) -> Self | None:
        if "expression: share" not in reader.rules:
            return None
        constant, above, below = factors(node)
        if constant == 100 and len(above) == 1 and len(below) <= 1:
            return cls._read_share(above[0], below[0] if below else None, reader)
        return cls._read_part(node, reader)

    @classmethod
    def _read_share(cls, part: exp.Expr, whole: exp.Expr | None, reader: Reader) -> Self | None:
        if whole is None and isinstance(part, exp.Avg):
            part, whole = exp.Sum(this=part.this.copy()), exp.Count(this=exp.Star())
        if whole is None or type(whole) not in RULES:
            return None
        if isinstance(part, exp.Count) and isinstance(part.this, exp.Column):
            filtered = cls(condition=Comparison(left=reader.expression(part.this), operator="is not null"))
        elif (found := cls._read_part(part, reader)) is not None:
            filtered = found
        else:
            return None
        is_of_whole = filtered.aggregate == reader.expression(whole)
        return cls("share", filtered.aggregate, filtered.condition) if is_of_whole else None

    @classmethod
    def _read_part(cls, node: exp.Expr, reader: Reader) -> Self | None:
        """Read `sum(a > b)`, `sum(flag)`, `avg(CASE WHEN a > b THEN c END)` and `count(*) FILTER (WHERE a > b)`."""
        if isinstance(node, exp.Filter):
            return cls("filtered", reader.expression(node.this), reader.condition(node.expression.this))
        if type(node) not in RULES or node.this is None:
            return None
        argument, is_sum = node.this, isinstance(node, exp.Sum)
        if is_sum and isinstance(argument, exp.Predicate | exp.Connector | exp.Not):
            return cls(condition=reader.condition(argument))
        if is_sum and (found := reader.find(argument)) and reader.schema.types[found[1]] == "flag":
            return cls(condition=Comparison(left=reader.expression(argument), operands=[Literal(1)]))
        case = argument.expressions[0] if isinstance(argument, exp.Distinct) else argument
        if not isinstance(case, exp.Case) or case.this or len(case.args["ifs"]) != 1:
            return None
        [branch], default = case.args["ifs"], case.args.get("default")
        if default and not isinstance(default, exp.Null) and not (is_sum and reader.value(default) == 0):
            return None
        condition, value = reader.condition(branch.this), branch.args["true"]
        if reader.value(value) == 1 and (is_sum or isinstance(node, exp.Count)):
            return cls(condition=condition)
        rule = "count distinct" if case is not argument else RULES[type(node)]  # type: ignore[index]
        return cls("filtered", Aggregate(rule, reader.expression(value)), condition)

    @classmethod
    def offered(cls, slot: Slot, details: Details) -> Collection[str]:
        return cls.rules if slot.may_aggregate and slot.kind != "date" else ()

    def derive(self, slot: Slot, details: Details) -> Steps[None]:
        rules = Aggregate.rules if self.rule == "filtered" else ("count(*)", "count distinct", "sum")
        self.aggregate = yield from details.expression(self.aggregate, slot.inside(self.rule), only=rules)
        inner = slot.inside(self.rule, may_aggregate=False)
        self.condition = yield from details.inner_condition(self.condition, inner)

    def write(self, writer: Writer) -> exp.Expr:
        assert isinstance(self.aggregate, Aggregate)
        part = self.aggregate.write(writer, only=self.condition)
        return part if self.rule == "filtered" else writer.percentage(part, self.aggregate.write(writer))

    def explain(self, explainer: Explainer) -> str:
        aggregate, condition = self.aggregate.explain(explainer), self.condition.explain(explainer)
        if self.rule == "filtered":
            return f"{aggregate} in which {condition}"
        if self.aggregate.rule == "count(*)":
            return f"the percentage of rows in which {condition}"
        return f"the percentage of {aggregate} that comes from rows in which {condition}"
