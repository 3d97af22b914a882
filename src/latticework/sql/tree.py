"""The syntax tree of a query. Every field has a default, so that the grammar can fill a blank tree step by step."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from latticework.structures.database.schema import Column, Key, Node, Table

T = TypeVar("T")

AGGREGATES = ("count(*)", "count", "count distinct", "max", "min", "sum", "avg")
ARITHMETIC = ("+", "-", "*", "/")
COMPARISONS = ("=", "!=", "<", ">", "<=", ">=")
PATTERNS = {"contains": "%{}%", "starts with": "{}%", "ends with": "%{}", "lacks": "%{}%"}
NULL_TESTS = ("is null", "is not null")
SET_OPERATIONS = ("union", "intersect", "except")


class Period(NamedTuple):
    """A year, a month or a day, by its first day and the day after its last, as ISO dates."""

    start: str
    end: str


class AnyCase(NamedTuple):
    """A text that cells may spell in another letter case."""

    text: str
    cells: tuple[str, ...] = ()  # its spellings, if they are known


Value = str | int | float | Period | AnyCase


@dataclass
class Expression:
    rule: str = "column"  # or "star", or one of AGGREGATES or ARITHMETIC
    column: Column | None = None
    operands: list["Expression"] = field(default_factory=list)

    @property
    def aggregates(self) -> bool:
        return self.rule in AGGREGATES or any(operand.aggregates for operand in self.operands)

    @property
    def origin(self) -> Column | None:
        """The column that this expression's values are cells of, if there is one."""
        return self.operands[0].column if self.rule in ("max", "min") else self.column


@dataclass
class Operand:
    """What an expression is compared with, or a LIMIT."""

    start: int | str | None = None  # a word of the question; or "true", "false" or "expression"; None if unknown
    last: int | None = None  # the last word of a text; a number ends by itself
    expression: Expression | None = None
    value: Value | None = None


@dataclass
class Condition:
    rule: str = "none"  # or "test", "nested", "and", "or"
    parts: list["Condition"] = field(default_factory=list)
    left: Expression = field(default_factory=Expression)
    operator: str = "="
    operands: list[Operand] = field(default_factory=list)
    statement: "Statement | None" = None

    def tests(self) -> Iterator["Condition"]:
        if self.rule in ("test", "nested"):
            yield self
        for part in self.parts:
            yield from part.tests()


@dataclass
class Ordering:
    key: Expression = field(default_factory=Expression)
    direction: str = "asc"


@dataclass
class Query:
    distinct: str = "all"  # or "distinct"
    select: list[Expression] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    joins: list[Key] = field(default_factory=list)  # once derived: the key that joins each table after the first
    where: Condition = field(default_factory=Condition)
    group: list[Expression] = field(default_factory=list)
    having: Condition = field(default_factory=Condition)
    order: list[Ordering] = field(default_factory=list)
    limit: str = "none"  # or "one", or "many" with a `count`
    count: Operand = field(default_factory=Operand)


@dataclass
class Statement:
    rule: str = "query"  # or one of SET_OPERATIONS; "count rows" of `inner`; or "unanswerable"
    queries: list[Query] = field(default_factory=list)
    inner: "Statement | None" = None


def find_all(tree: object, kind: type[T]) -> Iterator[T]:
    """Yield the parts of a tree that are of this class, depth first."""
    if isinstance(tree, kind):
        yield tree
    if isinstance(tree, list):
        for part in tree:
            yield from find_all(part, kind)
    elif hasattr(tree, "__dataclass_fields__"):
        for part in vars(tree).values():
            yield from find_all(part, kind)


def nodes_of(statement: Statement, with_keys: bool = True) -> set[Node]:
    """Return the tables and columns that a statement refers to, with or without the columns that only join it."""
    columns = {expression.column for expression in find_all(statement, Expression) if expression.column}
    keys = {column for key in find_all(statement, Key) for side in key for column in side} if with_keys else ()
    return {*find_all(statement, Table), *columns, *keys}
