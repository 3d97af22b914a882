"""Parts of dates, and the time between two."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Self

from latticework.sql.choices import OutsideGrammarError, Slot, Steps
from latticework.sql.constructs.columns import Field
from latticework.sql.derivation import Details
from latticework.sql.explainer import Explainer
from latticework.sql.reading.reader import Reader
from latticework.sql.syntax import exp, factors
from latticework.sql.tree import Expression, Literal
from latticework.sql.writing.writer import Writer
from latticework.structures.database.schema import Column
from latticework.text.calendar import Period

PERIODS = ("day", "week", "month", "quarter", "year")
CYCLES = ("weekday", "hour", "month of the year")  # these are numbers
FORMATS = {"%Y-%m-%d": "day", "%Y-%m": "month", "%Y": "year", "%w": "weekday", "%H": "hour", "%m": "month of the year"}
PER_DAY = {1: "days", 24: "hours", 1440: "minutes"}
DATE_RULES = ("column", "today", "max", "min")


@dataclass
class Grain(Expression):
    """The period that a date lies in, or its place in a cycle."""

    rules = (*PERIODS, *CYCLES)
    operand: Expression = field(default_factory=Field)

    @property
    def origin(self) -> Column | None:
        return self.operand.origin if self.rule == "day" else None

    @classmethod
    def read(cls, node: exp.Expr, reader: Reader) -> Self | None:
        if isinstance(node, exp.Cast) and node.is_type("int") and isinstance(node.this, exp.TimeToStr):
            node = node.this
        is_shifted = isinstance(node, exp.Anonymous) and node.name.lower() == "date"
        if not (is_shifted or isinstance(node, exp.TimeToStr | exp.Date | exp.DPipe)) or node.find(exp.AggFunc):
            return None
        columns = set(node.find_all(exp.Column))
        texts = {literal.name for literal in node.find_all(exp.Literal) if literal.is_string}
        if isinstance(node, exp.TimeToStr):
            rule = FORMATS.get(node.args["format"].name) if len(texts) == 1 else None
        elif isinstance(node, exp.DPipe):
            rule = "quarter" if "-Q" in texts else None
        else:
            rule = "week" if texts in ({"weekday 0", "-6 days"}, {"weekday 1", "-6 days"}) else None if texts else "day"
        return cls(rule, reader.expression(columns.pop())) if rule and len(columns) == 1 else None

    @classmethod
    def offered(cls, slot: Slot, details: Details) -> Collection[str]:
        if slot.kind != "any" or not details.columns("date"):
            return ()
        return ("day", *CYCLES) if slot.is_compared else cls.rules

    def derive(self, slot: Slot, details: Details) -> Steps[None]:
        if self.operand.rule != "column":
            raise OutsideGrammarError("the grammar takes a part of a date only from a column")
        yield from self.operand.derive(slot.inside(self.rule, "date", may_aggregate=False), details)

    def write(self, writer: Writer) -> exp.Expr:
        node, column = self.operand.write(writer), self.operand.origin
        is_day_already = self.rule == "day" and column is not None and writer.schema.types[column] == "date"
        return node if is_day_already else writer.idiom(self.rule, node)

    def explain(self, explainer: Explainer) -> str:
        note = {"weekday": " (0 is Sunday)", "week": " (from Monday)"}.get(self.rule, "")
        return f"{self.rule}{note} of {self.operand.explain(explainer)}"


@dataclass
class Today(Expression):
    rules = ("today",)
    literal: Literal = field(default_factory=lambda: Literal(source="today"))

    @property
    def day(self) -> str:
        assert isinstance(self.literal.value, Period)
        return self.literal.value.start

    @classmethod
    def read(cls, node: exp.Expr, reader: Reader) -> Self | None:
        return cls.of(reader) if node.is_string and node.name == reader.today.isoformat() else None

    @classmethod
    def of(cls, reader: Reader) -> Self:
        return cls(literal=Literal(Period.of(reader.today), "today"))

    @classmethod
    def offered(cls, slot: Slot, details: Details) -> Collection[str]:
        return cls.rules if slot.kind == "date" and slot.within[-1] in Elapsed.rules else ()

    def derive(self, slot: Slot, details: Details) -> Steps[None]:
        yield from ()

    def write(self, writer: Writer) -> exp.Expr:
        return writer.day(self.day)

    def explain(self, explainer: Explainer) -> str:
        return f"today ({self.day})"


@dataclass
class Elapsed(Expression):
    """The time from one moment to another. Years are whole ones, as in an age."""

    rules = (*PER_DAY.values(), "years")
    start: Expression = field(default_factory=Field)
    end: Expression = field(default_factory=Field)

    @classmethod
    def read(cls, node: exp.Expr, reader: Reader) -> Expression | None:
        if isinstance(node, exp.Cast) and node.is_type("int"):
            return cls._read_age(node.this, reader)
        constant, above, below = factors(node)
        if len(above) != 1 or below or constant not in PER_DAY:
            return cls._read_age(node, reader)
        [span] = above
        if constant != 1 and isinstance(span, exp.Avg | exp.Sum | exp.Max | exp.Min) and _is_span(span.this):
            converted = exp.Mul(this=span.this.copy(), expression=exp.Literal.number(constant))
            return reader.expression(type(span)(this=converted))
        if not _is_span(span):
            return cls._read_age(node, reader)
        end, start = (reader.expression(side.expressions[0]) for side in (span.this, span.expression))
        return cls(PER_DAY[int(constant)], start, end)

    @classmethod
    def _read_age(cls, node: exp.Expr, reader: Reader) -> Self | None:
        """An age has many spellings, but each compares the months and days of one date."""
        if not isinstance(node, exp.Sub | exp.Div) or node.find(exp.AggFunc):
            return None
        formats = {part.args["format"].name for part in node.find_all(exp.TimeToStr)}
        columns = set(node.find_all(exp.Column))
        if len(columns) != 1 or not formats & {"%m-%d", "%Y%m%d", "%m%d"}:
            return None
        return cls("years", reader.expression(columns.pop()), Today.of(reader))

    @classmethod
    def offered(cls, slot: Slot, details: Details) -> Collection[str]:
        return cls.rules if slot.kind != "date" and details.columns("date") else ()

    def derive(self, slot: Slot, details: Details) -> Steps[None]:
        self.start = yield from details.expression(self.start, slot.inside(self.rule, "date"), only=DATE_RULES)
        self.end = yield from details.expression(self.end, slot.inside(self.rule, "date"), only=DATE_RULES)

    def write(self, writer: Writer) -> exp.Expr:
        return writer.idiom(self.rule, self.start.write(writer), self.end.write(writer))

    def explain(self, explainer: Explainer) -> str:
        unit = "whole years" if self.rule == "years" else self.rule
        return f"{unit} from {self.start.explain(explainer)} to {self.end.explain(explainer)}"


def _is_span(node: exp.Expr) -> bool:
    sides = (node.this, node.expression) if isinstance(node, exp.Sub) else (node,)
    return len(sides) == 2 and all(
        isinstance(side, exp.Anonymous) and side.name.lower() == "julianday" for side in sides
    )
