"""Runs queries on a SQLite file, which they cannot change, and compares their rows."""

import sqlite3
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlglot
from sqlglot.errors import SqlglotError

from latticework.metrics.sql_clauses import Column, Tables
from latticework.tokenization.catalog import CatalogNames
from latticework.tokenization.files import StrPath
from latticework.tokenization.sqlite_file import SqliteFile

TIMEOUT = 60  # seconds for one query

Rows = Sequence[tuple[Any, ...]]


class Schema(NamedTuple):
    tables: Tables
    foreign_keys: list[tuple[Column, Column]]


def read_schema(database: StrPath) -> Schema:
    """Return the declared tables and keys, in lower case. The official metric knows no inferred keys."""
    catalog = SqliteFile(database).read_catalog()
    tables = {table.name.lower(): [c.name.lower() for c in columns] for table, columns in catalog.tables.items()}
    pairs = [pair for key in CatalogNames(catalog).declared_keys() for pair in zip(*key, strict=True)]
    plain = [[Column(column.table.name.lower(), column.name.lower()) for column in pair] for pair in pairs]
    return Schema(tables, [(column, target) for column, target in plain])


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


def _run(sql: str, database: StrPath, max_rows: int | None = None) -> Rows:
    for token in reversed(sqlglot.tokenize(sql, "sqlite")):
        if token.token_type is sqlglot.TokenType.DISTINCT:
            sql = sql[: token.start] + sql[token.end + 1 :]
    deadline = time.monotonic() + TIMEOUT
    with SqliteFile(database).connect() as connection:
        connection.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
        cursor = connection.execute(sql)
        if cursor.description is None:
            raise sqlite3.ProgrammingError("it is not a query")
        return cursor.fetchall() if max_rows is None else cursor.fetchmany(max_rows)
