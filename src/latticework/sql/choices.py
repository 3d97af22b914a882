"""The terms of a derivation: the choices that build a statement, and what they may point at."""

from collections.abc import Collection, Generator, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeVar

from latticework.structures.database.schema import Cell, Column, Key, Node, Schema

CLAUSES = ("statement", "select", "where", "group", "having", "order", "limit", "from", "related")

Action = str | int | Node | Cell  # a rule, or a pointer at a word of the question, a node of the schema or a cell
T = TypeVar("T")


class OutsideGrammarError(ValueError):
    """The query is valid SQL, but not one that the model can write."""


class Place(NamedTuple):
    clause: str
    query: int  # counts the statement's queries in the order of their skeletons
    item: int = 0


class Choice(NamedTuple):
    symbol: str
    options: Sequence[Action]
    current: Action | None  # what the tree holds here
    place: Place


Steps = Generator[Choice, Any, T]


class Scope(NamedTuple):
    """What a statement can be made of."""

    schema: Schema
    rules: Collection[str]  # those that the checkpoint has, each as "symbol: rule"
    nodes: Sequence[Node]  # the part of the schema that the model reads; joins may pass through the rest
    cells: Sequence[Cell]
    keys: Mapping[Column, Key]  # by their first columns, as far as those are among the nodes
    length: int  # words in the question
    numbers: Sequence[int]  # the words at which a number begins
    counts: Sequence[int]  # those of them that can be a LIMIT
    periods: Sequence[int]  # the words at which a period begins

    def choose(self, symbol: str, options: Sequence[Action], current: Action | None, place: Place) -> Steps[Any]:
        """Offer those of the options that the checkpoint knows."""
        known = [option for option in options if not isinstance(option, str) or f"{symbol}: {option}" in self.rules]
        action = yield Choice(symbol, known, current, place)
        if action not in known:
            raise OutsideGrammarError(
                f"the grammar does not allow {action!r} as the {symbol} in its {place.clause} clause"
            )
        return action

    def refine(self, symbol: str, options: Sequence[str], current: str, place: Place) -> Steps[str]:
        """Choose, unless the checkpoint is older than this symbol. It then means the first option."""
        if f"{symbol}: {options[0]}" not in self.rules and current == options[0]:
            return current
        rule: str = yield from self.choose(symbol, options, current, place)
        return rule


class Slot(NamedTuple):
    """Where an expression stands, which decides what it may be."""

    place: Place
    may_aggregate: bool = False
    may_be_star: bool = False
    kind: str = "any"  # or "number", or "date"
    taken: Sequence[Column | None] = ()  # by earlier items of the clause
    within: tuple[str, ...] = ()  # the rules around it, outermost first
    is_compared: bool = False

    @property
    def is_item(self) -> bool:
        """Whether it is a whole item of SELECT."""
        return self.place.clause == "select" and not self.within and not self.is_compared

    def inside(self, rule: str, kind: str = "any", may_aggregate: bool = True) -> Self:
        return self._replace(
            may_aggregate=self.may_aggregate and may_aggregate,
            may_be_star=False,
            kind=kind,
            taken=(),
            within=(*self.within, rule),
        )


def resized(items: list[T], size: int, blank: type[T]) -> list[T]:
    return items[:size] + [blank() for _ in range(size - len(items))]
