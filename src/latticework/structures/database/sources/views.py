"""Works out from a view's SQL which columns it may read, so that it cannot give an excluded one away."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from latticework.io.faults import require
from latticework.structures.database.catalog import Catalog
from latticework.structures.database.schema import Table


def note_views(definitions: Mapping[Table, Any], dialect: str, catalog: Catalog) -> None:
    """Take each view's SQL, or its tree. A view whose SQL is kept from us, or cannot be parsed, may read anything."""
    exp = require("sqlglot").exp
    by_name: dict[str, list[Table]] = defaultdict(list)
    for table in catalog.tables:
        by_name[catalog.paths.get(table, table)[-1].lower()].append(table)
    for view, definition in definitions.items():
        query = _parse(definition, dialect) if isinstance(definition, str) else definition
        if query is None:
            sources, names, reads_all = list(catalog.tables), set(), True
        else:
            named = list(query.find_all(exp.Table))
            sources = [table for source in named for table in by_name.get(source.name.lower(), ())]
            names = {identifier.name.lower() for identifier in query.find_all(exp.Identifier)}
            aliases = {source.alias_or_name.lower() for source in named}
            has_star = any(not isinstance(star.parent, exp.Count) for star in query.find_all(exp.Star, exp.Columns))
            has_row = any(not column.table and column.name.lower() in aliases for column in query.find_all(exp.Column))
            reads_all = has_star or has_row  # a row as in to_json(staff)
        catalog.views[view] = {
            (table.name.lower(), column.name.lower())
            for table in sources
            for column in catalog.tables[table]
            if table != view and (reads_all or column.name.lower() in names)
        }


def _parse(sql: str, dialect: str) -> Any:
    sqlglot = require("sqlglot")
    try:
        return sqlglot.parse_one(sql, dialect).find(sqlglot.exp.Query)
    except sqlglot.errors.SqlglotError:
        return None
