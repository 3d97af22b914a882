"""A SemQL-style grammar, as the sequence of choices that builds a statement: first its skeleton, then its details.

A derivation is a generator. It yields each `Choice`, is sent the action taken, and writes that into its tree. Run on a
blank tree it decodes; run on a whole tree, and sent each choice's `current` action, it lists that tree's actions. So
training and decoding share one definition of what may come next, and only statements that compile can be derived.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any, NamedTuple, TypeVar

from latticework.sql.tree import (
    AGGREGATES,
    ARITHMETIC,
    COMPARISONS,
    NULL_TESTS,
    PATTERNS,
    SET_OPERATIONS,
    Condition,
    Expression,
    Operand,
    Ordering,
    Query,
    Statement,
)
from latticework.structures.database.schema import Column, Key, Node, Schema, Table, table_of

MAX_ITEMS = 8  # in a SELECT
MAX_KEYS = 3  # in a GROUP BY or an ORDER BY
MAX_QUERIES = 6  # in a statement
MAX_CONNECTIVES = 7  # in a statement
MAX_TABLES = 6  # that a query names beside those of its columns
MAX_TEXT = 14  # words in a literal

EXPRESSIONS = ("column", "star", *AGGREGATES, *ARITHMETIC)
CONDITIONS = ("none", "test", "nested", "and", "or")
RULES: dict[str, Sequence[str]] = {
    "statement": ("query", *SET_OPERATIONS, "count rows", "unanswerable"),
    "items": [str(count) for count in range(1, MAX_ITEMS + 1)],
    "condition": CONDITIONS,
    "keys": [str(count) for count in range(MAX_KEYS + 1)],
    "limit": ("none", "one", "many"),
    "distinct": ("all", "distinct"),
    "expression": EXPRESSIONS,
    "argument": EXPRESSIONS,
    "column": (),
    "operator": (*COMPARISONS, "between", *PATTERNS, *NULL_TESTS),
    "nested operator": (*COMPARISONS, "in", "not in"),
    "operand": ("true", "false", "expression"),
    "last word": (),
    "direction": ("asc", "desc"),
    "table": ("end",),
    "key": (),
}
CLAUSES = ("statement", "select", "where", "group", "having", "order", "limit", "from")

Action = str | int | Node  # a rule, or a pointer at a word of the question or at a node of the schema
T = TypeVar("T")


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
    """What a statement can point at."""

    schema: Schema
    nodes: Sequence[Node]  # the part of the schema that the model reads; joins may pass through the rest
    length: int  # words in the question
    numbers: Sequence[int]  # the words at which a number begins
    counts: Sequence[int]  # those of them that can be a LIMIT


class OutsideGrammarError(ValueError):
    """The query is valid SQL, but not one that the model can write."""


def derive(statement: Statement, scope: Scope) -> Steps[None]:
    skeleton = _Skeleton(scope)
    yield from skeleton.statement(statement, width=None)
    for number, (query, fixed_width) in enumerate(skeleton.queries):
        yield from _Details(scope, number).query(query, may_use_star=not fixed_width)


def teach(statement: Statement, scope: Scope) -> list[tuple[Choice, Action]]:
    """Return the choices that build a whole tree, each with its action. A literal's `current` may be unknown."""
    steps: list[tuple[Choice, Action]] = []
    derivation = derive(statement, scope)
    choice: Choice | None = next(derivation)
    while choice is not None:
        if choice.symbol in ("operand", "last word") and choice.current not in choice.options:
            choice = choice._replace(current=None)
        steps.append((choice, choice.options[0] if choice.current is None else choice.current))
        choice = advance(derivation, steps[-1][1])
    return steps


def advance(derivation: Steps[None], action: Action) -> Choice | None:
    """Take an action, and return the next choice, or `None` if the tree is whole."""
    try:
        return derivation.send(action)
    except StopIteration:
        return None


def _choose(symbol: str, options: Sequence[Action], current: Action | None, place: Place) -> Steps[Any]:
    action = yield Choice(symbol, options, current, place)
    if action not in options:
        raise OutsideGrammarError(f"the grammar does not allow {action!r} as the {symbol} in its {place.clause} clause")
    return action


def _resize(items: list[T], size: int, blank: Callable[[], T]) -> list[T]:
    items[:] = items[:size] + [blank() for _ in range(size - len(items))]
    return items


