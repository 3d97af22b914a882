"""What the constructs of a query have in common.

Every field has a default, so that a derivation can fill a blank tree step by step.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple, TypeVar

from latticework.sql.choices import Place, Slot, Steps
from latticework.sql.syntax import exp
from latticework.structures.database.schema import Cell, Column, Key, Table
from latticework.text.calendar import Period

if TYPE_CHECKING:
    from latticework.sql.derivation import Details, Skeleton
    from latticework.sql.explainer import Explainer
    from latticework.sql.reading.reader import Reader
    from latticework.sql.writing.writer import Writer

T = TypeVar("T")
MAX_TEXT = 14  # words in a literal


class AnyCase(NamedTuple):
    """A text that cells may spell in another letter case."""

    text: str
    cells: tuple[str, ...] = ()  # its spellings, if they are known


Value = str | int | float | Period | AnyCase


class Occurrence(NamedTuple):
    """A table in a query. It may occur again for each key that leads to it: as a manager, or as a destination."""

    table: Table
    via: Key | None = None


@dataclass
class Literal:
    """A value, with what it is taken from."""

    value: Value | None = None
    source: str | Cell | None = None  # "number", "text" or "period", of the question; a constant's rule; or a cell
    first: int | None = None  # its words. A number and a period end by themselves
    last: int | None = None
    unit: str = "as is"  # how a number is converted


@dataclass
class Expression(ABC):
    """A construct with a value. One class may stand for several `rules`."""

    rules: ClassVar[tuple[str, ...]]
    rule: str = ""

    def __post_init__(self) -> None:
        self.rule = self.rule or self.rules[0]

    @property
    def aggregates(self) -> bool:
        return any(part.aggregates for part in self._parts())

    @property
    def origin(self) -> Column | None:
        """The column that this expression's values are cells of, if there is one."""
        return None

    @property
    def is_repeatable(self) -> bool:
        """Whether GROUP BY and ORDER BY refer to it as an item, rather than derive it again."""
        return True

    def measured(self) -> Iterator["Expression"]:
        """Yield itself and the expressions that its value is computed from, but none that is only tested."""
        yield self
        for part in self._parts():
            yield from part.measured()

    @classmethod
    @abstractmethod
    def read(cls, node: exp.Expr, reader: "Reader") -> "Expression | None":
        """Return the construct if `node` is one of its spellings in SQL."""

    @classmethod
    @abstractmethod
    def offered(cls, slot: Slot, details: "Details") -> Collection[str]:
        """Return those of its rules that would run in this slot."""

    @abstractmethod
    def derive(self, slot: Slot, details: "Details") -> Steps[None]:
        """Choose its parts."""

    @abstractmethod
    def write(self, writer: "Writer") -> exp.Expr: ...

    @abstractmethod
    def explain(self, explainer: "Explainer") -> str: ...

    def _parts(self) -> list["Expression"]:
        return [part for part in vars(self).values() if isinstance(part, Expression)]


@dataclass
class Condition(ABC):
    """A construct that is true or false of a row or a group."""

    rules: ClassVar[tuple[str, ...]]
    rule: str = ""

    def __post_init__(self) -> None:
        self.rule = self.rule or self.rules[0]

    def tests(self) -> Sequence["Condition"]:
        """Return the conditions that AND and OR connect."""
        return [self]

    @classmethod
    @abstractmethod
    def read(cls, node: exp.Expr, reader: "Reader", is_negated: bool) -> "Condition | None": ...

    @classmethod
    @abstractmethod
    def offered(cls, place: Place, skeleton: "Skeleton") -> Collection[str]: ...

    def outline(self, place: Place, skeleton: "Skeleton") -> Steps[None]:
        """Choose its part of the statement's skeleton."""
        yield from ()

    def derive(self, slot: Slot, details: "Details") -> Steps[None]:
        yield from ()

    @abstractmethod
    def write(self, writer: "Writer") -> exp.Expr: ...

    @abstractmethod
    def explain(self, explainer: "Explainer") -> str: ...


def find_all(tree: object, kind: type[T]) -> Iterator[T]:
    """Yield all parts of a tree that are of this class, depth first."""
    pending = [tree]
    while pending:
        part = pending.pop()
        if isinstance(part, kind):
            yield part
        if type(part) is list:
            pending += reversed(part)
        elif hasattr(part, "__dataclass_fields__"):
            # An item that a later clause refers to, as its `target`, is found in SELECT.
            pending += [value for name, value in reversed(vars(part).items()) if value and name != "target"]
