"""Reads a schema from DDL text, as SQLite, PostgreSQL, MySQL or SQL Server write it. Nothing is executed."""

import logging
import re
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain

from latticework.structures.database.catalog import Catalog, Reference
from latticework.structures.database.schema import Column, Table
from latticework.structures.database.sources.ddl_statements import definitions_of, statements_of
from latticework.structures.database.sources.views import note_views

try:
    import sqlglot
    from sqlglot import exp
    from sqlglot.errors import SqlglotError
except ImportError as error:
    raise ImportError("Reading DDL needs sqlglot: pip install sqlglot") from error

DIALECTS = ("sqlite", "postgres", "mysql", "tsql")
WANTED = re.compile(
    r"CREATE\s+(?:[\w=]+\s+){0,3}?(?:TABLE|VIEW)\b|DROP\s+(?:TABLE|VIEW)\b|ALTER\s+TABLE\s.*\s(?:ADD|DROP|RENAME)\s"
    r"|COMMENT\s+ON\s+(?:TABLE|(?:MATERIALIZED\s+)?VIEW|COLUMN)\s",
    re.IGNORECASE | re.DOTALL,
)
MYSQL_ONLY = re.compile(
    r"\bENGINE\s*=|,\s*(?:(?:UNIQUE|SPATIAL|FULLTEXT)\s+)?(?:KEY|INDEX)\s+\S+\s*\(\D", re.IGNORECASE
)  # others see a column KEY
SQL_SERVER_ONLY = re.compile(r"\[dbo\]|\bCLUSTERED\b|\] +\[\w+\]|\bWITH +(?:NO)?CHECK +ADD\b", re.IGNORECASE)
CONSTRAINT = re.compile(
    r"CONSTRAINT|PRIMARY|FOREIGN|UNIQUE|CHECK|EXCLUDE|KEY|INDEX|SPATIAL|FULLTEXT|PERIOD", re.IGNORECASE
)
COLUMN_LIKE = ("KEY", "INDEX", "PERIOD")  # which some engines allow as names
KEY_OR_COLUMN = re.compile(r"ALTER\s.*\sADD\s.*\b(?:COLUMN|FOREIGN\s+KEY)\b", re.IGNORECASE | re.DOTALL)
MYSQL_VIEW = re.compile(r"/\*!50001 (.*?)\*/", re.DOTALL)  # mysqldump hides its views from older servers
DEFAULT_SCHEMAS = ("public", "main", "dbo", "temp")
PARTITION = re.compile(r"ALTER\s+TABLE\s.*\sATTACH\s+PARTITION\s+(.+?)\s+(?:FOR|DEFAULT)\b", re.IGNORECASE | re.DOTALL)
LAST_OPTIONS = re.compile(  # of SQLite's tables, and of views. They say nothing about columns
    r"(?<=\))[\s,]*(?:(?:WITHOUT\s+ROWID|STRICT)[\s,]*)+$|\bWITH\s+(?:(?:NO\s+)?DATA|(?:\w+\s+)?CHECK\s+OPTION)$",
    re.IGNORECASE,
)


@dataclass
class DdlCatalog(Catalog):
    spellings: dict[str, list[Table]] = field(default_factory=dict)  # the tables created so far, by lower-case name


def read_ddl(text: str) -> Catalog:
    catalog, queries = DdlCatalog(), {}
    for line, source in statements_of(MYSQL_VIEW.sub(r" \1 ", text)):
        if partition := PARTITION.match(source):
            source = f"DROP TABLE {partition[1]}"
        if not WANTED.match(source):
            continue
        match _parse(LAST_OPTIONS.sub("", source)) or _parse_in_parts(source):
            case exp.Create() as statement:
                table = _known(statement.this, catalog, exactly=True)
                if statement.find(exp.PartitionedOfProperty) or statement.find(exp.Identifier).args.get("temporary"):  # type: ignore[union-attr]
                    continue  # a partition's rows are its parent's, and a #table is gone with its session
                if table in catalog.tables and not (statement.args.get("replace") or statement.args.get("exists")):
                    raise ValueError(f"Line {line} of the DDL creates a second table called {table.name}.")
                _read_create(statement, table, catalog)
                queries[table] = statement.expression
            case exp.Drop() as statement:
                for dropped in statement.find_all(exp.Table):
                    catalog.tables.pop(_known(dropped, catalog, exactly=True), None)
            case exp.Alter() as statement if (table := _known(statement.this, catalog)) in catalog.tables:
                for action in statement.args["actions"]:
                    if isinstance(action, exp.RenameColumn | exp.AlterRename) or action.args.get("kind") == "COLUMN":
                        raise ValueError(
                            f"Line {line} of the DDL renames or drops a part. Give the schema as it ends up."
                        )
                    _read_definition(action, table, catalog)
            case exp.Comment() as statement:
                target, table = statement.this, _known(statement.this, catalog)
                node = Column(table, target.name) if isinstance(target, exp.Column) else table
                catalog.comments[node] = statement.expression.name
            case None if re.match(r"CREATE\s+(?!VIRTUAL)", source, re.IGNORECASE) or KEY_OR_COLUMN.match(source):
                beginning = " ".join(source.split())[:80]
                catalog.unread.append(f"Line {line} of the DDL cannot be read, and is left out: {beginning}")
    views = {view: query for view, query in queries.items() if isinstance(query, exp.Query) and view in catalog.tables}
    for view, query in views.items():
        catalog.tables[view] = catalog.tables[view] or _columns_of_view(view, query, catalog)
    note_views(views, "", catalog)
    return catalog