@dataclass
class _Skeleton:
    """The coarse stage: which queries and clauses there are, and how many parts each has."""

    scope: Scope
    queries: list[tuple[Query, bool]] = field(default_factory=list)  # each with whether its width is fixed
    promised: int = 0  # queries that have been chosen, begun or not
    connectives: int = 0

    def statement(self, statement: Statement, width: int | None, is_inner: bool = False) -> Steps[None]:
        options = ["query", *(SET_OPERATIONS if self.promised + 2 <= MAX_QUERIES else ())]
        if not self.promised and not is_inner:
            options += ["count rows", "unanswerable"]
        statement.rule = yield from _choose("statement", options, statement.rule, Place("statement", len(self.queries)))
        if statement.rule == "count rows":
            statement.inner = statement.inner or Statement()
            yield from self.statement(statement.inner, width, is_inner=True)
        elif statement.rule != "unanswerable":
            is_compound = statement.rule != "query"
            self.promised += 1 + is_compound
            for query in _resize(statement.queries, 1 + is_compound, Query):
                yield from self.query(query, width, is_compound)
                width = len(query.select)

    def query(self, query: Query, width: int | None, is_compound: bool) -> Steps[None]:
        number = len(self.queries)
        self.queries.append((query, is_compound or width is not None))

        def size(symbol: str, items: list[T], blank: Callable[[], T], clause: str, only: int | None) -> Steps[None]:
            options = RULES[symbol] if only is None else [str(only)]
            _resize(items, int((yield from _choose(symbol, options, str(len(items)), Place(clause, number)))), blank)

        yield from size("items", query.select, Expression, "select", width)
        yield from self.condition(query.where, Place("where", number), optional=True)
        yield from size("keys", query.group, Expression, "group", None)
        if query.group:
            yield from self.condition(query.having, Place("having", number), optional=True)
        elif query.having.rule != "none":
            raise OutsideGrammarError("the grammar has no HAVING without GROUP BY")
        yield from size("keys", query.order, Ordering, "order", None)
        if query.order or not is_compound:
            options = ["none", "one", *(["many"] if self.scope.counts else [])]
            query.limit = yield from _choose("limit", options, query.limit, Place("limit", number))

    def condition(self, condition: Condition, place: Place, optional: bool = False) -> Steps[None]:
        options = ["none"] * optional + ["test"] + ["nested"] * (self.promised < MAX_QUERIES)
        options += ["and", "or"] * (self.connectives < MAX_CONNECTIVES)
        condition.rule = yield from _choose("condition", options, condition.rule, place)
        if condition.rule == "nested":
            condition.statement = condition.statement or Statement()
            yield from self.statement(condition.statement, width=1)
        elif condition.rule in ("and", "or"):
            self.connectives += 1
            for item, part in enumerate(_resize(condition.parts, 2, Condition), start=1):
                yield from self.condition(part, place._replace(item=item))


