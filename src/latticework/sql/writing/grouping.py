"""Makes a SELECT obey the standard's rules for GROUP BY and DISTINCT, with the rows that SQLite gives without them."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from latticework.sql.joins import equal_columns
from latticework.sql.syntax import exp
from latticework.sql.tree import Occurrence
from latticework.sql.writing.coercion import kind_of, marked
from latticework.sql.writing.derived import name_items, select_from
from latticework.structures.database.schema import Column

if TYPE_CHECKING:
    from latticework.sql.writing.strict import StrictWriter

Place = tuple[Occurrence, Column]


def settle_loose_columns(select: exp.Select, writer: "StrictWriter") -> None:
    """Group by each loose column that has one value in a group, and let an aggregate stand in for the others."""
    if not select.args.get("group") and not _aggregates(select):
        return
    keys = list(_parts(select, "group"))
    fixed, extreme = _fixed_by(keys, writer), _extreme(select)
    loose = [part for clause in _grouped_clauses(select) for part in _loose_parts(clause, keys)]
    free = [part for part in loose if part not in fixed]
    if extreme is None and len(set(free)) > 1:  # all must come from one row
        extreme = next((exp.Min(this=part.copy()) for part in free if not isinstance(part, exp.Exists)), None)
    if extreme and free and "first" not in writer.idioms:
        _number_rows(select, extreme, writer)
        return
    for part in loose:
        if part not in fixed:
            _replace_by_aggregate(part, lambda value: writer.first(value, extreme))
        elif part not in select.args["group"].expressions:
            select.args["group"].append("expressions", part.copy())


def sortable_distinct(select: exp.Select, writer: "StrictWriter") -> exp.Select:
    """DISTINCT allows no order by what is not selected. A GROUP BY does the same job, and allows it."""
    order = _parts(select, "order")
    if not select.args.get("distinct") or writer.allows_distinct(select, order):
        return select
    select.set("distinct", None)
    if select.args.get("group") or _aggregates(select) or select.find(exp.Window, exp.Exists):
        width = len(select.expressions)
        for key in order:
            select.append("expressions", key.this.copy())
        columns, inner = name_items(select), select
        select = select_from(inner, "repeated", columns[:width])
        select.set("limit", inner.args.pop("limit", None))
        select.set("order", inner.args.pop("order", None))
        for key, column in zip(order, columns[width:], strict=True):
            key.set("this", column)
    select.set("group", exp.Group(expressions=[item.copy() for item in select.expressions]))
    for key in order:
        if key.this not in select.expressions:
            key.set("this", (exp.Max if key.args.get("desc") else exp.Min)(this=key.this))
    return select


def _parts(select: exp.Select, clause: str) -> list[exp.Expr]:
    return list(select.args[clause].expressions) if select.args.get(clause) else []


def _grouped_clauses(select: exp.Select) -> list[exp.Expr]:
    return [*select.expressions, *filter(None, map(select.args.get, ("having", "order")))]


def _is_aggregate(node: exp.Expr) -> bool:
    return isinstance(node, exp.AggFunc) and not (isinstance(node.parent, exp.Window) and node.arg_key == "this")


def _aggregates(select: exp.Select) -> list[exp.Expr]:
    clauses = _grouped_clauses(select)
    nodes = (node for clause in clauses for node in clause.walk(prune=lambda part: isinstance(part, exp.Query)))
    return list(filter(_is_aggregate, nodes))


def _extreme(select: exp.Select) -> exp.Expr | None:
    """SQLite takes a loose column from the row with the least or greatest value, if one is asked for."""
    return next((node for node in reversed(_aggregates(select)) if isinstance(node, exp.Max | exp.Min)), None)


def _loose_parts(clause: exp.Expr, keys: list[exp.Expr]) -> Iterator[exp.Expr]:
    """Yield what is of one row, though the clause sees groups: a column, or whether the row has related ones."""

    def is_of_row(node: exp.Expr) -> bool:
        return "query" in node.meta or isinstance(node, exp.Exists)

    def is_settled(node: exp.Expr) -> bool:
        return node in keys or _is_aggregate(node) or isinstance(node, exp.Query) or is_of_row(node)

    return (node for node in clause.walk(prune=is_settled) if is_of_row(node) and node not in keys)


def _replace_by_aggregate(part: exp.Expr, aggregate: Callable[[exp.Expr], exp.Expr]) -> None:
    if isinstance(part, exp.Exists):
        holds = exp.Case(ifs=[exp.If(this=part.copy(), true=exp.Literal.number(1))], default=exp.Literal.number(0))
        part.replace(exp.Paren(this=exp.EQ(this=aggregate(holds), expression=exp.Literal.number(1))))
    else:
        part.replace(aggregate(part.copy()))


def _number_rows(select: exp.Select, extreme: exp.Expr, writer: "StrictWriter") -> None:
    """No aggregate takes a group's first row here. So a derived table numbers the rows, and all clauses read that."""
    order = exp.Order(expressions=[writer.best_first(extreme)])
    window = exp.Window(this=exp.RowNumber(), partition_by=[key.copy() for key in _parts(select, "group")], order=order)
    items: list[exp.Expr] = []

    def is_own(node: exp.Expr) -> bool:
        return node.meta.get("query") == id(writer.query)

    for clause in [*_grouped_clauses(select), *_parts(select, "group")]:
        for node in list(filter(is_own, clause.walk(prune=is_own))):
            items += [] if node in items else [node.copy()]
            column = marked(exp.column(f"cell_{items.index(node) + 1}", "numbered"), kind_of(node))
            column.meta["query"] = id(writer.query)
            node.replace(column)
    named = [exp.alias_(item, f"cell_{number}") for number, item in enumerate(items, start=1)]
    rows = exp.Select(expressions=[*named, exp.alias_(window, "place")])
    for name in ("from_", "joins", "where"):
        rows.set(name, select.args.pop(name, None))
    select.set("from_", select_from(rows, "numbered", []).args["from_"])

    def of_first_row(value: exp.Expr) -> exp.Expr:
        is_first = exp.EQ(this=marked(exp.column("place", "numbered"), "number"), expression=exp.Literal.number(1))
        return exp.Min(this=exp.Case(ifs=[exp.If(this=is_first, true=value)]))

    keys = _parts(select, "group")
    for part in [part for clause in _grouped_clauses(select) for part in _loose_parts(clause, keys)]:
        _replace_by_aggregate(part, of_first_row)


