"""What a database declares about itself, and a sample of what it holds, whatever it was read from."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from latticework.structures.database.schema import Column, Key, Node, Schema, Table
from latticework.text.words import split_name

MAX_CELL = 80  # characters; a longer text is prose, which no question repeats
NUMBER = re.compile(r"[-+]?(?:0|[1-9]\d*)(?:\.\d+)?")  # a leading zero makes a code of it
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?P<time>[ T]\d\d:\d\d.*)?")
SORTABLE = re.compile(r"\d{4}-(?:\d\d|Q\d)|\d\d:\d\d(?::\d\d)?")  # months, quarters and times, which sort as text
FLAGS = {"true": {"1", "t", "true", "y", "yes"}, "false": {"0", "f", "false", "n", "no"}}
ENDLESS = {"infinity", "-infinity", "inf", "-inf", "nan"}  # which dates and numbers may be
MISSING = {"", "null", "nil", "n/a", "na", "none", "-"}
DECLARED_TYPES = {
    "timestamp": "datetime|timestamp",
    "date": "date",
    "flag": "bool|bit",
    "unknown": "interval|point",
    "number": "int|real|floa|doub|num|dec|money|serial|year",
}


class Reference(NamedTuple):
    """A foreign key as declared. No `targets` stands for the primary key."""

    columns: list[Column]
    table: str
    targets: list[str]


class Sample(NamedTuple):
    values: list[Any]  # distinct and not NULL, the commonest first
    is_whole: bool  # whether the column holds no others
    is_unique: bool
    has_nulls: bool

    @classmethod
    def from_counts(cls, counts: Sequence[Sequence[Any]], max_rows: int, max_values: int) -> Self:
        """`counts` are the commonest cells of a column's first rows, each with its number of rows."""
        return cls(
            values=[value for value, _ in counts if value not in (None, b"")],
            is_whole=len(counts) < max_values and sum(rows for _, rows in counts) < max_rows,
            is_unique=all(rows == 1 for _, rows in counts),
            has_nulls=any(value is None for value, _ in counts),
        )


Sampler = Callable[[list[Column], int, int], dict[Column, Sample]]  # of one table, up to so many rows and values


@dataclass
class Catalog:
    tables: dict[Table, dict[Column, str]] = field(default_factory=dict)  # with each column's declared type
    primary_keys: dict[Table, list[Column]] = field(default_factory=dict)
    references: list[Reference] = field(default_factory=list)
    views: dict[Table, set[tuple[str, str]]] = field(default_factory=dict)  # the lower-case columns that each reads
    generated: set[Column] = field(default_factory=set)  # computed from others of their table
    comments: dict[Node, str] = field(default_factory=dict)
    types: dict[Column, str] = field(default_factory=dict)  # those that no sample of the cells can change
    checks_types: bool = False  # as all engines but SQLite do
    unread: list[str] = field(default_factory=list)  # a sentence on each table that is left out
    warnings: dict[Node, str] = field(default_factory=dict)  # these five as in `Schema`
    figures_as_text: dict[Column, str] = field(default_factory=dict)
    partly_hidden: set[Table] = field(default_factory=set)
    paths: dict[Table, tuple[str, str]] = field(default_factory=dict)
    exact_names: set[str] = field(default_factory=set)

    def table_in(self, schema: str, name: str) -> Table:
        """Name a table. One of the default schema, which is given as "", has its bare name."""
        table = Table(f"{schema}.{name}" if schema else name)
        self.paths |= {table: (schema, name)} if schema else {}
        return table


