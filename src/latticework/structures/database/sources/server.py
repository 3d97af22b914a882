"""What all database servers share: SQLAlchemy's connections and reflection, and errors without a password."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any, ClassVar
from urllib.parse import quote

from latticework.io.faults import require
from latticework.structures.database.catalog import Catalog, Reference, Sample, Sampler, counting_query
from latticework.structures.database.rows import Rows, timed_out
from latticework.structures.database.schema import Column, Table

CONNECT_SECONDS, CATALOG_SECONDS, SAMPLE_SECONDS = 10, 60, 5
MAX_SECONDS = 2_000_000  # that every server takes as a timeout

Tables = dict[tuple[str, str], Table]  # by schema and name, as the server has them


class Server(ABC):
    """Asked only inside read-only transactions. Each method opens its own connection, so threads may share it."""

    dialect: str
    columns_query: ClassVar[str]  # schema, whether it is a default one, table, column, type, and whether it may be read

    def __init__(self, url: str) -> None:
        # Errors are raised `from None` throughout, as their causes may quote the password.
        sqlalchemy = require("sqlalchemy")
        try:
            self._url = sqlalchemy.make_url(url)
            if "@" in (self._url.host or "") + (self._url.database or ""):
                raise ValueError
        except (sqlalchemy.exc.SQLAlchemyError, ValueError):
            form = f"{url.partition(':')[0]}://user:password@host:port/name"
            raise ValueError(f"The database URL is not like {form}. In a password, write @ as %40.") from None
        self._catalog: Catalog | None = None

    def __str__(self) -> str:
        return str(self._url.set(query={}).render_as_string(hide_password=True))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_engine"}

    def read_catalog(self) -> Catalog:
        """Reflection knows nothing of privileges, so the server's own list decides which columns there are."""
        catalog, tables = Catalog(checks_types=True), Tables()
        with self._transaction(CATALOG_SECONDS) as connection:
            for schema, is_default, name, title, kind, may_read in connection.exec_driver_sql(self.columns_query):
                table = catalog.table_in("" if is_default else schema, name)
                if may_read:
                    tables[schema, name] = table
                    catalog.tables.setdefault(table, {})[Column(table, title)] = kind
                    catalog.exact_names |= {text for text in (schema, name, title) if text != text.lower()}
                else:
                    catalog.partly_hidden.add(table)
            for schema in dict.fromkeys(schema for schema, _ in tables):
                _reflect(connection, schema, self._reflectable(connection, tables), catalog)
            self._complete(connection, tables, catalog)
        self._catalog = catalog
        return catalog

    @contextmanager
    def sampler(self) -> Iterator[Sampler]:
        with self._transaction(SAMPLE_SECONDS) as connection:
            yield partial(self._sample, connection, self._catalog or self.read_catalog())

    def run(self, sql: str, max_rows: int, timeout: float) -> Rows:
        with self._transaction(timeout) as connection, self._query(connection, sql, max_rows + 1) as result:
            return Rows.fetch(result.keys(), result, max_rows)

    @abstractmethod
    def _create_engine(self, sqlalchemy: Any, **options: Any) -> Any: ...

    @abstractmethod
    def _restrict(self, connection: Any, seconds: float) -> None:
        """Allow a new connection nothing but reading, for so long a statement."""

    @abstractmethod
    def _query(self, connection: Any, sql: str, max_rows: int) -> Any:
        """Run nothing but a query, of which no more rows travel than are asked for."""

    @abstractmethod
    def _complete(self, connection: Any, tables: Tables, catalog: Catalog) -> None:
        """Add what reflection does not tell, such as the columns that each view reads."""

    @abstractmethod
    def _cell(self, name: str, declared: str) -> str:
        """Return SQL for what is sampled of a column: a number, or the start of a text."""

    @abstractmethod
    def _is_timeout(self, error: Any) -> bool: ...

    def _reflectable(self, connection: Any, tables: Tables) -> Tables:
        return tables

    @cached_property
    def _engine(self) -> Any:
        sqlalchemy = require("sqlalchemy")
        try:
            options = {"poolclass": sqlalchemy.NullPool, "execution_options": {"no_parameters": True}}
            return self._create_engine(sqlalchemy, **options)
        except (ImportError, sqlalchemy.exc.SQLAlchemyError):
            raise ImportError(f'{self} needs a driver: pip install "latticework[{self.dialect}]"') from None

    def _sample(
        self, connection: Any, catalog: Catalog, columns: list[Column], max_rows: int, max_values: int
    ) -> dict[Column, Sample]:
        table, samples = columns[0].table, {}
        preparer = connection.dialect.identifier_preparer

        def quoted(name: str) -> str:
            return str(preparer.quote_identifier(name)).replace("%%", "%")  # no driver will look for parameters

        source = ".".join(map(quoted, catalog.paths.get(table, table)))
        with suppress(require("sqlalchemy").exc.DBAPIError), connection.begin_nested():
            for column in columns:
                cell = self._cell(quoted(column.name), catalog.tables[table][column])
                counts = connection.exec_driver_sql(counting_query(cell, source, max_rows, max_values))
                samples[column] = Sample.from_counts(Rows.fetch([], counts, max_values).rows, max_rows, max_values)
        return samples

    @contextmanager
    def _transaction(self, seconds: float) -> Iterator[Any]:
        failure, engine = f"{self} cannot be opened", self._engine
        try:
            with engine.connect() as connection:
                failure = "The database could not run the query"
                self._restrict(connection, min(max(seconds, 0.001), MAX_SECONDS))
                yield connection
        except require("sqlalchemy").exc.SQLAlchemyError as error:
            cause = getattr(error, "orig", error)
            if self._is_timeout(cause):
                raise timed_out(seconds) from None
            reason = str(cause).strip().partition("\n")[0]
            raise ValueError(f"{failure}: {self._without_password(reason)}.") from None

    def _without_password(self, text: str) -> str:
        for password in filter(None, [self._url.password, *self._url.normalized_query.get("password", ())]):
            text = text.replace(password, "***").replace(quote(password, safe=""), "***")
        return text