def _parse(source: str) -> exp.Expr | None:
    first = ["mysql"] if MYSQL_ONLY.search(source) else ["tsql"] if SQL_SERVER_ONLY.search(source) else []
    logger = logging.getLogger("sqlglot")
    logger.addFilter(is_shown := lambda record: record.levelno > logging.WARNING)  # the next dialect may know it
    try:
        for dialect in dict.fromkeys([*first, *DIALECTS]):
            with suppress(SqlglotError, RecursionError):
                if not isinstance(statement := sqlglot.parse_one(source, dialect), exp.Command):
                    return statement
    finally:
        logger.removeFilter(is_shown)
    return None


def _parse_in_parts(source: str) -> exp.Expr | None:
    """Spare a table the fate of one clause: do without its options, and keep a faulty column's name and type."""
    head, definitions = definitions_of(source)
    table = _parse(f"{head} (x int)") if definitions else None
    if not isinstance(table, exp.Create) or table.kind != "TABLE" or table.expression:
        return None
    parts = []
    for words in filter(None, definitions):
        name, *others = (word for word in words if not word.isspace())
        is_constraint = CONSTRAINT.fullmatch(name)
        for text in ["".join(words)] if is_constraint else ["".join(words), " ".join([name, *others[:1]]), name]:
            parsed = _parse(f"{head} (x int, {text})")
            if parsed and (
                name.upper() in COLUMN_LIKE or not is_constraint or not _is_column(parsed.this.expressions[-1])
            ):
                parts += parsed.this.expressions[1:]
                break
        else:
            if not is_constraint:
                return None
    table.this.set("expressions", parts)
    return table


def _known(target: exp.Expr, catalog: DdlCatalog, exactly: bool = False) -> Table:
    """Return the table that a name, or a column's name, refers to: spelt as it was created, if it was.

    The search path is unknown, so unless `exactly`, a table of another schema will do.
    """
    target = target.this if isinstance(target, exp.Schema) else target
    schema, name = target.text("db"), target.text("table") or target.name
    table = catalog.table_in("" if schema.lower() in DEFAULT_SCHEMAS else schema, name)
    same = (known for known in catalog.spellings.get(table.name.lower(), ()) if known in catalog.tables)
    bare = {} if exactly else catalog.tables
    alike = (
        known
        for known in bare
        if catalog.paths.get(known, known)[-1].lower() == name.lower() and not (schema and known in catalog.paths)
    )
    return next(chain(same, alike), table)


def _read_create(statement: exp.Create, table: Table, catalog: DdlCatalog) -> None:
    parents = [_known(one, catalog) for part in statement.find_all(exp.InheritsProperty) for one in part.expressions]
    inherited = [item for parent in parents for item in catalog.tables.get(parent, {}).items()]
    catalog.tables[table] = {Column(table, column.name): kind for column, kind in inherited}
    catalog.spellings.setdefault(table.name.lower(), []).append(table)
    catalog.exact_names |= {name.name for name in statement.find_all(exp.Identifier) if name.quoted}
    for definition in statement.this.expressions:
        _read_definition(definition, table, catalog)
    if comment := statement.find(exp.SchemaCommentProperty):
        catalog.comments[table] = comment.name


def _columns_of_view(view: Table, query: exp.Query, catalog: DdlCatalog) -> dict[Column, str]:
    sources = {one.alias_or_name: catalog.tables.get(_known(one, catalog), {}) for one in query.find_all(exp.Table)}
    types = {column.name: kind for columns in sources.values() for column, kind in columns.items()}
    names: list[str] = []
    for item in query.selects:
        starred = [column.name for alias in sources if item.text("table") in ("", alias) for column in sources[alias]]
        names += starred if item.is_star else filter(None, [item.alias_or_name])
    return {Column(view, name): types.get(name, "") for name in names}


def _read_definition(definition: exp.Expr, table: Table, catalog: DdlCatalog) -> None:
    """Read a column, or a constraint on several."""
    own = [Column(table, definition.name)]
    if _is_column(definition):
        kind = definition.args.get("kind")
        catalog.tables[table][own[0]] = kind.sql() if kind else ""
        if definition.find(exp.PrimaryKeyColumnConstraint):
            catalog.primary_keys[table] = own
        if definition.find(exp.ComputedColumnConstraint) or (
            definition.find(exp.Column) and definition.find(exp.GeneratedAsIdentityColumnConstraint)
        ):
            catalog.generated.add(own[0])
        if comment := definition.find(exp.CommentColumnConstraint):
            catalog.comments[own[0]] = comment.name
    for key in definition.find_all(exp.PrimaryKey):
        catalog.primary_keys[table] = [Column(table, name) for name in _names(key)]
    if isinstance(definition, exp.Constraint) and definition.find(exp.PrimaryKeyColumnConstraint):  # SQL Server's
        index = definition.find(exp.ClusteredColumnConstraint, exp.NonClusteredColumnConstraint)
        catalog.primary_keys[table] = [Column(table, part.this.name) for part in index.this] if index else []
    for reference in definition.find_all(exp.Reference):
        holder, target = reference.parent, reference.this
        columns = [Column(table, name) for name in _names(holder)] if isinstance(holder, exp.ForeignKey) else own
        catalog.references.append(Reference(columns, _known(target, catalog).name, _names(target)))


def _is_column(definition: exp.Expr) -> bool:
    return isinstance(definition, exp.ColumnDef | exp.Identifier | exp.Literal)


def _names(node: exp.Expr) -> list[str]:
    return [(part.find(exp.Identifier) or part).name for part in node.expressions]
