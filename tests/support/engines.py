"""Builds one database on any of the four engines."""

import sqlite3
from contextlib import ExitStack, closing, contextmanager

import duckdb
import psycopg

from latticework import Database
from latticework.structures.database.sources.duckdb_file import SETTINGS

ENGINES = ["sqlite", "postgres", "mysql", "duckdb"]


def build(engine, name, statements, request):
    """Run the statements in a new database, and return its path or URL."""
    if engine == "postgres":
        server = request.getfixturevalue("postgres")
        with psycopg.connect(server, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        source = f"{server.rpartition('/')[0]}/{name}"
        connection = psycopg.connect(source, autocommit=True)
    elif engine == "mysql":
        server, cursor = request.getfixturevalue("mariadb")
        for statement in (f"CREATE DATABASE {name} CHARACTER SET utf8mb4", f"USE {name}", *statements):
            cursor.execute(statement)
        return f"{server.rpartition('/')[0]}/{name}?ssl_disabled=true"  # loading certificates takes longer than a query
    else:
        source = request.getfixturevalue("tmp_path_factory").mktemp(engine) / f"{name}.db"
        connection = sqlite3.connect(source, isolation_level=None) if engine == "sqlite" else duckdb.connect(source)
    with closing(connection):
        for statement in statements:
            connection.execute(statement)
    return source


@contextmanager
def opened(name, script, engines, request):
    """Yield a `Database` for each engine. DuckDB's stays open meanwhile, which spares starting it for each query."""
    sources = {engine: build(engine, name, script(engine), request) for engine in engines}
    with ExitStack() as stack:
        if "duckdb" in sources:
            stack.enter_context(duckdb.connect(sources["duckdb"].resolve(), read_only=True, config=SETTINGS))
        yield {engine: Database(source) for engine, source in sources.items()}
