"""A SQLite file, opened so that nothing can change it."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import PurePath

from latticework.io.files import StrPath, existing_file, version_of
from latticework.structures.database.catalog import MAX_CELL, Catalog, Reference, Sample, Sampler, counting_query
from latticework.structures.database.rows import Rows, timed_out
from latticework.structures.database.schema import Column, Table

LISTING = "SELECT name, type, sql FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_SHADOWS = "_config _content _data _docsize _idx _segdir _segments _stat _node _parent _rowid"
SHADOW_SUFFIXES = _SHADOWS.split()  # of the tables in which a virtual one keeps its data
LOCK_SECONDS, MAX_LOCK_SECONDS = 5.0, 2e6  # for which a lock is waited for, unless a query has a timeout
STEP = 10_000  # instructions of SQLite's machine between two looks at a limit
STEPS_PER_SAMPLE = 1_000  # bounds the work on a costly view; unlike a clock, this gives the same sample every time


def quoted(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def uri_of(path: PurePath) -> str:
    """SQLite allows no host in a URI, so the server of a Windows network path goes into the path."""
    uri = path.as_uri()
    return uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)


class SqliteFile:
    """Each method opens a connection of its own, so threads may share the object."""

    dialect = "sqlite"

    def __init__(self, path: StrPath) -> None:
        self.path = existing_file(path).resolve()
        self._definitions: list[tuple[str, str, str]] = []  # as of the last `read_catalog`
        self._columns: list[Column] = []

    def __str__(self) -> str:
        return str(self.path)

    def is_sqlite(self) -> bool:
        return self._fault_without_locks() != sqlite3.SQLITE_NOTADB

    @contextmanager
    def connect(self, queries_only: bool = True, patience: float = LOCK_SECONDS) -> Iterator[sqlite3.Connection]:
        mode = "mode=ro&immutable=1" if self._rests_in_wal_mode() else "mode=ro"
        uri, timeout = f"{uri_of(self.path)}?{mode}", min(patience, MAX_LOCK_SECONDS)
        with closing(sqlite3.connect(uri, timeout, uri=True)) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")  # SQLite does not check its text
            if queries_only:
                connection.set_authorizer(lambda action, *_: 0 if action in READING else sqlite3.SQLITE_DENY)
            yield connection

    def read_catalog(self) -> Catalog:
        """Read tables and views, but neither virtual tables nor a view that cannot be queried."""
        catalog = Catalog()
        try:
            with self.connect(queries_only=False) as connection:
                entries = connection.execute(LISTING).fetchall()
                virtual = [name for name, _, sql in entries if sql.upper().startswith("CREATE VIRTUAL")]
                skipped = {name + suffix for name in virtual for suffix in ("", *SHADOW_SUFFIXES)}
                for name, kind, _ in entries:
                    with suppress(sqlite3.OperationalError):
                        if name not in skipped:
                            _read_table(connection, Table(name), kind == "view", catalog)
        except sqlite3.Error as error:
            raise ValueError(f"{self.path} cannot be read as a SQLite database: {error}.") from error
        self._definitions = entries
        self._columns = [column for columns in catalog.tables.values() for column in columns]
        return catalog

    @contextmanager
    def sampler(self) -> Iterator[Sampler]:
        with self.connect() as connection:  # one for all tables, as each connection parses the whole schema
            yield partial(_sample, connection)

    def run(self, sql: str, max_rows: int, timeout: float) -> Rows:
        deadline = time.monotonic() + timeout
        try:
            while True:
                unguarded = self._rests_in_wal_mode() and version_of(self.path)
                rows = self._run(sql, max_rows, deadline)
                if not unguarded or unguarded == version_of(self.path):  # or else a writer came between
                    return rows
                if time.monotonic() > deadline:
                    raise timed_out(timeout)
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", None)
            if code == sqlite3.SQLITE_INTERRUPT:
                raise timed_out(timeout) from error
            if code == sqlite3.SQLITE_BUSY:
                raise TimeoutError(f"The database was still locked after {timeout:g} seconds.") from error
            raise ValueError(f"The database could not run the query: {error}.") from error

    def _run(self, sql: str, max_rows: int, deadline: float) -> Rows:
        with self.connect(patience=deadline - time.monotonic()) as connection:
            if connection.execute(LISTING).fetchall() != self._definitions:
                self._refuse_lost_columns(connection, sql)
            connection.set_progress_handler(lambda: time.monotonic() > deadline, STEP)
            cursor = connection.execute(sql)
            if cursor.description is None:
                raise sqlite3.ProgrammingError("it is not a query")
            return Rows.fetch((column[0] for column in cursor.description), cursor, max_rows)

    def _refuse_lost_columns(self, connection: sqlite3.Connection, sql: str) -> None:
        """SQLite takes a quoted name that it does not know for a text, and would return it in every row."""
        for table, name in self._columns:
            if quoted(name).lower() in sql.lower() and table.name.lower().replace('"', '""') in sql.lower():
                try:
                    connection.execute(f"SELECT t.{quoted(name)} FROM {quoted(table.name)} AS t LIMIT 0")
                except sqlite3.OperationalError as error:
                    raise ValueError(f"{self} has lost {table.name}.{name}. Build the Database again.") from error

    def _rests_in_wal_mode(self) -> bool:
        """Tell whether the file keeps a log when in use, and nobody uses it. A reader would leave that log behind."""
        has_log = self.path.with_name(f"{self.path.name}-wal").exists()
        return not has_log and self._fault_without_locks() == sqlite3.SQLITE_CANTOPEN  # a log needs locks

    def _fault_without_locks(self) -> int | None:
        try:
            with closing(sqlite3.connect(f"{uri_of(self.path)}?mode=ro&nolock=1", uri=True)) as connection:
                connection.execute("PRAGMA schema_version")
        except sqlite3.Error as error:
            return error.sqlite_errorcode
        return None


def _sample(
    connection: sqlite3.Connection, columns: list[Column], max_rows: int, max_values: int
) -> dict[Column, Sample]:
    samples: dict[Column, Sample] = {}
    with suppress(sqlite3.OperationalError):
        for column in columns:
            steps = count()
            connection.set_progress_handler(lambda steps=steps: next(steps) > STEPS_PER_SAMPLE, STEP)  # type: ignore[misc]
            name, table = quoted(column.name), quoted(column.table.name)
            text = f"substr({name}, 1, {MAX_CELL + 1})"
            cell = f"CASE typeof({name}) WHEN 'text' THEN {text} WHEN 'blob' THEN x'' ELSE {name} END"
            counts = connection.execute(counting_query(cell, table, max_rows, max_values)).fetchall()
            samples[column] = Sample.from_counts(counts, max_rows, max_values)
    return samples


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
