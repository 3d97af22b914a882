"""Bands: a label for each row, by the first of several conditions that it meets."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Self

from latticework.sql.choices import Slot, Steps, resized
from latticework.sql.constructs.comparisons import Comparison
from latticework.sql.derivation import Details
from latticework.sql.explainer import Explainer
from latticework.sql.reading.reader import Reader
from latticework.sql.syntax import exp
from latticework.sql.tree import Condition, Expression, Literal
from latticework.sql.writing.writer import Writer

SIZES = ("2", "3", "4", "5")


@dataclass
class Bands(Expression):
    """The labels are words of the question. The last band has no condition: it takes all other rows."""

    rules = ("bands",)
    labels: list[Literal] = field(default_factory=list)
    conditions: list[Condition] = field(default_factory=list)

    @classmethod
    def read(cls, node: exp.Expr, reader: Reader) -> Self | None:
        if not isinstance(node, exp.Case) or node.this or not node.args.get("default"):
            return None
        labels = [*(branch.args["true"] for branch in node.args["ifs"]), node.args["default"]]
        if not all(label.is_string for label in labels):
            return None
        conditions = [reader.condition(branch.this) for branch in node.args["ifs"]]
        return cls(labels=[Literal(label.name) for label in labels], conditions=conditions)

    @classmethod
    def offered(cls, slot: Slot, details: Details) -> Collection[str]:
        return cls.rules if slot.is_item else ()

    def derive(self, slot: Slot, details: Details) -> Steps[None]:
        scope, inner = details.scope, slot.inside(self.rule, may_aggregate=False)
        size = int((yield from scope.choose("bands", SIZES, str(len(self.labels)), slot.place)))
        self.labels = resized(self.labels, size, Literal)
        self.conditions = resized(self.conditions, size - 1, Comparison)
        for band, label in enumerate(self.labels):
            first = yield from scope.choose("label", range(scope.length), label.first, slot.place)
            yield from details.text(label, first, slot.place)
            if band < size - 1:
                self.conditions[band] = yield from details.inner_condition(self.conditions[band], inner)

    def write(self, writer: Writer) -> exp.Expr:
        *labels, rest = (writer.literal(label.value) for label in self.labels)
        tests = [condition.write(writer) for condition in self.conditions]
        branches = [exp.If(this=test, true=label) for test, label in zip(tests, labels, strict=True)]
        return exp.Case(ifs=branches, default=rest)

    def explain(self, explainer: Explainer) -> str:
        *labels, rest = (explainer.value(label.value) for label in self.labels)
        bands = [f"{label} if {test.explain(explainer)}" for label, test in zip(labels, self.conditions, strict=True)]
        return f"band ({', else '.join([*bands, rest])})"
