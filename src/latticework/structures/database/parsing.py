"""Parses SQL that a user has written."""

import re

try:
    from sqlglot import Dialect, exp, parse
    from sqlglot.errors import SqlglotError
    from sqlglot.optimizer.scope import traverse_scope
except ImportError as error:
    raise ImportError("text2sql needs sqlglot: pip install sqlglot") from error

__all__ = ["Dialect", "exp", "parse_statement", "traverse_scope"]


def parse_statement(sql: str, dialect: str = "sqlite") -> exp.Expr:
    """Parse exactly one statement or expression."""
    if re.match(r"\s*replace\s*\(", sql, re.IGNORECASE):  # the function, not the statement
        sql = f"({sql}\n)"
    try:
        statements = [tree for tree in parse(sql, dialect=dialect) if tree and not isinstance(tree, exp.Semicolon)]
    except (SqlglotError, RecursionError) as error:
        raise ValueError(f"it is not valid SQL: {str(error).splitlines()[0]}") from error
    if len(statements) != 1:
        raise ValueError(f"it holds {len(statements)} statements, not one")
    return statements[0]
