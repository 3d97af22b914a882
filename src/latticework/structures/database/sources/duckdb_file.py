"""A DuckDB file, opened so that nothing can change it and no other file can be read."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from threading import TIMEOUT_MAX, Timer
from typing import Any

from latticework.io.faults import require
from latticework.io.files import StrPath, existing_file
from latticework.structures.database.catalog import MAX_CELL, Catalog, Reference, Sample, Sampler, counting_query
from latticework.structures.database.rows import Rows, timed_out
from latticework.structures.database.schema import Column, Table
from latticework.structures.database.sources.server import SAMPLE_SECONDS
from latticework.structures.database.sources.sqlite_file import quoted
from latticework.structures.database.sources.views import note_views

SETTINGS = {"enable_external_access": False, "autoinstall_known_extensions": False, "lock_configuration": True}
NUMERIC_TYPE = re.compile(r"u?(?:tiny|small|big|huge)?int(?:eger)?|float|double|decimal\([\d, ]+\)")
OWN = "database_name = current_database()"
COLUMNS = f"""
    SELECT schema_name, table_name, column_name, lower(data_type), comment, column_default IS NOT NULL
    FROM duckdb_columns() WHERE {OWN} AND NOT internal ORDER BY schema_name != 'main', table_oid, column_index
"""
RELATIONS = f"""
    SELECT schema_name, table_name, comment, sql, false FROM duckdb_tables() WHERE {OWN}
    UNION ALL SELECT schema_name, view_name, comment, sql, true FROM duckdb_views() WHERE {OWN} AND NOT internal
"""
KEYS = f"""
    SELECT schema_name, table_name, constraint_column_names, referenced_table, referenced_column_names
    FROM duckdb_constraints() WHERE {OWN} AND constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY')
"""


class DuckDbFile:
    """Each method opens a connection of its own, so threads may share the object."""

    dialect = "duckdb"

    def __init__(self, path: StrPath) -> None:
        self.path = existing_file(path).resolve()
        self._catalog: Catalog | None = None

    def __str__(self) -> str:
        return str(self.path)

    def read_catalog(self) -> Catalog:
        """DuckDB's own functions are asked, as its dialect for SQLAlchemy cannot reflect."""
        catalog, views, with_formulas = Catalog(checks_types=True), dict[Table, str](), set[Table]()

        def table_in(schema: str, name: str) -> Table:
            return catalog.table_in("" if schema == "main" else schema, name)

        with self._connect() as connection:
            for schema, name, comment, sql, is_view in connection.execute(RELATIONS).fetchall():
                table = table_in(schema, name)
                catalog.comments |= {table: comment} if comment else {}
                views |= {table: sql} if is_view else {}
                with_formulas |= {table} if "GENERATED ALWAYS" in sql else set()
            for schema, name, title, kind, comment, has_default in connection.execute(COLUMNS).fetchall():
                column = Column(table := table_in(schema, name), title)
                catalog.tables.setdefault(table, {})[column] = "enum" if kind.startswith("enum(") else kind
                catalog.comments |= {column: comment} if comment else {}
                catalog.generated |= (
                    {column} if has_default and table in with_formulas else set()
                )  # it lists them alike
            for schema, name, titles, parent, targets in connection.execute(KEYS).fetchall():
                columns = [Column(table_in(schema, name), title) for title in titles]
                if parent:
                    catalog.references.append(Reference(columns, table_in(schema, parent).name, targets))
                else:
                    catalog.primary_keys[columns[0].table] = columns
            note_views(views, self.dialect, catalog)
            for view in views:
                try:
                    connection.execute(f"EXPLAIN SELECT * FROM {_name(view, catalog)}")
                except require("duckdb").Error as error:  # such as one over other files
                    catalog.unread.append(f"The view {view.name} is left out: {_first_line(error)}.")
                    catalog.tables.pop(view, None)
                    del catalog.views[view]
        self._catalog = catalog
        return catalog

    @contextmanager
    def sampler(self) -> Iterator[Sampler]:
        with self._connect() as connection:
            yield partial(_sample, connection, self._catalog or self.read_catalog())

    def run(self, sql: str, max_rows: int, timeout: float) -> Rows:
        with self._connect() as connection, _limited(connection, timeout):
            if [statement.type.name for statement in connection.extract_statements(sql)] != ["SELECT"]:
                raise ValueError("The database could not run the query: it is not a single query.")
            cursor = connection.execute(sql)
            return Rows.fetch((column[0] for column in cursor.description), iter(cursor.fetchone, None), max_rows)

    @contextmanager
    def _connect(self) -> Iterator[Any]:
        duckdb, failure = require("duckdb"), f"{self} cannot be opened"
        try:
            with closing(duckdb.connect(str(self.path), read_only=True, config=SETTINGS)) as connection:
                failure = "The database could not run the query"
                yield connection
        except duckdb.Error as error:
            raise ValueError(f"{failure}: {_first_line(error)}.") from error


@contextmanager
def _limited(connection: Any, seconds: float) -> Iterator[None]:
    timer = Timer(min(seconds, TIMEOUT_MAX), connection.interrupt)
    timer.start()
    try:
        yield
    except require("duckdb").InterruptException as error:
        raise timed_out(seconds) from error
    finally:
        timer.cancel()
        timer.join()


def _sample(
    connection: Any, catalog: Catalog, columns: list[Column], max_rows: int, max_values: int
) -> dict[Column, Sample]:
    table, samples = columns[0].table, {}
    with suppress(require("duckdb").Error, TimeoutError):
        for column in columns:
            name, declared = quoted(column.name), catalog.tables[table][column]
            text = f"left({f'unnest({name})' if declared.endswith('[]') else name}::text, {MAX_CELL + 1})"
            cell = name if NUMERIC_TYPE.fullmatch(declared) else text
            with _limited(connection, SAMPLE_SECONDS):
                counts = connection.execute(
                    counting_query(cell, _name(table, catalog), max_rows, max_values)
                ).fetchall()
            samples[column] = Sample.from_counts(Rows.fetch([], counts, max_values).rows, max_rows, max_values)
    return samples


def _name(table: Table, catalog: Catalog) -> str:
    return ".".join(map(quoted, catalog.paths.get(table, table)))


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".")
