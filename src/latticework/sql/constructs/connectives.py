"""AND and OR, and lists of values, which are chains of them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce

from latticework.sql.choices import Place, Steps
from latticework.sql.constructs.comparisons import Comparison
from latticework.sql.derivation import Skeleton
from latticework.sql.explainer import Explainer
from latticework.sql.reading.reader import Reader
from latticework.sql.syntax import exp, operands_of
from latticework.sql.tree import Condition, Literal
from latticework.sql.writing.writer import Writer
from latticework.text.calendar import Period

MAX_CONNECTIVES = 7  # in a statement
MIN_LIST = 3  # fewer values are written with OR


@dataclass
class Connective(Condition):
    rules = ("and", "or")
    first: Condition = field(default_factory=Comparison)
    second: Condition = field(default_factory=Comparison)

    def tests(self) -> Sequence[Condition]:
        return [*self.first.tests(), *self.second.tests()]

    def parts(self) -> Iterator[Condition]:
        """Yield the operands of a whole chain of this connective."""
        for part in (self.first, self.second):
            yield from part.parts() if isinstance(part, Connective) and part.rule == self.rule else [part]

    @classmethod
    def read(cls, node: exp.Expr, reader: Reader, is_negated: bool) -> Condition | None:
        if isinstance(node, exp.And | exp.Or):
            parts = list(operands_of(node, type(node)))
        elif isinstance(node, exp.In) and node.expressions:
            parts = [exp.EQ(this=node.this.copy(), expression=value.copy()) for value in node.expressions]
        elif isinstance(node, exp.Between) and is_negated:
            parts = [exp.GTE(this=node.this.copy(), expression=node.args["low"].copy())]
            parts += [exp.LTE(this=node.this.copy(), expression=node.args["high"].copy())]
        else:
            return None
        rule = "and" if isinstance(node, exp.And | exp.Between) != is_negated else "or"
        return chain(rule, [reader.condition(part, is_negated) for part in parts])

    @classmethod
    def offered(cls, place: Place, skeleton: Skeleton) -> Collection[str]:
        return cls.rules if skeleton.connectives < MAX_CONNECTIVES else ()

    def outline(self, place: Place, skeleton: Skeleton) -> Steps[None]:
        skeleton.connectives += 1
        self.first = yield from skeleton.condition(self.first, place._replace(item=1))
        self.second = yield from skeleton.condition(self.second, place._replace(item=2))

    def write(self, writer: Writer) -> exp.Expr:
        nodes = [part.write(writer) for part in self.parts()]
        relation = exp.EQ if self.rule == "or" else exp.NEQ
        is_list = all(isinstance(node, relation) and node.this == nodes[0].this for node in nodes)
        if is_list and len(nodes) >= MIN_LIST:
            test = exp.In(this=nodes[0].this, expressions=[node.expression for node in nodes])
            return test if self.rule == "or" else exp.Not(this=test)
        if self.rule == "and":
            return all_of(nodes)
        return reduce(lambda left, right: exp.Or(this=left, expression=right), nodes)

    def explain(self, explainer: Explainer) -> str:
        phrases = [
            f"({part.explain(explainer)})" if isinstance(part, Connective) else part.explain(explainer)
            for part in self.parts()
        ]
        return f" {self.rule} ".join(phrases)


def all_of(nodes: Sequence[exp.Expr]) -> exp.Expr:
    if len(nodes) > 1:
        nodes = [exp.Paren(this=node) if isinstance(node, exp.Or) else node for node in nodes]
    return reduce(lambda left, right: exp.And(this=left, expression=right), nodes)


def conjuncts(condition: Condition | None) -> list[Condition]:
    if isinstance(condition, Connective) and condition.rule == "and":
        return list(condition.parts())
    return [condition] if condition else []


def chain(rule: str, parts: list[Condition]) -> Condition | None:
    if rule == "and":
        parts = _with_ranges(parts)
    return reduce(lambda rest, part: Connective(rule, part, rest), reversed(parts)) if parts else None


def _with_ranges(parts: list[Condition]) -> list[Condition]:
    """Join `day >= a AND day < b` into one test."""
    joined: list[Condition] = []
    for part in parts:
        low, high = _bound(joined[-1], (">=", ">")) if joined else None, _bound(part, ("<", "<="))
        if low and high and low[0].left == high[0].left:
            period = Period(low[1], high[1])
            joined[-1] = Comparison(left=low[0].left, operands=[Literal(period)])
        else:
            joined.append(part)
    return joined


def _bound(test: Condition, operators: tuple[str, str]) -> tuple[Comparison, str] | None:
    """If a test bounds a date, return it with that day. The first operator bounds it by a period's start."""
    if not isinstance(test, Comparison) or test.operator not in operators or not test.literals:
        return None
    period = test.literals[0].value
    if not isinstance(period, Period):
        return None
    return test, period.start if test.operator == operators[0] else period.end
