"""Writes a tree in one of SQL's dialects."""

from latticework.sql.constructs.query import Query
from latticework.sql.constructs.statement import Statement
from latticework.sql.writing.printing import print_sql
from latticework.sql.writing.strict import StrictWriter
from latticework.sql.writing.vendors import (
    BigQueryWriter,
    DuckDbWriter,
    MySqlWriter,
    OracleWriter,
    PostgresWriter,
    SnowflakeWriter,
    SqlServerWriter,
    TypedDatesWriter,
)
from latticework.sql.writing.writer import Writer
from latticework.structures.database.schema import Schema

WRITERS: dict[str, type[Writer]] = {
    "sqlite": Writer,
    "postgres": PostgresWriter,
    "mysql": MySqlWriter,
    "duckdb": DuckDbWriter,
    "tsql": SqlServerWriter,
    "oracle": OracleWriter,
    "snowflake": SnowflakeWriter,
    "bigquery": BigQueryWriter,
    "spark": StrictWriter,
    "trino": TypedDatesWriter,
}
DIALECTS = tuple(WRITERS)


def checked_dialect(dialect: object) -> str:
    name = str(dialect).lower().replace("postgresql", "postgres")
    if name not in DIALECTS:
        raise ValueError(f"dialect must be one of {', '.join(DIALECTS)}, not {dialect!r}.")
    return name


def write_sql(statement: Statement, schema: Schema, dialect: str = "sqlite") -> str:
    writer = WRITERS[dialect](schema, Query(), dialect)
    return print_sql(writer.finished(statement.write(writer)), dialect)
