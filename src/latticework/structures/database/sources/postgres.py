"""A PostgreSQL database, which is only ever asked inside read-only transactions."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any
from urllib.parse import quote

from latticework.structures.database.catalog import MAX_CELL, Catalog, Reference, Sample
from latticework.structures.database.rows import Rows
from latticework.structures.database.schema import Column, Table
from latticework.structures.database.sources.sqlite_file import quoted

NEEDS = 'A PostgreSQL URL needs SQLAlchemy and a driver: pip install sqlalchemy "psycopg[binary]"'
try:
    import sqlalchemy
    from sqlalchemy.exc import DBAPIError, SQLAlchemyError
except ImportError as error:
    raise ImportError(NEEDS) from error

CONNECT_SECONDS, CATALOG_SECONDS, SAMPLE_SECONDS = 10, 60, 5
CANCELLED = "57014"
NUMERIC_TYPES = ("smallint", "integer", "bigint", "numeric", "real", "double precision")
COLUMNS = """
    SELECT c.oid, n.nspname, c.relname, pg_table_is_visible(c.oid), c.relkind IN ('v', 'm'),
        obj_description(c.oid, 'pg_class'), a.attnum, a.attname,
        CASE t.typtype WHEN 'e' THEN 'enum' ELSE format_type(coalesce(nullif(t.typbasetype, 0), t.oid), NULL) END,
        a.attgenerated != '', col_description(c.oid, a.attnum)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        JOIN pg_attribute a ON a.attrelid = c.oid JOIN pg_type t ON t.oid = a.atttypid
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition AND a.attnum > 0 AND NOT a.attisdropped
        AND n.nspname !~ '^(pg_|information_schema$)' AND has_schema_privilege(n.oid, 'USAGE')
    ORDER BY NOT pg_table_is_visible(c.oid), c.oid, a.attnum
"""
DENIED = """
    SELECT attrelid, attnum FROM pg_attribute
    WHERE attnum > 0 AND NOT attisdropped AND NOT has_column_privilege(attrelid, attnum, 'SELECT')
"""
KEYS = "SELECT conrelid, conkey, confrelid, confkey FROM pg_constraint WHERE contype IN ('p', 'f') ORDER BY oid"
VIEW_READS = """
    WITH RECURSIVE direct AS (
        SELECT r.ev_class AS reader, d.refobjid AS relation, d.refobjsubid AS number
        FROM pg_rewrite r JOIN pg_depend d ON d.objid = r.oid AND d.classid = 'pg_rewrite'::regclass
        WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid != r.ev_class
    ), reads AS (
        SELECT * FROM direct
        UNION SELECT reads.reader, direct.relation, direct.number
        FROM reads JOIN direct ON direct.reader = reads.relation
    )
    SELECT * FROM reads