class CatalogNames:
    """Resolves the names that a user or a constraint gives to tables and columns."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.schema = Schema(
            {table: list(columns) for table, columns in catalog.tables.items()}, {}, paths=catalog.paths
        )
        self.by_name: dict[str, list[Node]] = {}
        for column in (column for columns in catalog.tables.values() for column in columns):
            self.by_name.setdefault(column.name.lower(), []).append(column)
            self.by_name[f"{column.table.name}.{column.name}".lower()] = [column]
        for table in catalog.tables:
            self.by_name.setdefault(table.name.lower(), []).insert(0, table)
        for table, columns in catalog.tables.items():  # a table also answers to its name with or without its schema
            other = catalog.paths[table][1] if table in catalog.paths else f"public.{table.name}"
            self.by_name.setdefault(other.lower(), []).append(table)
            for column in columns:
                self.by_name.setdefault(f"{other}.{column.name}".lower(), []).append(column)

    def nodes(self, names: str | Iterable[str], every: bool = False) -> list[Node]:
        """A name without a table is all columns of that name, or a table if there is one; with `every`, both."""
        nodes = []
        for name in [names] if isinstance(names, str) else names:
            if str(name).lower() not in self.by_name:
                known = ", ".join(table.name for table in list(self.catalog.tables)[:20])
                raise ValueError(f"The database has no table or column {name!r}. Its tables include: {known}.")
            found = self.by_name[name.lower()]
            nodes += found[:1] if isinstance(found[0], Table) and not every else found
        return nodes

    def column(self, name: str) -> Column:
        match self.nodes(name):
            case [Column() as column, *others] if not others or "." in name:
                return column
        raise ValueError(f"A foreign key joins two columns, each named as table.column; {name!r} is none.")

    def spelt(self, column: Column) -> Column:
        found = self.schema.find(column.table.name, column.name)
        return found if isinstance(found, Column) else column

    def declared_keys(self) -> list[Key]:
        keys = []
        for columns, parent, names in self.catalog.references:
            if isinstance(table := self.schema.find(parent), Table):
                targets = [Column(table, name) for name in names] or self.catalog.primary_keys.get(table, [])
                if len(targets) == len(columns):
                    keys.append(Key(tuple(map(self.spelt, columns)), tuple(map(self.spelt, targets))))
        return keys


def counting_query(cell: str, table: str, max_rows: int, max_values: int) -> str:
    """Return the SQL whose rows `Sample.from_counts` takes."""
    cells = f"SELECT {cell} AS cell FROM {table} LIMIT {max_rows}"
    return f"SELECT cell, count(*) FROM ({cells}) AS cells GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {max_values}"


def is_named_as_date(name: str) -> bool:
    words = split_name(name)
    return bool({"date", "dob", "timestamp", "datetime"} & set(words)) or (len(words) > 1 and words[-1] in ("at", "on"))


def figure_among(cells: Iterable[object]) -> str | None:
    """Return a text that holds a digit, if half of the cells do: somebody may take them for numbers or dates."""
    given = [cell for cell in cells if str(cell).strip().lower() not in MISSING]
    figures = [str(cell) for cell in given if re.search(r"\d", str(cell)) and not SORTABLE.fullmatch(str(cell))]
    return figures[0] if 2 * len(figures) >= len(given) > 0 else None


def column_type(name: str, declared: str, sample: Sample | None) -> str:
    """Go by the cells where there are any: SQLite lets a column hold what it likes."""
    cells = {str(value).strip() for value in (sample.values[:200] if sample else ())}
    cells = {cell for cell in cells if cell.lower() not in MISSING}
    kind = next((kind for kind, names in DECLARED_TYPES.items() if re.search(names, declared.lower())), "unknown")
    if kind != "unknown":
        cells = {cell for cell in cells if cell.lower() not in ENDLESS}
    if not cells:
        return "timestamp" if kind == "unknown" and is_named_as_date(name) else kind
    lower = {cell.lower() for cell in cells}
    if lower <= FLAGS["true"] | FLAGS["false"] and (kind == "flag" or len(lower) == 2):
        return "flag"
    if sample and all(isinstance(value, int | float) for value in sample.values[:200]):
        return "number"
    if all(map(NUMBER.fullmatch, cells)):
        return "number"
    dates = [match for cell in cells if (match := ISO_DATE.fullmatch(cell))]
    if len(dates) == len(cells):
        return "timestamp" if any(match["time"] for match in dates) else "date"
    return "unknown" if kind != "unknown" or any(map(NUMBER.fullmatch, cells)) else "text"