def _reflect(connection: Any, schema: str, tables: Tables, catalog: Catalog) -> None:
    """Add a schema's keys, comments and generated columns."""
    sqlalchemy = require("sqlalchemy")
    inspector, names = sqlalchemy.inspect(connection), [name for home, name in tables if home == schema]

    def of_each_table(reflect: Any) -> Iterator[tuple[Table, Any]]:
        with warnings.catch_warnings(action="ignore"):  # about types that it does not know
            found = reflect(schema, kind=sqlalchemy.engine.ObjectKind.ANY, filter_names=names) if names else {}
        return ((tables[key], value) for key, value in found.items() if key in tables)

    for table, comment in of_each_table(inspector.get_multi_table_comment):
        catalog.comments |= {table: comment["text"]} if comment["text"] else {}
    for table, columns in of_each_table(inspector.get_multi_columns):
        catalog.generated |= {Column(table, column["name"]) for column in columns if "computed" in column}
        catalog.comments |= {Column(table, c["name"]): c["comment"] for c in columns if c.get("comment")}
    for table, key in of_each_table(inspector.get_multi_pk_constraint):
        columns = [Column(table, name) for name in key["constrained_columns"]]
        catalog.primary_keys[table] = columns if set(columns) <= catalog.tables[table].keys() else []
    by_bare_name = {table.name: table for table in tables.values() if table not in catalog.paths}
    for table, keys in of_each_table(inspector.get_multi_foreign_keys):
        for key in keys:
            home, name = key["referred_schema"], key["referred_table"]
            if parent := tables.get((home, name)) if home else by_bare_name.get(name):
                columns = [Column(table, name) for name in key["constrained_columns"]]
                catalog.references.append(Reference(columns, parent.name, key["referred_columns"]))