"""


class PostgresServer:
    """Each method opens a connection of its own, so threads may share the object."""

    dialect = "postgres"

    def __init__(self, url: str) -> None:
        # Errors are raised `from None` throughout, as their causes may quote the password.
        try:
            self._url = sqlalchemy.make_url(url)
            if "@" in (self._url.host or "") + (self._url.database or ""):
                raise ValueError
        except (SQLAlchemyError, ValueError):
            raise ValueError(
                "The database URL is not like postgresql://user:password@host:5432/name. In a password, write @ as %40."
            ) from None
        driver = self._url.drivername.partition("+")[2] or ("psycopg" if find_spec("psycopg") else "psycopg2")
        patience = {} if "connect_timeout" in self._url.query else {"connect_timeout": CONNECT_SECONDS}
        try:
            self._engine = sqlalchemy.create_engine(
                self._url.set(drivername=f"postgresql+{driver}"),
                poolclass=sqlalchemy.NullPool,
                connect_args=patience if driver.startswith("psycopg") else {},
                execution_options={"postgresql_readonly": True, "no_parameters": True},
            )
        except (ImportError, SQLAlchemyError):
            raise ImportError(f"The driver {driver} cannot be used. {NEEDS}") from None
        self._catalog: Catalog | None = None

    def __str__(self) -> str:
        return self._url.set(query={}).render_as_string(hide_password=True)

    def read_catalog(self) -> Catalog:
        """Read the tables and views of all schemas, as far as the user may read them."""
        with self._transaction(CATALOG_SECONDS) as connection:
            listed, denied, keys, reads = (
                connection.exec_driver_sql(sql).all() for sql in (COLUMNS, DENIED, KEYS, VIEW_READS)
            )
        catalog, hidden = Catalog(), set(map(tuple, denied))
        tables: dict[int, Table] = {}
        columns: dict[int, dict[int, Column]] = {}
        for oid, schema, name, is_visible, is_view, about, number, title, kind, is_generated, comment in listed:
            table = tables[oid] = catalog.table_in("" if is_visible else schema, name)
            if (oid, number) in hidden:
                catalog.partly_hidden.add(table)
                continue
            column = columns.setdefault(oid, {})[number] = Column(table, title)
            catalog.tables.setdefault(table, {})[column] = kind
            catalog.exact_names |= {schema, name, title}
            catalog.comments |= {node: text for node, text in ((table, about), (column, comment)) if text}
            catalog.generated |= {column} if is_generated else set()
            catalog.views |= {table: set()} if is_view else {}
        for view, oid, number in reads:
            read = [column for place, column in columns.get(oid, {}).items() if number in (0, place)]  # 0: whole rows
            if view in tables and tables[view] in catalog.views:
                catalog.views[tables[view]] |= {(column.table.name.lower(), column.name.lower()) for column in read}
        for oid, own, parent, targets in keys:
            with suppress(KeyError):  # a key on columns that may not be read
                key = [columns[oid][number] for number in own]
                if parent:
                    names = [columns[parent][number].name for number in targets]
                    catalog.references.append(Reference(key, tables[parent].name, names))
                else:
                    catalog.primary_keys[tables[oid]] = key
        self._catalog = catalog
        return catalog

    def sample(self, columns: list[Column], max_rows: int, max_values: int) -> dict[Column, Sample]:
        """Sample the first rows of one table. If that proves too costly, the remaining columns go without."""
        catalog, table, samples = self._catalog or self.read_catalog(), columns[0].table, {}
        source = ".".join(map(quoted, catalog.paths.get(table, table)))
        with suppress(ValueError, TimeoutError), self._transaction(SAMPLE_SECONDS) as connection:
            for column in columns:
                name, kind = quoted(column.name), catalog.tables[table][column]
                cell = name if kind in NUMERIC_TYPES else f"left({name}::text, {MAX_CELL + 1})"
                cells = f"SELECT {cell} AS cell FROM {source} LIMIT {max_rows}"
                counting = f"SELECT cell, count(*) FROM ({cells}) AS cells GROUP BY 1 ORDER BY 2 DESC, 1"
                counts = Rows.fetch([], connection.exec_driver_sql(f"{counting} LIMIT {max_values}"), max_values).rows
                samples[column] = Sample.from_counts(counts, max_rows, max_values)
        return samples

    def run(self, sql: str, max_rows: int, timeout: float) -> Rows:
        """Run a query, and return plain JSON values. Raises a `TimeoutError`, or a `ValueError` if it is refused."""
        with self._transaction(timeout) as connection:
            # Through a cursor on the server, no more rows travel than are asked for, and only a query can run.
            streaming = connection.execution_options(stream_results=True, yield_per=min(max_rows + 1, 100_000))
            with streaming.exec_driver_sql(sql) as result:
                return Rows.fetch(result.keys(), result, max_rows)

    @contextmanager
    def _transaction(self, seconds: float) -> Iterator[Any]:
        failure = f"{self} cannot be opened"
        try:
            with self._engine.connect() as connection:
                failure = "The database could not run the query"
                milliseconds = int(min(max(1000 * seconds, 1), 2**31 - 1))
                for setting in (f"statement_timeout = {milliseconds}", "standard_conforming_strings = on"):
                    connection.exec_driver_sql(f"SET LOCAL {setting}")
                yield connection
        except SQLAlchemyError as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            if CANCELLED in (getattr(cause, "sqlstate", None), getattr(cause, "pgcode", None)):
                raise TimeoutError(f"The query was stopped after {seconds:g} seconds.") from None
            reason = str(cause).strip().partition("\n")[0]
            raise ValueError(f"{failure}: {self._without_password(reason)}.") from None

    def _without_password(self, text: str) -> str:
        for password in filter(None, [self._url.password, *self._url.normalized_query.get("password", ())]):
            text = text.replace(password, "***").replace(quote(password, safe=""), "***")
        return text
