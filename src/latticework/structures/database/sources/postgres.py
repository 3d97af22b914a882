"""A PostgreSQL database."""

from importlib.util import find_spec
from typing import Any

from latticework.io.faults import require
from latticework.structures.database.catalog import MAX_CELL, Catalog
from latticework.structures.database.sources.server import CONNECT_SECONDS, Server, Tables

CANCELLED = "57014"
NUMERIC_TYPES = ("smallint", "integer", "bigint", "numeric", "real", "double precision", "money")
TIME_TYPES = ("date", "time", "timestamp", "timestamptz")
COLUMNS = """
    SELECT n.nspname, pg_table_is_visible(c.oid), c.relname, a.attname,
        CASE t.typtype WHEN 'e' THEN 'enum' ELSE format_type(coalesce(nullif(t.typbasetype, 0), t.oid), NULL) END,
        has_column_privilege(c.oid, a.attnum, 'SELECT')
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        JOIN pg_attribute a ON a.attrelid = c.oid JOIN pg_type t ON t.oid = a.atttypid
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition AND c.relispopulated
        AND a.attnum > 0 AND NOT a.attisdropped
        AND n.nspname !~ '^(pg_|information_schema$)' AND has_schema_privilege(n.oid, 'USAGE')
    ORDER BY NOT pg_table_is_visible(c.oid), c.oid, a.attnum
"""
VIEW_READS = """
    WITH RECURSIVE direct AS (
        SELECT r.ev_class AS reader, d.refobjid AS relation, d.refobjsubid AS number
        FROM pg_rewrite r JOIN pg_depend d ON d.objid = r.oid AND d.classid = 'pg_rewrite'::regclass
        WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid != r.ev_class AND r.ev_type = '1'
    ), reads AS (
        SELECT * FROM direct
        UNION SELECT reads.reader, direct.relation, direct.number
        FROM reads JOIN direct ON direct.reader = reads.relation
    ), relations AS (
        SELECT c.oid, n.nspname, c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    )
    SELECT v.nspname, v.relname, t.nspname, t.relname, a.attname
    FROM reads JOIN relations v ON v.oid = reader JOIN relations t ON t.oid = relation
        JOIN pg_attribute a ON a.attrelid = relation AND number IN (0, a.attnum)  -- 0: whole rows
    WHERE v.nspname !~ '^(pg_|information_schema$)'
"""


class PostgresServer(Server):
    dialect = "postgres"
    columns_query = COLUMNS

    def _create_engine(self, sqlalchemy: Any, **options: Any) -> Any:
        driver = self._url.drivername.partition("+")[2] or ("psycopg" if find_spec("psycopg") else "psycopg2")
        # Without an encoding, a SQL_ASCII database would send bytes.
        usual = {"connect_timeout": str(CONNECT_SECONDS), "client_encoding": "utf8"} if "psycopg" in driver else {}
        url = self._url.set(drivername=f"postgresql+{driver}", query=usual | dict(self._url.query))
        return sqlalchemy.create_engine(url, **options).execution_options(postgresql_readonly=True)

    def _restrict(self, connection: Any, seconds: float) -> None:
        timeout = f"statement_timeout = {int(1000 * seconds)}"
        for setting in (timeout, "standard_conforming_strings = on", "DateStyle = ISO"):
            connection.exec_driver_sql(f"SET LOCAL {setting}")

    def _query(self, connection: Any, sql: str, max_rows: int) -> Any:
        if connection.dialect.driver == "psycopg":
            _load_leniently(connection.connection.driver_connection.adapters)
        return connection.execution_options(stream_results=True, yield_per=min(max_rows, 100_000)).exec_driver_sql(sql)

    def _complete(self, connection: Any, tables: Tables, catalog: Catalog) -> None:
        for view_schema, view, schema, name, column in connection.exec_driver_sql(VIEW_READS):
            if (view_schema, view) in tables and (schema, name) in tables:
                reads = catalog.views.setdefault(tables[view_schema, view], set())
                reads.add((tables[schema, name].name.lower(), column.lower()))

    def _cell(self, name: str, declared: str) -> str:
        if declared in NUMERIC_TYPES:
            return f"{name}::numeric" if declared == "money" else name
        return f"left({f'unnest({name})' if declared.endswith('[]') else name}::text, {MAX_CELL + 1})"

    def _is_timeout(self, error: Any) -> bool:
        return CANCELLED in (getattr(error, "sqlstate", None), getattr(error, "pgcode", None))


def _load_leniently(adapters: Any) -> None:
    """Leave as text what Python cannot hold: `infinity`, a date before year 1, `24:00`, an interval of months."""
    psycopg = require("psycopg")
    adapters.register_loader("interval", psycopg.types.string.TextLoader)
    usual = {oid: adapters.get_loader(oid, 0) for oid in map(adapters.types.get_oid, TIME_TYPES)}

    class LenientLoader(psycopg.adapt.Loader):  # type: ignore[misc, name-defined]
        def load(self, data: bytes) -> Any:
            try:
                return usual[self.oid](self.oid, self.connection).load(data)
            except psycopg.DataError:
                return bytes(data).decode()

    for oid in usual:
        adapters.register_loader(oid, LenientLoader)
