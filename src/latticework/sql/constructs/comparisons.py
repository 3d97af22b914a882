"""A comparison of an expression with literals, or with another expression."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Self

from latticework.sql.choices import Action, Place, Slot, Steps, resized
from latticework.sql.constructs.columns import Field
from latticework.sql.derivation import KINDS, Details, Skeleton
from latticework.sql.explainer import Explainer
from latticework.sql.reading.reader import Reader, outside
from latticework.sql.syntax import exp
from latticework.sql.tree import AnyCase, Condition, Expression, Literal, Value
from latticework.sql.writing.printing import spelt
from latticework.sql.writing.writer import Writer
from latticework.structures.database.schema import Schema
from latticework.text.calendar import Period
from latticework.text.periods import iso_period

RELATIONS: dict[str, type[exp.Binary]] = {
    "=": exp.EQ,
    "!=": exp.NEQ,
    "<": exp.LT,
    ">": exp.GT,
    "<=": exp.LTE,
    ">=": exp.GTE,
}
PATTERNS = {"contains": "%{}%", "starts with": "{}%", "ends with": "%{}", "lacks": "%{}%"}
NULL_TESTS = ("is null", "is not null")
OPERATORS = (*RELATIONS, "between", *PATTERNS, *NULL_TESTS)
OPERANDS = ("true", "false", "expression", "period", "today")
OPPOSITES = {"=": "!=", "<": ">=", ">": "<=", "is null": "is not null", "contains": "lacks"}
OPPOSITES |= {opposite: operator for operator, opposite in OPPOSITES.items()}
MIRRORS = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}
WORDS = {"=": "is", "!=": "is not", "<": "is below", ">": "is above", "<=": "is at most", ">=": "is at least"}
WORDS |= {"lacks": "does not contain", "is null": "is missing", "is not null": "is present"}
DATE_WORDS = {"<": "is before", ">": "is after", "<=": "is on or before", ">=": "is on or after"}


def relation_of(node: exp.Expr) -> str | None:
    return next((operator for operator, relation in RELATIONS.items() if isinstance(node, relation)), None)


@dataclass
class Comparison(Condition):
    """A date is compared with a period: it is `=` to one that it lies in, and `>` one that has ended."""

    rules = ("test",)
    left: Expression = field(default_factory=Field)
    operator: str = "="
    operands: list[Literal | Expression] = field(default_factory=list)

    @property
    def literals(self) -> list[Literal]:
        return [operand for operand in self.operands if isinstance(operand, Literal)]

    def takes_number(self, schema: Schema) -> bool:
        origin = self.left.origin
        return self.operator not in PATTERNS and (origin is None or schema.types[origin] == "number")

    def takes_date(self, schema: Schema) -> bool:
        origin = self.left.origin
        if self.operator in PATTERNS or origin is None:
            return False
        return schema.types[origin] in KINDS["date"] or schema.calendars.get(origin) == "month"

    @classmethod
    def read(cls, node: exp.Expr, reader: Reader, is_negated: bool) -> Self | None:
        if (parts := _parts(node, reader)) is None:
            return None
        left, operator, operands = parts
        if is_negated and operator not in OPPOSITES:
            raise outside(node.parent or node)
        test = cls(left=reader.expression(left), operator=OPPOSITES[operator] if is_negated else operator)
        for operand in operands:
            value = reader.value(operand)
            test.operands.append(reader.expression(operand) if value is None else Literal(value))
        test._read_dates(reader.schema)
        return test

    def _read_dates(self, schema: Schema) -> None:
        """Read `strftime('%Y', day) = '2024'` as a period of `day`, and `strftime('%w', day) = '0'` as a number."""
        inner = getattr(self.left, "operand", self.left)
        if self.left.rule in ("weekday", "hour", "month of the year"):
            for literal in self.literals:
                literal.value = int(str(literal.value)) if str(literal.value).isdecimal() else literal.value
            return
        periods = [iso_period(str(literal.value).rstrip("-%")) for literal in self.literals]
        if not periods or not all(periods) or len(periods) < len(self.operands):
            return
        if self.left.rule in ("day", "month", "year"):
            self.left = inner
        if self.operator == "starts with" and self.left.origin and schema.types[self.left.origin] in KINDS["date"]:
            self.operator = "="
        if self.takes_date(schema):
            self.operands = [Literal(period) for period in periods]
            if self.operator == "between" and periods[0] and periods[1]:
                self.operator, self.operands = "=", [Literal(Period(periods[0].start, periods[1].end))]

    @classmethod
    def offered(cls, place: Place, skeleton: Skeleton) -> Collection[str]:
        return cls.rules

    def derive(self, slot: Slot, details: Details) -> Steps[None]:
        self.left = yield from details.expression(self.left, slot)
        self.operator = yield from details.scope.choose("operator", OPERATORS, self.operator, slot.place)
        size = 0 if self.operator in NULL_TESTS else 2 if self.operator == "between" else 1
        self.operands = resized(self.operands, size, Literal)
        for position, operand in enumerate(self.operands):
            self.operands[position] = yield from self._operand(operand, slot, details)

    def _operand(self, operand: Literal | Expression, slot: Slot, details: Details) -> Steps[Literal | Expression]:
        scope = details.scope
        current: Action | None = "expression"
        if isinstance(operand, Literal):
            current = operand.first if operand.source in ("number", "text") else operand.source
        action = yield from scope.choose("operand", list(self._operand_options(details)), current, slot.place)
        if action == "expression":
            return (yield from details.expression(Field() if isinstance(operand, Literal) else operand, slot))
        assert isinstance(operand, Literal)
        if not isinstance(action, int):
            operand.source = action
        elif self.takes_number(scope.schema):
            yield from details.quantity(operand, action, slot.place)
        else:
            yield from details.text(operand, action, slot.place)
        if action == "period":
            operand.first = yield from scope.choose("period", scope.periods, operand.first, slot.place)
        return operand

    def _operand_options(self, details: Details) -> Iterator[Action]:
        scope, origin = details.scope, self.left.origin
        yield from scope.numbers if self.takes_number(scope.schema) else range(scope.length)
        if self.operator not in PATTERNS:
            yield from ("true", "false")
            yield from (cell for cell in scope.cells if cell.column == origin)
            if scope.periods and (self.takes_date(scope.schema) or origin in scope.schema.calendars):
                yield "period"
        if self.operator in RELATIONS:
            yield "expression"
        if self.takes_date(scope.schema) or origin in scope.schema.calendars:
            yield "today"

    def write(self, writer: Writer) -> exp.Expr:
        operator, operands = self.operator, self.operands
        if operator in NULL_TESTS:
            return spelt(f"{{}} {operator.upper()}", self.left.write(writer))
        if operator in PATTERNS:
            return writer.like(writer.as_text(self.left), str(self.literals[0].value), operator == "lacks")
        if operator != "between":
            return self._write_relation(operator, operands[0], writer)
        if any(isinstance(literal.value, Period) for literal in self.literals):
            low, high = self._write_relation(">=", operands[0], writer), self._write_relation("<=", operands[1], writer)
            return exp.And(this=low, expression=high)
        low, high = (self._write_operand(operand, writer) for operand in operands)
        return exp.Between(this=writer.quantity(self.left), low=low, high=high)

    def _write_relation(self, operator: str, operand: Literal | Expression, writer: Writer) -> exp.Expr:
        value = operand.value if isinstance(operand, Literal) else None
        if isinstance(value, Period):
            return self._write_period(operator, value, writer)
        if value is not None and operator in ("=", "!=") and (has := writer.has_element(self.left, value)):
            return has if operator == "=" else exp.Not(this=has)
        if isinstance(value, AnyCase) and value.cells:
            test = exp.In(this=writer.as_text(self.left), expressions=list(map(writer.literal, value.cells)))
            return test if operator == "=" else exp.Not(this=test)
        if isinstance(value, AnyCase):
            cell, text = exp.Lower(this=writer.as_text(self.left)), exp.Lower(this=writer.literal(value.text))
            return RELATIONS[operator](this=cell, expression=text)
        if (holds := self._truth(writer.schema)) is not None:
            return self.left.write(writer) if holds else exp.Not(this=self.left.write(writer))
        left = self.left.write(writer) if operator in ("=", "!=") else writer.quantity(self.left)
        return RELATIONS[operator](this=left, expression=self._write_operand(operand, writer))

    def _write_period(self, operator: str, period: Period, writer: Writer) -> exp.Expr:
        def bound(relation: type[exp.Binary], day: str) -> exp.Expr:
            return relation(this=self.left.write(writer), expression=writer.bound(day, self.left.origin))

        column = self.left.origin
        if (
            period.start == period.last_day
            and column
            and (writer.schema.types[column] == "date" or self.left.rule == "day")
        ):
            return bound(RELATIONS[operator], period.start)
        if operator == "=":
            return exp.And(this=bound(exp.GTE, period.start), expression=bound(exp.LT, period.end))
        if operator == "!=":
            return exp.Paren(this=exp.Or(this=bound(exp.LT, period.start), expression=bound(exp.GTE, period.end)))
        relation = exp.LT if operator in ("<", "<=") else exp.GTE
        return bound(relation, period.start if operator in ("<", ">=") else period.end)

    def _write_operand(self, operand: Literal | Expression, writer: Writer) -> exp.Expr:
        if isinstance(operand, Literal):
            return writer.literal(operand.value)
        return operand.write(writer)

    def _truth(self, schema: Schema) -> bool | None:
        """If this tests a condition that the user has defined, tell whether that is to hold."""
        column = self.left.origin
        is_defined = isinstance(self.left, Field) and column in schema.formulas and schema.types[column] == "flag"
        if (
            not is_defined
            or self.operator not in ("=", "!=")
            or not self.literals
            or self.literals[0].value not in (0, 1)
        ):
            return None
        return bool(self.literals[0].value) == (self.operator == "=")

    def explain(self, explainer: Explainer) -> str:
        left, operator = self.left.explain(explainer), self.operator
        if (holds := self._truth(explainer.schema)) is not None:
            return f"{left} {'holds' if holds else 'does not hold'}"
        if operator == "between":
            return f"{left} is from {self._phrase(0, '>=', explainer)} to {self._phrase(1, '<=', explainer)}"
        words = WORDS | DATE_WORDS if self.takes_date(explainer.schema) else WORDS
        right = f" {self._phrase(0, operator, explainer)}" if self.operands else ""
        return f"{left} {words.get(operator, operator)}{right}"

    def _phrase(self, position: int, operator: str, explainer: Explainer) -> str:
        operand = self.operands[position]
        if not isinstance(operand, Literal):
            return operand.explain(explainer)
        value: Value | None = operand.value
        if operator in PATTERNS:
            before, after = PATTERNS[operator].split("{}")
            value = re.sub(r"\\(.)", r"\1", str(value).removeprefix(before).removesuffix(after))
        if not isinstance(value, Period):
            return explainer.value(value)
        if operator in ("=", "!=") and value.start != value.last_day:
            return f"from {value.start} to {value.last_day}"
        return value.start if operator in ("<", ">=") else value.last_day


def _parts(node: exp.Expr, reader: Reader) -> tuple[exp.Expr, str, list[exp.Expr]] | None:
    """Return a comparison's left side, its operator and its operands."""
    if isinstance(node, exp.Escape) and node.expression.name == "\\" and not node.this.args.get("negate"):
        node = node.this
    if isinstance(node, exp.Column):
        return node, "=", [exp.true()]
    if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
        return node.this, "is null", []
    if isinstance(node, exp.Between):
        return node.this, "between", [node.args["low"], node.args["high"]]
    if isinstance(node, exp.Like | exp.ILike) and isinstance(pattern := reader.value(node.expression), str):
        operators = {(True, True): "contains", (False, True): "starts with", (True, False): "ends with"}
        return node.this, operators.get((pattern.startswith("%"), pattern.endswith("%")), "="), [node.expression]
    if (operator := relation_of(node)) is None:
        return None
    if reader.value(node.this) is not None:
        return node.expression, MIRRORS.get(operator, operator), [node.this]
    return node.this, operator, [node.expression]
