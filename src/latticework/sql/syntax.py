"""sqlglot's syntax trees: parsing into them, and taking them apart."""

from collections.abc import Iterator
from functools import lru_cache

from latticework.structures.database.parsing import Dialect, exp, parse_statement

__all__ = ["Dialect", "exp", "factors", "operands_of", "parsed", "without_parentheses"]


def parsed(sql: str, dialect: str = "sqlite") -> exp.Expr:
    """Return a tree of the caller's own, for SQL that is parsed again and again."""
    return _cached(sql, dialect).copy()


_cached = lru_cache(maxsize=1024)(parse_statement)


def without_parentheses(tree: exp.Expr) -> exp.Expr:
    """Remove parentheses in place. The shape of the tree already says what binds first."""
    for node in list(tree.find_all(exp.Paren)):
        if node is tree:
            tree = node.this.pop()
        else:
            node.replace(node.this)
    return tree


def operands_of(node: exp.Expr, operator: type[exp.Expr]) -> Iterator[exp.Expr]:
    """Yield the operands of a chain such as `a AND b AND c`."""
    if isinstance(node, operator):
        yield from operands_of(node.this, operator)
        yield from operands_of(node.expression, operator)
    else:
        yield node


def factors(node: exp.Expr) -> tuple[float, list[exp.Expr], list[exp.Expr]]:
    """Split a chain of `*` and `/` into its constant, its numerators and its denominators."""
    if node.is_number and float(node.to_py()):
        return float(node.to_py()), [], []
    if not isinstance(node, exp.Mul | exp.Div):
        return 1.0, [node], []
    constant, above, below = factors(node.this)
    other_constant, other_above, other_below = factors(node.expression)
    if isinstance(node, exp.Mul):
        return constant * other_constant, above + other_above, below + other_below
    return constant / other_constant, above + other_below, below + other_above