def _fixed_by(keys: list[exp.Expr], writer: "StrictWriter") -> list[exp.Expr]:
    """Return the columns that have one value in a group: those that its keys lead to, by joins and primary keys."""
    schema = writer.schema
    nodes = {
        (occurrence, column): writer.column(column, occurrence)
        for occurrence in writer.query.occurrences
        for column in schema.tables[occurrence.table]
        if column not in schema.formulas
    }
    fixed = {place for place, node in nodes.items() if node in keys}
    while (grown := fixed | set(_determined_by(fixed, writer))) != fixed:
        fixed = grown
    return [node for place, node in nodes.items() if place in fixed]


def _determined_by(fixed: set[Place], writer: "StrictWriter") -> Iterator[Place]:
    query, schema = writer.query, writer.schema
    equal = equal_columns(query.joins if query.join == "inner" else ())
    for occurrence, column in fixed:
        if occurrence.via is None:
            yield from ((Occurrence(other.table), other) for other in equal.get(column, ()))
    for occurrence in query.occurrences:
        columns = schema.tables[occurrence.table]
        key = {(occurrence, column) for column in columns if column in schema.primary_keys}
        if key and key <= fixed and occurrence.table not in schema.partly_hidden:  # or else a part of the key may be
            yield from ((occurrence, column) for column in columns)
