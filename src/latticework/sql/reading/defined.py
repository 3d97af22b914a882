"""Finds a user's definitions in a query that spells them out, so that training can teach their names."""

from collections.abc import Collection, Iterator

from latticework.sql.grammar import simplified
from latticework.sql.syntax import exp, operands_of, parsed
from latticework.structures.database.schema import Column, Schema


def with_defined_columns(tree: exp.Expr, schema: Schema, named: Collection[Column]) -> Iterator[exp.Expr]:
    """Yield the query with the `named` definitions in place of what may be their formulas, and last the query itself.

    A formula may be spelt in another way, so most of these are guesses, which their rows must bear out.
    """
    formulas = {column: simplified(parsed(*schema.formulas[column])) for column in named}
    folded, is_folded = simplified(tree.copy()) if named else tree, set()
    for column in sorted(formulas, key=lambda column: -len(schema.formulas[column].sql)):
        if _fold(folded, formulas[column], column):
            is_folded.add(column)
    for column in formulas:
        if column not in is_folded and schema.types[column] == "number":
            yield from _guesses(folded, formulas[column], column, column in schema.metrics)
    if is_folded:
        yield folded
    yield tree


def _fold(tree: exp.Expr, formula: exp.Expr, column: Column) -> bool:
    """Replace each spelling of a formula. A condition's parts may be scattered among those of a larger one."""
    wanted, is_found = [_spelling(part) for part in operands_of(formula, exp.And)], False
    for node in list(tree.find_all(exp.And if len(wanted) > 1 else type(formula))):
        parts = list(operands_of(node, exp.And))
        matched = [part for part in parts if _spelling(part) in wanted]
        if node.root() is tree and len(matched) == len(wanted):
            others = [part.copy() for part in parts if _spelling(part) not in wanted]
            node.replace(exp.and_(_reference(matched[0], column), *others, wrap=False))
            is_found = True
    return is_found


def _guesses(tree: exp.Expr, formula: exp.Expr, column: Column, is_metric: bool) -> Iterator[exp.Expr]:
    """Try a definition, and its usual aggregates, in place of each result that uses the same columns."""
    names = _names(formula)
    results = [item.unalias() for item in tree.expressions]
    results += [key.this for key in tree.find_all(exp.Ordered)]
    results += [having.this.this for having in tree.find_all(exp.Having)]
    for result in dict.fromkeys(result for result in results if names and _names(result) == names):
        reference = _reference(result, column)
        functions = [] if is_metric else [exp.Sum, exp.Avg, exp.Max, exp.Min]
        for guess in [*(function(this=reference.copy()) for function in functions), reference]:
            yield tree.transform(lambda node, old=result, new=guess: new.copy() if node == old else node)


def _reference(spelling: exp.Expr, column: Column) -> exp.Expr:
    part = spelling.find(exp.Column)
    return exp.column(column.name, part.table if part else None)


def _names(node: exp.Expr) -> set[str]:
    return {column.name.lower() for column in node.find_all(exp.Column)}


def _spelling(node: exp.Expr) -> exp.Expr:
    """Return an expression without the tables of its columns."""
    return node.transform(lambda part: exp.column(part.name.lower()) if isinstance(part, exp.Column) else part)
