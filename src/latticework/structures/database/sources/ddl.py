"""Reads a schema from DDL text, as SQLite, PostgreSQL or MySQL write it. Nothing is executed."""

import re
from collections.abc import Iterator
from itertools import chain

from latticework.structures.database.catalog import Catalog, Reference
from latticework.structures.database.schema import Column, Table

try:
    import sqlglot
    from sqlglot import exp
    from sqlglot.errors import SqlglotError
except ImportError as error:
    raise ImportError("Reading DDL needs sqlglot: pip install sqlglot") from error

DIALECTS = ("sqlite", "postgres", "mysql", "tsql")
_COMMON = r"""
    (?P<skip> --[^\n]* | ^\#[^\n]* | /\*.*?\*/ | ^\\[^\n]* | ^COPY\ [^\n]*FROM\ stdin;\n.*?^\\\.$ )
    | "[^"]*" | `[^`]*` | (?P<tag>\$\w*\$).*?(?P=tag) | (?P<end> ; | ^GO[ \t]*$ ) | \w+ | \s | [^'] |
"""
LEXEMES = re.compile(_COMMON + r"'[^']*'?", re.VERBOSE | re.DOTALL | re.MULTILINE)
MYSQL_LEXEMES = re.compile(_COMMON + r"'(?:[^'\\]|\\.)*'?", re.VERBOSE | re.DOTALL | re.MULTILINE)
WANTED = re.compile(
    r"CREATE\s+(?:[\w=]+\s+){0,3}?(?:TABLE|VIEW)\b|DROP\s+(?:TABLE|VIEW)\b|ALTER\s+TABLE\s.*\s(?:ADD|DROP|RENAME)\s"
    r"|COMMENT\s+ON\s+(?:TABLE|(?:MATERIALIZED\s+)?VIEW|COLUMN)\s",
    re.IGNORECASE | re.DOTALL,
)
MYSQL_ONLY = re.compile(
    r"\bENGINE\s*=|,\s*(?:UNIQUE\s+)?(?:KEY|INDEX)\s+\S+\s*\(\D", re.IGNORECASE
)  # others see a column KEY
MYSQL_VIEW = re.compile(r"/\*!50001 (.*?)\*/", re.DOTALL)  # mysqldump hides its views from older servers
DEFAULT_SCHEMAS = ("public", "main", "dbo", "temp")
PARTITION = re.compile(r"ALTER\s+TABLE\s.*\sATTACH\s+PARTITION\s+(.+?)\s+(?:FOR|DEFAULT)\b", re.IGNORECASE | re.DOTALL)
LAST_OPTIONS = re.compile(  # of SQLite's tables, and of views. They say nothing about columns
    r"(?<=\))[\s,]*(?:(?:WITHOUT\s+ROWID|STRICT)[\s,]*)+$|\bWITH\s+(?:(?:NO\s+)?DATA|(?:\w+\s+)?CHECK\s+OPTION)$",
    re.IGNORECASE,
)


