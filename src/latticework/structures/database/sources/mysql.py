"""A MySQL or MariaDB database."""

import re
from contextlib import suppress
from math import ceil
from typing import Any

from latticework.io.faults import require
from latticework.structures.database.catalog import MAX_CELL, Catalog
from latticework.structures.database.schema import Column
from latticework.structures.database.sources.server import CONNECT_SECONDS, Server, Tables
from latticework.structures.database.sources.views import note_views

TIMEOUTS = (1205, 1969, 3024)  # a lock's, MariaDB's and MySQL's
NUMERIC_TYPE = re.compile(r"(?:tiny|small|medium|big)?int|decimal|float|double|year|boolean|bit")
BINARY_TYPE = re.compile(r"\w*(?:blob|binary|geometry|point|polygon|linestring)\w*")
COLUMNS = """
    SELECT table_schema, TRUE, table_name, column_name,
        CAST(IF(column_type IN ('tinyint(1)', 'bit(1)'), 'boolean', data_type) AS CHAR), privileges LIKE '%select%'
    FROM information_schema.columns WHERE table_schema = database() ORDER BY table_name, ordinal_position
"""
GENERATED = """
    SELECT table_schema, table_name, column_name FROM information_schema.columns
    WHERE table_schema = database() AND generation_expression != ''
"""
VIEWS = "SELECT table_schema, table_name, view_definition FROM information_schema.views WHERE table_schema = database()"


class MySqlServer(Server):
    dialect = "mysql"
    columns_query = COLUMNS

    def _create_engine(self, sqlalchemy: Any, **options: Any) -> Any:
        if not self._url.database:
            raise ValueError(f"{self} names no database. End the URL with /name.")
        driver = self._url.drivername.partition("+")[2] or "pymysql"
        usual = {"connect_timeout": str(CONNECT_SECONDS), "charset": "utf8mb4"}
        url = self._url.set(drivername=f"mysql+{driver}", query=usual | dict(self._url.query))
        return sqlalchemy.create_engine(url, **options)

    def _restrict(self, connection: Any, seconds: float) -> None:
        is_mariadb = connection.dialect.is_mariadb
        timeout = f"max_statement_time = {seconds:f}" if is_mariadb else f"max_execution_time = {int(1000 * seconds)}"
        # The writer counts on backslashes that escape, and a quotient would be cut to four decimals.
        settings = f"{timeout}, lock_wait_timeout = {ceil(seconds)}, sql_mode = '', div_precision_increment = 16"
        connection.exec_driver_sql("SET SESSION TRANSACTION READ ONLY")
        connection.exec_driver_sql(f"SET SESSION {settings}")

    def _query(self, connection: Any, sql: str, max_rows: int) -> Any:
        if not _is_query(sql):  # a read-only session may still write a file, or change the server's settings
            raise ValueError("The database could not run the query: it is not a single query.")
        connection.exec_driver_sql(f"SET SESSION sql_select_limit = {max_rows}")
        return connection.exec_driver_sql(sql)

    def _reflectable(self, connection: Any, tables: Tables) -> Tables:
        """Reflection asks for a table's definition, which is refused to those who are granted single columns."""
        shown = {}
        for key, table in tables.items():
            with suppress(require("sqlalchemy").exc.DBAPIError):
                connection.exec_driver_sql(f"SHOW CREATE TABLE `{table.name.replace('`', '``')}`")
                shown[key] = table
        return shown

    def _complete(self, connection: Any, tables: Tables, catalog: Catalog) -> None:
        views = {tables[row[:2]]: row[2] for row in connection.exec_driver_sql(VIEWS) if row[:2] in tables}
        note_views(views, self.dialect, catalog)
        # Of a table that is granted by the column, reflection tells nothing, and the others' names are not listed.
        generated = connection.exec_driver_sql(GENERATED)
        catalog.generated |= {Column(tables[row[:2]], row[2]) for row in generated if row[:2] in tables}
        catalog.partly_hidden |= catalog.tables.keys() - catalog.primary_keys.keys()

    def _cell(self, name: str, declared: str) -> str:
        if NUMERIC_TYPE.fullmatch(declared):
            return f"{name} + 0"
        text = f"left(CAST({name} AS CHAR), {0 if BINARY_TYPE.fullmatch(declared) else MAX_CELL + 1})"
        return f"CONVERT({text} USING utf8mb4) COLLATE utf8mb4_bin"  # which keeps spellings apart

    def _is_timeout(self, error: Any) -> bool:
        return bool(error.args) and error.args[0] in TIMEOUTS


def _is_query(sql: str) -> bool:
    sqlglot = require("sqlglot")
    try:
        tokens = sqlglot.tokenize(sql.rstrip("; \n"), "mysql")
    except sqlglot.errors.SqlglotError:
        return False
    kinds = [token.token_type.name for token in tokens]
    hides_code = any(comment.startswith(("!", "M!")) for token in tokens for comment in token.comments)
    return (
        kinds[:1] in (["SELECT"], ["WITH"], ["L_PAREN"]) and not {"INTO", "SEMICOLON"} & set(kinds) and not hides_code
    )
