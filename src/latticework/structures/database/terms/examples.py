"""Verified answers: questions with the queries that a user vouches for."""

from collections.abc import Iterable
from typing import NamedTuple

from latticework.structures.database.parsing import exp, parse_statement, traverse_scope
from latticework.structures.database.schema import Column, Schema, Table
from latticework.text.words import MAX_WORDS, split_question

CHANGES = (exp.DML, exp.DDL, exp.Into, exp.Lock, exp.Command)


class Example(NamedTuple):
    question: str
    query: str  # in the database's dialect


def checked_examples(
    pairs: Iterable[tuple[str, str]], schema: Schema, hidden: set[Column], dialect: str
) -> list[Example]:
    """`hidden` has the columns that are left out."""
    examples = [Example(question, query.strip().rstrip(";").rstrip()) for question, query in pairs]
    for question, query in examples:
        try:
            if len(split_question(question)) > MAX_WORDS:
                raise ValueError(f"its question has more than {MAX_WORDS} words and signs")
            _check(parse_statement(query, dialect), schema, hidden)
        except ValueError as error:
            raise ValueError(f"The example {question!r} is faulty: {error}.") from error
    return examples


def _check(tree: exp.Expr, schema: Schema, hidden: set[Column]) -> None:
    if not isinstance(tree, exp.Query) or tree.find(*CHANGES):
        raise ValueError("it must be a single query that only reads")
    sources = [source for scope in traverse_scope(tree) for source in scope.sources.values()]
    tables = [_table(source, schema) for source in sources if isinstance(source, exp.Table)]
    stored = {
        column.name.lower() for table in tables for column in schema.tables[table] if column not in schema.formulas
    }
    aliases = {node.alias.lower() for node in tree.find_all(exp.Alias)}
    aliases |= {column.name.lower() for node in tree.find_all(exp.TableAlias) for column in node.columns}
    is_partly_hidden = not schema.partly_hidden.isdisjoint(tables)
    if is_partly_hidden and any(not isinstance(star.parent, exp.Count) for star in tree.find_all(exp.Star)):
        raise ValueError("its * would give excluded columns away")
    if is_partly_hidden and any(join.method for join in tree.find_all(exp.Join)):
        raise ValueError("its NATURAL JOIN may use excluded columns")
    if is_partly_hidden and _reads_unnamed_columns(tree):
        raise ValueError("it must name each column that it reads, as some are excluded")
    excluded = {column.name.lower() for column in hidden if column.table in tables}
    using = [name for join in tree.find_all(exp.Join) for name in join.args.get("using") or ()]
    for column in (*tree.find_all(exp.Column), *using):
        name = column.name.lower()
        is_excluded = name in excluded and not _is_of_another(column, sources, schema)
        if not column.is_star and (is_excluded or name not in stored | aliases):
            raise ValueError(f"its tables have no column {column.name}, or it is excluded")


def _reads_unnamed_columns(tree: exp.Expr) -> bool:
    """Find columns that are picked by pattern or position, renamed by position, or read as a whole row."""
    tables = list(tree.find_all(exp.Table))
    rows = {name.lower() for table in tables for name in (table.name, table.alias)}
    is_row_read = any(not column.table and column.name.lower() in rows for column in tree.find_all(exp.Column))
    return (
        bool(tree.find(exp.Columns, exp.PositionalColumn)) or any(t.alias_column_names for t in tables) or is_row_read
    )


def _is_of_another(column: exp.Expr, sources: Iterable[object], schema: Schema) -> bool:
    """Tell whether a column is qualified, and only by tables in which it may be read."""
    owners = [
        source
        for source in sources
        if isinstance(source, exp.Table) and source.alias_or_name.lower() == column.text("table").lower()
    ]
    return bool(owners) and all(schema.find(_table(owner, schema).name, column.name) for owner in owners)


def _table(source: exp.Table, schema: Schema) -> Table:
    is_default = source.db.lower() in ("", "main", "public")
    table = schema.find(f"{source.db}.{source.name}") or (schema.find(source.name) if is_default else None)
    if not isinstance(table, Table):
        raise ValueError(f"the database has no table {source.name or source.sql()}, or it is excluded")
    return table