def read_ddl(text: str) -> Catalog:
    catalog, queries = Catalog(), {}
    for line, source in _statements(MYSQL_VIEW.sub(r" \1 ", text)):
        if partition := PARTITION.match(source):
            source = f"DROP TABLE {partition[1]}"
        if not WANTED.match(source):
            continue
        match _parse(LAST_OPTIONS.sub("", source)):
            case exp.Create() as statement:
                table = _known(statement.this, catalog, exactly=True)
                if statement.find(exp.PartitionedOfProperty):
                    continue  # its rows are its parent's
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
            case None if re.match(r"CREATE\s+(?!VIRTUAL)", source, re.IGNORECASE):
                raise ValueError(f"Line {line} of the DDL cannot be read: {' '.join(source.split())[:80]}")
    for table, query in queries.items():
        if isinstance(query, exp.Query) and table in catalog.tables:
            _read_view(table, query, catalog)
    return catalog


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Yield each statement with its first line, without comments and without the rows of a dump."""
    lexemes = MYSQL_LEXEMES if "ENGINE=" in text else LEXEMES  # only there does a backslash escape a quote
    parts: list[str] = []
    line = first_line = 1
    for match in lexemes.finditer(text + "\n;"):
        lexeme = " " if match["skip"] else match[0]
        if match["end"]:
            yield first_line, "".join(parts).strip()
            parts = []
        elif parts or not lexeme.isspace():
            first_line = first_line if parts else line
            parts.append(lexeme)
        line += match[0].count("\n")
    if parts:
        raise ValueError(f"Line {first_line} of the DDL begins a statement with a quotation that never ends.")


def _parse(source: str) -> exp.Expr | None:
    for name in ("mysql", *DIALECTS) if MYSQL_ONLY.search(source) else DIALECTS:
        dialect = sqlglot.Dialect.get_or_raise(name)
        parser = dialect.parser()
        parser._warn_unsupported = lambda: None  # type: ignore[method-assign]  # the next dialect may know it
        try:
            statement = parser.parse(dialect.tokenize(source), source)[0]
        except (SqlglotError, RecursionError):
            continue
        if not isinstance(statement, exp.Command):
            return statement
    return None


def _known(target: exp.Expr, catalog: Catalog, exactly: bool = False) -> Table:
    """Return the table that a name, or a column's name, refers to: spelt as it was created, if it was.

    The search path is unknown, so unless `exactly`, a table of another schema will do.
    """
    target = target.this if isinstance(target, exp.Schema) else target
    schema, name = target.text("db"), target.text("table") or target.name
    table = catalog.table_in("" if schema.lower() in DEFAULT_SCHEMAS else schema, name)
    same = (known for known in catalog.tables if known.name.lower() == table.name.lower())
    bare = {} if exactly else catalog.tables
    alike = (
        known
        for known in bare
        if catalog.paths.get(known, known)[-1].lower() == name.lower() and not (schema and known in catalog.paths)
    )
    return next(chain(same, alike), table)


def _read_create(statement: exp.Create, table: Table, catalog: Catalog) -> None:
    parents = [_known(one, catalog) for part in statement.find_all(exp.InheritsProperty) for one in part.expressions]
    inherited = [item for parent in parents for item in catalog.tables.get(parent, {}).items()]
    catalog.tables[table] = {Column(table, column.name): kind for column, kind in inherited}
    catalog.exact_names |= {name.name for name in statement.find_all(exp.Identifier) if name.quoted}
    for definition in statement.this.expressions:
        _read_definition(definition, table, catalog)
    if comment := statement.find(exp.SchemaCommentProperty):
        catalog.comments[table] = comment.name


def _read_view(view: Table, query: exp.Query, catalog: Catalog) -> None:
    """Work out a view's columns, and which others it may read: all of its sources', if it has a star anywhere."""
    sources = {one.alias_or_name: catalog.tables.get(_known(one, catalog), {}) for one in query.find_all(exp.Table)}
    types = {column.name: kind for columns in sources.values() for column, kind in columns.items()}
    names: list[str] = []
    for item in query.selects:
        starred = [column.name for alias in sources if item.text("table") in ("", alias) for column in sources[alias]]
        names += starred if item.is_star else filter(None, [item.alias_or_name])
    catalog.tables[view] = catalog.tables[view] or {Column(view, name): types.get(name, "") for name in names}
    read = {column.name.lower() for column in query.find_all(exp.Column)}
    has_star = any(not isinstance(star.parent, exp.Count) for star in query.find_all(exp.Star))
    columns = {(column.table.name.lower(), column.name.lower()) for columns in sources.values() for column in columns}
    catalog.views[view] = {column for column in columns if has_star or column[1] in read}


def _read_definition(definition: exp.Expr, table: Table, catalog: Catalog) -> None:
    """Read a column, or a constraint on several."""
    own = [Column(table, definition.name)]
    if isinstance(definition, exp.ColumnDef | exp.Identifier | exp.Literal):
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
    for reference in definition.find_all(exp.Reference):
        holder, target = reference.parent, reference.this
        columns = [Column(table, name) for name in _names(holder)] if isinstance(holder, exp.ForeignKey) else own
        catalog.references.append(Reference(columns, _known(target, catalog).name, _names(target)))


def _names(node: exp.Expr) -> list[str]:
    return [(part.find(exp.Identifier) or part).name for part in node.expressions]
