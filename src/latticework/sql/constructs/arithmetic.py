"""Arithmetic, its constants, and percentages."""

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import takewhile
from math import isclose
from typing import Self

from latticework.sql.choices import Slot, Steps
from latticework.sql.constructs.columns import Field, holds_cents
from latticework.sql.derivation import Details
from latticework.sql.explainer import Explainer
from latticework.sql.reading.reader import Reader
from latticework.sql.syntax import exp, factors
from latticework.sql.tree import Expression, Literal
from latticework.sql.writing.writer import Writer, bracketed

OPERATORS: dict[str, type[exp.Binary]] = {"+": exp.Add, "-": exp.Sub, "*": exp.Mul, "/": exp.Div}
WORDS = {"+": "plus", "-": "minus", "*": "times", "/": "divided by"}
CONSTANTS = ("1", "2", "3", "4", "7", "12", "24", "52", "60", "100", "365", "1000", "1024", "3600")  # need no mention


@dataclass
class Arithmetic(Expression):
    rules = tuple(OPERATORS)
    left: Expression = field(default_factory=Field)
    right: Expression = field(default_factory=Field)

    @classmethod
    def read(cls, node: exp.Expr, reader: Reader) -> Expression | None:
        rule = next((rule for rule, operator in OPERATORS.items() if isinstance(node, operator)), None)
        if rule is None:
            return None
        left, right = reader.expression(node.this), reader.expression(node.expression)
        return cls(rule, *(Brackets(operand=side) if isinstance(side, cls) else side for side in (left, right)))

    @classmethod
    def offered(cls, slot: Slot, details: Details) -> Collection[str]:
        """Arithmetic holds more of itself only in brackets."""
        around = set(takewhile(lambda rule: rule != "brackets", reversed(slot.within)))
        is_barred = around & {"count", "count distinct", *cls.rules} or slot.kind == "date"
        return cls.rules if details.columns("number") and not is_barred else ()

    def derive(self, slot: Slot, details: Details) -> Steps[None]:
        self.left = yield from details.expression(self.left, slot.inside(self.rule, "number"))
        self.right = yield from details.expression(self.right, slot.inside(self.rule, "number"))

    def write(self, writer: Writer) -> exp.Expr:
        left, right = writer.quantity(self.left), writer.quantity(self.right)
        if self.rule == "/":
            return writer.quotient(writer.real(left.unnest()), right)  # integers would divide to an integer
        return OPERATORS[self.rule](this=bracketed(left), expression=bracketed(right))

    def explain(self, explainer: Explainer) -> str:
        return f"{explainer.operand(self.left)} {WORDS[self.rule]} {explainer.operand(self.right)}"


@dataclass
class Brackets(Expression):
    rules = ("brackets",)
    operand: Expression = field(default_factory=Arithmetic)

    @classmethod
    def read(cls, node: exp.Expr, reader: Reader) -> None:
        """Arithmetic puts its own operands in brackets."""

    @classmethod
    def offered(cls, slot: Slot, details: Details) -> Collection[str]:
        is_operand = bool(slot.within) and slot.within[-1] in OPERATORS
        return cls.rules if is_operand and details.columns("number") else ()

    def derive(self, slot: Slot, details: Details) -> Steps[None]:
        self.operand = yield from details.expression(self.operand, slot.inside(self.rule, "number"), only=OPERATORS)

    def write(self, writer: Writer) -> exp.Expr:
        return exp.Paren(this=self.operand.write(writer))

    def explain(self, explainer: Explainer) -> str:
        return f"({self.operand.explain(explainer)})"


@dataclass
class Number(Expression):
    """An operand of arithmetic: a number of the question, or a constant that converts units."""

    rules = ("number",)
    literal: Literal = field(default_factory=Literal)

    @classmethod
    def read(cls, node: exp.Expr, reader: Reader) -> Self | None:
        return cls(literal=Literal(reader.value(node))) if node.is_number else None

    @classmethod
    def offered(cls, slot: Slot, details: Details) -> Collection[str]:
        return cls.rules if slot.within and slot.within[-1] in (*OPERATORS, "percentage") else ()

    def derive(self, slot: Slot, details: Details) -> Steps[None]:
        literal, scope = self.literal, details.scope
        current = literal.first if literal.source == "number" else literal.source
        action = yield from scope.choose("constant", [*CONSTANTS, *scope.numbers], current, slot.place)
        if isinstance(action, int):
            yield from details.quantity(literal, action, slot.place)
        else:
            literal.source = action

    def write(self, writer: Writer) -> exp.Expr:
        return writer.literal(self.literal.value)

    def explain(self, explainer: Explainer) -> str:
        return str(self.literal.value)


@dataclass
class Percentage(Expression):
    """One value as a percentage of another."""

    rules = ("percentage",)
    part: Expression = field(default_factory=Field)
    whole: Expression = field(default_factory=Field)

    @classmethod
    def read(cls, node: exp.Expr, reader: Reader) -> Self | None:
        constant, above, below = factors(node)
        if constant != 100 or len(above) != 1 or len(below) != 1:
            return None
        return cls(part=reader.expression(above[0]), whole=reader.expression(below[0]))

    @classmethod
    def offered(cls, slot: Slot, details: Details) -> Collection[str]:
        is_barred = {"count", "count distinct", *cls.rules} & set(slot.within) or slot.kind == "date"
        return cls.rules if details.columns("number") and not is_barred else ()

    def derive(self, slot: Slot, details: Details) -> Steps[None]:
        self.part = yield from details.expression(self.part, slot.inside(self.rule, "number"))
        self.whole = yield from details.expression(self.whole, slot.inside(self.rule, "number"))

    def write(self, writer: Writer) -> exp.Expr:
        return writer.percentage(writer.quantity(self.part), writer.quantity(self.whole))

    def explain(self, explainer: Explainer) -> str:
        return f"{explainer.operand(self.part)} as a percentage of {explainer.operand(self.whole)}"


def read_whole_units(node: exp.Expr, reader: Reader) -> Expression | None:
    """Read `sum(price_cents * quantity) / 100.0`: the division belongs to the columns that hold cents."""
    constant, above, below = factors(node)
    if not isclose(constant, 0.01) or not above or "scale: whole units" not in reader.rules:
        return None
    rest = above[0].copy()
    for operator, operands in ((exp.Mul, above[1:]), (exp.Div, below)):
        for operand in operands:
            rest = operator(this=rest, expression=operand.copy())
    expression = reader.expression(rest)
    cents = [part for part in expression.measured() if isinstance(part, Field) and holds_cents(part.column)]
    for part in cents:
        part.scale = "whole units"
    return expression if cents else None
