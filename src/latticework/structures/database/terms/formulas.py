"""Columns that a user defines: computed from one row, or aggregated over a table's rows."""

from collections.abc import Iterable
from dataclasses import replace

from latticework.structures.database.parsing import exp, parse_statement
from latticework.structures.database.schema import Column, Formula, Schema, Table

BEYOND_AN_EXPRESSION = (exp.Query, exp.Table, exp.Window, exp.Alias, exp.Placeholder, exp.Parameter, exp.Command)
UNNAMED_COLUMNS = (exp.Columns, exp.PositionalColumn)
FUNCTION_TYPES = {"date": "date", "datetime": "timestamp", "printf": "text", "strftime": "text", "time": "text"}
TEXT_FUNCTIONS = (
    exp.DPipe,
    exp.Concat,
    exp.Lower,
    exp.Upper,
    exp.Trim,
    exp.Substring,
    exp.TimeToStr,
    exp.Replace,
    exp.Format,
)


def with_formulas(
    schema: Schema, computed: Iterable[tuple[str, str]], metrics: Iterable[tuple[str, str]], dialect: str
) -> Schema:
    """Add the definitions as columns. Each may use those before it."""
    for is_metric, definitions in ((False, computed), (True, metrics)):
        for name, sql in definitions:
            try:
                schema = _with_formula(
                    schema, _new_column(schema, name), parse_statement(sql, dialect), is_metric, dialect
                )
            except ValueError as error:
                raise ValueError(f"The definition of {name!r} is faulty: {error}.") from error
    return schema


def _new_column(schema: Schema, name: str) -> Column:
    splits = [(name[:index], name[index + 1 :]) for index, sign in enumerate(name) if sign == "."]
    if len(schema.tables) == 1:
        splits.append((next(iter(schema.tables)).name, name))
    for table_name, column_name in splits:
        if isinstance(table := schema.find(table_name), Table) and column_name.strip():
            if schema.find(table.name, column_name):
                raise ValueError(f"{table.name} already has a column of that name")
            return Column(table, column_name)
    raise ValueError("its name must be table.name, with a table that is there and not excluded")


def _with_formula(schema: Schema, column: Column, tree: exp.Expr, is_metric: bool, dialect: str) -> Schema:
    if not isinstance(tree, exp.Condition) or tree.find(*BEYOND_AN_EXPRESSION):
        raise ValueError("it must be one expression, without a subquery, a window or a parameter")
    if tree.find(*UNNAMED_COLUMNS) or any(not isinstance(star.parent, exp.Count) for star in tree.find_all(exp.Star)):
        raise ValueError("it must name its columns, and may use * only in count(*)")
    for cast in tree.find_all(exp.Cast) if dialect == "sqlite" else ():
        if cast.is_type("decimal"):
            raise ValueError("it casts to NUMERIC, which may or may not be whole. Cast to REAL or to INTEGER")
    tree = tree.transform(lambda node: _resolved(node, column.table, schema) if isinstance(node, exp.Column) else node)
    if is_metric and (not _is_aggregated(tree) or not all(map(_is_aggregated_column, tree.find_all(exp.Column)))):
        raise ValueError("a metric must aggregate every column that it uses. An expression over one row is computed")
    if not is_metric and _is_aggregated(tree):
        raise ValueError("a computed column is over one row. An aggregate is a metric")
    return replace(
        schema,
        tables=schema.tables | {column.table: [*schema.tables[column.table], column]},
        types=schema.types | {column: _type_of(tree.unnest(), column.table, schema)},
        formulas=schema.formulas
        | {column: Formula(tree.unnest().sql(dialect, normalize_functions="lower", comments=False), dialect)},
        metrics=schema.metrics | ({column} if is_metric else set()),
    )


def _resolved(node: exp.Column, table: Table, schema: Schema) -> exp.Expr:
    """Spell a column as its table does, or replace it by its own formula."""
    column = schema.find(table.name, node.name)
    if not isinstance(column, Column) or (node.table and schema.find(node.table) != table):
        raise ValueError(f"{table.name} has no column {node.sql()}, or it is excluded")
    if formula := schema.formulas.get(column):
        return exp.Paren(this=parse_statement(*formula))
    return exp.column(column.name, quoted=node.this.quoted)


def _is_aggregate(node: exp.Expr) -> bool:
    """SQLite's `max(a, b)` compares two values of one row."""
    if isinstance(node, exp.Anonymous):
        return node.name.lower() == "total"
    return isinstance(node, exp.AggFunc) and not (isinstance(node, exp.Max | exp.Min) and node.expressions)


def _is_aggregated(tree: exp.Expr) -> bool:
    return any(map(_is_aggregate, tree.walk()))


def _is_aggregated_column(node: exp.Expr) -> bool:
    return (
        _is_aggregate(node)
        or isinstance(node, exp.Filter)
        or (node.parent is not None and _is_aggregated_column(node.parent))
    )


def _type_of(node: exp.Expr, table: Table, schema: Schema) -> str:
    if isinstance(node, exp.Predicate | exp.Connector | exp.Not):
        return "flag"
    if isinstance(node, exp.Column):
        return schema.types[Column(table, node.name)]
    if isinstance(node, exp.Case | exp.If):
        results = [branch.args["true"] for branch in node.args.get("ifs") or [node]]
        results += [node.args.get("default") or node.args.get("false") or exp.Null()]
        return next(
            (_type_of(result, table, schema) for result in results if not isinstance(result, exp.Null)), "number"
        )
    if isinstance(node, exp.Coalesce | exp.Max | exp.Min | exp.Nullif | exp.Paren | exp.DateAdd):
        return _type_of(node.this, table, schema)
    if isinstance(node, exp.Add | exp.Sub) and isinstance(node.expression, exp.Interval):
        return _type_of(node.this, table, schema)
    if isinstance(node, exp.Anonymous):
        return FUNCTION_TYPES.get(node.name.lower(), "number")
    if isinstance(node, exp.Date | exp.DateTrunc | exp.TimestampTrunc) or node.is_type("date"):
        return "date"
    return "text" if isinstance(node, TEXT_FUNCTIONS) or node.is_string or node.is_type("text", "varchar") else "number"
