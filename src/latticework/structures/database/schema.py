"""A database's tables, columns and keys, and the joins that they allow."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

COLUMN_TYPES = ("text", "number", "date", "timestamp", "flag", "unknown")  # "date" and "timestamp" are ISO text


class Table(NamedTuple):
    name: str


class Column(NamedTuple):
    table: Table
    name: str


Node = Table | Column


class Cell(NamedTuple):
    column: Column
    value: str | int | float


class Formula(NamedTuple):
    """What a user defines a column as, in terms of its table's stored columns."""

    sql: str
    dialect: str


class Key(NamedTuple):
    """A foreign key. A composite one has several columns on each side."""

    columns: tuple[Column, ...]
    targets: tuple[Column, ...]

    @property
    def tables(self) -> tuple[Table, Table]:
        return self.columns[0].table, self.targets[0].table


def table_of(node: Node) -> Table:
    return node.table if isinstance(node, Column) else node


@dataclass
class Schema:
    """What a query may refer to. It is not changed once it is in use.

    Args:
        with_nulls: The columns in which a NULL was seen.
        unsampled: The columns that may hold cells that were not seen.
        textual_numbers: The number columns with cells that are text, each with its markers of a missing value.
        partly_hidden: The tables that have further columns, which `*` would give away.
        declared: Each column's type as its database names it.
        paths: The schema and the bare name of each table that is named `schema.table`.
        exact_names: The names whose letter case counts in PostgreSQL.
        warnings: What to know about any answer that rests on a table or a column, such as that cells were lost.
        figures_as_text: The text columns whose cells look like numbers or dates, each with such a cell.
        without_arithmetic: The columns whose type the engine refuses to add up, such as dates and arrays.
        epochs: The columns that count time since 1970, each with its units to a second.
        formulas: The columns that are defined rather than stored.
        metrics: Those of them that aggregate their table's rows.
        calendars: The columns that hold a "year", as a number, or a "month", as `2024-03`.
    """

    tables: dict[Table, list[Column]]
    types: dict[Column, str]
    primary_keys: set[Column] = field(default_factory=set)
    keys: list[Key] = field(default_factory=list)
    with_nulls: set[Column] = field(default_factory=set)
    unsampled: set[Column] = field(default_factory=set)
    textual_numbers: dict[Column, list[str]] = field(default_factory=dict)
    partly_hidden: set[Table] = field(default_factory=set)
    declared: dict[Column, str] = field(default_factory=dict)
    paths: dict[Table, tuple[str, str]] = field(default_factory=dict)
    exact_names: set[str] = field(default_factory=set)
    warnings: dict[Node, str] = field(default_factory=dict)
    figures_as_text: dict[Column, str] = field(default_factory=dict)
    without_arithmetic: set[Column] = field(default_factory=set)
    epochs: dict[Column, int] = field(default_factory=dict)
    formulas: dict[Column, Formula] = field(default_factory=dict)
    metrics: set[Column] = field(default_factory=set)
    calendars: dict[Column, str] = field(default_factory=dict)

    @cached_property
    def nodes(self) -> list[Node]:
        """Each table, followed by its columns."""
        nodes: list[Node] = []
        for table, columns in self.tables.items():
            nodes += [table, *columns]
        return nodes

    @cached_property
    def neighbours(self) -> dict[Table, dict[Table, list[Key]]]:
        """The keys between any two different tables, whichever of them holds the key."""
        neighbours: dict[Table, dict[Table, list[Key]]] = {table: {} for table in self.tables}
        for key in self.keys:
            one, other = key.tables
            if one != other:
                neighbours[one].setdefault(other, []).append(key)
                neighbours[other].setdefault(one, []).append(key)
        return neighbours

    @cached_property
    def foreign_keys(self) -> set[Column]:
        return {column for key in self.keys for column in key.columns}

    @cached_property
    def rival_keys(self) -> set[Key]:
        """The keys by which a query may need a table twice: those to their own table, or to one with other keys."""
        arrivals = Counter(key.tables[1] for key in self.keys)
        return {key for key in self.keys if key.tables[0] == key.tables[1] or arrivals[key.tables[1]] > 1}

    @cached_property
    def components(self) -> dict[Table, Table]:
        """For each table, the first of those that it can be joined with."""
        components: dict[Table, Table] = {}
        for table in self.tables:
            if table not in components:
                components |= dict.fromkeys(self._search([table]), table)
        return components

    def find(self, table: str, column: str | None = None) -> Node | None:
        """Look up a table or a column as SQL does, whatever the case."""
        return self._by_name.get((table.lower(), None if column is None else column.lower()))

    def bare_name(self, node: Node) -> str:
        return self.paths[node][1] if isinstance(node, Table) and node in self.paths else node.name

    def join_tree(self, needed: Sequence[Table]) -> dict[Table, Table | None]:
        """Connect tables of one component through few others. Returns each with the earlier one that it is joined to.

        The smallest such tree is costly to find, so this one grows by the shortest path to the nearest missing table.
        """
        tree: dict[Table, Table | None] = dict.fromkeys(needed[:1])
        while missing := set(needed) - tree.keys():
            parents = self._search(tree)
            path = [next(table for table in parents if table in missing)]
            while (parent := parents[path[-1]]) is not None and parent not in tree:
                path.append(parent)
            tree |= {table: parents[table] for table in reversed(path)}
        return tree

    @cached_property
    def _by_name(self) -> dict[tuple[str, str | None], Node]:
        return {
            (name(table_of(node)).lower(), node.name.lower() if isinstance(node, Column) else None): node
            for name in (self.bare_name, attrgetter("name"))  # the later wins
            for node in self.nodes
        }

    def _search(self, starts: Iterable[Table]) -> dict[Table, Table | None]:
        """Return every table in reach, nearest first, with the one that it was reached from."""
        parents: dict[Table, Table | None] = dict.fromkeys(starts)
        queue = deque(parents)
        while queue:
            table = queue.popleft()
            for neighbour in self.neighbours[table]:
                if neighbour not in parents:
                    parents[neighbour] = table
                    queue.append(neighbour)
        return parents
