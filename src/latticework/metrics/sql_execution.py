"""Runs queries on a SQLite file, which they cannot change, and compares their rows."""

import sqlite3
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from typing import Any, NamedTuple

import sqlglot
from sqlglot.errors import SqlglotError

from latticework.metrics.sql_clauses import Column, Tables
from latticework.tokenization.files import StrPath, existing_file

TIMEOUT = 60  # seconds for one query
READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}

Rows = Sequence[tuple[Any, ...]]


class Schema(NamedTuple):
    tables: Tables
    foreign_keys: list[tuple[Column, Column]]


def read_schema(database: StrPath) -> Schema:
    columns = """
        SELECT lower(t.name), lower(c.name) FROM sqlite_master t, pragma_table_info(t.name) c
        WHERE t.type IN ('table', 'view')"""
    keys = """
        SELECT lower(t.name), lower(k."from"), lower(k."table"),
               lower(coalesce(k."to", (SELECT name FROM pragma_table_info(k."table") WHERE pk = k.seq + 1), ''))
        FROM sqlite_master t, pragma_foreign_key_list(t.name) k WHERE t.type = 'table'"""
    tables: dict[str, list[str]] = {}
    with _connect(database) as connection:
        try:
            for table, column in connection.execute(columns):
                tables.setdefault(table, []).append(column)
            return Schema(tables, [(Column(*row[:2]), Column(*row[2:])) for row in connection.execute(keys)])
        except sqlite3.Error as error:
            raise ValueError(f"Cannot read the schema of {database}: {error}") from error


def execution_match(prediction: str, reference: str, database: StrPath) -> bool:
    """Tell whether both queries, without DISTINCT, give the same rows under some order of the columns.

    The order of the rows counts if the reference has an ORDER BY. A prediction that fails to run is wrong.
    """
    try:
        expected = _run(reference, database)
    except (sqlite3.Error, SqlglotError) as error:
        raise ValueError(f"The reference {reference!r} does not run on {database}: {error}") from error
    try:
        rows = _run(prediction, database, max_rows=len(expected) + 1)
    except (sqlite3.Error, SqlglotError):
        return False
    ordered = any(token.token_type is sqlglot.TokenType.ORDER_BY for token in sqlglot.tokenize(reference, "sqlite"))
    return same_rows(rows, expected, ordered)


def same_rows(rows: Rows, expected: Rows, ordered: bool) -> bool:
    """Search for an order of the columns that makes the rows equal, dropping one as soon as its start disagrees."""
    columns, targets = list(zip(*rows, strict=True)), list(zip(*expected, strict=True))
    collect = list if ordered else Counter

    def extend(chosen: list[tuple[Any, ...]], left: Counter[tuple[Any, ...]]) -> bool:
        if collect(zip(*chosen, strict=True)) != collect(zip(*targets[: len(chosen)], strict=True)):
            return False
        return not left or any(extend([*chosen, column], left - Counter([column])) for column in left)

    return len(rows) == len(expected) and len(columns) == len(targets) and extend([], Counter(columns))


def _connect(database: StrPath) -> closing[sqlite3.Connection]:
    connection = sqlite3.connect(f"{existing_file(database).resolve().as_uri()}?mode=ro", uri=True)
    connection.text_factory = lambda data: data.decode(errors="replace")  # some of Spider's cells are not UTF-8
    return closing(connection)


def _run(sql: str, database: StrPath, max_rows: int | None = None) -> Rows:
    for token in reversed(sqlglot.tokenize(sql, "sqlite")):
        if token.token_type is sqlglot.TokenType.DISTINCT:
            sql = sql[: token.start] + sql[token.end + 1 :]
    deadline = time.monotonic() + TIMEOUT
    with _connect(database) as connection:
        connection.set_authorizer(lambda action, *_: sqlite3.SQLITE_OK if action in READING else sqlite3.SQLITE_DENY)
        connection.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
        cursor = connection.execute(sql)
        if cursor.description is None:
            raise sqlite3.ProgrammingError("it is not a query")
        return cursor.fetchall() if max_rows is None else cursor.fetchmany(max_rows)
