"""Writes a tree in one of SQL's dialects. SQLite and PostgreSQL are ours; sqlglot translates into the others."""

from latticework.sql.postgres import PostgresWriter
from latticework.sql.tree import Statement
from latticework.sql.writer import Writer, is_plain
from latticework.structures.database.schema import Schema

DIALECTS = ("sqlite", "postgres", "mysql", "duckdb", "tsql", "oracle", "snowflake", "bigquery", "spark", "trino")


def checked_dialect(dialect: object) -> str:
    name = str(dialect).lower().replace("postgresql", "postgres")
    if name not in DIALECTS:
        raise ValueError(f"dialect must be one of {', '.join(DIALECTS)}, not {dialect!r}.")
    return name


def write_sql(statement: Statement, schema: Schema, dialect: str = "sqlite") -> str:
    if dialect == "sqlite":
        return Writer(schema).statement(statement)
    try:
        from sqlglot import Dialect, exp, parse_one
    except ImportError as error:
        raise ImportError(f"Writing {dialect} needs sqlglot: pip install sqlglot") from error
    if dialect == "postgres":
        return parse_one(PostgresWriter(schema).statement(statement), dialect=dialect).sql(dialect)
    tree = parse_one(Writer(schema, quote_all=True).statement(statement), dialect="sqlite")
    for identifier in tree.find_all(exp.Identifier):
        identifier.set("quoted", not is_plain(identifier.name))
    for ordered in tree.find_all(exp.Ordered):
        if ordered.args.get("nulls_first"):  # SQLite's default, which nobody asked for: take the dialect's own
            ordered.set("nulls_first", Dialect.get_or_raise(dialect).NULL_ORDERING == "nulls_are_small")
    return tree.sql(dialect)
