"""Derived tables, by which a query gets round what an engine forbids."""

from latticework.sql.syntax import exp


def items_of(query: exp.Expr) -> list[exp.Expr]:
    """Return the items of a query's first SELECT, looking through `SELECT * FROM (...)`."""
    if isinstance(query, exp.SetOperation):
        return items_of(query.this)
    source = query.args["from_"].this
    is_passed_on = isinstance(query.expressions[0], exp.Star) and isinstance(source, exp.Subquery)
    return items_of(source.this) if is_passed_on else query.expressions


def name_items(query: exp.Expr) -> list[exp.Expr]:
    """Give each item a name of its own, as most engines want in a derived table. Returns columns of these names."""
    columns: list[exp.Expr] = []
    taken = set()
    for number, item in enumerate(list(items_of(query)), start=1):
        if not isinstance(item, exp.Column | exp.Alias | exp.Star) or item.output_name.lower() in taken:
            alias = f"value_{number}"
            while alias in taken:
                alias += "_"
            item = item.replace(exp.alias_(item.unalias(), alias))
        taken.add(item.output_name.lower())
        name = item.args.get("alias") or item.this
        columns.append(exp.Column(this=name.copy()) if name else exp.Star())
    return columns


def derived_from(query: exp.Expr, name: str) -> exp.Select:
    """Select all of a query's items from it."""
    return select_from(query, name, name_items(query))


def select_from(query: exp.Expr, name: str, items: list[exp.Expr]) -> exp.Select:
    table = exp.Subquery(this=query, alias=exp.TableAlias(this=exp.to_identifier(name)))
    return exp.Select(expressions=items, from_=exp.From(this=table))