@dataclass
class _Details:
    """The fine stage of one query: its columns, operators and literals, and last its tables."""

    scope: Scope
    number: int
    needed: list[Table] = field(default_factory=list)

    def query(self, query: Query, may_use_star: bool) -> Steps[None]:
        query.distinct = yield from _choose("distinct", RULES["distinct"], query.distinct, Place("select", self.number))
        for item, expression in enumerate(query.select):
            taken = [earlier.column for earlier in query.select[:item]]
            star = may_use_star and len(query.select) == 1
            yield from self.expression(expression, Place("select", self.number, item), True, star, taken)
        yield from self.tests(query.where, "where")
        for item, expression in enumerate(query.group):
            if expression.rule != "column":
                raise OutsideGrammarError("the grammar groups by columns only")
            taken = [earlier.column for earlier in query.group[:item]]
            yield from self.column(expression, Place("group", self.number, item), taken=taken)
        yield from self.tests(query.having, "having")
        is_aggregated = bool(query.group) or any(expression.aggregates for expression in query.select)
        for item, ordering in enumerate(query.order):
            place = Place("order", self.number, item)
            yield from self.expression(ordering.key, place, is_aggregated)
            ordering.direction = yield from _choose("direction", RULES["direction"], ordering.direction, place)
        if query.limit == "many":
            place = Place("limit", self.number)
            query.count.start = yield from _choose("operand", self.scope.counts, query.count.start, place)
        yield from self.sources(query)

    def expression(
        self,
        expression: Expression,
        place: Place,
        may_aggregate: bool,
        may_be_star: bool = False,
        taken: Sequence[Column | None] = (),
        within: tuple[str, ...] = (),
    ) -> Steps[None]:
        """Derive an operand of the rules `within`. Neither arithmetic nor aggregates nest in their own kind."""
        has_numbers = bool(self._columns(numeric=True))
        numeric = bool(within) and within[-1] in ("sum", "avg", *ARITHMETIC)
        options = ["column"] + ["star"] * may_be_star
        if may_aggregate:
            options += [rule for rule in AGGREGATES if has_numbers or rule not in ("sum", "avg")]
        if has_numbers and not set(within) & {"count", "count distinct", *ARITHMETIC}:
            options += ARITHMETIC
        expression.rule = yield from _choose("argument" if within else "expression", options, expression.rule, place)
        if expression.rule == "column":
            yield from self.column(expression, place, numeric and has_numbers, taken)
        elif expression.rule not in ("star", "count(*)"):
            is_binary = expression.rule in ARITHMETIC
            for operand in _resize(expression.operands, 1 + is_binary, Expression):
                yield from self.expression(
                    operand, place, may_aggregate and is_binary, within=(*within, expression.rule)
                )

    def column(
        self, expression: Expression, place: Place, numeric: bool = False, taken: Sequence[Column | None] = ()
    ) -> Steps[None]:
        columns = self._columns(numeric)
        options = [column for column in columns if column not in taken] or columns
        column: Column = yield from _choose("column", options, expression.column, place)
        expression.column = column
        if column.table not in self.needed:
            self.needed.append(column.table)

    def tests(self, condition: Condition, clause: str) -> Steps[None]:
        for item, test in enumerate(condition.tests()):
            place = Place(clause, self.number, item)
            yield from self.expression(test.left, place, may_aggregate=clause == "having")
            symbol = "operator" if test.rule == "test" else "nested operator"
            test.operator = yield from _choose(symbol, RULES[symbol], test.operator, place)
            if test.rule == "test" and test.operator not in NULL_TESTS:
                for operand in _resize(test.operands, 1 + (test.operator == "between"), Operand):
                    yield from self.operand(operand, test, place)

    def operand(self, operand: Operand, test: Condition, place: Place) -> Steps[None]:
        is_number = takes_number(test, self.scope.schema)
        options: list[Action] = ["true", "false", *(self.scope.numbers if is_number else range(self.scope.length))]
        if test.operator in PATTERNS:
            del options[:2]
        elif test.operator in COMPARISONS:
            options.append("expression")
        operand.start = yield from _choose("operand", options, operand.start, place)
        if operand.start == "expression":
            operand.expression = operand.expression or Expression()
            yield from self.expression(operand.expression, place, may_aggregate=place.clause == "having")
        elif isinstance(operand.start, int) and not is_number:
            ends = range(operand.start, min(operand.start + MAX_TEXT, self.scope.length))
            operand.last = yield from _choose("last word", ends, operand.last, place)

    def sources(self, query: Query) -> Steps[None]:
        """Choose the tables that no column has named, and then the keys that join them all."""
        schema = self.scope.schema
        tree = schema.join_tree(self.needed)
        for item in range(MAX_TABLES):
            reachable = [node for node in self._reachable() if isinstance(node, Table) and node not in tree]
            missing = [table for table in query.tables if table not in tree]
            current = min(missing, key=lambda table: self._distance(table, query.tables), default="end")
            options = ["end"] * bool(tree) + reachable
            table = yield from _choose("table", options, current, Place("from", self.number, item))
            if table == "end":
                break
            self.needed.append(table)
            tree = schema.join_tree(self.needed)

        keys = yield from self.keys(list(tree), query.joins)
        joined = replace(schema, keys=keys)
        tree = joined.join_tree(list(tree))
        query.tables = list(tree)
        query.joins = [joined.neighbours[table][parent][0] for table, parent in tree.items() if parent is not None]

    def keys(self, tables: list[Table], wanted: list[Key]) -> Steps[list[Key]]:
        """Choose keys until they connect the tables. There is a choice only while there are more keys than joins."""
        neighbours = self.scope.schema.neighbours
        keys = [key for one, other in combinations(tables, 2) for key in neighbours[one].get(other, ())]
        pairs = [{column, target} for key in wanted for column, target in zip(*key, strict=True)]
        groups = {table: table for table in tables}
        chosen: list[Key] = []
        while keys:
            key, in_view = keys[0], {key.columns[0]: key for key in keys if key.columns[0] in self.scope.nodes}
            if len(keys) > len(set(groups.values())) - 1 and len(in_view) > 1:
                current = max(in_view, key=lambda column: {column, in_view[column].targets[0]} in pairs)
                key = in_view[
                    (yield from _choose("key", list(in_view), current, Place("from", self.number, len(chosen))))
                ]
            chosen.append(key)
            one, other = (groups[table] for table in key.tables)
            groups = {table: one if group == other else group for table, group in groups.items()}
            keys = [key for key in keys if groups[key.tables[0]] != groups[key.tables[1]]]
        return chosen

    def _distance(self, table: Table, wanted: list[Table]) -> int:
        """Count the tables by which the join would differ from the wanted one, if this table were named."""
        schema = self.scope.schema
        if self.needed and schema.components[table] != schema.components[self.needed[0]]:
            raise OutsideGrammarError(f"no key joins {table.name} with {self.needed[0].name}")
        return len(schema.join_tree([*self.needed, table]).keys() ^ set(wanted))

    def _reachable(self) -> Sequence[Node]:
        if not self.needed:
            return self.scope.nodes
        components = self.scope.schema.components
        home = components[self.needed[0]]
        return [node for node in self.scope.nodes if components[table_of(node)] == home]

    def _columns(self, numeric: bool) -> list[Column]:
        types = self.scope.schema.types
        return [n for n in self._reachable() if isinstance(n, Column) and not (numeric and types[n] == "text")]


def takes_number(test: Condition, schema: Schema) -> bool:
    """Tell whether the literals of a test must be numbers."""
    origin = test.left.origin
    return test.operator not in PATTERNS and (origin is None or schema.types[origin] == "number")
