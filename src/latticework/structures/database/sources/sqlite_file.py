"""A SQLite file, opened so that nothing can change it."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count

from latticework.io.files import StrPath, existing_file
from latticework.structures.database.catalog import MAX_CELL, Catalog, Reference, Sample
from latticework.structures.database.rows import Rows
from latticework.structures.database.schema import Column, Table

READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_SHADOWS = "_config _content _data _docsize _idx _segdir _segments _stat _node _parent _rowid"
SHADOW_SUFFIXES = _SHADOWS.split()  # of the tables in which a virtual one keeps its data
STEP = 10_000  # instructions of SQLite's machine between two looks at a limit
STEPS_PER_SAMPLE = 1_000  # bounds the work on a costly view; unlike a clock, this gives the same sample every time


def quoted(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


class SqliteFile:
    """Each method opens a connection of its own, so threads may share the object."""

    dialect = "sqlite"

    def __init__(self, path: StrPath) -> None:
        self.path = existing_file(path).resolve()

    def __str__(self) -> str:
        return str(self.path)

    @contextmanager
    def connect(self, queries_only: bool = True) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(f"{self.path.as_uri()}?mode=ro", uri=True)) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")  # SQLite does not check its text
            if queries_only:
                connection.set_authorizer(lambda action, *_: 0 if action in READING else sqlite3.SQLITE_DENY)
            yield connection

    def read_catalog(self) -> Catalog:
        """Read tables and views, but neither virtual tables nor a view that cannot be queried."""
        catalog = Catalog()
        listing = (
            "SELECT name, type, sql FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
        )
        try:
            with self.connect(queries_only=False) as connection:
                entries = connection.execute(listing).fetchall()
                virtual = [name for name, _, sql in entries if sql.upper().startswith("CREATE VIRTUAL")]
                skipped = {name + suffix for name in virtual for suffix in ("", *SHADOW_SUFFIXES)}
                for name, kind, _ in entries:
                    with suppress(sqlite3.OperationalError):
                        if name not in skipped:
                            _read_table(connection, Table(name), kind == "view", catalog)
        except sqlite3.Error as error:
            raise ValueError(f"{self.path} cannot be read as a SQLite database: {error}.") from error
        return catalog

    def sample(self, columns: list[Column], max_rows: int, max_values: int) -> dict[Column, Sample]:
        """Sample the first rows of one table. If that proves too costly, the remaining columns go without."""
        samples: dict[Column, Sample] = {}
        with self.connect() as connection, suppress(sqlite3.OperationalError):
            for column in columns:
                steps = count()
                connection.set_progress_handler(lambda steps=steps: next(steps) > STEPS_PER_SAMPLE, STEP)  # type: ignore[misc]
                name = quoted(column.name)
                cell = f"CASE typeof({name}) WHEN 'text' THEN substr({name}, 1, {MAX_CELL + 1}) WHEN 'blob' THEN x''"
                cells = f"SELECT {cell} ELSE {name} END AS cell FROM {quoted(column.table.name)} LIMIT {max_rows}"
                counts = connection.execute(
                    f"SELECT cell, count(*) FROM ({cells}) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {max_values}"
                ).fetchall()
                samples[column] = Sample.from_counts(counts, max_rows, max_values)
        return samples

    def run(self, sql: str, max_rows: int, timeout: float) -> Rows:
        """Run a query, and return plain JSON values. Raises a `TimeoutError`, or a `ValueError` if SQLite refuses."""
        deadline = time.monotonic() + timeout
        try:
            with self.connect() as connection:
                connection.set_progress_handler(lambda: time.monotonic() > deadline, STEP)
                cursor = connection.execute(sql)
                if cursor.description is None:
                    raise sqlite3.ProgrammingError("it is not a query")
                return Rows.fetch((column[0] for column in cursor.description), cursor, max_rows)
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT:
                raise TimeoutError(f"The query was stopped after {timeout:g} seconds.") from error
            raise ValueError(f"The database could not run the query: {error}.") from error


def _read_table(connection: sqlite3.Connection, table: Table, is_view: bool, catalog: Catalog) -> None:
    reads: set[tuple[str, str]] = set()

    def record(action: int, name: str | None, column: str | None, *_: object) -> int:
        if action == sqlite3.SQLITE_READ:
            reads.add((str(name).lower(), str(column).lower()))
        return sqlite3.SQLITE_OK

    columns = connection.execute("SELECT name, type, pk FROM pragma_table_xinfo(?)", table).fetchall()
    generated = connection.execute("SELECT name FROM pragma_table_xinfo(?) WHERE hidden > 1", table)
    catalog.generated |= {Column(table, name) for (name,) in generated}
    if is_view:
        connection.set_authorizer(record)
        try:
            connection.execute(f"EXPLAIN SELECT * FROM {quoted(table.name)}").close()
        finally:
            connection.set_authorizer(None)
        catalog.views[table] = reads
    catalog.tables[table] = {Column(table, name): declared for name, declared, _ in columns}
    catalog.primary_keys[table] = [Column(table, name) for name, _, rank in sorted(columns, key=lambda c: c[2]) if rank]

    references: dict[int, Reference] = {}
    keys = 'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id DESC, seq'
    for number, parent, column, target in connection.execute(keys, table):
        reference = references.setdefault(number, Reference([], parent, []))
        reference.columns.append(Column(table, column))
        reference.targets.extend([target] if target else [])
    catalog.references += references.values()
