"""Builds one database on any of the four engines."""

import sqlite3
from contextlib import closing

import duckdb
import psycopg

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
        return f"{server.rpartition('/')[0]}/{name}"
    else:
        source = request.getfixturevalue("tmp_path_factory").mktemp(engine) / f"{name}.db"
        connection = sqlite3.connect(source, isolation_level=None) if engine == "sqlite" else duckdb.connect(source)
    with closing(connection):
        for statement in statements:
            connection.execute(statement)
    return source
