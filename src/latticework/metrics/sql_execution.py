"""Runs queries on a database, which they cannot change, and compares their rows."""

import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlglot
from sqlglot.errors import SqlglotError

from latticework.io.files import StrPath, suffix_of
from latticework.metrics.sql_clauses import Column, Tables
from latticework.structures.database.catalog import CatalogNames
from latticework.structures.database.database import as_database
from latticework.structures.database.sources.opening import Source, is_url
from latticework.structures.database.sources.sqlite_file import SqliteFile

TIMEOUT = 60  # seconds for one query
DIGITS = 10
FAILURES = (ValueError, TimeoutError, SqlglotError)

Rows = Sequence[tuple[Any, ...]]


class Schema(NamedTuple):
    tables: Tables
    foreign_keys: list[tuple[Column, Column]]


def read_schema(database: StrPath) -> Schema:
    """Return the declared tables and keys, in lower case. The official metric knows no inferred keys."""
    catalog, tables = _source(database).read_catalog(), dict[str, list[str]]()
    for table, columns in catalog.tables.items():  # namesakes in several schemas count as one table
        tables.setdefault(catalog.paths.get(table, table)[-1].lower(), []).extend(c.name.lower() for c in columns)
    pairs = [pair for key in CatalogNames(catalog).declared_keys() for pair in zip(*key, strict=True)]
    plain = [[Column(column.table.name.lower(), column.name.lower()) for column in pair] for pair in pairs]
    return Schema(tables, [(column, target) for column, target in plain])


def execution_match(prediction: str, reference: str, database: StrPath) -> bool:
    """Tell whether both queries, without DISTINCT, give the same rows under some order of the columns.

    The order of the rows counts if the reference has an ORDER BY. A prediction that fails to run is wrong.
    """
    if not reference.strip():
        return not prediction.strip()
    try:
        expected = _run(reference, database)
    except FAILURES as error:
        raise ValueError(f"The reference {reference!r} does not run on {_source(database)}: {error}") from error
    try:
        rows = _run(prediction, database, max_rows=len(expected) + 1)
    except FAILURES:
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


def _run(sql: str, database: StrPath, max_rows: int = sys.maxsize - 1) -> Rows:
    for token in reversed(sqlglot.tokenize(sql, "sqlite")):
        if token.token_type is sqlglot.TokenType.DISTINCT:
            sql = sql[: token.start] + sql[token.end + 1 :]
    return list(map(_hashable, _source(database).run(sql, max_rows, TIMEOUT).rows))


def _hashable(row: list[Any]) -> tuple[Any, ...]:
    return tuple(map(_comparable, row))


def _comparable(cell: Any) -> Any:
    """Round off the last bits of a real number, which depend on the order of its arithmetic."""
    if isinstance(cell, float) and not cell.is_integer():
        return float(f"{cell:.{DIGITS}g}")
    return str(cell) if isinstance(cell, list | dict) else cell


def _source(database: StrPath) -> Source:
    if suffix_of(database) == ".sqlite" and not is_url(database):
        return SqliteFile(database)  # which spares the index of its cells
    if (source := as_database(database).source) is None:
        raise ValueError("Scoring runs the queries, so it needs a database: DDL has no rows.")
    return source
