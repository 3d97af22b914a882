"""The state of a derivation, which chooses first a statement's skeleton and then its details.

A derivation is a generator. It yields each `Choice`, is sent the action taken, and writes that into its tree. Run on a
blank tree it decodes; run on a whole tree, and sent each choice's `current` action, it lists that tree's actions. So
training and decoding share one definition of what may come next, and only statements that run can be derived.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from latticework.sql.choices import Place, Scope, Slot, Steps
from latticework.sql.tree import MAX_TEXT, Condition, Expression, Literal
from latticework.structures.database.schema import Column, Key, Node, Table, table_of
from latticework.text.quantities import UNITS

if TYPE_CHECKING:
    from latticework.sql.constructs.query import Query

MAX_DEPTH = 4  # of expressions in expressions
KINDS = {"date": ("date", "timestamp"), "number": ("number", "date", "timestamp", "flag", "unknown")}


@dataclass
class Skeleton:
    """The coarse stage: which queries and clauses there are, and how many parts each has."""

    scope: Scope
    expressions: Sequence[type[Expression]]
    conditions: Sequence[type[Condition]]
    queries: list[tuple["Query", bool]] = field(default_factory=list)  # each with whether its width is fixed
    promised: int = 0  # queries that have been chosen, begun or not
    connectives: int = 0
    is_closed: bool = False  # once the details begin, a condition can add no query
    has_keys: bool = False  # whether a condition could point at one

    def condition(self, condition: Condition, place: Place) -> Steps[Condition]:
        offers = {rule: kind for kind in self.conditions for rule in kind.offered(place, self)}
        rule = yield from self.scope.choose("condition", list(offers), condition.rule, place)
        return (yield from self._outlined(condition, rule, offers, place))

    def optional_condition(self, condition: Condition | None, place: Place) -> Steps[Condition | None]:
        offers = {rule: kind for kind in self.conditions for rule in kind.offered(place, self)}
        rule = yield from self.scope.choose(
            "condition", ["none", *offers], condition.rule if condition else "none", place
        )
        return None if rule == "none" else (yield from self._outlined(condition, rule, offers, place))

    def _outlined(
        self, condition: Condition | None, rule: str, offers: dict[str, type[Condition]], place: Place
    ) -> Steps[Condition]:
        if condition is None or condition.rule != rule:
            condition = offers[rule](rule)
        yield from condition.outline(place, self)
        return condition


@dataclass
class Details:
    """The fine stage of one query: its columns, operators and literals."""

    skeleton: Skeleton
    query: "Query"
    number: int
    needed: list[Table] = field(default_factory=list)
    vias: list[Key] = field(default_factory=list)  # the keys that lead to further occurrences of tables
    _columns: dict[tuple[str, bool, bool], list[Column]] = field(default_factory=dict)

    @property
    def scope(self) -> Scope:
        return self.skeleton.scope

    def expression(self, expression: Expression, slot: Slot, only: Collection[str] = ()) -> Steps[Expression]:
        offers = self.offers(slot, only)
        symbol = "argument" if slot.within else "expression"
        rule = yield from self.scope.choose(symbol, list(offers), expression.rule, slot.place)
        if expression.rule != rule:
            expression = offers[rule](rule)
        yield from expression.derive(slot, self)
        return expression

    def offers(self, slot: Slot, only: Collection[str] = ()) -> dict[str, type[Expression]]:
        offers = {rule: kind for kind in self.skeleton.expressions for rule in kind.offered(slot, self)}
        if len(slot.within) >= MAX_DEPTH and not only:
            only = ("column", "count(*)", "number", "today")
        return {rule: kind for rule, kind in offers.items() if not only or rule in only}

    def tests(self, condition: Condition | None, place: Place, may_aggregate: bool = False) -> Steps[None]:
        for item, test in enumerate(condition.tests() if condition else ()):
            yield from test.derive(Slot(place._replace(item=item), may_aggregate, is_compared=True), self)

    def inner_condition(self, condition: Condition, slot: Slot) -> Steps[Condition]:
        """Derive a condition within an expression, of which the skeleton knows nothing."""
        self.skeleton.has_keys = bool(self.keys()) and "bands" not in slot.within  # it must be aggregated away
        condition = yield from self.skeleton.condition(condition, slot.place)
        for test in condition.tests():
            yield from test.derive(slot._replace(is_compared=True), self)
        return condition

    def text(self, literal: Literal, first: int, place: Place) -> Steps[None]:
        """Finish a text of the question, whose first word has been chosen."""
        ends = range(first, min(first + MAX_TEXT, self.scope.length))
        literal.source, literal.first = "text", first
        literal.last = yield from self.scope.choose("last word", ends, literal.last, place)

    def quantity(self, literal: Literal, first: int, place: Place) -> Steps[None]:
        """Finish a number of the question, whose first word has been chosen."""
        literal.source, literal.first = "number", first
        literal.unit = yield from self.scope.refine("unit", list(UNITS), literal.unit, place)

    def need(self, table: Table) -> None:
        if table not in self.needed:
            self.needed.append(table)

    def reachable(self) -> Sequence[Node]:
        """Return the nodes that can be joined with those chosen so far."""
        components = self.scope.schema.components
        if self.needed:
            homes = {components[self.needed[0]]}
        elif self.query.where and any(test.rule in ("with", "without") for test in self.query.where.tests()):
            homes = {components[column.table] for column in self.scope.keys}
        else:
            return self.scope.nodes
        return [node for node in self.scope.nodes if components[table_of(node)] in homes]

    def columns(self, kind: str = "any", with_metrics: bool = False) -> list[Column]:
        key = kind, with_metrics, bool(self.needed)
        if key not in self._columns:
            schema = self.scope.schema
            self._columns[key] = [
                node
                for node in self.reachable()
                if isinstance(node, Column)
                and (kind == "any" or schema.types[node] in KINDS[kind])
                and (kind != "number" or node not in schema.without_arithmetic)
                and (with_metrics or node not in schema.metrics)
            ]
        return self._columns[key]

    def keys(self) -> dict[Column, Key]:
        """Return the keys that can be pointed at, by their first columns."""
        components = self.scope.schema.components
        return {
            column: key
            for column, key in self.scope.keys.items()
            if not self.needed or components[column.table] == components[self.needed[0]]
        }
